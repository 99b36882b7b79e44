//! `thunkit_recipe`, `thunkit_plan` and `thunkit_adapter`.

use std::ffi::c_void;
use std::ptr;

use thunkit::adapt::{Adapter, Calling, Null, Plan, Recipe};
use thunkit::{Library, RawHandler, Signature, Target, fortran};

use crate::error::{Outcome, checked, given, made, not_null};
use crate::text::{Text, items};
use crate::value::CValue;

/// `thunkit_recipe`. A step that fails empties it, so that no plan is made without that step.
pub struct Handle(pub Option<Recipe>);

fn change(handle: Option<&mut Handle>, step: impl FnOnce(Recipe) -> Outcome<Recipe>) -> bool {
    checked(|| {
        let handle = given(handle, "recipe")?;
        handle.0 = Some(step(given(handle.0.take(), "recipe")?)?);
        Ok(())
    })
}

fn null(keeps_null: bool) -> Null {
    if keeps_null { Null::Stays } else { Null::Moves }
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_recipe_new(
    target: Option<&Signature>,
    wanted: Option<&Signature>,
) -> Option<Box<Handle>> {
    made(|| Ok(Handle(Some(Recipe::new(given(target, "target")?.clone(), given(wanted, "wanted")?.clone())))))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_recipe_conventions(
    handle: Option<&mut Handle>,
    target: Option<Text<'_>>,
    wanted: Option<Text<'_>>,
) -> bool {
    change(handle, |mut recipe| {
        if let Some(text) = target {
            recipe = recipe.target_convention(Calling::parse(Target::HOST, &text.text())?);
        }
        if let Some(text) = wanted {
            recipe = recipe.wanted_convention(Calling::parse(Target::HOST, &text.text())?);
        }
        Ok(recipe)
    })
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_recipe_pass(handle: Option<&mut Handle>, to: usize, from: usize) -> bool {
    change(handle, |recipe| Ok(recipe.pass(to, from)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_recipe_bind(
    handle: Option<&mut Handle>,
    to: usize,
    value: Option<&CValue>,
) -> bool {
    // SAFETY: the caller's value is what its kind says.
    change(handle, |recipe| Ok(recipe.bind(to, unsafe { given(value, "value")?.to_rust(0) }?)))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_recipe_drop(handle: Option<&mut Handle>, from: usize) -> bool {
    change(handle, |recipe| Ok(recipe.drop(from)))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_recipe_offset(
    handle: Option<&mut Handle>,
    to: usize,
    bytes: isize,
    keeps_null: bool,
) -> bool {
    change(handle, |recipe| Ok(recipe.offset(to, bytes, null(keeps_null))))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_recipe_offset_result(
    handle: Option<&mut Handle>,
    bytes: isize,
    keeps_null: bool,
) -> bool {
    change(handle, |recipe| Ok(recipe.offset_result(bytes, null(keeps_null))))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_recipe_chain(handle: Option<&mut Handle>, chain: *mut c_void) -> bool {
    change(handle, |recipe| Ok(recipe.chain(chain)))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_recipe_hooks(
    handle: Option<&mut Handle>,
    before: Option<RawHandler>,
    after: Option<RawHandler>,
    on_unwind: Option<RawHandler>,
    data: *mut c_void,
) -> bool {
    change(handle, |recipe| Ok(recipe.raw_hooks([before, after, on_unwind], data)))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_recipe_free(_: Option<Box<Handle>>) {}

#[unsafe(no_mangle)]
extern "C" fn thunkit_plan_new(handle: Option<&Handle>) -> Option<Box<Plan>> {
    made(|| Ok(given(handle.and_then(|handle| handle.0.as_ref()), "recipe")?.plan()?))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_plan_is_jump(plan: Option<&Plan>) -> bool {
    plan.is_some_and(Plan::is_jump)
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_plan_compile(plan: Option<&Plan>) -> bool {
    plan.is_some_and(Plan::compile)
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_plan_free(_: Option<Box<Plan>>) {}

#[unsafe(no_mangle)]
extern "C" fn thunkit_adapter_new(plan: Option<&Plan>, target: *const c_void) -> Option<Box<Adapter>> {
    // It is made in its place, and nothing here panics. A copy of it would cost as much as making it.
    let place = Box::new_uninit();
    match plan.map(|plan| plan.adapt(target)) {
        Some(Ok(adapter)) => Some(Box::write(place, adapter)),
        failure => {
            made(|| Ok(given(failure, "plan").and_then(|made| not_null(target, "target").and(Ok(made)))??))
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_adapter_new_with(
    plan: Option<&Plan>,
    target: *const c_void,
    values: *const CValue,
    count: usize,
) -> Option<Box<Adapter>> {
    made(|| {
        // SAFETY: the caller has that many values there.
        let values = unsafe {
            items(values, count, "values")?.iter().map(|value| value.to_rust(0)).collect::<Outcome<Vec<_>>>()
        };
        Ok(given(plan, "plan")?.adapt_with(not_null(target, "target")?, &values?)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_adapter_function(adapter: Option<&Adapter>) -> *const c_void {
    adapter.map_or(ptr::null(), Adapter::address)
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_adapter_retarget(adapter: Option<&Adapter>, target: *const c_void) -> bool {
    checked(|| Ok(given(adapter, "adapter")?.retarget(not_null(target, "target")?)?))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_adapter_free(_: Option<Box<Adapter>>) {}

#[unsafe(no_mangle)]
extern "C" fn thunkit_fortran_function(
    library: Option<&Library>,
    signature: Option<&Signature>,
) -> Option<Box<Adapter>> {
    made(|| {
        let (library, signature) = (given(library, "library")?, given(signature, "signature")?);
        Ok(fortran::recipe(signature)?.plan()?.adapt(fortran::routine(library, signature)?)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_fortran_adapter(
    signature: Option<&Signature>,
    routine: *const c_void,
) -> Option<Box<Adapter>> {
    made(|| {
        Ok(fortran::recipe(given(signature, "signature")?)?.plan()?.adapt(not_null(routine, "routine")?)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_fortran_callback(
    signature: Option<&Signature>,
    function: *const c_void,
) -> Option<Box<Adapter>> {
    made(|| Ok(fortran::callback(given(signature, "signature")?, not_null(function, "function")?)?))
}

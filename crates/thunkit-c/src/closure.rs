//! `thunkit_closure` and `thunkit_wide`.
//!
//! The usual signatures need only a slot, or a few instructions of the library's text. Any other takes an
//! adapter, which has nothing to do after its target, and so may be freed by that.

use std::ffi::{c_uint, c_void};
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::Relaxed;

use thunkit::adapt::{Adapter, Recipe};
use thunkit::{Caller, Error, Parameter, ReprC, Signature};
use thunkit_abi::Direction;
use thunkit_engine::{Addition, Bound, Code, Route, arch, chain};

use crate::error::{Failure, Outcome, given, made};

/// `thunkit_wide`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Wide {
    code: Code,
    environment: *mut (),
}

/// `thunkit_closure`.
enum Closure {
    Slot(Bound),
    /// Code that was there already.
    Text(Code),
    Adapter(Box<Adapter>),
}

/// A signature, and the same with a context added.
struct Pair {
    plain: Signature,
    with_context: Signature,
    /// The context's index.
    index: usize,
}

/// It is worked out once for a signature, and then noted in that.
#[inline]
fn addition(plain: &Signature, position: c_uint) -> Outcome<Addition> {
    let note = plain.notes().contexts.get(position as usize);
    if let Some(noted) = note.and_then(|note| Addition::from_word(note.load(Relaxed))) {
        return Ok(noted);
    }
    let addition = Pair::new(plain, position)?.addition()?;
    note.inspect(|note| note.store(addition.to_word(), Relaxed));
    Ok(addition)
}

impl Pair {
    fn new(plain: &Signature, position: c_uint) -> Outcome<Self> {
        if plain.is_variadic() {
            return Err(Failure::Argument(format!(
                "a context cannot be added to `{plain}`, which is variadic; use a callback"
            )));
        }
        // This checks that the signature can be used here.
        Caller::new(plain.clone())?;
        // Each argument is passed on as it is, whatever its mode.
        let mut parameters: Vec<_> =
            plain.parameters().iter().map(|it| Parameter::from(it.ty.clone())).collect();
        let of = |parameters| {
            Signature::new(plain.target(), plain.result().clone(), parameters)?
                .with_convention(plain.convention())
        };
        let without_context = of(parameters.clone())?;
        let index = *[0, parameters.len()]
            .get(position as usize)
            .ok_or(Failure::Argument(format!("{position} is no thunkit_position")))?;
        parameters.insert(index, Parameter::from(<*mut c_void>::c_type()));
        Ok(Self { plain: without_context, with_context: of(parameters)?, index })
    }

    fn addition(&self) -> Outcome<Addition> {
        let (plain, with_context) =
            (self.plain.plan(Direction::Call)?, self.with_context.plan(Direction::Call)?);
        Ok(Addition::between(plain.borrowed(), with_context.borrowed(), self.index))
    }
}

fn slot(bound: Option<Bound>) -> Outcome<Closure> {
    Ok(Closure::Slot(bound.ok_or(Error::Exhausted)?))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_closure_new(
    signature: Option<&Signature>,
    function: Option<NonNull<()>>,
    context: *mut (),
    position: c_uint,
) -> Option<Box<Closure>> {
    made(|| {
        let (plain, code) =
            (given(signature, "signature")?, given(function, "function")?.as_ptr().cast_const());
        match addition(plain, position)? {
            Addition::Alone(route) => slot(Bound::passing(route, code, context)),
            Addition::Shifted => slot(Bound::shifting(code, context)),
            Addition::Other => {
                let pair = Pair::new(plain, position)?;
                let plan = Recipe::new(pair.with_context, pair.plain).bind(pair.index, context).plan()?;
                Ok(Closure::Adapter(Box::new(plan.adapt(code.cast())?)))
            }
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_wide_narrow(wide: Wide) -> Option<Box<Closure>> {
    made(|| {
        let code = given(NonNull::new(wide.code.cast_mut()), "wide.code")?.as_ptr();
        if wide.environment.is_null() {
            return Ok(Closure::Text(code));
        }
        slot(Bound::chained(code, wide.environment))
    })
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_wide_split(signature: Option<&Signature>, position: c_uint) -> Option<Box<Closure>> {
    made(|| {
        let pair = Pair::new(given(signature, "signature")?, position)?;
        match pair.addition()? {
            Addition::Alone(Route::Register(number)) => Ok(Closure::Text(chain::argument_to_chain(number))),
            Addition::Shifted => Ok(Closure::Text(chain::first_argument_to_chain())),
            _ => {
                let mut recipe = thunkit_abi::adapt::Recipe::new(pair.plain, pair.with_context);
                recipe.wide = Some(pair.index);
                // Its own target is never used.
                Ok(Closure::Adapter(Box::new(Recipe::from(recipe).plan()?.adapt(ptr::dangling())?)))
            }
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_closure_function(closure: Option<&Closure>) -> Code {
    match closure {
        None => ptr::null(),
        Some(Closure::Slot(bound)) => bound.code(),
        Some(Closure::Text(code)) => *code,
        Some(Closure::Adapter(adapter)) => adapter.address().cast(),
    }
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_closure_free(_: Option<Box<Closure>>) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_wide_from_nested(function: Code) -> Wide {
    // SAFETY: the caller passes a function or a trampoline.
    let found = if function.is_null() { None } else { unsafe { arch::read_trampoline(function) } };
    found.map_or(Wide { code: function, environment: ptr::null_mut() }, |(code, environment)| Wide {
        code,
        environment,
    })
}

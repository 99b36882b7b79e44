//! `thunkit_closure` and `thunkit_wide`.
//!
//! The usual signatures need only a slot, or a few instructions of the library's text. Any other takes an
//! adapter, which has nothing to do after its target, and so may be freed by that.

use std::ffi::{c_uint, c_void};
use std::ptr::{self, NonNull};

use thunkit::adapt::{Adapter, Recipe};
use thunkit::{Caller, Error, Parameter, ReprC, Signature};
use thunkit_abi::{Direction, Location, Register};
use thunkit_engine::{Bound, Code, Route, arch, chain};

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
    Adapter(Adapter),
}

/// A signature, and the same with a context added.
struct Pair {
    plain: Signature,
    with_context: Signature,
    /// The context's index.
    index: usize,
}

/// The locations of a signature's arguments, each with its pieces.
fn locations(signature: &Signature) -> Outcome<Vec<Vec<Location>>> {
    let plan = signature.plan(Direction::Call)?;
    let (_, mut cursor) = plan.borrowed().place_result();
    let place = |&shape| {
        plan.convention
            .place_argument(shape, &mut cursor)
            .pieces()
            .iter()
            .map(|piece| piece.location)
            .collect()
    };
    Ok(plan.arguments.iter().map(place).collect())
}

/// How the arguments of one of a [`Pair`] differ from those of the other.
enum Difference {
    /// The context comes by this route, and nothing else moves.
    Added(Route),
    /// The context is in the first of [`arch::SHIFTED`], and each of those holds what the one before did.
    Shifted,
    Other,
}

impl Pair {
    fn new(plain: Option<&Signature>, position: c_uint) -> Outcome<Self> {
        let plain = given(plain, "signature")?;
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

    fn difference(&self) -> Outcome<Difference> {
        let (plain, mut others) = (locations(&self.plain)?, locations(&self.with_context)?);
        let context = others.remove(self.index)[0];
        let register = |number: u8| Location::Register(Register::Integer(number));
        let shifted = |location: &Location| match arch::SHIFTED
            .iter()
            .position(|&number| register(number) == *location)
        {
            Some(position) => arch::SHIFTED.get(position + 1).map(|&number| register(number)),
            None => Some(*location),
        };
        let is_shifted = plain
            .iter()
            .zip(&others)
            .all(|(before, after)| before.iter().map(shifted).eq(after.iter().copied().map(Some)));
        // The frame that adds a stack word aligns its copy of the others to 64.
        let keeps_alignment = self.plain.parameters().iter().all(|parameter| parameter.ty.align() <= 64);
        let is_after_the_stack = self.index == plain.len() && keeps_alignment;
        let has_slots =
            |route: &Route| !matches!(route, Route::Register(number) if !arch::SHIFTED.contains(number));
        Ok(match Route::to(context).filter(has_slots) {
            Some(route) if others == plain && (is_after_the_stack || matches!(route, Route::Register(_))) => {
                Difference::Added(route)
            }
            _ if is_shifted && arch::SHIFTED.first().is_some_and(|&first| context == register(first)) => {
                Difference::Shifted
            }
            _ => Difference::Other,
        })
    }
}

fn slot(bound: Option<Bound>) -> Outcome<Closure> {
    Ok(Closure::Slot(bound.ok_or(Error::Exhausted)?))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_bind(
    signature: Option<&Signature>,
    function: Option<NonNull<()>>,
    context: *mut (),
    position: c_uint,
) -> Option<Box<Closure>> {
    made(|| {
        let (pair, code) =
            (Pair::new(signature, position)?, given(function, "function")?.as_ptr().cast_const());
        match pair.difference()? {
            Difference::Added(route) => slot(Bound::passing(route, code, context)),
            Difference::Shifted => slot(Bound::shifting(code, context)),
            Difference::Other => {
                let plan = Recipe::new(pair.with_context, pair.plain).bind(pair.index, context).plan()?;
                Ok(Closure::Adapter(plan.adapt(code.cast())?))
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
        let pair = Pair::new(signature, position)?;
        match pair.difference()? {
            Difference::Added(Route::Register(number)) => Ok(Closure::Text(chain::argument_to_chain(number))),
            Difference::Shifted => Ok(Closure::Text(chain::first_argument_to_chain())),
            _ => {
                let mut recipe = thunkit_abi::adapt::Recipe::new(pair.plain, pair.with_context);
                recipe.wide = Some(pair.index);
                // Its own target is never used.
                Ok(Closure::Adapter(Recipe::from(recipe).plan()?.adapt(ptr::dangling())?))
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

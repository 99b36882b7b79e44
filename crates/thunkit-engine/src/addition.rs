//! What adding a context to a signature does to its other arguments, and so which slot can add it.

use thunkit_abi::{Location, Placement, Plan, Register, Shape};

use crate::{Route, arch};

/// How the arguments of a plan that has a context differ from those of the same plan without.
#[derive(Clone, Copy)]
pub enum Addition {
    /// The context comes by this route, and nothing else moves.
    Alone(Route),
    /// The context is in the first of [`arch::SHIFTED`], and each of those holds what the one before did.
    Shifted,
    /// No slot does it.
    Other,
}

fn placements(
    plan: Plan<impl ExactSizeIterator<Item = Shape> + Clone>,
) -> impl Iterator<Item = Placement> + Clone {
    let (_, mut cursor) = plan.place_result();
    plan.arguments.map(move |shape| plan.convention.place_argument(shape, &mut cursor))
}

fn register(number: u8) -> Location {
    Location::Register(Register::Integer(number))
}

fn shifted(location: Location) -> Option<Location> {
    match arch::SHIFTED.iter().position(|&number| register(number) == location) {
        Some(position) => arch::SHIFTED.get(position + 1).copied().map(register),
        None => Some(location),
    }
}

impl Addition {
    /// The context is the argument of `with_context` that has this index.
    pub fn between<A: ExactSizeIterator<Item = Shape> + Clone>(
        plain: Plan<A>,
        with_context: Plan<A>,
        index: usize,
    ) -> Self {
        // The frame that adds a stack word aligns its copy of the others to 64.
        let is_after_the_stack =
            index == plain.arguments.len() && plain.arguments.clone().all(|shape| shape.align() <= 64);
        let (before, after) = (placements(plain), placements(with_context));
        let Some(context) = after.clone().nth(index).map(|it| it.pieces()[0].location) else {
            return Self::Other;
        };
        let others = after.enumerate().filter(|(at, _)| *at != index).map(|(_, placement)| placement);
        let all_move_by = |change: fn(Location) -> Option<Location>| {
            before.clone().zip(others.clone()).all(|(before, after)| {
                let wanted = after.pieces().iter().map(|piece| Some(piece.location));
                before.pieces().iter().map(|piece| change(piece.location)).eq(wanted)
            })
        };
        let has_slots = |route: &Route| match route {
            Route::Register(number) => arch::SHIFTED.contains(number),
            Route::Stack(_) => is_after_the_stack,
        };
        let is_first = arch::SHIFTED.first().is_some_and(|&first| context == register(first));
        match Route::to(context).filter(has_slots) {
            Some(route) if all_move_by(Some) => Self::Alone(route),
            _ if is_first && all_move_by(shifted) => Self::Shifted,
            _ => Self::Other,
        }
    }

    /// As a word that is not zero, for a signature's notes.
    pub fn to_word(self) -> usize {
        match self {
            Self::Alone(Route::Register(number)) => 1 | usize::from(number) << 3,
            Self::Alone(Route::Stack(words)) => 2 | usize::from(words) << 3,
            Self::Shifted => 3,
            Self::Other => 4,
        }
    }

    /// The reverse.
    #[inline]
    pub fn from_word(word: usize) -> Option<Self> {
        Some(match (word & 7, word >> 3) {
            (0, _) => return None,
            (1, number) => Self::Alone(Route::Register(number as u8)),
            (2, words) => Self::Alone(Route::Stack(words as u16)),
            (3, _) => Self::Shifted,
            _ => Self::Other,
        })
    }
}

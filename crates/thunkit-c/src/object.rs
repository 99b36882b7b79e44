//! C++ objects: their classes, definitions of them, and calls.

mod call;
mod class;
mod definition;

use thunkit::object::Abi;

use crate::error::Outcome;
use crate::text::Text;

fn abi(name: Option<Text<'_>>) -> Outcome<Option<Abi>> {
    Ok(name.map(|name| name.text().parse()).transpose()?)
}

//! Steps, for people.

use crate::program::{Base, Memory, Number, Step};
use crate::types::Target;
use crate::{Extension, Register};

impl Step {
    /// The step as an assignment, such as `rdi <- sign-extend 1 byte [incoming + 32]`.
    pub fn describe(&self, target: Target) -> String {
        let name = |register, size: u8| target.register_name(register, size.into());
        let integer = |number| name(Register::Integer(number), 8);
        let address = |Memory(base, offset)| {
            let base = match base {
                Base::Register(number) => integer(number),
                Base::Incoming => "incoming".into(),
                Base::Room => "room".into(),
            };
            if offset == 0 { base } else { format!("{base} + {offset}") }
        };
        let bytes = |size: u8| match u32::from(size) {
            size if size == target.machine().word => String::new(),
            1 => "1 byte of ".into(),
            size => format!("{size} bytes of "),
        };
        let how = |extension| if extension == Extension::Sign { "sign-extend " } else { "" };
        let number = |number| match number {
            Number::Word => "integer",
            Number::Single => "float",
            Number::Double => "double",
        };
        match *self {
            Self::Move { to, from, size } => format!("{} <- {}", name(to, size), name(from, size)),
            Self::Extend { to, from, size, extension } => {
                format!("{} <- {}{}{}", integer(to), how(extension), bytes(size), integer(from))
            }
            Self::Load { to, from, size, extension } => {
                format!("{} <- {}{}[{}]", name(to, size), how(extension), bytes(size), address(from))
            }
            Self::Store { to, from, size } => {
                format!("[{}] <- {}{}", address(to), bytes(size), name(from, size))
            }
            Self::Address { to, of } => format!("{} <- {}", integer(to), address(of)),
            Self::Constant { to, value } => format!("{} <- {value}", integer(to)),
            Self::Add { to, from, keeps_null } => {
                format!(
                    "{0} <- {0} + [{1}]{2}",
                    integer(to),
                    address(from),
                    if keeps_null { ", unless it is null" } else { "" }
                )
            }
            Self::Truth { of } => format!("{0} <- {0} != 0", integer(of)),
            Self::Convert { to, from } => {
                format!("{} <- {} from {} {}", name(to.0, 8), number(to.1), number(from.1), name(from.0, 8))
            }
            Self::Loop { to, from, laps, unit, .. } => {
                format!("[{}] <- {} bytes of [{}]", address(to), laps * 4 * u32::from(unit), address(from))
            }
        }
    }
}

//! Refuses the classes in which a compiler might pad around an empty base.
//!
//! In the Itanium ABI two objects of one empty class cannot share an address. Microsoft's compiler puts a
//! byte between a base that ends with any empty class and one that starts with any.

use std::collections::HashSet;

use super::{Abi, Base};
use crate::types::{Field, Type, TypeError, ensure};

fn fields(ty: &Type) -> &[Field] {
    ty.record().map_or(&[], |record| record.fields())
}

/// Whether an empty class may be in a type, at a place that `counts`. A type does not show its bases, so
/// any class that C could not declare may have one.
fn may_hold_one(ty: &Type, counts: impl Fn(&Field) -> bool + Copy) -> bool {
    if let Some((element, _)) = ty.elements() {
        return may_hold_one(element, counts);
    }
    ty.record().is_some_and(|record| ty.is_beyond_c() || (record.fields().is_empty() && ty.size() != 0))
        || fields(ty).iter().any(|field| counts(field) && may_hold_one(&field.ty, counts))
}

/// `ty` is the class with its bases and fields placed as if nothing needed padding.
pub(super) fn check(abi: Abi, name: &str, bases: &[Base], ty: &Type) -> Result<(), TypeError> {
    let counts = |field: &Field| abi == Abi::Microsoft || field.offset == 0;
    let is_suspect = |field: &&Field| counts(field) && may_hold_one(&field.ty, counts);
    let mut seen = HashSet::new();
    for (index, base) in bases.iter().enumerate() {
        for part in base.class.parts().into_iter().filter(|part| part.class.0.extent.size_as_base == 0) {
            let empty = part.class.name();
            ensure!(
                seen.insert(empty.to_owned()) && (abi == Abi::Itanium || seen.len() == 1),
                "thunkit cannot place the empty base `{empty}` beside another empty class in `{name}`"
            );
            let suspect = match abi {
                Abi::Itanium => fields(ty).iter().find(is_suspect).filter(|_| base.offset + part.offset == 0),
                Abi::Microsoft => {
                    let others = bases.iter().enumerate().filter(|&(other, _)| other != index);
                    others.flat_map(|(_, other)| fields(other.class.ty())).find(is_suspect)
                }
            };
            if let Some(field) = suspect {
                return Err(TypeError(format!(
                    "thunkit cannot place the empty base `{empty}` of `{name}` beside the field `{}`, which may \
                     hold an empty class too; if it holds none, leave the base out",
                    field.name.as_deref().unwrap_or_default()
                )));
            }
        }
    }
    Ok(())
}

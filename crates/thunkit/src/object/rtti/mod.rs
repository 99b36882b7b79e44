//! Run-time type information: making it for our classes, and reading it from any object.

mod itanium;
mod microsoft;

use std::ffi::{CStr, c_void};
use std::ptr;

use super::call::check_is_here;
use super::{Abi, Class};
use crate::Error;

/// That of one class and its bases.
pub(super) enum TypeInformation {
    Itanium(itanium::Types),
    Microsoft(microsoft::Image),
}

impl TypeInformation {
    pub fn new(class: &Class) -> Self {
        match class.abi() {
            Abi::Itanium => Self::Itanium(itanium::Types::new(class)),
            Abi::Microsoft => Self::Microsoft(microsoft::Image::new(class)),
        }
    }

    /// The word that precedes the entries of the table with this index.
    pub fn for_table(&self, index: usize) -> *const c_void {
        match self {
            Self::Itanium(types) => types.whole(),
            Self::Microsoft(image) => image.locator(index),
        }
    }
}

/// A class within an object.
struct Part<'a> {
    name: &'a CStr,
    address: *mut c_void,
    /// The index after the last of its own bases.
    end: usize,
    /// Whether it is a public base of the class that it is directly in.
    is_public: bool,
}

/// The whole object, and then each base followed by its own.
struct Parts<'a>(Vec<Part<'a>>);

impl Parts<'_> {
    /// # Safety
    /// `object` is a live object with a table pointer, and is as [`dynamic_cast`] asks.
    unsafe fn of(class: &Class, object: *mut c_void) -> Result<Self, Error> {
        check_is_here(class)?;
        let refuse = |why: &str| Error::Unsupported(format!("`{}` has {why}", class.name()));
        if class.tables().is_empty() {
            return Err(refuse("nothing virtual, so its objects do not know their types"));
        }
        if object.is_null() {
            return Err(Error::Symbol(format!("the pointer to `{}` is null", class.name())));
        }
        // SAFETY: as the caller promises.
        unsafe {
            let table = *object.cast::<*const *const c_void>();
            let information = *table.sub(1);
            match class.abi() {
                _ if information.is_null() => {
                    Err(refuse("an object here that was compiled without type information"))
                }
                Abi::Itanium => Ok(itanium::parts(information, object.byte_offset(*table.sub(2).cast()))),
                Abi::Microsoft => Ok(microsoft::parts(information, object)),
            }
        }
    }

    /// The indexes of a part and of the bases that it can be converted to.
    fn public_from(&self, outer: usize) -> impl Iterator<Item = usize> {
        let next = move |&last: &usize| {
            let mut index = last + 1;
            while index < self.0[outer].end && !self.0[index].is_public {
                index = self.0[index].end;
            }
            (index < self.0[outer].end).then_some(index)
        };
        std::iter::successors(Some(outer), next)
    }

    /// The rule of `dynamic_cast`: down if that is unambiguous, and otherwise by way of the whole object.
    fn cast(&self, from: &[u8], address: *mut c_void, to: &[u8]) -> Option<*mut c_void> {
        let is_source =
            |index: usize| self.0[index].name.to_bytes() == from && self.0[index].address == address;
        let candidates = || (0..self.0.len()).filter(|&index| self.0[index].name.to_bytes() == to);
        // A virtual base is listed once for each way to it.
        let only = |mut indexes: &mut dyn Iterator<Item = usize>| {
            let first = self.0[indexes.next()?].address;
            (&mut indexes).all(|index| self.0[index].address == first).then_some(first)
        };
        only(&mut candidates().filter(|&index| self.public_from(index).any(is_source))).or_else(|| {
            let is_open = self.public_from(0).any(is_source)
                && candidates().any(|it| self.public_from(0).any(|open| open == it));
            only(&mut candidates()).filter(|_| is_open)
        })
    }
}

/// C++'s `dynamic_cast` of a pointer, on any object: up, down or sideways. It gives null for null, and if
/// the object has no `to` or more than one.
///
/// It fails if the object was compiled without type information, in the Itanium ABI.
///
/// # Safety
/// `object` is null or points to a `from` within a live object. In Microsoft's ABI that has type information.
pub unsafe fn dynamic_cast(object: *mut c_void, from: &Class, to: &Class) -> Result<*mut c_void, Error> {
    if object.is_null() {
        return Ok(object);
    }
    let mut bases = from.parts().into_iter().filter(|part| part.class.name() == to.name());
    if let (Some(base), None) = (bases.next(), bases.next()) {
        return Ok(object.wrapping_byte_add(base.offset as usize));
    }
    // SAFETY: as the caller promises.
    let parts = unsafe { Parts::of(from, object) }?;
    Ok(parts
        .cast(from.mangled_name().as_bytes(), object, to.mangled_name().as_bytes())
        .unwrap_or(ptr::null_mut()))
}

/// C++'s `dynamic_cast<void *>`: the address of the whole object.
///
/// # Safety
/// As for [`dynamic_cast`].
pub unsafe fn whole_object(object: *mut c_void, class: &Class) -> Result<*mut c_void, Error> {
    // SAFETY: as the caller promises.
    if object.is_null() { Ok(object) } else { Ok(unsafe { Parts::of(class, object) }?.0[0].address) }
}

/// The mangled name of the whole object's class, as `typeid` has it.
///
/// # Safety
/// As for [`dynamic_cast`]. The name lasts as long as the class's library or definition.
pub unsafe fn type_name<'a>(object: *mut c_void, class: &Class) -> Result<&'a CStr, Error> {
    // SAFETY: as the caller promises.
    Ok(unsafe { Parts::of(class, object) }?.0[0].name)
}

//! Type information in Microsoft's ABI for 64-bit programs.
//!
//! Its records refer to one another by 32-bit offsets from the start of an image. A locator has its own
//! offset, from which that start follows, so any block of memory can be the image.

use std::ffi::{CStr, c_void};

use super::{Part, Parts};
use crate::object::Class;

/// What a table's word before its entries points to.
#[repr(C)]
struct Locator {
    version: u32,
    table_offset: u32,
    constructor_offset: u32,
    ty: u32,
    hierarchy: u32,
    own: u32,
}

#[repr(C)]
struct Hierarchy {
    version: u32,
    flags: u32,
    count: u32,
    /// An array of offsets of [`Base`]s: the class, and then each base followed by its own.
    bases: u32,
}

#[repr(C)]
struct Base {
    ty: u32,
    contained: u32,
    offset: i32,
    /// For a base within a virtual one: where the pointer to the table of those is, and the entry in that.
    virtual_table: i32,
    virtual_entry: i32,
    flags: u32,
}

/// The name follows a table pointer and a cache.
const NAME_OFFSET: usize = 2 * size_of::<usize>();

const HAS_SEVERAL_BASES: u32 = 1;
const HAS_AMBIGUOUS_BASES: u32 = 4;
const IS_AMBIGUOUS: u32 = 2;
/// Of the base itself. The next bit is also set for everything within such a base.
const IS_NOT_PUBLIC: u32 = 4;

/// # Safety
/// `object` is live, and has a table pointer whose locator this is.
pub(super) unsafe fn parts<'a>(locator: *const c_void, object: *mut c_void) -> Parts<'a> {
    // SAFETY: as the caller promises, the records are these.
    unsafe {
        let (image, locator) =
            (locator.byte_sub((*locator.cast::<Locator>()).own as usize), &*locator.cast::<Locator>());
        let at = |offset: u32| image.byte_add(offset as usize);
        let mut whole = object.byte_sub(locator.table_offset as usize);
        if locator.constructor_offset != 0 {
            whole = whole
                .byte_offset(-*object.byte_sub(locator.constructor_offset as usize).cast::<i32>() as isize);
        }
        let hierarchy = &*at(locator.hierarchy).cast::<Hierarchy>();
        let part = |(index, &offset): (usize, &u32)| {
            let (base, mut start) = (&*at(offset).cast::<Base>(), whole);
            if base.virtual_table >= 0 {
                start = whole.byte_offset(base.virtual_table as isize);
                start = start.byte_offset(
                    *(*start.cast::<*const i32>()).byte_offset(base.virtual_entry as isize) as isize,
                );
            }
            Part {
                name: CStr::from_ptr(at(base.ty).byte_add(NAME_OFFSET).cast()),
                address: start.byte_offset(base.offset as isize),
                end: index + 1 + base.contained as usize,
                is_public: base.flags & IS_NOT_PUBLIC == 0,
            }
        };
        Parts(
            std::slice::from_raw_parts(at(hierarchy.bases).cast(), hierarchy.count as usize)
                .iter()
                .enumerate()
                .map(part)
                .collect(),
        )
    }
}

pub struct Image {
    /// The C runtime caches a readable name in each type, so these are not only read.
    words: Box<[std::cell::UnsafeCell<u64>]>,
    locators: Vec<u32>,
}

impl Image {
    pub fn new(class: &Class) -> Self {
        // An offset of 0 would mean none.
        let mut bytes = vec![0_u8; 8];
        let add = |bytes: &mut Vec<u8>, record: &[u8]| {
            let offset = bytes.len() as u32;
            bytes.extend(record);
            bytes.resize(bytes.len().next_multiple_of(8), 0);
            offset
        };
        let record = |fields: &[u32]| fields.iter().flat_map(|field| field.to_ne_bytes()).collect::<Vec<_>>();
        let (parts, mut flags, mut types, mut bases) = (class.parts(), 0, Vec::new(), Vec::new());
        for part in &parts {
            let is_ambiguous =
                parts.iter().filter(|other| other.class.name() == part.class.name()).count() > 1;
            flags |= if is_ambiguous { HAS_AMBIGUOUS_BASES } else { 0 };
            flags |= if part.class.bases().len() > 1 { HAS_SEVERAL_BASES } else { 0 };
            let ty =
                add(&mut bytes, &[&[0; NAME_OFFSET], part.class.mangled_name().as_bytes(), &[0]].concat());
            let (contained, own_flags) =
                (part.class.parts().len() as u32 - 1, if is_ambiguous { IS_AMBIGUOUS } else { 0 });
            bases.push(add(
                &mut bytes,
                &record(&[ty, contained, part.offset as u32, u32::MAX, 0, own_flags, 0]),
            ));
            types.push(ty);
        }
        let array = add(&mut bytes, &record(&[&bases[..], &[0]].concat()));
        let hierarchy = add(&mut bytes, &record(&[0, flags, bases.len() as u32, array]));
        let locators = class.tables().iter().map(|table| {
            let own = bytes.len() as u32;
            add(&mut bytes, &record(&[1, table.offset as u32, 0, types[0], hierarchy, own]))
        });
        let locators = locators.collect();
        Self {
            words: bytes.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word).into()).collect(),
            locators,
        }
    }

    pub fn locator(&self, table: usize) -> *const c_void {
        self.words.as_ptr().wrapping_byte_add(self.locators[table] as usize).cast()
    }
}

//! `type_info` in the Itanium ABI.
//!
//! A `type_info` is itself an object with a table, through which libstdc++ does `dynamic_cast`. Ours have a
//! table of their own, so thunkit needs no C++ library, and works with one that is linked statically.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::ptr;

use super::{Part, Parts};
use crate::object::Class;

const ONE_BASE: &CStr = c"N10__cxxabiv120__si_class_type_infoE";
const ANY_BASES: &CStr = c"N10__cxxabiv121__vmi_class_type_infoE";

/// The flag of a class that has some base twice.
const REPEATS: usize = 1;
/// The flags of a base, below its offset.
const VIRTUAL: isize = 1;
const PUBLIC: isize = 2;
const OFFSET_SHIFT: u32 = 8;

#[repr(C)]
struct TypeInfo {
    table: *const *const c_void,
    name: *const c_char,
}

/// A `__vmi_class_type_info`, which its bases follow.
#[repr(C)]
struct WithBases {
    head: TypeInfo,
    flags: c_uint,
    count: c_uint,
}

#[repr(C)]
struct Base {
    ty: *const TypeInfo,
    offset_and_flags: isize,
}

#[repr(transparent)]
struct Shared<T>(T);

// SAFETY: it only points to constants and code.
unsafe impl<T> Sync for Shared<T> {}

/// The `type_info` of a class of the C++ library, which has one base or none.
#[repr(C)]
struct Kind(WithBases, Base);

const fn kind(name: &'static CStr, base: Option<*const Shared<Kind>>) -> Shared<Kind> {
    let (count, ty) = if let Some(base) = base { (1, base.cast()) } else { (0, ptr::null()) };
    let head = TypeInfo { table: entries(), name: name.as_ptr() };
    Shared(Kind(WithBases { head, flags: 0, count }, Base { ty, offset_and_flags: PUBLIC }))
}

/// `typeid` of each of our `type_info`s, and of itself. `-fsanitize=vptr` casts between it and its bases.
static KIND: Shared<Kind> = kind(ANY_BASES, Some(&raw const CLASS_KIND));
static CLASS_KIND: Shared<Kind> = kind(c"N10__cxxabiv117__class_type_infoE", Some(&raw const ANY_KIND));
static ANY_KIND: Shared<Kind> = kind(c"St9type_info", None);

/// libstdc++'s table for `__class_type_info`.
static TABLE: Shared<[*const c_void; 11]> = Shared([
    ptr::null(),
    (&raw const KIND).cast(),
    unsupported as _, // the two destructors
    unsupported as _,
    no as _,          // __is_pointer_p
    no as _,          // __is_function_p
    unsupported as _, // __do_catch and the two __do_upcast, which see only the static types of exceptions
    unsupported as _,
    unsupported as _,
    do_dyncast as _,
    unsupported as _, // __do_find_public_src, which only __do_dyncast calls
]);

const fn entries() -> *const *const c_void {
    (&raw const TABLE).cast::<*const c_void>().wrapping_add(2)
}

extern "C" fn no(_: *const TypeInfo) -> bool {
    false
}

extern "C" fn unsupported() {
    panic!("the type information of a thunkit class serves only `typeid` and libstdc++'s `dynamic_cast`");
}

/// The start of libstdc++'s `__dyncast_result`.
#[repr(C)]
struct Found {
    address: *mut c_void,
    whole_to_target: c_int,
    whole_to_source: c_int,
    target_to_source: c_int,
}

#[allow(clippy::too_many_arguments, reason = "libstdc++ has them")]
unsafe extern "C" fn do_dyncast(
    whole_type: *const TypeInfo,
    _hint: isize,
    _access: c_int,
    to: *const TypeInfo,
    whole: *mut c_void,
    from: *const TypeInfo,
    source: *mut c_void,
    found: &mut Found,
) -> bool {
    /// `__contained_public`, on which `__dynamic_cast` returns the address and asks no more.
    const CONTAINED_PUBLICLY: c_int = 6;
    // SAFETY: `__dynamic_cast` passes an object with its types.
    let address =
        unsafe { parts(whole_type.cast(), whole).cast(name(from).to_bytes(), source, name(to).to_bytes()) };
    (found.address, found.target_to_source) = (address.unwrap_or(ptr::null_mut()), CONTAINED_PUBLICLY);
    false
}

/// # Safety
/// It is a `type_info`, which outlives the name.
unsafe fn name<'a>(ty: *const TypeInfo) -> &'a CStr {
    // SAFETY: as the caller promises.
    let name = unsafe { CStr::from_ptr((*ty).name) };
    // gcc puts a star before the name of a class that only one source file knows.
    &name[usize::from(name.to_bytes().starts_with(b"*"))..]
}

/// # Safety
/// `whole` is a live, whole object of that type.
pub(super) unsafe fn parts<'a>(ty: *const c_void, whole: *mut c_void) -> Parts<'a> {
    unsafe fn add(parts: &mut Vec<Part<'_>>, ty: *const TypeInfo, address: *mut c_void, is_public: bool) {
        let index = parts.len();
        // SAFETY: the kind of a `type_info` says what follows its name.
        unsafe {
            parts.push(Part { name: name(ty), address, end: 0, is_public });
            let kind = name((*(*ty).table.sub(1)).cast());
            if kind == ONE_BASE {
                add(parts, *ty.add(1).cast(), address, true);
            } else if kind == ANY_BASES {
                let ty = ty.cast::<WithBases>();
                for base in std::slice::from_raw_parts(ty.add(1).cast::<Base>(), (*ty).count as usize) {
                    let mut offset = base.offset_and_flags >> OFFSET_SHIFT;
                    if base.offset_and_flags & VIRTUAL != 0 {
                        offset = *(*address.cast::<*const isize>()).byte_offset(offset);
                    }
                    add(parts, base.ty, address.byte_offset(offset), base.offset_and_flags & PUBLIC != 0);
                }
            }
        }
        parts[index].end = parts.len();
    }
    let mut parts = Vec::new();
    // SAFETY: as the caller promises.
    unsafe { add(&mut parts, ty.cast(), whole, true) };
    Parts(parts)
}

/// A `type_info` for each part of a class, with its name. The class's own is the last.
pub struct Types(Vec<(Vec<*const c_void>, CString)>);

impl Types {
    pub fn new(class: &Class) -> Self {
        let mut types = Self(Vec::new());
        types.add(class);
        types
    }

    fn add(&mut self, class: &Class) -> *const c_void {
        let name = CString::new(class.mangled_name()).expect("a class refuses a NUL in its name");
        let mut names: Vec<_> = class.parts().iter().map(|part| part.class.name().to_owned()).collect();
        names.sort();
        let flags = if names.is_sorted_by(|one, next| one != next) { 0 } else { REPEATS };
        let counts = [flags as c_uint, class.bases().len() as c_uint].map(c_uint::to_ne_bytes).concat();
        let counts =
            counts.chunks(size_of::<usize>()).flat_map(|word| word.try_into().map(usize::from_ne_bytes));
        let mut words = vec![entries().cast(), name.as_ptr().cast()];
        words.extend(counts.map(ptr::without_provenance::<c_void>));
        for base in class.bases() {
            let offset_and_flags = (base.offset as usize) << OFFSET_SHIFT | PUBLIC as usize;
            words.extend([self.add(&base.class), ptr::without_provenance(offset_and_flags)]);
        }
        self.0.push((words, name));
        self.whole()
    }

    pub fn whole(&self) -> *const c_void {
        self.0.last().map_or(ptr::null(), |(words, _)| words.as_ptr().cast())
    }
}

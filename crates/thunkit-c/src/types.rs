//! `thunkit_type`.

use std::ffi::c_uint;
use std::mem::MaybeUninit;

use thunkit::{Character, Float, Kind, RecordBuilder, Signature, Target, Type, TypeError};

use crate::error::{Failure, Outcome, attempt, checked, given, made};
use crate::text::{Name, Text, items, print, text};

/// `thunkit_kind`.
#[repr(C)]
enum CKind {
    Void,
    Bool,
    Signed,
    Unsigned,
    Float,
    X87,
    Complex,
    Vector,
    Pointer,
    Array,
    Struct,
    Union,
    Function,
    VaList,
    Opaque,
}

/// `thunkit_member`.
#[repr(C)]
struct Member<'a> {
    name: Option<Text<'a>>,
    ty: Option<&'a Type>,
    is_bit_field: bool,
    is_packed: bool,
    bit_width: c_uint,
    alignment: usize,
}

/// `thunkit_record`.
#[repr(C)]
struct Record<'a> {
    members: *const Member<'a>,
    count: usize,
    is_union: bool,
    is_packed: bool,
    pack: usize,
    alignment: usize,
}

/// `thunkit_field`.
#[repr(C)]
struct Field<'a> {
    name: Name,
    ty: &'a Type,
    offset: usize,
    is_bit_field: bool,
    bit_shift: c_uint,
    bit_width: c_uint,
}

fn derived(ty: Option<&Type>, derive: impl FnOnce(Type) -> Result<Type, TypeError>) -> Option<Box<Type>> {
    made(|| Ok(derive(given(ty, "type")?.clone())?))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_type_parse(name: Option<Text<'_>>) -> Option<Box<Type>> {
    made(|| Ok(Type::parse(&text(name, "name")?)?))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_type_pointer(pointee: Option<&Type>) -> Option<Box<Type>> {
    derived(pointee, |ty| ty.pointer(Target::HOST))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_type_array(element: Option<&Type>, length: usize) -> Option<Box<Type>> {
    derived(element, |ty| ty.array(length as u64))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_type_vector(lane: Option<&Type>, lanes: usize) -> Option<Box<Type>> {
    derived(lane, |ty| ty.vector(lanes as u64, Target::HOST))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_type_complex(part: Option<&Type>) -> Option<Box<Type>> {
    derived(part, Type::complex)
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_type_copy(ty: Option<&Type>) -> Option<Box<Type>> {
    derived(ty, Ok)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_type_record(record: Option<&Record<'_>>) -> Option<Box<Type>> {
    made(|| {
        let record = given(record, "record")?;
        let nonzero = |bytes: usize| (bytes != 0).then_some(bytes as u64).into_iter();
        let mut builder =
            if record.is_union { RecordBuilder::union } else { RecordBuilder::structure }(Target::HOST);
        // SAFETY: the caller has that many members there.
        for member in unsafe { items(record.members, record.count, "members") }? {
            let (name, ty) = (
                member.name.map(Text::text).unwrap_or_default(),
                given(member.ty, "a member's type")?.clone(),
            );
            builder = if member.is_bit_field {
                builder.bit_field(&name, ty, member.bit_width)
            } else {
                builder.field(&name, ty)
            };
            builder = if member.is_packed { builder.field_packed() } else { builder };
            builder = nonzero(member.alignment).fold(builder, RecordBuilder::field_aligned);
        }
        builder = if record.is_packed { builder.packed() } else { builder };
        builder = nonzero(record.pack).fold(builder, RecordBuilder::pack);
        Ok(nonzero(record.alignment).fold(builder, RecordBuilder::aligned).build()?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_type_free(_: Option<Box<Type>>) {}

#[unsafe(no_mangle)]
extern "C" fn thunkit_type_kind(ty: Option<&Type>) -> CKind {
    let Some(ty) = ty else { return CKind::Void };
    match ty.kind() {
        Kind::Void => CKind::Void,
        Kind::Bool => CKind::Bool,
        _ if ty.is_signed() => CKind::Signed,
        _ if ty.is_integer() => CKind::Unsigned,
        Kind::Float(Float::X87) => CKind::X87,
        Kind::Float(_) => CKind::Float,
        Kind::Complex(_) => CKind::Complex,
        Kind::Vector(..) => CKind::Vector,
        Kind::Pointer(_) => CKind::Pointer,
        Kind::Array(..) => CKind::Array,
        Kind::Record(record) if record.is_union() => CKind::Union,
        Kind::Record(_) => CKind::Struct,
        Kind::Function(_) => CKind::Function,
        Kind::VaList(_) => CKind::VaList,
        _ => CKind::Opaque,
    }
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_type_size(ty: Option<&Type>) -> usize {
    ty.map_or(0, Type::size) as usize
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_type_alignment(ty: Option<&Type>) -> usize {
    ty.map_or(0, Type::align) as usize
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_type_element(ty: Option<&Type>) -> Option<&Type> {
    ty?.pointee().or(ty?.elements().map(|(element, _)| element))
}

fn fields(ty: &Type) -> &[thunkit::Field] {
    ty.record().map_or(&[], thunkit::Record::fields)
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_type_length(ty: Option<&Type>) -> usize {
    ty.map_or(0, |ty| ty.elements().map_or(fields(ty).len(), |(_, len)| len as usize))
}

impl<'a> Field<'a> {
    fn new(field: &'a thunkit::Field, offset: u64) -> Self {
        let (bit_shift, bit_width) = field.bits.map_or((0, 0), |bits| (bits.shift.into(), bits.width));
        let name = field.name.as_deref().into();
        Self {
            name,
            ty: &field.ty,
            offset: offset as usize,
            is_bit_field: field.bits.is_some(),
            bit_shift,
            bit_width,
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_type_field<'a>(
    ty: Option<&'a Type>,
    index: usize,
    out: Option<&mut MaybeUninit<Field<'a>>>,
) -> bool {
    checked(|| {
        let ty = given(ty, "type")?;
        let field =
            fields(ty).get(index).ok_or_else(|| Failure::Argument(format!("`{ty}` has no field {index}")))?;
        given(out, "field")?.write(Field::new(field, field.offset));
        Ok(())
    })
}

/// A field by its name, and its offset.
pub fn find<'a>(ty: &'a Type, name: Option<Text<'_>>) -> Outcome<(&'a thunkit::Field, u64)> {
    let name = text(name, "name")?;
    let found = ty.record().and_then(|record| record.find(&name));
    found.ok_or_else(|| {
        Failure::Argument(match ty.kind() {
            Kind::Opaque(_) => {
                format!("`{ty}` is incomplete here; thunkit_declarations_complete gives its definition")
            }
            _ => format!("`{ty}` has no field `{name}`"),
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_type_find_field<'a>(
    ty: Option<&'a Type>,
    name: Option<Text<'_>>,
    out: Option<&mut MaybeUninit<Field<'a>>>,
) -> bool {
    checked(|| {
        let (field, offset) = find(given(ty, "type")?, name)?;
        given(out, "field")?.write(Field::new(field, offset));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_type_signature(ty: Option<&Type>) -> Option<&Signature> {
    attempt(|| {
        let ty = given(ty, "type")?;
        match ty.pointee().unwrap_or(ty).kind() {
            Kind::Function(signature) => Ok(&**signature),
            _ => Err(Failure::Argument(format!("`{ty}` is not a function, or a pointer to one"))),
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_type_is_const(ty: Option<&Type>) -> bool {
    ty.is_some_and(Type::is_const)
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_type_character(ty: Option<&Type>) -> c_uint {
    match ty.map(Type::character) {
        Some(Character::Plain) => 1,
        Some(Character::Byte) => 2,
        Some(Character::Wide) => 3,
        _ => 0,
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_type_print(ty: Option<&Type>, buffer: *mut u8, size: usize) -> usize {
    // SAFETY: the caller's buffer has that size.
    unsafe { print(ty, buffer, size) }
}

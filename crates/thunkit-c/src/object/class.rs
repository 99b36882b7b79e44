//! `thunkit_class`.

use std::ffi::c_uint;
use std::mem::MaybeUninit;

use thunkit::object::{Class, ClassBuilder, Method, Special};
use thunkit::{Declarations, Signature, Target, Type};

use super::abi;
use crate::error::{Failure, Outcome, checked, given, made};
use crate::text::{Text, items, text};

#[unsafe(no_mangle)]
extern "C" fn thunkit_declarations_add_classes(
    declarations: Option<&mut Declarations>,
    source: Option<Text<'_>>,
    name: Option<Text<'_>>,
) -> bool {
    checked(|| {
        Ok(given(declarations, "declarations")?.add_classes(&text(source, "text")?, abi(name)?).map(drop)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_declarations_class(
    declarations: Option<&Declarations>,
    name: Option<Text<'_>>,
) -> Option<Box<Class>> {
    made(|| Ok(given(declarations, "declarations")?.class(&text(name, "name")?)?))
}

fn special(number: c_uint) -> Outcome<Special> {
    let known = [Special::None, Special::DestructorOrMove, Special::Copy].get(number as usize).copied();
    known.ok_or_else(|| Failure::Argument(format!("{number} is not a thunkit_special")))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_type_with_special(ty: Option<&Type>, number: c_uint) -> Option<Box<Type>> {
    made(|| Ok(given(ty, "type")?.with_special(special(number)?)?))
}

/// `thunkit_class_field`.
#[repr(C)]
struct CField<'a>(Option<Text<'a>>, Option<&'a Type>);

/// `thunkit_class_method`.
#[repr(C)]
struct CMethod<'a> {
    name: Option<Text<'a>>,
    signature: Option<&'a Signature>,
    is_const: bool,
    returns: Option<&'a Class>,
}

impl CMethod<'_> {
    fn add_to(&self, class: ClassBuilder) -> Outcome<ClassBuilder> {
        let name = self.name.map(Text::text);
        if name.as_deref() == Some("~") {
            return Ok(class.virtual_destructor());
        }
        let signature = given(self.signature, "a method's signature")?.clone();
        let method = Method::new(name.into_iter().fold(signature, |it, name| it.with_name(name, None)));
        let method = self.returns.into_iter().fold(method, Method::returning);
        Ok(class.method(if self.is_const { method.constant() } else { method }))
    }
}

/// `thunkit_class_description`.
#[repr(C)]
struct Description<'a> {
    name: Option<Text<'a>>,
    bases: *const Option<&'a Class>,
    base_count: usize,
    fields: *const CField<'a>,
    field_count: usize,
    methods: *const CMethod<'a>,
    method_count: usize,
    abi: Option<Text<'a>>,
    guid: Option<Text<'a>>,
    mangled_name: Option<Text<'a>>,
    special: c_uint,
    is_struct: bool,
    is_beyond_c: bool,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_class_new(description: Option<&Description<'_>>) -> Option<Box<Class>> {
    made(|| {
        let it = given(description, "description")?;
        let new = if it.is_struct { ClassBuilder::structure } else { ClassBuilder::class };
        let mut class = new(Target::HOST, &text(it.name, "name")?).special(special(it.special)?);
        class = abi(it.abi)?.into_iter().fold(class, ClassBuilder::abi);
        class =
            it.guid.map(|guid| guid.text().parse()).transpose()?.into_iter().fold(class, ClassBuilder::guid);
        class = it.mangled_name.into_iter().fold(class, |class, name| class.mangled_name(&name.text()));
        class = if it.is_beyond_c { class.beyond_c() } else { class };
        // SAFETY: the caller has that many of each there.
        unsafe {
            for &base in items(it.bases, it.base_count, "bases")? {
                class = class.base(given(base, "a base")?);
            }
            for &CField(name, ty) in items(it.fields, it.field_count, "fields")? {
                class = class.field(&text(name, "a field's name")?, given(ty, "a field's type")?.clone());
            }
            for method in items(it.methods, it.method_count, "methods")? {
                class = method.add_to(class)?;
            }
        }
        Ok(class.build()?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_class_unknown() -> Option<Box<Class>> {
    made(|| Ok(Class::unknown(Target::HOST)))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_class_type(class: Option<&Class>) -> Option<&Type> {
    class.map(Class::ty)
}

fn store(offset: Option<&mut MaybeUninit<usize>>, find: impl FnOnce() -> Outcome<u64>) -> bool {
    checked(|| {
        let found = find()?;
        given(offset, "offset")?.write(found as usize);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_class_base_offset(
    class: Option<&Class>,
    base: Option<Text<'_>>,
    offset: Option<&mut MaybeUninit<usize>>,
) -> bool {
    store(offset, || Ok(given(class, "class_")?.base(&text(base, "base")?)?.offset))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_class_field_offset(
    class: Option<&Class>,
    field: Option<Text<'_>>,
    offset: Option<&mut MaybeUninit<usize>>,
) -> bool {
    store(offset, || Ok(given(class, "class_")?.field(&text(field, "field")?)?.offset))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_class_free(_: Option<Box<Class>>) {}

//! `thunkit_definition` and its objects.

use std::ffi::{c_uint, c_void};
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};

use thunkit::RawHandler;
use thunkit::object::{Class, Definition, DefinitionBuilder, Destructor, OffsetEntry};

use crate::error::{Failure, attempt, checked, given, made};
use crate::text::{Text, items, text};

/// `thunkit_body`.
#[repr(C)]
struct Body<'a> {
    method: Option<Text<'a>>,
    function: *const c_void,
    handler: Option<RawHandler>,
    data: *mut c_void,
    form: c_uint,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_definition_new(
    class: Option<&Class>,
    bodies: *const Body<'_>,
    count: usize,
    destructor: Option<Destructor>,
    data: *mut c_void,
) -> Option<Box<Definition>> {
    made(|| {
        let mut builder = DefinitionBuilder::new(given(class, "class_")?);
        // SAFETY: the caller has that many bodies there.
        for body in unsafe { items(bodies, count, "bodies") }? {
            let name = text(body.method, "a body's method")?;
            builder = match body.handler {
                Some(_) if !body.function.is_null() || body.form != 0 => {
                    return Err(Failure::Argument(format!("`{name}` has both a function and a handler")));
                }
                // SAFETY: the caller answers for its handler.
                Some(handler) => unsafe { builder.handler(&name, handler, body.data) },
                None => match body.form {
                    0 => builder.function(&name, body.function),
                    1 => builder.function_for_base(&name, body.function),
                    2 => builder.inherited(&name, body.function),
                    other => return Err(Failure::Argument(format!("{other} is not a thunkit_body_form"))),
                },
            }?;
        }
        Ok(destructor.into_iter().fold(builder, |builder, it| builder.destructor(it, data)).build()?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_definition_size(definition: Option<&Definition>) -> usize {
    definition.map_or(0, |definition| definition.layout().size())
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_definition_offset_table(
    definition: Option<&Definition>,
    base: Option<Text<'_>>,
    count: Option<&mut MaybeUninit<usize>>,
) -> *const OffsetEntry {
    let table = attempt(|| Ok(given(definition, "definition")?.offset_table(&text(base, "base")?)?));
    count.map(|count| count.write(table.map_or(0, <[_]>::len)));
    table.map_or(ptr::null(), <[_]>::as_ptr)
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_definition_free(_: Option<Box<Definition>>) {}

#[unsafe(no_mangle)]
extern "C" fn thunkit_object_new(definition: Option<&Definition>) -> Option<NonNull<c_void>> {
    attempt(|| Ok(given(definition, "definition")?.instantiate()?))
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn thunkit_object_free(
    definition: Option<&Definition>,
    object: Option<NonNull<c_void>>,
) {
    if let (Some(definition), Some(object)) = (definition, object) {
        // SAFETY: the caller's object is of that definition.
        unsafe { definition.delete(object.as_ptr()) }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_object_construct(
    definition: Option<&Definition>,
    memory: Option<NonNull<c_void>>,
) -> bool {
    checked(|| {
        let (definition, memory) = (given(definition, "definition")?, given(memory, "memory")?);
        let align = definition.layout().align();
        if !memory.addr().get().is_multiple_of(align) {
            return Err(Failure::Argument(format!("`memory` is not aligned to {align}")));
        }
        // SAFETY: the caller's memory has the definition's size.
        unsafe { definition.construct(memory.as_ptr()) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn thunkit_object_destroy(
    definition: Option<&Definition>,
    object: Option<NonNull<c_void>>,
) {
    if let (Some(definition), Some(object)) = (definition, object) {
        // SAFETY: the caller's object is of that definition.
        unsafe { definition.destroy(object.as_ptr()) }
    }
}

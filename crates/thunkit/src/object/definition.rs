//! [`Definition`]: a class with a function for each method.

use std::alloc::Layout;
use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;

use super::call::{check_is_here, layout_of};
use super::tables::{Body, Tables};
use super::{Class, Lowered, Member, com};
use crate::{Callback, Error, RawHandler, Signature, Value};

/// What runs when an object is destroyed: `destructor(object, data)`.
pub type Destructor = unsafe extern "C-unwind" fn(*mut c_void, *mut c_void);

/// An entry of a table that has offsets in place of thunks. Its caller adds the offset to its own pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct OffsetEntry {
    /// The function, in the C++ compiler's form.
    pub function: *const c_void,
    /// The bytes to add to the address of the table's base, to get the function's `this`.
    pub adjustment: isize,
}

/// Gives the methods of a [`Class`] their functions. Each replaces any that the method had.
///
/// A name such as `area` or `scale(int, double)` means that method of every base, and one such as
/// `Base::area` that of one base. A function has the [portable](Lowered::portable) form, and its `this` is
/// the whole object, through whichever base it is called.
#[must_use]
pub struct DefinitionBuilder {
    class: Class,
    bodies: Vec<Body>,
    callbacks: Vec<Callback>,
    destructor: Option<(Destructor, *mut c_void)>,
}

/// What a function expects.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    ForWhole,
    ForBase,
    Compiled,
}

impl DefinitionBuilder {
    /// With no functions yet.
    pub fn new(class: &Class) -> Self {
        Self { class: class.clone(), bodies: vec![], callbacks: vec![], destructor: None }
    }

    fn add(mut self, name: &str, function: *const c_void, form: Form) -> Result<Self, Error> {
        if function.is_null() {
            return Err(Error::Symbol(format!("the address of the function for `{name}` is null")));
        }
        let members = self.class.members(name)?;
        for member in &members {
            if member.method.result_adjustment(&members[0].method) != Ok(0) {
                return Err(Error::Unsupported(format!(
                    "`{member}` and `{}` have different results; name each base",
                    members[0]
                )));
            }
            let this = match form {
                Form::ForWhole => 0,
                Form::ForBase => member.offset,
                Form::Compiled => self.class.expected_this(member),
            };
            self.bodies.push(Body {
                member: member.clone(),
                function,
                this,
                is_native: form == Form::Compiled,
            });
        }
        Ok(self)
    }

    /// Gives a method a function.
    pub fn function(self, name: &str, function: *const c_void) -> Result<Self, Error> {
        self.add(name, function, Form::ForWhole)
    }

    /// The same, but `this` is the base that declares the method, so a call through that base needs no thunk.
    pub fn function_for_base(self, name: &str, function: *const c_void) -> Result<Self, Error> {
        self.class.member(name)?;
        self.add(name, function, Form::ForBase)
    }

    /// Keeps a base's own function, as a C++ compiler made it. The name must say which base.
    pub fn inherited(self, name: &str, function: *const c_void) -> Result<Self, Error> {
        self.class.member(name)?;
        self.add(name, function, Form::Compiled)
    }

    /// The signature that a function for the method must have.
    pub fn signature(&self, name: &str) -> Result<Signature, Error> {
        Ok(Lowered::portable(self.class.members(name)?[0].method.signature())?.signature)
    }

    fn callback(
        mut self,
        name: &str,
        make: impl FnOnce(Signature) -> Result<Callback, Error>,
    ) -> Result<Self, Error> {
        let callback = make(self.signature(name)?)?;
        let address = callback.address();
        self.callbacks.push(callback);
        self.function(name, address)
    }

    /// Gives a method a closure, as [`Callback::new`] takes. Its first value is the object.
    pub fn closure(
        self,
        name: &str,
        closure: impl Fn(&[Value]) -> Value + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        self.callback(name, |signature| Callback::new(signature, closure))
    }

    /// Gives a method a handler, as [`Callback::from_raw`] takes. It may throw.
    ///
    /// # Safety
    /// It is sound to call the handler so, from whichever threads call the method.
    pub unsafe fn handler(self, name: &str, handler: RawHandler, data: *mut c_void) -> Result<Self, Error> {
        // SAFETY: as the caller promises.
        self.callback(name, |signature| unsafe { Callback::from_raw(signature, handler, data) })
    }

    /// Sets what runs, once, when an object is destroyed.
    pub fn destructor(self, destructor: Destructor, data: *mut c_void) -> Self {
        Self { destructor: Some((destructor, data)), ..self }
    }

    /// A function that rustc wrote for the table of the member's own class.
    pub(super) fn shim(&mut self, member: Member, function: *const c_void) {
        self.bodies.push(Body { this: member.offset, member, function, is_native: false });
    }

    /// Makes the tables. It fails if a method has no function, but `IUnknown`'s have thunkit's.
    pub fn build(self) -> Result<Definition, Error> {
        let Self { class, bodies, callbacks, destructor } = self;
        check_is_here(&class)?;
        let whole = layout_of(class.ty())?;
        let counting = com::Counting::of(&class, whole)?;
        let layout = counting.as_ref().map_or(whole, |counting| counting.layout);
        let bodies: Vec<_> = com::bodies(&class).into_iter().chain(bodies).collect();
        let mut tables = Tables::new(&class, &bodies)?;
        Ok(Definition(Arc::new_cyclic(|own| {
            tables.set_owner(own.as_ptr());
            Defined { class, layout, tables, counting, destructor, _callbacks: callbacks }
        })))
    }
}

impl fmt::Debug for DefinitionBuilder {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "DefinitionBuilder({})", self.class.name())
    }
}

/// What the objects of a class share.
pub(super) struct Defined {
    pub class: Class,
    pub layout: Layout,
    pub tables: Tables,
    pub counting: Option<com::Counting>,
    pub destructor: Option<(Destructor, *mut c_void)>,
    _callbacks: Vec<Callback>,
}

// SAFETY: it is only read, and its pointers are only used by calls whose callers answer for the thread.
unsafe impl Send for Defined {}
// SAFETY: as above.
unsafe impl Sync for Defined {}

/// A class with its tables and its run-time type information, of which objects can be made.
///
/// Clones are cheap, and each object holds one. Keep another if a method may delete the last object, or if
/// C++ may keep a `type_info`.
#[derive(Clone)]
pub struct Definition(pub(super) Arc<Defined>);

impl Definition {
    /// The class.
    pub fn class(&self) -> &Class {
        &self.0.class
    }

    /// The memory that an object needs: the class's and, for COM, a reference count after it.
    pub fn layout(&self) -> Layout {
        self.0.layout
    }

    /// The table of a base in the other classic form, with an offset in each entry and no adjustor thunks.
    /// The entries have the order of the base's own first table.
    pub fn offset_table(&self, base: &str) -> Result<&[OffsetEntry], Error> {
        let base = self.class().base(base)?;
        let none =
            || Error::Unsupported(format!("`{}` has nothing virtual, so it has no table", base.class.name()));
        let len = base.class.tables().first().ok_or_else(none)?.entries.len();
        Ok(&self.0.tables.with_offsets(base.offset).ok_or_else(none)?[..len])
    }
}

impl fmt::Debug for Definition {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Definition({})", self.class().name())
    }
}

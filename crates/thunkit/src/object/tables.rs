//! The tables that objects point to, and the thunks in them.
//!
//! ```text
//! [-3] the definition    only thunkit reads this
//! [-2] the offset from the table pointer to the whole object, as in the Itanium ABI
//! [-1] type information
//! [ 0] the first entry   <── the object's table pointer
//! ```
//!
//! An entry leads through at most three things to a function: an adjustor thunk, a thunk for a covariant
//! result, and a bridge from the compiler's form of the method. Most need none, or only the first.

use std::collections::HashMap;
use std::ffi::c_void;
use std::ptr;

use super::bridge::bridge;
use super::definition::Defined;
use super::rtti::TypeInformation;
use super::{Class, Entry, Lowered, Member, MemberPointer, Method, OffsetEntry, Purpose, instance};
use crate::adapt::{Adapter, Null, Recipe};
use crate::{Callback, Error};

const PREFIX: usize = 3;

/// The function of a method.
pub(super) struct Body {
    pub member: Member,
    pub function: *const c_void,
    /// Where in the object its `this` points.
    pub this: u64,
    /// It has the C++ compiler's form, and not the portable one.
    pub is_native: bool,
}

struct Table {
    offset: u64,
    words: Vec<*const c_void>,
    with_offsets: Vec<OffsetEntry>,
}

pub(super) struct Tables {
    tables: Vec<Table>,
    types: TypeInformation,
    thunks: Vec<Adapter>,
    bridges: Vec<Callback>,
}

impl Tables {
    /// A later body replaces an earlier one.
    pub fn new(class: &Class, bodies: &[Body]) -> Result<Self, Error> {
        let bodies: HashMap<_, _> = bodies.iter().map(|body| (body.member.identity(), body)).collect();
        let mut made =
            Self { tables: vec![], types: TypeInformation::new(class), thunks: vec![], bridges: vec![] };
        for (index, table) in class.tables().iter().enumerate() {
            let to_whole = ptr::without_provenance((table.offset as usize).wrapping_neg());
            let (mut words, mut with_offsets) =
                (vec![ptr::null(), to_whole, made.types.for_table(index)], vec![]);
            for entry in &table.entries {
                let (function, unadjusted) = match entry.purpose {
                    Purpose::Method => made.method(class, table.offset, entry, &bodies)?,
                    purpose => {
                        let function = instance::destructor(purpose);
                        (function, OffsetEntry { function, adjustment: 0 })
                    }
                };
                words.push(function);
                with_offsets.push(unadjusted);
            }
            made.tables.push(Table { offset: table.offset, words, with_offsets });
        }
        Ok(made)
    }

    /// An entry in both forms.
    fn method(
        &mut self,
        class: &Class,
        offset: u64,
        entry: &Entry,
        bodies: &HashMap<(u64, *const Method), &Body>,
    ) -> Result<(*const c_void, OffsetEntry), Error> {
        let body = entry.overriders.iter().find_map(|member| bodies.get(&member.identity()));
        let body = body.ok_or_else(|| {
            Error::Symbol(format!("`{}` has no function for `{}`", class.name(), entry.overriders[0]))
        })?;
        let (method, mut function) = (&body.member.method, body.function);
        let native = Lowered::native(class.abi(), method.signature())?;
        let portable = Lowered::portable(method.signature())?;
        if !body.is_native && !native.agrees_with(&portable) {
            let bridge =
                bridge(method.signature(), &native, &portable, MemberPointer::to_function(function, 0))?;
            function = bridge.address();
            self.bridges.push(bridge);
        }
        let recipe = || Recipe::new(native.signature.clone(), native.signature.clone());
        let bytes = method.result_adjustment(&entry.declared)?;
        if bytes != 0 {
            function = self.thunk(recipe().offset_result(bytes as isize, Null::Stays), function)?;
        }
        let adjustment = body.this as isize - offset as isize;
        let unadjusted = OffsetEntry { function, adjustment };
        if adjustment != 0 {
            function = self.thunk(recipe().offset(0, adjustment, Null::Moves), function)?;
        }
        Ok((function, unadjusted))
    }

    fn thunk(&mut self, recipe: Recipe, target: *const c_void) -> Result<*const c_void, Error> {
        let thunk = recipe.plan()?.adapt(target)?;
        let address = thunk.address();
        self.thunks.push(thunk);
        Ok(address)
    }

    pub fn set_owner(&mut self, owner: *const Defined) {
        self.tables.iter_mut().for_each(|table| table.words[0] = owner.cast());
    }

    pub fn with_offsets(&self, offset: u64) -> Option<&[OffsetEntry]> {
        self.tables.iter().find(|table| table.offset == offset).map(|table| &*table.with_offsets)
    }

    /// Where in its object a table pointer is, if it leads to one of these.
    pub fn offset_of(&self, pointer: *const *const c_void) -> Option<u64> {
        self.tables
            .iter()
            .find(|table| table.words.as_ptr().wrapping_add(PREFIX) == pointer)
            .map(|table| table.offset)
    }

    /// Sets an object's table pointers.
    ///
    /// # Safety
    /// `object` is memory for one.
    pub unsafe fn install(&self, object: *mut c_void) {
        for table in &self.tables {
            // SAFETY: the class has a table pointer there.
            unsafe {
                object
                    .byte_add(table.offset as usize)
                    .cast::<*const *const c_void>()
                    .write(table.words.as_ptr().add(PREFIX))
            }
        }
    }

    /// The definition of an object, and the address of the whole.
    ///
    /// # Safety
    /// `this` points to a table pointer that [`Self::install`] has set.
    #[inline]
    pub unsafe fn owner(this: *mut c_void) -> (*const Defined, *mut c_void) {
        // SAFETY: as the caller promises.
        unsafe {
            let prefix = (*this.cast::<*const *const c_void>()).sub(PREFIX);
            (prefix.read().cast(), this.byte_offset(prefix.add(1).read().addr() as isize))
        }
    }
}

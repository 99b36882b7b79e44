//! Calls of methods whose signatures are known only at run time.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::OnceLock;
use std::{alloc, ptr};

use super::bridge::bridge;
use super::{Abi, Class, Lowered, MemberPointer, Special};
use crate::checked::places;
use crate::{Callback, Caller, Error, Signature, Target, Type, Value};

/// Fails if the class is for another platform.
pub(super) fn check_is_here(class: &Class) -> Result<(), Error> {
    let (name, target, host) = (class.name(), class.target(), Target::HOST);
    if target == host {
        Ok(())
    } else {
        Err(Error::Unsupported(format!("`{name}` is for {target}, but this program runs on {host}")))
    }
}

/// The memory for a value, which is never empty. It fails if no address could reach its end.
pub(super) fn layout_of(ty: &Type) -> Result<alloc::Layout, Error> {
    let size = usize::try_from(ty.size().max(1)).map_err(|_| Error::Exhausted)?;
    alloc::Layout::from_size_align(size, ty.align() as usize).map_err(|_| Error::Exhausted)
}

/// A method's signature that is ready to call any method that has it, by C++'s rules.
#[derive(Debug)]
pub struct MethodCaller {
    caller: Caller,
    lowered: Lowered,
    method: Signature,
}

impl MethodCaller {
    /// The signature does not have `this`. It fails as [`Caller::new`] does.
    pub fn new(abi: Abi, method: &Signature) -> Result<Self, Error> {
        Self::lowered_as(Lowered::native(abi, method)?, method)
    }

    pub(super) fn lowered_as(lowered: Lowered, method: &Signature) -> Result<Self, Error> {
        Ok(Self { caller: Caller::new(lowered.signature.clone())?, lowered, method: method.clone() })
    }

    /// The method's signature.
    pub fn signature(&self) -> &Signature {
        &self.method
    }

    /// Calls a member function on an object, with the values that `arguments` point to.
    ///
    /// A class that is not trivial is not copied: its argument is the temporary that the method gets, and
    /// its result is constructed at `result`. In Microsoft's ABI the method destroys such an argument, and
    /// in the Itanium ABI the caller does. A C++ exception passes through.
    ///
    /// # Safety
    /// - `member` is a method of this signature, and it is sound to call it on `object` with these values.
    /// - `arguments` has a pointer for each parameter but `this`, to a value of its type.
    /// - `result` is aligned memory for the result. It may be null unless that is a struct or a class.
    #[inline]
    pub unsafe fn call_raw(
        &self,
        member: &MemberPointer,
        object: *mut c_void,
        result: *mut c_void,
        arguments: &[*const c_void],
    ) {
        debug_assert_eq!(arguments.len(), self.lowered.by_address.len());
        // SAFETY: as the caller promises.
        let (function, this) = unsafe { member.resolve(object) };
        let first = 1 + usize::from(self.lowered.result_follows_this);
        let (mut stack, mut heap) = ([MaybeUninit::<*const c_void>::uninit(); 18], Vec::new());
        let pointers = places(first + arguments.len(), &mut stack, &mut heap);
        pointers[first - 1].write((&raw const result).cast());
        pointers[0].write((&raw const this).cast());
        for ((place, argument), &by_address) in
            pointers[first..].iter_mut().zip(arguments).zip(&self.lowered.by_address)
        {
            place.write(if by_address { ptr::from_ref(argument).cast() } else { *argument });
        }
        let returned = if self.lowered.result_follows_this { ptr::null_mut() } else { result };
        // SAFETY: each place is written, and they are the function's arguments.
        unsafe {
            self.caller.call_raw(function, returned, &*(ptr::from_mut(pointers) as *const [*const c_void]))
        }
    }

    /// Calls a member function with values that are checked first, as [`Caller::call`] does. A class that
    /// is not trivial is given as a pointer to the temporary, and cannot be the result.
    ///
    /// # Safety
    /// `member` is a method of this signature, and it is sound to call it on `object` with these values.
    pub unsafe fn call(
        &self,
        member: &MemberPointer,
        object: *mut c_void,
        arguments: &[Value],
    ) -> Result<Value, Error> {
        let (method, ty) = (&self.method, self.method.result());
        let count = method.parameters().len();
        if arguments.len() < count || (arguments.len() > count && !method.is_variadic()) {
            return Err(Error::Count(format!(
                "`{method}` takes {count} arguments after the object, not {}",
                arguments.len()
            )));
        }
        if ty.special() != Special::None {
            return Err(Error::Unsupported(format!(
                "`{ty}` is not trivial, so it needs a place of its own; use a raw call"
            )));
        }
        if object.is_null() {
            return Err(Error::Symbol(format!("the object for `{method}` is null")));
        }
        // SAFETY: as the caller promises.
        let (function, this) = unsafe { member.resolve(object) };
        let room = self.lowered.result_follows_this.then(|| Room::new(ty)).transpose()?;
        let mut values = vec![Value::from(this)];
        values.extend(room.iter().map(|room| Value::from(room.0)));
        for (index, value) in arguments.iter().enumerate() {
            let parameter = method.parameters().get(index).filter(|it| it.ty.special() != Special::None);
            values.push(match (parameter, value) {
                // Microsoft's ABI has some small classes in registers.
                (Some(parameter), Value::Pointer(temporary)) if !self.lowered.by_address[index] => {
                    // SAFETY: the caller has one there.
                    unsafe { Value::read_from(&parameter.ty, temporary.cast()) }
                }
                _ => value.clone(),
            });
        }
        // SAFETY: as the caller promises, and the method fills the room.
        unsafe {
            let returned = self.caller.call(function, &values)?;
            Ok(room.map_or(returned, |room| Value::read_from(ty, room.0)))
        }
    }
}

/// Zeroed memory for a result.
struct Room(*mut u8, alloc::Layout);

impl Room {
    fn new(ty: &Type) -> Result<Self, Error> {
        let layout = layout_of(ty)?;
        // SAFETY: the size is not 0.
        let memory = unsafe { alloc::alloc_zeroed(layout) };
        if memory.is_null() { Err(Error::Exhausted) } else { Ok(Self(memory, layout)) }
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it so.
        unsafe { alloc::dealloc(self.0, self.1) }
    }
}

/// A virtual method of a class, ready to be called on any object of that class or of one derived from it.
#[derive(Debug)]
pub struct Virtual {
    class: Class,
    pointer: MemberPointer,
    caller: MethodCaller,
    /// Microsoft's pointers to virtual methods lead to a thunk that looks in the table.
    thunk: OnceLock<Result<Callback, Error>>,
}

impl Virtual {
    /// The method with a name such as `area`, `Base::area` or `scale(int, double) const`.
    pub fn new(class: &Class, name: &str) -> Result<Self, Error> {
        let member = &class.member(name)?;
        check_is_here(class)?;
        let caller = MethodCaller::new(class.abi(), member.method.signature())?;
        Ok(Self {
            class: class.clone(),
            pointer: MemberPointer::to_member(class, member),
            caller,
            thunk: OnceLock::new(),
        })
    }

    /// The pointer to it.
    pub fn pointer(&self) -> &MemberPointer {
        &self.pointer
    }

    /// What calls it, and any other member function of its signature.
    pub fn caller(&self) -> &MethodCaller {
        &self.caller
    }

    /// The bytes of a C++ `R (Class::*)(…)` that points to it. They are good while `self` lives.
    pub fn to_cpp(&self) -> Result<Vec<u8>, Error> {
        if self.class.abi() == Abi::Itanium {
            return self.pointer.to_cpp(&self.class);
        }
        let (lowered, entry) = (&self.caller.lowered, MemberPointer { adjustment: 0, ..self.pointer });
        let thunk = self.thunk.get_or_init(|| bridge(&self.caller.method, lowered, lowered, entry));
        MemberPointer::to_function(thunk.as_ref().map_err(Error::clone)?.address(), self.pointer.adjustment)
            .to_cpp(&self.class)
    }

    /// As [`MethodCaller::call_raw`].
    ///
    /// # Safety
    /// As for that.
    #[inline]
    pub unsafe fn call_raw(&self, object: *mut c_void, result: *mut c_void, arguments: &[*const c_void]) {
        // SAFETY: as the caller promises.
        unsafe { self.caller.call_raw(&self.pointer, object, result, arguments) }
    }

    /// As [`MethodCaller::call`].
    ///
    /// # Safety
    /// As for that.
    pub unsafe fn call(&self, object: *mut c_void, arguments: &[Value]) -> Result<Value, Error> {
        // SAFETY: as the caller promises.
        unsafe { self.caller.call(&self.pointer, object, arguments) }
    }
}

//! Calls.

use std::ffi::c_void;
use std::fmt;
use std::ptr::NonNull;
use std::sync::Arc;

use thunkit_abi::Direction;
use thunkit_engine::arch;

use crate::checked::Rules;
use crate::error_number::capturing_errno;
use crate::plan::ReadyPlan;
use crate::{Error, Signature, Type, Value};

/// A signature that is ready to call any function that has it.
pub struct Caller {
    pub(crate) plan: ReadyPlan,
    pub(crate) rules: Rules,
    pub(crate) signature: Signature,
}

impl Caller {
    /// Fails if the signature is for another target, has a type with no size, or needs vector registers
    /// that this processor lacks.
    pub fn new(signature: Signature) -> Result<Self, Error> {
        Ok(Self {
            plan: ReadyPlan::of(&signature, Direction::Call)?,
            rules: Rules::new(&signature),
            signature,
        })
    }

    /// The signature.
    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// Compiles the signature now, and not once it is hot. Says whether it has compiled code.
    pub fn compile(&self) -> bool {
        self.plan.compile()
    }

    #[doc(hidden)]
    #[inline]
    pub fn plan(&self) -> &ReadyPlan {
        &self.plan
    }

    /// Calls `target` with the values that `arguments` point to, and stores exactly the result's bytes.
    ///
    /// This never blocks, allocates or changes `errno`. A C++ exception or a `longjmp` passes through.
    ///
    /// # Safety
    /// - `target` is a function of this signature, and it is sound to call it with these values.
    /// - `arguments` has a pointer for each parameter, to a value of its type.
    /// - `result` is aligned memory for the result, or null to discard it.
    #[inline]
    pub unsafe fn call_raw(&self, target: *const c_void, result: *mut c_void, arguments: &[*const c_void]) {
        debug_assert_eq!(arguments.len(), self.signature.parameters().len());
        // SAFETY: as the caller promises.
        unsafe { arch::call(self.plan.get(), target.cast(), result, arguments.as_ptr()) }
    }

    /// [`Self::call_raw`], which zeroes `errno` before the call and returns what it is afterwards.
    /// On Windows, here and elsewhere, `errno` means `GetLastError`.
    ///
    /// # Safety
    /// As for [`Self::call_raw`].
    #[inline]
    pub unsafe fn call_raw_with_errno(
        &self,
        target: *const c_void,
        result: *mut c_void,
        arguments: &[*const c_void],
    ) -> i32 {
        // SAFETY: as the caller promises.
        capturing_errno(|| unsafe { self.call_raw(target, result, arguments) })
    }

    /// Calls `target` with values that are checked against the signature first. [`Value`] says which suit
    /// which type. Up to 64 scalars, with a scalar result, need no allocation.
    ///
    /// A variadic function takes further values. An integer there is an `int` if it fits, and otherwise a
    /// `long long` or an `unsigned long long`; a float is a `double`. For other types, see
    /// [`Signature::with_variadic_arguments`].
    ///
    /// # Safety
    /// `target` is a function of this signature, and it is sound to call it with these values: nothing
    /// can check what it does with a pointer. It must not write to a [`Value::Text`].
    #[inline]
    pub unsafe fn call(&self, target: *const c_void, arguments: &[Value]) -> Result<Value, Error> {
        // SAFETY: as the caller promises.
        unsafe {
            self.call_checked(
                target,
                arguments,
                None,
                #[inline(always)]
                |bytes| self.read_result(bytes),
            )
        }
    }

    /// [`Self::call`], which zeroes `errno` before the call and also returns what it is afterwards.
    ///
    /// # Safety
    /// As for [`Self::call`].
    #[inline]
    pub unsafe fn call_with_errno(
        &self,
        target: *const c_void,
        arguments: &[Value],
    ) -> Result<(Value, i32), Error> {
        let mut errno = 0;
        // SAFETY: as the caller promises.
        Ok((
            unsafe {
                self.call_checked(target, arguments, Some(&mut errno), |bytes| self.read_result(bytes))
            }?,
            errno,
        ))
    }

    /// [`Self::call`], which stores the result's bytes as [`Self::call_raw`] does, and `errno` if asked.
    ///
    /// # Safety
    /// As for [`Self::call`], and `result` is null or has room for the result.
    #[inline]
    pub unsafe fn call_into(
        &self,
        target: *const c_void,
        arguments: &[Value],
        result: *mut c_void,
        errno: Option<&mut i32>,
    ) -> Result<(), Error> {
        // SAFETY: as the caller promises.
        unsafe {
            let size = self.signature.result().size() as usize;
            self.call_checked(target, arguments, errno, |bytes| {
                NonNull::new(result).inspect(|to| to.as_ptr().copy_from(bytes.cast(), size));
                Ok(())
            })
        }
    }
}

impl fmt::Debug for Caller {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Caller({})", self.signature)
    }
}

/// A function with its signature. It keeps its library loaded.
#[derive(Debug)]
pub struct Function {
    caller: Caller,
    address: NonNull<c_void>,
    /// What keeps the address valid.
    owner: Option<Arc<dyn fmt::Debug + Send + Sync>>,
}

// SAFETY: the address is only a number until an `unsafe` call, whose caller answers for the thread.
unsafe impl Send for Function {}
// SAFETY: as above.
unsafe impl Sync for Function {}

impl Function {
    /// The function at an address. Fails as [`Caller::new`] does, or if the address is null.
    pub fn new(signature: Signature, address: *const c_void) -> Result<Self, Error> {
        let address = NonNull::new(address.cast_mut()).ok_or_else(|| Error::null(&signature))?;
        Ok(Self { caller: Caller::new(signature)?, address, owner: None })
    }

    /// This function, which now keeps what its address depends on.
    pub(crate) fn keeping(self, owner: impl fmt::Debug + Send + Sync + 'static) -> Self {
        Self { owner: Some(Arc::new(owner)), ..self }
    }

    /// This variadic function, with arguments of these types for its `...`.
    pub fn with_variadic_arguments(&self, types: impl IntoIterator<Item = Type>) -> Result<Self, Error> {
        let caller = Caller::new(self.signature().with_variadic_arguments(types)?)?;
        Ok(Self { caller, address: self.address, owner: self.owner.clone() })
    }

    /// The signature.
    pub fn signature(&self) -> &Signature {
        self.caller.signature()
    }

    /// The address.
    #[inline]
    pub fn address(&self) -> *const c_void {
        self.address.as_ptr()
    }

    /// As [`Caller::compile`].
    pub fn compile(&self) -> bool {
        self.caller.compile()
    }

    /// As [`Caller::call_raw`].
    ///
    /// # Safety
    /// As for that.
    #[inline]
    pub unsafe fn call_raw(&self, result: *mut c_void, arguments: &[*const c_void]) {
        // SAFETY: as the caller promises.
        unsafe { self.caller.call_raw(self.address(), result, arguments) }
    }

    /// As [`Caller::call_raw_with_errno`].
    ///
    /// # Safety
    /// As for that.
    #[inline]
    pub unsafe fn call_raw_with_errno(&self, result: *mut c_void, arguments: &[*const c_void]) -> i32 {
        // SAFETY: as the caller promises.
        unsafe { self.caller.call_raw_with_errno(self.address(), result, arguments) }
    }

    /// As [`Caller::call`].
    ///
    /// # Safety
    /// As for that.
    #[inline]
    pub unsafe fn call(&self, arguments: &[Value]) -> Result<Value, Error> {
        // SAFETY: as the caller promises.
        unsafe { self.caller.call(self.address(), arguments) }
    }

    /// As [`Caller::call_with_errno`].
    ///
    /// # Safety
    /// As for that.
    #[inline]
    pub unsafe fn call_with_errno(&self, arguments: &[Value]) -> Result<(Value, i32), Error> {
        // SAFETY: as the caller promises.
        unsafe { self.caller.call_with_errno(self.address(), arguments) }
    }
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/calls.md")]
struct Manual;

//! Callbacks: function pointers of a signature that is known only at run time.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::{fmt, slice};

use thunkit_abi::Direction;
use thunkit_engine::{CLOSURE_SLOTS, Cell, Closure, Code, Handler, Prepared, Room, Staged, arch};

use crate::checked::places;
use crate::closure::UnsafePointer;
use crate::plan::ReadyPlan;
use crate::tail::RawTailHandler;
use crate::value::Quick;
use crate::{Error, Signature, VaList, Value};

/// A handler in C's style: `handler(signature, result, arguments, data)`. See [`Callback::from_handler`].
pub type RawHandler = unsafe extern "C-unwind" fn(&Signature, *mut c_void, *mut *mut c_void, *mut c_void);

/// A function pointer that calls a handler. Calling it after the `Callback` is dropped ends the process,
/// or reaches a newer one.
pub struct Callback {
    cell: NonNull<Cell>,
    /// From a `Box`. The cell points to it.
    shared: NonNull<Shared>,
}

// SAFETY: every handler is `Send` and `Sync`, or was promised to be, and the cell is only read.
unsafe impl Send for Callback {}
// SAFETY: as above.
unsafe impl Sync for Callback {}

/// A handler's context, which starts with the signature that a [`RawHandler`] is promised.
#[repr(C)]
pub(crate) struct Shared {
    pub signature: Signature,
    pub plan: ReadyPlan,
    pub tail_handler: Option<RawTailHandler>,
    /// The handler's data, if it is ours: its address, and how to drop it.
    owned: Option<(*mut c_void, DropData)>,
}

type DropData = unsafe fn(*mut c_void);

impl Callback {
    /// A callback whose handler gets [`Value`]s, and returns one.
    ///
    /// If the signature is variadic, the last argument is a [`Value::VaList`]. C can be told of no error, so
    /// a panic, or a result that does not suit the signature, ends the process with a message. So does
    /// [`Value::Text`] in a result, which would be freed before C could read it. The handler may drop the callback.
    pub fn new<F: Fn(&[Value]) -> Value + Send + Sync + 'static>(
        signature: Signature,
        handler: F,
    ) -> Result<Self, Error> {
        /// It holds no reference to the callback, which the handler may drop.
        unsafe extern "C" fn enter<F: Fn(&[Value]) -> Value>(
            _: *const Signature,
            result: *mut c_void,
            pointers: *mut *mut c_void,
            data: *mut c_void,
        ) {
            // SAFETY: the data has that type. The engine passes a pointer to each argument, and memory for the result.
            unsafe {
                let (signature, rules, handler) = &*Arc::clone(&*data.cast::<Arc<(Signature, Rules, F)>>());
                answer(signature, rules, result, pointers_of(signature, pointers), |values| {
                    Some(handler(values))
                })
            }
        }
        let shared = Arc::new((signature.clone(), Rules::of(&signature), handler));
        // SAFETY: it suits its data.
        unsafe { Self::entered_by(enter::<F> as Code, signature, shared) }
    }

    /// A callback whose handler gets the address for the result, and the addresses of the arguments.
    ///
    /// If the signature is variadic, one more address follows: that of a `va_list`. A panic ends the process.
    /// Whoever calls the address promises that the callback is not dropped before the call returns.
    pub fn raw<F: Fn(*mut c_void, &[*mut c_void]) + Send + Sync + 'static>(
        signature: Signature,
        handler: F,
    ) -> Result<Self, Error> {
        /// It is `"C"`, and not `"C-unwind"`, so that a panic stops here.
        unsafe extern "C" fn enter<F: Fn(*mut c_void, &[*mut c_void])>(
            signature: &Signature,
            result: *mut c_void,
            pointers: *mut *mut c_void,
            handler: *mut c_void,
        ) {
            // SAFETY: the data is an `F`, and the engine made the pointers.
            unsafe { (*handler.cast::<F>())(result, pointers_of(signature, pointers)) }
        }
        // SAFETY: it suits its data.
        unsafe { Self::entered_by(enter::<F> as Code, signature, handler) }
    }

    /// # Safety
    /// `enter` is a [`RawHandler`] that may be `"C"`, and its data is the address of an `F`.
    unsafe fn entered_by<F>(enter: Code, signature: Signature, closure: F) -> Result<Self, Error> {
        // SAFETY: as the caller promises.
        Self::owning(closure, |data| unsafe {
            Self::from_handler(signature, std::mem::transmute::<Code, RawHandler>(enter), data)
        })
    }

    /// The callback that `make` makes from the address of a closure, which it then owns.
    pub(crate) fn owning<F>(
        closure: F,
        make: impl FnOnce(*mut c_void) -> Result<Self, Error>,
    ) -> Result<Self, Error> {
        unsafe fn drop_closure<F>(closure: *mut c_void) {
            // SAFETY: it came from a `Box<F>`.
            drop(unsafe { Box::from_raw(closure.cast::<F>()) });
        }
        let data = Box::into_raw(Box::new(closure)).cast();
        // SAFETY: the closure is dropped once, and nothing has called the callback yet.
        unsafe {
            let callback = make(data).inspect_err(|_| drop_closure::<F>(data))?;
            (*callback.shared.as_ptr()).owned = Some((data, drop_closure::<F>));
            Ok(callback)
        }
    }

    /// A callback that calls `handler(signature, result, arguments, data)`, whose middle arguments are as
    /// for [`Self::raw`]. The handler may throw or `longjmp`. One that is not in Rust, and so has no
    /// reference to the signature, may also drop the callback.
    ///
    /// # Safety
    /// It is sound to call the handler so, from whichever threads call the callback.
    pub unsafe fn from_handler(
        signature: Signature,
        handler: RawHandler,
        data: *mut c_void,
    ) -> Result<Self, Error> {
        let frame = arch::closure_frame(signature.convention());
        // SAFETY: as the caller promises. A handler's context starts with the signature.
        unsafe {
            Self::in_frame(frame, signature, std::mem::transmute::<RawHandler, Handler>(handler), data, None)
        }
    }

    /// # Safety
    /// The handler suits the frame, and takes a [`Shared`] as its context.
    pub(crate) unsafe fn in_frame(
        frame: Code,
        signature: Signature,
        handler: Handler,
        data: *mut c_void,
        tail_handler: Option<RawTailHandler>,
    ) -> Result<Self, Error> {
        /// The frame reads its plan after the handler returns, so a plan that the handler might free is
        /// built again on the stack for each call.
        static COPIED: [Prepared; 3] = [
            Prepared::resolved_by(copy_plan, 16),
            Prepared::resolved_by(copy_plan, 32),
            Prepared::resolved_by(copy_plan, 64),
        ];
        unsafe extern "C" fn copy_plan(call: &mut Staged, room: Room<'_>) -> usize {
            // SAFETY: the first word is the handler's context.
            let plan = unsafe { &*call.words[0].cast::<Shared>() }.plan.get().plan();
            Prepared::build(&plan, room)
                .map(|copy| call.words[0] = ptr::from_ref(copy).cast_mut().cast())
                .err()
                .unwrap_or(0)
        }

        let plan = ReadyPlan::of(&signature, Direction::Callback)?;
        let prepared = plan.in_table().unwrap_or(&COPIED[plan.get().vector_width() / 32]);
        let cell = CLOSURE_SLOTS.allocate().ok_or(Error::Exhausted)?;
        let shared =
            NonNull::from(Box::leak(Box::new(Shared { signature, plan, tail_handler, owned: None })));
        let (context, handler) = (shared.as_ptr().cast(), Some(handler));
        // SAFETY: the cell is ours.
        unsafe {
            Closure::in_cell(cell).write(Closure {
                code: [0; _],
                plan: prepared,
                frame,
                context,
                handler,
                data,
            });
        }
        Ok(Self { cell, shared })
    }

    fn shared(&self) -> &Shared {
        // SAFETY: it lives until `drop`.
        unsafe { self.shared.as_ref() }
    }

    /// The function pointer.
    #[inline]
    pub fn address(&self) -> *const c_void {
        // SAFETY: the cell came from the pool.
        unsafe { Cell::slot(self.cell) }.cast()
    }

    /// The same, as a type. Whoever calls it promises that the type is the signature's.
    #[inline]
    pub fn pointer<P: UnsafePointer>(&self) -> P {
        // SAFETY: it is a function pointer that is `unsafe` to call, and the address is not null.
        unsafe { std::mem::transmute_copy(&self.address()) }
    }

    /// The signature.
    pub fn signature(&self) -> &Signature {
        &self.shared().signature
    }

    /// Compiles the signature now, and not once it is hot. Says whether it has compiled code.
    pub fn compile(&self) -> bool {
        self.shared().plan.compile()
    }

    /// Keeps the callback for the rest of the process, and gives its address.
    pub fn leak(self) -> *const c_void {
        std::mem::ManuallyDrop::new(self).address()
    }
}

impl Drop for Callback {
    fn drop(&mut self) {
        // SAFETY: all three are ours, and whoever calls the address has promised not to outlive them.
        unsafe {
            CLOSURE_SLOTS.free(self.cell);
            if let Some((data, drop_data)) = Box::from_raw(self.shared.as_ptr()).owned {
                drop_data(data);
            }
        }
    }
}

impl fmt::Debug for Callback {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Callback({} at {:p})", self.signature(), self.address())
    }
}

/// What is worked out ahead for a handler of values.
pub(crate) struct Rules {
    parameters: Box<[Quick]>,
    result: Quick,
    /// No argument needs to be dropped.
    are_scalars: bool,
}

impl Rules {
    pub fn of(signature: &Signature) -> Self {
        let parameters: Box<[_]> =
            signature.parameters().iter().map(|parameter| Quick::of(&parameter.ty)).collect();
        let are_scalars = parameters.iter().all(Quick::is_scalar) && !signature.is_variadic();
        Self { parameters, result: Quick::of(signature.result()), are_scalars }
    }
}

/// # Safety
/// The engine made the array for a handler of this signature, which is still running.
#[inline(always)]
pub(crate) unsafe fn pointers_of<'a>(signature: &Signature, pointers: *mut *mut c_void) -> &'a [*mut c_void] {
    // SAFETY: as the caller promises.
    unsafe {
        slice::from_raw_parts(pointers, signature.parameters().len() + usize::from(signature.is_variadic()))
    }
}

/// Runs a handler of values, and stores its result if it gives one.
///
/// # Safety
/// The rules are the signature's, and the pointers are as the engine passes them.
#[inline]
pub(crate) unsafe fn answer(
    signature: &Signature,
    rules: &Rules,
    result: *mut c_void,
    pointers: &[*mut c_void],
    handler: impl FnOnce(&[Value]) -> Option<Value>,
) {
    let quick = &rules.parameters;
    let (mut stack, mut heap) = ([const { MaybeUninit::uninit() }; 16], Vec::new());
    let values = places(pointers.len(), &mut stack, &mut heap);
    // SAFETY: as the caller promises. Each place is written once, and dropped once; a panic aborts.
    unsafe {
        for (((place, quick), parameter), pointer) in
            values.iter_mut().zip(quick).zip(signature.parameters()).zip(pointers)
        {
            quick.read(&parameter.ty, pointer.cast(), |value| _ = place.write(value));
        }
        if let Some(&list) = pointers.get(quick.len()) {
            values[quick.len()].write(VaList::from_c(signature.convention(), list).into());
        }
        let values = ptr::from_mut(values) as *mut [Value];
        let value = handler(&*values);
        if !rules.are_scalars {
            values.drop_in_place();
        }
        let Some(value) = &value else { return };
        if rules.result.store_scalar(value, result.cast()).is_some() {
            return;
        }
        if let Err(error) = value.write_to(signature.result(), result.cast()) {
            panic!("the handler of `{signature}` returned a wrong result: {error}");
        }
        assert!(
            !lends_text(value, signature.result()),
            "the handler of `{signature}` returned text, which would be freed at once; return a pointer"
        );
    }
}

/// Whether the value, stored as this type, holds the address of its own text.
pub(crate) fn lends_text(value: &Value, ty: &crate::Type) -> bool {
    match (value, ty.record(), ty.elements()) {
        (Value::Text(_), ..) => ty.pointee().is_some(),
        (Value::List(values), _, Some((element, _))) => values.iter().any(|value| lends_text(value, element)),
        (Value::List(values), Some(record), _) => values
            .iter()
            .zip(record.fields().iter().filter(|field| !field.is_padding()))
            .any(|(value, field)| lends_text(value, &field.ty)),
        (Value::Fields(values), Some(record), _) => values
            .iter()
            .any(|(name, value)| record.field(name).is_some_and(|field| lends_text(value, &field.ty))),
        _ => false,
    }
}

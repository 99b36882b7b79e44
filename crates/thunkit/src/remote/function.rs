//! A function of a remote library.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_void};
use std::mem::MaybeUninit;
use std::sync::{Arc, Mutex};
use std::{fmt, slice};

use super::Library;
use super::call::{Fetched, Strings, Trip};
use super::crossing::Crossing;
use super::layout::LOCAL;
use super::session::{Lane, Session};
use super::wire::{self, Outgoing, Room};
use crate::callback::{Rules, answer};
use crate::checked::places;
use crate::poison::locked;
use crate::{Callback, Declarations, Error, Signature, Value, ValueError};

/// A function of a remote library, which it keeps open. One that was found by its name survives a restart.
#[derive(Clone)]
pub struct Function(Arc<Bound>);

struct Bound {
    library: Library,
    crossing: Crossing,
    remote: Signature,
    /// A handle, or `None` for the signature's symbol.
    address: Option<usize>,
    /// A session's serial, and the key that its helper knows the function by.
    key: Mutex<(u64, u64)>,
    /// This function with the variadic arguments of earlier calls.
    variants: Mutex<HashMap<Vec<&'static str>, Function>>,
}

/// What a call gave back.
#[derive(Clone, Debug)]
pub struct Reply {
    /// The result. A pointer in it is a handle, unless it leads into memory that the caller passed.
    pub value: Value,
    /// What `errno` was afterwards.
    pub errno: i32,
    texts: Vec<(Option<usize>, CString)>,
}

impl Reply {
    /// The text of a result that is a `char *`, unless it is null or cannot be read.
    pub fn text(&self) -> Option<&CStr> {
        self.find(None)
    }

    /// The same for the `[out] char **` at this index among the parameters.
    pub fn out_text(&self, index: usize) -> Option<&CStr> {
        self.find(Some(index))
    }

    fn find(&self, parameter: Option<usize>) -> Option<&CStr> {
        self.texts.iter().find(|(known, _)| *known == parameter).map(|(_, text)| &**text)
    }
}

impl Function {
    pub(super) fn new(
        library: &Library,
        crossing: Crossing,
        remote: Signature,
        address: Option<usize>,
    ) -> Result<Self, Error> {
        let (key, variants) = Default::default();
        let function =
            Self(Arc::new(Bound { library: library.clone(), crossing, remote, address, key, variants }));
        let session = library.session();
        session.with_lane(&function.0.crossing.what, |lane| function.key(&session, lane))?;
        Ok(function)
    }

    #[inline]
    fn key(&self, session: &Arc<Session>, lane: &Lane) -> Result<u64, Error> {
        let (serial, key) = *locked(&self.0.key);
        if serial == session.serial { Ok(key) } else { self.bind(session, lane) }
    }

    #[cold]
    fn bind(&self, session: &Arc<Session>, lane: &Lane) -> Result<u64, Error> {
        let Bound { crossing, remote, address, .. } = &*self.0;
        let [address] = match (address, remote.symbol()) {
            (Some(0), _) => return Err(Error::Argument(format!("the address of `{remote}` is null"))),
            (&Some(handle), _) => [session.handles.require(handle)?],
            (_, Some(name)) => {
                session.ask(lane, &crossing.what, Outgoing::new(wire::SYMBOL, &[], name.as_bytes()))?
            }
            _ => return Err(Error::Argument(format!("`{remote}` has no name to look up"))),
        };
        let [key] =
            session.ask(lane, &crossing.what, Outgoing::new(wire::BIND, &[address], &crossing.plan))?;
        *locked(&self.0.key) = (session.serial, key);
        Ok(key)
    }

    /// The signature, as the caller has it.
    pub fn signature(&self) -> &Signature {
        &self.0.crossing.signature
    }

    /// This variadic function, with arguments of these types for its `...`, such as `long` or `const char *`.
    pub fn with_variadic_arguments(&self, types: &[&str]) -> Result<Self, Error> {
        let whole = |signature: &Signature| -> Result<_, Error> {
            let mut declarations = Declarations::new(signature.target());
            let types = types.iter().map(|name| declarations.ty(name)).collect::<Result<Vec<_>, _>>()?;
            Ok(signature.with_variadic_arguments(types)?)
        };
        let (local, remote) = (whole(self.signature())?, whole(&self.0.remote)?);
        let crossing = if self.0.crossing.is_verbatim {
            Crossing::verbatim(&remote)
        } else {
            Crossing::call(&local, &remote)
        };
        Self::new(&self.0.library, crossing?, remote, self.0.address)
    }

    /// Calls with values that are checked first, as [`crate::Caller::call`] does. `errno` starts as zero.
    ///
    /// # Safety
    /// A pointer that is the caller's own, at any depth, is what its type says: a string, a buffer with as
    /// many elements as its length, or a function. A function stays valid as long as the library may call it.
    pub unsafe fn call(&self, arguments: &[Value]) -> Result<Reply, Error> {
        let (ty, mut room) = (self.signature().result(), Room::new());
        let result = room.take(ty.size() as usize, 1);
        // SAFETY: as the caller promises, and the result has room.
        let reply = unsafe { self.call_into(arguments, result.as_mut_ptr().cast()) }?;
        Ok(Reply { value: Value::read(ty, result)?, ..reply })
    }

    /// [`Self::call`], which stores the result's bytes. The reply's value is `Void`.
    ///
    /// # Safety
    /// As for [`Self::call`], and `result` is null or has room for the result.
    pub unsafe fn call_into(&self, arguments: &[Value], result: *mut c_void) -> Result<Reply, Error> {
        let (crossing, signature) = (&self.0.crossing, self.signature());
        if arguments.len() != crossing.rules.len() {
            // SAFETY: as the caller promises.
            return unsafe { self.variant(arguments)?.call_into(arguments, result) };
        }
        let (mut room, mut stack, mut heap) = (Room::new(), [MaybeUninit::uninit(); 16], Vec::new());
        let mut rest = room.take(crossing.rules.iter().map(|rule| rule.value.sizes[LOCAL]).sum(), 1);
        let pointers = places::<*const c_void, _>(arguments.len(), &mut stack, &mut heap);
        for (index, (value, parameter)) in arguments.iter().zip(signature.parameters()).enumerate() {
            let bytes;
            (bytes, rest) = rest.split_at_mut(parameter.ty.size() as usize);
            value.write(&parameter.ty, bytes).map_err(|error| crossing.blame(index, error.into()))?;
            pointers[index].write(bytes.as_ptr().cast());
        }
        // SAFETY: each pointer was just written. For the rest, as the caller promises.
        unsafe {
            self.reply(0, result.cast(), slice::from_raw_parts(pointers.as_ptr().cast(), pointers.len()))
        }
    }

    /// This function with a parameter for each value, if it is variadic.
    #[cold]
    fn variant(&self, values: &[Value]) -> Result<Self, Error> {
        let (signature, wanted) = (self.signature(), self.0.crossing.rules.len());
        if values.len() < wanted || !signature.is_variadic() || signature.named_parameters().len() != wanted {
            return Err(Error::Count(format!(
                "`{signature}` has {wanted} parameters, but got {} arguments",
                values.len()
            )));
        }
        let name = |(index, value): (usize, &Value)| {
            Ok(match *value {
                Value::Bool(_) => "int",
                Value::Int(value) if i32::try_from(value).is_ok() => "int",
                Value::Int(value) if value <= i64::MAX.into() => "long long",
                Value::Int(_) | Value::UInt(_) => "unsigned long long",
                Value::Float(_) => "double",
                Value::Quad(_) => "long double",
                Value::Pointer(_) => "void *",
                Value::Text(_) => "const char *",
                _ => {
                    let message =
                        format!("{} has no type of its own; use `with_variadic_arguments`", value.describe());
                    return Err(
                        ValueError::wrong_type(message).within(format_args!("argument {}", index + 1))
                    );
                }
            })
        };
        let types = values.iter().enumerate().skip(wanted).map(name).collect::<Result<Vec<_>, _>>()?;
        if let Some(known) = locked(&self.0.variants).get(&types) {
            return Ok(known.clone());
        }
        let variant = self.with_variadic_arguments(&types)?;
        let mut variants = locked(&self.0.variants);
        if variants.len() < 256 {
            variants.insert(types, variant.clone());
        }
        Ok(variant)
    }

    /// Calls with pointers to values in the caller's layout, as [`crate::Caller::call_raw`] does. The reply's
    /// value is `Void`. This thread's `errno` goes to the function, and comes back.
    ///
    /// # Safety
    /// As for [`Self::call`]. Each of `arguments` points to a value of its parameter's type, and `result` is
    /// null or has room for the result.
    #[inline]
    pub unsafe fn call_raw(&self, result: *mut c_void, arguments: &[*const c_void]) -> Result<Reply, Error> {
        if arguments.len() != self.0.crossing.rules.len() {
            return Err(Error::Count(format!(
                "`{}` cannot take {} arguments",
                self.signature(),
                arguments.len()
            )));
        }
        // SAFETY: as the caller promises.
        let reply = unsafe { self.reply(errno::errno().0, result.cast(), arguments) }?;
        errno::set_errno(errno::Errno(reply.errno));
        Ok(reply)
    }

    /// # Safety
    /// As for [`Self::call_raw`].
    #[inline]
    unsafe fn reply(&self, errno: i32, result: *mut u8, arguments: &[*const c_void]) -> Result<Reply, Error> {
        let mut texts = Vec::new();
        let keep = &mut |string: Fetched| {
            texts.push((string.parameter, string.text));
            None
        };
        // SAFETY: as the caller promises.
        let errno = unsafe { self.cross(&self.0.library.session(), errno, result, arguments, keep) }?;
        Ok(Reply { value: Value::Void, errno, texts })
    }

    /// # Safety
    /// As for [`Self::call_raw`].
    unsafe fn cross(
        &self,
        session: &Arc<Session>,
        errno: i32,
        result: *mut u8,
        arguments: &[*const c_void],
        strings: &mut Strings<'_>,
    ) -> Result<i32, Error> {
        let crossing = &self.0.crossing;
        session.with_lane(&crossing.what, |lane| {
            let key = self.key(session, lane)?;
            // SAFETY: as the caller promises.
            unsafe { Trip::new(session, lane, crossing).call(key, errno, result, arguments, strings) }
        })
    }

    /// A plain C function pointer that calls this function. It has no way to return an error, so after one it
    /// returns what `on_failure` does. A value that does not suit the result ends the process.
    ///
    /// A string that comes back is a copy that can be read, and that is its own handle.
    /// It lasts until the library and its functions are dropped, or the same address comes back with other text.
    pub fn narrow(
        &self,
        on_failure: impl Fn(&Error) -> Value + Send + Sync + 'static,
    ) -> Result<Callback, Error> {
        let (signature, rules) = (self.signature().clone(), Rules::of(self.signature()));
        self.narrow_raw(move |error, result| {
            // SAFETY: there are no parameters to read, and `result` has room.
            unsafe { answer(&signature, &rules, result, &[], |_| Some(on_failure(error))) }
        })
    }

    /// [`Self::narrow`], whose handler gets the address of a result that is zeroed.
    pub fn narrow_raw(
        &self,
        on_failure: impl Fn(&Error, *mut c_void) + Send + Sync + 'static,
    ) -> Result<Callback, Error> {
        let (function, signature) = (self.clone(), self.signature());
        if signature.is_variadic() && signature.named_parameters().len() == signature.parameters().len() {
            let message =
                format!("`{signature}` is variadic; say what its arguments are before it is narrowed");
            return Err(Error::Unsupported(message));
        }
        Callback::raw(signature.clone(), move |result, pointers| {
            let (errno, Bound { library, crossing, .. }) = (errno::errno().0, &*function.0);
            let session = library.session();
            let keep =
                &mut |string: Fetched| Some(library.keep_text(&session, string.address?, &string.text));
            // SAFETY: the engine passes a pointer to each argument, and whoever calls answers for the values.
            let outcome = unsafe {
                let arguments = slice::from_raw_parts(pointers.as_ptr().cast(), crossing.rules.len());
                function.cross(&session, errno, result.cast(), arguments, keep)
            };
            drop(session);
            match outcome {
                Ok(errno) => errno::set_errno(errno::Errno(errno)),
                Err(error) => {
                    // SAFETY: the engine passes memory for the result.
                    unsafe { result.write_bytes(0, crossing.result.sizes[LOCAL]) };
                    on_failure(&error, result);
                }
            }
        })
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Function({} in {:?})", self.signature(), self.0.library)
    }
}

//! `thunkit_remote`, `thunkit_remote_function` and `thunkit_shared`.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};
use std::slice;
use std::time::Duration;

use thunkit::remote::{Fate, Function, Library, Options, Reply, SharedBuffer};
use thunkit::{Callback, Signature};

use crate::error::{Failure, Outcome, attempt, checked, given, made, record};
use crate::text::{List, Text, duration, items, strings, text};
use crate::value::CValue;

/// `thunkit_remote`.
struct Remote {
    library: Library,
    triple: CString,
}

/// `thunkit_remote_options`.
#[repr(C)]
struct COptions<'a> {
    target: Option<Text<'a>>,
    helper: Option<Text<'a>>,
    runner: List<'a>,
    timeout: f64,
}

thread_local! {
    static REPLY: RefCell<Option<Reply>> = const { RefCell::new(None) };
    static TEXT: RefCell<Option<CString>> = const { RefCell::new(None) };
}

fn library(remote: Option<&Remote>) -> Outcome<&Library> {
    given(remote, "remote").map(|remote| &remote.library)
}

fn timeout(seconds: f64) -> Outcome<Option<Duration>> {
    Ok(Some(duration(seconds)?).filter(|_| seconds != 0.0))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_remote_open(
    name: Option<Text<'_>>,
    chosen: Option<&COptions<'_>>,
) -> Option<Box<Remote>> {
    made(|| {
        let (name, mut options) = (given(name, "name")?.path(), Options::new());
        if let Some(chosen) = chosen {
            if let Some(triple) = chosen.target {
                options = options.target(triple.text().parse()?);
            }
            if let Some(path) = chosen.helper {
                options = options.helper(path.path());
            }
            // SAFETY: the caller has a list there, or null.
            if let Some(words) = unsafe { strings(chosen.runner) } {
                options = options.runner(words.map(Text::path));
            }
            if let Some(timeout) = timeout(chosen.timeout)? {
                options = options.timeout(timeout);
            }
        }
        let library = options.open(name)?;
        Ok(Remote { triple: CString::new(library.target().triple()).unwrap_or_default(), library })
    })
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_remote_close(_: Option<Box<Remote>>) {}

#[unsafe(no_mangle)]
extern "C" fn thunkit_remote_target(remote: Option<&Remote>) -> *const c_char {
    remote.map_or(ptr::null(), |remote| remote.triple.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_remote_process_id(remote: Option<&Remote>) -> c_int {
    remote.and_then(|remote| remote.library.process_id()).unwrap_or(0) as c_int
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_remote_set_timeout(remote: Option<&Remote>, seconds: f64) -> bool {
    checked(|| {
        library(remote)?.set_timeout(timeout(seconds)?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_remote_fate(remote: Option<&Remote>, to: Option<&mut MaybeUninit<c_int>>) -> c_int {
    let (fate, number) = match remote.and_then(|remote| remote.library.fate()) {
        None => (0, 0),
        Some(Fate::Signal(signal)) => (1, signal),
        Some(Fate::Exit(status)) => (2, status),
        Some(Fate::Timeout) => (3, 0),
        Some(Fate::Broken) => (4, 0),
        Some(_) => (5, 0),
    };
    to.map(|to| to.write(number));
    fate
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_remote_restart(remote: Option<&Remote>) -> bool {
    checked(|| Ok(library(remote)?.restart()?))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_remote_function_parse(
    remote: Option<&Remote>,
    source: Option<Text<'_>>,
) -> Option<Box<Function>> {
    made(|| Ok(library(remote)?.function(&text(source, "text")?)?))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_remote_function_new(
    remote: Option<&Remote>,
    ours: Option<&Signature>,
    theirs: Option<&Signature>,
    handle: *const c_void,
) -> Option<Box<Function>> {
    made(|| {
        let (library, ours, theirs) =
            (library(remote)?, given(ours, "ours")?.clone(), given(theirs, "theirs")?.clone());
        Ok(if handle.is_null() {
            library.function_as(ours, theirs)
        } else {
            library.function_at(handle, ours, theirs)
        }?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_remote_function_with_variadic_arguments(
    function: Option<&Function>,
    types: *const Option<Text<'_>>,
    count: usize,
) -> Option<Box<Function>> {
    made(|| {
        // SAFETY: the caller has that many names there.
        let (function, names) = (given(function, "function")?, unsafe { items(types, count, "types") }?);
        let names = names.iter().map(|&name| text(name, "a type's name")).collect::<Outcome<Vec<_>>>()?;
        Ok(function.with_variadic_arguments(&names.iter().map(|name| &**name).collect::<Vec<_>>())?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_remote_function_signature(function: Option<&Function>) -> Option<&Signature> {
    function.map(Function::signature)
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_remote_function_free(_: Option<Box<Function>>) {}

/// Makes a call, and keeps its strings. The last call's may be among its arguments.
#[inline]
fn replying(call: impl FnOnce() -> Outcome<Reply>) -> bool {
    let _last = REPLY.try_with(RefCell::take);
    let reply = attempt(call);
    let has_worked = reply.is_some();
    let _ = REPLY.try_with(|kept| kept.replace(reply));
    has_worked
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_remote_call(
    function: Option<&Function>,
    result: *mut c_void,
    arguments: *const *const c_void,
) -> bool {
    // SAFETY: the caller promises what `call_raw` asks.
    replying(|| unsafe {
        let function = given(function, "function")?;
        Ok(function
            .call_raw(result, items(arguments, function.signature().parameters().len(), "arguments")?)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_remote_call_checked(
    function: Option<&Function>,
    result: *mut c_void,
    arguments: *const CValue,
    count: usize,
    error_number: Option<&mut MaybeUninit<c_int>>,
) -> bool {
    // SAFETY: the caller has that many values there, room for the result, and answers for the pointers.
    replying(|| unsafe {
        let (function, values) = (given(function, "function")?, items(arguments, count, "arguments")?);
        let values = values.iter().map(|value| value.to_rust(0)).collect::<Outcome<Vec<_>>>()?;
        let reply = function.call_into(&values, result)?;
        error_number.map(|place| place.write(reply.errno));
        Ok(reply)
    })
}

fn last_text(find: impl FnOnce(&Reply) -> Option<&CStr>) -> *const c_char {
    REPLY
        .try_with(|reply| reply.borrow().as_ref().and_then(find).map(CStr::as_ptr))
        .ok()
        .flatten()
        .unwrap_or_default()
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_remote_text() -> *const c_char {
    last_text(Reply::text)
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_remote_out_text(index: usize) -> *const c_char {
    last_text(|reply| reply.out_text(index))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_remote_narrow(
    function: Option<&Function>,
    on_failure: Option<unsafe extern "C" fn(*const c_char, *mut c_void, *mut c_void)>,
    data: *mut c_void,
) -> Option<Box<Callback>> {
    made(|| {
        let (function, on_failure) = (given(function, "function")?, given(on_failure, "on_failure")?);
        let data = data.expose_provenance();
        Ok(function.narrow_raw(move |error, result| {
            let message = CString::new(error.to_string().replace('\0', " ")).unwrap_or_default();
            record(error.clone().into());
            // SAFETY: the caller answers for the handler and its data.
            unsafe { on_failure(message.as_ptr(), result, ptr::with_exposed_provenance_mut(data)) }
        })?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_remote_withdraw(remote: Option<&Remote>, callback: *const c_void) {
    remote.inspect(|remote| remote.library.withdraw(callback));
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_remote_symbol(remote: Option<&Remote>, name: Option<Text<'_>>) -> *mut c_void {
    attempt(|| Ok(library(remote)?.symbol(&text(name, "name")?)?)).unwrap_or_default()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_remote_read(
    remote: Option<&Remote>,
    handle: *const c_void,
    to: Option<NonNull<u8>>,
    size: usize,
) -> bool {
    checked(|| {
        let (library, to) = (library(remote)?, given(to.or((size == 0).then(NonNull::dangling)), "to")?);
        // SAFETY: the caller has that much room there, which is only written.
        Ok(library.read(handle, unsafe { slice::from_raw_parts_mut(to.as_ptr(), size) })?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thunkit_remote_write(
    remote: Option<&Remote>,
    handle: *mut c_void,
    from: *const u8,
    size: usize,
) -> bool {
    // SAFETY: the caller has that many bytes there.
    checked(|| Ok(library(remote)?.write(handle, unsafe { items(from, size, "from") }?)?))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_remote_read_text(remote: Option<&Remote>, handle: *const c_void) -> *const c_char {
    let read = || {
        let text = library(remote)?.read_text(handle)?;
        let kept = TEXT.try_with(|kept| kept.borrow_mut().insert(text).as_ptr());
        kept.map_err(|_| Failure::Argument("the thread is ending, and cannot keep a string".into()))
    };
    attempt(read).unwrap_or_default()
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_remote_share(remote: Option<&Remote>, size: usize) -> Option<Box<SharedBuffer>> {
    made(|| Ok(library(remote)?.share(size)?))
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_shared_address(shared: Option<&SharedBuffer>) -> *mut c_void {
    shared.map_or(ptr::null_mut(), SharedBuffer::as_ptr)
}

#[unsafe(no_mangle)]
extern "C" fn thunkit_shared_free(_: Option<Box<SharedBuffer>>) {}

//! Strings, arrays and times, between C and Rust.

use std::borrow::Cow;
use std::ffi::{CStr, OsString, c_char};
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::slice;
use std::time::Duration;

use crate::error::{Failure, Outcome, given};

/// A `const char *` from the caller, who promises that it is a string.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text<'a>(NonNull<c_char>, PhantomData<&'a CStr>);

impl<'a> Text<'a> {
    pub fn bytes(self) -> &'a [u8] {
        // SAFETY: as the caller promises.
        unsafe { CStr::from_ptr(self.0.as_ptr()) }.to_bytes()
    }

    pub fn text(self) -> Cow<'a, str> {
        String::from_utf8_lossy(self.bytes())
    }

    pub fn path(self) -> OsString {
        path(self.bytes())
    }
}

/// On Windows the bytes are UTF-8.
pub fn path(bytes: &[u8]) -> OsString {
    #[cfg(unix)]
    return std::os::unix::ffi::OsStringExt::from_vec(bytes.into());
    #[cfg(windows)]
    return String::from_utf8_lossy(bytes).into_owned().into();
}

/// A list of strings that ends with a null.
pub type List<'a> = *const Option<Text<'a>>;

/// # Safety
/// It is a list, or null.
pub unsafe fn strings<'a>(list: List<'a>) -> Option<impl Iterator<Item = Text<'a>>> {
    // SAFETY: as the caller promises, and nothing past the end is read.
    (!list.is_null()).then(|| (0..).map_while(move |index| unsafe { *list.add(index) }))
}

/// One that is too long to count is the longest there is.
pub fn duration(seconds: f64) -> Outcome<Duration> {
    match seconds {
        0.0.. => Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)),
        _ => Err(Failure::Argument(format!("a timeout cannot be {seconds} seconds"))),
    }
}

pub fn text<'a>(argument: Option<Text<'a>>, name: &'static str) -> Outcome<Cow<'a, str>> {
    given(argument, name).map(Text::text)
}

/// # Safety
/// `start` has `count` items, or is null.
pub unsafe fn items<'a, T>(start: *const T, count: usize, name: &'static str) -> Outcome<&'a [T]> {
    match count {
        0 => Ok(&[]),
        _ if start.is_null() => Err(Failure::Argument(format!("`{name}` is NULL, but its count is {count}"))),
        // SAFETY: as the caller promises.
        _ => Ok(unsafe { slice::from_raw_parts(start, count) }),
    }
}

/// `thunkit_name`.
#[repr(C)]
pub struct Name(*const u8, usize);

impl From<Option<&str>> for Name {
    fn from(name: Option<&str>) -> Self {
        let name = name.unwrap_or(&"\0"[..0]);
        Self(name.as_ptr(), name.len())
    }
}

/// Writes as `snprintf` does.
///
/// # Safety
/// `buffer` has `size` bytes.
pub unsafe fn print(item: Option<&impl ToString>, buffer: *mut u8, size: usize) -> usize {
    let text = item.map(ToString::to_string).unwrap_or_default();
    if let Some(room) = size.checked_sub(1).filter(|_| !buffer.is_null()) {
        let len = text.len().min(room);
        // SAFETY: as the caller promises.
        unsafe {
            buffer.copy_from(text.as_ptr(), len);
            buffer.add(len).write(0);
        }
    }
    text.len()
}

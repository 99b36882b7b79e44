//! What an adapter does that steps cannot. These run as its hooks, around the user's.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::ptr::{self, NonNull};
use std::slice;

use thunkit_abi::adapt::{Chore, Pass};
use thunkit_engine::os;

use super::plan::Kept;
use crate::closure::{Environment, Wide};
use crate::error_number::keeping_errno;
use crate::value::convert;
use crate::{Mode, RawHandler, Signature, Value};

/// An argument by name or by need.
type Delayed<'a> = Wide<'a, Evaluate>;
type Evaluate = unsafe extern "C-unwind" fn() -> *mut u8;

/// The array of a call's hooks.
#[derive(Clone, Copy)]
struct Entries(*mut *mut c_void);

impl Entries {
    /// # Safety
    /// The array has that entry.
    unsafe fn at<T>(self, index: usize) -> *mut T {
        // SAFETY: as the caller promises.
        unsafe { *self.0.add(index) }.cast()
    }
}

/// The note of a private copy.
struct Private {
    original: *mut u8,
    copy: *mut u8,
    layout: Layout,
}

const _: () = assert!(size_of::<Private>() <= Pass::NOTE_WORDS as usize * size_of::<usize>());

/// The handlers for before the target, after it, and an exception. Their signature starts a [`Kept`].
pub(super) const HANDLERS: [RawHandler; 3] = [before, after, unwind];

/// Asks how a wide pointer's context is passed, which allocates, so that no call has to.
pub(super) fn warm_up() {
    Environment::<Evaluate, _>::new(ptr::null_mut);
}

/// Frees the private copies of the chores that it has, also when an exception passes.
struct Copies<'a>(&'a [Chore], Entries);

impl Copies<'_> {
    fn each(&self) -> impl Iterator<Item = (&Pass, &Private)> {
        self.0.iter().filter_map(|chore| match chore {
            Chore::Pass(pass) if pass.is_copied() => {
                // SAFETY: the chore has been done, so its note is written.
                Some((&**pass, unsafe { &*self.1.at::<Private>(pass.note) }))
            }
            _ => None,
        })
    }
}

impl Drop for Copies<'_> {
    fn drop(&mut self) {
        for (_, private) in
            self.each().filter(|(pass, private)| private.layout.size() > pass.spare.1 as usize)
        {
            // SAFETY: a copy that is too large for its spare came from the allocator.
            keeping_errno(|| unsafe { alloc::dealloc(private.copy, private.layout) });
        }
    }
}

/// # Safety
/// For these three: they are called as hooks of a program that was planned with the `Kept`'s chores.
unsafe extern "C-unwind" fn before(
    signature: &Signature,
    _: *mut c_void,
    entries: *mut *mut c_void,
    kept: *mut c_void,
) {
    // SAFETY: as the caller promises.
    unsafe {
        let kept = &*kept.cast::<Kept>();
        let mut done = Copies(&[], Entries(entries));
        for (index, chore) in kept.chores.iter().enumerate() {
            match *chore {
                Chore::Pass(ref chore) => pass(chore, done.1),
                Chore::Length { entries: [text, length] } => {
                    let text = done.1.at::<*const c_char>(text).read();
                    done.1.at::<usize>(length).write(if text.is_null() {
                        0
                    } else {
                        CStr::from_ptr(text).count_bytes()
                    });
                }
                Chore::Result { .. } => {}
            }
            done.0 = &kept.chores[..=index];
        }
        kept.run_hook(0, signature, ptr::null_mut(), entries);
        std::mem::forget(done);
    }
}

unsafe extern "C-unwind" fn after(
    signature: &Signature,
    result: *mut c_void,
    entries: *mut *mut c_void,
    kept: *mut c_void,
) {
    // SAFETY: as the caller promises. Whoever called the adapter answers for the originals.
    unsafe {
        let kept = &*kept.cast::<Kept>();
        let copies = Copies(&kept.chores, Entries(entries));
        kept.run_hook(1, signature, result, entries);
        for (_, private) in
            copies.each().filter(|(pass, private)| pass.writes_back && !private.original.is_null())
        {
            private.original.copy_from_nonoverlapping(private.copy, private.layout.size());
        }
        if let Some(Chore::Result { entry, types }) = kept.chores.last() {
            convert(&types[0], result.cast(), &types[1], copies.1.at(*entry));
        }
    }
}

unsafe extern "C-unwind" fn unwind(
    signature: &Signature,
    _: *mut c_void,
    entries: *mut *mut c_void,
    kept: *mut c_void,
) {
    // SAFETY: as the caller promises.
    unsafe {
        let kept = &*kept.cast::<Kept>();
        let _copies = Copies(&kept.chores, Entries(entries));
        kept.run_hook(2, signature, ptr::null_mut(), entries);
    }
}

/// Makes one argument.
///
/// # Safety
/// The entries are as the chore says, and the adapter's caller passed what its signature says.
unsafe fn pass(chore: &Pass, entries: Entries) {
    let Pass { entries: [from, to], modes: [old, new], types: [old_type, new_type], .. } = chore;
    // SAFETY: as the caller promises. The note outlives the call, and with it a wide pointer to the note.
    unsafe {
        let (source, slot) = (entries.at::<u8>(*from), entries.at::<u8>(*to));
        if let (Mode::Name, Mode::Need) = (old, new) {
            let (name, known) = (source.cast::<Delayed<'_>>().read(), Cell::new(None));
            return delay(chore, entries, move || {
                known.get().unwrap_or_else(|| {
                    known.set(Some(name.call(())));
                    known.get().unwrap_or_default()
                })
            });
        }
        let mut address = match old {
            Mode::Value => source,
            Mode::Reference | Mode::Copy => source.cast::<*mut u8>().read(),
            Mode::Name | Mode::Need => source.cast::<Delayed<'_>>().read().call(()),
        };
        if *new == Mode::Value || chore.converts {
            let place = if *new == Mode::Value { slot } else { entries.at(chore.spare.0) };
            match chore.converts {
                true => convert(old_type, address, new_type, place),
                false => place.copy_from_nonoverlapping(address, new_type.size() as usize),
            }
            address = place;
        }
        match new {
            Mode::Value => {}
            Mode::Copy if chore.is_copied() => slot.cast::<*mut u8>().write(copy(chore, entries, address)),
            Mode::Reference | Mode::Copy => slot.cast::<*mut u8>().write(address),
            Mode::Name | Mode::Need => delay(chore, entries, move || address),
        }
    }
}

/// Passes a wide pointer to a closure, which it keeps in the chore's note.
///
/// # Safety
/// As for [`pass`].
unsafe fn delay<F: Fn() -> *mut u8>(chore: &Pass, entries: Entries, evaluate: F) {
    const { assert!(size_of::<F>() + 2 * size_of::<usize>() <= Pass::NOTE_WORDS as usize * size_of::<usize>()) };
    // SAFETY: as the caller promises, and the note is large enough.
    unsafe {
        let note = entries.at(chore.note);
        ptr::write(note, Environment::<Evaluate, _>::new(evaluate));
        entries.at::<Delayed<'_>>(chore.entries[1]).write((*note).wide());
    }
}

/// Makes a private copy, and notes it. That of null is null.
///
/// # Safety
/// As for [`pass`], and `original` has as many elements as the chore says.
unsafe fn copy(chore: &Pass, entries: Entries, original: *mut u8) -> *mut u8 {
    let (element, (fixed, factors)) = (&chore.types[1], &chore.length);
    // SAFETY: as the caller promises.
    unsafe {
        // A negative length is none, as in Fortran.
        let factor = |(entry, ty): &(usize, _)| match Value::read_from(ty, entries.at(*entry)) {
            Value::Int(value) => value.max(0) as u128,
            Value::Bool(value) => value.into(),
            _ => u128::MAX,
        };
        let bytes = factors
            .iter()
            .map(factor)
            .fold(u128::from(*fixed) * u128::from(element.size()), u128::saturating_mul);
        let size = usize::try_from(if original.is_null() { 0 } else { bytes }).ok();
        let size = match size.filter(|_| chore.is_text && !original.is_null()) {
            Some(len) => Some(
                slice::from_raw_parts(original, len)
                    .iter()
                    .rposition(|&byte| byte != b' ')
                    .map_or(1, |last| last + 2),
            ),
            None => size,
        };
        let layout = size.and_then(|size| Layout::from_size_align(size, element.align() as usize).ok());
        let made = layout.and_then(|layout| match layout.size() <= chore.spare.1 as usize {
            true => Some((layout, entries.at(chore.spare.0))),
            false => NonNull::new(keeping_errno(|| alloc::alloc(layout))).map(|copy| (layout, copy.as_ptr())),
        });
        let Some((layout, copy)) = made else {
            os::die("thunkit: there is no memory for the copy of a `[copy]` argument\n")
        };
        entries.at::<Private>(chore.note).write(Private { original, copy, layout });
        if original.is_null() {
            return original;
        }
        let len = layout.size() - usize::from(chore.is_text);
        copy.copy_from_nonoverlapping(original, len);
        copy.add(len).write_bytes(0, layout.size() - len);
        copy
    }
}

//! A remote library, which outlives each run of its helper.

use std::collections::HashMap;
use std::ffi::{CStr, CString, OsStr, OsString, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;
use std::{fmt, mem, ptr};

use super::crossing::Crossing;
use super::launch::{launch, target_of};
use super::session::{Errand, Lane, Session};
use super::wire::{self, Outgoing};
use super::{Fate, Function, SharedBuffer};
use crate::poison::locked;
use crate::{Error, Signature, Target};

/// How to start a remote library's helper.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    target: Option<Target>,
    pub(super) helper: Option<PathBuf>,
    pub(super) runner: Option<Vec<OsString>>,
    timeout: Option<Duration>,
}

impl Options {
    /// The usual ones.
    pub fn new() -> Self {
        Self::default()
    }

    /// The library's target. Usually a path's is in its header, and any other name's is this program's.
    pub fn target(self, target: Target) -> Self {
        Self { target: Some(target), ..self }
    }

    /// The path of a `thunkit-helper`, in place of this program or the one that is installed.
    pub fn helper(self, path: impl Into<PathBuf>) -> Self {
        Self { helper: Some(path.into()), ..self }
    }

    /// A program and its arguments that run the helper, such as an emulator. With none it runs directly.
    pub fn runner(self, words: impl IntoIterator<Item: Into<OsString>>) -> Self {
        Self { runner: Some(words.into_iter().map(Into::into).collect()), ..self }
    }

    /// As [`Library::set_timeout`]. It also limits the library's constructors.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Opens a library by its path, its file name or its short name, in a helper of its own.
    pub fn open(self, name: impl AsRef<OsStr>) -> Result<Library, Error> {
        let mut name = name.as_ref().to_owned();
        let target = self.target.map_or_else(|| target_of(&name), |it| Ok(Some(it)))?.unwrap_or(Target::HOST);
        // A restart may come after a change of folder.
        if name.as_bytes().contains(&b'/') {
            name = path::absolute(&name).map_or(name, Into::into);
        }
        let session = self.start(&name, target)?.into();
        let (earlier, texts) = Default::default();
        Ok(Library(Arc::new(Shared { name, target, session, options: self.into(), earlier, texts })))
    }

    fn start(&self, name: &OsStr, target: Target) -> Result<Arc<Session>, Error> {
        let session = Session::start(launch(self, target)?, target, self.timeout)?;
        let what = format!("opening `{}`", name.display());
        let request = Outgoing::new(wire::OPEN, &[], name.as_bytes());
        session
            .with_lane(&what, |lane| session.ask::<0>(lane, &what, request))
            .inspect_err(|_| session.close(true))?;
        Ok(session)
    }
}

/// A library in a helper process, which ends when this, its clones and its functions are dropped.
#[derive(Clone)]
pub struct Library(Arc<Shared>);

struct Shared {
    name: OsString,
    target: Target,
    /// Held during a restart.
    options: Mutex<Options>,
    session: Mutex<Arc<Session>>,
    /// The sessions before that one, whose callbacks may still be running.
    earlier: Mutex<Vec<Weak<Session>>>,
    texts: Mutex<Texts>,
}

/// The copies of strings that narrowed functions gave, by session and address. The last is the newest.
type Texts = HashMap<(u64, u64), Vec<Vec<u8>>>;

impl Shared {
    fn sessions(&self) -> Vec<Arc<Session>> {
        let earlier = locked(&self.earlier);
        earlier.iter().filter_map(Weak::upgrade).chain([Arc::clone(&locked(&self.session))]).collect()
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.sessions().iter().for_each(|session| session.close(true));
    }
}

impl Library {
    /// [`Options::open`], with the usual options.
    pub fn open(name: impl AsRef<OsStr>) -> Result<Self, Error> {
        Options::new().open(name)
    }

    #[inline]
    pub(super) fn session(&self) -> Arc<Session> {
        Arc::clone(&locked(&self.0.session))
    }

    /// The helper's target.
    pub fn target(&self) -> Target {
        self.0.target
    }

    /// The helper's process ID, while it runs.
    pub fn process_id(&self) -> Option<u32> {
        Some(self.session()).filter(|session| !session.is_inherited())?.life.id()
    }

    /// What became of the helper, once it has ended.
    pub fn fate(&self) -> Option<Fate> {
        let session = self.session();
        if session.is_inherited() { Some(Fate::Gone) } else { session.life.end.get().map(|&(fate, _)| fate) }
    }

    /// Kills the helper if a call takes longer than this, its callbacks included. There is no limit at first.
    pub fn set_timeout(&self, timeout: Option<Duration>) {
        let mut options = locked(&self.0.options);
        options.timeout = timeout;
        self.session().set_timeout(timeout);
    }

    /// Ends the helper if it still runs, and opens the library in a new one. Calls in progress fail.
    /// Functions go on working, and old handles are refused.
    pub fn restart(&self) -> Result<(), Error> {
        let options = locked(&self.0.options);
        self.close();
        let session = options.start(&self.0.name, self.0.target)?;
        let mut earlier = locked(&self.0.earlier);
        earlier.retain(|it| it.strong_count() != 0);
        earlier.push(Arc::downgrade(&mem::replace(&mut *locked(&self.0.session), session)));
        Ok(())
    }

    /// Ends the helper now, without waiting for the last clone to be dropped. It gets two seconds for the
    /// library's destructors.
    pub fn close(&self) {
        self.session().close(false);
    }

    /// The function that some text declares, after any types that it needs. It is read for both targets.
    pub fn function(&self, declaration: &str) -> Result<Function, Error> {
        self.function_as(Signature::parse(declaration)?, Signature::parse_for(self.target(), declaration)?)
    }

    /// The function that a signature names, if the helper has this program's target.
    pub fn function_from(&self, signature: Signature) -> Result<Function, Error> {
        self.function_as(signature.clone(), signature)
    }

    /// The function that one declaration names, as it was read for this program and for [`Self::target`].
    pub fn function_as(&self, local: Signature, remote: Signature) -> Result<Function, Error> {
        self.bind(&local, remote, None)
    }

    /// The same, for the function that a handle stands for.
    pub fn function_at(
        &self,
        handle: *const c_void,
        local: Signature,
        remote: Signature,
    ) -> Result<Function, Error> {
        self.bind(&local, remote, Some(handle.addr()))
    }

    fn bind(&self, local: &Signature, remote: Signature, handle: Option<usize>) -> Result<Function, Error> {
        crate::plan::check_runs_here(local, 0)?;
        self.check_target(&remote)?;
        Function::new(self, Crossing::call(local, &remote)?, remote, handle)
    }

    /// A function for which nothing is converted or copied. [`Function::call_raw`] takes and gives values in
    /// the helper's layout, with its own addresses in them.
    pub fn function_verbatim(&self, remote: Signature) -> Result<Function, Error> {
        self.check_target(&remote)?;
        Function::new(self, Crossing::verbatim(&remote)?, remote, None)
    }

    fn check_target(&self, remote: &Signature) -> Result<(), Error> {
        let (target, own) = (remote.target(), self.target());
        if target == own {
            return Ok(());
        }
        Err(Error::Unsupported(format!(
            "`{remote}` is laid out for {target}, but the helper is for {own}; give the declaration's text, or a \
             signature for each of the two"
        )))
    }

    /// A handle for a symbol.
    pub fn symbol(&self, name: &str) -> Result<*mut c_void, Error> {
        let (session, what) = (self.session(), format!("looking up `{name}`"));
        let request = Outgoing::new(wire::SYMBOL, &[], name.as_bytes());
        let [address] = session.with_lane(&what, |lane| session.ask(lane, &what, request))?;
        session.handles.pointer(address).map(ptr::with_exposed_provenance_mut)
    }

    /// The helper's address that a handle stands for.
    pub fn address_of(&self, handle: *const c_void) -> Result<u64, Error> {
        self.session().handles.require(handle.addr())
    }

    /// The handle for an address of the helper's.
    pub fn handle_of(&self, address: u64) -> Result<*mut c_void, Error> {
        if u128::from(address) >> (8 * self.target().pointer_size()) != 0 {
            let message = format!("{address:#x} does not fit in a pointer of {}", self.target());
            return Err(crate::ValueError::out_of_range(message).into());
        }
        self.session().handles.pointer(address).map(ptr::with_exposed_provenance_mut)
    }

    fn access<R>(
        &self,
        what: &str,
        handle: *const c_void,
        work: impl FnOnce(&Arc<Session>, &Lane, Errand<'_>, u64) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let session = self.session();
        let address = session.handles.require(handle.addr())?;
        session.with_lane(what, |lane| work(&session, lane, session.errand(what), address))
    }

    /// Copies the helper's bytes, which are in its layout. A wrong address is an error, and does no harm.
    pub fn read(&self, handle: *const c_void, to: &mut [u8]) -> Result<(), Error> {
        self.access("a read", handle, |session, lane, errand, address| {
            session.read(lane, errand, address, to)
        })
    }

    /// Copies a string of the helper's.
    pub fn read_text(&self, handle: *const c_void) -> Result<CString, Error> {
        self.access("a read", handle, |session, lane, errand, address| {
            session.read_text(lane, errand, address, 1)
        })
        .map(|text| CString::from_vec_with_nul(text).unwrap_or_default())
    }

    /// Changes the helper's bytes.
    pub fn write(&self, handle: *mut c_void, from: &[u8]) -> Result<(), Error> {
        self.access("a write", handle, |session, lane, errand, address| {
            session.write(lane, errand, address, from)
        })
    }

    /// So many bytes that calls do not copy.
    pub fn share(&self, len: usize) -> Result<SharedBuffer, Error> {
        SharedBuffer::new(self.session(), len)
    }

    /// Says that a function which was passed as a callback is about to be freed. If the library calls it
    /// after this, the helper is killed, and the caller lives. Passing it again undoes this.
    ///
    /// It waits for calls of the function that are in progress, unless it is called from inside one.
    pub fn withdraw(&self, callback: *const c_void) {
        for session in self.0.sessions().iter().filter(|it| !it.is_inherited()) {
            session.proxies.withdraw(callback.addr());
        }
    }

    /// A lasting copy of a string, which is a handle for its address.
    pub(super) fn keep_text(&self, session: &Session, address: u64, text: &CStr) -> usize {
        let (mut texts, text) = (locked(&self.0.texts), text.to_bytes_with_nul());
        let copies = texts.entry((session.serial, address)).or_default();
        // An older copy is never freed, because a program may still read it, as it could a static buffer.
        if copies.last().is_none_or(|copy| copy.len() < text.len()) {
            copies.push(vec![0; text.len().next_power_of_two()]);
        }
        let copy = copies.last_mut().expect("there is one");
        if !copy.starts_with(text) {
            copy[..text.len()].copy_from_slice(text);
        }
        let pointer = copy.as_mut_ptr().expose_provenance();
        session.handles.send_as(pointer, address);
        pointer
    }
}

impl fmt::Debug for Library {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Library({} for {})", self.0.name.display(), self.0.target)
    }
}

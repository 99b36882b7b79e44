//! A lane joins one thread here to one thread in the helper. A thread keeps its lane, so the library's
//! thread-local state behaves as it would here, and callbacks come back on it to any depth.

use std::cell::RefCell;
use std::fs::File;
use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock, Weak};

use super::{Errand, Session};
use crate::Error;
use crate::error::Fate;
use crate::poison::locked;
use crate::remote::mailbox::{LANE, Mailbox, Side};
use crate::remote::process;
use crate::remote::wire::{self, Outgoing, Room};

/// The most lanes of one helper, and so the most threads that use it at once.
const MAX_LANES: usize = 1024;

pub struct Lane {
    pub mailbox: Mailbox,
    /// Where the helper has it, if that is known.
    pub address: OnceLock<u64>,
    /// How much of its scratch the calls in progress have.
    pub used: AtomicUsize,
}

/// A lane that a thread keeps until it ends.
struct Held {
    session: Weak<Session>,
    /// It lives as long as the session.
    lane: *const Lane,
}

impl Drop for Held {
    fn drop(&mut self) {
        if let Some(session) = self.session.upgrade().filter(|session| session.is_alive()) {
            let lane = locked(&session.life.lanes).iter().find(|&it| Arc::as_ptr(it) == self.lane).cloned();
            locked(&session.idle).extend(lane);
        }
    }
}

thread_local! {
    static HELD: RefCell<Vec<Held>> = const { RefCell::new(Vec::new()) };
}

impl Lane {
    pub(super) fn new(file: &File, offset: u64, first: Side) -> Result<Arc<Self>, Error> {
        let mailbox = Mailbox::new(file, offset, Side::Caller)?;
        mailbox.begin_with(first);
        Ok(Arc::new(Self { mailbox, address: OnceLock::new(), used: 0.into() }))
    }
}

impl Session {
    pub fn new_lane(&self, what: &str, first: Side) -> Result<Arc<Lane>, Error> {
        // `Life::finish` takes this lock, so a lane is refused or else interrupted.
        let mut lanes = locked(&self.life.lanes);
        if lanes.len() >= MAX_LANES + 2 {
            return Err(Error::Unsupported(format!(
                "at most {MAX_LANES} threads can use one remote library"
            )));
        }
        let lane = Lane::new(&self.shared.file, self.grow(what, LANE)?, first)?;
        lanes.push(Arc::clone(&lane));
        Ok(lane)
    }

    /// Lends this thread's lane.
    #[inline]
    pub fn with_lane<R>(
        self: &Arc<Self>,
        what: &str,
        work: impl FnOnce(&Lane) -> Result<R, Error>,
    ) -> Result<R, Error> {
        // In the child of a `fork` the lane is still the parent's, and nothing may be copied into it.
        self.admit(what)?;
        let find = |held: &RefCell<Vec<Held>>| {
            held.borrow().iter().find(|it| ptr::eq(it.session.as_ptr(), &**self)).map(|it| it.lane)
        };
        // A thread that is ending cannot keep its lane, and gives it back after the work.
        let (lane, _unkept) = match HELD.try_with(find) {
            Ok(Some(lane)) => (lane, None),
            _ => {
                let lane = self.idle_lane(what)?;
                (Arc::as_ptr(&lane), self.keep(&lane))
            }
        };
        // SAFETY: the session has the lane.
        work(unsafe { &*lane })
    }

    #[cold]
    fn idle_lane(self: &Arc<Self>, what: &str) -> Result<Arc<Lane>, Error> {
        if let Some(lane) = locked(&self.idle).pop() {
            return Ok(lane);
        }
        let lane = self.new_lane(what, Side::Caller)?;
        let [address] =
            self.control(what, Outgoing::new(wire::THREAD, &[lane.mailbox.mapping.offset], &[]))?;
        lane.address.get_or_init(|| address);
        Ok(lane)
    }

    fn keep(self: &Arc<Self>, lane: &Arc<Lane>) -> Option<Held> {
        let mut held = Some(Held { session: Arc::downgrade(self), lane: Arc::as_ptr(lane) });
        let _ = HELD.try_with(|all| {
            all.borrow_mut().retain(|it| it.session.strong_count() != 0);
            all.borrow_mut().extend(held.take());
        });
        held
    }

    /// Starts the thread that gives lanes to the library's own threads.
    pub fn open_door(self: &Arc<Self>) -> Result<(), Error> {
        self.listen(Arc::clone(&self.first[wire::DOOR_LANE as usize]))
    }

    /// Starts a thread that answers the helper's requests on a lane, until the session ends.
    fn listen(self: &Arc<Self>, lane: Arc<Lane>) -> Result<(), Error> {
        let session = Arc::clone(self);
        let listen = move || {
            let (errand, _unkept) = (Errand { what: "a callback", deadline: None }, session.keep(&lane));
            let answer_one = || {
                let mut room = Room::new();
                let request = session.receive(&lane, errand, &mut room)?;
                match request.kind {
                    wire::CALLBACK => session.answer(&lane, errand, request),
                    wire::KNOCK => {
                        let new = session.new_lane(errand.what, Side::Helper)?;
                        let offset = new.mailbox.mapping.offset;
                        session
                            .listen(new)
                            .map(|()| lane.mailbox.send(Outgoing::new(wire::DONE, &[offset], &[])))
                    }
                    _ => Err(session.garbled(errand)),
                }
            };
            if let Some(error) = std::iter::repeat_with(answer_one).find_map(Result::err) {
                session.abandon(
                    errand,
                    Fate::Broken,
                    &format!("one of its threads cannot call back: {error}"),
                );
            }
        };
        locked(&self.threads).push(process::spawn("thunkit-callback", listen).or(Err(Error::Exhausted))?);
        Ok(())
    }
}

//! Requests and their replies. Nothing that the helper sends is trusted: whatever makes no sense ends the session.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::{Lane, Session};
use crate::Error;
use crate::error::Fate;
use crate::poison::locked;
use crate::remote::mailbox::Stop;
use crate::remote::wire::{self, Incoming, Outgoing, Room};

/// What a request is for, and when it must be done.
#[derive(Clone, Copy)]
pub struct Errand<'a> {
    pub(super) what: &'a str,
    pub(super) deadline: Option<Instant>,
}

impl Session {
    pub fn set_timeout(&self, timeout: Option<Duration>) {
        self.timeout.store(timeout.and_then(|it| it.as_nanos().try_into().ok()).unwrap_or(u64::MAX), Relaxed);
    }

    #[inline]
    pub fn errand<'a>(&self, what: &'a str) -> Errand<'a> {
        let timeout = Some(self.timeout.load(Relaxed)).filter(|&it| it != u64::MAX);
        Errand { what, deadline: timeout.and_then(|it| Instant::now().checked_add(Duration::from_nanos(it))) }
    }

    #[cold]
    fn stopped(&self, errand: Errand<'_>, stop: Stop) -> Error {
        let limit = Duration::from_nanos(self.timeout.load(Relaxed));
        match stop {
            Stop::Abandoned => self.ended(errand.what, true),
            Stop::Late => {
                self.abandon(errand, Fate::Timeout, &format!("{} timed out after {limit:?}", errand.what))
            }
            Stop::Garbled => self.garbled(errand),
        }
    }

    /// Sends a request, answers callbacks, and lets `take` have the reply. It gives `None` for nonsense.
    #[inline]
    pub fn exchange<R>(
        self: &Arc<Self>,
        lane: &Lane,
        errand: Errand<'_>,
        request: Outgoing<'_>,
        take: impl FnOnce(Incoming<'_>) -> Option<Result<R, Error>>,
    ) -> Result<R, Error> {
        self.admit(errand.what)?;
        lane.mailbox.send(request);
        loop {
            let mut room = Room::new();
            let message = self.receive(lane, errand, &mut room)?;
            let outcome = match message.kind {
                wire::DONE => take(message),
                wire::FAILED => message.error().map(Err),
                wire::CALLBACK if request.kind == wire::CALL => {
                    self.answer(lane, errand, message)?;
                    if errand.deadline.is_some_and(|deadline| deadline < Instant::now()) {
                        return Err(self.stopped(errand, Stop::Late));
                    }
                    continue;
                }
                _ => None,
            };
            return outcome.unwrap_or_else(|| Err(self.garbled(errand)));
        }
    }

    #[inline]
    pub(super) fn receive<'a>(
        &self,
        lane: &Lane,
        errand: Errand<'_>,
        room: &'a mut Room,
    ) -> Result<Incoming<'a>, Error> {
        #[cfg(thunkit_fuzzing)]
        // SAFETY: `fuzz/src/remote.rs` defines it so, and asks for a lane on which this thread waits.
        unsafe {
            unsafe extern "Rust" {
                fn thunkit_fuzzing_answer(lane: *mut u8);
            }
            thunkit_fuzzing_answer(lane.mailbox.mapping.start());
        }
        let received = lane.mailbox.receive(room, errand.deadline, || !self.is_alive());
        received.map_err(|stop| self.stopped(errand, stop))
    }

    /// An exchange whose reply is some words.
    pub fn ask<const N: usize>(
        self: &Arc<Self>,
        lane: &Lane,
        what: &str,
        request: Outgoing<'_>,
    ) -> Result<[u64; N], Error> {
        if request.bytes.len() > wire::MAX_BYTES {
            return Err(Error::Unsupported(format!("a name has more than {} bytes", wire::MAX_BYTES)));
        }
        self.exchange(lane, self.errand(what), request, |reply| {
            reply.split().filter(|(_, rest)| rest.is_empty()).map(|(words, _)| Ok(words))
        })
    }

    /// The same, for a request that runs none of the library's code.
    pub fn control<const N: usize>(
        self: &Arc<Self>,
        what: &str,
        request: Outgoing<'_>,
    ) -> Result<[u64; N], Error> {
        self.admit(what)?;
        let _turn = locked(&self.control);
        self.ask(&self.first[wire::CONTROL_LANE as usize], what, request)
    }
}

//! The file behind all the memory that a caller and its helper share. It has no name, so it cannot be left behind.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::sync::Mutex;

use super::mailbox::Mapping;
use super::process::{above_streams, adopt};
use crate::Error;
use crate::poison::locked;

const PR_GET_MDWE: i32 = 66;

pub struct SharedFile {
    pub file: File,
    /// It never shrinks, so no access to it can fault.
    end: Mutex<u64>,
    /// Its file system may fill up, so its pages are claimed before they are touched.
    is_limited: bool,
}

impl SharedFile {
    pub fn new() -> io::Result<Self> {
        let sealed = || {
            // SAFETY: the name is a string, and the descriptor is new.
            unsafe {
                let file = adopt(libc::memfd_create(
                    c"thunkit".as_ptr(),
                    libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING,
                ))?;
                libc::fcntl(file.as_raw_fd(), libc::F_ADD_SEALS, libc::F_SEAL_SHRINK | libc::F_SEAL_SEAL);
                io::Result::Ok(file)
            }
        };
        let unnamed = |folder| {
            File::options().read(true).write(true).mode(0o600).custom_flags(libc::O_TMPFILE).open(folder)
        };
        // A policy against new code often comes with a filter that kills for `memfd_create`. This is only data.
        // SAFETY: it only asks.
        let is_hardened = unsafe { libc::prctl(PR_GET_MDWE, 0_usize, 0_usize, 0_usize, 0_usize) } > 0;
        let sealed = (!is_hardened).then(sealed).and_then(Result::ok);
        let is_limited = sealed.is_none();
        let file = sealed
            .map_or_else(|| unnamed("/dev/shm".into()).or_else(|_| unnamed(std::env::temp_dir())), Ok)?;
        Ok(Self { file: above_streams(&file)?, end: Mutex::new(0), is_limited })
    }

    /// Adds zeroed bytes, and gives their offset.
    pub fn grow(&self, len: usize) -> Result<u64, Error> {
        let mut end = locked(&self.end);
        let (start, new_end) = (*end, end.checked_add(len as u64).ok_or(Error::Exhausted)?);
        // SAFETY: the struct is valid when zeroed.
        let limit = unsafe {
            let mut limit: libc::rlimit64 = std::mem::zeroed();
            libc::getrlimit64(libc::RLIMIT_FSIZE, &mut limit);
            limit.rlim_cur
        };
        // To pass that limit would raise SIGXFSZ.
        let has_grown = new_end <= limit
            && if self.is_limited {
                self.allocate(0, start, len)
            } else {
                self.file.set_len(new_end).is_ok()
            };
        has_grown.then(|| *end = new_end).map(|()| start).ok_or(Error::Exhausted)
    }

    /// Frees the pages of a part that nothing will use again.
    pub fn release(&self, part: &Mapping) {
        self.allocate(libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE, part.offset, part.len);
    }

    fn allocate(&self, mode: i32, offset: u64, len: usize) -> bool {
        // SAFETY: it touches only the file.
        while unsafe { libc::fallocate64(self.file.as_raw_fd(), mode, offset as _, len as _) } != 0 {
            if errno::errno().0 != libc::EINTR {
                return false;
            }
        }
        true
    }
}

//! The helper's memory: reading and writing it, and the blocks that both processes map.

use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;

use super::mailbox::{GRANULE, Mapping};
use super::session::{Errand, Lane, Session};
use super::wire::{self, MAX_BYTES, Outgoing};
use crate::poison::locked;
use crate::{Error, ValueError};

/// The most bytes that the helper can make the caller allocate for one string or one callback.
pub const MAX_FETCH: usize = 1 << 28;
/// New pages cost several times what a copy does, so blocks are kept for later calls, up to these limits.
const SPARE_BLOCKS: usize = 8;
const SPARE_BYTES: usize = 1 << 28;

const WHAT: &str = "sharing memory";

pub struct Block {
    pub mapping: Mapping,
    /// Where the helper has it.
    pub address: u64,
}

fn unreachable(verb: &str, address: u64) -> Error {
    ValueError::wrong_type(format!("the helper's memory at {address:#x} cannot be {verb}")).into()
}

impl Session {
    /// At least so many zeroed bytes.
    fn new_block(self: &Arc<Self>, len: usize) -> Result<Block, Error> {
        let len = len.max(1).checked_next_multiple_of(GRANULE).filter(|&len| (len as u64) < 1 << 46);
        let len = len.ok_or(Error::Exhausted)?;
        let mapping = Mapping::new(&self.shared.file, self.grow(WHAT, len)?, len)?;
        let [address] = self.control(WHAT, Outgoing::new(wire::MAP, &[mapping.offset, len as u64], &[]))?;
        Ok(Block { mapping, address })
    }

    fn free_block(self: &Arc<Self>, Block { mapping, address }: &Block) {
        if !self.is_inherited() {
            let _ = self.control::<0>(WHAT, Outgoing::new(wire::UNMAP, &[*address], &[]));
            self.shared.release(mapping);
        }
    }

    /// A block for the length of a call.
    pub fn borrow_block(self: &Arc<Self>, len: usize) -> Result<Block, Error> {
        let mut spare = locked(&self.spare_blocks);
        let best = (0..spare.len())
            .filter(|&at| spare[at].mapping.len >= len)
            .min_by_key(|&at| spare[at].mapping.len);
        let found = best.map(|at| spare.remove(at));
        drop(spare);
        found.map_or_else(|| self.new_block(len), Ok)
    }

    pub fn return_block(self: &Arc<Self>, block: Block) {
        let mut spare = locked(&self.spare_blocks);
        spare.push(block);
        while spare.len() > SPARE_BLOCKS || spare.iter().map(|it| it.mapping.len).sum::<usize>() > SPARE_BYTES
        {
            self.free_block(&spare.remove(0));
        }
    }

    pub fn read(
        self: &Arc<Self>,
        lane: &Lane,
        errand: Errand<'_>,
        from: u64,
        to: &mut [u8],
    ) -> Result<(), Error> {
        to.chunks_mut(MAX_BYTES).enumerate().try_for_each(|(index, chunk)| {
            let words = [from.wrapping_add((index * MAX_BYTES) as u64), chunk.len() as u64];
            self.exchange(lane, errand, Outgoing::new(wire::READ, &words, &[]), |reply| {
                let got = reply.body.len();
                chunk.get_mut(..got)?.copy_from_slice(reply.body);
                let missing = words[0].wrapping_add(got as u64);
                Some(if got == chunk.len() { Ok(()) } else { Err(unreachable("read", missing)) })
            })
        })
    }

    pub fn write(
        self: &Arc<Self>,
        lane: &Lane,
        errand: Errand<'_>,
        to: u64,
        from: &[u8],
    ) -> Result<(), Error> {
        from.chunks(MAX_BYTES).enumerate().try_for_each(|(index, chunk)| {
            let address = to.wrapping_add((index * MAX_BYTES) as u64);
            self.exchange(lane, errand, Outgoing::new(wire::WRITE, &[address], chunk), |reply| {
                let is_whole = reply.split()?.0 == [chunk.len() as u64];
                Some(if is_whole { Ok(()) } else { Err(unreachable("written", address)) })
            })
        })
    }

    /// A string whose characters have `unit` bytes, with its terminator.
    pub fn read_text(
        self: &Arc<Self>,
        lane: &Lane,
        errand: Errand<'_>,
        from: u64,
        unit: usize,
    ) -> Result<Vec<u8>, Error> {
        let mut text = Vec::new();
        while text.len() < MAX_FETCH {
            // The next page may not exist.
            let (start, address) = (text.len(), from.wrapping_add(text.len() as u64));
            let more = (4096 - address as usize % 4096)
                .min(start + 256)
                .min(MAX_FETCH - start)
                .next_multiple_of(unit);
            text.try_reserve(more)?;
            text.resize(start + more, 0);
            self.read(lane, errand, address, &mut text[start..])?;
            if let Some(len) = text[start..].chunks(unit).position(|it| it.iter().all(|&byte| byte == 0)) {
                text.truncate(start + (len + 1) * unit);
                return Ok(text);
            }
        }
        Err(ValueError::out_of_range(format!("a string has more than {MAX_FETCH} bytes")).into())
    }
}

/// Private bytes for a buffer, whose size the program or the helper chooses.
pub fn zeroed(len: usize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(len)?;
    bytes.resize(len, 0);
    Ok(bytes)
}

/// Zeroed memory that the caller and the helper both have, so that a call does not copy it.
///
/// Any pointer into it can be passed, with or without a length. After a restart it is ordinary memory of the
/// caller's. It lends no slice, because the helper can write to it at any time.
pub struct SharedBuffer {
    session: Arc<Session>,
    block: Block,
    len: usize,
}

impl SharedBuffer {
    pub(super) fn new(session: Arc<Session>, len: usize) -> Result<Self, Error> {
        let block = session.new_block(len)?;
        session.handles.share(block.mapping.start().expose_provenance(), block.address, len);
        Ok(Self { session, block, len })
    }

    /// Its first byte, which starts a page.
    pub fn as_ptr(&self) -> *mut c_void {
        self.block.mapping.start().cast()
    }

    /// How many bytes it has. If that is a multiple of 64 KiB, a forbidden page follows them.
    pub fn size(&self) -> usize {
        self.len
    }

    /// Its address in the helper.
    pub fn remote_address(&self) -> u64 {
        self.block.address
    }

    /// Copies bytes into it. Panics if they do not fit.
    pub fn write(&mut self, offset: usize, from: &[u8]) {
        // SAFETY: `at` checks the range.
        unsafe { self.at(offset, from.len()).copy_from(from.as_ptr(), from.len()) }
    }

    /// Copies bytes out of it. Panics if it has too few.
    pub fn read(&self, offset: usize, to: &mut [u8]) {
        // SAFETY: `at` checks the range.
        unsafe { self.at(offset, to.len()).copy_to(to.as_mut_ptr(), to.len()) }
    }

    fn at(&self, offset: usize, len: usize) -> *mut u8 {
        assert!(offset <= self.len && len <= self.len - offset, "the range is outside the shared buffer");
        self.block.mapping.start().wrapping_add(offset)
    }
}

impl Drop for SharedBuffer {
    fn drop(&mut self) {
        self.session.handles.unshare(self.as_ptr().addr());
        self.session.free_block(&self.block);
    }
}

impl fmt::Debug for SharedBuffer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "SharedBuffer({} bytes at {:p})", self.len, self.as_ptr())
    }
}

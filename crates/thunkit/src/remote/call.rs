//! One call into the helper: lending it copies of buffers, and taking back what it wrote.
//!
//! The caller's memory is written only once the whole reply has been checked and converted.

use std::ffi::{CString, c_void};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::{ptr, slice};

use super::crossing::{Back, Buffer, Crossing};
use super::handles::Found;
use super::layout::{LOCAL, Pointee, REMOTE, set_word, within, word};
use super::mailbox::{LANE, SCRATCH};
use super::memory::Block;
use super::session::{Errand, Lane, Session};
use super::wire::{self, Outgoing, Room};
use crate::{Error, ValueError};

/// Zeros after each copy. They end a string, and keep one copy's end apart from the next one's start.
const GAP: usize = 4;

/// A string that a call gave back.
pub struct Fetched {
    /// The parameter's index, or `None` for the result.
    pub parameter: Option<usize>,
    pub text: CString,
    /// The helper's address, unless it is in memory that the caller has too.
    pub address: Option<u64>,
}

/// Takes a string, and may give a pointer to stand for it in place of its handle.
pub type Strings<'a> = dyn FnMut(Fetched) -> Option<usize> + 'a;

/// A copy of the caller's memory that the helper can use.
struct Loan<'a> {
    original: *mut u8,
    copy: *mut u8,
    address: u64,
    count: usize,
    sizes: [usize; 2],
    /// The parameter's index and rule, unless it is a string.
    buffer: Option<(usize, &'a Buffer)>,
    /// What was sent, if it was converted and comes back only if it changes.
    sent: Vec<u8>,
}

pub struct Trip<'a> {
    session: &'a Arc<Session>,
    lane: &'a Lane,
    errand: Errand<'a>,
    crossing: &'a Crossing,
    /// How much of the lane's scratch outer calls have.
    outer: usize,
    /// In the order of their addresses, once the call is made.
    loans: Vec<Loan<'a>>,
    blocks: Vec<Block>,
}

impl Drop for Trip<'_> {
    #[inline]
    fn drop(&mut self) {
        self.lane.used.store(self.outer, Relaxed);
        while let Some(block) = self.blocks.pop() {
            self.session.return_block(block);
        }
    }
}

/// # Safety
/// There are that many bytes, which nothing writes meanwhile.
#[inline]
unsafe fn bytes_at<'a>(start: *const u8, len: usize) -> &'a [u8] {
    // SAFETY: as the caller promises.
    if len == 0 { &[] } else { unsafe { slice::from_raw_parts(start, len) } }
}

impl<'a> Trip<'a> {
    #[inline]
    pub fn new(session: &'a Arc<Session>, lane: &'a Lane, crossing: &'a Crossing) -> Self {
        let (errand, outer) = (session.errand(&crossing.what), lane.used.load(Relaxed));
        Self { session, lane, errand, crossing, outer, loans: Vec::new(), blocks: Vec::new() }
    }

    /// Calls the function that the helper knows by `key`, and gives `errno`.
    ///
    /// # Safety
    /// As for [`super::Function::call_raw`].
    #[inline]
    pub unsafe fn call(
        &mut self,
        key: u64,
        errno: i32,
        result: *mut u8,
        arguments: &[*const c_void],
        strings: &mut Strings<'_>,
    ) -> Result<i32, Error> {
        let (crossing, mut room) = (self.crossing, Room::new());
        let bytes = room.take(crossing.len, 1);
        for (index, (rule, argument)) in crossing.rules.iter().zip(arguments).enumerate() {
            let to = &mut bytes[rule.span.clone()];
            // SAFETY: as the caller promises.
            let converted = unsafe {
                let from = bytes_at(argument.cast(), rule.value.sizes[LOCAL]);
                match &rule.buffer {
                    Some(buffer) => {
                        self.lend(index, buffer, word(from) as usize, arguments).map(|it| set_word(to, it))
                    }
                    None => rule
                        .value
                        .convert(LOCAL, from, to, &mut |pointee, it| self.send(pointee, it as usize)),
                }
            };
            converted.map_err(|error| crossing.blame(index, error))?;
        }
        if self.loans.len() > 1 {
            self.loans.sort_by_key(|loan| loan.address);
        }
        let request = Outgoing { kind: wire::CALL, errno, words: &[key], bytes };
        self.session.exchange(self.lane, self.errand, request, |reply| {
            // SAFETY: as the caller promises.
            (reply.body.len() == crossing.result.sizes[REMOTE])
                .then(|| unsafe { self.finish(reply.body, result, strings) }.map(|()| reply.errno))
        })
    }

    /// Memory that the helper can use until the call ends: its address here, and there.
    fn place(&mut self, len: usize, align: usize) -> Result<(*mut u8, u64), Error> {
        let start = (SCRATCH + self.lane.used.load(Relaxed)).next_multiple_of(align.max(16));
        let (copy, address) = match self.lane.address.get().filter(|_| start + len + GAP <= LANE) {
            Some(lane) => {
                self.lane.used.store(start + len + GAP - SCRATCH, Relaxed);
                (self.lane.mailbox.mapping.start().wrapping_add(start), lane.wrapping_add(start as u64))
            }
            None => {
                // Many small strings must not cost a mapping each.
                let end =
                    self.loans.last().map_or(0, |it| it.copy.addr() + it.count * it.sizes[REMOTE] + GAP);
                let offset = |block: &Block| {
                    let offset = end.checked_sub(block.mapping.start().addr()).filter(|&it| it != 0)?;
                    Some(offset.next_multiple_of(align.max(16)))
                        .filter(|it| it.saturating_add(len + GAP) <= block.mapping.len)
                };
                let offset = match self.blocks.last().and_then(offset) {
                    Some(offset) => offset,
                    None => self
                        .session
                        .borrow_block(len + GAP)
                        .map(|block| self.blocks.push(block))
                        .map(|()| 0)?,
                };
                let block = &self.blocks[self.blocks.len() - 1];
                (block.mapping.start().wrapping_add(offset), block.address.wrapping_add(offset as u64))
            }
        };
        // SAFETY: the place has room for the gap.
        unsafe { copy.add(len).write_bytes(0, GAP) };
        Ok((copy, address))
    }

    /// The helper's address for a buffer.
    ///
    /// # Safety
    /// If the pointer is the caller's own, it leads to as many elements as the arguments say.
    unsafe fn lend(
        &mut self,
        index: usize,
        buffer: &'a Buffer,
        pointer: usize,
        arguments: &[*const c_void],
    ) -> Result<u64, Error> {
        let (handles, element) = (&self.session.handles, &buffer.element);
        let found = handles.find(pointer)?;
        if let Found::Remote(address) = found {
            return Ok(address);
        }
        let is_readable = |pointer| matches!(handles.find(pointer), Ok(Found::Local | Found::Shared(..)));
        // SAFETY: as the caller promises.
        let count = unsafe { self.crossing.count(buffer, arguments, is_readable) }?;
        let [own_len, len] = element.sizes.map(|size| size * count);
        match found {
            Found::Shared(_, room) if room < own_len => {
                let message = format!("it has {own_len} bytes, but its shared buffer ends after {room}");
                return Err(ValueError::out_of_range(message).into());
            }
            Found::Shared(address, _) if element.is_plain() => return Ok(address),
            _ => {}
        }
        let (original, (copy, address)) =
            (ptr::with_exposed_provenance_mut::<u8>(pointer), self.place(len, element.aligns[REMOTE])?);
        self.loans.push(Loan {
            original,
            copy,
            address,
            count,
            sizes: element.sizes,
            buffer: Some((index, buffer)),
            sent: Vec::new(),
        });
        // SAFETY: as the caller promises, and the place has `len` bytes.
        unsafe {
            if !buffer.is_sent {
                copy.write_bytes(0, len);
            } else if element.is_plain() {
                copy.copy_from_nonoverlapping(original, len);
            } else {
                let (from, mut room, at) = (bytes_at(original, own_len), Room::new(), self.loans.len() - 1);
                let to = room.take(len, 1);
                element.convert_each(count, LOCAL, from, to, &mut |pointee, it| {
                    self.send(pointee, it as usize)
                })?;
                copy.copy_from_nonoverlapping(to.as_ptr(), len);
                if buffer.back == Back::IfChanged {
                    self.loans[at].sent = to.into();
                }
            }
        }
        Ok(address)
    }

    /// The helper's address for any other pointer.
    ///
    /// # Safety
    /// If it is the caller's own, it leads to what `pointee` says.
    unsafe fn send(&mut self, pointee: &Pointee, pointer: usize) -> Result<u64, Error> {
        let handles = &self.session.handles;
        match (handles.address(pointer)?, pointee) {
            (Some(address), _) => Ok(address),
            (_, Pointee::Opaque) => handles.require(pointer),
            (_, Pointee::Context) => handles.context(pointer),
            (_, Pointee::Function(crossing)) => self.session.proxy(crossing, pointer),
            // SAFETY: as the caller promises, and the place has `len` bytes.
            (_, &Pointee::Text(unit)) => unsafe {
                let original = ptr::with_exposed_provenance_mut::<u8>(pointer);
                let len = match unit {
                    1 => libc::strlen(original.cast()),
                    _ => {
                        unit * (0..)
                            .take_while(|at| word(bytes_at(original.add(at * unit), unit)) != 0)
                            .count()
                    }
                };
                let (copy, address) = self.place(len, unit)?;
                copy.copy_from_nonoverlapping(original, len);
                let (buffer, sent) = Default::default();
                self.loans.push(Loan { original, copy, address, count: len, sizes: [1, 1], buffer, sent });
                Ok(address)
            },
        }
    }

    /// The place in the caller's own buffer, for an address in a copy of it or at its end.
    fn original(&self, address: u64) -> Option<usize> {
        let loan = self.loans[..self.loans.partition_point(|loan| loan.address <= address)].last()?;
        let [own, size] = loan.sizes;
        let offset = usize::try_from(address - loan.address).ok().filter(|&it| it <= loan.count * size)?;
        let own_offset = if own == size {
            offset
        } else {
            (offset.checked_rem(size)? == 0).then(|| offset / size * own)?
        };
        Some(loan.original.addr() + own_offset)
    }

    /// What the caller gets for an address. `string` says which string it is, if it is one.
    fn receive(
        &self,
        address: u64,
        string: Option<Option<usize>>,
        strings: &mut Strings<'_>,
    ) -> Result<u64, Error> {
        let handles = &self.session.handles;
        let pointer = self.original(address).map_or_else(|| handles.pointer(address), Ok)?;
        let Some(parameter) = string.filter(|_| handles.flag(address).is_none()) else {
            return Ok(pointer as u64);
        };
        let text = match self.session.read_text(self.lane, self.errand, address, 1) {
            // Not every `char *` is a string.
            Err(Error::Value(_)) => return Ok(pointer as u64),
            text => CString::from_vec_with_nul(text?).unwrap_or_default(),
        };
        let address = matches!(handles.find(pointer)?, Found::Remote(_)).then_some(address);
        Ok(strings(Fetched { parameter, text, address }).unwrap_or(pointer) as u64)
    }

    /// Stores the result and the buffers, or else nothing.
    ///
    /// # Safety
    /// `result` is null or has room, and each loan's original is still there.
    #[inline]
    unsafe fn finish(&self, reply: &[u8], result: *mut u8, strings: &mut Strings<'_>) -> Result<(), Error> {
        let (crossing, mut room) = (self.crossing, Room::new());
        let (converted, string) =
            (room.take(crossing.result.sizes[LOCAL], 1), crossing.returns_string.then_some(None));
        let outcome =
            crossing.result.convert(REMOTE, reply, converted, &mut |_, it| self.receive(it, string, strings));
        outcome.map_err(|error| within(error, "the result"))?;
        // SAFETY: as the caller promises.
        unsafe {
            if !self.loans.is_empty() {
                self.take_back(strings)?;
            }
            if !result.is_null() {
                result.copy_from(converted.as_ptr(), converted.len());
            }
        }
        Ok(())
    }

    /// Writes buffers back from left to right. They may overlap, so all are judged before any is written.
    ///
    /// # Safety
    /// Each loan's original is still there.
    unsafe fn take_back(&self, strings: &mut Strings<'_>) -> Result<(), Error> {
        let mut changed = Vec::new();
        for loan in &self.loans {
            let Some((index, buffer)) = loan.buffer.filter(|it| it.1.back != Back::Never) else { continue };
            let ([own_len, len], is_forced) =
                (loan.sizes.map(|size| size * loan.count), buffer.back == Back::Always);
            if buffer.element.is_plain() {
                // SAFETY: both have that many bytes, which mean nothing to us.
                if is_forced || unsafe { libc::memcmp(loan.copy.cast(), loan.original.cast(), len) } != 0 {
                    changed.push((index, loan, None));
                }
                continue;
            }
            let mut private = vec![0; len];
            // SAFETY: the copy has that many bytes.
            unsafe { private.as_mut_ptr().copy_from_nonoverlapping(loan.copy, len) };
            if is_forced || private != loan.sent {
                let (mut own, string) = (vec![0; own_len], buffer.has_string.then_some(Some(index)));
                let receive = &mut |_: &Pointee, address| self.receive(address, string, strings);
                let outcome = buffer.element.convert_each(loan.count, REMOTE, &private, &mut own, receive);
                outcome.map_err(|error| self.crossing.blame(index, error))?;
                changed.push((index, loan, Some(own)));
            }
        }
        changed.sort_unstable_by_key(|&(index, ..)| index);
        for (_, loan, own) in changed {
            let from = own.as_ref().map_or(loan.copy.cast_const(), Vec::as_ptr);
            // SAFETY: both have that many bytes. The original may be shared memory, but is no copy.
            unsafe { loan.original.copy_from_nonoverlapping(from, loan.count * loan.sizes[LOCAL]) };
        }
        Ok(())
    }
}

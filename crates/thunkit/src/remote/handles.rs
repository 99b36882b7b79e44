//! What a pointer means in the other process.
//!
//! A handle is a pointer-sized value that faults if it is followed. Where pointers have 64 bits, it is the
//! helper's address under a 16-bit tag that names the session. Any other is a byte of a forbidden region,
//! which a table maps to the address. Either way, a handle of another session is known for one.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use super::mailbox::reserve;
use super::wire::CONTEXTS;
use crate::poison::locked;
use crate::{Error, Target, ValueError};

/// Numbers nearer to zero are flags such as `MAP_FAILED`, and mean the same on both sides.
const SMALL: u64 = 4096;
/// How many handles the forbidden region has.
const LISTED: usize = 1 << 26;

static REGION: OnceLock<Option<usize>> = OnceLock::new();

pub enum Found {
    /// A handle or a flag, for this address.
    Remote(u64),
    /// A place in a shared buffer, with so many bytes after it.
    Shared(u64, usize),
    /// The caller's own memory.
    Local,
}

pub struct Handles {
    tag: u64,
    /// How many bits of 64 the helper's pointers lack.
    spare_bits: u32,
    tables: Mutex<Tables>,
}

#[derive(Default)]
struct Tables {
    to_remote: HashMap<usize, u64>,
    to_local: HashMap<u64, usize>,
    /// Each shared buffer's address in the helper and its length, by its address here, and the reverse.
    shared: BTreeMap<u64, (u64, usize)>,
    shared_back: BTreeMap<u64, (u64, usize)>,
    contexts: HashMap<usize, u64>,
    first_context: u64,
}

/// The other side's address for one in a shared buffer or at its end, and how many bytes follow it.
fn within(buffers: &BTreeMap<u64, (u64, usize)>, address: u64) -> Option<(u64, usize)> {
    let (start, &(other, len)) = buffers.range(..=address).next_back()?;
    let offset = address - start;
    Some((other.wrapping_add(offset), len.checked_sub(offset.try_into().ok()?)?))
}

fn refused(message: String) -> Error {
    ValueError::wrong_type(message).into()
}

impl Handles {
    pub fn new(serial: u64, target: Target) -> Self {
        // AArch64 ignores the top byte of an address, so the byte below it is never zero. Nor is it all ones.
        let tag = (serial / 254 % 256) << 8 | (serial % 254 + 1);
        Self { tag, spare_bits: 64 - 8 * target.pointer_size() as u32, tables: Mutex::default() }
    }

    pub fn set_contexts(&self, first: u64) {
        locked(&self.tables).first_context = first;
    }

    pub fn share(&self, local: usize, remote: u64, len: usize) {
        let mut tables = locked(&self.tables);
        tables.shared.insert(local as u64, (remote, len));
        tables.shared_back.insert(remote, (local as u64, len));
    }

    pub fn unshare(&self, local: usize) {
        let mut tables = locked(&self.tables);
        if let Some((remote, _)) = tables.shared.remove(&(local as u64)) {
            tables.shared_back.remove(&remote);
        }
    }

    /// Makes a pointer of the caller's a handle for an address.
    pub fn send_as(&self, local: usize, remote: u64) {
        locked(&self.tables).to_remote.insert(local, remote);
    }

    /// Makes an address come back as a pointer of the caller's.
    pub fn receive_as(&self, remote: u64, local: usize) {
        locked(&self.tables).to_local.insert(remote, local);
    }

    /// The flag that an address of the helper's is, if it is one.
    #[inline]
    pub fn flag(&self, address: u64) -> Option<usize> {
        let signed = (address << self.spare_bits) as i64 >> self.spare_bits;
        (signed.unsigned_abs() < SMALL).then_some(signed as usize)
    }

    pub fn find(&self, pointer: usize) -> Result<Found, Error> {
        let (wide, mask) = (pointer as u64, u64::MAX >> self.spare_bits);
        let stale =
            || refused(format!("{pointer:#x} is a handle from before a restart, or of another library"));
        if ((pointer as isize).unsigned_abs() as u64) < SMALL {
            return Ok(Found::Remote(pointer as isize as u64 & mask));
        }
        if wide >> 48 & 0xff != 0 {
            let address = wide & u64::MAX >> 16;
            return (wide >> 48 == self.tag && address <= mask)
                .then_some(Found::Remote(address))
                .ok_or_else(stale);
        }
        let tables = locked(&self.tables);
        let is_listed =
            || REGION.get().copied().flatten().is_some_and(|it| pointer.wrapping_sub(it) < LISTED);
        match (tables.to_remote.get(&pointer), within(&tables.shared, wide)) {
            (Some(&address), _) => Ok(Found::Remote(address)),
            (_, Some((address, room))) => Ok(Found::Shared(address, room)),
            _ if is_listed() => Err(stale()),
            _ => Ok(Found::Local),
        }
    }

    /// The helper's address for a pointer, unless it is only the caller's.
    pub fn address(&self, pointer: usize) -> Result<Option<u64>, Error> {
        Ok(match self.find(pointer)? {
            Found::Remote(address) | Found::Shared(address, _) => Some(address),
            Found::Local => None,
        })
    }

    /// The same, where nothing else will do but a context that has crossed before.
    pub fn require(&self, pointer: usize) -> Result<u64, Error> {
        self.address(pointer)?.or_else(|| locked(&self.tables).contexts.get(&pointer).copied()).ok_or_else(|| {
            refused(format!(
                "{pointer:#x} is the caller's own address, which the helper cannot use; pass a handle or shared \
                 memory, or declare a buffer to copy, as in `[in] const int *p` or `[in, out] char p[n]`"
            ))
        })
    }

    /// A forbidden address of the helper's, which comes back as this pointer.
    pub fn context(&self, pointer: usize) -> Result<u64, Error> {
        let tables = &mut *locked(&self.tables);
        let count = tables.contexts.len();
        if count == CONTEXTS && !tables.contexts.contains_key(&pointer) {
            return Err(Error::Unsupported(format!("a helper takes at most {CONTEXTS} different contexts")));
        }
        let address =
            *tables.contexts.entry(pointer).or_insert(tables.first_context.wrapping_add(count as u64));
        tables.to_local.insert(address, pointer);
        Ok(address)
    }

    /// What the caller gets for an address of the helper's.
    pub fn pointer(&self, address: u64) -> Result<usize, Error> {
        static TAKEN: AtomicUsize = AtomicUsize::new(0);
        if let Some(flag) = self.flag(address) {
            return Ok(flag);
        }
        let mut tables = locked(&self.tables);
        let shared = || within(&tables.shared_back, address).map(|(local, _)| local as usize);
        let tagged = || usize::try_from(self.tag << 48 | address).ok().filter(|_| address >> 48 == 0);
        if let Some(pointer) = tables.to_local.get(&address).copied().or_else(shared).or_else(tagged) {
            return Ok(pointer);
        }
        tables.to_local.try_reserve(1).and(tables.to_remote.try_reserve(1)).or(Err(Error::Exhausted))?;
        let region = REGION.get_or_init(|| reserve(LISTED).ok().map(|start| start.addr().get()));
        let index = TAKEN.fetch_update(Relaxed, Relaxed, |taken| (taken < LISTED).then_some(taken + 1));
        let pointer = region.ok_or(Error::Exhausted)? + index.or(Err(Error::Exhausted))?;
        tables.to_local.insert(address, pointer);
        tables.to_remote.insert(pointer, address);
        Ok(pointer)
    }
}

#[cfg(all(test, target_pointer_width = "64"))]
mod tests {
    use super::*;

    #[test]
    fn a_handle_is_refused_by_the_next_65_023_helpers() {
        let of_helper = |serial| Handles::new(serial, Target::X86_64Linux);
        let handle = of_helper(7).pointer(0x1234_5678).unwrap();
        assert_eq!((8..).find(|&serial| of_helper(serial).find(handle).is_ok()), Some(7 + 65_024));
    }
}

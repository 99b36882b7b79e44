//! Slots: an address of its own for each thunk, with no new code.
//!
//! The library's text holds a table of slots that is never called. Each slot reads a *cell* at a fixed
//! distance from itself. A *block* is an executable copy of the table, followed by fresh cells:
//!
//! ```text
//! | slot 0 | slot 1 | ... | cell 0 | cell 1 | ... |
//!  read and execute        read and write
//! ```
//!
//! Each thread keeps some free cells, because one atomic operation costs as much as all the rest of
//! making a closure. Threads trade whole batches with the pool. There is no lock, which `fork` could
//! leave held or take in the wrong order.

use core::ffi::c_void;
use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicU64};

use crate::os::{self, ThreadKey};
use crate::policy::SealError;
use crate::{Code, policy};

/// Cells in a batch. A thread keeps at most two batches.
const BATCH: usize = 64;

/// A table of slots in the library's text.
pub struct Table {
    /// It starts at the first multiple of 4096 from here, which is a page boundary.
    pub start: Code,
    /// Its length: whole pages, of any size that the architecture has.
    pub len: usize,
    /// Bytes from one slot to the next.
    pub slot_size: usize,
    /// Bytes from one cell to the next: a multiple of 32.
    pub cell_size: usize,
    /// Where in its cell a slot finds the code to jump to: past the three words of a [`Cell`].
    pub target_offset: usize,
}

/// The start of a slot's data. All but the first word is its user's until it is freed.
#[repr(C)]
pub struct Cell {
    slot: Code,
    /// The next free cell of the same batch.
    next: *mut Cell,
    /// In the first cell of a batch that the pool holds, the next batch.
    next_batch: *mut Cell,
}

impl Cell {
    /// The address of the slot that reads this cell.
    ///
    /// # Safety
    /// The cell came from a [`Pool`].
    #[inline]
    pub unsafe fn slot(cell: NonNull<Cell>) -> Code {
        // SAFETY: cells are never unmapped, and this word never changes.
        unsafe { (*cell.as_ptr()).slot }
    }
}

/// # Safety
/// The caller owns the list.
unsafe fn length(list: *mut Cell) -> usize {
    // SAFETY: as the caller promises.
    core::iter::successors(NonNull::new(list), |cell| unsafe { NonNull::new(cell.as_ref().next) }).count()
}

/// Where the slot of a cell that is not in use jumps.
pub(crate) extern "C" fn freed_slot() {
    os::die("thunkit: a closure was called after it was freed, or before it was prepared\n")
}

/// One thread's free cells.
struct Cache {
    pool: &'static Pool,
    free: *mut Cell,
    /// The length of `free`: less than two batches.
    count: usize,
}

/// The top of a pool's stack of batches, in one word: a cell's address, and a count of the changes so far.
///
/// The count keeps a thread that slept through a pop and a push from mistaking the stack for unchanged.
/// It wraps after two million batches. Cells are aligned to 32, and their addresses have 48 bits.
#[derive(Clone, Copy)]
struct Top(u64);

impl Top {
    const COUNT_BITS: u32 = 21;

    fn batch(self) -> *mut Cell {
        ptr::with_exposed_provenance_mut((self.0 >> Self::COUNT_BITS << 5) as usize)
    }

    fn replaced_by(self, batch: *mut Cell) -> u64 {
        (batch.expose_provenance() as u64) >> 5 << Self::COUNT_BITS
            | self.0.wrapping_add(1) & ((1 << Self::COUNT_BITS) - 1)
    }
}

/// The slots of one table.
pub struct Pool {
    table: Table,
    cache: ThreadKey,
    /// A [`Top`].
    batches: AtomicU64,
}

// SAFETY: a cache is used only by its thread, and the table is constant.
unsafe impl Sync for Pool {}

impl Pool {
    pub(crate) const fn new(table: Table) -> Self {
        Self { table, cache: ThreadKey::new(), batches: AtomicU64::new(0) }
    }

    /// A free cell, whose slot traps until it is given a target. `None` if memory or mappings ran out.
    #[inline]
    pub fn allocate(&'static self) -> Option<NonNull<Cell>> {
        // SAFETY: a cache belongs to this thread, and its list holds only free cells.
        unsafe {
            match self.cache.get().cast::<Cache>().as_mut() {
                Some(cache) if !cache.free.is_null() => {
                    let cell = NonNull::new_unchecked(cache.free);
                    cache.free = cell.as_ref().next;
                    cache.count -= 1;
                    Some(cell)
                }
                _ => self.refill(),
            }
        }
    }

    /// Makes sure that the pool has `count` free cells, besides those that threads keep.
    pub fn reserve(&'static self, count: usize) -> bool {
        let (mut taken, mut found) = (ptr::null_mut::<Cell>(), 0);
        // SAFETY: the batches are this thread's from when they are taken until they are given back.
        unsafe {
            while found < count {
                let Some(batch) = self.next_batch() else { break };
                found += length(batch.as_ptr());
                (*batch.as_ptr()).next_batch = core::mem::replace(&mut taken, batch.as_ptr());
            }
            while !taken.is_null() {
                let rest = (*taken).next_batch;
                self.give_batch(core::mem::replace(&mut taken, rest));
            }
        }
        found >= count
    }

    /// Takes a cell back. Its slot traps from now on.
    ///
    /// # Safety
    /// The cell came from this pool's [`Self::allocate`], and is freed once.
    #[inline]
    pub unsafe fn free(&'static self, cell: NonNull<Cell>) {
        let cell = cell.as_ptr();
        // SAFETY: the cell is ours again, and the cache is this thread's.
        unsafe {
            self.disarm(cell);
            match self.cache.get().cast::<Cache>().as_mut() {
                Some(cache) if cache.count < 2 * BATCH - 1 => {
                    (*cell).next = cache.free;
                    cache.free = cell;
                    cache.count += 1;
                }
                _ => self.overflow(cell),
            }
        }
    }

    /// # Safety
    /// The cell is this pool's, and not in use.
    #[inline]
    unsafe fn disarm(&self, cell: *mut Cell) {
        // SAFETY: the table says that the word is inside the cell.
        unsafe { cell.byte_add(self.table.target_offset).cast::<Code>().write(freed_slot as Code) }
    }

    /// This thread's cache, which is made on first use if that can be done.
    fn own_cache(&'static self) -> *mut Cache {
        unsafe extern "C" fn thread_ends(cache: *mut c_void) {
            // SAFETY: the key holds only caches, and this thread is done with its own.
            unsafe {
                let Cache { pool, free, .. } = cache.cast::<Cache>().read();
                pool.give_batch(free);
                os::free(cache);
            }
        }
        let cache = self.cache.get().cast::<Cache>();
        // `malloc` may make a system call.
        if !cache.is_null() || policy::is_frozen() {
            return cache;
        }
        let Some(cache) = os::allocate(size_of::<Cache>()) else { return ptr::null_mut() };
        // SAFETY: the memory is fresh, and large enough.
        unsafe {
            cache.cast().write(Cache { pool: self, free: ptr::null_mut(), count: 0 });
            if !self.cache.set(cache.as_ptr().cast(), thread_ends) {
                os::free(cache.as_ptr().cast());
            }
        }
        self.cache.get().cast()
    }

    fn next_batch(&self) -> Option<NonNull<Cell>> {
        let below = |batch: NonNull<Cell>| {
            // SAFETY: cells are never unmapped. If another thread has taken this one, the exchange fails.
            unsafe { AtomicPtr::from_ptr(&raw mut (*batch.as_ptr()).next_batch) }.load(Relaxed)
        };
        let pop = |top| Some(Top(top).replaced_by(below(NonNull::new(Top(top).batch())?)));
        self.batches
            .fetch_update(AcqRel, Acquire, pop)
            .map_or_else(|_| self.grow(), |top| NonNull::new(Top(top).batch()))
    }

    /// Allocates a cell when this thread's cache is empty or missing.
    #[cold]
    fn refill(&'static self) -> Option<NonNull<Cell>> {
        let first = self.next_batch()?;
        // SAFETY: the batch is a list of free cells that this thread now owns, and so is its cache.
        unsafe {
            let rest = first.as_ref().next;
            match self.own_cache().as_mut() {
                Some(cache) if !policy::is_frozen() => (cache.free, cache.count) = (rest, length(rest)),
                // No more can be made, so no thread may hoard them.
                _ => self.give_batch(rest),
            }
        }
        Some(first)
    }

    /// Frees a cell when this thread's cache is full or missing.
    ///
    /// # Safety
    /// As for [`Self::free`].
    #[cold]
    unsafe fn overflow(&'static self, cell: *mut Cell) {
        // SAFETY: every cell that is followed is free, and owned by this thread.
        unsafe {
            (*cell).next = ptr::null_mut();
            match self.own_cache().as_mut() {
                Some(cache) if cache.count == 0 => (cache.free, cache.count) = (cell, 1),
                Some(cache) => {
                    (*cell).next = cache.free;
                    let last = (1..BATCH).fold(cell, |cell, _| (*cell).next);
                    cache.free = ptr::replace(&raw mut (*last).next, ptr::null_mut());
                    cache.count -= BATCH - 1;
                    self.give_batch(cell);
                }
                None => self.give_batch(cell),
            }
        }
    }

    /// # Safety
    /// `batch` is null, or a list of this pool's free cells that the caller owns.
    unsafe fn give_batch(&self, batch: *mut Cell) {
        if !batch.is_null() {
            let _ = self.batches.fetch_update(Release, Relaxed, |top| {
                // SAFETY: the batch is the caller's until the exchange succeeds.
                unsafe { AtomicPtr::from_ptr(&raw mut (*batch).next_batch) }.store(Top(top).batch(), Relaxed);
                Some(Top(top).replaced_by(batch))
            });
        }
    }

    /// Adds a block to the pool, but for one batch of it, which it gives to the caller.
    fn grow(&self) -> Option<NonNull<Cell>> {
        let Table { len, slot_size, cell_size, .. } = self.table;
        let (cells, size) = (len / slot_size, len + len / slot_size * cell_size);
        let block = policy::map(size)?;
        // SAFETY: the block is fresh, and has room for the table and its cells.
        unsafe {
            if !self.copy_table(block) {
                os::unmap(block, size);
                return None;
            }
            let mut batch = ptr::null_mut();
            for index in (0..cells).rev() {
                let cell = block.add(len + index * cell_size).cast::<Cell>().as_ptr();
                cell.write(Cell {
                    slot: block.add(index * slot_size).as_ptr().cast(),
                    next: batch,
                    next_batch: ptr::null_mut(),
                });
                self.disarm(cell);
                batch = cell;
                if index % BATCH == 0 && index != 0 {
                    self.give_batch(core::mem::take(&mut batch));
                }
            }
            NonNull::new(batch)
        }
    }

    /// Puts an executable copy of the table at the start of a block.
    ///
    /// # Safety
    /// The caller owns the block, which is writable and at least as long as the table.
    unsafe fn copy_table(&self, block: NonNull<u8>) -> bool {
        let (start, len) = (self.table.start.map_addr(|at| at.next_multiple_of(4096)), self.table.len);
        // SAFETY: as the caller promises. The table is whole pages of text that nothing runs.
        unsafe {
            if policy::may_seal() {
                ptr::copy_nonoverlapping(start.cast(), block.as_ptr(), len);
                match policy::seal(block, len) {
                    Err(SealError::Refused) => {}
                    outcome => return outcome.is_ok(),
                }
            }
            os::map_text_again(start.cast(), len, block)
        }
    }
}

//! Adapters: a [`Program`] made ready to run, and the record that gives one an address and a target.
//!
//! ```text
//! a jump:      slot ──> leaf ──> target
//!              fused slot ──> target
//! otherwise:   slot ──> frame ──call──> leaf ──> target      and so on, for each leg
//! ```
//!
//! A leaf in a frame is entered with the plan in the link register, and one without with the record.

#[cfg_attr(not(feature = "compile"), path = "fused_never.rs")]
mod fused;
pub(crate) mod interpret;
mod record;

use core::ffi::c_void;
use core::hash::{Hash, Hasher};
use core::mem::offset_of;
use core::ptr;
use core::sync::atomic::{AtomicPtr, AtomicU32};

use thunkit_abi::program::{Leg, Outline, Program, Step, hook, leg};

use fused::Fused;
pub use record::{Adapted, Constants};

use crate::promote::Promotion;
use crate::table::{self, Entry, Table};
use crate::{Closure, Handler, arch};

/// The fixed room of a frame.
pub(crate) const ROOM: u32 = 256;

/// A program that is ready to run.
#[repr(C)]
pub struct Adapting<'a> {
    /// The leaf of each leg, or null if the program lacks it.
    pub(crate) leaves: [AtomicPtr<()>; 4],
    /// Where a slot jumps: a frame, or the only leaf.
    pub(crate) entry: AtomicPtr<()>,
    pub(crate) program: Program<'a>,
    /// The fixed room will not do.
    grows: bool,
    shortcut: Option<record::Shortcut>,
    fused: Fused,
    /// Which legs its frame calls, if it has one.
    #[allow(dead_code, reason = "not every architecture fuses frames")]
    pub(crate) calls: Calls,
    pub(crate) countdown: AtomicU32,
    pub(crate) promotion: Promotion<Adapting<'static>>,
    next: *const Adapting<'static>,
}

// SAFETY: whatever changes is atomic, and `next` leads to a plan that lasts for ever.
unsafe impl Sync for Adapting<'_> {}
// SAFETY: as above.
unsafe impl Send for Adapting<'_> {}

/// Offsets that assembly reads.
pub(crate) mod offset {
    use super::{Adapting, Leg, Outline, Program, offset_of};

    const OUTLINE: usize = offset_of!(Adapting<'_>, program) + offset_of!(Program<'_>, outline);
    pub const LEAVES: usize = offset_of!(Adapting<'_>, leaves);
    #[allow(dead_code, reason = "i686 has no fixed room")]
    pub const GROWS: usize = offset_of!(Adapting<'_>, grows);
    pub const ROOM: usize = OUTLINE + offset_of!(Outline, room);
    pub const ALIGN: usize = OUTLINE + offset_of!(Outline, align);
    #[allow(dead_code, reason = "only on i686 does a callee free its arguments")]
    pub const POPS: usize = OUTLINE + offset_of!(Outline, pops);

    #[allow(dead_code, reason = "only x86 has wide vectors")]
    pub const VECTOR_WIDTH: usize = OUTLINE + offset_of!(Outline, vector_width);

    #[allow(dead_code, reason = "only x86 has the x87")]
    pub const fn x87(leg: usize) -> usize {
        OUTLINE + offset_of!(Outline, legs) + leg * size_of::<Leg>() + offset_of!(Leg, x87)
    }
}

/// Which legs a frame calls. Assembly relies on the numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Calls {
    /// The target's.
    Target = 0,
    /// The target's and the last.
    TargetAndLast = 1,
    /// Whichever the plan has. The frame makes any room, and is guarded.
    Any = 2,
    /// The first two. The frame makes any room, and ends with a jump to the target.
    AndJumps = 3,
}

impl<'a> Adapting<'a> {
    /// A plan outside the table, which is always interpreted. The program must be for this architecture.
    pub fn new(program: Program<'a>) -> Self {
        let outline = &program.outline;
        let grows = outline.room > ROOM || outline.align > 16;
        let calls = match () {
            () if outline.is_jump => Calls::AndJumps,
            () if grows || outline.has(leg::BEFORE) || outline.has(leg::AFTER) => Calls::Any,
            () if outline.has(leg::LAST) => Calls::TargetAndLast,
            () => Calls::Target,
        };
        let entry = if outline.is_frameless() {
            arch::adapter::FRAMELESS
        } else {
            arch::adapter::frame(outline, calls)
        };
        let leaf =
            |leg| if outline.has(leg) { arch::adapter::INTERPRETER[leg].cast_mut() } else { ptr::null_mut() };
        Self {
            leaves: core::array::from_fn(|leg| leaf(leg).into()),
            entry: entry.cast_mut().into(),
            program,
            grows,
            shortcut: record::Shortcut::of(&program),
            fused: Fused::new(false),
            calls,
            countdown: AtomicU32::new(0),
            promotion: Promotion::new(),
            next: ptr::null(),
        }
    }

    /// The table's copy of a program, or `None` if there is no room for it.
    pub fn intern(program: Program<'_>) -> Option<&'static Adapting<'static>> {
        static TABLE: Table<Adapting<'static>, 1024> = Table::new();
        let mut hasher = Mixer(0);
        program.hash(&mut hasher);
        TABLE.intern(
            hasher.finish(),
            |known| known.program == program,
            || {
                let plan = table::take(size_of::<Adapting<'_>>() + size_of_val(program.steps))?
                    .cast::<Adapting<'static>>();
                // SAFETY: the memory lasts for ever, and has room for the plan and then its steps.
                unsafe {
                    let steps = plan.add(1).cast::<Step>().as_ptr();
                    steps.copy_from(program.steps.as_ptr(), program.steps.len());
                    let steps = core::slice::from_raw_parts(steps, program.steps.len());
                    plan.write(Adapting {
                        fused: Fused::new(true),
                        ..Adapting::new(Program { outline: program.outline, steps })
                    });
                }
                Some(plan)
            },
        )
    }
}

impl Entry for Adapting<'static> {
    fn next(&self) -> *const Self {
        self.next
    }

    fn set_next(&mut self, next: *const Self) {
        self.next = next;
    }
}

struct Mixer(u64);

impl Hasher for Mixer {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.iter().fold(self.0, |hash, &byte| table::mix(hash, byte.into()));
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

/// What a guarded frame keeps just below its frame pointer.
#[repr(C)]
struct Header {
    /// The room while the target runs, and otherwise null.
    armed_room: *mut u8,
    /// Null in a link's counted frame, which gives the other two words a meaning of its own.
    plan: *const Adapting<'static>,
    record: *const Closure,
}

/// Runs the hook for an exception that is leaving a guarded frame, if it came from the target.
///
/// # Safety
/// `frame_pointer` is that of such a frame, which is still on the stack.
pub(crate) unsafe fn unwind(frame_pointer: *mut c_void) {
    // SAFETY: as the caller promises. An adapter with this hook outlives its calls, and its constants
    // start with the hooks' words, which are too many to be in the record itself.
    unsafe {
        let header = &mut *frame_pointer.cast::<Header>().sub(1);
        if header.plan.is_null() {
            return crate::link::leave(header.record.cast(), core::mem::take(&mut header.armed_room).cast());
        }
        let room = core::mem::take(&mut header.armed_room);
        let armed = (!room.is_null()).then(|| &(*header.plan).program.outline);
        if let Some(outline) = armed.filter(|outline| outline.is_guarded) {
            let word = |index: u32| *(*header.record).context.cast::<*mut c_void>().add(index as usize);
            let hook = core::mem::transmute::<*mut c_void, Handler>(word(hook::UNWIND));
            hook(
                word(hook::CONTEXT),
                ptr::null_mut(),
                room.add(outline.array as usize).cast(),
                word(hook::DATA),
            );
        }
    }
}

/// Compiles a program for a reader, as far as it fits in `buffer`.
#[cfg(feature = "compile")]
pub fn listing(program: &Program<'_>, buffer: &mut [u8]) -> crate::Leaves {
    let mut out = crate::code::Encoder::new(buffer);
    let starts = core::array::from_fn(|leg| {
        let start = out.len;
        if program.outline.has(leg) {
            arch::compile_leg(program, leg, &mut out);
        }
        start
    });
    crate::Leaves { starts, len: out.len }
}

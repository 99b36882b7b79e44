//! Calls a remote library whose helper says whatever the input does.
//!
//! Under `cfg(thunkit_fuzzing)` the crate starts no process, and calls [`thunkit_fuzzing_answer`] before it waits
//! for a message. All else is the real caller.
#![no_main]

#[allow(dead_code, reason = "only the layout of a lane is wanted")]
#[path = "../../crates/thunkit/src/remote/mailbox.rs"]
mod mailbox;
#[allow(dead_code, reason = "only the helper's half is wanted")]
#[path = "../../crates/thunkit/src/remote/wire.rs"]
mod wire;

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_long, c_void};
use std::hint::black_box;
use std::sync::LazyLock;
use std::{iter, ptr, slice};

use thunkit::remote::{Function, Options};
use thunkit::{Convention, Error, Signature, Target};

use mailbox::{BODY, SCRATCH, Side};
use wire::Incoming;

const TARGETS: [Target; 3] = [Target::X86_64Linux, Target::I686Linux, Target::Aarch64Linux];
const DECLARATION: &str = "
    struct inner { _Bool flag; long number; unsigned bits : 5; const char *name; long double real; };
    char *f([out] struct inner items[3], [out] char **text, [in, out] unsigned char bytes[16],
            const char *(*back)(const char *name, const struct inner items[n], int n, [out] char room[size],
                                [in, out] long *size));";
/// The size of `struct inner`.
const ITEM: usize = 48;
/// What the caller's memory is filled with.
const UNTOUCHED: u8 = 0x55;
/// Where the helper says that it has the lane.
const LANE_ADDRESS: u64 = 0x1000_0000;

static LOCAL: LazyLock<Signature> = LazyLock::new(|| Signature::parse(DECLARATION).unwrap());
static REMOTE: LazyLock<[Signature; 3]> =
    LazyLock::new(|| TARGETS.map(|target| Signature::parse_for(target, DECLARATION).unwrap()));

thread_local! {
    /// The threads that listen for callbacks have none, and hear nothing.
    static HELPER: RefCell<Option<Helper>> = const { RefCell::new(None) };
}

struct Helper {
    target: Target,
    input: std::vec::IntoIter<u8>,
    result_len: usize,
    callback_len: usize,
}

impl Helper {
    fn byte(&mut self) -> u8 {
        self.input.next().unwrap_or(0)
    }

    /// One byte of the input makes a word that is small or at an edge, and nine make any.
    fn word(&mut self) -> u64 {
        match self.byte() {
            small @ 0..0x40 => small.into(),
            near @ 0x40..0x80 => LANE_ADDRESS + SCRATCH as u64 + 4 * u64::from(near - 0x40),
            bit @ 0x80..0xc0 => 1 << (bit - 0x80),
            ones @ 0xc0..0xf0 => u64::MAX >> (ones - 0xc0),
            _ => u64::from_le_bytes([(); 8].map(|()| self.byte())),
        }
    }

    fn words(&mut self, len: usize) -> Vec<u8> {
        let mut bytes = vec![0; len];
        for chunk in bytes.chunks_mut(8).take(self.input.len()) {
            chunk.copy_from_slice(&self.word().to_le_bytes()[..chunk.len()]);
        }
        bytes
    }

    /// A message of the right kind and length.
    fn plausible(&mut self, request: Incoming<'_>) -> (u32, Vec<u8>) {
        let plan = || wire::decode_plan(&request.body[8..]).unwrap();
        let body = match (request.kind, request.split()) {
            (wire::HELLO, _) => {
                let address = LANE_ADDRESS ^ self.word();
                [address.to_le_bytes().into(), self.words(8), wire::greeting(self.target).into()].concat()
            }
            (wire::OPEN | wire::UNMAP, _) => vec![],
            (wire::BIND, _) => {
                self.result_len = plan().result.size() as usize;
                self.words(8)
            }
            (wire::PROXY, _) => {
                self.callback_len = wire::spans(&plan()).last().unwrap().end;
                self.words(8)
            }
            (wire::READ, Some(([_, len], _))) => self.words(len as usize),
            (wire::WRITE, _) => (request.body.len() as u64 - 8).to_le_bytes().into(),
            (wire::CALL | wire::DONE, _) if self.byte() % 2 == 1 => {
                return (wire::CALLBACK, self.words(8 + self.callback_len));
            }
            (wire::CALL | wire::DONE, _) => self.words(self.result_len),
            _ => self.words(8),
        };
        (wire::DONE, body)
    }

    fn answer(&mut self, lane: &mut [u8]) {
        let [_, kind, _, len] = std::array::from_fn(|at| u32::from_le_bytes(lane.as_chunks().0[at]));
        let (mut kind, mut body) =
            self.plausible(Incoming { kind, errno: 0, body: &lane[BODY..][..len as usize] });
        let (mut turn, mut len) = (Side::Caller as u32, None);
        match self.input.next() {
            // A turn that is nobody's ends the session.
            None => turn = 0,
            Some(1) => kind = self.word() as u32,
            Some(2) => body.resize(self.byte().into(), 0),
            Some(3) => (kind, body) = (wire::FAILED, self.words(24)),
            Some(4) => len = Some(self.word() as u32),
            Some(5..64) => lane[SCRATCH..][..256].copy_from_slice(&self.words(256)),
            Some(_) => {}
        }
        let head = [turn, kind, self.byte().into(), len.unwrap_or(body.len() as u32)];
        lane[..BODY].copy_from_slice(head.map(u32::to_le_bytes).as_flattened());
        lane[BODY..][..body.len()].copy_from_slice(&body);
    }
}

/// # Safety
/// It is the start of a lane on which this thread waits.
#[unsafe(no_mangle)]
unsafe fn thunkit_fuzzing_answer(lane: *mut u8) {
    HELPER.with_borrow_mut(|helper| {
        if let Some(helper) = helper {
            // SAFETY: as the caller promises, and no other process has the lane.
            helper.answer(unsafe { slice::from_raw_parts_mut(lane, mailbox::LANE) });
        }
    });
}

/// Touches all that it was promised.
unsafe extern "C" fn back(
    name: *const c_char,
    items: *const u8,
    n: i32,
    room: *mut u8,
    size: *const c_long,
) -> *const c_char {
    // SAFETY: that is what is under test. An address near zero is a flag, and no string.
    unsafe {
        if (name.addr() as isize).unsigned_abs() >= 4096 {
            black_box(CStr::from_ptr(name).count_bytes());
        }
        if !items.is_null() {
            assert!(slice::from_raw_parts(items, n as usize * ITEM).chunks(ITEM).all(|item| item[0] <= 1));
        }
        if !room.is_null() {
            room.write_bytes(1, *size as usize);
        }
    }
    name
}

/// A call that fails must leave the caller's memory as it was.
fn call(function: &Function) -> bool {
    let mut memory = [8, 3 * ITEM, 8, 16].map(|len| vec![UNTOUCHED; len]);
    let [result, items, text, bytes] = memory.each_mut().map(|it| it.as_mut_ptr().cast::<c_void>());
    let values = [items, text, bytes, back as *mut c_void];
    // SAFETY: the buffers have their declared sizes, and `back` has its signature.
    let outcome = unsafe { function.call_raw(result, &values.each_ref().map(|it| ptr::from_ref(it).cast())) };
    match &outcome {
        Ok(_) => assert!(memory[1].chunks(ITEM).all(|item| item[0] <= 1), "a _Bool is neither 0 nor 1"),
        Err(error) => assert!(memory.iter().flatten().all(|&byte| byte == UNTOUCHED), "{error}"),
    }
    outcome.is_ok()
}

/// Calls until the helper is given up, and says how many calls succeeded.
fn session(index: usize, input: &[u8]) -> Result<usize, Error> {
    let (target, input) = (TARGETS[index], Vec::from(input).into_iter());
    HELPER.set(Some(Helper { target, input, result_len: 0, callback_len: 0 }));
    let library = Options::new().target(target).helper("unused").open("c")?;
    let function = library.function_as(LOCAL.clone(), REMOTE[index].clone())?;
    Ok(iter::from_fn(|| library.fate().is_none().then(|| usize::from(call(&function)))).sum())
}

/// A helper that never got past its greeting would find nothing, and nobody would know.
fn check_that_zeros_are_understood() {
    assert_eq!(LOCAL.parameters()[0].ty.pointee().unwrap().size(), ITEM as u64);
    (0..TARGETS.len()).for_each(|index| assert!(session(index, &[0; 64]).unwrap() > 0));
}

libfuzzer_sys::fuzz_target!(init: check_that_zeros_are_understood(), |input: &[u8]| {
    if let [index, input @ ..] = input
        && let Err(error) = session(usize::from(*index) % TARGETS.len(), input)
    {
        assert!(!error.to_string().is_empty());
    }
});

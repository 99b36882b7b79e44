//! What the two processes say to each other. Nothing here depends on the size of a pointer.
//!
//! A message is a kind, an `errno`, and a body: some 64-bit words and then some bytes.
//!
//! | Request | Words | Bytes | The body of [`DONE`] |
//! |---|---|---|---|
//! | [`HELLO`] | | | the lane's address, that of the contexts, and the [`greeting`] |
//! | [`OPEN`] | | a library's name | |
//! | [`SYMBOL`] | | a symbol's name | its address |
//! | [`BIND`] | a function's address | a plan | a key for [`CALL`] |
//! | [`CALL`] | a key | the arguments | the result |
//! | [`PROXY`] | a number for [`CALLBACK`] | a plan | a function's address |
//! | [`READ`] | an address, a length | | those bytes |
//! | [`WRITE`] | an address | the bytes | |
//! | [`MAP`] | an offset in the shared file, a length | | the address |
//! | [`UNMAP`] | an address | | |
//! | [`THREAD`] | a new lane's offset | | its address |
//! | [`EXIT`] | | | none comes |
//! | [`CALLBACK`], from the helper | a number | the arguments | the result |
//! | [`KNOCK`], from the helper | | | a new lane's offset |
//!
//! Either side may make requests of its own before it answers.

use thunkit_abi::{Plan, Shape};

use crate::{Convention, Error, Target};

pub const DONE: u32 = 1;
/// Its word says which error it is, and its bytes are the message.
pub const FAILED: u32 = 2;
pub const HELLO: u32 = 3;
pub const OPEN: u32 = 4;
pub const SYMBOL: u32 = 5;
pub const BIND: u32 = 6;
pub const CALL: u32 = 7;
pub const PROXY: u32 = 8;
pub const READ: u32 = 9;
pub const WRITE: u32 = 10;
pub const MAP: u32 = 11;
pub const UNMAP: u32 = 12;
pub const THREAD: u32 = 13;
pub const EXIT: u32 = 14;
pub const CALLBACK: u32 = 15;
pub const KNOCK: u32 = 16;

/// The sole argument of a process that is to be a helper.
pub const ARGUMENT: &str = "--serve-as-thunkit-helper";
/// Its variable with the descriptors of the shared file and the lifeline.
pub const VARIABLE: &str = "THUNKIT_HELPER_FILES";

/// The shared file starts with three lanes. On this one the helper answers whatever must not wait for a call.
pub const CONTROL_LANE: u64 = 0;
/// On this one the library's own threads ask for lanes.
pub const DOOR_LANE: u64 = 1;
/// The helper's main thread serves this one.
pub const MAIN_LANE: u64 = 2;

/// How many addresses the helper sets aside to stand for the caller's contexts.
pub const CONTEXTS: usize = 1 << 24;

/// The most bytes in a message after its words.
pub const MAX_BYTES: usize = (1 << 18) - 64;

/// What a helper must say of itself.
pub fn greeting(target: Target) -> String {
    format!("thunkit {} with protocol 1 for {target}", env!("CARGO_PKG_VERSION"))
}

/// A message to send.
#[derive(Clone, Copy)]
pub struct Outgoing<'a> {
    pub kind: u32,
    pub errno: i32,
    pub words: &'a [u64],
    pub bytes: &'a [u8],
}

impl<'a> Outgoing<'a> {
    pub fn new(kind: u32, words: &'a [u64], bytes: &'a [u8]) -> Self {
        Self { kind, errno: 0, words, bytes }
    }
}

/// A private copy of a message that came.
#[derive(Clone, Copy)]
pub struct Incoming<'a> {
    pub kind: u32,
    pub errno: i32,
    pub body: &'a [u8],
}

impl<'a> Incoming<'a> {
    /// The first words and the rest, if there are that many.
    pub fn split<const N: usize>(self) -> Option<([u64; N], &'a [u8])> {
        let (words, rest) = self.body.split_at_checked(8 * N)?;
        Some((std::array::from_fn(|index| u64::from_le_bytes(words.as_chunks().0[index])), rest))
    }

    /// The error of a [`FAILED`].
    pub fn error(self) -> Option<Error> {
        let ([code], text) = self.split().filter(|(_, text)| !text.is_empty())?;
        let text = String::from_utf8_lossy(text).into_owned();
        [Error::Library, Error::Symbol, Error::Unsupported, |_| Error::Exhausted]
            .get(usize::try_from(code).ok()?)
            .map(|make| make(text))
    }
}

/// The word of a [`FAILED`].
pub fn error_code(error: &Error) -> u64 {
    match error {
        Error::Library(_) => 0,
        Error::Symbol(_) => 1,
        Error::Exhausted => 3,
        _ => 2,
    }
}

pub fn encode_plan(plan: &Plan<Vec<Shape>>) -> Vec<u8> {
    let convention = Convention::ALL.iter().take_while(|&&known| known != plan.convention).count();
    let shapes = [&plan.result].into_iter().chain(&plan.arguments).map(|shape| shape.to_bits());
    [convention as u64].into_iter().chain(shapes).flat_map(u64::to_le_bytes).collect()
}

pub fn decode_plan(bytes: &[u8]) -> Option<Plan<Vec<Shape>>> {
    let mut words = bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
    Some(Plan {
        convention: *Convention::ALL.get(words.next()? as usize)?,
        result: Shape::from_bits(words.next()?),
        arguments: words.map(Shape::from_bits).collect(),
    })
}

/// Where each argument is among the bytes of a message.
pub fn spans(plan: &Plan<Vec<Shape>>) -> Vec<std::ops::Range<usize>> {
    let place = |end: &mut usize, shape: &Shape| {
        let start = end.next_multiple_of(8);
        *end = start + shape.size() as usize;
        Some(start..*end)
    };
    plan.arguments.iter().scan(0, place).collect()
}

/// Private memory, which is on the stack if it is small.
pub struct Room {
    inline: [u8; 128],
    heap: Vec<u8>,
}

impl Room {
    #[inline]
    pub const fn new() -> Self {
        Self { inline: [0; _], heap: Vec::new() }
    }

    /// So many bytes, which are zero the first time.
    #[inline]
    pub fn take(&mut self, len: usize, align: usize) -> &mut [u8] {
        let all = if len + align <= self.inline.len() {
            &mut self.inline[..]
        } else {
            self.heap = vec![0; len + align];
            &mut self.heap[..]
        };
        let start = all.as_ptr().addr().wrapping_neg() & (align - 1);
        &mut all[start..][..len]
    }
}

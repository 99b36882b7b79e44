//! What the leaf compilers of all architectures share.

/// Where a routine's leaves are in their buffer.
pub struct Leaves {
    /// The offset of each: the entering and the leaving leaf, or an adapter's legs. One that is not needed
    /// is empty.
    pub starts: [usize; 4],
    /// The length of all.
    pub len: usize,
}

impl Leaves {
    pub(crate) fn two(leave: usize, len: usize) -> Self {
        Self { starts: [0, leave, len, len], len }
    }
}

/// Writes code into a buffer. What does not fit is only counted, so an empty buffer measures.
pub struct Encoder<'a> {
    buffer: &'a mut [u8],
    pub len: usize,
}

impl<'a> Encoder<'a> {
    pub fn new(buffer: &'a mut [u8]) -> Self {
        Self { buffer, len: 0 }
    }

    /// The address of the next byte.
    #[allow(dead_code, reason = "not every architecture has a jump that reaches the library's text")]
    pub fn here(&self) -> usize {
        self.buffer.as_ptr().addr() + self.len
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            if let Some(place) = self.buffer.get_mut(self.len) {
                *place = byte;
            }
            self.len += 1;
        }
    }
}

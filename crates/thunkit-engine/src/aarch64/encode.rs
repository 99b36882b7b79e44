//! Encodes the few instructions that leaves use, after part C of Arm's manual for the A profile.

use crate::code::Encoder;

pub const FP: u8 = 29;
pub const SP: u8 = 31;
/// Holds an offset that is too large for its instruction.
pub const FAR: u8 = 15;

/// `[base + offset]`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Memory(pub u8, pub u32);

impl Memory {
    pub fn plus(self, bytes: u32) -> Self {
        Self(self.0, self.1 + bytes)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Store = 0,
    /// Into an integer register, with zeros.
    Load = 1,
    LoadSigned = 2,
    StoreVector = 4,
    LoadVector = 5,
}

pub fn registers(first: u8, second: u8, third: u8) -> u32 {
    u32::from(first) | u32::from(second) << 5 | u32::from(third) << 16
}

impl Encoder<'_> {
    pub fn emit(&mut self, instruction: u32) {
        self.bytes(&instruction.to_le_bytes());
    }

    /// Loads or stores 1, 2, 4 or 8 bytes, or 16 of a vector register.
    pub fn access(&mut self, access: Access, size: u32, register: u8, Memory(base, offset): Memory) {
        let (log, access) = (size.ilog2(), access as u32);
        let opcode = 0x3800_0000 | (log & 3) << 30 | (access >> 2) << 26 | (access & 3 | log >> 2 << 1) << 22;
        if offset.is_multiple_of(size) && offset / size < 4096 {
            self.emit(opcode | 1 << 24 | (offset / size) << 10 | registers(register, base, 0));
        } else if offset < 256 {
            self.emit(opcode | offset << 12 | registers(register, base, 0));
        } else {
            self.constant(FAR, offset);
            self.emit(opcode | 0x0020_6800 | registers(register, base, FAR));
        }
    }

    /// Loads word `index` and the next, which must be below 64, into `first` and the next register.
    pub fn load_pair(&mut self, first: u8, base: u8, index: u16) {
        self.emit(
            0xa940_0000 | u32::from(index) << 15 | u32::from(first + 1) << 10 | registers(first, base, 0),
        );
    }

    /// Loads or stores a vector register and the next, of 4, 8 or 16 bytes each, at one of the first 64 such.
    pub fn vector_pair(&mut self, access: Access, size: u32, first: u8, Memory(base, offset): Memory) {
        let opcode = 0x2d00_0000 | (size.ilog2() - 2) << 30 | (access as u32 & 1) << 22;
        self.emit(opcode | (offset / size) << 15 | u32::from(first + 1) << 10 | registers(first, base, 0));
    }

    /// Also moves one register to another.
    pub fn address(&mut self, register: u8, Memory(base, offset): Memory) {
        if offset < 4096 {
            self.emit(0x9100_0000 | offset << 10 | registers(register, base, 0));
        } else {
            self.constant(FAR, offset);
            self.emit(0x8b20_6000 | registers(register, base, FAR));
        }
    }

    pub fn constant(&mut self, register: u8, value: u32) {
        self.emit(0x5280_0000 | (value & 0xffff) << 5 | u32::from(register));
        if value >> 16 != 0 {
            self.emit(0x72a0_0000 | value >> 16 << 5 | u32::from(register));
        }
    }

    /// Fills `to` with `len` bytes of `from`, from byte `start` on.
    pub fn extract(&mut self, to: u8, from: u8, start: u32, len: u32, is_signed: bool) {
        let opcode = if is_signed { 0x9340_0000 } else { 0xd340_0000 };
        self.emit(opcode | (8 * start) << 16 | (8 * (start + len) - 1) << 10 | registers(to, from, 0));
    }

    pub fn or_shifted(&mut self, register: u8, other: u8, bytes: u32) {
        self.emit(0xaa00_0000 | (8 * bytes) << 10 | registers(register, register, other));
    }

    /// Copies 32 bytes `count` times, through `q16` and `q17`. It changes the two addresses.
    pub fn copy_loop(&mut self, from: u8, to: u8, count: u32) {
        self.constant(FAR, count);
        self.emit(0xacc1_4410 | registers(0, from, 0)); // ldp q16, q17, [from], 32
        self.emit(0xac81_4410 | registers(0, to, 0)); // stp q16, q17, [to], 32
        self.emit(0xf100_0400 | registers(FAR, FAR, 0)); // subs
        self.emit(0x54ff_ffa1); // b.ne . - 12
    }

    pub fn bti(&mut self) {
        self.emit(0xd503_245f);
    }

    pub fn jump_to_x16(&mut self) {
        self.emit(0xd61f_0200);
    }

    pub fn ret(&mut self) {
        self.emit(0xd65f_03c0);
    }
}

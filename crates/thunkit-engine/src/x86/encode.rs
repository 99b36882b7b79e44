//! Encodes the few instructions that leaves use, after chapter 2 of Intel's manual, volume 2.
//!
//! Nearly all have one form: an opcode, a register, and a register or `[base + displacement]`.

use thunkit_abi::program::Number;

use crate::Code;
use crate::code::Encoder;

pub const RAX: u8 = 0;
pub const RCX: u8 = 1;
pub const RDX: u8 = 2;
pub const RSP: u8 = 4;
pub const RBP: u8 = 5;
pub const RSI: u8 = 6;
pub const RDI: u8 = 7;
pub const R10: u8 = 10;
pub const R11: u8 = 11;

/// `[base + displacement]`.
#[derive(Clone, Copy)]
pub struct Memory(pub u8, pub i32);

impl Memory {
    pub fn plus(self, bytes: u32) -> Self {
        Self(self.0, self.1 + bytes as i32)
    }
}

/// An instruction's mandatory prefix, the bits that it needs in a REX prefix, and its opcode.
#[derive(Clone, Copy)]
pub struct Opcode(&'static [u8], u8, &'static [u8]);

/// Without it, an instruction that has REX.W here works on a word of 4 bytes.
const HAS_REX: bool = size_of::<usize>() == 8;
const REX: u8 = 0x40;
const REX_W: u8 = 0x48;

pub const LEA: Opcode = Opcode(&[], REX_W, &[0x8d]);
pub const OR: Opcode = Opcode(&[], REX_W, &[0x0b]);
pub const ADD: Opcode = Opcode(&[], REX_W, &[0x03]);
pub const TEST: Opcode = Opcode(&[], REX_W, &[0x85]);
/// `setne`, whose only operand is the second.
pub const SET_IF_NOT_ZERO: Opcode = Opcode(&[], REX, &[0x0f, 0x95]);
pub const XORPS: Opcode = Opcode(&[], 0, &[0x0f, 0x57]);
pub const MOVQ_TO_VECTOR: Opcode = Opcode(&[0x66], REX_W, &[0x0f, 0x6e]);
pub const MOVQ_FROM_VECTOR: Opcode = Opcode(&[0x66], REX_W, &[0x0f, 0x7e]);

/// Loads 1, 2, 4 or 8 bytes into a whole register.
pub fn load(size: u32, is_signed: bool) -> Opcode {
    match (size, is_signed) {
        (1, false) => Opcode(&[], REX, &[0x0f, 0xb6]),
        (2, false) => Opcode(&[], 0, &[0x0f, 0xb7]),
        (4, false) => Opcode(&[], 0, &[0x8b]),
        (1, true) => Opcode(&[], REX_W, &[0x0f, 0xbe]),
        (2, true) => Opcode(&[], REX_W, &[0x0f, 0xbf]),
        (4, true) if HAS_REX => Opcode(&[], REX_W, &[0x63]),
        _ => Opcode(&[], REX_W, &[0x8b]),
    }
}

/// Loads or stores 16 bytes of a vector register.
pub fn movups(is_store: bool) -> Opcode {
    Opcode(&[], 0, if is_store { &[0x0f, 0x11] } else { &[0x0f, 0x10] })
}

/// Stores the low 1, 2, 4 or 8 bytes of a register.
pub fn store(size: u32) -> Opcode {
    match size {
        // Without a REX prefix, register 6 would mean `dh` and not `sil`.
        1 => Opcode(&[], REX, &[0x88]),
        2 => Opcode(&[0x66], 0, &[0x89]),
        4 => Opcode(&[], 0, &[0x89]),
        _ => Opcode(&[], REX_W, &[0x89]),
    }
}

fn x87(size: u32) -> Opcode {
    match size {
        4 => Opcode(&[], 0, &[0xd9]),
        8 => Opcode(&[], 0, &[0xdd]),
        _ => Opcode(&[], 0, &[0xdb]),
    }
}

/// Converts as C does.
pub fn convert(from: Number, to: Number) -> Opcode {
    let prefix = |float| if float == Number::Single { &[0xf3] } else { &[0xf2] };
    match (from, to) {
        (Number::Word, _) => Opcode(prefix(to), REX_W, &[0x0f, 0x2a]),
        (_, Number::Word) => Opcode(prefix(from), REX_W, &[0x0f, 0x2c]),
        _ => Opcode(prefix(from), 0, &[0x0f, 0x5a]),
    }
}

impl Encoder<'_> {
    fn opcode(&mut self, Opcode(prefix, rex, opcode): Opcode, register: u8, other: u8) {
        self.bytes(prefix);
        let rex = rex | register >> 3 << 2 | other >> 3;
        if rex != 0 && HAS_REX {
            self.bytes(&[REX | rex]);
        }
        self.bytes(opcode);
    }

    /// The ModRM byte and what follows it. EVEX scales a short displacement, so it takes a long one.
    fn operand(&mut self, register: u8, Memory(base, displacement): Memory, may_be_short: bool) {
        let (mode, len) = match displacement {
            0 if base & 7 != RBP => (0x00, 0),
            -128..=127 if may_be_short => (0x40, 1),
            _ => (0x80, 4),
        };
        self.bytes(&[mode | (register & 7) << 3 | base & 7]);
        if base & 7 == RSP {
            self.bytes(&[0x24]);
        }
        self.bytes(&displacement.to_le_bytes()[..len]);
    }

    pub fn with_memory(&mut self, opcode: Opcode, register: u8, memory: Memory) {
        self.opcode(opcode, register, memory.0);
        self.operand(register, memory, true);
    }

    pub fn with_register(&mut self, opcode: Opcode, register: u8, other: u8) {
        self.opcode(opcode, register, other);
        self.bytes(&[0xc0 | (register & 7) << 3 | other & 7]);
    }

    /// With `[base + index + displacement]`.
    pub fn with_index(
        &mut self,
        Opcode(prefix, rex, opcode): Opcode,
        register: u8,
        Memory(base, displacement): Memory,
        index: u8,
    ) {
        self.opcode(Opcode(prefix, rex | index >> 3 << 1, opcode), register, base);
        self.bytes(&[0x84 | (register & 7) << 3, (index & 7) << 3 | base & 7]);
        self.bytes(&displacement.to_le_bytes());
    }

    /// Copies a vector register of 16, 32 or 64 bytes.
    pub fn move_vector(&mut self, size: u32, to: u8, from: u8) {
        match size {
            ..=16 => return self.with_register(movups(false), to, from),
            _ => self.wide_movups(false, size, to, from),
        }
        self.bytes(&[0xc0 | (to & 7) << 3 | from & 7]);
    }

    /// VEX and EVEX hold the registers' high bits inverted.
    fn wide_movups(&mut self, is_store: bool, size: u32, register: u8, other: u8) {
        let (high_bits, opcode) = (!(register >> 3 << 7 | other >> 3 << 5), movups(is_store).2[1]);
        match size {
            32 => self.bytes(&[0xc4, high_bits & 0xe1, 0x7c, opcode]),
            _ => self.bytes(&[0x62, high_bits & 0xf1, 0x7c, 0x48, opcode]),
        }
    }

    /// Adds a small number, and sets the flags.
    pub fn add_constant(&mut self, register: u8, value: i8) {
        self.with_register(Opcode(&[], REX_W, &[0x83]), 0, register);
        self.bytes(&value.to_le_bytes());
    }

    /// Jumps to an offset in the buffer, at most 128 bytes away, if the last result was zero or was not.
    pub fn branch(&mut self, if_zero: bool, to: usize) {
        self.bytes(&[if if_zero { 0x74 } else { 0x75 }, to.wrapping_sub(self.len + 2) as u8]);
    }

    /// Loads a whole address.
    pub fn address(&mut self, register: u8, address: Code) {
        self.opcode(Opcode(&[], REX_W, &[]), 0, register);
        self.bytes(&[0xb8 | register & 7]);
        self.bytes(&address.addr().to_le_bytes());
    }

    /// `push rbp; mov rbp, rsp; sub rsp, size`.
    pub fn enter(&mut self, size: u32) {
        self.bytes(&[0x55, 0x48, 0x89, 0xe5, 0x48, 0x81, 0xec]);
        self.bytes(&size.to_le_bytes());
    }

    /// Jumps from where the buffer is: directly if that reaches, and otherwise through the next word.
    pub fn jump_to_address(&mut self, to: Code) {
        match i32::try_from(to.addr().wrapping_sub(self.here() + 5) as isize) {
            Ok(distance) => {
                self.bytes(&[0xe9]);
                self.bytes(&distance.to_le_bytes());
                self.bytes(&[0xcc; 9]);
            }
            Err(_) => {
                self.bytes(&[0xff, 0x25, 0, 0, 0, 0]);
                self.bytes(&to.addr().to_le_bytes());
            }
        }
    }

    pub fn jump_to_register(&mut self, register: u8) {
        self.with_register(Opcode(&[], REX_W, &[0xff]), 4, register);
    }

    /// Loads or stores 4, 8, 16, 32 or 64 bytes of a vector register.
    pub fn vector(&mut self, is_store: bool, size: u32, register: u8, memory: Memory) {
        let opcode = movups(is_store).2;
        match size {
            4 => return self.with_memory(Opcode(&[0xf3], 0, opcode), register, memory),
            8 => return self.with_memory(Opcode(&[0xf2], 0, opcode), register, memory),
            16 => return self.with_memory(Opcode(&[], 0, opcode), register, memory),
            _ => self.wide_movups(is_store, size, register, memory.0),
        }
        self.operand(register, memory, size == 32);
    }

    pub fn shift_left(&mut self, register: u8, bytes: u32) {
        self.with_register(Opcode(&[], REX_W, &[0xc1]), 4, register);
        self.bytes(&[8 * bytes as u8]);
    }

    pub fn shift_right(&mut self, register: u8, bytes: u32) {
        self.with_register(Opcode(&[], REX_W, &[0xc1]), 5, register);
        self.bytes(&[8 * bytes as u8]);
    }

    pub fn constant(&mut self, register: u8, value: u32) {
        self.opcode(Opcode(&[], 0, &[]), 0, register);
        self.bytes(&[0xb8 | register & 7]);
        self.bytes(&value.to_le_bytes());
    }

    /// Loads 4, 8 or 10 bytes.
    pub fn push_x87(&mut self, size: u32, memory: Memory) {
        self.with_memory(x87(size), if size == 10 { 5 } else { 0 }, memory);
    }

    pub fn pop_x87(&mut self, size: u32, memory: Memory) {
        self.with_memory(x87(size), if size == 10 { 7 } else { 3 }, memory);
    }

    /// With REX.W, which tells the Windows unwinder that this jump ends a function.
    pub fn jump(&mut self, memory: Memory) {
        self.with_memory(Opcode(&[], REX_W, &[0xff]), 4, memory);
    }

    pub fn endbr64(&mut self) {
        self.bytes(&[0xf3, 0x0f, 0x1e, 0xfa]);
    }

    pub fn rep_movsb(&mut self) {
        self.bytes(&[0xf3, 0xa4]);
    }

    pub fn vzeroupper(&mut self) {
        self.bytes(&[0xc5, 0xf8, 0x77]);
    }

    pub fn ret(&mut self) {
        self.bytes(&[0xc3]);
    }
}

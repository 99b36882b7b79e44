//! The archive's object files.

use anyhow::Result;
use object::elf::{self, RelocationType};

use super::archive::Archive;
use super::exports::{Function, Library};
use super::relocatable::{Relocatable, Section, Symbol, Use};

const BIND: &[u8] = b"__thunkit_stubs_bind";
const AVAILABLE: &[u8] = b"thunkit_stubs_available";

struct Machine {
    /// It jumps through its word, or else to the binder with the address of what follows the stub.
    stub: &'static [u8],
    word: &'static [Use],
    binder: &'static [Use],
    distance: RelocationType,
    protection: (u32, u32),
    binder_object: &'static [u8],
}

#[rustfmt::skip]
const X86_64: Machine = Machine {
    stub: &[
        0xf3, 0x0f, 0x1e, 0xfa,       // endbr64
        0x4c, 0x8b, 0x1d, 0, 0, 0, 0, // mov r11, [rip + word]
        0x4d, 0x85, 0xdb,             // test r11, r11
        0x74, 0x03,                   // jz past the next
        0x41, 0xff, 0xe3,             // jmp r11
        0x4c, 0x8d, 0x1d, 6, 0, 0, 0, // lea r11, [the end]
        0xe9, 0, 0, 0, 0,             // jmp binder
        0xcc,                         // int3
    ],
    word: &[(7, elf::R_X86_64_PC32, -4)],
    binder: &[(27, elf::R_X86_64_PLT32, -4)],
    distance: elf::R_X86_64_PC32,
    protection: (0xc000_0002, 3),
    binder_object: include_bytes!("x86_64.o"),
};

/// The word is acquired, or the function's loads could come before what another thread's `dlopen` constructed.
/// A plain branch to the binder might go through a veneer, which may change `x17`.
#[rustfmt::skip]
const AARCH64: Machine = Machine {
    stub: &[
        0x5f, 0x24, 0x03, 0xd5, // bti c
        0x10, 0x00, 0x00, 0x90, // adrp x16, word
        0x10, 0x02, 0x00, 0x91, // add x16, x16, :lo12:word
        0x10, 0xfe, 0xdf, 0xc8, // ldar x16, [x16]
        0x50, 0x00, 0x00, 0xb4, // cbz x16, past the next
        0x00, 0x02, 0x1f, 0xd6, // br x16
        0x10, 0x00, 0x00, 0x90, // adrp x16, binder
        0x10, 0x02, 0x00, 0x91, // add x16, x16, :lo12:binder
        0x51, 0x00, 0x00, 0x10, // adr x17, the end
        0x00, 0x02, 0x1f, 0xd6, // br x16
    ],
    word: &[(4, elf::R_AARCH64_ADR_PREL_PG_HI21, 0), (8, elf::R_AARCH64_ADD_ABS_LO12_NC, 0)],
    binder: &[(24, elf::R_AARCH64_ADR_PREL_PG_HI21, 0), (28, elf::R_AARCH64_ADD_ABS_LO12_NC, 0)],
    distance: elf::R_AARCH64_PREL32,
    protection: (0xc000_0000, 3),
    binder_object: include_bytes!("aarch64.o"),
};

/// The archive for a library that is to be loaded by this name.
pub fn archive(library: &Library<'_>, name: &[u8]) -> Result<Vec<u8>> {
    let machine = if library.machine == elf::EM_X86_64 { &X86_64 } else { &AARCH64 };
    let spell = |&byte: &u8| {
        if byte.is_ascii_alphanumeric() { char::from(byte).into() } else { format!("_{byte:02x}") }
    };
    let record = format!("__thunkit_stubs_of_{}", name.iter().map(spell).collect::<String>()).into_bytes();
    let blank = Relocatable {
        machine: library.machine,
        protection: machine.protection,
        is_code: true,
        content: &[],
        symbols: &[],
    };
    let word = || Symbol { name: b"", section: Section::Word, size: 0 };
    let defined = |name, size| Symbol { name, section: Section::Main, size };
    let undefined = |name| Symbol { name, section: Section::Undefined, size: 0 };
    let end = machine.stub.len() as u64;
    let word_uses = [machine.word, &[(end, machine.distance, 0)]].concat();
    let record_uses = [(end + 4, machine.distance, 4)];

    let (mut archive, mut file) = (Archive::default(), Vec::new());
    for &Function { name, version } in &library.functions {
        let to_version = u32::try_from(version.map_or(0, |_| 12 + name.len() + 1))?.to_le_bytes();
        let version = version.map_or([&b""[..]; 2], |version| [version, b"\0"]);
        let content = &[machine.stub, &[0; 8], &to_version, name, b"\0", version[0], version[1]].concat();
        let symbols = &[
            (word(), &word_uses[..]),
            (defined(name, machine.stub.len()), &[]),
            (undefined(BIND), machine.binder),
            (undefined(&record), &record_uses),
        ];
        Relocatable { content, symbols, ..blank }.write(&mut file);
        archive.add(&[name], &file)?;
    }
    let content = &[&[0; 16], name, b"\0"].concat();
    let symbols = &[(word(), &[][..]), (defined(&record, content.len()), &[])];
    Relocatable { is_code: false, content, symbols, ..blank }.write(&mut file);
    archive.add(&[&record], &file)?;
    archive.add(&[BIND, AVAILABLE], machine.binder_object)?;
    archive.finish()
}

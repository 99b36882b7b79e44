//! The archive's object files.

use anyhow::Result;
use object::elf::{self, RelocationType};
use object::write::{Object, Relocation, SectionId, Symbol, SymbolId, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, RelocationFlags, SectionKind, SymbolFlags, SymbolKind,
    SymbolScope,
};

use super::archive::Archive;
use super::exports::{Function, Library};

const BIND: &[u8] = b"__thunkit_stubs_bind";
const AVAILABLE: &[u8] = b"thunkit_stubs_available";

/// A place in a stub that the linker fills in, with its addend.
type Use = (u64, RelocationType, i64);

struct Machine {
    /// It jumps through its word, or else to the binder with the address of what follows the stub.
    stub: &'static [u8],
    word: &'static [Use],
    binder: &'static [Use],
    distance: RelocationType,
    /// The property that says that the code suits the processor's checks on jumps and returns.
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

/// A plain branch to the binder might go through a veneer, which may change `x17`.
#[rustfmt::skip]
const AARCH64: Machine = Machine {
    stub: &[
        0x5f, 0x24, 0x03, 0xd5, // bti c
        0x10, 0x00, 0x00, 0x90, // adrp x16, word
        0x10, 0x02, 0x40, 0xf9, // ldr x16, [x16, :lo12:word]
        0x50, 0x00, 0x00, 0xb4, // cbz x16, past the next
        0x00, 0x02, 0x1f, 0xd6, // br x16
        0x10, 0x00, 0x00, 0x90, // adrp x16, binder
        0x10, 0x02, 0x00, 0x91, // add x16, x16, :lo12:binder
        0x51, 0x00, 0x00, 0x10, // adr x17, the end
        0x00, 0x02, 0x1f, 0xd6, // br x16
    ],
    word: &[(4, elf::R_AARCH64_ADR_PREL_PG_HI21, 0), (8, elf::R_AARCH64_LDST64_ABS_LO12_NC, 0)],
    binder: &[(20, elf::R_AARCH64_ADR_PREL_PG_HI21, 0), (24, elf::R_AARCH64_ADD_ABS_LO12_NC, 0)],
    distance: elf::R_AARCH64_PREL32,
    protection: (0xc000_0000, 3),
    binder_object: include_bytes!("aarch64.o"),
};

/// An object file that leaves the stack non-executable, and whose symbols are all hidden.
struct Member(Object<'static>);

impl Member {
    fn new(architecture: Architecture, machine: &Machine) -> Self {
        let mut member = Self(Object::new(BinaryFormat::Elf, architecture, Endianness::Little));
        member.section(".note.GNU-stack", SectionKind::Other);
        let (property, features) = machine.protection;
        member.0.add_elf_gnu_property_u32(elf::GnuPropertyType(property), features);
        member
    }

    fn section(&mut self, name: &str, kind: SectionKind) -> SectionId {
        self.0.add_section(Vec::new(), name.into(), kind)
    }

    /// A symbol at the start of a section, or of another member.
    fn symbol(&mut self, name: &[u8], kind: SymbolKind, place: Option<(SectionId, usize)>) -> SymbolId {
        self.0.add_symbol(Symbol {
            name: name.into(),
            value: 0,
            size: place.map_or(0, |it| it.1 as u64),
            kind,
            scope: SymbolScope::Linkage,
            // Two archives may be for one library.
            weak: kind == SymbolKind::Data && place.is_some(),
            section: place.map_or(SymbolSection::Undefined, |it| SymbolSection::Section(it.0)),
            flags: SymbolFlags::None,
        })
    }

    fn relocate(&mut self, section: SectionId, symbol: SymbolId, uses: &[Use]) -> Result<()> {
        for &(offset, r_type, addend) in uses {
            self.0.add_relocation(
                section,
                Relocation { offset, symbol, addend, flags: RelocationFlags::Elf { r_type } },
            )?;
        }
        Ok(())
    }

    fn of_library(mut self, symbol: &[u8], name: &[u8]) -> Result<Vec<u8>> {
        let (data, record) = (self.section(".data", SectionKind::Data), [&[0; 16], name, b"\0"].concat());
        self.symbol(symbol, SymbolKind::Data, Some((data, record.len())));
        self.0.set_section_data(data, record, 8);
        Ok(self.0.write()?)
    }

    fn of_function(mut self, machine: &Machine, library: &[u8], function: &Function<'_>) -> Result<Vec<u8>> {
        let text = self.section(".text", SectionKind::Text);
        let word = self.section(".bss", SectionKind::UninitializedData);
        self.0.append_section_bss(word, 8, 8);
        let to_version = function.version.map_or(0, |_| 12 + function.name.len() + 1);
        let mut code = [machine.stub, &[0; 8], &u32::try_from(to_version)?.to_le_bytes()].concat();
        for text in [function.name].into_iter().chain(function.version) {
            code.extend(text);
            code.push(0);
        }
        self.0.set_section_data(text, code, 16);

        let (word, end) = (self.0.section_symbol(word), machine.stub.len() as u64);
        self.symbol(function.name, SymbolKind::Text, Some((text, machine.stub.len())));
        let binder = self.symbol(BIND, SymbolKind::Text, None);
        let library = self.symbol(library, SymbolKind::Data, None);
        self.relocate(text, word, machine.word)?;
        self.relocate(text, binder, machine.binder)?;
        self.relocate(text, word, &[(end, machine.distance, 0)])?;
        self.relocate(text, library, &[(end + 4, machine.distance, 4)])?;
        Ok(self.0.write()?)
    }
}

/// The archive for a library that is to be loaded by this name.
pub fn archive(library: &Library<'_>, name: &[u8]) -> Result<Vec<u8>> {
    let machine = if library.architecture == Architecture::X86_64 { &X86_64 } else { &AARCH64 };
    let member = || Member::new(library.architecture, machine);
    let spell = |&byte: &u8| {
        if byte.is_ascii_alphanumeric() { char::from(byte).into() } else { format!("_{byte:02x}") }
    };
    let symbol = format!("__thunkit_stubs_of_{}", name.iter().map(spell).collect::<String>()).into_bytes();

    let mut archive = Archive::default();
    for function in &library.functions {
        archive.add(&[function.name], &member().of_function(machine, &symbol, function)?)?;
    }
    archive.add(&[&symbol], &member().of_library(&symbol, name)?)?;
    archive.add(&[BIND, AVAILABLE], machine.binder_object)?;
    archive.finish()
}

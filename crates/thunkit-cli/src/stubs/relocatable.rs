//! A small ELF object file, after the System V ABI's "Object Files". There are thousands to write, and a general
//! writer takes five times as long over them.

use object::elf::{self, RelocationType};

/// The sections that a symbol can be at the start of, by their indices.
#[derive(Clone, Copy)]
pub enum Section {
    /// It is in another file.
    Undefined = 0,
    /// The code or the data.
    Main = 1,
    /// One word of zeros, if the content is code.
    Word = 2,
}

/// All are hidden.
pub struct Symbol<'a> {
    pub name: &'a [u8],
    pub section: Section,
    pub size: usize,
}

/// A place in the content, what the linker is to put there, and the addend.
pub type Use = (u64, RelocationType, i64);

pub struct Relocatable<'a> {
    pub machine: elf::Machine,
    /// The property that says that the code suits the processor's checks on jumps and returns.
    pub protection: (u32, u32),
    pub is_code: bool,
    pub content: &'a [u8],
    /// Each with its uses. The first has no name, and is the word.
    pub symbols: &'a [(Symbol<'a>, &'a [Use])],
}

/// Appends integers, each in its own size.
macro_rules! put {
    ($out:expr; $($number:expr),*) => {
        $($out.extend_from_slice(&$number.to_le_bytes());)*
    };
}

/// The one string table starts with these. `.note.GNU-stack` leaves the stack non-executable.
const NAMES: &str = "\0.rela.text\0.data\0.bss\0.note.GNU-stack\0.note.gnu.property\0.symtab\0.strtab\0";
const HEADER_LEN: u16 = 64;
const SECTIONS: u16 = 8;
const SYMBOL_TABLE: u32 = 6;
const ENTRY_LEN: u64 = 24;

impl Relocatable<'_> {
    /// Replaces the content of `out` with the file.
    pub fn write(&self, out: &mut Vec<u8>) {
        out.clear();
        out.resize(usize::from(HEADER_LEN * (1 + SECTIONS)), 0);
        let mut part = |write: &dyn Fn(&mut Vec<u8>)| {
            out.resize(out.len().next_multiple_of(8), 0);
            let start = out.len();
            write(out);
            (start as u64, (out.len() - start) as u64)
        };
        let content = part(&|out| out.extend_from_slice(self.content));
        let relocations = part(&|out| {
            for (symbol, (_, uses)) in (1_u32..).zip(self.symbols) {
                for (offset, kind, addend) in *uses {
                    put!(out; offset, kind.0, symbol, addend);
                }
            }
        });
        let (property, features) = self.protection;
        let note = part(&|out| {
            put!(out; 4_u32, 16_u32, elf::NT_GNU_PROPERTY_TYPE_0.0, u32::from_le_bytes(*b"GNU\0"));
            put!(out; property, 4_u32, features, 0_u32);
        });
        let symbols = part(&|out| self.write_symbols(out));
        let names = part(&|out| {
            out.extend_from_slice(NAMES.as_bytes());
            for (symbol, _) in self.symbols {
                out.extend_from_slice(symbol.name);
                out.push(0);
            }
        });

        let (read, write, run) = (elf::SHF_ALLOC.0, elf::SHF_WRITE.0, elf::SHF_EXECINSTR.0);
        let (name, access, word) = if self.is_code { (".text", run, 8) } else { (".data", write, 0) };
        let mut head = Vec::with_capacity(usize::from(HEADER_LEN * (1 + SECTIONS)));
        head.extend_from_slice(b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0");
        put!(head; elf::ET_REL.0, self.machine.0, 1_u32, 0_u64, 0_u64, u64::from(HEADER_LEN), 0_u32);
        put!(head; HEADER_LEN, 0_u16, 0_u16, HEADER_LEN, SECTIONS, SECTIONS - 1);
        // The name, type, flags and place; the section that it refers to and one more number; the alignment.
        for (name, kind, flags, (offset, size), (link, info), align) in [
            ("", elf::SHT_NULL, 0, (0, 0), (0, 0_u32), 0_u64),
            (name, elf::SHT_PROGBITS, read | access, content, (0, 0), 16),
            (".bss", elf::SHT_NOBITS, read | write, (content.0, word), (0, 0), 8),
            (".rela.text", elf::SHT_RELA, elf::SHF_INFO_LINK.0, relocations, (SYMBOL_TABLE, 1), 8),
            (".note.GNU-stack", elf::SHT_PROGBITS, 0, (note.0, 0), (0, 0), 1),
            (".note.gnu.property", elf::SHT_NOTE, read, note, (0, 0), 8),
            (".symtab", elf::SHT_SYMTAB, 0, symbols, (SYMBOL_TABLE + 1, 2), 8),
            (".strtab", elf::SHT_STRTAB, 0, names, (0, 0), 1),
        ] {
            let name = NAMES.find(name).expect("every name is listed") as u32;
            let entry = if link == 0 { 0 } else { ENTRY_LEN };
            put!(head; name, kind.0, flags, 0_u64, offset, size, link, info, align, entry);
        }
        out[..head.len()].copy_from_slice(&head);
    }

    fn write_symbols(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&[0; ENTRY_LEN as usize]);
        let mut name = NAMES.len();
        for (symbol, _) in self.symbols {
            let (binding, kind, visibility) = match symbol.section {
                Section::Word => (elf::STB_LOCAL, elf::STT_SECTION, elf::STV_DEFAULT),
                Section::Undefined => (elf::STB_GLOBAL, elf::STT_NOTYPE, elf::STV_HIDDEN),
                Section::Main if self.is_code => (elf::STB_GLOBAL, elf::STT_FUNC, elf::STV_HIDDEN),
                // Two archives may be for one library.
                Section::Main => (elf::STB_WEAK, elf::STT_OBJECT, elf::STV_HIDDEN),
            };
            put!(out; name as u32, binding.0 << 4 | kind.0, visibility.0, symbol.section as u16);
            put!(out; 0_u64, symbol.size as u64);
            name += symbol.name.len() + 1;
        }
    }
}

//! What a shared library offers to a program that links with it.

use anyhow::{Context, Result, bail, ensure};
use object::elf::{self, FileHeader64};
use object::read::elf::{Dyn, FileHeader, SectionHeader, Sym};
use object::{LittleEndian, SectionIndex};

/// What the binder calls. A stub for one of these would call itself.
const NEEDED: [&str; 9] = [
    "__errno_location",
    "__x86_get_cpuid_feature_leaf",
    "abort",
    "dlerror",
    "dlopen",
    "dlsym",
    "dlvsym",
    "dprintf",
    "thunkit_stubs_missing",
];

pub struct Function<'a> {
    pub name: &'a [u8],
    /// The one that a link would pick.
    pub version: Option<&'a [u8]>,
}

pub struct Library<'a> {
    pub machine: elf::Machine,
    pub soname: Option<&'a [u8]>,
    pub functions: Vec<Function<'a>>,
    pub data: Vec<&'a [u8]>,
    /// Those of [`NEEDED`] that it has.
    pub needed: Vec<&'a [u8]>,
}

/// Says what a file is, if it is not ELF of 64 bits and little-endian.
fn check_kind(bytes: &[u8]) -> Result<()> {
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(4096)]);
    match bytes {
        [0x7f, b'E', b'L', b'F', 2, 1, ..] => Ok(()),
        [0x7f, b'E', b'L', b'F', _, _, ..] => {
            bail!("it is 32-bit or big-endian, and stubs are for x86-64 and AArch64")
        }
        [] => bail!("it is empty"),
        [b'M', b'Z', ..] => bail!("it is a Windows file, whose linkers have delay loading of their own"),
        _ if start.starts_with("!<arch>") || start.starts_with("!<thin>") => {
            bail!("it is a static archive, not a shared library")
        }
        _ if start.contains("GROUP") || start.contains("INPUT") => {
            bail!("it is a linker script; give the shared library that it names")
        }
        _ => bail!("it is not an ELF file"),
    }
}

pub fn read(bytes: &[u8]) -> Result<Library<'_>> {
    check_kind(bytes)?;
    read_elf(bytes).map_err(|error| match error.is::<object::Error>() {
        true => error.context("it is damaged or cut short"),
        false => error,
    })
}

fn read_elf(bytes: &[u8]) -> Result<Library<'_>> {
    let (header, endian) = (FileHeader64::<LittleEndian>::parse(bytes)?, LittleEndian);
    let machine = header.e_machine(endian);
    ensure!(
        [elf::EM_X86_64, elf::EM_AARCH64].contains(&machine),
        "it is for another processor ({machine:?}), and stubs are for x86-64 and AArch64"
    );
    ensure!(header.e_type(endian) != elf::ET_REL, "it is an object file, not a shared library");
    ensure!(header.e_type(endian) == elf::ET_DYN, "it is a program, not a shared library");
    let sections = header.sections(endian, bytes)?;
    let (dynamic, names) =
        sections.dynamic(endian, bytes)?.context("it has no dynamic section, or no section headers")?;
    let names = sections.strings(endian, bytes, names)?;
    let mut library =
        Library { machine, soname: None, functions: Vec::new(), data: Vec::new(), needed: Vec::new() };
    for entry in dynamic {
        match entry.d_tag(endian) {
            elf::DT_SONAME => library.soname = Some(entry.string(endian, names)?),
            elf::DT_FLAGS_1 if entry.d_val(endian) & elf::DF_1_PIE.0 != 0 => {
                bail!("it is a program, not a shared library")
            }
            _ => {}
        }
    }

    let versions = sections.versions(endian, bytes)?.unwrap_or_default();
    let symbols = sections.symbols(endian, bytes, elf::SHT_DYNSYM)?;
    for (index, symbol) in symbols.enumerate() {
        let (name, version) = (symbols.symbol_name(endian, symbol)?, versions.version_index(endian, index));
        if symbol.is_undefined(endian) || symbol.is_local() || version.is_hidden() || name.is_empty() {
            continue;
        }
        let version = versions.version(version.index())?.map(|version| version.name());
        let is_code = |section: SectionIndex| {
            sections.section(section).is_ok_and(|it| it.sh_flags(endian).contains(elf::SHF_EXECINSTR))
        };
        // Assembly often gives its functions no type.
        let is_function = match symbol.st_type() {
            elf::STT_FUNC | elf::STT_GNU_IFUNC => true,
            elf::STT_NOTYPE => symbols.symbol_section(endian, symbol, index)?.is_some_and(is_code),
            _ => false,
        };
        match name {
            // Every file has its own, and a version's name is no symbol to link with.
            b"_init" | b"_fini" | b"_end" | b"_edata" | b"__bss_start" => {}
            _ if version == Some(name) && !is_function => {}
            _ if NEEDED.iter().any(|needed| needed.as_bytes() == name) => library.needed.push(name),
            _ if is_function => library.functions.push(Function { name, version }),
            _ => library.data.push(name),
        }
    }
    ensure!(!library.functions.is_empty(), "it exports no function");
    Ok(library)
}

//! What linking asks of Linux.

use std::fs::{File, Metadata, OpenOptions};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::LazyLock;

use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, Sym};
use object::{NativeEndian, ReadCache, ReadRef, StringTable, elf};

#[cfg(target_pointer_width = "64")]
type Header = elf::FileHeader64<NativeEndian>;
#[cfg(target_pointer_width = "32")]
type Header = elf::FileHeader32<NativeEndian>;

fn membarrier(command: libc::c_int) -> bool {
    // SAFETY: it takes no pointer.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

pub fn has_barrier() -> bool {
    static IS_REGISTERED: LazyLock<bool> =
        LazyLock::new(|| membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED));
    *IS_REGISTERED
}

/// Makes every thread of the process pass a memory barrier, and says whether that worked.
pub fn barrier() -> bool {
    has_barrier() && membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED)
}

/// Differs if a file was replaced or written, even by a tool that puts its time back.
pub fn identity(file: &Metadata) -> u64 {
    file.ino().rotate_left(32) ^ file.ctime() as u64 ^ (file.ctime_nsec() as u64) << 16
}

pub fn private_file() -> OpenOptions {
    OpenOptions::new().mode(0o700).clone()
}

/// A copy is removed as soon as it is loaded, so none is left.
pub fn sweep(_path: &Path) {}

/// Visits a library's exports, and gives the bytes that it maps. `None` if it is not a whole library.
///
/// Linkers put the section headers last, so a file that is cut short, or is still zeros there, lacks them.
#[allow(clippy::useless_conversion, reason = "a word may have 32 bits")]
pub fn inspect(file: &ReadCache<&File>, mut export: impl FnMut(&[u8])) -> Option<usize> {
    let (header, endian) = (Header::parse(file).ok()?, NativeEndian);
    (header.e_type(endian) == elf::ET_DYN).then_some(())?;
    // SAFETY: it only reads what the kernel gave the process.
    let page = u64::from(unsafe { libc::getauxval(libc::AT_PAGESZ) });
    let mut size = 0_u64;
    for segment in header.program_headers(endian, file).ok()? {
        let (offset, len) = segment.file_range(endian);
        if segment.p_type(endian) == elf::PT_LOAD {
            (len == 0 || offset.checked_add(len)? <= file.len().ok()?).then_some(())?;
            let bytes =
                (u64::from(segment.p_vaddr(endian)) % page).checked_add(segment.p_memsz(endian).into())?;
            size = size.checked_add(bytes.checked_next_multiple_of(page)?)?;
        }
    }
    let sections = header.section_headers(endian, file).ok()?;
    (sections.last()?.sh_type(endian) != elf::SHT_NULL).then_some(())?;
    let symbols = sections.iter().find(|section| section.sh_type(endian) == elf::SHT_DYNSYM)?;
    let names = sections.get(symbols.sh_link(endian) as usize)?.data(endian, file).ok()?;
    let names: StringTable<'_> = StringTable::new(names);
    for symbol in symbols.data_as_array::<<Header as FileHeader>::Sym, _>(endian, file).ok()? {
        if !symbol.is_undefined(endian) {
            export(symbol.name(endian, names).ok()?);
        }
    }
    size.try_into().ok()
}

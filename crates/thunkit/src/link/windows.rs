//! What linking asks of Windows.

use std::fs::{self, File, Metadata, OpenOptions};
use std::os::windows::fs::MetadataExt;
use std::path::Path;

use object::read::pe::{ImageNtHeaders, ImageOptionalHeader, PeFile64};
use object::{ReadCache, ReadRef};

#[link(name = "kernel32")]
unsafe extern "system" {
    safe fn FlushProcessWriteBuffers();
}

pub fn has_barrier() -> bool {
    true
}

/// Makes every thread of the process pass a memory barrier, and says whether that worked.
pub fn barrier() -> bool {
    FlushProcessWriteBuffers();
    true
}

/// Differs if a file was replaced.
pub fn identity(file: &Metadata) -> u64 {
    file.creation_time()
}

pub fn private_file() -> OpenOptions {
    OpenOptions::new()
}

/// Removes the copies that earlier runs left. One that is loaded cannot be removed, and one that is about to
/// be is young.
pub fn sweep(path: &Path) {
    let prefix = super::file::copy_prefix(path);
    let folders = path.parent().map(Path::to_owned).into_iter().chain([std::env::temp_dir()]);
    for file in folders.flat_map(fs::read_dir).flatten().flatten() {
        let age = || file.metadata().ok()?.modified().ok()?.elapsed().ok();
        if file.file_name().as_encoded_bytes().starts_with(prefix.as_encoded_bytes())
            && age().is_some_and(|age| age.as_secs() >= 10)
        {
            let _ = fs::remove_file(file.path());
        }
    }
}

/// Visits a library's exports, and gives the bytes that it maps. `None` if it is not a whole library.
pub fn inspect(file: &ReadCache<&File>, mut export: impl FnMut(&[u8])) -> Option<usize> {
    let image = PeFile64::parse(file).ok()?;
    for section in image.section_table().iter() {
        let (offset, len) = section.pe_file_range();
        (u64::from(offset) + u64::from(len) <= file.len().ok()?).then_some(())?;
    }
    if let Some(table) = image.export_table().ok()? {
        for (pointer, _) in table.name_iter() {
            export(table.name_from_pointer(pointer).ok()?);
        }
    }
    Some(image.nt_headers().optional_header().size_of_image() as usize)
}

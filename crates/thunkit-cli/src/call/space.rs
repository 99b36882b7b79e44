//! The address space that the callee runs in: this process's, or a helper's.

use std::sync::OnceLock;
use std::{ptr, slice};

use anyhow::Result;
use thunkit::{Library, Target, Value};

pub trait Space: Sync + Send {
    fn target(&self) -> Target;

    /// The end of at least `len` zeroed bytes that last until the process ends: here, and for the callee.
    /// A forbidden page follows them.
    fn map_before_guard(&self, len: usize) -> Result<(*mut u8, u64)>;

    fn read(&self, address: u64, to: &mut [u8]) -> Result<()>;

    /// A string whose characters have `unit` bytes, without its terminator.
    fn text(&self, address: u64, unit: usize) -> Result<Vec<u8>>;
}

pub trait Symbols {
    /// The callee's address for a symbol.
    fn address(&self, name: &str) -> Result<u64>;
}

pub static SPACE: OnceLock<Box<dyn Space>> = OnceLock::new();

/// This process's, unless another was set first.
pub fn get() -> &'static dyn Space {
    &**SPACE.get_or_init(|| Box::new(Own))
}

/// A pointer of the callee's, which may be wider than ours.
pub fn pointer(address: u64) -> Value {
    Value::Bytes(address.to_le_bytes()[..get().target().pointer_size() as usize].into())
}

pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte))
}

/// [`Space::text`], a character at a time.
pub fn text_by_reading(space: &impl Space, address: u64, unit: usize) -> Result<Vec<u8>> {
    let (mut text, character) = (Vec::new(), &mut [0; 4][..unit]);
    loop {
        space.read(address.wrapping_add(text.len() as u64), character)?;
        if little_endian(character) == 0 {
            return Ok(text);
        }
        text.extend_from_slice(character);
    }
}

struct Own;

impl Space for Own {
    fn target(&self) -> Target {
        Target::HOST
    }

    fn map_before_guard(&self, len: usize) -> Result<(*mut u8, u64)> {
        Ok(super::system::map_before_guard(len).map(|end| (end, end.expose_provenance() as u64))?)
    }

    fn read(&self, address: u64, to: &mut [u8]) -> Result<()> {
        // SAFETY: the declaration says that the bytes are there. If they are not, the crash is reported.
        to.copy_from_slice(unsafe {
            slice::from_raw_parts(ptr::with_exposed_provenance(address as usize), to.len())
        });
        Ok(())
    }

    fn text(&self, address: u64, unit: usize) -> Result<Vec<u8>> {
        text_by_reading(self, address, unit)
    }
}

impl Symbols for Library {
    fn address(&self, name: &str) -> Result<u64> {
        Ok(self.symbol(name)?.expose_provenance() as u64)
    }
}

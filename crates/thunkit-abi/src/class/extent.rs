//! Places the bases and fields of a class. It is all `const`, so that rustc can write adjustor thunks.

use super::Abi;

/// What it takes to place something in a class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    /// `sizeof`.
    pub size: u64,
    /// `alignof`.
    pub align: u64,
    /// The bytes that it takes as a base: none if it is empty, and maybe not its padding.
    pub size_as_base: u64,
    /// It starts with a table pointer.
    pub is_dynamic: bool,
}

impl Extent {
    /// That of a C type.
    pub const fn plain(size: u64, align: u64) -> Self {
        Self { size, align, size_as_base: size, is_dynamic: false }
    }

    /// That of a Rust type.
    pub const fn of<T>() -> Self {
        Self::plain(size_of::<T>() as u64, align_of::<T>() as u64)
    }
}

/// A class whose bases and fields have no places yet.
#[derive(Clone, Copy, Debug)]
pub struct Unplaced<'a> {
    /// The rules.
    pub abi: Abi,
    /// The size of a table pointer.
    pub pointer_size: u64,
    /// It declares something virtual.
    pub has_virtuals: bool,
    /// It has a constructor, a private field or something else that C lacks.
    pub is_beyond_c: bool,
    /// Its direct bases.
    pub bases: &'a [Extent],
    /// Its fields.
    pub fields: &'a [Extent],
}

const fn max(one: u64, other: u64) -> u64 {
    if one > other { one } else { other }
}

impl Unplaced<'_> {
    /// The base that shares the class's table pointer.
    pub const fn primary(&self) -> Option<usize> {
        let mut index = 0;
        while index < self.bases.len() {
            if self.bases[index].is_dynamic {
                return Some(index);
            }
            index += 1;
        }
        None
    }

    /// When a base or a field is placed: in round 0, 1 or 2.
    const fn round(&self, index: usize) -> u8 {
        match (self.abi, self.primary()) {
            _ if index >= self.bases.len() => 2,
            (Abi::Itanium, Some(primary)) if primary == index => 0,
            (Abi::Microsoft, _) if self.bases[index].is_dynamic => 0,
            _ => 1,
        }
    }

    const fn part(&self, index: usize) -> Extent {
        if index < self.bases.len() { self.bases[index] } else { self.fields[index - self.bases.len()] }
    }

    /// Stores the offsets of the bases and then of the fields, and gives the class's own extent.
    pub const fn place(&self, offsets: &mut [u64]) -> Extent {
        let (count, is_microsoft) =
            (self.bases.len() + self.fields.len(), matches!(self.abi, Abi::Microsoft));
        let has_own_pointer = self.has_virtuals && self.primary().is_none();
        let (mut align, mut index) = (if has_own_pointer { self.pointer_size } else { 1 }, 0);
        while index < count {
            align = max(align, self.part(index).align);
            index += 1;
        }
        // Microsoft's table pointer is put in last, and moves the rest by a multiple of the alignment.
        let mut end = match has_own_pointer {
            true if is_microsoft => align,
            true => self.pointer_size,
            false => 0,
        };
        let mut step = 0;
        while step < 3 * count {
            let (index, part) = (step % count, self.part(step % count));
            if self.round(index) as usize == step / count {
                let size = if index < self.bases.len() { part.size_as_base } else { part.size };
                if size == 0 && index < self.bases.len() && !is_microsoft {
                    offsets[index] = 0;
                } else {
                    offsets[index] = end.next_multiple_of(part.align);
                    end = offsets[index] + size;
                }
            }
            step += 1;
        }
        let is_dynamic = self.has_virtuals || self.primary().is_some();
        // In the Itanium ABI a derived class may use the padding, unless the base could be C's.
        let keeps_padding = is_microsoft || !(self.is_beyond_c || is_dynamic || !self.bases.is_empty());
        Extent {
            size: max(end, 1).next_multiple_of(align),
            align,
            size_as_base: if keeps_padding { end.next_multiple_of(align) } else { end },
            is_dynamic,
        }
    }
}

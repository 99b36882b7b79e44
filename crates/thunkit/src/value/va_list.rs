//! `va_list`: reading one that C made, and making one for C.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::{ptr, slice};

use thunkit_abi::Role;

use super::Value;
use super::read::little_endian;
use crate::{Convention, Error, Kind, Type, ValueError};

/// Variadic arguments that are yet to be read. A callback gets one, and it can be passed on to `vprintf`.
///
/// It refers to memory that it does not own: that of a callback's caller, or of a [`VaListBuffer`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VaList {
    convention: Convention,
    state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// The list is passed by value.
    Words([usize; WORDS]),
    /// The list is an array, so it is passed as this address. Copies of it advance together.
    At(*mut u8),
}

const WORD: usize = size_of::<usize>();
/// The most words of a list that is passed by value here.
const WORDS: usize = if cfg!(target_arch = "aarch64") { 4 } else { 1 };

impl VaList {
    /// The list that C's `va_list` at this address holds.
    ///
    /// # Safety
    /// There is such a `va_list` there, and the convention is one of this target's.
    pub unsafe fn from_c(convention: Convention, list: *mut c_void) -> Self {
        // SAFETY: as the caller promises.
        let words = || unsafe { list.cast::<[usize; WORDS]>().read_unaligned() };
        let state = if convention.va_list_size() == WORD * WORDS {
            State::Words(words())
        } else {
            State::At(list.cast())
        };
        Self { convention, state }
    }

    pub(super) fn from_parameter(ty: &Type, bytes: &[u8]) -> Option<Self> {
        let (convention, word) =
            (ty.va_list_convention()?, |index: usize| little_endian(&bytes[WORD * index..][..WORD]) as usize);
        let state = match ty.kind() {
            Kind::Pointer(_) => State::At(ptr::with_exposed_provenance_mut(word(0))),
            _ => (bytes.len() == WORD * WORDS).then(|| State::Words(std::array::from_fn(word)))?,
        };
        Some(Self { convention, state })
    }

    pub(super) fn to_parameter(self, ty: &Type, bytes: &mut [u8]) -> Option<()> {
        let words: &[usize] = match &self.state {
            State::Words(words) => words,
            State::At(list) => &[list.expose_provenance()],
        };
        (ty.va_list_convention() == Some(self.convention) && bytes.len() == size_of_val(words)).then(|| {
            bytes
                .chunks_mut(WORD)
                .zip(words)
                .for_each(|(bytes, word)| bytes.copy_from_slice(&word.to_le_bytes()));
        })
    }

    /// Reads the next argument, as C's `va_arg` does.
    ///
    /// # Safety
    /// The list's memory is still there, and its next argument has this type. C passes a `float` as a
    /// `double`, and a smaller integer as an `int`.
    pub unsafe fn next(&mut self, ty: &Type) -> Value {
        let mut bytes = vec![0; ty.size() as usize];
        // SAFETY: as the caller promises, and the bytes have the type's size.
        unsafe {
            match &mut self.state {
                State::Words(word) => {
                    Self::next_raw(self.convention, ptr::from_mut(word).cast(), ty, bytes.as_mut_ptr().cast())
                }
                State::At(list) => {
                    Self::next_raw(self.convention, list.cast(), ty, bytes.as_mut_ptr().cast())
                }
            }
        }
        Value::decode(ty, &bytes)
    }

    /// Copies the next argument of C's `va_list` at `list` to `to`.
    ///
    /// # Safety
    /// As for [`Self::next`], and `to` has room for the type.
    pub unsafe fn next_raw(convention: Convention, list: *mut c_void, ty: &Type, to: *mut c_void) {
        let (mut words, len) = (thunkit_abi::VaList::default(), convention.va_list_size());
        // SAFETY: as the caller promises. The convention says where that argument's bytes are.
        unsafe {
            list.copy_to(words.as_mut_ptr().cast(), len);
            let argument = convention.va_arg(&mut words, convention.shape(ty, Role::Variadic));
            list.copy_from(words.as_ptr().cast(), len);
            for (piece, address) in argument.placement.pieces().iter().zip(argument.addresses) {
                let from = ptr::with_exposed_provenance::<c_void>(address as usize);
                if argument.placement.by_address {
                    to.copy_from(from.cast::<*const c_void>().read_unaligned(), ty.size() as usize);
                } else {
                    to.add(piece.offset as usize).copy_from(from, piece.size as usize);
                }
            }
        }
    }
}

/// The memory of a `va_list` that is made from values, for a function such as `vprintf`.
#[derive(Debug)]
pub struct VaListBuffer<'a> {
    convention: Convention,
    /// The list, then its arguments, then those that it holds by address.
    memory: Vec<u8>,
    /// The offset of the arguments.
    start: usize,
    /// Text is held by its address.
    values: PhantomData<&'a Value>,
}

impl<'a> VaListBuffer<'a> {
    /// Holds these values, each as its type, for functions of this convention.
    pub fn new(convention: Convention, arguments: &'a [(Type, Value)]) -> Result<Self, Error> {
        // This checks the types as a call would.
        let signature =
            crate::Signature::new::<Type>(crate::Target::HOST, <() as crate::ReprC>::c_type(), [])?;
        let signature = signature
            .with_convention(convention)?
            .variadic()
            .with_variadic_arguments(arguments.iter().map(|(ty, _)| ty.clone()))?;
        let shapes = signature.plan(thunkit_abi::Direction::Call)?.arguments;
        let align = shapes.iter().map(|shape| shape.align() as usize).fold(16, usize::max);
        let each: usize =
            shapes.iter().map(|shape| shape.size() as usize + shape.align() as usize + 16).sum();

        let mut memory = vec![0_u8; size_of::<thunkit_abi::VaList>() + 8 + align + 2 * each];
        let base = memory.as_mut_ptr().expose_provenance();
        let start = (base + size_of::<thunkit_abi::VaList>() + 8).next_multiple_of(align) - base;
        let (mut list, mut copies) = (convention.va_list_at((base + start) as u64), start + each);
        for (index, ((shape, parameter), (_, value))) in
            shapes.iter().zip(signature.parameters()).zip(arguments).enumerate()
        {
            let argument = convention.va_arg(&mut list, *shape);
            let mut at =
                argument.placement.pieces().first().map_or(start, |_| argument.addresses[0] as usize - base);
            if argument.placement.by_address {
                copies = (base + copies).next_multiple_of(shape.align().max(16) as usize) - base;
                memory[at..][..8].copy_from_slice(&((base + copies) as u64).to_le_bytes());
                (at, copies) = (copies, copies + shape.size() as usize);
            }
            let within =
                |error: ValueError| error.within(format_args!("argument {} of the `va_list`", index + 1));
            if !argument.placement.pieces().is_empty() {
                value.write(&parameter.ty, &mut memory[at..][..shape.size() as usize]).map_err(within)?;
            }
        }
        Ok(Self { convention, memory, start, values: PhantomData })
    }

    /// A list that starts at the first argument. It replaces any earlier one, and is valid as long as `self`.
    pub fn list(&mut self) -> VaList {
        let base = self.memory.as_mut_ptr();
        let words = self.convention.va_list_at(base.wrapping_add(self.start).expose_provenance() as u64);
        // SAFETY: the memory starts with room for an aligned list.
        unsafe {
            let list = base.add(base.align_offset(8)).cast::<u64>();
            slice::from_raw_parts_mut(list, words.len()).copy_from_slice(&words);
            VaList::from_c(self.convention, list.cast())
        }
    }
}

//! What the macros make of a class: its offsets as constants, and the rest when it is first used.

use std::cell::UnsafeCell;
use std::ffi::c_void;
use std::marker::{PhantomData, PhantomPinned};
use std::panic::RefUnwindSafe;
use std::sync::OnceLock;
use std::{any, ptr};

use thunkit_abi::class::Lineage;
use thunkit_abi::class::extent::{Extent, Unplaced};

use super::bridge::bridge;
use super::{Abi, Class, ClassBuilder, Definition, Guid, Lowered, MemberPointer, Method};
use crate::{Callback, Error, ReprC, Signature, Target, Type};

/// A C++ class that [`classes!`](super::classes) declares. Rust has only references and pointers to one.
///
/// # Safety
/// Only the macro implements it.
pub unsafe trait Interface: Sized + 'static {
    #[doc(hidden)]
    const OUTLINE: &'static Outline;

    /// Its description, for the functions that work at run time.
    ///
    /// # Panics
    /// If C++ would refuse the declaration, as when an `override` has nothing to override.
    fn class() -> &'static Class;

    /// The address, for C++.
    #[inline]
    fn as_ptr(&self) -> *mut Self {
        ptr::from_ref(self).cast_mut()
    }

    /// A base, direct or not. It does not compile unless the class has exactly one.
    #[inline]
    fn base<B: Interface>(&self) -> &B {
        // SAFETY: the base is there.
        unsafe { &*self.as_ptr().byte_add(const { Self::OUTLINE.offset_of(B::OUTLINE) }).cast() }
    }

    /// C++'s `static_cast` to a derived class.
    ///
    /// # Safety
    /// This is the base of a `D`.
    #[inline]
    unsafe fn derived<D: Interface>(&self) -> &D {
        // SAFETY: as the caller promises.
        unsafe { &*self.as_ptr().byte_sub(const { D::OUTLINE.offset_of(Self::OUTLINE) }).cast() }
    }

    /// C++'s `dynamic_cast`. An object that has no type information casts only to its bases.
    ///
    /// # Safety
    /// In Microsoft's ABI, the object has type information. COM objects often do not.
    unsafe fn dynamic_cast<D: Interface>(&self) -> Option<&D> {
        // SAFETY: as the caller promises.
        unsafe {
            super::dynamic_cast(self.as_ptr().cast(), Self::class(), D::class()).ok()?.cast::<D>().as_ref()
        }
    }
}

/// A Rust type with [`#[implement]`](super::implement), of which an [`Object`](super::Object) can be made.
///
/// # Safety
/// Only the macro implements it.
pub unsafe trait Implementation: Sized + 'static {
    #[doc(hidden)]
    const OUTLINE: &'static Outline;
    #[doc(hidden)]
    const VALUE_OFFSET: usize;

    /// Its class and its tables, which are made on first use. It fails if slots for thunks run out.
    fn definition() -> Result<&'static Definition, Error>;

    /// Gives the bases' fields their first values.
    #[doc(hidden)]
    unsafe fn initialise(object: *mut c_void);
}

/// The only field of an [`Interface`]. It cannot be made, and keeps it on one thread.
#[repr(C)]
pub struct Opaque(UnsafeCell<[u8; 0]>, PhantomData<(*mut u8, PhantomPinned)>);

impl RefUnwindSafe for Opaque {}

/// Where a base is in a Rust type's object. Each place gets its own shims, which are its adjustor thunks.
pub trait Place {
    /// The offset.
    const OFFSET: usize;
}

/// The direct base with this index of `T`'s class.
pub struct Direct<T, const INDEX: usize>(PhantomData<T>);

impl<T: Implementation, const INDEX: usize> Place for Direct<T, INDEX> {
    const OFFSET: usize = T::OUTLINE.offsets[INDEX] as usize;
}

/// The direct base with this index of the class at `P`.
pub struct Within<P, I, const INDEX: usize>(PhantomData<(P, I)>);

impl<P: Place, I: Interface, const INDEX: usize> Place for Within<P, I, INDEX> {
    const OFFSET: usize = P::OFFSET + I::OUTLINE.offsets[INDEX] as usize;
}

/// The functions that a Rust type gives to methods: the class's offset, the method's index, and the shim.
pub type Shims = Vec<(usize, &'static Class, usize, *const c_void)>;

/// A class that `T` has the methods for.
///
/// # Safety
/// The shims are those of the methods.
pub unsafe trait ImplementedBy<T>: Interface {
    /// Adds the shims of the class at `P` and of its bases.
    fn shims<P: Place>(shims: &mut Shims);

    /// Gives the fields of the class and of its bases their first values.
    ///
    /// # Safety
    /// `this` is memory for the class.
    unsafe fn initialise(this: *mut c_void);
}

/// What rustc knows of a class.
pub struct Outline {
    /// Its name in C++.
    pub name: &'static str,
    /// Its rules.
    pub abi: Abi,
    /// Its identifier in COM.
    pub guid: Option<Guid>,
    /// Its size.
    pub extent: Extent,
    /// Its direct bases.
    pub bases: &'static [&'static Outline],
    /// Those of its bases, and then of its fields.
    pub offsets: &'static [u64],
    /// It or a base has a virtual destructor.
    pub has_destructor: bool,
}

impl Outline {
    /// The rules for a class with these bases, as [`ClassBuilder::abi`] has them.
    pub const fn abi_for(bases: &[&Self], is_com: bool) -> Abi {
        match bases {
            [] if is_com => Abi::of_com(Target::HOST),
            [] => Abi::of(Target::HOST),
            [first, rest @ ..] if first.is_unknown() => Self::abi_for(rest, true),
            [first, ..] => first.abi,
        }
    }

    /// Places `N` bases and fields.
    pub const fn place<const N: usize>(
        abi: Abi,
        has_virtuals: bool,
        is_beyond_c: bool,
        bases: &[Extent],
        fields: &[Extent],
    ) -> (Extent, [u64; N]) {
        let (pointer_size, mut offsets) = (size_of::<usize>() as u64, [0; N]);
        (
            Unplaced { abi, pointer_size, has_virtuals, is_beyond_c, bases, fields }.place(&mut offsets),
            offsets,
        )
    }

    const fn is_named(&self, name: &str) -> bool {
        let (mut own, mut other) = (self.name.as_bytes(), name.as_bytes());
        while let ([a, own_rest @ ..], [b, other_rest @ ..]) = (own, other)
            && *a == *b
        {
            (own, other) = (own_rest, other_rest);
        }
        own.is_empty() && other.is_empty()
    }

    const fn is_unknown(&self) -> bool {
        matches!(self.guid, Some(Guid::UNKNOWN))
    }

    /// How often a class occurs in it, and where it first does.
    const fn find(&self, name: &str) -> (usize, usize) {
        let (mut count, mut offset, mut index) = (self.is_named(name) as usize, 0, 0);
        while index < self.bases.len() {
            let (more, inner) = self.bases[index].find(name);
            if count == 0 {
                offset = self.offsets[index] as usize + inner;
            }
            (count, index) = (count + more, index + 1);
        }
        (count, offset)
    }

    pub(super) const fn offset_of(&self, base: &Self) -> usize {
        let (count, offset) = self.find(base.name);
        assert!(count > 0, "the class does not have that base");
        assert!(
            count == 1 || base.is_unknown(),
            "the class has that base more than once; go through a base between them"
        );
        offset
    }

    /// The offset of the `IUnknown` that stands for the object.
    pub(super) const fn identity(&self) -> Option<usize> {
        let mut index = 0;
        while index < self.bases.len() {
            if let Some(inner) = self.bases[index].identity() {
                return Some(self.offsets[index] as usize + inner);
            }
            index += 1;
        }
        if self.is_unknown() { Some(0) } else { None }
    }

    fn lineage(&self, offset: u64) -> Lineage {
        let bases = self.bases.iter().zip(self.offsets).flat_map(|(base, at)| base.lineage(offset + at).0);
        Lineage([(self.name.into(), offset)].into_iter().chain(bases).collect())
    }

    /// Starts the description.
    pub fn builder(&self, is_struct: bool, bases: &[&Class]) -> ClassBuilder {
        let new = if is_struct { ClassBuilder::structure } else { ClassBuilder::class };
        let builder =
            self.guid.into_iter().fold(new(Target::HOST, self.name).abi(self.abi), ClassBuilder::guid);
        bases.iter().copied().fold(builder, ClassBuilder::base)
    }

    /// Finishes it.
    pub fn build(&self, builder: ClassBuilder) -> Class {
        let class = builder.build().unwrap_or_else(|error| panic!("{error}"));
        for method in
            class.methods().iter().filter(|method| !method.is_destructor() && !method.is_marked_override())
        {
            let member = class.own_member(method);
            let mut entries = class.tables().iter().flat_map(|table| &table.entries);
            let overrides = entries.any(|entry| entry.overriders.len() > 1 && entry.overriders[0] == member);
            assert!(!overrides, "`{member}` overrides a method of a base, so it needs `override`");
        }
        let offsets =
            class.bases().iter().map(|it| it.offset).chain(class.fields().iter().map(|it| it.offset));
        assert!(
            offsets.eq(self.offsets.iter().copied()) && class.ty().size() == self.extent.size,
            "`{}` has two layouts",
            self.name
        );
        class
    }
}

/// The type of a parameter or a result. Pointers differ by what they point to, as overloads need.
pub fn type_of<T: ReprC>() -> Type {
    let ty = T::c_type();
    let name = any::type_name::<T>();
    if ty.pointee().is_some() {
        Type::opaque(name).pointer(Target::HOST).unwrap_or(ty).named(name)
    } else {
        ty
    }
}

/// Asks whether a result points to a class: `(&Pointee::<T>::NEW).outline()` finds one of two traits.
pub struct Pointee<T>(PhantomData<T>);

impl<T> Pointee<T> {
    /// The question.
    pub const NEW: Self = Self(PhantomData);
}

/// The answer for a class.
pub trait IsClass {
    /// Its outline.
    fn outline(&self) -> Option<&'static Outline>;
}

impl<T: Interface> IsClass for Pointee<T> {
    fn outline(&self) -> Option<&'static Outline> {
        Some(T::OUTLINE)
    }
}

/// The answer for anything else.
pub trait IsNoClass {
    /// None.
    fn outline(&self) -> Option<&'static Outline> {
        None
    }
}

impl<T> IsNoClass for &Pointee<T> {}

/// Describes a method.
pub fn method(name: &str, result: Type, parameters: Vec<Type>, returned: Option<&Outline>) -> Method {
    let signature =
        Signature::new(Target::HOST, result, parameters).unwrap_or_else(|error| panic!("`{name}`: {error}"));
    let method = Method::new(signature.with_name(name, None));
    returned.into_iter().fold(method, |method, class| method.returning_lineage(class.lineage(0)))
}

/// The first value of a field, which nothing will drop.
pub fn copy<T: Copy>(value: T) -> T {
    value
}

/// An address as a function pointer.
///
/// # Safety
/// `F` is its type.
#[inline(always)]
pub unsafe fn function<F>(address: *const c_void) -> F {
    // SAFETY: as the caller promises.
    unsafe { std::mem::transmute_copy(&address) }
}

/// How Rust calls one method: as a function of the portable form.
pub struct Site(OnceLock<(MemberPointer, Option<Callback>)>);

impl Site {
    /// One that has not been used.
    #[allow(clippy::declare_interior_mutable_const, reason = "it starts a static")]
    pub const NEW: Self = Self(OnceLock::new());

    /// The function for the method with this index, and its `this`.
    ///
    /// # Safety
    /// The site is always used for that method.
    #[inline]
    pub unsafe fn resolve<I: Interface>(&self, object: &I, index: usize) -> (*const c_void, *mut c_void) {
        let (pointer, _) =
            self.0.get_or_init(|| Self::prepare(I::class(), index).unwrap_or_else(|error| panic!("{error}")));
        // SAFETY: the object is of the pointer's class.
        unsafe { pointer.resolve(object.as_ptr().cast()) }
    }

    fn prepare(class: &Class, index: usize) -> Result<(MemberPointer, Option<Callback>), Error> {
        let member = class.own_member(&class.methods()[index]);
        let (pointer, signature) = (MemberPointer::to_member(class, &member), member.method.signature());
        let (native, portable) = (Lowered::native(class.abi(), signature)?, Lowered::portable(signature)?);
        if native.agrees_with(&portable) {
            return Ok((pointer, None));
        }
        let bridge = bridge(signature, &portable, &native, pointer)?;
        Ok((MemberPointer::to_function(bridge.address(), 0), Some(bridge)))
    }
}

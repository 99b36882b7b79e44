//! What a convention needs to know of a type ([`CType`]), and what it keeps ([`Shape`]).

/// A C type with its layout, however the caller stores it.
pub trait CType: Copy {
    /// `sizeof`, and 0 for `void`.
    fn size(self) -> u64;
    /// `_Alignof`: a power of two.
    fn align(self) -> u64;
    /// The strictest alignment that a struct or a union gives a member. For any other type, its own.
    fn members_align(self) -> u64;
    /// The kind of type.
    fn form(self) -> Form;
    /// Visits the parts of an aggregate or a complex number, in the order of their declaration.
    fn members(self, visit: impl FnMut(Member<Self>));

    /// Whether the type of any field or element passes a test.
    fn any_part(self, test: fn(Self) -> bool) -> bool {
        let mut passes = false;
        self.members(|member| passes |= matches!(member, Member::Field { ty, .. } if test(ty)));
        passes
    }

    /// Whether it is a union.
    fn is_union(self) -> bool {
        false
    }

    /// Whether it is an array with no length.
    fn is_flexible(self) -> bool {
        false
    }
}

/// The kinds of type that conventions tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// `void`.
    Void,
    /// A signed integer.
    Signed,
    /// An unsigned integer, `_Bool` or a pointer.
    Unsigned,
    /// An IEEE binary float that fills its size.
    Float,
    /// The x87's 80-bit float.
    X87,
    /// A complex number, whose members are its two parts.
    Complex,
    /// A vector.
    Vector {
        /// How many lanes it has if they are floats, and otherwise 0.
        floats: u32,
    },
    /// A struct, a union or an array.
    Aggregate,
    /// An array of length 0, or a flexible member.
    EmptyArray {
        /// It is a flexible member whose elements have a size.
        is_flexible: bool,
    },
}

/// A part of a [`CType`].
#[derive(Clone, Copy, Debug)]
pub enum Member<T> {
    /// A field or an element.
    Field {
        /// Bytes from the start of the parent.
        offset: u64,
        /// Its type.
        ty: T,
    },
    /// A bit-field.
    Bits {
        /// Bits from the start of the parent.
        offset: u64,
        /// Its width in bits.
        width: u64,
        /// Compilers take one in a union for a plain integer that is just large enough.
        is_in_union: bool,
    },
}

/// The part that a value plays in a signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// An argument that the prototype names.
    Named,
    /// An argument that matches `...`.
    Variadic,
    /// An argument that may be either.
    Unprototyped,
    /// The result, of which a call stores exactly its own bytes.
    Result,
    /// The result, of which a call stores a whole word if it is a small integer.
    WidenedResult,
}

/// How an integer that is smaller than a word fills one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extension {
    /// With zeros.
    Zero,
    /// With its sign.
    Sign,
}

/// One word that says all that one convention needs to place a value.
///
/// Types that are passed alike, such as `long` and `void *`, have equal shapes and so share plans.
///
/// | Bits | Meaning |
/// |---|---|
/// | 0–15 | the class, which only the convention reads |
/// | 16–21 | log2 of the alignment |
/// | 22–23 | the extension |
/// | 24 | the result is widened |
/// | 25 | always set |
/// | 26 | the ellipsis |
/// | 32–63 | the size |
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Shape(u64);

impl Shape {
    /// Stands for `...` after a callback's named arguments. Its pointer leads to a [`crate::VaList`].
    pub const ELLIPSIS: Self = Self(3 << 25);

    #[inline]
    pub(crate) fn new(ty: impl CType, role: Role, class: [u8; 2]) -> Self {
        let extension = match ty.form() {
            Form::Unsigned if ty.size() < 8 => 1,
            Form::Signed if ty.size() < 8 => 2,
            _ => 0,
        };
        let widened = role == Role::WidenedResult && extension != 0;
        Self(
            u64::from(u16::from_le_bytes(class))
                | u64::from(ty.align().trailing_zeros().min(31)) << 16
                | extension << 22
                | u64::from(widened) << 24
                | 1 << 25
                | ty.size().min(u32::MAX.into()) << 32,
        )
    }

    /// The shape as a number, which is never 0.
    pub const fn to_bits(self) -> u64 {
        self.0
    }

    /// The shape that [`Self::to_bits`] gave `bits` for.
    pub const fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    /// The value's size in bytes.
    pub const fn size(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// The value's alignment in bytes.
    pub const fn align(self) -> u32 {
        1 << (self.0 >> 16 & 31)
    }

    /// How the value fills a word, if it is a small integer.
    pub const fn extension(self) -> Option<Extension> {
        match self.0 >> 22 & 3 {
            1 => Some(Extension::Zero),
            2 => Some(Extension::Sign),
            _ => None,
        }
    }

    pub(crate) const fn is_widened(self) -> bool {
        self.0 >> 24 & 1 != 0
    }

    pub(crate) const fn class(self) -> [u8; 2] {
        (self.0 as u16).to_le_bytes()
    }
}

//! Calling conventions. Each has one file, which is the only place that knows its rules.

mod aapcs64;
mod homogeneous;
mod i386;
mod sysv64;
mod vectorcall;
mod win64;

use crate::{CType, Cursor, Op, Place, Placement, Register, Registers, Role, Shape, VaArg, VaList};

/// The rules of one convention.
trait Rules {
    /// Its name for users to type, and its name in prose.
    const NAMES: [&str; 2];
    /// The size of a pointer, and of a place on the stack.
    const WORD: u32 = 8;
    /// The size of a `va_list`.
    const VA_LIST_SIZE: usize;
    /// The registers that a callee preserves, but for the stack's and the frame's.
    const PRESERVED: Registers;
    /// The registers in which a variadic callee may look for something.
    const VARIADIC: Registers;
    /// The class bits of a [`Shape`].
    fn classify(ty: impl CType, role: Role) -> [u8; 2];
    fn place_result(shape: Shape) -> (Placement, Cursor);
    /// Sets registers aside, if where an argument goes depends on later ones.
    fn look_ahead(_arguments: impl Iterator<Item = Shape>, _cursor: &mut Cursor) {}
    fn place_argument(shape: Shape, cursor: &mut Cursor) -> Placement;
    /// The bytes of stack that the callee frees, once all arguments are placed.
    fn pops(_result: &Placement, _cursor: Cursor) -> u32 {
        0
    }
    /// Where a caller says how many vector registers it used.
    const VECTOR_COUNT: Option<Register> = None;
    /// Makes a `va_list` in scratch at `list`, for the arguments after `cursor`. Gives the scratch used.
    fn va_start(cursor: Cursor, list: u32, visit: &mut dyn FnMut(Op, Place)) -> u32;
    /// A `va_list` all of whose arguments are in memory from this address on.
    fn va_list_at(address: u64) -> VaList;
    fn va_arg(list: &mut VaList, shape: Shape) -> VaArg;
}

/// Declares each convention's variant, and hands every question to its [`Rules`].
macro_rules! conventions {
    ($($(#[$doc:meta])* $variant:ident in $module:ident,)*) => {
        /// A calling convention.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Convention {
            $($(#[$doc])* $variant,)*
        }

        impl Convention {
            /// Reduces a type to what this convention needs to place it.
            #[inline]
            #[doc(hidden)]
            pub fn shape(self, ty: impl CType, role: Role) -> Shape {
                let class = match self {
                    $(Self::$variant => $module::$variant::classify(ty, role),)*
                };
                Shape::new(ty, role, class)
            }

            pub(crate) fn place_result(self, shape: Shape, arguments: impl Iterator<Item = Shape>) -> (Placement, Cursor) {
                match self {
                    $(Self::$variant => {
                        let (placement, mut cursor) = $module::$variant::place_result(shape);
                        $module::$variant::look_ahead(arguments, &mut cursor);
                        (placement, cursor)
                    })*
                }
            }

            /// Places the next argument.
            #[inline]
            #[doc(hidden)]
            pub fn place_argument(self, shape: Shape, cursor: &mut Cursor) -> Placement {
                match self {
                    $(Self::$variant => $module::$variant::place_argument(shape, cursor),)*
                }
            }

            /// The bytes of stack that the callee frees, once all arguments are placed.
            #[inline]
            #[doc(hidden)]
            pub fn pops(self, result: &Placement, cursor: Cursor) -> u32 {
                match self {
                    $(Self::$variant => $module::$variant::pops(result, cursor),)*
                }
            }

            /// The size of a pointer.
            #[inline]
            #[doc(hidden)]
            pub const fn word(self) -> u32 {
                match self {
                    $(Self::$variant => $module::$variant::WORD,)*
                }
            }

            /// Every convention.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// Its name for users to type, and its name in prose.
            #[doc(hidden)]
            pub fn names(self) -> [&'static str; 2] {
                match self {
                    $(Self::$variant => $module::$variant::NAMES,)*
                }
            }

            /// The bytes of a [`VaList`] that this convention uses.
            #[doc(hidden)]
            pub fn va_list_size(self) -> usize {
                match self {
                    $(Self::$variant => $module::$variant::VA_LIST_SIZE,)*
                }
            }

            /// A `va_list` all of whose arguments are in memory from this address on.
            #[doc(hidden)]
            pub fn va_list_at(self, address: u64) -> VaList {
                match self {
                    $(Self::$variant => $module::$variant::va_list_at(address),)*
                }
            }

            /// Says where a list's next argument is, and steps past it.
            #[doc(hidden)]
            pub fn va_arg(self, list: &mut VaList, shape: Shape) -> VaArg {
                match self {
                    $(Self::$variant => $module::$variant::va_arg(list, shape),)*
                }
            }

            pub(crate) fn va_start(self, cursor: Cursor, list: u32, visit: &mut dyn FnMut(Op, Place)) -> u32 {
                match self {
                    $(Self::$variant => $module::$variant::va_start(cursor, list, visit),)*
                }
            }

            /// The registers that a callee preserves, but for the stack's and the frame's.
            #[doc(hidden)]
            pub const fn preserved(self) -> Registers {
                match self {
                    $(Self::$variant => $module::$variant::PRESERVED,)*
                }
            }

            /// The registers in which a variadic callee may look for something.
            #[doc(hidden)]
            pub const fn variadic_registers(self) -> Registers {
                match self {
                    $(Self::$variant => $module::$variant::VARIADIC,)*
                }
            }

            pub(crate) fn vector_count(self) -> Option<Register> {
                match self {
                    $(Self::$variant => $module::$variant::VECTOR_COUNT,)*
                }
            }
        }
    };
}

conventions! {
    /// System V on x86-64: Linux, the BSDs and macOS.
    SysV64 in sysv64,
    /// Microsoft x64: Windows, UEFI and `__attribute__((ms_abi))`.
    Win64 in win64,
    /// Microsoft's `__vectorcall` on x64.
    Vectorcall in vectorcall,
    /// The standard convention of AArch64: Linux, Android and the BSDs.
    Aapcs64 in aapcs64,
    /// Apple's variant of that.
    AppleArm64 in aapcs64,
    /// That of plain C functions on 32-bit x86 Linux.
    Cdecl in i386,
    /// `__attribute__((stdcall))` there.
    Stdcall in i386,
    /// `__attribute__((fastcall))`.
    Fastcall in i386,
    /// `__attribute__((thiscall))`.
    Thiscall in i386,
    /// `__attribute__((regparm(1)))`.
    Regparm1 in i386,
    /// `__attribute__((regparm(2)))`.
    Regparm2 in i386,
    /// `__attribute__((regparm(3)))`.
    Regparm3 in i386,
    /// `__cdecl` on 32-bit Windows.
    Win32Cdecl in i386,
    /// `__stdcall` there, which is `WINAPI`.
    Win32Stdcall in i386,
    /// `__fastcall`.
    Win32Fastcall in i386,
    /// `__thiscall`.
    Win32Thiscall in i386,
}

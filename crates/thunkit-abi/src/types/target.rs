//! Targets: what C leaves to each platform.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use super::{Character, Float, Kind, Type, TypeError};
use crate::Convention::{Cdecl, Fastcall, Regparm1, Regparm2, Regparm3, Stdcall, Thiscall};
use crate::Convention::{Win32Cdecl, Win32Fastcall, Win32Stdcall, Win32Thiscall};
use crate::{Convention, Machine, Register};

/// A platform, which decides the sizes of types and the usual calling convention.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// `x86_64-unknown-linux-gnu`.
    X86_64Linux,
    /// `aarch64-unknown-linux-gnu`.
    Aarch64Linux,
    /// `x86_64-pc-windows-gnu`, where `long double` has 16 bytes.
    X86_64WindowsGnu,
    /// `x86_64-pc-windows-msvc`, where it has 8.
    X86_64WindowsMsvc,
    /// `aarch64-apple-darwin`, which thunkit explains but does not run on.
    Aarch64Apple,
    /// `i686-unknown-linux-gnu`.
    I686Linux,
    /// `i686-pc-windows-msvc`, which thunkit explains but does not run on.
    I686WindowsMsvc,
}

pub(crate) struct Facts {
    triple: &'static str,
    /// Its name for gcc, and others that people write, without a vendor.
    aliases: &'static [&'static str],
    preprocessor_test: &'static str,
    conventions: &'static [Convention],
    is_char_signed: bool,
    long_double: (Float, u64),
    /// The strictest alignment of a scalar of under 16 bytes.
    pub most_scalar_align: u64,
    pub most_vector_align: u64,
    /// An unnamed bit-field aligns its record.
    pub unnamed_bits_align: bool,
}

const X86_64_LINUX: Facts = Facts {
    triple: "x86_64-unknown-linux-gnu",
    aliases: &["x86_64-linux-gnu", "x86_64-linux"],
    preprocessor_test: "__x86_64__ && __linux__ && __LP64__",
    conventions: &[Convention::SysV64, Convention::Win64],
    is_char_signed: true,
    long_double: (Float::X87, 16),
    most_scalar_align: 8,
    most_vector_align: u64::MAX,
    unnamed_bits_align: false,
};

const WINDOWS_GNU: Facts = Facts {
    triple: "x86_64-pc-windows-gnu",
    aliases: &["x86_64-w64-mingw32", "x86_64-windows-gnu", "x86_64-w64-windows-gnu"],
    preprocessor_test: "__x86_64__ && __MINGW64__",
    conventions: &[Convention::Win64, Convention::Vectorcall],
    ..X86_64_LINUX
};

/// In the order of [`Target`].
const FACTS: [Facts; 7] = [
    X86_64_LINUX,
    Facts {
        triple: "aarch64-unknown-linux-gnu",
        aliases: &["aarch64-linux-gnu", "aarch64-linux"],
        preprocessor_test: "__AARCH64EL__ && __linux__ && __LP64__",
        conventions: &[Convention::Aapcs64],
        is_char_signed: false,
        long_double: (Float::Quad, 16),
        most_scalar_align: 8,
        most_vector_align: 16,
        unnamed_bits_align: true,
    },
    WINDOWS_GNU,
    Facts {
        triple: "x86_64-pc-windows-msvc",
        aliases: &["x86_64-windows-msvc"],
        preprocessor_test: "_M_X64 && _MSC_VER",
        long_double: (Float::Double, 8),
        ..WINDOWS_GNU
    },
    Facts {
        triple: "aarch64-apple-darwin",
        aliases: &["aarch64-darwin", "aarch64-macos", "aarch64-macosx"],
        preprocessor_test: "__aarch64__ && __APPLE__ && __LP64__",
        conventions: &[Convention::AppleArm64],
        is_char_signed: true,
        long_double: (Float::Double, 8),
        most_scalar_align: 8,
        most_vector_align: 16,
        unnamed_bits_align: false,
    },
    Facts {
        triple: "i686-unknown-linux-gnu",
        aliases: &["i686-linux-gnu", "i686-linux"],
        preprocessor_test: "__i386__ && __linux__",
        conventions: &[Cdecl, Stdcall, Fastcall, Thiscall, Regparm1, Regparm2, Regparm3],
        long_double: (Float::X87, 12),
        most_scalar_align: 4,
        ..X86_64_LINUX
    },
    Facts {
        triple: "i686-pc-windows-msvc",
        aliases: &["i686-windows-msvc", "i686-windows"],
        preprocessor_test: "_M_IX86 && _MSC_VER",
        conventions: &[Win32Cdecl, Win32Stdcall, Win32Fastcall, Win32Thiscall],
        long_double: (Float::Double, 8),
        ..X86_64_LINUX
    },
];

/// The arithmetic types that C has keywords for, and `void`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is named as in C")]
pub enum Basic {
    Void,
    Bool,
    Char,
    SignedChar,
    UnsignedChar,
    Short,
    UnsignedShort,
    Int,
    UnsignedInt,
    Long,
    UnsignedLong,
    LongLong,
    UnsignedLongLong,
    Int128,
    UnsignedInt128,
    Float16,
    Float,
    Double,
    LongDouble,
    Float128,
}

impl Target {
    /// Every target.
    pub const ALL: &[Self] = &[
        Self::X86_64Linux,
        Self::Aarch64Linux,
        Self::X86_64WindowsGnu,
        Self::X86_64WindowsMsvc,
        Self::Aarch64Apple,
        Self::I686Linux,
        Self::I686WindowsMsvc,
    ];

    /// The target that this program runs on.
    pub const HOST: Self = match () {
        () if cfg!(all(target_os = "linux", target_arch = "x86_64")) => Self::X86_64Linux,
        () if cfg!(all(target_os = "linux", target_arch = "aarch64")) => Self::Aarch64Linux,
        () if cfg!(all(target_os = "linux", target_arch = "x86")) => Self::I686Linux,
        () if cfg!(all(windows, target_arch = "x86_64", target_env = "gnu")) => Self::X86_64WindowsGnu,
        () if cfg!(all(windows, target_arch = "x86_64")) => Self::X86_64WindowsMsvc,
        () => panic!("thunkit runs on x86-64, i686 and AArch64 Linux, and Windows x64"),
    };

    pub(crate) const fn facts(self) -> &'static Facts {
        &FACTS[self as usize]
    }

    /// Its name as Rust and clang write it.
    pub const fn triple(self) -> &'static str {
        self.facts().triple
    }

    /// Its name as gcc writes it.
    #[doc(hidden)]
    pub const fn gcc_triple(self) -> &'static str {
        self.facts().aliases[0]
    }

    /// A condition for `#if` that holds only when compiling for this target.
    #[doc(hidden)]
    pub const fn preprocessor_test(self) -> &'static str {
        self.facts().preprocessor_test
    }

    /// The conventions that thunkit has there. The first is that of plain C functions.
    pub const fn conventions(self) -> &'static [Convention] {
        self.facts().conventions
    }

    /// Whether it is Windows.
    pub const fn is_windows(self) -> bool {
        matches!(self, Self::X86_64WindowsGnu) || self.is_msvc()
    }

    pub(crate) const fn is_msvc(self) -> bool {
        matches!(self, Self::X86_64WindowsMsvc | Self::I686WindowsMsvc)
    }

    /// Whether it is 32-bit x86.
    pub const fn is_i386(self) -> bool {
        matches!(self, Self::I686Linux | Self::I686WindowsMsvc)
    }

    /// Its own convention of the same name as this one, if it has one.
    pub fn convention(self, convention: Convention) -> Option<Convention> {
        self.conventions().iter().copied().find(|own| own.names()[0] == convention.names()[0])
    }

    const fn is_aarch64(self) -> bool {
        matches!(self, Self::Aarch64Linux | Self::Aarch64Apple)
    }

    /// Its architecture.
    #[doc(hidden)]
    pub const fn machine(self) -> &'static Machine {
        match () {
            () if self.is_aarch64() => &Machine::AARCH64,
            () if self.is_i386() => &Machine::I386,
            () => &Machine::X86_64,
        }
    }

    /// The name of a register, when so many bytes of it are used.
    #[doc(hidden)]
    pub fn register_name(self, register: Register, size: u32) -> String {
        const FIRST_EIGHT: [&str; 8] = ["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi"];
        match register {
            Register::Integer(number) if self.is_aarch64() => format!("x{number}"),
            Register::Vector(number) if self.is_aarch64() => {
                format!("{}{number}", ["b", "h", "s", "d", "q"][size.ilog2() as usize])
            }
            Register::Integer(number) if self.is_i386() => {
                FIRST_EIGHT[usize::from(number & 7)].replace('r', "e")
            }
            Register::Integer(number) => {
                FIRST_EIGHT.get(usize::from(number)).map_or(format!("r{number}"), |&name| name.into())
            }
            Register::Vector(number) => format!(
                "{}mm{number}",
                if size > 32 {
                    'z'
                } else if size > 16 {
                    'y'
                } else {
                    'x'
                }
            ),
            Register::X87(depth) => format!("st{depth}"),
        }
    }

    /// The name of the stack pointer.
    #[doc(hidden)]
    pub const fn stack_pointer(self) -> &'static str {
        match () {
            () if self.is_aarch64() => "sp",
            () if self.is_i386() => "esp",
            () => "rsp",
        }
    }

    /// The size of a pointer.
    pub const fn pointer_size(self) -> u64 {
        self.machine().word as u64
    }

    /// One of C's basic types.
    pub const fn basic(self, basic: Basic) -> Type {
        const fn integer(target: Target, is_signed: bool, size: u64, name: &'static str) -> Type {
            let character = if size == 1 { Character::Byte } else { Character::No };
            Type::scalar(Kind::Integer { is_signed, character }, size, name, target)
        }
        const fn float(target: Target, format: Float, size: u64, name: &'static str) -> Type {
            Type::scalar(Kind::Float(format), size, name, target)
        }
        let (long, (long_double, long_double_size)) =
            (if self.is_windows() { 4 } else { self.pointer_size() }, self.facts().long_double);
        match basic {
            Basic::Void => Type::scalar(Kind::Void, 0, "void", self),
            Basic::Bool => Type::scalar(Kind::Bool, 1, "_Bool", self),
            Basic::Char => Type::scalar(
                Kind::Integer { is_signed: self.facts().is_char_signed, character: Character::Plain },
                1,
                "char",
                self,
            ),
            Basic::SignedChar => integer(self, true, 1, "signed char"),
            Basic::UnsignedChar => integer(self, false, 1, "unsigned char"),
            Basic::Short => integer(self, true, 2, "short"),
            Basic::UnsignedShort => integer(self, false, 2, "unsigned short"),
            Basic::Int => integer(self, true, 4, "int"),
            Basic::UnsignedInt => integer(self, false, 4, "unsigned int"),
            Basic::Long => integer(self, true, long, "long"),
            Basic::UnsignedLong => integer(self, false, long, "unsigned long"),
            Basic::LongLong => integer(self, true, 8, "long long"),
            Basic::UnsignedLongLong => integer(self, false, 8, "unsigned long long"),
            Basic::Int128 => integer(self, true, 16, "__int128"),
            Basic::UnsignedInt128 => integer(self, false, 16, "unsigned __int128"),
            Basic::Float16 => float(self, Float::Half, 2, "_Float16"),
            Basic::Float => float(self, Float::Single, 4, "float"),
            Basic::Double => float(self, Float::Double, 8, "double"),
            Basic::LongDouble => float(self, long_double, long_double_size, "long double"),
            Basic::Float128 => float(self, Float::Quad, 16, "_Float128"),
        }
    }

    /// The first basic integer type of this size in bytes, if there is one.
    pub fn integer(self, size: u64, is_signed: bool) -> Option<Type> {
        use Basic::*;
        let signed = [SignedChar, Short, Int, Long, LongLong, Int128];
        let unsigned =
            [UnsignedChar, UnsignedShort, UnsignedInt, UnsignedLong, UnsignedLongLong, UnsignedInt128];
        let candidates = if is_signed { signed } else { unsigned };
        candidates.into_iter().map(|basic| self.basic(basic)).find(|ty| ty.size() == size)
    }

    /// `va_list`, for functions of this convention.
    pub fn va_list(self, convention: Convention) -> Type {
        Type::new(Kind::VaList(convention), convention.va_list_size() as u64, self.pointer_size())
            .named("va_list")
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.triple())
    }
}

/// Takes a triple with any vendor or none, such as `x86_64-linux-gnu`.
impl FromStr for Target {
    type Err = TypeError;

    fn from_str(triple: &str) -> Result<Self, TypeError> {
        let words = triple.split('-').filter(|word| !["unknown", "pc", "apple"].contains(word));
        let plain = words
            .collect::<Vec<_>>()
            .join("-")
            .replace("amd64", "x86_64")
            .replace("arm64", "aarch64")
            .replace("i386", "i686");
        Self::ALL.iter().copied().find(|target| target.facts().aliases.contains(&&*plain)).ok_or_else(|| {
            let known: Vec<_> = Self::ALL.iter().map(|target| target.triple()).collect();
            TypeError(format!("unknown target `{triple}`; the targets are {}", known.join(", ")))
        })
    }
}

/// Takes the first of [`Convention::names`], or the name of gcc's attribute.
impl FromStr for Convention {
    type Err = TypeError;

    fn from_str(name: &str) -> Result<Self, TypeError> {
        let names = Self::ALL.iter().map(|convention| convention.names()[0]);
        let name = match name {
            "sysv" | "sysv_abi" => "sysv64",
            "ms" | "ms_abi" => "win64",
            "regparm(1)" => "regparm1",
            "regparm(2)" => "regparm2",
            "regparm(3)" => "regparm3",
            name => name,
        };
        let known: BTreeSet<_> = names.clone().collect();
        names.clone().position(|known| known == name).map(|at| Self::ALL[at]).ok_or_else(|| {
            TypeError(format!(
                "unknown convention `{name}`; the conventions are {}",
                Vec::from_iter(known).join(", ")
            ))
        })
    }
}

//! Targets: what C leaves to each platform.

use std::fmt;
use std::str::FromStr;

use super::{Character, Float, Kind, Type, TypeError};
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
}

pub(crate) struct Facts {
    triple: &'static str,
    /// Its name for gcc, and others that people write, without a vendor.
    aliases: &'static [&'static str],
    preprocessor_test: &'static str,
    conventions: &'static [Convention],
    is_char_signed: bool,
    long_double: (Float, u64),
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
const FACTS: [Facts; 5] = [
    X86_64_LINUX,
    Facts {
        triple: "aarch64-unknown-linux-gnu",
        aliases: &["aarch64-linux-gnu", "aarch64-linux"],
        preprocessor_test: "__AARCH64EL__ && __linux__ && __LP64__",
        conventions: &[Convention::Aapcs64],
        is_char_signed: false,
        long_double: (Float::Quad, 16),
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
        most_vector_align: 16,
        unnamed_bits_align: false,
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
    ];

    /// The target that this program runs on.
    pub const HOST: Self = match () {
        () if cfg!(all(target_os = "linux", target_arch = "x86_64")) => Self::X86_64Linux,
        () if cfg!(all(target_os = "linux", target_arch = "aarch64")) => Self::Aarch64Linux,
        () if cfg!(all(windows, target_arch = "x86_64", target_env = "gnu")) => Self::X86_64WindowsGnu,
        () if cfg!(all(windows, target_arch = "x86_64")) => Self::X86_64WindowsMsvc,
        () => panic!("thunkit runs on x86-64 Linux, AArch64 Linux and Windows x64"),
    };

    pub(crate) const fn facts(self) -> &'static Facts {
        &FACTS[self as usize]
    }

    /// Its name as Rust and clang write it.
    pub const fn triple(self) -> &'static str {
        self.facts().triple
    }

    /// Its name as gcc writes it.
    pub const fn gcc_triple(self) -> &'static str {
        self.facts().aliases[0]
    }

    /// A condition for `#if` that holds only when compiling for this target.
    pub const fn preprocessor_test(self) -> &'static str {
        self.facts().preprocessor_test
    }

    /// The conventions that thunkit has there. The first is that of plain C functions.
    pub const fn conventions(self) -> &'static [Convention] {
        self.facts().conventions
    }

    /// Whether it is Windows.
    pub const fn is_windows(self) -> bool {
        matches!(self, Self::X86_64WindowsGnu | Self::X86_64WindowsMsvc)
    }

    const fn is_aarch64(self) -> bool {
        matches!(self, Self::Aarch64Linux | Self::Aarch64Apple)
    }

    /// Its architecture.
    pub const fn machine(self) -> &'static Machine {
        if self.is_aarch64() { &Machine::AARCH64 } else { &Machine::X86_64 }
    }

    /// The name of a register, when so many bytes of it are used.
    pub fn register_name(self, register: Register, size: u32) -> String {
        const FIRST_EIGHT: [&str; 8] = ["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi"];
        match register {
            Register::Integer(number) if self.is_aarch64() => format!("x{number}"),
            Register::Vector(number) if self.is_aarch64() => {
                format!("{}{number}", ["b", "h", "s", "d", "q"][size.ilog2() as usize])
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
    pub const fn stack_pointer(self) -> &'static str {
        if self.is_aarch64() { "sp" } else { "rsp" }
    }

    /// The size of a pointer.
    pub const fn pointer_size(self) -> u64 {
        8
    }

    /// One of C's basic types.
    pub const fn basic(self, basic: Basic) -> Type {
        const fn integer(is_signed: bool, size: u64, name: &'static str) -> Type {
            let character = if size == 1 { Character::Byte } else { Character::No };
            Type::scalar(Kind::Integer { is_signed, character }, size, name)
        }
        const fn float(format: Float, size: u64, name: &'static str) -> Type {
            Type::scalar(Kind::Float(format), size, name)
        }
        let (long, (long_double, long_double_size)) =
            (if self.is_windows() { 4 } else { 8 }, self.facts().long_double);
        match basic {
            Basic::Void => Type::scalar(Kind::Void, 0, "void"),
            Basic::Bool => Type::scalar(Kind::Bool, 1, "_Bool"),
            Basic::Char => Type::scalar(
                Kind::Integer { is_signed: self.facts().is_char_signed, character: Character::Plain },
                1,
                "char",
            ),
            Basic::SignedChar => integer(true, 1, "signed char"),
            Basic::UnsignedChar => integer(false, 1, "unsigned char"),
            Basic::Short => integer(true, 2, "short"),
            Basic::UnsignedShort => integer(false, 2, "unsigned short"),
            Basic::Int => integer(true, 4, "int"),
            Basic::UnsignedInt => integer(false, 4, "unsigned int"),
            Basic::Long => integer(true, long, "long"),
            Basic::UnsignedLong => integer(false, long, "unsigned long"),
            Basic::LongLong => integer(true, 8, "long long"),
            Basic::UnsignedLongLong => integer(false, 8, "unsigned long long"),
            Basic::Int128 => integer(true, 16, "__int128"),
            Basic::UnsignedInt128 => integer(false, 16, "unsigned __int128"),
            Basic::Float16 => float(Float::Half, 2, "_Float16"),
            Basic::Float => float(Float::Single, 4, "float"),
            Basic::Double => float(Float::Double, 8, "double"),
            Basic::LongDouble => float(long_double, long_double_size, "long double"),
            Basic::Float128 => float(Float::Quad, 16, "_Float128"),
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
        let plain =
            words.collect::<Vec<_>>().join("-").replace("amd64", "x86_64").replace("arm64", "aarch64");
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
            name => name,
        };
        names.clone().position(|known| known == name).map(|at| Self::ALL[at]).ok_or_else(|| {
            TypeError(format!(
                "unknown convention `{name}`; the conventions are {}",
                names.collect::<Vec<_>>().join(", ")
            ))
        })
    }
}

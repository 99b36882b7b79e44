//! The function pointer types that traits are implemented for.

/// Expands `$each!(name Type …)` for every number of parameters up to 16.
macro_rules! for_each_arity {
    ($each:ident) => {
        crate::for_each_arity!($each: a A b B c C d D e E f F g G h H i I j J k K l L m M n N o O p P);
    };
    ($each:ident: $($name:ident $ty:ident $($rest:ident)*)?) => {
        $each!($($name $ty $($rest)*)?);
        $(crate::for_each_arity!($each: $($rest)*);)?
    };
}

/// Expands `$each!("abi", convention, …)` for every C convention that Rust and thunkit have on this target.
macro_rules! for_each_convention {
    ($each:ident, $($rest:tt)*) => {
        crate::for_each_convention!(@ $each, Target::HOST.conventions()[0], ["C" "C-unwind" "system" "system-unwind"], ($($rest)*));
        #[cfg(all(target_arch = "x86_64", not(windows)))]
        crate::for_each_convention!(@ $each, Convention::SysV64, ["sysv64" "sysv64-unwind"], ($($rest)*));
        #[cfg(target_arch = "x86_64")]
        crate::for_each_convention!(@ $each, Convention::Win64, ["win64" "win64-unwind" "efiapi"], ($($rest)*));
        #[cfg(target_arch = "x86")]
        crate::for_each_convention!(@ $each, Convention::Cdecl, ["cdecl" "cdecl-unwind" "efiapi"], ($($rest)*));
        #[cfg(target_arch = "x86")]
        crate::for_each_convention!(@ $each, Convention::Stdcall, ["stdcall" "stdcall-unwind"], ($($rest)*));
        #[cfg(target_arch = "aarch64")]
        crate::for_each_convention!(@ $each, Convention::Aapcs64, ["efiapi"], ($($rest)*));
    };
    (@ $each:ident, $convention:expr, [$($abi:literal)*], $rest:tt) => {
        $(crate::for_each_convention!(@ $each, $convention, $abi, $rest);)*
    };
    (@ $each:ident, $convention:expr, $abi:literal, ($($rest:tt)*)) => {
        $each!($abi, $convention, $($rest)*);
    };
}

pub(crate) use {for_each_arity, for_each_convention};

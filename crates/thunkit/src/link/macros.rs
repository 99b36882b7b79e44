//! [`imports!`](super::imports!).

/// Declares functions of a library that is loaded at the first call of any of them.
///
/// It takes a static with the library's names, which becomes an [`Imports`](crate::link::Imports), and an
/// `extern` block of functions. `#[link_name]` gives a function another symbol, which may be `name@VERSION`.
///
/// ```
/// use std::ffi::{c_char, c_uint, c_ulong};
///
/// thunkit::link::imports! {
///     /// zlib, if this machine has it.
///     pub static ZLIB = ["libz.so.1", "zlib1.dll"];
///     unsafe extern "C" {
///         pub fn crc32(crc: c_ulong, bytes: *const u8, len: c_uint) -> c_ulong;
///         #[link_name = "zlibVersion"]
///         pub safe fn version() -> *const c_char;
///     }
/// }
///
/// if ZLIB.is_available() {
///     // SAFETY: there are three bytes.
///     assert_eq!(unsafe { crc32(0, b"abc".as_ptr(), 3) }, 0x3524_41c2);
/// }
/// ```
///
/// The block's `unsafe` promises that the declarations are right, and that the library is sound to load.
///
/// A function that is variadic, or has a parameter named `_`, becomes a constant function pointer. It is
/// called in the same way.
#[doc(hidden)]
#[macro_export]
macro_rules! __thunkit_imports {
    (
        $(#[$about:meta])* $visibility:vis static $library:ident = [$($name:expr),+ $(,)?];
        unsafe extern $abi:literal {$(
            $(#[$($attribute:tt)*])* $each:vis $($word:ident)+ ($($parameter:tt)*) $(-> $result:ty)?;
        )*}
    ) => {
        $(#[$about])*
        $visibility static $library: $crate::link::Imports = {
            // The names stay outside the `unsafe` block, so that they cannot borrow its licence.
            let names: &[&::core::primitive::str] = const { &[$($name),+] };
            // SAFETY: as the block's `unsafe` promises.
            unsafe { $crate::link::Imports::declared(names) }
        };
        $($crate::__thunkit_import! {
            @attributes [$([$($attribute)*])*] [] []
            [$($word)+] unsafe $library $abi [$each] ($($parameter)*) [$(-> $result)?]
        })*
    };
}

/// One function of [`imports!`](crate::link::imports!). Each rule that makes one takes the block's `unsafe`, so
/// safe code cannot declare another function of somebody else's library.
///
/// ```
/// thunkit::link::imports! { static C = ["c"]; unsafe extern "C" {} }
/// let _ = thunkit::__thunkit_import!(@pointer [] puts unsafe C extern "C" fn(usize));
/// ```
///
/// ```compile_fail
/// thunkit::link::imports! { static C = ["c"]; unsafe extern "C" {} }
/// let _ = thunkit::__thunkit_import!(@pointer [] puts C extern "C" fn(usize));
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! __thunkit_import {
    // `link_name` is taken out, and the other attributes are kept. Runs of comments go eight at a time.
    (@attributes [[link_name = $symbol:expr] $($more:tt)*] $kept:tt $old:tt $($rest:tt)*) => {
        $crate::__thunkit_import! { @attributes [$($more)*] $kept [$symbol] $($rest)* }
    };
    (@attributes [
        [doc $($a:tt)*] [doc $($b:tt)*] [doc $($c:tt)*] [doc $($d:tt)*]
        [doc $($e:tt)*] [doc $($f:tt)*] [doc $($g:tt)*] [doc $($h:tt)*] $($more:tt)*
    ] [$($kept:tt)*] $($rest:tt)*) => {
        $crate::__thunkit_import! { @attributes [$($more)*] [
            $($kept)* #[doc $($a)*] #[doc $($b)*] #[doc $($c)*] #[doc $($d)*]
            #[doc $($e)*] #[doc $($f)*] #[doc $($g)*] #[doc $($h)*]
        ] $($rest)* }
    };
    (@attributes [$other:tt $($more:tt)*] [$($kept:tt)*] $($rest:tt)*) => {
        $crate::__thunkit_import! { @attributes [$($more)*] [$($kept)* #$other] $($rest)* }
    };
    (@attributes [] $kept:tt $symbol:tt [safe fn $name:ident] $($rest:tt)*) => {
        $crate::__thunkit_import! { @item $kept $symbol [] $name $($rest)* }
    };
    (@attributes [] $kept:tt $symbol:tt [$(unsafe)? fn $name:ident] $($rest:tt)*) => {
        $crate::__thunkit_import! { @item $kept $symbol [unsafe] $name $($rest)* }
    };

    (@item [$($kept:tt)*] $symbol:tt [$($unsafety:tt)?] $name:ident unsafe $library:ident $abi:literal
        [$visibility:vis] ($($parameter:ident: $ty:ty),* $(,)?) [$($result:tt)*]
    ) => {
        $($kept)*
        #[inline]
        #[allow(non_snake_case, clippy::missing_safety_doc, clippy::too_many_arguments)]
        $visibility $($unsafety)? extern $abi fn $name($($parameter: $ty),*) $($result)* {
            let function = $crate::__thunkit_import!(@pointer $symbol $name unsafe $library
                unsafe extern $abi fn($($ty),*) $($result)*);
            // SAFETY: as the caller promises, or the block that calls this function safe.
            unsafe { function($($parameter),*) }
        }
    };
    (@item [$($kept:tt)*] $symbol:tt [$($unsafety:tt)?] $name:ident unsafe $library:ident $abi:literal
        [$visibility:vis] $parameters:tt [$($result:tt)*]
    ) => {
        $($kept)*
        #[allow(non_upper_case_globals)]
        $visibility const $name: $($unsafety)? extern $abi fn $parameters $($result)* =
            $crate::__thunkit_import!(@pointer $symbol $name unsafe $library
                $($unsafety)? extern $abi fn $parameters $($result)*);
    };

    (@pointer [] $name:ident $($rest:tt)*) => {
        $crate::__thunkit_import!(@pointer [$crate::link::private::unraw(::core::stringify!($name))] $name $($rest)*)
    };
    (@pointer [$symbol:expr] $name:ident unsafe $library:ident $pointer:ty) => {{
        static THUNKIT_IMPORT: $crate::link::private::Import =
            $crate::link::private::Import::new(&raw const THUNKIT_IMPORT, &$library, $symbol);
        #[unsafe(naked)]
        unsafe extern "C" fn thunkit_stub() {
            $crate::link::private::link_stub!(THUNKIT_IMPORT)
        }
        // SAFETY: the stub jumps to a function of that type, and changes no argument.
        unsafe { ::core::mem::transmute::<unsafe extern "C" fn(), $pointer>(thunkit_stub) }
    }};
}

/// An identifier without the `r#` that lets it be a keyword.
pub const fn unraw(name: &'static str) -> &'static str {
    if let [b'r', b'#', ..] = name.as_bytes() { name.split_at(2).1 } else { name }
}

//! `classes!` on Windows, in both ABIs. `.ci/cross` builds `main/object/zoo.cc` for these into the folder
//! `THUNKIT_ZOO`, as `itanium.dll` by MinGW's g++ and as `microsoft.dll` by clang.

#![cfg(windows)]
#![allow(clippy::duplicate_mod, reason = "it is declared once in each ABI")]

use thunkit::Library;

fn library(name: &str) -> Library {
    let folder = std::path::PathBuf::from(std::env::var_os("THUNKIT_ZOO").expect("THUNKIT_ZOO is set"));
    // SAFETY: it has no constructors.
    unsafe { Library::open(folder.join(name)) }.unwrap()
}

macro_rules! in_abi {
    ($($classes:tt)*) => { thunkit::object::classes! { #![abi = "itanium"] unsafe extern "C++" { $($classes)* } } };
}
#[path = "main/object/zoo.rs"]
mod itanium;

macro_rules! in_abi {
    ($($classes:tt)*) => { thunkit::object::classes! { #![abi = "microsoft"] unsafe extern "C++" { $($classes)* } } };
}
#[path = "main/object/zoo.rs"]
mod microsoft;

#[test]
#[ignore = "needs THUNKIT_ZOO"]
fn windows_rust_and_mingw_call_each_other() {
    itanium::check(&library("itanium.dll"));
}

#[test]
#[ignore = "needs THUNKIT_ZOO"]
fn windows_rust_and_microsofts_abi_call_each_other() {
    microsoft::check(&library("microsoft.dll"));
}

//! Times a reloadable call beside `hot-lib-reloader`, and an import of the macro:
//! `cargo bench -p thunkit-bench --features peers --bench reload`.

#[path = "../../thunkit-cli/benches/common/timing.rs"]
mod timing;

use std::fs;
use std::hint::black_box;
use std::path::Path;
use std::process::Command;

use thunkit::link::{Entry, Module};

const LIBRARY: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/libadder.so");

#[hot_lib_reloader::hot_module(dylib = "adder", lib_dir = env!("CARGO_TARGET_TMPDIR"))]
mod peer {
    #[hot_functions]
    extern "Rust" {
        pub fn add(a: usize, b: usize) -> usize;
    }
}

thunkit::link::imports! {
    static ADDER = [LIBRARY];
    unsafe extern "C" {
        safe fn add(a: usize, b: usize) -> usize;
    }
}

fn summing(add: impl Fn(usize, usize) -> usize) -> impl FnMut(usize) {
    move |count| assert_eq!((0..count).fold(0, |sum, _| add(sum, 1)), count)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    const DECLARATION: &str = "unsigned long add(unsigned long a, unsigned long b)";
    let source = Path::new(LIBRARY).with_extension("c");
    fs::write(&source, format!("{DECLARATION} {{ return a + b; }}"))?;
    assert!(
        Command::new("cc").args(["-O2", "-shared", "-fPIC", "-o", LIBRARY]).arg(source).status()?.success()
    );

    type Add = unsafe extern "C" fn(usize, usize) -> usize;
    // SAFETY: the library is harmless, that is its function's type, and the module outlives the calls.
    let times = unsafe {
        let module = Module::open(LIBRARY, Entry::parse_all(DECLARATION)?)?;
        let reloadable: Add = black_box(module.pointer("add")?);
        let direct: Add = black_box(std::mem::transmute_copy(&ADDER.load()?.symbol("add")?));
        timing::race([
            &mut summing(|a, b| direct(a, b)),
            &mut summing(|a, b| add(a, b)),
            &mut summing(|a, b| reloadable(a, b)),
            &mut summing(peer::add),
        ])
    };
    println!("| Call, ns | no thunk | `imports!` | `Module` | `hot-lib-reloader` |\n|---|---|---|---|---|");
    timing::print_row("`usize(usize, usize)`", &times);
    println!("\nA reloadable call is {:.0}× as fast as `hot-lib-reloader`'s.", times[3] / times[2]);
    timing::summary("Link", "a bound import", "Rust", [times[0], times[1], timing::NONE], "");
    timing::summary(
        "Link",
        "a reloadable call",
        "Rust",
        [times[0], times[2], times[3]],
        "`hot-lib-reloader`",
    );
    Ok(())
}

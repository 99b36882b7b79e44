//! Runs three libraries of a megabyte each in room for two.

mod support;

use std::error::Error;

use thunkit::link::{Budget, Entry, Overlays};

/// Each one's name, and its function. `check` calls `parse` through the table.
const PASSES: [(&str, &str); 3] = [
    ("parse", "int parse(int n) { return n + 1; }"),
    ("check", "int (*thunkit_import_parse)(int); int check(int n) { return 2 * thunkit_import_parse(n); }"),
    ("emit", "int emit(int n) { return n * n; }"),
];

fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let mut builder = Overlays::builder(Budget::Bytes(2_500_000)).on_event(|event| {
        let name = event.path.file_name().unwrap_or_default().display();
        println!("{:?} {name}: {} KiB resident", event.change, event.resident_bytes / 1024);
    });
    for (name, code) in PASSES {
        let library = folder.path().join(format!("lib{name}.so"));
        support::compile(&format!("char tables[1 << 20]; {code}"), &library)?;
        builder = builder.module(library, Entry::parse_all(&format!("int {name}(int);"))?);
    }
    // SAFETY: none leaves anything behind.
    let overlays = unsafe { builder.build() }?;

    let mut number = 1;
    for name in ["check", "emit", "parse"] {
        let pass: unsafe extern "C" fn(i32) -> i32 = overlays.pointer(name)?;
        // SAFETY: that is its type, and the set is alive.
        number = unsafe { pass(number) };
    }
    println!("result {number}");
    Ok(())
}

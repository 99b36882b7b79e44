//! Changes a library under a running loop.

mod support;

use std::error::Error;
use std::thread;
use std::time::Duration;

use thunkit::link::Module;

fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let library = folder.path().join("libgame.so");
    support::compile("int version(void) { return 1; }", &library)?;

    // SAFETY: each build is harmless to load.
    let module = unsafe { Module::open(&library, ["version"]) }?;
    let version: unsafe extern "C" fn() -> i32 = module.pointer("version")?;
    let _watcher = module.watch(|outcome| drop(outcome.inspect_err(|error| eprintln!("{error}"))))?;

    let mut shown = 0;
    while shown != 2 {
        // SAFETY: that is its type in each build, and the module is alive.
        let now = unsafe { version() };
        if now != shown {
            println!("version {now}");
            shown = now;
            if now == 1 {
                support::compile("int version(void) { return 2; }", &library)?;
            }
        }
        thread::sleep(Duration::from_millis(10));
    }
    Ok(())
}

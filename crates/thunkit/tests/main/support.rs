//! Compiling C, running a test in a process of its own, and counting allocations.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::process::{Command, Output};
use std::{env, fs};

use thunkit::Library;

/// A program of this platform. Under an emulator, `THUNKIT_RUNNER` names that.
fn on_this_platform(program: std::path::PathBuf) -> Command {
    let Some(runner) = env::var_os("THUNKIT_RUNNER") else { return Command::new(program) };
    let mut command = Command::new(runner);
    command.arg(program);
    command
}

/// Compiles and runs a C program, and gives what it printed.
pub fn run_c(code: &str, flags: &[&str]) -> String {
    let folder = compile(code, flags);
    let output = on_this_platform(folder.path().join("out")).output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

pub fn compile(code: &str, flags: &[&str]) -> tempfile::TempDir {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    fs::write(folder.path().join("code.c"), code).unwrap();
    let output = Command::new(env::var("CC").unwrap_or("cc".into()))
        .args(["-w", "code.c", "-o", "out"])
        .args(flags)
        .args(cfg!(target_arch = "x86").then_some("-msse2"))
        .current_dir(&folder)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    folder
}

pub fn library_of(code: &str) -> Library {
    // SAFETY: the tests' libraries have no constructors.
    unsafe { Library::open(compile(code, &["-O2", "-shared", "-fPIC"]).path().join("out")) }.unwrap()
}

/// A library's function as a `P`, which is a pointer that is `unsafe` to use.
pub fn function_of<P: Copy>(library: &Library, name: &str) -> P {
    // SAFETY: `P` is a pointer.
    unsafe { std::mem::transmute_copy(&library.symbol(name).unwrap()) }
}

/// Runs an example, and gives what it printed.
pub fn example(name: &str) -> String {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["run", "--quiet", "--offline", "--example", name]).current_dir(env!("CARGO_MANIFEST_DIR"));
    let output = cargo.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

pub fn libc() -> Library {
    // SAFETY: it is loaded already.
    unsafe { Library::open("c") }.unwrap()
}

/// Runs `body` in a new process, for the test that calls this, and gives that process's output.
pub fn in_own_process(body: impl FnOnce()) -> Output {
    if env::var_os("THUNKIT_TEST_CHILD").is_some() {
        body();
        std::process::exit(0);
    }
    let mut child = on_this_platform(env::current_exe().unwrap());
    child.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]);
    child.env("THUNKIT_TEST_CHILD", "1").env_remove("THUNKIT_JIT").output().unwrap()
}

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: it is the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: as the caller promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: as the caller promises.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

pub fn allocations_of(work: impl FnOnce()) -> usize {
    let before = ALLOCATIONS.get();
    work();
    ALLOCATIONS.get() - before
}

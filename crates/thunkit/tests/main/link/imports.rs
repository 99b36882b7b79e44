use std::ffi::{c_char, c_int, c_void};
use std::mem::transmute;
use std::sync::Barrier;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use thunkit::Error;
use thunkit::link::{Imports, imports};

use super::{build, folder, mapped, put};
use crate::support::{allocations_of, in_own_process};

type Function = unsafe extern "C" fn() -> c_int;

fn function(imports: &Imports, symbol: &str) -> Function {
    // SAFETY: it is a function pointer that is `unsafe` to call.
    unsafe { transmute(imports.address(symbol).unwrap()) }
}

#[test]
fn the_macro_takes_what_an_extern_block_does() {
    imports! {
        static C = ["libnowhere.so.1", "libc.so.6",];
        unsafe extern "C" {
            /// A comment
            /// of
            /// more
            /// lines
            /// than
            /// are
            /// taken
            /// at
            /// once.
            #[link_name = "abs"]
            #[must_use]
            pub(crate) safe fn magnitude(number: c_int,) -> c_int;
            pub unsafe fn snprintf(buffer: *mut u8, size: usize, format: *const c_char, ...) -> c_int;
            fn r#atoi(_: *const c_char) -> c_int;
            #[cfg(false)]
            fn srand(seed: Undefined);
            fn srand(seed: u32);
        }
    }
    let pointer: extern "C" fn(c_int) -> c_int = magnitude;
    assert!(!C.is_loaded());
    assert_eq!((pointer(-4), C.is_loaded()), (4, true));
    assert_eq!(allocations_of(|| assert_eq!(magnitude(-5), 5)), 0);
    let mut buffer = [0; 16];
    // SAFETY: the arguments are as these need them.
    unsafe {
        srand(1);
        assert_eq!(snprintf(buffer.as_mut_ptr(), 16, c"%d %.1f %s".as_ptr(), 7, 2.5, c"x".as_ptr()), 7);
        assert_eq!(atoi(buffer.as_ptr().cast()), 7);
    }
    assert_eq!(&buffer[..8], b"7 2.5 x\0");
    assert!(C.is_available() && C.has("abs") && !C.has("abz") && !C.has("a\0b"));
}

#[test]
fn the_macro_leaves_the_callers_names_alone() {
    #[allow(unused_macros, reason = "the test is that it stays unused")]
    macro_rules! stringify {
        ($name:tt) => {
            "abort"
        };
    }
    const NAMES: &str = "libc.so.6";
    imports! {
        static C = [NAMES];
        unsafe extern "C" {
            safe fn abs(function: c_int) -> c_int;
        }
    }
    assert_eq!(abs(-1), 1);
}

imports! {
    static ABSENT = ["libnowhere.so.1", "libelsewhere.so.2"];
    unsafe extern "C" {
        safe fn vanished(number: c_int) -> c_int;
    }
}

#[test]
fn a_missing_library_ends_the_program_with_both_names() {
    let output = in_own_process(|| {
        assert!(!ABSENT.is_available() && !ABSENT.has("vanished"));
        vanished(1);
    });
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success());
    assert!(errors.contains("cannot call `vanished` of `libnowhere.so.1`"), "{errors}");
    assert!(errors.contains("cannot open `libelsewhere.so.2`"), "{errors}");
}

#[test]
fn a_handler_that_panics_ends_the_program() {
    let output = in_own_process(|| {
        // SAFETY: it gives nothing.
        unsafe { ABSENT.on_missing(|_| panic!("no stand-in")) };
        let _ = std::panic::catch_unwind(|| vanished(1));
    });
    assert!(
        !output.status.success() && String::from_utf8_lossy(&output.stderr).contains("a panic cannot leave")
    );
}

#[test]
fn a_handler_stands_in_once_and_a_late_library_is_found() {
    static ASKED: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn nine() -> c_int {
        9
    }
    let folder = folder();
    // SAFETY: the library is harmless, and every function has one type.
    unsafe {
        assert!(matches!(Imports::new([""; 0]), Err(Error::Library(_))));
        let imports = Imports::new([folder.path().join("late.so")]).unwrap();
        imports.on_missing(|missing| {
            assert!(missing.library.to_str().unwrap().ends_with("late.so"));
            assert!(matches!(
                (missing.symbol, missing.error),
                ("one", Error::Library(_)) | ("three", Error::Symbol(_))
            ));
            ASKED.fetch_add(1, SeqCst);
            Some(nine as *const c_void)
        });
        let [one, two, three] = ["one", "two", "three"].map(|symbol| function(&imports, symbol));
        assert_eq!((one(), one(), ASKED.load(SeqCst)), (9, 9, 1));
        put(&folder, "late.so", &build("int two(void) { return 2; }", &[]));
        assert_eq!((two(), three(), ASKED.load(SeqCst)), (2, 9, 2));
        assert_eq!(imports.address("two"), Ok(two as *const c_void));
        assert_eq!(mapped(folder.path()), 1);
    }
    assert_eq!(mapped(folder.path()), 0);
}

#[test]
fn symbol_versions_are_honoured() {
    let folder = folder();
    let script = put(&folder, "versions", b"OLD { global: f; local: *; }; NEW { global: f; } OLD;");
    let code = r#"int old(void) { return 1; } int new(void) { return 2; }
        __asm__(".symver old, f@OLD; .symver new, f@@NEW");"#;
    let library =
        put(&folder, "f.so", &build(code, &[&format!("-Wl,--version-script={}", script.display())]));
    // SAFETY: the library is harmless, and every function has one type.
    unsafe {
        let imports = Imports::new([library]).unwrap();
        assert_eq!(
            ["f@OLD", "f@NEW", "f@@NEW", "f"].map(|symbol| function(&imports, symbol)()),
            [1, 2, 2, 2]
        );
        assert!(!imports.has("f@NEWER"));
    }
}

#[test]
fn threads_wait_for_a_constructor_that_calls_its_own_import() {
    let code = "
        #include <unistd.h>
        int (*const volatile own)(void) = (void *)0x5eed5eed;
        static volatile int is_ready, seen;
        int ready(void) { return is_ready; }
        __attribute__((constructor)) static void start(void) { seen = own() + 10; usleep(100000); is_ready = seen; }";
    let (folder, mut library) = (folder(), build(code, &[]));
    // SAFETY: the library is harmless, and that is its function's type.
    unsafe {
        let imports = Imports::new([folder.path().join("own.so")]).unwrap();
        let ready = function(&imports, "ready");
        super::reload::patch(&mut library, ready as usize);
        put(&folder, "own.so", &library);
        let start = Barrier::new(8);
        thread::scope(|scope| {
            for index in 0..8 {
                let start = &start;
                scope.spawn(move || {
                    start.wait();
                    thread::sleep(std::time::Duration::from_millis(index / 4 * 40));
                    assert_eq!(ready(), 10);
                });
            }
        });
    }
}

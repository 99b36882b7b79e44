use std::ffi::c_void;
use std::path::Path;
use std::sync::{Arc, Barrier, Mutex, OnceLock};
use std::{fs, thread};

use tempfile::TempDir;
use thunkit::link::{Budget, Change, Entry, Overlays, OverlaysBuilder};
use thunkit::{Error, Library};

use super::{HOOKS, build, folder, mapped, put};
use crate::support::{allocations_of, function_of, in_own_process};

type Walk = unsafe extern "C" fn(u32, i32) -> u32;
type Enter = unsafe extern "C-unwind" fn(Option<extern "C-unwind" fn()>) -> i32;

/// A node calls up to two others, which its seed picks, so each seed is another call graph.
fn node(index: usize, callee: &str) -> String {
    let arms: String =
        (0..20).map(|to| format!("case {to}: sum += {callee}{to}(seed, depth - 1); break;")).collect();
    format!(
        "unsigned calls{index}(void) {{ return state[{index}]; }}
        unsigned walk{index}(unsigned seed, int depth) {{
            unsigned sum = {index};
            __atomic_add_fetch(&state[{index}], 1, __ATOMIC_RELAXED);
            for (int edges = depth ? (seed >> 20) % 3 : 0; edges >= 0 && depth; edges--) {{
                seed = seed * 1664525 + 1013904223 + {index};
                switch ((seed >> 16) % 20) {{ {arms} }}
                sum = sum * 31 + seed;
            }}
            return sum;
        }}\n"
    )
}

#[test]
fn random_call_graphs_over_twenty_overlays_in_room_for_three_agree_with_a_plain_link() {
    let each = |text: &dyn Fn(usize) -> String| (0..20).map(text).collect::<String>();
    let (folder, plain_folder) = (folder(), folder());
    let prototypes = each(&|index| format!("unsigned walk{index}(unsigned, int);"));
    let plain = format!("static unsigned state[20]; {prototypes} {}", each(&|index| node(index, "walk")));
    // SAFETY: it is harmless.
    let plain = unsafe { Library::open(put(&plain_folder, "plain.so", &build(&plain, &[]))) }.unwrap();
    let imports = each(&|index| format!("unsigned (*thunkit_import_walk{index})(unsigned, int);"));
    let evictions = Arc::new(Mutex::new(0));
    let counted = evictions.clone();
    let mut builder = Overlays::builder(Budget::Count(3))
        .on_event(move |event| *counted.lock().unwrap() += usize::from(event.change == Change::Evicted));
    for index in 0..20 {
        let code =
            format!("static unsigned state[20]; {HOOKS} {imports} {}", node(index, "thunkit_import_walk"));
        let entries = format!("unsigned walk{index}(unsigned, int), calls{index}(void);");
        let path = put(&folder, &format!("{index}.so"), &build(&code, &["-O0"]));
        builder = builder.module(path, Entry::parse_all(&entries).unwrap());
    }
    // SAFETY: none leaves anything behind.
    let overlays = unsafe { builder.build() }.unwrap();
    assert_eq!(mapped(folder.path()), 0);
    let walk = |seed: u64| {
        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..60 {
            let (name, seed, depth) =
                (format!("walk{}", random.usize(..20)), random.u32(..), random.i32(0..6));
            let (ours, theirs): (Walk, Walk) = (overlays.pointer(&name).unwrap(), function_of(&plain, &name));
            // SAFETY: that is their type.
            unsafe { assert_eq!(ours(seed, depth), theirs(seed, depth), "{name}({seed}, {depth})") };
        }
    };
    walk(0);
    thread::scope(|scope| (1..4).for_each(|seed| drop(scope.spawn(move || walk(seed)))));
    for name in (0..20).map(|index| format!("calls{index}")) {
        type Calls = unsafe extern "C" fn() -> u32;
        // SAFETY: that is their type.
        unsafe {
            assert_eq!(overlays.pointer::<Calls>(&name).unwrap()(), function_of::<Calls>(&plain, &name)())
        };
    }
    assert!(*evictions.lock().unwrap() > 1000);
    assert_eq!((overlays.resident().len(), mapped(folder.path())), (3, 3));
    drop(overlays);
    assert_eq!(mapped(folder.path()), 0);
}

/// Overlays named by letters. Each has one function, which calls back if asked and counts its calls.
struct Letters {
    overlays: Overlays,
    log: Arc<Mutex<String>>,
    folder: TempDir,
}

fn letter(name: char, more: &str, flags: &[&str]) -> (char, Vec<u8>) {
    let code =
        format!("static int state; {more}\nint {name}(void (*f)(void)) {{ if (f) f(); return ++state; }}");
    (name, build(&code, &[flags, &["-fexceptions"]].concat()))
}

fn stem(path: &Path) -> &str {
    path.file_stem().unwrap().to_str().unwrap()
}

impl Letters {
    fn new(builder: OverlaysBuilder, libraries: impl IntoIterator<Item = (char, Vec<u8>)>) -> Self {
        let (folder, log) = (folder(), Arc::new(Mutex::new(String::new())));
        let written = log.clone();
        let mut builder = builder.on_event(move |event| {
            let sign = match event.change {
                Change::Loaded => '+',
                Change::Evicted => '-',
                Change::Stuck => '!',
            };
            *written.lock().unwrap() += &format!("{sign}{}", stem(event.path));
        });
        for (name, library) in libraries {
            let entries = Entry::parse_all(&format!("int {name}(void (*)(void));")).unwrap();
            builder = builder.module(put(&folder, &format!("{name}.so"), &library), entries);
        }
        // SAFETY: none leaves anything behind.
        Self { overlays: unsafe { builder.build() }.unwrap(), log, folder }
    }

    fn plain(budget: Budget, names: &str) -> Self {
        Self::new(Overlays::builder(budget), names.chars().map(|name| letter(name, "", &[])))
    }

    fn enter(&self, name: &str, inside: Option<extern "C-unwind" fn()>) -> i32 {
        // SAFETY: that is its type.
        unsafe { self.overlays.pointer::<Enter>(name).unwrap()(inside) }
    }

    /// Calls each in turn, and gives their counts and the changes.
    fn run(&self, names: &str) -> String {
        let counts: String =
            names.chars().map(|name| self.enter(&name.to_string(), None).to_string()).collect();
        format!("{counts} {}", std::mem::take(&mut *self.log.lock().unwrap()))
    }
}

#[test]
fn the_least_recently_used_goes_and_its_globals_are_reset() {
    let letters = Letters::plain(Budget::Count(3), "abcd");
    assert_eq!(letters.run("abcbac"), "111222 +a+b+c");
    assert_eq!(letters.run("d"), "1 -b+d");
    assert_eq!(letters.run("abc"), "311 -c+b-d+c");
    assert_eq!(letters.overlays.resident().into_iter().map(stem).collect::<String>(), "abc");
    let a: Enter = letters.overlays.pointer("a").unwrap();
    // SAFETY: that is its type.
    assert_eq!(allocations_of(|| assert_eq!(unsafe { a(None) }, 4)), 0);
}

#[test]
fn a_budget_of_bytes_counts_what_is_mapped() {
    let sized = |name, megabytes| letter(name, &format!("char room[{megabytes} << 20];"), &[]);
    let builder = Overlays::builder(Budget::Bytes(5 << 20));
    let letters = Letters::new(builder, [sized('a', 1), sized('b', 1), sized('c', 4), sized('d', 9)]);
    assert_eq!((&*letters.run("abc"), letters.overlays.resident_bytes() >> 20), ("111 +a+b-a-b+c", 4));
    assert_eq!(letters.run("d"), "1 -c+d");
    letters.overlays.trim();
    assert_eq!((&*letters.run(""), letters.overlays.resident_bytes()), (" -d", 0));
}

#[test]
fn busy_modules_stay_and_a_panic_counts_as_leaving() {
    static MEETING: Barrier = Barrier::new(2);
    extern "C-unwind" fn pause_and_panic() {
        MEETING.wait();
        MEETING.wait();
        std::panic::resume_unwind(Box::new(()));
    }
    let letters = Letters::plain(Budget::Count(1), "abc");
    thread::scope(|scope| {
        let inside = scope.spawn(|| letters.enter("a", Some(pause_and_panic)));
        MEETING.wait();
        let log = letters.run("bcb");
        MEETING.wait();
        assert!(inside.join().is_err());
        assert_eq!(log, "111 +a+b-b+c-c+b");
    });
    letters.run("c");
    assert_eq!(mapped(letters.folder.path()), 1);
}

#[test]
fn two_hundred_threads_at_once_are_each_counted() {
    static MEETING: Barrier = Barrier::new(201);
    extern "C-unwind" fn pause() {
        MEETING.wait();
        MEETING.wait();
    }
    let letters = Letters::plain(Budget::Count(0), "ab");
    thread::scope(|scope| {
        for _ in 0..200 {
            let builder = thread::Builder::new().stack_size(256 << 10);
            builder.spawn_scoped(scope, || letters.enter("a", Some(pause))).unwrap();
        }
        MEETING.wait();
        let log = letters.run("b");
        MEETING.wait();
        assert_eq!(log, "1 +a+b");
    });
    letters.overlays.trim();
    assert_eq!(mapped(letters.folder.path()), 0);
}

#[test]
fn one_that_will_not_unload_is_reported_and_stays_counted() {
    let libraries = [letter('a', HOOKS, &["-Wl,-z,nodelete"]), letter('b', HOOKS, &[]), letter('c', "", &[])];
    let letters = Letters::new(Overlays::builder(Budget::Count(2)), libraries);
    assert_eq!(letters.run("abcabc"), "111221 +a+b!a-b+c-c+b-b+c");
    assert_eq!(letters.overlays.resident().into_iter().map(stem).collect::<String>(), "ac");
}

#[test]
fn constructors_and_destructors_may_call_through_the_table() {
    static ENTRIES: OnceLock<[Enter; 2]> = OnceLock::new();
    extern "C" fn call_both() {
        // SAFETY: that is their type.
        ENTRIES.wait().iter().for_each(|entry| _ = unsafe { entry(None) });
    }
    let code = "void (*const volatile host)(void) = (void *)0x5eed5eed;
        __attribute__((constructor, destructor)) static void both(void) { host(); }";
    let mut first = letter('a', code, &[]);
    super::reload::patch(&mut first.1, call_both as *const () as usize);
    let letters = Letters::new(
        Overlays::builder(Budget::Count(1)),
        [first, letter('b', "", &[]), letter('c', "", &[])],
    );
    ENTRIES.set(["a", "b"].map(|name| letters.overlays.pointer(name).unwrap())).unwrap();
    assert_eq!(letters.run("a"), "2 +b+a");
    assert!(letters.run("c").ends_with("+c"));
    drop(letters.overlays);
    assert_eq!(mapped(letters.folder.path()), 0);
}

#[test]
fn a_file_that_goes_bad_reaches_the_handler_and_keeps_its_state() {
    extern "C" fn zero() -> i32 {
        0
    }
    let builder = Overlays::builder(Budget::Count(1)).on_missing(|missing| {
        assert_eq!((missing.symbol, stem(missing.library.as_ref())), ("a", "a"));
        Some(zero as *const c_void)
    });
    let good = letter('a', HOOKS, &[]);
    let letters = Letters::new(builder, [good.clone(), letter('b', "", &[])]);
    assert_eq!(letters.run("ab"), "11 +a-a+b");
    for bad in
        [good.1[..3000].to_vec(), letter('a', "", &[]).1, letter('a', &HOOKS.replace("==", "!="), &[]).1]
    {
        put(&letters.folder, "a.so", &bad);
        assert!(letters.run("a").starts_with("0 "));
    }
    put(&letters.folder, "a.so", &good.1);
    assert_eq!(letters.run("a"), "2 +a");
}

#[test]
fn with_no_handler_a_missing_file_ends_the_program() {
    let output = in_own_process(|| {
        let letters = Letters::plain(Budget::Count(1), "a");
        fs::remove_dir_all(&letters.folder).unwrap();
        letters.run("a");
    });
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(
        !output.status.success() && errors.contains("cannot call `a` of `") && errors.contains("a.so"),
        "{errors}"
    );
}

#[test]
fn a_wrong_set_is_refused_before_anything_is_loaded() {
    let folder = folder();
    put(&folder, "a.so", &letter('a', "", &[]).1);
    put(&folder, "b.so", &letter('b', "void *thunkit_import_z;", &[]).1);
    for (modules, message) in [
        (&[("a.so", "int a(int, ...);")][..], "`a` is variadic"),
        (&[("a.so", "int c(void);")], "has no symbol `c`"),
        (&[("c.so", "int c(void);")], "No such file"),
        (&[(".", "int c(void);")], "it is not a file"),
        (&[("b.so", "int b(void);")], "there is no entry `z`"),
        (&[("a.so", "int a(void);"), ("b.so", "int a(void);")], "`a` is an entry of both"),
        (&[("a.so", "int a(void);"), ("./a.so", "int b(void);")], "among the overlays twice"),
    ] {
        let builder = modules.iter().fold(Overlays::builder(Budget::Count(1)), |builder, (name, entries)| {
            builder.module(folder.path().join(name), Entry::parse_all(entries).unwrap())
        });
        // SAFETY: nothing is loaded.
        let error: Error = unsafe { builder.build() }.unwrap_err();
        assert!(error.to_string().contains(message), "{error}");
    }
}

use std::os::unix::fs::FileExt;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Barrier, OnceLock, mpsc};
use std::time::Duration;
use std::{fs, thread};

use tempfile::TempDir;
use thunkit::Error;
use thunkit::link::{Entry, Module};

use super::{HOOKS, build, folder, mapped, put};

type Get = unsafe extern "C" fn() -> usize;
type Around = unsafe extern "C-unwind" fn(extern "C-unwind" fn()) -> usize;

/// Replaces the one word of a library that is `0x5eed5eed`.
pub fn patch(library: &mut [u8], word: usize) {
    let marker = 0x5eed_5eed_usize.to_ne_bytes();
    let at = library.windows(marker.len()).position(|it| it == marker).unwrap();
    library[at..][..marker.len()].copy_from_slice(&word.to_ne_bytes());
}

/// The version after a thousand reloads. qemu translates its code anew after each, so it does twenty.
fn last_version() -> usize {
    if std::env::var_os("THUNKIT_RUNNER").is_some() { 21 } else { 1001 }
}

const DECLARATIONS: &str = "size_t version(void); size_t add(void); size_t around(void (*)(void));";
const CODE: &str = "
    #include <stddef.h>
    static const volatile size_t number = 0x5eed5eed;
    static size_t state;
    size_t version(void) { return number; }
    size_t add(void) { return __atomic_add_fetch(&state, 1, __ATOMIC_RELAXED); }
    size_t around(void (*inside)(void)) { inside(); add(); return number; }";

/// A module that is open at version 1, and the means to write other versions.
struct Project {
    module: Module,
    folder: TempDir,
    library: Vec<u8>,
}

impl Project {
    fn new(more: &str, entries: Vec<Entry>) -> Self {
        let (folder, library) = (folder(), build(&format!("{CODE}\n{more}"), &["-fexceptions"]));
        let mut first = library.clone();
        patch(&mut first, 1);
        // SAFETY: every build is harmless.
        let module = unsafe { Module::open(put(&folder, "game.so", &first), entries) }.unwrap();
        Self { module, folder, library }
    }

    fn declared(more: &str) -> Self {
        Self::new(more, Entry::parse_all(DECLARATIONS).unwrap())
    }

    fn write(&self, name: &str, version: usize) {
        let mut library = self.library.clone();
        patch(&mut library, version);
        put(&self.folder, name, &library);
    }

    fn call(&self, symbol: &str) -> usize {
        // SAFETY: that is the type of all but `around`.
        unsafe { self.module.pointer::<Get>(symbol).unwrap()() }
    }

    fn around(&self, inside: extern "C-unwind" fn()) -> usize {
        // SAFETY: that is its type.
        unsafe { self.module.pointer::<Around>("around").unwrap()(inside) }
    }

    /// Reloads up to a version while two threads repeat some work, and gives how often they did.
    fn reload_under(&self, last: usize, work: impl Fn(&mut usize) + Sync) -> usize {
        let (is_done, laps) = (AtomicBool::new(false), AtomicUsize::new(0));
        thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| {
                    let mut memory = 0;
                    while !is_done.load(SeqCst) {
                        work(&mut memory);
                        laps.fetch_add(1, SeqCst);
                    }
                });
            }
            let is_right = (2..=last).all(|version| {
                self.write("game.so", version);
                self.module.reload_within(Duration::from_secs(60)) == Ok(version as u64)
            });
            is_done.store(true, SeqCst);
            assert!(is_right);
        });
        laps.into_inner()
    }
}

#[test]
fn a_thousand_reloads_switch_the_whole_table_under_calling_threads() {
    let names: Vec<_> = (0..200).map(|index| format!("f{index}")).collect();
    let code: String =
        names.iter().map(|name| format!("size_t {name}(void) {{ return number; }}\n")).collect();
    let project = Project::new(&code, names.iter().cloned().map(Entry::from).collect());
    let pointers = || ["f0", "f199", "f100"].map(|name| project.module.pointer::<Get>(name).unwrap());
    let (functions, last) = (pointers(), last_version());
    // A table that switched in pieces would show an old version after a new one.
    let laps = project.reload_under(last, |newest| {
        for function in functions {
            // SAFETY: that is its type.
            let version = unsafe { function() };
            assert!((*newest..=last).contains(&version), "{version} after {newest}");
            *newest = version;
        }
    });
    assert!(laps > 0);
    assert_eq!(pointers().map(|it| it as usize), functions.map(|it| it as usize));
    assert_eq!((project.call("f7"), mapped(project.folder.path())), (last, last));
    assert_eq!(fs::read_dir(&project.folder).unwrap().count(), 1, "no copy is left on the disk");
    // SAFETY: no call is in flight.
    assert_eq!(unsafe { project.module.unload_old_copies() }, last - 1);
    assert_eq!((project.call("f7"), mapped(project.folder.path())), (last, 1));
    // SAFETY: as above.
    unsafe { project.module.unload() };
    assert_eq!(mapped(project.folder.path()), 0);
}

#[test]
fn hooks_lose_no_update_in_a_thousand_reloads() {
    static ADD: OnceLock<Get> = OnceLock::new();
    extern "C-unwind" fn again() {
        // SAFETY: that is its type.
        unsafe { ADD.wait()() };
    }
    let (project, last) = (Project::declared(HOOKS), last_version());
    ADD.set(project.module.pointer("add").unwrap()).unwrap();
    let laps = project.reload_under(last, |_| assert_ne!(project.around(again), 0));
    assert_eq!((project.call("add"), project.call("version")), (2 * laps + 1, last));
}

#[test]
fn a_call_in_flight_ends_in_the_old_code_which_stays_mapped() {
    static MEETING: Barrier = Barrier::new(2);
    extern "C-unwind" fn pause() {
        MEETING.wait();
        MEETING.wait();
    }
    for hooks in ["", HOOKS] {
        let project = Project::declared(hooks);
        project.write("game.so", 2);
        thread::scope(|scope| {
            let call = scope.spawn(|| project.around(pause));
            MEETING.wait();
            let outcomes = [(); 2].map(|()| project.module.reload_within(Duration::from_millis(60)));
            let version = project.call("version");
            MEETING.wait();
            assert_eq!(call.join().unwrap(), 1);
            if hooks.is_empty() {
                assert_eq!((outcomes, version), ([Ok(2), Ok(3)], 2));
            } else {
                assert!(outcomes[1].as_ref().unwrap_err().to_string().contains("a call is still in flight"));
                assert_eq!((version, project.module.reload(), project.call("add")), (1, Ok(2), 2));
            }
        });
        drop(project.module);
        assert_eq!(mapped(project.folder.path()), if hooks.is_empty() { 3 } else { 2 });
    }
}

#[test]
fn a_reload_from_inside_is_refused_and_a_panic_counts_as_leaving() {
    static PROJECT: OnceLock<Module> = OnceLock::new();
    extern "C-unwind" fn reload_and_panic() {
        std::panic::resume_unwind(Box::new(PROJECT.wait().reload().unwrap_err()));
    }
    let project = Project::declared(HOOKS);
    PROJECT.set(project.module.clone()).unwrap();
    let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| project.around(reload_and_panic)));
    assert!(panic.unwrap_err().downcast::<Error>().unwrap().to_string().contains("itself inside the module"));
    assert_eq!(project.module.reload_within(Duration::ZERO), Ok(2));
}

#[test]
fn a_bad_build_changes_nothing() {
    let project = Project::declared(HOOKS);
    let whole = &project.library;
    let cut = (0..whole.len()).step_by(509).chain([whole.len() - 1]);
    let halves = cut.clone().map(|len| whole[..len].to_vec());
    let unfilled = cut
        .filter(|len| len + 64 < whole.len())
        .map(|len| [&whole[..len], &vec![0; whole.len() - len]].concat());
    let with = |code: &str| build(&format!("{CODE}\n{code}"), &[]);
    let others = [
        (b"not a library".to_vec(), "is not a shared library"),
        (build("int version(void) { return 0; }", &[]), "has no symbol `add`, `around`"),
        (
            with(&format!("{HOOKS} void nowhere(void); void f(void) {{ nowhere(); }}")),
            "game.so: undefined symbol: nowhere",
        ),
        (with(""), "has no symbol `thunkit_module_restore`"),
        (with("void thunkit_module_restore(void) {}"), "has no symbol `thunkit_module_save`"),
        (with(&HOOKS.replace("size == ", "size != ")), "refused the state"),
        (with(&format!("{HOOKS} void *thunkit_import_ad;")), "there is no entry `ad`"),
    ];
    let mut count = 0;
    for (library, message) in halves.chain(unfilled).map(|it| (it, "half-written")).chain(others) {
        put(&project.folder, "game.so", &library);
        let error = project.module.reload().unwrap_err().to_string();
        assert!(error.contains(message) && error.contains("/game.so`"), "{error}");
        count += 1;
        assert_eq!((project.call("version"), project.call("add"), project.module.version()), (1, count, 1));
    }
    fs::remove_file(project.module.path()).unwrap();
    assert!(project.module.reload().unwrap_err().to_string().contains("No such file"));
    assert_eq!(fs::read_dir(&project.folder).unwrap().count(), 0);
    project.write("game.so", 2);
    assert_eq!((project.module.reload(), project.call("add")), (Ok(2), count + 1));
}

#[test]
fn entries_are_checked_and_hooks_may_come_later() {
    let mut project = Project::declared("");
    project.library = build(&format!("{CODE}{HOOKS}"), &[]);
    project.reload_under(20, |_| assert_ne!(project.call("version"), 0));
    assert_eq!((project.call("add"), project.module.reload(), project.call("add")), (1, Ok(21), 2));
    assert!(project.module.address("versoin").unwrap_err().to_string().ends_with("did you mean `version`?"));

    let error = |entries: Vec<Entry>| {
        // SAFETY: it is harmless.
        unsafe { Module::open(project.module.path(), entries) }.unwrap_err().to_string()
    };
    assert!(error(vec!["add".into()]).contains("`add` has no signature"));
    assert!(error(Entry::parse_all("int add(int, ...);").unwrap()).contains("`add` is variadic"));
    assert!(error(vec!["add".into(), "add".into()]).contains("twice"));
    assert!(error(vec![thunkit::signature_of::<Get>().into()]).contains("entry 1 has no name"));
    assert!(
        error(vec!["memcpy".into()]).contains("has no symbol `memcpy`"),
        "the C library's does not count"
    );
}

#[test]
fn a_watcher_follows_a_file_however_it_changes() {
    let project = Project::declared(HOOKS);
    let (path, (sender, reports)) = (project.module.path(), mpsc::channel());
    // A change from before the watch began is not missed.
    project.write("game.so", 2);
    let watcher = project.module.watch(move |outcome| sender.send(outcome).unwrap()).unwrap();
    let next = || reports.recv_timeout(Duration::from_secs(30)).unwrap();
    // On a busy machine, it may catch a file that is being written.
    let loaded = || std::iter::repeat_with(next).flatten().next().map(|_| project.call("version")).unwrap();
    assert_eq!(loaded(), 2);
    project.write("game.so", 3);
    assert_eq!(loaded(), 3);
    project.write("next.so", 4);
    fs::rename(path.with_file_name("next.so"), path).unwrap();
    assert_eq!(loaded(), 4);
    // A linker that has sized its file and written its tables may still have the code to do.
    let (mut whole, file) = (project.library.clone(), fs::File::create(path).unwrap());
    file.write_all_at(&whole, 0).unwrap();
    thread::sleep(Duration::from_millis(300));
    patch(&mut whole, 7);
    file.write_all_at(&whole, 0).unwrap();
    drop(file);
    assert_eq!((next(), project.call("version")), (Ok(5), 7));
    fs::write(path, &project.library[..5000]).unwrap();
    assert!(next().unwrap_err().to_string().contains("half-written"));
    for version in [5, 6] {
        fs::remove_dir_all(&project.folder).unwrap();
        fs::create_dir(&project.folder).unwrap();
        project.write("game.so", version);
        assert_eq!(loaded(), version);
    }
    drop(watcher);
    assert_eq!(reports.recv(), Err(mpsc::RecvError));
}

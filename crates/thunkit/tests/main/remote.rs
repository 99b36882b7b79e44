//! Remote libraries with a helper of this architecture. The command's tests have the other architectures.
#![allow(clippy::undocumented_unsafe_blocks, reason = "each call passes what its declaration says")]

mod ending;

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, mpsc};
use std::time::Duration;
use std::{fs, thread};

use thunkit::remote::{Fate, Function, Library, Options, Reply};
use thunkit::{Callback, Error, Signature, Value};

const CODE: &str = r#"
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
struct item { const char *name; long weight; int (*judge)(long); };
long weigh(struct item items[], int n) {
  long sum = 0;
  for (int i = 0; i < n; i++) sum += items[i].weight += strlen(items[i].name) + items[i].judge(i);
  return sum;
}
void fill_and_crash(char *to, int n) { memset(to, 'x', n); *(volatile int *)0 = 1; }
int fill_slowly(unsigned char *to, int n, int value, int (*poll)(int)) {
  for (int i = 0; i < n; i++) to[i] = value + (i % 64 ? 0 : poll(0));
  return value;
}
int descend(int depth, const char *label, int (*again)(int)) {
  int below = depth ? again(depth - 1) : 0;
  return atoi(label) == depth ? below + 1 : -1000000;
}
static __thread int own;
int count_up(void) { return ++own; }
struct job { int (*work)(void *); void *context; int sum; };
static void *run(void *job_) {
  struct job *job = job_;
  for (own = 100; own < 110;) job->sum += job->work(job->context);
  return 0;
}
int on_threads(int n, int (*work)(void *), void *context) {
  pthread_t threads[n];
  struct job jobs[n];
  int sum = 0;
  for (int i = 0; i < n; i++) jobs[i] = (struct job){work, context}, pthread_create(threads + i, 0, run, jobs + i);
  for (int i = 0; i < n; i++) pthread_join(threads[i], 0), sum += jobs[i].sum;
  return sum;
}
void meet(int n) { static _Atomic int here; for (here++; here < n;) usleep(100); }
int swap_errno(int (*f)(void)) { int first = errno; errno = EDOM; f(); return first; }
int ask(int (*f)(const char *question, char *answer, size_t *size)) {
  char answer[16] = "";
  size_t size = sizeof answer;
  f("six times seven", answer, &size);
  return atoi(answer) * 100 + size;
}
static int (*kept)(void);
void *keep(int (*f)(void)) { void *old = kept; kept = f; return old; }
int use_kept(void) { return kept(); }
static jmp_buf outer;
int protect(int (*f)(void)) { return setjmp(outer) ? 1 : f(); }
int raise_error(void) { longjmp(outer, 1); }
void add(int *sum, int *a, int *b) { *sum = *a + *b; }
int twice(int x) { return 2 * x; }
void *doubler(void) { return twice; }
void mark(const char *path) { static char file[512]; void at_end(int, void *); on_exit(at_end, strcpy(file, path)); }
void at_end(int status, void *path) { usleep(50000), fclose(fopen(path, "w")); }
"#;

static BUILT: LazyLock<tempfile::TempDir> =
    LazyLock::new(|| crate::support::compile(CODE, &["-O2", "-shared", "-fPIC", "-pthread"]));

/// It has the C library's functions too.
fn open() -> Library {
    Library::open(BUILT.path().join("out")).unwrap()
}

fn call(library: &Library, declaration: &str, arguments: &[Value]) -> Result<Reply, Error> {
    unsafe { library.function(declaration)?.call(arguments) }
}

#[track_caller]
fn value(library: &Library, declaration: &str, arguments: &[Value]) -> Value {
    call(library, declaration, arguments).unwrap().value
}

#[track_caller]
fn says<T: std::fmt::Debug>(outcome: Result<T, Error>, parts: &[&str]) {
    let message = outcome.unwrap_err().to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

fn pointer(value: &Value) -> *mut c_void {
    if let Value::Pointer(pointer) = *value { pointer } else { panic!("{value:?}") }
}

fn callback(declaration: &str, handler: impl Fn(&[Value]) -> Value + Send + Sync + 'static) -> Callback {
    Callback::new(Signature::parse(declaration).unwrap(), handler).unwrap()
}

fn is_running(id: u32) -> bool {
    fs::exists(format!("/proc/{id}")).unwrap()
}

#[test]
fn buffers_and_strings_are_copied_each_way() {
    let library = open();
    for len in [0, 1, 1000, 300_000, 5_000_000] {
        let (from, mut to): (Vec<_>, _) = ((0..len).map(|at| (at % 251) as u8).collect(), vec![7; len + 1]);
        let memcpy = "void *memcpy([out] void dest[.n], const void src[.n], size_t n)";
        let result = value(&library, memcpy, &[to.as_mut_ptr().into(), from.as_ptr().into(), len.into()]);
        assert!(to[..len] == from && to[len] == 7 && result == to.as_ptr().into());
    }
    let (text, mut end) = (c"  12 monkeys", std::ptr::null::<c_char>());
    let strtol = "long strtol(const char *s, [out] char **end, int base)";
    let reply = call(&library, strtol, &[text.as_ptr().into(), (&raw mut end).into(), 10.into()]).unwrap();
    assert_eq!(
        (&reply.value, reply.out_text(1), end),
        (&12.into(), Some(c" monkeys"), text.as_ptr().wrapping_add(4))
    );
    assert_eq!(value(&library, strtol, &[c"5".into(), Value::NULL, 10.into()]), 5.into());
    let wide = ['a' as u32, 0x100, 0x1f600, 0];
    assert_eq!(value(&library, "size_t wcslen(const wchar_t *s)", &[wide.as_ptr().into()]), 3.into());
    let (epoch, ctime) = (0_i64, "char *ctime([in] const long long *time)");
    assert!(call(&library, ctime, &[(&raw const epoch).into()]).unwrap().text().unwrap().count_bytes() == 25);
    says(library.function("int puts([in] unsigned char *s)"), &["parameter 1", "needs a length"]);
    // A manual page's prototype does not say that the buffer is written, or that it is not.
    let mut bytes = [0_u8; 4];
    value(
        &library,
        "void *memset(void s[.n], int c, size_t n);",
        &[bytes.as_mut_ptr().into(), 9.into(), 3.into()],
    );
    assert_eq!(bytes, [9, 9, 9, 0]);
    assert_eq!(value(&library, "size_t strlen(char s[4])", &[c"abc".as_ptr().into()]), 3.into());
    let memset = "void memset([out] char s[n], int c, long n)";
    says(
        call(&library, memset, &[bytes.as_mut_ptr().into(), 0.into(), (-1).into()]),
        &["parameter 1", "length is -1"],
    );
}

#[test]
fn a_buffer_that_did_not_change_is_not_written_back() {
    let library = open();
    for add in ["void add([out] int *sum, int a[1], int b[1])", "void add(int sum[1], int a[1], int b[1])"] {
        let mut number = 21;
        let place = Value::from(&raw mut number);
        value(&library, add, &[place.clone(), place.clone(), place]);
        assert_eq!(number, 42, "{add}");
    }
    // It is read-only, and its padding is not zero.
    static PADDED: [u32; 2] = [0x0707_0701, 5];
    let length = "struct s { bool flag; int number; }; size_t strlen(struct s items[1])";
    assert_eq!(value(&library, length, &[PADDED.as_ptr().into()]), 1.into());
}

#[test]
fn what_is_passed_by_reference_or_by_copy_crosses_both_ways() {
    static FORTY: i32 = 40;
    let (library, mut sum, mut two) = (open(), 0, 2);
    let add = "void add([copy] int sum, [reference] const int a, [reference] int b)";
    value(&library, add, &[(&raw mut sum).into(), (&raw const FORTY).into(), (&raw mut two).into()]);
    assert_eq!((sum, two), (42, 2));
    let (mut len, mut numbers) = (3, [1, 2, 3]);
    let add = "void add([copy] int numbers[n], [reference] int n, [reference] int b)";
    value(&library, add, &[numbers.as_mut_ptr().into(), (&raw mut len).into(), (&raw mut sum).into()]);
    assert_eq!(numbers, [45, 2, 3]);
    let file = value(&library, "FILE *tmpfile(void)", &[]);
    assert_eq!(value(&library, "int fclose([reference] FILE *file)", &[file]), 0.into());
}

#[test]
fn strings_and_callbacks_cross_inside_structs() {
    #[repr(C)]
    struct Item(*const c_char, std::ffi::c_long, extern "C" fn(std::ffi::c_long) -> i32);
    extern "C" fn judge(index: std::ffi::c_long) -> i32 {
        index as i32 % 2
    }
    // More strings than a lane's own memory holds.
    let name = std::ffi::CString::new([b'n'; 200]).unwrap();
    let mut items: Vec<_> = (0..3000).map(|_| Item(name.as_ptr(), 1, judge)).collect();
    let weigh = "struct item { const char *name; long weight; int (*judge)(long); };
        long weigh([in, out] struct item items[n], int n);";
    assert_eq!(value(&open(), weigh, &[items.as_mut_ptr().into(), 3000.into()]), (3000 * 201 + 1500).into());
    assert_eq!((items[2999].0, items[2999].1, items[2999].2(3)), (name.as_ptr(), 202, 1));
}

#[test]
fn handles_go_back_are_read_and_written_and_expire() {
    let (library, other) = (open(), open());
    let reply = call(&library, "char *strdup(const char *)", &[c"text".into()]).unwrap();
    let (handle, strlen) = (pointer(&reply.value), "size_t strlen(const char *s)");
    library.write(handle, b"T").unwrap();
    assert_eq!((reply.text(), &*library.read_text(handle).unwrap()), (Some(c"text"), c"Text"));
    let inside = library.handle_of(library.address_of(handle).unwrap() + 1).unwrap();
    assert_eq!(value(&library, strlen, &[inside.into()]), 3.into());
    says(call(&other, strlen, &[handle.into()]), &["parameter 1", "another library"]);
    says(library.read(library.handle_of(8192).unwrap(), &mut [0]), &["0x2000 cannot be read"]);
    says(library.write(library.symbol("twice").unwrap(), b"x"), &["cannot be written"]);
    says(
        call(&library, "void free(void *p)", &[(&raw const handle).into()]),
        &["parameter 1", "caller's own"],
    );
    assert_eq!(call(&library, "char *getenv(const char *)", &[c"NO SUCH".into()]).unwrap().text(), None);

    let (twice, signature) =
        (value(&library, "void *doubler(void)", &[]), Signature::parse("int f(int)").unwrap());
    let twice = library.function_at(pointer(&twice), signature.clone(), signature).unwrap();
    assert_eq!(unsafe { twice.call(&[4.into()]) }.unwrap().value, 8.into());
    library.restart().unwrap();
    says(call(&library, strlen, &[handle.into()]), &["before a restart"]);
    says(library.read_text(handle), &["before a restart"]);
    says(unsafe { twice.call(&[4.into()]) }, &["before a restart"]);
}

#[test]
fn what_cannot_cross_is_refused_when_it_is_bound() {
    let library = open();
    for (declaration, parts) in [
        ("int vprintf(const char *format, va_list list)", ["parameter 2 (`va_list list`)", "variadic"]),
        ("char *gets([out] char *s)", ["parameter 1 (`char *s`)", "needs a length"]),
        ("int puts(const char s[missing])", ["parameter 1", "`missing`"]),
        ("int puts([out] char s[n], [out] int *n)", ["parameter 1", "`n`"]),
        ("int fclose([in, out] FILE *file)", ["parameter 1", "size of `FILE`"]),
        ("int abs(int, union { int i; void *p; } u)", ["parameter 2", "union"]),
        ("union { int i; void *p; } abs(int)", ["the result", "union"]),
        ("int abs(int (*log)(const char *, ...))", ["parameter 1", "variadic callback"]),
        ("int abs(int (*f)([out] char *text))", ["parameter 1 (`char *text`)", "needs a length"]),
        ("int abs(struct { char c[300000]; } big)", ["parameter 1", "at most"]),
        ("int abs([name] int x)", ["parameter 1", "evaluated"]),
        ("int puts([reference] const char c)", ["parameter 1", "needs a length"]),
        ("int puts([in] const char *n, char s[n])", ["parameter 2", "`n`"]),
        ("int twise(int)", ["no symbol `twise`", "did you mean `twice`"]),
    ] {
        says(library.function(declaration), &parts);
    }
    says(call(&library, "int abs(int)", &[]), &["1 parameters, but got 0"]);
    says(
        call(&library, "int abs(int x)", &[(1_i64 << 40).into()]),
        &["parameter 1 (`int x`)", "does not fit"],
    );
    says(Library::open("no-such-library"), &["cannot open `no-such-library`"]);
    says(Options::new().runner(["no-such-runner"]).open("c"), &["cannot start", "no-such-runner"]);
    says(Options::new().runner(["false"]).open("c"), &["cannot start", "exited with status 1"]);
}

#[test]
fn shared_memory_is_not_copied() {
    let library = open();
    let mut shared = library.share(1 << 20).unwrap();
    shared.write(10, b"needle\0");
    let inside = shared.as_ptr().wrapping_add(10);
    let found =
        value(&library, "void *memchr(const void *, int, size_t)", &[inside.into(), b'd'.into(), 6.into()]);
    assert_eq!(found, inside.wrapping_add(3).into());
    let fill = "void fill_and_crash([out] char to[n], int n)";
    says(call(&library, fill, &[inside.into(), (1 << 20).into()]), &["shared buffer ends after"]);
    says(call(&library, fill, &[inside.into(), 2.into()]), &["SIGSEGV"]);
    let mut bytes = [0; 6];
    shared.read(10, &mut bytes);
    assert_eq!(&bytes, b"xxedle");
    library.restart().unwrap();
    assert_eq!(value(&library, "size_t strlen(const char *)", &[inside.into()]), 6.into());
    assert_eq!(library.share(usize::MAX).unwrap_err(), Error::Exhausted);
}

#[test]
fn callbacks_nest_on_the_calling_thread() {
    static DESCEND: OnceLock<(Function, Callback)> = OnceLock::new();
    fn descend(depth: i128) -> Value {
        let ((function, again), label) = (DESCEND.get().unwrap(), format!("{depth:<400}\0"));
        unsafe { function.call(&[depth.into(), label.as_ptr().into(), again.into()]) }.unwrap().value
    }
    let nest = || {
        let own = thread::current().id();
        let again = callback("int f(int)", move |values| {
            assert_eq!(thread::current().id(), own);
            if let [Value::Int(depth)] = *values { descend(depth) } else { unreachable!() }
        });
        DESCEND.get_or_init(|| {
            (open().function("int descend(int, const char *, int (*)(int))").unwrap(), again)
        });
        assert_eq!(descend(1500), 1501.into());
    };
    thread::Builder::new().stack_size(64 << 20).spawn(nest).unwrap().join().unwrap();
}

#[test]
fn a_callback_gets_copies_and_errno_crosses() {
    let library = open();
    unsafe extern "C" fn answer(question: *const c_char, answer: *mut u8, size: &mut usize) -> i32 {
        assert_eq!((unsafe { CStr::from_ptr(question) }, *size), (c"six times seven", 16));
        unsafe { answer.copy_from(b"42".as_ptr(), 2) };
        *size = 2;
        0
    }
    let ask = "int ask(int (*f)(const char *question, [out] char answer[size], [in, out] size_t *size))";
    assert_eq!(value(&library, ask, &[(answer as *const ()).into()]), 4202.into());
    let (other, null) = (open(), callback("int f(void *)", |_| 0.into()));
    let wild = "int descend(int, const char *, int (*)(const char *text))";
    says(
        call(&other, wild, &[8193.into(), c"".into(), (&null).into()]),
        &["`descend`", "parameter 1", "cannot be read"],
    );
    assert_eq!(other.fate(), Some(Fate::Broken));

    extern "C" fn change() -> i32 {
        assert_eq!(errno::errno().0, libc::EDOM);
        errno::set_errno(errno::Errno(libc::ERANGE));
        0
    }
    let (swap, mut first) = (library.function("int swap_errno(int (*)(void))").unwrap(), 0_i32);
    let argument = change as *const ();
    errno::set_errno(errno::Errno(libc::EPERM));
    let reply = unsafe { swap.call_raw((&raw mut first).cast(), &[(&raw const argument).cast()]) }.unwrap();
    assert_eq!((errno::errno().0, reply.errno, first), (libc::ERANGE, libc::ERANGE, libc::EPERM));
}

#[test]
fn a_kept_callback_keeps_its_address_until_it_is_withdrawn() {
    let (library, seven) = (open(), callback("int f(void)", |_| 7.into()));
    let keep = || value(&library, "void *keep(int (*)(void))", &[(&seven).into()]);
    assert_eq!([keep(), keep()], [Value::NULL, (&seven).into()]);
    assert_eq!(value(&library, "int use_kept(void)", &[]), 7.into());
    library.withdraw(seven.address());
    drop(seven);
    says(call(&library, "int use_kept(void)", &[]), &["`use_kept`", "withdrawn"]);
}

#[test]
fn withdrawing_waits_for_a_callback_that_is_running() {
    for restarts in [false, true] {
        let (library, (report, reports)) = (open(), mpsc::channel());
        let slow = callback("int f(void)", move |_| {
            report.send("began").unwrap();
            thread::sleep(Duration::from_millis(200));
            report.send("ended").unwrap();
            0.into()
        });
        value(&library, "void *keep(int (*)(void))", &[(&slow).into()]);
        thread::scope(|scope| {
            scope.spawn(|| assert!(call(&library, "int use_kept(void)", &[]).is_ok() || restarts));
            assert_eq!(reports.recv(), Ok("began"));
            if restarts {
                library.restart().unwrap();
            }
            library.withdraw(slow.address());
            assert_eq!(reports.try_recv(), Ok("ended"));
        });
    }
}

#[test]
fn a_callback_may_withdraw_itself() {
    static LIBRARY: LazyLock<Library> = LazyLock::new(open);
    extern "C" fn once() -> i32 {
        LIBRARY.withdraw(once as *const c_void);
        5
    }
    assert_eq!(value(&LIBRARY, "int protect(int (*)(void))", &[(once as *const ()).into()]), 5.into());
    LIBRARY.close();
}

#[test]
fn a_longjmp_over_a_callback_is_an_error_and_not_another_calls_result() {
    let (library, (report, reports)) = (open(), mpsc::channel());
    let inner = library.clone();
    let fail = callback("int f(void)", move |_| {
        report.send(call(&inner, "int raise_error(void)", &[]).map(drop)).unwrap();
        0.into()
    });
    let outer = call(&library, "int protect(int (*)(void))", &[(&fail).into()]);
    says(reports.recv().unwrap(), &["`raise_error`", "exited with status 125"]);
    says(outer, &["`protect`"]);
}

#[test]
fn only_the_process_that_is_asked_becomes_the_helper() {
    // The script first runs a program that contains thunkit, with the helper's environment and files.
    let script = r#"$THUNKIT_RUNNER "$1" --list >/dev/null && exec $THUNKIT_RUNNER "$@""#;
    let library = Options::new().runner(["sh", "-c", script, "sh"]).open("c").unwrap();
    assert_eq!(value(&library, "int getpid(void)", &[]), library.process_id().unwrap().into());
}

#[test]
#[ignore = "needs root"]
fn a_privileged_program_neither_starts_a_helper_nor_is_one() {
    let runner = ["setpriv", "--egid=65534", "--keep-groups"];
    says(Options::new().runner(runner).open("c"), &["exited with status 125"]);
    // The bare system call changes only its own thread.
    let as_another_group = || {
        assert_eq!(unsafe { libc::syscall(libc::SYS_setregid, -1, 65534) }, 0);
        says(Library::open("c"), &["set-user-ID"]);
    };
    thread::spawn(as_another_group).join().unwrap();
}

#[test]
#[cfg(target_arch = "x86")]
fn a_32_bit_caller_uses_a_64_bit_helper() {
    use std::ffi::c_long;
    let mut cargo = std::process::Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet", "--offline", "--example", "thunkit-helper"]).env_remove("CC");
    assert!(cargo.current_dir(env!("CARGO_MANIFEST_DIR")).status().unwrap().success());
    let helper = concat!(env!("CARGO_TARGET_TMPDIR"), "/../../debug/examples/thunkit-helper");
    let options = Options::new().helper(helper).target("x86_64-linux-gnu".parse().unwrap());
    let library = options.open("c").unwrap();

    let atol = |text: &CStr| call(&library, "long atol(const char *)", &[text.into()]);
    assert_eq!(atol(c"-2147483648").unwrap().value, i32::MIN.into());
    says(atol(c"2147483648"), &["the result", "in the caller", "does not fit"]);
    let ldiv = "typedef struct { long quot, rem; } ldiv_t; ldiv_t ldiv(long, long)";
    assert_eq!(value(&library, ldiv, &[(-17).into(), 5.into()]), [-3, -2].into());

    let reply = call(&library, "char *strdup(const char *)", &[c"text".into()]).unwrap();
    assert!(library.address_of(pointer(&reply.value)).unwrap() > u32::MAX.into());
    assert_eq!(reply.text(), Some(c"text"));
    let (mut line, snprintf) = ([0_u8; 12], "int snprintf([out] char s[n], size_t n, const char *, ...)");
    let arguments =
        [line.as_mut_ptr().into(), 12.into(), c"%s %d %.1f".into(), reply.value, 7.into(), 2.5.into()];
    assert_eq!((value(&library, snprintf, &arguments), &line), (10.into(), b"text 7 2.5\0\0"));
    let mmap = "void *mmap(void *, size_t, int, int, int, long)";
    let failed = call(&library, mmap, &[Value::NULL, 0.into(), 0.into(), 0.into(), (-1).into(), 0.into()]);
    assert_eq!(pointer(&failed.unwrap().value), libc::MAP_FAILED);

    extern "C" fn compare(a: &c_long, b: &c_long) -> i32 {
        a.cmp(b) as i32
    }
    let mut numbers: Vec<c_long> = (0..200).map(|at| at * 79 % 200 - 100).collect();
    let qsort = "void qsort(long base[n], size_t n, size_t, int (*)(const long a[1], const long b[1]))";
    value(
        &library,
        qsort,
        &[numbers.as_mut_ptr().into(), 200.into(), 8.into(), (compare as *const ()).into()],
    );
    assert!(numbers.into_iter().eq(-100..100));

    let (shared, mut large) = (library.share(1 << 20).unwrap(), vec![0_u8; 1 << 20]);
    let memset = "void *memset(void *, int, size_t)";
    assert_eq!(
        value(&library, memset, &[shared.as_ptr().into(), 3.into(), (1 << 20).into()]),
        shared.as_ptr().into()
    );
    let memcpy = "void memcpy([out] char to[n], const void *from, size_t n)";
    value(&library, memcpy, &[large.as_mut_ptr().into(), shared.as_ptr().into(), (1 << 20).into()]);
    assert!(large == [3; 1 << 20]);
    says(call(&library, "int puts(const char *)", &[Value::NULL]), &["SIGSEGV"]);
    library.restart().unwrap();
    says(library.read_text(pointer(&arguments[3])), &["before a restart"]);
}

#[test]
fn threads_call_at_once_and_the_librarys_own_call_back() {
    let library = open();
    let (meet, count_up) =
        (library.function("void meet(int)").unwrap(), library.function("int count_up(void)").unwrap());
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| unsafe {
                count_up.call(&[]).unwrap();
                meet.call(&[8.into()]).unwrap();
                (2..300).for_each(|count| assert_eq!(count_up.call(&[]).unwrap().value, count.into()));
            });
        }
    });
    // Each call from a callback runs on the library's thread that waits for it.
    let calls = AtomicUsize::new(0);
    let work = callback("int work(void *)", move |values| unsafe {
        (*pointer(&values[0]).cast::<AtomicUsize>()).fetch_add(1, SeqCst);
        count_up.call(&[]).unwrap().value
    });
    let on_threads = "int on_threads(int n, int (*work)(void *), void *context)";
    let sum = value(&library, on_threads, &[6.into(), (&work).into(), (&raw const calls).into()]);
    assert_eq!((sum, calls.load(SeqCst)), ((6 * 1055).into(), 60));
}

#[test]
fn a_narrowed_function_is_a_plain_pointer() {
    let (library, failures) = (open(), Arc::new(Mutex::new(Vec::new())));
    let narrow = |declaration, result: fn() -> Value| {
        let failures = Arc::clone(&failures);
        let on_failure = move |error: &Error| (failures.lock().unwrap().push(error.to_string()), result()).1;
        library.function(declaration).unwrap().narrow(on_failure).unwrap()
    };
    let pointers =
        [narrow("char *strdup(const char *)", || Value::NULL), narrow("void free(void *)", || Value::Void)];
    let strdup: extern "C" fn(*const c_char) -> *const c_char =
        unsafe { std::mem::transmute(pointers[0].address()) };
    let free: extern "C" fn(*const c_char) = unsafe { std::mem::transmute(pointers[1].address()) };
    let copy = strdup(c"readable".as_ptr());
    assert_eq!(unsafe { CStr::from_ptr(copy) }, c"readable");
    free(copy);
    assert_eq!(*failures.lock().unwrap(), [""; 0]);
    assert!(strdup(std::ptr::null()).is_null());
    assert_eq!(*failures.lock().unwrap(), ["`strdup` failed: the helper was killed by SIGSEGV"]);
    library.restart().unwrap();
    assert_eq!(unsafe { CStr::from_ptr(strdup(c"again".as_ptr())) }, c"again");
    says(library.function("int printf(const char *, ...)").unwrap().narrow(|_| 0.into()), &["variadic"]);
}

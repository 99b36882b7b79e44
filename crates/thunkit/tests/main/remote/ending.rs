//! A helper that crashes, exits, idles, is closed or is killed.

use super::*;

#[test]
fn a_crash_an_exit_and_a_timeout_are_errors() {
    let (library, mut buffer) = (open(), [1_u8; 8]);
    for (declaration, arguments, fate, words) in [
        (
            "void fill_and_crash([out] char to[n], int n)",
            vec![buffer.as_mut_ptr().into(), 8.into()],
            Fate::Signal(11),
            "`fill_and_crash` failed: the helper was killed by SIGSEGV",
        ),
        ("void abort(void)", vec![], Fate::Signal(6), "`abort` failed: the helper was killed by SIGABRT"),
        ("void exit(int)", vec![3.into()], Fate::Exit(3), "`exit` failed: the helper exited with status 3"),
        ("int pause(void)", vec![], Fate::Timeout, "`pause` timed out after 200ms"),
    ] {
        let (id, function) = (library.process_id().unwrap(), library.function(declaration).unwrap());
        library.set_timeout((fate == Fate::Timeout).then_some(Duration::from_millis(200)));
        says(unsafe { function.call(&arguments) }, &[words]);
        assert_eq!((library.fate(), library.process_id(), buffer), (Some(fate), None, [1; 8]));
        says(call(&library, "int twice(int)", &[1.into()]), &["`twice`", "restart it"]);
        library.set_timeout(None);
        library.restart().unwrap();
        assert!(!is_running(id));
        assert_eq!(value(&library, "int twice(int)", &[1.into()]), 2.into());
    }
}

#[test]
fn a_library_that_forks_or_closes_every_file_does_no_harm() {
    let library = open();
    let child = value(&library, "int fork(void)", &[]);
    assert_eq!(value(&library, "int wait([out] int *status)", &[Value::NULL]), child);
    (3..256).for_each(|file| _ = value(&library, "int close(int)", &[file.into()]));
    assert_eq!(value(&library, "int twice(int)", &[2.into()]), 4.into());
    says(library.share(1), &["closed a file"]);
}

#[test]
fn closing_runs_destructors_and_leaves_no_process() {
    let (library, path) = (open(), BUILT.path().join("marked"));
    value(
        &library,
        "void mark(const char *)",
        &[std::ffi::CString::new(path.to_str().unwrap()).unwrap().into()],
    );
    // A callback starts a thread, whose end must not hurry the helper's.
    let unused = callback("int f(void)", |_| 0.into());
    value(&library, "void *keep(int (*)(void))", &[(&unused).into()]);
    let id = library.process_id().unwrap();
    let files = fs::read_dir(format!("/proc/{id}/fd"))
        .unwrap()
        .flatten()
        .filter(|it| it.file_name().to_str().unwrap().parse::<u32>().unwrap() > 2);
    let files: Vec<_> = files.map(|it| fs::read_link(it.path()).unwrap().display().to_string()).collect();
    assert!(files.iter().all(|it| it.starts_with("pipe:") || it.ends_with("(deleted)")), "{files:?}");
    drop(library);
    assert!(path.exists() && !is_running(id));
}

#[test]
fn an_idle_helper_never_runs() {
    let library = open();
    assert_eq!(value(&library, "int twice(int)", &[2.into()]), 4.into());
    let times = || {
        thread::sleep(Duration::from_millis(200));
        let threads = fs::read_dir(format!("/proc/{}/task", library.process_id().unwrap())).unwrap();
        threads
            .map(|it| fs::read_to_string(it.unwrap().path().join("schedstat")).unwrap())
            .collect::<Vec<_>>()
    };
    assert!((0..10).any(|_| times() == times()));
}

#[test]
fn the_helper_is_killed_at_random_moments_a_thousand_times() {
    // A process with few mappings starts a helper sooner, and ten libraries overlap their waits for that.
    let output = crate::support::in_own_process(|| {
        thread::scope(|scope| (0..10).for_each(|seed| drop(scope.spawn(move || kill_a_hundred_times(seed)))));
        println!("all were killed");
    });
    assert!(output.status.success() && output.stdout.ends_with(b"all were killed\n"), "{output:?}");
}

fn kill_a_hundred_times(seed: u64) {
    extern "C" fn poll(_: i32) -> i32 {
        0
    }
    let (library, mut rng) = (open(), fastrand::Rng::with_seed(seed));
    let fill = library
        .function("int fill_slowly([out] unsigned char to[n], int n, int value, int (*)(int))")
        .unwrap();
    for _ in 0..100 {
        let (id, delay) = (library.process_id().unwrap(), Duration::from_micros(rng.u64(..1500)));
        let work = |mut rng: fastrand::Rng| {
            for round in (1..=255_u8).cycle() {
                let len = if rng.u8(..40) == 0 { 300_000 } else { rng.usize(1..200) };
                let mut bytes = vec![0_u8; len];
                let arguments =
                    [bytes.as_mut_ptr().into(), len.into(), round.into(), (poll as *const ()).into()];
                match unsafe { fill.call(&arguments) } {
                    Ok(reply) => assert!(reply.value == round.into() && bytes == vec![round; len]),
                    Err(Error::Helper(error)) => {
                        return assert!(error.fate == Fate::Signal(9) && bytes == vec![0; len], "{error:?}");
                    }
                    Err(error) => panic!("{error}"),
                }
            }
        };
        thread::scope(|scope| {
            for rng in [rng.fork(), rng.fork()] {
                scope.spawn(move || work(rng));
            }
            thread::sleep(delay);
            assert_eq!(unsafe { libc::kill(id as i32, libc::SIGKILL) }, 0);
        });
        library.restart().unwrap();
        assert!(!is_running(id));
    }
}

#[test]
fn the_example_survives_a_crash() {
    let expected = "Int(5)\nsurvived: `strlen` failed: the helper was killed by SIGSEGV\nInt(11)\n";
    assert_eq!(crate::support::example("remote"), expected);
}

//! `thunkit::tail`.

use std::cell::RefCell;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
use std::sync::OnceLock;

use thunkit::tail::{self, tail_calls};
use thunkit::{Callback, Caller, Signature, Value};

use crate::support::{allocations_of, example};

/// Runs deep recursion on a stack that a few hundred frames would fill, and checks that it allocates nothing.
fn in_constant_space(work: impl FnOnce() + Send + 'static) {
    let thread =
        std::thread::Builder::new().stack_size(256 << 10).spawn(|| assert_eq!(allocations_of(work), 0));
    thread.unwrap().join().unwrap();
}

#[test]
fn functions_call_themselves_and_each_other_with_other_parameters() {
    #[tail_calls]
    fn count<T: Copy, const STEP: u64>((left, total): (u64, u64), mark: T) -> (u64, T) {
        if left == 0 {
            return (total, mark);
        }
        if left % 3 == 0 {
            count((left - 1, total + STEP), mark)
        } else {
            tail!(detour::<T, STEP>(mark, 0.5, left, total))
        }
    }
    #[tail_calls]
    fn detour<T: Copy, const STEP: u64>(mark: T, half: f64, left: u64, total: u64) -> (u64, T) {
        tail!(count::<T, STEP>((left - (2.0 * half) as u64, total + STEP), mark))
    }
    #[tail_calls]
    const fn sum(left: u32, total: u32) -> u32 {
        if left == 0 { total } else { sum(left - 1, total + left) }
    }
    in_constant_space(|| {
        assert_eq!((count::<_, 2>((300_000, 0), 'x'), const { sum(10, 0) }), ((600_000, 'x'), 55))
    });
}

#[test]
fn results_may_borrow_and_errors_return_early() {
    macro_rules! bail {
        ($error:expr) => {
            return Err($error)
        };
    }
    #[tail_calls]
    fn skip_digits(text: &str) -> Result<&str, u8> {
        match text.as_bytes().first().ok_or(0)? {
            b'0'..=b'9' => skip_digits(&text[1..]),
            b'!' => bail!(1),
            _ => tail!(skip_comma(text)),
        }
    }
    #[tail_calls]
    fn skip_comma(text: &str) -> Result<&str, u8> {
        let Some(rest) = text.strip_prefix(',') else { return Ok(text) };
        tail!(skip_digits(rest))
    }
    let text = "12,".repeat(100_000) + "end";
    in_constant_space(move || assert_eq!([&text, "1,", "1,!"].map(skip_digits), [Ok("end"), Err(0), Err(1)]));
}

#[test]
fn methods_call_each_other() {
    struct Counter(u64, Option<Box<Counter>>);
    impl Counter {
        #[tail_calls]
        fn up(&mut self, left: u64) -> &u64 {
            self.0 += 2;
            if left % 2 == 0 { self.up(left + 1) } else { tail!(self.down(left)) }
        }
        #[tail_calls]
        fn down(&mut self, left: u64) -> &u64 {
            self.0 -= 1;
            if left < 3 { &self.0 } else { tail!(self.up(left - 3)) }
        }
        #[tail_calls]
        fn last(&self, depth: u32) -> u32 {
            match &self.1 {
                Some(next) => tail!(next.last(depth + 1)),
                None => Self::halve(depth, 1),
            }
        }
        #[tail_calls]
        fn halve(number: u32, times: u32) -> u32 {
            if times == 0 { number } else { Self::halve(number / 2, times - 1) }
        }
    }
    assert_eq!((0..10).fold(Counter(0, None), |next, _| Counter(0, Some(next.into()))).last(0), 5);
    in_constant_space(|| assert_eq!(*Counter(0, None).up(200_000), 300_003));
}

#[test]
fn calls_keep_their_ordinary_meaning() {
    struct Machine(u64);
    impl Machine {
        #[tail_calls]
        fn bounce(&mut self, at: u64) -> u64 {
            if at.is_multiple_of(2) {
                tail!(run::<1>(self, self.0 + 1))
            } else {
                tail!(self.bounce(self.0 + at))
            }
        }
    }
    #[tail_calls]
    fn run<const STEP: u64>(machine: &mut Machine, at: u64) -> u64 {
        machine.0 = at;
        match at {
            200_000.. => at,
            _ if at % 5 != 0 => run::<STEP>(machine, machine.0 + STEP),
            _ if at % 2 != 0 => run::<1>(machine, machine.0 + 1),
            _ => tail!(machine.bounce(machine.0)),
        }
    }
    #[tail_calls]
    fn quiet(calls: &mut u32) {
        *calls += 1;
        #[cfg(any())]
        quiet(calls);
    }
    in_constant_space(|| {
        let mut calls = 0;
        quiet(&mut calls);
        assert_eq!((run::<1>(&mut Machine(0), 1), calls), (200_000, 1));
    });
}

struct Noted<'a, const SIZE: usize>(u32, &'a RefCell<Vec<u32>>, [u8; SIZE]);

impl<const SIZE: usize> Drop for Noted<'_, SIZE> {
    fn drop(&mut self) {
        assert!(self.2.iter().all(|&byte| byte == self.0 as u8));
        self.1.borrow_mut().push(self.0);
    }
}

#[repr(align(256))]
struct Aligned(u32);

#[tail_calls]
fn small(old: Noted<'_, 1>, last: u32, panics: bool) {
    let (number, log) = (old.0 + 1, old.1);
    assert!(!(panics && number > last));
    if number <= last {
        tail!(large(Noted(number, log, [number as u8; _]), Aligned(last), panics));
    }
}

#[tail_calls]
fn large(old: Noted<'_, 3000>, last: Aligned, panics: bool) {
    // The caller's argument is gone by now.
    assert_eq!(old.1.borrow().len(), old.0 as usize);
    assert!((&raw const last).is_aligned());
    tail!(small(Noted(old.0 + 1, old.1, [(old.0 + 1) as u8]), last.0, panics))
}

#[test]
fn each_argument_is_dropped_once_and_before_the_next_call() {
    const LAST: u32 = 20_000;
    let log = RefCell::new(Vec::with_capacity(LAST as usize + 1));
    in_constant_space(move || {
        small(Noted(0, &log, [0]), LAST, false);
        assert!(log.borrow().iter().copied().eq(0..=LAST));
    });
    let log = RefCell::default();
    assert!(catch_unwind(AssertUnwindSafe(|| small(Noted(0, &log, [0]), 100, true))).is_err());
    assert!(log.take().into_iter().eq(0..=100));
}

#[test]
fn a_table_of_pointers_runs_a_program() {
    const TABLE: [tail::Pointer![fn(&[u8], &mut u64) -> u64]; 3] =
        [tail::pointer!(halt), tail::pointer!(add), tail::pointer!(skip)];
    #[tail_calls]
    fn halt(_: &[u8], total: &mut u64) -> u64 {
        *total
    }
    #[tail_calls]
    fn add(code: &[u8], total: &mut u64) -> u64 {
        *total += 1;
        tail!(TABLE[usize::from(code[0])](&code[1..], total))
    }
    #[tail_calls]
    fn skip(code: &[u8], total: &mut u64) -> u64 {
        let next = TABLE[usize::from(code[1])];
        tail!(next(&code[2..], total))
    }
    let code = [[1, 2, 0].repeat(100_000), vec![0]].concat();
    in_constant_space(move || assert_eq!(tail::call!(TABLE[1](&code[..], &mut 0)), 100_001));
}

#[test]
fn a_call_that_is_not_in_tail_position_says_so() {
    let folder = std::env::current_exe().unwrap().with_file_name("");
    let macros =
        std::fs::read_dir(std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("debug/deps"))
            .or(folder.read_dir());
    let macros = macros
        .unwrap()
        .flatten()
        .filter(|it| it.file_name().to_string_lossy().starts_with("libthunkit_macros-"));
    let macros = macros
        .filter(|it| it.path().extension().is_some_and(|it| it == "so"))
        .max_by_key(|it| it.metadata().unwrap().modified().unwrap());
    let (macros, source) =
        (macros.unwrap().path(), tempfile::Builder::new().suffix(".rs").tempfile().unwrap());
    for body in [
        "1 + f(n)",
        "f(n); 1",
        "f(f(n))",
        "tail!(g(n)) * 2",
        "(|| f(n))()",
        "dbg!(f(n))",
        "let x = tail!(g(n)); x",
        "f(n) as u32",
    ] {
        std::fs::write(&source, format!("#[macros::tail_calls] fn f(n: u32) -> u32 {{ {body} }}")).unwrap();
        let mut rustc = Command::new("rustc");
        rustc.args([
            "--edition=2024",
            "--crate-type=lib",
            "--crate-name=case",
            "--emit=metadata=-",
            "--extern",
        ]);
        let errors =
            rustc.arg(format!("macros={}", macros.display())).arg(source.path()).output().unwrap().stderr;
        assert!(
            String::from_utf8_lossy(&errors).contains("this call is not in tail position"),
            "{body}: {}",
            String::from_utf8_lossy(&errors)
        );
    }
}

#[test]
fn a_handler_names_a_call_with_checked_values() {
    static CALLBACK: OnceLock<Callback> = OnceLock::new();
    extern "C" fn finish(
        a: i64,
        b: i64,
        c: i64,
        d: i64,
        e: i64,
        f: i64,
        g: i64,
        h: i64,
        i: i64,
        j: f32,
    ) -> i64 {
        a + b + c + d + e + f + g + h + i * j as i64
    }
    let parse = |text: &str| Caller::new(Signature::parse(text).unwrap()).unwrap();
    let (own, last) =
        (parse("int64_t f(int left)"), parse(&format!("int64_t f({}float)", "int64_t, ".repeat(9))));
    let (other_result, with_text) = (parse("double f(int)"), parse("int64_t f(const char *)"));
    let callback = Callback::with_tail_calls(own.signature().clone(), move |arguments, tail| {
        let (&[Value::Int(left)], address) = (arguments, CALLBACK.get().unwrap().address()) else {
            unreachable!()
        };
        // SAFETY: each call that is not refused has its function's signature.
        unsafe {
            let refusal = |outcome: Result<(), thunkit::Error>| outcome.unwrap_err().to_string();
            match left {
                -1 => {
                    assert!(
                        refusal(tail.call(&other_result, address, &[1.into()])).contains("own result type")
                    );
                    assert!(
                        refusal(tail.call(&with_text, address, &[c"x".into()]))
                            .starts_with("argument 1: text")
                    );
                    assert!(refusal(tail.call(&own, std::ptr::null(), &[1.into()])).contains("null"));
                }
                0 => tail
                    .call(&last, finish as *const c_void, &[1, 2, 3, 4, 5, 6, 7, 8, 9, 10].map(Value::from))
                    .unwrap(),
                _ => tail.call(&own, address, &[(left - 1).into()]).unwrap(),
            }
        }
        Value::Int(7)
    });
    let address = CALLBACK.get_or_init(|| callback.unwrap()).address();
    // SAFETY: that is its signature.
    let function = unsafe { std::mem::transmute::<*const c_void, extern "C" fn(i32) -> i64>(address) };
    assert_eq!((function(50_000), function(-1)), (126, 7));
}

#[test]
fn the_examples_print_what_they_promise() {
    assert_eq!(example("tail_calls"), "100000000 is even\n15511210043330985984000000\n");
}

//! Libraries and calls.

#![allow(clippy::undocumented_unsafe_blocks, reason = "each call matches the C beside it")]

use std::ffi::CStr;

use thunkit::{Caller, Error, Function, Library, Signature, Target, Type, VaListBuffer, Value, engine};

use crate::support::{allocations_of, in_own_process, libc, library_of};

#[test]
fn libraries_open_by_any_name_and_suggest_near_ones() {
    for name in ["m", "libm", "libm.so", "libm.so.6", "-lm"] {
        assert!(unsafe { Library::open(name) }.unwrap().symbol("hypot").is_ok(), "{name}");
    }
    let message = |name| unsafe { Library::open(name) }.unwrap_err().to_string();
    assert_eq!(
        message("libm.so.7"),
        "cannot open `libm.so.7`: there is no such library; did you mean `libm.so.6`?"
    );
    assert!(message("pthraed").ends_with("did you mean `libpthread.so.0`?"));
    assert!(message("Cargo.toml").contains("`./Cargo.toml`"));
    assert!(message("./Cargo.toml").contains("invalid ELF header"));
    assert!(message("").contains("no such library") && message("a\0b").starts_with("cannot open"));
    assert!(
        libc()
            .symbol("strlne")
            .unwrap_err()
            .to_string()
            .ends_with("has no symbol `strlne`; did you mean `strlen`?")
    );
}

#[test]
fn a_function_keeps_its_library_loaded() {
    let function = library_of("int answer(void) { return 42; }").function("int answer(void)").unwrap();
    assert_eq!(unsafe { function.call(&[]) }, Ok(42.into()));
}

#[test]
fn a_wrong_call_is_an_error_and_is_not_made() {
    let abort = libc().function("void abort(int8_t small, const char *text)").unwrap();
    let message = |arguments: &[Value]| unsafe { abort.call(arguments) }.unwrap_err().to_string();
    assert_eq!(message(&[]), "`void abort(int8_t small, const char *text)` takes 2 arguments, but got 0");
    assert!(message(&[1.into(), Value::NULL, 3.into()]).ends_with("but got 3"));
    assert_eq!(
        message(&[128.into(), Value::NULL]),
        "parameter 1 (`int8_t small`): 128 does not fit in `int8_t`, which holds -128 to 127"
    );
    assert_eq!(
        message(&[1.into(), 2.into()]),
        "parameter 2 (`const char *text`): `const char *` cannot take an integer"
    );
    assert!(matches!(Function::new(abort.signature().clone(), std::ptr::null()), Err(Error::Argument(_))));
}

#[test]
fn a_signature_that_cannot_be_passed_is_an_error() {
    let message = |text| Caller::new(Signature::parse(text).unwrap()).unwrap_err().to_string();
    assert!(message("void f(struct { char bytes[1 << 28]; })").contains("more than 268435456 bytes"));
    assert!(message("void f(struct { int : 5; })").contains("nothing but padding"));
    #[cfg(target_arch = "x86_64")]
    assert_eq!(
        Caller::new(Signature::parse("__m512 f(void)").unwrap()).is_ok(),
        is_x86_feature_detected!("avx512f")
    );
}

#[test]
fn another_targets_pointer_is_refused_and_never_cut_short() {
    let other = if cfg!(target_pointer_width = "64") { Target::I686Linux } else { Target::X86_64Linux };
    let pointer = <() as thunkit::ReprC>::c_type().pointer(other).unwrap();
    let error =
        Signature::new(Target::HOST, <() as thunkit::ReprC>::c_type(), [pointer.clone()]).unwrap_err();
    assert!(error.to_string().contains("made for a target other than"), "{error}");
    let written = Value::Pointer(std::ptr::without_provenance_mut(usize::MAX))
        .write(&pointer, &mut [0; 8][..pointer.size() as usize]);
    assert_eq!(written.is_ok(), pointer.size() == 8);
}

#[test]
fn exactly_the_results_bytes_are_written() {
    let function = library_of("long f(void) { return -1; }").function("int8_t f(void)").unwrap();
    for _ in 0..600 {
        let mut result = [7_u8; 8];
        unsafe { function.call_raw(result.as_mut_ptr().cast(), &[]) };
        assert_eq!(result, [0xff, 7, 7, 7, 7, 7, 7, 7]);
    }
}

#[test]
fn aggregates_and_wide_floats_go_both_ways() {
    let types = "typedef union { double d; long l; } u; typedef struct { unsigned a : 3, b : 5; } bits; \
        typedef struct __attribute__((aligned(64))) { long double x; char big[5000]; } huge;";
    let body = "huge f(u u, bits b, _Float16 h, float _Complex z) { return (huge){u.l + b.b + h + __imag__ z, {9}}; }";
    let function = library_of(&format!("{types}{body}")).function(&format!("{types}{body}")).unwrap();
    let arguments =
        [Value::Fields(vec![("l".into(), 100.into())]), [1, 20].into(), 0.5.into(), [0, 3].into()];
    let Ok(Value::List(fields)) = (unsafe { function.call(&arguments) }) else { panic!() };
    assert_eq!(fields[0], Value::Quad(123.5.into()));
    assert!(matches!(&fields[1], Value::List(big) if big.len() == 5000 && big[0] == 9.into()));
}

fn formatted(call: impl FnOnce(Value) -> Result<Value, Error>) -> String {
    let mut buffer = [0_u8; 100];
    call(buffer.as_mut_ptr().into()).unwrap();
    CStr::from_bytes_until_nul(&buffer).unwrap().to_str().unwrap().into()
}

#[test]
fn variadic_arguments_take_their_types_from_their_values() {
    let sprintf = libc().function("int sprintf(char *, const char *, ...)").unwrap();
    let rest = [
        c"%d %lld %llu %.1f %.1Lf %s".into(),
        (-1).into(),
        (-1_i64 << 40).into(),
        u64::MAX.into(),
        0.5.into(),
        Value::Quad(1.5.into()),
        c"end".into(),
    ];
    let text = formatted(|buffer| unsafe { sprintf.call(&[&[buffer], &rest[..]].concat()) });
    assert_eq!(text, "-1 -1099511627776 18446744073709551615 0.5 1.5 end");
    assert!(unsafe { sprintf.call(&[Value::NULL]) }.unwrap_err().to_string().contains("at least 2"));
    assert!(
        unsafe { sprintf.call(&[Value::NULL, Value::NULL, [1].into()]) }
            .unwrap_err()
            .to_string()
            .starts_with("argument 3: a list has no type")
    );

    let typed = sprintf.with_variadic_arguments([Type::parse("double").unwrap()]).unwrap();
    assert_eq!(formatted(|buffer| unsafe { typed.call(&[buffer, c"%.1f".into(), 2.into()]) }), "2.0");
    assert!(
        sprintf
            .with_variadic_arguments([Type::parse("float").unwrap()])
            .unwrap_err()
            .to_string()
            .contains("as `double`")
    );
}

#[test]
fn a_va_list_is_made_from_values() {
    let typed = |(ty, value): (&str, Value)| (Type::parse(ty).unwrap(), value);
    let arguments =
        [("int", 1.into()), ("long double", 2.into()), ("char *", c"three".into()), ("double", 4.into())]
            .map(typed);
    let vsprintf = libc().function("int vsprintf(char *, const char *, va_list)").unwrap();
    let mut buffer = VaListBuffer::new(thunkit::Target::HOST.conventions()[0], &arguments).unwrap();
    for _ in 0..2 {
        assert_eq!(
            formatted(|text| unsafe {
                vsprintf.call(&[text, c"%d %.0Lf %s %.0f".into(), buffer.list().into()])
            }),
            "1 2 three 4"
        );
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_microsoft_va_list_is_made_from_values() {
    let typed = |(name, value): (&str, Value)| (Type::parse(name).unwrap(), value);
    let code = "typedef struct { long a, b; } pair; __attribute__((ms_abi)) double f(__builtin_ms_va_list list) \
        { double x = __builtin_va_arg(list, double); return x + __builtin_va_arg(list, pair *)->b; }";
    let arguments = [("double", 0.5.into()), ("struct { long a, b; }", [1, 2].into())].map(typed);
    let mut buffer = VaListBuffer::new(thunkit::Convention::Win64, &arguments).unwrap();
    assert_eq!(
        unsafe { library_of(code).function(code).unwrap().call(&[buffer.list().into()]) },
        Ok(2.5.into())
    );
}

#[test]
fn an_empty_struct_with_a_flexible_member_aligns_the_stack() {
    let prototype = "struct __attribute__((aligned(32))) nothing { struct {} none[2]; unsigned rest[]; };
        long last(long a, long b, long c, long d, long e, long f, long g, struct nothing h, long i)";
    let last = library_of(&format!("{prototype} {{ return i; }}")).function(prototype).unwrap();
    let (number, wanted, mut result) = (1_isize, 42_isize, 0_isize);
    let mut arguments = [(&raw const number).cast(); 9];
    arguments[8] = (&raw const wanted).cast();
    unsafe { last.call_raw((&raw mut result).cast(), &arguments) };
    assert_eq!(result, wanted);
}

#[test]
fn errno_is_zeroed_and_captured() {
    let (close, abs) = (libc().function("int close(int)").unwrap(), libc().function("int abs(int)").unwrap());
    assert_eq!(unsafe { close.call_with_errno(&[(-1).into()]) }, Ok(((-1).into(), libc::EBADF)));
    assert_eq!(unsafe { abs.call_with_errno(&[(-1).into()]) }, Ok((1.into(), 0)));
    assert_eq!(
        unsafe { close.call_raw_with_errno(std::ptr::null_mut(), &[std::ptr::from_ref(&-1).cast()]) },
        libc::EBADF
    );
}

#[test]
fn calls_with_scalars_do_not_allocate() {
    let text = format!("long double f({}_Bool b, __int128 n, const char *s)", "float, ".repeat(61));
    let function = library_of("long double f(float x) { return x; }").function(&text).unwrap();
    let arguments = [vec![Value::from(2); 61], vec![true.into(), 1.into(), c"s".into()]].concat();
    let snprintf = libc().function("int snprintf(char *, size_t, const char *, ...)").unwrap();
    let variadic = [Value::NULL, 0.into(), c"%d%s%g".into(), 12.into(), c"3".into(), 4.0.into()];
    let calls = || {
        assert_eq!(unsafe { function.call(&arguments) }, Ok(Value::Quad(2.0.into())));
        assert_eq!(unsafe { snprintf.call(&variadic) }, Ok(4.into()));
    };
    unsafe { snprintf.call(&variadic) }.unwrap();
    assert_eq!(allocations_of(|| (0..600).for_each(|_| calls())), 0);
}

#[test]
fn counters_follow_compiling_and_freezing() {
    let output = in_own_process(|| {
        let counts = || (engine::counters().seen, engine::counters().compiled, engine::counters().refused);
        let (abs, labs) = (
            libc().function("int abs(int)").unwrap(),
            libc().function("long long llabs(long long)").unwrap(),
        );
        assert_eq!(counts(), (2, 0, 0));
        assert!(abs.compile());
        engine::freeze();
        (0..600).for_each(|number| assert_eq!(unsafe { labs.call(&[(-number).into()]) }, Ok(number.into())));
        assert!(abs.compile() && !labs.compile());
        assert_eq!((counts(), engine::reserve_slots(1)), ((2, 1, 1), Err(Error::Exhausted)));
    });
    assert!(output.status.success(), "{output:?}");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_bytes_of_a_union_that_a_call_does_not_write_are_zero() {
    let library = library_of("__int128 ones(void) { return -1; } long double one(void) { return 1; }");
    let ones = library.function("union { __int128 i; } ones(void)").unwrap();
    let one = library.function("union { long double x; } one(void)").unwrap();
    let results = [ones, one].map(|function| unsafe { function.call(&[]) }.unwrap());
    assert_eq!(results[1], Value::Bytes(((0x3fff_8000_u128) << 48).to_le_bytes().into()));
}

//! Values, to and from C's bytes.

use thunkit::{Quad, Type, Value};

fn written(ty: &str, value: impl Into<Value>) -> Result<Vec<u8>, String> {
    let ty = Type::parse(ty).unwrap();
    let mut bytes = vec![0xaa; ty.size() as usize];
    value.into().write(&ty, &mut bytes).map(|()| bytes).map_err(|error| error.to_string())
}

#[track_caller]
fn survives(ty: &str, value: impl Into<Value>) {
    let value = value.into();
    assert_eq!(
        Value::read(&Type::parse(ty).unwrap(), &written(ty, value.clone()).unwrap()),
        Ok(value),
        "{ty}"
    );
}

#[test]
fn integers_hold_exactly_their_range() {
    for bits in [8, 16, 32, 64] {
        let (half, signed, unsigned) =
            (1_i128 << (bits - 1), format!("int{bits}_t"), format!("uint{bits}_t"));
        for (ty, least, most) in [(signed, -half, half - 1), (unsigned, 0, 2 * half - 1)] {
            [least, 0, 1, most].into_iter().for_each(|value| survives(&ty, value));
            for value in [least - 1, most + 1, i128::MIN, i128::MAX] {
                assert_eq!(
                    written(&ty, value),
                    Err(format!("{value} does not fit in `{ty}`, which holds {least} to {most}"))
                );
            }
        }
    }
    survives("__int128", i128::MIN);
    survives("unsigned __int128", u128::MAX);
    survives("_Bool", true);
    assert!(
        written("__int128", u128::MAX).is_err()
            && written("unsigned __int128", -1).is_err()
            && written("_Bool", 2).is_err()
    );
    assert_eq!(written("int", 1.0), Err("`int` cannot take a float".into()));
}

#[test]
fn floats_round_but_neither_overflow_nor_vanish() {
    assert_eq!(written("float", 0.1), Ok(0.1_f32.to_le_bytes().into()));
    assert_eq!(written("double", 3), Ok(3_f64.to_le_bytes().into()));
    assert_eq!(written("_Float16", 1.5), Ok(vec![0x00, 0x3e]));
    #[cfg(target_arch = "x86_64")]
    assert_eq!(written("long double", -2).unwrap()[..10], [0, 0, 0, 0, 0, 0, 0, 0x80, 0x00, 0xc0]);
    survives("float", f64::INFINITY);
    survives("float", f32::from_bits(1));
    survives("long double", Quad::from_bits(0x7ffe << 112 | 1 << 49));
    survives("_Float128", Quad::from_bits(0x3fff << 112 | 1));
    for (ty, value) in [("float", 1e39), ("float", 1e-50), ("_Float16", 65520.0)] {
        assert!(written(ty, value).unwrap_err().contains("does not fit"));
    }
}

#[test]
fn aggregates() {
    survives(
        "struct { char c; int : 3; int bits : 5; double d[2]; }",
        Value::List(vec![1.into(), (-16).into(), [1.5, 2.5].into()]),
    );
    survives("struct __attribute__((packed)) { unsigned a : 7; unsigned __int128 b : 128; }", [5, u128::MAX]);
    survives("float _Complex", [1.0, -2.0]);
    survives("float __attribute__((vector_size(16)))", [1.0, 2.0, 3.0, 4.0]);
    survives("union { int i; char c; }", Value::Bytes(vec![1, 2, 3, 4]));
    assert_eq!(written("float _Complex", 2), written("float _Complex", [2, 0]));
    assert_eq!(written("char[3]", c"hi"), Ok(b"hi\0".into()));
    assert_eq!(
        written(
            "struct { char a; union { char b; short c; }; }",
            Value::Fields(vec![("c".into(), 0x102.into())])
        ),
        Ok(vec![0, 0, 2, 1])
    );

    for (ty, value, message) in [
        ("struct { int a, b; }", Value::from([1]), "`struct {...}` takes a list of 2, not of 1"),
        (
            "struct { int bits : 3; }",
            [4].into(),
            "field `bits`: 4 does not fit in 3 bits of `int`, which holds -4 to 3",
        ),
        (
            "struct { signed char a[2]; }",
            [[1, 200]].into(),
            "field `a`: element 1: 200 does not fit in `signed char`, which holds -128 to 127",
        ),
        (
            "struct { int count; }",
            Value::Fields(vec![("cuont".into(), 1.into())]),
            "`struct {...}` has no field `cuont`; did you mean `count`?",
        ),
        ("char[1]", c"hi".into(), "2 bytes of text do not fit in `char [1]`"),
        ("int *", c"hi".into(), "`int *` cannot take text"),
        ("void *", 0.into(), "`void *` cannot take an integer"),
        ("int", Value::Bytes(vec![1]), "`int` has 4 bytes, not 1"),
    ] {
        assert_eq!(written(ty, value), Err(message.into()));
    }
}

#[test]
fn numbers_and_pointers_come_back_out_if_they_fit() {
    assert_eq!((u8::try_from(Value::Int(255)), f64::try_from(&Value::Float(0.5))), (Ok(255), Ok(0.5)));
    assert_eq!(<*const u8>::try_from(Value::from(None::<&std::ffi::CStr>)), Ok(std::ptr::null()));
    assert_eq!(format!("{:?}", u8::try_from(Value::Int(256)).unwrap_err()), "256 does not fit in `u8`");
    assert_eq!(i32::try_from(Value::Float(1.0)).unwrap_err().to_string(), "`i32` cannot be had from a float");
}

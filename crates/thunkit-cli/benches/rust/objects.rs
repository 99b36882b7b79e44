//! The Rust contestant of `c/objects.cc`.

use thunkit::object::{Object, This, classes, implement};

classes! {
    unsafe extern "C++" {
        pub class A {
            a: i64;
            fn first(&self, number: i64) -> i64;
        }

        pub class B {
            b: i64;
            fn second(&self, number: i64) -> i64;
        }
    }
}

#[implement(A, B)]
struct C(i64);

impl AImpl for C {
    fn first(this: &This<Self>, number: i64) -> i64 {
        number + this.0
    }
}

impl BImpl for C {
    fn second(this: &This<Self>, number: i64) -> i64 {
        number - this.0
    }
}

#[unsafe(no_mangle)]
extern "C" fn new_in_rust() -> *mut A {
    Object::new(C(1)).unwrap().into_raw()
}

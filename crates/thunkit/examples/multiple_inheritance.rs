//! One object with two bases. A call through the second arrives with a pointer into the middle of the
//! object, and an adjustor thunk moves it back.
//!
//! ```c++
//! class A { public: int a; virtual int Access(); };
//! class B { public: int b; virtual int Access(); };
//! class C : public A, public B { public: int Access() override; };
//! ```

use thunkit::object::{Object, This, classes, implement};

classes! {
    unsafe extern "C++" {
        /// The first base.
        pub class A {
            a: i32 = 1;

            #[name = "Access"]
            fn access(&self) -> i32;
        }

        /// The second base.
        pub class B {
            b: i32 = 2;

            #[name = "Access"]
            fn access(&self) -> i32;
        }
    }
}

/// An object that is only a `B`.
#[implement(B)]
pub struct OnlyB;

impl BImpl for OnlyB {
    fn access(this: &This<Self>) -> i32 {
        println!("B");
        this.base::<B>().b().get()
    }
}

/// It inherits both, and overrides `Access`.
#[implement(A, B)]
pub struct C {
    /// Its own data member.
    pub c: i32,
}

impl C {
    fn access(this: &This<Self>) -> i32 {
        println!("C");
        this.base::<A>().a().get() + this.base::<B>().b().get() + this.c
    }
}

impl AImpl for C {
    fn access(this: &This<Self>) -> i32 {
        C::access(this)
    }
}

impl BImpl for C {
    fn access(this: &This<Self>) -> i32 {
        C::access(this)
    }
}

fn main() -> Result<(), thunkit::Error> {
    let (b, c) = (Object::new(OnlyB)?, Object::new(C { c: 4 })?);
    assert_eq!(b.base::<B>().access(), 2);
    assert_eq!(c.base::<B>().access(), 7);
    assert_eq!(c.base::<A>().access(), 7);
    Ok(())
}

//! Tells the five ways to pass a parameter apart. One caller passes everything by name, and an adapter gives
//! each procedure what its mode asks for.

use std::cell::Cell;
use std::ffi::c_void;

use thunkit::adapt::Adapter;
use thunkit::closure::{Environment, Wide};
use thunkit::{Error, Signature};

type Evaluate = unsafe extern "C-unwind" fn() -> *mut i32;
type Name<'a> = Wide<'a, Evaluate>;

/// A parameter as a procedure gets it.
trait Parameter {
    fn place(&mut self) -> *mut i32;

    fn get(&mut self) -> i32 {
        // SAFETY: every place is a variable of `main`'s, or a temporary of the adapter's.
        unsafe { *self.place() }
    }

    fn set(&mut self, value: i32) {
        // SAFETY: as above.
        unsafe { *self.place() = value }
    }
}

impl Parameter for i32 {
    fn place(&mut self) -> *mut i32 {
        self
    }
}

impl Parameter for *mut i32 {
    fn place(&mut self) -> *mut i32 {
        *self
    }
}

impl Parameter for Name<'_> {
    fn place(&mut self) -> *mut i32 {
        self.call(())
    }
}

extern "C" fn swap<P: Parameter>(mut x: P, mut y: P) {
    let (old_x, old_y) = (x.get(), y.get());
    x.set(old_y);
    y.set(old_x);
}

extern "C" fn add_one_and_double<P: Parameter>(mut x: P, mut y: P) {
    let sum = x.get() + 1;
    x.set(sum);
    let product = y.get() * 2;
    y.set(product);
}

extern "C" fn use_the_first_thrice<P: Parameter>(mut x: P, _: P) {
    (0..3).for_each(|_| _ = x.get());
}

fn call(
    mode: &str,
    procedure: *const c_void,
    x: impl Fn() -> *mut i32,
    y: impl Fn() -> *mut i32,
) -> Result<(), Error> {
    let signature = |mode| Signature::parse(&format!("void procedure([{mode}] int x, [{mode}] int y)"));
    let adapter = Adapter::new(procedure, signature(mode)?, signature("name")?)?;
    let (x, y) = (Environment::<Evaluate, _>::new(x), Environment::<Evaluate, _>::new(y));
    // SAFETY: the adapter takes two arguments by name, and the procedure takes them by the mode.
    unsafe { adapter.pointer::<unsafe extern "C" fn(_, _)>()(x.wide(), y.wide()) };
    Ok(())
}

fn row<P: Parameter>(mode: &str) -> Result<(), Error> {
    let (i, a) = (Cell::new(0), [1, 5].map(Cell::new));
    call(mode, swap::<P> as _, || i.as_ptr(), || a[i.get() as usize].as_ptr())?;

    let n = Cell::new(3);
    call(mode, add_one_and_double::<P> as _, || n.as_ptr(), || n.as_ptr())?;

    let evaluations = Cell::new(0);
    let counted = || {
        evaluations.set(evaluations.get() + 1);
        n.as_ptr()
    };
    call(mode, use_the_first_thrice::<P> as _, counted, counted)?;

    let swapped = format!("i={} a=[{}, {}]", i.get(), a[0].get(), a[1].get());
    println!("{mode:<11}{swapped:<18}n={:<14}{}", n.get(), evaluations.get());
    Ok(())
}

fn main() -> Result<(), Error> {
    println!("{:<11}{:<18}{:<16}evaluations", "mode", "swap(i, a[i])", "aliased(n, n)");
    println!("{:<11}{:<18}{:<16}0", "(before)", "i=0 a=[1, 5]", "n=3");
    row::<i32>("value")?;
    row::<*mut i32>("reference")?;
    row::<*mut i32>("copy")?;
    row::<Name<'_>>("name")?;
    row::<Name<'_>>("need")
}

//! Delayed values. These need no other program, and pass with or without the feature `grow`.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

/// The same tests for each form.
macro_rules! for_each_form {
    ($($module:ident: $form:ident),*) => {$(
        #[path = "."]
        #[allow(clippy::duplicate_mod, reason = "each copy has another form")]
        mod $module {
            type Lazy<T> = thunkit::lazy::Need<T, thunkit::lazy::$form>;
            type Stream<T> = thunkit::lazy::NeedStream<T, thunkit::lazy::$form>;
            type Weak<T> = thunkit::lazy::Weak<T, thunkit::lazy::$form>;

            mod need;
            mod stack;
            mod stream;
        }
    )*};
}

for_each_form!(local: Local, shared: Shared);

mod name;
mod threads;

/// Counts its clones, to show what is still held.
#[derive(Clone, Default)]
struct Token(Arc<()>);

impl Token {
    fn others(&self) -> usize {
        Arc::strong_count(&self.0) - 1
    }

    /// Makes a closure capture it.
    fn with<T>(&self, value: T) -> T {
        value
    }
}

fn panic_of<T>(work: impl FnOnce() -> T) -> String {
    let panic = catch_unwind(AssertUnwindSafe(work)).err().expect("it panics");
    panic
        .downcast_ref::<&str>()
        .map_or_else(|| panic.downcast_ref::<String>().unwrap().clone(), |&text| text.into())
}

/// Runs `work` on a small stack that may not grow.
fn in_constant_stack(work: impl FnOnce() + Send + 'static) {
    let thread = std::thread::Builder::new().stack_size(128 << 10).spawn(|| {
        thunkit::lazy::set_stack_limit(0);
        work();
    });
    thread.unwrap().join().unwrap();
}

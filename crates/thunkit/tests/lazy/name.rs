use std::cell::Cell;
use std::ptr;

use thunkit::closure::Environment;
use thunkit::lazy::{Evaluate, Lazy, Name, NameMut, name};

use crate::panic_of;

#[test]
fn a_name_is_evaluated_at_each_use_and_no_sooner() {
    let count = Cell::new(0);
    let next = name!(count.replace(count.get() + 1));
    assert_eq!((format!("{next:?}"), count.get()), ("Name(..)".into(), 0));
    assert_eq!([next.get(), next.get(), Name::new(&|| next.get()).get()], [0, 1, 2]);
}

#[test]
fn a_place_is_found_again_at_each_use() {
    fn swap(a: NameMut<usize>, b: NameMut<usize>) {
        let old = a.replace(b.get());
        b.set(old);
    }
    let (i, a) = (Cell::new(0), [2, 5, 7].map(Cell::new));
    swap(name!(mut i), name!(mut a[i.get()]));
    assert_eq!((i.get(), a.map(Cell::into_inner)), (2, [2, 5, 0]));
}

#[test]
fn ordinary_variables_can_be_places() {
    let mut text = String::from("old");
    let cell = Cell::from_mut(&mut text);
    assert_eq!(name!(mut cell).replace("new".into()), "old");
    assert_eq!(text, "new");
}

#[test]
fn what_a_borrower_assigns_reaches_only_a_place() {
    // SAFETY: each pointer leads to an `i32` that may be written.
    let double = |wide: thunkit::lazy::Delayed<'_, i32>| unsafe {
        let place = NameMut::from_wide(&wide);
        place.set(2 * place.get());
        Name::from_wide(&wide).get()
    };
    let (variable, need) = (Cell::new(3), Lazy::new(|| 4));
    assert_eq!(
        [name!(mut variable).lend(double), name!(variable.get()).lend(double), need.lend(double)],
        [6, 6, 8]
    );
    assert_eq!((variable.get(), *need), (6, 4));
}

#[test]
fn a_null_address_is_a_panic() {
    let environment = Environment::<Evaluate<i32>, _>::new(ptr::null_mut);
    // SAFETY: it gives null.
    assert!(panic_of(|| unsafe { Name::from_wide(&environment.wide()).get() }).contains("null address"));
}

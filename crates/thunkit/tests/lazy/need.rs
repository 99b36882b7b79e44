use std::sync::{Arc, Mutex};

use thunkit::lazy::ForceError;

use super::{Lazy, Weak};
use crate::{Token, panic_of};

#[test]
fn values_are_computed_once_in_order_and_only_if_needed() {
    let log = Arc::new(Mutex::new(String::new()));
    let logged = |letter: char| {
        let log = log.clone();
        Lazy::new(move || (log.lock().unwrap().push(letter), letter).1)
    };
    let (a, b, c, unused) = (logged('a'), logged('b'), logged('c'), logged('x'));
    let all = b.zip(&a).and_then(move |&(b, _)| if b == 'b' { c } else { unused }).zip(&a.map(|a| *a as u8));
    assert_eq!((format!("{a:?}"), a.get()), ("Lazy(..)".into(), None));
    assert_eq!((*all.clone(), *all), (('c', 97), ('c', 97)));
    assert_eq!((format!("{a:?}"), &log.lock().unwrap()[..]), ("Lazy('a')".into(), "bac"));
    assert!(a.ptr_eq(&a.clone()) && !a.ptr_eq(&b) && *Lazy::<u8>::default() == 0);
}

#[test]
fn captures_and_inputs_go_when_it_is_forced() {
    let token = Token::default();
    let (first, second) = (token.clone(), token.clone());
    let lazy = Lazy::new(move || first.with([first.clone(), first.clone()]))
        .map(move |pair| second.with(pair.len()));
    assert_eq!(token.others(), 2);
    assert_eq!((*lazy, token.others()), (2, 0));

    let held = token.clone();
    drop((Lazy::new(move || held.with(1)), Lazy::ready(token.clone())));
    assert_eq!(token.others(), 0);
}

#[test]
fn any_size_and_alignment_will_do() {
    #[derive(Clone, Copy)]
    #[repr(align(256))]
    struct Aligned(u8);
    let aligned = Aligned(3);
    let lazy =
        Lazy::new(|| ()).map(move |()| (&raw const aligned, aligned.0).1).map(|&number| Aligned(number));
    assert_eq!((std::ptr::from_ref(lazy.force()).addr() % 256, lazy.0), (0, 3));
}

#[test]
fn an_error_is_kept_like_any_value() {
    let lazy = Lazy::new(|| "x".parse::<u8>());
    assert!(lazy.is_err() && lazy.is_forced());
}

#[test]
fn a_panic_poisons_its_own_value_and_leaves_the_rest_unforced() {
    let token = Token::default();
    let (first, second) = (token.clone(), token.clone());
    let (good, bad) = (Lazy::new(|| 1), Lazy::<i32>::new(move || panic!("{}", first.with("boom"))));
    let last = good.zip(&bad).map(move |pair| second.with(pair.0));
    assert_eq!(panic_of(|| *last), "boom");
    assert_eq!((good.get(), token.others()), (Some(&1), 1));
    assert_eq!([bad.try_force(), last.try_force()], [Err(ForceError::Poisoned); 2]);
    assert!(panic_of(|| *last).contains("poisoned"));
    drop(last);
    assert_eq!(token.others(), 0);
}

#[test]
fn a_value_that_depends_on_itself_is_reported() {
    let recovers =
        Lazy::recursive(|itself: Weak<Option<ForceError>>| itself.upgrade().unwrap().try_force().err());
    assert_eq!(*recovers, Some(ForceError::Cycle));

    let direct = Lazy::recursive(|itself: Weak<i32>| *itself.upgrade().unwrap().map(|number| number + 1));
    assert_eq!(panic_of(|| *direct), "a lazy value depends on itself");
    assert_eq!(direct.try_force(), Err(ForceError::Poisoned));

    let token = Token::default();
    let held = token.clone();
    let composed = Lazy::recursive(|itself: Weak<Lazy<i32>>| {
        Lazy::defer(move || itself.upgrade().unwrap().force().map(move |number| held.with(number + 1)))
    });
    assert_eq!([composed.force().try_force(), composed.force().try_force()], [Err(ForceError::Cycle); 2]);
    drop(composed);
    assert_eq!(token.others(), 0);
}

#[test]
fn a_value_that_was_asked_for_too_early_can_be_forced_later() {
    let pair = Lazy::recursive(|itself: Weak<(u8, Lazy<u8>)>| {
        let next = itself.upgrade().unwrap().map(|pair| pair.0 + 1);
        assert_eq!(next.try_force(), Err(ForceError::Cycle));
        (1, next)
    });
    assert_eq!(*pair.1, 2);
}

#[test]
fn a_table_that_refers_to_itself_is_freed() {
    let token = Token::default();
    let held = token.clone();
    let table = Lazy::recursive(move |table: Weak<Vec<Lazy<Option<usize>>>>| {
        let entry = |at: usize| {
            let (table, held) = (table.clone(), held.clone());
            Lazy::new(move || {
                held.with(if at == 0 { Some(0) } else { Some((*table.upgrade()?[at - 1])? + at) })
            })
        };
        (0..100).map(entry).collect()
    });
    assert_eq!((*table[10], token.others()), (Some(55), 89));
    let survivor = table[50].clone();
    drop(table);
    assert_eq!((token.others(), *survivor, token.others()), (1, None, 0));
}

#[test]
fn a_destructor_that_panics_stops_no_other() {
    struct Bomb(bool);
    impl Drop for Bomb {
        fn drop(&mut self) {
            assert!(!self.0, "bang");
        }
    }
    for at in [0, 15, 16, 17, 60] {
        let token = Token::default();
        let chain = (0..100).rev().fold(Lazy::ready(()), |chain, link| {
            let held = (Bomb(link == at), token.clone());
            chain.map(move |()| drop(held))
        });
        assert_eq!((panic_of(|| drop(chain)), token.others()), ("bang".into(), 0));
    }
}

#[test]
fn random_graphs_agree_with_eager_evaluation() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..200 {
        let token = Token::default();
        let mut nodes = vec![(Lazy::new(|| 1u32), 1u32)];
        for _ in 0..60 {
            let [(a, x), (b, y), (c, z)] = [(); 3].map(|()| random.choice(&nodes).unwrap().clone());
            let held = token.clone();
            nodes.push(match random.u8(..4) {
                0 => (a.map(move |x| held.with(x.wrapping_mul(3))), x.wrapping_mul(3)),
                1 => (a.zip_with(&b, move |x, y| held.with(x.wrapping_add(*y))), x.wrapping_add(y)),
                2 => (
                    a.and_then(move |x| held.with(if x % 2 == 0 { b } else { c })),
                    if x % 2 == 0 { y } else { z },
                ),
                _ => (Lazy::new(move || held.with(*a ^ *b)), x ^ y),
            });
        }
        random.shuffle(&mut nodes);
        for (lazy, expected) in nodes.into_iter().filter(|_| random.bool()) {
            assert_eq!(*lazy, expected);
        }
        assert_eq!(token.others(), 0);
    }
}

use std::sync::{Arc, OnceLock};

use thunkit::lazy::ForceError;

use super::Stream;
use crate::{Token, panic_of};

fn items<T: Clone>(stream: Stream<T>) -> Vec<T> {
    stream.into_iter().collect()
}

#[test]
fn items_are_computed_once_and_no_sooner_than_needed() {
    let token = Token::default();
    let held = token.clone();
    let stream = Stream::memoise(std::iter::repeat_with(move || held.clone()));
    let derived = stream.map(|_| 1).filter(|_| true).skip(1).take(2);
    assert_eq!(token.others(), 1);
    assert_eq!((items(derived), token.others()), (vec![1, 1], 4));
    assert_eq!((stream.iter().take(3).count(), token.others()), (3, 4));

    let mut owned = stream.into_iter();
    assert!(owned.nth(1000).is_some());
    assert_eq!(token.others(), 1);
}

#[test]
fn zipping_asks_no_more_of_the_second_stream_once_the_first_ends() {
    let second = Stream::memoise((0..).inspect(|&number| assert!(number < 3)));
    assert_eq!(items(Stream::memoise(0..3).zip_with(&second, |a, b| a + b)), [0, 2, 4]);
}

#[test]
fn streams_agree_with_iterators() {
    let mut random = fastrand::Rng::with_seed(11);
    for _ in 0..300 {
        let [a, b] = [(); 2].map(|()| (0..random.u8(..12)).filter(|_| random.bool()).collect::<Vec<_>>());
        let (left, right, count) =
            (Stream::memoise(a.clone()), Stream::memoise(b.clone()), random.usize(..8));
        let union: std::collections::BTreeSet<_> = a.iter().chain(&b).copied().collect();
        assert_eq!(items(left.union(&right)), Vec::from_iter(union));
        assert_eq!(items(left.take(count)), a[..count.min(a.len())]);
        assert_eq!(items(left.skip(count)), a[count.min(a.len())..]);
        assert!(left.zip_with(&right, |x, y| x * y).into_iter().eq(a.iter().zip(&b).map(|(x, y)| x * y)));
        assert!(left.filter(|x| x % 3 == 0).iter().eq(a.iter().filter(|&x| x % 3 == 0)));
    }
}

#[test]
fn a_stream_is_built_cell_by_cell() {
    fn sieve(numbers: Stream<u32>) -> Stream<u32> {
        Stream::new(move || {
            let (&prime, rest) = numbers.split()?;
            Some((prime, sieve(rest.filter(move |number| number % prime != 0))))
        })
    }
    assert_eq!(sieve(Stream::memoise(2..)).iter().nth(199), Some(&1223));

    let short = Stream::cons(1, Stream::defer(|| Stream::cons(2, Stream::empty())));
    assert_eq!(format!("{short:?}"), "[1, ..]");
    assert_eq!(((&short).into_iter().sum::<i32>(), format!("{short:?}")), (3, "[1, 2]".into()));
}

#[test]
fn a_recursive_stream_leaks_nothing() {
    type Define = fn(Stream<Token>, Token) -> Stream<Token>;
    let definitions: [Define; _] = [
        |itself, token| Stream::cons(token, itself),
        |itself, token| Stream::cons(token.clone(), itself.map(move |_| token.clone())),
        |itself, token| Stream::cons(token, itself.take(5)),
        |itself, token| {
            Stream::cons(
                token.clone(),
                Stream::cons(token, itself.zip_with(&itself.skip(1), |a, _| a.clone())),
            )
        },
    ];
    for (define, count) in
        definitions.into_iter().flat_map(|define| [0, 1, 4, 50].map(|count| (define, count)))
    {
        let token = Token::default();
        let held = token.clone();
        assert!(
            Stream::recursive(move |itself| define(itself, held)).iter().take(count).count() >= count.min(6)
        );
        assert_eq!(token.others(), 0);
    }
}

#[test]
#[allow(clippy::arc_with_non_send_sync, reason = "the thread-safe form needs it")]
fn a_rest_keeps_a_recursive_stream_going_and_an_inner_handle_does_not() {
    let inner = Arc::new(OnceLock::new());
    let place = inner.clone();
    let stream =
        Stream::recursive(move |itself| Stream::cons(1, place.get_or_init(|| itself).map(|n| n + 1)));
    let rest = stream.split().unwrap().1.clone();
    drop(stream);
    assert_eq!(items(rest.take(2)), [2, 3]);
    drop(rest);
    assert_eq!(inner.get().unwrap().skip(3).try_split().err(), Some(ForceError::Abandoned));
}

#[test]
fn a_stream_that_needs_its_own_next_item_is_reported_and_freed() {
    let token = Token::default();
    let held = token.clone();
    let stream = Stream::recursive(|itself| Stream::cons(held, itself.skip(1)));
    assert_eq!(panic_of(|| stream.iter().count()), "a lazy value depends on itself");
    assert_eq!(stream.skip(1).try_split().err(), Some(ForceError::Cycle));
    drop(stream);
    assert_eq!(token.others(), 0);
}

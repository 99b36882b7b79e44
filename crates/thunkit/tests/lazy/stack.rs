use thunkit::lazy::{FIXED_DEPTH, ForceError, set_stack_limit};

use super::{Lazy, Stream};
use crate::{Token, in_constant_stack};

fn composed(links: u32) -> Lazy<u32> {
    (0..links).fold(Lazy::new(|| 0), |chain, _| chain.map(|number| number + 1))
}

/// Each closure forces the one before, and passes an error on.
fn nested(links: u32) -> Lazy<Result<u32, ForceError>> {
    (0..links).fold(Lazy::ready(Ok(0)), |chain, _| Lazy::new(move || Ok((*chain.try_force()?)? + 1)))
}

#[test]
fn ten_million_composed_values_are_forced_and_dropped() {
    in_constant_stack(|| {
        assert_eq!(*composed(10_000_000), 10_000_000);
        drop(composed(10_000_000));
    });
}

#[test]
fn every_kind_of_chain_takes_constant_stack() {
    const LINKS: u32 = 100_000;
    fn count(from: u32) -> Lazy<u32> {
        Lazy::ready(from).and_then(|&at| if at == LINKS { Lazy::ready(at) } else { count(at + 1) })
    }
    in_constant_stack(|| {
        type Link = fn(Lazy<u32>) -> Lazy<u32>;
        let links: [Link; _] = [
            |chain| chain.map(|number| number + 1),
            |chain| chain.zip(&Lazy::new(|| 1)).map(|(a, b)| a + b),
            |chain| Lazy::new(|| 1).zip_with(&chain, |a, b| a + b),
            |chain| chain.and_then(|number| Lazy::ready(number + 1)),
            |chain| Lazy::new(|| ()).and_then(move |()| chain.map(|number| number + 1)),
        ];
        for link in links {
            let chain = || (0..LINKS).fold(Lazy::ready(0), |chain, _| link(chain));
            assert_eq!(*chain(), LINKS);
            drop(chain());
        }
        assert_eq!(*count(0), LINKS);
        drop(nested(LINKS));
    });
}

#[test]
fn forced_values_that_hold_one_another_are_dropped() {
    struct List(#[expect(dead_code, reason = "it is only dropped")] Option<(Lazy<List>, Token)>);
    in_constant_stack(|| {
        let token = Token::default();
        drop((0..100_000).fold(List(None), |list, _| List(Some((Lazy::ready(list), token.clone())))));
        assert_eq!(token.others(), 0);
    });
}

#[test]
fn streams_take_constant_stack() {
    in_constant_stack(|| {
        let numbers = Stream::memoise(0..);
        assert_eq!(numbers.filter(|&number| number > 100_000).first(), Some(&100_001));
        assert_eq!(numbers.skip(200_000).first(), Some(&200_000));
        let layers = (0..50_000).fold(numbers, |stream, _| stream.map(|number| number + 1));
        assert_eq!(layers.iter().nth(1), Some(&50_001));
        let counting = Stream::recursive(|itself| Stream::cons(0, itself.map(|number| number + 1)));
        assert_eq!(counting.skip(100_000).first(), Some(&100_000));
    });
}

#[test]
fn plain_forcing_nests_as_deep_as_it_says() {
    let expected =
        if cfg!(feature = "grow") { Ok(200_000) } else { Err(ForceError::TooDeep { depth: FIXED_DEPTH }) };
    assert_eq!(*nested(200_000), expected);
    assert_eq!(*nested(FIXED_DEPTH), Ok(FIXED_DEPTH));
}

#[test]
fn endless_nesting_ends_in_an_error_and_leaves_the_deepest_value_unforced() {
    fn endless() -> Lazy<(Lazy<u32>, ForceError)> {
        Lazy::new(|| {
            let probe = Lazy::new(|| 5);
            match probe.try_force() {
                Ok(_) => endless().force().clone(),
                Err(error) => (probe, error),
            }
        })
    }
    assert_eq!(set_stack_limit(16 << 20) as u64, if usize::BITS > 32 { 4 << 30 } else { 512 << 20 });
    let (probe, error) = endless().force().clone();
    let ForceError::TooDeep { depth } = error else { panic!("{error}") };
    assert!(depth >= FIXED_DEPTH && error.to_string().contains(&format!("{depth} deep")));
    assert_eq!((probe.is_forced(), *probe), (false, 5));
}

#[test]
fn a_panic_comes_up_through_a_grown_stack() {
    let links = if cfg!(feature = "grow") { 30_000 } else { 500 };
    set_stack_limit(64 << 20);
    for _ in 0..2 {
        let chain = (0..links).fold(Lazy::<u8>::new(|| panic!("boom")), |chain, _| Lazy::new(move || *chain));
        assert_eq!(crate::panic_of(|| *chain), "boom");
        assert_eq!(chain.try_force(), Err(ForceError::Poisoned));
    }
}

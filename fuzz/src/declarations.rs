//! Reads declarations, and plans whatever they declare.
//!
//! The first byte chooses the target, the second the way of reading, and the rest is the text.
#![no_main]

use std::fmt::Display;
use std::hint::black_box;

use thunkit_abi::adapt::{Calling, Recipe, fortran};
use thunkit_abi::class::{Abi, Class, Lowered};
use thunkit_abi::parse::{Declarations, ParseError};
use thunkit_abi::types::{Signature, Target, Type};
use thunkit_abi::{Direction, Place};

/// How many of one text's functions and classes are looked at.
const MOST: usize = 4;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let [target, way, text @ ..] = input {
        let target = Target::ALL[usize::from(*target) % Target::ALL.len()];
        read(Declarations::new(target), *way, &String::from_utf8_lossy(text));
    }
});

/// Nothing may panic when it is printed, errors included.
fn shown<T, E: Display>(outcome: Result<T, E>) -> Option<T> {
    outcome.inspect_err(|error| assert!(!error.to_string().is_empty())).ok()
}

fn read(mut declarations: Declarations, way: u8, text: &str) {
    black_box(Declarations::is_cpp(text));
    let classes: Result<_, ParseError> = match way % 6 {
        0 => declarations.add(text).map(|_| vec![]),
        1 => declarations.add_preprocessed(text).map(|_| vec![]),
        2 => declarations.ty(text).map(|ty| check_type(&ty)).map(|()| vec![]),
        3 => declarations.add_classes(text, None),
        4 => declarations.add_classes(text, Some(Abi::Itanium)),
        _ => declarations.add_classes(text, Some(Abi::Microsoft)),
    };
    shown(classes).iter().flatten().rev().take(MOST).for_each(check_class);
    declarations.skipped().take(MOST).for_each(|error| assert!(!error.to_string().is_empty()));
    declarations.last_types().iter().for_each(check_type);
    shown(declarations.only_signature());

    let names = declarations.function_names().take(MOST);
    let signatures: Vec<_> = names.filter_map(|name| shown(declarations.signature(name))).collect();
    for (signature, next) in signatures.iter().zip(signatures.iter().cycle().skip(1)) {
        check_signature(signature);
        adapt(&Recipe::new(signature.clone(), signature.by_value()));
        adapt(&Recipe::new(signature.clone(), next.clone()));
        shown(fortran::call(signature)).inspect(|(recipe, _)| adapt(recipe));
        shown(fortran::callback(signature)).inspect(adapt);
        let conventions = signature.target().conventions();
        let convention = conventions[usize::from(way / 6) % conventions.len()];
        if let Some(other) = shown(signature.clone().with_convention(convention)) {
            check_signature(&other);
            let recipe = Recipe::new(signature.clone(), signature.clone());
            adapt(&Recipe { target_calling: Calling::of(&other), ..recipe });
        }
    }
}

fn check_type(ty: &Type) {
    black_box(ty.declare("name"));
    assert!(!ty.is_complete() || ty.align().is_power_of_two(), "`{ty}` is aligned to {}", ty.align());
    for field in ty.record().into_iter().flat_map(|record| record.fields()) {
        assert!(field.offset + field.size() <= ty.size(), "{field:?} is outside `{ty}`");
    }
}

fn check_signature(signature: &Signature) {
    black_box(signature.to_string());
    for direction in [Direction::Call, Direction::Callback] {
        let Some(plan) = shown(signature.plan(direction)) else { continue };
        let mut stack_end = 0;
        let needs = plan.borrowed().moves(direction, |_, step| {
            if let Place::Stack(offset) = step.to {
                stack_end = stack_end.max(offset);
            }
        });
        assert!(stack_end <= needs.stack && needs.pops <= needs.stack, "`{signature}`: {needs:?}");
        if signature.target() == Target::HOST {
            thunkit_engine::listing(&plan.borrowed(), direction, &mut [0; 512]);
        }
    }
}

fn adapt(recipe: &Recipe) {
    if let Some(planned) = shown(recipe.plan()).filter(|_| recipe.target.target() == Target::HOST) {
        thunkit_engine::adapter::listing(&planned.program(), &mut [0; 512]);
    }
}

fn check_class(class: &Class) {
    check_type(class.ty());
    for part in class.parts() {
        assert!(part.offset <= class.ty().size(), "`{}` is outside `{}`", part.class.name(), class.name());
        shown(class.base(part.class.name()));
    }
    for entry in class.tables().iter().flat_map(|table| &table.entries) {
        let member = &entry.overriders[0];
        assert!(class.expected_this(member) < class.ty().size(), "`{member}` is outside its class");
        shown(class.member(member.method.name()));
        shown(member.method.result_adjustment(&entry.declared));
        let signature = member.method.signature();
        for lowered in [Lowered::native(class.abi(), signature), Lowered::portable(signature)] {
            shown(lowered).inspect(|lowered| check_signature(&lowered.signature));
        }
    }
}

//! Adapters, modes and tail calls in `thunkit.h`. The tests are in `c/adapters`, and random ones in `conformance`.

use std::path::PathBuf;
use std::sync::LazyLock;

use crate::support::c_test_program;

static PROGRAM: LazyLock<PathBuf> =
    LazyLock::new(|| c_test_program("adapters", &["-lthunkit", "-fexceptions"]));

crate::c_tests! {
    PROGRAM:
    a_jump_returns_straight_to_its_caller,
    named_registers_meet_assembly_both_ways,
    a_hook_traces_a_variadic_function,
    large_arguments_are_swapped_by_a_jump,
    a_failed_step_fails_the_plan,
    a_hook_may_bind_the_target_late,
    every_mode_converts_to_every_other,
    copies_are_private_and_written_back_left_to_right,
    large_copies_are_freed_when_an_exception_passes,
    a_tail_call_returns_straight_to_the_first_caller,
    a_chain_that_needs_more_stack_does_not_grow,
    exceptions_pass_through_tail_calls,
}

/// These need Linux on x86.
mod stepping {
    use super::PROGRAM;

    crate::c_tests! {
        PROGRAM:
        a_backtrace_is_whole_from_every_instruction_of_a_frame,
    }
}

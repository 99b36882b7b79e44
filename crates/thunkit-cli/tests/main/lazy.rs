//! Values by name and by need in `thunkit.h`. The tests are in `c/lazy`.

use std::path::PathBuf;
use std::sync::LazyLock;

use crate::support::{self, Run, TARGET, c_test_program};

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    c_test_program(
        "lazy",
        &["-lthunkit", if TARGET.is_windows() { "-l:libwinpthread.a" } else { "-lpthread" }],
    )
});

crate::c_tests! {
    PROGRAM:
    jensens_device_reads_and_assigns_by_name,
    a_value_by_need_is_computed_once_and_releases_its_data,
    a_value_by_need_remembers_an_argument_by_name,
    a_delayed_value_goes_through_an_adapter,
    a_failure_and_a_circle_are_reported,
    what_cannot_be_delayed_is_refused_and_released,
    long_chains_are_forced_and_freed,
    threads_share_a_value_and_find_a_circle,
    cpp_evaluates_and_throws_through_delayed_values,
}

#[test]
fn a_callee_that_cannot_get_its_argument_ends_the_process_with_the_reason() {
    let output = support::program(&*PROGRAM).arg("a_failed_value_is_passed").finishes();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success(), "{output:?}");
    assert!(errors.contains("has no value: the function of a value by need failed"), "{errors}");
}

//! Closures and wide pointers in `thunkit.h`. The tests are in `c/closures`.

use std::path::PathBuf;
use std::sync::LazyLock;

use crate::support::{self, Run, c_test_program, compiler, scratch, source};

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| c_test_program("closures", &["-lthunkit"]));

crate::c_tests! {
    PROGRAM:
    a_context_is_added_first_or_last_to_any_signature,
    each_slot_of_a_block_reads_its_own_cell,
    a_bound_function_frees_its_own_closure,
    what_cannot_be_bound_is_refused,
    reserved_closures_need_no_system_call,
    cpp_splits_and_narrows_and_throws_through_both,
}

#[test]
fn a_thread_outlives_a_plugin_that_made_a_closure() {
    let folder = scratch("plugin");
    for (name, flags) in
        [("plugin.so", &["-DPLUGIN", "-shared", "-fPIC", "-l:libthunkit.a"][..]), ("host", &[])]
    {
        let mut build = compiler("cc");
        build.arg(source("tests/main/c/plugin.c")).args(flags).args(["-pthread", "-ldl", "-lm", "-o"]);
        build.arg(folder.join(name)).succeeds();
    }
    support::program(folder.join("host")).arg(folder.join("plugin.so")).succeeds();
}

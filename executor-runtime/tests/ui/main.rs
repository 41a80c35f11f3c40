//! `#[job_handler]`: what it registers, and what it says about mistakes.
#![cfg(feature = "executor")]

mod declarations;

/// Each item in these files has one mistake, and so one error. `TRYBUILD=overwrite` rewrites them.
#[test]
fn each_mistake_is_one_error_that_says_what_to_write() {
    trybuild::TestCases::new().compile_fail("tests/ui/mistakes/*.rs");
}

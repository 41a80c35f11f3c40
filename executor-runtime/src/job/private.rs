//! What `#[job_handler]` expands to. Not a public interface.
//!
//! For `#[job_handler("settle", shards = 8)] async fn settle(..)` the macro emits the function unchanged,
//! and then the block below. Each argument's type is named once, in [`argument`], and the result passes
//! once through [`output`], so a mistake is one error: give each of those two calls the span of the type
//! it checks. A sync function has no `.await`. Give the call of [`job`] the span of the function's name,
//! as that is the source line shown for its runs.
//!
//! ```standalone_crate
//! # use executor_runtime::{JobContext, State};
//! async fn settle(ctx: JobContext, State(limit): State<u32>) -> anyhow::Result<()> { Ok(()) }
//!
//! const _: () = {
//!     use ::executor_runtime::__private;
//!     __private::inventory::submit! {
//!         __private::Registration(|| {
//!             let a0 = __private::argument::<JobContext>();
//!             let a1 = __private::argument::<State<u32>>();
//!             __private::job("settle", &[a0.check, a1.check], move |ctx| {
//!                 ::std::boxed::Box::pin(async move {
//!                     __private::output(settle((a0.extract)(&ctx)?, (a1.extract)(&ctx)?).await)
//!                 })
//!             })
//!             .shards(8) // and so on: one method of `Job` for each key of the attribute
//!         })
//!     }
//! };
//! ```

pub use inventory;

use super::argument::Check;
use super::handler::{AnyHandler, Call};
use super::{Argument, HandlerOutput, Job, JobContext};

/// Makes a job that was declared with the attribute.
#[derive(Debug)]
pub struct Registration(pub fn() -> Job);

inventory::collect!(Registration);

/// An [`Argument`]'s functions, free of the trait bound so that using them repeats no error.
#[derive(Debug)]
pub struct Extractor<T> {
    pub check: Check,
    pub extract: fn(&JobContext) -> Result<T, String>,
}

pub fn argument<T: Argument>() -> Extractor<T> {
    Extractor {
        check: T::CHECK,
        extract: T::extract,
    }
}

pub fn output<M>(returned: impl HandlerOutput<M>) -> Result<String, String> {
    returned.into_result()
}

#[track_caller]
pub fn job(
    name: &str,
    checks: &[Check],
    call: impl Fn(JobContext) -> Call + Send + Sync + 'static,
) -> Job {
    Job::with_handler(name.to_owned(), AnyHandler::new(checks, call))
}

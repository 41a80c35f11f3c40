//! What handlers and sub-tasks may return, and how an error becomes a run's message.
//!
//! Each trait has a marker parameter that the compiler infers. It lets one blanket implementation
//! stand beside those for boxed errors, which coherence would otherwise forbid.

use std::error::Error;
use std::fmt::Write;

use super::current;
use super::final_error::Mark;

/// The error of a handler or sub-task: any [`Error`], `anyhow::Error`, a boxed error or a string.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the error of a job",
    note = "use a type that implements `std::error::Error`, `anyhow::Error`, `Box<dyn Error>` or `String`"
)]
pub trait Failure<Marker> {
    /// The error's text, followed by that of each of its causes.
    fn into_message(self) -> String;
}

impl<E: Into<Box<dyn Error>>> Failure<()> for E {
    fn into_message(self) -> String {
        failed_with(&*self.into())
    }
}

impl Failure<Self> for Box<dyn Error + Send> {
    fn into_message(self) -> String {
        failed_with(&*self)
    }
}

impl Failure<Self> for Box<dyn Error + Send + Sync> {
    fn into_message(self) -> String {
        failed_with(&*self)
    }
}

/// Called on the thread whose handler or sub-task returned `error`.
fn failed_with(error: &(dyn Error + 'static)) -> String {
    let mut causes = std::iter::successors(Some(error), |&cause| cause.source());
    if causes.any(<dyn Error>::is::<Mark>) {
        current::run().inspect(|run| run.note(|ending| ending.is_final = true));
    }
    with_causes(error)
}

pub(crate) fn with_causes(error: &dyn Error) -> String {
    let mut message = error.to_string();
    for cause in std::iter::successors(error.source(), |&cause| cause.source()) {
        let cause = cause.to_string();
        // Many errors print their cause themselves.
        if !message.ends_with(&cause) {
            let _ = write!(message, ": {cause}");
        }
    }
    message
}

/// What a handler may return: `()`, a string, or a `Result` of either. The string becomes the run's message.
#[diagnostic::on_unimplemented(
    message = "a job handler cannot return `{Self}`",
    label = "not a job's result",
    note = "return `()`, `String`, or a `Result` of either, such as `anyhow::Result<()>`"
)]
pub trait HandlerOutput<Marker> {
    /// The message of a run that succeeded, or of one that failed.
    fn into_result(self) -> Result<String, String>;
}

macro_rules! handler_outputs {
    ($($value:ty => $message:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl HandlerOutput<()> for $value {
            fn into_result(self) -> Result<String, String> {
                Ok($message(self))
            }
        }

        #[diagnostic::do_not_recommend]
        impl<E: Failure<M>, M> HandlerOutput<(M,)> for Result<$value, E> {
            fn into_result(self) -> Result<String, String> {
                self.map($message).map_err(E::into_message)
            }
        }
    )*};
}

handler_outputs! {
    () => |()| String::new();
    String => String::from;
    &'static str => String::from;
}

/// What a sub-task may return: `()` or a `Result`. A bare value is refused, so that no error can pass for one.
#[diagnostic::on_unimplemented(
    message = "a sub-task cannot return `{Self}`",
    label = "not a sub-task's result",
    note = "return `()` or a `Result`; to hand a value back, wrap it: `anyhow::Ok(value)`"
)]
pub trait SubtaskOutput<Marker> {
    /// What the sub-task's handle gives on success.
    type Value: Send + 'static;

    /// The value, or the error's message.
    fn into_result(self) -> Result<Self::Value, String>;
}

impl SubtaskOutput<()> for () {
    type Value = ();

    fn into_result(self) -> Result<(), String> {
        Ok(())
    }
}

#[diagnostic::do_not_recommend]
impl<T: Send + 'static, E: Failure<M>, M> SubtaskOutput<(M,)> for Result<T, E> {
    type Value = T;

    fn into_result(self) -> Result<T, String> {
        self.map_err(E::into_message)
    }
}

/// `!`, which a closure that only panics or loops returns, and which stable Rust cannot spell directly.
type Never = <fn() -> ! as Returns>::Output;

#[doc(hidden)]
pub trait Returns {
    type Output;
}

impl<T> Returns for fn() -> T {
    type Output = T;
}

#[diagnostic::do_not_recommend]
impl HandlerOutput<[(); 0]> for Never {
    fn into_result(self) -> Result<String, String> {
        self
    }
}

#[diagnostic::do_not_recommend]
impl SubtaskOutput<[(); 0]> for Never {
    type Value = ();

    fn into_result(self) -> Result<(), String> {
        self
    }
}

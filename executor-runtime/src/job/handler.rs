//! Functions as handlers.

use std::fmt;
use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;

use super::argument::{Check, States};
use super::{Argument, HandlerOutput, JobContext};

/// One call of a handler. A sync handler does all its work in the first poll. It is made and polled on
/// one worker, so it need not be `Send`.
pub(super) type Call = Pin<Box<dyn Future<Output = Result<String, String>>>>;

/// A function that can run as a job: sync or async, taking up to twelve [`Argument`]s in any order and
/// returning a [`HandlerOutput`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a job handler",
    label = "not a job handler",
    note = "a handler is a sync or async `Fn` that takes any of `JobContext`, `State<T>` and `Params<T>` by value",
    note = "it returns `()`, `String`, or a `Result` of either, such as `anyhow::Result<()>`",
    note = "an async closure that captures something is written `move |ctx: JobContext| async move {{ .. }}`"
)]
pub trait Handler<Marker>: Send + Sync + 'static {
    #[doc(hidden)]
    const CHECKS: &'static [Check];

    #[doc(hidden)]
    fn call(self: Arc<Self>, ctx: JobContext) -> Call;
}

macro_rules! handlers {
    () => { handlers!(@impl); };
    ($first:ident $($rest:ident)*) => {
        handlers!(@impl $first $($rest)*);
        handlers!($($rest)*);
    };
    (@impl $($argument:ident)*) => {
        #[diagnostic::do_not_recommend]
        impl<F, R, M, $($argument: Argument),*> Handler<(M, ($($argument,)*))> for F
        where
            F: Fn($($argument),*) -> R + Send + Sync + 'static,
            R: HandlerOutput<M>,
        {
            const CHECKS: &'static [Check] = &[$($argument::CHECK),*];

            fn call(self: Arc<Self>, _ctx: JobContext) -> Call {
                Box::pin(async move { self($($argument::extract(&_ctx)?),*).into_result() })
            }
        }

        #[diagnostic::do_not_recommend]
        impl<F, R, M, $($argument: Argument),*> Handler<(Call, M, ($($argument,)*))> for F
        where
            F: Fn($($argument),*) -> R + Send + Sync + 'static,
            R: Future<Output: HandlerOutput<M>>,
        {
            const CHECKS: &'static [Check] = &[$($argument::CHECK),*];

            fn call(self: Arc<Self>, _ctx: JobContext) -> Call {
                Box::pin(async move { self($($argument::extract(&_ctx)?),*).await.into_result() })
            }
        }
    };
}

handlers!(A1 A2 A3 A4 A5 A6 A7 A8 A9 A10 A11 A12);

/// A handler with its types erased.
#[derive(Clone)]
pub(crate) struct AnyHandler {
    call: Arc<dyn Fn(JobContext) -> Call + Send + Sync>,
    checks: Arc<[Check]>,
    /// Where it was registered.
    pub(crate) origin: &'static Location<'static>,
}

impl AnyHandler {
    #[track_caller]
    pub(crate) fn new(
        checks: &[Check],
        call: impl Fn(JobContext) -> Call + Send + Sync + 'static,
    ) -> Self {
        Self {
            call: Arc::new(call),
            checks: checks.into(),
            origin: Location::caller(),
        }
    }

    pub(crate) fn check(
        &self,
        states: &States,
        params: &str,
    ) -> Result<(), (&'static str, String)> {
        self.checks
            .iter()
            .try_for_each(|check| check(states, params))
    }

    pub(crate) fn call(&self, ctx: JobContext) -> Call {
        (self.call)(ctx)
    }
}

impl fmt::Debug for AnyHandler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "handler at {}", self.origin)
    }
}

//! Carries `tracing` events into the log of the run that wrote them.

use std::fmt::{self, Write};

use tracing::field::{Field, Visit};
use tracing::{Event, Subscriber};
use tracing_subscriber::layer::{Context, Layer};

use super::current;

/// The target under which run logs and outcomes go to `tracing`.
pub(super) const TARGET: &str = "executor_runtime::run";

/// A `tracing` layer that copies each event of a handler or sub-task to its run's log.
///
/// An event belongs to the run whose code the thread is executing, so it can reach no other run's log,
/// whatever spans are enabled. Threads and tokio tasks that a handler starts itself belong to no run; they
/// can call [`JobContext::log`](super::JobContext::log).
///
/// ```
/// use executor_runtime::RunLogLayer;
/// use tracing_subscriber::{filter::LevelFilter, prelude::*};
///
/// tracing_subscriber::registry()
///     .with(RunLogLayer::new().with_filter(LevelFilter::INFO))
///     .init();
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct RunLogLayer;

impl RunLogLayer {
    /// A layer that copies every event it is given.
    pub fn new() -> Self {
        Self
    }
}

impl<S: Subscriber> Layer<S> for RunLogLayer {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let metadata = event.metadata();
        // Ours are either in the log already, or about whichever run or task the thread just dealt with.
        if metadata.target().starts_with("executor_runtime::") {
            return;
        }
        if let Some(run) = current::run() {
            let mut line = Line::default();
            event.record(&mut line);
            run.record(*metadata.level(), line.message + &line.fields);
        }
    }
}

#[derive(Default)]
struct Line {
    message: String,
    fields: String,
}

impl Visit for Line {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        let _ = match field.name() {
            "message" => write!(self.message, "{value:?}"),
            name => write!(self.fields, " {name}={value:?}"),
        };
    }
}

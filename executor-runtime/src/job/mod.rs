//! Jobs: handlers, their context, the dispatcher that runs them and the backends that trigger them.

mod argument;
mod context;
mod definition;
mod handler;
mod output;
#[doc(hidden)]
pub mod private;

pub use argument::{Argument, Params, State};
pub use context::JobContext;
pub use definition::{Job, JobSettings, Schedule};
pub use handler::Handler;
pub use output::{Failure, HandlerOutput, SubtaskOutput};

//! A managed thread pool, and the executor that runs scheduled, sharded jobs on it.

#[cfg(feature = "executor")]
pub mod job;
#[cfg(feature = "executor")]
#[doc(hidden)]
pub use job::private as __private;
#[cfg(feature = "executor")]
pub use job::{Job, JobContext, Params, State};
#[cfg(feature = "executor")]
pub mod config;
#[cfg(feature = "executor")]
pub use config::Config;

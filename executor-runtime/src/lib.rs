//! A managed thread pool, and the executor that runs scheduled, sharded jobs on it.
//!
//! ```
//! use executor_runtime::{Pool, interrupt};
//! use std::time::Duration;
//!
//! let pool = Pool::builder("db").max_threads(16).queue_capacity(1_000).build()?;
//! assert_eq!(pool.submit(|| 6 * 7)?.join()?, 42);
//!
//! let limited = pool.task().timeout(Duration::from_millis(10));
//! let slow = limited.submit(|| interrupt::sleep(Duration::from_secs(60)))?;
//! assert!(slow.join().unwrap_err().is_timeout());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | Start at |
//! |---|---|
//! | Run closures on threads that are observed and retuned | [`Pool`] |
//! | Make blocking code stoppable | [`interrupt`] |
//! | Hear of backlog, rejection and stuck tasks | [`alert`] |
//! | Run scheduled, sharded jobs | `job_handler` and `Executor`, with a backend from `scheduler-client` |
//!
//! | Feature | Adds |
//! |---|---|
//! | `executor` (default) | Jobs, the store, configuration and the admin port. Without it there is no tokio |
//! | `email` | The alert channel of that kind |

// The pool has a few crate-private parts that only the executor uses.
#[cfg_attr(not(feature = "executor"), allow(dead_code, unused_imports))]
pub mod alert;
#[cfg_attr(not(feature = "executor"), allow(dead_code, unused_imports))]
pub mod interrupt;
#[cfg_attr(not(feature = "executor"), allow(dead_code, unused_imports))]
pub mod pool;
mod sync;

#[cfg(all(test, unix))]
mod lookup_tests;

pub use pool::Pool;

#[cfg(feature = "executor")]
pub mod job;
#[cfg(feature = "executor")]
#[doc(hidden)]
pub use job::private as __private;
#[cfg(feature = "executor")]
pub use job::{
    Dispatcher, Job, JobContext, Overlap, Params, Run, RunLogLayer, RunStatus, SchedulerBackend,
    State, TestRun, Trigger, is_job_process,
};
#[cfg(feature = "executor")]
mod executor;
#[cfg(feature = "executor")]
mod store;
#[cfg(feature = "executor")]
mod tuning;
#[cfg(feature = "executor")]
pub use executor::{Executor, ExecutorBuilder, ExecutorError};
#[cfg(feature = "executor")]
pub use tuning::{CentreError, ConfigCentre};
#[cfg(feature = "executor")]
pub mod admin;
#[cfg(feature = "executor")]
pub mod config;
#[cfg(feature = "executor")]
pub use config::Config;
#[cfg(feature = "executor")]
pub mod net;
#[cfg(feature = "executor")]
pub use executor_runtime_macros::job_handler;

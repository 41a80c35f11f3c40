//! What task code calls so that it can be stopped.
//!
//! A task is interrupted when it times out, is cancelled or its pool is shut down at once. Every
//! function here finds the current task by itself, so it works deep inside library code. Outside a
//! task nothing is ever interrupted.
//!
//! ```
//! use executor_runtime::{Pool, interrupt};
//! use std::time::Duration;
//!
//! let pool = Pool::builder("docs").build()?;
//! let task = pool
//!     .task()
//!     .timeout(Duration::from_millis(10))
//!     .submit(|| interrupt::sleep(Duration::from_secs(3600)))?;
//! assert!(task.join().unwrap_err().is_timeout());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod hook;
#[cfg(unix)]
pub(crate) mod os;
mod reason;
mod signal;
mod wait;

pub use hook::{Hook, on_interrupt};
pub(crate) use hook::{HookThreads, Listening, relay};
pub use reason::{Interrupted, Reason};
pub(crate) use signal::{Signal, Wakeup};
pub use wait::sleep;
pub(crate) use wait::{block_on, block_on_for};

#[cfg(unix)]
pub use os::{Address, SocketGuard, Source, Stream, connect, guard, run, run_streaming};

/// Fails once the current task has been interrupted. It costs about a nanosecond, so call it on
/// every turn of a loop.
#[inline]
pub fn check() -> Result<(), Interrupted> {
    match Signal::with_current(|signal| signal.reason()).flatten() {
        Some(reason) => Err(reason.into()),
        None => Ok(()),
    }
}

/// Names the step that the current task has reached, for the list of running tasks.
pub fn checkpoint(step: &'static str) {
    Signal::with_current(|signal| signal.set_checkpoint(step));
}

/// Reports that the current task has finished `done` of `total` items. It takes no lock.
#[inline]
pub fn progress(done: u64, total: u64) {
    Signal::with_current(|signal| signal.set_progress(done, total));
}

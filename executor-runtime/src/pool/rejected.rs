//! The error of a submission that was not accepted.

use smol_str::SmolStr;
use std::fmt;

/// Why a pool did not accept a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refusal {
    /// Every thread is busy and the queue is full.
    Full,
    /// The pool has been shut down.
    ShutDown,
    /// The pool has no thread and the operating system would not start one.
    NoThread,
    /// The submitting task was interrupted while it waited for room.
    Interrupted,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full => "every thread is busy and the queue is full",
            Self::ShutDown => "it has been shut down",
            Self::NoThread => "the operating system would not start a thread",
            Self::Interrupted => "the submitter was interrupted while it waited for room",
        })
    }
}

/// A task that was not accepted: the reason, and the closure, which has not run.
pub struct Rejected<F> {
    pool: SmolStr,
    reason: Refusal,
    /// The lock only makes the error `Sync`, whatever the closure holds.
    task: parking_lot::Mutex<F>,
}

impl<F> Rejected<F> {
    pub(super) fn new(pool: SmolStr, reason: Refusal, task: F) -> Self {
        Self {
            pool,
            reason,
            task: parking_lot::Mutex::new(task),
        }
    }

    /// Why the task was not accepted.
    pub fn reason(&self) -> Refusal {
        self.reason
    }

    /// The closure, to run or submit elsewhere.
    pub fn into_task(self) -> F {
        self.task.into_inner()
    }
}

impl<F> fmt::Display for Rejected<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "pool `{}` refused the task: {}", self.pool, self.reason)
    }
}

impl<F> fmt::Debug for Rejected<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rejected")
            .field("pool", &self.pool)
            .field("reason", &self.reason)
            .finish_non_exhaustive()
    }
}

impl<F> std::error::Error for Rejected<F> {}

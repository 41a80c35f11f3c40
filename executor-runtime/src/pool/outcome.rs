//! How a submission ends.

use crate::interrupt::Reason;
use std::any::Any;
use std::fmt;

/// How a submission ended. Each ends in exactly one of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outcome {
    /// It returned, and had not been interrupted.
    Succeeded,
    /// A fallible task returned an `Err`.
    Failed,
    /// It panicked.
    Panicked,
    /// It ran past its time-out.
    TimedOut,
    /// It waited past its queue time-out and never ran.
    QueueTimedOut,
    /// It was cancelled, before or while it ran.
    Cancelled,
    /// It was dropped from a full queue to make room.
    Evicted,
    /// The pool did not accept it.
    Rejected,
    /// A shutdown ended it, before or while it ran.
    Aborted,
}

impl Outcome {
    /// Every outcome.
    pub const ALL: [Self; 9] = [
        Self::Succeeded,
        Self::Failed,
        Self::Panicked,
        Self::TimedOut,
        Self::QueueTimedOut,
        Self::Cancelled,
        Self::Evicted,
        Self::Rejected,
        Self::Aborted,
    ];

    /// The name used in metrics and the API.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Panicked => "panicked",
            Self::TimedOut => "timed_out",
            Self::QueueTimedOut => "queue_timed_out",
            Self::Cancelled => "cancelled",
            Self::Evicted => "evicted",
            Self::Rejected => "rejected",
            Self::Aborted => "aborted",
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl From<Reason> for Outcome {
    fn from(reason: Reason) -> Self {
        match reason {
            Reason::TimedOut => Self::TimedOut,
            Reason::Cancelled => Self::Cancelled,
            Reason::Shutdown => Self::Aborted,
        }
    }
}

/// Why a task has no result.
pub struct TaskError(Box<Details>);

struct Details {
    outcome: Outcome,
    stage: Stage,
    message: Option<String>,
    /// The lock only makes the error `Sync`.
    payload: parking_lot::Mutex<Option<Box<dyn Any + Send>>>,
}

/// How far the task's code had got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    NotStarted,
    Returned,
    /// It returned after an interrupt that had a hook, socket or process to act on.
    Hooked,
    Abandoned,
    /// Unknown: it was the task waiting for this one that was interrupted.
    WaitInterrupted,
}

impl TaskError {
    pub(super) fn new(outcome: Outcome, stage: Stage) -> Self {
        Self(Box::new(Details {
            outcome,
            stage,
            message: None,
            payload: parking_lot::Mutex::new(None),
        }))
    }

    pub(super) fn failed(message: String) -> Self {
        let mut error = Self::new(Outcome::Failed, Stage::Returned);
        error.0.message = Some(message);
        error
    }

    pub(super) fn panicked(payload: Box<dyn Any + Send>) -> Self {
        let mut error = Self::new(Outcome::Panicked, Stage::Returned);
        error.0.message = Some(panic_message(&*payload).to_owned());
        *error.0.payload.get_mut() = Some(payload);
        error
    }

    /// How the task ended or, if [the wait was interrupted](Self::is_wait_interrupted), how the
    /// waiting task will.
    pub fn outcome(&self) -> Outcome {
        self.0.outcome
    }

    /// Whether it ran or waited past a time-out.
    pub fn is_timeout(&self) -> bool {
        matches!(self.outcome(), Outcome::TimedOut | Outcome::QueueTimedOut)
    }

    /// Whether it was cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.outcome() == Outcome::Cancelled
    }

    /// Whether it panicked.
    pub fn is_panic(&self) -> bool {
        self.outcome() == Outcome::Panicked
    }

    /// Whether it ended in the queue, so that none of its code ran.
    pub fn never_started(&self) -> bool {
        self.0.stage == Stage::NotStarted
    }

    /// Whether it ignored its interrupt for the whole grace period. Its code may still be running.
    pub fn is_abandoned(&self) -> bool {
        self.0.stage == Stage::Abandoned
    }

    /// Whether it returned after an interrupt that did more than set its flag.
    pub(crate) fn was_hooked(&self) -> bool {
        self.0.stage == Stage::Hooked
    }

    /// Whether it was the joining task that was interrupted. The joined one goes on.
    pub fn is_wait_interrupted(&self) -> bool {
        self.0.stage == Stage::WaitInterrupted
    }

    /// The text of the panic, or of a fallible task's error.
    pub fn message(&self) -> Option<&str> {
        self.0.message.as_deref()
    }

    /// The panic's payload, for [`std::panic::resume_unwind`].
    pub fn into_panic(self) -> Option<Box<dyn Any + Send>> {
        self.0.payload.into_inner()
    }
}

impl fmt::Display for TaskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.0.stage {
            Stage::WaitInterrupted => "the waiting task ",
            _ => "the task ",
        })?;
        f.write_str(match self.outcome() {
            Outcome::Succeeded | Outcome::Failed | Outcome::Rejected => self.outcome().as_str(),
            Outcome::Panicked => "panicked",
            Outcome::TimedOut => "timed out",
            Outcome::QueueTimedOut => "timed out in the queue",
            Outcome::Cancelled => "was cancelled",
            Outcome::Evicted => "was evicted from a full queue",
            Outcome::Aborted => "was ended by a shutdown",
        })?;
        match (self.0.stage, self.message()) {
            (Stage::NotStarted, _) => f.write_str(" and never started"),
            (Stage::Abandoned, _) => f.write_str(", ignored the interrupt and is still running"),
            (_, Some(message)) => write!(f, ": {message}"),
            (_, None) => Ok(()),
        }
    }
}

impl fmt::Debug for TaskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskError")
            .field("outcome", &self.0.outcome)
            .field("stage", &self.0.stage)
            .field("message", &self.0.message)
            .finish()
    }
}

impl std::error::Error for TaskError {}

pub(crate) fn panic_message(payload: &(dyn Any + Send)) -> &str {
    match payload.downcast_ref::<String>() {
        Some(text) => text,
        None => payload.downcast_ref::<&str>().unwrap_or(&"(not a string)"),
    }
}

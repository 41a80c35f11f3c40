//! How a command ends.

use std::fmt::Display;

pub(crate) type Result<T> = std::result::Result<T, Failure>;

/// The process's exit code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Exit {
    #[default]
    Success = 0,
    /// A request was refused, or a run that was waited for failed.
    Failed = 1,
    Usage = 2,
    Unreachable = 3,
    RunTimedOut = 4,
    RunCancelled = 5,
    RunSkipped = 6,
    RunLost = 7,
    /// As `timeout(1)` has it.
    GaveUpWaiting = 124,
}

impl Exit {
    /// `None` while the run has not ended.
    pub(crate) fn of_run(status: &str) -> Option<Self> {
        Some(match status {
            "queued" | "running" => return None,
            "succeeded" => Self::Success,
            "timed_out" => Self::RunTimedOut,
            "cancelled" => Self::RunCancelled,
            "skipped" => Self::RunSkipped,
            "lost" => Self::RunLost,
            _ => Self::Failed,
        })
    }

    /// The first of the two that is not a success.
    pub(crate) fn or(self, other: Self) -> Self {
        if self == Self::Success { other } else { self }
    }
}

/// What went wrong, and what to do next.
#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) exit: Exit,
    pub(crate) message: String,
    pub(crate) hint: Option<String>,
    /// The HTTP status, if an executor refused.
    pub(crate) status: Option<u16>,
}

impl Failure {
    pub(crate) fn new(message: impl Display) -> Self {
        Self::with_exit(Exit::Failed, message)
    }

    pub(crate) fn usage(message: impl Display) -> Self {
        Self::with_exit(Exit::Usage, message)
    }

    pub(crate) fn with_exit(exit: Exit, message: impl Display) -> Self {
        Self {
            exit,
            message: message.to_string(),
            hint: None,
            status: None,
        }
    }

    pub(crate) fn hint(mut self, hint: impl Display) -> Self {
        self.hint = Some(hint.to_string());
        self
    }

    /// Gives `hint` if an executor refused with `status`, and no other hint explains that.
    pub(crate) fn hint_on(self, status: u16, hint: impl Display) -> Self {
        match self.status == Some(status) && self.hint.is_none() {
            true => self.hint(hint),
            false => self,
        }
    }
}

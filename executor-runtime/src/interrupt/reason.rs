//! Why a task was interrupted.

use std::{fmt, io};

/// Why a task was asked to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// It ran past its time-out.
    TimedOut,
    /// Somebody cancelled it.
    Cancelled,
    /// Its pool or executor is stopping and cannot wait for it.
    Shutdown,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TimedOut => "timed out",
            Self::Cancelled => "cancelled",
            Self::Shutdown => "shutting down",
        })
    }
}

/// The current task was asked to stop. Pass it up with `?`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("interrupted: {reason}")]
pub struct Interrupted {
    reason: Reason,
}

impl Interrupted {
    /// Why the task was asked to stop.
    pub fn reason(&self) -> Reason {
        self.reason
    }
}

impl From<Reason> for Interrupted {
    fn from(reason: Reason) -> Self {
        Self { reason }
    }
}

/// The kind is never [`io::ErrorKind::Interrupted`], on which the standard library's loops retry.
impl From<Interrupted> for io::Error {
    fn from(interrupted: Interrupted) -> Self {
        Self::other(interrupted)
    }
}

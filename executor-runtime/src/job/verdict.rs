//! From how a run's tasks ended to its status and message.

use std::time::Duration;

use super::tree::Summary;
use crate::interrupt::Reason;
use crate::store::{RunId, RunStatus};

/// Why a run was kept from starting or from finishing.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Stop {
    /// With the limit that it passed, where that is known.
    TimedOut(Option<Duration>),
    Cancelled,
    Replaced(RunId),
    /// Cancelled by a backend, with its reason.
    Killed(String),
    /// Refused or interrupted by a backend, which will have it run again.
    HandedBack(String),
    Drain,
    PoolShutDown,
    Skipped(String),
    Failed(String),
}

impl Stop {
    /// What the run's tasks are told.
    pub(super) fn reason(&self) -> Reason {
        match self {
            Self::TimedOut(_) => Reason::TimedOut,
            Self::Drain | Self::PoolShutDown | Self::HandedBack(_) => Reason::Shutdown,
            _ => Reason::Cancelled,
        }
    }

    /// Whether somebody wants the shard's work not to be done.
    pub(super) fn is_final(&self) -> bool {
        matches!(self, Self::Cancelled | Self::Replaced(_) | Self::Killed(_))
    }

    /// Whether the shard's work is still to be done.
    pub(super) fn hands_back(&self) -> bool {
        matches!(self, Self::Drain | Self::HandedBack(_))
    }

    fn verdict(&self) -> (RunStatus, String) {
        match self {
            Self::TimedOut(None) => (RunStatus::TimedOut, "timed out".into()),
            Self::TimedOut(Some(limit)) => (
                RunStatus::TimedOut,
                format!("timed out after {}", executor_cron::format_duration(*limit)),
            ),
            Self::Cancelled => (RunStatus::Cancelled, "cancelled".into()),
            Self::Replaced(by) => (RunStatus::Cancelled, format!("replaced by run {by}")),
            Self::Killed(why) | Self::HandedBack(why) => (RunStatus::Cancelled, why.clone()),
            Self::Drain => (
                RunStatus::Cancelled,
                "stopped by the executor's drain".into(),
            ),
            Self::PoolShutDown => (
                RunStatus::Cancelled,
                "stopped by its pool's shutdown".into(),
            ),
            Self::Skipped(why) => (RunStatus::Skipped, format!("skipped: {why}")),
            Self::Failed(why) => (RunStatus::Failed, why.clone()),
        }
    }
}

/// How a run's tasks ended.
#[derive(Default)]
pub(super) struct Ending {
    /// The first reason given.
    pub(super) stop: Option<Stop>,
    /// What the handler returned. `None` if it has not, or was dropped.
    pub(super) returned: Option<Result<String, String>>,
    /// The handler or a sub-task returned a [`Final`](super::Final) error.
    pub(super) is_final: bool,
    /// An async handler was dropped at an await.
    pub(super) dropped: bool,
    /// The interrupt closed a socket, ended a child process or called a hook, for one of its tasks.
    pub(super) hooked: bool,
    /// How the interrupt ended the job's process, if it had one.
    pub(super) in_process: Option<String>,
    /// How many of its tasks were abandoned and have not returned. Signed, as the pool may report a return first.
    pub(super) abandoned: i64,
}

impl Ending {
    /// For a run that never started.
    pub(super) fn unstarted(&self) -> (RunStatus, String) {
        match &self.stop {
            Some(Stop::Drain) => (
                RunStatus::Cancelled,
                "handed back by the executor's drain before it started".into(),
            ),
            Some(stop @ (Stop::Skipped(_) | Stop::Failed(_))) => stop.verdict(),
            Some(Stop::Killed(why) | Stop::HandedBack(why)) => {
                (RunStatus::Cancelled, format!("{why}; it had not started"))
            }
            Some(stop) => {
                let (status, why) = stop.verdict();
                (status, format!("{why} before it started"))
            }
            None => self.finished(None),
        }
    }

    /// For a run whose handler's task was interrupted.
    pub(super) fn interrupted(&self, subtasks: Option<Summary>) -> (RunStatus, String) {
        let (status, why) = self.stop.as_ref().unwrap_or(&Stop::Cancelled).verdict();
        let step = if self.abandoned > 0 {
            "its code ignored the interrupt, was abandoned and is still running"
        } else if let Some(step) = &self.in_process {
            step
        } else if self.dropped {
            "the handler was dropped at an await"
        } else if self.hooked {
            "it stopped when its blocked I/O was released or its interrupt hook ran"
        } else {
            "it stopped once its interrupt flag was set"
        };
        let error = self
            .returned
            .clone()
            .and_then(Result::err)
            .map(|error| format!("the handler said: {error}"));
        (
            status,
            join([
                Some(why),
                Some(step.into()),
                error,
                subtasks.map(|summary| summary.message),
            ]),
        )
    }

    /// For a run that came to its own end.
    pub(super) fn finished(&self, subtasks: Option<Summary>) -> (RunStatus, String) {
        let subtasks_failed = subtasks.as_ref().is_some_and(|summary| !summary.tolerated);
        let (status, own) = match self.returned.clone() {
            Some(Ok(_)) if subtasks_failed => (RunStatus::Failed, None),
            Some(Ok(message)) => (RunStatus::Succeeded, Some(message)),
            returned => (RunStatus::Failed, returned.and_then(Result::err)),
        };
        let abandoned =
            (self.abandoned > 0).then(|| "an abandoned sub-task is still running".into());
        (
            status,
            join([own, subtasks.map(|summary| summary.message), abandoned]),
        )
    }
}

fn join(parts: impl IntoIterator<Item = Option<String>>) -> String {
    let parts: Vec<_> = parts
        .into_iter()
        .flatten()
        .filter(|part| !part.is_empty())
        .collect();
    parts.join("; ")
}

//! The runs that a trigger made, and waiting for them.

use std::fmt;
use std::sync::Arc;

use super::live::LiveRun;
use crate::store::{Run, RunId, RunStatus};

/// The runs that one trigger made. Dropping it leaves them running.
#[derive(Clone, Debug, Default)]
pub struct Fire {
    pub(super) runs: Vec<RunHandle>,
}

impl Fire {
    /// One handle for each shard, in order. A shard that overlapped is already `skipped`.
    pub fn runs(&self) -> &[RunHandle] {
        &self.runs
    }

    /// Waits until each of these runs has ended. A retry is another run, which [`Run::next`] names.
    pub async fn wait(&self) -> Vec<Run> {
        let mut ended = Vec::with_capacity(self.runs.len());
        for run in &self.runs {
            ended.push(run.wait().await);
        }
        ended
    }
}

/// One run of a [`Fire`].
#[derive(Clone)]
pub struct RunHandle(pub(super) Arc<LiveRun>);

impl RunHandle {
    /// The run's id.
    pub fn id(&self) -> RunId {
        self.0.id
    }

    /// The run's status as it stands.
    pub fn status(&self) -> RunStatus {
        self.0.status()
    }

    /// The run as it stands.
    pub fn snapshot(&self) -> Run {
        self.0.snapshot()
    }

    /// Waits for the run's final status. Every run gets one before the executor has stopped, unless it is
    /// waiting for [a later time](super::Dispatcher::trigger_at).
    pub async fn wait(&self) -> Run {
        self.0.ended.wait().await;
        self.snapshot()
    }

    /// Whether the run has ended while its abandoned code goes on, and no operator has released it.
    pub fn is_blocking(&self) -> bool {
        self.0.has_ended() && self.0.core.lanes.lock().get(self.id()).is_some()
    }
}

impl fmt::Debug for RunHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RunHandle").field(&self.id()).finish()
    }
}

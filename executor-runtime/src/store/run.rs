//! The record of one run.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::config::Overlap;

/// Identifies a run within one executor. Later runs have larger ids, also after a restart, and every id
/// fits a JavaScript number.
pub type RunId = u64;

/// Where a run stands. Every status but `Queued` and `Running` is final.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunStatus {
    /// Accepted, and waiting for a worker or for the shard's earlier run.
    Queued,
    /// Its handler has started, and it or one of its sub-tasks has not ended.
    Running,
    /// Its handler and its sub-tasks succeeded.
    Succeeded,
    /// Its handler or a sub-task returned an error or panicked.
    Failed,
    /// It passed its time-out.
    TimedOut,
    /// An operator, a newer run or a drain stopped it.
    Cancelled,
    /// It was never started, because of the shard's earlier runs.
    Skipped,
    /// The executor stopped before the run's outcome was known.
    Lost,
}

impl RunStatus {
    /// Every status, in the order declared.
    pub const ALL: [Self; 8] = [
        Self::Queued,
        Self::Running,
        Self::Succeeded,
        Self::Failed,
        Self::TimedOut,
        Self::Cancelled,
        Self::Skipped,
        Self::Lost,
    ];

    /// The name used in the API and in metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::TimedOut => "timed_out",
            Self::Cancelled => "cancelled",
            Self::Skipped => "skipped",
            Self::Lost => "lost",
        }
    }

    /// Whether the run has ended.
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

impl fmt::Display for RunStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// How far a run has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// Units of work finished.
    pub done: u64,
    /// Units of work in all.
    pub total: u64,
}

/// What made a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cause {
    /// The job's schedule, or a scheduler elsewhere.
    #[default]
    Schedule,
    /// An operator or the service's code, by a trigger or by running a fire's failed shards again.
    Manual,
    /// The shard's previous attempt failed.
    Retry,
    /// A crash or a drain cut the shard's previous attempt off.
    Rerun,
    /// The jobs that this one comes after have succeeded.
    Dependency,
}

/// How often one shard of one fire has been tried again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tries {
    /// After a failure.
    pub retries: u32,
    /// After being cut off.
    pub reruns: u32,
}

/// What the dispatcher needs to start a stored run, or another attempt of it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Terms {
    /// The runs that the trigger made have consecutive ids: this many, from this one.
    pub(crate) siblings: u32,
    pub(crate) first_sibling: RunId,
    /// The id under which long parameters are stored.
    pub(crate) params_under: Option<RunId>,
    /// These three are the trigger's own, in place of the job's.
    pub(crate) overlap: Option<Overlap>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) shard_param: Option<Arc<str>>,
    /// Its result goes to the outbox.
    pub(crate) reported: bool,
    /// It was cancelled or replaced, so no attempt follows it, however it ends.
    pub(crate) called_off: bool,
    pub(crate) log_bytes: u32,
}

/// One shard of one fire, as it stood when it was read.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Run {
    /// The run's id.
    pub id: RunId,
    /// The job's name.
    pub job: Arc<str>,
    /// What the shards of one fire share: the backend's own id for it, or else the id of its first run.
    pub fire_id: u64,
    /// The time for which the fire was scheduled.
    pub fire_time: SystemTime,
    /// The id of the fire that set off a chain of dependent jobs, or else this fire's own.
    pub origin: u64,
    /// Which shard this is, from 0.
    pub shard_index: u32,
    /// How many shards the fire has.
    pub shard_total: u32,
    /// The parameters it was given.
    pub params: Arc<str>,
    /// Which attempt this is, from 1, if the backend knows.
    pub attempt: Option<u32>,
    /// How many retries and reruns led to it.
    pub tries: Tries,
    /// What made it.
    pub cause: Cause,
    /// The shard's run before this one in the same fire.
    pub previous: Option<RunId>,
    /// The run that tries the shard again. A retry or rerun is stored with this run's end, so an ended run
    /// without one is the shard's last word, unless an operator runs it again.
    pub next: Option<RunId>,
    /// Where it stands.
    pub status: RunStatus,
    /// What the handler returned, or why the run did not succeed.
    pub message: String,
    /// When it was accepted.
    pub queued_at: SystemTime,
    /// The time for which it waits, such as the end of a retry's backoff.
    pub not_before: Option<SystemTime>,
    /// When its handler started.
    pub started_at: Option<SystemTime>,
    /// When it got its final status.
    pub ended_at: Option<SystemTime>,
    /// What the handler last reported, or else how many of its sub-tasks have ended.
    pub progress: Option<Progress>,
    /// A drain, a crash or the backend took the run back before it started, or cut it off. Its work is still
    /// to be done: by [`next`](Self::next), or wherever a backend that owns reruns has it run.
    pub drained: bool,
    /// Some of its code ignored the interrupt and is still running.
    pub abandoned: bool,
    /// The handler marked its error as [`Final`](crate::job::Final), so it is not retried.
    pub final_error: bool,
    /// Its trigger's [`key`](crate::Trigger::key).
    pub key: Option<Arc<str>>,
    /// Its trigger's [`tag`](crate::Trigger::tag).
    pub tag: Option<Arc<str>>,
    /// Its trigger's [`fencing_token`](crate::Trigger::fencing_token).
    pub fencing_token: Option<u64>,
    pub(crate) terms: Terms,
}

/// Which runs to list.
#[derive(Clone, Debug)]
pub struct RunQuery {
    /// Only runs of this job.
    pub job: Option<String>,
    /// Only runs with this status.
    pub status: Option<RunStatus>,
    /// Only runs that were accepted at this time or later.
    pub since: Option<SystemTime>,
    /// Only runs that were accepted before this time.
    pub until: Option<SystemTime>,
    /// The [`RunPage::next`] of the page before.
    pub cursor: Option<RunId>,
    /// The most runs to return.
    pub limit: usize,
}

impl Default for RunQuery {
    /// The newest 100 runs.
    fn default() -> Self {
        Self {
            job: None,
            status: None,
            since: None,
            until: None,
            cursor: None,
            limit: 100,
        }
    }
}

/// Runs, newest first.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RunPage {
    /// The runs.
    pub runs: Vec<Run>,
    /// The cursor of the next page, if there is one.
    pub next: Option<RunId>,
}

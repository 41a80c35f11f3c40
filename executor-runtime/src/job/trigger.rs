//! What a backend gives the dispatcher, and what it gets back.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::catalog::MAX_NAME_BYTES;
use super::live::LiveRun;
use crate::config::{Overlap, nearest};
use crate::store::{Run, RunId, clip};

/// The most shards that one fire may have.
pub const MAX_SHARDS: u32 = 10_000;

/// The most bytes that a run's parameters may have.
pub const MAX_PARAMS_BYTES: usize = 256 * 1024;

/// A run's part of the work.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shard {
    /// Which shard this is, from 0.
    pub index: u32,
    /// How many shards the fire has.
    pub total: u32,
    /// This shard's entry in the job's `shard_params`.
    pub param: Option<String>,
}

/// A request to run a job. Whatever it leaves unsaid comes from the job's settings.
#[derive(Clone, Debug)]
#[must_use = "a trigger does nothing until it is dispatched"]
pub struct Trigger {
    pub(super) job: String,
    pub(super) key: Option<Arc<str>>,
    pub(super) fire_id: Option<u64>,
    pub(super) fire_time: SystemTime,
    pub(super) shard: Option<(u32, u32)>,
    /// Replaces the configured one, in a job's process, which may have read a newer config file.
    pub(super) shard_param: Option<Option<String>>,
    pub(super) params: Option<Arc<str>>,
    pub(super) overlap: Option<Overlap>,
    pub(super) timeout: Option<Duration>,
    pub(super) attempt: Option<u32>,
    pub(super) fencing_token: Option<u64>,
    pub(super) manual: bool,
}

impl Trigger {
    /// Fires every shard of `job`, now.
    pub fn new(job: impl Into<String>) -> Self {
        Self {
            job: job.into(),
            key: None,
            fire_id: None,
            fire_time: SystemTime::now(),
            shard: None,
            shard_param: None,
            params: None,
            overlap: None,
            timeout: None,
            attempt: None,
            fencing_token: None,
            manual: false,
        }
    }

    /// The time for which the fire was scheduled.
    pub fn fire_time(mut self, time: SystemTime) -> Self {
        self.fire_time = time;
        self
    }

    /// The backend's own id for the fire.
    pub fn fire_id(mut self, id: u64) -> Self {
        self.fire_id = Some(id);
        self
    }

    /// Runs only shard `index` of `total`, whatever the job's own shard count.
    pub fn shard(mut self, index: u32, total: u32) -> Self {
        self.shard = Some((index, total));
        self
    }

    /// Replaces the job's parameters.
    pub fn params(mut self, params: impl AsRef<str>) -> Self {
        self.params = Some(params.as_ref().into());
        self
    }

    /// Judges overlap only against runs with the same key, for a scheduler that has several jobs of its
    /// own on one of ours.
    pub fn key(mut self, key: impl AsRef<str>) -> Self {
        self.key = Some(key.as_ref().into());
        self
    }

    /// Replaces the job's overlap policy.
    pub fn overlap(mut self, policy: Overlap) -> Self {
        self.overlap = Some(policy);
        self
    }

    /// Replaces the job's time-out.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.timeout = Some(limit);
        self
    }

    /// Which attempt this is, from 1.
    pub fn attempt(mut self, attempt: u32) -> Self {
        self.attempt = Some(attempt);
        self
    }

    /// A number that rises each time the shard changes hands.
    pub fn fencing_token(mut self, token: u64) -> Self {
        self.fencing_token = Some(token);
        self
    }
}

/// Why the dispatcher did not take a trigger or a command. Nothing was changed or recorded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refused {
    /// No job has this name.
    #[error(transparent)]
    UnknownJob(UnknownName),
    /// No run has this id, or it is too old to be kept.
    #[error("there is no run {0}")]
    UnknownRun(RunId),
    /// The run has its final status already.
    #[error("run {0} has already ended")]
    Ended(RunId),
    /// The run has no abandoned code that holds its shard.
    #[error("run {0} is not abandoned, so there is nothing to release")]
    NotAbandoned(RunId),
    /// The job is paused, and the trigger is not a manual one.
    #[error("job `{0}` is paused")]
    Paused(String),
    /// The executor is stopping.
    #[error("the executor is draining and takes no new triggers")]
    Draining,
    /// The trigger's shard, parameters or time-out cannot be used.
    #[error("{0}")]
    Invalid(String),
}

/// A name that the executor does not know.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no {kind} `{name}`{hint}")]
pub struct UnknownName {
    kind: &'static str,
    name: String,
    hint: String,
}

impl UnknownName {
    pub(super) fn new<'a>(
        kind: &'static str,
        name: &str,
        known: impl Iterator<Item = &'a str>,
    ) -> Self {
        let hint = nearest(name, known).map(|known| format!(" (did you mean `{known}`?)"));
        Self {
            kind,
            name: clip(name.to_owned(), MAX_NAME_BYTES),
            hint: hint.unwrap_or_default(),
        }
    }
}

/// The runs that one trigger made. Dropping it leaves them running.
#[derive(Clone, Debug)]
pub struct Fire {
    pub(super) runs: Vec<RunHandle>,
}

impl Fire {
    /// One handle for each shard, in order. A shard that overlapped is already `skipped`.
    pub fn runs(&self) -> &[RunHandle] {
        &self.runs
    }

    /// Waits until every shard has ended.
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

    /// The run as it stands.
    pub fn snapshot(&self) -> Run {
        self.0.snapshot()
    }

    /// Waits for the run's final status. Every run gets one before the executor has stopped.
    pub async fn wait(&self) -> Run {
        self.0.ended.wait().await;
        self.snapshot()
    }
}

impl fmt::Debug for RunHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RunHandle").field(&self.id()).finish()
    }
}

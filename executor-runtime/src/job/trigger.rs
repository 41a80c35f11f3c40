//! What a backend gives the dispatcher, and what it gets back.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::lanes::RUNS_IN_ALL;
use super::live::LiveRun;
use crate::config::{Overlap, nearest};
use crate::store::{Cause, Run, RunId, RunStatus, StoreError, Tries, Writes, clip};

/// The most shards that one fire may have.
pub const MAX_SHARDS: u32 = executor_cron::MAX_SHARDS;

/// The most bytes that a run's parameters may have.
pub const MAX_PARAMS_BYTES: usize = 256 * 1024;

/// The most bytes that a trigger's key or idempotency key may have.
pub const MAX_KEY_BYTES: usize = 255;

/// The most bytes that a trigger's tag or shard parameter may have.
pub const MAX_TAG_BYTES: usize = 16 * 1024;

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
    pub(super) shard_param: Option<Arc<str>>,
    pub(super) params: Option<Arc<str>>,
    pub(super) overlap: Option<Overlap>,
    pub(super) timeout: Option<Duration>,
    pub(super) attempt: Option<u32>,
    pub(super) fencing_token: Option<u64>,
    pub(super) cause: Cause,
    pub(super) tries: Tries,
    pub(super) origin: Option<u64>,
    pub(super) not_before: Option<SystemTime>,
    pub(super) idempotency_key: Option<Arc<str>>,
    pub(super) tag: Option<Arc<str>>,
    pub(super) reported: bool,
    pub(super) skipped: Option<String>,
    pub(super) writes: Writes,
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
            cause: Cause::Schedule,
            tries: Tries::default(),
            origin: None,
            not_before: None,
            idempotency_key: None,
            tag: None,
            reported: false,
            skipped: None,
            writes: Writes::new(),
        }
    }

    /// The job that it fires.
    pub fn job_name(&self) -> &str {
        &self.job
    }

    /// Its [fire time](Self::fire_time).
    pub fn time(&self) -> SystemTime {
        self.fire_time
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
    /// own on one of ours. If the trigger makes a single run, the key is all that counts: not its job, nor
    /// which shard it is.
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

    /// Replaces the shard's entry in the job's `shard_params`.
    pub fn shard_param(mut self, param: impl AsRef<str>) -> Self {
        self.shard_param = Some(param.as_ref().into());
        self
    }

    /// What made it; by default the schedule. A paused job refuses only the schedule and dependencies. A
    /// retry or rerun waits for its shard's earlier run, where a new fire would be skipped or replace it.
    pub fn cause(mut self, cause: Cause) -> Self {
        self.cause = cause;
        self
    }

    /// The shard's retries and reruns so far, for a backend that makes them itself.
    pub fn tries(mut self, tries: Tries) -> Self {
        self.tries = tries;
        self
    }

    /// What the fires of one chain of dependent jobs share, in place of this fire's own id.
    pub fn origin(mut self, fire_id: u64) -> Self {
        self.origin = Some(fire_id);
        self
    }

    /// Keeps the runs queued until `time`, also across restarts. Each then waits for its shard if it must.
    pub fn not_before(mut self, time: SystemTime) -> Self {
        self.not_before = Some(time);
        self
    }

    /// Has a later trigger with the same key, for any job, refused as a [duplicate](Refused::Duplicate) for as
    /// long as this one's first run is kept. [`Dispatcher::run_by_key`](super::Dispatcher::run_by_key) finds
    /// that run. Keys that rise, as decimal numbers do, are checked without reading the disk.
    pub fn idempotency_key(mut self, key: impl AsRef<str>) -> Self {
        self.idempotency_key = Some(key.as_ref().into());
        self
    }

    /// Text of the backend's own that comes back as [`Run::tag`], also of retries and reruns.
    pub fn tag(mut self, tag: impl AsRef<str>) -> Self {
        self.tag = Some(tag.as_ref().into());
        self
    }

    /// Puts each of its runs, with their retries and reruns, among the
    /// [`results`](super::Dispatcher::results) when it ends.
    pub fn report(mut self) -> Self {
        self.reported = true;
        self
    }

    /// Only records the runs, as `skipped` for this reason.
    pub fn skipped(mut self, why: impl Into<String>) -> Self {
        self.skipped = Some(why.into());
        self
    }

    /// Changes to store together with the runs. If the trigger is refused, they are not stored either.
    pub fn writes(mut self, writes: Writes) -> Self {
        self.writes = writes;
        self
    }
}

/// Why the dispatcher did not take a trigger or a command. Nothing was changed or recorded, unless the
/// variant says so.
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
    /// The trigger is for a later time, and the executor has too many unfinished runs to keep it.
    #[error("the executor has {RUNS_IN_ALL} unfinished runs, and keeps no more for a later time")]
    Full,
    /// A trigger with the same idempotency key was accepted before. This is its first run.
    #[error("the same trigger was accepted before, as run {0}")]
    Duplicate(RunId),
    /// No shard of this run's fire is left without success and without a further attempt.
    #[error(
        "every shard of run {0}'s fire has succeeded or is still being tried, so there is nothing to run again"
    )]
    NothingToRerun(RunId),
    /// The store cannot take it. Work resumes by itself when the disk does.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The runs were stored and go ahead all the same. The disk has not confirmed them as
    /// `store.sync` asks, so a loss of power could take them.
    #[error("the runs go ahead, but the disk has not confirmed them: {0}")]
    Unsynced(StoreError),
    /// The run is being stopped all the same, and the cancel is stored when the disk is back.
    #[error(
        "the run is being stopped, but the cancel is not stored, so a crash now would run it again: {0}"
    )]
    CancelUnstored(StoreError),
    /// The backend took the command over, and cannot carry it out now.
    #[error("{0}")]
    Backend(String),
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
    pub(crate) fn new<'a>(
        kind: &'static str,
        name: &str,
        known: impl Iterator<Item = &'a str>,
    ) -> Self {
        let hint = nearest(name, known).map(|known| format!(" (did you mean `{known}`?)"));
        Self {
            kind,
            name: clip(name.to_owned(), executor_cron::MAX_NAME_BYTES),
            hint: hint.unwrap_or_default(),
        }
    }
}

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

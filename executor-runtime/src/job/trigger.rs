//! What a backend gives the dispatcher.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::config::Overlap;
use crate::store::{Cause, Tries, Writes};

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

    /// Has a later trigger with the same key, for any job, refused as a [duplicate](super::Refused::Duplicate) for as
    /// long as this one's first run is kept. [`Dispatcher::run_by_key`](super::Dispatcher::run_by_key) finds
    /// that run. Keys that rise, as decimal numbers do, are checked without reading the disk.
    pub fn idempotency_key(mut self, key: impl AsRef<str>) -> Self {
        self.idempotency_key = Some(key.as_ref().into());
        self
    }

    /// Text of the backend's own that comes back as [`Run::tag`](super::Run::tag), also of retries and reruns.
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

//! What a handler knows about its run, and can do with it.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use tracing::Level;

use super::argument::States;
use super::live::LiveRun;
use super::tree::OnFailure;
use super::{Shard, SpawnError, Subtask, SubtaskOutput, UnknownName, subtask};
use crate::interrupt;
use crate::pool::Pool;
use crate::store::RunId;

/// The run that a handler is executing. Clones are cheap, and can be moved into sub-tasks.
#[derive(Clone)]
pub struct JobContext(pub(super) Arc<LiveRun>);

impl JobContext {
    /// The job's name.
    pub fn job(&self) -> &str {
        &self.0.job.name
    }

    /// This run's part of the work.
    pub fn shard(&self) -> Shard {
        self.0.shard.clone()
    }

    /// The trigger's parameters, or else the job's.
    pub fn params(&self) -> &str {
        &self.0.params
    }

    /// The time for which the fire was scheduled. All its shards see the same one, however late they start.
    ///
    /// **Under XXL-JOB it is the time at which the admin sent the trigger**, as the admin does not say what
    /// it had planned: a little after the scheduled time, and later still for a retry or a missed fire.
    pub fn fire_time(&self) -> SystemTime {
        self.0.fire_time
    }

    /// Whether [`fire_time`](Self::fire_time) is only when another system, such as an XXL-JOB admin, sent the
    /// trigger. Work that belongs to a date should then get the date from its parameters.
    pub fn fire_time_is_dispatch_time(&self) -> bool {
        let policy = self.0.core.catalog.policy.as_ref();
        policy.is_some_and(|policy| policy.schedule_owner().is_some())
    }

    /// The [fire's id](crate::Run::fire_id). Under XXL-JOB it is the admin's log id.
    pub fn fire_id(&self) -> u64 {
        self.0.fire_id
    }

    /// Its trigger's [key](crate::Trigger::key). Under XXL-JOB it has the admin's job id, as in `jobId=7`.
    pub fn key(&self) -> Option<&str> {
        self.0.key.as_deref()
    }

    /// Its trigger's [tag](crate::Trigger::tag).
    pub fn tag(&self) -> Option<&str> {
        self.0.tag.as_deref()
    }

    /// The run's id.
    pub fn run_id(&self) -> RunId {
        self.0.id
    }

    /// Which attempt this is, from 1, if the backend knows.
    pub fn attempt(&self) -> Option<u32> {
        self.0.attempt
    }

    /// A number that rises each time the shard changes hands, if the backend has one.
    pub fn fencing_token(&self) -> Option<u64> {
        self.0.fencing_token
    }

    /// Whether the executor is stopping. A long run can use this to end at a good point before it is
    /// interrupted.
    pub fn is_draining(&self) -> bool {
        self.0.core.draining.initialized()
    }

    /// Adds a line to the run's log, and sends it to `tracing`.
    pub fn log(&self, text: impl fmt::Display) {
        self.0.announce(Level::INFO, text.to_string());
    }

    /// Says how far the run has come. It is cheap enough to call for every item.
    pub fn progress(&self, done: u64, total: u64) {
        self.0.set_progress(done, total);
        interrupt::progress(done, total);
    }

    /// One of the executor's pools. Tasks given to it directly are not part of the run.
    pub fn pool(&self, name: impl AsRef<str>) -> Result<Pool, UnknownName> {
        self.0.core.catalog.pools.get(name.as_ref()).cloned()
    }

    /// Runs `task` on the named pool as part of this run, which ends only when the task has.
    ///
    /// The task shares the run's time-out, cancel and log. If it fails, panics or cannot be spawned, the
    /// run fails, unless the failure is taken from the handle. Dropping the handle leaves the task running.
    ///
    /// This blocks while the pool is full, whatever its `rejection`; a worker of that same pool runs the
    /// task itself instead. An async handler has its worker to itself, so it may call this too.
    ///
    /// ```
    /// # use executor_runtime::JobContext;
    /// fn resize(ctx: JobContext) -> anyhow::Result<()> {
    ///     for image in 0..10_000 {
    ///         ctx.spawn("default", move || -> std::io::Result<()> { Ok(()) })?;
    ///     }
    ///     Ok(())
    /// }
    /// ```
    #[track_caller]
    pub fn spawn<F, R, M>(
        &self,
        pool: impl AsRef<str>,
        task: F,
    ) -> Result<Subtask<R::Value>, SpawnError>
    where
        F: FnOnce() -> R + Send + 'static,
        R: SubtaskOutput<M>,
    {
        subtask::spawn(&self.0, pool.as_ref(), move || task().into_result())
    }

    /// From now on, the first sub-task to fail cancels all the run's others, and `spawn` refuses more.
    /// This replaces [`tolerate_failures`](Self::tolerate_failures).
    pub fn cancel_siblings_on_failure(&self) {
        self.0.tree.set_policy(OnFailure::CancelSiblings);
    }

    /// Lets the run succeed if no more than this share of its sub-tasks fail. Its message still counts them.
    /// This replaces [`cancel_siblings_on_failure`](Self::cancel_siblings_on_failure).
    ///
    /// # Panics
    ///
    /// If `share` is not between 0 and 1.
    #[track_caller]
    pub fn tolerate_failures(&self, share: f64) {
        assert!(
            (0.0..=1.0).contains(&share),
            "a share is between 0 and 1, as in 0.05 for 5 %, not {share}"
        );
        self.0.tree.set_policy(OnFailure::Tolerate(share));
    }

    pub(super) fn states(&self) -> &States {
        &self.0.core.catalog.states
    }
}

impl fmt::Debug for JobContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobContext")
            .field("job", &self.job())
            .field("run", &self.0.id)
            .field("shard", &self.0.shard)
            .finish_non_exhaustive()
    }
}

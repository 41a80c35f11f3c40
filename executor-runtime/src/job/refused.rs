//! Why the dispatcher says no.

use super::lanes::RUNS_IN_ALL;
use crate::config::nearest;
use crate::store::{RunId, StoreError, clip};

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

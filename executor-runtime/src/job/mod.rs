//! Jobs: handlers, their context, the dispatcher that runs them and the backends that trigger them.
//!
//! A trigger makes one trip: a [`SchedulerBackend`] gives it to the [`Dispatcher`], which makes a [`Run`]
//! for each shard, holds it to the overlap rules and gives it to a pool, where a worker calls the
//! [`Handler`].

mod admit;
mod alerts;
mod argument;
mod assembly;
mod backend;
mod branch;
mod catalog;
mod changes;
mod commands;
mod context;
mod current;
mod cycles;
mod definition;
mod dispatcher;
mod drain;
mod edits;
mod execute;
mod final_error;
mod fire;
mod handler;
mod health;
mod history;
mod hooks;
pub mod kinds;
mod lanes;
mod later;
mod layer;
mod live;
mod output;
mod pools;
#[doc(hidden)]
pub mod private;
pub(crate) mod process;
mod queues;
mod recovery;
mod refused;
mod results;
mod retry;
pub(crate) mod section;
mod stats;
mod subtask;
mod testing;
mod timing;
mod tree;
mod trigger;
mod verdict;
mod waiting;

pub use argument::{Argument, Params, State};
pub(crate) use assembly::Parts;
pub use backend::{AnyBackend, BackendError, SchedulerBackend};
pub(crate) use catalog::Catalog;
pub use changes::{JobChange, JobChanges};
pub use context::JobContext;
pub(crate) use definition::DEFAULT_POOL;
pub use definition::{Job, JobSettings, Schedule};
pub use dispatcher::{Dispatcher, JobInfo};
pub use edits::{EditPolicy, JobEdit};
pub use final_error::Final;
pub use fire::{Fire, RunHandle};
pub use handler::Handler;
pub use health::Health;
pub(crate) use hooks::NoHooks;
pub use hooks::{BackendHooks, BackendStatus, Command, Duties, HookFuture};
pub use layer::RunLogLayer;
pub use output::{Failure, HandlerOutput, SubtaskOutput};
pub use process::is_job_process;
pub use queues::Queue;
pub use refused::{Refused, UnknownName};
pub use results::Results;
pub use retry::{MAX_RERUNS, NextAttempt, RetryPolicy, Setback};
pub use stats::{JobStats, RunDurations};
pub use subtask::{SpawnError, Subtask, SubtaskError};
pub use testing::{TestReport, TestRun};
pub use trigger::{MAX_KEY_BYTES, MAX_PARAMS_BYTES, MAX_SHARDS, MAX_TAG_BYTES, Shard, Trigger};

pub use crate::config::{Interrupted, Isolation, Misfire, Overlap, Route};
pub use crate::store::{
    Cause, LogLine, LogPage, Progress, Records, Run, RunId, RunPage, RunQuery, RunStatus,
    StoreError, Tries, Writes,
};

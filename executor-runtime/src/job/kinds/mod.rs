//! Jobs that are not plain functions: a [`Command`], an [`Http`] request, and the [`dataflow`] loop.
//!
//! The first two become ordinary handlers, so shards, time-outs, retries and logs apply to them under
//! every backend. A handler or a backend can also run either as part of the current run.

#[cfg(unix)]
mod command;
mod dataflow;
mod facts;
mod http;
mod section;

use std::sync::{Arc, OnceLock};

use serde::Serialize;

#[cfg(unix)]
pub use self::command::{Command, CommandError};
pub use self::dataflow::{Flow, dataflow, dataflow_async};
pub use self::http::{Http, RequestError};
pub(crate) use self::section::from_section;
use super::{Dispatcher, JobContext};

/// What a job's handler is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Kind {
    /// A Rust function.
    #[default]
    Function,
    /// A program.
    Command,
    /// An HTTP request.
    Http,
}

/// What a backend adds to these kinds of job. Each method is called on the run's worker.
pub trait Hooks: Send + Sync + 'static {
    /// Arguments that follow a command job's own.
    fn arguments(&self, _run: &JobContext) -> Vec<String> {
        Vec::new()
    }

    /// Names and values of headers that join an HTTP job's own.
    fn headers(&self, _run: &JobContext) -> Vec<(String, String)> {
        Vec::new()
    }

    /// Whether the job's shards are waiting to be divided anew. It is asked between batches.
    fn is_resharding(&self, _run: &JobContext) -> bool {
        false
    }
}

pub(super) type HookSlot = OnceLock<Arc<dyn Hooks>>;

impl Dispatcher {
    /// Gives command, HTTP and dataflow jobs the backend's hooks. Only the first call counts.
    pub fn set_kind_hooks(&self, hooks: impl Hooks) {
        self.0.kind_hooks.get_or_init(|| Arc::new(hooks));
    }
}

impl JobContext {
    /// Whether the cluster is waiting for this run to end so that it can divide the shards anew. A long
    /// run should then return at its next good point, as [`dataflow`] does.
    pub fn is_resharding(&self) -> bool {
        self.ask_backend(Hooks::is_resharding)
    }

    fn ask_backend<T: Default>(&self, ask: impl FnOnce(&dyn Hooks, &Self) -> T) -> T {
        let hooks = self.0.core.kind_hooks.get();
        hooks.map(|hooks| ask(&**hooks, self)).unwrap_or_default()
    }
}

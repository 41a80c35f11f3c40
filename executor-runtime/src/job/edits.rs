//! A backend's say in edits to jobs, and how a cluster shares those made over the API.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use parking_lot::Mutex;
use serde_json::Value as Json;
use tokio::sync::Notify;

use super::{BackendError, Dispatcher, JobSettings};
use crate::config::ConfigError;

/// What a backend says about jobs that change while it runs. Its methods are called from any thread, and
/// must not block.
pub trait EditPolicy: Send + Sync + 'static {
    /// Checks an edit before it takes effect; an error refuses it. `jobs` is every job as it would be, and
    /// `changed` is those that are new or different.
    fn validate(
        &self,
        _jobs: &[&JobSettings],
        _changed: &[&JobSettings],
    ) -> Result<(), BackendError> {
        Ok(())
    }

    /// Whether jobs bear on each other only through `after`. If so, an edit that removes no job and touches no
    /// `after` takes no longer with many jobs, as [`validate`](Self::validate) then gets only the changed ones.
    fn judges_alone(&self) -> bool {
        false
    }

    /// The system that decides when jobs fire, if it is not this executor. The API shows the name, and
    /// refuses to edit schedules.
    fn schedule_owner(&self) -> Option<&str> {
        None
    }

    /// Whether the backend passes [`JobEdit`]s between nodes. It then keeps them too: the local store does not.
    fn shares_edits(&self) -> bool {
        false
    }
}

/// All that the API has done to one job: its definition, if it was created there, and its overrides.
#[derive(Clone, Debug, PartialEq)]
pub struct JobEdit {
    /// The job's name.
    pub job: String,
    /// A document to keep and pass on as it is. `None` when nothing is left of the API's edits.
    pub state: Option<Json>,
}

type Apply = Box<dyn Fn(JobEdit) -> Result<(), ConfigError> + Send + Sync>;

#[derive(Default)]
pub(crate) struct Exchange {
    outgoing: Mutex<BTreeMap<String, Option<Json>>>,
    wake: Notify,
    pub(crate) apply: OnceLock<Apply>,
}

impl Exchange {
    pub(crate) fn publish(&self, edit: JobEdit) {
        self.outgoing.lock().insert(edit.job, edit.state);
        self.wake.notify_one();
    }
}

impl Dispatcher {
    /// Waits for an edit made on this node, for a backend that [shares them](EditPolicy::shares_edits). Only
    /// a job's latest state is kept, and it is in force by now. Dropping the future loses none.
    pub async fn next_job_edit(&self) -> JobEdit {
        let exchange = &self.0.catalog.exchange;
        loop {
            if let Some((job, state)) = exchange.outgoing.lock().pop_first() {
                return JobEdit { job, state };
            }
            exchange.wake.notified().await;
        }
    }

    /// Takes over an edit that the cluster holds. It does not come back from
    /// [`next_job_edit`](Self::next_job_edit), and one that is in force already changes nothing.
    ///
    /// It is checked like a local one. What this node cannot use is set aside, with an alert.
    pub async fn apply_job_edit(&self, edit: JobEdit) -> Result<(), ConfigError> {
        let dispatcher = self.clone();
        let apply = move || match dispatcher.0.catalog.exchange.apply.get() {
            Some(apply) => apply(edit),
            None => Err(ConfigError::new("this executor takes no edits")),
        };
        tokio::task::spawn_blocking(apply)
            .await
            .map_err(ConfigError::new)?
    }

    /// The system that decides when jobs fire, if it is not this executor.
    pub fn schedule_owner(&self) -> Option<&str> {
        self.0.catalog.policy.as_ref()?.schedule_owner()
    }
}

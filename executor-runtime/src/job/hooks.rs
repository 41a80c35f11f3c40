//! What a backend may add to the dispatcher's own behaviour.

use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::time::SystemTime;

use serde::Serialize;

use super::{Dispatcher, Fire, Refused, Trigger};
use crate::store::{Cause, Run, RunId};

/// What a hook returns for work that takes time.
pub type HookFuture<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// A backend's part in starts, commands, the admin port and the drain, from
/// [`SchedulerBackend::hooks`](super::SchedulerBackend::hooks). Methods are called from any thread, and must
/// not block.
pub trait BackendHooks: Send + Sync + 'static {
    /// Who tries a shard again. It is asked once, before stored runs are taken up.
    fn duties(&self) -> Duties {
        Duties::DISPATCHER
    }

    /// Called on the worker just before a run starts. An error hands the run back: it ends `cancelled` and
    /// [`drained`](Run::drained), with that reason.
    fn gate(&self, _run: &Run) -> Result<(), String> {
        Ok(())
    }

    /// Takes over an operator's command, or leaves it to the dispatcher with `None`. If no run is made on
    /// this node, the answer is an empty [`Fire`]. [`Dispatcher::perform`] does what the dispatcher would.
    fn command(&self, _command: &Command) -> Option<HookFuture<Result<Fire, Refused>>> {
        None
    }

    /// Routes for the admin port, with paths such as `/cluster`. They are served under `/api/v1`, by the
    /// same access rules as the others.
    fn routes(&self) -> axum::Router {
        axum::Router::new()
    }

    /// The description of those routes for `/openapi.json`: parts of an OpenAPI 3.1 document in YAML or
    /// JSON, with `paths` that begin `/api/v1`. They can use the executor's `components`, and add to or
    /// replace them.
    ///
    /// Some of it is filled in. A response, request body or parameter may be just a component's name. Every
    /// error is a problem detail. A schema in `components` that lists no `required` has all its properties.
    fn openapi(&self) -> &'static [&'static str] {
        &[]
    }

    /// Says where the admin port is bound, before the backend runs. It is not called if the port is off.
    fn admin_is_at(&self, _address: SocketAddr) {}

    /// The reply to `GET /api/v1/backend`.
    fn status(&self) -> BackendStatus {
        BackendStatus::new("custom")
    }

    /// Holds off the drain once the executor has been told to stop. Until it resolves, for at most half of
    /// the config's `drain`, the executor is unready and still takes triggers.
    fn before_drain(&self) -> Option<HookFuture<()>> {
        None
    }
}

/// What the dispatcher does by itself about a shard that did not succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Duties {
    /// After a restart it starts the runs that were queued, and runs again those that were cut off. If not,
    /// a crash or a drain only ends them, as [`drained`](Run::drained).
    pub reruns: bool,
    /// It follows each job's `retries`.
    pub retries: bool,
    /// The backend follows them instead, so a failure that they cover is not the shard's last word.
    pub backend_retries: bool,
}

impl Duties {
    /// The dispatcher does both.
    pub const DISPATCHER: Self = Self {
        reruns: true,
        retries: true,
        backend_retries: false,
    };
    /// The backend, or the scheduler behind it, does both.
    pub const BACKEND: Self = Self {
        reruns: false,
        retries: false,
        backend_retries: false,
    };
    /// The backend does both, by the job's own settings.
    pub const CLUSTER: Self = Self {
        backend_retries: true,
        ..Self::BACKEND
    };
}

/// What an operator, or the service's code, asks of a job.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Command {
    /// Fire every shard, even if the job is paused.
    Trigger {
        /// The job's name.
        job: String,
        /// Parameters in place of the job's own.
        params: Option<String>,
        /// A past fire time in place of the present.
        fire_time: Option<SystemTime>,
    },
    /// Fire every shard once, at a time that may be yet to come.
    TriggerAt {
        /// The job's name.
        job: String,
        /// Parameters in place of the job's own.
        params: Option<String>,
        /// When to start, which is also the fire time.
        time: SystemTime,
    },
    /// Run again the shards of a fire that did not succeed.
    Rerun {
        /// Any run of that fire.
        run: RunId,
    },
    /// Stop firing on schedule.
    Pause {
        /// The job's name.
        job: String,
    },
    /// Fire on schedule again.
    Resume {
        /// The job's name.
        job: String,
    },
}

impl Command {
    /// What [`Dispatcher::perform`] would dispatch, if this is a trigger, for a backend to add to.
    pub fn to_trigger(&self) -> Option<Trigger> {
        let (trigger, params) = match self {
            Self::Trigger {
                job,
                params,
                fire_time,
            } => {
                let time = fire_time.unwrap_or_else(SystemTime::now);
                (Trigger::new(job).fire_time(time), params)
            }
            Self::TriggerAt { job, params, time } => {
                (Trigger::new(job).fire_time(*time).not_before(*time), params)
            }
            _ => return None,
        };
        let mut trigger = trigger.attempt(1).cause(Cause::Manual);
        trigger.params = params.as_deref().map(Arc::from);
        Some(trigger)
    }
}

/// How a backend stands.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct BackendStatus {
    /// Its name, as in `scheduler.backend`.
    pub name: String,
    /// Why it cannot do its work now, if it cannot.
    pub problem: Option<String>,
    /// Whatever else it has to show.
    pub details: serde_json::Value,
}

impl BackendStatus {
    /// No problem and no details.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            problem: None,
            details: serde_json::Value::Null,
        }
    }
}

/// The hooks of a backend that gives none.
pub(crate) struct NoHooks;

impl BackendHooks for NoHooks {}

impl Dispatcher {
    /// How the backend stands. Without one, or once the executor has stopped, its name is `none`.
    pub fn backend_status(&self) -> BackendStatus {
        (self.hooks()).map_or_else(|| BackendStatus::new("none"), |hooks| hooks.status())
    }

    pub(crate) fn hooks(&self) -> Option<Arc<dyn BackendHooks>> {
        self.0.hooks.read().clone()
    }

    /// Hooks usually hold a dispatcher, so they are taken out again when the executor stops.
    pub(crate) fn set_hooks(&self, hooks: Option<Arc<dyn BackendHooks>>) {
        let earlier = std::mem::replace(&mut *self.0.hooks.write(), hooks);
        drop(earlier);
    }
}

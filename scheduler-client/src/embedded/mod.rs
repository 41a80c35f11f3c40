//! The scheduler inside the process: it fires every shard of every job here.
//!
//! One task, the [`Engine`], hears the timer, results and edits. It keeps three kinds of record: each
//! job's place in its schedule, each gate, and each execution. A record is stored in the same write as
//! the runs that it led to, and a result is acknowledged only after all that follows from it. So after
//! a crash at any moment the engine goes on from the records, and nothing starts twice.

mod api;
mod engine;
mod executions;
mod following;
mod gates;
mod ledger;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::SystemTime;

use executor_runtime::config::{Config, ConfigError};
use executor_runtime::job::{
    BackendError, BackendHooks, BackendStatus, Cause, Command, Dispatcher, EditPolicy, Fire,
    HookFuture, JobSettings, Refused, SchedulerBackend, Trigger, Writes,
};
use jiff::Timestamp;
use parking_lot::RwLock;
use serde::Deserialize;

use self::engine::Engine;
use self::executions::Executions;
use crate::schedule::{Clock, Graph, Planner};

/// `[scheduler]`, which has no key but `backend`.
#[derive(Deserialize)]
struct Section {}

pub(crate) struct Embedded {
    clock: Clock,
    shared: Arc<Shared>,
}

/// What the engine shares with manual triggers and the admin port.
#[derive(Default)]
struct Shared {
    graph: RwLock<Arc<Graph>>,
    last_execution: executions::LastId,
}

impl Shared {
    fn graph(&self) -> Arc<Graph> {
        Arc::clone(&self.graph.read())
    }

    /// Brings the graph in line with the jobs as they are now.
    fn read_graph(&self, dispatcher: &Dispatcher) -> Arc<Graph> {
        let jobs = Vec::from_iter(dispatcher.each_job().map(|job| job.settings));
        let settings: Vec<_> = jobs.iter().map(Arc::as_ref).collect();
        match Graph::new(&settings) {
            Ok(graph) => *self.graph.write() = Arc::new(graph),
            // Edits are checked as a whole but applied job by job, so the rest of this one is coming.
            Err(error) => tracing::debug!(%error, "keeping the earlier graph"),
        }
        self.graph()
    }
}

impl Embedded {
    pub(crate) fn from_config(config: &Config) -> Result<Self, ConfigError> {
        let Section {} = config.scheduler()?;
        Ok(Self {
            clock: Arc::new(Timestamp::now),
            shared: Arc::default(),
        })
    }
}

impl SchedulerBackend for Embedded {
    fn validate(&mut self, jobs: &[&JobSettings]) -> Result<(), BackendError> {
        Edits.validate(jobs, jobs)
    }

    fn edit_policy(&self) -> Option<Box<dyn EditPolicy>> {
        Some(Box::new(Edits))
    }

    fn hooks(
        &mut self,
        dispatcher: &Dispatcher,
    ) -> Result<Option<Arc<dyn BackendHooks>>, BackendError> {
        // Stored edits are in force by now, and a manual trigger may come before the engine has started.
        self.shared.read_graph(dispatcher);
        Ok(Some(Arc::new(Hooks {
            dispatcher: dispatcher.clone(),
            executions: Executions::new(dispatcher, &self.shared),
            shared: Arc::clone(&self.shared),
        })))
    }

    async fn run(self, dispatcher: Dispatcher) -> Result<(), BackendError> {
        let engine = Engine::new(&dispatcher, self.shared, self.clock);
        tokio::select! {
            biased;
            Err(error) = engine.run() => Err(error),
            () = dispatcher.draining() => Ok(()),
        }
    }
}

struct Edits;

impl EditPolicy for Edits {
    fn validate(
        &self,
        jobs: &[&JobSettings],
        changed: &[&JobSettings],
    ) -> Result<(), BackendError> {
        let mut planner = Planner::default();
        for job in changed {
            planner.plan(job)?;
        }
        Ok(Graph::new(jobs).map(drop)?)
    }

    fn judges_alone(&self) -> bool {
        true
    }
}

#[derive(Clone)]
struct Hooks {
    dispatcher: Dispatcher,
    executions: Executions,
    shared: Arc<Shared>,
}

impl BackendHooks for Hooks {
    /// A manual trigger sets off the job's dependents, as a scheduled one does.
    fn command(&self, command: &Command) -> Option<HookFuture<Result<Fire, Refused>>> {
        let graph = self.shared.graph();
        let trigger = command
            .to_trigger()
            .filter(|it| graph.contains(it.job_name()))?;
        let job = trigger.job_name().to_owned();
        let (dispatcher, mut writes) = (self.dispatcher.clone(), Writes::new());
        let fire_time = Timestamp::try_from(trigger.time()).ok()?;
        let trigger = (self.executions).begin(&job, fire_time, trigger, &mut writes);
        Some(Box::pin(async move {
            dispatcher.dispatch(trigger.writes(writes)).await
        }))
    }

    fn routes(&self) -> axum::Router {
        api::routes(self.clone())
    }

    fn openapi(&self) -> &'static [&'static str] {
        &[
            crate::schedule::preview::OPENAPI,
            include_str!("openapi.yaml"),
        ]
    }

    fn status(&self) -> BackendStatus {
        BackendStatus::new("embedded")
    }
}

/// The first attempt of `job`'s fire for `time`.
fn trigger(job: &str, time: Timestamp, cause: Cause) -> Trigger {
    let time = system_time(time).unwrap_or(SystemTime::UNIX_EPOCH);
    Trigger::new(job).fire_time(time).attempt(1).cause(cause)
}

/// `None` only for a time that the system's clock could never show.
fn system_time(time: Timestamp) -> Option<SystemTime> {
    time.try_into().ok()
}

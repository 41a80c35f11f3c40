//! Start-up.

use std::sync::Arc;
use std::time::Duration;

use super::supervisor::Supervisor;
use super::{Executor, ExecutorError, signals};
use crate::alert::channels::{Channel, OwnChannels};
use crate::config::Config;
use crate::job::process::{self, Role};
use crate::job::{AnyBackend, Dispatcher, Job, Parts, SchedulerBackend};
use crate::pool::Pool;
use crate::store::Store;
use crate::tuning::{Centre, ConfigCentre};

/// How many jobs the first line of the log names.
const NAMES_LOGGED: usize = 100;

/// Collects an executor's state, pools, jobs and backend. Mistakes are reported when it starts.
#[derive(Debug)]
#[must_use = "an executor does nothing until `run` or `start` is awaited"]
pub struct ExecutorBuilder {
    config: Config,
    parts: Parts,
    declared_jobs: bool,
    allows_processes: bool,
    backend: Option<AnyBackend>,
    channels: OwnChannels,
    centre: Option<Centre>,
}

impl ExecutorBuilder {
    pub(super) fn new(config: Config) -> Self {
        Self {
            config,
            parts: Parts::default(),
            declared_jobs: true,
            allows_processes: false,
            backend: None,
            channels: Vec::new(),
            centre: None,
        }
    }

    /// Gives a clone of `value` to each handler that takes `State<T>`. Call it once for each type.
    pub fn state<T: Clone + Send + Sync + 'static>(mut self, value: T) -> Self {
        self.parts.add_state(value);
        self
    }

    /// Adds a pool under its own name, and applies the config's section of that name to it. The pool stays
    /// the service's: a drain does not shut it down.
    pub fn pool(mut self, pool: Pool) -> Self {
        self.parts.pools.push(pool);
        self
    }

    /// Adds a job that has no `#[job_handler]`.
    pub fn job(mut self, job: Job) -> Self {
        self.parts.jobs.push(job);
        self
    }

    /// Leaves out the `#[job_handler]` functions. To keep some, filter [`Job::declared`] into [`job`](Self::job).
    pub fn without_declared_jobs(mut self) -> Self {
        self.declared_jobs = false;
        self
    }

    /// Sets what triggers the jobs. Without a backend they run only when triggered by hand.
    pub fn backend(mut self, backend: impl SchedulerBackend) -> Self {
        self.backend = Some(AnyBackend::new(backend));
        self
    }

    /// Sends alerts to `channel` as well. It gets all of them, unless the config has a channel of this name
    /// with `kind = "custom"` and a route.
    pub fn alert_channel(mut self, name: impl Into<String>, channel: impl Channel) -> Self {
        self.channels.push((name.into(), Arc::new(channel)));
        self
    }

    /// Takes settings of pools, jobs and alert rules from the service's config centre as they change.
    pub fn config_centre(mut self, centre: impl ConfigCentre) -> Self {
        self.centre = Some(Centre::new(centre));
        self
    }

    /// How long abandoned code may keep a shard from running before the executor is unhealthy.
    /// The default is five minutes.
    pub fn blocked_shard_limit(mut self, limit: Duration) -> Self {
        self.parts.blocked_shard_limit = Some(limit);
        self
    }

    /// Lets jobs have `isolation = "process"`, which runs `main` again for each of their shards.
    ///
    /// In that process [`is_job_process`](crate::is_job_process) is true, and `run`, `run_until` and `start`
    /// execute the one shard and exit. `main` must get there without reading standard input, and without
    /// doing what only the service may do.
    pub fn allow_process_isolation(mut self) -> Self {
        self.allows_processes = true;
        self
    }

    /// Serves until SIGTERM or SIGINT, and then drains. A second signal exits the process at once.
    pub async fn run(self) -> Result<(), ExecutorError> {
        let supervisor = self.assemble().await?;
        signals::drain_on_signal(supervisor.dispatcher.clone()).await?;
        serve(supervisor.start().await?, std::future::pending::<()>()).await
    }

    /// Serves until `stop` resolves, and then drains. It handles no signals.
    pub async fn run_until(self, stop: impl Future) -> Result<(), ExecutorError> {
        serve(self.start().await?, stop).await
    }

    /// Starts serving and returns a handle. It handles no signals.
    ///
    /// Handlers run inside the tokio runtime that awaits this, so their timers, sockets and spawned tasks
    /// are that runtime's.
    pub async fn start(self) -> Result<Executor, ExecutorError> {
        self.assemble().await?.start().await
    }

    /// Finds the mistakes in the config, jobs and pools that would stop a start. It opens no port, leaves
    /// the data directory alone and runs nothing.
    pub async fn check(mut self) -> Result<(), ExecutorError> {
        self.config.store.in_memory = true;
        let Supervisor {
            dispatcher,
            channels,
            config,
            ..
        } = self.assemble().await?;
        dispatcher.channels().adopt(channels);
        let planned = dispatcher.plan_channels(&config);
        dispatcher.close();
        Ok(planned.map(drop)?)
    }

    async fn assemble(mut self) -> Result<Supervisor, ExecutorError> {
        if self.declared_jobs {
            self.parts.jobs.extend(Job::declared());
        }
        (self.parts.jobs).extend(self.backend.iter().flat_map(AnyBackend::jobs));
        let mut catalog = self.parts.resolve(&mut self.config)?;
        catalog.policy = self.backend.as_ref().and_then(AnyBackend::edit_policy);
        #[cfg(unix)]
        if process::is_job_process() {
            catalog.role = Role::Child;
            let store = Store::in_memory(&self.config.store)?;
            return Err(serve_parent(Dispatcher::new(catalog, store)).await);
        }
        let jobs = catalog.settings();
        let jobs: Vec<_> = jobs.iter().map(|job| &**job).collect();
        if self.allows_processes && cfg!(unix) {
            catalog.role = Role::Parent;
        } else {
            process::refuse_isolation(&jobs, &self.config)?;
        }
        match &mut self.backend {
            Some(backend) => backend
                .validate(&jobs)
                .map_err(|error| ExecutorError::Backend(Arc::from(error)))?,
            None if jobs.iter().any(|job| job.schedule.is_some()) => {
                tracing::warn!(
                    "no job will fire on its schedule, as the executor was given no `.backend(..)`"
                );
            }
            None => {}
        }
        let names = jobs.iter().take(NAMES_LOGGED).map(|job| job.name.as_str());
        let names = Vec::from_iter(names.chain((jobs.len() > NAMES_LOGGED).then_some("...")));
        tracing::info!(
            app = self.config.app,
            jobs = names.join(", "),
            "starting the executor"
        );
        let store = Store::open(&self.config.data_dir, &self.config.store)?;
        Ok(Supervisor {
            channels: self.channels,
            dispatcher: Dispatcher::new(catalog, store),
            backend: self.backend,
            centre: self.centre,
            config: Arc::new(self.config),
        })
    }
}

/// Runs one shard and exits the process, with no port and no backend. Returns only what prevented that.
#[cfg(unix)]
async fn serve_parent(dispatcher: Dispatcher) -> ExecutorError {
    // systemd sends TERM to every process of a service, and the run must get its drain all the same.
    if let Err(error) = signals::drain_on_signal(dispatcher.clone()).await {
        return error;
    }
    let Err(error) = process::child::serve(dispatcher).await;
    ExecutorError::system("reach the service that started this job's process", error)
}

async fn serve(executor: Executor, stop: impl Future) -> Result<(), ExecutorError> {
    /// Whoever drops the future of `run` has no other way left to stop the executor.
    struct DrainOnDrop(Executor);

    impl Drop for DrainOnDrop {
        fn drop(&mut self) {
            self.0.dispatcher.begin_drain();
        }
    }

    let executor = &DrainOnDrop(executor).0;
    tokio::select! {
        result = executor.stopped() => return result,
        _ = stop => {}
    }
    executor.stop().await
}

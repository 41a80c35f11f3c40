//! Runs one shard of a handler in a unit test.

use std::time::SystemTime;

use super::{Dispatcher, Handler, Job, Parts, Trigger};
use crate::config::{Config, ConfigError};
use crate::pool::Pool;
use crate::store::{Run, RunStatus, Store};

/// Runs a handler once, on the real dispatcher and pools, with no scheduler, port or config.
///
/// ```
/// use executor_runtime::{JobContext, State, TestRun};
///
/// fn describe(ctx: JobContext, State(unit): State<&'static str>) -> String {
///     format!("{unit} {} of {}", ctx.shard().index, ctx.shard().total)
/// }
///
/// let report = TestRun::new(describe).shard(1, 3).state("part").run()?;
/// assert_eq!(report.result(), Ok("part 1 of 3"));
/// # Ok::<(), executor_runtime::config::ConfigError>(())
/// ```
#[derive(Debug)]
#[must_use = "nothing runs until `run` or `run_async`"]
pub struct TestRun {
    parts: Parts,
    trigger: Trigger,
}

/// What a [`TestRun`] did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TestReport {
    /// The run's record.
    pub run: Run,
    /// The text of each line of its log.
    pub log: Vec<String>,
}

impl TestReport {
    /// The run's message, as `Ok` if it succeeded.
    pub fn result(&self) -> Result<&str, &str> {
        match self.run.status {
            RunStatus::Succeeded => Ok(&self.run.message),
            _ => Err(&self.run.message),
        }
    }
}

impl TestRun {
    /// Shard 0 of 1 of `handler`, with no parameters. An attribute on the function is not read.
    #[track_caller]
    pub fn new<M>(handler: impl Handler<M>) -> Self {
        Self::of(Job::new("test", handler))
    }

    /// Shard 0 of `job`, with its settings.
    pub fn of(job: Job) -> Self {
        let trigger = Trigger::new(&job.settings.name)
            .shard(0, job.settings.shards)
            .attempt(1);
        let mut parts = Parts::default();
        parts.jobs.push(job);
        Self { parts, trigger }
    }

    /// Runs shard `index` of `total`.
    pub fn shard(mut self, index: u32, total: u32) -> Self {
        self.trigger = self.trigger.shard(index, total);
        self
    }

    /// Sets the parameters.
    pub fn params(mut self, params: impl AsRef<str>) -> Self {
        self.trigger = self.trigger.params(params);
        self
    }

    /// Sets the fire time, which is otherwise the present.
    pub fn fire_time(mut self, time: SystemTime) -> Self {
        self.trigger = self.trigger.fire_time(time);
        self
    }

    /// Adds a value for `State<T>`.
    pub fn state<T: Clone + Send + Sync + 'static>(mut self, value: T) -> Self {
        self.parts.add_state(value);
        self
    }

    /// Adds a pool besides `default`.
    pub fn pool(mut self, pool: Pool) -> Self {
        self.parts.pools.push(pool);
        self
    }

    /// Blocks until the run has ended. An error is what would have stopped an executor from starting.
    ///
    /// # Panics
    ///
    /// Inside a tokio runtime, where [`run_async`](Self::run_async) is the form to use.
    pub fn run(self) -> Result<TestReport, ConfigError> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        runtime
            .map_err(ConfigError::new)?
            .block_on(self.run_async())
    }

    /// Like [`run`](Self::run), with the handler inside the caller's runtime.
    pub async fn run_async(self) -> Result<TestReport, ConfigError> {
        let mut config = Config::default();
        let catalog = self.parts.resolve(&mut config)?;
        let store = Store::in_memory(&config.store).map_err(ConfigError::new)?;
        let dispatcher = Dispatcher::new(catalog, store);
        let fire = dispatcher
            .dispatch(self.trigger)
            .await
            .map_err(ConfigError::new)?;
        let run = tokio::select! {
            run = fire.runs()[0].wait() => run,
            never = dispatcher.clone().break_wait_cycles() => match never {},
        };
        let lines = dispatcher
            .log(run.id, 0, usize::MAX)
            .into_iter()
            .flat_map(|page| page.lines);
        let log = lines.map(|line| line.text).collect();
        Ok(TestReport { run, log })
    }
}

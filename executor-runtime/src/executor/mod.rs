//! Wires the parts together, and owns start-up and drain.

mod builder;
mod signals;
mod supervisor;

use std::error::Error;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use tokio::sync::SetOnce;

pub use builder::ExecutorBuilder;

use crate::admin::{Admin, Metrics};
use crate::config::{Config, ConfigError};
use crate::job::{Dispatcher, Fire, Refused, StoreError, UnknownName};
use crate::pool::Pool;

/// A running executor. Clones are handles to the same one, and dropping them does not stop it.
///
/// ```
/// use executor_runtime::{Config, Executor, Job, RunStatus};
///
/// # #[tokio::main] async fn main() -> anyhow::Result<()> {
/// let mut config = Config::default();
/// config.admin.listen = None;
/// config.store.in_memory = true;
/// let executor = Executor::builder(&config).job(Job::new("ping", || "pong")).start().await?;
///
/// let runs = executor.trigger("ping").await?.wait().await;
/// assert_eq!((runs[0].status, runs[0].message.as_str()), (RunStatus::Succeeded, "pong"));
/// executor.stop().await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Executor {
    dispatcher: Dispatcher,
    admin: Admin,
    admin_address: Option<SocketAddr>,
    stopped: Arc<SetOnce<Result<(), ExecutorError>>>,
}

impl Executor {
    /// Begins an executor that has every `#[job_handler]` in the program and the pools in `config`.
    pub fn builder(config: &Config) -> ExecutorBuilder {
        ExecutorBuilder::new(config.clone())
    }

    /// Its jobs, runs, logs, pools and health, and the commands on them.
    pub fn dispatcher(&self) -> &Dispatcher {
        &self.dispatcher
    }

    /// Fires every shard of `job` now, with its own parameters. [`Dispatcher::trigger`] takes others.
    pub async fn trigger(&self, job: &str) -> Result<Fire, Refused> {
        self.dispatcher.trigger(job, None).await
    }

    /// One of its pools.
    pub fn pool(&self, name: &str) -> Result<Pool, UnknownName> {
        self.dispatcher.pool(name)
    }

    /// Where the admin port is bound, unless it is turned off.
    pub fn admin_address(&self) -> Option<SocketAddr> {
        self.admin_address
    }

    /// The admin routes, to merge with the service's own router or give to its `nest_service`, which unlike
    /// `nest` also routes `/prefix/` to the console. All but `/metrics` and the probes need a token there.
    pub fn admin_router<S>(&self) -> axum::Router<S> {
        self.admin.mountable()
    }

    /// Its metrics, for a service that has its own endpoint or recorder.
    pub fn metrics(&self) -> Metrics {
        Metrics::new(self.dispatcher.clone())
    }

    /// From now on SIGTERM or SIGINT drains it and a second exits the process, as under
    /// [`ExecutorBuilder::run`].
    pub async fn handle_signals(&self) -> Result<(), ExecutorError> {
        signals::drain_on_signal(self.dispatcher.clone()).await
    }

    /// Drains, and returns within the config's `drain`. Once begun, the drain goes on even if this future
    /// is dropped.
    pub async fn stop(&self) -> Result<(), ExecutorError> {
        self.dispatcher.begin_drain();
        self.stopped().await
    }

    /// Waits until it has stopped, whether through [`stop`](Self::stop) or because its backend failed.
    pub async fn stopped(&self) -> Result<(), ExecutorError> {
        self.stopped.wait().await.clone()
    }
}

/// Why an executor did not start, or stopped by itself.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ExecutorError {
    /// The config, or a job, pool or state given in code, is wrong.
    #[error(transparent)]
    Config(Arc<ConfigError>),
    /// The backend refused a job, failed or panicked.
    #[error("the scheduler backend failed: {0}")]
    Backend(#[source] Arc<dyn Error + Send + Sync>),
    /// The data directory is in use, damaged or unusable.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The operating system refused something that the executor needs.
    #[error("cannot {action}: {source}")]
    System {
        /// What was being done.
        action: String,
        /// What the system said.
        source: Arc<io::Error>,
    },
}

impl ExecutorError {
    fn system(action: impl Into<String>, source: io::Error) -> Self {
        Self::System {
            action: action.into(),
            source: Arc::new(source),
        }
    }
}

impl From<ConfigError> for ExecutorError {
    fn from(error: ConfigError) -> Self {
        Self::Config(Arc::new(error))
    }
}

//! Scheduler backends for `executor-runtime`. A backend decides when jobs run, and which shards.
//!
//! ```no_run
//! use executor_runtime::{Config, Executor, job_handler};
//!
//! #[job_handler(cron = "0 30 2 * * ?", zone = "Europe/Paris")]
//! fn tidy_up() {}
//!
//! #[tokio::main]
//! async fn main() -> anyhow::Result<()> {
//!     let config = Config::load("executor.toml")?;
//!     let backend = scheduler_client::from_config(&config)?;
//!     Executor::builder(&config).backend(backend).run().await?;
//!     Ok(())
//! }
//! ```

mod embedded;
mod schedule;
#[cfg(feature = "xxl-job")]
mod xxl_job;
#[cfg(feature = "zookeeper")]
mod zookeeper;

use executor_runtime::config::{Config, ConfigError};
use executor_runtime::job::AnyBackend;

use crate::embedded::Embedded;
#[cfg(feature = "xxl-job")]
pub use crate::xxl_job::XxlJob;

const BACKENDS: &[&str] = &["embedded", "xxl-job", "zookeeper"];

/// Kubernetes sets this in every container.
const KUBERNETES: &str = "KUBERNETES_SERVICE_HOST";

/// The backend that `scheduler.backend` names, by default the embedded one. It does no I/O.
///
/// # Errors
///
/// If `[scheduler]` names an unknown backend or has a key that the backend does not. Also if it
/// names none under Kubernetes, where the default would make each replica run every job.
pub fn from_config(config: &Config) -> Result<AnyBackend, ConfigError> {
    let backend = config.backend(BACKENDS)?;
    if backend.is_none() && std::env::var_os(KUBERNETES).is_some() {
        return Err(config.error_at(
            &["scheduler", "backend"],
            "must be written out under Kubernetes, because with the default, \"embedded\", each \
             replica runs every job. If there is only one replica, or that is what you want, write \
             backend = \"embedded\" under [scheduler] or set EXECUTOR_SCHEDULER__BACKEND=embedded",
        ));
    }
    match backend {
        None | Some("embedded") => Embedded::from_config(config).map(AnyBackend::new),
        #[cfg(feature = "xxl-job")]
        Some("xxl-job") => XxlJob::from_config(config).map(AnyBackend::new),
        #[cfg(feature = "zookeeper")]
        Some("zookeeper") => zookeeper::ZooKeeper::from_config(config).map(AnyBackend::new),
        Some(name) => Err(config.error_at(
            &["scheduler", "backend"],
            format_args!("this program was built without scheduler-client's `{name}` feature"),
        )),
    }
}

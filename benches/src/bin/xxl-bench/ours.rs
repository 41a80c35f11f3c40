//! Our executor, with default settings: the journal and the run logs are on.

use anyhow::Result;
use executor_runtime::{Config, Executor, Job, JobContext};
use tokio::sync::oneshot;

use crate::JOBS;

/// Serves until standard input closes, as the peers do.
pub(crate) async fn serve(config: &str, logs: bool) -> Result<()> {
    let config = Config::from_toml(config)?;
    let mut builder = Executor::builder(&config).backend(scheduler_client::from_config(&config)?);
    for job in 0..JOBS {
        builder = builder.job(Job::new(format!("job{job}"), move |ctx: JobContext| {
            if logs {
                ctx.log("the handler has been called");
            }
        }));
    }
    let (close, closed) = oneshot::channel();
    std::thread::spawn(|| close.send(std::io::stdin().lines().count()));
    Ok(builder.run_until(closed).await?)
}

//! `check`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use executor_runtime::alert::Alert;
use executor_runtime::alert::channels::{Channel, DeliveryError};
use executor_runtime::config::{ChannelKind, Config};
use executor_runtime::{Job, Pool};
use serde_json::json;
use tracing::level_filters::LevelFilter;

use super::run::{builder, log_to_stderr};
use crate::client::list;
use crate::failure::{Failure, Result};
use crate::output::{Report, plain};

#[derive(clap::Args)]
pub(crate) struct Check {
    /// A TOML or YAML file; EXECUTOR_* variables apply to it, as at a start
    file: PathBuf,
    /// It is for `executor run`, so refuse a job that has neither `command` nor `http`
    #[arg(long, conflicts_with_all = ["handler", "pool"])]
    standalone: bool,
    /// A handler that the service has, and that the file names without a section of its own
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    handler: Vec<String>,
    /// A pool that the service builds, likewise
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pool: Vec<String>,
}

/// Takes the place of a channel that the service's code gives.
struct StandIn;

impl Channel for StandIn {
    async fn send(&self, _: &Alert) -> std::result::Result<(), DeliveryError> {
        Ok(())
    }
}

impl Check {
    pub(super) async fn report(self) -> Result<Report> {
        log_to_stderr(LevelFilter::WARN);
        let config = Config::load(&self.file).map_err(Failure::new)?;
        let mut builder = builder(&config).map_err(Failure::new)?;
        let handlers = self.handlers(&config);
        for (&name, &shards) in &handlers {
            builder = builder.job(Job::new(name, || ()).shards(shards));
        }
        for name in &self.pool {
            builder = builder.pool(Pool::builder(name).build().map_err(Failure::usage)?);
        }
        for channel in config.alerts.channels.iter().filter(|_| !self.standalone) {
            if let (ChannelKind::Custom, Some(name)) = (channel.kind, &channel.name) {
                builder = builder.alert_channel(name, StandIn);
            }
        }
        builder
            .check()
            .await
            .map_err(|error| match Failure::new(error) {
                failure if failure.message.contains("there is no") && !self.standalone => {
                    failure.hint("if the service's code has it, name it with --handler or --pool")
                }
                failure => failure,
            })?;
        let summary = json!({
            "file": self.file.to_string_lossy(),
            "jobs": Vec::from_iter(config.jobs.keys()),
            "pools": Vec::from_iter(config.pools.keys()),
            "handlers": Vec::from_iter(handlers.keys()),
        });
        Ok(Report::new(summary, |page, summary| {
            let (file, handlers) = (plain(&summary["file"]), plain(&summary["handlers"]));
            let [jobs, pools] = ["jobs", "pools"].map(|key| list(&summary[key]).len());
            page.line(format!("{file} is valid. Jobs: {jobs}. Pools: {pools}."));
            if !handlers.is_empty() {
                page.line(format!("It needs a service with these handlers, and is not for `executor run`: {handlers}"));
            }
        }))
    }

    /// The handlers that the service is taken to have, each with a shard count that the file agrees with.
    fn handlers<'a>(&'a self, config: &'a Config) -> BTreeMap<&'a str, u32> {
        let mut handlers: BTreeMap<_, _> = self.handler.iter().map(|name| (&**name, 1)).collect();
        for (name, job) in config.jobs.iter().filter(|_| !self.standalone) {
            if job.command.is_none() && job.http.is_none() {
                let shards = handlers
                    .entry(job.handler.as_ref().unwrap_or(name))
                    .or_insert(1);
                let implied = job.shard_params.as_ref().map_or(1, Vec::len);
                *shards = (*shards).max(implied.try_into().unwrap_or(u32::MAX));
            }
        }
        handlers
    }
}

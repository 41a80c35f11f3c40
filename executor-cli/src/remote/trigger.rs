//! `trigger` and `rerun`.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::wait::{self, ClusterFire, LocalFire};
use super::{dependencies, runs};
use crate::client::{Client, Request, items, take_items};
use crate::failure::{Failure, Result};
use crate::output::{Report, plain};

#[derive(clap::Args)]
struct Waiting {
    /// Wait for every shard, retries included, and exit with their result
    #[arg(long, short)]
    wait: bool,
    /// Stop waiting after this long, with exit code 124; the runs go on
    #[arg(long, requires = "wait", value_name = "DURATION", value_parser = executor_cron::parse_duration)]
    timeout: Option<Duration>,
}

#[derive(clap::Args)]
pub(crate) struct Trigger {
    /// The job's name; it runs even if it is paused
    job: String,
    /// Parameters in place of the job's own
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    params: Option<String>,
    /// Read the parameters from a file, or with `-` from standard input
    #[arg(long, value_name = "FILE", conflicts_with = "params")]
    params_file: Option<PathBuf>,
    /// A past fire time, to make up for that fire
    #[arg(long, value_name = "TIME", value_parser = runs::local_time)]
    fire_time: Option<Timestamp>,
    #[command(flatten)]
    waiting: Waiting,
}

#[derive(clap::Args)]
pub(crate) struct Rerun {
    /// Any run of the fire, from `executor runs`
    id: u64,
    /// The id is from `executor executions`: rerun each of its failed steps
    #[arg(long, conflicts_with = "wait")]
    execution: bool,
    #[command(flatten)]
    waiting: Waiting,
}

impl Trigger {
    pub(super) async fn ask(&self, client: &Client) -> Result<Report> {
        let mut body = json!({});
        if let Some(params) = self.params()? {
            body["params"] = params.into();
        }
        let mut fire_time = self.fire_time.map(|time| time.to_string());
        let mut cluster = None;
        if let Some(now) = self.waiting.cluster_clock(client).await? {
            // The time is what tells this fire from another that is triggered meanwhile.
            let time = fire_time.get_or_insert(now);
            cluster = Some(ClusterFire::before_trigger(client, &self.job, time).await?);
        }
        if let Some(time) = fire_time {
            body["fire_time"] = time.into();
        }
        let request = client.post(&["jobs", &self.job, "trigger"]).json(&body);
        self.waiting.start(client, request, cluster).await
    }

    fn params(&self) -> Result<Option<String>> {
        let Some(path) = &self.params_file else {
            return Ok(self.params.clone());
        };
        let read = match path.as_os_str() == "-" {
            true => io::read_to_string(io::stdin()),
            false => std::fs::read_to_string(path),
        };
        (read.map(Some)).map_err(|error| {
            Failure::usage(format_args!("cannot read {}: {error}", path.display()))
        })
    }
}

impl Rerun {
    pub(super) async fn ask(&self, client: &Client) -> Result<Report> {
        let id = self.id.to_string();
        if self.execution {
            let reply = client.post(&["executions", &id, "rerun"]).send().await?;
            return Ok(Report::new(reply, dependencies::show_execution));
        }
        let mut cluster = None;
        if self.waiting.cluster_clock(client).await?.is_some() {
            let run = client.get(&["runs", &id]).send().await?;
            cluster = Some(ClusterFire::before_rerun(client, &run).await?);
        }
        let request = client.post(&["runs", &id, "rerun"]);
        self.waiting.start(client, request, cluster).await
    }
}

impl Waiting {
    /// The executor's time, if runs are to be waited for that a cluster may place on any node.
    async fn cluster_clock(&self, client: &Client) -> Result<Option<String>> {
        if !self.wait {
            return Ok(None);
        }
        let session = client.get(&["session"]).send().await?;
        Ok((session["backend"] == "zookeeper").then(|| plain(&session["now"]).into_owned()))
    }

    async fn start(
        &self,
        client: &Client,
        request: Request<'_>,
        cluster: Option<ClusterFire>,
    ) -> Result<Report> {
        let mut reply: Value = request.send().await?;
        match cluster {
            Some(fire) => wait::until_ended(client, fire, self.timeout).await,
            None if self.wait => {
                let fire = LocalFire::new(take_items(&mut reply))?;
                wait::until_ended(client, fire, self.timeout).await
            }
            None => Ok(Report::new(reply, |page, reply| {
                let none =
                    "The cluster has taken it; `executor cluster --runs` shows where it runs.";
                page.table_or(none, runs::RUNS, items(reply));
            })),
        }
    }
}

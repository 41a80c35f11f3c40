//! The commands that need a running executor.

mod alerts;
mod api;
mod audit;
mod cluster;
mod dependencies;
mod jobs;
mod logs;
mod pools;
mod runs;
mod settings;
mod status;
mod top;
mod trigger;
mod wait;

use futures_util::{StreamExt, stream};
use serde_json::json;

use crate::client::Client;
use crate::failure::{Exit, Failure, Result};
use crate::output::{Format, Report};

/// How many executors are asked at a time.
const AT_ONCE: usize = 32;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Show what is wrong now: alerts, stuck tasks, failing jobs and the backend
    Status,
    /// Watch pools, tasks and alerts live
    Top(top::Top),
    /// List the pools, or show one
    Pools(pools::Pools),
    /// List the tasks that are running
    Tasks(pools::Tasks),
    /// Change the settings of a pool, a job or alert rules, or show where they come from
    Tune(settings::Tune),
    /// List the jobs, or show one
    Jobs(jobs::Jobs),
    /// Run a job now
    Trigger(trigger::Trigger),
    /// Stop a job from firing on its schedule
    Pause(jobs::Named),
    /// Let a paused job fire again
    Resume(jobs::Named),
    /// Make a job of one of the service's handlers
    Create(settings::Create),
    /// Remove a job that `create` made
    Remove(settings::Remove),
    /// List the handlers that `create` can name
    Handlers,
    /// List runs, newest first
    Runs(runs::Runs),
    /// Show a run, and every attempt of its fire
    Inspect(runs::Named),
    /// Print a run's log
    Logs(logs::Logs),
    /// Cancel runs or tasks
    Cancel(runs::Cancel),
    /// Run again the shards of a fire that did not succeed
    Rerun(trigger::Rerun),
    /// Let a shard run again although this run's abandoned code has not returned
    Release(runs::Named),
    /// List the jobs that depend on each other
    Graph,
    /// List the passes of fires through dependent jobs, or show one
    Executions(dependencies::Executions),
    /// List the alerts that fire
    Alerts(alerts::Alerts),
    /// Keep alerts quiet for a while
    Silence(alerts::Silence),
    /// List the silences in force
    Silences,
    /// End a silence
    Unsilence(alerts::Unsilence),
    /// List the alert channels, or test them
    Channels(alerts::Channels),
    /// List the changes made to settings, or show one
    Audit(audit::Audit),
    /// Take back a change in the audit trail
    Revert(audit::Revert),
    /// Show how the config file stands, and every override
    Config,
    /// Show the scheduler backend's state
    Backend,
    /// Show a ZooKeeper cluster's members, leaders, shard owners or runs
    Cluster(cluster::Cluster),
    /// Send any request, and print the reply
    Api(api::Api),
}

impl Command {
    pub(crate) async fn run(&self, clients: &[Client], format: Format) -> Result<Exit> {
        match (self, clients) {
            (Self::Top(top), [client]) => top.run(client, format).await,
            (Self::Logs(logs), [client]) => logs.run(client, format).await,
            (Self::Api(api), [client]) => api.run(client).await,
            (_, [client]) => self.ask(client).await?.print(format),
            _ if self.suits_several() => self.ask_each(clients, format).await,
            _ => Err(Failure::usage("this command is for one executor at a time")
                .hint("give one URL in --url")),
        }
    }

    /// An id means something else on each executor, and a cluster would run a job once for each trigger.
    fn suits_several(&self) -> bool {
        !matches!(
            self,
            Self::Top(_)
                | Self::Logs(_)
                | Self::Api(_)
                | Self::Trigger(_)
                | Self::Inspect(_)
                | Self::Cancel(_)
                | Self::Rerun(_)
                | Self::Release(_)
                | Self::Unsilence(_)
                | Self::Revert(_)
        )
    }

    async fn ask(&self, client: &Client) -> Result<Report> {
        match self {
            Self::Status => status::overview(client).await,
            Self::Pools(pools) => pools.ask(client).await,
            Self::Tasks(tasks) => tasks.ask(client).await,
            Self::Tune(tune) => tune.ask(client).await,
            Self::Jobs(jobs) => jobs.ask(client).await,
            Self::Trigger(trigger) => trigger.ask(client).await,
            Self::Pause(job) => job.switch(client, "pause").await,
            Self::Resume(job) => job.switch(client, "resume").await,
            Self::Create(create) => create.ask(client).await,
            Self::Remove(remove) => remove.ask(client).await,
            Self::Handlers => jobs::handlers(client).await,
            Self::Runs(runs) => runs.ask(client).await,
            Self::Inspect(run) => run.inspect(client).await,
            Self::Cancel(cancel) => cancel.ask(client).await,
            Self::Rerun(rerun) => rerun.ask(client).await,
            Self::Release(run) => run.release(client).await,
            Self::Graph => dependencies::graph(client).await,
            Self::Executions(executions) => executions.ask(client).await,
            Self::Alerts(alerts) => alerts.ask(client).await,
            Self::Silence(silence) => silence.ask(client).await,
            Self::Silences => alerts::silences(client).await,
            Self::Unsilence(unsilence) => unsilence.ask(client).await,
            Self::Channels(channels) => channels.ask(client).await,
            Self::Audit(audit) => audit.ask(client).await,
            Self::Revert(revert) => revert.ask(client).await,
            Self::Config => audit::config(client).await,
            Self::Backend => status::backend(client).await,
            Self::Cluster(cluster) => cluster.ask(client).await,
            Self::Top(_) | Self::Logs(_) | Self::Api(_) => unreachable!("these print as they go"),
        }
    }

    /// One that fails, or a reader that leaves, does not keep the others from being asked.
    async fn ask_each(&self, clients: &[Client], format: Format) -> Result<Exit> {
        let ask = |client| async move { (client, self.ask(client).await) };
        let mut answers = stream::iter(clients).map(ask).buffered(AT_ONCE);
        let (mut exit, mut failed) = (Exit::Success, 0);
        while let Some((client, answer)) = answers.next().await {
            let mut report = match answer {
                Err(failure) if failure.exit == Exit::Usage => return Err(failure),
                answer => answer.unwrap_or_else(failure_report),
            };
            report.json["url"] = client.to_string().into();
            let (url, show) = (client.to_string(), report.show);
            report.show = Box::new(move |page, reply| {
                page.heading(format!("== {url}"));
                show(page, reply);
                page.gap();
            });
            failed += usize::from(report.exit != Exit::Success);
            exit = exit.or(report.print(format).unwrap_or(Exit::Failed));
        }
        match failed {
            0 => Ok(exit),
            _ => Err(Failure::with_exit(
                exit,
                format_args!("it failed on {failed} of {} executors", clients.len()),
            )),
        }
    }
}

fn failure_report(failure: Failure) -> Report {
    let exit = failure.exit;
    let json = json!({ "error": failure.message });
    let report = Report::new(json, move |page, _| {
        page.alarm(format!("error: {}", failure.message));
        failure
            .hint
            .inspect(|hint| page.line(format!("hint: {hint}")));
    });
    report.exit(exit)
}

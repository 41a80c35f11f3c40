//! `runs`, `inspect`, `cancel` and `release`.

use std::num::NonZeroUsize;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use crate::client::{Client, items, list, number};
use crate::failure::{Exit, Result};
use crate::moment;
use crate::output::{self, Cell, Column, Page, Report, plain};

pub(super) const LARGEST_PAGE: usize = 1_000;

pub(super) const RUN: Column = ("RUN", |run| Cell::of(&run["id"]));
pub(super) const JOB: Column = ("JOB", |run| Cell::of(&run["job"]));
pub(super) const SHARD: Column = ("SHARD", |run| match run["hook"].as_str() {
    Some(hook) => Cell::new(hook),
    None => Cell::fraction(&run["shard_index"], &run["shard_total"]),
});
pub(super) const TRY: Column = ("TRY", |run| Cell::of(&run["attempt"]));
pub(super) const STATUS: Column = ("STATUS", |run| Cell::state_of(&run["status"]));
pub(super) const STARTED: Column = ("STARTED", |run| Cell::time(&run["started_at"]));
pub(super) const TOOK: Column = ("TOOK", |run| {
    Cell::between(&run["started_at"], &run["ended_at"])
});
pub(super) const MESSAGE: Column = ("MESSAGE", |run| match run["status"] == "running" {
    true => Cell::progress(&run["progress"]),
    false => Cell::of(&run["message"]),
});
pub(super) const RUNS: &[Column] = &[RUN, JOB, SHARD, TRY, STATUS, STARTED, TOOK, MESSAGE];

const FACTS: &[Column] = &[
    ("Run", RUN.1),
    ("Job", JOB.1),
    ("Shard", SHARD.1),
    ("Attempt", TRY.1),
    ("Cause", |run| Cell::of(&run["cause"])),
    ("Status", STATUS.1),
    ("Marks", |run| {
        Cell::flags(run, &["abandoned", "drained", "final_error"])
    }),
    ("Fire time", |run| Cell::time(&run["fire_time"])),
    ("Queued", |run| Cell::time(&run["queued_at"])),
    ("Not before", |run| Cell::time(&run["not_before"])),
    ("Started", STARTED.1),
    ("Took", TOOK.1),
    ("Progress", |run| Cell::progress(&run["progress"])),
    ("Parameters", |run| Cell::of(&run["params"])),
];

#[derive(clap::Args)]
pub(crate) struct Runs {
    /// Only this job's
    job: Option<String>,
    /// Only those with this status
    #[arg(long, value_parser = executor_runtime::RunStatus::ALL.map(executor_runtime::RunStatus::as_str))]
    status: Option<String>,
    /// Only those queued at this time or later: a time, or how long ago, such as 2h
    #[arg(long, value_name = "TIME", value_parser = local_time)]
    since: Option<Timestamp>,
    /// Only those queued before this time
    #[arg(long, value_name = "TIME", value_parser = local_time)]
    until: Option<Timestamp>,
    /// The most to list
    #[arg(long, short = 'n', default_value = "30")]
    limit: NonZeroUsize,
}

#[derive(clap::Args)]
pub(crate) struct Named {
    /// The run's id, from `executor runs`
    run: u64,
}

#[derive(clap::Args)]
pub(crate) struct Cancel {
    /// A run's id from `executor runs`, or a task's POOL/ID from `executor tasks`
    #[arg(required = true, value_name = "RUN|TASK", value_parser = target)]
    targets: Vec<Target>,
}

#[derive(Clone)]
enum Target {
    Run(u64),
    Task(String, u64),
}

impl Runs {
    pub(super) async fn ask(&self, client: &Client) -> Result<Report> {
        let request = (client.get(&["runs"]))
            .query("job", self.job.as_ref())
            .query("status", self.status.as_ref())
            .query("since", self.since)
            .query("until", self.until);
        let reply = request.pages(self.limit.get(), LARGEST_PAGE).await?;
        // A job that is gone may still have runs, so its name is doubted only when there are none.
        if let (Some(job), []) = (&self.job, items(&reply)) {
            client.get(&["jobs", job]).send().await?;
        }
        Ok(Report::new(reply, |page, reply| {
            page.table_or("No run matches.", RUNS, items(reply));
            page.more(reply);
        }))
    }
}

impl Named {
    pub(super) async fn inspect(&self, client: &Client) -> Result<Report> {
        let id = self.run.to_string();
        let mut run = client.get(&["runs", &id]).send().await?;
        run["fire"] = client.get(&["runs", &id, "fire"]).send().await?["items"].take();
        Ok(Report::new(run, |page, run| {
            page.facts(FACTS, run);
            if run["message"] != "" {
                page.heading("Message");
                page.line(plain(&run["message"]));
            }
            if let runs @ [_, _, ..] = list(&run["fire"]) {
                page.section("Its fire", RUNS, runs);
            }
        }))
    }

    pub(super) async fn release(&self, client: &Client) -> Result<Report> {
        let run = client
            .post(&["runs", &self.run.to_string(), "release"])
            .send()
            .await?;
        Ok(Report::new(run, |page, run| {
            let (shard, job) = (number(&run["shard_index"]), plain(&run["job"]));
            page.line(format!(
                "Shard {shard} of {job} can run again, beside the abandoned code."
            ));
        }))
    }
}

impl Cancel {
    /// One that has ended meanwhile does not spare the others.
    pub(super) async fn ask(&self, client: &Client) -> Result<Report> {
        let (mut cancelled, mut exit) = (Vec::new(), Exit::Success);
        for target in &self.targets {
            match target.cancel(client).await {
                Ok(item) => cancelled.push(item),
                Err(failure) if matches!(failure.status, Some(404 | 409)) => {
                    output::complain(&failure);
                    exit = failure.exit;
                }
                Err(failure) => return Err(failure),
            }
        }
        Ok(Report::new(json!({ "items": cancelled }), show_cancelled).exit(exit))
    }
}

impl Target {
    async fn cancel(&self, client: &Client) -> Result<Value> {
        match self {
            Self::Run(id) => {
                client
                    .post(&["runs", &id.to_string(), "cancel"])
                    .send()
                    .await
            }
            Self::Task(pool, id) => {
                let path = ["pools", pool, "tasks", &id.to_string(), "cancel"];
                client
                    .post(&path)
                    .send()
                    .await
                    .map(|_| json!({ "pool": pool, "id": id }))
            }
        }
    }
}

fn show_cancelled(page: &mut Page, reply: &Value) {
    for item in items(reply) {
        let (id, job) = (&item["id"], plain(&item["job"]));
        page.line(match item["pool"].as_str() {
            Some(pool) => format!("Task {pool}/{id} was told to stop."),
            None if item["status"] == "running" => format!("Run {id} of {job} was told to stop."),
            None => format!("Run {id} of {job} has ended: {}.", plain(&item["status"])),
        });
    }
}

pub(super) fn local_time(written: &str) -> std::result::Result<Timestamp, String> {
    moment::parse(written, &TimeZone::system())
}

fn target(written: &str) -> std::result::Result<Target, &'static str> {
    let target = match written.rsplit_once('/') {
        Some((pool, id)) => id.parse().map(|id| Target::Task(pool.to_owned(), id)),
        None => written.parse().map(Target::Run),
    };
    target.map_err(|_| "give a run's id, which `executor runs JOB --status running` lists, or a task's POOL/ID")
}

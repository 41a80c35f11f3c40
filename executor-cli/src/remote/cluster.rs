//! `cluster`.

use std::num::NonZeroUsize;

use serde_json::Value;

use super::runs;
use crate::client::{Client, items, list};
use crate::failure::Result;
use crate::output::{Cell, Column, Page, Report, plain};

pub(super) const LARGEST_PAGE: usize = 1_000;

pub(super) const RUNS: &[Column] = &[
    runs::RUN,
    ("NODE", |run| Cell::of(&run["node"])),
    runs::JOB,
    runs::SHARD,
    runs::TRY,
    runs::STATUS,
    runs::STARTED,
    runs::TOOK,
    runs::MESSAGE,
];

const MEMBERS: &[Column] = &[
    ("MEMBER", |member| Cell::of(&member["id"])),
    ("MARKS", |member| Cell::flags(member, &["java", "reserved"])),
    ("LOAD", |member| Cell::of(&member["load"])),
    ("JOBS", |member| Cell::of(&member["jobs"])),
    ("LEADS", |member| Cell::of(&member["leads"])),
    ("SHARDS", |member| Cell::of(&member["shards"])),
    ("URL", |member| Cell::of(&member["admin_url"])),
    ("LABELS", |member| Cell::of(&member["labels"])),
];

const JOBS: &[Column] = &[
    ("JOB", |job| Cell::of(&job["name"])),
    ("LEADER", |job| Cell::of(&job["leader"])),
    ("INSTANCES", |job| {
        Cell::new(list(&job["instances"]).len().to_string())
    }),
    ("SHARDS", |job| {
        Cell::new(list(&job["shards"]).len().to_string())
    }),
    ("MARKS", |job| {
        Cell::flags(job, &["paused", "resharding", "shut_down"])
    }),
    ("PROBLEM", |job| {
        Cell::of(&job["problem"]).alarming(!job["problem"].is_null())
    }),
];

const SHARDS: &[Column] = &[
    ("SHARD", |shard| Cell::of(&shard["index"])),
    ("OWNER", |shard| Cell::of(&shard["owner"])),
    ("RUNNING ON", |shard| Cell::of(&shard["running_on"])),
    ("OWED", |shard| Cell::of(&shard["owed"])),
    ("MARKS", |shard| Cell::flags(shard, &["disabled"])),
];

const OVERRULED: &[Column] = &[
    ("KEY", |difference| Cell::of(&difference["key"])),
    ("THIS NODE", |difference| Cell::of(&difference["local"])),
    ("IN FORCE", |difference| Cell::of(&difference["stored"])),
];

#[derive(clap::Args)]
pub(crate) struct Cluster {
    /// Show this job's leader and shard owners
    job: Option<String>,
    /// List the jobs and their leaders
    #[arg(long, conflicts_with_all = ["job", "runs"])]
    jobs: bool,
    /// List the recent runs of every node
    #[arg(long)]
    runs: bool,
    /// The most runs to list
    #[arg(long, short = 'n', default_value = "30")]
    limit: NonZeroUsize,
}

impl Cluster {
    pub(super) async fn ask(&self, client: &Client) -> Result<Report> {
        if self.runs {
            let request = client
                .get(&["cluster", "runs"])
                .query("job", self.job.as_ref());
            let reply = request.query("limit", Some(self.limit)).send().await?;
            return Ok(Report::new(reply, |page, reply| {
                page.table_or("The cluster has no runs.", RUNS, items(reply));
            }));
        }
        if self.jobs {
            let reply = client
                .get(&["cluster", "jobs"])
                .pages(usize::MAX, LARGEST_PAGE)
                .await?;
            return Ok(Report::new(reply, |page, reply| {
                page.table_or("The cluster has no jobs.", JOBS, items(reply));
            }));
        }
        Ok(match &self.job {
            Some(job) => Report::new(
                client.get(&["cluster", "jobs", job]).send().await?,
                show_job,
            ),
            None => Report::new(client.get(&["cluster"]).send().await?, show_members),
        })
    }
}

fn show_members(page: &mut Page, cluster: &Value) {
    let (namespace, node) = (plain(&cluster["namespace"]), Cell::of(&cluster["node"]));
    page.line(format!("Namespace {namespace}, as node {node} sees it."));
    if let Some(problem) = cluster["problem"].as_str() {
        page.alarm(format!("This is how it was last seen: {problem}"));
    }
    page.table_or("It has no members.", MEMBERS, list(&cluster["members"]));
}

fn show_job(page: &mut Page, job: &Value) {
    page.table(JOBS, std::slice::from_ref(job));
    page.section("Shards", SHARDS, list(&job["shards"]));
    page.section(
        "Settings that the cluster overrules",
        OVERRULED,
        list(&job["overruled"]),
    );
    page.section(
        "Executions",
        super::dependencies::EXECUTIONS,
        list(&job["executions"]),
    );
}

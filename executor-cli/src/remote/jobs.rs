//! `jobs`, `pause`, `resume` and `handlers`.

use std::num::NonZeroUsize;

use serde_json::Value;

use super::settings;
use crate::client::{Client, items};
use crate::failure::Result;
use crate::output::{Cell, Column, Page, Report, plain};

const LARGEST_PAGE: usize = 10_000;

const JOBS: &[Column] = &[
    ("JOB", |job| Cell::of(&job["name"])),
    ("SCHEDULE", schedule),
    ("NEXT FIRE", |job| match job["paused"] == true {
        true => Cell::state("paused"),
        false => Cell::time(&job["next_fire"]),
    }),
    ("RUNNING", |job| Cell::of(&job["runs"]["running"])),
    ("QUEUED", |job| Cell::of(&job["runs"]["queued"])),
    ("LAST", |job| Cell::state_of(&job["last_status"])),
    ("LAST SUCCESS", |job| Cell::time(&job["last_success"])),
    ("RECENT", |job| Cell::recent(&job["recent"])),
];

#[derive(clap::Args)]
pub(crate) struct Jobs {
    /// Show this job, with its settings
    #[arg(conflicts_with_all = ["search", "status", "failing", "paused", "pool", "handler", "limit"])]
    job: Option<String>,
    /// Only those whose name has this text, in any letter case
    #[arg(long, short, value_name = "TEXT")]
    search: Option<String>,
    /// Only those whose last run ended so, such as failed,timed_out
    #[arg(long)]
    status: Option<String>,
    /// Only those with a shard that has failed, and not succeeded since
    #[arg(long)]
    failing: bool,
    /// Only those that are paused
    #[arg(long)]
    paused: bool,
    /// Only those on this pool
    #[arg(long)]
    pool: Option<String>,
    /// Only those of this handler
    #[arg(long)]
    handler: Option<String>,
    /// The most to list [default: all]
    #[arg(long, short = 'n')]
    limit: Option<NonZeroUsize>,
}

#[derive(clap::Args)]
pub(crate) struct Named {
    /// The job's name
    job: String,
}

impl Jobs {
    pub(super) async fn ask(&self, client: &Client) -> Result<Report> {
        if let Some(job) = &self.job {
            return Ok(Report::new(
                client.get(&["jobs", job]).send().await?,
                show_job,
            ));
        }
        let request = (client.get(&["jobs"]))
            .query("search", self.search.as_ref())
            .query("status", self.status.as_ref())
            .query("failing", self.failing.then_some(true))
            .query("paused", self.paused.then_some(true))
            .query("pool", self.pool.as_ref())
            .query("handler", self.handler.as_ref());
        let limit = self.limit.map_or(usize::MAX, NonZeroUsize::get);
        Ok(Report::new(
            request.pages(limit, LARGEST_PAGE).await?,
            |page, reply| {
                page.table_or("No job matches.", JOBS, items(reply));
                page.more(reply);
            },
        ))
    }
}

impl Named {
    /// `action` is `pause` or `resume`.
    pub(super) async fn switch(&self, client: &Client, action: &str) -> Result<Report> {
        let job = client.post(&["jobs", &self.job, action]).send().await?;
        Ok(Report::new(job, |page, job| {
            let name = plain(&job["name"]);
            page.line(match job["paused"] == true {
                true => format!("{name} is paused. Runs that it already has go on."),
                false => format!("{name} is resumed."),
            });
        }))
    }
}

pub(super) async fn handlers(client: &Client) -> Result<Report> {
    let reply = client.get(&["handlers"]).send().await?;
    Ok(Report::new(reply, |page, reply| {
        let columns: [Column; 1] = [("HANDLER", |handler| Cell::of(&handler["name"]))];
        page.table_or("This executor has no handlers.", &columns, items(reply));
    }))
}

fn show_job(page: &mut Page, job: &Value) {
    page.table(JOBS, std::slice::from_ref(job));
    page.gap();
    settings::show(page, job);
}

fn schedule(job: &Value) -> Cell {
    if let Some(owner) = job["schedule_owner"].as_str() {
        return Cell::new(format!("set by {owner}"));
    }
    let part = |key: &str| match (key, plain(&job[key])) {
        (_, value) if value.is_empty() => None,
        ("cron", value) => Some(value.into_owned()),
        (_, value) => Some(format!("{key} {value}")),
    };
    let parts = ["cron", "every", "delay", "at", "after"]
        .into_iter()
        .filter_map(part);
    Cell::new(Vec::from_iter(parts).join(", "))
}

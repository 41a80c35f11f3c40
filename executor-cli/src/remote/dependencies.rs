//! `graph` and `executions`.

use std::num::NonZeroUsize;

use serde_json::Value;

use crate::client::{Client, items, list};
use crate::failure::Result;
use crate::output::{Cell, Column, Page, Report, plain};

const LARGEST_PAGE: usize = 200;

const JOB: Column = ("JOB", |item| Cell::of(&item["job"]));
const STATE: Column = ("STATE", |item| Cell::state_of(&item["state"]));

const GRAPH: &[Column] = &[
    JOB,
    ("WAITS UNTIL", |node| Cell::time(&node["gate"]["deadline"])),
    ("STILL MISSING", |node| Cell::of(&node["gate"]["missing"])),
    ("AFTER", |node| Cell::of(&node["after"])),
];

pub(super) const EXECUTIONS: &[Column] = &[
    ("EXECUTION", |execution| {
        Cell::of(execution.get("id").unwrap_or(&execution["fire_id"]))
    }),
    ("FIRST JOB", |execution| {
        Cell::of(&execution["steps"][0]["job"])
    }),
    ("FIRE TIME", |execution| Cell::time(&execution["fire_time"])),
    STATE,
    ("NOT SUCCEEDED", |execution| {
        let steps = list(&execution["steps"])
            .iter()
            .filter(|step| step["state"] != "succeeded");
        Cell::new(Vec::from_iter(steps.map(|step| plain(&step["job"]))).join(", "))
    }),
];

const STEPS: &[Column] = &[
    JOB,
    STATE,
    ("RUN", |step| Cell::of(&step["run"])),
    ("AFTER", |step| Cell::of(&step["after"])),
    ("CAUSE", |step| Cell::of(&step["cause"])),
];

#[derive(clap::Args)]
pub(crate) struct Executions {
    /// Show this execution's steps
    #[arg(conflicts_with_all = ["job", "limit"])]
    id: Option<u64>,
    /// Only those that this job is in
    #[arg(long)]
    job: Option<String>,
    /// The most to list
    #[arg(long, short = 'n', default_value = "30")]
    limit: NonZeroUsize,
}

impl Executions {
    pub(super) async fn ask(&self, client: &Client) -> Result<Report> {
        if let Some(id) = self.id {
            let reply = client.get(&["executions", &id.to_string()]).send().await?;
            return Ok(Report::new(reply, show_execution));
        }
        let request = client.get(&["executions"]).query("job", self.job.as_ref());
        Ok(Report::new(
            request.pages(self.limit.get(), LARGEST_PAGE).await?,
            |page, reply| {
                page.table_or("No execution matches.", EXECUTIONS, items(reply));
                page.more(reply);
            },
        ))
    }
}

pub(super) async fn graph(client: &Client) -> Result<Report> {
    Ok(Report::new(
        client.get(&["graph"]).send().await?,
        |page, reply| {
            page.table_or("No job comes after another.", GRAPH, items(reply));
        },
    ))
}

pub(super) fn show_execution(page: &mut Page, execution: &Value) {
    page.table(EXECUTIONS, std::slice::from_ref(execution));
    page.section("Steps", STEPS, list(&execution["steps"]));
}

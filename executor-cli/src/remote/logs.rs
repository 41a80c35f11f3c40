//! `logs`.

use std::fmt::Write;
use std::ops::ControlFlow;

use serde_json::Value;

use crate::client::{Client, items, number, take_items};
use crate::failure::{Exit, Failure, Result};
use crate::output::{self, Cell, Format, harmless_json, harmless_lines, plain};

const LARGEST_PAGE: usize = 10_000;
/// How long the executor holds a request for the next line. It is within the client's time-out.
const WAIT: &str = "20s";

#[derive(clap::Args)]
pub(crate) struct Logs {
    /// A run's id, or a job's name for its latest run that was not skipped
    #[arg(value_name = "RUN|JOB")]
    run: String,
    /// Go on printing lines until the run ends
    #[arg(long, short)]
    follow: bool,
    /// Start with only the last lines
    #[arg(long, short = 'n', value_name = "LINES")]
    tail: Option<usize>,
}

impl Logs {
    pub(super) async fn run(&self, client: &Client, format: Format) -> Result<Exit> {
        let id = self.find_run(client).await?.to_string();
        let request = (client.get(&["runs", &id, "log"])).query("limit", Some(LARGEST_PAGE));
        let from = |page: &Value| request.clone().query("cursor", Some(&page["next_cursor"]));

        // The executor caps a log, so what there is so far is small.
        let mut page = request.send().await?;
        let mut lines = Vec::new();
        loop {
            let is_full = items(&page).len() >= LARGEST_PAGE;
            lines.append(&mut take_items(&mut page));
            if !is_full {
                break;
            }
            page = from(&page).send().await?;
        }
        let skipped = self.tail.map_or(0, |tail| lines.len().saturating_sub(tail));
        let mut reader = print(&lines[skipped..], format)?;
        while self.follow && page["ended"] == false && reader.is_continue() {
            page = from(&page)
                .query("wait", Some(WAIT))
                .send_patiently()
                .await?;
            reader = print(items(&page), format)?;
        }
        Ok(Exit::Success)
    }

    async fn find_run(&self, client: &Client) -> Result<u64> {
        if let Ok(id) = self.run.parse() {
            return Ok(id);
        }
        let job = &self.run;
        client.get(&["jobs", job]).send().await?;
        // A job that hangs has its later fires skipped, and the run that hangs is the one to see.
        for status in [Some("running"), None] {
            let request = client.get(&["runs"]).query("job", Some(job));
            let runs = request.query("status", status).send().await?;
            if let Some(run) = items(&runs).iter().find(|run| run["status"] != "skipped") {
                let (id, shard) = (number(&run["id"]), number(&run["shard_index"]));
                if run["shard_total"] != 1 {
                    output::note(format_args!(
                        "this is run {id}, shard {shard}; `executor inspect {id}` lists the others"
                    ));
                }
                return Ok(id);
            }
        }
        let hint = format_args!("`executor trigger {job}` starts one");
        Err(Failure::new(format_args!(
            "job `{job}` has no recent run on this executor"
        ))
        .hint(hint))
    }
}

fn print(lines: &[Value], format: Format) -> Result<ControlFlow<()>> {
    let mut text = String::new();
    for line in lines {
        if format == Format::Json {
            text += &harmless_json(line);
            continue;
        }
        let level =
            Cell::new(format!("{:5}", plain(&line["level"]))).alarming(line["level"] == "ERROR");
        let said = harmless_lines(&plain(&line["text"]), "\n    ");
        let _ = writeln!(text, "{} {level} {said}", Cell::precise_time(&line["time"]));
    }
    output::print(&text)
}

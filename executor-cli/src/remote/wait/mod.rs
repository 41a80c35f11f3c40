//! Waiting for every shard of a fire, with a progress bar.

mod cluster;
mod local;

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};

pub(super) use self::cluster::ClusterFire;
pub(super) use self::local::LocalFire;
use crate::client::{Client, items, number};
use crate::failure::{Exit, Result};
use crate::output::{self, Column, Report, plain};

/// A quick job is seen to end at once, and a slow one costs the executor little.
const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
const BAR_STEPS: f64 = 1_000.0;

/// The runs that a trigger or a rerun made.
pub(super) trait Fire {
    const COLUMNS: &[Column];

    /// Reads how they stand, and says whether every shard has had its last word.
    async fn refresh(&mut self, client: &Client) -> Result<bool>;

    /// The latest attempt of each shard that has one.
    fn runs(&self) -> &[Value];

    /// How many shards are waited for.
    fn shards(&self) -> usize {
        self.runs().len()
    }
}

pub(super) async fn until_ended<F: Fire>(
    client: &Client,
    mut fire: F,
    limit: Option<Duration>,
) -> Result<Report> {
    let style = ProgressStyle::with_template("{elapsed_precise} {wide_bar} {percent:>3}% {msg}");
    let bar = ProgressBar::new(BAR_STEPS as u64).with_style(style.expect("the template is valid"));
    let watch = async {
        let mut pause = FIRST_PAUSE;
        while !fire.refresh(client).await? {
            show_progress(&bar, &fire);
            tokio::time::sleep(pause).await;
            pause = pause.mul_f32(1.25).min(LONGEST_PAUSE);
        }
        Ok(())
    };
    let waited: std::result::Result<Result<()>, _> =
        tokio::time::timeout(limit.unwrap_or(Duration::MAX), watch).await;
    bar.finish_and_clear();
    let exit = match waited {
        Ok(watched) => watched
            .map(|()| (fire.runs().iter().filter_map(ending)).fold(Exit::Success, Exit::or))?,
        Err(_) => {
            output::note("gave up waiting; the runs go on, and `executor cancel RUN` stops one");
            Exit::GaveUpWaiting
        }
    };
    let report = Report::new(json!({ "items": fire.runs() }), |page, reply| {
        page.table_or("No shard has started.", F::COLUMNS, items(reply));
        let has_failed = |run: &&Value| run["status"] == "failed" || run["status"] == "timed_out";
        if let Some(run) = items(reply).iter().find(has_failed) {
            let node = run["admin_url"].as_str().map(|url| format!(" --url {url}"));
            page.line(format!(
                "`executor logs {}{}` has its log.",
                run["id"],
                node.unwrap_or_default()
            ));
        }
    });
    Ok(report.exit(exit))
}

fn ending(run: &Value) -> Option<Exit> {
    Exit::of_run(&plain(&run["status"]))
}

fn show_progress(bar: &ProgressBar, fire: &impl Fire) {
    let share = |run: &Value| match (ending(run), number(&run["progress"]["total"])) {
        (Some(_), _) => 1.0,
        (None, 0) => 0.0,
        (None, total) => (number(&run["progress"]["done"]) as f64 / total as f64).min(1.0),
    };
    let (runs, shards) = (fire.runs(), fire.shards());
    let done: f64 = runs.iter().map(share).sum();
    let ended = runs.iter().filter_map(ending).count();
    let running = runs.iter().filter(|run| run["status"] == "running").count();
    bar.set_position((done / shards.max(1) as f64 * BAR_STEPS) as u64);
    bar.set_message(format!(
        "{ended} of {shards} shards ended, {running} running"
    ));
}

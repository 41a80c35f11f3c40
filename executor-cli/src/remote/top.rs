//! `top`.

use std::cmp::Reverse;
use std::num::NonZeroU64;
use std::time::Duration;

use console::{Key, Term, truncate_str};
use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::oneshot;

use super::{alerts, pools, status};
use crate::client::{Client, list, number, take_items};
use crate::failure::{Exit, Result};
use crate::output::{self, Cell, Column, Format, Page, harmless_json};

/// Each costs two requests a frame.
const POOLS_SHOWN: usize = 10;
const ALERTS_SHOWN: usize = 5;
const WINDOW: &str = "30s";
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);

const HOME: &str = "\x1b[H";
const CLEAR_REST_OF_LINE: &str = "\x1b[K";
const CLEAR_REST_OF_SCREEN: &str = "\x1b[J";

const POOLS: &[Column] = &[
    pools::NAME,
    pools::ACTIVE,
    pools::QUEUED,
    pools::OLDEST,
    ("OK/S", |pool| pools::rate(&latest(pool)["succeeded"])),
    ("OTHER/S", |pool| pools::rate(&latest(pool)["other"])),
    ("WAIT P99", |pool| Cell::seconds(&latest(pool)["wait_p99"])),
    ("RUN P99", |pool| Cell::seconds(&latest(pool)["run_p99"])),
    ("QUEUE, 30 S", queue_chart),
];

#[derive(clap::Args)]
pub(crate) struct Top {
    /// The time between frames
    #[arg(long, short, default_value = "2s", value_name = "DURATION", value_parser = executor_cron::parse_duration)]
    interval: Duration,
    /// Print this many frames one after another, and exit
    #[arg(long, short = 'n')]
    count: Option<NonZeroU64>,
}

impl Top {
    pub(super) async fn run(&self, client: &Client, format: Format) -> Result<Exit> {
        let first = read(client).await?;
        if format == Format::Text && self.count.is_none() && output::screen().is_some() {
            tokio::select! {
                Err(failure) = self.redraw(client, first) => return Err(failure),
                Ok(()) = quit_key() => return output::print("\n").map(|_| Exit::Success),
            }
        }
        let mut frame = first;
        for printed in 1.. {
            let text = match format {
                Format::Json => harmless_json(&frame),
                Format::Text => show(&frame, None) + "\n",
            };
            if output::print(&text)?.is_break() || self.count == NonZeroU64::new(printed) {
                break;
            }
            self.pause().await;
            frame = read(client).await?;
        }
        Ok(Exit::Success)
    }

    /// Draws over the screen until it is dropped. While the executor is away, the last frame stays.
    async fn redraw(&self, client: &Client, mut frame: Value) -> Result<()> {
        let mut trouble = None;
        loop {
            let (rows, columns) = output::screen().unwrap_or((24, 80));
            let mut text = String::from(HOME);
            for line in show(&frame, trouble.as_deref()).lines().take(rows - 1) {
                // A line that fills the last column would lose its last character to the clearing.
                text += &truncate_str(line, columns.max(2) - 1, "…");
                text.extend([CLEAR_REST_OF_LINE, "\n"]);
            }
            let _ = output::print(&(text + CLEAR_REST_OF_SCREEN + "q quits"))?;
            self.pause().await;
            match read(client).await {
                Ok(next) => (frame, trouble) = (next, None),
                Err(failure) => trouble = Some(failure.message),
            }
        }
    }

    async fn pause(&self) {
        tokio::time::sleep(self.interval.max(SHORTEST_INTERVAL)).await;
    }
}

/// The terminal is raw only while a key is awaited, so there is nothing to restore after one.
fn quit_key() -> oneshot::Receiver<()> {
    let (pressed, receiver) = oneshot::channel();
    std::thread::spawn(move || {
        while let Ok(key) = Term::stdout().read_key_raw() {
            if matches!(key, Key::Char('q' | 'Q') | Key::Escape | Key::CtrlC) {
                return pressed.send(()).unwrap_or(());
            }
        }
    });
    receiver
}

/// The overview, with the busiest `pools`, each with its `history`, and their `tasks`.
async fn read(client: &Client) -> Result<Value> {
    let mut frame = status::read_overview(client).await?;
    let mut pools = take_items(&mut client.get(&["pools"]).send().await?);
    frame["pool_count"] = pools.len().into();
    let load = |pool: &Value| {
        ["abandoned", "queue_depth", "active"].map(|key| number(&pool["stats"][key]))
    };
    // The busiest are chosen, and then keep their places.
    pools.sort_by_key(|pool| Reverse(load(pool)));
    pools.truncate(POOLS_SHOWN);
    pools.sort_by(|a, b| a["name"].as_str().cmp(&b["name"].as_str()));
    for pool in &mut pools {
        let history = pools::history(client, &output::plain(&pool["name"]), WINDOW).await?;
        pool["history"] = pools::points(&history).into();
    }
    frame["tasks"] = pools::tasks_of(client, pools::names_of_busy(&pools))
        .await?
        .into();
    frame["pools"] = pools.into();
    frame["read_at"] = Timestamp::now().to_string().into();
    Ok(frame)
}

fn show(frame: &Value, trouble: Option<&str>) -> String {
    let mut page = Page::new();
    if let Some(trouble) = trouble {
        page.alarm(format!(
            "Not updated since {}: {trouble}",
            Cell::time(&frame["read_at"])
        ));
    }
    status::show_state(&mut page, frame);
    let firing = list(&frame["alerts"]["items"]);
    let heading = format!("Firing alerts ({})", frame["alerts"]["total"]);
    page.section(
        heading,
        alerts::FIRING,
        &firing[..firing.len().min(ALERTS_SHOWN)],
    );
    page.section(
        format!("Pools ({})", frame["pool_count"]),
        POOLS,
        list(&frame["pools"]),
    );
    let tasks = list(&frame["tasks"]);
    page.section(format!("Tasks ({})", tasks.len()), pools::TASKS, tasks);
    page.into_text()
}

fn latest(pool: &Value) -> &Value {
    list(&pool["history"]).last().unwrap_or(&Value::Null)
}

fn queue_chart(pool: &Value) -> Cell {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let depths = || {
        list(&pool["history"])
            .iter()
            .map(|point| number(&point["queue_depth"]) as usize)
    };
    let deepest = depths().max().unwrap_or(0).max(1);
    let bar = |depth: usize| BARS[(depth * (BARS.len() - 1)).div_ceil(deepest)];
    Cell::new(String::from_iter(depths().map(bar)))
}

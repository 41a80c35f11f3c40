//! `pools` and `tasks`.

use serde_json::{Value, json};

use super::settings;
use crate::client::{Client, items, list, number, take_items};
use crate::failure::Result;
use crate::output::{Cell, Column, Page, Report, plain};

pub(super) const NAME: Column = ("POOL", |pool| Cell::of(&pool["name"]));
pub(super) const ACTIVE: Column = ("ACTIVE", |pool| {
    Cell::fraction(&pool["stats"]["active"], &pool["max_threads"])
        .alarming(number(&pool["stats"]["active"]) >= number(&pool["max_threads"]))
});
pub(super) const QUEUED: Column = ("QUEUED", |pool| {
    Cell::fraction(&pool["stats"]["queue_depth"], &pool["queue_capacity"])
});
pub(super) const OLDEST: Column = ("OLDEST", |pool| {
    Cell::seconds(&pool["stats"]["oldest_queued_seconds"])
});

const POOLS: &[Column] = &[
    NAME,
    ACTIVE,
    ("THREADS", |pool| Cell::of(&pool["stats"]["threads"])),
    ("CORE", |pool| Cell::of(&pool["core_threads"])),
    QUEUED,
    OLDEST,
    ("SUCCEEDED", |pool| outcomes(pool, &["succeeded"])),
    ("FAILED", |pool| outcomes(pool, &["failed", "panicked"])),
    ("TIMED OUT", |pool| {
        outcomes(pool, &["timed_out", "queue_timed_out"])
    }),
    ("REFUSED", |pool| outcomes(pool, &["rejected", "evicted"])),
    ("ABANDONED", |pool| {
        Cell::of(&pool["stats"]["abandoned"]).alarming(pool["stats"]["abandoned"] != 0)
    }),
];

const POOL_FACTS: &[Column] = &[
    ("Wait p50, p90, p99", |pool| {
        percentiles(&pool["stats"]["queue_wait_seconds"])
    }),
    ("Run p50, p90, p99", |pool| {
        percentiles(&pool["stats"]["run_seconds"])
    }),
    ("Advice", |pool| Cell::of(&pool["sizing"]["advice"])),
];

const HISTORY: &[Column] = &[
    ("TIME", |point| Cell::time(&point["time"])),
    ("ACTIVE", |point| {
        Cell::fraction(&point["active"], &point["max_threads"])
    }),
    ("QUEUED", |point| Cell::of(&point["queue_depth"])),
    ("OK/S", |point| rate(&point["succeeded"])),
    ("OTHER/S", |point| rate(&point["other"])),
    ("WAIT P99", |point| Cell::seconds(&point["wait_p99"])),
    ("RUN P99", |point| Cell::seconds(&point["run_p99"])),
];

pub(super) const TASKS: &[Column] = &[
    ("TASK", |task| Cell::fraction(&task["pool"], &task["id"])),
    ("STATE", task_state),
    ("AGE", |task| Cell::seconds(&task["age_seconds"])),
    ("NAME", |task| {
        Cell::of(if task["job"].is_null() {
            &task["name"]
        } else {
            &task["job"]
        })
    }),
    ("RUN", |task| Cell::of(&task["run"])),
    ("PROGRESS", |task| Cell::progress(&task["progress"])),
    ("ACTIVITY", |task| Cell::of(&task["activity"])),
    ("CHECKPOINT", |task| Cell::of(&task["checkpoint"])),
    ("SOURCE", |task| Cell::of(&task["origin"])),
];

#[derive(clap::Args)]
pub(crate) struct Pools {
    /// Show this pool, with its settings and whether more threads would help
    pool: Option<String>,
    /// Show its recent past instead, such as 5m or 1h
    #[arg(long, value_name = "DURATION", requires = "pool")]
    history: Option<String>,
}

#[derive(clap::Args)]
pub(crate) struct Tasks {
    /// Only this pool's
    pool: Option<String>,
    /// Only those that are abandoned, or far past their usual duration
    #[arg(long)]
    stuck: bool,
}

impl Pools {
    pub(super) async fn ask(&self, client: &Client) -> Result<Report> {
        Ok(match (&self.pool, &self.history) {
            (None, _) => Report::new(client.get(&["pools"]).send().await?, |page, reply| {
                page.table(POOLS, items(reply));
            }),
            (Some(pool), None) => {
                Report::new(client.get(&["pools", pool]).send().await?, show_pool)
            }
            (Some(pool), Some(window)) => {
                Report::new(history(client, pool, window).await?, |page, history| {
                    page.table_or("It has only just started.", HISTORY, &points(history));
                })
            }
        })
    }
}

impl Tasks {
    pub(super) async fn ask(&self, client: &Client) -> Result<Report> {
        let mut tasks = match &self.pool {
            Some(pool) => tasks_of(client, [&**pool]).await?,
            None => {
                let pools = client.get(&["pools"]).send().await?;
                tasks_of(client, names_of_busy(items(&pools))).await?
            }
        };
        tasks.retain(|task| !self.stuck || task["stuck"] == true);
        let none = if self.stuck {
            "No task is stuck."
        } else {
            "No task is running."
        };
        Ok(Report::new(json!({ "items": tasks }), |page, reply| {
            page.table_or(none, TASKS, items(reply));
        }))
    }
}

pub(super) fn names_of_busy(pools: &[Value]) -> impl Iterator<Item = &str> {
    let is_busy = |pool: &&Value| pool["stats"]["active"] != 0 || pool["stats"]["abandoned"] != 0;
    pools
        .iter()
        .filter(is_busy)
        .filter_map(|pool| pool["name"].as_str())
}

/// Each with its `pool`: the stuck ones, and then the oldest first.
pub(super) async fn tasks_of(
    client: &Client,
    pools: impl IntoIterator<Item = &str>,
) -> Result<Vec<Value>> {
    let mut tasks = Vec::new();
    for pool in pools {
        for mut task in take_items(&mut client.get(&["pools", pool, "tasks"]).send().await?) {
            task["pool"] = pool.into();
            tasks.push(task);
        }
    }
    let age = |task: &Value| task["age_seconds"].as_f64().unwrap_or(0.0);
    tasks.sort_by(|a, b| age(b).total_cmp(&age(a)));
    tasks.sort_by_key(|task| task["stuck"] != true);
    Ok(tasks)
}

pub(super) async fn history(client: &Client, pool: &str, window: &str) -> Result<Value> {
    let request = client.get(&["pools", pool, "history"]);
    request.query("window", Some(window)).send().await
}

/// A history's columns as rows, oldest first.
pub(super) fn points(history: &Value) -> Vec<Value> {
    let point = |(at, time): (usize, &Value)| {
        let per_second = |succeeded: bool| {
            let columns = list(&history["outcomes"]).iter();
            let wanted = columns.filter(|column| (column["outcome"] == "succeeded") == succeeded);
            wanted.fold(0.0, |sum, column| {
                sum + column["per_second"][at].as_f64().unwrap_or(0.0)
            })
        };
        let time = time
            .as_f64()
            .and_then(|time| jiff::Timestamp::from_second(time as i64).ok());
        json!({
            "time": time.map(|time| time.to_string()),
            "active": history["active"][at],
            "max_threads": history["max_threads"][at],
            "queue_depth": history["queue_depth"][at],
            "succeeded": per_second(true),
            "other": per_second(false),
            "wait_p99": history["queue_wait_seconds"]["p99"][at],
            "run_p99": history["run_seconds"]["p99"][at],
        })
    };
    list(&history["time"])
        .iter()
        .enumerate()
        .map(point)
        .collect()
}

pub(super) fn rate(per_second: &Value) -> Cell {
    Cell::new(match per_second.as_f64() {
        None => String::new(),
        Some(rate @ ..100.0) => format!("{rate:.1}"),
        Some(rate) => format!("{rate:.0}"),
    })
}

fn show_pool(page: &mut Page, pool: &Value) {
    page.table(POOLS, std::slice::from_ref(pool));
    page.gap();
    page.facts(POOL_FACTS, pool);
    page.gap();
    settings::show(page, pool);
}

fn outcomes(pool: &Value, outcomes: &[&str]) -> Cell {
    let counts = outcomes
        .iter()
        .map(|outcome| number(&pool["stats"]["outcomes"][outcome]));
    Cell::new(counts.sum::<u64>().to_string())
}

fn percentiles(times: &Value) -> Cell {
    Cell::new(
        ["p50", "p90", "p99"]
            .map(|key| Cell::seconds(&times[key]).to_string())
            .join(", "),
    )
}

fn task_state(task: &Value) -> Cell {
    match plain(&task["interrupted"]) {
        _ if task["abandoned"] == true => Cell::state("abandoned"),
        _ if task["stuck"] == true => Cell::state("stuck"),
        reason if reason.is_empty() => Cell::state("running"),
        reason => Cell::state(reason),
    }
}

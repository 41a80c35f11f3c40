//! A job's sub-tasks through `ctx.spawn`, beside tokio's `JoinSet::spawn_blocking`.

use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use executor_runtime::{JobContext, TestRun};
use tokio::task::JoinSet;

use crate::pools::{Ours, TimedPool, Tokio};
use crate::report::verdict;
use crate::workload::nanos_each;
use crate::{duel, tally};

const SUBTASKS: u64 = 100_000;
const WORKERS: usize = 2;
const TARGET: f64 = 2.0;

pub(crate) fn measure(rounds: u16, capacity: usize) -> Result<String> {
    let [ours, tokio] = duel::medians(rounds, &|| ours(capacity), &tokio)?;
    let ratio = tokio / ours;
    Ok(format!(
        "| Nanoseconds per sub-task | ctx.spawn | JoinSet::spawn_blocking | Ratio | Target | Met |\n\
         |---|--:|--:|--:|---|---|\n\
         | fan-out of {SUBTASKS} | {ours:.0} | {tokio:.0} | {ratio:.2}x | {TARGET}x | {} |\n",
        verdict(ratio >= TARGET)
    ))
}

/// The whole run is timed, from setting up its dispatcher to its final status.
fn ours(capacity: usize) -> Result<f64> {
    let ours = Ours::start(WORKERS, capacity)?;
    let pool = &ours.0;
    timed(|subtasks| {
        let name = pool.name().to_owned();
        let handler = move |ctx: JobContext| -> Result<()> {
            for number in 1..=subtasks {
                ctx.spawn(&name, move || tally::add(number))?;
            }
            Ok(())
        };
        let report = TestRun::new(handler).pool(pool.clone()).run()?;
        let result = report.result().map_err(|message| anyhow!("{message}"));
        result.map(drop)
    })
}

fn tokio() -> Result<f64> {
    let Tokio(runtime) = Tokio::start(WORKERS, 0)?;
    timed(|subtasks| {
        runtime.block_on(async {
            let mut set = JoinSet::new();
            for number in 1..=subtasks {
                set.spawn_blocking(move || tally::add(number));
            }
            while let Some(result) = set.join_next().await {
                result?;
            }
            Ok(())
        })
    })
}

fn timed(fan_out: impl Fn(u64) -> Result<()>) -> Result<f64> {
    fan_out(SUBTASKS / 5)?;
    let goal = tally::total() + tally::expected(SUBTASKS);
    let start = Instant::now();
    fan_out(SUBTASKS)?;
    let each = nanos_each(start, SUBTASKS);
    ensure!(tally::total() == goal, "it ended before its sub-tasks had");
    Ok(each)
}

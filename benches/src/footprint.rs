//! What the pool costs when it does nothing, and when it only refuses.

use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use executor_runtime::Pool;
use rustix::time::{ClockId, clock_gettime};

use crate::pools::{Ours, TimedPool};
use crate::workload::nanos_each;

const REFUSALS: u64 = 10_000_000;

pub(crate) fn measure() -> Result<String> {
    Ok(format!("{}\n{}\n", idle_cpu()?, refusals()?))
}

fn idle_cpu() -> Result<String> {
    let pool = Ours::start(64, 10_000)?;
    // With time-outs, so that the watchdog has started too.
    pool.sum_with_deadlines(0..1_000);
    thread::sleep(Duration::from_millis(100));
    let before = process_cpu()?;
    thread::sleep(Duration::from_secs(1));
    let used = (process_cpu()? - before).as_micros();
    Ok(format!(
        "- With 64 idle workers, alert rules and a snapshot of the statistics, the process used {used} µs of CPU in one second."
    ))
}

fn refusals() -> Result<String> {
    let pool = Pool::builder("full")
        .max_threads(1)
        .queue_capacity(1)
        .build()?;
    let (_keep_blocked, blocked) = mpsc::channel::<()>();
    let (started, has_started) = mpsc::channel();
    pool.execute(move || {
        let _ = started.send(());
        let _ = blocked.recv();
    })?;
    has_started.recv()?;
    pool.execute(|| ())?;

    let before = resident_kib()?;
    let start = Instant::now();
    for number in 0..REFUSALS {
        let refused = pool.submit(move || number).is_err();
        ensure!(refused, "a full pool took a task");
    }
    let each = nanos_each(start, REFUSALS);
    let after = resident_kib()?;
    Ok(format!(
        "- Resident memory was {before} KiB before ten million refusals ({each:.0} ns each) and {after} KiB after."
    ))
}

fn process_cpu() -> Result<Duration> {
    Ok(clock_gettime(ClockId::ProcessCPUTime).try_into()?)
}

fn resident_kib() -> Result<usize> {
    let statm = fs::read_to_string("/proc/self/statm").context("measuring memory needs Linux")?;
    let pages = statm.split(' ').nth(1).context("no resident size")?;
    Ok(pages.parse::<usize>()? * rustix::param::page_size() / 1024)
}

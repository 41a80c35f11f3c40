//! How long after its deadline a blocked task's handle resolves.

use std::io::{self, Read};
use std::net::TcpListener;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use executor_runtime::{Pool, interrupt};

use crate::report::verdict;
use crate::workload::quantile;

const TIMEOUT: Duration = Duration::from_millis(5);
const SAMPLES: usize = 300;
const TARGET_MILLIS: f64 = 10.0;

pub(crate) fn measure() -> Result<String> {
    let pool = Pool::builder("stopping").build()?;
    let server = TcpListener::bind("127.0.0.1:0")?;
    let (mut asleep, mut reading) = (Vec::new(), Vec::new());
    for _ in 0..SAMPLES {
        asleep.push(millis_late(&pool, || Ok(interrupt::sleep(Duration::MAX)?))?);
        let mut stream = interrupt::connect(server.local_addr()?)?;
        let _never_answers = server.accept()?;
        reading.push(millis_late(&pool, move || stream.read_exact(&mut [0]))?);
    }
    Ok(format!(
        "| Deadline to handle resolved | p50 ms | p99 ms | Target | Met |\n|---|--:|--:|---|---|\n{}{}",
        row("sleep", asleep),
        row("blocked socket", reading),
    ))
}

/// The deadline is counted from the submission, so the figure includes waking a worker.
fn millis_late(
    pool: &Pool,
    block: impl FnOnce() -> io::Result<()> + Send + 'static,
) -> Result<f64> {
    let deadline = Instant::now() + TIMEOUT;
    let result = pool.task().timeout(TIMEOUT).submit(block)?.join();
    let late = deadline.elapsed();
    let stopped = result.is_err_and(|error| error.is_timeout() && !error.is_abandoned());
    ensure!(stopped, "a time-out did not release its task");
    Ok(late.as_secs_f64() * 1e3)
}

fn row(name: &str, mut samples: Vec<f64>) -> String {
    let [p50, p99] = [0.5, 0.99].map(|q| quantile(&mut samples, q));
    let met = verdict(p99 < TARGET_MILLIS);
    format!("| {name} | {p50:.2} | {p99:.2} | p99 under {TARGET_MILLIS} ms | {met} |\n")
}

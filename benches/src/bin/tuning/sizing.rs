//! One load on a real pool, at fixed sizes and then sizing itself from the smallest.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{hint, thread};

use anyhow::Result;
use clap::ValueEnum;
use executor_runtime::pool::Outcome;
use executor_runtime::{Config, Executor};
use tokio::time::sleep;

const FIXED_SIZES: [usize; 9] = [1, 2, 4, 8, 16, 24, 32, 64, 128];
const FIXED_FOR: Duration = Duration::from_secs(2);
/// The search and then the settled pool are each measured for this long.
const AUTOMATIC_FOR: Duration = Duration::from_secs(45);
const DATABASE_SLOTS: f64 = 24.0;

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Load {
    /// Computes for about a millisecond
    Cpu,
    /// Waits for 10 ms
    Io,
    /// Waits for 10 ms in a database that serves 24 at once and thrashes beyond
    Database,
}

impl Load {
    fn work(self, callers: &AtomicUsize) {
        let excess = ((callers.fetch_add(1, Relaxed) + 1) as f64 / DATABASE_SLOTS).max(1.0);
        let wait = Duration::from_millis(10);
        match self {
            Self::Cpu => (0..1_500_000_u64).for_each(|step| _ = hint::black_box(step)),
            Self::Io => thread::sleep(wait),
            Self::Database => {
                thread::sleep(wait.mul_f64(excess * (1.0 + (excess - 1.0).powf(1.5) / 2.0)))
            }
        }
        callers.fetch_sub(1, Relaxed);
    }
}

pub(crate) async fn measure(load: Load) -> Result<()> {
    println!("| Threads | Tasks a second | Of the best fixed size |\n|---|--:|--:|");
    let mut best = 0.0_f64;
    for size in FIXED_SIZES {
        let rates = run(
            load,
            &format!("max_threads = {size}"),
            &[FIXED_FOR / 8, FIXED_FOR],
        )
        .await?;
        println!("| {size} | {:.0} | |", rates[1].0);
        best = best.max(rates[1].0);
    }
    let settings = "max_threads = 1\nauto_size = { min = 1, max = 128 }";
    let rates = run(load, settings, &[AUTOMATIC_FOR; 2]).await?;
    for (phase, (rate, size)) in ["Searching", "Settled"].into_iter().zip(rates) {
        println!(
            "| {phase}, ending at {size} | {rate:.0} | {:.1} % |",
            100.0 * rate / best
        );
    }
    Ok(())
}

/// Keeps the queue full, and gives each period's throughput and final size.
async fn run(load: Load, settings: &str, periods: &[Duration]) -> Result<Vec<(f64, usize)>> {
    let mut config = Config::from_toml(&format!(
        "[pools.default]\nqueue_capacity = 5000\n{settings}"
    ))?;
    (config.admin.listen, config.store.in_memory) = (None, true);
    let executor = Executor::builder(&config).start().await?;
    let (pool, callers) = (executor.pool("default")?, Arc::new(AtomicUsize::new(0)));
    let done = || pool.stats().count(Outcome::Succeeded);
    let mut rates = Vec::new();
    for &period in periods {
        let (began, before) = (Instant::now(), done());
        while began.elapsed() < period {
            for _ in pool.stats().queue_depth..4_000 {
                let callers = Arc::clone(&callers);
                pool.execute(move || load.work(&callers))?;
            }
            sleep(Duration::from_millis(50)).await;
        }
        let rate = (done() - before) as f64 / began.elapsed().as_secs_f64();
        rates.push((rate, pool.settings().max_threads));
    }
    pool.shutdown_now();
    executor.stop().await?;
    Ok(rates)
}

//! Measures the CPU time of the thread that evaluates the alert rules. It needs Linux.

#[path = "../thread_cpu.rs"]
mod thread_cpu;

use std::thread;
use std::time::{Duration, SystemTime};

use anyhow::{Result, anyhow, ensure};
use executor_runtime::{Config, Executor, Job, Pool, Trigger};

use self::thread_cpu::thread_cpu;

const POOLS: usize = 1_000;
const JOBS: usize = 100_000;
/// The default rules look at every job's fire time once in this long.
const SWEEP: Duration = Duration::from_secs(15);

fn main() -> Result<()> {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_all().build()?.block_on(measure())
}

async fn measure() -> Result<()> {
    println!("| Watched | Share of one CPU |\n|---|--:|");
    let small = start(1, 1).await?;
    report("One idle pool and one job", SWEEP / 5)?;
    small.stop().await?;

    let large = start(POOLS, JOBS).await?;
    report(
        &format!("{POOLS} idle pools and {JOBS} scheduled jobs"),
        SWEEP,
    )?;
    let triggers = (0..JOBS).map(|job| Trigger::new(format!("job-{job}")));
    for fire in large.dispatcher().dispatch_all(triggers).await {
        fire?.wait().await;
    }
    report("The same, after every job has failed", SWEEP)?;
    ensure!(
        !large.dispatcher().alerts().firing().is_empty(),
        "no alert fires"
    );
    Ok(large.stop().await?)
}

async fn start(pools: usize, jobs: usize) -> Result<Executor> {
    let mut config = Config::default();
    (config.admin.listen, config.store.in_memory) = (None, true);
    let mut builder = Executor::builder(&config);
    for pool in 1..pools {
        builder = builder.pool(Pool::builder(format!("pool-{pool}")).build()?);
    }
    let names = (0..jobs).map(|job| format!("job-{job}"));
    for name in names.clone() {
        builder = builder.job(Job::new(name, || Err::<(), _>(anyhow!("no such ledger"))));
    }
    let executor = builder.start().await?;
    let tomorrow = SystemTime::now() + Duration::from_hours(24);
    names.for_each(|name| executor.dispatcher().set_next_fire(&name, Some(tomorrow)));
    Ok(executor)
}

fn report(what: &str, window: Duration) -> Result<()> {
    // The first pass over something new does more.
    thread::sleep(Duration::from_secs(1));
    let before = thread_cpu("alert-rules")?;
    thread::sleep(window);
    let share = (thread_cpu("alert-rules")? - before).div_duration_f64(window);
    println!("| {what} | {:.3} % |", share * 100.0);
    Ok(())
}

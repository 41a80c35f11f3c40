//! An executor whose file has many pools and scheduled jobs.

use std::fmt::Write;
use std::time::{Duration, Instant};
use std::{fs, hint};

use anyhow::{Context, Result, ensure};
use executor_runtime::{Config, Executor, Job, net};
use metrics_exporter_prometheus::PrometheusBuilder;
use tokio::time::sleep;

use crate::thread_cpu::thread_cpu;

const ROUNDS: usize = 7;
const TUNER: &str = "executor-tuning";
const IDLE: Duration = Duration::from_secs(3);

/// `one` is the last job's number of shards, and `all` is a number in every section.
fn file(pools: usize, jobs: usize, one: u32, all: usize) -> Result<String> {
    let mut text = "admin.listen = 0\n".to_owned();
    for pool in 0..pools {
        writeln!(text, "[pools.pool-{pool}]\nmax_threads = {}", 8 + all)?;
    }
    for job in 0..jobs {
        let (pool, shards) = (job % pools, if job == jobs - 1 { one } else { 1 });
        writeln!(
            text,
            "[jobs.job-{job}]\nhandler = 'work'\npool = 'pool-{pool}'\nshards = {shards}\n\
             cron = '{} {all} 3 1 1 ?'",
            job % 60
        )?;
    }
    Ok(text)
}

pub(crate) async fn measure(pools: usize, jobs: usize) -> Result<()> {
    let home = tempfile::tempdir()?;
    let (path, draft) = (home.path().join("executor.toml"), home.path().join("draft"));
    fs::write(&path, file(pools, jobs, 1, 0)?)?;
    println!("| {pools} pools and {jobs} jobs | Time |\n|---|--:|");
    let began = Instant::now();
    let config = Config::load(&path)?;
    row("Loading the file", began.elapsed());
    let began = Instant::now();
    let builder = Executor::builder(&config).job(Job::new("work", || {}));
    let backend = scheduler_client::from_config(&config)?;
    let executor = builder.backend(backend).start().await?;
    row("Starting", began.elapsed());

    sleep(Duration::from_secs(1)).await;
    let before = thread_cpu(TUNER)?;
    sleep(IDLE).await;
    row(
        "Watching for changes, CPU a second",
        (thread_cpu(TUNER)? - before).div_f64(IDLE.as_secs_f64()),
    );
    scrape(&executor).await?;

    let last = format!("job-{}", jobs - 1);
    for (what, shards, all) in [
        ("the first", 2, 0),
        ("one job", 3, 0),
        ("every section", 4, 1),
    ] {
        fs::write(&draft, file(pools, jobs, shards, all)?)?;
        let (before, began) = (thread_cpu(TUNER)?, Instant::now());
        fs::rename(&draft, &path)?;
        while executor.dispatcher().job(&last)?.settings.shards != shards {
            ensure!(began.elapsed().as_secs() < 60, "the file was not reloaded");
            sleep(Duration::from_millis(5)).await;
        }
        // This waits for the lock that the reload holds.
        get(&executor, "api/v1/config").await?;
        row(
            &format!("Reloading, CPU: {what}"),
            thread_cpu(TUNER)? - before,
        );
    }
    Ok(executor.stop().await?)
}

/// The peer gets the same series once, and only its rendering is timed.
async fn scrape(executor: &Executor) -> Result<()> {
    let (metrics, peer) = (
        executor.metrics(),
        PrometheusBuilder::new().build_recorder(),
    );
    metrics.record(&peer).await;
    let (mut times, mut bytes) = ([const { Vec::new() }; 3], 0);
    for _ in 0..ROUNDS {
        let began = Instant::now();
        bytes = get(executor, "metrics").await?;
        times[0].push(began.elapsed());
        let began = Instant::now();
        hint::black_box(metrics.render().await);
        times[1].push(began.elapsed());
        let began = Instant::now();
        hint::black_box(peer.handle().render());
        times[2].push(began.elapsed());
    }
    let over_http = format!("GET /metrics, {:.1} MB", bytes as f64 / 1e6);
    let names = [
        &over_http,
        "Rendering it",
        "metrics-exporter-prometheus rendering it",
    ];
    for (what, mut times) in names.into_iter().zip(times) {
        times.sort();
        row(what, times[ROUNDS / 2]);
    }
    Ok(())
}

/// The length of the reply.
async fn get(executor: &Executor, path: &str) -> Result<usize> {
    let address = executor.admin_address().context("no admin port")?;
    let url = net::parse_url(&format!("http://{address}/{path}"))?;
    let reply = net::client_for(&url).build()?.get(url).send().await?;
    let (mut reply, mut bytes) = (reply.error_for_status()?, 0);
    while let Some(piece) = reply.chunk().await? {
        bytes += piece.len();
    }
    Ok(bytes)
}

fn row(what: &str, time: Duration) {
    println!("| {what} | {:.1} ms |", time.as_secs_f64() * 1e3);
}

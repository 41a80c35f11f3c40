//! Times what a run costs besides its handler, on a thread and in a process, writing and following its log, and
//! a drain and restart with many queued. The store is on disk.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use executor_runtime::job::{Fire, Isolation, kinds};
use executor_runtime::{Config, Executor, Job, JobContext, Overlap, RunStatus, is_job_process};

const ROUNDS: usize = 5;
const LINE: &str = "settled invoice 2027-0001234 of customer 98765 for 1,234.56 EUR, line";
const FOLLOWED_LINES: usize = 500;
const FOLLOWED_PAUSE: Duration = Duration::from_millis(2);
/// With this argument the program exits at once.
const NOTHING: &str = "nothing";

fn main() -> Result<()> {
    if std::env::args().any(|argument| argument == NOTHING) {
        return Ok(());
    }
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(async {
        if is_job_process() {
            start(Path::new("unused")).await?;
        }
        let dir = tempfile::tempdir()?;
        let executor = start(dir.path()).await?;
        compare_dispatch(&executor).await?;
        compare_processes(&executor).await?;
        compare_writing(&executor, dir.path()).await?;
        compare_following(&executor).await?;
        executor.stop().await?;
        time_restarts().await
    })
}

async fn start(dir: &Path) -> Result<Executor> {
    let mut config = Config::from_toml("admin.listen = '127.0.0.1:0'")?;
    config.data_dir = dir.to_owned();
    let write = |ctx: JobContext| {
        let lines = ctx.params().parse::<usize>();
        lines.map(|lines| (0..lines).for_each(|line| ctx.log(format_args!("{LINE} {line}"))))
    };
    let jobs = [
        Job::new("sync", || ()),
        Job::new("async", async || tokio::task::yield_now().await),
        Job::new("isolated", || ()).isolation(Isolation::Process),
        Job::command("true", kinds::Command::new("true")),
        Job::new("write", write),
        Job::new("drip", |ctx: JobContext| drip(|| ctx.log(LINE))),
    ];
    let add = |builder: executor_runtime::ExecutorBuilder, job: Job| {
        builder.job(job.overlap(Overlap::Allow))
    };
    Ok((jobs
        .into_iter()
        .fold(Executor::builder(&config).allow_process_isolation(), add)
        .start())
    .await?)
}

async fn compare_dispatch(executor: &Executor) -> Result<()> {
    println!(
        "| Runs | At a time | Sync handler | Async handler | `spawn_blocking` |\n|--:|--:|--:|--:|--:|"
    );
    for (runs, at_a_time) in [(1_000, 1), (1_000, 500), (50_000, 500)] {
        let ours = async |job| {
            let trigger = async || Ok(executor.trigger(job).await?);
            in_waves(runs, at_a_time, trigger, async |fire| succeeds(&fire).await).await
        };
        let spawn = async || Ok(tokio::task::spawn_blocking(|| ()));
        let [sync, not_sync, tokio] = medians(async || {
            Ok([
                ours("sync").await?,
                ours("async").await?,
                in_waves(runs, at_a_time, spawn, async |task| Ok(task.await?)).await?,
            ])
        })
        .await?
        .map(|nanos| nanos / 1e3 / runs as f64);
        println!("| {runs} | {at_a_time} | {sync:.1} µs | {not_sync:.1} µs | {tokio:.1} µs |");
    }
    Ok(())
}

async fn compare_processes(executor: &Executor) -> Result<()> {
    const RUNS: usize = 50;
    println!(
        "\n| The service holds | Isolated handler | The program alone | Command job | `true` alone |\n|--:|--:|--:|--:|--:|"
    );
    let program = std::env::current_exe()?;
    for megabytes in [0, 200, 2_000] {
        let _held = std::hint::black_box(vec![1_u8; megabytes * 1_000_000]);
        let ours = async |job| {
            let trigger = async || Ok(executor.trigger(job).await?);
            in_waves(RUNS, 1, trigger, async |fire| succeeds(&fire).await).await
        };
        let bare = async |program: &Path| {
            let run = async || Ok(Command::new(program).arg(NOTHING).output()?);
            in_waves(RUNS, 1, run, async |_| Ok(())).await
        };
        let cells = medians(async || {
            Ok([
                ours("isolated").await?,
                bare(&program).await?,
                ours("true").await?,
                bare(Path::new("true")).await?,
            ])
        });
        let cells = (cells.await?).map(|nanos| format!("{:.2} ms", nanos / 1e6 / RUNS as f64));
        println!("| {megabytes} MB | {} |", cells.join(" | "));
    }
    Ok(())
}

async fn in_waves<T>(
    count: usize,
    at_a_time: usize,
    begin: impl AsyncFn() -> Result<T>,
    wait: impl AsyncFn(T) -> Result<()>,
) -> Result<Duration> {
    let (began, mut wave) = (Instant::now(), Vec::new());
    for _ in 0..count / at_a_time {
        for _ in 0..at_a_time {
            wave.push(begin().await?);
        }
        for one in wave.drain(..) {
            wait(one).await?;
        }
    }
    Ok(began.elapsed())
}

async fn compare_writing(executor: &Executor, dir: &Path) -> Result<()> {
    println!(
        "\n| Lines | `ctx.log` | While followed | A file | A buffered file |\n|--:|--:|--:|--:|--:|"
    );
    for lines in [100, 10_000, 300_000] {
        let ours = async |is_followed| {
            // The store writes a quiet executor's lines one by one, which is the dearer way.
            tokio::time::sleep(Duration::from_millis(250)).await;
            let (began, params) = (Instant::now(), lines.to_string());
            let fire = executor
                .dispatcher()
                .trigger("write", Some(&params))
                .await?;
            if is_followed {
                follow(executor, &fire, |_| ()).await?;
            }
            succeeds(&fire).await.map(|()| began.elapsed())
        };
        let in_file = |is_buffered: bool| {
            let began = Instant::now();
            let file = tempfile::tempfile_in(dir)?;
            let mut file: BufWriter<File> = BufWriter::new(file);
            for line in 0..lines {
                let millis = SystemTime::UNIX_EPOCH.elapsed()?.as_millis();
                writeln!(file, "{millis} INFO {LINE} {line}")?;
                if !is_buffered {
                    file.flush()?;
                }
            }
            file.flush()?;
            anyhow::Ok(began.elapsed())
        };
        let cells = medians(async || {
            Ok([
                ours(false).await?,
                ours(true).await?,
                in_file(false)?,
                in_file(true)?,
            ])
        });
        let cells = (cells.await?).map(|nanos| format!("{:.0} ns", nanos / f64::from(lines)));
        println!("| {lines} | {} |", cells.join(" | "));
    }
    Ok(())
}

async fn compare_following(executor: &Executor) -> Result<()> {
    let ours = async || {
        let (fire, mut delays) = (executor.trigger("drip").await?, Vec::new());
        follow(executor, &fire, |written| delays.extend(written.elapsed())).await?;
        anyhow::Ok(median(delays))
    };
    let channel = async || {
        let ((send, mut sent), mut delays) = (tokio::sync::mpsc::unbounded_channel(), Vec::new());
        std::thread::spawn(move || drip(|| _ = send.send(SystemTime::now())));
        while let Some(written) = sent.recv().await {
            delays.extend(written.elapsed());
        }
        median(delays)
    };
    let delays = medians(async || Ok([ours().await?, channel().await])).await?;
    let [ours, channel] = delays.map(|nanos| nanos / 1e3);
    println!(
        "\nA line reaches its follower in {ours:.0} µs, and a tokio channel's message in {channel:.0} µs."
    );
    Ok(())
}

/// One thread is kept busy until the drain, so every other run is handed back and then taken up again.
async fn time_restarts() -> Result<()> {
    println!("\n| Queued runs | Drain | Next start |\n|--:|--:|--:|");
    for runs in [100, 10_000, 100_000] {
        let dir = tempfile::tempdir()?;
        let mut config = Config::from_toml("admin.listen = 'off'\npools.default.max_threads = 1")?;
        config.data_dir = dir.path().to_owned();
        let hold = |ctx: JobContext| {
            while !ctx.is_draining() {
                std::thread::sleep(Duration::from_millis(1));
            }
        };
        let job = Job::new("hold", hold).shards(100).overlap(Overlap::Allow);
        let start = || Executor::builder(&config).job(job.clone()).start();
        let executor = start().await?;
        for _ in 0..runs / 100 {
            executor.trigger("hold").await?;
        }
        let began = Instant::now();
        executor.stop().await?;
        let (drain, began) = (began.elapsed(), Instant::now());
        let executor = start().await?;
        println!("| {runs} | {drain:.1?} | {:.1?} |", began.elapsed());
        let taken_up = executor.dispatcher().unended_runs();
        ensure!(taken_up >= runs - 1, "{taken_up} runs were taken up");
        executor.stop().await?;
    }
    Ok(())
}

fn drip(write: impl Fn()) {
    for _ in 0..FOLLOWED_LINES {
        std::thread::sleep(FOLLOWED_PAUSE);
        write();
    }
}

/// Reads a log to its end, and tells `seen` when each line was written.
async fn follow(executor: &Executor, fire: &Fire, mut seen: impl FnMut(SystemTime)) -> Result<()> {
    let (run, mut from) = (fire.runs()[0].id(), Some(0));
    while let Some(line) = from {
        let page = executor.dispatcher().follow_log(run, line, 1_000).await;
        let page = page.context("the run is gone")?;
        page.lines.iter().for_each(|line| seen(line.time));
        from = (!page.ended).then_some(page.next);
    }
    Ok(())
}

async fn succeeds(fire: &Fire) -> Result<()> {
    let run = fire.runs()[0].wait().await;
    ensure!(run.status == RunStatus::Succeeded, "{}", run.message);
    Ok(())
}

/// Each contender's median in nanoseconds, over rounds that time each of them once.
async fn medians<const N: usize>(
    round: impl AsyncFn() -> Result<[Duration; N]>,
) -> Result<[f64; N]> {
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        rounds.push(round().await?);
    }
    let of = |at: usize| median(rounds.iter().map(|round| round[at]).collect());
    Ok(std::array::from_fn(|at| of(at).as_nanos() as f64))
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort_unstable();
    times[times.len() / 2]
}

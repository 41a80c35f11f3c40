//! Times the store: writing runs, listing them at two sizes, and what it adds to start-up and idle memory.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use executor_runtime::job::RunQuery;
use executor_runtime::{Config, Executor, Job, JobContext, Overlap, RunStatus, Trigger};
use rustix::time::{ClockId, clock_gettime};

const FEW_RUNS: u64 = 1_000;
const BUSY_JOBS: u64 = 5;
/// Whatever a store's size, so many of its runs are of the rare job and so many fail, evenly spread.
const RARE_RUNS: u64 = 125;
const IN_FLIGHT: u64 = 64;
const SAMPLES: usize = 301;

#[derive(Parser)]
struct Arguments {
    /// How many runs the larger store gets.
    #[arg(long, default_value_t = 1_000_000)]
    runs: u64,
    /// Only starts on this directory, or in memory if it is `-`, and prints the time and memory taken.
    #[arg(long, hide = true)]
    idle_in: Option<PathBuf>,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    match arguments.idle_in {
        Some(dir) => runtime.block_on(idle(&dir)),
        None => runtime.block_on(measure(arguments.runs)),
    }
}

async fn measure(runs: u64) -> Result<()> {
    let (few_dir, many_dir) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let many = start(many_dir.path()).await?;
    let (began, cpu_before) = (Instant::now(), process_cpu()?);
    fill(&many, runs).await?;
    println!(
        "{runs} runs: {:.0} a second, {:.1} µs of CPU each, peak RSS {:.1} MB\n",
        runs as f64 / began.elapsed().as_secs_f64(),
        (process_cpu()? - cpu_before).as_secs_f64() * 1e6 / runs as f64,
        memory_mb("VmHWM")?,
    );
    let few = start(few_dir.path()).await?;
    fill(&few, FEW_RUNS).await?;
    // Lets the last merge end.
    tokio::time::sleep(Duration::from_secs(8)).await;
    compare_lists([&few, &many])?;
    few.stop().await?;
    many.stop().await?;

    println!("\n| Store | Start-up | Idle RSS |\n|---|---|---|");
    let empty = tempfile::tempdir()?;
    for (name, dir) in [
        ("In memory", Path::new("-")),
        ("Empty", empty.path()),
        ("Few runs", few_dir.path()),
        ("Many runs", many_dir.path()),
    ] {
        let mut samples = (0..5)
            .map(|_| idle_in_child(dir))
            .collect::<Result<Vec<_>>>()?;
        samples.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (millis, rss) = samples[2];
        println!("| {name} | {millis:.1} ms | {rss:.1} MB |");
    }
    Ok(())
}

async fn start(dir: &Path) -> Result<Executor> {
    let mut config = Config::from_toml("admin.listen = '127.0.0.1:0'")?;
    config.data_dir = dir.to_owned();
    config.store.in_memory = dir == Path::new("-");
    let handler = |ctx: JobContext| {
        ctx.log("nothing to do");
        ctx.params().is_empty().then_some(()).ok_or("asked to fail")
    };
    let names = (0..BUSY_JOBS).map(|number| format!("busy-{number}"));
    let jobs =
        (names.chain(["rare".into()])).map(|name| Job::new(name, handler).overlap(Overlap::Allow));
    let builder = jobs.fold(Executor::builder(&config), |builder, job| builder.job(job));
    Ok(builder.start().await?)
}

/// Each run has an idempotency key and a log line, and its result is read and acknowledged.
async fn fill(executor: &Executor, runs: u64) -> Result<()> {
    let (dispatcher, spacing) = (executor.dispatcher(), (runs / RARE_RUNS).max(2));
    let (mut results, mut ended) = (dispatcher.results(), 0);
    for number in 0..=runs {
        while number - ended > if number < runs { IN_FLIGHT } else { 0 } {
            let batch = results.next(100).await;
            ended += batch.len() as u64;
            results.acknowledge(batch.iter().map(|run| run.id));
        }
        let trigger = match number % spacing {
            _ if number == runs => break,
            0 => Trigger::new("rare"),
            1 => Trigger::new("busy-0").params("fail"),
            _ => Trigger::new(format!("busy-{}", number % BUSY_JOBS)),
        };
        dispatcher
            .dispatch(trigger.idempotency_key(number.to_string()).report())
            .await?;
    }
    Ok(())
}

fn compare_lists(executors: [&Executor; 2]) -> Result<()> {
    println!("| Page of 100 | API, few | API, many | Ratio | Code, few | Code, many | Ratio |");
    println!("|---|---|---|---|---|---|---|");
    let (failed, rare) = (Some(RunStatus::Failed), Some("rare"));
    for (name, job, status, from_middle) in [
        ("Newest", None, None, false),
        ("From the middle", None, None, true),
        ("A busy job", Some("busy-2"), None, false),
        ("A rare job", rare, None, false),
        ("A rare status", None, failed, false),
        ("A rare status of a busy job", Some("busy-0"), failed, false),
    ] {
        let query = |executor: &Executor, job: Option<&str>| {
            let of_rare = RunQuery {
                job: rare.map(Into::into),
                ..RunQuery::default()
            };
            let middle = executor.dispatcher().runs(&of_rare).runs[RARE_RUNS as usize / 2].id;
            let (job, cursor) = (job.map(Into::into), from_middle.then_some(middle));
            RunQuery {
                job,
                status,
                cursor,
                ..RunQuery::default()
            }
        };
        let queries = executors.map(|executor| query(executor, job));
        let mut clients = [connect(executors[0])?, connect(executors[1])?];
        let mut samples = [const { Vec::new() }; 4];
        for size in (0..2 * SAMPLES).map(|sample| sample % 2) {
            let began = Instant::now();
            get(&mut clients[size], &queries[size])?;
            samples[size].push(began.elapsed());
            let began = Instant::now();
            let page = executors[size].dispatcher().runs(&queries[size]);
            samples[2 + size].push(began.elapsed());
            ensure!(page.runs.len() == 100, "{name}: the page is not full");
        }
        let [api_few, api_many, few, many] = samples.map(|mut samples| {
            samples.sort();
            samples[SAMPLES / 2].as_secs_f64() * 1e6
        });
        println!(
            "| {name} | {api_few:.0} µs | {api_many:.0} µs | {:.2} | {few:.0} µs | {many:.0} µs | {:.2} |",
            api_many / api_few,
            many / few,
        );
    }
    Ok(())
}

fn connect(executor: &Executor) -> Result<BufReader<TcpStream>> {
    let address = executor.admin_address().context("no admin port")?;
    Ok(BufReader::new(TcpStream::connect(address)?))
}

fn get(client: &mut BufReader<TcpStream>, query: &RunQuery) -> Result<()> {
    let request = format!(
        "GET /api/v1/runs?job={}&status={}&cursor={} HTTP/1.1\r\nHost: localhost\r\n\r\n",
        query.job.as_deref().unwrap_or_default(),
        query.status.map_or("", RunStatus::as_str),
        query
            .cursor
            .map_or_else(String::new, |cursor| cursor.to_string()),
    );
    client.get_mut().write_all(request.as_bytes())?;
    let mut head = String::new();
    while client.read_line(&mut head)? > 2 {}
    ensure!(head.starts_with("HTTP/1.1 200"), "{head}");
    let length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.context("no length")?.parse()?];
    Ok(client.read_exact(&mut body)?)
}

async fn idle(dir: &Path) -> Result<()> {
    let began = Instant::now();
    let executor = start(dir).await?;
    let millis = began.elapsed().as_secs_f64() * 1e3;
    tokio::time::sleep(Duration::from_millis(400)).await;
    print!("{millis} {}", memory_mb("VmRSS")?);
    Ok(executor.stop().await?)
}

fn idle_in_child(dir: &Path) -> Result<(f64, f64)> {
    let output = Command::new(std::env::current_exe()?)
        .arg("--idle-in")
        .arg(dir)
        .output()?;
    let text = String::from_utf8(output.stdout)?;
    let (millis, rss) = text.split_once(' ').context("the child failed")?;
    Ok((millis.parse()?, rss.parse()?))
}

fn process_cpu() -> Result<Duration> {
    Ok(clock_gettime(ClockId::ProcessCPUTime).try_into()?)
}

fn memory_mb(field: &str) -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find(|line| line.starts_with(field));
    let kibibytes = line.and_then(|line| line.split_whitespace().nth(1));
    Ok(kibibytes.context("no such field")?.parse::<f64>()? * 1024.0 / 1e6)
}

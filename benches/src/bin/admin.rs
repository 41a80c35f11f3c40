//! Times every list route and every `executor` command, on executors of three sizes.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use executor_runtime::net::reqwest::{Client, Method};
use executor_runtime::{Config, Executor, Job, JobContext, interrupt, net};
use serde_json::Value as Json;
use tempfile::TempDir;

const RUNS_PER_JOB: usize = 20;
const SAMPLES: usize = 5;

/// `{run}` has a long log, and `{execution}` began with `job-0`.
const ROUTES: &[&str] = &[
    "overview",
    "handlers",
    "pools",
    "pools/busy/tasks",
    "pools/busy/history?window=1h",
    "jobs?limit=10",
    "jobs?limit=10000",
    "jobs?search=no-such",
    "runs",
    "runs?job=job-5&status=failed",
    "runs/{run}/fire",
    "runs/{run}/log?limit=10000",
    "alerts",
    "alerts/history",
    "alerts/channels",
    "silences",
    "audit?limit=10",
    "audit?subject=pools.busy",
    "config",
    "graph",
    "executions?limit=10",
    "executions?job=job-1",
    "executions/{execution}",
];

/// What stands before `=>` is not timed. It makes the thing whose id is `{id}`.
const COMMANDS: &[&str] = &[
    "--version",
    "cron @daily",
    "check {file}",
    "completions bash",
    "status",
    "top -n 1",
    "pools",
    "pools busy",
    "tasks",
    "jobs",
    "jobs --json",
    "jobs job-5",
    "handlers",
    "runs",
    "runs -n 10000",
    "inspect {run}",
    "logs {run}",
    "trigger job-5 --wait",
    "trigger job-7 --params sleep => cancel {id}",
    "runs job-2 -n 1 => rerun {id}",
    "pause job-6",
    "resume job-6",
    "tune busy --dry-run keep_alive=7s",
    "tune jobs.job-5 --dry-run retries=7",
    "create new --dry-run handler=work",
    "create new handler=work => remove new",
    "tune jobs.job-5 retries=7 => revert {id}",
    "graph",
    "executions",
    "alerts",
    "silences",
    "silence 1s --kind test",
    "silence 1h --kind test => unsilence {id}",
    "channels",
    "audit",
    "config",
    "backend",
    "api backend",
];

#[derive(Parser)]
struct Arguments {
    /// The sizes, in jobs. For every ten jobs there is a pool, a running task, a dependent job, a failing job, a
    /// silence and five changes.
    #[arg(long, value_delimiter = ',', default_value = "10,1000,10000")]
    jobs: Vec<usize>,
}

struct Subject {
    executor: Executor,
    client: Client,
    home: TempDir,
    run: u64,
    execution: u64,
}

fn main() -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(measure(Arguments::parse().jobs))
}

async fn measure(sizes: Vec<usize>) -> Result<()> {
    let program = std::env::current_exe()?.with_file_name("executor");
    ensure!(program.exists(), "build `executor` with the same profile");
    let mut subjects = Vec::new();
    for &jobs in &sizes {
        let began = Instant::now();
        subjects.push(Subject::fill(jobs).await?);
        eprintln!("filled {jobs} jobs in {:.1?}", began.elapsed());
    }
    // Lets the alerts fire, and the store's last merge end.
    tokio::time::sleep(Duration::from_secs(5)).await;

    let heading = Vec::from_iter(sizes.iter().map(|jobs| format!("{jobs} jobs"))).join(" | ");
    println!(
        "| Median in ms | {heading} |\n|---|{}",
        "---|".repeat(sizes.len())
    );
    for route in ROUTES {
        let get = async |subject: &Subject| {
            let began = Instant::now();
            (subject.call(Method::GET, route, String::new()).await).map(|()| began.elapsed())
        };
        row(&format!("GET {route}"), &subjects, get).await?;
    }
    for command in COMMANDS {
        let run = async |subject: &Subject| subject.command(&program, command);
        row(&format!("executor {command}"), &subjects, run).await?;
    }
    Ok(())
}

async fn row(
    name: &str,
    subjects: &[Subject],
    act: impl AsyncFn(&Subject) -> Result<Duration>,
) -> Result<()> {
    let mut samples = vec![Vec::new(); subjects.len()];
    for _ in 0..SAMPLES {
        for (subject, samples) in subjects.iter().zip(&mut samples) {
            samples.push(act(subject).await?);
        }
    }
    let median = |mut samples: Vec<Duration>| {
        samples.sort_unstable();
        format!("{:.2}", samples[SAMPLES / 2].as_secs_f64() * 1e3)
    };
    println!(
        "| `{name}` | {} |",
        Vec::from_iter(samples.into_iter().map(median)).join(" | ")
    );
    Ok(())
}

/// Its parameters are `fail`, `sleep`, or how many lines to log.
fn work(ctx: JobContext) -> Result<()> {
    ensure!(ctx.params() != "fail", "asked to fail");
    if ctx.params() == "sleep" {
        interrupt::sleep(Duration::from_hours(1))?;
    }
    for line in 0..ctx.params().parse().unwrap_or(1) {
        ctx.log(format_args!("settled account {line} of the ledger"));
    }
    Ok(())
}

fn config_file(jobs: usize) -> Result<String> {
    let mut toml = format!("admin.listen = '0'\n[pools.busy]\nmax_threads = {jobs}\n");
    for pool in 0..jobs / 10 {
        writeln!(toml, "[pools.pool-{pool}]")?;
    }
    for job in 0..jobs {
        writeln!(
            toml,
            "[jobs.job-{job}]\nhandler = 'work'\noverlap = 'allow'"
        )?;
        match job % 10 {
            1 => writeln!(toml, "after = ['job-{}']", job - 1)?,
            2 => writeln!(toml, "params = 'fail'")?,
            _ => writeln!(toml, "cron = '0 {} 3 1 1 ?'", job % 60)?,
        }
    }
    Ok(toml)
}

impl Subject {
    async fn fill(jobs: usize) -> Result<Self> {
        let home = tempfile::tempdir()?;
        std::fs::write(home.path().join("executor.toml"), config_file(jobs)?)?;
        let config = Config::load(home.path().join("executor.toml"))?;
        let builder = Executor::builder(&config).job(Job::new("work", work));
        let executor = builder
            .backend(scheduler_client::from_config(&config)?)
            .start()
            .await?;
        let dispatcher = executor.dispatcher();
        for _ in 0..RUNS_PER_JOB {
            let mut fires = Vec::new();
            for job in (0..jobs).filter(|job| job % 10 != 1) {
                fires.push(executor.trigger(&format!("job-{job}")).await?);
            }
            for fire in fires {
                fire.wait().await;
            }
        }
        let logged = dispatcher.trigger("job-0", Some(&jobs.to_string())).await?;
        let logged = logged.wait().await.remove(0);
        let subject = Self {
            client: net::client().no_proxy().build()?,
            run: logged.id,
            execution: logged.origin,
            executor,
            home,
        };
        for change in 0..jobs / 2 {
            let pool = format!("pools/pool-{}", change / 5);
            subject
                .call(
                    Method::PATCH,
                    &pool,
                    format!(r#"{{"queue_capacity": {}}}"#, change + 1),
                )
                .await?;
        }
        // Below the limit, to leave room for the silences that are timed.
        for job in 0..(jobs / 10).min(900) {
            let silence = format!(r#"{{"job": "job-{job}", "ttl": "1h"}}"#);
            subject.call(Method::POST, "silences", silence).await?;
        }
        let busy = subject.executor.pool("busy")?;
        for _ in 0..jobs / 10 {
            busy.submit(|| interrupt::sleep(Duration::from_hours(1)))?;
        }
        Ok(subject)
    }

    fn url(&self) -> String {
        format!(
            "http://{}",
            self.executor.admin_address().expect("it listens")
        )
    }

    fn file(&self) -> PathBuf {
        self.home.path().join("executor.toml")
    }

    fn complete(&self, template: &str) -> String {
        (template.replace("{run}", &self.run.to_string()))
            .replace("{execution}", &self.execution.to_string())
            .replace("{file}", &self.file().to_string_lossy())
    }

    async fn call(&self, method: Method, route: &str, body: String) -> Result<()> {
        let url = format!("{}/api/v1/{}", self.url(), self.complete(route));
        let reply = self.client.request(method, url).body(body).send().await?;
        reply.error_for_status()?.bytes().await?;
        Ok(())
    }

    fn command(&self, program: &Path, line: &str) -> Result<Duration> {
        let run = |line: &str| {
            let mut command = Command::new(program);
            command.args(line.split(' ').map(|word| self.complete(word)));
            let output = command.env("EXECUTOR_URL", self.url()).output()?;
            ensure!(output.status.success(), "executor {line}: {output:?}");
            Ok(output.stdout)
        };
        let line = match line.split_once(" => ") {
            Some((before, timed)) => {
                let made: Json = serde_json::from_slice(&run(&format!("--json {before}"))?)?;
                let id = ["/audit_id", "/id", "/items/0/id"]
                    .iter()
                    .find_map(|at| made.pointer(at));
                timed.replace("{id}", &id.context("no id")?.to_string())
            }
            None => line.to_owned(),
        };
        let began = Instant::now();
        run(&line).map(|_| began.elapsed())
    }
}

//! `zookeeper-node NAME CONFIG JOURNAL`: a service whose one handler writes its start and end to a journal.
//!
//! All nodes append to the same file, so the order of its lines is the order in which things happened.

use std::fs::File;
use std::io::Write;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, bail};
use executor_runtime::net::rustls::crypto::aws_lc_rs;
use executor_runtime::{Config, Executor, JobContext, State, interrupt, job_handler};
use serde_json::json;

struct Journal {
    node: String,
    file: File,
}

impl Journal {
    fn write(&self, event: &str, run: &JobContext) -> anyhow::Result<()> {
        let millis = |time: SystemTime| {
            time.duration_since(UNIX_EPOCH)
                .map(|since| since.as_secs_f64() * 1e3)
        };
        let (at, shard) = (millis(SystemTime::now())?, run.shard());
        let line = json!({
            "event": event, "node": self.node, "at": at, "job": run.job(), "shard": shard.index,
            "total": shard.total, "fire": millis(run.fire_time())?.round() as u64, "attempt": run.attempt(),
            "token": run.fencing_token(), "params": run.params(), "param": shard.param,
        });
        Ok((&self.file).write_all(format!("{line}\n").as_bytes())?)
    }
}

/// The parameters are how many milliseconds it takes, or `fail-once`, or any other text.
#[job_handler]
fn work(run: JobContext, State(journal): State<&'static Journal>) -> anyhow::Result<()> {
    journal.write("start", &run)?;
    run.log(format_args!("working on {}", journal.node));
    let slept = interrupt::sleep(Duration::from_millis(run.params().parse().unwrap_or(0)));
    if slept.is_err() || (run.params() == "fail-once" && run.attempt() == Some(1)) {
        journal.write(
            if slept.is_err() {
                "interrupted"
            } else {
                "failed"
            },
            &run,
        )?;
        bail!("it did not finish");
    }
    journal.write("done", &run)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [node, config, journal] = &arguments[..] else {
        bail!("usage: zookeeper-node NAME CONFIG JOURNAL");
    };
    tracing_subscriber::fmt()
        .with_ansi(false)
        .log_internal_errors(false)
        .with_writer(std::io::stderr)
        .init();
    let file = File::options().create(true).append(true).open(journal)?;
    let journal: &Journal = Box::leak(Box::new(Journal {
        node: node.clone(),
        file,
    }));

    let _ = aws_lc_rs::default_provider().install_default();
    let config = Config::load(config)?;
    let backend = scheduler_client::from_config(&config)?;
    let executor = Executor::builder(&config)
        .state(journal)
        .backend(backend)
        .start()
        .await?;
    executor.handle_signals().await?;
    println!(
        "http://{}",
        executor.admin_address().context("the admin port is off")?
    );
    Ok(executor.stopped().await?)
}

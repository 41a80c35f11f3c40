//! One Rust scheduler under one load. `QuartzBench.java` does the same for Quartz.
//!
//! It prints how many microseconds it took to schedule every job. One second after the last measured
//! one, it prints each fire's lateness in microseconds, or 0 for one that has not come. It exits when its
//! input closes.

use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use executor_runtime::{Config, Executor, Job, JobContext, State, net};
use tokio_cron_scheduler::JobScheduler;

use crate::contender::Contender;

#[derive(Clone, Copy, Debug, clap::Args)]
pub(crate) struct Load {
    pub(crate) jobs: usize,
    /// For how long the jobs, all due every second, are measured. With 0, none is ever due.
    pub(crate) seconds: usize,
    /// Seconds that pass first.
    pub(crate) warm_up: usize,
}

impl Load {
    fn cron(self, job: usize) -> String {
        match self.seconds {
            0 => format!("{} {} 3 29 2 ?", job % 60, job / 60 % 60),
            _ => "* * * * * ?".to_owned(),
        }
    }
}

struct Notes {
    load: Load,
    first_second: OnceLock<u64>,
    lateness: Vec<AtomicU32>,
}

impl Notes {
    fn note(&self, job: usize, due: Duration) {
        let late = since_epoch(SystemTime::now()).saturating_sub(due);
        let first = self.first_second.get();
        let second = first.and_then(|&first| due.as_secs().checked_sub(first));
        let slot = second.and_then(|at| self.lateness.get(at as usize * self.load.jobs + job));
        if let Some(slot) = slot {
            slot.store((late.as_micros() as u32).max(1), Relaxed);
        }
    }
}

fn since_epoch(time: SystemTime) -> Duration {
    time.duration_since(UNIX_EPOCH).unwrap_or_default()
}

#[tokio::main]
pub(crate) async fn run(contender: Contender, data_dir: &Path, load: Load) -> Result<()> {
    let slots = std::iter::repeat_with(AtomicU32::default);
    let notes = Arc::new(Notes {
        load,
        first_second: OnceLock::new(),
        lateness: slots.take(load.jobs * load.seconds).collect(),
    });
    let file = configure(load, data_dir, contender == Contender::OursFromFile)?;
    let began = Instant::now();
    let _running = match contender {
        Contender::TokioCronScheduler => (None, Some(tokio_cron_scheduler(&notes).await?)),
        _ => (Some(ours(contender, &notes, &file).await?), None),
    };
    println!("{}", began.elapsed().as_micros());

    let now = since_epoch(SystemTime::now());
    let first = (notes.first_second).get_or_init(|| now.as_secs() + load.warm_up as u64);
    tokio::time::sleep(Duration::from_secs(first + load.seconds as u64 + 1) - now).await;
    let slots = notes.lateness.iter().map(|slot| slot.load(Relaxed));
    let slots: Vec<_> = slots.map(|micros| micros.to_string()).collect();
    println!("{}", slots.join(" "));
    std::io::stdin().read_to_end(&mut Vec::new())?;
    std::process::exit(0)
}

/// Writes the config file, which has a section for each job if they are not to be given in code.
fn configure(load: Load, directory: &Path, lists_jobs: bool) -> Result<PathBuf> {
    let path = directory.join("executor.toml");
    let mut file = BufWriter::new(File::create(&path)?);
    writeln!(
        file,
        "admin.listen = '127.0.0.1:0'\nscheduler.backend = 'embedded'"
    )?;
    for job in (0..load.jobs).filter(|_| lists_jobs) {
        let cron = load.cron(job);
        writeln!(file, "[jobs.{job}]\nhandler = 'note'\ncron = '{cron}'")?;
    }
    file.flush()?;
    Ok(path)
}

/// With the default pool and store.
async fn ours(contender: Contender, notes: &Arc<Notes>, file: &Path) -> Result<Executor> {
    let config = Config::load(file)?;
    let note = |ctx: JobContext, State(notes): State<Arc<Notes>>| {
        (ctx.job().parse()).map(|job| notes.note(job, since_epoch(ctx.fire_time())))
    };
    let mut builder = Executor::builder(&config)
        .backend(scheduler_client::from_config(&config)?)
        .state(Arc::clone(notes))
        .job(Job::new("note", note));
    for job in (0..notes.load.jobs).filter(|_| contender == Contender::Ours) {
        builder = builder.job(Job::new(job.to_string(), note).cron(notes.load.cron(job)));
    }
    let executor = builder.start().await?;
    if contender == Contender::OursOverApi && executor.dispatcher().job("0").is_err() {
        let address = executor.admin_address().context("the port is off")?;
        let (client, url) = (
            net::client().no_proxy().build()?,
            format!("http://{address}/api/v1/jobs"),
        );
        for job in 0..notes.load.jobs {
            let cron = notes.load.cron(job);
            let body = format!(r#"{{"name": "{job}", "handler": "note", "cron": "{cron}"}}"#);
            client
                .post(&url)
                .body(body)
                .send()
                .await?
                .error_for_status()?
                .bytes()
                .await?;
        }
    }
    for job in 0..notes.load.jobs {
        while (executor.dispatcher().job(&job.to_string())?.next_fire).is_none() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }
    Ok(executor)
}

async fn tokio_cron_scheduler(notes: &Arc<Notes>) -> Result<JobScheduler> {
    // With its default of 200, it drops most of a burst.
    let scheduler = JobScheduler::new_with_channel_size(1 << 14).await?;
    for job in 0..notes.load.jobs {
        let (cron, notes) = (notes.load.cron(job), Arc::clone(notes));
        // It does not say which time a call is for, so each counts as being for the latest.
        let note = move |_, _| {
            let second = since_epoch(SystemTime::now()).as_secs();
            notes.note(job, Duration::from_secs(second));
        };
        scheduler
            .add(tokio_cron_scheduler::Job::new(cron, note)?)
            .await?;
    }
    scheduler.start().await?;
    Ok(scheduler)
}

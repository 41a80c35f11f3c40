//! Runs each trial in a process of its own, so that its memory and threads are its own.

use std::fmt;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use clap::ValueEnum;

use crate::trial::Load;

const QUARTZ: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/java/quartz");

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum Contender {
    Ours,
    /// With a section of the config file for each job, instead of a call.
    OursFromFile,
    /// With each job created over the API, and so read from the store at a restart.
    OursOverApi,
    /// With its default of one trigger at a time.
    Quartz,
    /// With as many triggers at a time as it has threads.
    QuartzBatched,
    TokioCronScheduler,
}

#[derive(Clone)]
pub(crate) struct Figures {
    pub(crate) start: Duration,
    pub(crate) peak_mb: f64,
    pub(crate) threads: f64,
    pub(crate) missed: usize,
    /// Of the fires that came, in microseconds and in order.
    lateness: Vec<u32>,
}

impl Figures {
    pub(crate) fn lateness_ms(&self, share: f64) -> f64 {
        let rank = (self.lateness.len() as f64 * share).ceil() as usize;
        let micros = self.lateness.get(rank.saturating_sub(1));
        micros.map_or(f64::INFINITY, |&micros| f64::from(micros) / 1e3)
    }
}

impl Contender {
    pub(crate) fn measure(self, load: Load, data_dir: &Path) -> Result<Figures> {
        eprintln!("{self}, {} jobs...", load.jobs);
        let mut child = (self.command(data_dir)?)
            .args([load.jobs, load.seconds, load.warm_up].map(|number| number.to_string()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot start {self}"))?;
        let mut lines = BufReader::new(child.stdout.take().context("it was piped")?).lines();
        let mut line = || anyhow::Ok(lines.next().context("the trial ended early")??);
        let (start, slots) = (Duration::from_micros(line()?.parse()?), line()?);
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id()))?;
        // Closes its input, which ends it.
        child.wait()?;

        let field = |name: &str| {
            let rest = status.lines().find_map(|line| line.strip_prefix(name))?;
            rest.split_whitespace().next()?.parse::<f64>().ok()
        };
        let slots = slots.split_whitespace().map(str::parse);
        let mut lateness = slots.collect::<Result<Vec<u32>, _>>()?;
        lateness.retain(|&micros| micros > 0);
        lateness.sort_unstable();
        Ok(Figures {
            start,
            peak_mb: field("VmHWM:").context("no VmHWM")? * 1024.0 / 1e6,
            threads: field("Threads:").context("no Threads")?,
            missed: load.jobs * load.seconds - lateness.len(),
            lateness,
        })
    }

    fn command(self, data_dir: &Path) -> Result<Command> {
        let batch = match self {
            Self::Quartz => "1",
            Self::QuartzBatched => "10",
            Self::Ours | Self::OursFromFile | Self::OursOverApi | Self::TokioCronScheduler => {
                let mut this = Command::new(std::env::current_exe()?);
                this.args(["trial", &self.to_string()]).arg(data_dir);
                return Ok(this);
            }
        };
        static CLASS_PATH: LazyLock<Result<String>> = LazyLock::new(fetch_quartz);
        let class_path = CLASS_PATH.as_ref().map_err(|error| anyhow!("{error:#}"))?;
        let mut java = Command::new("java");
        java.args(["-XX:+UseParallelGC", "-cp", class_path]);
        java.args([&format!("{QUARTZ}/QuartzBench.java"), batch]);
        Ok(java)
    }
}

fn fetch_quartz() -> Result<String> {
    let file = tempfile::NamedTempFile::new()?;
    let maven = Command::new("mvn")
        .args(["-q", "-B", "-f", QUARTZ, "dependency:build-classpath"])
        .arg(format!("-Dmdep.outputFile={}", file.path().display()))
        .stdout(std::io::stderr())
        .status()
        .context("cannot start `mvn`: install Maven, or leave Quartz out with --contenders")?;
    ensure!(maven.success(), "Maven could not fetch Quartz");
    Ok(std::fs::read_to_string(file)?)
}

impl fmt::Display for Contender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

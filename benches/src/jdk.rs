//! Drives one long-lived JVM, so that its rounds alternate with the Rust pools' and it stays warm.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::workload::Workload;

const PROGRAM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/java/PoolBench.java");

/// The JVM starts on first use and exits when its input closes.
#[derive(Default)]
pub(crate) struct Jdk(Option<(ChildStdin, BufReader<ChildStdout>)>);

impl Jdk {
    pub(crate) fn measure(
        &mut self,
        pool: &str,
        workload: Workload,
        capacity: usize,
    ) -> Result<Vec<f64>> {
        let (requests, answers) = match &mut self.0 {
            Some(pipes) => pipes,
            None => self.0.insert(start()?),
        };
        let (workers, producers) = (workload.workers(), workload.producers());
        let tasks = workload.tasks();
        writeln!(
            requests,
            "{pool} {workload} {workers} {producers} {capacity} {tasks}"
        )?;
        let mut answer = String::new();
        ensure!(answers.read_line(&mut answer)? > 0, "the JVM exited");
        let figures: Result<_, _> = answer.split_whitespace().map(str::parse).collect();
        figures.with_context(|| format!("the JVM answered {answer:?}"))
    }
}

fn start() -> Result<(ChildStdin, BufReader<ChildStdout>)> {
    let mut java = Command::new("java")
        // The collector with the best throughput, and a heap that never has to grow.
        .args(["-XX:+UseParallelGC", "-Xms512m", "-Xmx512m"])
        .args(["-XX:+AlwaysPreTouch", PROGRAM])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .context(
            "cannot start `java`: install JDK 17 or later, or leave the JDK out with \
             --contenders ours,crossbeam,rayon,tokio,rusty-pool,threadpool",
        )?;
    let pipes = java.stdin.take().zip(java.stdout.take());
    let (requests, answers) = pipes.expect("both were piped");
    Ok((requests, BufReader::new(answers)))
}

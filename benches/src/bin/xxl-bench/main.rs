//! Times XXL-JOB executors from trigger to callback, under one mock admin, and prints Markdown.
//!
//! Each executor is a process of its own that stays up, and warm, while the rounds alternate.

mod admin;
mod executors;
mod ours;

use std::time::Duration;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use crate::admin::Admin;
use crate::executors::{Contender, Process};

/// Each has a handler of its own, as xxljob-sdk-rs would otherwise run them one after another.
const JOBS: u64 = 1_000;
const IN_FLIGHT: u64 = 64;
const PACE: Duration = Duration::from_millis(5);
const TOKEN: &str = "benchmark";

/// Times XXL-JOB executors from trigger to callback.
#[derive(Parser)]
struct Arguments {
    /// The executors to time, separated by commas [default: all]
    #[arg(short, long, value_delimiter = ',')]
    contenders: Vec<Contender>,
    /// How often each executor is measured
    #[arg(short, long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// Seconds for each measurement
    #[arg(short, long, default_value_t = 2)]
    seconds: u64,
    /// Be our executor, with this configuration
    #[arg(long, hide = true)]
    serve: Option<String>,
    /// With --serve, have each run log a line
    #[arg(long, hide = true)]
    log: bool,
}

struct Entrant {
    process: Process,
    runs_per_second: Vec<f64>,
    cpu_micros: Vec<f64>,
    latency_micros: Vec<f64>,
    /// After each job id has run once.
    fresh_megabytes: f64,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut arguments = Arguments::parse();
    if let Some(config) = arguments.serve {
        return ours::serve(&config, arguments.log).await;
    }
    if arguments.contenders.is_empty() {
        arguments.contenders = Contender::value_variants().to_vec();
    }
    let (admin, period) = (Admin::start()?, Duration::from_secs(arguments.seconds));
    let mut entrants = Vec::new();
    for &contender in &arguments.contenders {
        eprintln!("starting {contender}...");
        let process = Process::start(contender, &admin).await?;
        admin.each_job_once(process.address).await?;
        let fresh_megabytes = process.megabytes()?;
        // Discarded: the JIT compiler has to see the workload first.
        let warm_up = if contender == Contender::Java { 10 } else { 1 };
        (admin.flood(process.address, Duration::from_secs(warm_up))).await?;
        entrants.push(Entrant {
            process,
            runs_per_second: Vec::new(),
            cpu_micros: Vec::new(),
            latency_micros: Vec::new(),
            fresh_megabytes,
        });
    }
    for round in 1..=arguments.rounds {
        eprintln!("round {round}...");
        for entrant in &mut entrants {
            entrant.measure(&admin, period).await?;
        }
        entrants.rotate_left(1);
    }
    entrants.sort_by_key(|entrant| entrant.process.contender);
    report(&mut entrants)
}

impl Entrant {
    async fn measure(&mut self, admin: &Admin, period: Duration) -> Result<()> {
        let address = self.process.address;
        self.latency_micros
            .extend(admin.paced(address, period).await?);
        let cpu = self.process.cpu()?;
        let (runs, took) = admin.flood(address, period).await?;
        self.runs_per_second.push(runs as f64 / took.as_secs_f64());
        let cpu = self.process.cpu()? - cpu;
        self.cpu_micros.push(cpu.as_micros() as f64 / runs as f64);
        Ok(())
    }
}

fn report(entrants: &mut [Entrant]) -> Result<()> {
    println!(
        "| Executor | Runs/s (range) | Ours is | CPU µs/run | p50 / p99 µs | RSS MB, fresh / at the end | Threads |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|");
    let mut ours = f64::NAN;
    for entrant in entrants {
        let [least, rate, most] =
            [0.0, 0.5, 1.0].map(|q| quantile(&mut entrant.runs_per_second, q));
        let [p50, p99] = [0.5, 0.99].map(|q| quantile(&mut entrant.latency_micros, q));
        if entrant.process.contender == Contender::Ours {
            ours = rate;
        }
        println!(
            "| {} | {rate:.0} ({least:.0}-{most:.0}) | {:.1}x | {:.0} | {p50:.0} / {p99:.0} | {:.0} / {:.0} | {} |",
            entrant.process.contender,
            ours / rate,
            quantile(&mut entrant.cpu_micros, 0.5),
            entrant.fresh_megabytes,
            entrant.process.megabytes()?,
            entrant.process.threads()?,
        );
    }
    Ok(())
}

fn quantile(samples: &mut [f64], share: f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[((samples.len() - 1) as f64 * share).round() as usize]
}

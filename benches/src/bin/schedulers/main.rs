//! Times the embedded scheduler beside Quartz and tokio-cron-scheduler, and its cron evaluator beside
//! croner and cron. It prints the figures as Markdown.

mod contender;
mod expressions;
mod trial;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, Subcommand, ValueEnum};

use crate::contender::{Contender, Figures};
use crate::trial::Load;

const BUSY_SECONDS: u16 = 8;

/// Times the embedded scheduler beside its peers.
#[derive(Debug, Parser)]
struct Arguments {
    #[command(subcommand)]
    benchmark: Option<Benchmark>,
    /// The schedulers to time, separated by commas [default: all]
    #[arg(short, long, value_delimiter = ',', global = true)]
    contenders: Vec<Contender>,
    /// How often each scheduler is run
    #[arg(short, long, default_value_t = 3, global = true, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
}

#[derive(Debug, Subcommand)]
enum Benchmark {
    /// Lateness with 10,000 jobs due every second
    Busy {
        /// For how long each is measured, after as long a warm-up
        #[arg(long, default_value_t = BUSY_SECONDS, value_parser = clap::value_parser!(u16).range(1..))]
        seconds: u16,
    },
    /// Start-up, memory and threads with 100,000 jobs that are not due
    Idle,
    /// Parsing cron expressions and finding their next times
    Cron,
    /// One scheduler's side of one round
    #[command(hide = true)]
    Trial {
        contender: Contender,
        data_dir: PathBuf,
        #[command(flatten)]
        load: Load,
    },
}

fn main() -> Result<()> {
    let mut arguments = Arguments::parse();
    if arguments.contenders.is_empty() {
        arguments.contenders = Contender::value_variants().to_vec();
    }
    match &arguments.benchmark {
        Some(Benchmark::Trial {
            contender,
            data_dir,
            load,
        }) => trial::run(*contender, data_dir, *load),
        Some(Benchmark::Busy { seconds }) => busy(&arguments, *seconds),
        Some(Benchmark::Idle) => idle(&arguments),
        Some(Benchmark::Cron) => expressions::compare(),
        None => busy(&arguments, BUSY_SECONDS)
            .and_then(|()| idle(&arguments))
            .and_then(|()| expressions::compare()),
    }
}

/// Each contender's rounds, which alternate with the others'.
fn rounds<T>(
    arguments: &Arguments,
    measure: impl Fn(Contender) -> Result<T>,
) -> Result<Vec<(Contender, Vec<T>)>> {
    let contenders = arguments.contenders.iter();
    let mut results: Vec<_> = contenders.map(|&one| (one, Vec::new())).collect();
    for _ in 0..arguments.rounds {
        for (contender, figures) in &mut results {
            figures.push(measure(*contender)?);
        }
    }
    Ok(results)
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn busy(arguments: &Arguments, seconds: u16) -> Result<()> {
    let load = Load {
        jobs: 10_000,
        seconds: seconds.into(),
        warm_up: seconds.into(),
    };
    let results = rounds(arguments, |contender| {
        contender.measure(load, tempfile::tempdir()?.path())
    })?;
    println!("| 10,000 jobs every second | Missed | p50 | p99 | Latest |\n|---|--:|--:|--:|--:|");
    for (contender, rounds) in results {
        let missed: usize = rounds.iter().map(|round| round.missed).sum();
        let due = rounds.len() * load.jobs * load.seconds;
        let [p50, p99, latest] = [0.5, 0.99, 1.0]
            .map(|share| median(rounds.iter().map(|round| round.lateness_ms(share))));
        println!(
            "| {contender} | {missed} of {due} | {p50:.1} ms | {p99:.1} ms | {latest:.1} ms |"
        );
    }
    println!();
    Ok(())
}

fn idle(arguments: &Arguments) -> Result<()> {
    let load = |jobs| Load {
        jobs,
        seconds: 0,
        warm_up: 1,
    };
    let results = rounds(arguments, |contender| {
        let (few, many) = (tempfile::tempdir()?, tempfile::tempdir()?);
        let alone = contender.measure(load(1), few.path())?;
        let first = contender.measure(load(100_000), many.path())?;
        // Only ours has anything to read back.
        let again = match contender {
            Contender::Ours | Contender::OursFromFile | Contender::OursOverApi => {
                contender.measure(load(100_000), many.path())?
            }
            _ => first.clone(),
        };
        Ok([alone, first, again])
    })?;
    println!(
        "| 100,000 idle jobs | First start | Restart | Peak memory | Threads | Threads with 1 job |\n\
         |---|--:|--:|--:|--:|--:|"
    );
    for (contender, rounds) in results {
        let of = |read: fn(&[Figures; 3]) -> f64| median(rounds.iter().map(read));
        println!(
            "| {contender} | {:.2} s | {:.2} s | {:.0} MB | {} | {} |",
            of(|[_, first, _]| first.start.as_secs_f64()),
            of(|[.., again]| again.start.as_secs_f64()),
            of(|[_, first, again]| first.peak_mb.max(again.peak_mb)),
            of(|[_, first, _]| first.threads),
            of(|[alone, ..]| alone.threads),
        );
    }
    println!();
    Ok(())
}

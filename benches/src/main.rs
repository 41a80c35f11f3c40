//! Times the pool beside its peers and prints the figures, ratios and targets as Markdown.
//!
//! Single runs vary severalfold, so every round runs each contender once, in a rotating order,
//! and only medians from one invocation are compared.

mod contender;
mod duel;
#[cfg(feature = "jobs")]
mod fan_out;
mod footprint;
mod jdk;
mod observed;
mod pools;
mod report;
mod shapes;
mod stopping;
mod tally;
mod workload;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};

use crate::contender::Contender;
use crate::jdk::Jdk;
use crate::report::Report;
use crate::workload::Workload;

#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Times the pool beside its peers.
#[derive(Debug, Parser)]
struct Arguments {
    /// The workloads to run [default: all of them, and each measurement below]
    #[arg(value_delimiter = ',')]
    workloads: Vec<Workload>,
    /// The pools to time, separated by commas [default: all]
    #[arg(short, long, value_delimiter = ',')]
    contenders: Vec<Contender>,
    /// How often each pool runs each workload
    #[arg(short, long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// The queue's capacity, in every pool that has one
    #[arg(long, default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(1..))]
    capacity: u32,
    /// Measure an idle pool's CPU time, and memory over ten million refusals
    #[arg(long)]
    footprint: bool,
    /// Measure how long after its deadline a blocked task's handle resolves
    #[arg(long)]
    stopping: bool,
    /// Time a job's sub-tasks beside tokio's JoinSet (needs --features jobs)
    #[arg(long)]
    fan_out: bool,
    /// Time other queues, policies, closures and surroundings: all, or those whose name contains TEXT
    #[arg(long, value_name = "TEXT", num_args = 0..=1, default_missing_value = "")]
    shapes: Option<String>,
    /// How many thousand tasks each of those runs
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u64).range(1..))]
    thousands: u64,
}

fn main() -> Result<()> {
    let mut arguments = Arguments::parse();
    ensure!(
        cfg!(feature = "jobs") || !arguments.fan_out,
        "--fan-out needs the executor: add --features jobs to cargo's arguments"
    );
    let measurements = [
        arguments.footprint,
        arguments.stopping,
        arguments.fan_out,
        arguments.shapes.is_some(),
    ];
    if arguments.workloads.is_empty() && !measurements.contains(&true) {
        arguments.workloads = Workload::value_variants().to_vec();
        (arguments.footprint, arguments.stopping, arguments.fan_out) = (true, true, true);
    }
    if arguments.contenders.is_empty() {
        arguments.contenders = Contender::value_variants().to_vec();
    }
    if cfg!(debug_assertions) {
        eprintln!("This is a debug build, whose figures mean nothing: add --release.");
    }

    // First, while the heap holds no freed memory that could hide growth.
    if arguments.footprint {
        println!("{}", footprint::measure()?);
    }
    if !arguments.workloads.is_empty() {
        println!("{}", compare(&arguments)?);
    }
    if let Some(filter) = &arguments.shapes {
        println!(
            "{}",
            shapes::measure(filter, arguments.thousands * 1_000, arguments.rounds)?
        );
    }
    if arguments.stopping {
        println!("{}", stopping::measure()?);
    }
    #[cfg(feature = "jobs")]
    if arguments.fan_out {
        println!(
            "{}",
            fan_out::measure(arguments.rounds, arguments.capacity as usize)?
        );
    }
    Ok(())
}

fn compare(arguments: &Arguments) -> Result<Report> {
    let capacity = arguments.capacity as usize;
    let mut report = Report::new(arguments.rounds, capacity);
    let mut jdk = Jdk::default();
    for &workload in &arguments.workloads {
        eprintln!("{workload}...");
        let mut entrants = arguments.contenders.clone();
        entrants.retain(|contender| contender.runs(workload));
        for contender in entrants.iter().filter(|contender| contender.is_jdk()) {
            // Discarded: the JIT compiler has to see the workload first.
            contender.measure(workload, capacity, &mut jdk)?;
        }
        for round in 0..arguments.rounds {
            let mut order = entrants.clone();
            if round % 2 == 1 {
                // Rotation alone would have each pool always follow the same one.
                order.reverse();
            }
            for contender in order {
                let figures = contender.measure(workload, capacity, &mut jdk)?;
                report.record(workload, contender, &figures);
            }
            let shift = entrants.len().min(1);
            entrants.rotate_left(shift);
        }
    }
    Ok(report)
}

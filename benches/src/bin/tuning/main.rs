//! Times scrapes and reloads of a large executor, and automatic sizing on real threads.

mod scale;
mod sizing;
#[path = "../../thread_cpu.rs"]
mod thread_cpu;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
enum Benchmark {
    /// Scrapes and reloads an executor with many pools and jobs
    Scale {
        #[arg(long, default_value_t = 1_000)]
        pools: usize,
        #[arg(long, default_value_t = 10_000)]
        jobs: usize,
    },
    /// Holds a pool that sizes itself against pools of fixed sizes
    Sizing {
        #[arg(value_enum)]
        load: sizing::Load,
    },
}

fn main() -> Result<()> {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_all().build()?;
    match Benchmark::parse() {
        Benchmark::Scale { pools, jobs } => runtime.block_on(scale::measure(pools, jobs)),
        Benchmark::Sizing { load } => runtime.block_on(sizing::measure(load)),
    }
}

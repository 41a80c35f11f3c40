//! What is timed. `java/PoolBench.java` does the same on the JDK, with the sizes given here.

use std::hint::black_box;
use std::ops::Range;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use anyhow::{Result, ensure};
use clap::ValueEnum;

use crate::pools::TimedPool;
use crate::tally;

const BATCH: u64 = 1_000;
const BUSY_FOR: Duration = Duration::from_micros(5);
const IDLE_FOR: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub(crate) enum Workload {
    /// 1 producer, 2 workers, empty tasks without handles
    Fire,
    /// 4 producers, 8 workers, empty tasks without handles
    Contend,
    /// Submit 1,000 tasks to 2 workers, then join them
    Handles,
    /// Submit one task and join it
    RoundTrip,
    /// handles, with a time-out on each task
    Deadline,
    /// fire, with 128 bytes captured
    Fat,
    /// From submitting to starting, after 1 ms of idleness
    Wake,
    /// 1 producer, 64 workers, tasks of 5 µs
    Busy,
}

impl Workload {
    pub(crate) fn workers(self) -> usize {
        match self {
            Self::Contend => 8,
            Self::Busy => 64,
            _ => 2,
        }
    }

    pub(crate) fn producers(self) -> u64 {
        if self == Self::Contend { 4 } else { 1 }
    }

    /// The tasks in one timed pass. A fifth as many go first, to warm the pool.
    pub(crate) fn tasks(self) -> u64 {
        match self {
            Self::Fire | Self::Contend => 400_000,
            Self::Fat => 200_000,
            Self::Handles | Self::Deadline => 150_000,
            Self::Busy => 30_000,
            Self::RoundTrip => 5_000,
            Self::Wake => 100,
        }
    }

    pub(crate) fn measure<P: TimedPool>(self, capacity: usize) -> Result<Vec<f64>> {
        tally::reset();
        let pool = P::start(self.workers(), capacity)?;
        self.pass(&pool, self.tasks() / 5)?;
        let figures = self.pass(&pool, self.tasks());
        drop(pool);
        // Most pools do not wait for their threads, whose exit would be billed to the next pool.
        thread::sleep(Duration::from_millis(3));
        figures
    }

    fn pass(self, pool: &impl TimedPool, tasks: u64) -> Result<Vec<f64>> {
        match self {
            Self::Fire | Self::Contend => self.fire(tasks, |number| {
                pool.execute(move || tally::add(number));
            }),
            Self::Fat => self.fire(tasks, |number| {
                let payload = [number; 16];
                pool.execute(move || tally::add(black_box(&payload)[15]));
            }),
            Self::Busy => self.fire(tasks, |number| {
                pool.execute(move || {
                    let start = Instant::now();
                    while start.elapsed() < BUSY_FOR {}
                    tally::add(number);
                });
            }),
            Self::Handles => batches(tasks, |numbers| Some(pool.sum(numbers))),
            Self::Deadline => batches(tasks, |numbers| pool.sum_with_deadlines(numbers)),
            Self::RoundTrip => round_trips(pool, tasks),
            Self::Wake => Ok(wakes(pool, tasks)),
        }
    }

    pub(crate) fn fire(self, tasks: u64, submit: impl Fn(u64) + Sync) -> Result<Vec<f64>> {
        let goal = tally::total() + tally::expected(tasks);
        let share = tasks / self.producers();
        let produce =
            |producer| (producer * share + 1..(producer + 1) * share + 1).for_each(&submit);
        let start = Instant::now();
        thread::scope(|scope| {
            for producer in 1..self.producers() {
                scope.spawn(move || produce(producer));
            }
            produce(0);
        });
        tally::wait_for(goal)?;
        Ok(vec![nanos_each(start, tasks)])
    }
}

pub(crate) fn batches(tasks: u64, sum: impl Fn(Range<u64>) -> Option<u64>) -> Result<Vec<f64>> {
    let start = Instant::now();
    let total: Option<u64> = (0..tasks / BATCH)
        .map(|batch| sum(batch * BATCH + 1..(batch + 1) * BATCH + 1))
        .sum();
    let each = nanos_each(start, tasks);
    ensure!(
        total == Some(tally::expected(tasks)),
        "results went missing"
    );
    Ok(vec![each])
}

fn round_trips(pool: &impl TimedPool, tasks: u64) -> Result<Vec<f64>> {
    let mut samples = Vec::with_capacity(tasks as usize);
    for number in 0..tasks {
        let start = Instant::now();
        let result = pool.call(move || number);
        samples.push(nanos_each(start, 1));
        ensure!(result == number, "a handle gave another task's result");
    }
    Ok([0.5, 0.99].map(|q| quantile(&mut samples, q)).to_vec())
}

fn wakes(pool: &impl TimedPool, tasks: u64) -> Vec<f64> {
    let wake = |_| {
        thread::sleep(IDLE_FOR);
        let start = Instant::now();
        pool.call(move || start.elapsed().as_nanos() as u64) as f64
    };
    let mut samples: Vec<f64> = (0..tasks).map(wake).collect();
    vec![quantile(&mut samples, 0.5)]
}

pub(crate) fn nanos_each(start: Instant, tasks: u64) -> f64 {
    start.elapsed().as_nanos() as f64 / tasks as f64
}

pub(crate) fn quantile(samples: &mut [f64], quantile: f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() as f64 * quantile) as usize]
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

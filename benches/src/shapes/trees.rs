//! Tasks that make tasks: each adds the middle number of its range, and has a child for either half.

use std::ops::Range;
use std::time::Instant;

use anyhow::{Result, ensure};
use executor_runtime::Pool;

use super::{CAPACITY, WORKERS};
use crate::pools::{Ours, TimedPool};
use crate::tally;
use crate::workload::nanos_each;

fn split(numbers: Range<u64>) -> (u64, [Option<Range<u64>>; 2]) {
    let middle = numbers.start.midpoint(numbers.end);
    let halves = [numbers.start..middle, middle + 1..numbers.end];
    (
        middle,
        halves.map(|half| (!half.is_empty()).then_some(half)),
    )
}

/// Nobody waits for a child. The last task to end ends the tree.
fn spawned(tasks: u64, plant: impl FnOnce(Range<u64>)) -> Result<f64> {
    let start = Instant::now();
    plant(1..tasks + 1);
    tally::wait_for(tally::expected(tasks))?;
    Ok(nanos_each(start, tasks))
}

pub(super) fn spawned_ours(tasks: u64) -> Result<f64> {
    fn grow(pool: &'static Pool, numbers: Range<u64>) {
        let task = move || {
            let (middle, halves) = split(numbers);
            halves
                .into_iter()
                .flatten()
                .for_each(|half| grow(pool, half));
            tally::add(middle);
        };
        pool.execute(task).expect("a full pool runs the child here");
    }
    with_static_pool(|pool| spawned(tasks, |numbers| grow(pool, numbers)))
}

pub(super) fn spawned_rayon(tasks: u64) -> Result<f64> {
    fn grow(numbers: Range<u64>) {
        rayon::spawn(move || {
            let (middle, halves) = split(numbers);
            halves.into_iter().flatten().for_each(grow);
            tally::add(middle);
        });
    }
    let pool = rayon::ThreadPool::start(WORKERS, CAPACITY)?;
    spawned(tasks, |numbers| pool.install(|| grow(numbers)))
}

/// Each parent waits for its children's sums.
fn joined(tasks: u64, sum: impl FnOnce(Range<u64>) -> u64) -> Result<f64> {
    let start = Instant::now();
    ensure!(
        sum(1..tasks + 1) == tally::expected(tasks),
        "results went missing"
    );
    Ok(nanos_each(start, tasks))
}

pub(super) fn joined_ours(tasks: u64) -> Result<f64> {
    fn sum(pool: &'static Pool, numbers: Range<u64>) -> u64 {
        let (middle, halves) = split(numbers);
        let submit = |half| {
            pool.submit(move || sum(pool, half))
                .expect("the pool has room")
        };
        let children = halves.map(|half| half.map(submit)).into_iter().flatten();
        middle
            + children
                .map(|child| child.join().expect("the task ran"))
                .sum::<u64>()
    }
    with_static_pool(|pool| {
        let root = |numbers| {
            pool.submit(move || sum(pool, numbers))
                .expect("the pool is empty")
        };
        joined(tasks, |numbers| root(numbers).join().expect("the task ran"))
    })
}

/// Like ours, each child is a task that owns what it captures and has a handle.
pub(super) fn joined_tokio(tasks: u64) -> Result<f64> {
    #[expect(clippy::manual_async_fn, reason = "recursion needs `Send` written out")]
    fn sum(numbers: Range<u64>) -> impl Future<Output = u64> + Send {
        async move {
            let (mut total, halves) = split(numbers);
            let children = halves.map(|half| half.map(|half| tokio::spawn(sum(half))));
            for child in children.into_iter().flatten() {
                total += child.await.expect("the task ran");
            }
            total
        }
    }
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(WORKERS)
        .build()?;
    joined(tasks, |numbers| {
        runtime
            .block_on(runtime.spawn(sum(numbers)))
            .expect("the task ran")
    })
}

/// Here a child borrows its parent's stack, and is a plain call unless another thread steals it.
pub(super) fn joined_rayon(tasks: u64) -> Result<f64> {
    fn sum(numbers: Range<u64>) -> u64 {
        let (middle, [left, right]) = split(numbers);
        let (left, right) = rayon::join(|| left.map_or(0, sum), || right.map_or(0, sum));
        middle + left + right
    }
    let pool = rayon::ThreadPool::start(WORKERS, CAPACITY)?;
    joined(tasks, |numbers| pool.install(|| sum(numbers)))
}

/// As in a service that keeps its pool in a static, a task finds it without a reference count, like rayon's.
fn with_static_pool(measure: impl FnOnce(&'static Pool) -> Result<f64>) -> Result<f64> {
    let ours = Ours::start(WORKERS, CAPACITY)?;
    let measured = measure(Box::leak(Box::new(ours.0.clone())));
    ours.0.shutdown();
    measured
}

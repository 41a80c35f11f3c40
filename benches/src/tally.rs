//! Proves that every task ran, with no write that two threads share.
//!
//! Task number `n` adds `n` to its own thread's counter, and the run is over when the counters add
//! up to 1 + 2 + … + the number of tasks.

use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use crossbeam_utils::CachePadded;

static COUNTERS: Mutex<Vec<&'static AtomicU64>> = Mutex::new(Vec::new());

thread_local! {
    static OWN: Cell<Option<&'static AtomicU64>> = const { Cell::new(None) };
}

#[inline]
pub(crate) fn add(number: u64) {
    let counter = OWN.get().unwrap_or_else(enrol);
    // Only this thread writes here, so no read-modify-write is needed.
    counter.store(counter.load(Ordering::Relaxed) + number, Ordering::Relaxed);
}

#[cold]
fn enrol() -> &'static AtomicU64 {
    let counter: &'static CachePadded<AtomicU64> = Box::leak(Box::default());
    COUNTERS.lock().expect("not poisoned").push(counter);
    OWN.set(Some(counter));
    counter
}

/// Forgets the threads of earlier pools, so that waiting costs each pool the same.
pub(crate) fn reset() {
    COUNTERS.lock().expect("not poisoned").clear();
}

pub(crate) fn total() -> u64 {
    let counters = COUNTERS.lock().expect("not poisoned");
    counters.iter().map(|c| c.load(Ordering::Relaxed)).sum()
}

/// 1 + 2 + … + `tasks`.
pub(crate) fn expected(tasks: u64) -> u64 {
    tasks * (tasks + 1) / 2
}

/// Sleeps, leaving the cores to the workers, until the counters add up to exactly `goal`.
pub(crate) fn wait_for(goal: u64) -> Result<()> {
    let start = Instant::now();
    while total() < goal {
        ensure!(start.elapsed().as_secs() < 30, "some tasks never ran");
        thread::sleep(Duration::from_micros(20));
    }
    ensure!(total() == goal, "some tasks ran twice");
    Ok(())
}

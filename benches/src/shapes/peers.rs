//! What a Rust service would write to get an order or a policy that the crates lack.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;

use anyhow::Result;

use crate::pools::{Boxed, Crossbeam, TimedPool};

/// One queue and one worker for each share of the keys, so a slow key holds up its neighbours.
pub(super) struct Striped(pub(super) Vec<Crossbeam>, RandomState);

impl Striped {
    pub(super) fn start(workers: usize, capacity: usize) -> Result<Self> {
        let stripes = (0..workers).map(|_| Crossbeam::start(1, capacity / workers));
        Ok(Self(stripes.collect::<Result<_>>()?, RandomState::new()))
    }

    pub(super) fn execute(&self, key: u64, task: impl FnOnce() + Send + 'static) {
        self.0[self.1.hash_one(key) as usize % self.0.len()].execute(task);
    }
}

/// An unbounded priority queue under a mutex.
pub(super) struct Prioritised(Arc<(Mutex<Queue>, Condvar)>);

#[derive(Default)]
struct Queue {
    tasks: BTreeMap<(Reverse<i32>, u64), Boxed>,
    submitted: u64,
    sleepers: usize,
    closed: bool,
}

impl Prioritised {
    pub(super) fn start(workers: usize) -> Self {
        let shared = Arc::new((Mutex::new(Queue::default()), Condvar::new()));
        for shared in vec![Arc::clone(&shared); workers] {
            thread::spawn(move || std::iter::from_fn(|| next(&shared)).for_each(|task| task()));
        }
        Self(shared)
    }

    pub(super) fn execute(&self, priority: i32, task: impl FnOnce() + Send + 'static) {
        let task = Box::new(task);
        let mut queue = self.0.0.lock().expect("no task runs under the lock");
        queue.submitted += 1;
        let rank = (Reverse(priority), queue.submitted);
        queue.tasks.insert(rank, task);
        let has_sleeper = queue.sleepers > 0;
        drop(queue);
        if has_sleeper {
            self.0.1.notify_one();
        }
    }
}

fn next((queue, filled): &(Mutex<Queue>, Condvar)) -> Option<Boxed> {
    let mut queue = queue.lock().ok()?;
    queue.sleepers += 1;
    let is_idle = |queue: &mut Queue| queue.tasks.is_empty() && !queue.closed;
    let mut queue = filled.wait_while(queue, is_idle).ok()?;
    queue.sleepers -= 1;
    queue.tasks.pop_first().map(|(_, task)| task)
}

impl Drop for Prioritised {
    fn drop(&mut self) {
        self.0.0.lock().expect("no task runs under the lock").closed = true;
        self.0.1.notify_all();
    }
}

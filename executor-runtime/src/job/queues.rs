//! What a backend can see of the runs that have not ended.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use super::Dispatcher;

/// Runs that wait for an earlier one, under `overlap = "queue"` or `"replace"`, and are in no pool yet.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Queue {
    /// Their [key](super::Trigger::key), or else their job's name.
    pub key: Arc<str>,
    /// The job of the first of them.
    pub job: Arc<str>,
    /// How many they are.
    pub waiting: usize,
    /// How long ago the first was accepted.
    pub oldest_wait: Duration,
}

impl Dispatcher {
    /// Every such queue, longest wait first.
    pub fn queues(&self) -> Vec<Queue> {
        let heads = self.0.lanes.lock().lines();
        let mut queues = Vec::from_iter(heads.into_iter().map(|(first, waiting)| Queue {
            key: Arc::clone(first.lane.name()),
            job: Arc::clone(&first.job.name),
            waiting,
            oldest_wait: first.snapshot().queued_at.elapsed().unwrap_or_default(),
        }));
        queues.sort_by_key(|queue| Reverse(queue.oldest_wait));
        queues
    }

    /// How many runs are queued or running.
    pub fn unended_runs(&self) -> usize {
        self.unended().len()
    }
}

//! What a pool counts, and the snapshots that show it.

use super::state::Shared;
use super::{Activity, Histogram, Outcome, RunLabel, TaskId};
use crate::interrupt::Reason;
use std::borrow::Cow;
use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// Each worker counts into its own, and they are merged when read.
#[derive(Clone, Default)]
pub(super) struct Tally {
    outcomes: [u64; Outcome::ALL.len()],
    pub(super) queue_wait: Histogram,
    pub(super) run_time: Histogram,
}

impl Tally {
    #[inline]
    pub(super) fn count(&mut self, outcome: Outcome) {
        self.outcomes[outcome as usize] += 1;
    }

    pub(super) fn merge(&mut self, other: &Self) {
        for (count, more) in self.outcomes.iter_mut().zip(other.outcomes) {
            *count += more;
        }
        self.queue_wait.merge(&other.queue_wait);
        self.run_time.merge(&other.run_time);
    }
}

/// A pool's figures, all from one instant.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stats {
    /// Threads that take tasks. Abandoned ones are not among them.
    pub threads: usize,
    /// Those that have a task.
    pub active: usize,
    /// Those that have none.
    pub idle: usize,
    /// The most threads there have been at once.
    pub largest: usize,
    /// Threads still inside a task that ignored its interrupt.
    pub abandoned: usize,
    /// Tasks that wait for a thread or for their key.
    pub queue_depth: usize,
    /// How long the oldest of them has waited.
    pub oldest_queued: Option<Duration>,
    /// Submitters that wait for room.
    pub waiting_submitters: usize,
    /// Submissions, accepted or not. At rest this equals [`Self::ended`].
    pub submitted: u64,
    /// Tasks that ran on their submitter's thread because the pool was full.
    pub caller_runs: u64,
    /// Times the operating system refused a thread.
    pub spawn_failures: u64,
    /// Panics in hooks and destructors. A task's own are counted as its outcome.
    pub hook_panics: u64,
    /// The time from submission to start.
    pub queue_wait: Histogram,
    /// The time from start to outcome.
    pub run_time: Histogram,
    outcomes: [u64; Outcome::ALL.len()],
}

impl Stats {
    /// How many submissions ended this way.
    pub fn count(&self, outcome: Outcome) -> u64 {
        self.outcomes[outcome as usize]
    }

    /// How many submissions have an outcome.
    pub fn ended(&self) -> u64 {
        self.outcomes.iter().sum()
    }
}

/// A task whose code is running.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TaskInfo {
    /// Its id, for [`Pool::cancel`](super::Pool::cancel).
    pub id: TaskId,
    /// Its name, if it was given one.
    pub name: Option<Cow<'static, str>>,
    /// The job run it belongs to.
    pub run: Option<RunLabel>,
    /// The source line that submitted it.
    pub origin: &'static Location<'static>,
    /// How long it has been running.
    pub age: Duration,
    /// Why it was asked to stop, if it was.
    pub interrupted: Option<Reason>,
    /// Whether it has been given up on.
    pub abandoned: bool,
    /// Its last [`checkpoint`](crate::interrupt::checkpoint).
    pub checkpoint: Option<&'static str>,
    /// Its last [`progress`](crate::interrupt::progress): done, and total.
    pub progress: Option<(u64, u64)>,
    /// The operating system's id of its thread, on Linux.
    pub thread_id: Option<u32>,
    /// The CPU time that its thread has used, earlier tasks included, on Linux.
    pub cpu_time: Option<Duration>,
    /// What its thread is doing, where Linux shows it.
    pub activity: Option<Activity>,
}

impl fmt::Display for TaskInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "task {}", self.id)?;
        if let Some(name) = &self.name {
            write!(f, " {name:?}")?;
        }
        if let Some(RunLabel { job, run }) = &self.run {
            write!(f, " of job {job:?}, run {run}")?;
        }
        write!(f, " (from {}, running for {:.1?})", self.origin, self.age)
    }
}

impl Shared {
    pub(super) fn stats(self: &Arc<Self>) -> Stats {
        self.transact(|state| {
            let mut tally = state.floor.seats.total();
            tally.outcomes[Outcome::Rejected as usize] = state.inbox.annex.refused;
            let (threads, queue_depth) = (state.floor.threads, state.depth());
            let active = state.active();
            let oldest = state.oldest().filter(|_| queue_depth > 0);
            Stats {
                threads,
                active,
                idle: threads - active,
                largest: state.floor.largest,
                abandoned: state.floor.abandoned,
                queue_depth,
                oldest_queued: oldest.map(|entry| {
                    Duration::from_nanos(self.clock.now().saturating_sub(entry.queued_at))
                }),
                waiting_submitters: state.floor.submitters.len(),
                submitted: state.inbox.accepted + state.inbox.annex.refused,
                caller_runs: state.floor.caller_runs,
                spawn_failures: state.floor.spawn_failures,
                hook_panics: self.hook_panics.load(Relaxed) + self.hook_threads.panics(),
                queue_wait: tally.queue_wait,
                run_time: tally.run_time,
                outcomes: tally.outcomes,
            }
        })
    }

    pub(super) fn tasks(&self) -> Vec<TaskInfo> {
        let now = self.clock.now();
        let mut tasks: Vec<_> = self
            .floor
            .lock()
            .seats
            .iter()
            .filter_map(|(_, seat)| seat.describe(now))
            .collect();
        tasks.sort_by_key(|task| task.id);
        tasks
    }
}

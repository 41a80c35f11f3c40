//! What each job has done since the executor started.

use std::ops::{Deref, DerefMut};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use crate::store::{Run, RunStatus};

/// Runs take from milliseconds to a night, a wider range than a pool's tasks.
const DURATION_BOUNDS_MS: [u64; 14] = [
    10, 50, 250, 1_000, 5_000, 15_000, 60_000, 180_000, 600_000, 1_800_000, 3_600_000, 10_800_000,
    21_600_000, 86_400_000,
];

/// How many of a job's latest statuses are kept.
const RECENT: usize = 20;

/// What changes about a job while the executor runs.
#[derive(Debug, Default)]
pub(super) struct Activity {
    pub(super) paused: bool,
    pub(super) next_fire: Option<SystemTime>,
    pub(super) stats: SparseStats,
}

/// Takes no room until the job has had a run, as an executor may have very many idle jobs.
#[derive(Debug, Default)]
pub(super) struct SparseStats(Option<Box<JobStats>>);

impl Deref for SparseStats {
    type Target = JobStats;

    fn deref(&self) -> &JobStats {
        static NO_RUNS: LazyLock<JobStats> = LazyLock::new(JobStats::default);
        self.0.as_deref().unwrap_or(&NO_RUNS)
    }
}

impl DerefMut for SparseStats {
    fn deref_mut(&mut self) -> &mut JobStats {
        self.0.get_or_insert_default()
    }
}

/// A job's runs since the executor started.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct JobStats {
    by_status: [u64; RunStatus::ALL.len()],
    recent: [Option<RunStatus>; RECENT],
    /// The status of the run that ended last.
    pub last_status: Option<RunStatus>,
    /// When a run last succeeded.
    pub last_success: Option<SystemTime>,
    /// How long after its fire time the latest run started.
    pub lateness: Option<Duration>,
    /// How long runs took, from start to end.
    pub duration: RunDurations,
}

impl JobStats {
    /// How many runs are queued or running now, or have ever ended with this final status.
    pub fn count(&self, status: RunStatus) -> u64 {
        self.by_status[status as usize]
    }

    /// The statuses of the runs that ended last, newest first.
    pub fn recent(&self) -> impl Iterator<Item = RunStatus> {
        self.recent.into_iter().flatten()
    }

    /// Notes that `run` has moved to its status from `before`. `took` is how long it has been running.
    pub(super) fn record(&mut self, before: Option<RunStatus>, run: &Run, took: Option<Duration>) {
        if let Some(before) = before {
            self.by_status[before as usize] -= 1;
        }
        self.by_status[run.status as usize] += 1;
        if run.status == RunStatus::Running {
            self.lateness = run
                .started_at
                .map(|at| at.duration_since(run.fire_time).unwrap_or_default());
        }
        if run.status == RunStatus::Succeeded {
            self.last_success = run.ended_at;
        }
        if run.status.is_final() {
            self.last_status = Some(run.status);
            self.recent.rotate_right(1);
            self.recent[0] = Some(run.status);
            took.into_iter().for_each(|took| self.duration.record(took));
        }
    }
}

/// A histogram of how long runs took.
#[derive(Clone, Debug, Default)]
pub struct RunDurations {
    /// One count for each bound, and one for runs past the last.
    counts: [u64; DURATION_BOUNDS_MS.len() + 1],
    sum: Duration,
}

impl RunDurations {
    /// Each finite upper bound, with how many runs took no longer.
    pub fn buckets(&self) -> impl Iterator<Item = (Duration, u64)> {
        DURATION_BOUNDS_MS
            .iter()
            .zip(self.counts)
            .scan(0, |total, (&bound, count)| {
                *total += count;
                Some((Duration::from_millis(bound), *total))
            })
    }

    /// How many runs there were.
    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// How long they took together.
    pub fn sum(&self) -> Duration {
        self.sum
    }

    fn record(&mut self, took: Duration) {
        self.counts
            [DURATION_BOUNDS_MS.partition_point(|&bound| Duration::from_millis(bound) < took)] += 1;
        self.sum += took;
    }
}

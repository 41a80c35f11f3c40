//! Every metric, and how it is read from a pool or a job.

use std::time::{Duration, SystemTime};

use crate::job::{BackendStatus, JobInfo};
use crate::pool::{Histogram, Outcome, Settings, Stats};
use crate::store::RunStatus;

/// A metric that each `T` has.
pub(super) struct Family<T: 'static> {
    pub(super) name: &'static str,
    pub(super) help: &'static str,
    pub(super) read: Read<T>,
}

pub(super) enum Read<T> {
    /// `None` leaves the series out.
    Gauge(fn(&T) -> Option<f64>),
    Counter(fn(&T) -> u64),
    /// One counter for each value of a label.
    Counters(&'static str, fn(&T) -> Vec<(&'static str, u64)>),
    Histogram(fn(&T) -> Buckets),
}

pub(super) struct Buckets {
    /// Finite upper bounds, each with its cumulative count.
    pub(super) bounds: Vec<(Duration, u64)>,
    pub(super) count: u64,
    pub(super) sum: Duration,
}

impl From<&Histogram> for Buckets {
    fn from(histogram: &Histogram) -> Self {
        // Every other bound halves the series that Prometheus must store.
        let bounds = histogram.buckets().step_by(2).collect();
        Self {
            bounds,
            count: histogram.count(),
            sum: histogram.sum(),
        }
    }
}

pub(super) struct PoolState {
    pub(super) settings: Settings,
    pub(super) stats: Stats,
}

pub(super) const fn family<T>(name: &'static str, help: &'static str, read: Read<T>) -> Family<T> {
    Family { name, help, read }
}

fn unix_seconds(time: SystemTime) -> Option<f64> {
    Some(
        time.duration_since(SystemTime::UNIX_EPOCH)
            .ok()?
            .as_secs_f64(),
    )
}

#[rustfmt::skip]
pub(super) const POOL: &[Family<PoolState>] = &[
    family("executor_pool_core_threads", "Threads that stay when idle.",
        Read::Gauge(|pool| Some(pool.settings.core_threads as f64))),
    family("executor_pool_max_threads", "The most threads that may take tasks.",
        Read::Gauge(|pool| Some(pool.settings.max_threads as f64))),
    family("executor_pool_threads", "Threads that take tasks, not counting abandoned ones.",
        Read::Gauge(|pool| Some(pool.stats.threads as f64))),
    family("executor_pool_active_threads", "Threads that have a task.",
        Read::Gauge(|pool| Some(pool.stats.active as f64))),
    family("executor_pool_largest_threads", "The most threads there have been at once.",
        Read::Gauge(|pool| Some(pool.stats.largest as f64))),
    family("executor_pool_abandoned_threads", "Threads still inside a task that ignored its interrupt.",
        Read::Gauge(|pool| Some(pool.stats.abandoned as f64))),
    family("executor_pool_max_abandoned_threads", "How many abandoned threads are replaced.",
        Read::Gauge(|pool| Some(pool.settings.max_abandoned as f64))),
    family("executor_pool_queue_capacity", "How many tasks may wait.",
        Read::Gauge(|pool| Some(pool.settings.queue_capacity as f64))),
    family("executor_pool_queue_depth", "Tasks that wait.",
        Read::Gauge(|pool| Some(pool.stats.queue_depth as f64))),
    family("executor_pool_oldest_queued_seconds", "How long the oldest waiting task has waited, or 0.",
        Read::Gauge(|pool| Some(pool.stats.oldest_queued.unwrap_or_default().as_secs_f64()))),
    family("executor_pool_waiting_submitters", "Submitters that wait for room.",
        Read::Gauge(|pool| Some(pool.stats.waiting_submitters as f64))),
    family("executor_pool_submitted_total", "Submissions, accepted or not.",
        Read::Counter(|pool| pool.stats.submitted)),
    family("executor_pool_tasks_total", "Submissions that have ended, by outcome.",
        Read::Counters("outcome", |pool| Outcome::ALL.map(|each| (each.as_str(), pool.stats.count(each))).into())),
    family("executor_pool_caller_runs_total", "Tasks that ran on their submitter's thread.",
        Read::Counter(|pool| pool.stats.caller_runs)),
    family("executor_pool_spawn_failures_total", "Times the operating system refused a thread.",
        Read::Counter(|pool| pool.stats.spawn_failures)),
    family("executor_pool_hook_panics_total", "Panics in hooks and destructors.",
        Read::Counter(|pool| pool.stats.hook_panics)),
    family("executor_pool_queue_wait_seconds", "The time from a task's submission to its start.",
        Read::Histogram(|pool| (&pool.stats.queue_wait).into())),
    family("executor_pool_run_seconds", "The time from a task's start to its outcome.",
        Read::Histogram(|pool| (&pool.stats.run_time).into())),
];

#[rustfmt::skip]
pub(super) const JOB: &[Family<JobInfo>] = &[
    family("executor_job_paused", "1 while the job is paused, and otherwise 0.",
        Read::Gauge(|job| Some(job.paused.into()))),
    family("executor_job_queued_runs", "Runs that are accepted and have not started.",
        Read::Gauge(|job| Some(job.stats.count(RunStatus::Queued) as f64))),
    family("executor_job_running_runs", "Runs that have started and not ended.",
        Read::Gauge(|job| Some(job.stats.count(RunStatus::Running) as f64))),
    family("executor_job_runs_total", "Runs that have ended, by status.",
        Read::Counters("status", |job| {
            let ended = RunStatus::ALL.into_iter().filter(|status| status.is_final());
            ended.map(|status| (status.as_str(), job.stats.count(status))).collect()
        })),
    family("executor_job_last_success_timestamp_seconds", "When a run last succeeded, in Unix time.",
        Read::Gauge(|job| job.stats.last_success.and_then(unix_seconds))),
    family("executor_job_next_fire_timestamp_seconds", "When the job next fires, in Unix time.",
        Read::Gauge(|job| job.next_fire.and_then(unix_seconds))),
    family("executor_job_lateness_seconds", "How long after its fire time the latest run started.",
        Read::Gauge(|job| job.stats.lateness.map(|late| late.as_secs_f64()))),
    family("executor_job_run_seconds", "The time from a run's start to its end.",
        Read::Histogram(|job| {
            let durations = &job.stats.duration;
            Buckets { bounds: durations.buckets().collect(), count: durations.count(), sum: durations.sum() }
        })),
];

#[rustfmt::skip]
pub(super) const BACKEND: &[Family<BackendStatus>] = &[
    family("executor_backend_up", "1 while the scheduler backend can do its work, and otherwise 0.",
        Read::Gauge(|backend| Some(backend.problem.is_none().into()))),
];

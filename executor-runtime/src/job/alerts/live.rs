//! Runs that take far longer than usual, and runs that wait behind an earlier one.
//!
//! A run that waits for a worker is in its pool's queue, and the pool's rules see it there.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use super::key;
use crate::alert::{Condition, Kind, Level, Pass, longest_running, plural, spell};
use crate::job::Dispatcher;
use crate::job::live::LiveRun;
use crate::pool::Pool;
use crate::store::{RunQuery, RunStatus};

/// A job's usual duration is the longest of this many successes.
const USUAL_RUNS: usize = 20;

#[derive(Default)]
pub(super) struct LiveRules {
    /// The usual duration of each job that has a long run, read once for as long as it has one.
    usual: HashMap<Arc<str>, Option<Duration>>,
}

type ByJob<T> = BTreeMap<Arc<str>, Vec<(Arc<LiveRun>, T)>>;

/// Keeps the order within each job.
fn by_job<T>(runs: impl IntoIterator<Item = (Arc<LiveRun>, T)>) -> ByJob<T> {
    let mut jobs = ByJob::new();
    for (run, detail) in runs {
        jobs.entry(Arc::clone(&run.job.name))
            .or_default()
            .push((run, detail));
    }
    jobs
}

impl LiveRules {
    pub(super) fn evaluate(&mut self, dispatcher: &Dispatcher, pass: &mut Pass<'_>) {
        self.overdue(dispatcher, pass);
        let lines = dispatcher.0.lanes.lock().lines();
        for (name, lines) in by_job(lines) {
            waiting(&name, &lines, dispatcher, pass);
        }
    }

    fn overdue(&mut self, dispatcher: &Dispatcher, pass: &mut Pass<'_>) {
        let now = pass.now;
        let age = |run: &LiveRun| run.running_since().map(|began| now.since(began));
        let least = pass
            .rules
            .least(|rules| rules.stuck_after)
            .unwrap_or(Duration::MAX);
        let long = dispatcher
            .0
            .lanes
            .lock()
            .matching(|run| age(run) >= Some(least));
        let jobs = by_job(
            long.into_iter()
                .filter_map(|run| age(&run).map(|age| (run, age))),
        );
        self.usual.retain(|job, _| jobs.contains_key(job));

        for (name, mut runs) in jobs {
            let usual = *(self.usual.entry(Arc::clone(&name)))
                .or_insert_with(|| usual_duration(dispatcher, &name));
            let limit = pass.rules.of(None, Some(&name)).stuck_limit(usual);
            runs.retain(|&(_, age)| limit.is_some_and(|limit| age >= limit));
            let Some((run, age)) = runs.iter().max_by_key(|(_, age)| *age) else {
                continue;
            };
            pass.counted(
                key(Kind::Stuck, &run.job).rule("overdue"),
                runs.len() as u64,
                || {
                    let mut what = format!("run {} of job `{name}`", run.id);
                    if runs.len() > 1 {
                        what += &format!(", and {} more", runs.len() - 1);
                    }
                    // Its sub-tasks may be on any pool.
                    let mut tasks: Vec<_> = dispatcher
                        .pools()
                        .iter()
                        .flat_map(Pool::unprobed_tasks)
                        .collect();
                    tasks.retain(|task| task.run.as_ref().is_some_and(|label| label.run == run.id));
                    Condition::overdue(&what, *age, usual).tasks(longest_running(tasks))
                },
            );
        }
    }
}

/// From the history, so that a nightly job has one after a restart.
fn usual_duration(dispatcher: &Dispatcher, job: &str) -> Option<Duration> {
    let query = RunQuery {
        job: Some(job.to_owned()),
        status: Some(RunStatus::Succeeded),
        limit: USUAL_RUNS,
        ..RunQuery::default()
    };
    let runs = dispatcher.runs(&query).runs.into_iter();
    runs.filter_map(|run| run.ended_at?.duration_since(run.started_at?).ok())
        .max()
}

/// `lines` has the first waiting run of each of the job's lanes, with how many wait there.
fn waiting(
    name: &str,
    lines: &[(Arc<LiveRun>, usize)],
    dispatcher: &Dispatcher,
    pass: &mut Pass<'_>,
) {
    let Some((first, _)) = lines.iter().min_by_key(|(run, _)| run.id) else {
        return;
    };
    let (pool, run) = (&first.job.pool, first.snapshot());
    let since = run
        .not_before
        .map_or(run.queued_at, |time| time.max(run.queued_at));
    let waited = pass.now.wall.duration_since(since).unwrap_or_default();
    let limit = pass.rules.of(Some(pool.name()), Some(name)).backlog_wait;
    pass.state(key(Kind::Backlog, &first.job).rule("serial"), Level::of_time(waited, limit), || {
        let (count, limit) = (lines.iter().map(|(_, count)| *count as u64).sum(), limit.unwrap_or_default());
        let summary = format!(
            "job `{name}` has {} waiting for earlier ones of the same shard; run {} has waited {}, and backlog_wait is {}",
            plural(count, "run"),
            run.id,
            spell(waited),
            spell(limit)
        );
        let mut tasks = pool.unprobed_tasks();
        tasks.retain(|task| task.run.as_ref().is_some_and(|label| *label.job == *name));
        let advice = match tasks.is_empty() {
            true => format!("The earlier run is not on a thread. {}", dispatcher.alerts().sizing(pool).advice),
            false => "More threads will not help: a shard's runs go one at a time. Fire the job less often, or \
                      give it more shards."
                .to_owned(),
        };
        Condition::new(Kind::Backlog, summary)
            .number("queue_depth", count as f64)
            .number("oldest_queued_seconds", waited.as_secs_f64())
            .number("backlog_wait_seconds", limit.as_secs_f64())
            .tasks(longest_running(tasks))
            .advice(advice)
    });
}

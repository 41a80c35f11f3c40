//! Runs that failed, timed out or were skipped.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::key;
use crate::alert::{AlertTask, Condition, Kind, Level, Pass, Severity, plural};
use crate::job::catalog::JobEntry;
use crate::job::dispatcher::Core;
use crate::store::{Run, RunId, RunStatus};

/// How many of a job's last runs make its failure rate, unless `failure_rate_min` asks for more.
const RATE_RUNS: u64 = 20;
/// After this long without a run, a job that has no next fire time is taken to run elsewhere or not at all.
const LAPSE: Duration = Duration::from_secs(24 * 3600);

/// How late a fire may start here before it is taken to have run elsewhere, if `missed_after` is off.
const MOVE_PATIENCE: Duration = Duration::from_secs(60);

/// What has lately gone wrong, for the jobs where something has.
#[derive(Default)]
pub(in crate::job) struct Outcomes(pub(super) Mutex<HashMap<Arc<str>, Record>>);

#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Record {
    pub(super) updated: SystemTime,
    /// The fire of the last run that ended, and how many times that has changed.
    fire: (u64, u64),
    /// A bit for each of the last runs, set if it did not succeed, and how many runs there have been.
    recent: (u64, u64),
    failures: Streak,
    timeouts: Streak,
    skips: Streak,
    /// Fires that have run in full since the last skip, and the latest of them.
    unskipped: (u32, u64),
    /// In a cluster, the job's first fire time since `updated`.
    #[serde(skip)]
    awaited: Option<SystemTime>,
    /// That fire has run on another node, which now has the job to answer for.
    #[serde(skip)]
    has_moved: bool,
}

/// Runs that have gone wrong in one way.
#[derive(Clone, Default, Deserialize, Serialize)]
struct Streak {
    count: u64,
    /// Shards that have not succeeded since, each with its fire's number.
    shards: BTreeMap<u32, u64>,
    last: Option<Box<Culprit>>,
    /// A pass has yet to see the latest, which a success may have followed already.
    is_news: bool,
}

#[derive(Clone, Deserialize, Serialize)]
struct Culprit {
    id: RunId,
    fire_id: u64,
    shard: (u32, u32),
    status: RunStatus,
    message: String,
}

impl Core {
    /// Tells the rules of a run that has ended, once it is known whether another attempt follows.
    pub(in crate::job) fn note_outcome(&self, job: &JobEntry, run: &Run) {
        let is_trouble = match run.status {
            RunStatus::Succeeded => false,
            // It is not the shard's last word.
            _ if run.next.is_some() || self.backend_tries_again(job, run) => return,
            // It was cut off, and nobody will run it again.
            _ if run.drained && self.duties.get().is_some_and(|duties| duties.reruns) => true,
            RunStatus::Failed | RunStatus::Lost | RunStatus::TimedOut | RunStatus::Skipped => true,
            RunStatus::Queued | RunStatus::Running | RunStatus::Cancelled => return,
        };
        let successes = is_trouble.then(|| job.activity.lock().stats.count(RunStatus::Succeeded));
        let mut records = self.outcomes.0.lock();
        if let Some(successes) = successes {
            records
                .entry(Arc::clone(&job.name))
                .or_insert_with(|| Record::after(successes));
        }
        records
            .get_mut(&job.name)
            .into_iter()
            .for_each(|record| record.note(run));
    }

    fn backend_tries_again(&self, job: &JobEntry, run: &Run) -> bool {
        let follows = |setback| job.settings.retry.next(setback, run.tries, 0.0).is_some();
        self.is_in_cluster() && run.setback().is_some_and(follows)
    }

    pub(super) fn is_in_cluster(&self) -> bool {
        (self.duties.get()).is_some_and(|duties| duties.backend_retries)
    }
}

impl Outcomes {
    pub(super) fn evaluate(&self, core: &Core, pass: &mut Pass<'_>) {
        let is_cluster = core.is_in_cluster();
        let names: Vec<_> = self.0.lock().keys().cloned().collect();
        for name in names {
            let job = core.catalog.find(&name);
            let (next_fire, is_busy) = job.as_deref().map_or((None, false), prospects);
            let is_due = next_fire.is_some();
            let is_paused = job.as_ref().is_some_and(|job| job.activity.lock().paused);
            let mut records = self.0.lock();
            let Some(record) = records.get_mut(&name) else {
                continue;
            };
            let idle = pass.now.wall.duration_since(record.updated);
            if is_cluster && !is_busy && !is_paused {
                let patience = pass.rules.of(None, Some(&name)).missed_after;
                record.notice_move(next_fire, pass.now.wall, patience.unwrap_or(MOVE_PATIENCE));
            }
            let has_lapsed = record.has_moved || (!is_due && idle.is_ok_and(|idle| idle > LAPSE));
            if has_lapsed {
                // Its failures stay, or a weekly job would never reach a threshold of two.
                (record.recent, record.skips) = ((0, 0), Streak::default());
            }
            let seen = record.take_news();
            if job.is_none() || record.is_clean() {
                records.remove(&name);
            }
            drop(records);
            if let Some(job) = job.filter(|_| !has_lapsed) {
                seen.report(&job, is_due || is_busy, pass);
            }
        }
    }
}

/// The job's next fire time, and whether it has runs queued or running.
fn prospects(job: &JobEntry) -> (Option<SystemTime>, bool) {
    let activity = job.activity.lock();
    let live = activity.stats.count(RunStatus::Queued) + activity.stats.count(RunStatus::Running);
    (activity.next_fire, live > 0)
}

impl Record {
    fn after(successes: u64) -> Self {
        Self {
            updated: SystemTime::now(),
            fire: (0, 0),
            recent: (0, successes),
            failures: Streak::default(),
            timeouts: Streak::default(),
            skips: Streak::default(),
            unskipped: (0, 0),
            awaited: None,
            has_moved: false,
        }
    }

    fn notice_move(&mut self, next_fire: Option<SystemTime>, now: SystemTime, patience: Duration) {
        self.awaited = self
            .awaited
            .or(next_fire.filter(|&time| time > self.updated));
        let has_passed = |awaited| {
            next_fire > Some(awaited)
                && now
                    .duration_since(awaited)
                    .is_ok_and(|late| late > patience)
        };
        if !self.has_moved && self.awaited.is_some_and(has_passed) {
            // Counted, so that any shard's success here ends the streaks.
            (self.has_moved, self.fire.1) = (true, self.fire.1 + 1);
        }
    }

    fn note(&mut self, run: &Run) {
        (self.updated, self.awaited, self.has_moved) = (SystemTime::now(), None, false);
        let last_skip = self.skips.last.as_ref().map(|skip| (skip.id, skip.fire_id));
        let is_another_fire = last_skip.is_none_or(|(_, fire)| fire != run.fire_id);
        if run.status == RunStatus::Skipped {
            self.unskipped = (0, run.fire_id);
            if is_another_fire {
                self.skips.add(run);
            }
            return;
        }
        // The run that was in the way ends after the skips that it caused, and says nothing about later fires.
        if is_another_fire
            && last_skip.is_some_and(|(id, _)| run.id > id)
            && self.unskipped.1 != run.fire_id
        {
            self.unskipped = (self.unskipped.0 + 1, run.fire_id);
        }

        self.fire = (
            run.fire_id,
            self.fire.1 + u64::from(self.fire.0 != run.fire_id),
        );
        let is_bad = run.status != RunStatus::Succeeded;
        self.recent = (self.recent.0 << 1 | u64::from(is_bad), self.recent.1 + 1);
        let (shard, fire) = (run.shard_index, self.fire.1);
        let streak = match run.status {
            RunStatus::Succeeded => {
                for streak in [&mut self.failures, &mut self.timeouts] {
                    // A shard that a whole later fire has passed by now runs elsewhere.
                    (streak.shards)
                        .retain(|&index, &mut failed| index != shard && failed + 1 >= fire);
                }
                return;
            }
            RunStatus::TimedOut => &mut self.timeouts,
            _ => &mut self.failures,
        };
        streak.add(run);
        streak.shards.insert(shard, fire);
    }

    /// A copy for this pass. What is over is forgotten once the copy has it.
    fn take_news(&mut self) -> Self {
        let seen = self.clone();
        for streak in [&mut self.failures, &mut self.timeouts] {
            streak.is_news = false;
            if streak.shards.is_empty() {
                *streak = Streak::default();
            }
        }
        self.skips.is_news = false;
        // One fire that runs is not enough, or a job that skips every other would never be noticed.
        if self.unskipped.0 >= 2 {
            self.skips = Streak::default();
        }
        seen
    }

    fn is_clean(&self) -> bool {
        self.recent.0 == 0 && self.failures.count + self.timeouts.count + self.skips.count == 0
    }

    fn report(&self, job: &JobEntry, may_skip_again: bool, pass: &mut Pass<'_>) {
        let (name, rules) = (&job.name, pass.rules.of(None, Some(&job.name)));
        for (streak, key, least, verb) in [
            (
                &self.failures,
                key(Kind::Failure, job),
                rules.failures,
                "failed",
            ),
            (
                &self.timeouts,
                key(Kind::Timeout, job).rule("run_timeout"),
                rules.timeouts,
                "timed out",
            ),
        ] {
            if let Some(last) = streak.reaches(least, !streak.shards.is_empty()) {
                let kind = key.kind;
                pass.counted(key, streak.count, || {
                    let what = format!(
                        "job `{name}` has had {} that {verb}",
                        plural(streak.count, "run")
                    );
                    (last.describe(kind, &what, job))
                        .severity(Severity::Critical)
                        .number("shards", streak.shards.len() as f64)
                });
            }
        }

        if let Some(last) = self
            .skips
            .reaches(rules.skips, self.unskipped.0 == 0 && may_skip_again)
        {
            pass.counted(key(Kind::Missed, job).rule("skipped"), self.skips.count, || {
                let what = format!("job `{name}` keeps being skipped, {} so far", plural(self.skips.count, "fire"));
                last.describe(Kind::Missed, &what, job).severity(Severity::Warning).advice(
                    "If an earlier run is in the way, see why it takes so long, fire the job less often, or set \
                     overlap = \"queue\". More threads help only if that run was waiting for one.",
                )
            });
        }

        let all = self
            .recent
            .1
            .min(RATE_RUNS.max(rules.failure_rate_min))
            .clamp(1, u64::BITS.into());
        let bad =
            u64::from((self.recent.0 & (u64::MAX >> (u64::from(u64::BITS) - all))).count_ones());
        pass.state(
            key(Kind::FailureRate, job),
            Level::of_rate(bad, all, rules),
            || {
                let summary =
                    format!("{bad} of the last {all} runs of job `{name}` failed or timed out");
                Condition::rate(summary, bad, all)
            },
        );
    }
}

impl Streak {
    fn add(&mut self, run: &Run) {
        self.count += 1;
        self.is_news = true;
        self.last = Some(Box::new(Culprit {
            id: run.id,
            fire_id: run.fire_id,
            shard: (run.shard_index, run.shard_total),
            status: run.status,
            message: run.message[..run.message.floor_char_boundary(1_000)].to_owned(),
        }));
    }

    /// The last run, if there is an alert to make of them.
    fn reaches(&self, least: Option<u64>, lasts: bool) -> Option<&Culprit> {
        (self.last.as_deref())
            .filter(|_| (lasts || self.is_news) && least.is_some_and(|least| self.count >= least))
    }
}

impl Culprit {
    fn describe(&self, kind: Kind, what: &str, job: &JobEntry) -> Condition {
        let Self {
            id,
            shard: (index, total),
            message,
            ..
        } = self;
        let task = AlertTask {
            name: Some(format!("shard {index} of {total}")),
            job: Some(job.name.to_string()),
            run: Some(*id),
            origin: job.handler.origin.to_string(),
            state: self.status.as_str(),
            ..AlertTask::default()
        };
        Condition::new(
            kind,
            format!("{what}; the last is run {id}, shard {index} of {total}: {message}"),
        )
        .tasks([task])
        .advice(format!("Its log is at /api/v1/runs/{id}/log."))
    }
}

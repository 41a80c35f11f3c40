//! The rules for a pool: readings in, findings out.

use std::sync::Arc;
use std::time::Instant;

use super::check::{Check, Evidence, Scene};
use super::condition::{plural, spell};
use super::engine::{Level, Pass};
use super::measures::{Incident, Sustained, Window};
use super::retuned::Retuned;
use super::watch::named;
use super::{Condition, Depth, Kind};
use crate::pool::{Outcome, Rejection, Vitals};

/// The share of a pool's tasks that take no longer than its usual duration.
const USUAL: f64 = 0.999;
/// A fan-out has stalled when nothing has ended for this many times the usual duration or, if none is
/// known yet, for this many times `backlog_wait`.
const STALL_FACTOR: u32 = 2;
const FIRST_STALL_FACTOR: u32 = 5;

const REFUSED: [Outcome; 2] = [Outcome::Rejected, Outcome::Evicted];
const FAILED: [Outcome; 2] = [Outcome::Failed, Outcome::Panicked];

pub(super) struct PoolRules {
    name: Arc<str>,
    retuned: Retuned,
    /// A number that changes whenever a task ends or reports progress, and when it last did.
    moved: Option<(u64, Instant)>,
    deep: Sustained,
    saturated: Sustained,
    refusals: Incident<2>,
    run_timeouts: Incident<1>,
    queue_timeouts: Incident<1>,
    failures: Incident<2>,
    spawn_failures: Incident<1>,
    /// Tasks that ended badly, and tasks that ended.
    ended: Incident<2>,
    rate: Window<2>,
}

fn totals<const N: usize>(pool: &Vitals, outcomes: [Outcome; N]) -> [u64; N] {
    outcomes.map(|outcome| pool.troubles.count(outcome))
}

fn ended(pool: &Vitals) -> [u64; 2] {
    let bad = totals(
        pool,
        [Outcome::Failed, Outcome::Panicked, Outcome::TimedOut],
    );
    [bad.iter().sum(), pool.ran]
}

impl PoolRules {
    /// What happened before `pool` was read raises nothing.
    pub(super) fn new(name: &str, pool: &Vitals) -> Self {
        Self {
            name: name.into(),
            retuned: Retuned::after(&pool.tunings),
            moved: None,
            deep: Sustained::default(),
            saturated: Sustained::default(),
            refusals: Incident::from(totals(pool, REFUSED)),
            run_timeouts: Incident::from(totals(pool, [Outcome::TimedOut])),
            queue_timeouts: Incident::from(totals(pool, [Outcome::QueueTimedOut])),
            failures: Incident::from(totals(pool, FAILED)),
            spawn_failures: Incident::from([pool.spawn_failures]),
            ended: Incident::from(ended(pool)),
            rate: Window::default(),
        }
    }

    /// Whether further passes over an idle pool would find nothing.
    pub(super) fn is_settled(&self) -> bool {
        self.rate.is_empty() && self.retuned.is_settled()
    }

    pub(super) fn evaluate(&mut self, pool: &Vitals, evidence: &dyn Evidence, pass: &mut Pass<'_>) {
        let mut check = Check {
            scene: Scene {
                name: Arc::clone(&self.name),
                pool,
                evidence,
            },
            rules: pass.rules.of(Some(&self.name), None),
            usual: pool.run_time.quantile(USUAL),
            pass,
        };
        self.pressure(&mut check);
        self.losses(&mut check);
        self.failure_rate(&mut check);
        check.abandoned();
        check.overdue();

        if let Some(change) = self.retuned.notice(&pool.tunings, pass.now) {
            pass.event(change.pool(&self.name));
        }
    }

    /// Backlog, saturation and no progress.
    fn pressure(&mut self, check: &mut Check<'_, '_>) {
        let (pool, rules, now) = (check.scene.pool, check.rules, check.pass.now);
        let mark = pool.ran.wrapping_add(pool.progress);
        self.moved.take_if(|(seen, _)| *seen != mark);
        let oldest = pool
            .oldest
            .as_ref()
            .and_then(|task| task.age)
            .unwrap_or_default();
        let stalled_for = now
            .since(self.moved.get_or_insert((mark, now.steady)).1)
            .min(oldest);
        check.no_progress(stalled_for);

        let patience = rules.backlog_wait.unwrap_or(rules.backlog_depth_hold);
        let is_moving = stalled_for
            < match check.usual {
                Some(usual) => patience.max(usual * STALL_FACTOR),
                None => patience.saturating_mul(FIRST_STALL_FACTOR),
            };
        let waiter = if is_moving {
            &pool.oldest_outsider
        } else {
            &pool.oldest
        };
        let waited = waiter
            .as_ref()
            .and_then(|task| task.age)
            .unwrap_or_default();
        // Sub-tasks at the head of the queue, or submitters that choose to wait for room.
        let is_full_on_purpose = is_moving
            && (waited < oldest
                || pool.waiting_submitters > 0
                || matches!(pool.settings.rejection, Rejection::Wait(_)));
        let unless_on_purpose = |level| {
            if is_full_on_purpose {
                Level::Clear
            } else {
                level
            }
        };

        let (depth, capacity) = (pool.depth, pool.settings.queue_capacity);
        let depth_limit = rules.backlog_depth.map(|limit| match limit {
            Depth::Share(share) => (share * capacity as f64).max(1.0),
            Depth::Tasks(tasks) => tasks as f64,
        });
        let by_depth = unless_on_purpose(Level::of(depth as f64, depth_limit));
        let (by_depth, deep_for) = self.deep.update(by_depth, rules.backlog_depth_hold, now);
        let by_age = Level::of_time(waited, rules.backlog_wait);
        check.state(Kind::Backlog, by_age.max(by_depth), |scene| {
            let (name, limit) = (&scene.name, rules.backlog_wait.unwrap_or_default());
            let queue = format!(
                "{} queued (capacity {capacity})",
                plural(depth as u64, "task")
            );
            let condition = match by_age {
                Level::Over => {
                    let (waited, limit) = (spell(waited), spell(limit));
                    let cause =
                        format!("the oldest has waited {waited}, and backlog_wait is {limit}");
                    Condition::new(Kind::Backlog, format!("pool `{name}` has {queue}; {cause}"))
                }
                _ => {
                    let summary = format!(
                        "pool `{name}` has {queue}, and has been this full for {}",
                        spell(deep_for)
                    );
                    Condition::new(Kind::Backlog, summary)
                        .number("backlog_depth", depth_limit.unwrap_or(0.0))
                }
            };
            let condition = condition
                .number("oldest_queued_seconds", waited.as_secs_f64())
                .number("backlog_wait_seconds", limit.as_secs_f64())
                .tasks(waiter.iter().map(|task| named(task, "queued")));
            scene.diagnose(condition, "")
        });

        let (active, max) = (pool.active, pool.settings.max_threads);
        let busy = unless_on_purpose(Level::of(active as f64 / max as f64, rules.saturation));
        let (busy, busy_for) = self.saturated.update(busy, rules.saturation_hold, now);
        check.state(Kind::Saturation, busy, |scene| {
            let (name, lasted) = (&scene.name, spell(busy_for));
            let summary = format!("pool `{name}` has been saturated for {lasted}: {active} of at most {max} threads are busy");
            let condition = Condition::new(Kind::Saturation, summary).number("saturated_seconds", busy_for.as_secs_f64());
            scene.diagnose(condition, "")
        });
    }

    /// Everything that is counted.
    fn losses(&mut self, check: &mut Check<'_, '_>) {
        let (pool, rules, name) = (check.scene.pool, check.rules, Arc::clone(&self.name));
        let key = check.key(Kind::Rejection);
        check.incident(
            key,
            &mut self.refusals,
            totals(pool, REFUSED),
            rules.rejections,
            |scene, [rejected, evicted]| {
                let what = match (rejected, evicted) {
                    (_, 0) => format!("rejected {}", plural(rejected, "task")),
                    (0, _) => format!("evicted {} to make room", plural(evicted, "task")),
                    _ => format!(
                        "rejected {} and evicted {evicted}",
                        plural(rejected, "task")
                    ),
                };
                let condition = Condition::new(Kind::Rejection, format!("pool `{name}` {what}"));
                let remedy = " For bursts, raise queue_capacity or set rejection = \"wait\".";
                scene.diagnose(
                    scene.with_outcomes(condition, REFUSED, [rejected, evicted]),
                    remedy,
                )
            },
        );

        let (key, timed_out) = (
            check.key(Kind::Timeout).rule("run_timeout"),
            [Outcome::TimedOut],
        );
        check.incident(key, &mut self.run_timeouts, totals(pool, timed_out), rules.timeouts, |scene, [count]| {
            let summary = format!("{} of pool `{name}` ran past the time-out", plural(count, "task"));
            let condition = Condition::new(Kind::Timeout, summary)
                .advice("Look at what the task waits for, or raise its time-out. More threads will not make it faster.");
            scene.with_outcomes(condition, timed_out, [count])
        });

        let (key, expired) = (
            check.key(Kind::Timeout).rule("queue_timeout"),
            [Outcome::QueueTimedOut],
        );
        check.incident(
            key,
            &mut self.queue_timeouts,
            totals(pool, expired),
            rules.timeouts,
            |scene, [count]| {
                let summary = format!(
                    "{} of pool `{name}` waited past the queue time-out and never ran",
                    plural(count, "task")
                );
                let condition = Condition::new(Kind::Timeout, summary);
                scene.diagnose(scene.with_outcomes(condition, expired, [count]), "")
            },
        );

        let key = check.key(Kind::Failure);
        check.incident(
            key,
            &mut self.failures,
            totals(pool, FAILED),
            rules.failures,
            |scene, [failed, panicked]| {
                let (tasks, latest) = (
                    plural(failed + panicked, "task"),
                    FAILED[usize::from(panicked > 0)],
                );
                let mut summary = format!("{tasks} of pool `{name}` failed");
                if panicked > 0 {
                    summary += &format!(", {panicked} with a panic");
                }
                if let Some(message) = pool
                    .troubles
                    .last(latest)
                    .and_then(|task| task.message.as_ref())
                {
                    summary += &format!("; the last said: {message}");
                }
                scene.with_outcomes(
                    Condition::new(Kind::Failure, summary),
                    FAILED,
                    [failed, panicked],
                )
            },
        );

        let key = check.key(Kind::SpawnFailure);
        check.incident(key, &mut self.spawn_failures, [pool.spawn_failures], Some(1), |scene, [count]| {
            let (times, threads) = (plural(count, "time"), plural(pool.threads as u64, "thread"));
            let summary = format!("the system refused pool `{name}` a thread {times}; it has {threads}");
            scene.with_load(Condition::new(Kind::SpawnFailure, summary)).advice(
                "Raising max_threads will not help. Check the container's process limit, `ulimit -u`, free memory \
                 and stack_size.",
            )
        });
    }

    fn failure_rate(&mut self, check: &mut Check<'_, '_>) {
        let (pool, rules) = (check.scene.pool, check.rules);
        let fresh = self.ended.growth(ended(pool)).unwrap_or_default();
        let [bad, all] = self.rate.add(fresh, rules.window, check.pass.now);
        check.state(Kind::FailureRate, Level::of_rate(bad, all, rules), |scene| {
            let (name, window) = (&scene.name, spell(rules.window));
            let summary = format!("{bad} of the {all} tasks that pool `{name}` ran in the last {window} failed or timed out");
            let last = [Outcome::Failed, Outcome::Panicked, Outcome::TimedOut]
                .map(|outcome| pool.troubles.last(outcome).map(|task| named(task, outcome.as_str())));
            Condition::rate(summary, bad, all).tasks(last.into_iter().flatten())
        });
    }
}

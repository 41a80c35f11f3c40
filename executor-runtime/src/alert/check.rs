//! One pass over one pool: the rules that need no memory, and the parts that messages share.

use std::sync::Arc;
use std::time::Duration;

use super::condition::{Key, plural, spell};
use super::engine::{Level, Pass};
use super::measures::Incident;
use super::watch::{longest_running, named};
use super::{Condition, Kind, Rules, Severity, Sizing};
use crate::pool::{Outcome, TaskInfo, Vitals};

/// What is too costly to read on every pass.
pub(super) trait Evidence {
    fn running(&self) -> Vec<TaskInfo>;
    fn sizing(&self) -> Sizing;
}

/// What a message is written from.
pub(super) struct Scene<'a> {
    pub(super) name: Arc<str>,
    pub(super) pool: &'a Vitals,
    pub(super) evidence: &'a dyn Evidence,
}

pub(super) struct Check<'a, 'p> {
    pub(super) scene: Scene<'a>,
    pub(super) rules: &'a Rules,
    /// How long its tasks take at most, as a rule.
    pub(super) usual: Option<Duration>,
    pub(super) pass: &'a mut Pass<'p>,
}

impl Check<'_, '_> {
    pub(super) fn key(&self, kind: Kind) -> Key {
        Key {
            pool: Some(Arc::clone(&self.scene.name)),
            ..Key::new(kind)
        }
    }

    pub(super) fn state(
        &mut self,
        kind: Kind,
        level: Level,
        describe: impl FnOnce(&Scene<'_>) -> Condition,
    ) {
        if level != Level::Clear {
            self.pass
                .state(self.key(kind), level, || describe(&self.scene));
        }
    }

    /// Reports the growth of `totals`, once it has come to `least` within the window.
    pub(super) fn incident<const N: usize>(
        &mut self,
        key: Key,
        incident: &mut Incident<N>,
        totals: [u64; N],
        least: Option<u64>,
        describe: impl FnOnce(&Scene<'_>, [u64; N]) -> Condition,
    ) {
        let Some((fresh, least)) = incident.growth(totals).zip(least) else {
            return;
        };
        if incident.add(
            fresh,
            self.pass.is_firing(&key),
            least,
            self.rules.window,
            self.pass.now,
        ) {
            let counts = incident.counts;
            self.pass
                .counted(key, counts.iter().sum(), || describe(&self.scene, counts));
        }
    }

    pub(super) fn no_progress(&mut self, stalled_for: Duration) {
        let limit = (self.rules.no_progress).map(|limit| limit.max(self.usual.unwrap_or_default()));
        self.state(Kind::NoProgress, Level::of_time(stalled_for, limit), |scene| {
            let (name, pool) = (&scene.name, scene.pool);
            let (lasted, queued) = (spell(stalled_for), plural(pool.depth as u64, "task"));
            let summary = format!("no task of pool `{name}` has ended for {lasted}, with {queued} queued");
            (scene.with_load(Condition::new(Kind::NoProgress, summary)))
                .number("stalled_seconds", stalled_for.as_secs_f64())
                .tasks(longest_running(scene.evidence.running()))
                .advice(
                    "See what the running tasks wait for, and cancel them if it will not come. More threads \
                     help only if they wait for tasks in this pool's own queue.",
                )
        });
    }

    pub(super) fn abandoned(&mut self) {
        let Scene {
            name,
            pool,
            evidence,
        } = &self.scene;
        if pool.abandoned == 0 {
            return;
        }
        let (count, cap) = (pool.abandoned as u64, pool.settings.max_abandoned);
        self.pass.counted(self.key(Kind::Stuck).rule("abandoned"), count, || {
            let mut tasks = evidence.running();
            tasks.retain(|task| task.abandoned);
            let threads = plural(count, "thread");
            Condition::new(Kind::Stuck, format!("pool `{name}` has {threads} stuck in code that ignored its interrupt"))
                .severity(Severity::Critical)
                .number("abandoned_threads", count as f64)
                .number("max_abandoned", cap as f64)
                .tasks(longest_running(tasks))
                .advice(format!(
                    "Up to {cap} such threads are replaced, and only a restart ends them. Make the code \
                     stoppable with `interrupt`, or give the job isolation = \"process\"."
                ))
        });
    }

    /// Tasks far past the pool's usual duration. A run's are judged by its job's.
    pub(super) fn overdue(&mut self) {
        let Scene {
            name,
            pool,
            evidence,
        } = &self.scene;
        let limit = self.rules.stuck_limit(self.usual);
        let Some(limit) = limit.filter(|&limit| pool.longest_running >= limit) else {
            return;
        };
        let mut tasks = evidence.running();
        tasks.retain(|task| task.age >= limit && task.run.is_none() && !task.abandoned);
        let Some(longest) = tasks.iter().map(|task| task.age).max() else {
            return;
        };
        let count = tasks.len() as u64;
        self.pass
            .counted(self.key(Kind::Stuck).rule("overdue"), count, || {
                let what = format!("{} of pool `{name}`", plural(count, "task"));
                Condition::overdue(&what, longest, self.usual).tasks(longest_running(tasks))
            });
    }
}

impl Scene<'_> {
    pub(super) fn with_load(&self, condition: Condition) -> Condition {
        let pool = self.pool;
        condition
            .number("queue_depth", pool.depth as f64)
            .number("queue_capacity", pool.settings.queue_capacity as f64)
            .number("active_threads", pool.active as f64)
            .number("max_threads", pool.settings.max_threads as f64)
    }

    /// Adds each outcome's count, and the last task that had it.
    pub(super) fn with_outcomes<const N: usize>(
        &self,
        mut condition: Condition,
        outcomes: [Outcome; N],
        counts: [u64; N],
    ) -> Condition {
        for (outcome, count) in outcomes.into_iter().zip(counts) {
            let last = self.pool.troubles.last(outcome).filter(|_| count > 0);
            condition = (condition.number(outcome.as_str(), count as f64))
                .tasks(last.map(|task| named(task, outcome.as_str())));
        }
        condition
    }

    /// Adds what holds the threads, and whether more of them would help. `remedy` follows that advice.
    pub(super) fn diagnose(&self, condition: Condition, remedy: &str) -> Condition {
        let sizing = self.evidence.sizing();
        let mut condition = (self.with_load(condition))
            .number("cpu_limit", sizing.cpu_limit)
            .tasks(longest_running(self.evidence.running()))
            .advice(sizing.advice + remedy);
        if let Some(share) = sizing.cpu_share {
            condition = condition.number("cpu_share", share);
        }
        condition
    }
}

impl Condition {
    /// `what` has been running for `age`, which is far past `usual`.
    pub(crate) fn overdue(what: &str, age: Duration, usual: Option<Duration>) -> Self {
        let summary = format!("{what}: still running after {}", spell(age));
        let condition = match usual {
            Some(usual) => Self::new(
                Kind::Stuck,
                format!("{summary}, where the usual is up to {}", spell(usual)),
            )
            .number("usual_seconds", usual.as_secs_f64()),
            None => Self::new(Kind::Stuck, summary),
        };
        condition.number("running_seconds", age.as_secs_f64()).advice(
            "Nothing has been stopped. Cancel it if it hangs, and set a time-out; if it is sound, raise \
             stuck_after.",
        )
    }

    pub(crate) fn rate(summary: String, bad: u64, all: u64) -> Self {
        Self::new(Kind::FailureRate, summary)
            .number("failed", bad as f64)
            .number("ended", all as f64)
            .number("failure_rate", bad as f64 / all as f64)
    }
}

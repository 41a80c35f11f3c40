//! The thresholds.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Kind;

const fn minutes(count: u64) -> Duration {
    Duration::from_secs(60 * count)
}

/// When alerts fire and resolve. `None` turns a rule off, and shares go from 0 to 1.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Rules {
    /// How long the oldest queued task or run may have waited. Default 30 s.
    pub backlog_wait: Option<Duration>,
    /// How full a queue may stay for `backlog_depth_hold`. Default 80 %.
    pub backlog_depth: Option<Depth>,
    /// How long a queue must stay that full. Default 30 s.
    pub backlog_depth_hold: Duration,
    /// The share of `max_threads` that may stay busy for `saturation_hold`. Default 90 %.
    pub saturation: Option<f64>,
    /// How long they must stay busy. Default 5 min.
    pub saturation_hold: Duration,
    /// How many rejections and evictions within `window` fire. Default 1.
    pub rejections: Option<u64>,
    /// How many time-outs fire: a pool's within `window`, a job's since it last succeeded. Default 1.
    pub timeouts: Option<u64>,
    /// How many failures fire, counted likewise. Default 1.
    pub failures: Option<u64>,
    /// The share of failures among a pool's tasks within `window`, or a job's last 20 runs. Default 50 %.
    pub failure_rate: Option<f64>,
    /// How many tasks or runs it takes to make a rate. Default 20.
    pub failure_rate_min: u64,
    /// The time over which a pool's outcomes are counted. Default 1 min.
    pub window: Duration,
    /// The least time that a task or run must have taken to count as stuck. Default 1 min.
    pub stuck_after: Option<Duration>,
    /// How many times its usual duration it must have taken, too. Default 5.
    pub stuck_factor: f64,
    /// The time after which it counts as stuck when no usual duration is known. Default 1 h.
    pub stuck_unknown: Option<Duration>,
    /// How long tasks may wait while none ends. Default 5 min.
    pub no_progress: Option<Duration>,
    /// How far past its fire time a job may be without being triggered. Default 1 min.
    pub missed_after: Option<Duration>,
    /// How many of a job's recent fires must have been skipped. Default 2.
    pub skips: Option<u64>,
    /// How long a backend may be unreachable. Default 10 s.
    pub unreachable_after: Option<Duration>,
    /// How much longer any state must last before it fires. Counted rules ignore it. Default 0.
    pub hold: Duration,
    /// How long all must be well before an alert resolves. It grows while the alert keeps coming back.
    /// Default 10 s.
    pub resolve_after: Duration,
    /// The time to the first reminder. Each gap is twice the last, up to a day. Default 1 h.
    pub remind_after: Option<Duration>,
    /// Kinds that never fire.
    pub disable: Vec<Kind>,
}

/// How full a queue is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Depth {
    /// A share of its capacity, from 0 to 1.
    Share(f64),
    /// A number of tasks.
    Tasks(usize),
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            backlog_wait: Some(Duration::from_secs(30)),
            backlog_depth: Some(Depth::Share(0.8)),
            backlog_depth_hold: Duration::from_secs(30),
            saturation: Some(0.9),
            saturation_hold: minutes(5),
            rejections: Some(1),
            timeouts: Some(1),
            failures: Some(1),
            failure_rate: Some(0.5),
            failure_rate_min: 20,
            window: minutes(1),
            stuck_after: Some(minutes(1)),
            stuck_factor: 5.0,
            stuck_unknown: Some(minutes(60)),
            no_progress: Some(minutes(5)),
            missed_after: Some(minutes(1)),
            skips: Some(2),
            unreachable_after: Some(Duration::from_secs(10)),
            hold: Duration::ZERO,
            resolve_after: Duration::from_secs(10),
            remind_after: Some(minutes(60)),
            disable: Vec::new(),
        }
    }
}

impl Rules {
    /// The shortest time that any rule is about, which decides how often they are evaluated.
    pub(super) fn shortest(&self) -> Option<Duration> {
        let optional = [
            self.backlog_wait,
            self.stuck_after,
            self.no_progress,
            self.missed_after,
            self.unreachable_after,
            self.remind_after,
        ];
        let always = [
            self.hold,
            self.backlog_depth_hold,
            self.saturation_hold,
            self.window,
            self.resolve_after,
        ];
        let times = optional.into_iter().flatten().chain(always);
        times.filter(|time| !time.is_zero()).min()
    }

    /// How long a task or run may take before it counts as stuck.
    pub(crate) fn stuck_limit(&self, usual: Option<Duration>) -> Option<Duration> {
        let least = self.stuck_after?;
        let limit = match usual {
            Some(usual) => {
                Duration::try_from_secs_f64(usual.as_secs_f64() * self.stuck_factor).ok()?
            }
            None => self.stuck_unknown?,
        };
        Some(limit.max(least))
    }
}

/// The rules for everything, and for the pools and jobs that have their own.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct RuleSet {
    /// For whatever has none of its own.
    pub defaults: Rules,
    /// By pool.
    pub pools: BTreeMap<String, Rules>,
    /// By job.
    pub jobs: BTreeMap<String, Rules>,
}

impl RuleSet {
    /// The job's own rules, or else the pool's, or else the defaults.
    pub fn of(&self, pool: Option<&str>, job: Option<&str>) -> &Rules {
        job.and_then(|job| self.jobs.get(job))
            .or_else(|| self.pools.get(pool?))
            .unwrap_or(&self.defaults)
    }

    /// The least of the times that `pick` finds in any of its rules.
    pub(crate) fn least(&self, pick: impl Fn(&Rules) -> Option<Duration>) -> Option<Duration> {
        let own = self.pools.values().chain(self.jobs.values());
        own.chain([&self.defaults]).filter_map(pick).min()
    }
}

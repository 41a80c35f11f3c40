//! Whether a shard is tried again, and when.

use std::time::{Duration, SystemTime};

use super::Duties;
use crate::config::Interrupted;
use crate::store::{Cause, Run, RunId, RunStatus, Terms, Tries};

/// How often a shard that keeps being cut off is run again. It may be what brings the process down.
pub const MAX_RERUNS: u32 = 3;

/// A job's settings for trying a shard again.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct RetryPolicy {
    /// How often a shard that fails or times out is tried again.
    pub retries: u32,
    /// The wait before the first retry. It doubles for each further one.
    pub backoff: Duration,
    /// The longest wait, unless `backoff` itself is longer.
    pub max_backoff: Duration,
    /// Each wait is longer by a random share of itself, up to this one.
    pub jitter: f64,
    /// What becomes of a shard that a crash or a drain cut off.
    pub interrupted: Interrupted,
}

impl Default for RetryPolicy {
    fn default() -> Self {
        Self {
            retries: 0,
            backoff: Duration::from_secs(1),
            max_backoff: Duration::from_mins(10),
            jitter: 0.25,
            interrupted: Interrupted::Rerun,
        }
    }
}

/// An end after which a shard may be tried again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setback {
    /// It failed or timed out.
    Failed,
    /// A crash or a drain stopped it while it ran.
    CutOff,
    /// It was handed back before it started.
    NotStarted,
}

/// A shard's next attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NextAttempt {
    /// How long to wait before it.
    pub delay: Duration,
    /// The shard's counts, with this attempt.
    pub tries: Tries,
}

impl RetryPolicy {
    /// Decides what follows a setback. `random` is between 0 and 1, and nothing else is read.
    ///
    /// ```
    /// # use executor_runtime::job::{RetryPolicy, Setback, Tries};
    /// let mut policy = RetryPolicy::default();
    /// policy.retries = 2;
    /// let first = policy.next(Setback::Failed, Tries::default(), 0.0).unwrap();
    /// let second = policy.next(Setback::Failed, first.tries, 1.0).unwrap();
    /// assert_eq!((first.delay.as_millis(), second.delay.as_millis()), (1_000, 2_500));
    /// assert_eq!(policy.next(Setback::Failed, second.tries, 0.0), None);
    /// ```
    pub fn next(&self, setback: Setback, mut tries: Tries, random: f64) -> Option<NextAttempt> {
        let mut delay = Duration::ZERO;
        match setback {
            Setback::Failed if tries.retries < self.retries => {
                let doubled = (self.backoff).saturating_mul(2_u32.saturating_pow(tries.retries));
                delay = doubled.min(self.max_backoff.max(self.backoff));
                let extra = Duration::try_from_secs_f64(delay.as_secs_f64() * self.jitter * random);
                delay = delay.saturating_add(extra.unwrap_or_default());
                tries.retries += 1;
            }
            Setback::CutOff
                if self.interrupted == Interrupted::Rerun && tries.reruns < MAX_RERUNS =>
            {
                tries.reruns += 1;
            }
            Setback::NotStarted => {}
            Setback::Failed | Setback::CutOff => return None,
        }
        Some(NextAttempt { delay, tries })
    }

    /// Makes the run that follows `ended`, if one is due, and links the two.
    pub(super) fn follow(
        &self,
        ended: &mut Run,
        duties: Duties,
        reserve_id: impl FnOnce(SystemTime) -> RunId,
    ) -> Option<Run> {
        let setback = ended.setback().filter(|setback| match setback {
            Setback::Failed => duties.retries,
            Setback::CutOff | Setback::NotStarted => duties.reruns,
        })?;
        let Some(NextAttempt { delay, tries }) = self.next(setback, ended.tries, fastrand::f64())
        else {
            if setback == Setback::CutOff {
                ended.message += match self.interrupted {
                    Interrupted::Rerun => "; it was cut off too often to be run again",
                    Interrupted::Fail => "; it is not run again, as `interrupted` is \"fail\"",
                };
            }
            return None;
        };
        let now = SystemTime::now();
        let mut next = ended.again(reserve_id(now), now);
        next.tries = tries;
        match setback {
            Setback::Failed => {
                next.cause = Cause::Retry;
                next.not_before = Some(now.checked_add(delay).unwrap_or(now + NEVER));
            }
            Setback::CutOff => next.cause = Cause::Rerun,
            Setback::NotStarted => {
                (next.attempt, next.not_before) = (ended.attempt, ended.not_before)
            }
        }
        Some(next)
    }
}

const NEVER: Duration = Duration::from_hours(24 * 365 * 100);

impl Run {
    /// How this run ended, if its shard may be tried again: not after a success, a skip, a cancel or a
    /// final error.
    pub fn setback(&self) -> Option<Setback> {
        match self.status {
            _ if self.terms.called_off => None,
            RunStatus::Failed | RunStatus::TimedOut if !self.final_error => Some(Setback::Failed),
            RunStatus::Lost => Some(Setback::CutOff),
            RunStatus::Cancelled if self.drained => Some(match self.started_at {
                Some(_) => Setback::CutOff,
                None => Setback::NotStarted,
            }),
            _ => None,
        }
    }

    /// A queued run of the same shard of the same fire, linked to this one.
    pub(super) fn again(&mut self, id: RunId, now: SystemTime) -> Self {
        self.next = Some(id);
        Self {
            id,
            attempt: self.attempt.map(|attempt| attempt.saturating_add(1)),
            previous: Some(self.id),
            next: None,
            status: RunStatus::Queued,
            message: String::new(),
            queued_at: now,
            not_before: None,
            started_at: None,
            ended_at: None,
            progress: None,
            drained: false,
            abandoned: false,
            final_error: false,
            terms: Terms {
                called_off: false,
                log_bytes: 0,
                ..self.terms.clone()
            },
            ..self.clone()
        }
    }
}

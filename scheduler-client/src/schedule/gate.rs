//! Holds each time of a job that has both a schedule and `after` until its parents have succeeded.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The waiting limit of a schedule's last time, unless the job has its own.
const LAST_TIME_S_LIMIT: Duration = Duration::from_secs(12 * 3600);

/// A backend stores it after each change, together with the effect of any [`Verdict`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Gate {
    /// The parents that have succeeded since the job's last time was started or skipped.
    succeeded: BTreeSet<String>,
    pub(crate) waiting: Option<Waiting>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Waiting {
    #[serde(with = "super::stamp")]
    pub(crate) fire_time: Timestamp,
    #[serde(with = "super::stamp")]
    pub(crate) deadline: Timestamp,
}

/// What becomes of one of the job's times.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Verdict {
    Start(Timestamp),
    Skip { fire_time: Timestamp, cause: String },
}

impl Gate {
    pub(crate) fn parent_succeeded(&mut self, parent: &str) {
        self.succeeded.insert(parent.to_owned());
    }

    pub(crate) fn has_succeeded(&self, parent: &str) -> bool {
        self.succeeded.contains(parent)
    }

    /// Begins to wait at `now`, and never past the job's `next` time. [`Self::decide`] comes first, so
    /// that the time before has its verdict.
    ///
    /// The default limit is half of the way to `next`. With a longer one, a time whose parent had failed
    /// would take the success that was meant for the next, and the job would stay one behind for good.
    pub(crate) fn time_came(
        &mut self,
        fire_time: Timestamp,
        next: Option<Timestamp>,
        limit: Option<Duration>,
        now: Timestamp,
    ) {
        let half_way = next.map(|next| now.duration_until(next).unsigned_abs() / 2);
        let limit = limit.or(half_way).unwrap_or(LAST_TIME_S_LIMIT);
        let deadline = now.checked_add(limit).unwrap_or(Timestamp::MAX);
        self.waiting = Some(Waiting {
            fire_time,
            deadline: deadline.min(next.unwrap_or(deadline)),
        });
    }

    /// Ends the wait if all `parents` have succeeded, or if `now` has reached its deadline.
    pub(crate) fn decide<'a>(
        &mut self,
        parents: impl Iterator<Item = &'a str>,
        now: Timestamp,
    ) -> Option<Verdict> {
        let Waiting {
            fire_time,
            deadline,
        } = self.waiting?;
        let missing: Vec<_> = parents.filter(|job| !self.has_succeeded(job)).collect();
        if !missing.is_empty() && now < deadline {
            return None;
        }
        *self = Self::default();
        if missing.is_empty() {
            return Some(Verdict::Start(fire_time));
        }
        let missing = missing.join("`, `");
        let cause = format!("the waiting limit passed with no new success of `{missing}`");
        Some(Verdict::Skip { fire_time, cause })
    }
}

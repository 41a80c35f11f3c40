//! One job's place in its schedule, whatever the clock does.
//!
//! A single "last fired" mark would stop repeats too, but one fire under a clock that is a year ahead
//! would then silence the job for a year. So a cursor remembers the stretches of the schedule it has
//! fired, and steps over just those when the clock comes by again.

use std::time::Duration;

use executor_runtime::config::Misfire;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Plan;
use super::recurrence::just_before;

/// A job that is behind by no more than this gets each of its times; beyond it, only the latest.
const CATCH_UP_LIMIT: SignedDuration = SignedDuration::from_secs(1);
/// A time that is older than this is a misfire.
pub(crate) const MISFIRE_AFTER: SignedDuration = SignedDuration::from_secs(5);
/// Each jump of the clock may begin a stretch. Past this many, the two earliest are joined.
const MAX_STRETCHES: usize = 16;

/// Every scheduled time from the first to the last is done with.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Stretch(
    #[serde(with = "super::stamp")] Timestamp,
    #[serde(with = "super::stamp")] Timestamp,
);

/// How far a job has come in its schedule. Stored with each fire, it lets the job go on after a restart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Place {
    /// The fingerprint of the plan that it is a place in.
    plan: u64,
    /// Chooses the jitter, so that a restart keeps it and another replica has its own.
    seed: u32,
    /// No time up to this is still owed. A fixed delay counts from it.
    #[serde(with = "super::stamp")]
    reached: Timestamp,
    /// In order, and apart from each other.
    done: Vec<Stretch>,
    /// A fixed delay's fire for `reached` has not ended.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_out: bool,
}

impl Place {
    /// Whether the job has a fixed delay, which waits for the end of a fire.
    pub(crate) fn is_out(&self) -> bool {
        self.is_out
    }

    /// Whether its stretches are in order, without which a search through them need not end.
    #[cfg(feature = "zookeeper")]
    pub(crate) fn is_sound(&self) -> bool {
        let ends = self
            .done
            .iter()
            .flat_map(|&Stretch(first, last)| [first, last]);
        ends.is_sorted()
    }
}

#[derive(Debug)]
pub(crate) struct Cursor {
    pub(super) plan: Plan,
    pub(crate) place: Place,
}

/// What became of the times that were due.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Outcome {
    pub(crate) fire: Option<Timestamp>,
    /// The first and the last of those that get no fire of their own.
    pub(crate) passed_over: Option<(Timestamp, Timestamp)>,
}

impl Cursor {
    /// `None` if `place` is one in another schedule.
    #[cfg(feature = "zookeeper")]
    pub(crate) fn resume(plan: &Plan, place: &Place) -> Option<Self> {
        let (plan, place) =
            (place.plan == plan.fingerprint).then(|| (plan.clone(), place.clone()))?;
        Some(Self { plan, place })
    }

    /// Brings the place back from the future, where a wrong clock has left it. A backend that asks for
    /// [`Self::pending`] afresh each time needs this, as that time would otherwise move with `now`.
    #[cfg(feature = "zookeeper")]
    pub(crate) fn come_back(mut self, now: Timestamp) -> Self {
        if !self.place.is_out && now.duration_until(self.place.reached) > MISFIRE_AFTER {
            self.place.reached = now;
        }
        self
    }

    /// A job with no place in this plan has missed nothing.
    pub(crate) fn new(plan: Plan, stored: Option<Place>, now: Timestamp) -> Self {
        let place = match stored {
            Some(place) if place.plan == plan.fingerprint => place,
            // A new delay still waits for the fire that is out.
            Some(place) if place.is_out && plan.delay().is_some() => Place {
                plan: plan.fingerprint,
                ..place
            },
            _ => Place {
                plan: plan.fingerprint,
                seed: fastrand::u32(..),
                reached: now
                    .checked_sub(plan.delay().unwrap_or_default())
                    .unwrap_or(now),
                done: vec![Stretch(now, now)],
                is_out: false,
            },
        };
        Self { plan, place }
    }

    /// The earliest time that is owed, which may have passed.
    pub(crate) fn pending(&self, now: Timestamp) -> Option<Timestamp> {
        let from = self.place.reached.min(now);
        match self.plan.delay() {
            None => self.next_after(from),
            Some(_) if self.place.is_out => None,
            Some(delay) => {
                let earliest = from.checked_add(delay).ok()?.max(now);
                self.plan.next_after(just_before(earliest))
            }
        }
    }

    /// The first time after `after` that has not fired before.
    fn next_after(&self, mut after: Timestamp) -> Option<Timestamp> {
        loop {
            let next = self.plan.next_after(after)?;
            match self.place.done.get(self.stretches_before(next)) {
                Some(&Stretch(first, last)) if first <= next => after = last,
                _ => return Some(next),
            }
        }
    }

    /// How long after `due` the job fires for it. It is always before the job's next time.
    pub(crate) fn jitter(&self, due: Timestamp) -> Duration {
        let mut most = self.plan.jitter;
        if most.is_zero() {
            return most;
        }
        if let (None, Some(next)) = (self.plan.delay(), self.plan.next_after(due)) {
            most = most.min(due.duration_until(next).unsigned_abs());
        }
        let seed = (u64::from(self.place.seed) << 32) ^ due.as_millisecond().unsigned_abs();
        let millis = u64::try_from(most.as_millis()).unwrap_or(u64::MAX);
        Duration::from_millis(fastrand::Rng::with_seed(seed).u64(..millis.max(1)))
    }

    /// Deals with `due`, which came from [`Self::pending`] and which `now` has reached.
    pub(crate) fn advance(&mut self, due: Timestamp, now: Timestamp) -> Outcome {
        if self.plan.delay().is_some() {
            return self.advance_delay(due, now);
        }
        if due.duration_until(now) <= CATCH_UP_LIMIT {
            self.place.reached = due;
            self.record(due);
            return Outcome {
                fire: Some(due),
                passed_over: None,
            };
        }
        self.place.reached = now;
        let recurrence = &self.plan.recurrence;
        let latest = recurrence.latest(due, now);
        let later = self.place.done.get(self.stretches_before(latest));
        if later.is_some_and(|&Stretch(first, _)| first <= now) {
            // The clock has only come back from an excursion into the past.
            return Outcome::default();
        }
        if latest.duration_until(now) > MISFIRE_AFTER && self.plan.misfire == Misfire::Skip {
            return Outcome {
                fire: None,
                passed_over: Some((due, latest)),
            };
        }
        let earlier = (due < latest).then(|| (due, recurrence.latest(due, just_before(latest))));
        self.record(latest);
        Outcome {
            fire: Some(latest),
            passed_over: earlier,
        }
    }

    /// A delay has no set times, so it misses none. It only keeps to its bounds, however late it is.
    fn advance_delay(&mut self, due: Timestamp, now: Timestamp) -> Outcome {
        let fire = (self.plan.next_after(just_before(now)) == Some(now)).then_some(due);
        if fire.is_some() {
            (self.place.reached, self.place.is_out) = (due, true);
        }
        Outcome {
            fire,
            passed_over: None,
        }
    }

    /// Starts a fixed delay, if `fire` is the one that it waits for.
    pub(crate) fn fire_ended(&mut self, fire: Timestamp, at: Timestamp) -> bool {
        let awaited = self.place.is_out && self.place.reached == fire;
        if awaited {
            (self.place.reached, self.place.is_out) = (at, false);
        }
        awaited
    }

    /// How many stretches end before `time`.
    fn stretches_before(&self, time: Timestamp) -> usize {
        let done = &self.place.done;
        done.partition_point(|&Stretch(_, last)| last < time)
    }

    fn record(&mut self, time: Timestamp) {
        let index = self.stretches_before(time);
        let done = &mut self.place.done;
        match done[..index].last_mut() {
            Some(Stretch(_, last)) if self.plan.next_after(*last) == Some(time) => *last = time,
            _ => done.insert(index, Stretch(time, time)),
        }
        if done.len() > MAX_STRETCHES {
            done[0].1 = done.remove(1).1;
        }
    }
}

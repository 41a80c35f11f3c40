//! One job's place in its schedule, whatever the clock does.
//!
//! A single "last fired" mark would stop repeats too, but one fire under a clock that is a year ahead
//! would then silence the job for a year. So a cursor remembers the stretches of the schedule it has
//! fired, and steps over just those when the clock comes by again.

use executor_runtime::config::Misfire;
use jiff::{SignedDuration, Timestamp};

use super::recurrence::Recurrence;

/// A job that is behind by no more than this gets each of its times; beyond it, only the latest.
const CATCH_UP_LIMIT: SignedDuration = SignedDuration::from_secs(1);
/// A time that is older than this is a misfire.
const MISFIRE_AFTER: SignedDuration = SignedDuration::from_secs(5);
/// Each jump of the clock may begin a stretch. Past this many, the two earliest are joined.
const MAX_STRETCHES: usize = 16;

/// Every scheduled time from `first` to `last` is done with.
#[derive(Clone, Copy, Debug)]
struct Stretch {
    first: Timestamp,
    last: Timestamp,
}

#[derive(Debug)]
pub(super) struct Cursor {
    recurrence: Recurrence,
    misfire: Misfire,
    /// In order, and apart from each other.
    done: Vec<Stretch>,
}

/// What became of the times that were due.
#[derive(Debug, PartialEq)]
pub(super) enum Outcome {
    OnTime(Timestamp),
    /// This one fire stands for all of them.
    MadeUp(Timestamp),
    Missed,
}

impl Cursor {
    /// A job that starts at `now` has missed nothing.
    pub(super) fn new(recurrence: Recurrence, misfire: Misfire, now: Timestamp) -> Self {
        Self {
            recurrence,
            misfire,
            done: vec![Stretch {
                first: now,
                last: now,
            }],
        }
    }

    /// The first time after `after` that has not fired before.
    pub(super) fn next_after(&self, mut after: Timestamp) -> Option<Timestamp> {
        loop {
            let next = self.recurrence.next_after(after)?;
            match self.done.get(self.stretches_before(next)) {
                Some(stretch) if stretch.first <= next => after = stretch.last,
                _ => return Some(next),
            }
        }
    }

    /// Deals with `due`, which came from [`Self::next_after`] and which `now` has reached. Also gives
    /// the time that is due next.
    pub(super) fn advance(
        &mut self,
        due: Timestamp,
        now: Timestamp,
    ) -> (Outcome, Option<Timestamp>) {
        if due.duration_until(now) <= CATCH_UP_LIMIT {
            self.record(due);
            return (Outcome::OnTime(due), self.next_after(due));
        }
        let latest = self.recurrence.latest(due, now);
        // Then the clock has only come back from an excursion into the past.
        let passed_before = self
            .done
            .get(self.stretches_before(latest))
            .is_some_and(|stretch| stretch.first <= now);
        let is_misfire = latest.duration_until(now) > MISFIRE_AFTER;
        let outcome = if passed_before || (is_misfire && self.misfire == Misfire::Skip) {
            Outcome::Missed
        } else {
            self.record(latest);
            if is_misfire || latest > due {
                Outcome::MadeUp(latest)
            } else {
                Outcome::OnTime(latest)
            }
        };
        (outcome, self.next_after(now))
    }

    /// How many stretches end before `time`.
    fn stretches_before(&self, time: Timestamp) -> usize {
        self.done.partition_point(|stretch| stretch.last < time)
    }

    fn record(&mut self, time: Timestamp) {
        let index = self.stretches_before(time);
        match self.done[..index].last_mut() {
            Some(before) if self.recurrence.next_after(before.last) == Some(time) => {
                before.last = time
            }
            _ => self.done.insert(
                index,
                Stretch {
                    first: time,
                    last: time,
                },
            ),
        }
        if self.done.len() > MAX_STRETCHES {
            let second = self.done.remove(1);
            self.done[0].last = second.last;
        }
    }
}

//! One timer for any number of jobs.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use executor_runtime::config::Misfire;
use jiff::Timestamp;

use super::cursor::{Cursor, Outcome};
use super::recurrence::Recurrence;

/// Sleeps run on a clock that ignores both jumps and suspension, so none may be longer than this.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

/// The wall clock, which may jump either way.
pub(crate) type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

/// News of one job. It comes when the job is added, when it is due, and when the clock goes back.
#[derive(Debug)]
pub(crate) struct Due {
    pub(crate) job: Arc<str>,
    /// The scheduled time to fire for now, if any.
    pub(crate) fire: Option<Timestamp>,
    pub(crate) next: Option<Timestamp>,
}

struct Entry {
    job: Arc<str>,
    cursor: Cursor,
}

/// Each job is in `waiting` or in `unplanned`, once, unless its schedule has run out.
pub(crate) struct Timer {
    clock: Clock,
    /// The clock's last reading. All that was due by then is judged against it, so that the time
    /// taken to fire many jobs makes a misfire of none.
    now: Timestamp,
    entries: Vec<Entry>,
    /// Indexes of `entries` by their next time. No list is empty.
    waiting: BTreeMap<Timestamp, Vec<usize>>,
    unplanned: Vec<usize>,
}

impl Timer {
    pub(crate) fn new(clock: Clock) -> Self {
        Self {
            now: clock(),
            clock,
            entries: Vec::new(),
            waiting: BTreeMap::new(),
            unplanned: Vec::new(),
        }
    }

    pub(crate) fn add(&mut self, job: &str, recurrence: Recurrence, misfire: Misfire) {
        recurrence.announce(job, recurrence.next_after(self.now));
        self.unplanned.push(self.entries.len());
        self.entries.push(Entry {
            job: job.into(),
            cursor: Cursor::new(recurrence, misfire, self.now),
        });
    }

    /// Waits for news of a job. Dropping the future loses nothing.
    pub(crate) async fn next(&mut self) -> Due {
        // The thread also serves the admin port, which must answer while thousands of jobs fire.
        tokio::task::coop::consume_budget().await;
        if let Some(due) = self.pop() {
            return due;
        }
        loop {
            self.read_clock();
            if let Some(due) = self.pop() {
                return due;
            }
            let earliest = self.waiting.keys().next();
            let wait = earliest.map(|&time| self.now.duration_until(time).unsigned_abs());
            tokio::time::sleep(wait.map_or(LONGEST_SLEEP, |wait| wait.min(LONGEST_SLEEP))).await;
        }
    }

    fn read_clock(&mut self) {
        let before = std::mem::replace(&mut self.now, (self.clock)());
        if self.now < before {
            tracing::warn!(
                from = %before,
                to = %self.now,
                "the system clock went back; times that have already fired will not fire again"
            );
            self.waiting.clear();
            self.unplanned = (0..self.entries.len()).collect();
        }
    }

    fn pop(&mut self) -> Option<Due> {
        let (index, fire, next) = match self.unplanned.pop() {
            Some(index) => (index, None, self.entries[index].cursor.next_after(self.now)),
            None => {
                let (index, due) = self.pop_waiting()?;
                let (fire, next) = self.entries[index].advance(due, self.now);
                (index, fire, next)
            }
        };
        if let Some(next) = next {
            self.waiting.entry(next).or_default().push(index);
        }
        Some(Due {
            job: Arc::clone(&self.entries[index].job),
            fire,
            next,
        })
    }

    fn pop_waiting(&mut self) -> Option<(usize, Timestamp)> {
        let mut earliest = self
            .waiting
            .first_entry()
            .filter(|list| *list.key() <= self.now)?;
        let popped = (earliest.get_mut().pop()?, *earliest.key());
        if earliest.get().is_empty() {
            earliest.remove();
        }
        Some(popped)
    }
}

impl Entry {
    /// The time to fire for, and the next one.
    fn advance(
        &mut self,
        due: Timestamp,
        now: Timestamp,
    ) -> (Option<Timestamp>, Option<Timestamp>) {
        let (job, (outcome, next)) = (&*self.job, self.cursor.advance(due, now));
        let fire = match outcome {
            Outcome::OnTime(time) => Some(time),
            Outcome::MadeUp(time) => {
                tracing::warn!(job, since = %due, fire_time = %time, "firing once for missed times");
                Some(time)
            }
            Outcome::Missed => {
                tracing::warn!(job, since = %due, "skipping missed times");
                None
            }
        };
        (fire, next)
    }
}

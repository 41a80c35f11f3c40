//! One timer for any number of jobs.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use executor_runtime::config::Misfire;
use jiff::Timestamp;
use slab::Slab;

use super::cursor::{Cursor, Outcome};
use super::{Place, Plan};

/// Sleeps run on a clock that ignores both jumps and suspension, so none may be longer than this.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

/// The wall clock, which may jump either way.
pub(crate) type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

/// News of one job. It comes when the job is added, when it is due, when its fixed delay begins, and
/// when the clock goes back.
#[derive(Debug)]
pub(crate) struct Due {
    pub(crate) job: Arc<str>,
    /// The scheduled time to fire for now, if any.
    pub(crate) fire: Option<Timestamp>,
    /// The first and the last of some times that `misfire = "skip"` has dropped.
    pub(crate) missed: Option<(Timestamp, Timestamp)>,
    /// The job's place, if it is not the one that the backend last had. Store it with the fire's runs.
    pub(crate) place: Option<Place>,
    pub(crate) next: Option<Timestamp>,
}

struct Entry {
    job: Arc<str>,
    cursor: Cursor,
    /// The time that it waits for, and when to fire for it: its key in `waiting`.
    awaited: Option<(Timestamp, Timestamp)>,
    has_moved: bool,
}

/// Each job is in `waiting` or in `unplanned`, once, unless it has no next time.
pub(crate) struct Timer {
    clock: Clock,
    /// The clock's last reading. All that was due by then is judged against it, so that the time
    /// taken to fire many jobs makes a misfire of none.
    now: Timestamp,
    entries: Slab<Entry>,
    by_name: HashMap<Arc<str>, usize>,
    /// Keys of `entries` by when they fire. No list is empty.
    waiting: BTreeMap<Timestamp, Vec<usize>>,
    unplanned: Vec<usize>,
}

impl Timer {
    pub(crate) fn new(clock: Clock) -> Self {
        Self {
            now: clock(),
            clock,
            entries: Slab::new(),
            by_name: HashMap::new(),
            waiting: BTreeMap::new(),
            unplanned: Vec::new(),
        }
    }

    /// Adds a job, in place of any of that name. It goes on from `place` if that is of the same schedule,
    /// and otherwise has missed nothing. To edit a job, give it the place that [`Self::remove`] returns.
    pub(crate) fn add(&mut self, job: &str, plan: Plan, place: Option<Place>) {
        self.remove(job);
        self.read_clock();
        let cursor = Cursor::new(plan, place.clone(), self.now);
        if !cursor.place.is_out() {
            let recurrence = &cursor.plan.recurrence;
            recurrence.announce(job, self.now, cursor.pending(self.now));
        }
        let job = Arc::<str>::from(job);
        let key = self.entries.insert(Entry {
            job: Arc::clone(&job),
            has_moved: place.as_ref() != Some(&cursor.place),
            cursor,
            awaited: None,
        });
        self.by_name.insert(job, key);
        self.unplanned.push(key);
    }

    /// Takes a job out, and gives its place.
    pub(crate) fn remove(&mut self, job: &str) -> Option<Place> {
        let key = self.by_name.remove(job)?;
        self.unlist(key);
        Some(self.entries.remove(key).cursor.place)
    }

    /// Says that all shards of `job`'s fire for the time `fire` had ended `at`. If its fixed delay was
    /// waiting for that, the delay begins, and this gives the new place.
    pub(crate) fn fire_ended(
        &mut self,
        job: &str,
        fire: Timestamp,
        at: Timestamp,
    ) -> Option<Place> {
        let key = *self.by_name.get(job)?;
        if !self.entries[key].cursor.fire_ended(fire, at) {
            return None;
        }
        self.read_clock();
        self.unlist(key);
        self.unplanned.push(key);
        Some(self.entries[key].cursor.place.clone())
    }

    /// Waits for news of a job. Dropping the future loses nothing.
    pub(crate) async fn next(&mut self) -> Due {
        // The thread also serves the admin port, which must answer while thousands of jobs fire.
        tokio::task::coop::consume_budget().await;
        if let Some(due) = self.try_next() {
            return due;
        }
        loop {
            self.read_clock();
            if let Some(due) = self.try_next() {
                return due;
            }
            sleep_towards(self.now, self.waiting.keys().next().copied()).await;
        }
    }

    /// More news as of the clock's last reading, for a backend that acts on it in batches.
    pub(crate) fn try_next(&mut self) -> Option<Due> {
        let (key, outcome) = match self.unplanned.pop() {
            Some(key) => (key, Outcome::default()),
            None => {
                let key = self.pop_waiting()?;
                (key, self.entries[key].advance(self.now))
            }
        };
        let entry = &mut self.entries[key];
        let next = entry.cursor.pending(self.now);
        entry.awaited = next.map(|next| {
            let delayed = next.checked_add(entry.cursor.jitter(next));
            (next, delayed.unwrap_or(next))
        });
        if let Some((_, wake)) = entry.awaited {
            self.waiting.entry(wake).or_default().push(key);
        }
        let skips = entry.cursor.plan.misfire == Misfire::Skip;
        Some(Due {
            job: Arc::clone(&entry.job),
            fire: outcome.fire,
            missed: outcome.passed_over.filter(|_| skips),
            place: std::mem::take(&mut entry.has_moved).then(|| entry.cursor.place.clone()),
            next,
        })
    }

    /// From now on, what is due is judged against the present.
    pub(crate) fn read_clock(&mut self) {
        let before = std::mem::replace(&mut self.now, (self.clock)());
        if self.now < before {
            tracing::warn!(
                from = %before,
                to = %self.now,
                "the system clock went back; times that have already fired will not fire again"
            );
            self.waiting.clear();
            self.unplanned.clear();
            for (key, entry) in &mut self.entries {
                entry.awaited = None;
                self.unplanned.push(key);
            }
        }
    }

    fn unlist(&mut self, key: usize) {
        let Some((_, wake)) = self.entries[key].awaited.take() else {
            return self.unplanned.retain(|&other| other != key);
        };
        if let Some(list) = self.waiting.get_mut(&wake) {
            list.retain(|&other| other != key);
            if list.is_empty() {
                self.waiting.remove(&wake);
            }
        }
    }

    fn pop_waiting(&mut self) -> Option<usize> {
        let mut earliest = self
            .waiting
            .first_entry()
            .filter(|list| *list.key() <= self.now)?;
        let popped = earliest.get_mut().pop();
        if earliest.get().is_empty() {
            earliest.remove();
        }
        popped
    }
}

/// Sleeps until `time`, or until the clock should be read again.
pub(crate) async fn sleep_towards(now: Timestamp, time: Option<Timestamp>) {
    let wait = time.map(|time| now.duration_until(time).try_into().unwrap_or_default());
    tokio::time::sleep(wait.unwrap_or(LONGEST_SLEEP).min(LONGEST_SLEEP)).await;
}

impl Entry {
    fn advance(&mut self, now: Timestamp) -> Outcome {
        let Some((due, wake)) = self.awaited.take() else {
            return Outcome::default();
        };
        // Waiting out the jitter is not lateness.
        let outcome = self.cursor.advance(due, due + wake.duration_until(now));
        self.has_moved = true;
        let job = &*self.job;
        match (outcome.passed_over, outcome.fire) {
            (None, _) => {}
            (Some((since, _)), Some(fire_time)) => {
                tracing::warn!(job, %since, %fire_time, "firing once for missed times");
            }
            (Some((since, until)), None) => {
                tracing::warn!(job, %since, %until, "skipping missed times");
            }
        }
        outcome
    }
}

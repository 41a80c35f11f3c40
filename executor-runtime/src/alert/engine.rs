//! The thread that evaluates the rules.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::book::{Book, Now};
use super::condition::Key;
use super::watch::SharedLoad;
use super::{Condition, RuleSet, Rules};
use crate::pool::WeakPool;

const FASTEST: Duration = Duration::from_millis(50);
const SLOWEST: Duration = Duration::from_secs(1);
/// How many passes there are within the shortest threshold.
const PASSES_PER_THRESHOLD: u32 = 5;
/// A pass is followed by a rest this many times as long, up to `LONGEST_REST` or half the shortest threshold.
const REST_FACTOR: u32 = 100;
const LONGEST_REST: Duration = Duration::from_secs(5);

/// Something whose figures are held against the rules, over and over.
pub(crate) trait Source: Send {
    /// Reports all that is wrong now. What it no longer reports is cleared. `false` if it is gone for good.
    fn evaluate(&mut self, pass: &mut Pass<'_>) -> bool;
}

/// Locks are taken in the order `sources` or `tuning`, `book`, `phase`. Only `sources` is held while a source is evaluated.
pub(super) struct Engine {
    pub(super) book: Mutex<Book>,
    /// Goes with `book`.
    pub(super) wake: Condvar,
    sources: Mutex<Sources>,
    /// Kept apart from `sources`, so that adding one never waits for a pass.
    pub(super) arrivals: Mutex<Vec<Box<dyn Source>>>,
    pub(super) phase: Mutex<Phase>,
    /// Held while the rules are edited, which is user code and so not done under `book`.
    pub(super) tuning: Mutex<()>,
    /// The watched pools, by name.
    pub(super) loads: Mutex<HashMap<String, (WeakPool, SharedLoad)>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Open,
    /// One last pass is wanted.
    Closing,
    Closed,
}

#[derive(Default)]
struct Sources {
    all: Vec<Box<dyn Source>>,
    reported: HashSet<Key>,
}

/// One evaluation of every source.
pub(crate) struct Pass<'a> {
    pub(crate) now: Now,
    pub(crate) rules: &'a RuleSet,
    book: &'a Mutex<Book>,
    reported: HashSet<Key>,
    paused: Duration,
}

/// What a pass found out about itself.
pub(super) struct Done {
    has_sources: bool,
    /// How long it worked.
    took: Duration,
}

/// Where a reading stands. The band between the two edges is what keeps an alert from flapping.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Clear,
    /// Too low to fire an alert, and too high to resolve one.
    Near,
    Over,
}

impl Level {
    /// The share of a threshold below which a reading is clear.
    pub(crate) const CLEAR_BELOW: f64 = 0.75;

    pub(crate) fn of(reading: f64, threshold: Option<f64>) -> Self {
        match threshold {
            _ if reading <= 0.0 => Self::Clear,
            Some(threshold) if reading >= threshold => Self::Over,
            Some(threshold) if reading >= threshold * Self::CLEAR_BELOW => Self::Near,
            _ => Self::Clear,
        }
    }

    pub(crate) fn of_rate(bad: u64, all: u64, rules: &Rules) -> Self {
        match all >= rules.failure_rate_min.max(1) {
            true => Self::of(bad as f64 / all as f64, rules.failure_rate),
            false => Self::Clear,
        }
    }

    pub(crate) fn of_time(reading: Duration, threshold: Option<Duration>) -> Self {
        Self::of(
            reading.as_secs_f64(),
            threshold.map(|time| time.as_secs_f64()),
        )
    }
}

impl Pass<'_> {
    /// Reports a state. `describe` is called only when it is new or a message is due.
    pub(crate) fn state(&mut self, key: Key, level: Level, describe: impl FnOnce() -> Condition) {
        let mut book = self.book.lock();
        if level == Level::Clear || (level == Level::Near && book.count(&key).is_none()) {
            return;
        }
        // Numbers below the threshold would make a puzzling message.
        let is_wanted = book.confirm(&key, self.now) && level == Level::Over;
        drop(book);
        if is_wanted {
            self.raise(&key, describe());
        }
        self.reported.insert(key);
    }

    /// Reports something that is counted, and fires at once. `describe` is also called when `count` changes.
    pub(crate) fn counted(&mut self, key: Key, count: u64, describe: impl FnOnce() -> Condition) {
        let mut book = self.book.lock();
        let is_wanted =
            book.confirm(&key, self.now) || book.count(&key).is_some_and(|known| known != count);
        drop(book);
        if is_wanted {
            self.raise(&key, describe().count(count).hold(Duration::ZERO));
        }
        self.reported.insert(key);
    }

    /// Waits for a measurement. `false` if this pass has done so before, as every pause delays the other sources.
    pub(super) fn pause(&mut self, length: Duration) -> bool {
        let is_first = self.paused.is_zero();
        if is_first {
            thread::sleep(length);
            self.paused = length;
        }
        is_first
    }

    pub(crate) fn is_firing(&self, key: &Key) -> bool {
        self.book.lock().count(key).is_some()
    }

    fn raise(&self, key: &Key, mut condition: Condition) {
        condition.key = key.clone();
        self.book.lock().raise(condition, self.now);
    }

    pub(crate) fn event(&self, condition: Condition) {
        self.book.lock().event(condition, self.now);
    }
}

impl Engine {
    pub(super) fn new(book: Book) -> Self {
        Self {
            book: Mutex::new(book),
            wake: Condvar::new(),
            sources: Mutex::default(),
            arrivals: Mutex::default(),
            phase: Mutex::new(Phase::Open),
            tuning: Mutex::default(),
            loads: Mutex::default(),
        }
    }

    /// Makes one pass.
    pub(super) fn evaluate(&self, now: Now) -> Done {
        let mut sources = self.sources.lock();
        sources.all.append(&mut self.arrivals.lock());
        let rules = Arc::clone(&self.book.lock().rules);
        let mut pass = Pass {
            now,
            rules: &rules,
            book: &self.book,
            reported: HashSet::new(),
            paused: Duration::ZERO,
        };
        sources.all.retain_mut(|source| source.evaluate(&mut pass));
        let mut book = self.book.lock();
        for key in sources.reported.difference(&pass.reported) {
            book.clear(key, now);
        }
        sources.reported = pass.reported;
        book.tick(now);
        Done {
            has_sources: !sources.all.is_empty(),
            took: now.steady.elapsed().saturating_sub(pass.paused),
        }
    }

    /// Evaluates until it is closed, or has nothing to watch and no handle.
    pub(super) fn run(self: Arc<Self>) {
        loop {
            let is_last = *self.phase.lock() != Phase::Open;
            // Read first: a handle may add a source just before it is dropped.
            let has_handles = Arc::strong_count(&self) > 1;
            let Done { has_sources, took } = self.evaluate(Now::read());
            let mut book = self.book.lock();
            if is_last || !(has_sources || has_handles) {
                book.close(Now::read());
                *self.phase.lock() = Phase::Closed;
                return;
            }
            let shortest = book.rules.least(Rules::shortest).unwrap_or(Duration::MAX);
            let period = (shortest / PASSES_PER_THRESHOLD).clamp(FASTEST, SLOWEST);
            let rest = (took * REST_FACTOR).min(LONGEST_REST.min(shortest / 2));
            let wait = period.max(rest);
            (self.wake).wait_while_for(&mut book, |book| !book.is_hurried, wait);
            book.is_hurried = false;
        }
    }
}

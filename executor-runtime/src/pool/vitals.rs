//! What alert rules read: the statistics, and a note of the last task that ended badly in each way.

use super::entry::Entry;
use super::extras::Extras;
use super::state::State;
use super::{Histogram, Outcome, Owner, Pool, RunLabel, Settings, TaskId, TaskInfo, probe};
use std::borrow::Cow;
use std::collections::VecDeque;
use std::panic::Location;
use std::sync::{Arc, Weak};
use std::time::Duration;

const MESSAGE_BYTES: usize = 500;
/// How far from the queue's head a look goes, as it holds the pool's locks.
const SCAN_LIMIT: usize = 1_024;
const TUNINGS_KEPT: usize = 32;

/// A task that is queued or has ended.
#[derive(Clone, Debug)]
pub(crate) struct TaskNote {
    pub(crate) id: Option<TaskId>,
    pub(crate) name: Option<Cow<'static, str>>,
    pub(crate) run: Option<RunLabel>,
    pub(crate) origin: &'static Location<'static>,
    pub(crate) age: Option<Duration>,
    /// The start of its error.
    pub(crate) message: Option<String>,
}

impl TaskNote {
    pub(super) fn new(
        id: Option<TaskId>,
        origin: &'static Location<'static>,
        extras: &Extras,
    ) -> Self {
        Self {
            id,
            name: extras.name.clone(),
            run: extras.run.clone(),
            origin,
            age: None,
            message: None,
        }
    }
}

/// How many tasks ended badly in one way, less those that a job's run answers for, and the last of them.
#[derive(Clone, Debug, Default)]
pub(super) struct Trouble {
    count: u64,
    last: Option<TaskNote>,
}

impl Trouble {
    /// `id` is `None` for a task that was refused.
    #[inline]
    pub(super) fn note(
        &mut self,
        outcome: Outcome,
        id: Option<TaskId>,
        origin: &'static Location<'static>,
        extras: &Extras,
        message: Option<&str>,
    ) {
        let is_inherited = || {
            extras
                .observer
                .as_ref()
                .is_some_and(|run| run.halted().is_some())
        };
        let is_told_elsewhere = match outcome {
            Outcome::Succeeded | Outcome::Cancelled | Outcome::Aborted => true,
            Outcome::Failed | Outcome::Panicked | Outcome::Rejected => extras.run.is_some(),
            Outcome::TimedOut => extras.is_handler() || is_inherited(),
            Outcome::QueueTimedOut | Outcome::Evicted => false,
        };
        if !is_told_elsewhere {
            self.count += 1;
            self.last = Some(TaskNote {
                message: message.map(|text| text[..text.floor_char_boundary(MESSAGE_BYTES)].into()),
                ..TaskNote::new(id, origin, extras)
            });
        }
    }
}

/// A [`Trouble`] for each outcome.
#[derive(Clone, Debug, Default)]
pub(crate) struct Troubles([Trouble; Outcome::ALL.len()]);

impl Troubles {
    /// Notes how an accepted task ended.
    #[cold]
    pub(super) fn note(
        &mut self,
        outcome: Outcome,
        id: TaskId,
        origin: &'static Location<'static>,
        extras: &Extras,
        message: Option<&str>,
    ) {
        self.0[outcome as usize].note(outcome, Some(id), origin, extras, message);
    }

    pub(crate) fn count(&self, outcome: Outcome) -> u64 {
        self.0[outcome as usize].count
    }

    pub(crate) fn last(&self, outcome: Outcome) -> Option<&TaskNote> {
        self.0[outcome as usize].last.as_ref()
    }

    #[cfg(test)]
    pub(crate) fn add(&mut self, outcome: Outcome, count: u64) {
        self.0[outcome as usize].count += count;
    }
}

/// One change that the service's own code made to the settings.
#[derive(Debug)]
pub(crate) struct Tuning {
    pub(crate) line: &'static Location<'static>,
    pub(crate) old: Settings,
    pub(crate) new: Settings,
}

/// How many such changes there have been, and the latest of them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tunings {
    pub(crate) count: u64,
    latest: VecDeque<Arc<Tuning>>,
}

impl Tunings {
    pub(crate) fn note(&mut self, line: &'static Location<'static>, old: Settings, new: &Settings) {
        if old != *new {
            if self.latest.len() == TUNINGS_KEPT {
                self.latest.pop_front();
            }
            let new = new.clone();
            self.latest.push_back(Arc::new(Tuning { line, old, new }));
            self.count += 1;
        }
    }

    /// Those that came after the first `seen`, as far as they are kept.
    pub(crate) fn since(&self, seen: u64) -> impl Iterator<Item = &Arc<Tuning>> {
        let known = (self.latest.len() as u64).saturating_sub(self.count - seen);
        self.latest.iter().skip(known as usize)
    }
}

/// A pool at one instant.
#[derive(Clone, Debug, Default)]
pub(crate) struct Vitals {
    pub(crate) settings: Settings,
    pub(crate) threads: usize,
    pub(crate) active: usize,
    pub(crate) abandoned: usize,
    pub(crate) depth: usize,
    /// Those of `depth` that wait for their key and not for a thread.
    pub(crate) held: usize,
    pub(crate) waiting_submitters: usize,
    pub(crate) spawn_failures: u64,
    /// How many tasks have run to an outcome.
    pub(crate) ran: u64,
    pub(crate) run_time: Histogram,
    pub(crate) troubles: Troubles,
    pub(crate) oldest: Option<TaskNote>,
    /// The oldest queued task that is not a sub-task. A run fills the queue with those on purpose.
    pub(crate) oldest_outsider: Option<TaskNote>,
    /// How long the longest-running task has run.
    pub(crate) longest_running: Duration,
    /// Changes whenever a running task reports progress.
    pub(crate) progress: u64,
    pub(crate) tunings: Tunings,
}

fn is_subtask(entry: &Entry) -> bool {
    entry.extras().is_subtask
}

impl State<'_> {
    fn vitals(&self) -> Vitals {
        let (floor, now, depth) = (&*self.floor, self.shared.clock.now(), self.depth());
        let note = |entry: &Entry| TaskNote {
            age: Some(Duration::from_nanos(now.saturating_sub(entry.queued_at))),
            ..TaskNote::new(Some(entry.id), entry.origin, entry.extras())
        };
        let oldest = self.oldest().filter(|_| depth > 0);
        let outsider = oldest.and_then(|oldest| match is_subtask(oldest) {
            true => self.oldest_near_head(SCAN_LIMIT, |entry| !is_subtask(entry)),
            false => Some(oldest),
        });
        let (mut started, mut progress) = (now, 0_u64);
        for (_, seat) in floor.seats.iter() {
            if let Some(running) = &seat.running {
                started = started.min(running.started);
                progress =
                    progress.wrapping_add(seat.signal.progress().map_or(0, |(done, _)| done));
            }
        }
        let run_time = floor.seats.total().run_time;
        let mut troubles = Troubles::clone(&floor.troubles);
        troubles.0[Outcome::Rejected as usize] = self.inbox.annex.refusals.clone();
        Vitals {
            settings: floor.settings.clone(),
            threads: floor.threads,
            active: self.load().min(floor.threads),
            abandoned: floor.abandoned,
            depth,
            held: floor.ranked.held(),
            waiting_submitters: floor.submitters.len(),
            spawn_failures: floor.spawn_failures,
            ran: run_time.count(),
            run_time,
            troubles,
            oldest: oldest.map(note),
            oldest_outsider: outsider.map(note),
            longest_running: Duration::from_nanos(now - started),
            progress,
            tunings: Tunings::clone(&floor.tunings),
        }
    }
}

/// A pool that is watched without being kept open.
pub(crate) struct WeakPool(Weak<Owner>);

impl WeakPool {
    pub(crate) fn upgrade(&self) -> Option<Pool> {
        self.0.upgrade().map(Pool)
    }

    pub(crate) fn is(&self, pool: &Pool) -> bool {
        self.0.as_ptr() == Arc::as_ptr(&pool.0)
    }
}

impl TaskInfo {
    /// Adds its CPU time and activity, which reads files.
    pub(crate) fn probed(mut self) -> Self {
        probe::fill_in(&mut self);
        self
    }
}

impl Pool {
    pub(crate) fn downgrade(&self) -> WeakPool {
        WeakPool(Arc::downgrade(&self.0))
    }

    pub(crate) fn vitals(&self) -> Vitals {
        self.shared().transact(|state| state.vitals())
    }

    /// `None` while the pool has work. Otherwise a number that grows when anything happens to it.
    pub(crate) fn rest_mark(&self) -> Option<u64> {
        self.shared().transact(|state| {
            let floor = &*state.floor;
            let events = state.inbox.annex.refusals.count + floor.tunings.count;
            (state.load() + floor.ranked.held() + floor.abandoned == 0)
                .then_some(state.inbox.accepted + floor.spawn_failures + events)
        })
    }
}

//! What alert rules read of a pool.

use super::entry::Entry;
use super::state::State;
use super::troubles::Troubles;
use super::{Histogram, Owner, Pool, Settings, TaskInfo, TaskNote, Tunings, probe};
use std::sync::{Arc, Weak};
use std::time::Duration;

/// How far from the queue's head a look goes, as it holds the pool's locks.
const SCAN_LIMIT: usize = 1_024;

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
        Vitals {
            settings: floor.settings.clone(),
            threads: floor.threads,
            active: self.active(),
            abandoned: floor.abandoned,
            depth,
            held: floor.ranked.held(),
            waiting_submitters: floor.submitters.len(),
            spawn_failures: floor.spawn_failures,
            ran: run_time.count(),
            run_time,
            troubles: floor.troubles.with_refusals(&self.inbox.annex.refusals),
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

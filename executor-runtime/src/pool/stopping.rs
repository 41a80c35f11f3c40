//! Ending a task from outside: dropping it from the queue, interrupting it, abandoning it.

use super::effects::Effect;
use super::entry::Entry;
use super::extras::{Extras, Key};
use super::seats::Interruption;
use super::state::{Shared, State};
use super::{Outcome, TaskId, nanos};
use crate::interrupt::Reason;
use std::sync::Arc;

impl State<'_> {
    /// Takes a queued task out for good and counts `outcome`. The caller resolves its handle.
    #[inline(always)]
    pub(super) fn remove_queued(&mut self, id: TaskId, outcome: Outcome) -> Option<Entry> {
        let entry = self.discard(id)?;
        self.floor.seats.common.count(outcome);
        (self.floor.troubles).note(outcome, id, entry.origin, entry.extras(), None);
        self.release();
        Some(entry)
    }

    pub(super) fn end_queued(&mut self, id: TaskId, outcome: Outcome) -> bool {
        let entry = self.remove_queued(id, outcome);
        entry
            .map(|entry| self.effects.push(Effect::Discard(entry, outcome)))
            .is_some()
    }

    /// Raises the signal of the task in `seat` and starts its grace period, unless that was done.
    pub(super) fn interrupt_seat(&mut self, seat: usize, reason: Reason) -> bool {
        let (now, grace) = (self.shared.clock.now(), self.floor.settings.grace);
        let seat = &mut self.floor.seats[seat];
        if seat.interrupted.is_some() {
            return false;
        }
        seat.signal.set_grace(grace);
        let wakeup = seat.signal.raise(reason);
        seat.interrupted = Some(Interruption {
            reason,
            at: now,
            hooked: wakeup.has_hooks(),
        });
        self.effects.push(Effect::Interrupt(wakeup));
        self.floor.watch_within(now, nanos(grace));
        true
    }

    /// Gives up on the task in `seat`, and so on every task of this pool that shares its worker.
    pub(super) fn abandon_thread(&mut self, seat: usize, reason: Reason) {
        let stack = match self.floor.seats[seat].host {
            Some(host) => self
                .floor
                .seats
                .occupied(|other, _| other.host == Some(host)),
            None => vec![seat],
        };
        for seat in stack {
            self.interrupt_seat(seat, reason);
            self.abandon_seat(seat);
        }
    }

    fn abandon_seat(&mut self, index: usize) {
        let seat = &mut self.floor.seats[index];
        seat.abandoned = true;
        let Some((task, running)) = seat
            .describe(self.shared.clock.now())
            .zip(seat.running.as_ref())
        else {
            return;
        };
        let (ticket, is_worker) = (running.ticket.clone(), seat.is_worker);
        let outcome = task.interrupted.map_or(Outcome::TimedOut, Outcome::from);
        self.floor.seats.common.count(outcome);
        (self.floor.troubles).note(outcome, task.id, task.origin, Extras::of(&ticket), None);
        self.floor
            .seats
            .common
            .run_time
            .record_nanos(nanos(task.age));
        self.effects
            .push(Effect::Abandon(Box::new(task), outcome, ticket));
        if is_worker {
            self.floor.threads -= 1;
            self.floor.abandoned += 1;
            self.floor.owed += 1;
            self.release();
            self.grow_for_backlog();
        }
    }

    /// An abandoned worker's task has returned. Only now does the next task with its key start.
    pub(super) fn retire_abandoned(&mut self, seat: usize, key: Option<Key>) {
        self.floor.seats.remove(seat);
        self.floor.abandoned -= 1;
        self.floor.leaving += 1;
        if let Some(key) = key {
            self.floor.ranked.release_key(key);
        }
        self.grow_for_backlog();
        self.wake_submitters();
    }
}

impl Shared {
    /// Whether this call decided the task's outcome.
    pub(super) fn interrupt(self: &Arc<Self>, id: TaskId, reason: Reason) -> bool {
        self.transact(|state| {
            state.end_queued(id, reason.into()) || {
                let seats = state.floor.seats.occupied(|_, running| running.id == id);
                seats
                    .into_iter()
                    .any(|seat| state.interrupt_seat(seat, reason))
            }
        })
    }
}

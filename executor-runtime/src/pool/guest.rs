//! Running a task on the thread that submitted it or waits for it.

use super::TaskId;
use super::entry::{Entry, Output};
use super::run::{Current, Started};
use super::state::{Shared, State};
use crate::interrupt::{self, Signal};
use std::sync::Arc;

#[must_use]
pub(super) struct Guest {
    id: TaskId,
    seat: usize,
    host: Option<usize>,
    signal: Arc<Signal>,
    task: Started,
}

impl State<'_> {
    /// Seats an accepted task on the calling thread. It needs no worker, so it is released at once.
    pub(super) fn seat_guest(&mut self, entry: Entry) -> Guest {
        let signal = Signal::new(self.shared.hook_threads.clone());
        let host = self.shared.current().and_then(|current| current.host);
        let seat = self.floor.seats.add_guest(signal.clone(), host);
        self.release();
        let id = entry.id;
        let task = self.floor.start(seat, entry, self.shared.clock.now());
        Guest {
            id,
            seat,
            host,
            signal,
            task,
        }
    }
}

impl Shared {
    pub(super) fn run_guest(
        self: &Arc<Self>,
        Guest {
            id,
            seat,
            host,
            signal,
            task,
        }: Guest,
    ) {
        // A task underneath cannot stop until its guest has.
        let pool = self.clone();
        let forwarding = interrupt::relay(move |reason| {
            pool.interrupt(id, reason);
        });
        let outer = Signal::replace_current(Some(signal.clone()));
        let mut output = Output::default();
        self.run(task, host, &signal, &mut output);
        Signal::replace_current(outer);
        drop(forwarding);

        let now = self.clock.now();
        let finished = self.transact(|state| {
            let finished = state.floor.finish(seat, &output, now);
            state.floor.seats.remove(seat);
            if let Some(key) = finished.key() {
                state.floor.ranked.release_key(key);
                state.grow_for_backlog();
            }
            finished
        });
        self.deliver(finished, &mut output);
    }

    /// Runs task `id` here if it is still queued and the current task submitted it. Taking anyone
    /// else's could put a task underneath one that waits for it.
    pub(super) fn run_child_here(self: &Arc<Self>, id: TaskId) -> bool {
        self.run_here_if(id, |current, entry| {
            entry
                .ticket
                .as_ref()
                .is_some_and(|ticket| ticket.parent() == current.task)
        })
    }

    /// Runs task `id` here if it is still queued and `wanted` by the current task.
    pub(super) fn run_here_if(
        self: &Arc<Self>,
        id: TaskId,
        wanted: impl Fn(Current, &Entry) -> bool,
    ) -> bool {
        let Some(current) = self.current().filter(|_| interrupt::check().is_ok()) else {
            return false;
        };
        let guest = self.transact(|state| {
            state
                .take_if(id, |entry| wanted(current, entry))
                .map(|entry| state.seat_guest(entry))
        });
        guest.map(|guest| self.run_guest(guest)).is_some()
    }
}

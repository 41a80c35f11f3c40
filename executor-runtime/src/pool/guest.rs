//! Running a task on the thread that submitted it or waits for it.

use super::TaskId;
use super::entry::{Entry, Output};
use super::extras::Key;
use super::run::{Current, Started};
use super::state::{Phase, Shared, State};
use crate::interrupt::{self, Signal};
use crate::sync;
use std::cell::RefCell;
use std::sync::Arc;

/// Guests nest, and each needs a signal of its own.
const MAX_SPARE_SIGNALS: usize = 64;

sync::thread_local! {
    static SPARE_SIGNALS: RefCell<Vec<Signals>> = const { RefCell::new(Vec::new()) };
}

/// One signal, for the guest's seat, its thread and its run. Counting these references up and down
/// would take a fifth of a guest's time.
type Signals = [Arc<Signal>; 3];

#[must_use]
pub(super) struct Guest {
    id: TaskId,
    seat: usize,
    host: Option<usize>,
    signals: [Arc<Signal>; 2],
    task: Started,
}

impl State<'_> {
    /// Seats an accepted task on the calling thread. It needs no worker, so it is released at once.
    #[inline(always)]
    pub(super) fn seat_guest(&mut self, entry: Entry, key: Option<Key>, now: u64) -> Guest {
        let [for_seat, signals @ ..] = self.shared.signals_for_guest();
        let host = self.shared.current().and_then(|current| current.host);
        let seat = self.floor.seats.add_guest(for_seat, host);
        self.release();
        Guest {
            id: entry.id,
            seat,
            host,
            signals,
            task: self.floor.start(seat, entry, key, now),
        }
    }
}

/// Like a worker's, a signal that was not raised serves the thread's next guest (rule 6).
#[inline(always)]
fn keep_for_next_guest(signals: Signals) {
    let _unless_the_thread_is_ending = SPARE_SIGNALS.try_with(|spares| {
        let mut spares = spares.borrow_mut();
        if spares.len() < MAX_SPARE_SIGNALS {
            spares.push(signals);
        }
    });
}

impl Shared {
    #[inline]
    fn signals_for_guest(&self) -> Signals {
        let spare = SPARE_SIGNALS.try_with(|spares| spares.borrow_mut().pop());
        (spare.ok().flatten())
            .filter(|[signal, ..]| Arc::ptr_eq(&signal.hook_threads, &self.hook_threads))
            .unwrap_or_else(|| {
                let signal = Signal::new(self.hook_threads.clone());
                [signal.clone(), signal.clone(), signal]
            })
    }

    pub(super) fn run_guest(
        self: &Arc<Self>,
        Guest {
            id,
            seat,
            host,
            signals: [for_thread, signal],
            task,
        }: Guest,
    ) {
        // A task underneath cannot stop until its guest has.
        let forwarding = Signal::with_current(|_| self.clone()).map(|pool| {
            interrupt::relay(move |reason| {
                pool.interrupt(id, reason);
            })
        });
        let outer = Signal::replace_current(Some(for_thread));
        let mut output = Output::default();
        self.run(task, host, &signal, &mut output);
        let for_thread = Signal::replace_current(outer);
        drop(forwarding);

        let now = self.clock.now();
        let mut floor = self.floor.lock();
        let finished = floor.finish(seat, &output, now);
        let for_seat = floor.seats.remove(seat);
        if let Some(key) = finished.key() {
            self.transact_from(floor, |state| {
                state.floor.ranked.release_key(key);
                state.grow_for_backlog();
            });
        } else if floor.phase != Phase::Running {
            // This may have been the last of the pool's code to run.
            self.transact_from(floor, |_| ());
        } else {
            drop(floor);
        }
        if let Some(for_thread) = for_thread.filter(|_| !finished.was_interrupted()) {
            keep_for_next_guest([for_seat, for_thread, signal]);
        }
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
            let (entry, key) = state.take_if(id, |entry| wanted(current, entry))?;
            Some(state.seat_guest(entry, key, self.clock.now()))
        });
        guest.map(|guest| self.run_guest(guest)).is_some()
    }
}

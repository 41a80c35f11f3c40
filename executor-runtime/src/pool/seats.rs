//! The table of running tasks.
//!
//! Each worker has a seat for life. A task that runs on its submitter's or joiner's thread is a
//! guest, and has a seat only while it runs.

use super::extras::{Extras, Key};
use super::stats::Tally;
use super::ticket::Ticket;
use super::{TaskId, TaskInfo};
use crate::interrupt::{Reason, Signal};
use crossbeam_utils::CachePadded;
use slab::Slab;
use std::panic::Location;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(super) struct Seat {
    pub(super) running: Option<Running>,
    pub(super) interrupted: Option<Interruption>,
    /// When a task started by the system's clock, which does not drift. Only the watchdog uses it.
    pub(super) anchor: Option<(TaskId, Instant)>,
    pub(super) signal: Arc<Signal>,
    /// The seat of the worker whose thread this is: its own, for a worker. `None` for a guest on a
    /// thread that is not the pool's.
    pub(super) host: Option<usize>,
    /// The task's outcome has been counted, although its code has not returned.
    pub(super) abandoned: bool,
    thread_id: Option<u32>,
    pub(super) is_worker: bool,
}

struct Row {
    seat: Seat,
    /// Only a worker has one.
    tally: Option<Box<CachePadded<Tally>>>,
}

pub(super) struct Running {
    pub(super) id: TaskId,
    pub(super) origin: &'static Location<'static>,
    pub(super) started: u64,
    pub(super) key: Option<Key>,
    pub(super) ticket: Option<Arc<Ticket>>,
}

#[derive(Clone, Copy)]
pub(super) struct Interruption {
    pub(super) reason: Reason,
    pub(super) at: u64,
    /// It found a hook or a guarded socket or process to act on.
    pub(super) hooked: bool,
}

impl Seat {
    pub(super) fn describe(&self, now: u64) -> Option<TaskInfo> {
        let running = self.running.as_ref()?;
        let extras = Extras::of(&running.ticket);
        Some(TaskInfo {
            id: running.id,
            name: extras.name.clone(),
            run: extras.run.clone(),
            origin: running.origin,
            age: Duration::from_nanos(now.saturating_sub(running.started)),
            interrupted: self.interrupted.map(|interruption| interruption.reason),
            abandoned: self.abandoned,
            checkpoint: self.signal.checkpoint(),
            progress: self.signal.progress(),
            thread_id: self.thread_id,
            cpu_time: None,
            activity: None,
        })
    }
}

#[derive(Default)]
pub(super) struct Seats {
    table: Slab<CachePadded<Row>>,
    /// For guests, workers that have ended, and tasks that never ran.
    pub(super) common: Tally,
}

impl Seats {
    /// Seats the calling thread as a worker.
    pub(super) fn add_worker(&mut self, signal: Arc<Signal>) -> usize {
        let index = self.add_guest(signal, Some(self.table.vacant_key()));
        self.table[index].tally = Some(Box::default());
        self[index].is_worker = true;
        index
    }

    #[inline]
    pub(super) fn add_guest(&mut self, signal: Arc<Signal>, host: Option<usize>) -> usize {
        let seat = Seat {
            running: None,
            interrupted: None,
            anchor: None,
            signal,
            host,
            abandoned: false,
            thread_id: os_thread_id(),
            is_worker: false,
        };
        self.table
            .insert(CachePadded::new(Row { seat, tally: None }))
    }

    /// Gives back the seat's signal.
    #[inline]
    pub(super) fn remove(&mut self, index: usize) -> Arc<Signal> {
        let Row { seat, tally } = CachePadded::into_inner(self.table.remove(index));
        if let Some(tally) = tally {
            self.common.merge(&tally);
        }
        seat.signal
    }

    #[inline(always)]
    pub(super) fn with_tally(&mut self, index: usize) -> (&mut Seat, &mut Tally) {
        let Row { seat, tally } = &mut *self.table[index];
        (
            seat,
            tally.as_deref_mut().map_or(&mut self.common, |own| own),
        )
    }

    pub(super) fn is_empty(&self) -> bool {
        self.table.is_empty()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (usize, &Seat)> {
        self.table.iter().map(|(index, row)| (index, &row.seat))
    }

    /// The seats whose task has no outcome yet and that match `wanted`.
    pub(super) fn occupied(&self, wanted: impl Fn(&Seat, &Running) -> bool) -> Vec<usize> {
        let matches = |seat: &Seat| {
            seat.running
                .as_ref()
                .is_some_and(|running| wanted(seat, running))
        };
        let seats = self
            .iter()
            .filter(|(_, seat)| !seat.abandoned && matches(seat));
        seats.map(|(index, _)| index).collect()
    }

    pub(super) fn total(&self) -> Tally {
        let mut total = self.common.clone();
        for tally in self.table.iter().filter_map(|(_, row)| row.tally.as_ref()) {
            total.merge(tally);
        }
        total
    }
}

impl std::ops::Index<usize> for Seats {
    type Output = Seat;

    #[inline]
    fn index(&self, index: usize) -> &Seat {
        &self.table[index].seat
    }
}

impl std::ops::IndexMut<usize> for Seats {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut Seat {
        &mut self.table[index].seat
    }
}

fn os_thread_id() -> Option<u32> {
    #[cfg(target_os = "linux")]
    {
        thread_local! {
            static ID: u32 = rustix::thread::gettid().as_raw_nonzero().get().unsigned_abs();
        }
        Some(ID.with(|id| *id))
    }
    #[cfg(not(target_os = "linux"))]
    None
}

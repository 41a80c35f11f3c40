//! First in, first out, with removal by id.

use crate::pool::entry::{Body, Entry};
use crate::pool::raw::prefetch_for_write;
use crate::pool::ticket::Ticket;
use crate::pool::{NEVER, TaskId};
use std::collections::VecDeque;
use std::panic::Location;
use std::sync::Arc;

/// The room a buffer keeps when the pool is idle.
pub(super) const KEPT_SLOTS: usize = 4096;
/// How many slots ahead a cache line is asked for, so that it arrives in time.
const LOOK_AHEAD: usize = 8;

/// Entries in the order of their ids. One removed from the middle leaves a gap, so that removal
/// moves nothing; the first slot is never a gap.
#[derive(Default)]
pub(in crate::pool) struct Fifo<O = Plain> {
    slots: VecDeque<Slot<O>>,
    gaps: usize,
}

/// A gap is a dummy entry and not an enum's variant, which would have the compiler copy entries in
/// pieces that the processor cannot forward.
pub(in crate::pool) struct Slot<O> {
    pub(in crate::pool) entry: Entry,
    pub(in crate::pool) order: O,
}

/// The order of a task that has none. It makes its slot exactly one cache line.
#[derive(Default)]
#[repr(align(64))]
pub(in crate::pool) struct Plain;

const _: () = assert!(size_of::<Slot<Plain>>() == 64);

impl<O: Default> Slot<O> {
    fn gap(id: TaskId) -> Self {
        let entry = Entry {
            id,
            queued_at: NEVER,
            origin: Location::caller(),
            ticket: None,
            body: Body::new(|_| (), None),
        };
        let order = O::default();
        Self { entry, order }
    }

    fn is_gap(&self) -> bool {
        self.entry.queued_at == NEVER
    }

    fn id(&self) -> TaskId {
        self.entry.id
    }
}

impl<O: Default> Fifo<O> {
    #[inline]
    pub(in crate::pool) fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.slots.len() - self.gaps
    }

    #[inline]
    pub(super) fn first(&self) -> Option<&Entry> {
        self.slots.front().map(|slot| &slot.entry)
    }

    #[inline(always)]
    pub(super) fn push(&mut self, entry: Entry, order: O) {
        self.slots.push_back(Slot { entry, order });
        if let Some(last) = self.slots.back() {
            let ahead = std::ptr::from_ref(last).wrapping_add(LOOK_AHEAD).addr();
            for line in (0..size_of::<Slot<O>>()).step_by(64) {
                prefetch_for_write(ahead + line);
            }
        }
    }

    #[inline(always)]
    pub(super) fn pop(&mut self) -> Slot<O> {
        if self.gaps > 0 && self.slots.get(1).is_some_and(Slot::is_gap) {
            self.close_gaps_behind_head();
        }
        if let Some(ticket) = self
            .slots
            .get(LOOK_AHEAD)
            .and_then(|slot| slot.entry.ticket.as_ref())
        {
            Ticket::prefetch(Arc::as_ptr(ticket).addr());
        }
        self.slots.pop_front().expect("the caller saw an entry")
    }

    /// Where the newest entry and its ticket are, or 0.
    #[inline]
    pub(in crate::pool) fn last_addresses(&self) -> [usize; 2] {
        let last = self.slots.back();
        let ticket = last.and_then(|slot| slot.entry.ticket.as_ref());
        [
            last.map_or(0, |slot| std::ptr::from_ref(slot).addr()),
            ticket.map_or(0, |ticket| Arc::as_ptr(ticket).addr()),
        ]
    }

    /// Done before a pop, not after, so that the entry can stay in registers.
    #[cold]
    fn close_gaps_behind_head(&mut self) {
        if let Some(head) = self.slots.pop_front() {
            self.close_gaps();
            self.slots.push_front(head);
        }
    }

    pub(super) fn slots(&self) -> impl Iterator<Item = &Slot<O>> {
        self.slots.iter().filter(|slot| !slot.is_gap())
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.slots().map(|slot| &slot.entry)
    }

    pub(super) fn after(&self, id: TaskId) -> impl Iterator<Item = &Entry> {
        let first = self.slots.partition_point(|slot| slot.id() <= id);
        let slots = self.slots.range(first..).filter(|slot| !slot.is_gap());
        slots.map(|slot| &slot.entry)
    }

    /// Where entry `id` is, until the next change.
    #[inline]
    pub(super) fn position(&self, id: TaskId) -> Option<usize> {
        match self.first()?.id == id {
            true => Some(0),
            false => self.search(id).filter(|&index| !self.slots[index].is_gap()),
        }
    }

    /// Ids rise by at least one a slot, so the distance to either end often gives the place at once.
    fn search(&self, id: TaskId) -> Option<usize> {
        let after_first = id.0.checked_sub(self.slots.front()?.id().0)?;
        let before_last = self.slots.back()?.id().0.checked_sub(id.0)?;
        let last = self.slots.len() as u64 - 1;
        let guesses = [after_first.min(last), last.saturating_sub(before_last)];
        (guesses.into_iter().map(|guess| guess as usize))
            .find(|&guess| self.slots[guess].id() == id)
            .or_else(|| self.slots.binary_search_by_key(&id, Slot::id).ok())
    }

    /// Takes the entry at a [position](Self::position).
    #[inline(always)]
    pub(super) fn remove(&mut self, index: usize) -> Slot<O> {
        if index > 0 {
            self.move_to_front(index);
        }
        self.pop()
    }

    /// Leaves a gap in its place. The order is wrong until it is popped.
    fn move_to_front(&mut self, index: usize) {
        let gap = Slot::gap(self.slots[index].id());
        let slot = std::mem::replace(&mut self.slots[index], gap);
        self.gaps += 1;
        self.close_gaps();
        self.slots.push_front(slot);
    }

    /// Moves every slot of `newer` to the end.
    pub(super) fn append(&mut self, newer: &mut Self) {
        self.gaps += std::mem::take(&mut newer.gaps);
        self.slots.append(&mut newer.slots);
    }

    /// Keeps gaps off both ends, and drops them all once they outnumber the entries.
    fn close_gaps(&mut self) {
        while self.slots.pop_front_if(|slot| slot.is_gap()).is_some() {
            self.gaps -= 1;
        }
        while self.slots.pop_back_if(|slot| slot.is_gap()).is_some() {
            self.gaps -= 1;
        }
        if self.gaps * 2 > self.slots.len() {
            self.slots.retain(|slot| !slot.is_gap());
            self.gaps = 0;
        }
    }

    pub(super) fn is_oversized(&self) -> bool {
        self.slots.capacity() > KEPT_SLOTS
    }

    /// Gives back the memory that a burst took.
    pub(super) fn shrink(&mut self) {
        self.slots.shrink_to(KEPT_SLOTS);
    }
}

impl<O> std::ops::Index<usize> for Fifo<O> {
    type Output = Slot<O>;

    #[inline]
    fn index(&self, index: usize) -> &Slot<O> {
        &self.slots[index]
    }
}

//! First in, first out, with removal by id.

use crate::pool::entry::{Body, Entry};
use crate::pool::raw::prefetch_for_write;
use crate::pool::ticket::Ticket;
use crate::pool::{NEVER, TaskId};
use std::collections::VecDeque;
use std::panic::Location;
use std::sync::Arc;

/// The room a buffer keeps when the pool is idle: 256 KiB.
pub(super) const KEPT_SLOTS: usize = 4096;
/// How many slots ahead a cache line is asked for, so that it arrives in time.
pub(super) const LOOK_AHEAD: usize = 8;

/// Entries in the order of their ids. One removed from the middle leaves a gap, so that removal
/// moves nothing; the first slot is never a gap.
#[derive(Default)]
pub(in crate::pool) struct Fifo {
    slots: VecDeque<Slot>,
    gaps: usize,
}

/// Exactly one cache line. A gap is a dummy entry and not an enum's variant, which would have the
/// compiler copy entries in pieces that the processor cannot forward.
#[repr(align(64))]
struct Slot(Entry);

const _: () = assert!(size_of::<Slot>() == 64);

impl Slot {
    fn gap(id: TaskId) -> Self {
        Self(Entry {
            id,
            queued_at: NEVER,
            origin: Location::caller(),
            ticket: None,
            body: Body::new(|_| (), None),
        })
    }

    fn entry(&self) -> Option<&Entry> {
        (self.0.queued_at != NEVER).then_some(&self.0)
    }

    fn id(&self) -> TaskId {
        self.0.id
    }
}

impl Fifo {
    #[inline]
    pub(in crate::pool) fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    #[inline]
    pub(in crate::pool) fn len(&self) -> usize {
        self.slots.len() - self.gaps
    }

    #[inline(always)]
    pub(in crate::pool) fn push(&mut self, entry: Entry) {
        // Unlike `push_back`, this is inlined, so the entry is built in its slot.
        self.slots.extend(std::iter::once(Slot(entry)));
        if let Some(last) = self.slots.back() {
            prefetch_for_write(std::ptr::from_ref(last).wrapping_add(LOOK_AHEAD).addr());
        }
    }

    #[inline(always)]
    pub(in crate::pool) fn pop(&mut self) -> Entry {
        if self.gaps > 0 {
            self.close_gaps_behind_head();
        }
        if let Some(ticket) = self
            .slots
            .get(LOOK_AHEAD)
            .and_then(|slot| slot.0.ticket.as_ref())
        {
            Ticket::prefetch(Arc::as_ptr(ticket).addr());
        }
        self.slots.pop_front().expect("the caller saw an entry").0
    }

    /// Where the newest entry and its ticket are, or 0.
    #[inline]
    pub(in crate::pool) fn last_addresses(&self) -> [usize; 2] {
        let last = self.slots.back();
        let ticket = last.and_then(|slot| slot.0.ticket.as_ref());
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

    pub(in crate::pool) fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.slots.iter().filter_map(Slot::entry)
    }

    pub(in crate::pool) fn after(&self, id: TaskId) -> impl Iterator<Item = &Entry> {
        let first = self.slots.partition_point(|slot| slot.id() <= id);
        self.slots.range(first..).filter_map(Slot::entry)
    }

    /// Ids rise by at least one a slot, so the distance to either end often gives the place at once.
    fn position(&self, id: TaskId) -> Option<usize> {
        let after_first = id.0.checked_sub(self.slots.front()?.id().0)?;
        let before_last = self.slots.back()?.id().0.checked_sub(id.0)?;
        let last = self.slots.len() as u64 - 1;
        let guesses = [after_first.min(last), last.saturating_sub(before_last)];
        (guesses.into_iter().map(|guess| guess as usize))
            .find(|&guess| self.slots[guess].id() == id)
            .or_else(|| self.slots.binary_search_by_key(&id, Slot::id).ok())
    }

    pub(in crate::pool) fn get(&self, id: TaskId) -> Option<&Entry> {
        self.slots[self.position(id)?].entry()
    }

    pub(in crate::pool) fn remove(&mut self, id: TaskId) -> Option<Entry> {
        let index = self
            .position(id)
            .filter(|&index| self.slots[index].entry().is_some())?;
        let Slot(entry) = std::mem::replace(&mut self.slots[index], Slot::gap(id));
        self.gaps += 1;
        self.close_gaps();
        Some(entry)
    }

    /// Keeps gaps off the front, and fewer than the entries.
    fn close_gaps(&mut self) {
        while self
            .slots
            .pop_front_if(|slot| slot.entry().is_none())
            .is_some()
        {
            self.gaps -= 1;
        }
        if self.gaps * 2 > self.slots.len() {
            self.slots.retain(|slot| slot.entry().is_some());
            self.gaps = 0;
        }
    }

    pub(in crate::pool) fn is_oversized(&self) -> bool {
        self.slots.capacity() > KEPT_SLOTS
    }

    /// Gives back the memory that a burst took.
    pub(in crate::pool) fn shrink(&mut self) {
        self.slots.shrink_to(KEPT_SLOTS);
    }
}

//! First in, first out, with removal by id.

use crate::pool::TaskId;
use crate::pool::entry::Entry;
use std::collections::VecDeque;

/// The room a buffer keeps when the pool is idle: about 300 KB.
const KEPT_SLOTS: usize = 4096;

/// Entries in the order of their ids. One removed from the middle leaves a gap, so that removal
/// moves nothing; the first slot is never a gap.
#[derive(Default)]
pub(in crate::pool) struct Fifo {
    slots: VecDeque<Slot>,
    gaps: usize,
}

enum Slot {
    Live(Entry),
    Gap(TaskId),
}

impl Slot {
    #[inline]
    fn entry(&self) -> Option<&Entry> {
        match self {
            Self::Live(entry) => Some(entry),
            Self::Gap(_) => None,
        }
    }

    #[inline]
    fn into_entry(self) -> Option<Entry> {
        match self {
            Self::Live(entry) => Some(entry),
            Self::Gap(_) => None,
        }
    }

    fn id(&self) -> TaskId {
        match self {
            Self::Live(Entry { id, .. }) | Self::Gap(id) => *id,
        }
    }
}

impl Fifo {
    #[inline]
    pub(in crate::pool) fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    #[inline]
    pub(in crate::pool) fn push(&mut self, entry: Entry) {
        self.slots.push_back(Slot::Live(entry));
    }

    #[inline]
    pub(in crate::pool) fn pop(&mut self) -> Option<Entry> {
        let entry = self.slots.pop_front()?.into_entry();
        if self.gaps > 0 {
            self.close_gaps();
        }
        entry
    }

    pub(in crate::pool) fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.slots.iter().filter_map(Slot::entry)
    }

    pub(in crate::pool) fn after(&self, id: TaskId) -> impl Iterator<Item = &Entry> {
        let first = self.slots.partition_point(|slot| slot.id() <= id);
        self.slots.range(first..).filter_map(Slot::entry)
    }

    fn position(&self, id: TaskId) -> Option<usize> {
        self.slots.binary_search_by_key(&id, Slot::id).ok()
    }

    pub(in crate::pool) fn get(&self, id: TaskId) -> Option<&Entry> {
        self.slots[self.position(id)?].entry()
    }

    pub(in crate::pool) fn remove(&mut self, id: TaskId) -> Option<Entry> {
        let index = self.position(id)?;
        let entry = std::mem::replace(&mut self.slots[index], Slot::Gap(id)).into_entry()?;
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

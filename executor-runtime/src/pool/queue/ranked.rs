//! Tasks with a priority, a key or a queue time-out of their own.

use super::fifo::{Fifo, KEPT_SLOTS, LOOK_AHEAD};
use crate::pool::entry::Entry;
use crate::pool::extras::Key;
use crate::pool::ticket::Ticket;
use crate::pool::{NEVER, TaskId};
use foldhash::HashMap;
use std::cmp::Reverse;
use std::collections::hash_map::Entry as Lane;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// The order in which tasks start: the lowest rank first.
pub(in crate::pool) type Rank = (Reverse<i32>, TaskId);

pub(in crate::pool) fn rank(entry: &Entry) -> Rank {
    (Reverse(entry.order().priority), entry.id)
}

/// The order in which tasks are evicted, or `None` for one that may not be.
fn eviction_rank(entry: &Entry) -> Option<(i32, TaskId)> {
    (!entry.extras().guaranteed).then(|| (entry.order().priority, entry.id))
}

fn expiry(entry: &Entry, pools_limit: u64) -> Option<(u64, TaskId)> {
    let limit = entry.extras().queue_limit(pools_limit);
    let due = entry.queued_at.saturating_add(limit);
    (due != NEVER).then_some((due, entry.id))
}

pub(in crate::pool) struct Ranked {
    entries: Fifo,
    /// Entries that are not held behind their key.
    ready: BTreeSet<Rank>,
    /// Kept only from an eviction until the pool is idle, as most pools never evict.
    evictable: Option<BTreeSet<(i32, TaskId)>>,
    expiries: BTreeSet<(u64, TaskId)>,
    /// A key is here while one task holds it, ready or running, with those behind that task.
    lanes: HashMap<Key, BTreeMap<TaskId, Rank>>,
    /// The pool's queue time-out, which `expiries` was worked out with.
    queue_timeout: u64,
}

impl Ranked {
    pub(in crate::pool) fn new(queue_timeout: u64) -> Self {
        Self {
            entries: Fifo::default(),
            ready: BTreeSet::new(),
            evictable: None,
            expiries: BTreeSet::new(),
            lanes: HashMap::default(),
            queue_timeout,
        }
    }

    #[inline]
    pub(in crate::pool) fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    /// How many entries wait for their key rather than for a thread.
    #[inline]
    pub(in crate::pool) fn held(&self) -> usize {
        self.entries.len() - self.ready.len()
    }

    pub(in crate::pool) fn is_key_in_use(&self, key: Option<Key>) -> bool {
        key.is_some_and(|key| self.lanes.contains_key(&key))
    }

    pub(super) fn ready(&self) -> impl Iterator<Item = Rank> {
        self.ready.iter().copied()
    }

    #[inline]
    pub(super) fn best(&self) -> Option<Rank> {
        self.ready.first().copied()
    }

    pub(super) fn prepare_eviction(&mut self) {
        let all = || self.entries.iter().filter_map(eviction_rank).collect();
        self.evictable.get_or_insert_with(all);
    }

    /// Empty without [`Self::prepare_eviction`].
    pub(super) fn evictable(&self) -> impl Iterator<Item = (i32, TaskId)> {
        self.evictable.iter().flatten().copied()
    }

    pub(super) fn oldest(&self) -> Option<&Entry> {
        self.entries.iter().next()
    }

    pub(super) fn after(&self, id: TaskId) -> impl Iterator<Item = &Entry> {
        self.entries.after(id)
    }

    pub(super) fn next_expiry(&self) -> Option<(u64, TaskId)> {
        self.expiries.first().copied()
    }

    pub(super) fn get_ready(&self, id: TaskId) -> Option<&Entry> {
        self.entries
            .get(id)
            .filter(|entry| self.ready.contains(&rank(entry)))
    }

    pub(in crate::pool) fn set_queue_timeout(&mut self, limit: u64) {
        if std::mem::replace(&mut self.queue_timeout, limit) != limit {
            let entries = self.entries.iter();
            self.expiries = entries.filter_map(|entry| expiry(entry, limit)).collect();
        }
    }

    /// `entry` is the newest.
    pub(super) fn insert(&mut self, entry: Entry) {
        match entry.order().key.map(|key| self.lanes.entry(key)) {
            Some(Lane::Occupied(behind)) => drop(behind.into_mut().insert(entry.id, rank(&entry))),
            free => {
                free.map(Lane::or_default);
                self.ready.insert(rank(&entry));
            }
        }
        if let Some(evictable) = &mut self.evictable {
            evictable.extend(eviction_rank(&entry));
        }
        self.expiries.extend(expiry(&entry, self.queue_timeout));
        self.entries.push(entry);
    }

    pub(super) fn insert_all(&mut self, entries: Vec<Entry>) {
        let mut entries = entries.into_iter();
        while let Some(entry) = entries.next() {
            if let Some(Entry {
                ticket: Some(ticket),
                ..
            }) = entries.as_slice().get(LOOK_AHEAD)
            {
                Ticket::prefetch(Arc::as_ptr(ticket).addr());
            }
            self.insert(entry);
        }
    }

    /// Removes a task that is about to run. It keeps its key until `release_key`.
    pub(super) fn take(&mut self, id: TaskId) -> Option<Entry> {
        let entry = self.entries.remove(id)?;
        if self.best() == Some(rank(&entry)) {
            self.ready.pop_first();
        } else {
            self.ready.remove(&rank(&entry));
        }
        if let Some(evictable) = &mut self.evictable {
            evictable.remove(&(entry.order().priority, id));
        }
        if let Some(expiry) = expiry(&entry, self.queue_timeout) {
            self.expiries.remove(&expiry);
        }
        Some(entry)
    }

    /// Removes a task that will never run.
    pub(super) fn discard(&mut self, id: TaskId) -> Option<Entry> {
        let entry = self.take(id)?;
        if let Some(key) = entry.order().key {
            let behind = self.lanes.get_mut(&key);
            if behind.and_then(|behind| behind.remove(&id)).is_none() {
                self.release_key(key);
            }
        }
        Some(entry)
    }

    /// Marks a free key as held.
    pub(in crate::pool) fn take_key(&mut self, key: Option<Key>) {
        self.lanes.extend(key.map(|key| (key, BTreeMap::new())));
    }

    /// Passes the key to the next task behind it, if there is one.
    pub(in crate::pool) fn release_key(&mut self, key: Key) {
        if let Lane::Occupied(mut behind) = self.lanes.entry(key) {
            match behind.get_mut().pop_first() {
                Some((_, next)) => drop(self.ready.insert(next)),
                None => drop(behind.remove()),
            }
        }
    }

    pub(in crate::pool) fn is_oversized(&self) -> bool {
        self.entries.is_oversized()
    }

    /// Gives back the memory that a burst took.
    pub(in crate::pool) fn shrink(&mut self) {
        self.entries.shrink();
        self.lanes.shrink_to(KEPT_SLOTS);
        self.evictable = None;
    }
}

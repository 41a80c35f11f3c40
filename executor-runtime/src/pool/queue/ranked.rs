//! Tasks with a priority, a key or a queue time-out of their own.

use crate::pool::entry::Entry;
use crate::pool::{NEVER, TaskId};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// The order in which tasks start: the lowest rank first.
pub(in crate::pool) type Rank = (Reverse<i32>, TaskId);

pub(in crate::pool) fn rank(entry: &Entry) -> Rank {
    (Reverse(entry.extras().priority), entry.id)
}

pub(in crate::pool) struct Ranked {
    entries: BTreeMap<TaskId, Entry>,
    /// Entries that are not held behind their key.
    ready: BTreeSet<Rank>,
    /// By priority, then age.
    evictable: BTreeSet<(i32, TaskId)>,
    expiries: BTreeSet<(u64, TaskId)>,
    /// A key is here while one task holds it, ready or running. The set is those behind that task.
    lanes: HashMap<u64, BTreeSet<TaskId>>,
    /// The pool's queue time-out, which `expiries` was worked out with.
    queue_timeout: u64,
}

impl Ranked {
    pub(in crate::pool) fn new(queue_timeout: u64) -> Self {
        Self {
            entries: BTreeMap::new(),
            ready: BTreeSet::new(),
            evictable: BTreeSet::new(),
            expiries: BTreeSet::new(),
            lanes: HashMap::new(),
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

    pub(in crate::pool) fn is_key_in_use(&self, key: Option<u64>) -> bool {
        key.is_some_and(|key| self.lanes.contains_key(&key))
    }

    pub(super) fn ready(&self) -> impl Iterator<Item = Rank> {
        self.ready.iter().copied()
    }

    pub(super) fn evictable(&self) -> impl Iterator<Item = (i32, TaskId)> {
        self.evictable.iter().copied()
    }

    pub(super) fn oldest(&self) -> Option<&Entry> {
        self.entries.values().next()
    }

    pub(super) fn after(&self, id: TaskId) -> impl Iterator<Item = &Entry> {
        self.entries
            .range(TaskId(id.0 + 1)..)
            .map(|(_, entry)| entry)
    }

    pub(super) fn next_expiry(&self) -> Option<(u64, TaskId)> {
        self.expiries.first().copied()
    }

    pub(super) fn get_ready(&self, id: TaskId) -> Option<&Entry> {
        self.entries
            .get(&id)
            .filter(|entry| self.ready.contains(&rank(entry)))
    }

    fn expiry(&self, entry: &Entry) -> Option<(u64, TaskId)> {
        let due = entry
            .queued_at
            .saturating_add(entry.extras().queue_limit(self.queue_timeout));
        (due != NEVER).then_some((due, entry.id))
    }

    pub(in crate::pool) fn set_queue_timeout(&mut self, limit: u64) {
        if std::mem::replace(&mut self.queue_timeout, limit) != limit {
            self.expiries = self
                .entries
                .values()
                .filter_map(|entry| self.expiry(entry))
                .collect();
        }
    }

    pub(super) fn insert(&mut self, entry: Entry) {
        let extras = entry.extras();
        match extras.key.and_then(|key| self.lanes.get_mut(&key)) {
            Some(behind) => {
                behind.insert(entry.id);
            }
            None => {
                self.take_key(extras.key);
                self.ready.insert(rank(&entry));
            }
        }
        if !extras.guaranteed {
            self.evictable.insert((extras.priority, entry.id));
        }
        self.expiries.extend(self.expiry(&entry));
        self.entries.insert(entry.id, entry);
    }

    /// Removes a task that is about to run. It keeps its key until `release_key`.
    pub(super) fn take(&mut self, id: TaskId) -> Option<Entry> {
        let entry = self.entries.remove(&id)?;
        self.ready.remove(&rank(&entry));
        self.evictable.remove(&(entry.extras().priority, id));
        if let Some(expiry) = self.expiry(&entry) {
            self.expiries.remove(&expiry);
        }
        Some(entry)
    }

    /// Removes a task that will never run.
    pub(super) fn discard(&mut self, id: TaskId) -> Option<Entry> {
        let entry = self.take(id)?;
        if let Some(key) = entry.extras().key
            && !self
                .lanes
                .get_mut(&key)
                .is_some_and(|behind| behind.remove(&id))
        {
            self.release_key(key);
        }
        Some(entry)
    }

    /// Marks a free key as held.
    pub(in crate::pool) fn take_key(&mut self, key: Option<u64>) {
        self.lanes.extend(key.map(|key| (key, BTreeSet::new())));
    }

    /// Passes the key to the next task behind it, if there is one.
    pub(in crate::pool) fn release_key(&mut self, key: u64) {
        match self.lanes.get_mut(&key).and_then(BTreeSet::pop_first) {
            Some(next) => {
                self.ready.insert(rank(&self.entries[&next]));
            }
            None => {
                self.lanes.remove(&key);
            }
        }
    }
}

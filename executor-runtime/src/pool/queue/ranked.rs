//! Tasks with a priority, a key or a queue time-out of their own.

use super::fifo::{Fifo, KEPT_SLOTS, Slot};
use super::rising::RisingSet;
use crate::pool::entry::Entry;
use crate::pool::extras::{Key, Order};
use crate::pool::{NEVER, TaskId};
use foldhash::HashMap;
use std::cmp::Reverse;
use std::collections::hash_map::Entry::{Occupied, Vacant};

/// About as many keys as a core's own cache holds.
const CACHED_KEYS: usize = 30_000;
const KEYS_AHEAD: usize = 32;

/// The order in which tasks start: the lowest rank first.
pub(super) type Rank = (Reverse<i32>, TaskId);

/// The tasks that are held behind one key, with their priorities.
type Lane = RisingSet<(TaskId, i32)>;

fn rank(slot: &Slot<Order>) -> Rank {
    (Reverse(slot.order.priority), slot.entry.id)
}

/// The order in which tasks are evicted, or `None` for one that may not be.
fn eviction_rank(slot: &Slot<Order>) -> Option<(i32, TaskId)> {
    (!slot.entry.extras().guaranteed).then_some((slot.order.priority, slot.entry.id))
}

#[inline]
fn expiry(entry: &Entry, pools_limit: u64) -> Option<(u64, TaskId)> {
    let limit = entry.extras().queue_limit(pools_limit);
    let due = entry.queued_at.saturating_add(limit);
    (due != NEVER).then_some((due, entry.id))
}

pub(in crate::pool) struct Ranked {
    entries: Fifo<Order>,
    /// Entries that are not held behind their key.
    ready: RisingSet<Rank>,
    /// Kept only from an eviction until the pool is idle, as most pools never evict.
    evictable: Option<RisingSet<(i32, TaskId)>>,
    expiries: RisingSet<(u64, TaskId)>,
    /// A key is here while one task holds it, ready or running. Most keys never need a lane.
    keys: HashMap<Key, Option<Box<Lane>>>,
    /// How many of the next tasks [`Self::fetch_keys_ahead`] has seen to.
    keys_fetched: usize,
    /// The pool's queue time-out, which `expiries` was worked out with.
    queue_timeout: u64,
}

impl Ranked {
    pub(in crate::pool) fn new(queue_timeout: u64) -> Self {
        Self {
            entries: Fifo::default(),
            ready: RisingSet::default(),
            evictable: None,
            expiries: RisingSet::default(),
            keys: HashMap::default(),
            keys_fetched: 0,
            queue_timeout,
        }
    }

    #[inline]
    pub(super) fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    /// How many entries wait for their key rather than for a thread.
    #[inline]
    pub(in crate::pool) fn held(&self) -> usize {
        self.entries.len() - self.ready.len()
    }

    #[inline]
    pub(in crate::pool) fn is_key_in_use(&self, key: Option<Key>) -> bool {
        key.is_some_and(|key| self.keys.contains_key(&key))
    }

    pub(super) fn ready(&self) -> &RisingSet<Rank> {
        &self.ready
    }

    pub(super) fn prepare_eviction(&mut self) {
        let all = || self.entries.slots().filter_map(eviction_rank).collect();
        self.evictable.get_or_insert_with(all);
    }

    /// The first to be evicted of those that are `wanted`. It needs [`Self::prepare_eviction`].
    pub(super) fn victim(&self, wanted: impl Fn(TaskId) -> bool) -> Option<(i32, TaskId)> {
        self.evictable.as_ref()?.iter().find(|&(_, id)| wanted(id))
    }

    pub(super) fn entries(&self) -> &Fifo<Order> {
        &self.entries
    }

    pub(super) fn next_expiry(&self) -> Option<(u64, TaskId)> {
        self.expiries.first()
    }

    pub(in crate::pool) fn set_queue_timeout(&mut self, limit: u64) {
        if std::mem::replace(&mut self.queue_timeout, limit) != limit {
            let entries = self.entries.iter();
            self.expiries = entries.filter_map(|entry| expiry(entry, limit)).collect();
        }
    }

    /// Lists the newest entry everywhere but in `entries`.
    #[inline]
    fn index(&mut self, slot: &Slot<Order>) {
        match slot.order.key.map(|key| self.keys.entry(key)) {
            Some(Occupied(taken)) => {
                let lane = taken.into_mut().get_or_insert_default();
                lane.insert((slot.entry.id, slot.order.priority));
            }
            Some(Vacant(free)) => {
                free.insert(None);
                self.ready.insert(rank(slot));
            }
            None => self.ready.insert(rank(slot)),
        }
        if let Some(evictable) = &mut self.evictable
            && let Some(rank) = eviction_rank(slot)
        {
            evictable.insert(rank);
        }
        if let Some(expiry) = expiry(&slot.entry, self.queue_timeout) {
            self.expiries.insert(expiry);
        }
    }

    /// Empties `newer`, whose entries are newer than any here.
    pub(super) fn insert_all(&mut self, newer: &mut Fifo<Order>) {
        newer.slots().for_each(|slot| self.index(slot));
        self.entries.append(newer);
    }

    /// Removes the best ready task, to run it. It keeps its key until [`Self::release_key`].
    #[inline(always)]
    pub(super) fn take_best(&mut self) -> Slot<Order> {
        if self.keys.len() > CACHED_KEYS {
            self.fetch_keys_ahead();
        }
        let index = self
            .ready
            .pop_first()
            .and_then(|(_, id)| self.entries.position(id));
        self.remove(index.expect("the caller saw a ready task"))
    }

    /// In a table too large for the cache, each release of a key would wait for memory. Looked up
    /// together, the next tasks' keys arrive together.
    #[cold]
    fn fetch_keys_ahead(&mut self) {
        self.keys_fetched = self.keys_fetched.saturating_sub(1);
        if self.keys_fetched == 0 {
            self.keys_fetched = KEYS_AHEAD;
            let next = self.entries.slots().take(KEYS_AHEAD);
            std::hint::black_box(
                next.filter(|slot| self.is_key_in_use(slot.order.key))
                    .count(),
            );
        }
    }

    /// As [`Self::take_best`] for task `id`, if it is ready and `wanted`.
    pub(super) fn take_if(
        &mut self,
        id: TaskId,
        wanted: impl Fn(&Entry) -> bool,
    ) -> Option<Slot<Order>> {
        let index = self.entries.position(id)?;
        let slot = &self.entries[index];
        (wanted(&slot.entry) && self.ready.remove(rank(slot))).then(|| self.remove(index))
    }

    /// Removes a task that will never run.
    pub(super) fn discard(&mut self, id: TaskId) -> Option<Entry> {
        let slot = self.remove(self.entries.position(id)?);
        let was_ready = self.ready.remove(rank(&slot));
        match slot.order.key {
            Some(key) if was_ready => self.release_key(key),
            Some(key) => {
                if let Some(Some(lane)) = self.keys.get_mut(&key) {
                    lane.remove((id, slot.order.priority));
                }
            }
            None => {}
        }
        Some(slot.entry)
    }

    /// Leaves `ready` and `keys` to the caller.
    #[inline(always)]
    fn remove(&mut self, index: usize) -> Slot<Order> {
        let Slot { entry, order } = &self.entries[index];
        if let Some(evictable) = &mut self.evictable {
            evictable.remove((order.priority, entry.id));
        }
        if let Some(expiry) = expiry(entry, self.queue_timeout) {
            self.expiries.remove(expiry);
        }
        self.entries.remove(index)
    }

    /// Marks a free key as held.
    pub(in crate::pool) fn take_key(&mut self, key: Key) {
        self.keys.insert(key, None);
    }

    /// Passes the key to the next task behind it, if there is one.
    pub(in crate::pool) fn release_key(&mut self, key: Key) {
        if let Occupied(mut taken) = self.keys.entry(key) {
            match taken.get_mut().as_mut().and_then(|lane| lane.pop_first()) {
                Some((id, priority)) => self.ready.insert((Reverse(priority), id)),
                None => drop(taken.remove()),
            }
        }
    }

    /// Gives back the memory that a burst took.
    pub(super) fn shrink(&mut self) {
        self.entries.shrink();
        self.ready.shrink_to(KEPT_SLOTS);
        self.expiries.shrink_to(KEPT_SLOTS);
        self.keys.shrink_to(KEPT_SLOTS);
        self.evictable = None;
    }
}

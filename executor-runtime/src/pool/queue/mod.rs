//! The queue: three containers seen as one.
//!
//! Plain tasks enter `Inbox::arrivals` and leave from `Floor::batch`; the two are swapped when the
//! batch is empty, so submitters and workers rarely want the same lock. Tasks that need more than
//! first in, first out live in `Floor::ranked`. They too arrive in the inbox, and every `transact`
//! begins by sorting them in, so a [`State`] never sees them there.

mod fifo;
mod ranked;

pub(super) use fifo::Fifo;
pub(super) use ranked::Ranked;

use super::entry::Entry;
use super::extras::is_ranked;
use super::state::{Floor, Inbox, Shared, State};
use super::{NEVER, TaskId};
use crate::sync::MutexGuard;
use ranked::rank;
use std::cmp::Reverse;
use std::sync::atomic::Ordering::Relaxed;

/// More unsorted tasks than this are sorted with the inbox unlocked.
const SORTED_IN_PLACE: usize = 4;

impl Shared {
    #[inline(never)]
    pub(super) fn arrive_ranked(&self, inbox: &mut Inbox, entry: Entry) {
        if entry.order().priority > 0 && !self.has_urgent.load(Relaxed) {
            self.has_urgent.store(true, Relaxed);
        }
        inbox.annex.unsorted.push(entry);
        inbox.has_unsorted = true;
    }

    #[inline(never)]
    pub(super) fn sort<'a>(
        &'a self,
        floor: &mut Floor,
        mut inbox: MutexGuard<'a, Inbox>,
    ) -> MutexGuard<'a, Inbox> {
        if inbox.annex.unsorted.len() > SORTED_IN_PLACE {
            let unsorted = std::mem::take(&mut inbox.annex.unsorted);
            drop(inbox);
            floor.ranked.insert_all(unsorted);
            inbox = self.inbox.lock();
        }
        for entry in inbox.annex.unsorted.drain(..) {
            floor.ranked.insert(entry);
        }
        inbox.annex.unsorted.shrink_to(SORTED_IN_PLACE);
        inbox.has_unsorted = false;
        if self.has_urgent.load(Relaxed) {
            self.has_urgent.store(false, Relaxed);
        }
        inbox
    }
}

impl Floor {
    /// Takes the best ranked task, if nothing in the batch or plain in the inbox can come before it.
    pub(super) fn take_ranked(&mut self) -> Option<Entry> {
        let best = self.ranked.best()?;
        let rival = self
            .batch
            .iter()
            .next()
            .map_or((Reverse(0), self.horizon), rank);
        (best < rival).then(|| self.ranked.take(best.1))?
    }
}

impl State<'_> {
    fn plain(&self) -> impl Iterator<Item = &Entry> {
        self.floor.batch.iter().chain(self.inbox.arrivals.iter())
    }

    /// The queued tasks that were submitted later than task `id`.
    pub(super) fn queued_after(&self, id: TaskId) -> impl Iterator<Item = &Entry> {
        let plain = self
            .floor
            .batch
            .after(id)
            .chain(self.inbox.arrivals.after(id));
        plain.chain(self.floor.ranked.after(id))
    }

    /// Whether a free worker would find a task.
    #[inline]
    pub(super) fn has_ready(&self) -> bool {
        !self.floor.batch.is_empty()
            || !self.inbox.arrivals.is_empty()
            || self.floor.ranked.has_ready()
    }

    pub(super) fn enqueue(&mut self, entry: Entry) {
        if is_ranked(&entry.ticket) {
            self.floor.ranked.insert(entry);
        } else {
            self.inbox.arrivals.push(entry);
        }
    }

    /// Takes the task that should start next.
    #[inline]
    pub(super) fn take_next(&mut self, now: u64) -> Option<Entry> {
        if self.floor.batch.is_empty() && !self.inbox.arrivals.is_empty() {
            std::mem::swap(&mut self.floor.batch, &mut self.inbox.arrivals);
            self.floor.pace.note_refill(self.floor.batch.len(), now);
        }
        if self.floor.ranked.has_ready() {
            let oldest_arrival = self.inbox.arrivals.iter().next().map(|entry| entry.id);
            self.floor.horizon = oldest_arrival.unwrap_or(TaskId(self.inbox.accepted + 1));
            let best = self.floor.ranked.best()?;
            if self.plain().next().is_none_or(|head| best < rank(head)) {
                return self.floor.ranked.take(best.1);
            }
        }
        (!self.floor.batch.is_empty()).then(|| self.floor.batch.pop())
    }

    fn remove_plain(&mut self, id: TaskId) -> Option<Entry> {
        self.floor
            .batch
            .remove(id)
            .or_else(|| self.inbox.arrivals.remove(id))
    }

    /// Takes one task out of turn, if it is free to start and `wanted`.
    pub(super) fn take_if(&mut self, id: TaskId, wanted: impl Fn(&Entry) -> bool) -> Option<Entry> {
        let entry = (self.floor.batch.get(id))
            .or_else(|| self.inbox.arrivals.get(id))
            .or_else(|| self.floor.ranked.get_ready(id))?;
        if !wanted(entry) {
            return None;
        }
        self.remove_plain(id).or_else(|| self.floor.ranked.take(id))
    }

    /// Removes a task that will never run.
    pub(super) fn discard(&mut self, id: TaskId) -> Option<Entry> {
        self.remove_plain(id)
            .or_else(|| self.floor.ranked.discard(id))
    }

    pub(super) fn oldest(&self) -> Option<&Entry> {
        let heads = self
            .plain()
            .next()
            .into_iter()
            .chain(self.floor.ranked.oldest());
        heads.min_by_key(|entry| entry.id)
    }

    /// The oldest task that is `wanted`, among the first `limit` plain and the first `limit` ranked ones.
    pub(super) fn oldest_near_head(
        &self,
        limit: usize,
        wanted: fn(&Entry) -> bool,
    ) -> Option<&Entry> {
        let plain = self.plain().take(limit).find(|entry| wanted(entry));
        let ranked = self
            .floor
            .ranked
            .after(TaskId(0))
            .take(limit)
            .find(|entry| wanted(entry));
        plain.into_iter().chain(ranked).min_by_key(|entry| entry.id)
    }

    /// The next task to exceed its queue time-out, and when.
    pub(super) fn next_expiry(&self) -> Option<(u64, TaskId)> {
        let limit = self.floor.queue_timeout;
        let head = self
            .plain()
            .next()
            .map(|head| (head.queued_at.saturating_add(limit), head.id));
        let expiries = head.into_iter().chain(self.floor.ranked.next_expiry());
        expiries.min().filter(|&(due, _)| due != NEVER)
    }

    /// The oldest task of the lowest priority, if that is at most `priority`. A task that a free or
    /// starting worker is about to take is not waiting, and is passed over.
    pub(super) fn victim(&mut self, priority: i32) -> Option<TaskId> {
        self.floor.ranked.prepare_eviction();
        let reserved = &self.floor.reserved;
        let free_workers =
            (self.floor.threads - self.floor.seats.busy_workers()).saturating_sub(reserved.len());
        let unreserved = |rank: &ranked::Rank| !reserved.contains(&rank.1);
        let mut next: Vec<_> = (self.plain().map(rank).filter(unreserved).take(free_workers))
            .chain(
                self.floor
                    .ranked
                    .ready()
                    .filter(unreserved)
                    .take(free_workers),
            )
            .collect();
        next.sort_unstable();
        next.truncate(free_workers);
        let waits = |&(_, id): &(i32, TaskId)| {
            !reserved.contains(&id) && next.iter().all(|rank| rank.1 != id)
        };
        let plain = self.plain().map(|entry| (0, entry.id)).find(waits);
        let (lowest, id) = plain
            .into_iter()
            .chain(self.floor.ranked.evictable().find(waits))
            .min()?;
        (lowest <= priority).then_some(id)
    }
}

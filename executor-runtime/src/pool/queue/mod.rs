//! The queue: three containers seen as one.
//!
//! Plain tasks enter `Inbox::arrivals` and leave from `Floor::batch`; the two are swapped when the
//! batch is empty, so submitters and workers rarely want the same lock. Tasks that need more than
//! first in, first out live in `Floor::ranked`. They too arrive in the inbox, and every `transact`
//! begins by sorting them in, so a [`State`] never sees them there.

mod fifo;
mod ranked;
mod rising;

pub(super) use fifo::Fifo;
pub(super) use ranked::Ranked;

use super::entry::Entry;
use super::extras::{Key, Order};
use super::run::Started;
use super::state::{Floor, Inbox, Shared, State};
use super::{NEVER, TaskId};
use crate::sync::MutexGuard;
use fifo::{Plain, Slot};
use ranked::Rank;
use std::cmp::Reverse;
use std::sync::atomic::Ordering::Relaxed;

/// More unsorted tasks than this are sorted with the inbox unlocked.
const SORTED_IN_PLACE: usize = 4;

fn plain_rank(id: TaskId) -> Rank {
    (Reverse(0), id)
}

impl Shared {
    /// Puts an accepted task in the inbox. `order` is `None` for a plain one.
    #[inline(always)]
    pub(super) fn arrive(&self, inbox: &mut Inbox, entry: Entry, order: Option<Order>) {
        let Some(order) = order else {
            return inbox.arrivals.push(entry, Plain);
        };
        if order.priority > 0 && !self.has_urgent.load(Relaxed) {
            self.has_urgent.store(true, Relaxed);
        }
        inbox.annex.unsorted.push(entry, order);
        inbox.has_unsorted = true;
    }

    /// Sorts in every unsorted task, and lets submitters go on meanwhile if there are many.
    #[inline(never)]
    pub(super) fn sort<'a>(
        &'a self,
        floor: &mut Floor,
        mut inbox: MutexGuard<'a, Inbox>,
    ) -> MutexGuard<'a, Inbox> {
        let count = inbox.annex.unsorted.len();
        if count > 1 {
            floor.note_refill(count, self.clock.now());
        }
        if count > SORTED_IN_PLACE {
            std::mem::swap(&mut inbox.annex.unsorted, &mut floor.sorting);
            drop(inbox);
            floor.ranked.insert_all(&mut floor.sorting);
            inbox = self.inbox.lock();
        }
        self.sort_in_place(floor, &mut inbox);
        inbox
    }

    fn sort_in_place(&self, floor: &mut Floor, inbox: &mut Inbox) {
        floor.ranked.insert_all(&mut inbox.annex.unsorted);
        inbox.has_unsorted = false;
        if self.has_urgent.load(Relaxed) {
            self.has_urgent.store(false, Relaxed);
        }
    }
}

impl Floor {
    #[inline]
    pub(super) fn has_ready(&self) -> bool {
        !self.batch.is_empty() || self.ranked.has_ready()
    }

    /// Whether a task is ready here that no plain task in the inbox can come before.
    #[inline]
    pub(super) fn knows_next(&self) -> bool {
        !self.batch.is_empty()
            || (self.ranked.ready().first()).is_some_and(|best| best < plain_rank(self.horizon))
    }

    /// Starts the best of the tasks that are ready here. There must be one.
    #[inline(always)]
    pub(super) fn start_next(&mut self, seat: usize, now: u64) -> Started {
        self.pace.leader = seat;
        if self.is_ranked_next() {
            let Slot { entry, order } = self.ranked.take_best();
            self.start(seat, entry, order.key, now)
        } else {
            let Slot { entry, .. } = self.batch.pop();
            self.start(seat, entry, None, now)
        }
    }

    #[inline]
    fn is_ranked_next(&self) -> bool {
        self.ranked.has_ready()
            && (self.batch.first())
                .is_none_or(|head| self.ranked.ready().first() < Some(plain_rank(head.id)))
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
        plain.chain(self.floor.ranked.entries().after(id))
    }

    /// Whether a free worker would find a task.
    #[inline]
    pub(super) fn has_ready(&self) -> bool {
        self.floor.has_ready() || !self.inbox.arrivals.is_empty()
    }

    /// As [`Shared::arrive`].
    #[inline]
    pub(super) fn enqueue(&mut self, entry: Entry, order: Option<Order>) {
        self.shared.arrive(self.inbox, entry, order);
        if self.inbox.has_unsorted {
            self.shared.sort_in_place(self.floor, self.inbox);
        }
    }

    /// Brings the task that should start next to the floor, if it is not there.
    #[inline]
    pub(super) fn refill(&mut self, now: u64) {
        if self.floor.batch.is_empty() && !self.inbox.arrivals.is_empty() {
            std::mem::swap(&mut self.floor.batch, &mut self.inbox.arrivals);
            self.floor.note_refill(self.floor.batch.len(), now);
        }
        if self.floor.ranked.has_ready() {
            let oldest_arrival = self.inbox.arrivals.first().map(|entry| entry.id);
            self.floor.horizon = oldest_arrival.unwrap_or(TaskId(self.inbox.accepted + 1));
        }
    }

    /// The container and position of plain task `id`.
    #[inline]
    fn find_plain(&mut self, id: TaskId) -> Option<(&mut Fifo, usize)> {
        let both = [&mut self.floor.batch, &mut self.inbox.arrivals];
        both.into_iter()
            .find_map(|fifo| fifo.position(id).map(|index| (fifo, index)))
    }

    /// Takes one task out of turn, with its key, if it is free to start and `wanted`.
    #[inline]
    pub(super) fn take_if(
        &mut self,
        id: TaskId,
        wanted: impl Fn(&Entry) -> bool,
    ) -> Option<(Entry, Option<Key>)> {
        if let Some((fifo, index)) = self.find_plain(id) {
            return wanted(&fifo[index].entry).then(|| (fifo.remove(index).entry, None));
        }
        let Slot { entry, order } = self.floor.ranked.take_if(id, wanted)?;
        Some((entry, order.key))
    }

    /// Removes a task that will never run.
    #[inline]
    pub(super) fn discard(&mut self, id: TaskId) -> Option<Entry> {
        match self.find_plain(id) {
            Some((fifo, index)) => Some(fifo.remove(index).entry),
            None => self.floor.ranked.discard(id),
        }
    }

    pub(super) fn oldest(&self) -> Option<&Entry> {
        let heads = self
            .plain()
            .next()
            .into_iter()
            .chain(self.floor.ranked.entries().first());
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
            .entries()
            .iter()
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
        let spared = self.next_for_free_workers();
        let waits = |id| !self.floor.reserved.contains(&id) && !spared.contains(&id);
        let plain = self.plain().find(|entry| waits(entry.id));
        let candidates = plain.map(|entry| (0, entry.id)).into_iter();
        let (lowest, id) = candidates.chain(self.floor.ranked.victim(waits)).min()?;
        (lowest <= priority).then_some(id)
    }

    /// The tasks that will go to workers which have none and were not started for one.
    fn next_for_free_workers(&self) -> Vec<TaskId> {
        let (floor, ranked) = (&*self.floor, self.floor.ranked.ready());
        let busy = self.load() - floor.batch.len() - self.inbox.arrivals.len() - ranked.len();
        let free = floor.threads.saturating_sub(busy + floor.reserved.len());
        if free == 0 {
            return Vec::new();
        }
        let unreserved = |(_, id): &Rank| !floor.reserved.contains(id);
        let plain = self.plain().map(|entry| plain_rank(entry.id));
        let mut next: Vec<_> = (plain.filter(unreserved).take(free))
            .chain(ranked.iter().filter(unreserved).take(free))
            .collect();
        next.sort_unstable();
        next.into_iter().take(free).map(|(_, id)| id).collect()
    }

    /// Whether a burst has left memory that [`Self::shrink_queue`] would give back.
    pub(super) fn is_queue_oversized(&self) -> bool {
        // No other container of ranked tasks has ever held more than their entries.
        self.floor.batch.is_oversized()
            || self.inbox.arrivals.is_oversized()
            || self.floor.ranked.entries().is_oversized()
    }

    pub(super) fn shrink_queue(&mut self) {
        self.floor.batch.shrink();
        self.inbox.arrivals.shrink();
        self.floor.ranked.shrink();
        self.floor.sorting.shrink();
        self.inbox.annex.unsorted.shrink();
    }
}

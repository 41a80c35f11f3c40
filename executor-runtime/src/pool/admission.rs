//! Deciding whether a task is accepted, and what happens to it when the pool is full.

use super::entry::{Body, Entry};
use super::extras::{Extras, Order};
use super::guest::Guest;
use super::raw::Shelf;
use super::state::{Floor, Inbox, Phase, Shared, State};
use super::ticket::Ticket;
use super::{Growth, NEVER, Outcome, Refusal, Rejection, TaskId};
use crate::sync::MutexGuard;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;
use std::time::Duration;

/// A task that has not been accepted yet.
pub(super) struct Request {
    pub(super) origin: &'static Location<'static>,
    pub(super) ticket: Option<Arc<Ticket>>,
    pub(super) order: Order,
    pub(super) when_full: Option<Rejection>,
}

/// Gives up the closure. It is called only once the task is accepted, so a refusal can return it.
pub(super) type TakeBody<'a> = &'a mut (dyn FnMut() -> Body + Send);

impl Request {
    /// `None` if the task needs no more than first in, first out.
    #[inline]
    fn ranking(&self) -> Option<Order> {
        let extras = Extras::of(&self.ticket);
        (self.order != Order::default() || extras.queue_timeout.is_some() || extras.guaranteed)
            .then_some(self.order)
    }

    /// Counts the refusal.
    pub(super) fn refuse(&self, inbox: &mut Inbox, reason: Refusal) -> Refusal {
        inbox.annex.refused += 1;
        if matches!(reason, Refusal::Full | Refusal::NoThread) {
            let extras = Extras::of(&self.ticket);
            (inbox.annex.refusals).note(Outcome::Rejected, None, self.origin, extras, None);
        }
        reason
    }

    #[inline]
    fn accept(&mut self, inbox: &mut Inbox, now: u64, body: Body) -> Entry {
        inbox.accepted += 1;
        Entry {
            id: TaskId(inbox.accepted),
            queued_at: now,
            origin: self.origin,
            ticket: self.ticket.take(),
            body,
        }
    }
}

enum Decision {
    Queued(TaskId),
    RunHere(TaskId, Guest),
    /// The new task took the place of this one, whose outcome has been counted.
    Replaced(TaskId, Entry),
    /// With the room to spin for, if any.
    Wait(Duration, Option<u64>),
    Refused(Refusal),
}

impl Floor {
    /// The number of unreleased tasks below which [`State::try_enqueue`] would queue a plain task
    /// and do nothing else.
    #[inline]
    pub(super) fn fast_limit(&self) -> u64 {
        if self.phase != Phase::Running || (self.queue_timeout != NEVER && !self.queue_watched) {
            return 0;
        }
        let held = self.ranked.held();
        let may_wait = match self.settings.growth {
            _ if self.threads >= self.thread_limit() => self.settings.queue_capacity.max(held),
            Growth::ThreadsFirst => held,
            Growth::QueueFirst if self.is_below_core() => return 0,
            Growth::QueueFirst => self.settings.queue_capacity.max(held),
        };
        (self.threads + may_wait) as u64
    }

    /// Whether [`State::try_enqueue`] would find the pool full for any task beyond a `fast_limit`
    /// that is not 0, until the next `transact`. With more tasks held than the capacity, the limit
    /// moves as keys are passed on.
    #[inline]
    pub(super) fn is_limit_final(&self) -> bool {
        self.threads >= self.thread_limit() && self.ranked.held() <= self.settings.queue_capacity
    }
}

impl State<'_> {
    /// Finds the task a thread or a place in the queue. A refusal is not counted yet.
    pub(super) fn try_enqueue(
        &mut self,
        request: &mut Request,
        body: TakeBody<'_>,
    ) -> Result<TaskId, Refusal> {
        match self.floor.phase {
            Phase::Running => {}
            Phase::Draining if self.shared.current().is_some() => {}
            _ => return Err(Refusal::ShutDown),
        }
        let extras = Extras::of(&request.ticket);
        let is_held = self.floor.ranked.is_key_in_use(request.order.key);
        let has_worker = !is_held && self.load() < self.floor.threads;
        let has_room = has_worker || self.depth() < self.floor.settings.queue_capacity;
        let wants_thread = !is_held
            && self.floor.threads < self.floor.thread_limit()
            && match self.floor.settings.growth {
                Growth::ThreadsFirst => !has_worker,
                Growth::QueueFirst => !has_room || self.floor.is_below_core(),
            };
        let id = TaskId(self.inbox.accepted + 1);
        if !(wants_thread && self.start_worker(Some(id))) {
            // The watchdog keeps trying for a thread, which is worth waiting for if nobody can retry.
            let can_wait = extras.guaranteed && self.floor.watchdog.is_some();
            if wants_thread && self.floor.threads == 0 && !can_wait {
                return Err(Refusal::NoThread);
            }
            if !has_room && !extras.guaranteed {
                return Err(Refusal::Full);
            }
        }
        Ok(self.push(request, body))
    }

    #[inline(always)]
    fn push(&mut self, request: &mut Request, body: TakeBody<'_>) -> TaskId {
        let now = self.shared.clock.now();
        let queue_limit = Extras::of(&request.ticket).queue_limit(self.floor.queue_timeout);
        if queue_limit != NEVER {
            self.floor.watch_within(now, queue_limit);
            self.floor.queue_watched |= queue_limit <= self.floor.queue_timeout;
        }
        let ranking = request.ranking();
        let entry = request.accept(self.inbox, now, body());
        let id = entry.id;
        self.enqueue(entry, ranking);
        id
    }

    fn decide(&mut self, request: &mut Request, body: TakeBody<'_>) -> Decision {
        match self.try_enqueue(request, body) {
            Ok(id) => return Decision::Queued(id),
            Err(Refusal::Full) => {}
            Err(reason) => return Decision::Refused(request.refuse(self.inbox, reason)),
        }
        let Order { key, priority } = request.order;
        let may_run_here = !self.floor.ranked.is_key_in_use(key);
        let policy = match request.when_full.unwrap_or(self.floor.settings.rejection) {
            // If every worker waited for room in its own pool, none would ever make any.
            Rejection::Wait(Duration::MAX) if may_run_here && self.shared.current().is_some() => {
                Rejection::CallerRuns
            }
            policy => policy,
        };
        match policy {
            Rejection::Wait(limit) => {
                return Decision::Wait(limit, self.inbox.room_to_spin_for());
            }
            Rejection::CallerRuns if may_run_here => {
                self.floor.caller_runs += 1;
                if let Some(key) = key {
                    self.floor.ranked.take_key(key);
                }
                let now = self.shared.clock.now();
                let entry = request.accept(self.inbox, now, body());
                return Decision::RunHere(entry.id, self.seat_guest(entry, key, now));
            }
            Rejection::EvictOldest if self.floor.settings.queue_capacity > 0 => {
                let victim = self.victim(priority);
                if let Some(victim) = victim.and_then(|id| self.remove_queued(id, Outcome::Evicted))
                {
                    // One out and one in, even if a lowered capacity leaves the queue too long.
                    let id = self.push(request, body);
                    self.grow_for_backlog();
                    return Decision::Replaced(id, victim);
                }
            }
            _ => {}
        }
        Decision::Refused(request.refuse(self.inbox, Refusal::Full))
    }
}

impl Shared {
    /// Accepts a task under the inbox lock alone, or gives `task` back, with that lock, for [`Self::admit`].
    #[inline(always)]
    pub(super) fn admit_quickly<F>(
        &self,
        request: &mut Request,
        task: F,
        erase: impl FnOnce(F, Option<&mut Shelf>) -> Body,
    ) -> Result<TaskId, (F, MutexGuard<'_, Inbox>)> {
        let ranking = request.ranking();
        let mut inbox = self.inbox.lock();
        // A task that turns out to be held takes a place in the queue even beside idle workers.
        let limit = match request.order.key {
            Some(_) => inbox.fast_limit.min(inbox.annex.capacity),
            None => inbox.fast_limit,
        };
        // Only a `transact` can tell the watchdog of a task's own queue time-out.
        if self.has_reached(&mut inbox, limit)
            || Extras::of(&request.ticket).queue_timeout.is_some()
        {
            return Err((task, inbox));
        }
        let now = self.clock.now();
        let body = erase(task, ranking.is_none().then_some(&mut inbox.annex.shelf));
        let entry = request.accept(&mut inbox, now, body);
        let id = entry.id;
        self.arrive(&mut inbox, entry, ranking);
        let sleeper = self.summon_worker(&mut inbox);
        drop(inbox);
        if let Some(thread) = sleeper {
            thread.unpark();
        }
        Ok(id)
    }

    /// Whether at least `limit` tasks are unreleased.
    #[inline(always)]
    fn has_reached(&self, inbox: &mut Inbox, limit: u64) -> bool {
        inbox.accepted - inbox.released_seen >= limit && {
            inbox.released_seen = self.released.load(Acquire);
            inbox.accepted - inbox.released_seen >= limit
        }
    }

    /// What [`State::decide`] would, if the inbox lock alone shows that the pool is full and the
    /// task is to be refused or to wait. An overload then takes nothing from the workers.
    #[inline]
    fn decide_quickly(&self, inbox: &mut Inbox, request: &Request) -> Option<Decision> {
        let is_full = inbox.limit_is_final && self.has_reached(inbox, inbox.fast_limit);
        if !is_full || Extras::of(&request.ticket).guaranteed {
            return None;
        }
        match request.when_full.unwrap_or(inbox.annex.rejection) {
            Rejection::Refuse => Some(Decision::Refused(request.refuse(inbox, Refusal::Full))),
            Rejection::Wait(limit) if self.current().is_none() => {
                Some(Decision::Wait(limit, inbox.room_to_spin_for()))
            }
            _ => None,
        }
    }

    pub(super) fn admit(
        self: &Arc<Self>,
        mut inbox: MutexGuard<'_, Inbox>,
        request: &mut Request,
        body: TakeBody<'_>,
    ) -> Result<TaskId, Refusal> {
        let decision = self.decide_quickly(&mut inbox, request);
        drop(inbox);
        match decision.unwrap_or_else(|| self.transact(|state| state.decide(request, body))) {
            Decision::Queued(id) => Ok(id),
            Decision::Refused(reason) => Err(reason),
            Decision::RunHere(id, guest) => {
                self.run_guest(guest);
                Ok(id)
            }
            Decision::Replaced(id, victim) => {
                self.drop_unstarted(victim, Outcome::Evicted);
                Ok(id)
            }
            Decision::Wait(limit, room) => self.admit_within(limit, room, request, body),
        }
    }
}

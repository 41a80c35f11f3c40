//! Deciding whether a task is accepted, and what happens to it when the pool is full.

use super::effects::Effect;
use super::entry::{Body, Entry};
use super::extras::{Extras, Order, is_ranked};
use super::guest::Guest;
use super::raw::Shelf;
use super::state::{Floor, Inbox, Phase, Shared, State};
use super::ticket::Ticket;
use super::waiters::Place;
use super::{Growth, NEVER, Outcome, Refusal, Rejection, TaskId};
use crate::interrupt;
use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;
use std::task::{Context, Poll};
use std::time::Duration;

/// A task that has not been accepted yet.
pub(super) struct Request {
    pub(super) origin: &'static Location<'static>,
    pub(super) ticket: Option<Arc<Ticket>>,
    pub(super) when_full: Option<Rejection>,
}

/// Gives up the closure. It is called only once the task is accepted, so a refusal can return it.
pub(super) type TakeBody<'a> = &'a mut (dyn FnMut() -> Body + Send);

impl Request {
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
}

impl State<'_> {
    /// Finds the task a thread or a place in the queue. A refusal is not counted yet.
    fn try_enqueue(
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
        let is_held = self
            .floor
            .ranked
            .is_key_in_use(Order::of(&request.ticket).key);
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

    fn push(&mut self, request: &mut Request, body: TakeBody<'_>) -> TaskId {
        let now = self.shared.clock.now();
        let queue_limit = Extras::of(&request.ticket).queue_limit(self.floor.queue_timeout);
        if queue_limit != NEVER {
            self.floor.watch_within(now, queue_limit);
            self.floor.queue_watched |= queue_limit <= self.floor.queue_timeout;
        }
        let entry = request.accept(self.inbox, now, body());
        let id = entry.id;
        self.enqueue(entry);
        id
    }

    fn refuse(&mut self, request: &Request, reason: Refusal) -> Refusal {
        if matches!(reason, Refusal::Full | Refusal::NoThread) {
            let extras = Extras::of(&request.ticket);
            (self.floor.troubles).note(Outcome::Rejected, None, request.origin, extras, None);
        }
        self.floor.seats.common.count(Outcome::Rejected);
        reason
    }

    fn decide(&mut self, request: &mut Request, body: TakeBody<'_>) -> Decision {
        match self.try_enqueue(request, body) {
            Ok(id) => return Decision::Queued(id),
            Err(Refusal::Full) => {}
            Err(reason) => return Decision::Refused(self.refuse(request, reason)),
        }
        let Order { key, priority } = Order::of(&request.ticket);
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
                return Decision::Wait(limit, self.floor.room_to_spin_for());
            }
            Rejection::CallerRuns if may_run_here => {
                self.floor.caller_runs += 1;
                self.floor.ranked.take_key(key);
                let entry = request.accept(self.inbox, self.shared.clock.now(), body());
                return Decision::RunHere(entry.id, self.seat_guest(entry));
            }
            Rejection::EvictOldest if self.floor.settings.queue_capacity > 0 => {
                if let Some(victim) = self.victim(priority) {
                    // One out and one in, even if a lowered capacity leaves the queue too long.
                    self.end_queued(victim, Outcome::Evicted);
                    let id = self.push(request, body);
                    self.grow_for_backlog();
                    return Decision::Queued(id);
                }
            }
            _ => {}
        }
        Decision::Refused(self.refuse(request, Refusal::Full))
    }
}

impl Shared {
    /// Accepts a task under the inbox lock alone, or gives `task` back for [`Self::admit`].
    #[inline(always)]
    pub(super) fn admit_quickly<F>(
        &self,
        request: &mut Request,
        task: F,
        erase: impl FnOnce(F, Option<&mut Shelf>) -> Body,
    ) -> Result<TaskId, F> {
        let extras = Extras::of(&request.ticket);
        if extras.queue_timeout.is_some() {
            return Err(task);
        }
        let (is_ranked, has_key) = (
            is_ranked(&request.ticket),
            Order::of(&request.ticket).key.is_some(),
        );
        let now = self.clock.now();
        let mut inbox = self.inbox.lock();
        // A task that turns out to be held takes a place in the queue even beside idle workers.
        let limit = match has_key {
            true => inbox.fast_limit.min(inbox.annex.capacity),
            false => inbox.fast_limit,
        };
        if inbox.accepted - inbox.released_seen >= limit {
            inbox.released_seen = self.released.load(Acquire);
            if inbox.accepted - inbox.released_seen >= limit {
                return Err(task);
            }
        }
        let body = erase(task, (!is_ranked).then_some(&mut inbox.annex.shelf));
        let entry = request.accept(&mut inbox, now, body);
        let id = entry.id;
        if is_ranked {
            self.arrive_ranked(&mut inbox, entry);
        } else {
            inbox.arrivals.push(entry);
        }
        let sleeper = self.summon_worker(&mut inbox);
        drop(inbox);
        if let Some(thread) = sleeper {
            thread.unpark();
        }
        Ok(id)
    }

    pub(super) fn admit(
        self: &Arc<Self>,
        mut request: Request,
        body: TakeBody<'_>,
    ) -> Result<TaskId, Refusal> {
        let limit = match self.transact(|state| state.decide(&mut request, body)) {
            Decision::Queued(id) => return Ok(id),
            Decision::Refused(reason) => return Err(reason),
            Decision::RunHere(id, guest) => {
                self.run_guest(guest);
                return Ok(id);
            }
            Decision::Wait(limit, room) => {
                if let Some(room) = room {
                    self.spin_for_room(room);
                }
                limit
            }
        };
        match interrupt::block_on_for(limit, self.admit_when_room(&mut request, body)) {
            Ok(Some(admitted)) => admitted,
            Ok(None) => {
                request.when_full = Some(Rejection::Refuse);
                self.admit(request, body)
            }
            Err(_) => Err(self.transact(|state| state.refuse(&request, Refusal::Interrupted))),
        }
    }

    pub(super) fn admit_when_room<'a>(
        self: &'a Arc<Self>,
        request: &'a mut Request,
        body: TakeBody<'a>,
    ) -> WaitForRoom<'a> {
        WaitForRoom {
            shared: self,
            request,
            body,
            place: None,
        }
    }
}

/// Resolves when the task is accepted, or refused for any reason but a full pool.
pub(super) struct WaitForRoom<'a> {
    shared: &'a Arc<Shared>,
    request: &'a mut Request,
    body: TakeBody<'a>,
    place: Option<Place>,
}

impl Future for WaitForRoom<'_> {
    type Output = Result<TaskId, Refusal>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Self {
            shared,
            request,
            body,
            place,
        } = self.get_mut();
        let mut waker = Some(context.waker().clone());
        let (_previous_waker, poll) = shared.transact(|state| {
            let previous = state.floor.submitters.leave(*place);
            let poll = match state.try_enqueue(request, *body) {
                Ok(id) => Poll::Ready(Ok(id)),
                Err(Refusal::Full) => Poll::Pending,
                Err(reason) => Poll::Ready(Err(state.refuse(request, reason))),
            };
            match waker.take_if(|_| poll.is_pending()) {
                Some(waker) => state.floor.submitters.join(place, waker),
                None => *place = None,
            }
            (previous, poll)
        });
        poll
    }
}

impl Drop for WaitForRoom<'_> {
    fn drop(&mut self) {
        if self.place.is_some() {
            let _own_waker = self.shared.transact(|state| {
                let own = state.floor.submitters.leave(self.place);
                if own.is_none() {
                    // It was woken for room that it will not use.
                    state
                        .effects
                        .extend(state.floor.submitters.pop().map(Effect::Wake));
                }
                own
            });
        }
    }
}

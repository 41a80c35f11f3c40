//! Submitters that wait for room in a full pool, and waking them.

use super::admission::{Request, TakeBody};
use super::effects::Effect;
use super::pace::PER_PLACE;
use super::state::{Floor, Inbox, Shared, State};
use super::waiters::Place;
use super::{Refusal, Rejection, SPIN, TaskId};
use crate::interrupt;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::Duration;

/// The longest that a submitter spins between two looks for room, in nanoseconds.
const MAX_LOOK_GAP: u64 = 625;

impl Inbox {
    /// Half of the queue. Beside longer tasks, a submitter's spin would only take a core from the workers.
    #[inline]
    pub(super) fn room_to_spin_for(&self) -> Option<u64> {
        self.has_tiny_tasks.then(|| self.annex.capacity / 2 + 1)
    }
}

impl Floor {
    /// Whether a worker that makes room should wake a submitter now. In a stream the room is left
    /// to grow until the next refill or look.
    #[inline]
    pub(super) fn owes_submitters(&self) -> bool {
        !self.submitters.is_empty() && self.pace.lookout.is_none()
    }
}

impl State<'_> {
    /// Lets the first in line try again.
    #[inline]
    pub(super) fn wake_submitter(&mut self) {
        if !self.floor.submitters.is_empty() {
            self.effects
                .extend(self.floor.submitters.pop().map(Effect::Wake));
        }
    }

    pub(super) fn wake_submitters(&mut self) {
        if !self.floor.submitters.is_empty() {
            self.effects
                .extend(self.floor.submitters.drain().map(Effect::Wake));
        }
    }

    /// Makes up for the wake-ups that were put off.
    #[inline]
    pub(super) fn wake_submitters_for_room(&mut self) {
        if !self.floor.submitters.is_empty() {
            let spare = self.floor.threads - self.active();
            let room = spare
                + self
                    .floor
                    .settings
                    .queue_capacity
                    .saturating_sub(self.depth());
            (0..room.min(self.floor.submitters.len())).for_each(|_| self.wake_submitter());
        }
    }
}

impl Shared {
    /// Tiny tasks make room sooner than a thread can sleep and wake. The looks are few, as each
    /// takes a cache line from the worker.
    fn spin_for_room(&self, room: u64) {
        let wanted = self.released.load(Relaxed) + room;
        let gap = Duration::from_nanos((room * PER_PLACE).min(MAX_LOOK_GAP));
        self.clock.spin_until(SPIN, || {
            self.clock.pause(gap);
            self.released.load(Relaxed) >= wanted
        });
    }

    /// Blocks for up to `limit`, after a spin for `room`.
    #[inline(never)]
    pub(super) fn admit_within(
        self: &Arc<Self>,
        limit: Duration,
        room: Option<u64>,
        request: &mut Request,
        body: TakeBody<'_>,
    ) -> Result<TaskId, Refusal> {
        if let Some(room) = room {
            self.spin_for_room(room);
            if let Ok(id) = self.admit_quickly(request, (), |(), _| body()) {
                return Ok(id);
            }
        }
        match interrupt::block_on_for(limit, self.admit_when_room(request, body)) {
            Ok(Some(admitted)) => admitted,
            Ok(None) => {
                request.when_full = Some(Rejection::Refuse);
                self.admit(self.inbox.lock(), request, body)
            }
            Err(_) => Err(request.refuse(&mut self.inbox.lock(), Refusal::Interrupted)),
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
                Err(reason) => Poll::Ready(Err(request.refuse(state.inbox, reason))),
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
                    state.wake_submitter();
                }
                own
            });
        }
    }
}

//! The handle to a submitted task.

use super::entry::Output;
use super::outcome::Stage;
use super::run::Current;
use super::state::Shared;
use super::ticket::Ticket;
use super::{SPIN, TaskError, TaskId};
use crate::interrupt::{self, Interrupted, Reason};
use crate::sync::Clock;
use std::cell::Cell;
use std::fmt;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

/// A joiner with this many later tasks behind it lets the worker get `CONVOY_GAP` ahead. On its
/// heels, it would pull each ticket's cache line away just before the worker writes it.
const CONVOY: u64 = 16;
const CONVOY_GAP: Duration = Duration::from_micros(3);
/// About the least time in which a worker can fetch a ticket and fill it. An earlier look would
/// take the cache line back in between.
const FIRST_LOOK: Duration = Duration::from_nanos(150);

thread_local! {
    /// The last task that this thread took a handle for.
    static LATEST: Cell<TaskId> = const { Cell::new(TaskId(0)) };
}

/// A task's result, to be joined or awaited. It always resolves, however the task ends.
///
/// Dropping the handle detaches the task: it still runs, and its outcome is still counted.
pub struct Task<T> {
    id: TaskId,
    /// `None` only once the handle has been consumed.
    ticket: Option<Arc<Ticket>>,
    result: PhantomData<fn() -> T>,
}

impl<T: 'static> Task<T> {
    #[inline]
    pub(super) fn new(id: TaskId, ticket: Arc<Ticket>) -> Self {
        LATEST.with(|latest| latest.set(id));
        Self {
            id,
            ticket: Some(ticket),
            result: PhantomData,
        }
    }

    #[inline]
    fn ticket(&self) -> &Ticket {
        self.ticket
            .as_deref()
            .expect("the task's result has already been taken")
    }

    /// `None` once the pool has ended, by when every handle has resolved.
    fn pool(&self) -> Option<Arc<Shared>> {
        self.ticket().pool.upgrade()
    }

    /// The task's id within its pool.
    pub fn id(&self) -> TaskId {
        self.id
    }

    /// Whether [`Self::join`] would return at once.
    pub fn is_finished(&self) -> bool {
        self.ticket
            .as_ref()
            .is_none_or(|ticket| ticket.is_finished())
    }

    /// Takes the task out of the queue or, if it is running, interrupts it. The handle of a running
    /// task resolves when its code returns, or after the pool's grace period.
    ///
    /// `false` if the outcome had already been decided.
    pub fn cancel(&self) -> bool {
        !self.is_finished()
            && self
                .pool()
                .is_some_and(|pool| pool.interrupt(self.id, Reason::Cancelled))
    }

    /// Blocks until the task has an outcome, or the calling task is interrupted.
    ///
    /// A task that joins its own child, still queued on the same pool, runs the child itself, so
    /// a pool cannot fill up with parents that wait for their children.
    #[inline]
    pub fn join(mut self) -> Result<T, TaskError> {
        if !self.is_finished() {
            self.run_here();
            self.wait_for(Duration::MAX)?;
        }
        self.take_result()
    }

    /// Blocks for up to `limit`, and gives the handle back if the task has no outcome by then.
    /// That cancels nothing.
    pub fn join_timeout(mut self, limit: Duration) -> Result<Result<T, TaskError>, Self> {
        match self.wait_for(limit) {
            Ok(true) => Ok(self.take_result()),
            Ok(false) => Err(self),
            Err(error) => Ok(Err(error)),
        }
    }

    /// Whether the task has an outcome within `limit`.
    pub(super) fn wait_for(&self, limit: Duration) -> Result<bool, TaskError> {
        if limit.is_zero() {
            return Ok(self.is_finished());
        }
        let clock = Clock::get();
        if !self.is_finished() {
            let behind = LATEST.with(Cell::get).0.wrapping_sub(self.id.0);
            clock.pause(if behind >= CONVOY {
                CONVOY_GAP
            } else {
                FIRST_LOOK
            });
        }
        if clock.spin_until(SPIN, || self.is_finished()) {
            Ticket::prefetch(std::ptr::from_ref(self.ticket()).addr());
            return Ok(true);
        }
        let finished =
            interrupt::block_on_for(limit, poll_fn(|context| self.poll_finished(context)));
        Ok(finished.map_err(wait_interrupted)?.is_some())
    }

    pub(super) fn run_here(&self) -> bool {
        Current::of(self.ticket().pool.as_ptr()).is_some()
            && self.pool().is_some_and(|pool| pool.run_child_here(self.id))
    }

    /// Whether this task's pool has `count` tasks that no worker is about to take.
    pub(super) fn could_all_be_waiting(&self, count: usize) -> bool {
        self.pool()
            .is_some_and(|pool| pool.transact(|state| state.depth() >= count))
    }

    pub(super) fn poll_finished(&self, context: &Context<'_>) -> Poll<()> {
        if self.ticket().poll_finished(context.waker()) {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }

    #[inline]
    pub(super) fn take_output(&self) -> Output {
        self.ticket().take_output()
    }

    #[inline(always)]
    fn take_result(&mut self) -> Result<T, TaskError> {
        self.ticket().prefetch_upcoming();
        let result = self.take_output().into_result();
        if let Some(ticket) = self.ticket.take().filter(|_| result.is_ok()) {
            ticket.recycle();
        }
        result
    }
}

pub(super) fn wait_interrupted(interrupted: Interrupted) -> TaskError {
    TaskError::new(interrupted.reason().into(), Stage::WaitInterrupted)
}

impl<T: 'static> Future for Task<T> {
    type Output = Result<T, TaskError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.poll_finished(context).map(|()| self.take_result())
    }
}

impl<T> Drop for Task<T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(ticket) = &self.ticket {
            ticket.detach();
        }
    }
}

impl<T> fmt::Debug for Task<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task")
            .field("id", &self.id)
            .finish_non_exhaustive()
    }
}

//! The handle to a submitted task.

use super::entry::Output;
use super::outcome::Stage;
use super::state::Shared;
use super::ticket::Ticket;
use super::{SPIN, TaskError, TaskId};
use crate::interrupt::{self, Interrupted, Reason};
use std::fmt;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

/// A task's result, to be joined or awaited. It always resolves, however the task ends.
///
/// Dropping the handle detaches the task: it still runs, and its outcome is still counted.
pub struct Task<T> {
    id: TaskId,
    ticket: Arc<Ticket>,
    pool: Arc<Shared>,
    result: PhantomData<fn() -> T>,
}

impl<T: 'static> Task<T> {
    #[inline]
    pub(super) fn new(id: TaskId, ticket: Arc<Ticket>, pool: Arc<Shared>) -> Self {
        Self {
            id,
            ticket,
            pool,
            result: PhantomData,
        }
    }

    /// The task's id within its pool.
    pub fn id(&self) -> TaskId {
        self.id
    }

    /// Whether [`Self::join`] would return at once.
    pub fn is_finished(&self) -> bool {
        self.ticket.is_finished()
    }

    /// Takes the task out of the queue or, if it is running, interrupts it. The handle of a running
    /// task resolves when its code returns, or after the pool's grace period.
    ///
    /// `false` if the outcome had already been decided.
    pub fn cancel(&self) -> bool {
        !self.is_finished() && self.pool.interrupt(self.id, Reason::Cancelled)
    }

    /// Blocks until the task has an outcome, or the calling task is interrupted.
    ///
    /// A task that joins its own child, still queued on the same pool, runs the child itself, so
    /// a pool cannot fill up with parents that wait for their children.
    #[inline]
    pub fn join(self) -> Result<T, TaskError> {
        self.wait()?;
        self.take_output().into_result()
    }

    /// Blocks for up to `limit`, and gives the handle back if the task has no outcome by then.
    /// That cancels nothing.
    pub fn join_timeout(self, limit: Duration) -> Result<Result<T, TaskError>, Self> {
        match self.wait_for(limit) {
            Ok(true) => Ok(self.take_output().into_result()),
            Ok(false) => Err(self),
            Err(error) => Ok(Err(error)),
        }
    }

    #[inline]
    pub(super) fn wait(&self) -> Result<(), TaskError> {
        if !self.is_finished() {
            self.run_here();
            self.wait_for(Duration::MAX)?;
        }
        Ok(())
    }

    /// Whether the task has an outcome within `limit`.
    pub(super) fn wait_for(&self, limit: Duration) -> Result<bool, TaskError> {
        if self
            .pool
            .clock
            .spin_until(SPIN.min(limit), || self.is_finished())
        {
            return Ok(true);
        }
        let finished =
            interrupt::block_on_for(limit, poll_fn(|context| self.poll_finished(context)));
        Ok(finished.map_err(wait_interrupted)?.is_some())
    }

    pub(super) fn run_here(&self) -> bool {
        self.pool.run_child_here(self.id)
    }

    /// Whether this task's pool has `count` tasks that no worker is about to take.
    pub(super) fn could_all_be_waiting(&self, count: usize) -> bool {
        self.pool.transact(|state| state.depth() >= count)
    }

    pub(super) fn poll_finished(&self, context: &Context<'_>) -> Poll<()> {
        if self.ticket.poll_finished(context.waker()) {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }

    #[inline]
    pub(super) fn take_output(&self) -> Output {
        self.ticket.take_output()
    }
}

pub(super) fn wait_interrupted(interrupted: Interrupted) -> TaskError {
    TaskError::new(interrupted.reason().into(), Stage::WaitInterrupted)
}

impl<T: 'static> Future for Task<T> {
    type Output = Result<T, TaskError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.poll_finished(context)
            .map(|()| self.take_output().into_result())
    }
}

impl<T> Drop for Task<T> {
    #[inline]
    fn drop(&mut self) {
        self.ticket.detach();
    }
}

impl<T> fmt::Debug for Task<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task")
            .field("pool", &self.pool.name)
            .field("id", &self.id)
            .field("finished", &self.ticket.is_finished())
            .finish()
    }
}

//! Spawning sub-tasks, their handles, and stopping them.

use std::cell::Cell;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::runtime::Handle;

use super::UnknownName;
use super::branch::Branch;
use super::current::{self, Frame};
use super::live::LiveRun;
use super::tree::{Shortfall, Waiting};
use crate::interrupt::{self, Interrupted};
use crate::pool::{Observer, Outcome, Pool, Refusal, Rejection, Task, TaskError};

/// How deep sub-tasks nest on one thread for want of room. Deeper ones are queued past the capacity, which
/// only a chain of that length can do, in place of overflowing the stack.
const NESTING_LIMIT: usize = 32;

thread_local! {
    /// Whether a handle has answered `Pending` since [`take_awaited`].
    static AWAITED: Cell<bool> = const { Cell::new(false) };
}

/// Whether the future just polled on this thread is waiting for a sub-task.
pub(super) fn take_awaited() -> bool {
    AWAITED.take()
}

/// Why a sub-task was not spawned. It counts against the run even if the handler ignores it.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SpawnError {
    /// The executor has no such pool.
    #[error(transparent)]
    UnknownPool(UnknownName),
    /// The pool has been shut down, or can start no thread.
    #[error("pool `{pool}` refused a sub-task: {reason}")]
    Refused {
        /// The pool's name.
        pool: String,
        /// Its reason.
        reason: Refusal,
    },
    /// The run or the spawning sub-task is being stopped, the run has ended, or a sub-task has failed and its
    /// siblings are cancelled.
    #[error("the run is stopping and takes no more sub-tasks")]
    Stopping,
}

#[inline]
#[track_caller]
pub(super) fn spawn<T: Send + 'static>(
    run: &Arc<LiveRun>,
    pool: &str,
    task: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<Subtask<T>, SpawnError> {
    let (tree, catalog) = (&run.tree, &run.core.catalog);
    let ((branch, options), depth) = current::next_subtask(run);
    if branch.cut_off().is_some() || !tree.add() {
        return Err(SpawnError::Stopping);
    }
    let index = catalog
        .pools
        .index_of(pool)
        .map_err(|unknown| not_spawned(&branch, SpawnError::UnknownPool(unknown)))?;
    let pool = &catalog.pools[index];
    tree.use_pool(index);

    let own = Arc::clone(&branch);
    let body = move || {
        if let Some(reason) = own.halted() {
            // It left the queue before the halt reached its pool. This gives it the outcome of the rest.
            own.run.interrupt_subtasks();
            return Err(Interrupted::from(reason).to_string());
        }
        let _runtime = own.run.core.runtime.as_ref().map(Handle::enter);
        let _entered = current::enter(Frame::Leaf(Arc::clone(&own)));
        task()
    };
    // On the caller's own pool, waiting without a limit means running the task in place.
    let mut builder = pool
        .task()
        .when_full(Rejection::Wait(Duration::MAX))
        .sharing(options);
    if depth > NESTING_LIMIT && pool.is_current() {
        builder = builder.guaranteed();
    }
    let waiting = (depth > 0).then(|| tree.wait());
    let submitted = builder.submit_fallible(body);
    drop(waiting);

    let task = submitted.map_err(|refused| {
        let (pool, reason) = (pool.name().to_owned(), refused.reason());
        drop(refused);
        let error = match branch.halted() {
            None if reason != Refusal::Interrupted => SpawnError::Refused { pool, reason },
            _ => SpawnError::Stopping,
        };
        not_spawned(&branch, error)
    })?;
    if let Some(reason) = branch.halted() {
        pool.interrupt(task.id(), reason);
    } else if tree.is_watched() && pool.ptr_eq(&run.job.pool) {
        run.wake_handler();
    }
    Ok(Subtask {
        task,
        owner: Owner {
            branch,
            pool: index,
            cancelled: AtomicBool::new(false),
        },
    })
}

#[cold]
fn not_spawned(branch: &Branch, error: SpawnError) -> SpawnError {
    let is_interrupted = current::is_in(&branch.run) && interrupt::check().is_err();
    match error {
        // The spawning task's own outcome says so.
        SpawnError::Stopping if is_interrupted || branch.cut_off().is_some() => {}
        SpawnError::Stopping => branch.fall_short(Shortfall::Cancelled),
        _ => branch.fall_short(Shortfall::Failed(error.to_string())),
    }
    branch.count_end();
    error
}

/// A sub-task's result, to be joined or awaited. Dropping the handle leaves the sub-task running.
///
/// A failure taken from the handle no longer fails the run: it is the handler's to deal with.
pub struct Subtask<T> {
    task: Task<Result<T, String>>,
    owner: Owner,
}

struct Owner {
    branch: Arc<Branch>,
    pool: usize,
    /// The handle's own cancel decided the outcome, which has been excused already.
    cancelled: AtomicBool,
}

impl Owner {
    fn pool(&self) -> &Pool {
        &self.branch.run.core.catalog.pools[self.pool]
    }

    fn wait(&self) -> Option<Waiting<'_>> {
        let run = &self.branch.run;
        current::is_in(run).then(|| run.tree.wait())
    }

    fn take<T>(&self, joined: Result<Result<T, String>, TaskError>) -> Result<T, SubtaskError> {
        let error = match joined {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(message)) => SubtaskError {
                outcome: Outcome::Failed,
                message,
            },
            // The sub-task goes on, and the run still answers for it.
            Err(error) if error.is_wait_interrupted() => return Err(SubtaskError::of(&error)),
            Err(error) => SubtaskError::of(&error),
        };
        if !self.cancelled.load(Relaxed) && !self.branch.is_inherited(error.outcome) {
            self.branch.run.tree.excuse(error.clone().shortfall());
        }
        Err(error)
    }
}

impl<T: 'static> Subtask<T> {
    /// Blocks until the sub-task has an outcome, or the caller is interrupted. A task that joins its own
    /// child, still queued on the same pool, runs the child itself.
    pub fn join(self) -> Result<T, SubtaskError> {
        let _waiting = self.owner.wait();
        self.owner.take(self.task.join())
    }

    /// Blocks for up to `limit`, and gives the handle back if the sub-task has no outcome by then.
    pub fn join_timeout(self, limit: Duration) -> Result<Result<T, SubtaskError>, Self> {
        let Self { task, owner } = self;
        match task.join_timeout(limit) {
            Ok(joined) => Ok(owner.take(joined)),
            Err(task) => Err(Self { task, owner }),
        }
    }

    /// Whether [`join`](Self::join) would return at once.
    pub fn is_finished(&self) -> bool {
        self.task.is_finished()
    }

    /// Drops the sub-task from its queue, or interrupts it and all that it has spawned. That does
    /// not fail the run.
    /// `false` if its outcome had already been decided.
    pub fn cancel(&self) -> bool {
        let decided = self.task.cancel();
        if decided && !self.owner.branch.is_inherited(Outcome::Cancelled) {
            self.owner.cancelled.store(true, Relaxed);
            self.owner.branch.run.tree.excuse(Shortfall::Cancelled);
        }
        decided
    }
}

/// If the sub-task is queued on the awaiting handler's own pool and no worker is free, the poll runs it.
impl<T: 'static> Future for Subtask<T> {
    type Output = Result<T, SubtaskError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { task, owner } = self.get_mut();
        let pool = owner.pool();
        if !task.is_finished() && pool.is_current() && pool.has_backlog() {
            let _waiting = owner.wait();
            pool.run_here(task.id());
        }
        let poll = Pin::new(task).poll(context);
        if poll.is_pending() {
            AWAITED.set(true);
        }
        poll.map(|joined| owner.take(joined))
    }
}

impl<T> fmt::Debug for Subtask<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Subtask").field(&self.task).finish()
    }
}

/// Why a sub-task has no value. It reads as the sub-task's own error, with its causes, if it returned one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SubtaskError {
    outcome: Outcome,
    message: String,
}

impl SubtaskError {
    /// How the sub-task ended.
    pub fn outcome(&self) -> Outcome {
        self.outcome
    }

    pub(super) fn of(error: &TaskError) -> Self {
        let message = match (error.outcome(), error.message()) {
            (Outcome::Failed, Some(own)) => own.to_owned(),
            _ => error.to_string(),
        };
        Self {
            outcome: error.outcome(),
            message,
        }
    }

    pub(super) fn shortfall(self) -> Shortfall {
        match self.outcome {
            Outcome::Cancelled => Shortfall::Cancelled,
            _ => Shortfall::Failed(self.message),
        }
    }
}

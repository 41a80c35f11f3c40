//! The three ways to shut a pool down, and waiting for its end.

use super::effects::Effect;
use super::entry::{Body, Entry, Output};
use super::state::{Phase, Shared, State};
use super::{Outcome, Pool, TaskId, TaskInfo};
use crate::interrupt::{self, Reason};
use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

impl Pool {
    /// Stops accepting tasks and lets the accepted ones finish. It does not wait. The pool's own
    /// tasks can still submit, so that work which has begun can be completed.
    pub fn shutdown(&self) {
        self.shared().shut_down();
    }

    /// Stops accepting tasks, interrupts the running ones and hands back the rest, whose handles
    /// resolve as [`Outcome::Aborted`]. It does not wait.
    pub fn shutdown_now(&self) -> Vec<Unstarted> {
        let shared = self.shared();
        let queued = shared.transact(|state| {
            state.advance(Phase::Stopping);
            for seat in state.floor.seats.occupied(|_, _| true) {
                state.interrupt_seat(seat, Reason::Shutdown);
            }
            std::iter::from_fn(|| state.remove_queued(state.oldest()?.id, Outcome::Aborted))
                .collect::<Vec<_>>()
        });
        let hand_back = |Entry {
                             id, ticket, body, ..
                         }| {
            shared.resolve_unstarted(id, ticket, Outcome::Aborted);
            Unstarted {
                id,
                body: Some(body),
                pool: shared.clone(),
            }
        };
        queued.into_iter().map(hand_back).collect()
    }

    /// Shuts down gracefully and blocks for up to `limit`. What is left then is ended as by
    /// [`Self::shutdown_now`], without waiting further, and named in the error.
    pub fn shutdown_timeout(&self, limit: Duration) -> Result<(), Unfinished> {
        self.shutdown();
        if self.await_termination(limit) {
            return Ok(());
        }
        let running = self.tasks();
        let unstarted = self.shutdown_now().len();
        if running.is_empty() && unstarted == 0 {
            return Ok(());
        }
        Err(Unfinished {
            pool: self.name().to_owned(),
            running,
            unstarted,
        })
    }

    /// Blocks until the pool has been shut down and none of its code runs any more, abandoned tasks
    /// included. `false` if `limit` passes or the calling task is interrupted first.
    pub fn await_termination(&self, limit: Duration) -> bool {
        let floor = &self.shared().floor;
        let mut place = None;
        let terminated = poll_fn(|context| {
            let waker = context.waker().clone();
            let mut floor = floor.lock();
            if floor.phase == Phase::Terminated {
                return Poll::Ready(());
            }
            floor.awaiting_termination.join(&mut place, waker);
            Poll::Pending
        });
        let ended = matches!(interrupt::block_on_for(limit, terminated), Ok(Some(())));
        drop(floor.lock().awaiting_termination.leave(place));
        ended
    }

    /// Whether any form of shutdown has begun.
    pub fn is_shutdown(&self) -> bool {
        self.shared().floor.lock().phase != Phase::Running
    }
}

impl Shared {
    pub(super) fn shut_down(self: &Arc<Self>) {
        self.transact(|state| state.advance(Phase::Draining));
    }

    pub(super) fn finish_terminating(self: &Arc<Self>) {
        self.run_hook("the terminated hook", &self.hooks.terminated);
        self.transact(|state| {
            state.advance(Phase::Terminated);
            state
                .effects
                .extend(state.floor.awaiting_termination.drain().map(Effect::Wake));
        });
    }
}

impl State<'_> {
    fn advance(&mut self, phase: Phase) {
        if phase > self.floor.phase {
            self.floor.phase = phase;
            self.wake_everyone();
        }
    }

    pub(super) fn terminate_if_done(&mut self) {
        let floor = &*self.floor;
        let has_threads = floor.threads + floor.leaving > 0 || !floor.seats.is_empty();
        if floor.phase < Phase::Tidying && !has_threads && self.oldest().is_none() {
            self.floor.phase = Phase::Tidying;
            self.effects.push(Effect::Terminate);
        }
    }
}

/// A task that [`Pool::shutdown_now`] took out of the queue.
pub struct Unstarted {
    id: TaskId,
    body: Option<Body>,
    pool: Arc<Shared>,
}

impl Unstarted {
    /// The id it had in the pool.
    pub fn id(&self) -> TaskId {
        self.id
    }

    /// Runs it on this thread and drops its result. Its handle has already resolved.
    pub fn run(mut self) {
        if let Some(body) = self.body.take() {
            body.call(&mut Output::default());
        }
    }
}

impl Drop for Unstarted {
    fn drop(&mut self) {
        if let Some(body) = self.body.take() {
            self.pool.drop_body(body);
        }
    }
}

impl fmt::Debug for Unstarted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Unstarted")
            .field("id", &self.id)
            .finish_non_exhaustive()
    }
}

/// What was left when [`Pool::shutdown_timeout`] ran out of time.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Unfinished {
    /// The pool's name.
    pub pool: String,
    /// The tasks that were running. They have been interrupted.
    pub running: Vec<TaskInfo>,
    /// How many tasks were dropped from the queue.
    pub unstarted: usize,
}

impl fmt::Display for Unfinished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            pool,
            running,
            unstarted,
        } = self;
        write!(
            f,
            "pool `{pool}` did not finish in time: {unstarted} never started, {} still running",
            running.len()
        )?;
        running.iter().try_for_each(|task| write!(f, "; {task}"))
    }
}

impl std::error::Error for Unfinished {}

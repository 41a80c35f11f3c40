//! One task's run on the current thread: start, body, finish, delivery. Workers and guests share it.

use super::entry::{Body, Entry, Output};
use super::extras::{Extras, Key};
use super::hooks::{AfterTask, TaskMeta};
use super::outcome::Stage;
use super::seats::{Interruption, Running};
use super::state::{Floor, Shared};
use super::ticket::{Ticket, run_limit};
use super::{NEVER, Outcome, TaskError, TaskId};
use crate::interrupt::{Reason, Signal};
use crate::sync;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::sync::Arc;

sync::thread_local! {
    static CURRENT: Cell<Option<Current>> = const { Cell::new(None) };
}

/// The innermost task on this thread.
#[derive(Clone, Copy)]
pub(super) struct Current {
    pool: *const Shared,
    pub(super) task: TaskId,
    /// As `Seat::host`.
    pub(super) host: Option<usize>,
}

impl Current {
    #[inline]
    pub(super) fn of(pool: *const Shared) -> Option<Self> {
        CURRENT
            .try_with(Cell::get)
            .ok()?
            .filter(|current| current.pool == pool)
    }
}

/// A task that is in its seat and has not run yet.
pub(super) struct Started {
    id: TaskId,
    origin: &'static Location<'static>,
    /// Only if it [is consulted](Ticket::is_consulted). The seat has the ticket in any case.
    ticket: Option<Arc<Ticket>>,
    body: Body,
    /// It waited past its queue time-out, and the watchdog had not noticed yet.
    expired: bool,
}

/// A task that has left its seat.
#[must_use]
pub(super) struct Finished {
    id: TaskId,
    key: Option<Key>,
    ticket: Option<Arc<Ticket>>,
    interrupted: Option<Interruption>,
    abandoned: bool,
}

impl Finished {
    #[inline]
    pub(super) fn key(&self) -> Option<Key> {
        self.key
    }

    #[inline]
    pub(super) fn was_abandoned(&self) -> bool {
        self.abandoned
    }

    #[inline]
    pub(super) fn was_interrupted(&self) -> bool {
        self.interrupted.is_some()
    }

    /// Whether nothing is left to do but to resolve its handle, if it has one.
    #[inline]
    pub(super) fn is_routine(&self, output: &Output) -> bool {
        !self.was_interrupted()
            && output.error.is_none()
            && self
                .ticket
                .as_ref()
                .is_none_or(|ticket| !ticket.has_options())
    }

    #[inline]
    pub(super) fn into_ticket(self) -> Option<Arc<Ticket>> {
        self.ticket
    }
}

impl Floor {
    #[inline(always)]
    pub(super) fn start(
        &mut self,
        seat: usize,
        entry: Entry,
        key: Option<Key>,
        now: u64,
    ) -> Started {
        let Entry {
            id,
            queued_at,
            origin,
            ticket,
            body,
        } = entry;
        let queue_limit = Extras::of(&ticket).queue_limit(self.queue_timeout);
        let consulted = ticket
            .as_ref()
            .filter(|ticket| ticket.is_consulted())
            .cloned();
        // `now` may be the end of the worker's previous task.
        let started = now.max(queued_at);
        let run_limit = run_limit(&ticket, self.run_timeout);
        let (seat, tally) = self.seats.with_tally(seat);
        // The seat is empty, and looking for something to drop would put the new value on the stack.
        std::mem::forget(seat.running.replace(Running {
            id,
            origin,
            started,
            key,
            ticket,
        }));
        tally.queue_wait.record_nanos(started - queued_at);
        if run_limit != NEVER {
            self.watch_within(started, run_limit);
        }
        Started {
            id,
            origin,
            ticket: consulted,
            body,
            expired: started - queued_at > queue_limit,
        }
    }

    /// Empties the seat and counts the outcome, unless the watchdog has.
    #[inline(always)]
    pub(super) fn finish(&mut self, index: usize, output: &Output, now: u64) -> Finished {
        let (seat, tally) = self.seats.with_tally(index);
        let Running {
            id,
            origin,
            started,
            key,
            ticket,
        } = seat
            .running
            .take()
            .expect("only its own thread empties a seat");
        let (interrupted, abandoned) = (seat.interrupted.take(), seat.abandoned);
        if !abandoned {
            let ran_for = now.saturating_sub(started);
            let outcome = outcome(interrupted.map(|interruption| interruption.reason), output);
            tally.count(outcome);
            tally.run_time.record_nanos(ran_for);
            self.pace.note_finish(ran_for, now);
            if outcome != Outcome::Succeeded {
                let message = output.error.as_ref().and_then(TaskError::message);
                (self.troubles).note(outcome, id, origin, Extras::of(&ticket), message);
            }
        }
        Finished {
            id,
            key,
            ticket,
            interrupted,
            abandoned,
        }
    }
}

/// After an interrupt the outcome is the interrupt's: a shut-down socket can look like success.
#[inline]
fn outcome(interrupted: Option<Reason>, output: &Output) -> Outcome {
    interrupted.map_or_else(|| output.outcome(), Outcome::from)
}

impl Shared {
    /// The task of this pool that the calling thread is running.
    #[inline]
    pub(super) fn current(&self) -> Option<Current> {
        Current::of(self)
    }

    /// Runs all of a task's own code, so that its time-out covers hooks and destructors too.
    /// `host` is as in its seat.
    #[inline(always)]
    pub(super) fn run(
        &self,
        task: Started,
        host: Option<usize>,
        signal: &Signal,
        output: &mut Output,
    ) {
        let Started {
            id,
            origin,
            ticket,
            body,
            expired,
        } = task;
        let outer = CURRENT.with(|slot| {
            slot.replace(Some(Current {
                pool: self,
                task: id,
                host,
            }))
        });
        let meta = TaskMeta {
            id,
            name: Extras::of(&ticket).name.as_deref(),
            origin,
        };
        let is_bare = ticket.is_none() && !expired && !self.hooks.has_task_hooks();
        if is_bare {
            call(output, |output| body.call(output));
            if output.error.is_some() || signal.needs_reset() || signal.reason().is_some() {
                self.wind_up(&meta, None, signal, output, None);
            }
        } else {
            self.run_in_full(&meta, ticket.as_ref(), body, expired, signal, output);
            self.contain("the log subscriber", || drop(ticket));
        }
        CURRENT.with(|slot| slot.set(outer));
    }

    fn run_in_full(
        &self,
        meta: &TaskMeta<'_>,
        ticket: Option<&Arc<Ticket>>,
        body: Body,
        expired: bool,
        signal: &Signal,
        output: &mut Output,
    ) {
        let mut body = Some(body);
        let mut run = || {
            if expired {
                output.error = Some(TaskError::new(Outcome::QueueTimedOut, Stage::NotStarted));
            } else {
                call(output, |output| {
                    if let Some(before) = &self.hooks.before_task {
                        before(meta);
                    }
                    if let Some(body) = body.take() {
                        body.call(output);
                    }
                });
            }
            let after = self.hooks.after_task.as_ref().filter(|_| body.is_none());
            if let Some(body) = body.take() {
                self.drop_body(body);
            }
            self.wind_up(meta, ticket, signal, output, after);
        };
        match ticket.and_then(|ticket| ticket.span()) {
            None => run(),
            Some(span) => {
                self.contain("the log subscriber", || in_span(span, &mut run));
                // The subscriber panicked before the task could start, which must not lose it.
                if let Some(body) = body {
                    self.run_in_full(meta, None, body, expired, signal, output);
                }
            }
        }
    }

    /// What follows a task's body.
    #[inline(never)]
    fn wind_up(
        &self,
        meta: &TaskMeta<'_>,
        ticket: Option<&Arc<Ticket>>,
        signal: &Signal,
        output: &mut Output,
        after: Option<&AfterTask>,
    ) {
        let interrupted = signal.reason();
        // A run's outcome is logged by its dispatcher.
        let is_a_handler = || {
            ticket
                .and_then(|ticket| ticket.extras())
                .is_some_and(Extras::is_handler)
        };
        if (interrupted.is_some() || output.error.is_some()) && !is_a_handler() {
            self.log_failure(meta, interrupted, output);
        }
        if output.value.is_some()
            && (interrupted.is_some() || ticket.is_some_and(|ticket| ticket.is_detached()))
        {
            self.contain("a result's destructor", || drop(output.value.take()));
        }
        if let Some(after) = after {
            self.contain("the after-task hook", || {
                after(meta, outcome(interrupted, output))
            });
        }
        if signal.needs_reset() {
            self.contain("an interrupt hook's destructor", || signal.reset());
        }
    }

    #[cold]
    fn log_failure(&self, meta: &TaskMeta<'_>, interrupted: Option<Reason>, output: &Output) {
        let (pool, task, name, origin) = (&*self.name, meta.id.0, meta.name, meta.origin);
        self.contain("the log subscriber", || {
            match (interrupted, &output.error) {
                (Some(Reason::TimedOut), _) => {
                    tracing::warn!(pool, task, name, %origin, "the task timed out")
                }
                (None, Some(error)) if !error.never_started() => {
                    tracing::error!(pool, task, name, %origin, "{error}")
                }
                _ => {}
            }
        });
    }

    /// Resolves the handle of a finished task. No lock may be held.
    #[inline(always)]
    pub(super) fn deliver(&self, finished: Finished, output: &mut Output) {
        let Finished {
            id,
            ticket,
            interrupted,
            abandoned,
            ..
        } = finished;
        if let Some(Interruption { reason, hooked, .. }) = interrupted {
            let stage = if hooked {
                Stage::Hooked
            } else {
                Stage::Returned
            };
            let error = Output::error(TaskError::new(reason.into(), stage));
            let overruled = std::mem::replace(output, error);
            self.contain("a result's destructor", || drop(overruled));
        }
        match ticket {
            Some(ticket) if abandoned => self.contain("a task's observer", move || {
                if let Some(observer) = ticket.observer() {
                    observer.released(id);
                }
            }),
            Some(ticket) => self.resolve(id, ticket, output),
            None => self.contain("a panic payload's destructor", || drop(output.error.take())),
        }
    }
}

#[inline(always)]
fn call(output: &mut Output, task: impl FnOnce(&mut Output)) {
    if let Err(payload) = catch_unwind(AssertUnwindSafe(|| task(output))) {
        output.error = Some(TaskError::panicked(payload));
    }
}

/// Also installs the span's subscriber, which may have been the submitting thread's alone.
fn in_span(span: &tracing::Span, run: impl FnOnce()) {
    let _subscriber =
        span.with_subscriber(|(_, dispatch)| tracing::dispatcher::set_default(dispatch));
    span.in_scope(run);
}

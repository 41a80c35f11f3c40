//! One task's run on the current thread: start, body, finish, delivery. Workers and guests share it.

use super::entry::{Body, Entry, Output};
use super::hooks::TaskMeta;
use super::outcome::Stage;
use super::seats::Running;
use super::state::{Floor, Shared};
use super::ticket::{Extras, Ticket};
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

/// A task that is in its seat and has not run yet.
pub(super) struct Started {
    id: TaskId,
    origin: &'static Location<'static>,
    ticket: Option<Arc<Ticket>>,
    body: Body,
    host: Option<usize>,
    /// It waited past its queue time-out, and the watchdog had not noticed yet.
    expired: bool,
}

/// A task that has left its seat.
#[must_use]
pub(super) struct Finished {
    running: Running,
    abandoned: bool,
}

impl Finished {
    #[inline]
    pub(super) fn key(&self) -> Option<u64> {
        Extras::of(&self.running.ticket).key
    }

    #[inline]
    pub(super) fn was_abandoned(&self) -> bool {
        self.abandoned
    }

    #[inline]
    pub(super) fn was_interrupted(&self) -> bool {
        self.running.interrupted.is_some()
    }

    /// Whether [`Shared::deliver`] would do nothing.
    #[inline]
    pub(super) fn is_silent(&self, output: &Output) -> bool {
        self.running.ticket.is_none() && !self.was_interrupted() && output.error.is_none()
    }
}

impl Floor {
    #[inline]
    pub(super) fn start(&mut self, seat: usize, entry: Entry, now: u64) -> Started {
        let queue_limit = entry.extras().queue_limit(self.queue_timeout);
        let Entry {
            id,
            queued_at,
            origin,
            ticket,
            body,
        } = entry;
        // `now` may be the end of the worker's previous task.
        let started = now.max(queued_at);
        self.seats
            .tally(seat)
            .queue_wait
            .record_nanos(started - queued_at);
        let running = Running {
            id,
            origin,
            started,
            anchor: None,
            interrupted: None,
            hooked: false,
            ticket: ticket.clone(),
        };
        let run_limit = running.run_limit(self.run_timeout);
        if run_limit != NEVER {
            self.watch_within(started, run_limit);
        }
        let seat = &mut self.seats[seat];
        seat.running = Some(running);
        Started {
            id,
            origin,
            ticket,
            body,
            host: seat.host,
            expired: started - queued_at > queue_limit,
        }
    }

    /// Empties the seat and counts the outcome, unless the watchdog has.
    #[inline]
    pub(super) fn finish(&mut self, seat: usize, output: &Output, now: u64) -> Finished {
        let abandoned = self.seats[seat].abandoned;
        let running = self.seats[seat]
            .running
            .take()
            .expect("only its own thread empties a seat");
        if !abandoned {
            let tally = self.seats.tally(seat);
            tally.count(outcome(
                running.interrupted.map(|(reason, _)| reason),
                output,
            ));
            tally
                .run_time
                .record_nanos(now.saturating_sub(running.started));
        }
        Finished { running, abandoned }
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
        let current = CURRENT.try_with(Cell::get).ok()??;
        std::ptr::eq(current.pool, self).then_some(current)
    }

    /// Runs all of a task's own code, so that its time-out covers hooks and destructors too.
    #[inline]
    pub(super) fn run(&self, mut task: Started, signal: &Signal, output: &mut Output) {
        let current = Current {
            pool: self,
            task: task.id,
            host: task.host,
        };
        let outer = CURRENT.with(|slot| slot.replace(Some(current)));
        let ticket = task.ticket.take();
        match &Extras::of(&ticket).span {
            None => self.run_with_hooks(task, &ticket, signal, output),
            Some(span) => self.contain("the log subscriber", || {
                in_span(span, || self.run_with_hooks(task, &ticket, signal, output));
            }),
        }
        CURRENT.with(|slot| slot.set(outer));
    }

    #[inline]
    fn run_with_hooks(
        &self,
        task: Started,
        ticket: &Option<Arc<Ticket>>,
        signal: &Signal,
        output: &mut Output,
    ) {
        let Started {
            id,
            origin,
            mut body,
            expired,
            ..
        } = task;
        let meta = || TaskMeta {
            id,
            name: Extras::of(ticket).name.as_deref(),
            origin,
        };
        let mut began = false;
        if expired {
            output.error = Some(TaskError::new(Outcome::QueueTimedOut, Stage::NotStarted));
        } else if let Err(payload) = catch_unwind(AssertUnwindSafe(|| {
            if let Some(before) = &self.hooks.before_task {
                before(&meta());
            }
            began = true;
            body.run(output);
        })) {
            output.error = Some(TaskError::panicked(payload));
        }
        self.contain("a dropped task's destructor", || drop(body));

        let interrupted = signal.reason();
        if interrupted.is_some() || output.error.is_some() {
            self.log_failure(&meta(), interrupted, output);
        }
        if output.value.is_some()
            && (interrupted.is_some() || ticket.as_ref().is_some_and(|t| t.is_detached()))
        {
            self.contain("a result's destructor", || drop(output.value.take()));
        }
        if let Some(after) = self.hooks.after_task.as_ref().filter(|_| began) {
            self.contain("the after-task hook", || {
                after(&meta(), outcome(interrupted, output))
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
    #[inline]
    pub(super) fn deliver(&self, Finished { running, abandoned }: Finished, mut output: Output) {
        if let Some((reason, _)) = running.interrupted {
            let stage = if running.hooked {
                Stage::Hooked
            } else {
                Stage::Returned
            };
            let error = Output::error(TaskError::new(reason.into(), stage));
            let overruled = std::mem::replace(&mut output, error);
            self.contain("a result's destructor", || drop(overruled));
        }
        match running.ticket {
            Some(ticket) if abandoned => self.contain("a task's observer", move || {
                if let Some(observer) = ticket.observer() {
                    observer.released(running.id);
                }
            }),
            Some(ticket) => self.resolve(running.id, ticket, output),
            None => self.contain("a panic payload's destructor", || drop(output)),
        }
    }
}

/// Also installs the span's subscriber, which may have been the submitting thread's alone.
fn in_span(span: &tracing::Span, run: impl FnOnce()) {
    let _subscriber =
        span.with_subscriber(|(_, dispatch)| tracing::dispatcher::set_default(dispatch));
    span.in_scope(run);
}

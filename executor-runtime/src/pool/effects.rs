//! What is decided under the pool's locks but done outside them, since it may block or run user code.

use super::entry::{Body, Entry, Output};
use super::outcome::Stage;
use super::state::Shared;
use super::ticket::Ticket;
use super::{Outcome, TaskError, TaskId, TaskInfo};
use crate::interrupt::Wakeup;
use crate::sync::Thread;
use std::io;
use std::sync::Arc;
use std::task::Waker;

pub(super) enum Effect {
    Unpark(Thread),
    Wake(Waker),
    Interrupt(Wakeup),
    Discard(Entry, Outcome),
    Abandon(Box<TaskInfo>, Outcome, Option<Arc<Ticket>>),
    ReportSpawnFailure(io::Error),
    Terminate,
}

impl Shared {
    pub(super) fn carry_out(self: &Arc<Self>, effect: Effect) {
        match effect {
            Effect::Unpark(thread) => thread.unpark(),
            Effect::Wake(waker) => self.contain("a waker", || waker.wake()),
            Effect::Interrupt(wakeup) => self.contain("an interrupt hook", || wakeup.deliver()),
            Effect::Discard(entry, outcome) => self.drop_unstarted(entry, outcome),
            Effect::Abandon(task, outcome, ticket) => {
                if let Some(ticket) = ticket {
                    self.resolve(
                        task.id,
                        ticket,
                        &mut Output::error(TaskError::new(outcome, Stage::Abandoned)),
                    );
                }
                self.contain("the log subscriber", || {
                    tracing::error!(pool = %self.name, %outcome, "abandoned {task}: it ignored its interrupt");
                });
            }
            Effect::ReportSpawnFailure(error) => self.contain("the log subscriber", || {
                tracing::error!(pool = %self.name, %error, "the operating system refused a thread");
            }),
            Effect::Terminate => self.finish_terminating(),
        }
    }

    /// Drops a closure that will never be called.
    #[inline]
    pub(super) fn drop_body(&self, body: Body) {
        self.contain("a dropped task's destructor", || drop(body));
    }

    /// Drops a task that never ran and resolves its handle.
    pub(super) fn drop_unstarted(&self, entry: Entry, outcome: Outcome) {
        self.drop_body(entry.body);
        self.resolve_unstarted(entry.id, entry.ticket, outcome);
    }

    pub(super) fn resolve_unstarted(
        &self,
        id: TaskId,
        ticket: Option<Arc<Ticket>>,
        outcome: Outcome,
    ) {
        if let Some(ticket) = ticket {
            self.resolve(
                id,
                ticket,
                &mut Output::error(TaskError::new(outcome, Stage::NotStarted)),
            );
        }
    }

    /// Tells the observer and the handle of an outcome that has been counted.
    #[inline]
    pub(super) fn resolve(&self, id: TaskId, ticket: Arc<Ticket>, output: &mut Output) {
        if let Some(observer) = ticket.observer() {
            self.contain("a task's observer", || {
                observer.ended(id, output.error.as_ref())
            });
        }
        self.resolve_handle(ticket, output);
    }

    #[inline(always)]
    pub(super) fn resolve_handle(&self, ticket: Arc<Ticket>, output: &mut Output) {
        if let Some(waker) = ticket.resolve(output) {
            self.contain("a waker", || waker.wake());
        }
        self.contain("a result's destructor", || ticket.retire(&self.returns));
    }
}

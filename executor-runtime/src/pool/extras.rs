//! A task's rarer options.

use super::ticket::Ticket;
use super::{TaskError, TaskId};
use crate::interrupt::Reason;
use std::borrow::Cow;
use std::num::NonZeroU64;
use std::sync::Arc;

/// The job run that a task belongs to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunLabel {
    /// The job's name.
    pub job: Arc<str>,
    /// The run's id.
    pub run: u64,
}

/// Is told how accepted tasks end. The calls come from a worker, the watchdog or a cancelling
/// thread, with no pool lock held, and must be quick. They may come before `submit` has returned.
pub(crate) trait Observer: Send + Sync {
    /// Called once, after the outcome is counted and before the handle resolves.
    fn ended(&self, id: TaskId, error: Option<&TaskError>);

    /// Called when an abandoned task returns at last. It can overtake `ended`.
    fn released(&self, _id: TaskId) {}

    /// Why its tasks are to be stopped, if they are. Unlike the others, this is called under the locks.
    fn halted(&self) -> Option<Reason> {
        None
    }
}

/// Options that many sub-tasks of one run share, so that none needs an allocation for them.
#[derive(Clone)]
pub(crate) struct SharedOptions(pub(super) Arc<Extras>);

impl SharedOptions {
    pub(crate) fn new(run: RunLabel, observer: Arc<dyn Observer>) -> Self {
        Self(Arc::new(Extras {
            run: Some(run),
            observer: Some(observer),
            is_subtask: true,
            ..Extras::NONE
        }))
    }
}

/// The hash of what a task is ordered by.
pub(super) type Key = NonZeroU64;

/// The options that say when a task's turn comes. They lie beside it in the queue, and need no ticket.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Order {
    pub(super) priority: i32,
    pub(super) key: Option<Key>,
}

/// The rarer options, apart from the ticket to keep that small.
#[derive(Clone)]
pub(super) struct Extras {
    pub(super) name: Option<Cow<'static, str>>,
    pub(super) run: Option<RunLabel>,
    pub(super) observer: Option<Arc<dyn Observer>>,
    /// In nanoseconds.
    pub(super) queue_timeout: Option<u64>,
    pub(super) guaranteed: bool,
    pub(super) is_subtask: bool,
}

impl Extras {
    pub(super) const NONE: Self = Self {
        name: None,
        run: None,
        observer: None,
        queue_timeout: None,
        guaranteed: false,
        is_subtask: false,
    };

    #[inline]
    pub(super) fn of(ticket: &Option<Arc<Ticket>>) -> &Self {
        static NONE: Extras = Extras::NONE;
        ticket
            .as_ref()
            .and_then(|ticket| ticket.extras())
            .unwrap_or(&NONE)
    }

    /// Whether the task is a run's own, and not one of its sub-tasks.
    pub(super) fn is_handler(&self) -> bool {
        self.run.is_some() && !self.is_subtask
    }

    /// How long the task may wait, given the pool's limit.
    #[inline]
    pub(super) fn queue_limit(&self, pools: u64) -> u64 {
        if self.guaranteed {
            super::NEVER
        } else {
            self.queue_timeout.unwrap_or(pools)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subtask_that_is_admitted_past_the_capacity_is_no_handler() {
        struct Unheard;
        impl Observer for Unheard {
            fn ended(&self, _: TaskId, _: Option<&TaskError>) {}
        }
        let run = RunLabel {
            job: "job".into(),
            run: 1,
        };
        let handler = Extras {
            run: Some(run.clone()),
            guaranteed: true,
            ..Extras::NONE
        };
        let shared = SharedOptions::new(run, Arc::new(Unheard));
        let nested = Extras {
            guaranteed: true,
            ..Extras::clone(&shared.0)
        };
        assert!(handler.is_handler() && !nested.is_handler());
    }
}

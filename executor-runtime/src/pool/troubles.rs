//! For alert rules: how many tasks ended badly in each way, and a note of the last one that did.

use super::extras::Extras;
use super::{Outcome, RunLabel, TaskId};
use std::borrow::Cow;
use std::panic::Location;
use std::time::Duration;

const MESSAGE_BYTES: usize = 500;

/// A task that is queued or has ended.
#[derive(Clone, Debug)]
pub(crate) struct TaskNote {
    pub(crate) id: Option<TaskId>,
    pub(crate) name: Option<Cow<'static, str>>,
    pub(crate) run: Option<RunLabel>,
    pub(crate) origin: &'static Location<'static>,
    pub(crate) age: Option<Duration>,
    /// The start of its error.
    pub(crate) message: Option<String>,
}

impl TaskNote {
    pub(super) fn new(
        id: Option<TaskId>,
        origin: &'static Location<'static>,
        extras: &Extras,
    ) -> Self {
        Self {
            id,
            name: extras.name.clone(),
            run: extras.run.clone(),
            origin,
            age: None,
            message: None,
        }
    }
}

/// How many tasks ended badly in one way, less those that a job's run answers for, and the last of them.
#[derive(Clone, Debug, Default)]
pub(super) struct Trouble {
    pub(super) count: u64,
    last: Option<TaskNote>,
}

impl Trouble {
    /// `id` is `None` for a task that was refused.
    #[inline]
    pub(super) fn note(
        &mut self,
        outcome: Outcome,
        id: Option<TaskId>,
        origin: &'static Location<'static>,
        extras: &Extras,
        message: Option<&str>,
    ) {
        let is_inherited = || {
            extras
                .observer
                .as_ref()
                .is_some_and(|run| run.halted().is_some())
        };
        let is_told_elsewhere = match outcome {
            Outcome::Succeeded | Outcome::Cancelled | Outcome::Aborted => true,
            Outcome::Failed | Outcome::Panicked | Outcome::Rejected => extras.run.is_some(),
            Outcome::TimedOut => extras.is_handler() || is_inherited(),
            Outcome::QueueTimedOut | Outcome::Evicted => false,
        };
        if !is_told_elsewhere {
            self.count += 1;
            self.last = Some(TaskNote {
                message: message.map(|text| text[..text.floor_char_boundary(MESSAGE_BYTES)].into()),
                ..TaskNote::new(id, origin, extras)
            });
        }
    }
}

/// A [`Trouble`] for each outcome.
#[derive(Clone, Debug, Default)]
pub(crate) struct Troubles([Trouble; Outcome::ALL.len()]);

impl Troubles {
    /// Notes how an accepted task ended.
    #[cold]
    pub(super) fn note(
        &mut self,
        outcome: Outcome,
        id: TaskId,
        origin: &'static Location<'static>,
        extras: &Extras,
        message: Option<&str>,
    ) {
        self.0[outcome as usize].note(outcome, Some(id), origin, extras, message);
    }

    /// Refusals are noted apart, under the inbox lock.
    pub(super) fn with_refusals(&self, refusals: &Trouble) -> Self {
        let mut all = self.clone();
        all.0[Outcome::Rejected as usize] = refusals.clone();
        all
    }

    pub(crate) fn count(&self, outcome: Outcome) -> u64 {
        self.0[outcome as usize].count
    }

    pub(crate) fn last(&self, outcome: Outcome) -> Option<&TaskNote> {
        self.0[outcome as usize].last.as_ref()
    }

    #[cfg(test)]
    pub(crate) fn add(&mut self, outcome: Outcome, count: u64) {
        self.0[outcome as usize].count += count;
    }
}

//! A task as the queue holds it. A small closure with no handle or option needs no allocation.

use super::extras::Extras;
use super::raw::InlineFn;
use super::ticket::Ticket;
use super::{Outcome, TaskError};
use smallbox::{SmallBox, smallbox};
use std::any::Any;
use std::fmt;
use std::panic::Location;
use std::sync::Arc;

/// Names a task within its pool. Later submissions have higher ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId(pub(super) u64);

impl From<TaskId> for u64 {
    fn from(id: TaskId) -> Self {
        id.0
    }
}

impl From<u64> for TaskId {
    fn from(number: u64) -> Self {
        Self(number)
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What a task produced. A fallible task's `Err` gives both a value and an error.
#[derive(Default)]
pub(super) struct Output {
    pub(super) value: Option<SmallBox<dyn Any + Send, [usize; 3]>>,
    pub(super) error: Option<TaskError>,
}

impl Output {
    pub(super) fn error(error: TaskError) -> Self {
        Self {
            value: None,
            error: Some(error),
        }
    }

    #[inline]
    pub(super) fn set_value<T: Send + 'static>(&mut self, value: T) {
        self.value = Some(smallbox!(value));
    }

    pub(super) fn note_failure<T, E: fmt::Display>(&mut self, result: &Result<T, E>) {
        if let Err(error) = result {
            // The alternate form makes `anyhow` include the causes.
            self.error = Some(TaskError::failed(format!("{error:#}")));
        }
    }

    #[inline]
    pub(super) fn outcome(&self) -> Outcome {
        self.error
            .as_ref()
            .map_or(Outcome::Succeeded, TaskError::outcome)
    }

    #[inline(always)]
    pub(super) fn into_result<T: 'static>(self) -> Result<T, TaskError> {
        match (self.value, self.error) {
            (Some(value), _) => {
                let value = value.downcast::<T>().ok();
                Ok(value
                    .expect("a handle has its task's result type")
                    .into_inner())
            }
            (None, error) => Err(error.expect("a task with a handle leaves a value or an error")),
        }
    }
}

/// The user's closure, with its type erased.
pub(super) type Body = InlineFn<Output>;

pub(super) struct Entry {
    pub(super) id: TaskId,
    pub(super) queued_at: u64,
    pub(super) origin: &'static Location<'static>,
    pub(super) ticket: Option<Arc<Ticket>>,
    pub(super) body: Body,
}

impl Entry {
    #[inline]
    pub(super) fn extras(&self) -> &Extras {
        Extras::of(&self.ticket)
    }
}

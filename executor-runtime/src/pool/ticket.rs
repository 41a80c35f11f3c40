//! What a task shares with its handle: its options, and the place where its result is left.

use super::entry::Output;
use super::{TaskError, TaskId};
use crate::sync::{AtomicBool, Mutex};
use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::Waker;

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
    fn halted(&self) -> Option<crate::interrupt::Reason> {
        None
    }
}

/// The rarer options, boxed to keep a ticket small.
pub(super) struct Extras {
    pub(super) name: Option<Cow<'static, str>>,
    pub(super) run: Option<RunLabel>,
    pub(super) span: Option<tracing::Span>,
    pub(super) observer: Option<Arc<dyn Observer>>,
    pub(super) priority: i32,
    pub(super) key: Option<u64>,
    /// In nanoseconds.
    pub(super) queue_timeout: Option<u64>,
    pub(super) guaranteed: bool,
}

impl Extras {
    pub(super) const NONE: Self = Self {
        name: None,
        run: None,
        span: None,
        observer: None,
        priority: 0,
        key: None,
        queue_timeout: None,
        guaranteed: false,
    };

    #[inline]
    pub(super) fn of(ticket: &Option<Arc<Ticket>>) -> &Self {
        static NONE: Extras = Extras::NONE;
        ticket
            .as_ref()
            .and_then(|ticket| ticket.extras.as_deref())
            .unwrap_or(&NONE)
    }

    /// Whether the task needs more than first in, first out.
    #[inline]
    pub(super) fn is_ranked(&self) -> bool {
        self.priority != 0 || self.key.is_some() || self.queue_timeout.is_some() || self.guaranteed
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

pub(super) struct Ticket {
    /// Stored with `Release` once `slot` holds the output, so that a joiner can spin on it.
    finished: AtomicBool,
    /// Nobody will take the output. A hint, so that the worker can drop it in the task's own time.
    detached: AtomicBool,
    slot: Mutex<Slot>,
    /// The task's own run time-out in nanoseconds.
    pub(super) timeout: Option<std::num::NonZeroU64>,
    /// The task of the same pool that submitted this one, or id 0.
    pub(super) parent: TaskId,
    extras: Option<Box<Extras>>,
}

#[derive(Default)]
struct Slot {
    output: Output,
    waker: Option<Waker>,
}

impl Ticket {
    #[inline]
    pub(super) fn new(
        timeout: Option<std::num::NonZeroU64>,
        parent: TaskId,
        extras: Option<Box<Extras>>,
        has_handle: bool,
    ) -> Arc<Self> {
        Arc::new(Self {
            finished: AtomicBool::new(false),
            detached: AtomicBool::new(!has_handle),
            slot: Mutex::new(Slot::default()),
            timeout,
            parent,
            extras,
        })
    }

    #[inline]
    pub(super) fn is_finished(&self) -> bool {
        self.finished.load(Acquire)
    }

    pub(super) fn detach(&self) {
        self.detached.store(true, Relaxed);
    }

    #[inline]
    pub(super) fn is_detached(&self) -> bool {
        self.detached.load(Relaxed)
    }

    pub(super) fn observer(&self) -> Option<&dyn Observer> {
        self.extras.as_ref()?.observer.as_deref()
    }

    /// Leaves the output and returns the waker to call. Only whoever counted the outcome calls it.
    #[inline]
    #[must_use]
    pub(super) fn resolve(&self, output: Output) -> Option<Waker> {
        let mut slot = self.slot.lock();
        slot.output = output;
        self.finished.store(true, Release);
        slot.waker.take()
    }

    /// Whether the output is there. If not, `waker` is woken when it is.
    pub(super) fn poll_finished(&self, waker: &Waker) -> bool {
        if self.is_finished() {
            return true;
        }
        let waker = waker.clone();
        let mut slot = self.slot.lock();
        let finished = self.is_finished();
        let replaced = if finished {
            None
        } else {
            slot.waker.replace(waker)
        };
        drop(slot);
        drop(replaced);
        finished
    }

    #[inline]
    pub(super) fn take_output(&self) -> Output {
        std::mem::take(&mut self.slot.lock().output)
    }
}

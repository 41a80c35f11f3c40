//! What a task shares with its handle: its options, and the place where its result is left.
//!
//! Allocating and freeing a ticket costs as much as the rest of a task, so a thread keeps the
//! tickets of the tasks it has joined and uses them again. Those that nobody joined go back from
//! the workers to the submitters in bundles.

use super::TaskId;
use super::entry::Output;
use super::extras::{Extras, Observer};
use super::raw::prefetch_for_write;
use super::state::Shared;
use crate::sync::{self, AtomicBool, AtomicU64, Mutex};
use crossbeam_queue::ArrayQueue;
use std::cell::RefCell;
use std::num::NonZeroU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Weak};
use std::task::Waker;
use tracing::Span;

/// At most 320 KiB a thread, and only as many as it has had handles at once.
const MAX_SPARES: usize = 2048;
const BUNDLE: usize = 64;
/// How many tickets ahead a joiner asks for cache lines.
const LOOK_AHEAD: usize = 6;

sync::thread_local! {
    static SPARES: RefCell<Vec<Arc<Ticket>>> = const { RefCell::new(Vec::new()) };
}

sync::thread_local! {
    static RETIRED: RefCell<Vec<Arc<Ticket>>> = const { RefCell::new(Vec::new()) };
}

/// A pool's bundles of tickets, on their way back to its submitters.
pub(super) struct Returns(ArrayQueue<Vec<Arc<Ticket>>>);

impl Default for Returns {
    fn default() -> Self {
        Self(ArrayQueue::new(MAX_SPARES / BUNDLE))
    }
}

/// The atomics without an ordering of their own are written before the task is queued, and read
/// after it has been taken from the queue under a lock.
pub(super) struct Ticket {
    /// Stored with `Release` once `slot` holds the output, so that a joiner can spin on it.
    finished: AtomicBool,
    /// Nobody will take the output. A hint, so that the worker can drop it in the task's own time.
    detached: AtomicBool,
    result_needs_drop: AtomicBool,
    slot: Mutex<Slot>,
    /// The task's own run time-out in nanoseconds, or 0.
    timeout: AtomicU64,
    /// The task of the same pool that submitted this one, or 0.
    parent: AtomicU64,
    /// The address of a ticket that is likely to be joined soon after this one. Never followed.
    upcoming: AtomicU64,
    extras: Option<Arc<Extras>>,
    /// The submitter's span. The box stays for the ticket's next task, holding `Span::none`.
    span: Option<Box<Span>>,
    /// Weak, so that a spare ticket keeps no pool's hooks or queue alive.
    pub(super) pool: Weak<Shared>,
}

#[derive(Default)]
struct Slot {
    output: Output,
    waker: Option<Waker>,
}

/// How long a task may run, given the pool's limit.
#[inline]
pub(super) fn run_limit(ticket: &Option<Arc<Ticket>>, pools: u64) -> u64 {
    let own = ticket
        .as_ref()
        .and_then(|ticket| NonZeroU64::new(ticket.timeout.load(Relaxed)));
    own.map_or(pools, u64::from)
}

impl Ticket {
    /// A ticket for a task that returns a `T`.
    #[inline(always)]
    pub(super) fn issue<T>(
        pool: &Arc<Shared>,
        timeout: Option<NonZeroU64>,
        extras: Option<Arc<Extras>>,
        span: Option<Span>,
    ) -> Arc<Self> {
        pool.prefetch_inbox();
        let mut ticket = match Self::take_spare(&pool.returns) {
            Some(spare) if spare.pool.as_ptr() == Arc::as_ptr(pool) => spare,
            _ => Self::allocate(pool),
        };
        if extras.is_some() || span.is_some() {
            ticket = ticket.with_options(pool, extras, span);
        }
        ticket.finished.store(false, Relaxed);
        ticket
            .result_needs_drop
            .store(std::mem::needs_drop::<T>(), Relaxed);
        ticket.timeout.store(timeout.map_or(0, u64::from), Relaxed);
        ticket
            .parent
            .store(pool.current().map_or(0, |current| current.task.0), Relaxed);
        ticket
    }

    fn with_options(
        mut self: Arc<Self>,
        pool: &Arc<Shared>,
        extras: Option<Arc<Extras>>,
        span: Option<Span>,
    ) -> Arc<Self> {
        let Some(ticket) = Arc::get_mut(&mut self) else {
            return Self::allocate(pool).with_options(pool, extras, span);
        };
        ticket.extras = extras;
        if let Some(span) = span {
            **ticket.span.get_or_insert_with(|| Box::new(Span::none())) = span;
        }
        self
    }

    fn allocate(pool: &Arc<Shared>) -> Arc<Self> {
        Arc::new(Self {
            finished: AtomicBool::default(),
            detached: AtomicBool::default(),
            result_needs_drop: AtomicBool::default(),
            slot: Mutex::new(Slot::default()),
            timeout: AtomicU64::default(),
            parent: AtomicU64::default(),
            upcoming: AtomicU64::default(),
            extras: None,
            span: None,
            pool: Arc::downgrade(pool),
        })
    }

    #[inline]
    fn take_spare(returns: &Returns) -> Option<Arc<Self>> {
        let take = |spares: &RefCell<Vec<Arc<Self>>>| {
            let mut spares = spares.borrow_mut();
            if spares.is_empty() && !returns.0.is_empty() {
                *spares = returns.0.pop()?;
                for ticket in spares.iter().rev().take(LOOK_AHEAD + 1) {
                    Self::prefetch(Arc::as_ptr(ticket).addr());
                }
            }
            let spare = spares.pop()?;
            let upcoming = spares
                .iter()
                .nth_back(LOOK_AHEAD)
                .map_or(0, |ticket| Arc::as_ptr(ticket).addr());
            spare.upcoming.store(upcoming as u64, Relaxed);
            spare.prefetch_upcoming();
            Some(spare)
        };
        SPARES.try_with(take).ok()?
    }

    /// Keeps a ticket whose task has returned and whose output has been taken. The worker may not
    /// have dropped its reference yet, but it will not look inside again.
    #[inline]
    pub(super) fn recycle(mut self: Arc<Self>) {
        if !self.has_options() || self.clear_if_unshared() {
            let _unless_the_thread_is_ending = SPARES.try_with(|spares| {
                let mut spares = spares.borrow_mut();
                if spares.len() < MAX_SPARES {
                    spares.push(self);
                }
            });
        }
    }

    /// Lets go of a resolved ticket, and keeps it for the pool's submitters if nobody else has it.
    /// That runs the destructor of its output.
    #[inline]
    pub(super) fn retire(mut self: Arc<Self>, returns: &Returns) {
        if Arc::strong_count(&self) == 1 && self.clear_if_unshared() {
            let _unless_the_thread_is_ending = RETIRED.try_with(|retired| {
                let mut retired = retired.borrow_mut();
                retired.push(self);
                if retired.len() == BUNDLE {
                    let bundle = std::mem::replace(&mut *retired, Vec::with_capacity(BUNDLE));
                    let _unless_there_are_enough = returns.0.push(bundle);
                }
            });
        }
    }

    fn clear_if_unshared(self: &mut Arc<Self>) -> bool {
        let Some(ticket) = Arc::get_mut(self) else {
            return false;
        };
        drop(std::mem::replace(
            &mut ticket.slot,
            Mutex::new(Slot::default()),
        ));
        ticket.extras = None;
        if let Some(span) = &mut ticket.span {
            **span = Span::none();
        }
        ticket.detached.store(false, Relaxed);
        true
    }

    /// Asks for the cache lines of the ticket at `address` and of its reference counts.
    #[inline]
    pub(super) fn prefetch(address: usize) {
        let start = address.wrapping_sub(2 * size_of::<usize>());
        for address in [
            start,
            start.wrapping_add(64),
            address + size_of::<Self>() - 1,
        ] {
            prefetch_for_write(address);
        }
    }

    #[inline]
    pub(super) fn prefetch_upcoming(&self) {
        if let upcoming @ 1.. = self.upcoming.load(Relaxed) {
            Self::prefetch(upcoming as usize);
        }
    }

    #[inline]
    pub(super) fn extras(&self) -> Option<&Extras> {
        self.extras.as_deref()
    }

    #[inline]
    pub(super) fn has_options(&self) -> bool {
        self.extras.is_some() || self.span().is_some()
    }

    /// Whether the worker needs the ticket while the task runs: for its options, or to see if a
    /// result with a destructor is still wanted.
    #[inline]
    pub(super) fn is_consulted(&self) -> bool {
        self.has_options() || self.result_needs_drop.load(Relaxed)
    }

    pub(super) fn parent(&self) -> TaskId {
        TaskId(self.parent.load(Relaxed))
    }

    #[inline]
    pub(super) fn is_finished(&self) -> bool {
        self.finished.load(Acquire)
    }

    #[inline]
    pub(super) fn detach(&self) {
        self.detached.store(true, Relaxed);
    }

    #[inline]
    pub(super) fn is_detached(&self) -> bool {
        self.detached.load(Relaxed)
    }

    #[inline]
    pub(super) fn span(&self) -> Option<&Span> {
        self.span.as_deref().filter(|span| !span.is_none())
    }

    #[inline]
    pub(super) fn observer(&self) -> Option<&dyn Observer> {
        self.extras.as_ref()?.observer.as_deref()
    }

    /// Leaves the output and returns the waker to call. Only whoever counted the outcome calls it.
    #[inline]
    #[must_use]
    pub(super) fn resolve(&self, output: &mut Output) -> Option<Waker> {
        let mut slot = self.slot.lock();
        std::mem::swap(&mut slot.output, output);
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

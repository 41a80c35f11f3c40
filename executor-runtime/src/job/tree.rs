//! The accounts of a run's sub-tasks, however deeply nested.
//!
//! Nothing is kept for each sub-task. One that succeeds costs an increment of `spawned` and one of `ended`,
//! on separate cache lines, and the pools find the run's tasks by their label when they must be stopped.
//!
//! The tree is *closed* when it takes no more sub-tasks, and *done* when it is closed and all have ended.
//! The handler's worker sets `watched` and then reads `ended`; a sub-task adds to `ended` and then reads
//! `watched`. Both use `SeqCst`, so at least one of them sees that the last sub-task has ended.

use std::fmt::Write;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use parking_lot::Mutex;

use super::pools::MAX_POOLS;
use crate::interrupt::Reason;
use crate::store::{Progress, clip};

/// The bit of `spawned` that says the tree is closed.
const CLOSED: u64 = 1 << 63;

/// More errors are kept than shown, as the handler may yet take some from their handles.
const ERRORS_KEPT: usize = 256;
const ERRORS_SHOWN: usize = 3;
const ERROR_BYTES: usize = 1024;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum OnFailure {
    #[default]
    FailRun,
    CancelSiblings,
    Tolerate(f64),
}

/// How a sub-task fell short.
pub(super) enum Shortfall {
    Failed(String),
    Cancelled,
}

/// The order of the fields keeps the two counters and the flags on different cache lines. Every run has a
/// tree, and an aligned one would take several times as long to allocate.
#[derive(Default)]
#[repr(C)]
pub(super) struct Tree {
    spawning: Spawning,
    /// Which of the executor's pools have been given a sub-task, a bit for each.
    pools: [AtomicU64; MAX_POOLS / 64],
    watched: AtomicBool,
    /// Set once every sub-task is to be interrupted.
    halted: OnceLock<Reason>,
    failures: Mutex<Failures>,
    ended: AtomicU64,
}

#[derive(Default)]
struct Spawning {
    spawned: AtomicU64,
    /// How many of the run's tasks are blocked on one of its sub-tasks, or on room for one.
    waiting: AtomicUsize,
}

#[derive(Default)]
struct Failures {
    policy: OnFailure,
    failed: u64,
    /// Signed, as a handle takes its own cancel before the pool reports it.
    cancelled: i64,
    /// Sub-tasks that were asked for once the tree was closed.
    turned_away: u64,
    first: Vec<String>,
    /// The run was interrupted. What its sub-tasks do from here is a consequence, and is not reported.
    frozen: bool,
}

/// What a run's sub-tasks have to answer for.
pub(super) struct Summary {
    pub(super) message: String,
    pub(super) tolerated: bool,
}

/// Counts a task as blocked on the tree until dropped.
pub(super) struct Waiting<'a>(&'a AtomicUsize);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl Tree {
    pub(super) fn set_policy(&self, policy: OnFailure) {
        self.failures.lock().policy = policy;
    }

    /// Counts a new sub-task, which must be given to [`Self::end`]. `false` if the tree is closed.
    #[inline]
    pub(super) fn add(&self) -> bool {
        let next = |spawned| (spawned & CLOSED == 0).then_some(spawned + 1);
        let added = self
            .spawning
            .spawned
            .fetch_update(SeqCst, SeqCst, next)
            .is_ok();
        if !added {
            self.failures.lock().turned_away += 1;
        }
        added
    }

    /// Counts a sub-task's end. `true` if none is left and the handler's worker may be waiting for that.
    #[inline]
    #[must_use]
    pub(super) fn end(&self) -> bool {
        let ended = self.ended.fetch_add(1, SeqCst) + 1;
        self.is_watched() && ended == self.spawned()
    }

    #[inline]
    pub(super) fn is_watched(&self) -> bool {
        self.watched.load(SeqCst)
    }

    pub(super) fn watch(&self) {
        self.watched.store(true, SeqCst);
    }

    /// Closes the tree if every sub-task has ended, and says whether it is done.
    pub(super) fn try_finish(&self) -> bool {
        let ended = self.ended.load(SeqCst);
        let closed = self
            .spawning
            .spawned
            .compare_exchange(ended, ended | CLOSED, SeqCst, SeqCst);
        closed.is_ok() || closed == Err(ended | CLOSED)
    }

    /// Closes the tree, whose sub-tasks the caller is about to interrupt.
    pub(super) fn halt(&self, reason: Reason) {
        let _ = self.halted.set(reason);
        self.spawning.spawned.fetch_or(CLOSED, SeqCst);
    }

    #[inline]
    pub(super) fn halted(&self) -> Option<Reason> {
        self.halted.get().copied()
    }

    /// Notes that pool `index` is about to be given a sub-task.
    #[inline]
    pub(super) fn use_pool(&self, index: usize) {
        let (word, bit) = (&self.pools[index / 64], 1 << (index % 64));
        if word.load(SeqCst) & bit == 0 {
            word.fetch_or(bit, SeqCst);
        }
    }

    pub(super) fn used_pools(&self) -> impl Iterator<Item = usize> {
        let words = self.pools.iter().map(|word| word.load(SeqCst)).enumerate();
        words.filter(|&(_, word)| word != 0).flat_map(|(at, word)| {
            (0..64)
                .filter(move |bit| word >> bit & 1 == 1)
                .map(move |bit| at * 64 + bit)
        })
    }

    #[inline]
    pub(super) fn wait(&self) -> Waiting<'_> {
        self.spawning.waiting.fetch_add(1, Relaxed);
        Waiting(&self.spawning.waiting)
    }

    pub(super) fn waiting(&self) -> usize {
        self.spawning.waiting.load(Relaxed)
    }

    fn spawned(&self) -> u64 {
        self.spawning.spawned.load(SeqCst) & !CLOSED
    }

    /// How many sub-tasks have ended, of those spawned so far.
    pub(super) fn progress(&self) -> Progress {
        let done = self.ended.load(SeqCst);
        Progress {
            done,
            total: self.spawned(),
        }
    }

    /// Records a shortfall, before its [`Self::end`]. `true` if the siblings are now to be cancelled.
    #[must_use]
    pub(super) fn record(&self, shortfall: Shortfall) -> bool {
        let mut failures = self.failures.lock();
        match shortfall {
            _ if failures.frozen => {}
            Shortfall::Cancelled => failures.cancelled += 1,
            Shortfall::Failed(error) => {
                failures.failed += 1;
                if failures.first.len() < ERRORS_KEPT {
                    failures.first.push(clip(error, ERROR_BYTES));
                }
                return failures.policy == OnFailure::CancelSiblings && self.halted().is_none();
            }
        }
        false
    }

    /// Strikes a shortfall that the handler has taken from a handle.
    pub(super) fn excuse(&self, shortfall: Shortfall) {
        let mut failures = self.failures.lock();
        match shortfall {
            _ if failures.frozen => {}
            Shortfall::Cancelled => failures.cancelled -= 1,
            Shortfall::Failed(error) => {
                failures.failed -= 1;
                let error = clip(error, ERROR_BYTES);
                if let Some(at) = failures.first.iter().position(|kept| *kept == error) {
                    failures.first.remove(at);
                }
            }
        }
    }

    /// Stops recording, as the run has been interrupted. `true` the first time.
    pub(super) fn freeze(&self) -> bool {
        !std::mem::replace(&mut self.failures.lock().frozen, true)
    }

    /// `None` if there is nothing to answer for.
    pub(super) fn summary(&self) -> Option<Summary> {
        let failures = self.failures.lock();
        let turned_away = if failures.frozen {
            0
        } else {
            failures.turned_away
        };
        let (failed, total) = (failures.failed, self.spawned() + turned_away);
        let cancelled = failures.cancelled.max(0).unsigned_abs() + turned_away;
        let mut message = match (failed, cancelled) {
            (0, 0) => return None,
            (0, _) => format!("{cancelled} of {total} sub-tasks were cancelled"),
            (_, 0) => format!("{failed} of {total} sub-tasks failed"),
            _ => format!("{failed} of {total} sub-tasks failed and {cancelled} were cancelled"),
        };
        let tolerated = matches!(failures.policy, OnFailure::Tolerate(share)
            if (failed + cancelled) as f64 / total as f64 <= share);
        if tolerated {
            message += ", which is tolerated";
        }
        for (index, error) in failures.first.iter().take(ERRORS_SHOWN).enumerate() {
            let _ = write!(message, "{} {error}", if index == 0 { ':' } else { ';' });
        }
        Some(Summary { message, tolerated })
    }
}

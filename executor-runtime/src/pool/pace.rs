//! Keeping threads out of each other's way during a stream of tiny tasks.
//!
//! Moving a lock between cores takes longer than such a task, so a second worker slows the first,
//! and every wake-up costs a hundred tasks. While the stream lasts, one worker (the leader) runs it
//! and the others sleep. One of those (the lookout) checks at short intervals that the leader has
//! not stopped in a long task. With tasks of ordinary length none of this comes into play.

use super::raw::prefetch_for_write;
use super::state::{Floor, Shared};
use super::ticket::Ticket;
use super::{SPIN, nanos};
use crate::sync::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// A task shorter than this is tiny. In nanoseconds, like the constants below.
const TINY: u64 = 150;
/// The credit at which tasks count as a stream: a few hundred tiny ones in a row.
const STREAM_CREDIT: u64 = 30_000;
/// A leader that has finished nothing for this long is taken to be in a long task.
const STALLED: u64 = 20_000;
/// A batch of several tasks earns the next one this long for each to fill, up to `MAX_REFILL_GAP`.
const REFILL_GAP_PER_TASK: u64 = 250;
const MAX_REFILL_GAP: u64 = 4_000;

/// No submitter fills a place in the queue in less than this, and no worker frees one.
pub(super) const PER_PLACE: u64 = 10;

/// The longest that a task waits for a second worker when the leader stops.
pub(super) const LOOKOUT_NAP: Duration = Duration::from_micros(100);
/// About what it takes to wake a parked thread.
const LONG_SPIN: Duration = Duration::from_micros(40);

#[derive(Default)]
pub(super) struct Pace {
    /// Rises with each tiny task and falls by the length of any other.
    credit: u64,
    last_finish: u64,
    /// The seat of the worker that last started a task.
    pub(super) leader: usize,
    /// The seat of a sleeper that looks again within `LOOKOUT_NAP`, so that nobody need wake one.
    pub(super) lookout: Option<usize>,
    next_refill: u64,
}

impl Pace {
    #[inline]
    pub(super) fn note_finish(&mut self, ran_for: u64, now: u64) {
        self.credit = (self.credit + TINY)
            .saturating_sub(ran_for)
            .min(2 * STREAM_CREDIT);
        self.last_finish = now;
    }

    /// Whether the worker in `seat` would only slow the leader down.
    #[inline]
    pub(super) fn is_crowded(&self, seat: usize, now: u64) -> bool {
        self.leader != seat
            && self.credit >= STREAM_CREDIT
            && now.saturating_sub(self.last_finish) < STALLED
    }

    #[inline]
    pub(super) fn has_tiny_tasks(&self) -> bool {
        self.credit > 0
    }

    /// Each refill takes the inbox's cache line from the submitter, so they are spaced out.
    #[inline]
    pub(super) fn pause_before_refill(&self, now: u64) -> Option<Duration> {
        (now < self.next_refill).then(|| Duration::from_nanos(self.next_refill - now))
    }
}

/// How long to spin for work, given how long the last wait for it took. A long spin pays only if
/// work tends to come within it.
#[inline]
pub(super) fn spin_after(idle: u64) -> Duration {
    if idle < 2 * nanos(LONG_SPIN) {
        LONG_SPIN
    } else {
        SPIN
    }
}

/// Tells a spinning worker to look again. It is only a hint, written under the inbox lock.
#[derive(Default)]
pub(super) struct Doorbell {
    rings: AtomicU64,
    /// Where the new task and its ticket are, so that the worker can fetch them and the lock at once.
    addresses: [AtomicU64; 2],
}

impl Doorbell {
    #[inline]
    pub(super) fn rings(&self) -> u64 {
        self.rings.load(Relaxed)
    }

    #[inline]
    pub(super) fn ring(&self, accepted: u64, addresses: [usize; 2]) {
        for (slot, address) in self.addresses.iter().zip(addresses) {
            slot.store(address as u64, Relaxed);
        }
        self.rings.store(accepted, Relaxed);
    }

    #[inline]
    pub(super) fn answer(&self) {
        let [entry, ticket] = self
            .addresses
            .each_ref()
            .map(|address| address.load(Relaxed) as usize);
        if entry != 0 {
            prefetch_for_write(entry);
        }
        if ticket != 0 {
            Ticket::prefetch(ticket);
        }
    }
}

impl Shared {
    /// Asks for the lines that a worker took last, so that they arrive together.
    #[inline]
    pub(super) fn prefetch_inbox(&self) {
        let inbox = std::ptr::from_ref(&self.inbox).addr();
        prefetch_for_write(inbox);
        prefetch_for_write(inbox + 64);
    }
}

impl Floor {
    /// A short queue is soon full, and a longer gap would only keep its submitters waiting.
    #[inline]
    pub(super) fn note_refill(&mut self, tasks: usize, now: u64) {
        let half_full = self.settings.queue_capacity as u64 / 2 * PER_PLACE;
        let gap = (tasks as u64 - 1) * REFILL_GAP_PER_TASK;
        self.pace.next_refill = now + gap.min(half_full).min(MAX_REFILL_GAP);
    }
}

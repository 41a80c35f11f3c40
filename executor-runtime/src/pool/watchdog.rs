//! The thread that enforces a pool's time-outs. It sleeps until something is due.

use super::entry::{Body, Entry};
use super::seats::Interruption;
use super::state::{Floor, Phase, Shared, State};
use super::ticket::run_limit;
use super::{NEVER, Outcome, nanos};
use crate::interrupt::Reason;
use crate::sync;
use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender, TrySendError};
use std::time::{Duration, Instant};

/// The cheap clock drifts, so a task is moved to the system's clock once it has run this long.
const ANCHOR_AFTER: Duration = Duration::from_secs(1);
/// How many tasks expire under one hold of the locks.
const EXPIRY_BATCH: usize = 1024;
/// How many batches may wait for the janitor, and how soon a busy one is tried again.
const JANITOR_BACKLOG: usize = 64;
const JANITOR_RETRY: Duration = Duration::from_millis(10);

impl Floor {
    /// Makes sure that the watchdog looks within `delay` of `now`.
    #[inline]
    pub(super) fn watch_within(&mut self, now: u64, delay: u64) {
        let due = now + delay.min(nanos(ANCHOR_AFTER));
        if due < self.watch_at {
            self.watch_at = due;
            // Rare enough to do under the lock: later tasks have later deadlines.
            if let Some(watchdog) = &self.watchdog {
                watchdog.unpark();
            }
        }
    }
}

pub(super) fn watch(shared: &Arc<Shared>) {
    let mut janitor = Janitor::default();
    let mut accepted_seen = 0;
    loop {
        let may_expire = janitor.hand_over(shared);
        let mut expired = Vec::new();
        let due = shared.transact(|state| {
            if state.floor.phase >= Phase::Tidying {
                return None;
            }
            let now = shared.clock.now();
            // A time that was asked for and has not come is kept, or every short task would ask anew.
            let asked = Some(state.floor.watch_at)
                .filter(|&at| at > now)
                .unwrap_or(NEVER);
            let running = state.check_running(now);
            let queued = match may_expire {
                true => state.check_queued(now, &mut expired, &mut accepted_seen),
                false => now + nanos(JANITOR_RETRY),
            };
            state.floor.watch_at = asked.min(running).min(queued);
            if state.grow_for_backlog() {
                state.floor.watch_at = now;
            }
            Some(state.floor.watch_at)
        });
        for Entry {
            id, ticket, body, ..
        } in expired
        {
            shared.resolve_unstarted(id, ticket, Outcome::QueueTimedOut);
            janitor.litter.push(body);
        }
        match due {
            None => break,
            Some(_) if may_expire && !janitor.litter.is_empty() => {}
            Some(NEVER) => sync::park(),
            Some(due) => {
                sync::park_timeout(Duration::from_nanos(due.saturating_sub(shared.clock.now())))
            }
        }
    }
    shared.drop_bodies(janitor.litter);
}

impl State<'_> {
    /// Interrupts and abandons what is due, and returns when the next thing will be.
    fn check_running(&mut self, now: u64) -> u64 {
        let (system_now, grace) = (Instant::now(), nanos(self.floor.settings.grace));
        let mut next = NEVER;
        for index in self.floor.seats.occupied(|_, _| true) {
            let seat = &mut self.floor.seats[index];
            let Some(running) = seat.running.as_ref().filter(|_| !seat.abandoned) else {
                continue;
            };
            let limit = run_limit(&running.ticket, self.floor.run_timeout);
            let left = match seat.interrupted {
                Some(Interruption { at, .. }) => grace.saturating_sub(now.saturating_sub(at)),
                None if limit == NEVER => continue,
                None => {
                    // A thousandth short, which exceeds the drift, so that no time-out fires early.
                    let age =
                        Duration::from_nanos(now.saturating_sub(running.started) / 1000 * 999);
                    let known = seat.anchor.filter(|&(id, _)| id == running.id);
                    let first_seen = (
                        running.id,
                        system_now.checked_sub(age).unwrap_or(system_now),
                    );
                    let (_, anchor) = *seat.anchor.insert(known.unwrap_or(first_seen));
                    limit.saturating_sub(nanos(system_now - anchor))
                }
            };
            match seat.interrupted {
                _ if left > 0 => next = next.min(now.saturating_add(left)),
                Some(Interruption { reason, .. }) => self.abandon_thread(index, reason),
                None => {
                    self.interrupt_seat(index, Reason::TimedOut);
                    next = next.min(now.saturating_add(grace));
                }
            }
        }
        next
    }

    /// Removes tasks that have waited too long, and returns when to look again.
    fn check_queued(&mut self, now: u64, expired: &mut Vec<Entry>, accepted_seen: &mut u64) -> u64 {
        while let Some((_, id)) = self
            .next_expiry()
            .filter(|&(due, _)| due <= now && expired.len() < EXPIRY_BATCH)
        {
            expired.extend(self.remove_queued(id, Outcome::QueueTimedOut));
        }
        // While tasks keep arriving they need not announce themselves; after a lull the first does.
        self.floor.queue_watched =
            std::mem::replace(accepted_seen, self.inbox.accepted) != self.inbox.accepted;
        let arrivals = if self.floor.queue_watched {
            now.saturating_add(self.floor.queue_timeout)
        } else {
            NEVER
        };
        self.next_expiry()
            .map_or(NEVER, |(due, _)| due)
            .min(arrivals)
    }
}

/// Drops expired closures on a thread of its own, so that a slow destructor delays no time-out.
#[derive(Default)]
struct Janitor {
    thread: Option<SyncSender<Vec<Body>>>,
    litter: Vec<Body>,
}

impl Janitor {
    /// Whether all litter is gone. While it is not, expired tasks stay in the bounded queue.
    fn hand_over(&mut self, shared: &Arc<Shared>) -> bool {
        if self.litter.is_empty() {
            return true;
        }
        if self.thread.is_none() {
            let (sender, batches) = mpsc::sync_channel(JANITOR_BACKLOG);
            let pool = shared.clone();
            let sweep = move || {
                batches
                    .into_iter()
                    .for_each(|batch| pool.drop_bodies(batch))
            };
            self.thread = sync::spawn(format!("janitor-{}", shared.name), None, sweep)
                .ok()
                .map(|_| sender);
        }
        if let Some(thread) = &self.thread
            && let Err(TrySendError::Full(batch) | TrySendError::Disconnected(batch)) =
                thread.try_send(std::mem::take(&mut self.litter))
        {
            self.litter = batch;
        }
        self.litter.is_empty()
    }
}

impl Shared {
    fn drop_bodies(&self, bodies: Vec<Body>) {
        for body in bodies {
            self.drop_body(body);
        }
    }
}

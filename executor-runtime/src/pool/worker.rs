//! A worker's life: run tasks while there are some, then search, sleep and at last leave.

use super::effects::Effect;
use super::entry::Output;
use super::extras::Key;
use super::run::{Finished, Started};
use super::state::{Floor, Phase, Shared, State};
use super::{SPIN, TaskId, nanos, pace};
use crate::interrupt::Signal;
use crate::sync::{self, MutexGuard};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// How long a pool is idle before it gives back the memory that a burst took.
const SHRINK_AFTER: Duration = Duration::from_secs(1);

/// The body of a worker thread. `first` is the task it was started for.
pub(super) fn work(shared: &Arc<Shared>, first: Option<TaskId>) {
    shared.run_hook("the worker-start hook", &shared.hooks.worker_start);
    let signal = fresh_signal(shared);
    let seat = shared.floor.lock().seats.add_worker(signal.clone());
    let mut worker = Worker {
        shared,
        seat,
        signal,
        first,
        spin: SPIN,
    };
    worker.serve();
    Signal::replace_current(None);
    shared.run_hook("the worker-end hook", &shared.hooks.worker_end);
    shared.transact(|state| state.floor.leaving -= 1);
}

impl Shared {
    /// Whether the worker in `seat` may choose its next task without a look at the inbox.
    #[inline]
    fn may_go_on(&self, floor: &Floor, seat: usize, now: u64) -> bool {
        floor.knows_next()
            && !floor.has_surplus()
            && !floor.pace.is_crowded(seat, now)
            && !self.has_urgent.load(Relaxed)
    }

    /// No sleeper is woken for the key's next task: this worker is about to look (rule 3).
    fn pass_key_on(&self, floor: &mut Floor, key: Key) {
        let limit = floor.fast_limit();
        floor.ranked.release_key(key);
        if floor.fast_limit() < limit {
            self.inbox.lock().fast_limit = floor.fast_limit();
        }
    }
}

fn fresh_signal(shared: &Shared) -> Arc<Signal> {
    let signal = Signal::new(shared.hook_threads.clone());
    Signal::replace_current(Some(signal.clone()));
    signal
}

struct Worker<'a> {
    shared: &'a Arc<Shared>,
    seat: usize,
    signal: Arc<Signal>,
    first: Option<TaskId>,
    /// How long to spin when the queue is next empty.
    spin: Duration,
}

/// What a worker was doing before it looked at the queue.
#[derive(Clone, Copy, PartialEq)]
enum Was {
    Working,
    /// It is counted in `Inbox::searching`.
    Spinning,
    /// It is in `Inbox::sleepers` or, if somebody took it out, counted in `Inbox::searching`.
    Sleeping,
}

enum Step {
    Run(Started),
    Spin { doorbell: u64 },
    Sleep(Option<Duration>),
    Leave,
}

impl<'a> Worker<'a> {
    fn serve(&mut self) -> Option<()> {
        let shared = self.shared;
        let mut floor = shared.floor.lock();
        // Empty again after each delivery.
        let mut output = Output::default();
        loop {
            let task = self.search(floor)?;
            shared.run(task, Some(self.seat), &self.signal, &mut output);
            floor = self.work_through_batch(&mut output)?;
        }
    }

    /// Finishes the task that has just run, and goes on while the floor lock alone yields another.
    /// Returns with that lock held, or `None` if this worker was replaced.
    fn work_through_batch(&mut self, output: &mut Output) -> Option<MutexGuard<'a, Floor>> {
        let shared = self.shared;
        loop {
            let mut now = shared.clock.now();
            let mut floor = shared.floor.lock();
            let finished = floor.finish(self.seat, output, now);
            if finished.was_abandoned() {
                shared.transact_from(floor, |state| {
                    state.retire_abandoned(self.seat, finished.key())
                });
                shared.deliver(finished, output);
                return None;
            }
            if let Some(key) = finished.key() {
                shared.pass_key_on(&mut floor, key);
            }
            shared.release(&mut floor);
            // In the common case, one task ends and the next starts under a single lock.
            let mut undelivered = None;
            if finished.is_routine(output)
                && !floor.owes_submitters()
                && shared.may_go_on(&floor, self.seat, now)
            {
                undelivered = finished.into_ticket();
            } else {
                floor = self.hand_over(floor, finished, output);
                if !floor.has_ready() {
                    return Some(floor);
                }
                now = shared.clock.now();
                if !shared.may_go_on(&floor, self.seat, now) {
                    return Some(floor);
                }
            }
            let task = floor.start_next(self.seat, now);
            drop(floor);
            if let Some(ticket) = undelivered {
                shared.resolve_handle(ticket, output);
            }
            shared.run(task, Some(self.seat), &self.signal, output);
        }
    }

    /// Passes on the finished task's result and place, with the floor unlocked meanwhile.
    fn hand_over(
        &mut self,
        mut floor: MutexGuard<'a, Floor>,
        finished: Finished,
        output: &mut Output,
    ) -> MutexGuard<'a, Floor> {
        let shared = self.shared;
        if finished.was_interrupted() {
            self.signal = fresh_signal(shared);
            floor.seats[self.seat].signal = self.signal.clone();
        }
        let submitter = floor
            .owes_submitters()
            .then(|| floor.submitters.pop())
            .flatten();
        drop(floor);
        shared.deliver(finished, output);
        if let Some(waker) = submitter {
            shared.carry_out(Effect::Wake(waker));
        }
        shared.floor.lock()
    }

    /// Finds the next task, sleeping if need be. `None` if this worker is to leave.
    fn search(&mut self, mut floor: MutexGuard<'a, Floor>) -> Option<Started> {
        let shared = self.shared;
        let mut was = Was::Working;
        let mut now = shared.clock.now();
        if !floor.has_ready()
            && let Some(pause) = floor.pace.pause_before_refill(now)
        {
            drop(floor);
            shared.clock.pause(pause);
            floor = shared.floor.lock();
            now = shared.clock.now();
        }
        let idle_since = now;
        loop {
            let idle = now.saturating_sub(idle_since);
            match shared.transact_from(floor, |state| self.next_step(state, was, now, idle)) {
                Step::Run(task) => {
                    self.spin = pace::spin_after(idle);
                    return Some(task);
                }
                Step::Leave => return None,
                Step::Spin { doorbell } => {
                    was = Was::Spinning;
                    if shared
                        .clock
                        .spin_until(self.spin, || shared.doorbell.rings() != doorbell)
                    {
                        shared.prefetch_inbox();
                        shared.doorbell.answer();
                    }
                }
                Step::Sleep(limit) => {
                    was = Was::Sleeping;
                    limit.map_or_else(sync::park, sync::park_timeout);
                }
            }
            now = shared.clock.now();
            floor = shared.floor.lock();
        }
    }

    #[inline]
    fn next_step(&mut self, state: &mut State<'_>, was: Was, now: u64, idle: u64) -> Step {
        let listed =
            |sleepers: &[(usize, _)]| sleepers.iter().position(|(seat, _)| *seat == self.seat);
        match was {
            Was::Working => {}
            Was::Spinning => state.inbox.searching -= 1,
            Was::Sleeping => match listed(&state.inbox.sleepers) {
                Some(index) => drop(state.inbox.sleepers.remove(index)),
                None => state.inbox.searching -= 1,
            },
        }
        if state.floor.pace.lookout == Some(self.seat) {
            state.floor.pace.lookout = None;
        }
        state.wake_submitters_for_room();
        if let Some(id) = self.first.take() {
            state.floor.reserved.retain(|&reserved| reserved != id);
            if let Some((entry, key)) = state.take_if(id, |_| true) {
                state.floor.pace.leader = self.seat;
                return Step::Run(state.floor.start(self.seat, entry, key, now));
            }
        }
        if state.floor.has_surplus() {
            return self.leave(state);
        }
        if !state.has_ready() {
            return self.rest(state, was, idle);
        }
        if state.floor.pace.is_crowded(self.seat, now) {
            state.inbox.sleepers.insert(0, (self.seat, sync::current()));
            let lookout = *state.floor.pace.lookout.get_or_insert(self.seat);
            return Step::Sleep(Some(if lookout == self.seat {
                pace::LOOKOUT_NAP
            } else {
                SHRINK_AFTER
            }));
        }
        state.refill(now);
        Step::Run(state.floor.start_next(self.seat, now))
    }

    /// There is nothing to run.
    #[inline]
    fn rest(&mut self, state: &mut State<'_>, was: Was, idle: u64) -> Step {
        let settings = &state.floor.settings;
        let is_spare = settings.core_timeout || state.floor.threads > settings.core_threads;
        let keep_alive = is_spare.then(|| nanos(settings.keep_alive));
        if state.floor.phase != Phase::Running || keep_alive.is_some_and(|limit| idle >= limit) {
            return self.leave(state);
        }
        if was == Was::Working && state.inbox.searching == 0 {
            state.inbox.searching = 1;
            return Step::Spin {
                doorbell: self.shared.doorbell.rings(),
            };
        }
        state.floor.pace.lookout = None;
        // The waiters that were woken may all have wanted a key that is in use.
        state.wake_submitters();
        if idle >= nanos(SHRINK_AFTER) {
            state.shrink_queue();
        }
        let oversized = state.is_queue_oversized();
        let limit = keep_alive
            .into_iter()
            .chain(oversized.then_some(nanos(SHRINK_AFTER)))
            .min();
        state.inbox.sleepers.push((self.seat, sync::current()));
        Step::Sleep(limit.map(|limit| Duration::from_nanos(limit.saturating_sub(idle))))
    }

    fn leave(&self, state: &mut State<'_>) -> Step {
        state.floor.threads -= 1;
        state.floor.leaving += 1;
        state.floor.seats.remove(self.seat);
        Step::Leave
    }
}

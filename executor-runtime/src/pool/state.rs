//! The pool's shared state and its two locks. `README.md` beside this file has the protocol.

use super::effects::Effect;
use super::extras::Order;
use super::hooks::Hooks;
use super::pace::{Doorbell, Pace};
use super::queue::{Fifo, Ranked};
use super::raw::Shelf;
use super::seats::Seats;
use super::ticket::Returns;
use super::troubles::{Trouble, Troubles};
use super::tunings::Tunings;
use super::waiters::Waiters;
use super::{NEVER, Rejection, Settings, TaskId, nanos};
use crate::interrupt::HookThreads;
use crate::sync::{AtomicBool, AtomicU64, Clock, Mutex, MutexGuard, Thread};
use crossbeam_utils::CachePadded;
use smol_str::SmolStr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};

pub(super) struct Shared {
    /// Every refusal carries a copy, which for a short name needs no shared count.
    pub(super) name: SmolStr,
    pub(super) hooks: Hooks,
    pub(super) clock: &'static Clock,
    pub(super) inbox: CachePadded<Mutex<Inbox>>,
    pub(super) floor: CachePadded<Mutex<Floor>>,
    /// How many accepted tasks no longer need a thread or a place in the queue. Written under the
    /// floor lock, and read without it by submitters, for whom an old value is merely cautious.
    pub(super) released: CachePadded<AtomicU64>,
    pub(super) doorbell: CachePadded<Doorbell>,
    /// Whether an unsorted task may have to start before those on the floor. Written under the inbox lock.
    pub(super) has_urgent: AtomicBool,
    pub(super) returns: Returns,
    pub(super) tuning: Mutex<()>,
    pub(super) hook_panics: AtomicU64,
    pub(super) hook_threads: Arc<HookThreads>,
}

/// What a submitter needs for a plain task when there is room.
#[derive(Default)]
pub(super) struct Inbox {
    pub(super) arrivals: Fifo,
    /// How many tasks were ever accepted, and so the latest id.
    pub(super) accepted: u64,
    /// `Shared::released` when a submitter last looked.
    pub(super) released_seen: u64,
    /// With fewer unreleased tasks than this, a plain one is accepted without the floor lock.
    pub(super) fast_limit: u64,
    /// Whether the pool is full once `fast_limit` is reached, as no thread can be added.
    pub(super) limit_is_final: bool,
    /// A copy of [`Pace::has_tiny_tasks`].
    pub(super) has_tiny_tasks: bool,
    /// Workers that are awake and will look at the queue again before they sleep.
    pub(super) searching: usize,
    /// A copy of whether `Pace::lookout` is set.
    pub(super) has_lookout: bool,
    /// Whether `Annex::unsorted` has any tasks.
    pub(super) has_unsorted: bool,
    /// Parked workers by seat. The last to park is woken first, so that spare ones time out.
    pub(super) sleepers: Vec<(usize, Thread)>,
    pub(super) annex: Box<Annex>,
}

/// The part of the inbox that a small plain task does not need, kept off its cache lines.
#[derive(Default)]
pub(super) struct Annex {
    pub(super) shelf: Shelf,
    /// Ranked tasks that the next `transact` will move to `Floor::ranked`.
    pub(super) unsorted: Fifo<Order>,
    /// Copies of two settings.
    pub(super) capacity: u64,
    pub(super) rejection: Rejection,
    /// How many submissions were refused, and what alert rules are told of them.
    pub(super) refused: u64,
    pub(super) refusals: Trouble,
}

/// What a worker needs to finish one task and start the next, and everything that changes rarely.
pub(super) struct Floor {
    pub(super) batch: Fifo,
    pub(super) pace: Pace,
    pub(super) ranked: Ranked,
    /// Empty, except while it stands in for `Annex::unsorted` during a sort.
    pub(super) sorting: Fifo<Order>,
    /// No plain task in the inbox is older than this.
    pub(super) horizon: TaskId,
    pub(super) seats: Seats,
    /// Submitters that wait for room.
    pub(super) submitters: Waiters,
    pub(super) settings: Settings,
    /// The two time-outs of `settings` in nanoseconds.
    pub(super) run_timeout: u64,
    pub(super) queue_timeout: u64,
    pub(super) phase: Phase,
    /// Workers that take tasks, from the moment they are spawned.
    pub(super) threads: usize,
    pub(super) largest: usize,
    /// Workers still inside a task that was given up on. They are not in `threads`.
    pub(super) abandoned: usize,
    /// Workers that have left `threads` and are running their end hook.
    pub(super) leaving: usize,
    /// The tasks that starting workers were spawned for.
    pub(super) reserved: Vec<TaskId>,
    /// Threads to start for the backlog although the growth order would not.
    pub(super) owed: usize,
    pub(super) spawned: u64,
    pub(super) spawn_failures: u64,
    /// After the system refused a thread, the time before which it is not asked again.
    pub(super) spawn_paused_until: u64,
    pub(super) caller_runs: u64,
    pub(super) troubles: Box<Troubles>,
    pub(super) tunings: Box<Tunings>,
    pub(super) watchdog: Option<Thread>,
    /// When the watchdog will next look.
    pub(super) watch_at: u64,
    /// Whether it will look before a plain task that arrives now can time out in the queue.
    pub(super) queue_watched: bool,
    pub(super) awaiting_termination: Waiters,
}

/// Phases only advance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    Running,
    /// Finishing what was accepted. Only the pool's own tasks may submit.
    Draining,
    Stopping,
    /// The terminated hook is running.
    Tidying,
    Terminated,
}

/// Both locks, held.
pub(super) struct State<'a> {
    pub(super) shared: &'a Arc<Shared>,
    pub(super) floor: &'a mut Floor,
    pub(super) inbox: &'a mut Inbox,
    /// What to do once the locks are released.
    pub(super) effects: &'a mut Vec<Effect>,
}

impl Shared {
    pub(super) fn new(name: String, settings: Settings, hooks: Hooks) -> Self {
        let mut floor = Floor {
            batch: Fifo::default(),
            pace: Pace::default(),
            ranked: Ranked::new(NEVER),
            sorting: Fifo::default(),
            horizon: TaskId(0),
            seats: Seats::default(),
            submitters: Waiters::default(),
            settings: Settings::default(),
            run_timeout: NEVER,
            queue_timeout: NEVER,
            phase: Phase::Running,
            threads: 0,
            largest: 0,
            abandoned: 0,
            leaving: 0,
            reserved: Vec::new(),
            owed: 0,
            spawned: 0,
            spawn_failures: 0,
            spawn_paused_until: 0,
            caller_runs: 0,
            troubles: Box::default(),
            tunings: Box::default(),
            watchdog: None,
            watch_at: NEVER,
            queue_watched: false,
            awaiting_termination: Waiters::default(),
        };
        let mut inbox = Inbox::default();
        inbox.annex.copy_settings(&settings);
        floor.set_settings(settings);
        Self {
            name: name.into(),
            hooks,
            clock: Clock::get(),
            inbox: CachePadded::new(Mutex::new(inbox)),
            floor: CachePadded::new(Mutex::new(floor)),
            released: CachePadded::default(),
            doorbell: CachePadded::default(),
            has_urgent: AtomicBool::default(),
            returns: Returns::default(),
            tuning: Mutex::new(()),
            hook_panics: AtomicU64::new(0),
            hook_threads: Arc::default(),
        }
    }

    /// Runs `change` under both locks, restores the invariants, then carries out its effects.
    #[inline]
    pub(super) fn transact<T>(self: &Arc<Self>, change: impl FnOnce(&mut State<'_>) -> T) -> T {
        self.transact_from(self.floor.lock(), change)
    }

    /// [`Self::transact`] for a caller that already holds the floor lock.
    #[inline]
    pub(super) fn transact_from<T>(
        self: &Arc<Self>,
        mut floor: MutexGuard<'_, Floor>,
        change: impl FnOnce(&mut State<'_>) -> T,
    ) -> T {
        let mut effects = Vec::new();
        let mut inbox = self.inbox.lock();
        if inbox.has_unsorted {
            inbox = self.sort(&mut floor, inbox);
        }
        let mut state = State {
            shared: self,
            floor: &mut floor,
            inbox: &mut inbox,
            effects: &mut effects,
        };
        let result = change(&mut state);
        state.settle();
        drop(inbox);
        drop(floor);
        for effect in effects {
            self.carry_out(effect);
        }
        result
    }

    /// Frees one task's claim on a thread or a place in the queue. Borrowing the floor shows that
    /// the caller is the only writer.
    #[inline]
    pub(super) fn release(&self, _floor: &mut Floor) {
        // Pairs with the submitter's load, so that whoever has seen a result also sees the room.
        self.released
            .store(self.released.load(Relaxed) + 1, Release);
    }

    /// Makes sure that some worker will look at the queue. The caller unparks the thread returned.
    #[inline]
    #[must_use]
    pub(super) fn summon_worker(&self, inbox: &mut Inbox) -> Option<Thread> {
        if inbox.searching > 0 {
            self.doorbell
                .ring(inbox.accepted, inbox.arrivals.last_addresses());
            return None;
        }
        if inbox.has_lookout {
            return None;
        }
        let (_, thread) = inbox.sleepers.pop()?;
        inbox.searching += 1;
        Some(thread)
    }
}

impl Annex {
    pub(super) fn copy_settings(&mut self, settings: &Settings) {
        (self.capacity, self.rejection) = (settings.queue_capacity as u64, settings.rejection);
    }
}

impl Floor {
    pub(super) fn set_settings(&mut self, settings: Settings) {
        self.run_timeout = settings.run_timeout.map_or(NEVER, nanos);
        self.queue_timeout = settings.queue_timeout.map_or(NEVER, nanos);
        self.ranked.set_queue_timeout(self.queue_timeout);
        self.settings = settings;
    }
}

impl State<'_> {
    /// Accepted tasks that are on a worker or want one.
    #[inline]
    pub(super) fn load(&self) -> usize {
        let unreleased = self.inbox.accepted - self.shared.released.load(Relaxed);
        unreleased as usize - self.floor.ranked.held()
    }

    /// Workers that have a task or are about to take one.
    pub(super) fn active(&self) -> usize {
        self.load().min(self.floor.threads)
    }

    /// Tasks that no free worker is about to take. This is what the capacity bounds.
    pub(super) fn depth(&self) -> usize {
        self.load().saturating_sub(self.floor.threads) + self.floor.ranked.held()
    }

    /// Frees a queued task's place and lets one waiting submitter try for it.
    pub(super) fn release(&mut self) {
        self.shared.release(self.floor);
        self.wake_submitter();
    }

    /// Restores rules 3 and 4 of the protocol after any change.
    #[inline]
    fn settle(&mut self) {
        self.inbox.has_lookout = self.floor.pace.lookout.is_some();
        if self.has_ready() {
            self.effects
                .extend(self.shared.summon_worker(self.inbox).map(Effect::Unpark));
        }
        self.inbox.fast_limit = self.floor.fast_limit();
        self.inbox.limit_is_final = self.inbox.fast_limit > 0 && self.floor.is_limit_final();
        self.inbox.has_tiny_tasks = self.floor.pace.has_tiny_tasks();
        if self.floor.phase != Phase::Running {
            self.terminate_if_done();
        }
    }
}

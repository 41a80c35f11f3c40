//! How many workers a pool has: growth, prestarting and tuning.

use super::effects::Effect;
use super::state::{Floor, Phase, Shared, State};
use super::{Growth, Settings, SettingsError, TaskId, nanos, watchdog, worker};
use crate::sync;
use std::io;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

/// How long the pool makes do with the workers it has after the system refused one.
const SPAWN_PAUSE: Duration = Duration::from_millis(250);

impl Floor {
    /// The maximum, less the abandoned workers that are not replaced.
    #[inline]
    pub(super) fn thread_limit(&self) -> usize {
        let unreplaced = self.abandoned.saturating_sub(self.settings.max_abandoned);
        self.settings.max_threads.saturating_sub(unreplaced)
    }

    #[inline]
    pub(super) fn has_surplus(&self) -> bool {
        self.threads > self.thread_limit()
    }

    /// Whether Java's order would start a thread whatever the queue holds.
    #[inline]
    pub(super) fn is_below_core(&self) -> bool {
        self.threads < self.settings.core_threads.max(1)
    }
}

impl State<'_> {
    /// Starts a worker, which tries `first` before any other task. A failure is counted and logged,
    /// and the watchdog tries again if there is still a backlog.
    pub(super) fn start_worker(&mut self, first: Option<TaskId>) -> bool {
        let now = self.shared.clock.now();
        let paused = now < self.floor.spawn_paused_until;
        if paused && self.floor.threads > 0 {
            self.floor.watch_within(now, nanos(SPAWN_PAUSE));
            return false;
        }
        if let Err(error) = self.spawn(first) {
            self.floor.spawn_failures += 1;
            if !paused {
                self.floor.spawn_paused_until = now + nanos(SPAWN_PAUSE);
                self.effects.push(Effect::ReportSpawnFailure(error));
            }
            self.floor.watch_within(now, nanos(SPAWN_PAUSE));
            return false;
        }
        self.floor.reserved.extend(first);
        self.floor.spawned += 1;
        self.floor.threads += 1;
        self.floor.largest = self.floor.largest.max(self.floor.threads);
        true
    }

    fn spawn(&mut self, first: Option<TaskId>) -> io::Result<()> {
        // The watchdog comes first: when hung tasks have used up the threads, it is too late.
        if self.floor.watchdog.is_none() {
            let shared = self.shared.clone();
            let name = format!("watchdog-{}", shared.name);
            self.floor.watchdog = Some(sync::spawn(name, None, move || watchdog::watch(&shared))?);
        }
        let (shared, settings) = (self.shared.clone(), &self.floor.settings);
        let prefix = settings.thread_name.as_deref().unwrap_or(&shared.name);
        let name = format!("{prefix}-{}", self.floor.spawned + 1);
        sync::spawn(name, settings.stack_size, move || {
            worker::work(&shared, first)
        })
        .map(drop)
    }

    /// Starts one worker if tasks that were already accepted should have it.
    pub(super) fn grow_for_backlog(&mut self) -> bool {
        let floor = &*self.floor;
        if self.load() <= floor.threads || floor.threads >= floor.thread_limit() {
            self.floor.owed = 0;
            return false;
        }
        let wanted = floor.settings.growth == Growth::ThreadsFirst
            || floor.owed > 0
            || floor.is_below_core();
        let started = wanted && self.start_worker(None);
        if started {
            self.floor.owed = self.floor.owed.saturating_sub(1);
            self.wake_submitter();
        }
        started
    }

    /// Has every thread that waits on this pool think again.
    pub(super) fn wake_everyone(&mut self) {
        let sleepers = self.inbox.sleepers.iter().map(|(_, thread)| thread);
        self.effects.extend(
            sleepers
                .chain(&self.floor.watchdog)
                .cloned()
                .map(Effect::Unpark),
        );
        self.wake_submitters();
    }

    fn apply(&mut self, settings: Settings) {
        let old = &self.floor.settings;
        let more_core = settings.core_threads.saturating_sub(old.core_threads);
        self.floor.owed += settings
            .max_threads
            .saturating_sub(old.max_threads)
            .max(more_core);
        self.floor.spawn_paused_until = 0;
        self.inbox.annex.copy_settings(&settings);
        self.floor.set_settings(settings);
        self.wake_everyone();
    }
}

impl Shared {
    /// Takes the locks once per thread, so that running tasks are not held up for all of them.
    pub(super) fn staff_backlog(self: &Arc<Self>) {
        while self.transact(|state| state.grow_for_backlog()) {}
    }

    pub(super) fn prestart_one(self: &Arc<Self>) -> bool {
        self.transact(|state| {
            let floor = &*state.floor;
            let wanted = floor.settings.core_threads.min(floor.thread_limit());
            floor.phase == Phase::Running && floor.threads < wanted && state.start_worker(None)
        })
    }

    pub(super) fn settings(&self) -> Settings {
        self.floor.lock().settings.clone()
    }

    /// `tuning` keeps two changes from overwriting each other; `change` runs under no other lock.
    pub(super) fn tune(
        self: &Arc<Self>,
        change: impl FnOnce(&mut Settings),
        caller: Option<&'static Location<'static>>,
    ) -> Result<Settings, SettingsError> {
        let tuning = self.tuning.lock();
        let old = self.settings();
        let mut settings = old.clone();
        change(&mut settings);
        settings.validate()?;
        self.transact(|state| {
            if let Some(line) = caller {
                state.floor.tunings.note(line, old, &settings);
            }
            state.apply(settings.clone());
        });
        drop(tuning);
        self.staff_backlog();
        Ok(settings)
    }
}

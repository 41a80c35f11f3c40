//! The sub-tasks of one parent. They share one observer, so a sub-task needs no allocation of ours.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::thread;

use tracing::Level;

use super::SubtaskError;
use super::live::LiveRun;
use super::tree::Shortfall;
use crate::interrupt::{self, Listening, Reason};
use crate::pool::{Observer, Outcome, SharedOptions, TaskError, TaskId};

/// How many sub-tasks share one copy of a branch. With a single copy, the spawner and the workers would
/// fight over its reference count.
const SUBTASKS_PER_COPY: u32 = 32;

#[derive(Clone)]
pub(super) struct Branch {
    pub(super) run: Arc<LiveRun>,
    /// The sub-tasks above it that were running when it was made. A list rather than a link, so that a long
    /// chain of sub-tasks keeps nothing of those that have ended.
    ancestors: Vec<Arc<Ancestor>>,
}

#[derive(Default)]
struct Ancestor {
    interrupted: OnceLock<Reason>,
    /// Only lets later branches leave it out.
    ended: AtomicBool,
}

/// What one task needs to spawn into its branch.
pub(super) struct Spawner {
    pub(super) branch: Arc<Branch>,
    options: Option<SharedOptions>,
    uses: u32,
}

impl Spawner {
    /// For the handler's own sub-tasks.
    pub(super) fn root(run: &Arc<LiveRun>) -> Self {
        let branch = Branch {
            run: Arc::clone(run),
            ancestors: Vec::new(),
        };
        Self::new(branch)
    }

    fn new(branch: Branch) -> Self {
        Self {
            branch: Arc::new(branch),
            options: None,
            uses: 0,
        }
    }

    /// The branch and the options of the next sub-task.
    #[inline]
    pub(super) fn next(&mut self) -> (Arc<Branch>, SharedOptions) {
        if self.uses == SUBTASKS_PER_COPY {
            self.branch = Arc::new(Branch::clone(&self.branch));
            (self.options, self.uses) = (None, 0);
        }
        self.uses += 1;
        let branch = &self.branch;
        let options = (self.options)
            .get_or_insert_with(|| SharedOptions::new(branch.run.label(), branch.clone()));
        (Arc::clone(branch), options.clone())
    }
}

/// A running sub-task's tie to its own sub-tasks: an interrupt of it reaches them and all below them.
pub(super) struct Offspring {
    pub(super) spawner: Spawner,
    parent: Arc<Ancestor>,
    _relay: Listening,
}

impl Drop for Offspring {
    fn drop(&mut self) {
        self.parent.ended.store(true, Relaxed);
    }
}

impl Branch {
    /// Begins a branch below the current task, which is a member of this one.
    pub(super) fn offspring(&self) -> Offspring {
        let parent = Arc::<Ancestor>::default();
        let matters = |above: &&Arc<Ancestor>| {
            !above.ended.load(Relaxed) || above.interrupted.get().is_some()
        };
        let branch = Self {
            run: Arc::clone(&self.run),
            ancestors: self
                .ancestors
                .iter()
                .filter(matters)
                .chain([&parent])
                .cloned()
                .collect(),
        };
        let (run, interrupted) = (Arc::clone(&self.run), Arc::clone(&parent));
        let relay = interrupt::relay(move |reason| {
            let _ = interrupted.interrupted.set(reason);
            // A halted tree is being stopped as a whole.
            if run.tree.halted().is_none() {
                run.stop_subtasks();
            }
        });
        Offspring {
            spawner: Spawner::new(branch),
            parent,
            _relay: relay,
        }
    }

    /// Why a sub-task above it was interrupted, if one was.
    #[inline]
    pub(super) fn cut_off(&self) -> Option<Reason> {
        self.ancestors
            .iter()
            .find_map(|above| above.interrupted.get().copied())
    }

    /// Whether this outcome only follows from an ancestor's, which answers for both.
    pub(super) fn is_inherited(&self, outcome: Outcome) -> bool {
        self.cut_off().map(Outcome::from) == Some(outcome)
    }

    #[cold]
    pub(super) fn fall_short(&self, shortfall: Shortfall) {
        let run = &self.run;
        if let (Shortfall::Failed(error), None) = (&shortfall, run.tree.halted()) {
            run.record(Level::ERROR, format!("a sub-task failed: {error}"));
        }
        if run.tree.record(shortfall) {
            run.tree.halt(Reason::Cancelled);
            run.stop_subtasks();
        }
    }

    #[inline]
    pub(super) fn count_end(&self) {
        let run = &self.run;
        if run.tree.end() {
            run.wake_handler();
            // The handler's own outcome may be in already, if it was interrupted.
            if run.tree.halted().is_some() {
                run.advance();
            }
        }
    }
}

impl Observer for Branch {
    fn ended(&self, _: TaskId, error: Option<&TaskError>) {
        if let Some(error) = error {
            self.run.note_ending(error);
            if !self.is_inherited(error.outcome()) {
                self.fall_short(SubtaskError::of(error).shortfall());
            }
        }
        self.count_end();
    }

    fn released(&self, _: TaskId) {
        self.run.abandoned_code_returned();
    }

    #[inline]
    fn halted(&self) -> Option<Reason> {
        self.run.tree.halted().or_else(|| self.cut_off())
    }
}

impl LiveRun {
    /// Interrupts the sub-tasks of every halted branch. It runs the destructors of queued ones.
    pub(super) fn interrupt_subtasks(&self) {
        for index in self.tree.used_pools() {
            self.core.catalog.pools[index].interrupt_halted(self.id);
        }
    }

    /// [`Self::interrupt_subtasks`] on a thread of its own, as the caller may be a watchdog or the supervisor.
    pub(super) fn stop_subtasks(self: &Arc<Self>) {
        let (progress, run) = (self.tree.progress(), Arc::clone(self));
        let builder = || thread::Builder::new().name("executor-stop".into());
        if progress.done < progress.total
            && builder().spawn(move || run.interrupt_subtasks()).is_err()
        {
            self.interrupt_subtasks();
        }
    }
}

//! The user's hooks, and the guard under which all user code but a task's body runs.

use super::outcome::panic_message;
use super::state::Shared;
use super::{Outcome, TaskId};
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;

type Hook = Box<dyn Fn() + Send + Sync>;
type BeforeTask = Box<dyn Fn(&TaskMeta<'_>) + Send + Sync>;
pub(super) type AfterTask = Box<dyn Fn(&TaskMeta<'_>, Outcome) + Send + Sync>;

#[derive(Default)]
pub(super) struct Hooks {
    pub(super) worker_start: Option<Hook>,
    pub(super) worker_end: Option<Hook>,
    pub(super) before_task: Option<BeforeTask>,
    pub(super) after_task: Option<AfterTask>,
    pub(super) terminated: Option<Hook>,
}

impl Hooks {
    #[inline]
    pub(super) fn has_task_hooks(&self) -> bool {
        self.before_task.is_some() || self.after_task.is_some()
    }
}

/// What the task hooks are told about a task.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TaskMeta<'a> {
    /// The task's id.
    pub id: TaskId,
    /// Its name, if it was given one.
    pub name: Option<&'a str>,
    /// The source line that submitted it.
    pub origin: &'static Location<'static>,
}

impl Shared {
    pub(super) fn run_hook(&self, what: &'static str, hook: &Option<Hook>) {
        if let Some(hook) = hook {
            self.contain(what, hook);
        }
    }

    /// Runs a hook, a destructor or anything that may call one; a panic is counted and logged.
    #[inline]
    pub(super) fn contain(&self, what: &'static str, user_code: impl FnOnce()) {
        if let Err(payload) = catch_unwind(AssertUnwindSafe(user_code)) {
            self.report_panic(what, payload);
        }
    }

    #[cold]
    fn report_panic(&self, what: &'static str, payload: Box<dyn std::any::Any + Send>) {
        self.hook_panics.fetch_add(1, Relaxed);
        let report = move || tracing::error!(pool = %self.name, panic = panic_message(&*payload), "{what} panicked");
        // The subscriber or the payload's destructor may panic in turn. Leaking ends the chain.
        if let Err(second) = catch_unwind(AssertUnwindSafe(report)) {
            std::mem::forget(second);
        }
    }
}

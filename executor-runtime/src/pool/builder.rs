//! Building a pool.

use super::hooks::{Hooks, TaskMeta};
use super::settings::validate_name;
use super::state::Shared;
use super::{Growth, Outcome, Pool, Rejection, Settings, SettingsError};
use std::fmt;
use std::time::Duration;

/// Builds a [`Pool`]. [`Settings`] describes each setting and gives its default.
#[must_use]
pub struct PoolBuilder {
    name: String,
    settings: Settings,
    core_threads: Option<usize>,
    max_threads: Option<usize>,
    hooks: Hooks,
}

impl PoolBuilder {
    pub(super) fn new(name: String) -> Self {
        Self {
            name,
            settings: Settings::default(),
            core_threads: None,
            max_threads: None,
            hooks: Hooks::default(),
        }
    }

    /// Replaces every setting.
    pub fn settings(mut self, settings: Settings) -> Self {
        self.core_threads = Some(settings.core_threads);
        self.max_threads = Some(settings.max_threads);
        self.settings = settings;
        self
    }

    /// Sets [`Settings::core_threads`]. The default maximum rises to it if need be.
    pub fn core_threads(mut self, count: usize) -> Self {
        self.core_threads = Some(count);
        self
    }

    /// Sets [`Settings::max_threads`]. The default core falls to it if need be.
    pub fn max_threads(mut self, count: usize) -> Self {
        self.max_threads = Some(count);
        self
    }

    /// Sets [`Settings::queue_capacity`].
    pub fn queue_capacity(mut self, tasks: usize) -> Self {
        self.settings.queue_capacity = tasks;
        self
    }

    /// Sets [`Settings::keep_alive`].
    pub fn keep_alive(mut self, idle: Duration) -> Self {
        self.settings.keep_alive = idle;
        self
    }

    /// Sets [`Settings::core_timeout`].
    pub fn core_timeout(mut self, allowed: bool) -> Self {
        self.settings.core_timeout = allowed;
        self
    }

    /// Sets [`Settings::growth`].
    pub fn growth(mut self, order: Growth) -> Self {
        self.settings.growth = order;
        self
    }

    /// Sets [`Settings::rejection`].
    pub fn rejection(mut self, policy: Rejection) -> Self {
        self.settings.rejection = policy;
        self
    }

    /// Sets [`Settings::run_timeout`].
    pub fn run_timeout(mut self, limit: Duration) -> Self {
        self.settings.run_timeout = Some(limit);
        self
    }

    /// Sets [`Settings::queue_timeout`].
    pub fn queue_timeout(mut self, limit: Duration) -> Self {
        self.settings.queue_timeout = Some(limit);
        self
    }

    /// Sets [`Settings::grace`].
    pub fn grace(mut self, period: Duration) -> Self {
        self.settings.grace = period;
        self
    }

    /// Sets [`Settings::max_abandoned`].
    pub fn max_abandoned(mut self, threads: usize) -> Self {
        self.settings.max_abandoned = threads;
        self
    }

    /// Sets [`Settings::stack_size`].
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.settings.stack_size = Some(bytes);
        self
    }

    /// Sets [`Settings::thread_name`].
    pub fn thread_name(mut self, prefix: impl Into<String>) -> Self {
        self.settings.thread_name = Some(prefix.into());
        self
    }

    /// Runs `hook` on each worker before its first task.
    pub fn on_worker_start(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.hooks.worker_start = Some(Box::new(hook));
        self
    }

    /// Runs `hook` on each worker after its last task.
    pub fn on_worker_end(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.hooks.worker_end = Some(Box::new(hook));
        self
    }

    /// Runs `hook` before each task, on its thread and within its time-out. If the hook panics,
    /// the task and the after hook are skipped and the outcome is [`Outcome::Panicked`].
    pub fn before_task(mut self, hook: impl Fn(&TaskMeta<'_>) + Send + Sync + 'static) -> Self {
        self.hooks.before_task = Some(Box::new(hook));
        self
    }

    /// Runs `hook` after each task that ran, on its thread and within its time-out.
    pub fn after_task(
        mut self,
        hook: impl Fn(&TaskMeta<'_>, Outcome) + Send + Sync + 'static,
    ) -> Self {
        self.hooks.after_task = Some(Box::new(hook));
        self
    }

    /// Runs `hook` once after a shutdown: when the last worker has ended, and before
    /// [`Pool::await_termination`] returns.
    pub fn on_terminated(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.hooks.terminated = Some(Box::new(hook));
        self
    }

    /// Checks the settings and makes the pool. It has no threads until it is given a task or
    /// [prestarted](Pool::prestart).
    pub fn build(mut self) -> Result<Pool, SettingsError> {
        validate_name("name", &self.name)?;
        self.settings
            .set_threads(self.core_threads, self.max_threads);
        self.settings.validate()?;
        Ok(Pool::new(Shared::new(self.name, self.settings, self.hooks)))
    }
}

impl fmt::Debug for PoolBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PoolBuilder")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}

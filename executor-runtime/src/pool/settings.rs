//! What can be set on a pool, and which combinations are valid.

use std::time::Duration;

/// The most threads a pool may have, and the most it may abandon.
pub const MAX_THREADS: usize = 32_768;

/// The longest queue a pool may have.
pub const MAX_QUEUE_CAPACITY: usize = 1_000_000_000;

const MAX_NAME_BYTES: usize = 128;
const MIN_STACK_BYTES: usize = 64 * 1024;

/// A pool's settings. Every one can be changed while it runs, with [`Pool::tune`](super::Pool::tune).
///
/// The defaults do not depend on the number of CPUs: threads that wait for I/O are as useful under
/// a half-CPU limit as on a large machine.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// Threads that stay when there is nothing to do. Default 4.
    pub core_threads: usize,
    /// The most threads that take tasks. Default 64.
    pub max_threads: usize,
    /// How many tasks may wait; 0 hands each straight to a thread. Default 10,000.
    pub queue_capacity: usize,
    /// How long a thread beyond the core stays idle before it ends. Default 60 s.
    pub keep_alive: Duration,
    /// Whether core threads end after `keep_alive` too. Default `false`.
    pub core_timeout: bool,
    /// Whether a task gets a new thread or a place in the queue first.
    pub growth: Growth,
    /// What happens to a task when threads and queue are both full.
    pub rejection: Rejection,
    /// How long a task may run before it is interrupted. A change applies to running tasks too.
    pub run_timeout: Option<Duration>,
    /// How long a task may wait before it is dropped. A change applies to waiting tasks too.
    pub queue_timeout: Option<Duration>,
    /// How long an interrupted task may go on before its thread is abandoned. Default 5 s.
    pub grace: Duration,
    /// How many abandoned threads are replaced. Further ones count against `max_threads` until
    /// their tasks return. Default 64.
    pub max_abandoned: usize,
    /// The stack size of new threads in bytes. Default: the standard library's.
    pub stack_size: Option<usize>,
    /// The prefix of new threads' names, which end in a number. Default: the pool's name.
    pub thread_name: Option<String>,
}

/// The order in which a pool looks for a place for a task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Growth {
    /// An idle thread, then a new one up to `max_threads`, then the queue.
    #[default]
    ThreadsFirst,
    /// Java's order: a new thread up to `core_threads`, then the queue, then a new thread up to
    /// `max_threads`.
    QueueFirst,
}

/// What a full pool does with one more task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rejection {
    /// Gives the closure back in an error.
    #[default]
    Refuse,
    /// Runs it on the submitting thread. A task whose key is in use is refused, to keep the order.
    CallerRuns,
    /// Drops the oldest waiting task of the lowest priority to make room. It refuses when nothing
    /// waits, or everything that does is more urgent than the new task.
    EvictOldest,
    /// Blocks the submitter for up to this long, then refuses. [`Duration::MAX`] sets no limit; a
    /// task that would wait like that for its own pool runs the new task itself.
    Wait(Duration),
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            core_threads: 4,
            max_threads: 64,
            queue_capacity: 10_000,
            keep_alive: Duration::from_secs(60),
            core_timeout: false,
            growth: Growth::default(),
            rejection: Rejection::default(),
            run_timeout: None,
            queue_timeout: None,
            grace: Duration::from_secs(5),
            max_abandoned: 64,
            stack_size: None,
            thread_name: None,
        }
    }
}

impl Settings {
    /// Sets the thread counts that are given. When only one is, the other moves as far as it must
    /// to stay valid, so that `max_threads = 2` alone does not clash with the default core.
    pub fn set_threads(&mut self, core: Option<usize>, max: Option<usize>) {
        self.core_threads = core.unwrap_or(self.core_threads.min(max.unwrap_or(usize::MAX)));
        self.max_threads = max.unwrap_or(self.max_threads.max(self.core_threads));
    }

    /// Checks the settings as a whole, as building and tuning do.
    pub fn validate(&self) -> Result<(), SettingsError> {
        let refuse = |field, problem: String| Err(SettingsError { field, problem });
        let (core, max) = (self.core_threads, self.max_threads);
        for (field, value, least, most) in [
            ("core_threads", core, 0, MAX_THREADS),
            ("max_threads", max, 1, MAX_THREADS),
            ("queue_capacity", self.queue_capacity, 0, MAX_QUEUE_CAPACITY),
            ("max_abandoned", self.max_abandoned, 0, MAX_THREADS),
        ] {
            if !(least..=most).contains(&value) {
                return refuse(field, format!("is {value}; use {least} to {most}"));
            }
        }
        if core > max {
            let remedy = "lower it or raise max_threads in the same change";
            return refuse(
                "core_threads",
                format!("is {core}, above max_threads ({max}); {remedy}"),
            );
        }
        if self.core_timeout && self.keep_alive.is_zero() {
            let problem = "is 0 while core_timeout is on, so every task would need a new thread";
            return refuse(
                "keep_alive",
                format!("{problem}; raise it or turn core_timeout off"),
            );
        }
        for (field, limit) in [
            ("run_timeout", self.run_timeout),
            ("queue_timeout", self.queue_timeout),
        ] {
            if limit == Some(Duration::ZERO) {
                return refuse(
                    field,
                    "is 0, which every task would exceed; unset it for no limit".into(),
                );
            }
        }
        if let Some(bytes) = self.stack_size.filter(|&bytes| bytes < MIN_STACK_BYTES) {
            return refuse(
                "stack_size",
                format!("is {bytes} bytes; use at least {MIN_STACK_BYTES}"),
            );
        }
        match &self.thread_name {
            Some(prefix) => validate_name("thread_name", prefix),
            None => Ok(()),
        }
    }
}

pub(super) fn validate_name(field: &'static str, name: &str) -> Result<(), SettingsError> {
    let problem = if name.is_empty() || name.len() > MAX_NAME_BYTES {
        format!("is {} bytes long; use 1 to {MAX_NAME_BYTES}", name.len())
    } else if name.contains(char::is_control) {
        format!("is {name:?}; remove the control character")
    } else {
        return Ok(());
    };
    Err(SettingsError { field, problem })
}

/// A setting that a pool cannot take. Nothing was changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field} {problem}")]
pub struct SettingsError {
    field: &'static str,
    problem: String,
}

impl SettingsError {
    /// The setting at fault, as [`Settings`] and the config file name it.
    pub fn field(&self) -> &'static str {
        self.field
    }
}

//! The managed thread pool.
//!
//! ```
//! use executor_runtime::Pool;
//!
//! let pool = Pool::builder("db").core_threads(4).max_threads(16).queue_capacity(1_000).build()?;
//! let task = pool.submit(|| 6 * 7)?;
//! assert_eq!(task.join()?, 42);
//!
//! pool.tune(|settings| settings.max_threads = 32)?;
//! assert_eq!(pool.stats().submitted, 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// `README.md` beside this file explains the locks and numbers the rules that comments cite.

mod admission;
mod builder;
mod bulk;
mod effects;
mod entry;
mod extras;
mod guest;
mod handle;
mod histogram;
mod hooks;
mod outcome;
mod pace;
mod probe;
mod queue;
mod raw;
mod rejected;
mod room;
mod run;
mod seats;
mod settings;
mod shutdown;
mod staffing;
mod state;
mod stats;
mod stopping;
mod submit;
mod subtasks;
mod ticket;
mod troubles;
mod tunings;
mod vitals;
mod waiters;
mod watchdog;
mod worker;

pub use builder::PoolBuilder;
pub use bulk::{NoSuccess, first_success, first_success_timeout, join_all, join_all_timeout};
pub use entry::TaskId;
pub use extras::RunLabel;
pub(crate) use extras::{Observer, SharedOptions};
pub use handle::Task;
pub use histogram::Histogram;
pub use hooks::TaskMeta;
pub use outcome::{Outcome, TaskError};
pub use probe::Activity;
pub use rejected::{Refusal, Rejected};
pub use settings::{Growth, MAX_QUEUE_CAPACITY, MAX_THREADS, Rejection, Settings, SettingsError};
pub use shutdown::{Unfinished, Unstarted};
pub use stats::{Stats, TaskInfo};
pub use submit::TaskBuilder;
pub(crate) use troubles::TaskNote;
pub(crate) use tunings::Tunings;
pub(crate) use vitals::{Vitals, WeakPool};

use crate::interrupt::Reason;
use state::Shared;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// How long a thread spins before it parks. Parking and waking cost several times this.
const SPIN: Duration = Duration::from_micros(5);

/// A time that never comes, and a limit that is never reached, in the pool's nanoseconds.
const NEVER: u64 = u64::MAX;

#[inline]
fn nanos(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(NEVER)
}

/// A bounded thread pool that counts everything, enforces time-outs and is retuned while it runs.
///
/// Clones share one pool. Dropping the last one is a [`shutdown`](Self::shutdown): accepted tasks
/// still run, and nothing waits for them.
#[derive(Clone)]
pub struct Pool(Arc<Owner>);

/// Workers and task handles keep the state alive; only this keeps the pool open.
struct Owner(Arc<Shared>);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.shut_down();
    }
}

impl Pool {
    /// Starts building a pool. The name appears in its threads' names, logs and metrics.
    pub fn builder(name: impl Into<String>) -> PoolBuilder {
        PoolBuilder::new(name.into())
    }

    fn new(shared: Shared) -> Self {
        Self(Arc::new(Owner(Arc::new(shared))))
    }

    #[inline]
    fn shared(&self) -> &Arc<Shared> {
        &self.0.0
    }

    /// The pool's name.
    pub fn name(&self) -> &str {
        &self.shared().name
    }

    /// Whether both are clones of one pool.
    pub fn ptr_eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// The settings in force.
    pub fn settings(&self) -> Settings {
        self.shared().settings()
    }

    /// Changes any settings, all or nothing, and returns those now in force.
    ///
    /// More threads go to work on the backlog at once. Fewer threads or a shorter queue drop and
    /// interrupt nothing: the pool shrinks as tasks finish. `change` must not tune the same pool.
    #[track_caller]
    pub fn tune(&self, change: impl FnOnce(&mut Settings)) -> Result<Settings, SettingsError> {
        self.shared()
            .tune(change, Some(std::panic::Location::caller()))
    }

    /// Like [`tune`](Self::tune), for a caller that reports the change itself.
    pub(crate) fn tune_quietly(
        &self,
        change: impl FnOnce(&mut Settings),
    ) -> Result<Settings, SettingsError> {
        self.shared().tune(change, None)
    }

    /// Starts the core threads that are missing, and returns how many that was.
    pub fn prestart(&self) -> usize {
        // Bounded, because threads that time out at once would be started again for ever.
        (0..self.settings().core_threads)
            .take_while(|_| self.prestart_one())
            .count()
    }

    /// Starts one core thread. `false` if none is missing.
    pub fn prestart_one(&self) -> bool {
        self.shared().prestart_one()
    }

    /// The pool's figures at this instant.
    pub fn stats(&self) -> Stats {
        self.shared().stats()
    }

    /// The tasks whose code is running, abandoned ones included, oldest submission first.
    ///
    /// On Linux it reads a few files in `/proc` for each, and holds up no task meanwhile.
    pub fn tasks(&self) -> Vec<TaskInfo> {
        let mut tasks = self.unprobed_tasks();
        tasks.iter_mut().for_each(probe::fill_in);
        tasks
    }

    /// Like [`tasks`](Self::tasks), without CPU time and activity.
    pub(crate) fn unprobed_tasks(&self) -> Vec<TaskInfo> {
        self.shared().tasks()
    }

    /// Cancels a task as [`Task::cancel`] does, whether or not it has a handle.
    pub fn cancel(&self, id: TaskId) -> bool {
        self.interrupt(id, Reason::Cancelled)
    }

    /// Ends a queued task or interrupts a running one. `false` if its outcome was already decided.
    pub(crate) fn interrupt(&self, id: TaskId, reason: Reason) -> bool {
        self.shared().interrupt(id, reason)
    }

    /// Runs task `id` on this thread if the current task submitted it and it is still queued.
    pub(crate) fn run_here(&self, id: TaskId) -> bool {
        self.shared().run_child_here(id)
    }

    /// Whether the calling code is a task of this pool.
    pub(crate) fn is_current(&self) -> bool {
        self.shared().current().is_some()
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool")
            .field("name", &self.name())
            .finish_non_exhaustive()
    }
}

//! The one way in for triggers and commands, and the one way out for runs, logs and statistics.

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use parking_lot::{Mutex, RwLock};
use tokio::runtime::Handle;
use tokio::sync::{Notify, SetOnce};

use super::alerts::Outcomes;
use super::catalog::{Catalog, JobEntry};
use super::lanes::Lanes;
use super::live::LiveRun;
use super::{BackendHooks, Duties, JobSettings, JobStats, Refused, UnknownName};
use crate::alert::Alerts;
use crate::alert::channels::Channels;
use crate::pool::Pool;
use crate::store::Store;

/// Takes triggers and runs them on the pools. Backends, the admin port and the service's own code all
/// hold clones of the same one.
///
/// No method waits for a handler, so all can be called from async code.
#[derive(Clone)]
pub struct Dispatcher(pub(super) Arc<Core>);

/// Locks are taken in this order: `admitting`, `lanes`, a run's state, then the catalog, a job's activity or
/// the store. None is held while a pool or `tracing` is called, and no I/O is done under `lanes`.
pub(super) struct Core {
    pub(super) catalog: Catalog,
    pub(super) store: Store,
    pub(super) started: SystemTime,
    pub(super) alerts: Alerts,
    pub(super) channels: Channels,
    pub(super) outcomes: Outcomes,
    /// Held from the check of a trigger until its runs are in their lanes, so that it is checked against all
    /// earlier ones, and lanes are in the order of the store.
    pub(super) admitting: Mutex<()>,
    pub(super) lanes: Mutex<Lanes>,
    /// Runs that go to their pools again when the store has recovered.
    pub(super) stalled: Mutex<Vec<Arc<LiveRun>>>,
    /// A run has been delayed or has stalled.
    pub(super) has_waiting: Notify,
    pub(super) hooks: RwLock<Option<Arc<dyn BackendHooks>>>,
    /// Set by recovery. A dispatcher that has none, as in a job's process, tries nothing again.
    pub(super) duties: OnceLock<Duties>,
    /// The executor has been told to stop. The drain follows at once, unless the backend holds it off.
    pub(super) stopping: SetOnce<()>,
    /// Set before a drain looks at `lanes`, and read under that lock, so no run slips past a drain.
    pub(super) draining: SetOnce<()>,
    /// The service's runtime, in which handlers run.
    pub(super) runtime: Option<Handle>,
    pub(super) kind_hooks: super::kinds::HookSlot,
}

/// A job as it stood when it was read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JobInfo {
    /// The settings in force.
    pub settings: Arc<JobSettings>,
    /// Whether scheduled triggers are being refused.
    pub paused: bool,
    /// When it next fires, if the backend says.
    pub next_fire: Option<SystemTime>,
    /// Its runs since the executor started.
    pub stats: JobStats,
}

impl Dispatcher {
    pub(crate) fn new(catalog: Catalog, store: Store) -> Self {
        let alerts = Alerts::unstarted();
        Self(Arc::new(Core {
            catalog,
            store,
            started: SystemTime::now(),
            channels: Channels::new(alerts.clone()),
            alerts,
            outcomes: Outcomes::default(),
            admitting: Mutex::default(),
            stalled: Mutex::default(),
            has_waiting: Notify::new(),
            hooks: RwLock::default(),
            duties: OnceLock::new(),
            stopping: SetOnce::new(),
            lanes: Mutex::default(),
            draining: SetOnce::new(),
            runtime: Handle::try_current().ok(),
            kind_hooks: Default::default(),
        }))
    }

    /// Tells operators when `job` next fires.
    pub fn set_next_fire(&self, job: &str, time: Option<SystemTime>) {
        if let Some(job) = self.0.catalog.find(job) {
            job.activity.lock().next_fire = time;
        }
    }

    /// Every job, by name.
    pub fn jobs(&self) -> Vec<JobInfo> {
        self.each_job().collect()
    }

    /// Like [`jobs`](Self::jobs), but reads one job at a time, which takes far less memory.
    pub fn each_job(&self) -> impl Iterator<Item = JobInfo> + use<> {
        self.0.catalog.entries().into_iter().map(|job| job.info())
    }

    /// One job.
    pub fn job(&self, name: &str) -> Result<JobInfo, UnknownName> {
        self.0.catalog.job(name).map(|job| job.info())
    }

    /// Every pool, by name.
    pub fn pools(&self) -> Vec<Pool> {
        let mut pools: Vec<_> = self.0.catalog.pools.current().cloned().collect();
        pools.sort_by(|a, b| a.name().cmp(b.name()));
        pools
    }

    /// One pool.
    pub fn pool(&self, name: &str) -> Result<Pool, UnknownName> {
        self.0.catalog.pools.get(name).cloned()
    }

    pub(super) fn entry(&self, job: &str) -> Result<Arc<JobEntry>, Refused> {
        self.0.catalog.job(job).map_err(Refused::UnknownJob)
    }
}

impl fmt::Debug for Dispatcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dispatcher")
            .field("jobs", &self.0.catalog.jobs.read().keys())
            .finish_non_exhaustive()
    }
}

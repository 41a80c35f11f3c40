//! The one way in for triggers and commands, and the one way out for runs, logs and statistics.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::SetOnce;

use super::catalog::{Catalog, JobEntry};
use super::lanes::{Admission, Lanes};
use super::live::LiveRun;
use super::verdict::Stop;
use super::{
    Fire, JobSettings, JobStats, MAX_PARAMS_BYTES, MAX_SHARDS, Refused, RunHandle, Trigger,
    UnknownName,
};
use crate::pool::Pool;
use crate::store::{LogPage, Run, RunId, RunPage, RunQuery, Store};

/// Takes triggers and runs them on the pools. Backends, the admin port and the service's own code all
/// hold clones of the same one.
///
/// No method waits for a handler, so all can be called from async code.
#[derive(Clone)]
pub struct Dispatcher(pub(super) Arc<Core>);

/// Locks are taken in this order: `lanes`, a run's state, then a job's activity or the store. None is held
/// while a pool or `tracing` is called.
pub(super) struct Core {
    pub(super) catalog: Catalog,
    pub(super) store: Store,
    pub(super) lanes: Mutex<Lanes>,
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
    pub(crate) fn new(catalog: Catalog) -> Self {
        Self(Arc::new(Core {
            catalog,
            store: Store::new(),
            lanes: Mutex::default(),
            draining: SetOnce::new(),
            runtime: Handle::try_current().ok(),
            kind_hooks: Default::default(),
        }))
    }

    /// Records a run for each of the trigger's shards, and returns without waiting for any to start.
    ///
    /// A full pool refuses nothing: the runs wait in its queue. A shard that may not overlap its earlier
    /// run, or that has too many waiting, is accepted and recorded as `skipped`.
    pub async fn dispatch(&self, trigger: Trigger) -> Result<Fire, Refused> {
        let core = &self.0;
        let job = &self.entry(&trigger.job)?;
        let (shards, total) = match trigger.shard {
            Some((index, total)) => (index..index.saturating_add(1), total),
            None => (0..job.settings.shards, job.settings.shards),
        };
        check(&trigger, shards.start, total).map_err(Refused::Invalid)?;
        if !trigger.manual && job.activity.lock().paused {
            return Err(Refused::Paused(trigger.job));
        }

        let mut lanes = core.lanes.lock();
        if self.is_draining() {
            return Err(Refused::Draining);
        }
        let first = core.store.reserve_ids(shards.end - shards.start);
        let admitted: Vec<_> = (first..)
            .zip(shards)
            .map(|(id, index)| {
                let run = LiveRun::queued(core, job, &trigger, id, first, (index, total));
                (lanes.admit(&run), run)
            })
            .collect();
        drop(lanes);

        let runs = admitted.into_iter().map(|(admission, run)| {
            match admission {
                Admission::Launch => Arc::clone(&run).launch(),
                Admission::Wait => {}
                // Newest first, so that none of them starts in place of the one before.
                Admission::Replace(earlier) => {
                    earlier
                        .iter()
                        .rev()
                        .for_each(|earlier| earlier.stop(Stop::Replaced(run.id)));
                }
                Admission::Overlaps(earlier) => run.skip(earlier.as_obstacle()),
                Admission::Full(reason) => run.skip(reason),
            }
            RunHandle(run)
        });
        Ok(Fire {
            runs: runs.collect(),
        })
    }

    /// Fires every shard of `job` now, even if it is paused. `params` replaces the job's own.
    pub async fn trigger(&self, job: &str, params: Option<&str>) -> Result<Fire, Refused> {
        let mut trigger = Trigger::new(job).attempt(1);
        trigger.params = params.map(Arc::from);
        trigger.manual = true;
        self.dispatch(trigger).await
    }

    /// Refuses the backend's triggers for `job` until it is resumed. Runs already accepted go on.
    pub fn pause(&self, job: &str) -> Result<(), Refused> {
        self.set_paused(job, true)
    }

    /// Takes the backend's triggers for `job` again.
    pub fn resume(&self, job: &str) -> Result<(), Refused> {
        self.set_paused(job, false)
    }

    fn set_paused(&self, job: &str, paused: bool) -> Result<(), Refused> {
        self.0
            .catalog
            .set_paused(job, paused)
            .map_err(Refused::UnknownJob)?;
        tracing::info!(job, "{}", if paused { "job paused" } else { "job resumed" });
        Ok(())
    }

    /// Cancels a run. One that is queued ends at once. One that is running is interrupted, with its
    /// sub-tasks, and ends when they have stopped or been abandoned.
    pub fn cancel(&self, id: RunId) -> Result<(), Refused> {
        let run = self.live(id, Refused::Ended)?;
        if run.has_ended() {
            return Err(Refused::Ended(id));
        }
        run.stop(Stop::Cancelled);
        Ok(())
    }

    /// Lets a shard run again although this run's abandoned code has not returned.
    pub fn release(&self, id: RunId) -> Result<(), Refused> {
        let run = self.live(id, Refused::NotAbandoned)?;
        if !run.has_ended() {
            return Err(Refused::NotAbandoned(id));
        }
        tracing::warn!(
            job = &*run.job.name,
            run = id,
            "an abandoned run's shard was released"
        );
        run.release();
        Ok(())
    }

    /// Tells operators when `job` next fires.
    pub fn set_next_fire(&self, job: &str, time: Option<SystemTime>) {
        if let Some(job) = self.0.catalog.find(job) {
            job.activity.lock().next_fire = time;
        }
    }

    /// Every job, by name.
    pub fn jobs(&self) -> Vec<JobInfo> {
        self.0
            .catalog
            .entries()
            .iter()
            .map(|job| job.info())
            .collect()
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

    /// A page of recent runs, newest first.
    pub fn runs(&self, query: &RunQuery) -> RunPage {
        let mut page = self.0.store.runs(query);
        page.runs.iter_mut().for_each(|run| self.add_progress(run));
        page
    }

    /// One run, unless it is too old to be kept.
    pub fn run(&self, id: RunId) -> Option<Run> {
        let mut run = self.0.store.run(id)?;
        self.add_progress(&mut run);
        Some(run)
    }

    /// Up to `limit` lines of a run's log, starting at line number `from`.
    pub fn log(&self, id: RunId, from: u64, limit: usize) -> Option<LogPage> {
        self.0.store.log(id, from, limit)
    }

    /// Progress changes too often to be stored before the run ends.
    fn add_progress(&self, run: &mut Run) {
        if !run.status.is_final() {
            let live = self.0.lanes.lock().get(run.id);
            run.progress = live.and_then(|live| live.progress());
        }
    }

    fn entry(&self, job: &str) -> Result<Arc<JobEntry>, Refused> {
        self.0.catalog.job(job).map_err(Refused::UnknownJob)
    }

    /// Finds a run that is in a lane. `otherwise` is the error for one that is only in the history.
    fn live(&self, id: RunId, otherwise: fn(RunId) -> Refused) -> Result<Arc<LiveRun>, Refused> {
        let live = self.0.lanes.lock().get(id);
        live.ok_or_else(|| {
            self.0
                .store
                .run(id)
                .map_or(Refused::UnknownRun(id), |_| otherwise(id))
        })
    }
}

impl fmt::Debug for Dispatcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dispatcher")
            .field("jobs", &self.0.catalog.jobs.read().keys())
            .finish_non_exhaustive()
    }
}

fn check(trigger: &Trigger, index: u32, total: u32) -> Result<(), String> {
    if index >= total || total > MAX_SHARDS {
        return Err(format!(
            "there is no shard {index} of {total}: shards count from 0, and a fire has at most {MAX_SHARDS}"
        ));
    }
    if trigger
        .params
        .as_ref()
        .is_some_and(|params| params.len() > MAX_PARAMS_BYTES)
    {
        return Err(format!(
            "the parameters are longer than the limit of {MAX_PARAMS_BYTES} bytes"
        ));
    }
    if trigger.timeout == Some(Duration::ZERO) {
        return Err("a time-out must be longer than zero".to_owned());
    }
    Ok(())
}

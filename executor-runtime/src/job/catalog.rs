//! The jobs, pools and state that an executor has now.
//!
//! An edit puts a new [`JobEntry`] in place of the old one. A run holds the entry that admitted it, and so
//! keeps its settings; the entries of one job share their [`Activity`].

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};

use super::argument::States;
use super::changes::Watchers;
use super::edits::{EditPolicy, Exchange};
use super::handler::AnyHandler;
use super::pools::Pools;
use super::process::Role;
use super::stats::Activity;
use super::{Dispatcher, Job, JobInfo, JobSettings, UnknownName};
use crate::pool::Pool;

pub(super) struct JobEntry {
    pub(super) name: Arc<str>,
    pub(super) settings: Arc<JobSettings>,
    /// The default parameters, shared by every run that uses them.
    pub(super) params: Arc<str>,
    pub(super) handler: AnyHandler,
    pub(super) pool: Pool,
    pub(super) activity: Arc<Mutex<Activity>>,
}

/// A handler, with the settings that the code gave it.
pub(super) struct Declared {
    pub(super) settings: Arc<JobSettings>,
    pub(super) handler: AnyHandler,
}

/// Locks are taken in this order: `jobs`, a job's activity, then `watchers`.
pub(crate) struct Catalog {
    pub(super) jobs: RwLock<BTreeMap<Arc<str>, Arc<JobEntry>>>,
    pub(super) handlers: BTreeMap<Arc<str>, Declared>,
    pub(crate) pools: Pools,
    pub(super) states: States,
    pub(super) blocked_shard_limit: Duration,
    pub(crate) role: Role,
    pub(crate) policy: Option<Box<dyn EditPolicy>>,
    pub(super) watchers: Watchers,
    pub(crate) exchange: Exchange,
}

impl Dispatcher {
    pub(crate) fn catalog(&self) -> &Catalog {
        &self.0.catalog
    }
}

impl JobEntry {
    pub(super) fn info(&self) -> JobInfo {
        let activity = self.activity.lock();
        JobInfo {
            settings: Arc::clone(&self.settings),
            paused: activity.paused,
            next_fire: activity.next_fire,
            stats: activity.stats.clone(),
        }
    }
}

impl Catalog {
    pub(super) fn find(&self, name: &str) -> Option<Arc<JobEntry>> {
        self.jobs.read().get(name).cloned()
    }

    pub(super) fn job(&self, name: &str) -> Result<Arc<JobEntry>, UnknownName> {
        let unknown = || UnknownName::new("job", name, self.jobs.read().keys().map(|name| &**name));
        self.find(name).ok_or_else(unknown)
    }

    pub(super) fn entries(&self) -> Vec<Arc<JobEntry>> {
        self.jobs.read().values().cloned().collect()
    }

    pub(crate) fn settings(&self) -> Vec<Arc<JobSettings>> {
        let jobs = self.jobs.read();
        jobs.values().map(|job| Arc::clone(&job.settings)).collect()
    }

    pub(crate) fn settings_of(&self, name: &str) -> Option<Arc<JobSettings>> {
        self.find(name).map(|job| Arc::clone(&job.settings))
    }

    /// Every job by name, each read when its turn comes.
    pub(crate) fn infos(&self) -> impl Iterator<Item = JobInfo> + use<> {
        self.entries().into_iter().map(|job| job.info())
    }

    /// Adds a job that has passed [`check`](Self::check), or replaces the one of its name.
    pub(super) fn put(&self, job: Job) -> Result<(), UnknownName> {
        self.put_in(&mut self.jobs.write(), job)
    }

    /// Puts jobs in, or removes them for `None`, in one step, so that no watcher sees a job without the one
    /// that it depends on. The runs of a removed job go on. Those named in `paused` start out so.
    pub(crate) fn install(
        &self,
        edits: impl Iterator<Item = (String, Option<Job>)>,
        paused: &[String],
    ) -> Result<(), UnknownName> {
        let mut jobs = self.jobs.write();
        for (name, job) in edits {
            if let Some(job) = job {
                self.put_in(&mut jobs, job)?;
                if paused.contains(&name) {
                    jobs[name.as_str()].activity.lock().paused = true;
                }
            } else if let Some(job) = jobs.remove(name.as_str()) {
                self.watchers.note(&job.name, Some(job.info()));
            }
        }
        Ok(())
    }

    fn put_in(
        &self,
        jobs: &mut BTreeMap<Arc<str>, Arc<JobEntry>>,
        job: Job,
    ) -> Result<(), UnknownName> {
        let pool = self.pools.get(&job.settings.pool)?.clone();
        // Most jobs are as the code declared them, and an executor may have very many.
        let (name, settings) = match self.handlers.get_key_value(job.settings.name.as_str()) {
            Some((name, declared)) if *declared.settings == job.settings => {
                (Arc::clone(name), Arc::clone(&declared.settings))
            }
            _ => (job.settings.name.as_str().into(), Arc::new(job.settings)),
        };
        let before = jobs.get(&name);
        if before.is_none_or(|before| before.settings != settings) {
            self.watchers.note(&name, before.map(|job| job.info()));
        }
        let entry = JobEntry {
            name: Arc::clone(&name),
            params: match settings.params.as_str() {
                "" => Arc::default(),
                params => params.into(),
            },
            settings,
            handler: job.handler,
            pool,
            activity: before.map_or_else(Arc::default, |before| Arc::clone(&before.activity)),
        };
        jobs.insert(name, Arc::new(entry));
        Ok(())
    }

    /// Pauses or resumes a job, and tells the watchers.
    pub(super) fn set_paused(&self, name: &str, paused: bool) -> Result<(), UnknownName> {
        self.job(name)?;
        // As a writer, so that no watcher reads the job between the note and the change.
        if let Some(job) = self.jobs.write().get(name) {
            self.watchers.note(&job.name, Some(job.info()));
            job.activity.lock().paused = paused;
        }
        Ok(())
    }
}

//! Tells backends which jobs were added, changed, removed, paused or resumed.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Dispatcher, JobInfo};

/// What happened to one job since it was last reported. Several changes in a row come as one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JobChange {
    /// The job's name.
    pub name: Arc<str>,
    /// The job as it was; `None` if it has been added.
    pub before: Option<JobInfo>,
    /// The job as it is; `None` if it has been removed.
    pub now: Option<JobInfo>,
}

/// A subscription from [`Dispatcher::job_changes`].
pub struct JobChanges {
    dispatcher: Dispatcher,
    inbox: Arc<Inbox>,
}

#[derive(Default)]
struct Inbox {
    /// Each changed job as it was before its first unreported change.
    before: Mutex<BTreeMap<Arc<str>, Option<JobInfo>>>,
    wake: Notify,
}

#[derive(Default)]
pub(super) struct Watchers(Mutex<Vec<Weak<Inbox>>>);

impl Watchers {
    /// The caller holds the catalog's write lock until it has made the change.
    pub(super) fn note(&self, name: &Arc<str>, before: Option<JobInfo>) {
        for inbox in self.0.lock().iter().filter_map(Weak::upgrade) {
            let mut changed = inbox.before.lock();
            changed
                .entry(Arc::clone(name))
                .or_insert_with(|| before.clone());
            inbox.wake.notify_one();
        }
    }
}

impl Dispatcher {
    /// Reports every change to a job from now on. Subscribe first and then read [`jobs`](Self::jobs), so
    /// that none falls between the two.
    pub fn job_changes(&self) -> JobChanges {
        let inbox = Arc::default();
        let mut watchers = self.0.catalog.watchers.0.lock();
        watchers.retain(|inbox| inbox.strong_count() > 0);
        watchers.push(Arc::downgrade(&inbox));
        JobChanges {
            dispatcher: self.clone(),
            inbox,
        }
    }
}

impl JobChanges {
    /// Waits for at least one change. Dropping the future loses none, so it can be used in `select!`.
    pub async fn next(&mut self) -> Vec<JobChange> {
        loop {
            let changes = self.take();
            if !changes.is_empty() {
                return changes;
            }
            self.inbox.wake.notified().await;
        }
    }

    /// The changes so far, without waiting.
    pub fn take(&mut self) -> Vec<JobChange> {
        let jobs = self.dispatcher.0.catalog.jobs.read();
        let changed = std::mem::take(&mut *self.inbox.before.lock());
        let change = |(name, before): (Arc<str>, _)| JobChange {
            now: jobs.get(&name).map(|job| job.info()),
            name,
            before,
        };
        changed.into_iter().map(change).collect()
    }
}

impl fmt::Debug for JobChanges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobChanges").finish_non_exhaustive()
    }
}

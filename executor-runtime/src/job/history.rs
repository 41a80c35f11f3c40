//! Reading runs and logs, and keeping records.

use std::collections::BTreeMap;

use super::Dispatcher;
use crate::store::{LogPage, Records, Run, RunId, RunPage, RunQuery, StoreError, Writes};

impl Dispatcher {
    /// A page of runs, newest first. If the store cannot be read, that is logged and the page is empty.
    pub fn runs(&self, query: &RunQuery) -> RunPage {
        logged(self.try_runs(query))
    }

    /// One run, unless it is too old to be kept.
    pub fn run(&self, id: RunId) -> Option<Run> {
        logged(self.try_run(id))
    }

    /// The first run of the trigger that had this [idempotency key](super::Trigger::idempotency_key).
    pub fn run_by_key(&self, idempotency_key: &str) -> Option<Run> {
        self.run(logged(self.0.store.claimant(idempotency_key))?)
    }

    /// Up to `limit` lines of a run's log, starting at line number `from`.
    pub fn log(&self, id: RunId, from: u64, limit: usize) -> Option<LogPage> {
        logged(self.try_log(id, from, limit))
    }

    /// Like [`log`](Self::log), but waits until there is a line to give or the log has ended.
    pub async fn follow_log(&self, id: RunId, from: u64, limit: usize) -> Option<LogPage> {
        let live = self.0.lanes.lock().get(id);
        loop {
            let grew = live.as_ref().map(|run| run.log.grew.notified());
            let page = self.log(id, from, limit)?;
            match grew {
                Some(grew) if page.lines.is_empty() && !page.ended => grew.await,
                _ => return Some(page),
            }
        }
    }

    pub(crate) fn try_runs(&self, query: &RunQuery) -> Result<RunPage, StoreError> {
        let mut page = self.0.store.runs(query)?;
        page.runs.iter_mut().for_each(|run| self.update(run));
        Ok(page)
    }

    pub(crate) fn try_run(&self, id: RunId) -> Result<Option<Run>, StoreError> {
        let mut run = self.0.store.run(id)?;
        run.iter_mut().for_each(|run| self.update(run));
        Ok(run)
    }

    /// The attempts still kept of the shards that `named`'s trigger made, by shard and then oldest first.
    /// Of more than `most_shards`, those around its own.
    pub(crate) fn attempts(&self, named: &Run, most_shards: u32) -> Result<Vec<Run>, StoreError> {
        let (first, siblings) = (named.terms.first_sibling, named.terms.siblings);
        let shards = siblings.min(most_shards);
        let skipped = (named.shard_index.saturating_sub(shards / 2)).min(siblings - shards);
        let mut found = BTreeMap::new();
        for id in (first + RunId::from(skipped)..)
            .take(shards as usize)
            .chain([named.id])
        {
            let mut next = Some(id);
            while let Some(run) = next.map(|id| self.try_run(id)).transpose()?.flatten() {
                next = run.next;
                found.insert((run.shard_index, run.id), run);
            }
        }
        Ok(found.into_values().collect())
    }

    pub(crate) fn try_log(
        &self,
        id: RunId,
        from: u64,
        limit: usize,
    ) -> Result<Option<LogPage>, StoreError> {
        let live = self.0.lanes.lock().get(id);
        if let Some(live) = live {
            if let Some(page) = live.log.read(from, limit) {
                return Ok(Some(page));
            }
            // The log is sealed, and its last lines are staged under the lock that this takes.
            live.has_ended();
        }
        self.0.store.log(id, from, limit)
    }

    /// Progress changes too often to be stored before the run ends, and abandoned code ends with its process.
    fn update(&self, run: &mut Run) {
        run.abandoned &= run.ended_at >= Some(self.0.started);
        if !run.status.is_final() {
            let live = self.0.lanes.lock().get(run.id);
            run.progress = live.and_then(|live| live.progress());
        }
    }

    /// Durable values by key, apart from those of other namespaces.
    pub fn records(&self, namespace: &str) -> Records {
        Records::new(&self.0.store, namespace)
    }

    /// Stores all of `writes`, or none.
    pub fn write(&self, writes: &Writes) -> Result<(), StoreError> {
        match writes.is_empty() {
            true => Ok(()),
            false => self.0.store.commit_synced(writes.batch()?),
        }
    }
}

pub(super) fn logged<T: Default>(read: Result<T, StoreError>) -> T {
    read.unwrap_or_else(|error| {
        tracing::error!(%error, "the store cannot be read");
        T::default()
    })
}

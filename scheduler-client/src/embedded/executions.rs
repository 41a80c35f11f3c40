//! Where executions are stored, and for how long.
//!
//! An execution's key is the job that it began with and its id. Its runs carry both, as their tag and
//! their origin.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use executor_runtime::job::{Dispatcher, Records, Run, StoreError, Trigger, Writes};
use jiff::Timestamp;
use serde::de::IgnoredAny;

use super::Shared;
use crate::schedule::{Execution, Graph, State};

/// How many finished executions each job keeps, at least. Failed ones can be resumed, so more of them.
pub(super) const KEPT_SUCCEEDED: usize = 100;
const KEPT_FAILED: usize = 500;
/// No job's name has a control character.
const SEPARATOR: char = '\n';

/// Ids are microseconds since 1970, raised where need be to keep them apart.
#[derive(Default)]
pub(super) struct LastId(AtomicU64);

impl LastId {
    fn next(&self) -> u64 {
        let now = Timestamp::now().as_microsecond().unsigned_abs();
        self.0.fetch_max(now, Relaxed);
        self.0.fetch_add(1, Relaxed)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub(super) id: u64,
    pub(super) origin: String,
}

impl Key {
    pub(super) fn of(run: &Run) -> Option<Self> {
        Some(Self {
            id: run.origin,
            origin: run.tag.as_deref()?.to_owned(),
        })
    }

    /// Makes a trigger's runs part of the execution.
    pub(super) fn mark(&self, trigger: Trigger) -> Trigger {
        trigger.origin(self.id).tag(&self.origin).report()
    }

    fn text(&self) -> String {
        format!("{}{SEPARATOR}{:020}", self.origin, self.id)
    }

    fn read(text: &str) -> Option<Self> {
        let (origin, id) = text.split_once(SEPARATOR)?;
        Some(Self {
            id: id.parse().ok()?,
            origin: origin.to_owned(),
        })
    }
}

#[derive(Clone)]
pub(super) struct Executions {
    records: Records,
    shared: Arc<Shared>,
}

impl Executions {
    pub(super) fn new(dispatcher: &Dispatcher, shared: &Arc<Shared>) -> Self {
        Self {
            records: dispatcher.records("embedded.executions"),
            shared: Arc::clone(shared),
        }
    }

    /// Makes `trigger` begin an execution. It must carry `writes`.
    pub(super) fn begin(
        &self,
        job: &str,
        fire_time: Timestamp,
        trigger: Trigger,
        writes: &mut Writes,
    ) -> Trigger {
        let key = Key {
            id: self.shared.last_execution.next(),
            origin: job.to_owned(),
        };
        let execution = Execution::new(&self.shared.graph(), job, fire_time);
        self.put(writes, &key, &execution);
        key.mark(trigger)
    }

    pub(super) fn get(&self, key: &Key) -> Result<Option<Execution>, StoreError> {
        self.records.get(&key.text())
    }

    pub(super) fn put(&self, writes: &mut Writes, key: &Key, execution: &Execution) {
        writes.put(&self.records, &key.text(), execution);
    }

    pub(super) fn delete(&self, writes: &mut Writes, key: &Key) {
        writes.delete(&self.records, &key.text());
    }

    /// Up to `limit` of those that began with `origin` and have an id below `before`, newest first.
    pub(super) fn page(
        &self,
        origin: &str,
        before: Option<u64>,
        limit: usize,
    ) -> Result<Vec<(Key, Execution)>, StoreError> {
        let (prefix, origin) = (format!("{origin}{SEPARATOR}"), origin.to_owned());
        let before = before.map(|id| Key { id, origin }.text());
        let page = self.records.scan_back(&prefix, before.as_deref(), limit)?;
        let keyed = |(key, execution): (String, _)| Some((Key::read(&key)?, execution));
        Ok(page.into_iter().filter_map(keyed).collect())
    }

    /// Deletes `origin`'s oldest finished executions, or all of them unless it `keeps` any.
    pub(super) fn sweep(
        &self,
        origin: &str,
        keeps: bool,
        writes: &mut Writes,
    ) -> Result<(), StoreError> {
        let (mut succeeded, mut failed) = match keeps {
            true => (KEPT_SUCCEEDED, KEPT_FAILED),
            false => (0, 0),
        };
        for (key, execution) in self.page(origin, None, usize::MAX)? {
            let room = match execution.state() {
                State::Succeeded => &mut succeeded,
                State::Failed => &mut failed,
                _ => continue,
            };
            match room.checked_sub(1) {
                Some(less) => *room = less,
                None => self.delete(writes, &key),
            }
        }
        Ok(())
    }

    /// The deletion of the finished executions of jobs that have left the graph.
    pub(super) fn sweep_outside(&self, graph: &Graph) -> Result<Writes, StoreError> {
        let (mut writes, mut before) = (Writes::new(), None);
        while let Some((key, IgnoredAny)) = self.records.scan_back("", before.as_deref(), 1)?.pop()
        {
            let origin = key.split(SEPARATOR).next().unwrap_or_default();
            if !graph.contains(origin) {
                self.sweep(origin, false, &mut writes)?;
            }
            before = Some(origin.to_owned());
        }
        Ok(writes)
    }
}

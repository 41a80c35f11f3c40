//! Recent runs and their logs, in bounded memory.
//!
//! A run that has not ended is never evicted. Of the others each job keeps its latest, and when the
//! whole is over its budget the job that holds most gives up its oldest. So a busy job pushes out only
//! its own history.

mod log;
mod run;

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;

pub use log::{LogLine, LogPage};
pub(crate) use log::{RunLog, clip};
pub use run::{Progress, Run, RunId, RunPage, RunQuery, RunStatus};

const RUNS_PER_JOB: usize = 1_000;
const BUDGET_BYTES: usize = 32 * 1024 * 1024;

#[derive(Debug)]
pub(crate) struct Store(Mutex<Tables>);

#[derive(Debug)]
struct Tables {
    next_id: RunId,
    runs: BTreeMap<RunId, Entry>,
    histories: HashMap<Arc<str>, History>,
    /// Each history's `bytes`, to find the largest.
    by_size: BTreeSet<(usize, Arc<str>)>,
    bytes: usize,
}

#[derive(Debug)]
struct Entry {
    run: Box<Run>,
    log: Arc<RunLog>,
}

#[derive(Debug, Default)]
struct History {
    ids: BTreeSet<RunId>,
    /// Runs in the order in which they ended, with their sizes.
    ended: VecDeque<(RunId, usize)>,
    bytes: usize,
}

impl Store {
    pub(crate) fn new() -> Self {
        // No executor makes a run a microsecond, so a restart never reuses an id.
        let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self(Mutex::new(Tables {
            next_id: since_epoch.as_micros() as RunId,
            runs: BTreeMap::new(),
            histories: HashMap::new(),
            by_size: BTreeSet::new(),
            bytes: 0,
        }))
    }

    /// Reserves `count` consecutive ids and returns the first.
    pub(crate) fn reserve_ids(&self, count: u32) -> RunId {
        let mut tables = self.0.lock();
        let first = tables.next_id;
        tables.next_id += RunId::from(count);
        first
    }

    /// Records a queued run and opens its log.
    pub(crate) fn insert(&self, run: Run) -> Arc<RunLog> {
        let log = Arc::<RunLog>::default();
        let entry = Entry {
            run: Box::new(run),
            log: Arc::clone(&log),
        };
        let mut tables = self.0.lock();
        let history = tables
            .histories
            .entry(Arc::clone(&entry.run.job))
            .or_default();
        history.ids.insert(entry.run.id);
        tables.runs.insert(entry.run.id, entry);
        log
    }

    /// Replaces a run's record, unless it has been evicted. Its first final status ends its log.
    pub(crate) fn update(&self, run: &Run) {
        let mut tables = self.0.lock();
        let Some(entry) = tables.runs.get_mut(&run.id) else {
            return;
        };
        let ends = run.status.is_final() && !entry.run.status.is_final();
        *entry.run = run.clone();
        if ends {
            let record =
                size_of::<Run>() + size_of::<RunLog>() + run.message.len() + run.params.len();
            let bytes = record + entry.log.seal();
            tables.retire(run, bytes);
        }
    }

    pub(crate) fn run(&self, id: RunId) -> Option<Run> {
        Some(Run::clone(&self.0.lock().runs.get(&id)?.run))
    }

    pub(crate) fn runs(&self, query: &RunQuery) -> RunPage {
        let tables = self.0.lock();
        let older = ..query.cursor.unwrap_or(RunId::MAX);
        let oldest_first: &mut dyn DoubleEndedIterator<Item = &Entry> = match &query.job {
            None => &mut tables.runs.range(older).map(|(_, entry)| entry),
            Some(job) => {
                let history = tables.histories.get(job.as_str()).into_iter();
                &mut history
                    .flat_map(|history| history.ids.range(older))
                    .map(|id| &tables.runs[id])
            }
        };
        let mut matching = oldest_first
            .rev()
            .map(|entry| &*entry.run)
            .filter(|run| query.status.is_none_or(|status| run.status == status));
        let runs: Vec<_> = matching.by_ref().take(query.limit).cloned().collect();
        let next = matching.next().and(runs.last()).map(|last| last.id);
        RunPage { runs, next }
    }

    pub(crate) fn log(&self, id: RunId, from: u64, limit: usize) -> Option<LogPage> {
        let log = Arc::clone(&self.0.lock().runs.get(&id)?.log);
        Some(log.read(from, limit))
    }
}

impl Tables {
    /// Makes a run that has just ended evictable, and evicts what no longer fits.
    fn retire(&mut self, run: &Run, bytes: usize) {
        self.resize(&run.job, |history| {
            history.ended.push_back((run.id, bytes));
            history.bytes += bytes;
        });
        // A job keeps at least one whole fire, however many shards it has.
        let keep = RUNS_PER_JOB.max(run.shard_total as usize);
        if self.histories[&run.job].ended.len() > keep {
            self.evict_oldest(&run.job);
        }
        while self.bytes > BUDGET_BYTES
            && let Some((_, largest)) = self.by_size.last().cloned()
        {
            self.evict_oldest(&largest);
        }
    }

    fn evict_oldest(&mut self, job: &Arc<str>) {
        let evicted = self.resize(job, |history| {
            let (id, bytes) = history.ended.pop_front()?;
            history.bytes -= bytes;
            history.ids.take(&id)
        });
        if let Some(id) = evicted {
            self.runs.remove(&id);
        }
    }

    /// Changes a history, and keeps `by_size` and `bytes` in step with it.
    fn resize<T>(&mut self, job: &Arc<str>, change: impl FnOnce(&mut History) -> T) -> T {
        let history = self.histories.entry(Arc::clone(job)).or_default();
        let mut key = (history.bytes, Arc::clone(job));
        self.by_size.remove(&key);
        let result = change(history);
        self.bytes = self.bytes - key.0 + history.bytes;
        key.0 = history.bytes;
        self.by_size.insert(key);
        result
    }
}

#[cfg(test)]
mod tests;

//! Reads that see the layers and the tables as one.
//!
//! Each looks at the layers before the tables. A layer is dropped only once the tables have it, so nothing
//! falls between the two.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;
use std::sync::Arc;

use lsm_tree::Slice;

use super::keys::{self, JobHash};
use super::layer::Layer;
use super::row::{self, Header};
use super::tables::{Order, Pair, Scan};
use super::{Inner, Run, RunId, RunPage, RunQuery, RunStatus, State, StoreError};

/// A query in terms of keys and headers.
struct Filter {
    job: Option<JobHash>,
    status: Option<RunStatus>,
    queued_at: Range<u64>,
    ids: Range<RunId>,
}

impl Filter {
    fn new(query: &RunQuery, id_lead: u64) -> Self {
        let queued_at = query.since.map_or(0, row::stamp)..query.until.map_or(u64::MAX, row::stamp);
        let end = (queued_at.end / 1_000 + id_lead + 1).min(query.cursor.unwrap_or(RunId::MAX));
        Self {
            job: query.job.as_deref().map(keys::job_hash),
            status: query.status,
            ids: (queued_at.start / 1_000).min(end)..end,
            queued_at,
        }
    }

    fn matches(&self, row: &[u8]) -> bool {
        Header::of(row).is_some_and(|header| {
            self.job.is_none_or(|job| job == header.job)
                && self.status.is_none_or(|status| status == header.status)
                && self.queued_at.contains(&header.queued_at)
        })
    }
}

/// The newest rows offered, up to a count.
struct Newest {
    rows: BTreeMap<RunId, Slice>,
    count: usize,
}

impl Newest {
    fn wants(&self, id: RunId) -> bool {
        self.rows.len() < self.count || (self.rows.keys().next()).is_some_and(|&oldest| id > oldest)
    }

    fn offer(&mut self, id: RunId, row: Slice) {
        self.rows.insert(id, row);
        if self.rows.len() > self.count {
            self.rows.pop_first();
        }
    }
}

impl State {
    /// Newest first.
    fn layers(&self) -> impl Iterator<Item = &Layer> {
        [&self.active].into_iter().chain(self.frozen.as_deref())
    }

    fn row(&self, id: RunId) -> Option<Slice> {
        let row = self.layers().find_map(|layer| layer.runs.get(&id));
        row.map(|row| row.bytes.clone())
    }

    fn pair(&self, key: &[u8]) -> Option<Option<Slice>> {
        self.layers()
            .find_map(|layer| layer.pairs.get(key))
            .cloned()
    }
}

impl Inner {
    pub(super) fn get(&self, key: &[u8]) -> Result<Option<Slice>, StoreError> {
        let recent = self.current().pair(key);
        recent.map_or_else(|| self.tables.get(key), Ok)
    }

    /// The first or last `limit` entries from `low` up to but not including `high`. Not for runs or indexes.
    pub(super) fn scan(
        &self,
        (low, high): (&[u8], &[u8]),
        order: Order,
        limit: usize,
    ) -> Result<Vec<Pair>, StoreError> {
        let mut found = BTreeMap::new();
        let state = self.current();
        for layer in state.layers().filter(|_| low < high) {
            let mut range = layer.pairs.range(Slice::from(low)..Slice::from(high));
            // A newer layer may hide as many as it has given.
            let mut wanted = limit.saturating_add(found.len());
            while wanted > 0
                && let Some((key, value)) = match order {
                    Order::Ascending => range.next(),
                    Order::Descending => range.next_back(),
                }
            {
                wanted -= usize::from(value.is_some());
                found.entry(key.clone()).or_insert_with(|| value.clone());
            }
        }
        drop(state);
        let hidden = found.len();
        for entry in (self.tables.scan(low, high, order)).take(limit.saturating_add(hidden)) {
            let (key, value) = entry?;
            found.entry(key).or_insert(Some(value));
        }
        let present = (found.into_iter()).filter_map(|(key, value)| Some((key, value?)));
        Ok(match order {
            Order::Ascending => present.take(limit).collect(),
            Order::Descending => present.rev().take(limit).collect(),
        })
    }

    /// The first run of the trigger that had this idempotency key.
    pub(crate) fn claimant(&self, key: &str) -> Result<Option<RunId>, StoreError> {
        let key = keys::once(key);
        let state = self.current();
        let may_be_stored = (state.last_once.as_ref()).is_some_and(|last| key[..] <= last[..]);
        let recent = state.pair(&key);
        drop(state);
        let value = match recent {
            None if may_be_stored => self.tables.get(&key)?,
            recent => recent.flatten(),
        };
        Ok(value.map(|value| keys::trailing(&value)))
    }

    fn row(&self, id: RunId) -> Result<Option<Slice>, StoreError> {
        let recent = self.current().row(id);
        match recent {
            Some(row) => Ok(Some(row)),
            None => self.tables.get(&keys::of_run(keys::RUN, id)),
        }
    }

    pub(crate) fn run(&self, id: RunId) -> Result<Option<Run>, StoreError> {
        Ok(self.decode(self.row(id)?.map(|row| (id, row)))?.pop())
    }

    pub(crate) fn runs(&self, query: &RunQuery) -> Result<RunPage, StoreError> {
        // One more than asked for shows whether there is a next page.
        let mut newest = Newest {
            rows: BTreeMap::new(),
            count: query.limit.saturating_add(1),
        };
        let state = self.current();
        let filter = Filter::new(query, state.active.id_lead);
        for (age, layer) in state.layers().enumerate() {
            for (&id, row) in layer.runs.range(filter.ids.clone()).rev() {
                if !newest.wants(id) {
                    break;
                }
                if filter.matches(&row.bytes) && (age == 0 || !state.active.runs.contains_key(&id))
                {
                    newest.offer(id, row.bytes.clone());
                }
            }
        }
        drop(state);
        self.add_stored(&filter, &mut newest)?;

        let has_more = newest.rows.len() > query.limit;
        let runs = self.decode(newest.rows.into_iter().rev().take(query.limit))?;
        let next = runs.last().filter(|_| has_more).map(|last| last.id);
        Ok(RunPage { runs, next })
    }

    /// Follows the index that lists exactly what `filter` asks for, so no other run is read.
    fn add_stored(&self, filter: &Filter, newest: &mut Newest) -> Result<(), StoreError> {
        let Range { start, end } = filter.ids;
        let scan = |low: &[u8], high: &[u8]| self.tables.scan(low, high, Order::Descending);
        let scans: Vec<Scan<'_>> = match (filter.job, filter.status) {
            (Some(job), Some(status)) => self.scans_of_job(job, &[status], start..end)?,
            (Some(job), None) => self.scans_of_job(job, &RunStatus::ALL, start..end)?,
            (None, Some(status)) => {
                vec![scan(
                    &keys::by_status(status, start),
                    &keys::by_status(status, end),
                )]
            }
            (None, None) => {
                vec![scan(
                    &keys::of_run(keys::RUN, start),
                    &keys::of_run(keys::RUN, end),
                )]
            }
        };
        // Each scan with its next entry, by that entry's id.
        let mut heads = BTreeMap::new();
        let advance = |heads: &mut BTreeMap<_, _>, at: usize, mut scan| {
            if let Some((key, value)) = Scan::next(&mut scan).transpose()? {
                let row = (value.len() > size_of::<JobHash>()).then_some(value);
                heads.insert((keys::trailing(&key), at), (row, scan));
            }
            Ok(())
        };
        for (at, scan) in scans.into_iter().enumerate() {
            advance(&mut heads, at, scan)?;
        }
        while let Some(((id, at), (row, scan))) = heads.pop_last()
            && newest.wants(id)
        {
            // A scan sees the tables as they were when it began. A run that was open then may have ended in
            // a layer that they have taken since.
            let has_ended = |row: &Slice| Header::of(row).is_some_and(|row| row.status.is_final());
            let row = match row.filter(has_ended) {
                Some(stored) => self.current().row(id).or(Some(stored)),
                None => self.row(id)?,
            };
            if let Some(row) = row.filter(|row| filter.matches(row)) {
                newest.offer(id, row);
            }
            advance(&mut heads, at, scan)?;
        }
        Ok(())
    }

    /// A scan, newest first, for each of these consecutive statuses that the job has runs of. Most jobs have
    /// few, so each seek goes to the next status that is there.
    fn scans_of_job(
        &self,
        job: JobHash,
        mut statuses: &[RunStatus],
        Range { start, end }: Range<RunId>,
    ) -> Result<Vec<Scan<'_>>, StoreError> {
        let mut scans = Vec::<Scan<'_>>::new();
        while let (Some(&lowest), Some(&highest)) = (statuses.first(), statuses.last()) {
            let (low, high) = (
                keys::by_job(job, lowest, start),
                keys::by_job(job, highest, end),
            );
            let mut scan = self.tables.scan(&low, &high, Order::Descending);
            let Some(first) = scan.next().transpose()? else {
                break;
            };
            let reached =
                statuses.partition_point(|&it| keys::by_job(job, it, 0)[..] <= first.0[..]);
            statuses = &statuses[..reached];
            if keys::trailing(&first.0) < end
                && let Some(&status) = statuses.split_off_last()
            {
                let low = keys::by_job(job, status, start);
                let is_within = move |entry: &Result<Pair, _>| !matches!(entry, Ok((key, _)) if key[..] < low[..]);
                scans.push(Box::new(
                    [Ok(first)].into_iter().chain(scan).take_while(is_within),
                ));
            }
        }
        Ok(scans)
    }

    /// Up to `limit` unreported runs past `place`, which it moves on.
    pub(crate) fn results(&self, place: &mut u64, limit: usize) -> Result<Vec<Run>, StoreError> {
        let state = self.current();
        let found: Vec<_> = (state.outbox.after(*place).take(limit))
            .map(|(place, id)| (place, id, state.row(id)))
            .collect();
        drop(state);
        let last_place = found.last().map_or(*place, |found| found.0);
        let mut rows = Vec::with_capacity(found.len());
        for (_, id, recent) in found {
            let row = recent.map_or_else(|| self.row(id), |row| Ok(Some(row)))?;
            rows.extend(row.map(|row| (id, row)));
        }
        let runs = self.decode(rows)?;
        *place = last_place;
        Ok(runs)
    }

    pub(crate) fn unreported_count(&self) -> usize {
        self.current().outbox.len()
    }

    /// Whether a run read from the store has its parameters, which an old one may have lost to eviction.
    pub(crate) fn has_params(run: &Run) -> bool {
        run.terms.params_under.is_none() || !run.params.is_empty()
    }

    fn decode(
        &self,
        rows: impl IntoIterator<Item = (RunId, Slice)>,
    ) -> Result<Vec<Run>, StoreError> {
        let mut long_params = BTreeMap::<RunId, Arc<str>>::new();
        let decode = |(id, row): (RunId, Slice)| {
            let garbled = || StoreError::damaged(&self.path(), format_args!("run {id} is garbled"));
            let mut run = row::decode(id, &row).ok_or_else(garbled)?;
            if let Some(under) = run.terms.params_under {
                if let Entry::Vacant(slot) = long_params.entry(under) {
                    let stored = self.get(&keys::of_run(keys::PARAMS, under))?;
                    let text = stored.as_ref().and_then(|value| value.get(8..));
                    let text = String::from_utf8_lossy(text.unwrap_or_default());
                    slot.insert(text.into());
                }
                run.params = Arc::clone(&long_params[&under]);
            }
            Ok(run)
        };
        let runs = rows.into_iter().map(decode).collect();
        // Nobody may learn of an end that a crash could still undo. This also waits for a write under way.
        self.flush();
        runs
    }
}

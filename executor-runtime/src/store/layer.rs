//! What one journal holds, in memory. It hides what the tables hold under the same keys.
//!
//! A run's three states overwrite each other here, and its index entries are made only when the layer goes
//! into the tables. So the tables get each run once, in bulk, away from the threads that run jobs.

use std::collections::BTreeMap;

use lsm_tree::Slice;

use super::batch::Change;
use super::keys::JobHash;
use super::row::Header;
use super::{RunId, RunStatus, keys};

/// An index entry holds a copy of a row up to this size, so that a page of runs is read from one place.
const COPIED_ROW_BYTES: usize = 1_024;

/// A key, and its value unless it is deleted.
pub(super) type Entry = (Slice, Option<Slice>);

#[derive(Debug)]
pub(super) struct Row {
    pub(super) bytes: Slice,
    /// An earlier layer had the run, so the tables may list it as queued or running.
    carried: bool,
}

#[derive(Debug, Default)]
pub(super) struct Layer {
    pub(super) runs: BTreeMap<RunId, Row>,
    pub(super) pairs: BTreeMap<Slice, Option<Slice>>,
    /// When each unreported run ended, or `None` for one of an earlier layer that has been acknowledged.
    reports: BTreeMap<RunId, Option<u64>>,
    /// The size of the batches applied.
    pub(super) bytes: usize,
    /// The most that any run's id, here or in an earlier layer, is ahead of the microsecond of its acceptance.
    /// A fire takes an id for each shard, and ids never go back with the clock.
    pub(super) id_lead: u64,
}

impl Layer {
    pub(super) fn empty(id_lead: u64) -> Self {
        Self {
            id_lead,
            ..Self::default()
        }
    }

    pub(super) fn apply(&mut self, change: Change, key: &[u8], value: &[u8]) {
        let id = keys::leading(key);
        match change {
            Change::NewRun | Change::Run => {
                let carried = change == Change::Run;
                let accepted = Header::of(value).map_or(id, |header| header.queued_at / 1_000);
                self.id_lead = self.id_lead.max(id.saturating_sub(accepted));
                (self.runs.entry(id))
                    .and_modify(|row| row.bytes = value.into())
                    .or_insert_with(|| Row {
                        bytes: value.into(),
                        carried,
                    });
            }
            Change::Put => drop(self.pairs.insert(key.into(), Some(value.into()))),
            Change::Delete => drop(self.pairs.insert(key.into(), None)),
            Change::Report => drop(self.reports.insert(id, Some(keys::leading(value)))),
            Change::Acknowledge => {
                if self.reports.remove(&id).flatten().is_none() {
                    self.reports.insert(id, None);
                }
            }
        }
    }

    /// Everything to write to the tables, in the order of the keys.
    pub(super) fn entries(&self, generation: u64) -> impl Iterator<Item = Entry> {
        let (mut by_job, mut by_status) = (Vec::new(), Vec::new());
        for (&id, row) in &self.runs {
            let Some(Header { job, status, .. }) = Header::of(&row.bytes) else {
                continue;
            };
            let stale = [RunStatus::Queued, RunStatus::Running]
                .into_iter()
                .filter(|&earlier| row.carried && earlier != status);
            for earlier in stale {
                by_job.push((keys::by_job(job, earlier, id), None));
                by_status.push((keys::by_status(earlier, id), None));
            }
            // Successes lie close together among the runs, so their list needs no copies.
            let is_copied = row.bytes.len() <= COPIED_ROW_BYTES;
            let value = |is_copied| match is_copied {
                true => Some(&row.bytes[..]),
                false => Some(&row.bytes[..size_of::<JobHash>()]),
            };
            by_job.push((keys::by_job(job, status, id), value(is_copied)));
            let is_copied = is_copied && status != RunStatus::Succeeded;
            by_status.push((keys::by_status(status, id), value(is_copied)));
        }
        by_job.sort_unstable_by_key(|entry| entry.0);
        by_status.sort_unstable_by_key(|entry| entry.0);

        let number = |number: u64| Slice::from(number.to_be_bytes());
        let pairs = |from: u8, to: u8| {
            let range = self.pairs.range(Slice::from([from])..Slice::from([to + 1]));
            range.map(|(key, value)| (key.clone(), value.clone()))
        };
        let by_job = (by_job.into_iter()).map(|(key, row)| (key.into(), row.map(Slice::from)));
        let reports = (self.reports.iter())
            .map(move |(&id, at)| (keys::of_run(keys::UNREPORTED, id).into(), at.map(number)));
        let runs = (self.runs.iter())
            .map(|(&id, row)| (keys::of_run(keys::RUN, id).into(), Some(row.bytes.clone())));
        let by_status =
            (by_status.into_iter()).map(|(key, row)| (key.into(), row.map(Slice::from)));
        [
            (keys::GENERATION, generation),
            (keys::ID_LEAD, self.id_lead),
        ]
        .map(|(key, value)| ([key].into(), Some(number(value))))
        .into_iter()
        .chain(by_job)
        .chain(pairs(keys::ONCE, keys::RECORD))
        .chain(reports)
        .chain(pairs(keys::PARAMS, keys::PARAMS))
        .chain(runs)
        .chain(by_status)
    }
}

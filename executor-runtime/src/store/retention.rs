//! Which runs leave the history.
//!
//! A run goes once it is older than `max_age`. When the tables near `max_size`, the jobs that hold most
//! give up their oldest runs, down to a common level, and a job below that level loses nothing. So a busy
//! job pushes out only its own history. Runs that have not ended, or have not been reported, always stay.
//!
//! Evicting writes the tables anew, and the old ones go only afterwards. The shares of `max_size` below
//! leave room for both, and for what is added meanwhile.

use std::collections::{HashMap, HashSet};
use std::time::SystemTime;

use super::keys::{self, JobHash};
use super::row::{self, Header};
use super::tables::Order;
use super::{Inner, RunId, StoreError};

/// At this percentage of `max_size`, evicting begins.
pub(super) const EVICT_AT: u64 = 40;
/// This percentage is kept.
const KEEP: u64 = 25;
/// Past these percentages, nothing is added to the tables while they are merged, which may copy them all, or
/// evicted from.
pub(super) const HOLD_MERGING_AT: u64 = 44;
pub(super) const HOLD_EVICTING_AT: u64 = 48;

/// What a run's keys weigh, beside its row and the indexes' copies of it.
const INDEX_BYTES: u64 = 40;

#[derive(Default)]
pub(super) struct Eviction {
    /// Each job's newest run to go.
    up_to: HashMap<JobHash, RunId>,
    /// Runs that have not ended, and the keys of long parameters that are still needed.
    open: HashSet<RunId>,
    /// These lose only their logs.
    unreported: HashSet<RunId>,
}

impl Eviction {
    pub(super) fn covers(&self, key: &[u8], value: &[u8]) -> bool {
        keys::owner(key, value).is_some_and(|(job, id)| {
            self.up_to.get(&job).is_some_and(|&last| id <= last)
                && !self.open.contains(&id)
                && (key[0] == keys::LOG || !self.unreported.contains(&id))
        })
    }
}

impl Inner {
    /// This percentage of `max_size`, in bytes.
    pub(super) fn share(&self, percent: u64) -> u64 {
        self.max_size / 100 * percent
    }

    /// Whether the oldest run is far enough past `max_age` to be worth a rewrite.
    pub(super) fn has_expired_runs(&self) -> Result<bool, StoreError> {
        let age = self.config.max_age;
        let limit = ago(age.saturating_add(age / 8));
        let unreported = self.unreported();
        for entry in self.tables.all(keys::RUN, Order::Ascending) {
            let (key, row) = entry?;
            if let Some(header) = Header::of(&row)
                && header.status.is_final()
                && !unreported.contains(&keys::trailing(&key))
            {
                return Ok(header.queued_at < limit);
            }
        }
        Ok(false)
    }

    pub(super) fn plan_eviction(&self) -> Result<Eviction, StoreError> {
        // One view of the tables is not needed: a run that was open in either pass is kept, and one that
        // was not yet in the first is younger than any that goes.
        let size = self.tables.bytes();
        let mut eviction = Eviction::default();
        let (mut held, mut newest) = (HashMap::<JobHash, u64>::new(), 0);
        self.each_run(|id, header, row| {
            *held.entry(header.job).or_default() += weight(header, row);
            newest = id;
            if !header.status.is_final() {
                eviction.open.insert(id);
            }
        })?;
        // After the pass, so that a run which has ended since is in one set or the other.
        eviction.unreported = self.unreported();

        // Weights are of plain bytes, and the tables are compressed.
        let kept_part = match size > self.share(EVICT_AT) {
            true => self.share(KEEP) as f64 / size as f64,
            false => 1.0,
        };
        let budget = held.values().sum::<u64>() as f64 * kept_part;
        let level = common_level(held.values().copied().collect(), budget.ceil() as u64);
        let expired = ago(self.config.max_age);
        self.each_run(|id, header, row| {
            if !header.status.is_final() || eviction.open.contains(&id) {
                eviction.open.insert(id);
                eviction.open.extend(params_of(id, row));
            } else if eviction.unreported.contains(&id) {
                eviction.unreported.extend(params_of(id, row));
            }
            if let Some(held) = held.get_mut(&header.job).filter(|_| id <= newest)
                && (*held > level || header.queued_at < expired)
            {
                *held = held.saturating_sub(weight(header, row));
                eviction.up_to.insert(header.job, id);
            }
        })?;
        Ok(eviction)
    }

    fn unreported(&self) -> HashSet<RunId> {
        let state = self.current();
        state.outbox.after(0).map(|(_, id)| id).collect()
    }

    fn each_run(&self, mut visit: impl FnMut(RunId, Header, &[u8])) -> Result<(), StoreError> {
        for entry in self.tables.all(keys::RUN, Order::Ascending) {
            let (key, row) = entry?;
            if self.is_closing() {
                return Err(StoreError::Closed);
            }
            if let Some(header) = Header::of(&row) {
                visit(keys::trailing(&key), header, &row);
            }
        }
        Ok(())
    }
}

fn params_of(id: RunId, row: &[u8]) -> Option<RunId> {
    row::decode(id, row)?.terms.params_under
}

fn ago(age: std::time::Duration) -> u64 {
    SystemTime::now().checked_sub(age).map_or(0, row::stamp)
}

fn weight(header: Header, row: &[u8]) -> u64 {
    2 * row.len() as u64 + u64::from(header.attached_bytes) + INDEX_BYTES
}

/// The most that each job may keep, so that together they keep no more than `budget`.
fn common_level(mut held: Vec<u64>, mut budget: u64) -> u64 {
    held.sort_unstable();
    for (smaller, &bytes) in held.iter().enumerate() {
        let even_share = budget / (held.len() - smaller) as u64;
        if bytes > even_share {
            return even_share;
        }
        budget -= bytes;
    }
    u64::MAX
}

//! The cluster's recent runs, which are read only when someone asks.

use std::cmp::Reverse;

use super::Shared;
use super::connection::explain;
use super::layout::{Key, Name, Slot, Znode};
use super::ledger::RunRecord;
use super::mirror::{READS_PER_REQUEST, Read};
use super::soundness::Sound;

/// The `limit` runs that ended last, newest first.
pub(super) async fn read(
    shared: &Shared,
    job: Option<&str>,
    limit: usize,
) -> Result<Vec<(Name, Slot, RunRecord)>, String> {
    let connection = shared
        .connection
        .lock()
        .upgrade()
        .filter(|_| shared.outage.lock().is_none());
    let connection =
        connection.ok_or("ZooKeeper, which keeps the cluster's runs, is out of reach")?;
    let mut records = Vec::new();
    for places in places(shared, job, limit).chunks(READS_PER_REQUEST) {
        let znodes = places
            .iter()
            .map(|(job, slot, n)| Znode::Job(job.clone(), Key::History(*slot, *n)));
        let reads: Vec<_> = znodes.map(Read::once).collect();
        let answers = connection
            .read(&reads)
            .await
            .map_err(|error| explain(&error))?;
        records.extend(
            places
                .iter()
                .zip(answers)
                .filter_map(|((job, slot, _), found)| {
                    let record: RunRecord = serde_json::from_slice(&found.ok()??.data).ok()?;
                    record.work.is_sound().then(|| (job.clone(), *slot, record))
                }),
        );
    }
    records.sort_by_key(|(.., record)| Reverse(record.ended_at));
    records.truncate(limit);
    Ok(records)
}

/// The newest `limit` runs are all in the `limit` slots that had one last.
fn places(shared: &Shared, job: Option<&str>, limit: usize) -> Vec<(Name, Slot, u64)> {
    let node = shared.node.lock();
    let trees = node
        .mirror
        .trees()
        .filter(|(name, _)| job.is_none_or(|job| job == &***name));
    let mut slots: Vec<_> = trees
        .flat_map(|(name, tree)| {
            tree.markers()
                .map(move |(slot, marker)| (marker.recorded_at, name, tree, slot))
        })
        .collect();
    slots.sort_by_key(|&(recorded_at, ..)| Reverse(recorded_at));
    let newest = slots.into_iter().take(limit);
    newest
        .flat_map(|(_, name, tree, slot)| tree.history(slot).map(move |n| (name.clone(), slot, n)))
        .collect()
}

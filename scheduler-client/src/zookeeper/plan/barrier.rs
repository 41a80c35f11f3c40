//! Hooks in a job with Java nodes, whose once-per-fire listeners meet at two barriers (rule 14).

use std::time::Duration;

use executor_runtime::job::Cause;

use super::finish::owe;
use super::view::View;
use crate::zookeeper::duty::{Note, Report, Rules};
use crate::zookeeper::layout::{Fixed, Key, Slot, is_ours};
use crate::zookeeper::ledger::{Claim, Fire, Marker, Work};
use crate::zookeeper::txn::Txn;

/// How long shards wait for the others to arrive.
const PATIENCE: Duration = Duration::from_secs(60);
/// Java orders a latch's entries by what follows `latch-`, so this one is first.
const ENTRY: &str = "executor-latch-";

fn takes_part(rules: &Rules, slot: Slot, claim: &Claim) -> Option<u32> {
    slot.shard()
        .filter(|_| rules.has_hooks() && claim.beside_java && claim.work.attempt() == 1)
}

pub(super) fn arrive(rules: &Rules, barrier: Fixed, slot: Slot, claim: &Claim, txn: &mut Txn) {
    if let Some(shard) = takes_part(rules, slot, claim) {
        txn.put(Key::numbered(barrier, shard), "");
    }
}

pub(super) fn holds_back(view: &View, rules: &Rules, slot: Slot, claim: &Claim) -> bool {
    takes_part(rules, slot, claim)
        .is_some_and(|shard| view.tree.has(Key::numbered(Fixed::Started, shard)))
}

/// Runs the hook if one of our shards was the last to arrive, and then opens the barrier.
pub(super) fn tend(view: &View, rules: &Rules, txn: &mut Txn) {
    let barriers = [
        (Slot::Before, Fixed::Started, Fixed::StartedLatch),
        (Slot::After, Fixed::Completed, Fixed::CompletedLatch),
    ];
    for (slot, barrier, latch) in barriers.into_iter().filter(|_| rules.has_hooks()) {
        let Some((last, arrival)) = view
            .tree
            .children(barrier)
            .max_by_key(|(_, entry)| entry.stamp.created_zxid)
        else {
            continue;
        };
        let hook = view.tree.record::<Marker>(Key::Marker(slot));
        let entry = Key::Child(latch, ENTRY.into());
        if hook.is_some_and(|marker| marker.unfinished().next().is_some()) {
            continue;
        }
        if view.tree.has(entry.clone()) {
            txn.delete(entry);
            open(view, barrier, txn);
            continue;
        }
        if view.tree.children(latch).next().is_some() {
            continue;
        }
        let is_complete = Some(view.tree.children(barrier).count())
            >= view.tree.total().map(|total| total as usize);
        let is_ours_to_run = last
            .parse()
            .ok()
            .and_then(|shard| view.tree.owner(shard))
            .is_some_and(is_ours);
        if is_complete && is_ours_to_run {
            txn.check_latch_is_free(latch);
            txn.create(entry, "", true);
            if let Some(mut marker) = hook.filter(|_| rules.hook(slot).is_some()).cloned() {
                let held = view
                    .working_shards()
                    .flat_map(|marker| &marker.held)
                    .map(|claim| claim.work.fire.time);
                let time = held
                    .chain(view.working_shards().filter_map(|marker| marker.javas_fire))
                    .max();
                let work = Work::new(
                    Fire::scheduled(time.unwrap_or(arrival.stamp.created)),
                    marker.total,
                    Cause::Schedule,
                );
                owe(slot, &mut marker, work, txn);
                txn.put(Key::Marker(slot), marker);
            }
        } else if slot == Slot::Before && view.has_lasted(arrival.stamp.created_zxid, PATIENCE) {
            open(view, barrier, txn);
            let text = "the hook was not run, as some shards never came to the barrier. Either one is disabled, or the Java nodes have no distributed listener";
            txn.then(Note::Report(Report::Missed(text.into())));
        }
    }
}

/// Java's nodes wait for the deletion of the barrier itself.
fn open(view: &View, barrier: Fixed, txn: &mut Txn) {
    view.tree
        .children(barrier)
        .for_each(|(shard, _)| txn.delete(Key::Child(barrier, shard.clone())));
    txn.delete(barrier);
}

//! Taking over the runs of a node that is gone, ours (rule 7) or Java's (rule 13).

use std::time::Duration;

use executor_runtime::job::{Cause, RunStatus, Setback};

use super::finish::{conclude, let_go};
use super::view::View;
use crate::zookeeper::duty::{ClaimId, End, Note, Report, Rules};
use crate::zookeeper::layout::{Fixed, Key, Name, Part, Slot, Znode, is_ours};
use crate::zookeeper::ledger::{Claim, Ending, Fire, Marker, Work};
use crate::zookeeper::txn::Txn;

/// Java's survivors act within moments and check nothing, so they go first. A Java node that has only
/// reconnected is also back by then.
pub(super) const JAVAS_HEAD_START: Duration = Duration::from_secs(2);

impl View<'_> {
    /// Whether Java has removed the claim's `running`, as it does when it queues the shard for a failover.
    pub(super) fn java_has_taken(&self, slot: Slot, holder: &str, claim: &Claim) -> bool {
        let fails_over = self
            .tree
            .config()
            .is_some_and(|(_, config)| config.failover && config.monitor_execution);
        let is_gone = |shard| self.part(shard, Part::Running) != Some(holder);
        claim.beside_java
            && fails_over
            && !self.tree.has_instance(holder)
            && slot.shard().is_some_and(is_gone)
    }
}

pub(super) fn take_over(view: &View, _: &Rules, txn: &mut Txn) {
    for (slot, marker) in view.tree.markers() {
        match (&marker.holder, slot) {
            (Some(holder), _) if !view.mirror.members.contains_key(holder) => {
                from_ours(view, slot, marker, holder, txn)
            }
            (None, Slot::Shard(shard)) => from_java(view, shard, marker, txn),
            _ => {}
        }
        if txn.is_full() {
            return;
        }
    }
}

fn from_ours(view: &View, slot: Slot, before: &Marker, holder: &Name, txn: &mut Txn) {
    // This process's own runs have been interrupted, and are released when they have really ended.
    let is_still_here = |claim: &Claim| {
        view.duty
            .runs
            .contains_key(&ClaimId::new(view.tree, slot, claim.number))
    };
    let beside_java = before.held.iter().any(|claim| claim.beside_java);
    if before.held.iter().any(is_still_here)
        || beside_java && !view.has_lasted((slot, holder), JAVAS_HEAD_START)
    {
        return;
    }
    let Some(is_queued) = slot
        .shard()
        .map_or(Some(false), |shard| unqueue(view, shard, txn))
    else {
        return;
    };
    txn.check_absent(Znode::Member(holder.clone()));
    let mut marker = Marker {
        held: Vec::new(),
        ..before.clone()
    };
    for claim in &before.held {
        let is_javas = !is_queued && view.java_has_taken(slot, holder, claim);
        let (message, setback) = match is_javas {
            true => (
                "its node's session ended, and a Java node has taken the shard over",
                None,
            ),
            false => ("its node's session ended", Some(Setback::CutOff)),
        };
        let end = End {
            ending: Some(Ending::new(RunStatus::Lost, message)),
            setback,
            provisional: false,
        };
        let is_run_again =
            conclude(view, (slot, &mut marker), (holder, &claim.work), end, txn) || is_javas;
        txn.then(Note::Report(Report::Failover {
            slot,
            from: holder.clone(),
            is_run_again,
        }));
    }
    let_go(view, (slot, &mut marker), txn);
    txn.put(Key::Marker(slot), marker);
}

/// Also clears the znodes that would otherwise block the shard for good.
fn from_java(view: &View, shard: u32, before: &Marker, txn: &mut Txn) {
    let is_dead = |id: &str| {
        !id.is_empty() && !view.tree.has_instance(id) && !view.mirror.members.contains_key(id)
    };
    let [running, taken, taker] =
        [Part::Running, Part::Taken, Part::Taker].map(|part| view.part(shard, part));
    let is_alive = running.is_some_and(|id| !is_dead(id)) || taken.is_some();
    let dead = running.or(taker).filter(|id| is_dead(id));
    let is_queued = view.tree.has(Key::numbered(Fixed::Orphans, shard));
    if is_alive
        || !(dead.is_some() || is_queued)
        || !view.has_lasted(("orphan", shard, dead), JAVAS_HEAD_START)
    {
        return;
    }
    if unqueue(view, shard, txn).is_none() {
        return;
    }
    txn.delete(Key::Part(shard, Part::Running));
    txn.delete(Key::Part(shard, Part::Taker));
    let from: Name = dead.or(view.tree.owner(shard)).unwrap_or_default().into();
    if shard >= before.total || !is_queued && is_ours(&from) {
        return;
    }
    let began = view
        .tree
        .stamp(Key::Part(shard, Part::Running))
        .map_or(view.now, |stamp| stamp.created);
    let work = Work::new(
        Fire::scheduled(before.javas_fire.unwrap_or(began)),
        before.total,
        Cause::Schedule,
    );
    let ending = Some(Ending::new(RunStatus::Lost, "its Java node is gone"));
    let end = End {
        ending,
        setback: Some(Setback::CutOff),
        provisional: false,
    };
    let (slot, mut marker) = (Slot::Shard(shard), before.clone());
    let is_run_again = conclude(view, (slot, &mut marker), (&from, &work), end, txn);
    txn.then(Note::Report(Report::Failover {
        slot,
        from,
        is_run_again,
    }));
    txn.put(Key::Marker(slot), marker);
}

/// Takes the shard out of Java's failover queue, and says whether it was there. `None` while a Java node
/// may be doing the same.
fn unqueue(view: &View, shard: u32, txn: &mut Txn) -> Option<bool> {
    let orphan = Key::numbered(Fixed::Orphans, shard);
    if !view.tree.has(orphan.clone()) {
        return Some(false);
    }
    if view.tree.children(Fixed::FailoverLatch).next().is_some() {
        return None;
    }
    txn.check_latch_is_free(Fixed::FailoverLatch);
    txn.delete(orphan);
    Some(true)
}

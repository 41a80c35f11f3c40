//! Joining a job, leaving it, and its election.

use super::view::View;
use crate::zookeeper::duty::{Note, Rules};
use crate::zookeeper::layout::{Fixed, Key, Part, Slot, ip_of, is_ours};
use crate::zookeeper::ledger::Marker;
use crate::zookeeper::tree::{DISABLED, ENABLED};
use crate::zookeeper::txn::Txn;

impl View<'_> {
    pub(super) fn must_stay_out(&self) -> bool {
        let section = &self.profile.section;
        let is_unsuited = self.duty.usable_rules().is_some_and(|rules| {
            let wanted = &rules.terms.labels;
            !wanted.is_subset(&section.labels) || (section.reserved && wanted.is_empty())
        });
        is_unsuited
            || self.session.is_withdrawing()
            || self.duty.dismissed
            || self.duty.local.is_none()
            || self.refusal().is_some()
    }
}

/// Also puts back a server entry that Java's sweep of dead ones has taken by mistake.
pub(super) fn join(view: &View, txn: &mut Txn) {
    if view.agreed_rules().is_none() || view.must_stay_out() {
        return;
    }
    let (id, ip) = (view.me(), ip_of(view.me()));
    let server = Key::Child(Fixed::Servers, ip.into());
    if view.tree.text(server.clone()).is_none_or(str::is_empty) {
        let is_disabled = view
            .tree
            .config()
            .is_some_and(|(_, config)| config.disabled);
        txn.put(server.clone(), if is_disabled { DISABLED } else { ENABLED });
    }
    if !view.duty.joined {
        txn.check(server);
        let data = format!("jobInstanceId: {id}\nserverIp: {ip}\n");
        txn.create(Key::Child(Fixed::Instances, id.clone()), &*data, true);
    }
}

pub(super) fn leave(view: &View, txn: &mut Txn) {
    let is_leaving = view.duty.joined && view.must_stay_out();
    // Java would take the instance's end for a crash, and run those shards again at once.
    if is_leaving && view.is_mixed && !view.duty.runs.is_empty() {
        return;
    }
    if view.is_leader() && (is_leaving || !view.is_enabled(view.me())) {
        txn.delete(Fixed::Processing);
        txn.delete(Fixed::Leader);
    }
    if is_leaving {
        leave_owed_runs_to_java(view, txn);
        txn.delete(Key::Child(Fixed::Instances, view.me().clone()));
        txn.then(Note::Leaving);
    }
}

/// Only the last of our nodes does that, as any other would run them with their own fire times.
fn leave_owed_runs_to_java(view: &View, txn: &mut Txn) {
    let is_last = view
        .tree
        .children(Fixed::Instances)
        .all(|(id, _)| id == view.me() || !is_ours(id));
    if !is_last
        || !view.tree.has_java()
        || view
            .tree
            .config()
            .is_none_or(|(_, config)| !config.failover)
    {
        return;
    }
    for (slot, marker) in view.tree.markers() {
        let (Slot::Shard(shard), Some(last)) = (slot, marker.owed.last()) else {
            continue;
        };
        if shard < marker.total && view.part(shard, Part::Running).is_none() {
            let javas_fire = Some(last.fire.time);
            txn.put(
                Key::Marker(slot),
                Marker {
                    owed: Vec::new(),
                    javas_fire,
                    ..marker.clone()
                },
            );
            txn.put(Key::numbered(Fixed::Orphans, shard), "");
        }
    }
}

pub(super) fn elect(view: &View, _: &Rules, txn: &mut Txn) {
    let is_vacant =
        !view.tree.has(Fixed::Leader) && view.tree.children(Fixed::ElectionLatch).next().is_none();
    if is_vacant && view.is_enabled(view.me()) && !view.must_stay_out() {
        txn.check_latch_is_free(Fixed::ElectionLatch);
        txn.create(Fixed::Leader, &**view.me(), true);
    }
}

//! Collecting what nobody needs any more (rule 16).

use std::time::Duration;

use super::view::{View, later};
use crate::zookeeper::duty::Rules;
use crate::zookeeper::layout::{Fixed, Key, ip_of};
use crate::zookeeper::ledger::Request;
use crate::zookeeper::tree::DISABLED;
use crate::zookeeper::txn::Txn;

/// An operator's switch should outlast a repair. So must a Java node's entry, as one that returns from a
/// partition and finds none disables itself.
const LONG_ABSENCE: Duration = Duration::from_secs(24 * 3600);

pub(super) fn collect(view: &View, rules: &Rules, txn: &mut Txn) {
    let tree = view.tree;
    let java_seen = tree.control().and_then(|control| control.java_seen);
    let java_may_return = java_seen.is_some_and(|seen| view.now < later(seen, LONG_ABSENCE));
    for (ip, entry) in tree.children(Fixed::Servers) {
        let server = Key::Child(Fixed::Servers, ip.clone());
        let is_kept = java_may_return || tree.text(server.clone()) == Some(DISABLED);
        let absence = if is_kept {
            LONG_ABSENCE
        } else {
            view.session.timeout
        };
        if tree
            .children(Fixed::Instances)
            .all(|(id, _)| ip_of(id) != &**ip)
            && view.has_lasted((ip, entry.stamp.modified_zxid), absence)
        {
            txn.delete_some([server]);
        }
    }
    for (id, _) in tree.children(Fixed::Triggers) {
        if !tree.has_instance(id) && view.has_lasted(("trigger", id), view.session.timeout) {
            txn.delete_some([Key::Child(Fixed::Triggers, id.clone())]);
        }
    }
    for (number, _) in tree.numbered::<Request>(Key::Request) {
        if view.is_finished(rules, number) {
            txn.delete_some([Key::Request(number)]);
        }
    }
    for (slot, marker) in tree.markers() {
        if !view.is_active(rules, slot, marker) && marker.unfinished().next().is_none() {
            let history = tree.history(slot).map(|n| Key::History(slot, n));
            txn.delete_some(history.chain([Key::Marker(slot)]));
        }
    }
}

/// Deletes the ledger of a job that has been removed, by our API or by ElasticJob's.
pub(super) fn bury(view: &View, txn: &mut Txn) {
    let (tree, members) = (view.tree, &view.mirror.members);
    let Some(control) = tree
        .control()
        .filter(|control| control.removed || !tree.has(Fixed::Root))
    else {
        return;
    };
    let is_in_use = tree.children(Fixed::Instances).next().is_some()
        || tree.markers().any(|(_, marker)| {
            marker
                .holder
                .as_ref()
                .is_some_and(|id| members.contains_key(id))
        });
    if is_in_use || members.keys().next() != Some(view.me()) || !view.duty.orders.is_empty() {
        return;
    }
    // Children come first, and the control znode, which says that the work is unfinished, last.
    let ledger = tree.keys().rev().filter(|&key| *key > Key::Control);
    let javas = tree
        .keys()
        .rev()
        .filter(|&key| *key < Key::Control && control.java_seen.is_none());
    txn.delete_some(ledger.chain(javas).chain([&Key::Control]).cloned());
    txn.check(Key::Control);
}

//! Sharing fires with Java's nodes, and taking the orders of ElasticJob's lifecycle API.

use std::time::Duration;

use executor_runtime::job::{Cause, Misfire};

use super::finish::owe;
use super::orders::{add_request, set_servers};
use super::slots::pass_times;
use super::view::{View, later};
use crate::zookeeper::duty::{Note, Report, Rules};
use crate::zookeeper::layout::{Fixed, Key, Part, Slot, is_ours};
use crate::zookeeper::ledger::{Control, Fire, Marker, Request, Work};
use crate::zookeeper::tree::DISABLED;
use crate::zookeeper::txn::Txn;

const SIGHTING_INTERVAL: Duration = Duration::from_secs(3600);

/// Settles whose each scheduled time is before its shard can change sides (rule 11).
pub(super) fn divide_fires(view: &View, rules: &Rules, txn: &mut Txn) {
    let flag = view.tree.stamp(Fixed::Necessary).filter(|_| view.is_mixed);
    let until = flag.map_or(view.now, |flag| flag.created.min(view.now));
    for (slot, before) in view.tree.markers() {
        let Some((shard, owner)) = slot
            .shard()
            .and_then(|shard| Some((shard, view.tree.owner(shard)?)))
        else {
            continue;
        };
        if !view.is_mixed && before.owed.iter().all(|work| !work.provisional) {
            continue;
        }
        let mut marker = before.clone();
        if !view.java_is_resharding() {
            marker
                .owed
                .retain_mut(|work| !std::mem::take(&mut work.provisional) || is_ours(owner));
        }
        if let Some(mut cursor) = view.cursor(rules, before).filter(|_| shard < before.total) {
            if !is_ours(owner) {
                // What a node that is gone has not run stays owed.
                let its = if view.tree.has_instance(owner) {
                    until
                } else {
                    until.min(view.attended_since())
                };
                marker.javas_fire = pass_times(&mut cursor, its, view.now).or(marker.javas_fire);
            }
            while let Some(due) = cursor
                .pending(view.now)
                .filter(|&due| flag.is_some() && due <= until)
            {
                let fire = cursor
                    .advance(due, due.max(view.attended_since().min(until)))
                    .fire;
                if let Some(time) =
                    fire.filter(|&time| !rules.pause.is_some_and(|pause| pause.covers(time)))
                {
                    owe(
                        slot,
                        &mut marker,
                        Work::new(Fire::scheduled(time), before.total, Cause::Schedule),
                        txn,
                    );
                }
            }
            marker.place = Some(cursor.place);
        }
        if marker != *before && !txn.is_heavy() {
            txn.put(Key::Marker(slot), marker);
        }
    }
    let Some(control) = view.tree.control().filter(|_| view.tree.has_java()) else {
        return;
    };
    // A Java node enables its server each time it starts.
    if rules.is_paused() {
        set_servers(view, DISABLED, txn);
    }
    if control
        .java_seen
        .is_none_or(|seen| view.has_reached(later(seen, SIGHTING_INTERVAL)))
    {
        txn.put(
            Key::Control,
            Control {
                java_seen: Some(view.now),
                ..control.clone()
            },
        );
    } else if !txn.is_empty() {
        txn.check(Key::Control);
    }
}

/// Takes this node's `trigger` znode, and the `misfire` marks that Java has left on its shards.
pub(super) fn take_orders(view: &View, rules: &Rules, txn: &mut Txn) {
    if view.java_is_resharding() || view.tree.total().is_none() {
        return;
    }
    let trigger = Key::Child(Fixed::Triggers, view.me().clone());
    let triggered = view
        .tree
        .stamp(trigger.clone())
        .map(|stamp| Fire::requested(stamp.created, stamp.created));
    txn.delete(trigger);
    // The API writes one for each instance. Among our nodes alone, the leader's stands for all.
    if let Some(fire) = triggered
        .clone()
        .filter(|_| !view.is_mixed && view.is_leader())
    {
        let request = Request {
            fire,
            cause: Cause::Manual,
            params: None,
            only: None,
        };
        if let Err(why) = add_request(view, view.job, request, txn) {
            txn.then(Note::Report(Report::Missed(format!(
                "a trigger was dropped: {why}"
            ))));
        }
    }
    for (slot, before) in view.tree.markers() {
        let Slot::Shard(shard) = slot else { continue };
        if view.tree.owner(shard) != Some(view.me()) {
            continue;
        }
        let mark = view.tree.stamp(Key::Part(shard, Part::Misfire));
        txn.delete(Key::Part(shard, Part::Misfire));
        let made_up = mark.filter(|_| rules.terms.misfire == Misfire::FireOnce);
        let made_up =
            made_up.map(|mark| (Fire::requested(mark.created, mark.created), Cause::Schedule));
        let manual = triggered
            .clone()
            .filter(|_| view.is_mixed)
            .map(|fire| (fire, Cause::Manual));
        if let Some((fire, cause)) = manual
            .or(made_up)
            .filter(|_| view.is_enabled(view.me()) && !view.is_switched_off(slot))
        {
            let mut marker: Marker = before.clone();
            owe(slot, &mut marker, Work::new(fire, before.total, cause), txn);
            txn.put(Key::Marker(slot), marker);
        }
    }
}

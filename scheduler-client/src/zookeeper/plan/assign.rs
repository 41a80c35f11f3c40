//! The leader's work: giving each shard an owner, never while it runs (rules 9 and 11).

use std::time::Duration;

use super::failover::JAVAS_HEAD_START;
use super::view::{View, earlier, later};
use crate::zookeeper::duty::Rules;
use crate::zookeeper::layout::{Fixed, Key, Name, Part, Slot, is_ours};
use crate::zookeeper::ledger::Marker;
use crate::zookeeper::terms::MAX_SHARDS;
use crate::zookeeper::txn::Txn;

/// A Java node that found no flag has created its `running` znodes within this time.
const FLAG_SETTLES: Duration = Duration::from_millis(300);
/// How far from a scheduled time the flag is raised, unless fires are closer than three times this.
const CLEARANCE: Duration = Duration::from_secs(1);

pub(super) fn reshard(view: &View, rules: &Rules, txn: &mut Txn) {
    let Some(total) = view.tree.total() else {
        return;
    };
    let joined = view
        .tree
        .children(Fixed::Instances)
        .map(|(_, entry)| entry.stamp.created);
    let millis = joined.max().unwrap_or_default().as_millisecond();
    let owners = rules
        .terms
        .strategy
        .assign(view.job, view.enabled.clone(), total, millis);
    let is_static = view
        .tree
        .config()
        .is_some_and(|(_, config)| config.static_sharding)
        && view.tree.items().count() == total as usize;
    let stays = |shard, wanted: &Name| {
        view.tree
            .owner(shard)
            .is_some_and(|owner| owner == &**wanted || is_static && view.is_enabled(owner))
    };
    let moves: Vec<_> = (0..)
        .zip(owners)
        .filter(|(shard, wanted)| !stays(*shard, wanted))
        .collect();
    let surplus: Vec<_> = (view.tree.items().filter(|&shard| shard >= total))
        .take(MAX_SHARDS as usize)
        .collect();
    if view.is_mixed {
        with_java(view, rules, &moves, &surplus, txn);
    } else {
        among_ours(view, rules, &moves, &surplus, txn);
    }
}

/// Each shard moves as soon as it is idle, so a long run holds up no other. The flag only asks it to end.
fn among_ours(view: &View, rules: &Rules, moves: &[(u32, &Name)], surplus: &[u32], txn: &mut Txn) {
    let mut is_waiting = view.is_resizing(rules);
    for &(shard, owner) in moves {
        let marker = Key::Marker(Slot::Shard(shard));
        if view
            .tree
            .record::<Marker>(marker.clone())
            .is_some_and(|marker| marker.holder.is_some())
        {
            is_waiting = true;
        } else {
            txn.check(marker);
            txn.put(Key::Part(shard, Part::Owner), &**owner);
        }
    }
    remove(surplus, txn);
    match (is_waiting, view.tree.has(Fixed::Necessary)) {
        (true, false) => txn.create(Fixed::Necessary, "", false),
        (false, true) => txn.delete(Fixed::Necessary),
        _ => {}
    }
    txn.delete(Fixed::Processing);
}

/// ElasticJob's own steps, which its nodes wait for.
fn with_java(view: &View, rules: &Rules, moves: &[(u32, &Name)], surplus: &[u32], txn: &mut Txn) {
    let Some(flag) = view.tree.stamp(Fixed::Necessary) else {
        let may_return = |&(shard, _): &(u32, _)| {
            view.tree
                .owner(shard)
                .is_some_and(|id| !is_ours(id) && !view.tree.has_instance(id))
        };
        if (!moves.is_empty() || !surplus.is_empty())
            && (!moves.iter().any(may_return) || view.has_lasted("Java is gone", JAVAS_HEAD_START))
            && is_clear_of_fires(view, rules)
        {
            txn.create(Fixed::Necessary, "", false);
        }
        return;
    };
    let is_running = |shard| view.tree.has(Key::Part(shard, Part::Running));
    if !view.has_lasted(flag.created_zxid, FLAG_SETTLES) || view.tree.items().any(is_running) {
        return;
    }
    if !view.tree.has(Fixed::Processing) {
        // Java reads owners from a cache, which a deletion empties well before the flags are gone.
        moves
            .iter()
            .for_each(|&(shard, _)| txn.delete(Key::Part(shard, Part::Owner)));
        return txn.create(Fixed::Processing, "", true);
    }
    moves
        .iter()
        .for_each(|&(shard, owner)| txn.put(Key::Part(shard, Part::Owner), &**owner));
    remove(surplus, txn);
    txn.delete(Fixed::Necessary);
    txn.delete(Fixed::Processing);
}

/// Java's leader misses a node that comes or goes while it reshards. It would leave a newcomer idle for good,
/// and shards with an owner that is gone until it next reconciles.
pub(super) fn remind_java(view: &View, rules: &Rules, txn: &mut Txn) {
    let tree = view.tree;
    if tree.text(Fixed::Leader).is_none_or(is_ours)
        || view.java_is_resharding()
        || tree
            .config()
            .is_none_or(|(_, config)| config.static_sharding)
    {
        return;
    }
    let owners: Vec<_> = tree.items().filter_map(|shard| tree.owner(shard)).collect();
    let serving = view
        .enabled
        .iter()
        .filter(|&&id| owners.contains(&&**id))
        .count();
    let is_fair = owners.iter().all(|owner| view.is_enabled(owner))
        && serving == owners.len().min(view.enabled.len());
    if !is_fair
        && !view.enabled.is_empty()
        && view.has_lasted("unfair", JAVAS_HEAD_START)
        && is_clear_of_fires(view, rules)
    {
        txn.create(Fixed::Necessary, "", false);
    }
}

/// A flag that only some Java nodes see before a fire would have them run it under two assignments.
fn is_clear_of_fires(view: &View, rules: &Rules) -> bool {
    let next_after = |time| rules.plan.as_ref()?.next_after(time);
    let Some(next) = next_after(view.now) else {
        return true;
    };
    let period = next_after(next).map_or(Duration::MAX, |following| {
        next.duration_until(following).unsigned_abs()
    });
    let margin = CLEARANCE.min(period / 3);
    match next_after(earlier(view.now, margin)) {
        Some(near) if near < later(view.now, margin) => view.has_reached(later(near, margin)),
        _ => true,
    }
}

fn remove(shards: &[u32], txn: &mut Txn) {
    for &shard in shards {
        Part::ALL
            .into_iter()
            .for_each(|part| txn.delete(Key::Part(shard, part)));
        txn.delete(Key::Item(shard));
        txn.delete(Key::numbered(Fixed::Orphans, shard));
    }
}

//! Which markers a job has, and how far each has come (rules 7 and 9).

use std::collections::BTreeSet;
use std::time::Duration;

use executor_runtime::job::Route;
use jiff::Timestamp;

use super::view::{View, earlier};
use crate::schedule::Cursor;
use crate::zookeeper::duty::Rules;
use crate::zookeeper::layout::{Fixed, Key, Part, Slot, is_ours};
use crate::zookeeper::ledger::{Marker, Request};
use crate::zookeeper::terms::MAX_SHARDS;
use crate::zookeeper::txn::Txn;

/// Two sessions and this much more is longer than any takeover needs.
const TAKEOVER_MARGIN: Duration = Duration::from_secs(60);

/// The next scheduled time and the next request that a slot would take. `Timestamp::MAX` stands for none.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Position {
    pub(super) time: Timestamp,
    pub(super) request: u64,
}

impl Position {
    pub(super) const END: Self = Self {
        time: Timestamp::MAX,
        request: u64::MAX,
    };

    pub(super) fn least(self, other: Self) -> Self {
        Self {
            time: self.time.min(other.time),
            request: self.request.min(other.request),
        }
    }

    pub(super) fn furthest(self, other: Self) -> Self {
        Self {
            time: self.time.max(other.time),
            request: self.request.max(other.request),
        }
    }
}

/// Moves `cursor` past every time up to `until`, and gives the last of them.
pub(super) fn pass_times(
    cursor: &mut Cursor,
    until: Timestamp,
    now: Timestamp,
) -> Option<Timestamp> {
    let mut last = None;
    while let Some(due) = cursor.pending(now).filter(|&due| due <= until) {
        let outcome = cursor.advance(due, until);
        last = outcome
            .fire
            .or(outcome.passed_over.map(|(_, last)| last))
            .or(last);
    }
    last
}

impl<'a> View<'a> {
    /// `None` without a schedule, and while the marker is still in the one before.
    pub(super) fn cursor(&self, rules: &Rules, marker: &Marker) -> Option<Cursor> {
        Some(Cursor::resume(rules.slots_plan()?, marker.place.as_ref()?)?.come_back(self.now))
    }

    pub(super) fn position(&self, rules: &Rules, marker: &Marker) -> Position {
        let time = self
            .cursor(rules, marker)
            .and_then(|cursor| cursor.pending(self.now));
        Position {
            time: time.unwrap_or(Timestamp::MAX),
            request: marker.served + 1,
        }
    }

    /// Whether the slot is to take new fires.
    pub(super) fn is_active(&self, rules: &Rules, slot: Slot, marker: &Marker) -> bool {
        slot.shard()
            .map_or_else(|| rules.hook(slot).is_some(), |shard| shard < marker.total)
    }

    /// Whether it lets fires go by: a disabled shard, or a hook that Java's barrier sets off.
    pub(super) fn is_switched_off(&self, slot: Slot) -> bool {
        slot.shard().map_or(self.is_mixed, |shard| {
            self.part(shard, Part::Disabled).is_some()
        })
    }

    /// The shards that take fires.
    pub(super) fn working_shards(&self) -> impl Iterator<Item = &'a Marker> {
        let is_working = |slot: Slot, marker: &Marker| {
            slot.shard().is_some_and(|shard| shard < marker.total) && !self.is_switched_off(slot)
        };
        self.tree
            .markers()
            .filter(move |(slot, marker)| is_working(*slot, marker))
            .map(|(_, marker)| marker)
    }

    pub(super) fn wanted_total(&self, rules: &Rules) -> u32 {
        match (rules.terms.route, self.enabled.len()) {
            (Route::Broadcast, 0) => self.tree.total().unwrap_or(1),
            (Route::Broadcast, nodes) => MAX_SHARDS.min(nodes as u32),
            _ => rules.terms.shards,
        }
    }

    pub(super) fn is_resizing(&self, rules: &Rules) -> bool {
        self.tree.total() != Some(self.wanted_total(rules))
    }

    /// A scheduled time before this is a misfire. Since then, some node has been there to run it.
    pub(super) fn attended_since(&self) -> Timestamp {
        let ours = self
            .tree
            .children(Fixed::Instances)
            .filter(|(id, _)| is_ours(id));
        let first_joined = ours
            .map(|(_, entry)| entry.stamp.created)
            .min()
            .unwrap_or(self.now);
        first_joined.clamp(
            earlier(self.now, self.session.timeout * 2 + TAKEOVER_MARGIN),
            self.now,
        )
    }

    /// Whether every slot has taken the request and finished it.
    pub(super) fn is_finished(&self, rules: &Rules, request: u64) -> bool {
        self.tree.total().is_some()
            && self.tree.markers().all(|(slot, marker)| {
                (marker.served >= request || !self.is_active(rules, slot, marker))
                    && marker
                        .unfinished()
                        .all(|work| work.request != Some(request))
            })
    }

    /// Whether no fire is half done, so that the next may have another count.
    fn is_level(&self, rules: &Rules) -> bool {
        let is_idle = |marker: &Marker| {
            marker.holder.is_none()
                && marker
                    .owed
                    .iter()
                    .all(|work| work.not_before.is_some_and(|time| time > self.now))
        };
        let mut positions = self
            .working_shards()
            .map(|marker| self.position(rules, marker));
        let first = positions.next();
        self.working_shards().all(is_idle) && positions.all(|position| Some(position) == first)
    }
}

/// Gives each slot a marker, with the count and the schedule in force.
pub(super) fn count(view: &View, rules: &Rules, txn: &mut Txn) {
    let total = match view.tree.total() {
        Some(total) if !view.is_resizing(rules) || !(view.is_mixed || view.is_level(rules)) => {
            total
        }
        _ => view.wanted_total(rules),
    };
    let hooks = [Slot::Before, Slot::After]
        .into_iter()
        .filter(|&slot| rules.hook(slot).is_some());
    let wanted = || hooks.clone().chain((0..total).map(Slot::Shard));
    let marker = |slot| view.tree.record::<Marker>(Key::Marker(slot));
    let follows_schedule = |marker: &Marker| match (rules.slots_plan(), &marker.place) {
        (Some(plan), Some(place)) => Cursor::resume(plan, place).is_some(),
        (plan, place) => plan.is_none() && place.is_none(),
    };
    if wanted().all(|slot| {
        marker(slot).is_some_and(|marker| marker.total == total && follows_schedule(marker))
    }) {
        return;
    }

    // A new slot starts where the others are, so that it repeats nothing that a deleted one has run.
    let furthest = view
        .working_shards()
        .filter(|marker| follows_schedule(marker));
    let furthest = furthest.max_by_key(|marker| view.position(rules, marker).time);
    let fresh = || Some(Cursor::new(rules.slots_plan()?.clone(), None, view.now).place);
    let place = furthest.map_or_else(fresh, |marker| marker.place.clone());
    let unserved = view
        .tree
        .numbered::<Request>(Key::Request)
        .next()
        .map(|(number, _)| number - 1);
    let served = view
        .working_shards()
        .map(|marker| marker.served)
        .max()
        .or(unserved);
    let served = served
        .or(view.tree.control().map(|control| control.requests))
        .unwrap_or(0);

    let slots: BTreeSet<_> = wanted()
        .chain(view.tree.markers().map(|(slot, _)| slot))
        .collect();
    for slot in slots {
        let was_active = marker(slot).is_some_and(|marker| view.is_active(rules, slot, marker));
        let mut marker = marker(slot).cloned().unwrap_or_default();
        if !was_active || !follows_schedule(&marker) {
            marker.place.clone_from(&place);
        }
        if !was_active {
            marker.served = served;
        }
        txn.put(Key::Marker(slot), Marker { total, ..marker });
    }
    txn.check(Key::Control);
}

/// Lets fires go by for slots that an operator has switched off, so that none is made up for later.
pub(super) fn pass(view: &View, rules: &Rules, txn: &mut Txn) {
    let requests = view.tree.control().map_or(0, |control| control.requests);
    let is_job_disabled = view.enabled.is_empty() && !rules.is_paused();
    for (slot, before) in view.tree.markers() {
        let is_switched_off = view.is_switched_off(slot);
        if !(is_switched_off || is_job_disabled) || !view.is_active(rules, slot, before) {
            continue;
        }
        let mut marker = before.clone();
        if let Some(mut cursor) = view.cursor(rules, before) {
            pass_times(&mut cursor, view.now, view.now);
            marker.place = Some(cursor.place);
        }
        if is_switched_off {
            marker.served = requests;
        }
        if marker != *before && !txn.is_heavy() {
            txn.put(Key::Marker(slot), marker);
        }
    }
}

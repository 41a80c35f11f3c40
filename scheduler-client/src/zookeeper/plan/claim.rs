//! Taking the next piece of work for each slot, all in one transaction (rule 5).

use std::time::Duration;

use executor_runtime::job::{Cause, Overlap};
use jiff::Timestamp;

use super::barrier;
use super::slots::{Position, pass_times};
use super::view::{View, earlier, later};
use crate::schedule::Cursor;
use crate::zookeeper::duty::{ClaimId, Note, Report, Rules};
use crate::zookeeper::layout::{Fixed, Key, Part, Slot};
use crate::zookeeper::ledger::{Claim, Fire, Marker, Request, Work};
use crate::zookeeper::txn::Txn;

/// How many runs of one slot a node may have queued or running.
const MAX_HELD: usize = 32;

pub(super) fn claim(view: &View, rules: &Rules, txn: &mut Txn) {
    if !view.is_enabled(view.me()) || view.must_stay_out() {
        return;
    }
    let limits = Limits::new(view, rules);
    for (slot, before) in view.tree.markers() {
        if !is_free_to_me(view, slot, before) || !view.could_run(rules, slot, before) {
            continue;
        }
        let mut taker = Taker {
            view,
            rules,
            slot,
            marker: before.clone(),
            missed: None,
        };
        let work = taker.next_work(limits.of(slot));
        let Taker {
            mut marker, missed, ..
        } = taker;
        if marker == *before || !view.is_my_turn(rules, slot, before, work.as_ref()) {
            continue;
        }
        if let Some((first, last)) = missed {
            let text = format!("shard {slot} was not run for the times from {first} to {last}");
            txn.then(Note::Report(Report::Missed(text)));
        }
        if let Some(work) = work {
            hold(view, rules, (slot, &mut marker), work, txn);
        }
        txn.put(Key::Marker(slot), marker);
        if txn.is_heavy() {
            break;
        }
    }
    if !txn.is_empty() {
        // A pause or an edit then takes effect between two claims, on every node alike.
        txn.check(Key::Control);
    }
}

fn is_free_to_me(view: &View, slot: Slot, marker: &Marker) -> bool {
    let has_started = |claim: &Claim| {
        view.duty
            .runs
            .contains_key(&ClaimId::new(view.tree, slot, claim.number))
    };
    let is_javas = |shard| {
        view.tree.has(Key::Part(shard, Part::Running))
            || view.tree.has(Key::Part(shard, Part::Taken))
            || view.tree.has(Key::numbered(Fixed::Orphans, shard))
    };
    match &marker.holder {
        Some(holder) => {
            holder == view.me()
                && marker.held.len() < MAX_HELD
                && marker.held.iter().all(has_started)
        }
        None => !slot.shard().is_some_and(is_javas),
    }
}

fn hold(
    view: &View,
    rules: &Rules,
    (slot, marker): (Slot, &mut Marker),
    work: Work,
    txn: &mut Txn,
) {
    let is_owner = slot.shard().and_then(|shard| view.tree.owner(shard)) == Some(view.me());
    let beside_java = view.is_mixed && is_owner && !view.java_is_resharding();
    if let (Some(shard), None) = (
        slot.shard().filter(|&shard| shard < marker.total),
        &marker.holder,
    ) {
        // Java looks for a dead node's runs only on its own shards, and waits for ever on any other.
        let outlives_me = beside_java
            && view
                .tree
                .config()
                .is_some_and(|(_, config)| config.failover);
        txn.create(Key::Part(shard, Part::Running), &**view.me(), !outlives_me);
    }
    marker.claims += 1;
    marker.holder = Some(view.me().clone());
    let claim = Claim {
        number: marker.claims,
        work,
        at: view.now,
        beside_java,
    };
    barrier::arrive(rules, Fixed::Started, slot, &claim, txn);
    marker.held.push(claim);
}

/// What each kind of slot must stay short of.
struct Limits {
    shards: Position,
    after: Position,
}

impl Limits {
    fn new(view: &View, rules: &Rules) -> Self {
        // The first time and request that the slot has not finished.
        let unfinished = |marker: &Marker| {
            marker
                .unfinished()
                .fold(view.position(rules, marker), |least, work| {
                    least.least(match work.request {
                        Some(request) => Position {
                            request,
                            ..Position::END
                        },
                        None if work.fire == Fire::scheduled(work.fire.time) => Position {
                            time: work.fire.time,
                            ..Position::END
                        },
                        None => Position::END,
                    })
                })
        };
        let (mut shards, mut after) = (Position::END, Position::END);
        if view.is_resizing(rules) {
            let positions = view
                .working_shards()
                .map(|marker| view.position(rules, marker));
            shards = positions.reduce(Position::furthest).unwrap_or(shards);
        }
        if rules.hook(Slot::Before).is_some() && !view.is_mixed {
            shards = view
                .tree
                .record(Key::Marker(Slot::Before))
                .map(unfinished)
                .into_iter()
                .fold(shards, Position::least);
        }
        if rules.hook(Slot::After).is_some() {
            after = view
                .working_shards()
                .map(unfinished)
                .fold(after, Position::least);
        }
        Self { shards, after }
    }

    fn of(&self, slot: Slot) -> Position {
        match slot {
            Slot::Before => Position::END,
            Slot::Shard(_) => self.shards,
            Slot::After => self.after,
        }
    }
}

/// Takes work out of a copy of a marker.
struct Taker<'a> {
    view: &'a View<'a>,
    rules: &'a Rules,
    slot: Slot,
    marker: Marker,
    missed: Option<(Timestamp, Timestamp)>,
}

impl Taker<'_> {
    fn next_work(&mut self, limit: Position) -> Option<Work> {
        let (view, slot) = (self.view, self.slot);
        if slot.shard().is_some() && view.is_switched_off(slot) {
            return None;
        }
        if let Some(owed) = self.owed() {
            return Some(owed);
        }
        if !view.is_active(self.rules, slot, &self.marker) || view.is_switched_off(slot) {
            return None;
        }
        self.requested(limit.request)
            .or_else(|| self.scheduled(limit.time))
    }

    /// It waits until the slot is idle, so that no overlap policy can drop it.
    fn owed(&mut self) -> Option<Work> {
        let is_ready = |work: &Work| {
            let is_paused =
                self.rules.is_paused() && matches!(work.cause, Cause::Schedule | Cause::Dependency);
            !work.provisional
                && !is_paused
                && work
                    .not_before
                    .is_none_or(|time| self.view.has_reached(time))
        };
        let index = self
            .marker
            .owed
            .iter()
            .position(is_ready)
            .filter(|_| self.marker.held.is_empty())?;
        Some(self.marker.owed.remove(index))
    }

    fn requested(&mut self, limit: u64) -> Option<Work> {
        let number = self.marker.served + 1;
        let request: &Request = self
            .view
            .tree
            .record(Key::Request(number))
            .filter(|_| number < limit)?;
        let made = self.view.tree.stamp(Key::Request(number))?.created;
        // One that came before a run began has not overlapped it.
        if !self.stacks()
            && self
                .marker
                .held
                .iter()
                .any(|claim| made < claim.at || claim.work.attempt() > 1)
        {
            return None;
        }
        self.marker.served = number;
        let earlier_attempts = match &request.only {
            Some(only) => *only.get(&self.slot.shard()?)?,
            None => 0,
        };
        Some(Work {
            request: Some(number),
            earlier_attempts,
            ..Work::new(request.fire.clone(), self.marker.total, request.cause)
        })
    }

    fn scheduled(&mut self, limit: Timestamp) -> Option<Work> {
        let (view, rules) = (self.view, self.rules);
        let is_mine = !view.is_mixed
            || self.slot.shard().and_then(|shard| view.tree.owner(shard)) == Some(view.me());
        if rules.is_paused() || !is_mine || view.java_is_resharding() {
            return None;
        }
        let mut cursor = view.cursor(rules, &self.marker)?;
        let fire = self.advance(&mut cursor, limit);
        self.marker.place = Some(cursor.place);
        Some(Work::new(
            Fire::scheduled(fire?),
            self.marker.total,
            Cause::Schedule,
        ))
    }

    fn advance(&mut self, cursor: &mut Cursor, limit: Timestamp) -> Option<Timestamp> {
        let (view, now) = (self.view, self.view.now);
        let mut due = cursor.pending(now)?;
        let pause = self
            .rules
            .pause
            .and_then(|pause| Some((pause.from, pause.until?)));
        if let Some((_, until)) = pause.filter(|&(from, _)| from < due) {
            pass_times(cursor, until.min(now), now);
            due = cursor.pending(now)?;
        }
        if due >= limit || !view.has_reached(later(due, cursor.jitter(due))) {
            return None;
        }
        let attended_since = earlier(
            view.attended_since(),
            self.rules.settings.jitter.unwrap_or_default(),
        );
        let mut as_of = due.max(attended_since);
        let overlaps = !self.marker.held.is_empty() && !self.stacks();
        if overlaps {
            if !view.has_reached(self.would_overlap_at(due)) {
                return None;
            }
            as_of = now;
        }
        let before_pause = pause.map(|(from, _)| from).filter(|&from| due <= from);
        as_of = as_of
            .min(before_pause.unwrap_or(as_of))
            .min(earlier(limit, Duration::from_nanos(1)));
        let outcome = cursor.advance(due, as_of);
        self.missed = outcome.passed_over.filter(|_| outcome.fire.is_none());
        outcome.fire
    }

    /// Whether the overlap policy keeps a run that arrives beside another.
    fn stacks(&self) -> bool {
        matches!(self.rules.settings.overlap, Overlap::Queue | Overlap::Allow)
    }

    /// A run that began late has overlapped `due` only if it would have done so had it begun on time.
    /// Otherwise a takeover would make the overlap policy drop a fire.
    fn would_overlap_at(&self, due: Timestamp) -> Timestamp {
        let following = self
            .rules
            .slots_plan()
            .and_then(|plan| plan.next_after(due));
        let period = following.map_or(Duration::MAX, |next| {
            due.duration_until(next).unsigned_abs()
        });
        let overlaps_at = |claim: &Claim| {
            let head_start = claim
                .work
                .fire
                .time
                .duration_until(due)
                .try_into()
                .unwrap_or(period);
            let id = ClaimId::new(self.view.tree, self.slot, claim.number);
            let began = self.view.duty.began.get(&id).unwrap_or(&claim.at);
            later(*began, period.min(head_start))
        };
        self.marker
            .held
            .iter()
            .map(overlaps_at)
            .min()
            .unwrap_or(due)
    }
}

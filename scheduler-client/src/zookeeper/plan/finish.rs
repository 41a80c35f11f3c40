//! Giving a claim up, together with whatever follows from how it ended (rule 7).

use std::time::Duration;

use executor_runtime::job::{Cause, RetryPolicy, RunStatus, Setback};

use super::barrier;
use super::view::{View, later};
use crate::zookeeper::duty::{ClaimId, End, Note, Report};
use crate::zookeeper::layout::{Fixed, Key, Name, Part, Slot};
use crate::zookeeper::ledger::{Claim, Control, Ending, Marker, Outcome, RunRecord, Work};
use crate::zookeeper::tree::Body;
use crate::zookeeper::txn::Txn;

/// How many runs one slot may be owed.
const MAX_OWED: usize = 128;
/// A node that could not start a run is unlikely to do better at once.
const AFTER_REFUSAL: Duration = Duration::from_millis(500);

pub(super) fn release(view: &View, txn: &mut Txn) {
    for (slot, before) in view.tree.markers() {
        if before.holder.is_none() {
            clear_stray(view, slot, txn);
        }
        let end_of = |claim: &Claim| {
            view.duty
                .runs
                .get(&ClaimId::new(view.tree, slot, claim.number))?
                .as_ref()
        };
        let Some(holder) = before
            .holder
            .as_ref()
            .filter(|_| before.held.iter().any(|claim| end_of(claim).is_some()))
        else {
            continue;
        };
        let mut marker = before.clone();
        marker.held.retain(|claim| end_of(claim).is_none());
        for (claim, end) in before
            .held
            .iter()
            .filter_map(|claim| Some((claim, end_of(claim)?)))
        {
            let mut end = end.clone();
            if end.setback != Some(Setback::Failed) && view.java_has_taken(slot, holder, claim) {
                end.setback = None;
            }
            if let (Some(rules), Some(_)) = (view.duty.usable_rules(), &end.ending) {
                barrier::arrive(rules, Fixed::Completed, slot, claim, txn);
            }
            conclude(view, (slot, &mut marker), (holder, &claim.work), end, txn);
        }
        if marker.held.is_empty() {
            let_go(view, (slot, &mut marker), txn);
        }
        txn.put(Key::Marker(slot), marker);
        if txn.is_full() {
            return;
        }
    }
}

/// Our `running` would block the shard for good if its claim went with a marker that someone deleted.
fn clear_stray(view: &View, slot: Slot, txn: &mut Txn) {
    if let Some(shard) = slot.shard()
        && view.part(shard, Part::Running) == Some(view.me())
        && view.duty.runs.keys().all(|claim| claim.slot != slot)
    {
        txn.check(Key::Marker(slot));
        txn.delete(Key::Part(shard, Part::Running));
    }
}

pub(super) fn let_go(view: &View, (slot, marker): (Slot, &mut Marker), txn: &mut Txn) {
    let holder = marker.holder.take();
    if let Some(shard) = slot
        .shard()
        .filter(|&shard| view.part(shard, Part::Running) == holder.as_deref())
    {
        txn.delete(Key::Part(shard, Part::Running));
    }
}

/// Owes the next attempt or tells the jobs that wait, and writes the history. `true` if one follows.
pub(super) fn conclude(
    view: &View,
    (slot, marker): (Slot, &mut Marker),
    (node, work): (&Name, &Work),
    end: End,
    txn: &mut Txn,
) -> bool {
    let next = end
        .setback
        .and_then(|setback| next_attempt(view, work, setback, &end));
    let is_followed = next.is_some();
    match (next, &end.ending) {
        (Some(next), _) => owe(slot, marker, next, txn),
        (None, Some(ending)) => tell_dependents(view, slot, work, ending, txn),
        (None, None) => {}
    }
    if let Some(ending) = end.ending {
        let member = view.mirror.members.get(if view.is_or_was_me(node) {
            view.me()
        } else {
            node
        });
        let record = RunRecord {
            work: work.clone(),
            ending,
            ended_at: view.now,
            node: node.clone(),
            admin_url: member.and_then(|member| member.admin_url.clone()),
        };
        let depth = (32 / u64::from(marker.total.max(1))).clamp(4, 16);
        txn.overwrite(
            Key::History(slot, marker.recorded % depth),
            Body::Run(Box::new(record)),
        );
        (marker.recorded, marker.recorded_at) = (marker.recorded + 1, Some(view.now));
    }
    is_followed
}

fn next_attempt(view: &View, work: &Work, setback: Setback, end: &End) -> Option<Work> {
    let policy = view
        .duty
        .usable_rules()
        .map_or_else(RetryPolicy::default, |rules| rules.settings.retry);
    let next = policy.next(setback, work.tries, fastrand::f64())?;
    let (cause, delay) = match setback {
        Setback::Failed => (Cause::Retry, next.delay),
        Setback::CutOff => (Cause::Rerun, next.delay),
        Setback::NotStarted if view.session.is_withdrawing() => (work.cause, next.delay),
        Setback::NotStarted => (work.cause, AFTER_REFUSAL),
    };
    let not_before = (!delay.is_zero()).then(|| later(view.now, delay));
    Some(Work {
        cause,
        tries: next.tries,
        not_before,
        provisional: end.provisional,
        ..work.clone()
    })
}

pub(super) fn owe(slot: Slot, marker: &mut Marker, work: Work, txn: &mut Txn) {
    marker.owed.push(work);
    if marker.owed.len() > MAX_OWED {
        let time = marker.owed.remove(0).fire.time;
        let text = format!(
            "shard {slot} is owed more than {MAX_OWED} runs, so that for {time} was given up"
        );
        txn.then(Note::Report(Report::Missed(text)));
    }
}

fn tell_dependents(view: &View, slot: Slot, work: &Work, ending: &Ending, txn: &mut Txn) {
    let Some(index) = slot
        .shard()
        .filter(|_| work.fire.origin.is_some() || view.graph.contains(view.job))
    else {
        return;
    };
    let origin = work.fire.origin.as_ref().map_or(view.job, |(job, _)| job);
    if txn.record::<Control>(origin, Key::Control).is_some() {
        let failure = (ending.status != RunStatus::Succeeded)
            .then(|| format!("{}: {}", ending.status, ending.message));
        let outcome = Outcome {
            job: view.job.clone(),
            fire: work.fire.clone(),
            index,
            total: work.total,
            failure,
        };
        txn.put_in(origin, Key::Outcome(fastrand::u64(..)), outcome);
    }
}

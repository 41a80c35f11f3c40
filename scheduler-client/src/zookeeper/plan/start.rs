//! Finds the claims that this node holds and has not started. There is no other way to a handler (rule 5).

use executor_runtime::job::{Cause, JobSettings};

use super::barrier;
use super::view::View;
use crate::zookeeper::duty::{ClaimId, End, Rules};
use crate::zookeeper::layout::{Fixed, Key, Slot};
use crate::zookeeper::ledger::{Claim, Request, Work};

/// A run to give to the dispatcher.
#[derive(Clone, Debug)]
pub(crate) struct Start {
    pub(crate) work: Work,
    pub(crate) token: u64,
    /// The job whose handler runs, if the slot is a hook.
    pub(crate) hook: Option<String>,
    pub(crate) params: String,
    /// Only if it is not the one that this node's executor has.
    pub(crate) shard_param: Option<String>,
}

#[derive(Debug)]
pub(crate) enum Step {
    Start(Start),
    GiveBack(End),
    /// It is running, and Java has taken it to be lost.
    Interrupt,
}

pub(crate) fn starts(view: &View) -> Vec<(ClaimId, Step)> {
    let mut steps = Vec::new();
    for (slot, marker) in view.tree.markers() {
        let Some(holder) = marker
            .holder
            .as_ref()
            .filter(|holder| view.is_or_was_me(holder))
        else {
            continue;
        };
        let token = view
            .tree
            .stamp(Key::Marker(slot))
            .unwrap_or_default()
            .modified_zxid;
        for claim in &marker.held {
            let id = ClaimId::new(view.tree, slot, claim.number);
            let step = match (view.duty.runs.get(&id), view.duty.usable_rules()) {
                (Some(None), _)
                    if view.duty.dismissed && view.java_has_taken(slot, holder, claim) =>
                {
                    Some(Step::Interrupt)
                }
                (Some(_), _) => None,
                (None, Some(rules)) if holder == view.me() && !view.session.is_withdrawing() => {
                    start(view, rules, slot, claim, token)
                }
                (None, _) => Some(Step::GiveBack(End::UNUSED)),
            };
            steps.extend(step.map(|step| (id, step)));
        }
    }
    steps
}

fn start(view: &View, rules: &Rules, slot: Slot, claim: &Claim, token: u64) -> Option<Step> {
    let work = &claim.work;
    if let Some(shard) = slot.shard().filter(|_| claim.beside_java) {
        // Rule 12: a leader that saw the flag may have found no `running` before ours was made.
        let flag = view
            .tree
            .stamp(Fixed::Necessary)
            .filter(|flag| flag.created_zxid < token);
        if flag.is_some() || view.tree.owner(shard) != Some(view.me()) {
            let java_waited = flag.is_none_or(|flag| flag.created <= work.fire.time);
            let provisional = java_waited && work.cause == Cause::Schedule;
            return Some(Step::GiveBack(End {
                provisional,
                ..End::UNUSED
            }));
        }
    }
    if barrier::holds_back(view, rules, slot, claim) {
        return None;
    }
    let request = work
        .request
        .and_then(|number| view.tree.record::<Request>(Key::Request(number)));
    let param_in =
        |settings: &JobSettings| settings.shard_params.get(slot.shard()? as usize).cloned();
    let (shard_param, own) = (
        param_in(&rules.settings),
        view.duty
            .local
            .as_ref()
            .and_then(|local| param_in(&local.settings)),
    );
    let hook = rules.hook(slot).map(str::to_owned);
    if slot.shard().is_none() && hook.is_none() {
        return Some(Step::GiveBack(End {
            setback: None,
            ..End::UNUSED
        }));
    }
    Some(Step::Start(Start {
        work: work.clone(),
        token,
        hook,
        params: request
            .and_then(|request| request.params.as_ref())
            .unwrap_or(&rules.settings.params)
            .clone(),
        shard_param: (shard_param != own).then(|| shard_param.unwrap_or_default()),
    }))
}

//! `after` and fixed delays: the shared logic, with its state in znodes (rule 15).

use executor_runtime::job::Cause;

use super::orders::add_request;
use super::view::{View, later};
use crate::schedule::{Action, Cursor, Execution, ShardResult, State, Verdict};
use crate::zookeeper::duty::{Note, Report, Rules};
use crate::zookeeper::layout::{Key, Name};
use crate::zookeeper::ledger::{Control, Fire, Outcome, Pacer, Request};
use crate::zookeeper::terms::MAX_SHARDS;
use crate::zookeeper::txn::Txn;

/// How many of a job's executions are kept: those that have ended, and in all.
const KEPT_ENDED: usize = 10;
const KEPT: usize = 100;

/// Gives one execution the outcomes that wait for it, and takes the actions that follow.
pub(super) fn advance(view: &View, _: &Rules, txn: &mut Txn) {
    let execution_of = |outcome: &Outcome| {
        outcome
            .fire
            .origin
            .as_ref()
            .map_or(outcome.fire.id, |&(_, id)| id)
    };
    let outcomes = || view.tree.numbered::<Outcome>(Key::Outcome);
    let Some((_, first)) = outcomes().min_by_key(|(_, outcome)| execution_of(outcome)) else {
        return forget_old(view, txn);
    };
    let id = execution_of(first);
    let stored = view.tree.record::<Execution>(Key::Execution(id)).cloned();
    let begun = || {
        first
            .fire
            .origin
            .is_none()
            .then(|| Execution::new(view.graph, view.job, first.fire.time))
    };
    let mut execution = stored.or_else(begun);
    let its_outcomes = outcomes().filter(|(_, outcome)| execution_of(outcome) == id);
    for (number, outcome) in its_outcomes.take(MAX_SHARDS as usize) {
        txn.delete(Key::Outcome(number));
        let Outcome {
            job,
            index,
            total,
            failure,
            ..
        } = outcome;
        let result = ShardResult {
            job,
            index: *index,
            total: *total,
            run: None,
            failure: failure.as_deref(),
        };
        execution
            .iter_mut()
            .for_each(|execution| execution.record(result));
    }
    let Some(mut execution) = execution else {
        return;
    };
    while let Some(action) = execution.next_action() {
        let fire = Fire {
            origin: Some((view.job.clone(), id)),
            id,
            time: execution.fire_time,
        };
        match action {
            Action::Start(job) => {
                if let Err(why) = start(view, &job.as_str().into(), fire, Cause::Dependency, txn) {
                    let failure = format!("was not started: {why}");
                    execution.record(ShardResult {
                        job: &job,
                        index: 0,
                        total: 1,
                        run: None,
                        failure: Some(&failure),
                    });
                }
            }
            Action::Skip { job, cause } => txn.then(Note::Report(Report::Skipped {
                job: job.into(),
                fire,
                cause,
                waited: false,
            })),
            Action::Succeeded(parent) => {
                for child in view.graph.gated_children(&parent).map(Name::from) {
                    if txn.record::<Control>(&child, Key::Control).is_some() {
                        let mut pacer = txn
                            .record::<Pacer>(&child, Key::Pacer)
                            .cloned()
                            .unwrap_or_default();
                        pacer.gate.parent_succeeded(&parent);
                        txn.put_in(&child, Key::Pacer, pacer);
                    }
                }
            }
        }
    }
    txn.put(Key::Execution(id), execution);
}

fn start(view: &View, job: &Name, fire: Fire, cause: Cause, txn: &mut Txn) -> Result<u64, String> {
    if txn
        .record::<Control>(job, Key::Control)
        .is_some_and(Control::is_paused)
    {
        return Err("it is paused".into());
    }
    add_request(
        view,
        job,
        Request {
            fire,
            cause,
            params: None,
            only: None,
        },
        txn,
    )
}

fn forget_old(view: &View, txn: &mut Txn) {
    let executions: Vec<_> = view.tree.numbered::<Execution>(Key::Execution).collect();
    let ended = executions
        .iter()
        .rev()
        .filter(|(_, execution)| execution.state() != State::Running);
    let old = ended
        .skip(KEPT_ENDED)
        .chain(executions.iter().rev().skip(KEPT));
    txn.delete_some(old.map(|(id, _)| Key::Execution(*id)));
}

/// Turns the scheduled times of a job that waits for something into requests.
pub(super) fn pace(view: &View, rules: &Rules, txn: &mut Txn) {
    let Some(plan) = rules.plan.as_ref().filter(|_| rules.slots_plan().is_none()) else {
        return;
    };
    let before = view.tree.record::<Pacer>(Key::Pacer);
    let (mut pacer, now) = (before.cloned().unwrap_or_default(), view.now);
    let mut cursor = Cursor::new(plan.clone(), pacer.place.take(), now).come_back(now);
    if let Some((time, _)) = pacer
        .out
        .take_if(|(_, request)| view.is_finished(rules, *request))
    {
        cursor.fire_ended(time, now);
    }
    let is_off = rules.is_paused() || view.enabled.is_empty();
    match pacer
        .gate
        .decide(rules.terms.after.iter().map(String::as_str), now)
    {
        Some(Verdict::Start(time)) => {
            match start(view, view.job, Fire::scheduled(time), Cause::Schedule, txn) {
                Ok(request) => pacer.out = plan.delay().map(|_| (time, request)),
                Err(cause) => skip(view, &mut cursor, (time, cause), false, txn),
            }
        }
        Some(Verdict::Skip { fire_time, cause }) => {
            skip(view, &mut cursor, (fire_time, cause), true, txn)
        }
        None if pacer
            .gate
            .waiting
            .is_some_and(|waiting| !view.has_reached(waiting.deadline)) => {}
        None if is_off && plan.delay().is_some() => {}
        None => {
            // A delay that is over is due at the present, which would move with each plan.
            let due = cursor.pending(now).filter(|&due| {
                plan.delay().is_some() && due <= now
                    || view.has_reached(later(due, cursor.jitter(due)))
            });
            if let Some(time) = due
                .and_then(|due| cursor.advance(due, now).fire)
                .filter(|_| !is_off)
            {
                pacer
                    .gate
                    .time_came(time, cursor.pending(now), rules.settings.wait_limit, now);
            }
        }
    }
    pacer.place = Some(cursor.place);
    if before != Some(&pacer) {
        txn.put(Key::Pacer, pacer);
    }
}

fn skip(
    view: &View,
    cursor: &mut Cursor,
    (time, cause): (jiff::Timestamp, String),
    waited: bool,
    txn: &mut Txn,
) {
    cursor.fire_ended(time, view.now);
    txn.then(Note::Report(Report::Skipped {
        job: view.job.clone(),
        fire: Fire::scheduled(time),
        cause,
        waited,
    }));
}

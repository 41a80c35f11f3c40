//! Decides the next transaction for a job from what the mirror shows. Nothing here does I/O.
//!
//! Each step looks for one kind of thing that is not as it should be. None relies on having seen an event, so
//! a node that starts afresh takes up whatever another left half done.

mod assign;
mod barrier;
mod claim;
mod dependencies;
mod failover;
mod finish;
mod java;
mod membership;
mod orders;
mod route;
mod settings;
mod slots;
mod start;
mod sweep;
mod view;

pub(crate) use start::{Start, Step as StartStep, starts};
pub(crate) use view::{Profile, Session, View, Waits, later};

use super::duty::Rules;
use super::txn::Txn;

/// Who takes a step.
#[derive(Clone, Copy)]
enum Step {
    Anyone(fn(&View, &mut Txn)),
    /// A node that is in the job and agrees on its settings.
    Member(fn(&View, &Rules, &mut Txn)),
    Steward(fn(&View, &Rules, &mut Txn)),
    Leader(fn(&View, &Rules, &mut Txn)),
}

/// In order of precedence. All but the first and the last seldom have anything to do.
const STEPS: [(&str, Step); 23] = [
    ("release", Step::Anyone(finish::release)),
    ("leave", Step::Anyone(membership::leave)),
    ("bury", Step::Anyone(sweep::bury)),
    ("create", Step::Anyone(settings::create)),
    ("import", Step::Anyone(settings::import)),
    ("order", Step::Anyone(orders::carry_out)),
    ("publish", Step::Anyone(settings::publish)),
    ("sponsor", Step::Anyone(settings::sponsor)),
    ("join", Step::Anyone(membership::join)),
    ("elect", Step::Member(membership::elect)),
    ("fail over", Step::Steward(failover::take_over)),
    ("pass", Step::Steward(slots::pass)),
    ("divide with Java", Step::Steward(java::divide_fires)),
    ("count", Step::Steward(slots::count)),
    ("assign", Step::Leader(assign::reshard)),
    ("remind Java", Step::Steward(assign::remind_java)),
    ("barrier", Step::Steward(barrier::tend)),
    ("take a trigger", Step::Member(java::take_orders)),
    ("depend", Step::Steward(dependencies::advance)),
    ("pace", Step::Steward(dependencies::pace)),
    ("undelay", Step::Steward(orders::release_delayed)),
    ("sweep", Step::Steward(sweep::collect)),
    ("claim", Step::Member(claim::claim)),
];

/// The first step that has something to do, other than those that `is_suspended` after a failure.
pub(crate) fn next<'a>(
    view: &View<'a>,
    is_suspended: impl Fn(&str) -> bool,
) -> Option<(&'static str, Txn<'a>)> {
    let rules = view.agreed_rules().filter(|_| view.duty.joined);
    STEPS
        .into_iter()
        .filter(|(name, _)| !is_suspended(name))
        .find_map(|(name, step)| {
            let mut txn = Txn::new(view.mirror, view.job);
            match (step, rules) {
                (Step::Anyone(step), _) => step(view, &mut txn),
                (Step::Member(step), Some(rules)) => step(view, rules, &mut txn),
                (Step::Steward(step), Some(rules)) if view.is_steward() => {
                    step(view, rules, &mut txn)
                }
                (Step::Leader(step), Some(rules)) if view.is_leader() => {
                    step(view, rules, &mut txn)
                }
                _ => {}
            }
            (!txn.is_empty()).then_some((name, txn))
        })
}

//! What one node knows about one job that is not in ZooKeeper.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use executor_runtime::job::{JobSettings, Setback};
use jiff::Timestamp;
use serde_json::Value as Json;
use tokio::sync::oneshot;

use super::layout::{Fixed, Key, Name, Slot};
use super::ledger::{Ending, Fire, Pause, Request};
use super::terms::{Difference, Terms};
use super::tree::Tree;
use crate::schedule::{Plan, Planner};

#[derive(Debug, Default)]
pub(crate) struct Duty {
    /// `None` for a job that only other nodes have.
    pub(crate) local: Option<Local>,
    pub(crate) unpublished: Option<Unpublished>,
    /// The cluster's API edit that the executor was last given.
    pub(crate) edit: Option<Json>,
    pub(crate) is_applying_edit: bool,
    /// The zxids of `config` and the control znode that `rules` come from.
    basis: Option<(u64, u64)>,
    pub(crate) rules: Option<Result<Box<Rules>, String>>,
    /// Its instance znode was there in this session, and this node has not deleted it.
    pub(crate) joined: bool,
    /// An operator has shut the job down on this node.
    pub(crate) dismissed: bool,
    /// Claims that have been started, with how they ended. One stays until its marker is seen without it,
    /// which is what keeps it from starting twice (rule 5).
    pub(crate) runs: BTreeMap<ClaimId, Option<End>>,
    /// When each of those began, which after a lost reply is well after it was claimed.
    pub(crate) began: BTreeMap<ClaimId, Timestamp>,
    pub(crate) orders: VecDeque<Order>,
}

/// The job as this node's executor has it.
#[derive(Debug)]
pub(crate) struct Local {
    pub(crate) settings: Arc<JobSettings>,
    pub(crate) terms: Terms,
}

/// Why the cluster has yet to hear this node's terms.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Unpublished {
    Started,
    Edited,
}

/// The cluster's settings for the job, ready to use.
#[derive(Debug)]
pub(crate) struct Rules {
    pub(crate) terms: Terms,
    /// Someone has edited `config`, and the control znode does not have these terms yet.
    pub(crate) are_imported: bool,
    pub(crate) pause: Option<Pause>,
    pub(crate) settings: JobSettings,
    pub(crate) plan: Option<Plan>,
    pub(crate) depends_on_zone: bool,
    pub(crate) obstacle_to_java: Option<&'static str>,
}

impl Rules {
    /// The schedule, unless fires wait for something and so come as requests from the pacer.
    pub(crate) fn slots_plan(&self) -> Option<&Plan> {
        self.plan
            .as_ref()
            .filter(|plan| plan.delay().is_none() && self.terms.after.is_empty())
    }

    pub(crate) fn hook(&self, slot: Slot) -> Option<&str> {
        match slot {
            Slot::Before => self.terms.before_fire.as_deref(),
            Slot::After => self.terms.after_fire.as_deref(),
            Slot::Shard(_) => None,
        }
    }

    pub(crate) fn has_hooks(&self) -> bool {
        self.terms.before_fire.is_some() || self.terms.after_fire.is_some()
    }

    /// Whether what this node does next can depend on the end of another's run.
    pub(crate) fn waits_on_other_nodes(&self) -> bool {
        self.has_hooks()
            || self.route_by_fire().is_some()
            || self
                .plan
                .as_ref()
                .is_some_and(|plan| plan.delay().is_some())
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.pause.is_some_and(|pause| pause.until.is_none())
    }
}

/// Tells a claim from every other, also after its marker was deleted and made anew.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ClaimId {
    pub(crate) slot: Slot,
    marker_zxid: u64,
    number: u64,
}

impl ClaimId {
    pub(crate) fn new(tree: &Tree, slot: Slot, number: u64) -> Self {
        let marker_zxid = tree
            .stamp(Key::Marker(slot))
            .unwrap_or_default()
            .created_zxid;
        Self {
            slot,
            marker_zxid,
            number,
        }
    }
}

/// What became of a claim.
#[derive(Clone, Debug)]
pub(crate) struct End {
    /// `None` if the executor made no run of it.
    pub(crate) ending: Option<Ending>,
    pub(crate) setback: Option<Setback>,
    /// See [`Work::provisional`](super::ledger::Work::provisional).
    pub(crate) provisional: bool,
}

impl End {
    pub(crate) const UNUSED: Self = Self {
        ending: None,
        setback: Some(Setback::NotStarted),
        provisional: false,
    };
}

/// An operator's command on its way to ZooKeeper.
#[derive(Debug)]
pub(crate) struct Order {
    pub(crate) wish: Wish,
    /// Without one, it is tried until it succeeds.
    pub(crate) reply: Option<oneshot::Sender<Result<(), Denial>>>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Denial {
    Impossible(String),
    Unreachable(&'static str),
}

#[derive(Clone, Debug)]
pub(crate) enum Wish {
    Fire(Request),
    /// At the request's fire time.
    FireLater(Request),
    Pause,
    Resume,
    Edit {
        state: Option<Json>,
        removed: bool,
    },
}

/// Something to do on this node once a transaction has succeeded.
#[derive(Clone, Debug)]
pub(crate) enum Note {
    /// Acted on when the transaction is sent, as its reply may be lost.
    Leaving,
    /// Settings in which this node's terms have replaced the stored ones, and those in which they have not.
    Published {
        terms: Box<Terms>,
        won: Vec<Difference>,
        lost: Vec<Difference>,
    },
    /// The first order is done with.
    Answer(Result<(), String>),
    Report(Report),
}

/// Something that people should hear of.
#[derive(Clone, Debug)]
pub(crate) enum Report {
    /// Someone else has edited `config`; `local` is the new value.
    Imported(Vec<Difference>),
    Missed(String),
    Skipped {
        job: Name,
        fire: Fire,
        cause: String,
        waited: bool,
    },
    Failover {
        slot: Slot,
        from: Name,
        is_run_again: bool,
    },
}

impl Duty {
    pub(crate) fn set_local(&mut self, local: Option<Local>) {
        self.unpublished = match (&self.local, &local) {
            (_, None) => None,
            (None, Some(_)) => Some(Unpublished::Started),
            (Some(before), Some(now)) if before.terms != now.terms => {
                self.unpublished.or(Some(Unpublished::Edited))
            }
            _ => self.unpublished,
        };
        self.dismissed &= local.is_some();
        (self.local, self.basis) = (local, None);
    }

    /// Brings `rules` up to date. `true` if the terms in them are new.
    pub(crate) fn follow(
        &mut self,
        job: &str,
        tree: &Tree,
        planner: &mut Planner,
        now: Timestamp,
    ) -> bool {
        let zxid = |key: Key| tree.stamp(key).unwrap_or_default().modified_zxid;
        let basis = Some((zxid(Fixed::Config.into()), zxid(Key::Control)));
        if std::mem::replace(&mut self.basis, basis) == basis {
            return false;
        }
        let before = self.rules.take().and_then(Result::ok);
        let (Some(local), Some(control), Some((_, config))) =
            (&self.local, tree.control(), tree.config())
        else {
            return before.is_some();
        };
        let rules = control.terms.with_java(config, now).and_then(|terms| {
            terms.check(job)?;
            let settings = terms.lay_over(&local.settings);
            Ok(Box::new(Rules {
                are_imported: terms != control.terms,
                pause: control.pause,
                plan: planner
                    .plan(&settings)
                    .map_err(|error| format!("{}: {}", error.key, error.problem))?,
                settings,
                depends_on_zone: terms.depends_on_zone(),
                obstacle_to_java: terms.obstacle_to_java(now),
                terms,
            }))
        });
        let is_new = before.as_ref().map(|rules| &rules.terms)
            != rules.as_ref().ok().map(|rules| &rules.terms);
        self.rules = Some(rules);
        is_new
    }

    pub(crate) fn usable_rules(&self) -> Option<&Rules> {
        self.rules.as_ref()?.as_deref().ok()
    }

    /// Forgets the runs that have ended and been released.
    pub(crate) fn forget_released(&mut self, tree: &Tree) {
        let held: BTreeSet<_> = (tree.markers())
            .flat_map(|(slot, marker)| {
                marker
                    .held
                    .iter()
                    .map(move |claim| ClaimId::new(tree, slot, claim.number))
            })
            .collect();
        self.runs
            .retain(|id, end| end.is_none() || held.contains(id));
        self.began.retain(|id, _| self.runs.contains_key(id));
    }

    /// Whether nothing would be lost if it were dropped.
    pub(crate) fn is_idle(&self) -> bool {
        self.local.is_none()
            && self.runs.is_empty()
            && self.orders.is_empty()
            && !self.is_applying_edit
    }
}

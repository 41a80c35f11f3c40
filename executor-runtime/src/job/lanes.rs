//! The overlap rules: which runs of a shard may go to the pool, and which wait.
//!
//! A lane is one shard of one job. Its *holders* are the runs that have been given to the pool and some of
//! whose code may yet run, abandoned code included. The others *wait*, and the first of them becomes a
//! holder when the last holder leaves. A lane exists only while it has a holder.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use super::live::LiveRun;
use crate::config::Overlap;
use crate::store::RunId;

/// The most runs that one shard may have queued or running.
const RUNS_PER_LANE: usize = 1_000;
/// The most runs that the executor may have queued or running.
const RUNS_IN_ALL: usize = 100_000;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct LaneKey {
    pub(super) job: Arc<str>,
    pub(super) key: Option<Arc<str>>,
    pub(super) shard: u32,
}

struct Lane {
    holders: Vec<Arc<LiveRun>>,
    waiting: VecDeque<Arc<LiveRun>>,
}

/// What the caller must do with a new run, once it has let go of the lock.
#[must_use]
pub(super) enum Admission {
    Launch,
    Wait,
    /// It waits, and these earlier runs are to be stopped.
    Replace(Vec<Arc<LiveRun>>),
    /// It is not in a lane, because of this earlier run.
    Overlaps(Arc<LiveRun>),
    /// It is not in a lane, for this reason.
    Full(String),
}

#[derive(Default)]
pub(super) struct Lanes {
    lanes: HashMap<LaneKey, Lane>,
    runs: BTreeMap<RunId, Arc<LiveRun>>,
}

impl Lanes {
    pub(super) fn admit(&mut self, run: &Arc<LiveRun>) -> Admission {
        if self.runs.len() >= RUNS_IN_ALL {
            return Admission::Full(format!(
                "the executor already has {RUNS_IN_ALL} runs queued or running"
            ));
        }
        let lane = self.lanes.entry(run.lane.clone()).or_insert_with(|| Lane {
            holders: Vec::with_capacity(1),
            waiting: VecDeque::new(),
        });
        let admission = match (lane.holders.first(), run.overlap) {
            (None, _) => Admission::Launch,
            (Some(earlier), Overlap::Skip) => return Admission::Overlaps(Arc::clone(earlier)),
            (_, Overlap::Replace) => {
                Admission::Replace(lane.holders.iter().chain(&lane.waiting).cloned().collect())
            }
            _ if lane.holders.len() + lane.waiting.len() >= RUNS_PER_LANE => {
                return Admission::Full(format!(
                    "this shard already has {RUNS_PER_LANE} runs queued or running"
                ));
            }
            (_, Overlap::Allow) => Admission::Launch,
            (_, Overlap::Queue) => Admission::Wait,
        };
        match admission {
            Admission::Launch => lane.holders.push(Arc::clone(run)),
            _ => lane.waiting.push_back(Arc::clone(run)),
        }
        self.runs.insert(run.id, Arc::clone(run));
        admission
    }

    /// Takes `run` out of its lane, if it is in one, and returns the run to launch in its place.
    #[must_use]
    pub(super) fn leave(&mut self, run: &LiveRun) -> Option<Arc<LiveRun>> {
        self.runs.remove(&run.id)?;
        let Entry::Occupied(mut entry) = self.lanes.entry(run.lane.clone()) else {
            return None;
        };
        let lane = entry.get_mut();
        if let Some(at) = lane.holders.iter().position(|holder| holder.id == run.id) {
            lane.holders.remove(at);
        } else {
            lane.waiting.retain(|waiting| waiting.id != run.id);
        }
        if !lane.holders.is_empty() {
            return None;
        }
        let next = lane.waiting.pop_front();
        match &next {
            Some(next) => lane.holders.push(Arc::clone(next)),
            None => drop(entry.remove()),
        }
        next
    }

    pub(super) fn get(&self, id: RunId) -> Option<Arc<LiveRun>> {
        self.runs.get(&id).cloned()
    }

    /// The runs in a lane that are `wanted`, oldest first.
    pub(super) fn matching(&self, wanted: impl Fn(&LiveRun) -> bool) -> Vec<Arc<LiveRun>> {
        self.runs
            .values()
            .filter(|run| wanted(run))
            .cloned()
            .collect()
    }
}

//! The overlap rules: which runs of a shard may go to the pool, and which wait.
//!
//! A lane is one shard of one job. Its *holders* are the runs that have been given to the pool and some of
//! whose code may yet run, abandoned code included. The others *wait*, and the first of them becomes a
//! holder when the last holder leaves. A lane exists only while it has a holder.
//!
//! A *delayed* run, such as a retry in its backoff, is in no lane until its time, and so is in nobody's way.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::SystemTime;

use foldhash::HashMap;

use super::live::LiveRun;
use crate::config::Overlap;
use crate::store::{Run, RunId};

/// A new fire is skipped if its shard has this many runs queued or running.
const RUNS_PER_LANE: usize = 1_000;
/// A new fire is skipped if the lanes have this many runs, and a later time is refused if they and the delayed
/// runs are this many. So later times cannot crowd out the schedule.
pub(super) const RUNS_IN_ALL: usize = 100_000;
/// Past this, even work that is owed is skipped.
const RUNS_AT_MOST: usize = 2 * RUNS_IN_ALL;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct LaneKey {
    name: Arc<str>,
    /// The job and the shard, unless the name is all that counts.
    part: Option<(Arc<str>, u32)>,
}

impl LaneKey {
    pub(super) fn of(run: &Run) -> Self {
        let goes_by_key = run.key.is_some() && run.terms.siblings == 1;
        Self {
            name: Arc::clone(run.key.as_ref().unwrap_or(&run.job)),
            part: (!goes_by_key).then(|| (Arc::clone(&run.job), run.shard_index)),
        }
    }

    /// What a backend knows the lane's job by.
    pub(super) fn name(&self) -> &Arc<str> {
        &self.name
    }
}

/// How a run comes to its lane.
pub(super) enum Arrival {
    /// As a new fire, under its overlap policy.
    Fresh,
    /// As work that is owed already, which waits its turn and neither is skipped nor replaces another.
    Patient,
    /// Only to be recorded, for this reason.
    Skipped(String),
}

struct Lane {
    holders: VecDeque<Arc<LiveRun>>,
    waiting: VecDeque<Arc<LiveRun>>,
}

/// What the caller must do with a new run, once it has let go of the lock.
#[must_use]
pub(super) enum Admission {
    Launch,
    Wait,
    Delayed,
    /// It waits, and these earlier runs are to be stopped.
    Replace(Vec<Arc<LiveRun>>),
    /// It is not in a lane, because of this earlier run.
    Overlaps(Arc<LiveRun>),
    /// It is not in a lane, for this reason.
    Skip(String),
    /// It is not in a lane, because a drain has begun.
    HandBack,
}

#[derive(Default)]
pub(super) struct Lanes {
    lanes: HashMap<LaneKey, Lane>,
    /// How many lanes there are of each [name](LaneKey::name).
    busy: HashMap<Arc<str>, usize>,
    delayed: BTreeMap<(Option<SystemTime>, RunId), Arc<LiveRun>>,
    runs: BTreeMap<RunId, Arc<LiveRun>>,
}

impl Lanes {
    pub(super) fn admit(&mut self, run: &Arc<LiveRun>, arrival: &Arrival) -> Admission {
        let full = |limit| {
            Admission::Skip(format!(
                "the executor already has {limit} runs queued or running"
            ))
        };
        match arrival {
            Arrival::Skipped(why) => Admission::Skip(why.clone()),
            Arrival::Fresh if self.len() - self.delayed.len() >= RUNS_IN_ALL => full(RUNS_IN_ALL),
            _ if self.len() >= RUNS_AT_MOST => full(RUNS_AT_MOST),
            _ if run.not_before.is_some_and(|time| time > SystemTime::now()) => {
                self.delay(Arc::clone(run));
                Admission::Delayed
            }
            Arrival::Fresh => self.enter(run, false),
            Arrival::Patient => self.enter(run, true),
        }
    }

    /// How many runs are in a lane or delayed.
    pub(super) fn len(&self) -> usize {
        self.runs.len()
    }

    /// Keeps `run` until its `not_before`.
    pub(super) fn delay(&mut self, run: Arc<LiveRun>) {
        self.runs.insert(run.id, Arc::clone(&run));
        self.delayed.insert((run.not_before, run.id), run);
    }

    /// Admits the delayed run that is first due, if it is by `now`.
    pub(super) fn admit_due(&mut self, now: SystemTime) -> Option<(Admission, Arc<LiveRun>)> {
        let first = self.delayed.first_entry();
        let run = first.filter(|first| first.key().0 <= Some(now))?.remove();
        self.runs.remove(&run.id);
        Some((self.enter(&run, true), run))
    }

    /// Lets go of the runs that were triggered for a later time. The store keeps them as they are.
    pub(super) fn set_aside_one_offs(&mut self) -> Vec<Arc<LiveRun>> {
        let one_offs = self.delayed.extract_if(.., |_, run| run.is_one_off());
        let one_offs = one_offs.filter_map(|(_, run)| self.runs.remove(&run.id));
        one_offs.collect()
    }

    pub(super) fn next_due(&self) -> Option<SystemTime> {
        self.delayed.first_key_value()?.0.0
    }

    fn enter(&mut self, run: &Arc<LiveRun>, is_patient: bool) -> Admission {
        let lane = self.lanes.entry(run.lane.clone()).or_insert_with(|| {
            *self.busy.entry(Arc::clone(run.lane.name())).or_default() += 1;
            Lane {
                holders: VecDeque::with_capacity(1),
                waiting: VecDeque::new(),
            }
        });
        let overlap = match run.overlap {
            Overlap::Skip | Overlap::Replace if is_patient => Overlap::Queue,
            overlap => overlap,
        };
        let admission = match (lane.holders.front(), overlap) {
            (None, _) => Admission::Launch,
            (Some(earlier), Overlap::Skip) => return Admission::Overlaps(Arc::clone(earlier)),
            (_, Overlap::Replace) => {
                Admission::Replace(lane.holders.iter().chain(&lane.waiting).cloned().collect())
            }
            _ if !is_patient && lane.holders.len() + lane.waiting.len() >= RUNS_PER_LANE => {
                return Admission::Skip(format!(
                    "this shard already has {RUNS_PER_LANE} runs queued or running"
                ));
            }
            (_, Overlap::Allow) => Admission::Launch,
            (_, Overlap::Queue) => Admission::Wait,
        };
        match admission {
            Admission::Launch => lane.holders.push_back(Arc::clone(run)),
            _ => lane.waiting.push_back(Arc::clone(run)),
        }
        self.runs.insert(run.id, Arc::clone(run));
        admission
    }

    /// Takes `run` out of its lane, if it is in one, and returns the run to launch in its place.
    #[must_use]
    pub(super) fn leave(&mut self, run: &LiveRun) -> Option<Arc<LiveRun>> {
        self.runs.remove(&run.id)?;
        if self.delayed.remove(&(run.not_before, run.id)).is_some() {
            return None;
        }
        let Entry::Occupied(mut entry) = self.lanes.entry(run.lane.clone()) else {
            return None;
        };
        let lane = entry.get_mut();
        if !remove(&mut lane.holders, run.id) {
            remove(&mut lane.waiting, run.id);
        }
        if !lane.holders.is_empty() {
            return None;
        }
        let next = lane.waiting.pop_front();
        match &next {
            Some(next) => lane.holders.push_back(Arc::clone(next)),
            None => {
                entry.remove();
                if let Entry::Occupied(mut count) = self.busy.entry(Arc::clone(run.lane.name())) {
                    *count.get_mut() -= 1;
                    if *count.get() == 0 {
                        count.remove();
                    }
                }
            }
        }
        next
    }

    /// The first waiting run of each lane that has one, with how many wait there.
    pub(super) fn lines(&self) -> Vec<(Arc<LiveRun>, usize)> {
        let line = |lane: &Lane| Some((Arc::clone(lane.waiting.front()?), lane.waiting.len()));
        self.lanes.values().filter_map(line).collect()
    }

    pub(super) fn is_busy(&self, name: &str) -> bool {
        self.busy.contains_key(name)
    }

    pub(super) fn get(&self, id: RunId) -> Option<Arc<LiveRun>> {
        self.runs.get(&id).cloned()
    }

    /// The runs, in a lane or delayed, that are `wanted`, oldest first.
    pub(super) fn matching(&self, wanted: impl Fn(&LiveRun) -> bool) -> Vec<Arc<LiveRun>> {
        self.runs
            .values()
            .filter(|run| wanted(run))
            .cloned()
            .collect()
    }
}

/// Looks from both ends, since runs end oldest first and are stopped newest first.
fn remove(runs: &mut VecDeque<Arc<LiveRun>>, id: RunId) -> bool {
    let mut places = (0..runs.len()).flat_map(|at| [at, runs.len() - 1 - at]);
    let place = places.find(|&at| runs[at].id == id);
    place.and_then(|at| runs.remove(at)).is_some()
}

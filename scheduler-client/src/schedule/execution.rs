//! One fire's way through the jobs that follow it.
//!
//! A backend [records](Execution::record) each shard's last result, and then [takes](Execution::next_action)
//! actions until there are none. It stores the execution together with the effect of each action. A result
//! may be recorded twice, so a crash at any point neither loses an action nor repeats one.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Graph;

/// How much of a run's message a cause repeats.
const CAUSE_CHARS: usize = 300;

/// It has its own copy of the graph, which an edit therefore changes only for later fires.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Execution {
    /// The originating fire's time, which every job in it sees.
    #[serde(with = "super::stamp")]
    pub(crate) fire_time: Timestamp,
    /// Parents come before their children. The first is the job that fired.
    steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Step {
    pub(crate) job: String,
    pub(crate) state: State,
    /// Why it failed or was skipped.
    pub(crate) cause: Option<String>,
    /// One of its runs that has ended: the last to fail, unless the step has succeeded.
    pub(crate) run: Option<u64>,
    /// Indexes of `steps`.
    parents: Vec<usize>,
    /// The shards with a result, until all have succeeded.
    succeeded: BTreeSet<u32>,
    failed: BTreeSet<u32>,
    /// Whether [`Action::Succeeded`] has been taken.
    announced: bool,
}

/// Where a step or a whole execution stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    Waiting,
    Running,
    Succeeded,
    Failed,
    Skipped,
}

/// The end of a shard's run, when no retry or rerun follows by itself.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ShardResult<'a> {
    pub(crate) job: &'a str,
    pub(crate) index: u32,
    pub(crate) total: u32,
    /// The run's id, where that means something to the reader.
    pub(crate) run: Option<u64>,
    /// How it ended, unless it succeeded.
    pub(crate) failure: Option<&'a str>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    /// Fire every shard of this job.
    Start(String),
    /// Record that the job does not run.
    Skip { job: String, cause: String },
    /// Tell the gates of this job's [gated children](Graph::gated_children).
    Succeeded(String),
}

impl Execution {
    /// For a fire of `origin`, which has started. It takes in each follower whose parents are all in it.
    pub(crate) fn new(graph: &Graph, origin: &str, fire_time: Timestamp) -> Self {
        let mut steps = vec![Step::new(origin, State::Running, Vec::new())];
        let mut indexes = BTreeMap::from([(origin, 0)]);
        let mut unvisited = vec![origin];
        while let Some(job) = unvisited.pop() {
            for follower in graph.followers(job) {
                let parents = graph.parents(follower);
                let parents = parents.map(|parent| indexes.get(parent).copied());
                if let (false, Some(parents)) = (indexes.contains_key(follower), parents.collect())
                {
                    indexes.insert(follower, steps.len());
                    steps.push(Step::new(follower, State::Waiting, parents));
                    unvisited.push(follower);
                }
            }
        }
        Self { fire_time, steps }
    }

    /// Whether it has an origin, and each step comes after its parents.
    #[cfg(feature = "zookeeper")]
    pub(crate) fn is_sound(&self) -> bool {
        let follows_parents =
            |(index, step): (usize, &Step)| step.parents.iter().all(|&parent| parent < index);
        !self.steps.is_empty() && self.steps.iter().enumerate().all(follows_parents)
    }

    /// The job whose fire began it.
    pub(crate) fn origin(&self) -> &Step {
        &self.steps[0]
    }

    pub(crate) fn steps(&self) -> &[Step] {
        &self.steps
    }

    pub(crate) fn parents<'a>(&'a self, step: &'a Step) -> impl Iterator<Item = &'a Step> {
        step.parents.iter().map(|&index| &self.steps[index])
    }

    /// Running until no step can move without a rerun, and then succeeded only if every step has.
    pub(crate) fn state(&self) -> State {
        let any = |states: &[State]| self.steps.iter().any(|step| states.contains(&step.state));
        if any(&[State::Running, State::Waiting]) {
            State::Running
        } else if any(&[State::Failed, State::Skipped]) {
            State::Failed
        } else {
            State::Succeeded
        }
    }

    /// A step ends when each of its shards has a result. A shard's success replaces its failure, so a
    /// rerun of the failed shards resumes the execution.
    pub(crate) fn record(&mut self, result: ShardResult<'_>) {
        let Some(step) = self.steps.iter_mut().find(|step| step.job == result.job) else {
            return;
        };
        match (step.state, result.failure) {
            (State::Succeeded, _) => return,
            (State::Waiting | State::Skipped, Some(_)) => return step.run = result.run,
            (_, Some(_)) if step.succeeded.contains(&result.index) => return,
            (_, Some(failure)) => {
                step.failed.insert(result.index);
                step.run = result.run;
                let failure: String = failure.chars().take(CAUSE_CHARS).collect();
                step.cause = Some(match result.total {
                    1 => format!("`{}` {failure}", step.job),
                    _ => format!("shard {} of `{}` {failure}", result.index, step.job),
                });
            }
            (_, None) => {
                step.failed.remove(&result.index);
                step.succeeded.insert(result.index);
            }
        }
        let total = result.total as usize;
        if step.succeeded.len() >= total {
            (step.state, step.cause, step.run) = (State::Succeeded, None, result.run);
            step.succeeded.clear();
        } else if step.state == State::Running && step.succeeded.len() + step.failed.len() >= total
        {
            step.state = State::Failed;
        }
    }

    /// Moves one step on, and says what the backend must do about it.
    pub(crate) fn next_action(&mut self) -> Option<Action> {
        (0..self.steps.len()).find_map(|index| self.move_on(index))
    }

    fn move_on(&mut self, index: usize) -> Option<Action> {
        let step = &self.steps[index];
        let is_ready = self.parents(step).all(|up| up.state == State::Succeeded);
        let obstacle = self
            .parents(step)
            .find(|parent| matches!(parent.state, State::Failed | State::Skipped))
            .map(|parent| parent.cause.clone().unwrap_or_default());
        let step = &mut self.steps[index];
        match (step.state, obstacle) {
            (State::Succeeded, _) if !step.announced => {
                step.announced = true;
                Some(Action::Succeeded(step.job.clone()))
            }
            (State::Waiting | State::Skipped, None) if is_ready => {
                *step = Step::new(&step.job, State::Running, step.parents.clone());
                Some(Action::Start(step.job.clone()))
            }
            (State::Waiting, Some(cause)) => {
                (step.state, step.cause) = (State::Skipped, Some(cause.clone()));
                let job = step.job.clone();
                Some(Action::Skip { job, cause })
            }
            (State::Skipped, obstacle) => {
                step.state = obstacle.as_ref().map_or(State::Waiting, |_| State::Skipped);
                step.cause = obstacle;
                None
            }
            _ => None,
        }
    }
}

impl Step {
    fn new(job: &str, state: State, parents: Vec<usize>) -> Self {
        Self {
            job: job.to_owned(),
            state,
            cause: None,
            run: None,
            parents,
            succeeded: BTreeSet::new(),
            failed: BTreeSet::new(),
            announced: false,
        }
    }
}

//! Finds runs that wait for each other's pools, and fails one so that the rest go on.
//!
//! A run is *stalled* when each of its running tasks is blocked on a sub-task or on room for one: only a
//! thread for a queued sub-task can move it. It is *stuck* if, besides, every pool that it has given
//! sub-tasks and that has a backlog runs nothing but tasks of stuck runs. Pools and runs are not read at
//! one instant, so a finding counts only when it repeats with no sub-task having started or ended.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::convert::Infallible;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use super::Dispatcher;
use super::live::LiveRun;
use super::verdict::Stop;
use crate::store::{Progress, RunId};

const LOOK_EVERY: Duration = Duration::from_millis(500);
const CONFIRMATIONS: u32 = 3;

/// For each pool with a backlog, by index, the run of each of its running tasks.
type Backlogs = BTreeMap<usize, Vec<Option<RunId>>>;

impl Dispatcher {
    pub(crate) async fn break_wait_cycles(self) -> Infallible {
        // How many looks in a row have found each run stuck at this progress.
        let mut suspects = HashMap::<RunId, (Progress, u32)>::new();
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let (stuck, backlogs) = self.stuck_runs();
            let suspect = |run: &Arc<LiveRun>| {
                let progress = run.tree.progress();
                let before = suspects
                    .get(&run.id)
                    .filter(|(before, _)| *before == progress);
                (run.id, (progress, before.map_or(1, |(_, looks)| looks + 1)))
            };
            suspects = stuck.values().map(suspect).collect();
            // A run that holds none of the threads in demand is only a bystander.
            let confirmed = |id: &RunId| {
                suspects
                    .get(id)
                    .is_some_and(|(_, looks)| *looks >= CONFIRMATIONS)
            };
            let wanted: BTreeSet<_> = stuck
                .values()
                .flat_map(|run| needs(run, &backlogs))
                .collect();
            let holders: Vec<_> = wanted
                .iter()
                .flat_map(|pool| &backlogs[pool])
                .flatten()
                .collect();
            if holders.iter().copied().all(confirmed)
                && let Some(youngest) = holders.into_iter().max()
            {
                stuck[youngest].stop(Stop::Failed(self.describe_cycle(&wanted, &stuck)));
                suspects.clear();
            }
        }
    }

    fn stuck_runs(&self) -> (BTreeMap<RunId, Arc<LiveRun>>, Backlogs) {
        let is_waiting = |run: &LiveRun| {
            LazyLock::get(&run.tree)
                .is_some_and(|tree| tree.waiting() > 0 && tree.halted().is_none())
        };
        let waiting = self.0.lanes.lock().matching(is_waiting);
        if waiting.is_empty() {
            return Default::default();
        }
        let (mut running, mut backlogs) = (HashMap::<RunId, usize>::new(), Backlogs::new());
        for (index, pool) in self.0.catalog.pools.all().enumerate() {
            let tasks = pool
                .unprobed_tasks()
                .into_iter()
                .filter(|task| !task.abandoned);
            let runs: Vec<_> = tasks.map(|task| task.run.map(|label| label.run)).collect();
            runs.iter()
                .flatten()
                .for_each(|&run| *running.entry(run).or_default() += 1);
            if pool.has_backlog() {
                backlogs.insert(index, runs);
            }
        }
        let is_stalled = |run: &Arc<LiveRun>| running.get(&run.id) == Some(&run.tree.waiting());
        let mut stuck: BTreeMap<_, _> = waiting
            .into_iter()
            .filter(is_stalled)
            .map(|run| (run.id, run))
            .collect();
        loop {
            let is_stuck = |run: &Option<RunId>| run.is_some_and(|id| stuck.contains_key(&id));
            let jammed = backlogs
                .iter()
                .filter(|(_, runs)| !runs.is_empty() && runs.iter().all(is_stuck));
            let jammed: BTreeSet<_> = jammed.map(|(&pool, _)| pool).collect();
            let before = stuck.len();
            stuck.retain(|_, run| {
                let mut needs = needs(run, &backlogs).peekable();
                needs.peek().is_some() && needs.all(|pool| jammed.contains(&pool))
            });
            if stuck.len() == before {
                return (stuck, backlogs);
            }
        }
    }

    fn describe_cycle(
        &self,
        full: &BTreeSet<usize>,
        stuck: &BTreeMap<RunId, Arc<LiveRun>>,
    ) -> String {
        let names = |pools: &BTreeSet<usize>| {
            let names: Vec<_> = pools
                .iter()
                .map(|&index| format!("`{}`", self.0.catalog.pools[index].name()))
                .collect();
            names.join(", ")
        };
        let used = stuck
            .values()
            .flat_map(|run| run.tree.used_pools())
            .collect();
        format!(
            "a wait cycle among pools {}: every thread of {} is waiting for a sub-task that cannot start until \
             one of them is free; raise `max_threads` there, or spawn across pools in one direction only",
            names(&used),
            names(full),
        )
    }
}

/// The pools that `run` may be waiting for.
fn needs<'a>(run: &'a LiveRun, backlogs: &'a Backlogs) -> impl Iterator<Item = usize> + 'a {
    run.tree
        .used_pools()
        .filter(|pool| backlogs.contains_key(pool))
}

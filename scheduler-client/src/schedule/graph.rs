//! Who waits for whom.
//!
//! A job with `after` and no schedule *follows* its parents, fire by fire. One that has both is *gated*:
//! it has fires of its own, which wait for its parents. Going up from a follower through followers, every
//! way must end at the same job, its *root*, or its parents would never have a fire in common.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use executor_runtime::job::JobSettings;

use super::ScheduleError;

/// The most jobs that follow one root, and the most names in their `after` lists. One record holds the
/// state of them all.
const MAX_FOLLOWERS: usize = 2_000;
const MAX_LINKS: usize = 20_000;

/// The jobs that have `after`, or are named in one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Graph {
    nodes: BTreeMap<String, Node>,
}

#[derive(Clone, Debug, Default)]
struct Node {
    parents: BTreeSet<String>,
    children: BTreeSet<String>,
    is_gated: bool,
}

impl Graph {
    /// Refuses unknown names, cycles, a follower whose parents have different roots, and too many followers.
    pub(crate) fn new(jobs: &[&JobSettings]) -> Result<Self, ScheduleError> {
        let mut graph = Self::default();
        let mut names = None;
        for job in jobs.iter().filter(|job| !job.after.is_empty()) {
            let names: &HashSet<_> =
                names.get_or_insert_with(|| jobs.iter().map(|job| job.name.as_str()).collect());
            for parent in &job.after {
                if !names.contains(parent.as_str()) {
                    let problem = format!("there is no job `{parent}` ({parent} -> {})", job.name);
                    return Err(fault(&job.name, problem));
                }
                let node = graph.nodes.entry(parent.clone()).or_default();
                node.children.insert(job.name.clone());
            }
            let node = graph.nodes.entry(job.name.clone()).or_default();
            node.parents = job.after.iter().cloned().collect();
            node.is_gated = job.schedule.is_some();
        }
        graph.check_roots(&graph.parents_first()?)?;
        Ok(graph)
    }

    /// Every job in the graph, by name.
    pub(crate) fn jobs(&self) -> impl Iterator<Item = &str> {
        self.nodes.keys().map(String::as_str)
    }

    pub(crate) fn contains(&self, job: &str) -> bool {
        self.nodes.contains_key(job)
    }

    pub(crate) fn is_gated(&self, job: &str) -> bool {
        self.nodes.get(job).is_some_and(|node| node.is_gated)
    }

    pub(crate) fn parents(&self, job: &str) -> impl Iterator<Item = &str> + use<'_> {
        let parents = self.nodes.get(job).map(|node| &node.parents);
        parents.into_iter().flatten().map(String::as_str)
    }

    /// `job`, and every job whose fire can lead to it.
    pub(crate) fn origins<'a>(&'a self, job: &'a str) -> BTreeSet<&'a str> {
        let (mut origins, mut unvisited) = (BTreeSet::new(), vec![job]);
        while let Some(job) = unvisited.pop() {
            if origins.insert(job) && !self.is_gated(job) {
                unvisited.extend(self.parents(job));
            }
        }
        origins
    }

    /// The children of `job` that start when it has succeeded.
    pub(super) fn followers(&self, job: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.children(job).filter(|child| !self.is_gated(child))
    }

    /// The children of `job` whose gates must hear of its success.
    pub(crate) fn gated_children(&self, job: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.children(job).filter(|child| self.is_gated(child))
    }

    fn children(&self, job: &str) -> impl Iterator<Item = &str> + use<'_> {
        let children = self.nodes.get(job).map(|node| &node.children);
        children.into_iter().flatten().map(String::as_str)
    }

    fn parents_first(&self) -> Result<Vec<&str>, ScheduleError> {
        let mut unplaced_parents: BTreeMap<_, _> = self
            .jobs()
            .map(|job| (job, self.nodes[job].parents.len()))
            .collect();
        let mut ready: Vec<_> = self
            .jobs()
            .filter(|job| unplaced_parents[job] == 0)
            .collect();
        let mut order = Vec::new();
        while let Some(job) = ready.pop() {
            unplaced_parents.remove(job);
            order.push(job);
            for child in self.children(job) {
                let count = unplaced_parents.entry(child).or_default();
                *count -= 1;
                ready.extend((*count == 0).then_some(child));
            }
        }
        match unplaced_parents.keys().next() {
            Some(job) => Err(self.cycle_above(job, |job| unplaced_parents.contains_key(job))),
            None => Ok(order),
        }
    }

    /// Each job that could not be placed has such a parent, so going up from one comes full circle.
    fn cycle_above(&self, job: &str, is_unplaced: impl Fn(&str) -> bool) -> ScheduleError {
        let (mut path, mut seen, mut job) = (Vec::new(), HashSet::new(), job);
        while seen.insert(job) {
            path.push(job);
            let parent = self.parents(job).find(|parent| is_unplaced(parent));
            job = parent.unwrap_or(job);
        }
        let mut cycle = vec![job];
        cycle.extend(path.into_iter().rev().take_while(|&step| step != job));
        cycle.push(job);
        let path = cycle.join(" -> ");
        fault(
            job,
            format!("the jobs wait for each other in a cycle: {path}"),
        )
    }

    fn check_roots(&self, parents_first: &[&str]) -> Result<(), ScheduleError> {
        let mut roots = BTreeMap::<&str, &str>::new();
        let mut sizes = BTreeMap::<&str, (usize, usize)>::new();
        for &job in parents_first {
            let followed = self.parents(job).filter(|_| !self.is_gated(job));
            let mut followed = followed.map(|parent| (parent, roots[parent]));
            let (first, root) = followed.next().unwrap_or((job, job));
            if let Some((second, other_root)) = followed.find(|parent| parent.1 != root) {
                let problem = format!(
                    "`{first}` and `{second}` share no root, so they never run for the same fire: one \
                     starts from `{root}` and the other from `{other_root}`. Give `{job}` a `cron` of \
                     its own; it then runs at those times, once both have succeeded"
                );
                return Err(fault(job, problem));
            }
            roots.insert(job, root);
            if root != job {
                let (followers, links) = sizes.entry(root).or_default();
                (*followers, *links) = (*followers + 1, *links + self.nodes[job].parents.len());
                if *followers > MAX_FOLLOWERS || *links > MAX_LINKS {
                    let problem = format!(
                        "at most {MAX_FOLLOWERS} jobs may follow `{root}`, with {MAX_LINKS} names in \
                         their `after` lists; use shards for work that only differs in its input"
                    );
                    return Err(fault(job, problem));
                }
            }
        }
        Ok(())
    }
}

fn fault(job: &str, problem: String) -> ScheduleError {
    ScheduleError {
        job: job.to_owned(),
        key: "after",
        problem,
    }
}

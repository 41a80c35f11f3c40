//! Random operations on a pool and on a plain model of one, compared after every step.

use crate::support::*;
use executor_runtime::Pool;
use executor_runtime::pool::{Outcome, Rejection, Task};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::cmp::Reverse;
use std::collections::BTreeSet;

#[derive(Clone, Debug)]
enum Operation {
    Submit {
        priority: i32,
        key: Option<u8>,
        evict: bool,
    },
    /// Lets one of the running tasks return.
    Finish(usize),
    /// Cancels any task submitted so far.
    Cancel(usize),
    Resize {
        max: usize,
        capacity: usize,
    },
}

fn operation() -> impl Strategy<Value = Operation> {
    let priority = prop_oneof![3 => Just(0), 1 => -1..=1];
    let key = proptest::option::weighted(0.3, 0..2_u8);
    prop_oneof![
        6 => (priority, key, any::<bool>()).prop_map(|(priority, key, evict)| Operation::Submit { priority, key, evict }),
        3 => any::<usize>().prop_map(Operation::Finish),
        1 => any::<usize>().prop_map(Operation::Cancel),
        1 => (1..4_usize, 0..5_usize).prop_map(|(max, capacity)| Operation::Resize { max, capacity }),
    ]
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    Waiting,
    Running { cancelled: bool },
    Ended(Outcome),
}

struct Modelled {
    priority: i32,
    key: Option<u8>,
    stage: Stage,
}

struct Model {
    max: usize,
    capacity: usize,
    tasks: Vec<Modelled>,
}

impl Model {
    fn in_stage(&self, wanted: impl Fn(Stage) -> bool) -> Vec<usize> {
        (0..self.tasks.len())
            .filter(|&index| wanted(self.tasks[index].stage))
            .collect()
    }

    fn waiting(&self) -> Vec<usize> {
        self.in_stage(|stage| stage == Stage::Waiting)
    }

    fn running(&self) -> Vec<usize> {
        self.in_stage(|stage| matches!(stage, Stage::Running { .. }))
    }

    fn start_what_can(&mut self) {
        while self.running().len() < self.max {
            let is_free = |&index: &usize| {
                let holds_key = |earlier: &Modelled| {
                    earlier.key == self.tasks[index].key
                        && !matches!(earlier.stage, Stage::Ended(_))
                };
                self.tasks[index].key.is_none() || !self.tasks[..index].iter().any(holds_key)
            };
            let free = self.waiting().into_iter().filter(is_free);
            let Some(next) = free.min_by_key(|&index| Reverse(self.tasks[index].priority)) else {
                return;
            };
            self.tasks[next].stage = Stage::Running { cancelled: false };
        }
    }

    fn submit(&mut self, priority: i32, key: Option<u8>, evict: bool) {
        let others = self.waiting();
        let newcomer = self.tasks.len();
        self.tasks.push(Modelled {
            priority,
            key,
            stage: Stage::Waiting,
        });
        self.start_what_can();
        if self.tasks[newcomer].stage == Stage::Waiting && others.len() >= self.capacity {
            let victim = others
                .into_iter()
                .min_by_key(|&index| self.tasks[index].priority);
            match victim.filter(|&index| {
                evict && self.capacity > 0 && self.tasks[index].priority <= priority
            }) {
                Some(victim) => self.tasks[victim].stage = Stage::Ended(Outcome::Evicted),
                None => self.tasks[newcomer].stage = Stage::Ended(Outcome::Rejected),
            }
        }
    }
}

struct Trial {
    pool: Pool,
    model: Model,
    real: Vec<(Gate, Option<Task<()>>)>,
}

impl Trial {
    fn apply(&mut self, operation: Operation) {
        let Self { pool, model, real } = self;
        match operation {
            Operation::Submit {
                priority,
                key,
                evict,
            } => {
                model.submit(priority, key, evict);
                let policy = if evict {
                    Rejection::EvictOldest
                } else {
                    Rejection::Refuse
                };
                let task = pool.task().priority(priority).when_full(policy);
                let gate = Gate::default();
                let handle = key
                    .into_iter()
                    .fold(task, |task, key| task.key(key))
                    .submit(gate.task())
                    .ok();
                real.push((gate, handle));
            }
            Operation::Finish(pick) if !model.running().is_empty() => {
                let index = model.running()[pick % model.running().len()];
                let cancelled = model.tasks[index].stage == Stage::Running { cancelled: true };
                model.tasks[index].stage = Stage::Ended(if cancelled {
                    Outcome::Cancelled
                } else {
                    Outcome::Succeeded
                });
                real[index].0.open();
            }
            Operation::Cancel(pick) if !real.is_empty() => {
                let index = pick % real.len();
                let before = model.tasks[index].stage;
                model.tasks[index].stage = match before {
                    Stage::Waiting => Stage::Ended(Outcome::Cancelled),
                    Stage::Running { .. } => Stage::Running { cancelled: true },
                    ended => ended,
                };
                assert_eq!(
                    real[index].1.as_ref().is_some_and(Task::cancel),
                    model.tasks[index].stage != before
                );
            }
            Operation::Resize { max, capacity } => {
                (model.max, model.capacity) = (max, capacity);
                pool.tune(|settings| {
                    (settings.max_threads, settings.queue_capacity) = (max, capacity)
                })
                .unwrap();
            }
            Operation::Finish(_) | Operation::Cancel(_) => {}
        }
        model.start_what_can();
    }

    fn await_agreement(&self) {
        let expected: BTreeSet<_> = self
            .model
            .running()
            .iter()
            .map(|&index| self.real[index].1.as_ref().unwrap().id())
            .collect();
        let threads = self.model.max.max(expected.len());
        eventually(|| {
            let running: BTreeSet<_> = self.pool.tasks().iter().map(|task| task.id).collect();
            running == expected && self.pool.stats().threads <= threads
        });
        let stats = self.pool.stats();
        assert_eq!(stats.queue_depth, self.model.waiting().len());
        for outcome in Outcome::ALL {
            assert_eq!(
                stats.count(outcome),
                self.model
                    .in_stage(|stage| stage == Stage::Ended(outcome))
                    .len() as u64
            );
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(2027), max_shrink_iters: 0, ..ProptestConfig::default() })]

    #[test]
    fn the_pool_does_what_the_model_does(operations in proptest::collection::vec(operation(), 1..60)) {
        let model = Model { max: 2, capacity: 3, tasks: Vec::new() };
        let mut trial = Trial { pool: sized(0, 2, 3).build().unwrap(), model, real: Vec::new() };
        for operation in operations {
            trial.apply(operation);
            trial.await_agreement();
        }
        while !trial.model.running().is_empty() {
            trial.apply(Operation::Finish(0));
            trial.await_agreement();
        }
        finish(&trial.pool);
        for ((_, handle), task) in trial.real.into_iter().zip(trial.model.tasks) {
            assert_eq!(Stage::Ended(handle.map_or(Outcome::Rejected, outcome)), task.stage);
        }
    }
}

//! The protocol against a model of ZooKeeper. `scripts/suites/zookeeper` tries it on the real one.

mod ensemble;
mod faults;
mod features;
mod garbage;
mod java;
mod world;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use executor_runtime::Job;
use executor_runtime::job::{Cause, RunStatus};

use self::world::{Ran, World, job};
use super::duty::Wish;
use super::ledger::{Fire, Request};

fn each_second(name: &str, shards: u32) -> Job {
    job(name).cron("* * * * * ?").shards(shards)
}

fn trigger(world: &World, params: Option<&str>) -> Wish {
    let fire = Fire::requested(world.now(), world.now());
    Wish::Fire(Request {
        fire,
        cause: Cause::Manual,
        params: params.map(Into::into),
        only: None,
    })
}

/// No attempt starts twice, a slot runs in one place at a time, and its tokens rise.
fn assert_safe(world: &World) {
    let (mut attempts, mut last) = (BTreeSet::new(), BTreeMap::<_, &Ran>::new());
    for ran in world
        .runs
        .iter()
        .filter(|ran| ran.status != RunStatus::Skipped)
    {
        assert!(
            attempts.insert((&ran.job, ran.slot, ran.work.fire.id, ran.work.attempt())),
            "started twice: {ran:?}"
        );
        if let Some(before) = last.insert((&ran.job, ran.slot), ran) {
            assert!(
                before.token < ran.token,
                "the token fell: {before:?} {ran:?}"
            );
            assert!(
                before.ended <= ran.started || before.process == ran.process,
                "overlap: {before:?} {ran:?}"
            );
        }
    }
}

/// Each of these seconds had one count of shards, and each of them succeeded.
fn assert_complete(world: &World, job: &str, seconds: RangeInclusive<i64>) {
    let runs = world.runs_of(job);
    for second in seconds {
        let fire: Vec<_> = runs.iter().filter(|ran| ran.second() == second).collect();
        let totals: BTreeSet<_> = fire.iter().map(|ran| ran.work.total).collect();
        assert_eq!(totals.len(), 1, "{job} at {second}: {fire:?}");
        let done = fire.iter().filter(|ran| ran.status == RunStatus::Succeeded);
        let done: BTreeSet<_> = done.filter_map(|ran| ran.slot.shard()).collect();
        assert_eq!(
            done,
            (0..fire[0].work.total).collect(),
            "{job} at {second}: {fire:?}"
        );
    }
}

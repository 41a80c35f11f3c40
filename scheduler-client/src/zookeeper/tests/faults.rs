use std::time::Duration;

use executor_runtime::job::{Cause, Interrupted, Misfire, Route, RunStatus};
use jiff::SignedDuration;

use super::world::{World, job};
use super::{assert_complete, assert_safe, each_second};
use crate::zookeeper::duty::Report;
use crate::zookeeper::ledger::{Fire, Marker, Work};

/// Process 0 only ever loses its connection briefly, so no time is a misfire.
#[test]
fn seeded_faults_repeat_and_lose_nothing() {
    let seeds = std::env::var("ZOOKEEPER_SEEDS").map_or(6, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        let jobs = [
            each_second("a", 5),
            each_second("b", 1).route(Route::Broadcast),
            each_second("c", 2).route(Route::RoundRobin),
        ];
        let mut world = World::new(seed, jobs);
        (0..3).for_each(|_| _ = world.start(""));
        world.pass(1.0);
        for _ in 0..8 {
            let alive: Vec<_> = (0..world.processes.len())
                .filter(|&index| world.processes[index].is_alive)
                .collect();
            let (victim, wait) = (world.rng.choice(alive).unwrap(), world.rng.f64());
            world.pass(wait * 3.0);
            for _ in 0..100 {
                if world.is_writing(victim) || wait < 0.3 {
                    break;
                }
                world.pass(0.01);
            }
            match world.rng.u8(..if victim == 0 { 1 } else { 5 }) {
                0 => world.cut_off(victim, wait),
                1 => world.cut_off(victim, 2.0 + wait * 6.0),
                2 => {
                    // A longer jump ahead could bring a fire while the last still runs, which is rightly skipped.
                    let skew = &mut world.processes[victim].skew;
                    let furthest = *skew + SignedDuration::from_millis(500);
                    *skew = SignedDuration::from_millis(world.rng.i64(-900..900)).min(furthest);
                }
                3 => (world.kill(victim), world.start("")).0,
                _ => (world.processes[victim].node.drain(), world.start("")).0,
            }
            world.pass(if victim == 0 { 1.0 } else { 0.0 });
        }
        let last = world.now().as_second() - super::world::START.as_second();
        world.pass(25.0);
        assert_safe(&world);
        ["a", "b", "c"]
            .into_iter()
            .for_each(|job| assert_complete(&world, job, 2..=last + 10));
    }
}

#[test]
fn a_claim_whose_reply_was_lost_starts_once() {
    for seed in 0..10 {
        let mut world = World::new(seed, [each_second("a", 2)]);
        world.start("");
        world.pass(0.99);
        while !world.is_writing(0) {
            world.pass(0.01);
        }
        world.cut_off(0, 0.2);
        world.pass(1.5);
        assert_eq!(world.seconds("a"), [1, 2]);
        assert!(world.runs.iter().all(|ran| ran.work.attempt() == 1));
    }
}

#[test]
fn a_steady_fire_costs_each_node_one_transaction_to_start() {
    let mut world = World::of(3, [each_second("a", 30)]);
    world.pass(1.0);
    let (transactions, runs) = (world.ensemble.transactions, world.runs.len());
    world.pass(0.3);
    assert_eq!(
        (
            world.ensemble.transactions - transactions,
            world.runs.len() - runs
        ),
        (3, 30)
    );
}

#[test]
fn a_short_disconnect_moves_nothing() {
    let mut world = World::of(3, [each_second("a", 3)]);
    world.pass(0.3);
    world.cut_off(1, 2.5);
    world.pass(6.0);
    assert_complete(&world, "a", 1..=6);
    assert!(
        world.runs.iter().all(|ran| ran.work.attempt() == 1
            && ran.process == world.owner("a", ran.slot.shard().unwrap()))
    );
}

#[test]
fn a_rolling_restart_adds_and_loses_no_run() {
    let mut world = World::of(3, [each_second("a", 4)]);
    world.handler = Box::new(|_| (Duration::from_millis(800), true));
    for old in 0..3 {
        world.processes[old].node.drain();
        world.pass(1.3);
        assert!(!world.processes[old].is_alive);
        world.start("");
        world.pass(1.1);
    }
    world.pass(12.0);
    assert_safe(&world);
    assert_complete(&world, "a", 1..=15);
    assert!(world.runs.iter().all(|ran| ran.work.attempt() == 1));
    assert_eq!(
        world.ensemble.children("/ns/a/servers"),
        ["10.0.0.3", "10.0.0.4", "10.0.0.5"]
    );
}

#[test]
fn a_node_whose_store_fails_hands_its_shards_over_and_later_takes_some_again() {
    let mut world = World::of(2, [each_second("a", 2)]);
    let owners = |world: &World| [0, 1].map(|shard| world.owner("a", shard));
    let before = owners(&world);
    world.processes[0].node.set_unfit(true);
    world.pass(8.0);
    assert_eq!((owners(&world), &*world.problem(0, "a")), ([1, 1], ""));
    assert!(world.runs.iter().all(|ran| ran.process == 1));
    world.processes[0].node.set_unfit(false);
    world.pass(3.0);
    assert_eq!(owners(&world), before);
    assert_safe(&world);
    assert_complete(&world, "a", 1..=11);
}

#[test]
fn a_shard_that_kills_each_node_is_given_up_after_three_reruns() {
    let mut world = World::of(6, [job("a").every(Duration::from_secs(100))]);
    world.handler = Box::new(|_| (Duration::from_secs(50), true));
    world.pass(100.0);
    for attempt in 1..=4 {
        let ran = world.runs.last().unwrap();
        assert_eq!(
            (ran.work.attempt(), ran.second(), ran.status),
            (attempt, 100, RunStatus::Running)
        );
        world.kill(ran.process);
        world.pass(7.0);
    }
    assert_eq!(world.runs.len(), 4);
    let mut reports = world.processes.iter().flat_map(|process| &process.reports);
    assert!(reports.any(|report| matches!(
        report,
        Report::Failover {
            is_run_again: false,
            ..
        }
    )));
}

#[test]
fn interrupted_fail_reruns_nothing_and_still_runs_what_never_began() {
    let mut world = World::of(2, [each_second("a", 1).interrupted(Interrupted::Fail)]);
    world.pass(0.3);
    world.kill(world.owner("a", 0));
    world.pass(11.0);
    assert_eq!(world.seconds("a"), Vec::from_iter(1..=12));
}

#[test]
fn times_with_no_node_at_all_are_misfires() {
    let every = |name| job(name).every(Duration::from_secs(20));
    let mut world = World::of(2, [every("once"), every("skip").misfire(Misfire::Skip)]);
    world.pass(19.3);
    (0..2).for_each(|index| world.kill(index));
    world.pass(50.0);
    world.start("");
    world.pass(11.0);
    assert_eq!(world.seconds("once"), [20, 20, 60, 80]);
    assert_eq!(world.seconds("skip"), [20, 20, 80]);
}

#[test]
fn a_clock_that_was_far_ahead_does_not_silence_the_job() {
    let mut world = World::of(1, [each_second("a", 1)]);
    world.processes[0].skew = SignedDuration::from_hours(24 * 365);
    world.pass(60.0);
    world.processes[0].skew = SignedDuration::ZERO;
    world.pass(3.5);
    assert_safe(&world);
    assert_eq!(world.seconds("a").last(), Some(&64));
}

#[test]
fn shards_that_are_owed_more_than_a_transaction_holds_go_on() {
    let mut world = World::of(1, [each_second("a", 60)]);
    let not_before = Some(world.now() + Duration::from_secs(1000));
    let retry = Work {
        not_before,
        ..Work::new(Fire::scheduled(world.now()), 60, Cause::Retry)
    };
    for shard in 0..60 {
        let path = format!("/ledger/jobs/a/marker-{shard}");
        let mut marker: Marker =
            serde_json::from_str(&world.ensemble.text(&path).unwrap()).unwrap();
        marker.owed = vec![retry.clone(); 120];
        world
            .ensemble
            .put(&path, &serde_json::to_string(&marker).unwrap(), None);
    }
    world.pass(1.0);
    assert_complete(&world, "a", 1..=1);
}

#[test]
fn a_step_that_never_succeeds_is_reported() {
    let mut world = World::new(1, [each_second("a", 1)]);
    world.ensemble.delete_all("/ns");
    world.start("");
    world.pass(15.0);
    assert!(world.problem(0, "a").contains("`create` keeps failing"));
}

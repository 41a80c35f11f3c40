use std::collections::BTreeSet;
use std::time::Duration;

use executor_runtime::job::{Cause, Route, RunStatus};

use super::world::{World, job};
use super::{assert_complete, assert_safe, each_second, trigger};
use crate::zookeeper::duty::{Report, Wish};
use crate::zookeeper::layout::Slot;
use crate::zookeeper::ledger::{Fire, Request};

const SECOND: Duration = Duration::from_secs(1);

fn processes(world: &World, job: &str) -> Vec<usize> {
    world.runs_of(job).iter().map(|ran| ran.process).collect()
}

#[test]
fn a_long_run_is_not_moved_and_holds_up_no_other_shard() {
    let mut world = World::of(1, [each_second("a", 2)]);
    world.handler = Box::new(|ran| {
        (
            if ran.second() == 1 {
                SECOND * 5
            } else {
                SECOND / 10
            },
            true,
        )
    });
    world.pass(0.5);
    world.start("");
    world.pass(3.0);
    assert_eq!([0, 1].map(|shard| world.owner("a", shard)), [0, 0]);
    assert!(
        world
            .ensemble
            .text("/ns/a/leader/sharding/necessary")
            .is_some()
    );
    world.pass(3.0);
    assert_eq!([0, 1].map(|shard| world.owner("a", shard)), [1, 0]);
    let skipped = world
        .runs
        .iter()
        .filter(|ran| ran.status == RunStatus::Skipped && ran.slot == Slot::Shard(0));
    assert_eq!(
        skipped.map(|ran| ran.second()).take(4).collect::<Vec<_>>(),
        [2, 3, 4, 5]
    );
}

#[test]
fn a_new_count_begins_between_two_fires_and_its_markers_are_collected() {
    let mut world = World::of(2, [each_second("a", 4)]);
    for shards in [6, 2] {
        world.pass(1.2);
        world.deploy([each_second("a", shards)]);
        world.start("");
        world.pass(3.0);
        assert_eq!(world.runs.last().unwrap().work.total, shards);
    }
    assert_safe(&world);
    assert_complete(&world, "a", 1..=8);
    assert_eq!(world.ensemble.children("/ns/a/sharding"), ["0", "1"]);
    let ledger = world.ensemble.children("/ledger/jobs/a");
    assert!(
        ledger
            .iter()
            .all(|name| matches!(name.split('-').nth(1), Some("0" | "1"))),
        "{ledger:?}"
    );
}

#[test]
fn routes_choose_their_nodes() {
    let routed = |name, route| each_second(name, 1).route(route);
    let jobs = [
        routed("turns", Route::RoundRobin),
        routed("any", Route::Random),
        routed("same", Route::ConsistentHash),
        routed("all", Route::Broadcast),
        routed("idle", Route::LeastBusy),
    ];
    let mut world = World::of(3, jobs);
    for (index, load) in [(0, 5), (1, 1), (2, 9)] {
        let path = format!("/ledger/members/{}", world.processes[index].node.session.id);
        world.ensemble.put(
            &path,
            &format!(r#"{{"host":"{index}","load":{load}}}"#),
            None,
        );
    }
    world.pass(30.5);
    let distinct = |runs: &[usize]| BTreeSet::from_iter(runs).len();
    assert!(
        processes(&world, "turns")
            .windows(3)
            .all(|three| distinct(three) == 3)
    );
    assert_eq!(distinct(&processes(&world, "any")), 3);
    assert_eq!(distinct(&processes(&world, "same")[1..]), 1);
    assert!(
        processes(&world, "all")
            .chunks(3)
            .all(|fire| distinct(fire) == 3)
    );
    assert_eq!(processes(&world, "idle")[1..], [1; 30]);
}

#[test]
fn labels_and_reservations_keep_jobs_apart() {
    let mut world = World::new(
        1,
        [
            each_second("gpu", 4).labels(["gpu"]),
            each_second("plain", 4),
            each_second("none", 1).labels(["tpu"]),
        ],
    );
    ["", "labels = ['gpu']", "labels = ['gpu']\nreserved = true"]
        .into_iter()
        .for_each(|keys| _ = world.start(keys));
    world.pass(8.0);
    assert_eq!(BTreeSet::from_iter(processes(&world, "gpu")), [1, 2].into());
    assert_eq!(
        BTreeSet::from_iter(processes(&world, "plain")),
        [0, 1].into()
    );
    assert!(world.problem(0, "none").contains("no node has its labels"));
}

#[test]
fn a_retry_outlives_the_node_whose_run_failed() {
    let mut world = World::of(2, [job("a").retries(2).retry_backoff(SECOND * 3)]);
    world.handler = Box::new(|_| (SECOND / 10, false));
    world.order(0, "a", trigger(&world, Some("p"))).unwrap();
    world.pass(1.0);
    world.kill(world.runs[0].process);
    world.pass(30.0);
    let attempts: Vec<_> = world
        .runs
        .iter()
        .map(|ran| (ran.work.attempt(), ran.work.cause, &*ran.params))
        .collect();
    assert_eq!(
        attempts,
        [
            (1, Cause::Manual, "p"),
            (2, Cause::Retry, "p"),
            (3, Cause::Retry, "p")
        ]
    );
    assert!(world.runs[2].started >= world.runs[1].ended + SECOND * 6);
    assert_eq!(world.ensemble.text("/ledger/jobs/a/request-1"), None);
}

#[test]
fn a_pause_holds_on_every_node_and_is_not_made_up_for() {
    let mut world = World::of(3, [each_second("a", 3)]);
    world.pass(1.3);
    world.order(2, "a", Wish::Pause).unwrap();
    world.pass(3.0);
    world.order(1, "a", trigger(&world, None)).unwrap();
    world.pass(0.5);
    world.order(0, "a", Wish::Resume).unwrap();
    world.pass(2.0);
    assert_eq!(
        (world.seconds("a"), world.runs.len()),
        (vec![1, 2, 5, 7, 8], 15)
    );
}

#[test]
fn a_pause_by_one_nodes_own_code_is_the_clusters() {
    let mut world = World::of(2, [each_second("a", 2)]);
    for paused in [true, false] {
        world.pass(0.4);
        world.processes[1].node.paused_here(&"a".into(), paused);
        world.pass(1.6);
    }
    assert_eq!((world.seconds("a"), world.runs.len()), (vec![1, 4], 4));
}

#[test]
fn a_trigger_for_later_needs_none_of_the_nodes_that_took_it() {
    let mut world = World::of(1, [job("a")]);
    let fire = Fire::requested(world.now() + SECOND * 20, world.now());
    world
        .order(
            0,
            "a",
            Wish::FireLater(Request {
                fire,
                cause: Cause::Manual,
                params: None,
                only: None,
            }),
        )
        .unwrap();
    world.kill(0);
    world.start("");
    world.pass(19.0);
    assert!(world.runs.is_empty());
    world.pass(5.0);
    assert_eq!(world.seconds("a"), [20]);
}

#[test]
fn hooks_run_once_around_each_fire() {
    let mut world = World::new(1, [job("a").every(SECOND * 2).shards(4), job("hook")]);
    (0..3).for_each(|_| _ = world.start("jobs.a = { before_fire = 'hook', after_fire = 'hook' }"));
    world.pass(6.0);
    for second in [2, 4] {
        let fire: Vec<_> = world
            .runs
            .iter()
            .filter(|ran| ran.second() == second)
            .collect();
        let [before, shards @ .., after] = &fire[..] else {
            panic!("{fire:?}")
        };
        assert_eq!(
            (before.slot, shards.len(), after.slot),
            (Slot::Before, 4, Slot::After)
        );
        assert!(
            shards
                .iter()
                .all(|shard| before.ended <= shard.started && shard.ended <= after.started)
        );
    }
}

#[test]
fn a_diamond_runs_its_last_job_once_although_nodes_die() {
    let jobs = [
        job("a").every(SECOND * 30).shards(3),
        job("b").after(["a"]).shards(2),
        job("c").after(["a"]),
        job("d").after(["b", "c"]),
    ];
    let mut world = World::of(3, jobs);
    world.handler = Box::new(|ran| (SECOND, &*ran.job != "c" || ran.second() == 30));
    world.pass(30.6);
    (0..3).for_each(|index| (world.kill(index), world.start("")).0);
    world.pass(40.0);
    assert_safe(&world);
    assert_eq!(world.seconds("d"), [30]);
    let mut reports = world.processes.iter().flat_map(|process| &process.reports);
    assert!(reports.any(|report| matches!(report, Report::Skipped { job, cause, .. } if &**job == "d" && cause.contains("`c` failed"))));
}

#[test]
fn a_gated_job_waits_for_its_parent_up_to_a_limit() {
    let mut world = World::of(
        2,
        [
            job("parent"),
            job("gated").every(SECOND * 10).after(["parent"]),
        ],
    );
    world.pass(11.0);
    assert!(world.runs.is_empty());
    world.order(0, "parent", trigger(&world, None)).unwrap();
    world.pass(15.0);
    assert_eq!(world.seconds("gated"), [10]);
    let mut reports = world.processes.iter().flat_map(|process| &process.reports);
    assert!(reports.any(|report| matches!(report, Report::Skipped { waited: true, .. })));
}

#[test]
fn a_fixed_delay_counts_from_the_last_shard() {
    let mut world = World::new(1, [job("a").delay(SECOND * 2).shards(2)]);
    world.handler = Box::new(|ran| (SECOND * (1 + ran.slot.shard().unwrap()), true));
    (0..2).for_each(|_| _ = world.start(""));
    world.pass(14.0);
    assert_eq!(world.seconds("a"), [0, 4, 8, 12]);
}

#[test]
fn a_node_in_another_zone_refuses_a_job_that_names_none() {
    let mut world = World::of(
        1,
        [job("nightly").cron("0 0 2 * * ?"), each_second("often", 1)],
    );
    let paris = world.start("");
    world.processes[paris].node.profile.system_zone = "Europe/Paris".into();
    world.pass(1.0);
    assert!(world.problem(paris, "nightly").contains("Set `zone`"));
    assert_eq!(
        ["nightly", "often"].map(|job| world
            .ensemble
            .children(&format!("/ns/{job}/instances"))
            .len()),
        [1, 2]
    );
}

#[test]
fn settings_last_as_long_as_some_node_has_them() {
    let mut world = World::of(1, [each_second("a", 2)]);
    let total = |world: &World| world.runs.last().unwrap().work.total;
    world.deploy([each_second("a", 3)]);
    for _ in 0..2 {
        world.start("");
        world.pass(3.0);
        assert_eq!(total(&world), 3);
    }
    for (canary, expected) in [(1, 3), (2, 2)] {
        world.processes[canary].node.drain();
        world.pass(10.0);
        assert_eq!(total(&world), expected, "without node {canary}");
    }
    assert_safe(&world);
}

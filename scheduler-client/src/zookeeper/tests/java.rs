//! The test writes what ElasticJob's nodes and its lifecycle API would.

use executor_runtime::job::{Cause, Route};

use super::world::World;
use super::{each_second, trigger};
use crate::zookeeper::duty::Denial;

const JAVA: &str = "10.9.9.9@-@1";
const JAVAS_SESSION: Option<i64> = Some(-1);

fn edit(world: &mut World, from: &str, to: &str) {
    let yaml = world.ensemble.text("/ns/a/config").unwrap();
    assert!(yaml.contains(from), "{yaml}");
    world
        .ensemble
        .put("/ns/a/config", &yaml.replace(from, to), None);
}

fn java_joins(world: &mut World) {
    world
        .ensemble
        .put("/ns/a/servers/10.9.9.9", "ENABLED", None);
    world
        .ensemble
        .put(&format!("/ns/a/instances/{JAVA}"), "", JAVAS_SESSION);
}

/// Java leads and owns shard 0, and our one process has joined.
fn led_by_java() -> World {
    let mut world = World::new(1, [each_second("a", 2)]);
    world.ensemble.put("/ns/a/config", "cron: '* * * * * ?'\nfailover: true\njobName: a\nmonitorExecution: true\nshardingTotalCount: 2\n", None);
    java_joins(&mut world);
    world
        .ensemble
        .put("/ns/a/leader/election/instance", JAVA, JAVAS_SESSION);
    world.start("");
    world.pass(0.5);
    let ours = world.processes[0].node.session.id.clone();
    world.ensemble.put("/ns/a/sharding/0/instance", JAVA, None);
    world.ensemble.put("/ns/a/sharding/1/instance", &ours, None);
    world
}

fn shards(world: &World) -> Vec<(i64, u32, u32)> {
    world
        .runs
        .iter()
        .map(|ran| (ran.second(), ran.slot.shard().unwrap(), ran.work.attempt()))
        .collect()
}

#[test]
fn an_edit_of_config_outlasts_a_restart_but_not_a_new_local_value() {
    let mut world = World::of(1, [each_second("a", 1).params("old")]);
    edit(&mut world, "\"old\"", "edited");
    for (local, overwrite, in_force) in [
        ("old", false, "edited"),
        ("old", true, "old"),
        ("new", false, "new"),
    ] {
        world.deploy([each_second("a", 1).params(local)]);
        world.start(&format!("overwrite = {overwrite}"));
        world.pass(2.0);
        assert_eq!(world.runs.last().unwrap().params, in_force);
    }
}

#[test]
fn a_broken_config_stops_the_job_until_it_is_mended() {
    let mut world = World::of(1, [each_second("a", 1)]);
    edit(&mut world, "* * * * * ?", "nonsense");
    world.pass(2.0);
    assert!(world.runs.is_empty() && world.problem(0, "a").contains("cron"));
    edit(&mut world, "nonsense", "*/2 * * * * ?");
    world.pass(3.5);
    assert_eq!(
        (world.seconds("a"), world.problem(0, "a")),
        (vec![4, 6], String::new())
    );
}

#[test]
fn fires_while_disabled_are_not_made_up_for() {
    for (path, on) in [
        ("/ns/a/servers/10.0.0.0", Some("ENABLED")),
        ("/ns/a/sharding/0/disabled", None),
    ] {
        let mut world = World::of(1, [each_second("a", 1)]);
        world.pass(0.6);
        world.ensemble.put(path, "DISABLED", None);
        world.pass(3.0);
        match on {
            Some(text) => world.ensemble.put(path, text, None),
            None => world.ensemble.delete_all(path),
        }
        world.pass(1.0);
        assert_eq!(world.seconds("a"), [1, 5], "{path}");
    }
}

#[test]
fn a_removed_job_stays_removed_and_its_ledger_is_collected() {
    let mut world = World::of(2, [each_second("a", 2)]);
    world.pass(0.2);
    world.ensemble.delete_all("/ns/a");
    world.pass(10.0);
    assert_eq!(world.runs.len(), 2);
    assert!(
        world.ensemble.children("/ns").is_empty()
            && world.ensemble.children("/ledger/jobs").is_empty()
    );
}

#[test]
fn a_shard_that_comes_from_java_starts_with_the_fire_that_java_waited_for() {
    let mut world = led_by_java();
    world.pass(2.0);
    world
        .ensemble
        .put("/ns/a/leader/sharding/necessary", "", None);
    world.pass(0.7);
    assert_eq!(shards(&world), [(1, 1, 1), (2, 1, 1)]);
    let ours = world.processes[0].node.session.id.clone();
    world.ensemble.put("/ns/a/sharding/0/instance", &ours, None);
    world.ensemble.put("/ns/a/sharding/1/instance", JAVA, None);
    world.ensemble.delete_all("/ns/a/leader/sharding/necessary");
    world.pass(1.0);
    assert_eq!(shards(&world)[2..], [(3, 0, 1), (4, 0, 1)]);
}

#[test]
fn a_dead_java_nodes_run_is_taken_over_and_its_missed_fires_too() {
    let mut world = led_by_java();
    world.pass(0.6);
    world.ensemble.put("/ns/a/sharding/0/running", JAVA, None);
    world.ensemble.end_session(-1);
    world.pass(7.0);
    let taken: Vec<_> = shards(&world)
        .into_iter()
        .filter(|run| run.1 == 0)
        .take(3)
        .collect();
    assert_eq!(taken, [(1, 0, 2), (2, 0, 1), (3, 0, 1)]);
}

#[test]
fn a_run_that_java_has_taken_over_is_not_run_again() {
    let mut world = led_by_java();
    world.pass(0.6);
    world.kill(0);
    world.start("");
    world.pass(6.1);
    world.ensemble.delete_all("/ns/a/sharding/1/running");
    world.pass(0.5);
    world
        .ensemble
        .put("/ns/a/leader/sharding/necessary", "", None);
    world.pass(10.0);
    assert!(world.runs.iter().all(|ran| ran.work.cause != Cause::Rerun));
    assert_eq!(
        shards(&world)[1],
        (2, 1, 1),
        "the fires that its dead owner missed"
    );
}

#[test]
fn what_java_cannot_follow_is_refused() {
    let mut world = World::of(1, [each_second("a", 1).route(Route::Random)]);
    java_joins(&mut world);
    world.pass(2.0);
    assert!(world.problem(0, "a").contains("`route`"));
    assert_eq!(world.ensemble.children("/ns/a/instances"), [JAVA]);

    let mut world = led_by_java();
    let refusal = world.order(0, "a", trigger(&world, Some("p")));
    assert!(matches!(refusal, Err(Denial::Impossible(why)) if why.contains("parameters")));
}

#[test]
fn a_java_leader_that_has_overlooked_a_node_is_asked_again() {
    for (owner, is_asked) in [
        (None, false),
        (Some(JAVA), true),
        (Some("10.0.0.7@-@rs-99"), true),
    ] {
        let mut world = led_by_java();
        owner.inspect(|owner| world.ensemble.put("/ns/a/sharding/1/instance", owner, None));
        world.pass(4.0);
        let flag = world.ensemble.text("/ns/a/leader/sharding/necessary");
        assert_eq!(flag.is_some(), is_asked, "{owner:?}");
    }
}

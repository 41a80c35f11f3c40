//! Whatever someone writes into one job's znodes, the node and its other jobs go on.

use std::time::Duration;

use executor_runtime::job::Route;
use fastrand::Rng;
use serde_json::{Value as Json, json};

use super::world::{World, job};
use super::{assert_complete, each_second, trigger};
use crate::zookeeper::duty::Wish;

const VICTIMS: [&str; 4] = ["plain", "routed", "follower", "paced"];

/// Where a znode may appear, below a job in either tree.
#[rustfmt::skip]
const PLACES: &[&str] = &[
    "config", "config/*", "servers/*", "instances/*", "instances/*/*", "trigger/*", "leader/election/instance",
    "leader/election/latch/*", "leader/sharding/necessary", "leader/sharding/processing", "leader/failover/items/*",
    "sharding/*", "sharding/*/instance", "sharding/*/running", "sharding/*/misfire", "sharding/*/failover",
    "sharding/*/failovering", "guarantee/started/*", "guarantee/completed/*", "marker-*", "request-*", "delayed-*",
    "outcome-*", "execution-*", "run-*-*", "pacer", "*",
];

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "0", "1", "2", "499", "500", "4294967295", "18446744073709551615", "-1", "01", "before", "after", "é😀", "@-@",
    "10.0.0.0", "10.0.0.7@-@77", "10.0.0.0@-@rs-1", "10.0.0.7@-@rs-ff", "DISABLED", "well", "plain",
];

#[rustfmt::skip]
const TEXTS: &[&str] = &[
    "", "a/b", "..", "\0", "\u{e000}", "-009999-01-02T02:00:00Z", "9999-12-30T22:00:00Z", "1970-01-01T00:00:00Z",
    "0 0 0 30 2 ?", "* * * * * ? 1999", "GMT+23:59", "../../etc/passwd", "499=a,0=", "ROUND_ROBIN", "broadcast",
    "succeeded", "waiting", "skipped", "null", "true", "[", "{}", "&a [*a, *a]", "!!binary |-\n  AAE=", "'a\n\n  b'",
];

fn pick(rng: &mut Rng, among: &[&'static str]) -> &'static str {
    among[rng.usize(..among.len())]
}

fn text(rng: &mut Rng) -> String {
    match rng.u8(..20) {
        0 => "x".repeat(70_000),
        1..10 => pick(rng, WORDS).into(),
        _ => pick(rng, TEXTS).into(),
    }
}

/// Changes one value somewhere in `json`, mostly to another of its type.
fn mutate(rng: &mut Rng, json: &mut Json) {
    match json {
        Json::Object(fields) if !fields.is_empty() => {
            let index = rng.usize(..fields.len());
            mutate(rng, fields.values_mut().nth(index).unwrap());
        }
        Json::Array(items) if !items.is_empty() => {
            let index = rng.usize(..items.len());
            match rng.u8(..8) {
                0 => items.clear(),
                1 => items.insert(0, items[index].clone()),
                2 => items.reverse(),
                _ => mutate(rng, &mut items[index]),
            }
        }
        Json::Number(_) => {
            let edges = [
                0,
                1,
                7,
                500,
                999_999_999,
                4_294_967_295,
                253_402_207_200,
                u64::MAX,
            ];
            *json = rng.choice(edges).into();
        }
        Json::Bool(flag) => *flag = !*flag,
        Json::String(_) => *json = text(rng).into(),
        _ => {
            let time = json!({ "secs": rng.choice([0, 1, u64::MAX]), "nanos": 1 });
            let pause = json!({ "from": text(rng), "until": text(rng) });
            let others = [
                json!(text(rng)),
                json!([text(rng)]),
                json!([9]),
                json!({ "0": u32::MAX }),
                time,
                pause,
            ];
            *json = rng.choice(others).unwrap();
        }
    }
}

/// `data` with one fault, in a way that may still parse.
fn spoil(rng: &mut Rng, data: &str) -> String {
    let mut lines: Vec<_> = data.lines().map(str::to_owned).collect();
    match serde_json::from_str(data) {
        _ if rng.u8(..20) == 0 => data[..data.floor_char_boundary(rng.usize(..=data.len()))].into(),
        Ok(mut json @ Json::Object(_)) => {
            mutate(rng, &mut json);
            json.to_string()
        }
        _ if lines.len() > 2 => {
            let line = rng.choice(lines.iter_mut()).unwrap();
            let keys = [line.split(':').next().unwrap(), "timeZone"];
            *line = format!("{}: {}", keys[usize::from(rng.u8(..9) == 0)], text(rng));
            lines.join("\n")
        }
        _ => text(rng),
    }
}

fn vandalise(world: &mut World) {
    let World { ensemble, rng, .. } = world;
    let victim = pick(rng, &VICTIMS);
    let root = format!(
        "{}/{victim}",
        pick(rng, &["/ns", "/ledger/jobs", "/ledger/jobs"])
    );
    let Some(old) = rng.choice(ensemble.paths(&root)) else {
        return;
    };
    let data = spoil(rng, &ensemble.text(&old).unwrap());
    match rng.u8(..20) {
        0 if old != root => ensemble.delete_all(&old),
        1 => ensemble.put(
            &format!("/ledger/members/{}", pick(rng, WORDS)),
            &data,
            None,
        ),
        2..7 => {
            let mut place = pick(rng, PLACES).to_owned();
            while place.contains('*') {
                place = place.replacen('*', pick(rng, WORDS), 1);
            }
            ensemble.put(&format!("{root}/{place}"), &data, None);
        }
        // A record under another's name.
        7..9 => {
            let stem = old.trim_end_matches(|c: char| c.is_ascii_digit());
            ensemble.put(&format!("{stem}{}", pick(rng, WORDS)), &data, None);
        }
        _ => ensemble.put(&old, &data, None),
    }
}

#[test]
fn seeded_garbage_stops_no_other_job() {
    let seeds = std::env::var("ZOOKEEPER_SEEDS").map_or(40, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        let jobs = [
            each_second("well", 2),
            each_second("plain", 2),
            each_second("routed", 1).route(Route::RoundRobin),
            job("follower").after(["plain"]),
            job("paced").delay(Duration::from_millis(500)),
        ];
        let mut world = World::new(seed, jobs);
        (0..2).for_each(|_| _ = world.start("jobs.plain.after_fire = 'routed'"));
        world.pass(1.5);
        for _ in 0..12 {
            let (victim, request) = (pick(&mut world.rng, &VICTIMS), trigger(&world, None));
            world.order_unanswered(0, victim, request);
            let wait = world.rng.f64();
            world.pass(wait * 0.3);
            vandalise(&mut world);
        }
        world.pass(1.0);
        let transactions = world.ensemble.transactions;
        world.pass(3.0);
        assert!(
            world.ensemble.transactions - transactions < 250,
            "a step never settles"
        );
        assert_complete(&world, "well", 1..=5);
    }
}

#[test]
fn a_record_that_no_node_could_have_written_is_named_and_can_be_deleted() {
    let late_stretch = json!([[1_900_000_000, 0], [1_900_000_000, 0]]);
    let early_stretch = json!([[0, 0], [0, 0]]);
    for (pointer, value) in [
        ("/total", json!(u32::MAX)),
        ("/claims", json!(u64::MAX)),
        ("/holder", json!("a/\0")),
        ("/held", json!([])),
        ("/place/done", json!([late_stretch, early_stretch])),
    ] {
        let mut world = World::of(1, [each_second("a", 1)]);
        world.pass(0.3);
        let path = "/ledger/jobs/a/marker-0";
        let mut marker: Json = serde_json::from_str(&world.ensemble.text(path).unwrap()).unwrap();
        *marker.pointer_mut(pointer).unwrap() = value;
        world.ensemble.put(path, &marker.to_string(), None);
        world.pass(1.0);
        assert!(world.problem(0, "a").starts_with(path), "{pointer}");
        world.ensemble.delete_all(path);
        world.pass(3.0);
        assert_eq!(world.problem(0, "a"), "", "{pointer}");
        assert_complete(&world, "a", 3..=4);
    }
}

/// Java leaves an entry for each address that a pod has ever had.
#[test]
fn more_leftovers_than_a_transaction_holds_are_cleared() {
    let mut world = World::of(1, [job("a")]);
    let padding = "0".repeat(400);
    for n in 0..2000 {
        world
            .ensemble
            .put(&format!("/ns/a/servers/{padding}{n}"), "ENABLED", None);
    }
    world
        .ensemble
        .put("/ns/a/instances/10.0.0.7@-@77", "", None);
    world
        .ensemble
        .put(&format!("/ns/a/trigger/{}", "x".repeat(900_000)), "", None);
    world.pass(0.3);
    assert_eq!(world.order(0, "a", Wish::Pause), Ok(()));
    assert_eq!(
        world.ensemble.text("/ns/a/servers/10.0.0.0").unwrap(),
        "DISABLED"
    );
    world.ensemble.delete_all("/ns/a/instances/10.0.0.7@-@77");
    for _ in 0..2 {
        world.pass(1.0);
        world.ensemble.now += Duration::from_secs(25 * 3600);
    }
    world.pass(2.0);
    assert_eq!(world.ensemble.children("/ns/a/servers"), ["10.0.0.0"]);
}

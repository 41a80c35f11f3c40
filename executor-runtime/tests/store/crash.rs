//! Kills a loaded executor at seeded random moments, and holds its history against what its handlers saw.
//!
//! `CRASH_SEED` and `CRASH_ROUNDS` choose other moments, or more.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant, SystemTime};

use executor_runtime::job::{Cause, MAX_RERUNS, RunId, RunQuery, Writes};
use executor_runtime::{Executor, Job, JobContext, Overlap, Run, RunStatus, Trigger};

use crate::home::*;
use crate::support::*;

const SHARDS: u32 = 3;
/// So small that a journal goes into the tables every hundred runs or so, and kills land there too.
const CONFIG: &str =
    "store.max_size = '3MB'\npools.default = { core_threads = 4, max_threads = 4 }";
/// Stops the load well before anything is evicted.
const MAX_FIRES: u64 = 2_500;
const START_UP: Duration = Duration::from_millis(60);

/// Appends a line to a file that owes nothing to the store.
fn witness(home: &Path, what: &str, number: u64) {
    let file = File::options()
        .create(true)
        .append(true)
        .open(home.join("witness"));
    file.unwrap()
        .write_all(format!("\n{what} {number} .").as_bytes())
        .unwrap();
}

fn witnessed(home: &Path, what: &str) -> Vec<u64> {
    let text = std::fs::read_to_string(home.join("witness")).unwrap_or_default();
    let number = |line: &str| {
        line.strip_prefix(what)?
            .strip_suffix('.')?
            .trim()
            .parse()
            .ok()
    };
    text.lines().filter_map(number).collect()
}

fn fire_number(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH)
        .unwrap()
        .as_secs()
}

async fn start_service(home: &Path) -> Executor {
    let dir = home.to_owned();
    let handler = move |ctx: JobContext| {
        witness(&dir, "started", ctx.run_id());
        ctx.log(format_args!("run {}", ctx.run_id()));
        std::thread::sleep(Duration::from_micros(fastrand::u64(..2_000)));
        match fire_number(ctx.fire_time()).is_multiple_of(7) && ctx.attempt() == Some(1) {
            true => Err("the first attempt fails"),
            false => Ok(()),
        }
    };
    let job = Job::new("job", handler)
        .shards(SHARDS)
        .overlap(Overlap::Queue);
    start_in(
        home,
        CONFIG,
        [job.retries(1).retry_backoff(Duration::from_millis(20))],
    )
    .await
}

/// Fires numbered times as a scheduler would, from a cursor that is stored with each fire's runs.
#[tokio::test]
#[ignore = "the process that the test below kills"]
async fn service() {
    let Some(home) = given_home() else { return };
    let executor = start_service(&home).await;
    let (dispatcher, records) = (executor.dispatcher(), executor.dispatcher().records("test"));
    let mut results = dispatcher.results();
    for number in records.get("next").unwrap().unwrap_or(0)..MAX_FIRES {
        let mut writes = Writes::new();
        writes.put(&records, "next", &(number + 1));
        let trigger = Trigger::new("job")
            .fire_time(SystemTime::UNIX_EPOCH + Duration::from_secs(number))
            .idempotency_key(number.to_string())
            .key((number % 8).to_string());
        let fire = dispatcher
            .dispatch(trigger.attempt(1).report().writes(writes))
            .await
            .unwrap();
        witness(&home, "acknowledged", number);
        if number.is_multiple_of(5) {
            fire.wait().await;
        }
        let ended = results.take(10);
        ended
            .iter()
            .for_each(|run| witness(&home, "reported", run.id));
        results.acknowledge(ended.iter().map(|run| run.id));
    }
    tokio::time::sleep(DEADLINE).await;
}

/// Starts and kills the ignored test `service` again and again, each time up to `longest` after it has had a
/// trigger acknowledged.
fn kill_often(service: &str, home: &Path, longest: Duration, after_each: impl Fn()) {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (seed, rounds) = (setting("CRASH_SEED", 2027), setting("CRASH_ROUNDS", 40));
    println!("seed {seed}: {rounds} kills");
    let mut random = fastrand::Rng::with_seed(seed);
    for round in 0..rounds {
        let acknowledged = || witnessed(home, "acknowledged").last().copied();
        let before = acknowledged();
        let mut service = helper(service, home).stdout(Stdio::null()).spawn().unwrap();
        // Every fourth kill comes while the store is being made, opened or recovered.
        let (began, is_early) = (Instant::now(), round % 4 == 0);
        while !is_early && acknowledged() == before && before < Some(MAX_FIRES - 2) {
            assert!(
                service.try_wait().unwrap().is_none(),
                "round {round}: it did not start"
            );
            assert!(
                began.elapsed() < DEADLINE,
                "round {round}: it took no trigger"
            );
            std::thread::sleep(Duration::from_millis(2));
        }
        let longest = if is_early { START_UP } else { longest };
        std::thread::sleep(longest.mul_f64(random.f64()));
        assert!(
            service.try_wait().unwrap().is_none(),
            "round {round}: it failed"
        );
        service.kill().unwrap();
        service.wait().unwrap();
        after_each();
    }
}

#[tokio::test]
async fn no_kill_loses_a_trigger_or_starts_a_shard_twice() {
    let dir = home();
    let home = dir.path();
    kill_often("crash::service", home, Duration::from_millis(60), || {});

    let executor = start_service(home).await;
    let has_none = |status| {
        let query = RunQuery {
            status: Some(status),
            ..RunQuery::default()
        };
        executor.dispatcher().runs(&query).runs.is_empty()
    };
    eventually(|| has_none(RunStatus::Queued) && has_none(RunStatus::Running)).await;
    let runs: BTreeMap<_, _> = (settled(&executor).await.into_iter())
        .map(|run| (run.id, run))
        .collect();
    check_shards(&executor, home, &runs);
    check_runs(&executor, home, &runs);
    let lost = runs
        .values()
        .filter(|run| run.status == RunStatus::Lost)
        .count();
    println!("{} runs, {lost} lost", runs.len());
    assert!(lost > 0, "no kill hit a running handler");
}

/// Each shard of each fire is one chain of runs, in which only the last can have succeeded.
fn check_shards(executor: &Executor, home: &Path, runs: &BTreeMap<RunId, Run>) {
    let fires: u64 = executor
        .dispatcher()
        .records("test")
        .get("next")
        .unwrap()
        .unwrap();
    assert!(
        witnessed(home, "acknowledged")
            .iter()
            .all(|&number| number < fires)
    );
    let firsts = || runs.values().filter(|run| run.previous.is_none());
    let shard = |run: &Run| (fire_number(run.fire_time), run.shard_index);
    let expected = (0..fires).flat_map(|number| (0..SHARDS).map(move |index| (number, index)));
    assert!(
        firsts().map(shard).eq(expected),
        "a fire is missing, doubled or partial"
    );

    let mut chained = 0;
    for mut run in firsts() {
        let keyed = executor.dispatcher().run_by_key(&shard(run).0.to_string());
        assert_eq!(keyed.map(|keyed| keyed.id), Some(run.fire_id));
        while let Some(next) = run.next.map(|id| &runs[&id]) {
            let why = (run.status, next.cause);
            assert!(matches!(
                why,
                (RunStatus::Lost, Cause::Rerun) | (RunStatus::Failed, Cause::Retry)
            ));
            assert_eq!((shard(next), next.previous), (shard(run), Some(run.id)));
            (run, chained) = (next, chained + 1);
        }
        let gave_up = run.status == RunStatus::Lost && run.tries.reruns == MAX_RERUNS;
        assert!(run.status == RunStatus::Succeeded || gave_up, "{run:#?}");
    }
    assert_eq!(firsts().count() + chained, runs.len());
}

/// No handler was called twice or unrecorded, and no log or result is missing.
fn check_runs(executor: &Executor, home: &Path, runs: &BTreeMap<RunId, Run>) {
    let mut started = BTreeSet::new();
    for id in witnessed(home, "started") {
        assert!(started.insert(id), "run {id} started twice");
        assert!(runs[&id].started_at.is_some());
    }
    let owed = executor.dispatcher().results().take(usize::MAX);
    let reported: BTreeSet<_> = (owed.iter().map(|run| run.id))
        .chain(witnessed(home, "reported"))
        .collect();
    assert!(reported.iter().eq(runs.keys()), "a result is missing");
    for run in runs.values().filter(|run| run.status != RunStatus::Lost) {
        assert!(started.contains(&run.id));
        assert_eq!(log_text(executor, run.id)[0], format!("run {}", run.id));
    }
}

const SMALL_STORE_BYTES: usize = 1_000_000;

/// A store so small, and a job so talkative, that tables are written, merged and evicted from all the time.
async fn start_crowded(home: &Path) -> Executor {
    let noise = || String::from_iter(std::iter::repeat_with(fastrand::alphanumeric).take(1_500));
    let busy = Job::new("busy", move |ctx: JobContext| {
        ctx.log(format_args!("{:6000}", noise()))
    });
    let rare = Job::new("rare", |ctx: JobContext| ctx.log("kept"));
    let jobs = [busy, rare].map(|job| job.overlap(Overlap::Allow));
    start_in(home, &format!("store.max_size = {SMALL_STORE_BYTES}"), jobs).await
}

#[tokio::test]
#[ignore = "the process that the test below kills"]
async fn crowded_service() {
    let Some(home) = given_home() else { return };
    let executor = start_crowded(&home).await;
    let (records, began) = (executor.dispatcher().records("test"), Instant::now());
    let rare = ended(&executor.trigger("rare").await.unwrap()).await;
    witness(&home, "rare", rare.id);
    let mut count = records.get("count").unwrap().unwrap_or(0);
    while began.elapsed() < DEADLINE {
        witness(
            &home,
            "busy",
            ended(&executor.trigger("busy").await.unwrap()).await.id,
        );
        count += 1;
        records.put("count", &count).unwrap();
        witness(&home, "acknowledged", count);
    }
}

#[tokio::test]
async fn kills_among_merges_and_evictions_cost_only_the_busy_job_s_oldest_runs() {
    let dir = home();
    let home = dir.path();
    kill_often(
        "crash::crowded_service",
        home,
        Duration::from_millis(250),
        || {
            let size: usize = files(&home.join("store")).values().map(Vec::len).sum();
            assert!(size <= SMALL_STORE_BYTES, "{size}");
        },
    );

    let executor = start_crowded(home).await;
    let (dispatcher, busy) = (executor.dispatcher(), witnessed(home, "busy"));
    let count = dispatcher.records("test").get::<u64>("count").unwrap();
    assert!(count >= witnessed(home, "acknowledged").pop());
    for id in witnessed(home, "rare") {
        assert_eq!(log_text(&executor, id), ["kept"]);
    }
    // However few runs a slow machine has made so far, these cause an eviction.
    let began = Instant::now();
    while dispatcher.run(busy[0]).is_some() {
        assert!(began.elapsed() < DEADLINE, "nothing is evicted");
        ended(&executor.trigger("busy").await.unwrap()).await;
    }
    settled(&executor).await;
    // From here on nothing is evicted.
    executor.stop().await.unwrap();
    let ids = |job: Option<&str>, status| {
        let query = RunQuery {
            job: job.map(Into::into),
            status,
            limit: usize::MAX,
            ..RunQuery::default()
        };
        BTreeSet::from_iter(dispatcher.runs(&query).runs.iter().map(|run| run.id))
    };
    let kept = ids(None, None);
    assert_eq!(&ids(Some("busy"), None) | &ids(Some("rare"), None), kept);
    assert!(
        RunStatus::ALL
            .iter()
            .map(|&status| ids(None, Some(status)).len())
            .sum::<usize>()
            == kept.len()
    );
    for id in busy.iter().skip_while(|id| !kept.contains(id)) {
        assert_eq!(log_text(&executor, *id)[0].len(), 6_000);
    }
}

//! Kills a service with schedules and a diamond at seeded moments, and checks what its handlers saw.

use std::collections::{BTreeSet, HashSet};
use std::fs::OpenOptions;
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, UNIX_EPOCH};

use executor_runtime::{Job, JobContext, Overlap, RunStatus, interrupt};

use crate::support::{Service, diamond, eventually};

/// Set in the process that is to be killed.
const DIRECTORY: &str = "SCHEDULE_CRASH_DIRECTORY";
const JOBS: [&str; 7] = ["a", "b", "c", "d", "tick", "poll", "gated"];

/// One line of the file that the handlers write.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Note {
    is_start: bool,
    job: String,
    fire: u128,
    shard: u32,
    attempt: u32,
}

fn jobs(dir: &Path) -> Vec<Job> {
    let ms = Duration::from_millis;
    let job = |name: &'static str| {
        let path = dir.join("notes");
        let handler = move |ctx: JobContext| {
            let mut file = OpenOptions::new().create(true).append(true).open(&path)?;
            let fire = ctx.fire_time().duration_since(UNIX_EPOCH)?.as_nanos();
            let (shard, attempt) = (ctx.shard().index, ctx.attempt().unwrap_or(0));
            for is_start in [true, false] {
                let line = format!("{is_start} {name} {fire} {shard} {attempt}\n");
                file.write_all(line.as_bytes())?;
                interrupt::sleep(ms(fastrand::u64(..3)))?;
            }
            anyhow::Ok(())
        };
        Job::new(name, handler).shards(2).overlap(Overlap::Allow)
    };
    let [a, b, c, d] = diamond(job);
    let gated = job("gated").every(ms(50)).after(["tick", "poll"]);
    let (tick, poll) = (job("tick").every(ms(10)), job("poll").delay(ms(5)));
    vec![a.every(ms(25)), b, c, d, tick, poll, gated]
}

fn notes(dir: &Path) -> Vec<Note> {
    let text = std::fs::read_to_string(dir.join("notes")).unwrap_or_default();
    let note = |line: &str| {
        let mut words = line.strip_suffix('\n')?.split(' ');
        Some(Note {
            is_start: words.next()?.parse().ok()?,
            job: words.next()?.to_owned(),
            fire: words.next()?.parse().ok()?,
            shard: words.next()?.parse().ok()?,
            attempt: words.next()?.parse().ok()?,
        })
    };
    text.split_inclusive('\n').filter_map(note).collect()
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[tokio::test]
async fn through_many_kills_no_shard_starts_twice_and_every_diamond_goes_on() {
    if let Some(dir) = std::env::var_os(DIRECTORY) {
        let _service = Service::start(dir.as_ref(), jobs(dir.as_ref())).await;
        // Its input closes if the test dies first.
        return drop(std::io::stdin().read(&mut [0]));
    }
    let (dir, seed) = (tempfile::tempdir().unwrap(), setting("CRASH_SEED", 1));
    let (dir, mut random) = (dir.path(), fastrand::Rng::with_seed(seed));
    for _ in 0..setting("CRASH_KILLS", 25) {
        let enough = notes(dir).len() + random.usize(..120);
        let mut child = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", std::thread::current().name().unwrap()])
            .env(DIRECTORY, dir)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        eventually(async || (notes(dir).len() >= enough).then_some(())).await;
        std::thread::sleep(Duration::from_micros(random.u64(..5_000)));
        assert_eq!(
            child.try_wait().unwrap(),
            None,
            "the service did not stay up"
        );
        child.kill().unwrap();
        child.wait().unwrap();
    }

    let service = Service::start(dir, jobs(dir)).await;
    for job in ["poll", "gated", "d"] {
        let succeeded = service.wait_for(job, RunStatus::Succeeded, 0).await.len();
        service
            .wait_for(job, RunStatus::Succeeded, succeeded + 10)
            .await;
    }
    for job in ["a", "tick", "poll", "gated"] {
        service.0.dispatcher().pause(job).unwrap();
    }
    let all_runs = || JOBS.map(|job| service.runs(job)).concat();
    let runs = eventually(async || {
        let runs = all_runs();
        let is_idle = service.0.dispatcher().results().pending() == 0;
        let have_ended = runs.iter().all(|run| run.status.is_final());
        (is_idle && have_ended && runs.len() == all_runs().len()).then_some(runs)
    })
    .await;
    service.0.stop().await.unwrap();
    assert!(
        runs.iter().any(|run| run.status == RunStatus::Lost),
        "no kill met a run"
    );

    let fire_of = |run: &executor_runtime::Run| run.fire_time.duration_since(UNIX_EPOCH).unwrap();
    let mut first_attempts = HashSet::new();
    for run in runs.iter().filter(|run| run.previous.is_none()) {
        let shard = (&run.job, run.fire_time, run.shard_index);
        assert!(first_attempts.insert(shard), "stored twice: {run:?}");
    }
    let (mut seen, mut ended) = (HashSet::new(), BTreeSet::new());
    for note in notes(dir) {
        assert!(seen.insert(note.clone()), "started twice: {note:?}");
        let parents = match (note.is_start, &*note.job) {
            (true, "b" | "c") => &["a"][..],
            (true, "d") => &["b", "c"],
            _ => &[],
        };
        for shard in parents
            .iter()
            .flat_map(|job| [0, 1].map(|at| (job.to_string(), note.fire, at)))
        {
            assert!(ended.contains(&shard), "{note:?} came before {shard:?}");
        }
        if !note.is_start {
            ended.insert((note.job, note.fire, note.shard));
        }
    }
    let out_of_reruns = |fire| {
        let mut lost = runs.iter().filter(|run| run.status == RunStatus::Lost);
        lost.any(|run| run.next.is_none() && run.tries.reruns == 3 && fire_of(run) == fire)
    };
    for run in runs.iter().filter(|run| &*run.job == "a") {
        let last = ("d".to_owned(), fire_of(run).as_nanos(), run.shard_index);
        assert!(
            ended.contains(&last) || out_of_reruns(fire_of(run)),
            "no end to {run:?}"
        );
    }
}

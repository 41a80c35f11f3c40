//! The backend in a real executor, under a clock that moves only when the test sets it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use executor_runtime::alert::Kind;
use executor_runtime::job::{Misfire, RunQuery};
use executor_runtime::{Config, Dispatcher, Executor, Job, RunStatus};
use jiff::Timestamp;
use tempfile::TempDir;
use test_support::until as eventually;

use super::{Embedded, system_time};

struct Bench {
    executor: Executor,
    now: Arc<Mutex<Timestamp>>,
    dir: TempDir,
}

impl Bench {
    async fn start(jobs: impl IntoIterator<Item = Job>) -> Self {
        Self::open(tempfile::tempdir().unwrap(), "2027-03-20T12:00Z", jobs).await
    }

    async fn restart(self, now: &str, jobs: impl IntoIterator<Item = Job>) -> Self {
        self.executor.stop().await.unwrap();
        Self::open(self.dir, now, jobs).await
    }

    async fn open(dir: TempDir, now: &str, jobs: impl IntoIterator<Item = Job>) -> Self {
        let now = Arc::new(Mutex::new(time(now)));
        let shown = Arc::clone(&now);
        let backend = Embedded {
            clock: Arc::new(move || *shown.lock().unwrap()),
            shared: Arc::default(),
        };
        let mut config = Config::from_toml("zone = 'UTC'").unwrap();
        (config.admin.listen, config.data_dir) = (None, dir.path().into());
        let builder = Executor::builder(&config).backend(backend);
        let builder = jobs.into_iter().fold(builder, |all, job| all.job(job));
        let executor = builder.start().await.unwrap();
        Self { executor, now, dir }
    }

    fn dispatcher(&self) -> &Dispatcher {
        self.executor.dispatcher()
    }

    fn set_clock(&self, to: &str) {
        *self.now.lock().unwrap() = time(to);
    }

    async fn next_fire_is(&self, expected: Option<&str>) {
        let expected = expected.map(time).and_then(system_time);
        eventually(|| self.dispatcher().job("nightly").unwrap().next_fire == expected).await;
    }

    /// The nightly job's fire times and statuses, oldest first.
    fn runs(&self) -> Vec<(Timestamp, RunStatus)> {
        let query = RunQuery {
            job: Some("nightly".into()),
            ..RunQuery::default()
        };
        let runs = self.dispatcher().runs(&query).runs;
        let runs = runs.iter().rev();
        runs.map(|run| (run.fire_time.try_into().unwrap(), run.status))
            .collect()
    }

    async fn runs_are(&self, expected: &[(&str, RunStatus)]) {
        let expected: Vec<_> = expected.iter().map(|run| (time(run.0), run.1)).collect();
        let is_over = |runs: Vec<(_, RunStatus)>| {
            runs.len() >= expected.len() && runs.iter().all(|run| run.1.is_final())
        };
        eventually(|| is_over(self.runs())).await;
        assert_eq!(self.runs(), expected);
    }

    async fn missed_alert(&self) -> String {
        let find = || {
            let mut alerts = self.dispatcher().alerts().firing().into_iter();
            alerts.find(|alert| alert.kind == Kind::Missed)
        };
        eventually(|| find().is_some()).await;
        find().unwrap().summary
    }

    async fn succeed(&self, job: &str) {
        self.executor.trigger(job).await.unwrap().wait().await;
        eventually(|| self.dispatcher().results().pending() == 0).await;
    }
}

fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

fn nightly() -> Job {
    Job::new("nightly", || ()).cron("0 0 2 * * ?")
}

#[tokio::test]
async fn a_time_that_falls_into_a_restart_fires_once() {
    let bench = Bench::start([nightly()]).await;
    bench.next_fire_is(Some("2027-03-21T02:00Z")).await;
    let mut bench = bench.restart("2027-03-23T09:00Z", [nightly()]).await;
    for _ in 0..2 {
        bench.next_fire_is(Some("2027-03-24T02:00Z")).await;
        bench
            .runs_are(&[("2027-03-23T02:00Z", RunStatus::Succeeded)])
            .await;
        bench = bench.restart("2027-03-23T01:00Z", [nightly()]).await;
    }
}

#[tokio::test]
async fn what_skip_drops_is_alerted() {
    let skipping = || [nightly().misfire(Misfire::Skip)];
    let bench = Bench::start(skipping()).await;
    bench.next_fire_is(Some("2027-03-21T02:00Z")).await;
    let bench = bench.restart("2027-03-22T09:00Z", skipping()).await;
    let summary = bench.missed_alert().await;
    assert!(
        summary.contains("from 2027-03-21T02:00:00Z to 2027-03-22T02:00:00Z"),
        "{summary}"
    );
    bench.next_fire_is(Some("2027-03-23T02:00Z")).await;
    assert_eq!(bench.runs(), []);
}

#[tokio::test]
async fn a_job_that_is_resumed_or_comes_back_has_missed_nothing() {
    let bench = Bench::start([nightly()]).await;
    bench.next_fire_is(Some("2027-03-21T02:00Z")).await;
    bench.dispatcher().pause("nightly").unwrap();
    bench.next_fire_is(None).await;
    let bench = bench.restart("2027-03-22T09:00Z", [nightly()]).await;
    bench.dispatcher().resume("nightly").unwrap();
    bench.next_fire_is(Some("2027-03-23T02:00Z")).await;

    let other = nightly().settings().name.clone() + "-other";
    let bench = (bench.restart(
        "2027-03-22T10:00Z",
        [Job::new(&other, || ()).cron("@daily")],
    ))
    .await;
    eventually(|| bench.dispatcher().job(&other).unwrap().next_fire.is_some()).await;
    let bench = bench.restart("2027-03-25T09:00Z", [nightly()]).await;
    bench.next_fire_is(Some("2027-03-26T02:00Z")).await;
    assert_eq!(bench.runs(), []);
}

#[tokio::test]
async fn a_job_s_own_zone_wins_and_its_next_fire_follows_the_clock_back() {
    let bench = Bench::start([nightly().zone("Asia/Kolkata")]).await;
    bench.next_fire_is(Some("2027-03-21T02:00+05:30")).await;
    bench.set_clock("2026-03-26T12:00Z");
    bench.next_fire_is(Some("2026-03-27T02:00+05:30")).await;
}

#[tokio::test]
async fn a_gated_time_waits_for_its_parents_across_a_restart_and_not_past_its_limit() {
    let jobs = || {
        let gated = nightly()
            .after(["a", "b"])
            .wait_limit(Duration::from_secs(3600));
        [gated, Job::new("a", || ()), Job::new("b", || ())]
    };
    let bench = Bench::start(jobs()).await;
    bench.next_fire_is(Some("2027-03-21T02:00Z")).await;
    bench.succeed("a").await;
    bench.set_clock("2027-03-21T02:00Z");
    bench.next_fire_is(Some("2027-03-22T02:00Z")).await;
    let bench = bench.restart("2027-03-21T02:30Z", jobs()).await;
    assert_eq!(bench.runs(), []);
    bench.succeed("b").await;
    let first = ("2027-03-21T02:00Z", RunStatus::Succeeded);
    bench.runs_are(&[first]).await;

    bench.succeed("b").await;
    bench.set_clock("2027-03-22T02:00Z");
    bench.next_fire_is(Some("2027-03-23T02:00Z")).await;
    let bench = bench.restart("2027-03-22T03:00Z", jobs()).await;
    let summary = bench.missed_alert().await;
    assert!(summary.ends_with("no new success of `a`"), "{summary}");
    let second = ("2027-03-22T02:00Z", RunStatus::Skipped);
    bench.runs_are(&[first, second]).await;

    bench.succeed("a").await;
    bench.succeed("b").await;
    assert_eq!(bench.runs().len(), 2);
    bench.set_clock("2027-03-23T02:00Z");
    let third = ("2027-03-23T02:00Z", RunStatus::Succeeded);
    bench.runs_are(&[first, second, third]).await;
}

#[cfg(unix)]
#[tokio::test]
async fn times_that_pass_while_the_disk_is_full_are_misfires() {
    use rustix::process::{Resource, getrlimit, setrlimit};

    if !test_support::is_in_own_process() {
        return;
    }
    let made_up = [("2027-03-22T02:00Z", RunStatus::Succeeded)];
    let policies = [(Misfire::FireOnce, &made_up[..]), (Misfire::Skip, &[])];
    // The job is alone, waits for a parent, or is among more jobs than one write takes.
    let settings = [
        (&[][..], 0),
        (&["parent"], 0),
        (&[], 3 * super::engine::BATCH),
    ];
    let cases = policies.map(|policy| settings.map(|setting| (policy, setting)));
    for ((misfire, runs), (parents, others)) in cases.into_iter().flatten() {
        let other = |number| {
            Job::new(format!("z{number}"), || ())
                .cron("0 0 2 * * ?")
                .misfire(misfire)
        };
        let jobs = [
            nightly().misfire(misfire).after(parents.iter().copied()),
            Job::new("parent", || ()),
        ];
        let bench = Bench::start((0..others).map(other).chain(jobs)).await;
        bench.next_fire_is(Some("2027-03-21T02:00Z")).await;
        bench.succeed("parent").await;
        let (usual, mut full) = (getrlimit(Resource::Fsize), getrlimit(Resource::Fsize));
        full.current = Some(1);
        setrlimit(Resource::Fsize, full).unwrap();
        bench.set_clock("2027-03-21T02:00Z");
        let alerts = bench.dispatcher().alerts();
        eventually(|| alerts.firing().iter().any(|it| it.kind == Kind::Store)).await;
        bench.set_clock("2027-03-22T09:00Z");
        setrlimit(Resource::Fsize, usual).unwrap();
        bench.next_fire_is(Some("2027-03-23T02:00Z")).await;
        bench.runs_are(runs).await;
        let (dispatcher, next) = (bench.dispatcher(), system_time(time("2027-03-23T02:00Z")));
        let scheduled = || {
            dispatcher
                .each_job()
                .filter(|job| job.settings.schedule.is_some())
        };
        eventually(|| {
            scheduled().all(|job| job.next_fire == next) && dispatcher.unended_runs() == 0
        })
        .await;
        assert!(scheduled().all(|job| job.stats.recent().count() == runs.len()));
    }
}

#[tokio::test]
async fn each_of_many_jobs_finds_its_own_place_among_those_of_jobs_that_have_gone() {
    let jobs = |step| {
        let job = |number| Job::new(format!("job-{number}"), || ()).cron("0 0 2 * * ?");
        (0..3_000).step_by(step).map(job)
    };
    let planned = async |bench: &Bench| {
        eventually(|| {
            bench
                .dispatcher()
                .each_job()
                .all(|job| job.next_fire > system_time(*bench.now.lock().unwrap()))
        })
        .await;
    };
    let bench = Bench::start(jobs(2)).await;
    planned(&bench).await;
    let bench = bench.restart("2027-03-21T09:00Z", jobs(3)).await;
    planned(&bench).await;
    let all = RunQuery {
        limit: usize::MAX,
        ..RunQuery::default()
    };
    let runs = bench.dispatcher().runs(&all).runs;
    let mut made_up = Vec::from_iter(
        runs.iter()
            .map(|run| run.job[4..].parse::<usize>().unwrap()),
    );
    made_up.sort_unstable();
    assert!(made_up.into_iter().eq((0..3_000).step_by(6)));
    let places = bench.dispatcher().records("embedded.places");
    assert_eq!(places.scan::<serde_json::Value>("").unwrap().len(), 1_000);
}

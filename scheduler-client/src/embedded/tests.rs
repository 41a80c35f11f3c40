//! The backend in a real executor, under a clock that moves only when the test sets it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use executor_runtime::job::RunQuery;
use executor_runtime::{Config, Executor, Job};
use jiff::Timestamp;

use super::{Embedded, system_time};

struct Bench {
    executor: Executor,
    now: Arc<Mutex<Timestamp>>,
}

impl Bench {
    async fn start(job: Job) -> Self {
        let now = Arc::new(Mutex::new(time("2027-03-26T12:00Z")));
        let shown = Arc::clone(&now);
        let backend = Embedded {
            clock: Arc::new(move || *shown.lock().unwrap()),
        };
        let mut config = Config::from_toml("zone = 'Europe/Berlin'").unwrap();
        config.admin.listen = None;
        config.store.in_memory = true;
        let executor = Executor::builder(&config)
            .job(job)
            .backend(backend)
            .start()
            .await
            .unwrap();
        Self { executor, now }
    }

    async fn wait_for_next_fire(&self, expected: &str) {
        let expected = system_time(time(expected));
        let shown = async {
            while self.executor.dispatcher().job("nightly").unwrap().next_fire != expected {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), shown)
            .await
            .unwrap();
    }

    fn set_clock(&self, to: &str) {
        *self.now.lock().unwrap() = time(to);
    }
}

fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

#[tokio::test]
async fn a_paused_job_misses_its_times_and_resumes_at_the_next() {
    let bench = Bench::start(Job::new("nightly", || ()).cron("0 30 2 * * ?")).await;
    let dispatcher = bench.executor.dispatcher();
    bench.wait_for_next_fire("2027-03-27T02:30+01:00").await;

    dispatcher.pause("nightly").unwrap();
    bench.set_clock("2027-03-27T02:30+01:00");
    bench.wait_for_next_fire("2027-03-28T03:00+02:00").await;
    dispatcher.resume("nightly").unwrap();
    bench.set_clock("2027-03-28T09:00+02:00");
    bench.wait_for_next_fire("2027-03-29T02:30+02:00").await;

    let runs = dispatcher.runs(&RunQuery::default()).runs;
    let fired: Vec<_> = runs.iter().map(|run| Some(run.fire_time)).collect();
    assert_eq!(fired, [system_time(time("2027-03-28T03:00+02:00"))]);
    bench.executor.stop().await.unwrap();
}

#[tokio::test]
async fn a_job_s_own_zone_wins_and_its_next_fire_follows_the_clock_back() {
    let bench = Bench::start(
        Job::new("nightly", || ())
            .cron("@daily")
            .zone("Asia/Kolkata"),
    )
    .await;
    bench.wait_for_next_fire("2027-03-27T00:00+05:30").await;
    bench.set_clock("2026-03-26T12:00Z");
    bench.wait_for_next_fire("2026-03-27T00:00+05:30").await;
    bench.executor.stop().await.unwrap();
}

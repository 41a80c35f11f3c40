use std::time::Duration;

use executor_runtime::config::{Interrupted, Isolation, Misfire, Overlap, Route};
use executor_runtime::job::{JobSettings, Schedule};
use executor_runtime::{Job, JobContext, Params, State, job_handler};

const SHARDS: u32 = 3;
const LIMIT: Duration = Duration::from_secs(9);

#[job_handler(
    "every-key",
    cron = "0 0/5 * * * ?",
    zone = "Asia/Shanghai",
    shards = 2,
    shard_params = ["eu", "us"],
    params = r#"{"dry": true}"#,
    pool = "db",
    timeout = "1h 30m",
    overlap = "queue",
    misfire = "skip",
    retries = 2,
    retry_backoff = "3s",
    retry_max_backoff = "4s",
    interrupted = "fail",
    isolation = "process",
    route = "least-busy",
    labels = ["gpu"],
)]
fn with_every_key(State(limit): State<u32>) -> anyhow::Result<String> {
    Ok(limit.to_string())
}

#[job_handler]
async fn r#match(_: Params<Vec<u8>>, _: JobContext) {}

#[job_handler("first", every = "250ms", timeout = "none", misfire = "FIRE_ONCE")]
#[job_handler(name = "second", shards = SHARDS, timeout = LIMIT, shard_params = "2=c, 0=a")]
fn twice() -> impl Future<Output = std::io::Result<()>> {
    std::future::ready(Ok(()))
}

#[job_handler(shard_params = [])]
fn diverges() -> ! {
    panic!("never returns")
}

macro_rules! declare {
    ($name:literal, $every:expr) => {
        #[job_handler($name, every = $every)]
        fn generated(_: JobContext) {}
    };
}
declare!("from-a-macro", "2s");

fn declared(name: &str) -> JobSettings {
    let job = Job::declared().find(|job| job.settings().name == name);
    job.expect(name).settings().clone()
}

#[test]
fn every_key_reaches_the_job() {
    let expected = Job::new("every-key", with_every_key)
        .cron("0 0/5 * * * ?")
        .zone("Asia/Shanghai")
        .shards(2)
        .shard_params(["eu", "us"])
        .params(r#"{"dry": true}"#)
        .pool("db")
        .timeout(Duration::from_secs(5400))
        .overlap(Overlap::Queue)
        .misfire(Misfire::Skip)
        .retries(2)
        .retry_backoff(Duration::from_secs(3))
        .retry_max_backoff(Duration::from_secs(4))
        .interrupted(Interrupted::Fail)
        .isolation(Isolation::Process)
        .route(Route::LeastBusy)
        .labels(["gpu"]);
    assert_eq!(&declared("every-key"), expected.settings());
}

#[test]
fn a_bare_attribute_gives_the_function_s_name_and_the_defaults() {
    assert_eq!(&declared("match"), Job::new("match", r#match).settings());
    assert_eq!(
        &declared("diverges"),
        Job::new("diverges", || ()).settings()
    );
}

#[test]
fn the_function_can_still_be_called() {
    assert_eq!(with_every_key(State(7)).unwrap(), "7");
}

#[test]
fn one_function_can_be_several_jobs_with_literals_or_constants() {
    let (first, second) = (declared("first"), declared("second"));
    assert_eq!(
        first.schedule,
        Some(Schedule::Every(Duration::from_millis(250)))
    );
    assert_eq!(first.timeout, Some(Duration::MAX));
    assert_eq!((second.shards, second.timeout), (SHARDS, Some(LIMIT)));
    assert_eq!(second.shard_params, ["a", "", "c"]);
}

#[test]
fn literals_may_come_through_another_macro() {
    let every = Schedule::Every(Duration::from_secs(2));
    assert_eq!(declared("from-a-macro").schedule, Some(every));
}

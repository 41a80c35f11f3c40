//! A data directory of format 1, which every later version must open.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use executor_runtime::job::Cause;
use executor_runtime::{Job, JobContext, RunStatus, Trigger};

use crate::home::*;
use crate::support::*;

/// The runs are as old as the directory, and a journal this small goes into the tables at once.
const CONFIG: &str = "store = { max_age = 'none', max_size = '1MB' }";

pub(crate) fn fixture() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/store/format-1")
}

fn fire_time() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(1_800_000_000, 123)
}

fn jobs(gate: &Gate) -> [Job; 3] {
    let report = |ctx: JobContext| {
        (0..20).for_each(|line| ctx.log(format_args!("{line:500}")));
        format!("shard {}", ctx.shard().index)
    };
    let flaky = Job::new("flaky", || Err::<(), _>("out of luck")).retries(1);
    let never = 24 * 365 * 100 * HOUR;
    [
        Job::new("report", report).shards(2),
        flaky.retry_backoff(never),
        gate.passing_job(),
    ]
}

/// Wrote the directory, as a crash would have left it. Once format 1 has been released it must not run again:
/// a new format gets a directory and a test of its own.
#[tokio::test]
#[ignore = "writes the committed directory, if WRITE_FORMAT_1 is set"]
async fn write() {
    if std::env::var_os("WRITE_FORMAT_1").is_none() {
        return;
    }
    let (home, gate) = (home(), Gate::default());
    let first = start_in(&home, CONFIG, jobs(&gate)).await;
    let trigger = Trigger::new("report")
        .fire_time(fire_time())
        .params("ü".repeat(500));
    let trigger = trigger
        .fire_id(77)
        .attempt(1)
        .key("k")
        .tag("t")
        .fencing_token(9);
    let fire = first
        .dispatcher()
        .dispatch(trigger.idempotency_key("1001").report());
    assert_all_succeed(&fire.await.unwrap()).await;
    first.dispatcher().pause("report").unwrap();
    eventually(|| !home.path().join("store/1.journal").exists()).await;
    first.stop().await.unwrap();

    let second = start_in(&home, CONFIG, jobs(&gate)).await;
    second
        .dispatcher()
        .records("test")
        .put("key", &"value")
        .unwrap();
    ended(&second.trigger("flaky").await.unwrap()).await;
    second.trigger("job").await.unwrap();
    gate.reached(1).await;
    let _ = std::fs::remove_dir_all(fixture());
    copy_files(home.path(), &fixture());
    gate.open();
}

#[tokio::test]
async fn format_1_opens_with_everything_in_it() {
    let (home, gate) = (copy_of(fixture()), Gate::default());
    gate.open();
    let executor = start_in(&home, CONFIG, jobs(&gate)).await;
    let dispatcher = executor.dispatcher();
    eventually(|| history(&executor)[5].status == RunStatus::Succeeded).await;
    let runs = history(&executor);
    let expected = [
        "Schedule 1 succeeded",
        "Schedule 1 succeeded",
        "Manual 1 failed",
        "Retry 2 queued",
        "Manual 1 lost",
        "Rerun 2 succeeded",
    ];
    assert_eq!(story(&runs), expected);

    let report = &runs[1];
    assert_eq!(
        (report.fire_id, report.fire_time, report.cause),
        (77, fire_time(), Cause::Schedule)
    );
    assert_eq!(
        (report.shard_index, report.shard_total, &*report.message),
        (1, 2, "shard 1")
    );
    assert_eq!(
        (report.key.as_deref(), report.tag.as_deref()),
        (Some("k"), Some("t"))
    );
    assert_eq!(
        (&*report.params, report.fencing_token),
        (&*"ü".repeat(500), Some(9))
    );
    assert_eq!(log_text(&executor, report.id)[19].trim(), "19");
    assert_eq!(log_text(&executor, runs[2].id), ["out of luck"]);
    assert_eq!(dispatcher.run_by_key("1001").unwrap().id, runs[0].id);
    assert_eq!(dispatcher.results().pending(), 2);
    assert!(dispatcher.job("report").unwrap().paused);
    assert_eq!(
        dispatcher.records("test").get("key"),
        Ok(Some("value".to_owned()))
    );
}

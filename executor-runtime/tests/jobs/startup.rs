use std::time::Duration;

use executor_runtime::job::Schedule;
use executor_runtime::{
    Config, Executor, ExecutorBuilder, Job, JobContext, Overlap, Params, Pool, RunStatus, State,
    job_handler,
};

use crate::support::*;

fn noop() -> Job {
    Job::new("job", || {})
}

async fn assert_refused(builder: ExecutorBuilder, parts: &[&str]) {
    let error = builder.start().await.unwrap_err().to_string();
    assert!(
        parts.iter().all(|part| error.contains(part)),
        "{parts:?} in {error}"
    );
}

#[tokio::test]
async fn a_mistake_stops_the_start_and_says_what_to_do() {
    let code = |job| builder("").job(job);
    let pool = || Pool::builder("db").build().unwrap();
    assert_refused(
        code(noop()).job(noop()),
        &["two handlers are named `job`", "startup.rs:", "rename"],
    )
    .await;
    assert_refused(
        code(Job::new("job", |_: State<u8>| {})).state(0_u16),
        &["`State<u8>`", ".state(value)"],
    )
    .await;
    assert_refused(
        code(noop()).state(1_u8).state(2_u8),
        &["two values of type `u8`"],
    )
    .await;
    assert_refused(
        code(noop().pool("dbb")).pool(pool()),
        &["no pool `dbb`", "did you mean `db`", "[pools]"],
    )
    .await;
    assert_refused(
        code(noop()).pool(pool()).pool(pool()),
        &["two pools named `db`"],
    )
    .await;
    assert_refused(
        code(Job::new("job", |_: Params<u8>| {}).params("-1")),
        &["job `job`", "params", "`u8`"],
    )
    .await;
    assert_refused(code(noop().cron("every day")), &["job `job`", "cron"]).await;
    assert_refused(code(noop().zone("Mars/Olympus")), &["zone", "Mars/Olympus"]).await;
    assert_refused(code(noop().shards(0)), &["shards", "at least 1"]).await;
    assert_refused(code(noop().shards(10_001)), &["shards", "10000"]).await;
    assert_refused(
        code(noop().shard_params(["a", "b"])),
        &["shard_params", "`shards` is 1"],
    )
    .await;
    assert_refused(code(Job::new("", || {})), &["name"]).await;
}

#[tokio::test]
async fn a_mistake_in_the_config_is_reported_with_its_line() {
    let configured = |toml| builder(toml).job(Job::new("settle", |_: Params<u8>| {}));
    assert_refused(
        configured("\n[jobs.setle]\nshards = 2"),
        &["line 2", "no handler `setle`", "`settle`?"],
    )
    .await;
    assert_refused(
        configured("[jobs.settle]\npool = 'db'"),
        &["line 2", "jobs.settle.pool", "no pool `db`"],
    )
    .await;
    assert_refused(
        configured("[jobs.settle]\n\nparams = 'x'"),
        &["line 3", "jobs.settle.params"],
    )
    .await;
}

#[tokio::test]
async fn the_config_overrides_the_code_and_leaves_the_rest() {
    let pool = Pool::builder("db")
        .max_threads(9)
        .queue_capacity(7)
        .build()
        .unwrap();
    let toml = "zone = 'Asia/Tokyo'\n[pools.db]\nmax_threads = 2\n[jobs.job]\nevery = '1h'\nshards = 3\npool = 'db'";
    let job = noop().cron("0 0 2 * * ?").shards(8).overlap(Overlap::Queue);
    let executor = builder(toml)
        .pool(pool.clone())
        .job(job)
        .start()
        .await
        .unwrap();

    let settings = executor.dispatcher().job("job").unwrap().settings;
    assert_eq!(
        settings.schedule,
        Some(Schedule::Every(Duration::from_secs(3600)))
    );
    assert_eq!((settings.shards, settings.overlap), (3, Overlap::Queue));
    assert_eq!(settings.zone.as_deref(), Some("Asia/Tokyo"));
    assert_eq!(
        (pool.settings().max_threads, pool.settings().queue_capacity),
        (2, 7)
    );
    let names: Vec<_> = executor
        .dispatcher()
        .pools()
        .iter()
        .map(|pool| pool.name().to_owned())
        .collect();
    assert_eq!(names, ["db", "default"]);

    in_time(fire(&executor).await.wait()).await;
    assert_eq!(pool.stats().submitted, 3);
}

#[tokio::test]
async fn several_jobs_share_a_handler_and_start_from_its_settings_in_the_code() {
    let toml = "[jobs.job]\nshards = 5\n[jobs.other]\nhandler = 'job'\nparams = 'eu'";
    let job = Job::new("job", |ctx: JobContext| {
        format!("{} {}", ctx.job(), ctx.params())
    })
    .shards(2);
    let executor = start(toml, [job]).await;
    let runs = in_time(executor.trigger("other").await.unwrap().wait()).await;
    assert_eq!(runs.len(), 2);
    assert_ended(&runs[1], RunStatus::Succeeded, "other eu");
}

#[job_handler("declared", shards = 2)]
fn declared_with_the_attribute(State(word): State<&'static str>) -> &'static str {
    word
}

#[tokio::test]
async fn a_declared_handler_needs_no_registration() {
    let mut config = Config::default();
    config.admin.listen = None;
    config.store.in_memory = true;
    let executor = Executor::builder(&config)
        .state("found")
        .start()
        .await
        .unwrap();
    let runs = in_time(executor.trigger("declared").await.unwrap().wait()).await;
    assert_ended(&runs[1], RunStatus::Succeeded, "found");
}

#[tokio::test]
async fn too_many_jobs_are_refused() {
    let names = || (0..250_001).map(|number| format!("job-{number}"));
    let in_code = names().fold(builder(""), |builder, name| {
        builder.job(Job::new(name, || ()))
    });
    assert_refused(in_code, &["250001 jobs", "at most 250000"]).await;

    let mut config = Config::default();
    config
        .jobs
        .extend(names().map(|name| (name, Default::default())));
    let error = config.validate().unwrap_err().to_string();
    assert_eq!(error, "jobs: at most 250000 are allowed");
}

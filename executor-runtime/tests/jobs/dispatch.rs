use std::time::{Duration, SystemTime};

use executor_runtime::job::{MAX_PARAMS_BYTES, Progress, Refused, RunQuery};
use executor_runtime::{Job, JobContext, Overlap, RunStatus, Trigger};

use crate::support::*;

fn describe(ctx: JobContext) -> String {
    let shard = ctx.shard();
    format!(
        "{}/{} {:?} {}",
        shard.index,
        shard.total,
        shard.param,
        ctx.params()
    )
}

#[tokio::test]
async fn a_fire_runs_each_shard_once_with_its_parameter() {
    let job = Job::new("job", describe)
        .shards(3)
        .shard_params(["a", "b"])
        .params("p");
    let executor = start("", [job]).await;
    let runs = in_time(fire(&executor).await.wait()).await;
    let messages: Vec<_> = runs.iter().map(|run| &run.message).collect();
    assert_eq!(
        messages,
        [r#"0/3 Some("a") p"#, r#"1/3 Some("b") p"#, "2/3 None p"]
    );
    assert!(
        runs.iter()
            .all(|run| (run.fire_id, run.fire_time) == (runs[0].id, runs[0].fire_time))
    );

    let listed = executor.dispatcher().runs(&RunQuery::default()).runs;
    assert!(listed.iter().eq(runs.iter().rev()));
}

#[tokio::test]
async fn a_trigger_overrides_the_job() {
    let time = SystemTime::now() - HOUR;
    let job = Job::new("job", move |ctx: JobContext| {
        assert_eq!(
            (ctx.fire_time(), ctx.attempt(), ctx.fencing_token()),
            (time, Some(2), Some(9))
        );
        describe(ctx)
    });
    let executor = start("", [job.params("own")]).await;
    let trigger = Trigger::new("job")
        .shard(4, 7)
        .params("given")
        .fire_time(time)
        .fire_id(5)
        .attempt(2);
    let run = ended(
        &executor
            .dispatcher()
            .dispatch(trigger.fencing_token(9))
            .await
            .unwrap(),
    )
    .await;
    assert_ended(&run, RunStatus::Succeeded, "4/7 None given");
    assert_eq!(run.fire_id, 5);
    assert!(executor.dispatcher().job("job").unwrap().stats.lateness >= Some(HOUR));
}

#[tokio::test]
async fn a_bad_trigger_is_refused_and_leaves_no_run() {
    let executor = start("", [Job::new("job", || {})]).await;
    let (dispatcher, job) = (executor.dispatcher(), || Trigger::new("job"));
    for trigger in [
        job().shard(3, 3),
        job().shard(0, 0),
        job().shard(u32::MAX, u32::MAX),
        job().timeout(Duration::ZERO),
        job().params("x".repeat(MAX_PARAMS_BYTES + 1)),
    ] {
        assert!(matches!(
            dispatcher.dispatch(trigger).await,
            Err(Refused::Invalid(_))
        ));
    }
    let unknown = executor.trigger("jobs").await.unwrap_err();
    assert_eq!(
        unknown.to_string(),
        "there is no job `jobs` (did you mean `job`?)"
    );
    assert!(dispatcher.runs(&RunQuery::default()).runs.is_empty());
}

#[tokio::test]
async fn a_pause_holds_back_the_backend_and_not_the_operator() {
    let executor = start("", [Job::new("job", || {})]).await;
    let dispatcher = executor.dispatcher();
    dispatcher.pause("job").unwrap();
    assert!(dispatcher.job("job").unwrap().paused);
    assert_eq!(
        dispatcher.dispatch(Trigger::new("job")).await.unwrap_err(),
        Refused::Paused("job".into())
    );
    assert_eq!(
        ended(&fire(&executor).await).await.status,
        RunStatus::Succeeded
    );
    dispatcher.resume("job").unwrap();
    assert_eq!(
        ended(&dispatcher.dispatch(Trigger::new("job")).await.unwrap())
            .await
            .status,
        RunStatus::Succeeded
    );
}

#[tokio::test]
async fn runs_wait_for_a_full_pool_as_its_backlog_whatever_its_rejection() {
    for rejection in ["refuse", "caller-runs", "evict-oldest", "wait"] {
        let gate = Gate::default();
        let toml = format!(
            "[pools.default]\nmax_threads = 1\nqueue_capacity = 1\nqueue_timeout = '1ms'\nrejection = '{rejection}'"
        );
        let executor = start(&toml, [gate.passing_job().shards(5)]).await;
        let fire = fire(&executor).await;
        gate.reached(1).await;
        let pool = executor.pool("default").unwrap();
        eventually(|| pool.stats().oldest_queued > Some(Duration::from_millis(10))).await;
        assert_eq!(pool.stats().queue_depth, 4);
        let stats = executor.dispatcher().job("job").unwrap().stats;
        assert_eq!(
            (
                stats.count(RunStatus::Running),
                stats.count(RunStatus::Queued)
            ),
            (1, 4)
        );
        gate.open();
        assert_all_succeed(&fire).await;
    }
}

#[tokio::test]
async fn a_pool_that_shuts_down_fails_a_whole_queue_of_runs() {
    let gate = Gate::default();
    let executor = start("", [gate.passing_job().overlap(Overlap::Queue)]).await;
    let mut fires = Vec::new();
    for _ in 0..1_000 {
        fires.push(fire(&executor).await);
    }
    gate.reached(1).await;
    executor.pool("default").unwrap().shutdown_now();
    assert_ended(
        &ended(&fires[0]).await,
        RunStatus::Cancelled,
        "its pool's shutdown",
    );
    assert_ended(
        &ended(&fires[999]).await,
        RunStatus::Failed,
        "it has been shut down",
    );
}

#[tokio::test]
async fn statistics_follow_the_runs() {
    let job = Job::new("job", |ctx: JobContext| {
        if ctx.shard().index == 0 {
            Err("no")
        } else {
            Ok(())
        }
    });
    let executor = start("", [job.shards(3)]).await;
    let runs = in_time(fire(&executor).await.wait()).await;
    let stats = executor.dispatcher().job("job").unwrap().stats;
    assert_eq!(
        RunStatus::ALL.map(|status| stats.count(status)),
        [0, 0, 2, 1, 0, 0, 0, 0]
    );
    assert!(
        runs[1..]
            .iter()
            .any(|run| run.ended_at == stats.last_success)
    );
    assert_eq!(
        (
            stats.duration.count(),
            stats.duration.buckets().last().unwrap().1
        ),
        (3, 3)
    );
}

#[tokio::test]
async fn progress_is_the_handlers_or_else_that_of_its_subtasks() {
    let gate = Gate::default();
    let held = gate.clone();
    let job = Job::new("job", move |ctx: JobContext| {
        ctx.spawn("default", || {})?.join()?;
        if ctx.shard().index == 0 {
            ctx.progress(3, 10);
        }
        let held = held.clone();
        anyhow::Ok(ctx.spawn("default", move || held.pass()).map(drop)?)
    });
    let executor = start("", [job.shards(2)]).await;
    let fire = fire(&executor).await;
    gate.reached(2).await;
    let progress = |shard: usize| {
        executor
            .dispatcher()
            .run(fire.runs()[shard].id())
            .unwrap()
            .progress
    };
    assert_eq!(progress(0), Some(Progress { done: 3, total: 10 }));
    assert_eq!(progress(1), Some(Progress { done: 1, total: 2 }));
    gate.open();
    in_time(fire.wait()).await;
    assert_eq!(progress(1), Some(Progress { done: 2, total: 2 }));
}

use std::sync::mpsc;
use std::time::Duration;

use executor_runtime::job::Refused;
use executor_runtime::{Job, JobContext, Overlap, RunStatus, interrupt};

use crate::support::*;

const SOON: Duration = Duration::from_millis(50);
const SHORT_GRACE: &str = "[pools.default]\ngrace = '20ms'\n";

#[tokio::test]
async fn a_time_out_says_which_step_stopped_the_run() {
    let timed = async |job: Job| run_once("[pools.default]\ngrace = '1h'", job.timeout(SOON)).await;
    let run = timed(Job::new("job", || interrupt::sleep(HOUR))).await;
    assert_ended(
        &run,
        RunStatus::TimedOut,
        "it stopped once its interrupt flag was set",
    );
    let run = timed(Job::new("job", || tokio::time::sleep(HOUR))).await;
    assert_ended(
        &run,
        RunStatus::TimedOut,
        "the handler was dropped at an await",
    );
}

#[tokio::test]
async fn a_hook_that_frees_the_handler_or_a_subtask_is_named_and_the_run_is_no_success() {
    for in_subtask in [false, true] {
        let gate = Gate::default();
        let armed = gate.clone();
        let job = Job::new("job", move |ctx: JobContext| {
            let armed = armed.clone();
            let query = move || {
                let opener = armed.clone();
                let _hook = interrupt::on_interrupt(move || opener.open());
                armed.hang();
            };
            match in_subtask {
                true => drop(ctx.spawn("db", query).unwrap()),
                false => query(),
            }
        });
        let executor = start("[pools.db]", [job]).await;
        let fire = fire(&executor).await;
        gate.reached(1).await;
        executor.dispatcher().cancel(id(&fire)).unwrap();
        assert_ended(
            &ended(&fire).await,
            RunStatus::Cancelled,
            "its interrupt hook ran",
        );
    }
}

#[tokio::test]
async fn a_jobs_time_out_starts_with_its_run_and_overrides_the_pools() {
    let toml = "[pools.default]\nmax_threads = 1\nrun_timeout = '50ms'";
    let run = run_once(toml, Job::new("job", || interrupt::sleep(HOUR))).await;
    assert_ended(&run, RunStatus::TimedOut, "timed out");

    let gate = Gate::default();
    let executor = start(
        toml,
        [
            gate.passing_job().timeout(HOUR),
            Job::new("next", || {}).timeout(SOON * 10),
        ],
    )
    .await;
    let (long, next) = (
        fire(&executor).await,
        executor.trigger("next").await.unwrap(),
    );
    let pool = executor.pool("default").unwrap();
    eventually(|| pool.stats().oldest_queued > Some(SOON * 11)).await;
    gate.open();
    assert_eq!(
        [ended(&long).await.status, ended(&next).await.status],
        [RunStatus::Succeeded; 2]
    );
}

#[tokio::test]
async fn a_cancel_ends_a_queued_run_at_once_and_interrupts_a_running_one() {
    let gate = Gate::default();
    let executor = start(
        "[pools.default]\nmax_threads = 1",
        [gate.passing_job().shards(2)],
    )
    .await;
    let (dispatcher, fire) = (executor.dispatcher(), fire(&executor).await);
    gate.reached(1).await;
    let queued = &fire.runs()[1];
    dispatcher.cancel(queued.id()).unwrap();
    assert_ended(
        &queued.snapshot(),
        RunStatus::Cancelled,
        "cancelled before it started",
    );
    assert_eq!(executor.pool("default").unwrap().stats().queue_depth, 0);

    assert_eq!(
        dispatcher.release(id(&fire)),
        Err(Refused::NotAbandoned(id(&fire)))
    );
    dispatcher.cancel(id(&fire)).unwrap();
    assert_ended(
        &ended(&fire).await,
        RunStatus::Cancelled,
        "interrupted: cancelled",
    );
    assert_eq!(dispatcher.cancel(id(&fire)), Err(Refused::Ended(id(&fire))));
    assert_eq!(dispatcher.cancel(1), Err(Refused::UnknownRun(1)));
}

#[tokio::test]
async fn a_shard_does_not_start_beside_abandoned_code_until_that_returns() {
    for in_subtask in [false, true] {
        let gate = Gate::default();
        let stuck = gate.clone();
        let job = Job::new("job", move |ctx: JobContext| {
            let stuck = stuck.clone();
            match in_subtask {
                true => drop(ctx.spawn("db", move || stuck.hang()).unwrap()),
                false => stuck.hang(),
            }
        });
        let executor = start(&format!("{SHORT_GRACE}[pools.db]\ngrace = '20ms'"), [job]).await;
        let (dispatcher, first) = (executor.dispatcher(), fire(&executor).await);
        gate.reached(1).await;
        dispatcher.cancel(id(&first)).unwrap();
        let run = ended(&first).await;
        assert_ended(
            &run,
            RunStatus::Cancelled,
            "was abandoned and is still running",
        );
        assert!(run.abandoned && dispatcher.health().is_healthy());
        assert_ended(
            &ended(&fire(&executor).await).await,
            RunStatus::Skipped,
            &format!("run {} was abandoned", run.id),
        );

        gate.open();
        eventually(|| !dispatcher.run(run.id).unwrap().abandoned).await;
        assert_ended(
            &dispatcher.run(run.id).unwrap(),
            RunStatus::Cancelled,
            "(it returned",
        );
        assert_eq!(
            ended(&fire(&executor).await).await.status,
            RunStatus::Succeeded
        );
    }
}

#[tokio::test]
async fn a_shard_blocked_for_long_fails_health_until_it_is_released() {
    let gate = Gate::default();
    let job = gate.hanging_job().overlap(Overlap::Queue).timeout(SOON);
    let executor = builder(SHORT_GRACE)
        .job(job)
        .blocked_shard_limit(SOON)
        .start()
        .await
        .unwrap();
    let (dispatcher, first) = (executor.dispatcher(), fire(&executor).await);
    assert_ended(&ended(&first).await, RunStatus::TimedOut, "still running");
    let second = dispatcher
        .dispatch(executor_runtime::Trigger::new("job").timeout(HOUR))
        .await
        .unwrap();
    eventually(|| !dispatcher.health().is_healthy()).await;
    assert!(dispatcher.health().problems[0].contains(&format!("run {}", id(&first))));
    assert_eq!(status(&second), RunStatus::Queued);

    dispatcher.release(id(&first)).unwrap();
    gate.reached(2).await;
    assert!(dispatcher.health().is_healthy());
    gate.open();
    assert_eq!(ended(&second).await.status, RunStatus::Succeeded);
}

#[tokio::test]
async fn a_pool_at_its_cap_of_abandoned_workers_fails_health() {
    let gate = Gate::default();
    let executor = start(
        &format!("{SHORT_GRACE}max_abandoned = 2"),
        [gate.hanging_job().shards(2).timeout(SOON)],
    )
    .await;
    in_time(fire(&executor).await.wait()).await;
    assert!(
        executor.dispatcher().health().problems[0]
            .contains("pool `default` has 2 abandoned workers")
    );
    gate.open();
    eventually(|| executor.dispatcher().health().is_healthy()).await;
}

/// The test's runtime has one thread, which the handler would freeze if it ran there.
#[tokio::test]
async fn an_async_handler_that_blocks_is_abandoned_while_other_jobs_run() {
    let gate = Gate::default();
    let stuck = gate.clone();
    let blocking = Job::new("job", move || {
        let stuck = stuck.clone();
        async move { stuck.hang() }
    });
    let other = Job::new("other", || tokio::time::sleep(Duration::from_millis(1)));
    let executor = start(
        &format!("{SHORT_GRACE}max_threads = 1"),
        [blocking.timeout(SOON), other],
    )
    .await;
    let (first, second) = (
        fire(&executor).await,
        executor.trigger("other").await.unwrap(),
    );
    assert_ended(&ended(&first).await, RunStatus::TimedOut, "still running");
    assert_eq!(ended(&second).await.status, RunStatus::Succeeded);
    gate.open();
}

#[tokio::test]
async fn a_queued_subtasks_slow_destructor_does_not_hold_up_a_cancel() {
    struct Slow(Gate);
    impl Drop for Slow {
        fn drop(&mut self) {
            self.0.hang();
        }
    }
    let (running, dropping) = (Gate::default(), Gate::default());
    let (gates, (spawned, all_spawned)) = ((running.clone(), dropping.clone()), mpsc::channel());
    let job = Job::new("job", move |ctx: JobContext| {
        let (running, slow) = (gates.0.clone(), Slow(gates.1.clone()));
        ctx.spawn("db", move || running.pass())?;
        ctx.spawn("db", move || drop(slow))?;
        anyhow::Ok(spawned.send(())?)
    });
    let executor = start("[pools.db]\nmax_threads = 1", [job]).await;
    let fire = fire(&executor).await;
    all_spawned.recv_timeout(DEADLINE).unwrap();
    executor.dispatcher().cancel(id(&fire)).unwrap();
    dropping.reached(1).await;
    dropping.open();
    assert_eq!(ended(&fire).await.status, RunStatus::Cancelled);
}

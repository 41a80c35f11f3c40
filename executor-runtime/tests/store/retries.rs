use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use anyhow::Context;
use executor_runtime::job::{Command, Final, Refused, RetryPolicy, Setback, Tries};
use executor_runtime::{Job, JobContext, RunStatus, Trigger};

use crate::home::*;
use crate::support::*;

const SOON: Duration = Duration::from_millis(5);

/// Fails until its attempt is this one.
fn succeeds_at(attempt: u32) -> Job {
    let handler = move |ctx: JobContext| match ctx.attempt() >= Some(attempt) {
        true => Ok(()),
        false => Err("not yet"),
    };
    Job::new("job", handler).retry_backoff(SOON)
}

#[tokio::test]
async fn each_attempt_is_a_run_with_the_original_fire_time() {
    let executor = start("jobs.job.retries = 3", [succeeds_at(3)]).await;
    let last_night = SystemTime::now() - 9 * HOUR;
    let trigger = |fire_time| Command::Trigger {
        job: "job".into(),
        params: Some("p".into()),
        fire_time: Some(fire_time),
    };
    let dispatcher = executor.dispatcher();
    dispatcher.command(trigger(last_night)).await.unwrap();
    let runs = settled(&executor).await;
    assert_eq!(
        story(&runs),
        ["Manual 1 failed", "Retry 2 failed", "Retry 3 succeeded"]
    );
    assert!(
        runs.iter()
            .all(|run| (run.fire_time, &*run.params) == (last_night, "p"))
    );
    assert!(runs[2].started_at.unwrap() >= runs[1].ended_at.unwrap() + 2 * SOON);
    let future = dispatcher.command(trigger(SystemTime::now() + HOUR)).await;
    assert!(matches!(future, Err(Refused::Invalid(_))));
}

#[tokio::test]
async fn time_outs_are_retried_and_retries_run_out() {
    let job = Gate::default()
        .passing_job()
        .timeout(SOON)
        .retries(1)
        .retry_backoff(SOON);
    let executor = start("", [job]).await;
    fire(&executor).await;
    assert_eq!(
        story(&settled(&executor).await),
        ["Manual 1 timed_out", "Retry 2 timed_out"]
    );
}

#[test]
fn the_backoff_doubles_up_to_its_limit_and_never_overflows() {
    let mut policy = RetryPolicy::default();
    policy.retries = u32::MAX;
    let wait = |policy: RetryPolicy, retries| {
        let tries = Tries { retries, reruns: 0 };
        policy.next(Setback::Failed, tries, 1.0).unwrap().delay
    };
    let waits = [0, 3, 10, 1_000].map(|retries| wait(policy, retries).as_millis());
    assert_eq!(waits, [1_250, 10_000, 750_000, 750_000]);
    policy.backoff = Duration::MAX;
    assert_eq!(wait(policy, 5), Duration::MAX);
}

#[tokio::test]
async fn a_final_error_is_not_retried_however_it_is_wrapped() {
    fn bad() -> Result<(), Final> {
        Err(Final::new("no such day"))
    }
    for job in [
        Job::new("job", bad),
        Job::new("job", || anyhow::Ok(bad()?)),
        Job::new("job", || async { bad().context("importing") }),
        Job::new("job", |ctx: JobContext| ctx.spawn("default", bad).map(drop)),
    ] {
        let run = run_once("", job.retries(3)).await;
        assert_ended(&run, RunStatus::Failed, "no such day");
        assert_eq!(run.message.matches("no such day").count(), 1);
        assert!(run.final_error && run.next.is_none());
    }
}

#[tokio::test]
async fn a_pending_retry_is_in_nobodys_way_survives_a_restart_and_can_be_cancelled() {
    let home = home();
    let job = || succeeds_at(2).retries(1).retry_backoff(HOUR);
    let first = start_in(&home, "", [job()]).await;
    let retry = ended(&fire(&first).await).await.next.unwrap();
    let due = first.dispatcher().run(retry).unwrap().not_before;
    assert!(due > Some(SystemTime::now() + HOUR / 2));
    let next_fire = first.dispatcher().dispatch(Trigger::new("job").attempt(2));
    assert_all_succeed(&next_fire.await.unwrap()).await;
    let crashed = copy_of(&home);
    first.stop().await.unwrap();

    for dir in [crashed, home] {
        let executor = start_in(&dir, "", [job()]).await;
        let mut pending = history(&executor);
        pending.retain(|run| run.status == RunStatus::Queued);
        assert_eq!(story(&pending), ["Retry 2 queued"]);
        assert_eq!(pending[0].not_before, due);
        executor.dispatcher().cancel(pending[0].id).unwrap();
        let cancelled = executor.dispatcher().run(pending[0].id).unwrap();
        assert_eq!(
            (cancelled.status, cancelled.next),
            (RunStatus::Cancelled, None)
        );
    }
}

#[tokio::test]
async fn a_failure_during_a_drain_is_retried_after_the_restart() {
    let home = home();
    let gate = Gate::default();
    let passing = gate.clone();
    let job = Job::new("job", move || {
        passing.pass().map_err(|_| "").and(Err::<(), _>("no"))
    });
    let first = start_in(&home, "", [job.retries(1).retry_backoff(SOON)]).await;
    fire(&first).await;
    gate.reached(1).await;
    let (stopped, ()) = tokio::join!(first.stop(), async { gate.open() });
    stopped.unwrap();
    assert_eq!(
        story(&history(&first)),
        ["Manual 1 failed", "Retry 2 queued"]
    );
    let runs = settled(&start_in(&home, "", [succeeds_at(2)]).await).await;
    assert_eq!(story(&runs), ["Manual 1 failed", "Retry 2 succeeded"]);
}

#[tokio::test]
async fn a_retry_waits_for_abandoned_code() {
    let gate = Gate::default();
    let job = gate.hanging_job().retries(1).retry_backoff(Duration::ZERO);
    let executor = start("pools.default.grace = '10ms'", [job]).await;
    let trigger = Trigger::new("job").timeout(Duration::from_millis(300));
    let stuck = ended(&executor.dispatcher().dispatch(trigger).await.unwrap()).await;
    assert!(stuck.abandoned);
    assert_ended(
        &ended(&fire(&executor).await).await,
        RunStatus::Skipped,
        "abandoned",
    );
    tokio::time::sleep(10 * SOON).await;
    let retry = || executor.dispatcher().run(stuck.next.unwrap()).unwrap();
    assert_eq!((retry().status, gate.arrivals()), (RunStatus::Queued, 1));
    gate.open();
    eventually(|| retry().status == RunStatus::Succeeded).await;
    assert_eq!(
        executor.dispatcher().run(stuck.id).unwrap().next,
        stuck.next
    );
}

#[tokio::test]
async fn a_cancel_is_final_even_when_a_time_out_came_first() {
    let gate = Gate::default();
    let hanging = gate.clone();
    let job = Job::new("job", move || {
        let _ = executor_runtime::interrupt::sleep(HOUR);
        hanging.hang();
    });
    let job = job.timeout(Duration::from_millis(300)).retries(3);
    let executor = start("pools.default.grace = '1h'", [job]).await;
    let fire = fire(&executor).await;
    gate.reached(1).await;
    executor.dispatcher().cancel(id(&fire)).unwrap();
    gate.open();
    let run = ended(&fire).await;
    // The handler wakes a moment before its run hears of the time-out, and now and then the cancel is in between.
    assert!([RunStatus::TimedOut, RunStatus::Cancelled].contains(&run.status));
    assert_eq!(run.next, None);
}

#[tokio::test]
async fn a_fire_is_run_again_for_its_failed_shards_only() {
    let (home, fixed) = (home(), Arc::new(AtomicBool::new(false)));
    let job = || {
        let fixed = Arc::clone(&fixed);
        let handler = move |ctx: JobContext| match ctx.shard().index.is_multiple_of(2)
            || fixed.load(Ordering::SeqCst)
        {
            true => Ok(ctx.params().len().to_string()),
            false => Err("broken"),
        };
        Job::new("job", handler)
            .shards(4)
            .retries(1)
            .retry_backoff(SOON)
    };
    let first = start_in(&home, "", [job()]).await;
    first
        .dispatcher()
        .trigger("job", Some(&"x".repeat(1_000)))
        .await
        .unwrap();
    let original = settled(&first).await.remove(0);
    first.stop().await.unwrap();

    fixed.store(true, Ordering::SeqCst);
    let second = start_in(&home, "", [job()]).await;
    let rerun = || second.dispatcher().rerun(original.fire_id);
    let again = rerun().await.unwrap();
    assert_eq!(
        rerun().await.unwrap_err(),
        Refused::NothingToRerun(original.id)
    );
    let runs = in_time(again.wait()).await;
    assert_eq!(story(&runs), ["Manual 3 succeeded"; 2]);
    for (run, shard) in runs.iter().zip([1, 3]) {
        assert_eq!((run.shard_index, run.message.as_str()), (shard, "1000"));
        assert_eq!(
            (run.fire_id, run.fire_time),
            (original.fire_id, original.fire_time)
        );
    }
}

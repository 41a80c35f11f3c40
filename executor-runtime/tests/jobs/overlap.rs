use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, SystemTime};

use executor_runtime::job::Refused;
use executor_runtime::{Job, JobContext, Overlap, RunStatus, Trigger};

use crate::support::*;

#[tokio::test]
async fn skip_is_judged_for_each_shard_and_key() {
    let gate = Gate::default();
    let executor = start("", [gate.passing_job().shards(2)]).await;
    let dispatch = async |trigger| executor.dispatcher().dispatch(trigger).await.unwrap();
    let first = dispatch(Trigger::new("job").shard(0, 2)).await;
    gate.reached(1).await;

    let second = fire(&executor).await;
    assert_ended(
        &ended(&second).await,
        RunStatus::Skipped,
        &format!("run {} is still running", id(&first)),
    );
    let keyed = dispatch(Trigger::new("job").shard(0, 2).key("other")).await;
    gate.reached(3).await;
    gate.open();
    for run in [&first.runs()[0], &second.runs()[1], &keyed.runs()[0]] {
        assert_eq!(in_time(run.wait()).await.status, RunStatus::Succeeded);
    }
}

#[tokio::test]
async fn a_shard_is_free_as_soon_as_its_run_has_ended() {
    let executor = start("", [Job::new("job", || {})]).await;
    for _ in 0..500 {
        assert_eq!(
            ended(&fire(&executor).await).await.status,
            RunStatus::Succeeded
        );
    }
}

#[tokio::test]
async fn later_times_that_come_due_together_all_run() {
    let gate = Gate::default();
    let executor = start("", [gate.passing_job()]).await;
    let due = SystemTime::now() + Duration::from_millis(300);
    let later = (0..1_200).map(|_| Trigger::new("job").not_before(due));
    let fires = executor.dispatcher().dispatch_all(later).await;
    gate.reached(1).await;
    gate.open();
    for fire in fires {
        assert_all_succeed(&fire.unwrap()).await;
    }
}

#[tokio::test]
async fn later_times_are_refused_at_their_bound_and_do_not_crowd_out_other_fires() {
    let wide = Job::new("wide", || {}).shards(10_000);
    let executor = start("", [wide, Job::new("job", || {})]).await;
    let later = async |job| executor.dispatcher().trigger_in(job, None, HOUR).await;
    for _ in 0..10 {
        later("wide").await.unwrap();
    }
    assert!(matches!(later("job").await, Err(Refused::Full)));
    assert_all_succeed(&fire(&executor).await).await;
}

#[tokio::test]
async fn queue_runs_in_order_up_to_its_bound() {
    let gate = Gate::default();
    let executor = start("", [gate.passing_job().overlap(Overlap::Queue)]).await;
    let mut fires = Vec::new();
    for _ in 0..1_000 {
        fires.push(fire(&executor).await);
    }
    assert_ended(
        &ended(&fire(&executor).await).await,
        RunStatus::Skipped,
        "already has 1000 runs",
    );
    let cancelled = fires.remove(500);
    executor.dispatcher().cancel(id(&cancelled)).unwrap();
    assert_ended(
        &ended(&cancelled).await,
        RunStatus::Cancelled,
        "before it started",
    );

    gate.open();
    for pair in fires.windows(2) {
        let (earlier, later) = (ended(&pair[0]).await, ended(&pair[1]).await);
        assert!(later.status == RunStatus::Succeeded && earlier.ended_at <= later.started_at);
    }
    assert_eq!(gate.arrivals(), 999);
}

#[tokio::test]
async fn replace_starts_the_newest_once_the_oldest_has_returned() {
    let gate = Gate::default();
    let executor = start(
        "[pools.default]\ngrace = '1h'",
        [gate.hanging_job().overlap(Overlap::Replace)],
    )
    .await;
    let first = fire(&executor).await;
    gate.reached(1).await;
    let (second, third) = (fire(&executor).await, fire(&executor).await);
    assert_ended(
        &ended(&second).await,
        RunStatus::Cancelled,
        &format!("replaced by run {} before", id(&third)),
    );
    assert_eq!(
        (status(&first), status(&third)),
        (RunStatus::Running, RunStatus::Queued)
    );

    gate.open();
    assert_ended(
        &ended(&first).await,
        RunStatus::Cancelled,
        &format!("replaced by run {}", id(&second)),
    );
    assert_eq!(
        (ended(&third).await.status, gate.arrivals()),
        (RunStatus::Succeeded, 2)
    );
}

#[tokio::test]
async fn allow_runs_side_by_side() {
    let gate = Gate::default();
    let executor = start("", [gate.passing_job().overlap(Overlap::Allow)]).await;
    let fires = [fire(&executor).await, fire(&executor).await];
    gate.reached(2).await;
    assert_eq!(fires.each_ref().map(status), [RunStatus::Running; 2]);
    gate.open();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn racing_triggers_and_cancels_never_overlap_and_every_run_ends_once() {
    let (busy, overlapped) = (
        Arc::new(AtomicBool::new(false)),
        Arc::new(AtomicBool::new(false)),
    );
    let seen = Arc::clone(&overlapped);
    let job = Job::new("job", move |ctx: JobContext| {
        let (busy, seen) = (Arc::clone(&busy), Arc::clone(&seen));
        let work = move || {
            seen.fetch_or(busy.swap(true, SeqCst), SeqCst);
            std::thread::yield_now();
            busy.store(false, SeqCst);
        };
        ctx.spawn("other", work).map(drop)
    });
    let executor = start(
        "[pools.default]\ngrace = '1h'\n[pools.other]\ngrace = '1h'",
        [job],
    )
    .await;
    let racers = [
        Overlap::Skip,
        Overlap::Queue,
        Overlap::Replace,
        Overlap::Queue,
    ]
    .map(|policy| {
        let dispatcher = executor.dispatcher().clone();
        tokio::spawn(async move {
            for turn in 0..1_000 {
                let fire = dispatcher
                    .dispatch(Trigger::new("job").overlap(policy))
                    .await
                    .unwrap();
                if turn % 3 == 0 {
                    tokio::task::yield_now().await;
                    let _ended_already = dispatcher.cancel(id(&fire));
                }
                ended(&fire).await;
            }
        })
    });
    for racer in racers {
        racer.await.unwrap();
    }
    assert!(!overlapped.load(SeqCst));
    let stats = executor.dispatcher().job("job").unwrap().stats;
    let ends = [
        RunStatus::Succeeded,
        RunStatus::Cancelled,
        RunStatus::Skipped,
    ];
    assert_eq!(
        ends.map(|status| stats.count(status)).iter().sum::<u64>(),
        4_000
    );
}

use std::time::Duration;

use executor_runtime::job::{Interrupted, Refused, Writes};
use executor_runtime::{Job, JobContext, Overlap, RunStatus, Trigger};

use crate::home::*;
use crate::support::*;

fn quick() -> Job {
    Job::new("job", |ctx: JobContext| ctx.params().to_owned())
}

#[tokio::test]
async fn runs_logs_pauses_keys_and_records_survive() {
    let home = home();
    let chatty = || Job::new("job", |ctx: JobContext| ctx.log("hello")).shards(2);
    let first = start_in(&home, "", [chatty()]).await;
    let (dispatcher, mut writes) = (first.dispatcher(), Writes::new());
    writes.put(&dispatcher.records("test"), "cursor", &7);
    let once = || Trigger::new("job").idempotency_key("42");
    let trigger = once()
        .params("é".repeat(100_000))
        .tag("mine")
        .writes(writes);
    let runs = in_time(dispatcher.dispatch(trigger).await.unwrap().wait()).await;
    dispatcher.pause("job").unwrap();
    first.stop().await.unwrap();

    let second = start_in(&home, "", [chatty()]).await;
    let dispatcher = second.dispatcher();
    for (stored, run) in history(&second).iter().zip(&runs) {
        let facts = |run: &executor_runtime::Run| {
            let times = (run.fire_time, run.queued_at, run.started_at, run.ended_at);
            (
                run.id,
                run.status,
                times,
                run.params.clone(),
                run.tag.clone(),
            )
        };
        assert_eq!(facts(stored), facts(run));
    }
    assert_eq!(log_text(&second, runs[1].id), ["hello"]);
    assert_eq!(dispatcher.records("test").get("cursor"), Ok(Some(7)));
    assert_eq!(dispatcher.run_by_key("42").unwrap().id, runs[0].id);
    assert_eq!(
        dispatcher.dispatch(once()).await.unwrap_err(),
        Refused::Duplicate(runs[0].id)
    );
    assert!(dispatcher.job("job").unwrap().paused);
    assert!(id(&fire(&second).await) > runs[1].id);
    dispatcher.resume("job").unwrap();
    second.stop().await.unwrap();
    let third = start_in(&home, "", [chatty()]).await;
    assert!(!third.dispatcher().job("job").unwrap().paused);
}

#[tokio::test]
async fn after_a_crash_a_running_shard_is_lost_and_run_again_before_the_queued_one() {
    let (home, gate) = (home(), Gate::default());
    let passing = gate.clone();
    let job = Job::new("job", move |ctx: JobContext| {
        ctx.log("about to wait");
        passing.pass()
    });
    let first = start_in(&home, "", [job.overlap(Overlap::Queue)]).await;
    for params in ["running", "queued"] {
        first
            .dispatcher()
            .trigger("job", Some(params))
            .await
            .unwrap();
    }
    gate.reached(1).await;
    let crashed = copy_of(&home);
    gate.open();

    let second = start_in(&crashed, "", [quick()]).await;
    let runs = settled(&second).await;
    assert_eq!(
        story(&runs),
        ["Manual 1 lost", "Manual 1 succeeded", "Rerun 2 succeeded"]
    );
    let [lost, queued, rerun] = &runs[..] else {
        unreachable!()
    };
    assert_eq!((lost.next, rerun.previous), (Some(rerun.id), Some(lost.id)));
    assert_eq!(
        (rerun.fire_time, rerun.fire_id),
        (lost.fire_time, lost.fire_id)
    );
    assert_eq!(rerun.message, "running");
    assert!(rerun.ended_at <= queued.started_at);
    assert_eq!(log_text(&second, lost.id), ["about to wait", &lost.message]);
}

#[tokio::test]
async fn a_shard_that_keeps_being_cut_off_is_run_again_three_times() {
    let (mut dir, gate) = (home(), Gate::default());
    let mut earlier = Vec::new();
    for start in 1..=4 {
        let executor = start_in(&dir, "", [gate.passing_job()]).await;
        if start == 1 {
            fire(&executor).await;
        }
        gate.reached(start).await;
        let crashed = copy_of(&dir);
        earlier.push(std::mem::replace(&mut dir, crashed));
    }
    gate.open();
    let runs = settled(&start_in(&dir, "", [quick().retries(5)]).await).await;
    assert_eq!(
        story(&runs),
        [
            "Manual 1 lost",
            "Rerun 2 lost",
            "Rerun 3 lost",
            "Rerun 4 lost"
        ]
    );
    assert_ended(&runs[3], RunStatus::Lost, "too often");
}

#[tokio::test]
async fn no_rerun_follows_a_cancel_a_removed_job_or_interrupted_fail() {
    let (home, gate) = (home(), Gate::default());
    let first = start_in(&home, "pools.default.grace = '1h'", [gate.hanging_job()]).await;
    let running = fire(&first).await;
    gate.reached(1).await;
    let (fail, removed) = (copy_of(&home), copy_of(&home));
    first.dispatcher().cancel(id(&running)).unwrap();
    let cancelled = copy_of(&home);
    gate.open();

    for (dir, job, status, message) in [
        (
            fail,
            Some(quick().interrupted(Interrupted::Fail)),
            RunStatus::Lost,
            "`interrupted` is",
        ),
        (removed, None, RunStatus::Lost, "no longer exists"),
        (
            cancelled,
            Some(quick().retries(1)),
            RunStatus::Cancelled,
            "cancelled",
        ),
    ] {
        let runs = history(&start_in(&dir, "", job).await);
        assert_eq!((runs.len(), runs[0].next), (1, None));
        assert_ended(&runs[0], status, message);
    }
}

#[tokio::test]
async fn what_a_drain_cut_off_or_handed_back_runs_after_the_restart() {
    for (interrupted, expected) in [
        ("rerun", &["Manual 1 succeeded", "Rerun 2 succeeded"][..]),
        ("fail", &["Manual 1 succeeded"]),
    ] {
        let (home, gate) = (home(), Gate::default());
        let toml = format!(
            "drain = '200ms'\njobs.job = {{ overlap = 'queue', interrupted = '{interrupted}' }}"
        );
        let first = start_in(&home, &toml, [gate.passing_job()]).await;
        let fires = [fire(&first).await, fire(&first).await];
        gate.reached(1).await;
        first.stop().await.unwrap();
        assert!(ended(&fires[0]).await.drained && ended(&fires[1]).await.drained);

        let runs = settled(&start_in(&home, &toml, [quick()]).await).await;
        assert_eq!(story(&runs[2..]), expected);
        assert_eq!(gate.arrivals(), 1);
    }
}

#[tokio::test]
async fn a_log_is_followed_from_an_offset_to_its_end() {
    let gate = Gate::default();
    let passing = gate.clone();
    let job = Job::new("job", move |ctx: JobContext| {
        ctx.log("one");
        passing.pass().inspect(|()| ctx.log("two"))
    });
    let executor = start("", [job]).await;
    let (run, dispatcher) = (id(&fire(&executor).await), executor.dispatcher());
    let follow = |from| in_time(dispatcher.follow_log(run, from, 10));
    assert_eq!(follow(0).await.unwrap().lines[0].text, "one");
    let mut second = std::pin::pin!(follow(1));
    assert!(
        tokio::time::timeout(Duration::from_millis(20), &mut second)
            .await
            .is_err()
    );
    gate.open();
    assert_eq!(second.await.unwrap().lines[0].text, "two");
    let last = follow(2).await.unwrap();
    assert!(last.ended && last.lines.is_empty());
}

#[tokio::test]
async fn abandoned_code_is_not_running_after_a_restart() {
    let (home, gate) = (home(), Gate::default());
    let first = start_in(&home, "pools.default.grace = '10ms'", [gate.hanging_job()]).await;
    let stuck = fire(&first).await;
    gate.reached(1).await;
    first.dispatcher().cancel(id(&stuck)).unwrap();
    assert!(ended(&stuck).await.abandoned && history(&first)[0].abandoned);
    let crashed = copy_of(&home);
    gate.open();

    let second = start_in(&crashed, "", [quick()]).await;
    assert!(!history(&second)[0].abandoned);
}

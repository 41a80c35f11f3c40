//! Triggers, block strategies, time-outs and kills.

use std::time::{Duration, UNIX_EPOCH};

use executor_runtime::job::{Job, JobContext, RunQuery};
use serde_json::json;

use crate::mock::{Admin, Dialect, now};
use crate::support::{Gate, Running, assert_says, builder, pair, until, usual_pair};

#[tokio::test]
async fn every_dialect_is_served_with_no_version_setting() {
    for dialect in Dialect::ALL {
        let (admin, running, executor) = pair(dialect, json!({}), "").await;
        executor.beat().await.unwrap();
        executor.idle_beat(1).await.unwrap();
        executor.kill(1).await.unwrap();

        let shard = json!({ "executorParams": "结算", "broadcastIndex": 2, "broadcastTotal": 5 });
        executor.run(1, "echo", shard).await.unwrap();
        let result = admin.result(1).await;
        assert_eq!(
            (result.code, &*result.message),
            (200, "2/5 结算"),
            "{dialect:?}"
        );
        assert_says(executor.log(1, 1).await.text, &["结算"]);

        executor
            .run(2, "fail", json!({ "executorParams": "no luck" }))
            .await
            .unwrap();
        let result = admin.result(2).await;
        assert_eq!((result.code, &*result.message), (500, "no luck"));
        assert_eq!(
            admin.books().wrong_shapes,
            usize::from(dialect == Dialect::Master)
        );

        running.executor.stop().await.unwrap();
        assert!(admin.books().registry.is_empty());
    }
}

#[tokio::test]
async fn a_handler_sees_the_admins_ids_and_dispatch_time() {
    let describe = |ctx: JobContext| {
        let time = ctx
            .fire_time()
            .duration_since(UNIX_EPOCH)
            .unwrap()
            .as_millis();
        format!(
            "{:?} {} {time} {}",
            ctx.key(),
            ctx.fire_id(),
            ctx.fire_time_is_dispatch_time()
        )
    };
    let admin = Admin::start(Dialect::V3_4).await;
    let jobs = |config: &_| builder(config).job(Job::new("describe", describe));
    let _running = Running::with(&admin.url, json!({}), "", jobs).await;
    let fields = json!({ "jobId": 7, "logDateTime": 1_700_000_000_123_u64 });
    admin
        .executor()
        .await
        .run(42, "describe", fields)
        .await
        .unwrap();
    assert_eq!(
        admin.result(42).await.message,
        r#"Some("jobId=7") 42 1700000000123 true"#
    );
}

#[tokio::test]
async fn the_admins_time_out_wins_and_zero_keeps_the_local_one() {
    let (admin, _running, executor) =
        pair(Dialect::V3_4, json!({}), "jobs: {hold: {timeout: 50ms}}").await;
    let gate = Gate::new();
    executor.run(1, "hold", gate.with(json!({}))).await.unwrap();
    executor
        .run(2, "hold", gate.with(json!({ "executorTimeout": 1 })))
        .await
        .unwrap();
    for (log_id, limit) in [(1, "after 50ms"), (2, "after 1s")] {
        let result = admin.result(log_id).await;
        assert_eq!(result.code, 502);
        assert_says(result.message, &[limit]);
    }
}

#[tokio::test]
async fn local_schedules_shards_and_retries_never_act() {
    let local =
        "jobs: {fail: {every: 1s, shards: 4, retries: 3, params: local}, echo: {after: [hold]}}";
    let (admin, running, executor) = pair(Dialect::V3_4, json!({}), local).await;
    executor
        .run(1, "fail", json!({ "executorParams": "" }))
        .await
        .unwrap();
    assert_eq!(admin.result(1).await.message, "local");
    let gate = Gate::new();
    gate.open();
    executor.run(2, "hold", gate.with(json!({}))).await.unwrap();
    admin.result(2).await;

    let dispatcher = running.executor.dispatcher();
    assert_eq!(dispatcher.job("fail").unwrap().next_fire, None);
    assert_eq!(dispatcher.runs(&RunQuery::default()).runs.len(), 2);
    assert_eq!(dispatcher.schedule_owner(), Some("the XXL-JOB admin"));
}

#[tokio::test]
async fn serial_runs_queue_by_job_id_whatever_their_handler_or_shard() {
    let (admin, running, executor) = usual_pair().await;
    let gate = Gate::new();
    executor.run(1, "hold", gate.with(json!({}))).await.unwrap();
    let other_shard =
        json!({ "broadcastIndex": 1, "broadcastTotal": 2, "executorBlockStrategy": null });
    executor.run(2, "echo", other_shard).await.unwrap();
    executor
        .run(3, "hold", gate.with(json!({ "jobId": 2 })))
        .await
        .unwrap();
    gate.reached_by(2).await;

    let queues = &running.api("backend").await["details"]["queues"];
    assert_eq!(
        (&queues[0]["key"], &queues[0]["waiting"]),
        (&json!("jobId=1"), &json!(1))
    );
    assert!(admin.books().results.is_empty());
    assert_says(
        executor.idle_beat(1).await.unwrap_err(),
        &["running or has trigger queue"],
    );
    executor.idle_beat(3).await.unwrap();

    gate.open();
    assert_eq!(admin.result(2).await.message, "1/2 ");
    executor.idle_beat(1).await.unwrap();
}

#[tokio::test]
async fn a_serial_queue_is_bounded_and_alerted() {
    let (admin, running, executor) =
        pair(Dialect::V3_4, json!({}), "alerts: {backlog_wait: 10ms}").await;
    let gate = Gate::new();
    executor.run(1, "hold", gate.with(json!({}))).await.unwrap();
    for log_id in 2..=1_000 {
        executor.run(log_id, "echo", json!({})).await.unwrap();
    }
    assert_says(
        executor.run(1_001, "echo", json!({})).await.unwrap_err(),
        &["1000 runs"],
    );
    running.api_says("alerts", "waiting for earlier ones").await;

    gate.open();
    admin.result(1_000).await;
    assert_eq!(admin.books().results.len(), 1_000);
}

#[tokio::test]
async fn discard_later_refuses_and_sends_no_result() {
    let (admin, _running, executor) = usual_pair().await;
    let gate = Gate::new();
    let fields = gate.with(json!({ "executorBlockStrategy": "DISCARD_LATER" }));
    executor.run(1, "hold", fields.clone()).await.unwrap();
    for _resent in 0..2 {
        let refusal = executor.run(2, "hold", fields.clone()).await.unwrap_err();
        assert_says(refusal, &["block strategy effect：Discard Later"]);
    }
    gate.open();
    assert_eq!(admin.result(1).await.code, 200);
    assert_eq!(admin.books().results.len(), 1);
}

#[tokio::test]
async fn cover_early_stops_the_running_and_the_queued() {
    let (admin, _running, executor) = usual_pair().await;
    let gate = Gate::new();
    executor.run(1, "hold", gate.with(json!({}))).await.unwrap();
    executor.run(2, "echo", json!({})).await.unwrap();
    gate.reached_by(1).await;
    executor
        .run(3, "echo", json!({ "executorBlockStrategy": "COVER_EARLY" }))
        .await
        .unwrap();
    for (log_id, code) in [(1, 500), (2, 500), (3, 200)] {
        assert_eq!(admin.result(log_id).await.code, code);
    }
}

#[tokio::test]
async fn a_kill_stops_that_job_ids_runs_and_no_others() {
    let (admin, _running, executor) = usual_pair().await;
    let gate = Gate::new();
    for (log_id, job_id) in [(1, 1), (2, 1), (3, 2)] {
        executor
            .run(log_id, "hold", gate.with(json!({ "jobId": job_id })))
            .await
            .unwrap();
    }
    gate.reached_by(2).await;
    executor.kill(1).await.unwrap();
    for log_id in [1, 2] {
        let result = admin.result(log_id).await;
        assert_eq!(result.code, 500);
        assert_says(result.message, &["killed"]);
    }
    gate.open();
    assert_eq!((admin.result(3).await.code, gate.arrivals()), (200, 2));
}

#[tokio::test]
async fn a_full_pool_delays_no_acknowledgement() {
    let pool = "pools: {default: {core_threads: 1, max_threads: 1, queue_capacity: 1}}";
    let (admin, _running, executor) = pair(Dialect::V3_4, json!({}), pool).await;
    let gate = Gate::new();
    for id in 1..=50 {
        executor
            .run(id, "hold", gate.with(json!({ "jobId": id })))
            .await
            .unwrap();
    }
    gate.open();
    until("every result", async || admin.books().results.len() == 50).await;
    assert!(
        admin
            .books()
            .results
            .values()
            .all(|results| results[0].code == 200)
    );
}

#[tokio::test]
async fn a_log_id_runs_once_unless_the_admin_hands_it_out_anew() {
    let (admin, running, executor) = usual_pair().await;
    let runs = || {
        running
            .executor
            .dispatcher()
            .runs(&RunQuery::default())
            .runs
            .len()
    };
    let earlier = now() - Duration::from_hours(1).as_millis() as u64;
    let old = json!({ "logDateTime": earlier, "executorParams": "old" });
    let send = || executor.run(1, "echo", old.clone());
    assert_eq!(tokio::join!(send(), send()), (Ok(()), Ok(())));
    admin.result(1).await;
    send().await.unwrap();
    assert_eq!(runs(), 1);

    let new = json!({ "logDateTime": now(), "executorParams": "new" });
    for _resent in 0..2 {
        executor.run(1, "echo", new.clone()).await.unwrap();
    }
    until("the second result", async || {
        admin.books().results[&1].len() == 2
    })
    .await;
    assert_eq!(runs(), 2);
    let asked = json!({ "logId": 1, "logDateTim": new["logDateTime"].as_u64().unwrap() + 500, "fromLineNum": 1 });
    assert_says(executor.post("log", asked.to_string()).await, &["new"]);
}

#[tokio::test]
async fn what_cannot_run_is_refused_with_the_reason() {
    let (admin, running, executor) = usual_pair().await;
    running.executor.dispatcher().pause("fail").unwrap();
    let cases = [
        (
            "ecko",
            json!({}),
            "job handler [ecko] not found. Here there is no job `ecko` (did you mean `echo`?)",
        ),
        ("<img>", json!({}), "job handler [＜img>] not found"),
        ("fail", json!({}), "paused"),
        (
            "echo",
            json!({ "glueType": null }),
            "glueType[null] is not valid.",
        ),
        (
            "echo",
            json!({ "broadcastIndex": 2, "broadcastTotal": 2 }),
            "no shard 2 of 2",
        ),
        ("echo", json!({ "logId": "one" }), "malformed"),
        (
            "echo",
            json!({ "executorParams": "x".repeat(300_000) }),
            "longer than the limit",
        ),
    ];
    for (handler, fields, reason) in cases {
        assert_says(
            executor.run(1, handler, fields).await.unwrap_err(),
            &[reason],
        );
    }
    let odd = json!({ "broadcastTotal": 0, "logDateTime": i64::MAX, "executorTimeout": i64::MAX });
    executor.run(1, "echo", odd).await.unwrap();
    assert_eq!(admin.result(1).await.message, "0/1 ");
}

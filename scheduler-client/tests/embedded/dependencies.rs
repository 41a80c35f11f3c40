use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, UNIX_EPOCH};

use executor_runtime::job::Cause;
use executor_runtime::{Job, JobContext, RunStatus};
use serde_json::{Value, json};

use crate::support::{Service, diamond, eventually};

fn states(execution: &Value) -> String {
    let steps = execution["steps"].as_array().unwrap().iter();
    let steps = steps.map(|step| format!("{}={}", step["job"], step["state"]).replace('"', ""));
    steps.collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn a_failure_skips_what_follows_and_a_rerun_after_a_restart_resumes_there() {
    let (dir, is_broken) = (
        tempfile::tempdir().unwrap(),
        Arc::new(AtomicBool::new(true)),
    );
    let jobs = diamond(|name| {
        let is_broken = Arc::clone(&is_broken);
        Job::new(name, move |ctx: JobContext| {
            let fails = (name, ctx.shard().index) == ("b", 1) && is_broken.load(SeqCst);
            if fails { Err("no disk") } else { Ok(()) }
        })
    });
    let service = Service::start(dir.path(), jobs.clone()).await;
    let past = r#"{"fire_time": "2026-01-01T00:00:00Z"}"#;
    assert_eq!(service.call("POST /jobs/a/trigger", past).await.0, 202);

    let failed = service.execution("d", "failed").await;
    assert_eq!(
        states(&failed),
        "a=succeeded b=failed c=succeeded d=skipped"
    );
    let skipped = &service.wait_for("d", RunStatus::Skipped, 2).await[0].message;
    assert!(
        skipped.contains("shard 1 of `b` failed") && skipped.ends_with("no disk"),
        "{skipped}"
    );

    service.0.stop().await.unwrap();
    is_broken.store(false, SeqCst);
    let service = Service::start(dir.path(), jobs).await;
    let rerun = format!("POST /executions/{}/rerun", failed["id"]);
    assert_eq!(service.call(&rerun, "").await.0, 202);
    assert_eq!(
        service.execution("a", "succeeded").await["id"],
        failed["id"]
    );
    assert_eq!(service.call(&rerun, "").await.0, 409);

    let runs = ["a", "b", "c", "d"].map(|job| service.runs(job));
    assert_eq!(runs.each_ref().map(Vec::len), [2, 3, 2, 4]);
    assert_eq!(runs[3][3].cause, Cause::Dependency);
    let new_year = UNIX_EPOCH + Duration::from_secs(1_767_225_600);
    assert!(runs.concat().iter().all(|run| run.fire_time == new_year));
}

#[tokio::test]
async fn a_dependent_waits_through_its_parent_s_retries() {
    let dir = tempfile::tempdir().unwrap();
    let flaky = Job::new("flaky", |ctx: JobContext| match ctx.attempt() {
        Some(1) => Err("not yet"),
        _ => Ok(()),
    });
    let flaky = flaky.retries(1).retry_backoff(Duration::from_millis(10));
    let service = Service::start(
        dir.path(),
        [flaky, Job::new("next", || ()).after(["flaky"])],
    )
    .await;
    service.0.trigger("flaky").await.unwrap();
    service.execution("next", "succeeded").await;
    assert_eq!(service.runs("next").len(), 1);
}

#[tokio::test]
async fn a_paused_job_is_skipped_with_its_descendants_until_it_is_run_again() {
    let dir = tempfile::tempdir().unwrap();
    let service = Service::start(dir.path(), diamond(|name| Job::new(name, || ()))).await;
    service.0.dispatcher().pause("c").unwrap();
    service.0.trigger("a").await.unwrap();
    let failed = service.execution("a", "failed").await;
    assert_eq!(
        failed["steps"][3]["cause"],
        "shard 1 of `c` was skipped: the job is paused"
    );

    service.0.dispatcher().resume("c").unwrap();
    service
        .0
        .dispatcher()
        .rerun(service.runs("c")[0].id)
        .await
        .unwrap();
    service.execution("a", "succeeded").await;
}

#[tokio::test]
async fn the_api_gives_the_graph_and_pages_through_executions() {
    let dir = tempfile::tempdir().unwrap();
    let job = |name| Job::new(name, || ());
    let gated = job("g").cron("0 0 0 29 2 ?").after(["a", "b"]);
    let jobs = [job("a"), job("b").after(["a"]), gated, job("alone")];
    let service = Service::start(dir.path(), jobs).await;
    let gate = json!({"missing": ["a", "b"], "fire_time": null, "deadline": null});
    let nodes = json!([
        {"job": "a", "after": [], "gate": null},
        {"job": "b", "after": ["a"], "gate": null},
        {"job": "g", "after": ["a", "b"], "gate": gate},
    ]);
    assert_eq!(service.call("GET /graph", "").await.1["items"], nodes);

    for origin in ["a", "b", "a"] {
        service.0.trigger(origin).await.unwrap();
        service.execution("b", "succeeded").await;
    }
    let (_, first) = service.call("GET /executions?limit=2", "").await;
    let cursor = first["next_cursor"].as_u64().unwrap();
    let (_, second) = service
        .call(&format!("GET /executions?cursor={cursor}"), "")
        .await;
    assert_eq!(states(&first["items"][1]), "b=succeeded");
    assert_eq!(states(&second["items"][0]), "a=succeeded b=succeeded");
    assert_eq!(second["next_cursor"], Value::Null);
    let by_id = format!("GET /executions/{}", second["items"][0]["id"]);
    assert_eq!(service.call(&by_id, "").await.1, second["items"][0]);
    for (request, status) in [("/1", 404), ("/x", 404), ("?job=z", 404), ("?limit=0", 400)] {
        assert_eq!(
            service
                .call(&format!("GET /executions{request}"), "")
                .await
                .0,
            status
        );
    }
}

#[tokio::test]
async fn old_executions_are_deleted() {
    let dir = tempfile::tempdir().unwrap();
    let job = |name| Job::new(name, || ()).overlap(executor_runtime::Overlap::Allow);
    let service = Service::start(dir.path(), [job("a"), job("b").after(["a"])]).await;
    for _ in 0..250 {
        service.0.trigger("a").await.unwrap();
    }
    service.wait_for("b", RunStatus::Succeeded, 250).await;
    eventually(async || {
        let (_, page) = service.call("GET /executions?limit=200", "").await;
        (page["next_cursor"].is_null()).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_dependency_made_over_the_api_holds_from_the_first_moment_after_a_restart() {
    let dir = tempfile::tempdir().unwrap();
    // These keep the engine loading while the trigger comes.
    let idle = (0..2_000).map(|number| Job::new(format!("idle-{number}"), || ()).cron("@yearly"));
    let jobs = Vec::from_iter(idle.chain([Job::new("first", || ())]));
    let service = Service::start(dir.path(), jobs.clone()).await;
    let then = r#"{"name": "then", "handler": "first", "after": ["first"]}"#;
    assert_eq!(service.call("POST /jobs", then).await.0, 201);
    service.0.stop().await.unwrap();

    let service = Service::start(dir.path(), jobs).await;
    service.0.trigger("first").await.unwrap();
    service.wait_for("then", RunStatus::Succeeded, 1).await;
}

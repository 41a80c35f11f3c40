//! Every route of an executor with the embedded backend, through an incident.

use std::sync::{Arc, Barrier};
use std::time::Duration;

use executor_runtime::alert::Kind;
use executor_runtime::pool::Outcome;
use executor_runtime::{Job, JobContext, RunStatus, interrupt, net};
use serde_json::{Value, json};

use crate::contract::Contract;
use crate::routes::assert_all_described;

const CONFIG: &str = r#"
scheduler.backend = "embedded"
pools.default.grace = "10ms"
pools.sized.auto_size = { min = 1, max = 8 }
tuning.allow_remote_code = true
jobs.report = { handler = "fine", after = ["import"] }
jobs.ledger = { handler = "fine", after = ["import"], cron = "0 0 0 1 1 ?" }
"#;

fn import(ctx: JobContext) -> anyhow::Result<()> {
    ctx.log("reading");
    ctx.progress(1, 2);
    anyhow::bail!("no disk")
}

#[tokio::test]
async fn every_route_is_described() {
    assert_all_described(&Contract::start("scheduler.backend = 'embedded'", []).await).await;
}

#[tokio::test]
async fn the_choices_are_the_code_s() {
    let contract = Contract::start("scheduler.backend = 'embedded'", []).await;
    let choices = |name: &str| &contract.document["components"]["schemas"][name]["enum"];
    assert_eq!(choices("AlertKind"), &json!(Kind::ALL));
    assert_eq!(choices("RunStatus"), &json!(RunStatus::ALL));
    assert_eq!(
        choices("TaskOutcome"),
        &json!(Outcome::ALL.map(Outcome::as_str))
    );
}

#[tokio::test]
async fn every_reply_is_as_described() {
    let receiver = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = net::parse_url(&format!("http://{}/", receiver.local_addr().unwrap())).unwrap();
    let accept_all = axum::Router::new().fallback(async || "ok");
    tokio::spawn(axum::serve(receiver, accept_all).into_future());
    let config = format!(
        "{CONFIG}[[alerts.channels]]\nkind = 'webhook'\nurl = '{url}'\nmin_severity = 'info'"
    );

    let gate = Arc::new(Barrier::new(2));
    let held = Arc::clone(&gate);
    let deaf = Job::new("deaf", move || {
        held.wait();
    });
    let jobs = [
        Job::new("import", import).shards(2),
        Job::new("fine", || "done"),
        deaf,
    ];
    let api = &mut Contract::start(&config, jobs).await;

    for path in [
        "/openapi.json",
        "/metrics",
        "/healthz",
        "/readyz",
        "/api/v1",
        "session",
        "backend",
        "handlers",
    ] {
        api.call(&format!("GET {path}"), 200).await;
    }
    api.call("GET cron?expr=@daily&zone=Asia/Tokyo", 200).await;
    api.call("GET schedule?every=1h", 200).await;
    failed_runs(api).await;
    stuck_tasks(api).await;
    gate.wait();
    tuning(api).await;
    alerts(api).await;
    // This backend has no details.
    assert_eq!(api.untried(), ["/components/schemas/BackendDetails"]);
}

async fn failed_runs(api: &mut Contract) {
    let trigger =
        r#"POST jobs/import/trigger {"params": {"day": 1}, "fire_time": "2020-01-01T00:00:00Z"}"#;
    let run = api.call(trigger, 202).await["items"][0]["id"].take();
    api.eventually("runs?job=report&status=skipped", "/items/0")
        .await;
    for path in ["", "/fire", "/log?wait=1s"] {
        api.call(&format!("GET runs/{run}{path}"), 200).await;
    }
    api.eventually("runs?limit=1", "/next_cursor").await;
    api.call(&format!("POST runs/{run}/cancel"), 409).await;
    api.call("GET runs/1", 404).await;
    api.call("GET runs?limit=0", 400).await;

    api.call("GET graph", 200).await;
    let execution = api.eventually("executions", "/items/0/steps/0/cause").await;
    assert!(execution.as_str().unwrap().contains("no disk"));
    let id = api.eventually("executions", "/items/0/id").await;
    api.call(&format!("GET executions/{id}"), 200).await;
    api.call(&format!("POST executions/{id}/rerun"), 202).await;
    api.eventually("runs?job=import&status=failed", "/items/3")
        .await;
    api.call(&format!("POST runs/{run}/rerun"), 202).await;
    api.eventually("jobs?limit=3", "/next_cursor").await;
    for request in [
        "GET jobs/import",
        "POST jobs/ledger/pause",
        "POST jobs/ledger/resume",
    ] {
        api.call(request, 200).await;
    }
}

async fn stuck_tasks(api: &mut Contract) {
    let pool = api.executor.pool("sized").unwrap();
    pool.execute(|| {
        interrupt::progress(1, 2);
        let _ = interrupt::sleep(Duration::from_secs(600));
    })
    .unwrap();
    api.eventually("pools/sized/tasks", "/items/0/progress")
        .await;
    let task = api.eventually("pools/sized/tasks", "/items/0/id").await;
    api.call(&format!("POST pools/sized/tasks/{task}/cancel"), 204)
        .await;

    let run = api.call("POST jobs/deaf/trigger", 202).await["items"][0]["id"].take();
    api.eventually("runs?job=deaf&status=running", "/items/0")
        .await;
    api.call(&format!("POST runs/{run}/cancel"), 200).await;
    api.eventually("overview", "/stuck_tasks/items/0").await;
    api.eventually("alerts?kind=stuck", "/items/0/tasks/0")
        .await;
    api.eventually(&format!("runs/{run}"), "/ended_at").await;
    api.call(&format!("POST runs/{run}/release"), 200).await;
    api.eventually("pools/default/history?window=1m", "/time/0")
        .await;
    api.call("GET pools", 200).await;
}

async fn tuning(api: &mut Contract) {
    for (subject, change) in [
        (
            "pools/default",
            r#"{"max_threads": 9, "thread_name": "x", "stack_size": 1000000, "ttl": "1h", "reason": "why"}"#,
        ),
        (
            "jobs/fine",
            r#"{"every": "1000d", "timeout": "1h", "exclude": ["2030-01-01"], "reset": ["shards"]}"#,
        ),
        (
            "alerts/rules",
            r#"{"backlog_depth": 5, "disable": ["missed"]}"#,
        ),
        ("alerts/rules/pools/default", r#"{"saturation": "off"}"#),
        ("alerts/rules/jobs/fine", r#"{"failures": "off"}"#),
    ] {
        let entry: Value =
            api.call(&format!("PATCH {subject} {change}"), 200).await["audit_id"].take();
        for path in [subject, "config", &format!("audit/{entry}")] {
            api.call(&format!("GET {path}"), 200).await;
        }
        api.call(&format!("POST audit/{entry}/revert?dry_run=true"), 200)
            .await;
        api.call(&format!("DELETE {subject}/overrides"), 200).await;
    }
    api.call(
        r#"POST jobs {"name": "new", "command": ["date"], "dry_run": true}"#,
        200,
    )
    .await;
    api.call(r#"POST jobs {"name": "new", "handler": "fine"}"#, 201)
        .await;
    api.call("DELETE jobs/new", 200).await;
    api.call("DELETE jobs/fine", 409).await;
    api.eventually("audit?limit=3", "/next_cursor").await;
}

async fn alerts(api: &mut Contract) {
    api.eventually("alerts/history?kind=change", "/items/0/changes/0")
        .await;
    api.call("POST alerts/test", 200).await;
    api.eventually("alerts/channels", "/items/0/last_attempt")
        .await;
    let silence =
        r#"POST silences {"ttl": "1h", "kind": "failure", "job": "import", "reason": "known"}"#;
    let id = api.call(silence, 201).await["id"].take();
    api.call("GET silences", 200).await;
    api.call(&format!("DELETE silences/{id}"), 204).await;
}

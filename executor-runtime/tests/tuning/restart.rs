use std::time::Duration;

use executor_runtime::alert::Kind;
use serde_json::json;

use crate::support::{Home, Service, assert_from, echo};

#[tokio::test]
async fn overrides_jobs_and_the_audit_trail_outlive_the_process() {
    let home = Home::new("");
    let service = home.start().await;
    let lasting = service
        .patch("pools/default", json!({"max_threads": 16, "ttl": "1h"}))
        .await
        .json(200);
    service
        .patch("alerts/rules/jobs/echo", json!({"skips": 9}))
        .await
        .json(200);
    service
        .create(json!({"name": "eu", "handler": "echo", "shards": 2}))
        .await
        .json(201);
    service
        .patch("pools/default", json!({"grace": "9s", "ttl": "300ms"}))
        .await
        .json(200);
    service.stop().await;
    tokio::time::sleep(Duration::from_millis(300)).await;

    let service = home.start().await;
    let settings = service.executor.pool("default").unwrap().settings();
    assert_eq!(
        (settings.max_threads, settings.grace),
        (16, Duration::from_secs(5))
    );
    assert_eq!(
        service.get("pools/default").await["origins"],
        lasting["origins"]
    );
    assert_eq!(service.get("alerts/rules/jobs/echo").await["skips"], 9);
    assert_eq!(service.get("jobs/eu").await["shards"], 2);
    let entry = service.last_entry().await;
    assert_eq!(
        (&entry["id"], &entry["action"]),
        (&json!(5), &json!("expire"))
    );
    assert_from(
        &service.revert(&lasting["audit_id"]).await.json(200),
        "max_threads",
        "64",
        "default",
    );
}

#[tokio::test]
async fn an_edit_that_comes_with_a_deploy_wins_too() {
    let home = Home::new("pools.default.max_threads = 8\npools.old = {}");
    let service = home.start().await;
    service
        .patch("pools/default", json!({"max_threads": 32}))
        .await
        .json(200);
    service
        .patch("pools/old", json!({"max_threads": 33}))
        .await
        .json(200);
    service.stop().await;
    home.write("pools.default.max_threads = 12");
    let service = home.start().await;
    assert_from(
        &service.get("pools/default").await,
        "max_threads",
        "12",
        "file",
    );
    service.alert(Kind::Change, "max_threads 32 → 12").await;
    service.alert(Kind::Change, "max_threads 33 → none").await;
}

#[tokio::test]
async fn what_a_deploy_invalidates_is_set_aside_and_returns_with_a_rollback() {
    let home = Home::new("pools.io = {}");
    let service = Service::start(home.builder().job(echo("old"))).await;
    service
        .create(json!({"name": "eu", "handler": "old"}))
        .await
        .json(201);
    service
        .patch("jobs/echo", json!({"pool": "io"}))
        .await
        .json(200);
    service
        .patch("jobs/echo", json!({"shards": 3}))
        .await
        .json(200);
    service.stop().await;

    home.write("");
    let service = home.start().await;
    service.alert(Kind::Config, "2 in all").await;
    let job = service.get("jobs/echo").await;
    assert_eq!(
        (&job["pool"], &job["shards"]),
        (&json!("default"), &json!(3))
    );
    assert!(
        job["overrides"][0]["set_aside"].to_string().contains("io"),
        "{job}"
    );
    service.api("GET", "jobs/eu", "").await.problem(404);
    service
        .api("DELETE", "jobs/echo/overrides", "")
        .await
        .json(200);
    service.stop().await;

    let service = Service::start(home.builder().job(echo("old"))).await;
    assert_eq!(service.get("jobs/eu").await["handler"], "old");
    assert_eq!(service.get("config").await["overrides"], json!([]));
}

#[tokio::test]
async fn nothing_is_stored_that_is_nested_too_deep_to_be_read_back() {
    let home = Home::new("");
    let service = home.start().await;
    let text = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let body = |depth| format!(r#"{{"params": {}}}"#, text(depth));
    service.api("PATCH", "jobs/echo", &body(64)).await.json(200);
    for depth in [65, 126] {
        service
            .api("PATCH", "jobs/echo", &body(depth))
            .await
            .problem(400);
    }
    service.stop().await;
    assert_eq!(
        home.start().await.get("jobs/echo").await["params"],
        text(64)
    );
}

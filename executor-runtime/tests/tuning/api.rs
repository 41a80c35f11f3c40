use std::time::Duration;

use executor_runtime::alert::Kind;
use executor_runtime::{Executor, Pool};
use serde_json::json;

use crate::support::{Home, Service, assert_from};

const POOL: &str = "pools/default";

#[tokio::test]
async fn each_value_says_where_it_came_from() {
    let home = Home::new("[pools.db]\nmax_threads = 9\ngrace = '1s'");
    let config = home.config(&[("EXECUTOR_POOLS__DB__GRACE", "2s")]);
    let pool = Pool::builder("db")
        .max_threads(5)
        .queue_capacity(7)
        .build()
        .unwrap();
    let service = Service::start(Executor::builder(&config).pool(pool)).await;
    let db = service
        .patch("pools/db", json!({"core_threads": 1}))
        .await
        .json(200);
    assert_from(&db, "keep_alive", "1m", "default");
    assert_from(&db, "queue_capacity", "7", "code");
    assert_from(&db, "max_threads", "9", "file");
    assert_from(&db, "grace", "2s", "environment");
    assert_from(&db, "core_threads", "1", "api");
    assert!(
        db["origins"]["max_threads"]["detail"]
            .as_str()
            .unwrap()
            .ends_with("executor.toml:5")
    );
}

#[tokio::test]
async fn a_change_is_audited_and_announced_once_and_a_dry_run_is_neither() {
    let home = Home::new("");
    let service = home.start().await;
    let changes = json!([{"key": "max_threads", "old": 64, "new": 32}]);
    let tried = service
        .patch("pools/default?dry_run=true", json!({"max_threads": 32}))
        .await
        .json(200);
    assert_eq!(
        (&tried["max_threads"], &tried["changes"]),
        (&json!(32), &changes)
    );
    assert_eq!(service.get(POOL).await["max_threads"], 64);
    assert_eq!(service.get("audit").await["items"], json!([]));

    service
        .patch(POOL, json!({"max_threads": 32, "reason": "INC-7"}))
        .await
        .json(200);
    let entry = service.last_entry().await;
    assert_eq!(
        (&entry["changes"], &entry["source"], &entry["reason"]),
        (&changes, &json!("api"), &json!("INC-7"))
    );
    let alert = service.alert(Kind::Change, "max_threads 64 → 32").await;
    assert_eq!(
        (alert.source.as_deref(), alert.pool.as_deref()),
        (Some("api"), Some("default"))
    );
    let alerts = service.executor.dispatcher().alerts().clone();
    service.stop().await;
    assert_eq!(alerts.history().len(), 1);
}

#[tokio::test]
async fn of_racing_changes_to_one_version_exactly_one_wins() {
    let home = Home::new("");
    let service = home.start().await;
    let reply = service.api("GET", POOL, "").await;
    let etag = reply.json(200)["etag"].as_str().unwrap().to_owned();
    assert!(reply.head.contains(&format!("etag: {etag}")));
    let mut racers = tokio::task::JoinSet::new();
    for size in 10..18 {
        let (client, header) = (*service, format!("If-Match: {etag}"));
        let body = json!({"max_threads": size}).to_string();
        racers.spawn(async move {
            client
                .send("PATCH /api/v1/pools/default", &[&header], &body)
                .await
                .status
        });
    }
    let mut statuses = racers.join_all().await;
    statuses.sort();
    assert_eq!(statuses, [200, 412, 412, 412, 412, 412, 412, 412]);
}

#[tokio::test]
async fn a_ttl_returns_to_the_override_beneath_and_a_reset_to_the_file() {
    let home = Home::new("pools.default.max_threads = 8");
    let service = home.start().await;
    service
        .patch(POOL, json!({"max_threads": 16}))
        .await
        .json(200);
    let raised = service
        .patch(POOL, json!({"max_threads": 99, "ttl": "50ms"}))
        .await
        .json(200);
    assert_eq!(raised["max_threads"], 99);
    assert!(raised["origins"]["max_threads"]["expires_at"].is_string());
    // Nothing asks the API meanwhile.
    service.alert(Kind::Change, "max_threads 99 → 16").await;
    assert_eq!(
        service
            .executor
            .pool("default")
            .unwrap()
            .settings()
            .max_threads,
        16
    );
    assert_eq!(service.last_entry().await["action"], "expire");

    let reset = service
        .patch(POOL, json!({"reset": ["max_threads"]}))
        .await
        .json(200);
    assert_from(&reset, "max_threads", "8", "file");
    for (field, value) in [
        ("ttl", json!("0s")),
        ("ttl", json!(30)),
        ("reset", json!("max_treads")),
    ] {
        assert_eq!(
            service
                .patch(POOL, json!({field: value}))
                .await
                .problem(400)["field"],
            field
        );
    }
}

#[tokio::test]
async fn bounds_limit_the_api_and_not_the_file() {
    let home = Home::new(
        "pools.default.max_threads = 200
        tuning.bounds.pools.'*' = { max_threads = { min = 4, max = 100 }, run_timeout.max = '1h', growth.locked = true }
        tuning.bounds.jobs.echo.shards.max = 4
        tuning.bounds.alerts.backlog_wait.max = '5m'",
    );
    let service = home.start().await;
    service
        .patch(POOL, json!({"run_timeout": "59m"}))
        .await
        .json(200);
    for (path, field, value) in [
        (POOL, "max_threads", json!(101)),
        (POOL, "run_timeout", json!("61m")),
        (POOL, "run_timeout", json!("none")),
        (POOL, "growth", json!("queue-first")),
        (POOL, "auto_size", json!({"min": 4, "max": 500})),
        ("jobs/echo", "shards", json!(5)),
        ("alerts/rules", "backlog_wait", json!("off")),
        ("alerts/rules/pools/default", "backlog_wait", json!("6m")),
    ] {
        let problem = service
            .patch(path, json!({field: value}))
            .await
            .problem(400);
        assert!(
            problem["field"] == field && problem["detail"].to_string().contains("tuning.bounds"),
            "{problem}"
        );
    }
    assert_eq!(service.get(POOL).await["max_threads"], 200);
}

#[test]
fn a_bound_that_would_limit_nothing_is_refused() {
    for (bound, message) in [
        ("max_treads.max = 1", "did you mean `max_threads`"),
        ("grace.max = 30", "without a unit"),
        ("max_threads = { min = 9, max = 1 }", "above"),
    ] {
        let error = executor_runtime::Config::from_toml(&format!("tuning.bounds.pools.db.{bound}"))
            .unwrap_err();
        assert!(error.message().contains(message), "{error}");
    }
}

#[tokio::test]
async fn a_revert_restores_value_and_origin_unless_the_key_has_moved_on() {
    let home = Home::new("pools.default.max_threads = 8");
    let service = home.start().await;
    let first = service
        .patch(POOL, json!({"max_threads": 16}))
        .await
        .json(200);
    let second = service
        .patch(POOL, json!({"max_threads": 32}))
        .await
        .json(200);
    service.patch(POOL, json!({"grace": "9s"})).await.json(200);
    service.revert(&first["audit_id"]).await.problem(409);
    assert_from(
        &service.revert(&second["audit_id"]).await.json(200),
        "max_threads",
        "16",
        "api",
    );
    let pool = service.revert(&first["audit_id"]).await.json(200);
    assert_from(&pool, "max_threads", "8", "file");
    assert_from(&pool, "grace", "9s", "api");
    service.revert(&json!(99)).await.problem(404);

    let page = service.get("audit?subject=pools.default&limit=3").await;
    let rest = service
        .get(&format!("audit?cursor={}", page["next_cursor"]))
        .await;
    assert_eq!(
        (&page["items"][0]["action"], &rest["items"][0]["id"]),
        (&json!("revert"), &json!(2))
    );
    assert_eq!(
        service.get("audit?subject=jobs.echo").await["items"],
        json!([])
    );
}

#[tokio::test]
async fn what_code_tunes_directly_is_shown_audited_and_kept() {
    let home = Home::new("");
    let service = home.start().await;
    service
        .patch(POOL, json!({"max_threads": 16}))
        .await
        .json(200);
    let pool = service.executor.pool("default").unwrap();
    pool.tune(|settings| settings.max_threads = 20).unwrap();
    service
        .alert(Kind::Change, "max_threads 16 → 20; it replaces an override")
        .await;
    assert_eq!(service.last_entry().await["source"], "code");
    let shown = service.patch(POOL, json!({"grace": "9s"})).await.json(200);
    assert_from(&shown, "max_threads", "20", "code");
    service
        .api("DELETE", "pools/default/overrides", "")
        .await
        .json(200);
    assert_eq!(pool.settings(), Default::default());
}

#[tokio::test]
async fn a_pools_own_alert_rules_lie_over_the_general_ones() {
    let home = Home::new("alerts.pools.default.hold = '7s'");
    let service = home.start().await;
    service
        .patch("alerts/rules/pools/default", json!({"backlog_wait": "3s"}))
        .await
        .json(200);
    service
        .patch(
            "alerts/rules",
            json!({"backlog_wait": "9s", "rejections": 5}),
        )
        .await
        .json(200);
    let own = service.get("alerts/rules/pools/default").await;
    assert_from(&own, "backlog_wait", "3s", "api");
    assert_from(&own, "hold", "7s", "file");
    assert_from(&own, "rejections", "5", "inherited");
    let rules = service.executor.dispatcher().alerts().rules();
    assert_eq!(
        rules.of(Some("default"), None).backlog_wait,
        Some(Duration::from_secs(3))
    );
    service
        .patch("alerts/rules", json!({"saturation": 7}))
        .await
        .problem(400);
    service
        .patch("alerts/rules/jobs/nobody", json!({}))
        .await
        .problem(404);
}

#[tokio::test]
async fn a_pool_is_never_judged_by_the_general_rules_while_its_own_are_edited() {
    let home = Home::new("alerts.pools.default.backlog_wait = '1h'");
    let service = home.start().await;
    let alerts = service.executor.dispatcher().alerts().clone();
    let watcher = std::thread::spawn(move || {
        loop {
            let own = alerts.rules().of(Some("default"), None).clone();
            assert_eq!(own.backlog_wait, Some(Duration::from_secs(3600)));
            if own.failures == Some(20) {
                return;
            }
        }
    });
    for failures in 2..=20 {
        let body = json!({"failures": failures});
        service
            .patch("alerts/rules/pools/default", body)
            .await
            .json(200);
    }
    watcher.join().unwrap();
}

#[tokio::test]
async fn the_etag_of_a_dry_run_makes_exactly_that_change() {
    let home = Home::new("");
    let service = home.start().await;
    let body = json!({"max_threads": 32});
    let tried = service
        .patch("pools/default?dry_run=true", body.clone())
        .await
        .json(200);
    let header = format!("If-Match: {}", tried["etag"].as_str().unwrap());
    for status in [200, 412] {
        let reply = service
            .send("PATCH /api/v1/pools/default", &[&header], &body.to_string())
            .await;
        assert_eq!(reply.status, status);
    }
}

#[tokio::test]
async fn a_ttl_that_would_not_undo_the_change_is_refused() {
    let home = Home::new("");
    let service = home.start().await;
    let reset = service
        .patch(POOL, json!({"reset": "grace", "ttl": "1h"}))
        .await;
    let created = service
        .create(json!({"name": "eu", "handler": "echo"}))
        .await
        .json(201);
    let path = format!("audit/{}/revert?ttl=1h", created["audit_id"]);
    for reply in [reset, service.api("POST", &path, "").await] {
        assert_eq!(reply.problem(400)["field"], "ttl");
    }
}

#[tokio::test]
async fn a_locked_setting_cannot_be_moved_through_another() {
    let home = Home::new("jobs.echo.cron = '@daily'\ntuning.bounds.jobs.echo.cron.locked = true");
    let service = home.start().await;
    let reply = service.patch("jobs/echo", json!({"every": "1s"})).await;
    assert_eq!(reply.problem(400)["field"], "cron");
}

#[tokio::test]
async fn the_rules_of_a_job_go_with_it() {
    let home = Home::new("");
    let service = home.start().await;
    let job = json!({"name": "eu", "handler": "echo"});
    service.create(job.clone()).await.json(201);
    let rules = "alerts/rules/jobs/eu";
    service
        .patch(rules, json!({"failures": "off"}))
        .await
        .json(200);
    service.api("DELETE", "jobs/eu", "").await;
    service.create(job).await.json(201);
    assert_from(&service.get(rules).await, "failures", "1", "inherited");
    assert_eq!(service.get("config").await["overrides"], json!([]));
}

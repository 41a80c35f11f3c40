use std::sync::mpsc;

use executor_runtime::{Job, JobContext, RunStatus};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::{Home, Service, assert_from, echo};

#[tokio::test]
async fn a_job_is_created_edited_run_removed_and_brought_back() {
    let home = Home::new("");
    let service = home.start().await;
    let job =
        json!({"name": "eu", "handler": "echo", "cron": "0 0 2 * * ?", "params": {"region": "eu"}});
    service
        .api("POST", "jobs?dry_run=true", &job.to_string())
        .await
        .json(200);
    service.api("GET", "jobs/eu", "").await.problem(404);
    service.create(job.clone()).await.json(201);
    service.create(job).await.problem(409);

    let edited = service
        .patch("jobs/eu", json!({"every": "1h"}))
        .await
        .json(200);
    assert_from(&edited, "cron", "null", "api");
    assert_eq!(
        service
            .patch("jobs/eu", json!({"every": null}))
            .await
            .json(200)["every"],
        Value::Null
    );
    let run = service.trigger("eu", "").await;
    service
        .until(&run, |run| run["message"] == r#"{"region":"eu"}"#)
        .await;

    let removed = service.api("DELETE", "jobs/eu", "").await.json(200);
    service
        .api("POST", "jobs/eu/trigger", "")
        .await
        .problem(404);
    assert_eq!(
        service.revert(&removed["audit_id"]).await.json(200)["handler"],
        "echo"
    );
    service.api("DELETE", "jobs/echo", "").await.problem(409);
}

#[tokio::test]
async fn a_bad_job_is_refused_by_its_field() {
    let home = Home::new("");
    let service = home.start().await;
    for (field, value) in [
        ("handler", json!("ecoh")),
        ("name", json!(" ")),
        ("cron", json!("0 0 25 * * ?")),
        ("pool", json!("nowhere")),
        ("shards", json!(0)),
        ("isolation", json!("process")),
        ("shrads", json!(2)),
    ] {
        let mut job = json!({"name": "new", "handler": "echo"});
        job[field] = value;
        assert_eq!(service.create(job).await.problem(400)["field"], field);
    }
    assert_eq!(service.get("jobs").await["total"], 1);
}

#[tokio::test]
async fn every_key_of_the_config_is_shown_and_can_be_sent_back_or_else_is_local() {
    let home = Home::new("jobs.echo = { cron = '0 0 2 * * ?', shards = 2, timeout = '1h' }");
    let service = home.start().await;
    let refusal = service
        .patch("jobs/echo", json!({"?": 1}))
        .await
        .problem(400);
    let keys = refusal["detail"]
        .as_str()
        .unwrap()
        .split('`')
        .skip(1)
        .step_by(2);
    let keys = keys.filter(|key| !["command", "cwd", "env", "http"].contains(key));
    let job = service.get("jobs/echo").await;
    let settings: Value = keys
        .map(|key| (key, job.get(key).expect(key).clone()))
        .collect();
    assert!(
        settings["zone"].is_string() && settings["shards"] == 2,
        "{settings}"
    );
    let same = service.patch("jobs/echo", settings).await.json(200);
    assert_eq!(
        (&same["changes"], &same["overrides"]),
        (&json!([]), &json!([]))
    );
}

#[cfg(unix)]
#[tokio::test]
async fn remote_code_needs_the_operators_consent_and_is_never_shown() {
    let local = "jobs.local = { command = ['echo', 'hunter2'], env.KEY = 'hunter2' }";
    let home = Home::new(local);
    let service = home.start().await;
    for (key, value) in [
        ("command", json!(["true"])),
        ("env", json!({"A": "b"})),
        ("cwd", json!("/")),
        ("http", json!({"url": "http://127.0.0.1/"})),
    ] {
        for refusal in [
            service.patch("jobs/local", json!({key: value})).await,
            service.create(json!({"name": "new", key: value})).await,
        ] {
            assert_eq!(refusal.problem(400)["field"], key);
        }
    }
    service
        .patch("jobs/local", json!({"shards": 2}))
        .await
        .json(200);

    home.write(&format!(
        "{local}\ntuning.allow_remote_code = true\njobs.echo.shards = 3"
    ));
    service.until("jobs/echo", |job| job["shards"] == 3).await;
    service
        .create(json!({"name": "new", "command": ["echo", "hunter2"]}))
        .await
        .json(201);
    service
        .until(&service.trigger("new", "").await, |run| {
            run["status"] == "succeeded"
        })
        .await;
    for path in [
        "jobs",
        "jobs/local",
        "jobs/new",
        "audit",
        "config",
        "alerts",
    ] {
        assert!(
            !service.get(path).await.to_string().contains("hunter2"),
            "{path}"
        );
    }
    home.write(local);
    service.until("jobs", |jobs| jobs["total"] == 2).await;
}

#[tokio::test]
async fn a_run_keeps_its_settings_and_a_job_its_history_across_an_edit() {
    let (open, gate) = mpsc::channel::<()>();
    let gate = Mutex::new(gate);
    let gated = move |ctx: JobContext| {
        let _ = gate.lock().recv();
        ctx.params().to_owned()
    };
    let home = Home::new("");
    let service = Service::start(home.builder().job(Job::new("gated", gated).params("old"))).await;
    let first = service.executor.trigger("gated").await.unwrap();
    service.api("POST", "jobs/gated/pause", "").await.json(200);
    service
        .patch("jobs/gated", json!({"params": "new"}))
        .await
        .json(200);
    let second = service.executor.trigger("gated").await.unwrap();
    assert_eq!(second.wait().await[0].status, RunStatus::Skipped);
    drop(open);
    assert_eq!(first.wait().await[0].message, "old");
    let job = service.get("jobs/gated").await;
    assert_eq!(
        (&job["paused"], &job["recent"]),
        (&json!(true), &json!(["succeeded", "skipped"]))
    );
}

#[tokio::test]
async fn the_list_pages_and_filters() {
    let home = Home::new("");
    let jobs = (0..25).map(|number| echo(&format!("Tenant-{number:02}")));
    let service = Service::start(jobs.fold(home.builder(), |builder, job| builder.job(job))).await;
    let (mut names, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(from) = cursor {
        let page = service
            .get(&format!("jobs?search=tenant&limit=10&cursor={from}"))
            .await;
        assert_eq!(page["total"], 25);
        names.extend(
            page["items"]
                .as_array()
                .unwrap()
                .iter()
                .map(|job| job["name"].to_string()),
        );
        cursor = page["next_cursor"].as_str().map(str::to_owned);
    }
    assert!(
        names.len() == 25 && names.is_sorted_by(|a, b| a < b),
        "{names:?}"
    );

    service
        .executor
        .trigger("Tenant-07")
        .await
        .unwrap()
        .wait()
        .await;
    service
        .api("POST", "jobs/Tenant-08/pause", "")
        .await
        .json(200);
    for (query, name) in [
        ("status=failed,succeeded", "Tenant-07"),
        ("paused=true", "Tenant-08"),
        ("handler=echo", "echo"),
    ] {
        let page = service.get(&format!("jobs?{query}")).await;
        assert_eq!(
            (&page["total"], &page["items"][0]["name"]),
            (&json!(1), &json!(name))
        );
    }
    service
        .api("GET", "jobs?status=fine", "")
        .await
        .problem(400);
}

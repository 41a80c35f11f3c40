use std::sync::{Arc, Barrier};
use std::time::Duration;

use executor_runtime::Job;
use serde_json::json;

use crate::support::{builder, eventually, start, started};

#[tokio::test]
async fn a_trigger_takes_text_json_or_no_body() {
    let (_executor, client) = start("jobs.echo.overlap = 'allow'").await;
    for (body, params) in [
        ("", "usual"),
        (" {} ", "usual"),
        (r#"{"params": null}"#, "usual"),
        (r#"{"params": ""}"#, ""),
        (r#"{"params": "日本"}"#, "日本"),
        (r#"{"params": {"n": [1, null]}}"#, r#"{"n":[1,null]}"#),
    ] {
        let run = client
            .until(&client.trigger("echo", body).await, |run| {
                run["status"] == "succeeded"
            })
            .await;
        assert_eq!(run["message"], params);
        assert_eq!(
            (&run["job"], &run["shard_index"], &run["shard_total"]),
            (&json!("echo"), &json!(0), &json!(2))
        );
        assert!(
            run["ended_at"]
                .as_str()
                .unwrap()
                .parse::<jiff::Timestamp>()
                .is_ok()
        );
    }
}

#[tokio::test]
async fn a_list_shortens_long_parameters_and_the_run_itself_has_them_whole() {
    let (_executor, client) = start("").await;
    let params = "日".repeat(10_000);
    let run = client
        .trigger("echo", &json!({ "params": params }).to_string())
        .await;
    assert_eq!(client.get(&run).await["params"], params);
    assert!(
        client.get("runs").await["items"][0]["params"]
            .as_str()
            .unwrap()
            .ends_with("日…")
    );
}

#[tokio::test]
async fn jobs_show_their_settings_and_can_be_paused() {
    let (executor, client) = start("jobs.echo = { every = '90s', timeout = '1h' }").await;
    let echo = &client.get("jobs").await["items"][0];
    assert_eq!(
        (&echo["name"], &echo["every"], &echo["timeout"]),
        (&json!("echo"), &json!("1m 30s"), &json!("1h"))
    );
    for (command, paused) in [("pause", true), ("pause", true), ("resume", false)] {
        assert_eq!(
            client
                .api("POST", &format!("jobs/echo/{command}"), "")
                .await
                .json(200)["paused"],
            paused
        );
        assert_eq!(executor.dispatcher().job("echo").unwrap().paused, paused);
    }
}

#[tokio::test]
async fn any_name_can_be_reached_by_escaping_it() {
    let (_executor, client) = start("jobs.'每日 a/b'.handler = 'echo'").await;
    assert_eq!(
        client.get("jobs/%E6%AF%8F%E6%97%A5%20a%2Fb").await["name"],
        "每日 a/b"
    );
}

#[tokio::test]
async fn runs_page_newest_first_and_logs_oldest_first() {
    let (executor, client) = start("jobs.echo.shards = 5\njobs.other.handler = 'echo'").await;
    let runs = executor.trigger("echo").await.unwrap().wait().await;
    executor.trigger("other").await.unwrap().wait().await;

    let (mut ids, mut cursor) = (Vec::new(), String::new());
    while cursor != "null" {
        let page = client
            .get(&format!("runs?job=echo&limit=2&cursor={cursor}"))
            .await;
        ids.extend(
            page["items"]
                .as_array()
                .unwrap()
                .iter()
                .map(|run| run["id"].as_u64().unwrap()),
        );
        cursor = page["next_cursor"].to_string();
    }
    assert_eq!(ids, runs.iter().rev().map(|run| run.id).collect::<Vec<_>>());
    assert_eq!(client.get("runs?status=failed").await["items"], json!([]));

    let whole = client.get(&format!("runs/{}/log", ids[0])).await;
    assert!(
        whole["items"]
            .as_array()
            .unwrap()
            .iter()
            .any(|line| line["text"] == "line 2")
    );
    assert_eq!(whole["ended"], true);
    let part = client
        .get(&format!("runs/{}/log?cursor=1&limit=1", ids[0]))
        .await;
    assert_eq!(
        part,
        json!({"items": [whole["items"][1]], "next_cursor": 2, "ended": false})
    );
}

#[tokio::test]
async fn a_run_can_be_cancelled_once() {
    let (_executor, client) = start("").await;
    let run = client.trigger("wait", "").await;
    client
        .until(&run, |run| {
            run["progress"] == json!({"done": 1, "total": 4})
        })
        .await;
    client
        .api("POST", &format!("{run}/release"), "")
        .await
        .problem(409);
    client
        .api("POST", &format!("{run}/cancel"), "")
        .await
        .json(200);
    client.until(&run, |run| run["status"] == "cancelled").await;
    client
        .api("POST", &format!("{run}/cancel"), "")
        .await
        .problem(409);
}

/// A job that ignores interrupts, until the test meets it at the barrier.
fn stubborn() -> (Job, Arc<Barrier>) {
    let gate = Arc::new(Barrier::new(2));
    let theirs = Arc::clone(&gate);
    (Job::new("stubborn", move || _ = theirs.wait()), gate)
}

#[tokio::test]
async fn a_blocked_shard_fails_the_health_check_until_it_is_released() {
    let (job, gate) = stubborn();
    let builder = builder("jobs.stubborn.timeout = '200ms'\npools.default.grace = '1ms'");
    let (_executor, client) = started(builder.job(job).blocked_shard_limit(Duration::ZERO)).await;
    let run = client.trigger("stubborn", "").await;
    client
        .until(&run, |run| {
            run["status"] == "timed_out" && run["abandoned"] == true
        })
        .await;

    let task = &client.get("pools/default/tasks").await["items"][0];
    assert_eq!(
        (&task["abandoned"], &task["interrupted"]),
        (&json!(true), &json!("timed_out"))
    );
    assert!(
        client.send("GET /healthz", &[], "").await.problem(503)["detail"]
            .to_string()
            .contains("stubborn")
    );
    client
        .api("POST", &format!("{run}/release"), "")
        .await
        .json(200);
    assert_eq!(client.status("GET /healthz", &[]).await, 200);
    gate.wait();
}

#[tokio::test]
async fn a_drain_turns_unready_keeps_answering_and_then_closes_the_port() {
    let (job, gate) = stubborn();
    let (executor, client) = started(builder("drain = '10m'").job(job)).await;
    client
        .until(&client.trigger("stubborn", "").await, |run| {
            run["status"] == "running"
        })
        .await;
    let watch = async {
        eventually(async || (client.status("GET /readyz", &[]).await == 503).then_some(())).await;
        assert_eq!(client.status("GET /healthz", &[]).await, 200);
        client
            .api("POST", "jobs/echo/trigger", "")
            .await
            .problem(503);
        gate.wait();
    };
    tokio::join!(executor.stop(), watch).0.unwrap();
    std::net::TcpListener::bind(client.0).expect("the port is free once `stop` has returned");
}

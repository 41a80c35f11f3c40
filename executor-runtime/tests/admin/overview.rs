use executor_runtime::Job;
use serde_json::json;

use crate::support::{builder, start, started};

#[tokio::test]
async fn the_session_says_whether_the_token_may_write() {
    let (_executor, client) =
        start("app = 'billing'\nadmin = { token = 'w', read_token = 'r' }").await;
    for (token, can_write) in [("w", true), ("r", false)] {
        let header = format!("Authorization: Bearer {token}");
        let session = client
            .send("GET /api/v1/session", &[&header], "")
            .await
            .json(200);
        assert_eq!(
            (&session["app"], &session["can_write"]),
            (&json!("billing"), &json!(can_write))
        );
    }
    assert_eq!(client.status("GET /api/v1/session", &[]).await, 401);

    let (_executor, client) = start("").await;
    assert_eq!(client.get("session").await["can_write"], true);
    assert_eq!(
        client.get("handlers").await["items"],
        json!([{"name": "echo"}, {"name": "wait"}])
    );
}

#[tokio::test]
async fn the_overview_has_what_is_wrong_and_counts_the_rest() {
    let mut builder = builder("alerts = { stuck_after = '50ms', stuck_unknown = '50ms' }");
    for number in 0..25 {
        builder = builder.job(Job::new(format!("bad-{number}"), || {
            anyhow::Result::<()>::Err(anyhow::anyhow!("no"))
        }));
    }
    let (_executor, client) = started(builder).await;
    let calm = client.get("overview").await;
    assert_eq!(
        (&calm["jobs"], &calm["alerts"]["total"], &calm["ready"]),
        (&json!(27), &json!(0), &json!(true))
    );

    for number in 0..25 {
        client.trigger(&format!("bad-{number}"), "").await;
    }
    client.trigger("wait", "").await;
    let overview = client
        .until("overview", |it| {
            it["failing_jobs"]["total"] == 25 && it["stuck_tasks"]["total"] == 1
        })
        .await;
    assert_eq!(
        overview["failing_jobs"]["items"].as_array().unwrap().len(),
        20
    );
    for (filter, total) in [
        ("failing=true", 25),
        ("failing=false", 2),
        ("dependent=true", 0),
    ] {
        assert_eq!(client.get(&format!("jobs?{filter}")).await["total"], total);
    }
    assert_eq!(client.get("jobs/bad-0").await["failing"], true);
    let stuck = &overview["stuck_tasks"]["items"][0];
    assert_eq!(
        (&stuck["pool"], &stuck["job"]),
        (&json!("default"), &json!("wait"))
    );
    assert_eq!(
        client.get("pools/default/tasks").await["items"][0]["stuck"],
        true
    );
}

#[tokio::test]
async fn a_pool_has_a_history_that_nobody_asked_for() {
    let (_executor, client) = start("").await;
    client.trigger("echo", "").await;
    client.trigger("wait", "").await;
    let history = client
        .until("pools/default/history", |it| {
            it["active"].as_array().unwrap().contains(&json!(1)) && it["outcomes"] != json!([])
        })
        .await;
    assert_eq!(history["outcomes"][0]["outcome"], "succeeded");
    assert_eq!(
        history["time"].as_array().unwrap().len(),
        history["run_seconds"]["p99"].as_array().unwrap().len()
    );
    assert_eq!(
        client.get("pools/default/history?window=1h").await["step_seconds"],
        12.0
    );
    let refused = client
        .api("GET", "pools/default/history?window=2h", "")
        .await;
    assert_eq!(refused.problem(400)["field"], "window");
}

#[tokio::test]
async fn a_fire_has_every_attempt_of_every_shard() {
    let bad = Job::new("bad", || anyhow::Result::<()>::Err(anyhow::anyhow!("no")));
    let (_executor, client) = started(builder("").job(bad.shards(2))).await;
    let run = client.trigger("bad", "").await;
    client
        .until("jobs/bad", |job| job["runs"]["failed"] == 2)
        .await;
    let again = client
        .api("POST", &format!("{run}/rerun"), "")
        .await
        .json(202);
    for run in [run, format!("runs/{}", again["items"][1]["id"])] {
        let fire = client.get(&format!("{run}/fire")).await;
        let shards: Vec<_> = (fire["items"].as_array().unwrap().iter())
            .map(|run| run["shard_index"].as_u64().unwrap())
            .collect();
        assert_eq!(shards, [0, 0, 1, 1]);
    }
    client.api("GET", "runs/1/fire", "").await.problem(404);
}

use executor_runtime::alert::{Condition, Kind};
use executor_runtime::{Config, Executor};
use serde_json::{Value, json};

use crate::support::{start, started};

fn column<'a>(list: &'a Value, field: &str) -> Vec<&'a Value> {
    let items = list["items"].as_array().unwrap();
    items.iter().map(|item| &item[field]).collect()
}

#[tokio::test]
async fn a_backlog_is_listed_and_counted_while_it_lasts_and_the_pool_says_what_would_help() {
    let (executor, client) = start(
        "alerts = { backlog_wait = '200ms', resolve_after = '200ms', instance = 'web-1' }
         pools.default.max_threads = 1",
    )
    .await;
    assert_eq!(client.get("alerts").await["items"], json!([]));
    assert_eq!(
        client.get("pools/default").await["sizing"]["verdict"],
        "enough"
    );
    let run = client.trigger("wait", "").await;
    executor.trigger("echo").await.unwrap();

    let list = client
        .until("alerts", |list| list["items"] != json!([]))
        .await;
    let alert = &list["items"][0];
    let told = ["kind", "state", "instance", "pool"].map(|field| &alert[field]);
    assert_eq!(told, ["backlog", "firing", "web-1", "default"]);
    assert_eq!(alert["tasks"][1]["job"], "wait");
    let metrics = executor.metrics().render().await;
    for line in [
        "executor_alerts_firing{kind=\"backlog\"} 1",
        "executor_alerts_fired_total{kind=\"stuck\"} 0",
        "executor_alerts_silences 0",
    ] {
        assert!(metrics.lines().any(|found| found == line), "{metrics}");
    }
    if cfg!(target_os = "linux") {
        let pool = client.until("pools/default", |pool| {
            pool["sizing"]["verdict"] == "more_threads"
        });
        assert_eq!(pool.await["sizing"]["suggested_threads"], 2);
    }

    client
        .api("POST", &format!("{run}/cancel"), "")
        .await
        .json(200);
    client
        .until("alerts", |list| column(list, "state") == ["resolved"])
        .await;
    assert_eq!(
        column(&client.get("alerts/history").await, "state"),
        ["resolved", "firing"]
    );
}

#[tokio::test]
async fn filters_narrow_the_list_and_a_wrong_one_is_refused() {
    let (executor, client) = start("").await;
    let alerts = executor.dispatcher().alerts();
    alerts.raise(Condition::from(Kind::Config).pool("default"));
    alerts.raise(Condition::from(Kind::Store).job("echo"));
    alerts.event(Kind::Change.into());
    for (query, kinds) in [
        ("", &["store", "config", "change"][..]),
        ("state=firing", &["store", "config"]),
        ("kind=change", &["change"]),
        ("pool=default", &["config"]),
        ("job=echo", &["store"]),
        ("limit=1", &["store"]),
    ] {
        assert_eq!(
            column(&client.get(&format!("alerts?{query}")).await, "kind"),
            kinds,
            "{query}"
        );
    }
    for query in ["kind=nope", "limit=0", "sate=firing"] {
        client
            .api("GET", &format!("alerts?{query}"), "")
            .await
            .problem(400);
    }
}

#[tokio::test]
async fn a_bad_silence_is_refused_with_its_field() {
    let (_executor, client) = start("").await;
    for (body, field) in [
        (json!({}), "ttl"),
        (json!({"ttl": "0s"}), "ttl"),
        (json!({"ttl": "91d"}), "ttl"),
        (json!({"ttl": "1h", "pool": "defualt"}), "pool"),
        (json!({"ttl": "1h", "job": "ehco"}), "job"),
        (json!({"ttl": "1h", "reason": "x".repeat(1_001)}), "reason"),
    ] {
        let reply = client.api("POST", "silences", &body.to_string()).await;
        assert_eq!(reply.problem(400)["field"], field);
    }
    assert_eq!(client.get("silences").await["items"], json!([]));
    client.api("DELETE", "silences/1", "").await.problem(404);
}

#[tokio::test]
async fn a_silence_survives_a_restart_until_it_expires_or_is_ended() {
    let directory = tempfile::tempdir().unwrap();
    let mut config = Config::from_toml("admin.listen = '127.0.0.1:0'").unwrap();
    config.data_dir = directory.path().into();
    let (executor, client) = started(Executor::builder(&config)).await;
    let post = async |body| client.api("POST", "silences", body).await.json(201);
    let silence = post(r#"{"kind": "store", "ttl": "2h", "reason": "new disk"}"#).await;
    post(r#"{"ttl": "1s"}"#).await;
    let ended = format!("silences/{}", post(r#"{"ttl": "1h"}"#).await["id"]);
    assert_eq!(client.api("DELETE", &ended, "").await.status, 204);
    executor.stop().await.unwrap();

    let (executor, client) = started(Executor::builder(&config)).await;
    client
        .until("silences", |list| list["items"] == json!([silence]))
        .await;
    executor.dispatcher().alerts().raise(Kind::Store.into());
    assert_eq!(column(&client.get("alerts").await, "silenced"), [true]);
    client
        .api("DELETE", &format!("silences/{}", silence["id"]), "")
        .await;
    client
        .until("alerts/history", |list| {
            column(list, "silenced") == [false, true]
        })
        .await;
}

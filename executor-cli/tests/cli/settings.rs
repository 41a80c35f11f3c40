use std::fs;

use serde_json::json;

use crate::support::{GATED, Served, eventually};

const DB: &str = "[pools.db]\ncore_threads = 2\nmax_threads = 8\n";

#[test]
fn a_change_is_previewed_made_audited_and_reverted() {
    let served = Served::new(DB);
    let max = || served.json(&["pools", "db"])["max_threads"].clone();
    let change = [
        "tune",
        "db",
        "max-threads=32",
        "--ttl",
        "2h",
        "-m",
        "INC 417 & more",
    ];
    served
        .ok(&[&change[..], &["--dry-run"]].concat())
        .shows(&["max_threads", "8", "32"])
        .shows(&["dry run"]);
    assert_eq!(max(), 8);

    let id = served.json(&change)["audit_id"].to_string();
    assert_eq!(max(), 32);
    served.ok(&["pools"]).shows(&["db", "0/32"]);
    served
        .ok(&["pools", "db"])
        .shows(&["Advice", "No task is waiting"]);
    served
        .ok(&["tune", "db"])
        .shows(&["max_threads", "api (INC 417 & more) until", "32"]);
    served
        .ok(&["config"])
        .shows(&["pools.db", "max_threads=32"]);
    served.ok(&["audit", "--subject", "db"]).shows(&[
        &id,
        "pools.db",
        "INC 417",
        "max_threads 8 -> 32",
    ]);
    served
        .ok(&["audit", &id])
        .shows(&["max_threads", "8", "32"]);

    served
        .ok(&["revert", &id])
        .shows(&["max_threads", "32", "8"])
        .shows(&["executor revert"]);
    assert_eq!(max(), 8);
}

#[test]
fn overrides_are_dropped_by_key_or_all_at_once() {
    let served = Served::new(DB);
    served.ok(&[
        "tune",
        "pools.db",
        "max_threads=9",
        "grace=1m",
        "rejection=wait 5s",
    ]);
    let pool = served.json(&["tune", "db", "--reset", "max_threads,grace"]);
    assert_eq!(
        json!([pool["max_threads"], pool["grace"], pool["rejection"]]),
        json!([8, "5s", "wait 5s"])
    );
    assert_eq!(
        served.json(&["tune", "db", "--reset-all"])["overrides"],
        json!([])
    );
}

#[test]
fn jobs_and_alert_rules_take_lists_and_null() {
    let served = Served::new(&format!("{DB}{GATED}timeout = '1h'"));
    let settings = [
        "shards=2",
        "shard_params=eu,us",
        "timeout=null",
        "params={\"b\": 1}",
        "cron=0 0 1,2 1 1 ?",
    ];
    let job = served.json(&[&["tune", "jobs.gated"], &settings[..]].concat());
    assert_eq!(
        json!([
            job["shard_params"],
            job["timeout"],
            job["params"],
            job["cron"]
        ]),
        json!([["eu", "us"], null, "{\"b\": 1}", "0 0 1,2 1 1 ?"])
    );
    for subject in ["alerts", "alerts.pools.db", "alerts.jobs.gated"] {
        let rules = served.json(&["tune", subject, "disable=stuck,missed"]);
        assert_eq!(rules["disable"], json!(["stuck", "missed"]));
        assert_eq!(served.first(&["audit"])["subject"], subject);
        served.ok(&["tune", subject, "--reset-all"]);
    }
}

#[test]
fn a_bad_change_says_what_to_write_and_changes_nothing() {
    let served = Served::new(&format!("{DB}{GATED}"));
    for (arguments, code, message) in [
        (&["db", "max_treads=1"][..], 1, "did you mean `max_threads`"),
        (&["db", "max_threads=1"], 1, "core_threads"),
        (&["gated", "shards=2"], 1, "jobs.NAME"),
        (
            &["db", "max_threads=9", "--if-match", "stale"],
            1,
            "changed",
        ),
        (&["db", "max_threads"], 2, "KEY=VALUE"),
        (&["max_threads=9"], 2, "name what to tune"),
        (&["db", "max_threads=9", "max_threads=10"], 2, "twice"),
        (&["db", "max_threads=9", "--ttl", ""], 2, "empty"),
        (&["db", "--ttl", "1h"], 2, "nothing to change"),
    ] {
        served
            .call(&[&["tune"], arguments].concat())
            .with(code)
            .complains(message);
    }
    served.ok(&["audit"]).shows(&["Nothing has been changed"]);
}

#[test]
fn config_shows_a_file_that_was_refused() {
    let served = Served::new(DB);
    fs::write(served.path("jobs.toml"), "[pools.db]\nmax_treads = 1").unwrap();
    eventually(|| {
        served
            .ok(&["config"])
            .out
            .contains("jobs.toml:2: pools.db.max_treads")
            .then_some(())
    });
}

#[test]
fn a_pool_s_past_is_listed() {
    let served = Served::new(DB);
    eventually(|| {
        served
            .ok(&["pools", "db", "--history", "1m"])
            .out
            .contains("0/8")
            .then_some(())
    });
}

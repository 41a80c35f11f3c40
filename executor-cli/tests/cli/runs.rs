use std::fs;

use rustix::process::Signal;
use serde_json::json;

use crate::support::{GATED, Served, eventually, finish};

/// Its second shard fails until there is a file called `gate`.
const HALF: &str = r#"
[jobs.half]
shards = 2
command = ["sh", "-c", "[ $EXECUTOR_SHARD_INDEX = 0 -o -e gate ] || { echo no disk >&2; exit 9; }"]
"#;

#[test]
fn trigger_passes_parameters_and_a_fire_time() {
    let served = Served::new(
        r#"jobs.say.command = ["sh", "-c", "echo \"$EXECUTOR_PARAMS at $EXECUTOR_FIRE_TIME\""]"#,
    );
    served
        .ok(&[
            "trigger",
            "say",
            "--wait",
            "-p",
            "--day=\"1\"",
            "--fire-time",
            "2020-02-03 04:05",
        ])
        .shows(&["say", "0/1", "succeeded"]);
    served
        .ok(&["logs", "say"])
        .shows(&["INFO", "--day=\"1\" at 2020-02-03T04:05:00Z"]);

    fs::write(served.path("params"), "{\"day\": 2}").unwrap();
    let mut piped = served.command(&["trigger", "say", "--wait", "--params-file", "-"]);
    finish(piped.stdin(fs::File::open(served.path("params")).unwrap())).with(0);
    served.ok(&["logs", "say"]).shows(&["{\"day\": 2}"]);
    served
        .call(&["trigger", "sai"])
        .with(1)
        .complains("did you mean `say`");
}

#[test]
fn a_failed_shard_fails_the_wait_and_can_be_rerun() {
    let served = Served::new(HALF);
    (served.call(&["trigger", "half", "--wait"]).with(1))
        .shows(&["0/2", "succeeded"])
        .shows(&["1/2", "failed", "no disk"])
        .shows(&["executor logs"]);
    let run = served.first(&["runs", "--status", "failed"])["id"].to_string();
    served
        .ok(&["inspect", &run])
        .shows(&["Status", "failed"])
        .shows(&["0/2", "succeeded"]);

    served.open_gate();
    let rerun = served.json(&["rerun", &run, "--wait"]);
    assert_eq!(rerun["items"].as_array().unwrap().len(), 1);
    assert_eq!(rerun["items"][0]["status"], "succeeded");
    served.call(&["rerun", &run]).with(1);
}

#[test]
fn the_wait_follows_retries() {
    let served = Served::new(
        r#"jobs.flaky = { shards = 3, retries = 2, retry_backoff = "10ms", command = ["sh", "-c", "[ $EXECUTOR_ATTEMPT -gt $EXECUTOR_SHARD_INDEX ]"] }"#,
    );
    let runs = served.json(&["trigger", "flaky", "--wait"]);
    let attempts = Vec::from_iter(
        runs["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|run| &run["attempt"]),
    );
    assert_eq!(attempts, [1, 2, 3]);
}

#[test]
fn each_way_to_end_has_its_exit_code() {
    let served = Served::new(&format!(
        "{GATED}[jobs.slow]\ntimeout = '50ms'\ncommand = ['sleep', '60']"
    ));
    served.call(&["trigger", "slow", "--wait"]).with(4);

    let mut waiting = served.start(&["trigger", "gated", "--wait"]);
    let run = served.first(&["runs", "gated", "--status", "running"])["id"].to_string();
    served
        .call(&["trigger", "gated", "--wait"])
        .with(6)
        .shows(&["skipped"]);
    // The run that is gone does not keep the other from being cancelled.
    served
        .call(&["cancel", "1", &run])
        .with(1)
        .shows(&["Run", &run]);
    waiting.end().with(5).shows(&["cancelled"]);

    let gave_up = served.call(&["trigger", "gated", "--wait", "--timeout", "50ms"]);
    gave_up.with(124).complains("the runs go on");
    served.first(&["runs", "gated", "--status", "running"]);
}

#[test]
fn the_wait_outlasts_a_crash() {
    let mut served = Served::new(GATED);
    let mut waiting = served.start(&["trigger", "gated", "--wait", "--json"]);
    served.first(&["runs", "--status", "running"]);
    served.process.signal(Signal::KILL);
    served.process.end();
    waiting.await_text("err", "trying again");
    served.open_gate();
    served.restart();
    assert_eq!(
        waiting.end().with(0).json_lines()[0]["items"][0]["cause"],
        "rerun"
    );
}

#[test]
fn logs_follow_the_run_that_is_running_to_its_end() {
    let served = Served::new(GATED);
    served
        .call(&["logs", "gated"])
        .with(1)
        .complains("executor trigger gated");
    let run = served.trigger("gated");
    served.first(&["runs", "--status", "running"]);
    served.trigger("gated");

    let mut following = served.start(&["logs", "gated", "--follow"]);
    following.await_text("out", "waiting");
    served.ok(&["logs", &run]).shows(&["waiting"]);
    served.open_gate();
    let followed = following.end().with(0).shows(&["through"]);
    assert_eq!(followed.out, served.ok(&["logs", &run]).out);
}

#[test]
fn a_long_log_is_printed_whole_or_by_its_tail() {
    let served = Served::new("jobs.count.command = ['seq', '3000']");
    served.ok(&["trigger", "count", "--wait"]);
    let lines = served.ok(&["logs", "count", "--json"]).json_lines();
    let numbers = lines
        .iter()
        .filter_map(|line| line["text"].as_str()?.parse::<u32>().ok());
    assert!(numbers.eq(1..=3_000));
    let tail = served
        .ok(&["logs", "count", "--tail", "2", "--json"])
        .json_lines();
    assert_eq!(tail, lines[lines.len() - 2..]);
}

#[test]
fn runs_are_filtered_and_read_across_pages() {
    let served = Served::new(&format!(
        "pools.default.max_threads = 1\n{GATED}shards = 1200"
    ));
    served.trigger("gated");
    let count = |arguments: &[&str]| {
        served.json(&[&["runs"], arguments].concat())["items"]
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!(count(&[]), 30);
    assert_eq!(count(&["-n", "1100"]), 1_100);
    assert_eq!(count(&["gated", "-n", "5000", "--since", "1h"]), 1_200);
    assert_eq!(count(&["--until", "1h"]), 0);
    served
        .call(&["runs", "gatde"])
        .with(1)
        .complains("did you mean `gated`");
}

#[test]
fn jobs_are_listed_filtered_and_paused() {
    let served = Served::new(&format!("{HALF}cron = '0 0 0 1 1 ? 2099'\n{GATED}"));
    served.call(&["trigger", "half", "--wait"]).with(1);
    served
        .ok(&["jobs"])
        .shows(&["half", "0 0 0 1 1 ? 2099", "2099-01-01 00:00:00", "F"]);
    served
        .ok(&["jobs", "half"])
        .shows(&["shards", "file (", "jobs.toml:3", "2"]);

    served.ok(&["pause", "half"]).shows(&["half is paused"]);
    let names = |arguments: &[&str]| {
        let jobs = served.json(&[&["jobs"], arguments].concat());
        json!(Vec::from_iter(
            jobs["items"]
                .as_array()
                .unwrap()
                .iter()
                .map(|job| &job["name"])
        ))
    };
    assert_eq!(names(&["--paused"]), json!(["half"]));
    eventually(|| (names(&["--failing"]) == json!(["half"])).then_some(()));
    assert_eq!(names(&["--search", "GAT"]), json!(["gated"]));
    served.ok(&["resume", "half"]).shows(&["half is resumed"]);
    assert_eq!(names(&["--paused"]), json!([]));
}

#[test]
fn a_name_reaches_its_own_job_whatever_its_characters() {
    let name = "a/b c?d#e%2F&f+夜";
    let served = Served::new(&format!("[jobs.'{name}']\ncommand = ['date']"));
    served.ok(&["trigger", name, "--wait"]);
    assert_eq!(served.first(&["runs", name])["job"], name);
    served
        .call(&["remove", ".."])
        .with(2)
        .complains("cannot be a name");
}

#[test]
fn an_execution_is_shown_and_resumed() {
    let served = Served::new(&format!(
        "{HALF}[jobs.report]\nafter = ['half']\ncommand = ['date']"
    ));
    served.ok(&["graph"]).shows(&["report", "half"]);
    served.call(&["trigger", "half", "--wait"]).with(1);
    served.first(&["runs", "report", "--status", "skipped"]);
    let id = served.first(&["executions", "--job", "report"])["id"].to_string();
    served
        .ok(&["executions"])
        .shows(&[&id, "half", "failed", "half, report"]);
    served
        .ok(&["executions", &id])
        .shows(&["report", "skipped", "half", "no disk"]);
    served.open_gate();
    served.ok(&["rerun", "--execution", &id]);
    served.first(&["runs", "report", "--status", "succeeded"]);
}

use std::time::Duration;

use executor_runtime::Config;
use executor_runtime::config::{Isolation, Misfire, Overlap};
use executor_runtime::pool::{Growth, Rejection};

use crate::load;

const TOML: &str = r#"
app = "billing"
drain = "90s"
zone = "Asia/Shanghai"

[admin]
listen = "0.0.0.0:9000"
token = "007"
allowed_hosts = ["ops.example.com"]

[pools.db]
core_threads = 2
max_threads = 16
queue_capacity = 1000
core_timeout = true
growth = "queue-first"
rejection = "wait 5s"
run_timeout = "1h 30m"

[jobs.settle]
cron = "0 0 2 * * ?"
shards = 2
shard_params = ["eu", "us"]
params = { limit = 10, dry = true, name = "10" }
timeout = "none"
overlap = "replace"
misfire = "fire-once"
isolation = "process"
"#;

const YAML: &str = r#"
# 结算
app: billing
drain: 90s
zone: Asia/Shanghai
admin:
  listen: 0.0.0.0:9000
  token: 007
  allowed_hosts: ops.example.com
pools:
  db:
    <<: { core_threads: 2, max_threads: 16 }
    queue_capacity: 1000
    core_timeout: yes
    growth: queue-first
    rejection: wait 5s
    run_timeout: 90 minutes
    grace:
jobs:
  settle:
    cron: 0 0 2 * * ?
    shards: 2
    shard_params: 0=eu, 1=us
    params: { limit: 10, dry: true, name: "10" }
    timeout: off
    overlap: replace
    misfire: fire-once
    isolation: process
"#;

fn assert_is_the_example(config: &Config) {
    assert_eq!(
        (config.app.as_str(), config.drain),
        ("billing", Duration::from_secs(90))
    );
    assert_eq!(config.zone.as_deref(), Some("Asia/Shanghai"));
    assert_eq!(config.admin.listen, "0.0.0.0:9000".parse().ok());
    assert_eq!(config.admin.token, Some("007".into()));
    assert_eq!(config.admin.allowed_hosts, ["ops.example.com"]);

    let db = config.pools["db"].settings();
    assert_eq!(
        (db.core_threads, db.max_threads, db.queue_capacity),
        (2, 16, 1000)
    );
    assert!(db.core_timeout);
    assert_eq!(db.growth, Growth::QueueFirst);
    assert_eq!(db.rejection, Rejection::Wait(Duration::from_secs(5)));
    assert_eq!(db.run_timeout, Some(Duration::from_secs(5400)));
    assert_eq!(config.pools["db"].grace, None);

    let job = &config.jobs["settle"];
    assert_eq!(
        (job.cron.as_deref(), job.shards),
        (Some("0 0 2 * * ?"), Some(2))
    );
    assert_eq!(job.shard_params.as_deref().unwrap(), ["eu", "us"]);
    let params: serde_json::Value = serde_json::from_str(job.params.as_ref().unwrap()).unwrap();
    assert_eq!(
        params,
        serde_json::json!({"limit": 10, "dry": true, "name": "10"})
    );
    assert_eq!(job.timeout, Some(Duration::MAX));
    assert_eq!(job.overlap, Some(Overlap::Replace));
    assert_eq!(job.misfire, Some(Misfire::FireOnce));
    assert_eq!(job.isolation, Some(Isolation::Process));
}

#[test]
fn toml_and_yaml_say_the_same_however_they_were_saved() {
    for (name, text) in [("a.toml", TOML), ("a.yaml", YAML), ("A.YML", YAML)] {
        assert_is_the_example(&load(name, text, &[]).unwrap());
        let from_windows = format!("\u{feff}{}", text.replace('\n', " \t\r\n"));
        assert_is_the_example(&load(name, &from_windows, &[]).unwrap());
    }
}

#[test]
fn values_may_be_spelt_loosely() {
    for (clean, loose) in [
        ("= 16", "= \" 16 \""),
        ("= 16", "=\t16.0"),
        ("= 16", "= 0x10"),
        ("= 1000", "= \"1_000\""),
        ("core_timeout = true", "core_timeout = \"TRUE\""),
        ("queue-first", "QUEUE_FIRST"),
        ("fire-once", "FireOnce"),
        ("wait 5s", "Wait: 5000 ms"),
        ("90s", "90 s"),
        ("90s", "1m30S"),
        ("90s", "1.5m"),
        ("[\"eu\", \"us\"]", "{ 1 = \"us\", 0 = \"eu\" }"),
    ] {
        assert!(TOML.contains(clean));
        assert_is_the_example(&Config::from_toml(&TOML.replace(clean, loose)).expect(loose));
    }
}

#[test]
fn empty_files_and_sections_give_the_defaults() {
    for config in [
        Config::from_toml(""),
        Config::from_toml("[admin]\n[pools]\n[jobs]\n[scheduler]"),
        Config::from_yaml(""),
        Config::from_yaml("# nothing yet\n"),
        Config::from_yaml("---\n"),
        Config::from_yaml("admin:\npools:\njobs:\nscheduler:\ndrain:\n"),
    ] {
        assert_eq!(
            format!("{:?}", config.unwrap()),
            format!("{:?}", Config::default())
        );
    }
    assert_eq!(
        Config::from_yaml("pools:\n  db:\n").unwrap().pools["db"],
        Default::default()
    );
}

#[test]
fn yaml_text_that_looks_like_a_number_is_kept_as_written() {
    for token in [
        "1e3",
        "0x1F",
        "1.50",
        "True",
        "no",
        "123456789012345678901234567890123456789012",
    ] {
        let config = Config::from_yaml(&format!("admin:\n  token: {token}")).unwrap();
        assert_eq!(config.admin.token.unwrap().expose(), token);
    }
}

#[test]
fn core_or_max_alone_moves_the_other() {
    let config =
        Config::from_toml("pools.small.max_threads = 1\npools.big.core_threads = 500").unwrap();
    assert_eq!(config.pools["small"].settings().core_threads, 1);
    assert_eq!(config.pools["big"].settings().max_threads, 500);
}

#[test]
fn the_port_can_be_named_briefly_or_turned_off() {
    let listen = |value| {
        Config::from_toml(&format!("admin.listen = {value}"))
            .unwrap()
            .admin
            .listen
    };
    assert_eq!(listen("9000"), "127.0.0.1:9000".parse().ok());
    assert_eq!(listen("'localhost:9000'"), "127.0.0.1:9000".parse().ok());
    assert_eq!((listen("'off'"), listen("false")), (None, None));
}

#[test]
fn the_data_directory_is_relative_to_the_file_that_names_it() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("executor.toml");
    std::fs::write(&path, "data_dir = 'data'").unwrap();
    let data_dir = |variable| {
        Config::load_with_env(&path, [(variable, "other")])
            .unwrap()
            .data_dir
    };
    assert_eq!(data_dir("UNRELATED"), dir.path().join("data"));
    assert_eq!(data_dir("EXECUTOR_DATA_DIR"), std::path::Path::new("other"));
}

#[test]
fn yaml_may_be_indented_with_tabs_unless_it_also_uses_spaces() {
    assert_is_the_example(&Config::from_yaml(&YAML.replace("  ", "\t")).unwrap());
    let error = Config::from_yaml(&YAML.replacen("  ", "\t", 1)).unwrap_err();
    assert!(error.message().contains("tab"), "{error}");
}

#[test]
fn an_invisible_space_is_named_as_the_cause() {
    for config in [
        Config::from_toml("\napp =\u{a0}'a'"),
        Config::from_yaml("\napp:\u{3000}a\ndrain: 1s"),
    ] {
        assert!(
            config
                .unwrap_err()
                .message()
                .contains("line 2 has a no-break or wide space")
        );
    }
}

/// Enough job sections to be parsed in several pieces.
fn many_jobs(names: std::ops::Range<u32>) -> String {
    let section = |job| format!("[jobs.j{job}]\nhandler = 'work'\nshards = {}\n", job + 1);
    names.map(section).collect()
}

#[test]
fn a_long_file_means_what_a_short_one_would() {
    let (early, late) = (many_jobs(0..4_000), many_jobs(4_000..8_000));
    let load = |middle: &str, end: &str| Config::from_toml(&format!("{early}{middle}{late}{end}"));

    let config = load("[pools.db]\nmax_threads = 3\n", "").unwrap();
    assert_eq!((config.jobs.len(), config.pools.len()), (8_000, 1));
    let line = config.origin(&["jobs", "j7999", "shards"]).unwrap();
    assert_eq!(line.to_string(), "line 24002");
    assert_eq!(config.jobs["j7999"].shards, Some(8_000));

    let quoted = load(
        &format!("params = '''\n{}'''\n", late.replace('\'', "\"")),
        "",
    )
    .unwrap();
    assert_eq!(quoted.jobs.len(), 8_000);
    assert_eq!(
        quoted.jobs["j3999"].params.as_ref().unwrap().len(),
        late.len()
    );

    let scattered = load("[pools.a]\n", "[pools.b]\n[jobs.j0.params]\nday = 1\n").unwrap();
    assert_eq!(scattered.pools.len(), 2);
    assert_eq!(scattered.jobs["j0"].params.as_deref(), Some(r#"{"day":1}"#));

    for (end, expected) in [
        ("[jobs.j0]\nretries = 1\n", "line 24001: not valid TOML"),
        ("shard = 2\n", "line 24001: jobs.j7999.shard: unknown key"),
        ("cron = \n", "line 24001: not valid TOML"),
    ] {
        let error = load("", end).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn a_change_to_a_copy_s_jobs_leaves_the_original_alone() {
    let original = Config::from_toml(&many_jobs(0..2)).unwrap();
    let mut copy = original.clone();
    assert_eq!(copy.jobs, original.jobs);
    copy.jobs.remove("j0");
    copy.jobs.get_mut("j1").unwrap().shards = Some(0);
    assert_eq!((copy.jobs.len(), original.jobs.len()), (1, 2));
    let error = copy.validate().unwrap_err().to_string();
    assert_eq!(error, "line 6: jobs.j1.shards: must be at least 1");
    original.validate().unwrap();
}

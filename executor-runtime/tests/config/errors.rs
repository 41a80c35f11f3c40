use executor_runtime::Config;

use crate::load;

#[test]
fn a_mistake_is_refused_with_file_line_key_and_remedy() {
    for (section, mistake, key, remedy) in [
        ("", "drian = '5s'", "drian", "did you mean `drain`?"),
        ("", "[sheduler]", "sheduler", "did you mean `scheduler`?"),
        (
            "",
            "scheduler = 'embedded'",
            "scheduler",
            "expected a table",
        ),
        ("", "drain = 30", "drain", "ambiguous without a unit"),
        ("", "drain = '5M'", "drain", "`m` for minutes"),
        ("", "drain = '-5s'", "drain", "not a duration"),
        (
            "",
            "zone = 'Europe/Pariss'",
            "zone",
            "did you mean `Europe/Paris`?",
        ),
        ("[admin]", "listen = ':80'", "admin.listen", "0.0.0.0:8089"),
        ("[admin]", "token = ' '", "admin.token", "is empty"),
        (
            "[admin]",
            "allowed_hosts = ['http://a']",
            "admin.allowed_hosts",
            "no scheme",
        ),
        (
            "[pools.db]",
            "maxThreads = 1",
            "pools.db.maxThreads",
            "did you mean `max_threads`?",
        ),
        ("[pools.db]", "xyz = 1", "pools.db.xyz", "`queue_capacity`"),
        (
            "[pools.db]",
            "max_threads = 2.6",
            "pools.db.max_threads",
            "whole number",
        ),
        (
            "[pools.db]",
            "max_threads = true",
            "pools.db.max_threads",
            "whole number",
        ),
        (
            "[pools.db]",
            "max_threads = -1",
            "pools.db.max_threads",
            "0 or more",
        ),
        ("[pools.db]", "max_threads = 0", "pools.db.max_threads", "1"),
        (
            "[pools.db]",
            "queue_capacity = '1.000'",
            "pools.db.queue_capacity",
            "whole number",
        ),
        (
            "[pools.db]",
            "growth = 'queue-frist'",
            "pools.db.growth",
            "did you mean `queue-first`?",
        ),
        (
            "[pools.db]",
            "rejection = 'caller-run'",
            "pools.db.rejection",
            "`caller-runs`?",
        ),
        ("[jobs.a]", "cron = '0 0 25 * * ?'", "jobs.a.cron", "25"),
        ("[jobs.a]", "shards = 0", "jobs.a.shards", "at least 1"),
        ("[jobs.a]", "timeout = 0", "jobs.a.timeout", "\"none\""),
        (
            "[jobs.a]",
            "shard_params = '0=a,0=b'",
            "jobs.a.shard_params",
            "each index once",
        ),
        (
            "jobs.a.cron = '@daily'",
            "jobs.a.every = '1s'",
            "jobs.a.every",
            "remove one",
        ),
    ] {
        let error = load("x.toml", &format!("# one\n{section}\n{mistake}\n"), &[]).unwrap_err();
        let error = error.to_string();
        assert!(
            error.contains(&format!("x.toml:3: {key}: ")) && error.contains(remedy),
            "{error}"
        );
    }
}

#[test]
fn core_above_max_names_both() {
    let error =
        Config::from_yaml("pools:\n  db:\n    core_threads: 9\n    max_threads: 3\n").unwrap_err();
    let place = error.origin().unwrap().to_string();
    assert!(place == "line 3" || place == "line 4", "{error}");
    assert!(
        error.message().contains('9') && error.message().contains('3'),
        "{error}"
    );
}

#[test]
fn a_missing_file_is_named() {
    let error = Config::load("no/such/executor.toml")
        .unwrap_err()
        .to_string();
    assert!(
        error.starts_with("no/such/executor.toml: cannot read"),
        "{error}"
    );
}

#[test]
fn broken_text_gives_its_line_and_no_secret() {
    for (name, text) in [
        ("x.toml", "[admin]\ntoken = hunter2\n"),
        ("x.toml", "[admin]\ntokn = 'hunter2'\n"),
        ("x.toml", "[admin]\ntoken = ['hunter2']\n"),
        ("x.toml", "\nadmin = 'hunter2'\n"),
        (
            "x.toml",
            "admin.token = 'hunter2'\nadmin.token = 'hunter2'\n",
        ),
        (
            "x.toml",
            "admin.token = 'hunter2'\nadmin.read_token = 'hunter2'\n",
        ),
        ("x.yaml", "admin:\n  token: hunter2: x\n"),
        ("x.yaml", "admin:\n  token: *hunter2\n"),
        ("x.yaml", "admin:\n  token: !hunter2\n"),
        ("x.yaml", "admin:\n  token: &hunter2\n"),
        ("x.yaml", "admin:\n  tokn: hunter2\n"),
    ] {
        let error = load(name, text, &[]).expect_err(text);
        assert!(
            error.to_string().contains(&format!("{name}:2: ")),
            "{error}"
        );
        assert!(!format!("{error:?}").contains("hunter2"), "{error}");
    }
}

#[test]
fn debug_output_has_no_secret() {
    let config = Config::from_toml("admin.token = 'hunter2'\nscheduler.access_token = 'hunter2'");
    assert!(!format!("{:#?}", config.unwrap()).contains("hunter2"));
}

#[test]
fn changes_from_code_are_validated_too() {
    let mut config = Config::default();
    config.jobs.entry("a".into()).or_default().shards = Some(0);
    assert_eq!(
        config.validate().unwrap_err().to_string(),
        "jobs.a.shards: must be at least 1"
    );
}

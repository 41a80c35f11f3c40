use std::time::Duration;

use executor_runtime::Config;
use executor_runtime::config::{Origin, Secret};

use crate::load;

#[test]
fn variables_override_the_file_and_are_remembered_as_the_source() {
    let file =
        "app = 'a'\n[pools.Slow-IO]\ncore_threads = 1\nmax_threads = 2\n[jobs.j.params]\nn = 1";
    let variables = [
        ("EXECUTOR_APP", "b"),
        ("EXECUTOR_ADMIN__TOKEN", "0123\n"),
        ("EXECUTOR_ADMIN__ALLOWED_HOSTS", "a.example, b.example"),
        ("EXECUTOR_POOLS__SLOW_IO__MAX_THREADS", "8"),
        ("EXECUTOR_POOLS__NEW__GRACE", "2s"),
        ("EXECUTOR_JOBS__J__PARAMS__N", "2"),
    ];
    let config = load("x.toml", file, &variables).unwrap();
    assert_eq!(config.app, "b");
    assert_eq!(config.admin.token, Some("0123".into()));
    assert_eq!(config.admin.allowed_hosts, ["a.example", "b.example"]);
    assert_eq!(config.pools["Slow-IO"].max_threads, Some(8));
    assert_eq!(config.pools["new"].grace, Some(Duration::from_secs(2)));
    assert_eq!(config.jobs["j"].params.as_deref(), Some(r#"{"n":2}"#));

    let origin = |key| config.origin(&["pools", "Slow-IO", key]);
    assert!(matches!(
        origin("core_threads"),
        Some(Origin::File { line: Some(3), .. })
    ));
    assert_eq!(
        origin("max_threads"),
        Some(&Origin::Environment(variables[3].0.into()))
    );
    assert_eq!(origin("grace"), None);
}

#[test]
fn what_kubernetes_sets_by_itself_is_ignored() {
    let variables = [
        ("EXECUTOR_PORT", "tcp://10.0.0.1:8089"),
        ("EXECUTOR_ADMIN_SERVICE_HOST", "10.0.0.1"),
        ("EXECUTOR_PORT_8089_TCP", "tcp://10.0.0.1:8089"),
        ("EXECUTOR_BLUE__V2_PORT", "8089"),
    ];
    assert_eq!(
        load("x.toml", "", &variables).unwrap().admin,
        Config::default().admin
    );
}

#[test]
fn an_error_names_the_variable() {
    for (variable, value, remedy) in [
        ("EXECUTOR_ADMN__TOKEN", "x", "did you mean `admin`?"),
        ("EXECUTOR_ADMIN__TOKNE", "x", "did you mean `token`?"),
        ("EXECUTOR_ADMIN__TOKEN", "", "is empty"),
        ("EXECUTOR_DRAIN", "30", "ambiguous"),
        ("EXECUTOR_POOLS__DB__MAX_THREADS", "many", "whole number"),
        (
            "EXECUTOR_POOLS__A_B__MAX_THREADS",
            "1",
            "could mean `a-b` or `a_b`",
        ),
        ("EXECUTOR_JOBS__J__CRON", "soon", "jobs.j.cron"),
    ] {
        let error = load("x.toml", "[pools.a-b]\n[pools.a_b]", &[(variable, value)]).unwrap_err();
        let error = error.to_string();
        assert!(
            error.starts_with(&format!("environment variable {variable}: ")),
            "{error}"
        );
        assert!(error.contains(remedy), "{error}");
    }
}

#[derive(Debug, serde::Deserialize)]
struct Remote {
    servers: Vec<String>,
    access_token: Option<Secret>,
    session_timeout: Option<Duration>,
}

#[test]
fn a_backend_reads_its_own_section_by_the_same_rules() {
    let file = "[scheduler]\nbackend = 'XXL_JOB'\nservers = ['a', 'b']\nsession_timeout = '30 s'";
    let variables = [
        ("EXECUTOR_SCHEDULER__ACCESS_TOKEN", "t"),
        ("EXECUTOR_SCHEDULER__SERVERS__1", "c"),
    ];
    let mut config = load("x.toml", file, &variables).unwrap();
    assert_eq!(
        config.backend(&["embedded", "xxl-job"]),
        Ok(Some("xxl-job"))
    );
    assert!(
        config
            .backend(&["embedded"])
            .unwrap_err()
            .to_string()
            .contains("x.toml:2: scheduler.backend")
    );
    let remote: Remote = config.scheduler().unwrap();
    assert_eq!(remote.servers, ["a", "c"]);
    assert_eq!(remote.access_token, Some("t".into()));
    assert_eq!(remote.session_timeout, Some(Duration::from_secs(30)));

    config.set_scheduler("servers", vec!["d"]);
    assert_eq!(config.scheduler::<Remote>().unwrap().servers, ["d"]);

    let error = |text| {
        Config::from_toml(text)
            .unwrap()
            .scheduler::<Remote>()
            .unwrap_err()
            .to_string()
    };
    assert_eq!(
        error("[scheduler]\nbakend = 1"),
        "line 2: scheduler.bakend: unknown key; did you mean `backend`?"
    );
    assert_eq!(
        error("[scheduler]"),
        "line 1: scheduler.servers: must be set"
    );
}

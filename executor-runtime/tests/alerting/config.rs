use std::time::Duration;

use executor_runtime::alert::{Depth, Kind, Rules};
use executor_runtime::config::RulesConfig;
use executor_runtime::{Config, Executor, Job};

#[test]
fn overrides_are_laid_over_the_rules_for_everything() {
    let text = r#"
        [alerts]
        backlog_wait = "1s"
        saturation = "75%"
        [alerts.pools.db]
        backlog_depth = 500
        saturation = "off"
        [alerts.jobs.settle]
        disable = ["stuck", "failure-rate"]
    "#;
    let set = Config::from_toml(text).unwrap().alerts.rule_set();
    let (db, settle) = (set.of(Some("db"), None), set.of(None, Some("settle")));
    assert_eq!(db.backlog_wait, Some(Duration::from_secs(1)));
    assert_eq!(
        (db.backlog_depth, db.saturation),
        (Some(Depth::Tasks(500)), None)
    );
    assert_eq!(
        (settle.saturation, &settle.disable[..]),
        (Some(0.75), &[Kind::Stuck, Kind::FailureRate][..])
    );
}

#[test]
fn mistakes_name_their_line_and_remedy() {
    for (line, expected) in [
        ("backlog_wiat = '1s'", "did you mean `backlog_wait`"),
        ("backlog_wait = 30", "ambiguous without a unit"),
        ("saturation = 90", "\"80%\""),
        ("failures = 0", "\"off\""),
        ("disable = ['backlgo']", "`backlog`"),
    ] {
        let error = Config::from_toml(&format!("[alerts.pools.db]\n{line}"))
            .unwrap_err()
            .to_string();
        assert!(
            error.starts_with("line 2: alerts.pools.db.") && error.contains(expected),
            "{error}"
        );
    }
}

#[test]
fn the_manual_has_every_key_and_what_is_written_reads_back() {
    let written = serde_json::to_value(RulesConfig::from(Rules::default())).unwrap();
    let manual = std::fs::read_to_string("../docs/alerts.md").unwrap();
    for key in written.as_object().unwrap().keys() {
        assert!(manual.contains(&format!("| `{key}` |")), "{key}");
    }
    let config = Config::from_yaml(&format!("alerts: {written}")).unwrap();
    assert_eq!(config.alerts.rule_set().defaults, Rules::default());
}

async fn start(mut config: Config) -> Result<Executor, String> {
    (config.admin.listen, config.store.in_memory) = (None, true);
    let builder = Executor::builder(&config).job(Job::new("night-run", || ()));
    builder.start().await.map_err(|error| error.to_string())
}

#[tokio::test]
async fn rules_for_an_unknown_pool_or_job_are_refused_with_the_nearest_name() {
    for (section, meant) in [
        ("pools.defualt", "default"),
        ("jobs.night-rnu", "night-run"),
    ] {
        let config = Config::from_toml(&format!("[alerts.{section}]\nfailures = 2")).unwrap();
        let error = start(config).await.unwrap_err();
        assert!(
            error.starts_with(&format!("line 1: alerts.{section}")) && error.contains(meant),
            "{error}"
        );
    }
}

#[tokio::test]
async fn the_environment_reaches_the_rules_of_a_job_that_only_the_code_names() {
    let variables = [("EXECUTOR_ALERTS__JOBS__NIGHT_RUN__FAILURES", "3")];
    let file = tempfile::NamedTempFile::with_suffix(".toml").unwrap();
    std::fs::write(&file, "app = 'billing'").unwrap();
    let config = Config::load_with_env(file.path(), variables).unwrap();
    let rules = start(config).await.unwrap().dispatcher().alerts().rules();
    assert_eq!(rules.jobs["night-run"].failures, Some(3));
}

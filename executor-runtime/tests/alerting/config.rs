use std::time::Duration;

use executor_runtime::Config;
use executor_runtime::alert::{Depth, Kind, Rules};
use executor_runtime::config::RulesConfig;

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

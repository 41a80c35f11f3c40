//! What Alertmanager is sent. `scripts/suites/prometheus` tries the real one.

use std::time::Duration;

use executor_runtime::alert::{Condition, Kind};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::{Mock, Service, channel, eventually};

fn ends(alert: &Value) -> Timestamp {
    alert["endsAt"].as_str().unwrap().parse().unwrap()
}

#[tokio::test]
async fn an_alert_is_repeated_while_it_fires_and_after_it_has_ended() {
    let mock = Mock::ok().await;
    let keys = "resend = '100ms'\nlabels = { team = 'pay' }";
    let service =
        Service::start(&channel("alertmanager", &format!("{}/am/", mock.url), keys)).await;
    let stalled = Condition::new(Kind::NoProgress, "<!here> stalled")
        .pool("db")
        .number("queue depth", 7.0);
    service.alerts.raise(stalled.clone());

    let firing = mock.at_least(4).await;
    assert_eq!(firing[0].uri.path(), "/am/api/v2/alerts");
    let (first, later) = (&firing[0].json[0], &firing[3].json[0]);
    let labels = json!({
        "alertname": "ExecutorNoProgress", "kind": "no_progress", "rule": "no_progress", "severity": "critical",
        "app": "billing", "instance": "web-1", "pool": "db", "team": "pay",
    });
    assert_eq!([&first["labels"], &later["labels"]], [&labels; 2]);
    assert_eq!(
        first["annotations"],
        json!({ "summary": "‹!here› stalled", "queue_depth": "7" })
    );
    assert_eq!(first["startsAt"], later["startsAt"]);
    assert!(ends(later) > ends(first));

    service.alerts.clear(stalled);
    let seen = mock.until("over after").await.len();
    let requests = mock.at_least(seen + 2).await;
    let resolved: Vec<_> = requests
        .iter()
        .skip_while(|sent| !sent.text.contains("over after"))
        .collect();
    for repeat in &resolved {
        assert_eq!(repeat.json, resolved[0].json);
    }
    assert_eq!(resolved[0].json[0]["labels"], labels);
    assert!(ends(&resolved[0].json[0]) <= Timestamp::now());
}

#[tokio::test]
async fn each_notice_is_an_alert_of_its_own_that_lasts_long_enough_to_be_passed_on() {
    let mock = Mock::ok().await;
    let service = Service::start(&channel(
        "alertmanager",
        &format!("{}/api/v2/alerts", mock.url),
        "",
    ))
    .await;
    service.test().await;
    let first = mock.requests().remove(0);
    assert_eq!(first.uri.path(), "/api/v2/alerts");
    assert!(ends(&first.json[0]) > Timestamp::now() + Duration::from_secs(120));
    eventually(async || {
        service.test().await;
        (mock.requests().pop()?.json[0]["labels"] != first.json[0]["labels"]).then_some(())
    })
    .await;
}

//! Routes, queues, retries and the drain, seen through webhooks.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use axum::http::StatusCode;
use executor_runtime::Job;
use executor_runtime::alert::{Condition, Kind, Severity};
use serde_json::json;

use crate::support::{Mock, Request, Service, channel, failure, hmac, listen};

/// Answers 503 until the switch is set.
async fn outage() -> (Mock, Arc<AtomicBool>) {
    let is_up = Arc::new(AtomicBool::new(false));
    let switch = Arc::clone(&is_up);
    let answer = move |_: &Request, _| match is_up.load(SeqCst) {
        true => StatusCode::OK,
        false => StatusCode::SERVICE_UNAVAILABLE,
    };
    (Mock::new(answer).await, switch)
}

/// What was sent, without the repeats that retries make.
fn told(mock: &Mock) -> Vec<String> {
    let text = |request: Request| {
        let subject = request.json["job"]
            .as_str()
            .or(request.json["pool"].as_str());
        format!(
            "{} {}",
            request.json["state"].as_str().unwrap(),
            subject.unwrap_or("-")
        )
    };
    let mut told: Vec<_> = mock.requests().into_iter().map(text).collect();
    told.dedup();
    told
}

#[tokio::test]
async fn a_failed_run_reaches_a_signed_webhook() {
    let mock = Mock::ok().await;
    let keys =
        "secret = 'shared'\ntoken = 'bearer'\nheaders = { X-Team = 'ops' }\njobs = ['settle']";
    let job = Job::new("settle", || Err::<(), _>(std::io::Error::other("no rates")));
    let toml = channel("webhook", &mock.url, keys);
    let service = Service::with(&toml, |builder| builder.job(job))
        .await
        .unwrap();
    service.executor.trigger("settle").await.unwrap();

    let request = &mock.until("no rates").await[0];
    for (field, value) in [
        ("kind", "failure"),
        ("state", "firing"),
        ("app", "billing"),
        ("job", "settle"),
    ] {
        assert_eq!(request.json[field], value);
    }
    let header = |name| request.headers[name].to_str().unwrap();
    let signed = format!("{}.{}", header("x-executor-timestamp"), request.text);
    assert_eq!(header("x-executor-signature"), hmac("shared", &signed));
    assert_eq!(
        (header("authorization"), header("x-team")),
        ("Bearer bearer", "ops")
    );
}

#[tokio::test]
async fn routes_choose_by_pool_job_kind_and_severity() {
    let routes = [
        (
            "pools = 'db'\njobs = 'pay-*'",
            &["firing db", "firing pay-eu"][..],
        ),
        ("min_severity = 'CRITICAL'", &["firing mail", "firing -"]),
        (
            "kinds = ['failure']\njobs = ['mail', 'pay']",
            &["firing mail"],
        ),
    ];
    let (mut mocks, mut toml) = (Vec::new(), "[pools.db]\n".to_owned());
    for (route, _) in routes {
        let mock = Mock::ok().await;
        toml += &channel("webhook", &mock.url, route);
        mocks.push(mock);
    }
    let service = Service::start(&toml).await;
    service
        .alerts
        .raise(Condition::new(Kind::Backlog, "late").pool("db"));
    service.alerts.raise(failure("pay-eu"));
    service
        .alerts
        .raise(failure("mail").severity(Severity::Critical));
    service.alerts.raise(Condition::new(Kind::Store, "full"));
    service
        .until(|all| (0..3).all(|index| all[index]["delivered"] == routes[index].1.len()))
        .await;
    service.executor.stop().await.unwrap();
    for (mock, (route, expected)) in mocks.iter().zip(routes) {
        assert_eq!(told(mock), expected, "{route}");
    }
}

#[tokio::test]
async fn after_an_outage_alerts_arrive_in_order() {
    let (mock, is_up) = outage().await;
    let service = Service::start(&channel("webhook", &mock.url, "")).await;
    service.alerts.raise(failure("a"));
    service.alerts.raise(failure("b"));
    service.alerts.clear(failure("a"));
    let failing = service
        .until(|all| all[0]["queued"] == 3 && all[0]["failures"] != 0)
        .await;
    assert_eq!(failing[0]["state"], "failing");
    assert_eq!(
        failing[0]["last_attempt"]["answer"],
        "HTTP 503 Service Unavailable"
    );
    is_up.store(true, SeqCst);
    service
        .until(|all| all[0]["delivered"] == 3 && all[0]["state"] == "ok")
        .await;
    assert_eq!(told(&mock), ["firing a", "firing b", "resolved a"]);
}

#[tokio::test]
async fn what_expired_in_an_outage_and_still_fires_is_sent_once_the_channel_works() {
    let (mock, is_up) = outage().await;
    let service = Service::start(&channel("webhook", &mock.url, "retry_for = '2s'")).await;
    service.alerts.raise(failure("a"));
    service.until(|all| all[0]["dropped"]["expired"] == 1).await;
    is_up.store(true, SeqCst);
    service.test().await;
    service.until(|all| all[0]["delivered"] == 1).await;
    assert_eq!(mock.requests().pop().unwrap().json["job"], "a");
}

#[tokio::test]
async fn the_end_of_an_alert_that_was_delivered_outlasts_an_outage() {
    let (mock, is_up) = outage().await;
    is_up.store(true, SeqCst);
    let service = Service::start(&channel("webhook", &mock.url, "retry_for = '2s'")).await;
    service.alerts.raise(failure("a"));
    service.until(|all| all[0]["delivered"] == 1).await;
    is_up.store(false, SeqCst);
    service.alerts.clear(failure("a"));
    service.until(|all| all[0]["queued"] == 1).await;
    service.alerts.event(Kind::Change.into());
    service.until(|all| all[0]["dropped"]["expired"] == 1).await;
    is_up.store(true, SeqCst);
    service.test().await;
    service.until(|all| all[0]["delivered"] == 2).await;
    let last = mock.requests().pop().unwrap().json;
    assert_eq!([&last["state"], &last["job"]], ["resolved", "a"]);
}

#[tokio::test]
async fn retry_after_is_obeyed() {
    let mock = Mock::new(|_, seen| match seen {
        0 => (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "2")]),
        _ => (StatusCode::OK, [("retry-after", "0")]),
    })
    .await;
    let service = Service::start(&channel("webhook", &mock.url, "")).await;
    service.alerts.raise(failure("a"));
    let requests = mock.at_least(2).await;
    assert!(requests[1].time - requests[0].time >= Duration::from_secs(2));
}

#[tokio::test]
async fn an_alert_that_is_refused_is_counted_and_holds_up_no_other() {
    let mock = Mock::new(|request, _| match request.json["job"] == "poison" {
        true => StatusCode::BAD_REQUEST,
        false => StatusCode::NO_CONTENT,
    })
    .await;
    let service = Service::start(&channel("webhook", &mock.url, "name = 'ops'")).await;
    service.alerts.raise(failure("poison"));
    service.alerts.raise(failure("next"));
    service.until(|all| all[0]["delivered"] == 1).await;
    let (_, metrics) = service.call("GET", "/metrics", "").await;
    for line in [
        r#"executor_channel_delivered_total{channel="ops"} 1"#,
        r#"executor_channel_failures_total{channel="ops"} 3"#,
        r#"executor_channel_dropped_total{channel="ops",reason="refused"} 1"#,
        r#"executor_channel_queue_depth{channel="ops"} 0"#,
        r#"executor_channel_failing{channel="ops"} 0"#,
    ] {
        assert!(metrics.contains(line), "no {line} in\n{metrics}");
    }
}

#[tokio::test]
async fn a_full_queue_keeps_the_severe_and_the_recent() {
    let (mock, is_up) = outage().await;
    let service = Service::start(&channel("webhook", &mock.url, "queue_capacity = 3")).await;
    service
        .alerts
        .raise(failure("grave").severity(Severity::Critical));
    (0..10).for_each(|job| service.alerts.raise(failure(&job.to_string())));
    service
        .until(|all| all[0]["dropped"]["overflow"] == 8)
        .await;
    is_up.store(true, SeqCst);
    service.until(|all| all[0]["delivered"] == 3).await;
    assert_eq!(told(&mock), ["firing grave", "firing 8", "firing 9"]);
}

#[tokio::test]
async fn a_channel_that_never_answers_delays_nothing_else() {
    let ((_silent, silent_url), mock) = (listen().await, Mock::ok().await);
    let toml = [
        channel("webhook", &silent_url, "timeout = '1h'"),
        channel(
            "webhook",
            &silent_url,
            "timeout = '50ms'\nretry_for = '200ms'",
        ),
        channel("webhook", &mock.url, ""),
    ];
    let service = Service::start(&toml.concat()).await;
    (0..5).for_each(|job| service.alerts.raise(failure(&job.to_string())));
    let all = service
        .until(|all| all[1]["dropped"]["expired"] == 5 && all[2]["delivered"] == 5)
        .await;
    assert_eq!(all[0]["queued"], 5);
    let stop = tokio::time::timeout(crate::support::PATIENCE, service.executor.stop());
    stop.await.unwrap().unwrap();
    let metrics = service.executor.metrics().render().await;
    assert!(
        metrics.contains(r#"dropped_total{channel="webhook",reason="shutdown"} 5"#),
        "{metrics}"
    );
}

#[tokio::test]
async fn a_drain_gives_what_waits_a_last_chance() {
    let (mock, is_up) = outage().await;
    let service = Service::start(&channel("webhook", &mock.url, "")).await;
    service.alerts.raise(failure("waiting"));
    service
        .until(|all| all[0]["failures"].as_u64() >= Some(2))
        .await;
    is_up.store(true, SeqCst);
    service.alerts.raise(failure("last"));
    service.executor.stop().await.unwrap();
    assert_eq!(told(&mock), ["firing waiting", "firing last"]);
}

#[tokio::test]
async fn the_test_route_reports_each_answer_whatever_the_route() {
    let (good, elsewhere) = (Mock::ok().await, Mock::ok().await);
    let target = elsewhere.url.clone();
    let moved = Mock::new(move |_, _| axum::response::Redirect::temporary(&target)).await;
    let toml = channel("webhook", &good.url, "min_severity = 'critical'")
        + &channel("webhook", &moved.url, "");
    let service = Service::start(&toml).await;
    let answers = service.test().await;
    assert_eq!(
        [&answers[0]["name"], &answers[0]["ok"]],
        [&json!("webhook"), &json!(true)]
    );
    assert_eq!(
        [&answers[1]["name"], &answers[1]["ok"]],
        [&json!("webhook-2"), &json!(false)]
    );
    assert_eq!(good.requests()[0].json["kind"], "test");
    assert!(elsewhere.requests().is_empty());

    let test = async |body| service.call("POST", "/api/v1/alerts/test", body).await.0;
    assert_eq!(test(r#"{"channel": "webhook-2"}"#).await, 200);
    assert_eq!((good.requests().len(), moved.requests().len()), (1, 2));
    assert_eq!(test(r#"{"channel": "nope"}"#).await, 404);
}

#[tokio::test]
async fn a_test_keeps_to_the_rate_limit() {
    let mock = Mock::ok().await;
    let service = Service::start(&channel("webhook", &mock.url, "per_minute = 1")).await;
    assert_eq!(service.test().await[0]["ok"], true);
    assert!(
        service.test().await[0]["answer"]
            .as_str()
            .unwrap()
            .contains("rate limit")
    );
    assert_eq!(mock.requests().len(), 1);
}

#[tokio::test]
async fn across_a_restart_an_alert_fires_once_and_resolves_when_its_cause_is_gone() {
    let (mock, home) = (Mock::ok().await, tempfile::tempdir().unwrap());
    let file = Service::write(&home, &channel("webhook", &mock.url, ""));
    let start = async || {
        let handler = |ctx: executor_runtime::JobContext| match ctx.params() {
            "" => Ok(()),
            error => Err(anyhow::anyhow!("{error}")),
        };
        let config = executor_runtime::Config::load_with_env(&file, [("", ""); 0]).unwrap();
        let builder = executor_runtime::Executor::builder(&config);
        builder
            .job(executor_runtime::Job::new("pay", handler))
            .start()
            .await
            .unwrap()
    };
    let first = start().await;
    for params in ["", "no ledger"] {
        first
            .dispatcher()
            .trigger("pay", Some(params))
            .await
            .unwrap()
            .wait()
            .await;
    }
    mock.at_least(1).await;
    first.dispatcher().alerts().raise(failure("gone"));
    let last_success = |executor: &executor_runtime::Executor| {
        let time = executor
            .dispatcher()
            .job("pay")
            .unwrap()
            .stats
            .last_success?;
        Some(
            time.duration_since(std::time::UNIX_EPOCH)
                .unwrap()
                .as_secs(),
        )
    };
    let succeeded = last_success(&first);
    first.stop().await.unwrap();

    let second = start().await;
    mock.until("resolved").await;
    assert_eq!(
        second.dispatcher().alerts().firing()[0].job.as_deref(),
        Some("pay")
    );
    let recalled = crate::support::eventually(async || last_success(&second)).await;
    assert_eq!(Some(recalled), succeeded);
    second.trigger("pay").await.unwrap().wait().await;
    let requests = mock.at_least(4).await;
    assert_eq!(
        told(&mock),
        ["firing pay", "firing gone", "resolved gone", "resolved pay"]
    );
    for key in ["fingerprint", "started_at"] {
        assert_eq!(requests[0].json[key], requests[3].json[key]);
    }
    second.stop().await.unwrap();
}

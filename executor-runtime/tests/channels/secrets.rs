//! URLs and secrets appear in no log, error or reply.

use std::sync::Arc;

use axum::http::StatusCode;
use executor_runtime::Config;
use serde_json::json;

use crate::support::{Mock, Service, channel, failure};

#[tokio::test]
async fn not_even_when_the_server_quotes_them() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE);
    tracing::subscriber::set_global_default(
        subscriber
            .with_writer(Arc::new(log.reopen().unwrap()))
            .finish(),
    )
    .unwrap();

    let echo = Mock::new(|request, _| {
        let quote = format!(
            "{} {:?} {:?}",
            request.uri,
            request.query,
            request.headers.get("authorization")
        );
        let body = match request.json.is_array() {
            true => json!(quote),
            false => json!({ "errcode": 1, "errmsg": quote, "code": 1, "msg": quote }),
        };
        (StatusCode::BAD_REQUEST, body.to_string())
    })
    .await;
    // This one hangs up on whoever connects, so the HTTP client's own errors are seen too.
    let (rude, rude_url) = crate::support::listen().await;
    tokio::spawn(async move { while rude.accept().await.is_ok() {} });

    let mut toml = String::new();
    for base in [
        echo.url.clone(),
        rude_url.replace("http", "https"),
        rude_url,
    ] {
        let url = format!("{base}/hook/HUSH-path?key=HUSH%2Bquery");
        toml += &channel(
            "webhook",
            &url,
            "secret = 'HUSH-key'\nheaders.x-key = 'HUSH-header'",
        );
        toml += &channel("alertmanager", &url, "token = 'HUSH-token'");
        toml += &channel("dingtalk", &url, "secret = 'HUSH-key'");
        for kind in ["slack", "wecom", "feishu"] {
            toml += &channel(kind, &url, "");
        }
    }
    let service = Service::start(&toml).await;
    service.alerts.raise(failure("settle"));
    let answers = service.test().await;
    assert!(
        answers
            .as_array()
            .unwrap()
            .iter()
            .all(|answer| answer["ok"] == false),
        "{answers}"
    );

    let mut shown = format!(
        "{answers}{:?}{:?}",
        Config::from_toml(&toml).unwrap(),
        service.executor
    );
    for path in [
        "/api/v1/alerts/channels",
        "/api/v1/alerts",
        "/api/v1/config",
        "/metrics",
    ] {
        shown += &service.call("GET", path, "").await.1;
    }
    service.executor.stop().await.unwrap();
    shown += &String::from_utf8_lossy(&std::fs::read(&log).unwrap());
    assert!(shown.contains("cannot deliver an alert") && shown.contains("[hidden]"));
    let is_leak = |line: &&str| line.contains("HUSH") || line.contains("sign=");
    let leaks: Vec<_> = shown.lines().filter(is_leak).collect();
    assert!(leaks.is_empty(), "{leaks:#?}");
}

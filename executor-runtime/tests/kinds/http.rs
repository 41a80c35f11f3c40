use axum::Router;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::Redirect;
use axum::routing::any;
use executor_runtime::{RunStatus, Trigger};

use crate::support::{Service, refusal};

/// Starts a service whose `URL` is a server of the test's.
async fn start(toml: &str) -> Service {
    let echo = async |method: Method, headers: HeaderMap, body: String| {
        let lines = headers
            .iter()
            .map(|(name, value)| format!("{name}: {}\n", value.to_str().unwrap()));
        (
            StatusCode::ACCEPTED,
            format!("{method} {body}\n{}", String::from_iter(lines)),
        )
    };
    let router = Router::new()
        .route("/echo", any(echo))
        .route(
            "/busy",
            any(async || (StatusCode::SERVICE_UNAVAILABLE, "x".repeat(1 << 20))),
        )
        .route("/moved", any(async || Redirect::temporary("/echo")))
        .route("/hang", any(std::future::pending::<()>));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    Service::start(&toml.replace("URL", &url), [])
        .await
        .unwrap()
}

#[tokio::test]
async fn the_request_is_as_configured_and_tells_of_the_run() {
    let service = start(
        r#"
        jobs.plain.http.url = "URL/echo"
        [jobs.full.http]
        method = "put"
        url = "URL/echo?key=secret"
        headers = { Authorization = "Bearer t" }
        body = { days = 3 }
        "#,
    )
    .await;
    let run = service.run(Trigger::new("full").params("é\r\nX: 1")).await;
    assert_eq!(
        (run.status, &*run.message),
        (RunStatus::Succeeded, "202 Accepted")
    );
    let log = service.log(run.id);
    for line in [
        r#"PUT {"days":3}"#,
        "authorization: Bearer t",
        "content-type: application/json",
        "x-executor-shard-total: 1",
        "x-executor-params: %C3%A9%0D%0AX:%201",
    ] {
        assert!(log.iter().any(|logged| logged == line), "{line}: {log:?}");
    }
    assert!(!log.concat().contains("secret"));

    let run = service.run(Trigger::new("plain")).await;
    assert_eq!(service.log(run.id)[1], "GET ");
}

#[tokio::test]
async fn any_status_but_2xx_fails_and_a_time_out_ends_the_wait() {
    let service = start(
        r#"
        [jobs]
        busy.http.url = "URL/busy"
        moved.http.url = "URL/moved"
        hang = { http.url = "URL/hang", timeout = "100ms" }
        "#,
    )
    .await;
    for (job, status, message) in [
        (
            "busy",
            RunStatus::Failed,
            "answered 503 Service Unavailable: xxx",
        ),
        ("moved", RunStatus::Failed, "answered 307"),
        ("hang", RunStatus::TimedOut, "timed out after 100ms"),
    ] {
        let run = service.run(Trigger::new(job)).await;
        assert!(
            run.status == status && run.message.contains(message),
            "{run:?}"
        );
        assert!(run.message.len() < 1000);
    }
}

#[tokio::test]
async fn a_request_that_cannot_be_sent_stops_the_start_and_shows_no_secret() {
    for (table, key) in [
        ("url = 'localhost/secret'", "url"),
        ("url = 'http://localhost', method = 'G T'", "method"),
        (
            r#"url = 'http://localhost', headers.a = "secret\nb""#,
            "headers",
        ),
        ("url = 'http://localhost', heders.a = 'secret'", "heders"),
    ] {
        let refusal = refusal(&format!("jobs.x.http = {{ {table} }}")).await;
        assert!(refusal.contains(&format!("jobs.x.http.{key}")), "{refusal}");
        assert!(!refusal.contains("secret"), "{refusal}");
    }
}

//! Inside a service that has its own router and recorder.

use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::routing::get;
use metrics_exporter_prometheus::PrometheusBuilder;
use tokio::net::TcpListener;

use crate::support::{Client, builder, eventually};

async fn serve(app: Router) -> Client {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = Client(listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, app).into_future());
    client
}

#[tokio::test]
async fn routes_work_under_a_prefix_and_need_the_token() {
    let executor = builder("admin = { listen = 'off', token = 't' }")
        .start()
        .await
        .unwrap();
    assert_eq!(executor.admin_address(), None);
    let app = Router::new()
        .route(
            "/",
            get(|State(page): State<&'static str>| async move { page }),
        )
        .nest_service("/{tenant}/ops", executor.admin_router())
        .with_state("home");
    let client = serve(app).await;
    let token = ["Authorization: Bearer t"];

    assert_eq!(client.send("GET /", &[], "").await.body, "home");
    assert_eq!(client.status("GET /a/ops/metrics", &[]).await, 200);
    for console in [
        "GET /a/ops",
        "GET /a/ops/",
        "GET /a/ops/console/0/src/main.js",
    ] {
        assert_eq!(client.status(console, &[]).await, 200, "{console}");
    }
    assert_eq!(
        client.status("GET /a/ops/api/v1/pools/default", &[]).await,
        401
    );
    assert_eq!(
        client
            .send("GET /a/ops/api/v1/pools/default", &token, "")
            .await
            .json(200)["name"],
        "default"
    );
    assert_eq!(
        client
            .status("POST /a/ops/api/v1/jobs/echo/trigger", &token)
            .await,
        202
    );
    client
        .send("GET /a/ops/api/v1/nothing", &token, "")
        .await
        .problem(404);
}

#[tokio::test]
async fn routes_can_also_be_nested_as_a_router_of_the_hosts_state() {
    let executor = builder("admin.listen = 'off'").start().await.unwrap();
    let app = Router::new().nest("/ops", executor.admin_router());
    let client = serve(app.with_state("home")).await;
    assert_eq!(client.status("GET /ops", &[]).await, 200);
    assert_eq!(client.status("GET /ops/api/v1/pools", &[]).await, 401);
}

#[tokio::test]
async fn merged_routes_are_closed_without_a_token_and_leave_the_hosts_alone() {
    let executor = builder("admin.listen = 'off'").start().await.unwrap();
    let app = Router::new()
        .fallback(|| async { "the host's" })
        .merge(executor.admin_router());
    let client = serve(app).await;
    assert_eq!(client.status("GET /healthz", &[]).await, 200);
    client.api("GET", "pools", "").await.problem(401);
    assert_eq!(client.send("GET /other", &[], "").await.body, "the host's");
}

fn samples(text: &str) -> Vec<(&str, f64)> {
    let lines = text
        .lines()
        .filter(|line| line.starts_with("executor_job_"));
    let mut samples: Vec<_> = lines.map(|line| line.rsplit_once(' ').unwrap()).collect();
    samples.sort_unstable();
    samples
        .into_iter()
        .map(|(series, value)| (series, value.parse().unwrap()))
        .collect()
}

#[tokio::test]
async fn a_services_recorder_gets_the_same_series() {
    let executor = builder("admin.listen = 'off'").start().await.unwrap();
    executor.trigger("echo").await.unwrap().wait().await;
    let recorder = PrometheusBuilder::new().build_recorder();
    // Twice, since counters must be set and not added to.
    executor.metrics().record(&recorder).await;
    executor.metrics().record(&recorder).await;
    let (theirs, ours) = (
        recorder.handle().render(),
        executor.metrics().render().await,
    );
    assert!(theirs.contains(r#"executor_job_runs_total{job_name="echo",status="succeeded"} 2"#));
    assert_eq!(samples(&theirs), samples(&ours));
}

#[tokio::test]
async fn the_global_recorder_is_left_to_the_service_and_fed_on_a_tick() {
    let executor = builder("").start().await.unwrap();
    let prometheus = PrometheusBuilder::new().install_recorder().unwrap();
    tokio::spawn(executor.metrics().feed(Duration::from_millis(10)));
    for max in [7, 9] {
        executor
            .pool("default")
            .unwrap()
            .tune(|settings| settings.max_threads = max)
            .unwrap();
        let line = format!("executor_pool_max_threads{{pool=\"default\"}} {max}");
        eventually(async || prometheus.render().contains(&line).then_some(())).await;
    }
}

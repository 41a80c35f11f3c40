//! How the executor stands: its metrics, its health and its backend.

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;

use super::{Admin, Metrics, Problem};
use crate::job::BackendStatus;

pub(super) async fn scrape(State(admin): State<Admin>) -> impl IntoResponse {
    let text = Metrics::new(admin.dispatcher().clone()).body().await;
    (
        [(
            header::CONTENT_TYPE,
            "text/plain; version=0.0.4; charset=utf-8",
        )],
        text,
    )
}

pub(super) async fn backend(State(admin): State<Admin>) -> Json<BackendStatus> {
    Json(admin.dispatcher().backend_status())
}

pub(super) async fn health(State(admin): State<Admin>) -> Result<&'static str, Problem> {
    match admin.dispatcher().health() {
        health if health.is_healthy() => Ok("ok\n"),
        health => Err(Problem::new(
            StatusCode::SERVICE_UNAVAILABLE,
            health.problems.join("\n"),
        )),
    }
}

pub(super) async fn readiness(State(admin): State<Admin>) -> Result<&'static str, Problem> {
    match admin.dispatcher().is_ready() {
        true => Ok("ok\n"),
        false => Err(Problem::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "the executor is taking no triggers",
        )),
    }
}

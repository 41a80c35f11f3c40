//! Serves the admin routes from a service's own axum router, and opens no second port.
//!
//! ```sh
//! EXECUTOR_ADMIN__TOKEN=secret cargo run -p executor-runtime --example mount_admin
//! curl -H 'Authorization: Bearer secret' -X POST localhost:3000/executor/api/v1/jobs/ping/trigger
//! ```

use axum::Router;
use axum::routing::get;
use executor_runtime::{Config, Executor, Job};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let mut config = Config::from_env()?;
    config.admin.listen = None;
    config.store.in_memory = true;
    let executor = Executor::builder(&config)
        .job(Job::new("ping", || "pong"))
        .start()
        .await?;
    executor.handle_signals().await?;

    let app = Router::new()
        .route("/", get(|| async { "the service's own page" }))
        .nest_service("/executor", executor.admin_router());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:3000").await?;
    tokio::select! {
        served = axum::serve(listener, app).into_future() => served?,
        stopped = executor.stopped() => stopped?,
    }
    Ok(())
}

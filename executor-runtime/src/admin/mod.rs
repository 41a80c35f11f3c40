//! The admin port: metrics, probes, and a console and an API to look at and steer pools, jobs and runs.
//!
//! An executor serves it on `admin.listen`. A service can also [mount](crate::Executor::admin_router) the
//! routes in its own router, or take just the [`Metrics`].

mod access;
mod alerts;
mod audit;
mod channels;
mod console;
mod cron;
mod extract;
mod history;
mod jobs;
mod metrics;
mod openapi;
mod overview;
mod pools;
mod problem;
mod reply;
mod runs;
mod tuning;

use std::io;
use std::sync::Arc;

use axum::extract::State;
use axum::http::{Method, StatusCode, Uri, header};
use axum::middleware::from_fn_with_state;
use axum::response::IntoResponse;
use axum::routing::{any, delete, get, post};
use axum::{Json, Router};
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use serde_json::json;

use self::access::{Access, Place};
pub(crate) use self::alerts::restore_silences;
pub use self::extract::{Path, Query, no_query};
pub use self::metrics::Metrics;
pub use self::problem::Problem;
use crate::config::{AdminConfig, Config};
use crate::job::{BackendStatus, Dispatcher};
use crate::net::Port;
use crate::tuning::Tuner;

pub(crate) const MAX_CONNECTIONS: usize = 128;

/// What every route works with.
#[derive(Clone, Debug)]
pub(crate) struct Admin(Arc<Context>);

#[derive(Debug)]
struct Context {
    dispatcher: Dispatcher,
    tuner: Tuner,
    config: AdminConfig,
    app: String,
    zone: Option<String>,
    history: history::History,
}

impl Admin {
    pub(crate) fn new(dispatcher: Dispatcher, tuner: Tuner, config: &Config) -> Self {
        let Config {
            admin, app, zone, ..
        } = config;
        Self(Arc::new(Context {
            dispatcher,
            tuner,
            config: admin.clone(),
            app: app.clone(),
            zone: zone.clone(),
            history: history::History::default(),
        }))
    }

    /// Serves `port` on the current runtime, until that shuts down.
    pub(crate) fn spawn(&self, port: Port) -> io::Result<()> {
        let place = match port.address().ip().to_canonical().is_loopback() {
            true => Place::Loopback,
            false => Place::Network,
        };
        tracing::info!(address = %port.address(), "the admin port is open");
        if place == Place::Network
            && self.0.config.token.is_none()
            && self.0.config.read_token.is_none()
        {
            tracing::warn!(
                "the admin port serves only /metrics and the probes until `admin.token` is set"
            );
        }
        let router = TowerToHyperService::new(self.router(place));
        tokio::spawn(port.serve(move |request, _| {
            let reply = router.call(request);
            async {
                let Ok(reply) = reply.await;
                reply
            }
        })?);
        Ok(())
    }

    pub(crate) fn mountable<S>(&self) -> Router<S> {
        self.router(Place::Mounted)
    }

    fn router<S>(&self, place: Place) -> Router<S> {
        let access = Arc::new(Access {
            config: self.0.config.clone(),
            place,
        });
        // A fallback would take over the unknown paths of a router that ours is merged into.
        let the_rest = if place == Place::Mounted {
            "/api/v1/{*rest}"
        } else {
            "/{*rest}"
        };
        let open = Router::new()
            .route("/metrics", get(scrape))
            .route("/healthz", get(health))
            .route("/readyz", get(readiness))
            .merge(console::routes())
            .method_not_allowed_fallback(wrong_method)
            .route_layer(from_fn_with_state(Arc::clone(&access), access::open));
        let (mut protected, routes) = api();
        if let Some(hooks) = self.dispatcher().hooks() {
            protected = protected.nest("/api/v1", hooks.routes().with_state(()));
        }
        let index = Json(json!({ "app": self.0.app, "routes": routes }));
        protected
            .route(
                "/api/v1",
                no_query(get(move || std::future::ready(index.clone()))),
            )
            .route("/openapi.json", get(openapi::document))
            .route(the_rest, any(no_route))
            .method_not_allowed_fallback(wrong_method)
            .route_layer(from_fn_with_state(access, access::protected))
            .merge(open)
            .with_state(self.clone())
    }

    fn dispatcher(&self) -> &Dispatcher {
        &self.0.dispatcher
    }
}

/// The API's routes, and a line about each for the index.
fn api() -> (Router<Admin>, Vec<String>) {
    let rules = no_query(get(tuning::show_rules)).patch(tuning::tune_rules);
    let routes = [
        ("GET", "session", no_query(get(overview::session))),
        ("GET", "overview", no_query(get(overview::show))),
        ("GET", "handlers", no_query(get(overview::handlers))),
        ("GET", "pools", no_query(get(pools::list))),
        (
            "GET, PATCH",
            "pools/{pool}",
            no_query(get(pools::show)).patch(pools::tune),
        ),
        ("DELETE", "pools/{pool}/overrides", delete(pools::reset)),
        ("GET", "pools/{pool}/history", get(history::show)),
        ("GET", "pools/{pool}/tasks", no_query(get(pools::tasks))),
        (
            "POST",
            "pools/{pool}/tasks/{task}/cancel",
            no_query(post(pools::cancel_task)),
        ),
        ("GET, POST", "jobs", get(jobs::list).post(jobs::create)),
        (
            "GET, PATCH, DELETE",
            "jobs/{job}",
            no_query(get(jobs::show))
                .patch(jobs::tune)
                .delete(jobs::remove),
        ),
        ("DELETE", "jobs/{job}/overrides", delete(jobs::reset)),
        ("POST", "jobs/{job}/trigger", no_query(post(jobs::trigger))),
        ("POST", "jobs/{job}/pause", no_query(post(jobs::pause))),
        ("POST", "jobs/{job}/resume", no_query(post(jobs::resume))),
        ("GET", "runs", get(runs::list)),
        ("GET", "runs/{run}", no_query(get(runs::show))),
        ("GET", "runs/{run}/fire", no_query(get(runs::fire))),
        ("GET", "runs/{run}/log", get(runs::log)),
        ("POST", "runs/{run}/cancel", no_query(post(runs::cancel))),
        ("POST", "runs/{run}/release", no_query(post(runs::release))),
        ("POST", "runs/{run}/rerun", no_query(post(runs::rerun))),
        ("GET", "backend", no_query(get(backend))),
        ("GET", "alerts", get(alerts::list)),
        ("GET", "alerts/history", get(alerts::history)),
        (
            "GET, POST",
            "silences",
            no_query(get(alerts::silences).post(alerts::silence)),
        ),
        (
            "DELETE",
            "silences/{silence}",
            no_query(delete(alerts::unsilence)),
        ),
        ("GET", "alerts/channels", no_query(get(channels::list))),
        ("POST", "alerts/test", post(channels::test)),
        ("GET, PATCH", "alerts/rules", rules.clone()),
        (
            "DELETE",
            "alerts/rules/overrides",
            delete(tuning::reset_rules),
        ),
        ("GET, PATCH", "alerts/rules/pools/{pool}", rules.clone()),
        (
            "DELETE",
            "alerts/rules/pools/{pool}/overrides",
            delete(tuning::reset_rules),
        ),
        ("GET, PATCH", "alerts/rules/jobs/{job}", rules.clone()),
        (
            "DELETE",
            "alerts/rules/jobs/{job}/overrides",
            delete(tuning::reset_rules),
        ),
        ("GET", "config", no_query(get(tuning::config))),
        ("GET", "audit", get(audit::list)),
        ("GET", "audit/{entry}", no_query(get(audit::show))),
        ("POST", "audit/{entry}/revert", post(audit::revert)),
        ("GET", "cron", get(cron::preview)),
    ];
    let mut router = Router::new();
    let mut index = [
        "GET /metrics",
        "GET /healthz",
        "GET /readyz",
        "GET /openapi.json",
    ]
    .map(String::from)
    .to_vec();
    for (methods, path, handlers) in routes {
        let path = format!("/api/v1/{path}");
        index.push(format!("{methods} {path}"));
        router = router.route(&path, handlers);
    }
    (router, index)
}

async fn scrape(State(admin): State<Admin>) -> impl IntoResponse {
    let text = Metrics::new(admin.dispatcher().clone()).body().await;
    (
        [(
            header::CONTENT_TYPE,
            "text/plain; version=0.0.4; charset=utf-8",
        )],
        text,
    )
}

async fn backend(State(admin): State<Admin>) -> Json<BackendStatus> {
    Json(admin.dispatcher().backend_status())
}

async fn health(State(admin): State<Admin>) -> Result<&'static str, Problem> {
    match admin.dispatcher().health() {
        health if health.is_healthy() => Ok("ok\n"),
        health => Err(Problem::new(
            StatusCode::SERVICE_UNAVAILABLE,
            health.problems.join("\n"),
        )),
    }
}

async fn readiness(State(admin): State<Admin>) -> Result<&'static str, Problem> {
    match admin.dispatcher().is_ready() {
        true => Ok("ok\n"),
        false => Err(Problem::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "the executor is taking no triggers",
        )),
    }
}

async fn no_route(uri: Uri) -> Problem {
    Problem::not_found(format_args!(
        "there is no route {}; `GET /api/v1` lists them",
        uri.path()
    ))
}

async fn wrong_method(method: Method) -> Problem {
    let detail = format!("this route does not take {method}; the `Allow` header says what it does");
    Problem::new(StatusCode::METHOD_NOT_ALLOWED, detail)
}

//! Which route leads where.

use std::sync::Arc;

use axum::http::{Method, StatusCode, Uri};
use axum::middleware::from_fn_with_state;
use axum::routing::{any, delete, get, post};
use axum::{Json, Router};
use serde_json::json;

use super::access::{self, Access, Place};
use super::{
    Admin, Problem, alerts, audit, channels, console, cron, history, jobs, no_query, openapi,
    overview, pools, probes, rules, runs, sources,
};

impl Admin {
    pub(super) fn router<S>(&self, place: Place) -> Router<S> {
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
            .route("/metrics", get(probes::scrape))
            .route("/healthz", get(probes::health))
            .route("/readyz", get(probes::readiness))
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
}

/// The API's routes, and a line about each for the index.
fn api() -> (Router<Admin>, Vec<String>) {
    let rules = no_query(get(rules::show)).patch(rules::tune);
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
        ("GET", "backend", no_query(get(probes::backend))),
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
        ("DELETE", "alerts/rules/overrides", delete(rules::reset)),
        ("GET, PATCH", "alerts/rules/pools/{pool}", rules.clone()),
        (
            "DELETE",
            "alerts/rules/pools/{pool}/overrides",
            delete(rules::reset),
        ),
        ("GET, PATCH", "alerts/rules/jobs/{job}", rules.clone()),
        (
            "DELETE",
            "alerts/rules/jobs/{job}/overrides",
            delete(rules::reset),
        ),
        ("GET", "config", no_query(get(sources::show))),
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

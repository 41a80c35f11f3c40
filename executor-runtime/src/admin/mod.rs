//! The admin port: metrics, probes, and a console and an API to look at and steer pools, jobs and runs.
//!
//! An executor serves it on `admin.listen`. A service can also [mount](crate::Executor::admin_router) the
//! routes in its own router, or take just the [`Metrics`].

mod access;
mod alerts;
mod audit;
mod change;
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
mod probes;
mod problem;
mod reply;
mod routes;
mod rules;
mod runs;
mod settings;
mod sources;

use std::io;
use std::sync::Arc;

use axum::Router;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;

use self::access::Place;
pub(crate) use self::alerts::restore_silences;
pub use self::extract::{Path, Query, no_query};
pub use self::metrics::Metrics;
pub use self::problem::Problem;
use crate::config::{AdminConfig, Config};
use crate::job::Dispatcher;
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

    fn dispatcher(&self) -> &Dispatcher {
        &self.0.dispatcher
    }
}

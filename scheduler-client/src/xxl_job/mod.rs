//! An executor for XXL-JOB admins from 2.2.0 on.
//!
//! The admin decides when a job runs, with which shards, and whether it is tried again. This backend
//! only translates: the admin's calls into the dispatcher's, and the store's results into callbacks.

mod access;
mod address;
mod admins;
mod diagnosis;
mod glue;
mod intake;
mod jobs;
mod log;
mod markup;
mod registry;
mod reporter;
mod routes;
mod settings;
mod status;
mod tls;
mod trigger;
mod wire;

use std::fmt;
use std::net::SocketAddr;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};

use executor_runtime::config::{Config, ConfigError};
use executor_runtime::job::{
    BackendError, BackendHooks, BackendStatus, Dispatcher, Duties, EditPolicy, HookFuture, Job,
    JobSettings, SchedulerBackend,
};
use executor_runtime::net::Port;
use parking_lot::Mutex;
use tokio::sync::SetOnce;
use tokio::task::JoinSet;

use self::admins::Admins;
use self::glue::Glue;
use self::intake::Intake;
use self::settings::{ROUTING_LAG, Settings};
use self::status::Refusals;

/// An admin has up to 500 threads that trigger, each with a connection of its own.
const MAX_CONNECTIONS: usize = 512;

/// The backend that `scheduler.backend = "xxl-job"` chooses.
///
/// [`from_config`](crate::from_config) makes it. Make it yourself to serve its routes in your own server:
///
/// ```no_run
/// use executor_runtime::{Config, Executor};
/// use scheduler_client::XxlJob;
///
/// # async fn serve() -> anyhow::Result<()> {
/// // listen = "off", address = "http://billing-1:8080/xxl"
/// let config = Config::load("executor.toml")?;
/// let backend = XxlJob::from_config(&config)?;
/// let app = axum::Router::new().nest("/xxl", backend.router()?);
/// let listener = tokio::net::TcpListener::bind("0.0.0.0:8080").await?;
/// tokio::spawn(axum::serve(listener, app).into_future());
/// Executor::builder(&config).backend(backend).run().await?;
/// # Ok(()) }
/// ```
pub struct XxlJob {
    node: Arc<Node>,
    port: Option<Port>,
    /// Why the routes may not be mounted, if they may not.
    unmountable: Option<ConfigError>,
}

/// What the routes, the registry, the reporter and the status share.
struct Node {
    settings: Settings,
    admins: Admins,
    glue: Glue,
    /// Set while the backend runs. Mounted routes exist before that, and after.
    intake: Mutex<Option<Intake>>,
    listening: OnceLock<SocketAddr>,
    /// What the admins know us as.
    address: OnceLock<String>,
    /// The executor has been told to stop.
    leaving: SetOnce<()>,
    refusals: Refusals,
    refused_results: AtomicUsize,
}

impl XxlJob {
    /// Reads `[scheduler]`. It does no I/O.
    pub fn from_config(config: &Config) -> Result<Self, ConfigError> {
        let settings = Settings::read(config)?;
        let error = |key, message: &dyn fmt::Display| config.error_at(&["scheduler", key], message);
        let unmountable = (settings.check_exposure().err())
            .filter(|_| settings.enabled)
            .map(|why| error("access_token", &why));
        let node = Node {
            admins: Admins::new(&settings).map_err(|why| error("admin_addresses", &why))?,
            glue: Glue::new(&settings.glue, &config.data_dir),
            settings,
            intake: Mutex::default(),
            listening: OnceLock::new(),
            address: OnceLock::new(),
            leaving: SetOnce::new(),
            refusals: Refusals::default(),
            refused_results: AtomicUsize::new(0),
        };
        Ok(Self {
            node: Arc::new(node),
            port: None,
            unmountable,
        })
    }

    /// The routes that an admin calls, to nest in or merge with the service's own router. Keep that
    /// server up until the executor has stopped, as triggers still arrive during a drain.
    ///
    /// # Errors
    ///
    /// If there is no access token, or only the default one: a mounted route may be reachable from anywhere.
    pub fn router<S>(&self) -> Result<axum::Router<S>, ConfigError>
    where
        S: Clone + Send + Sync + 'static,
    {
        match &self.unmountable {
            Some(error) => Err(error.clone()),
            None => Ok(routes::mountable(&self.node)),
        }
    }

    fn open_port(&mut self) -> Result<(), BackendError> {
        let settings = &self.node.settings;
        let Some(address) = settings.listen.filter(|_| settings.enabled) else {
            return Ok(());
        };
        let mut port = Port::bind(address, MAX_CONNECTIONS).map_err(|error| {
            format!("cannot listen on {address} (`scheduler.listen` chooses another): {error}")
        })?;
        if let Some((cert, key)) = &settings.tls {
            port = port.tls(tls::load(cert, key)?);
        }
        self.node.listening.get_or_init(|| port.address());
        self.port = Some(port);
        Ok(())
    }
}

impl SchedulerBackend for XxlJob {
    fn jobs(&self) -> Vec<Job> {
        self.node.glue.jobs()
    }

    fn validate(&mut self, jobs: &[&JobSettings]) -> Result<(), BackendError> {
        jobs::name_unused_settings(jobs);
        Ok(())
    }

    fn edit_policy(&self) -> Option<Box<dyn EditPolicy>> {
        Some(Box::new(jobs::AdminOwnsSchedules))
    }

    fn hooks(&mut self, _: &Dispatcher) -> Result<Option<Arc<dyn BackendHooks>>, BackendError> {
        self.open_port()?;
        Ok(Some(Arc::clone(&self.node) as _))
    }

    async fn run(self, dispatcher: Dispatcher) -> Result<(), BackendError> {
        let node = &self.node;
        if !node.settings.enabled {
            tracing::warn!(
                "the XXL-JOB executor is turned off, so jobs run only when triggered here"
            );
            return Ok(());
        }
        if node.settings.linger < ROUTING_LAG {
            tracing::warn!(
                linger = ?node.settings.linger,
                "an admin sends triggers for up to 30 s after this executor has left, which is longer \
                 than it stays; with a `drain` of 65 s or more and no `scheduler.linger`, a deploy misses none"
            );
        }
        node.glue.remove_leftovers();
        let (intake, forward) = Intake::open(dispatcher.clone());
        let _attached = Attached::new(node, intake);
        // Dropping the set ends these.
        let mut background = JoinSet::new();
        background.spawn(forward);
        if let Some(port) = self.port {
            tracing::info!(address = %port.address(), "the XXL-JOB executor's port is open");
            let node = Arc::clone(node);
            background.spawn(port.serve(move |request, peer| {
                routes::answer(Arc::clone(&node), request, Some(peer.ip()))
            })?);
        }
        background.spawn(status::raise_alerts(Arc::clone(node), dispatcher.clone()));

        let reported = SetOnce::new();
        let report = async {
            reporter::run(node, &dispatcher).await;
            let _ = reported.set(());
        };
        tokio::select! {
            _ = async { tokio::join!(report, registry::run(node, &dispatcher, &reported)) } => Ok(()),
            Some(Err(panic)) = background.join_next() => Err(panic.into()),
        }
    }
}

impl BackendHooks for Node {
    fn duties(&self) -> Duties {
        Duties::BACKEND
    }

    fn openapi(&self) -> &'static [&'static str] {
        &[include_str!("openapi.yaml")]
    }

    fn status(&self) -> BackendStatus {
        status::of(self)
    }

    fn before_drain(&self) -> Option<HookFuture<()>> {
        let _ = self.leaving.set(());
        let linger = self.settings.linger;
        (self.settings.enabled && self.admins.may_know_us()).then(|| {
            tracing::info!(
                ?linger,
                "leaving, and taking the triggers that the admin still sends"
            );
            Box::pin(async move { tokio::time::sleep(linger).await }) as _
        })
    }
}

impl Node {
    fn intake(&self) -> Option<Intake> {
        self.intake.lock().clone()
    }
}

/// Gives the routes the dispatcher until it is dropped, so that a mounted router keeps none alive.
struct Attached<'a>(&'a Node);

impl<'a> Attached<'a> {
    fn new(node: &'a Node, intake: Intake) -> Self {
        *node.intake.lock() = Some(intake);
        Self(node)
    }
}

impl Drop for Attached<'_> {
    fn drop(&mut self) {
        self.0.intake.lock().take();
    }
}

impl fmt::Debug for XxlJob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("XxlJob")
            .field("app_name", &self.node.settings.app_name)
            .finish_non_exhaustive()
    }
}

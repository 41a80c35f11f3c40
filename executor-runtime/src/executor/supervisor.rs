//! The thread that runs the backend, the admin port and the drain, away from all user code.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};

use super::{Executor, ExecutorError};
use crate::admin::{self, Admin};
use crate::alert::channels::OwnChannels;
use crate::config::Config;
use crate::job::{AnyBackend, BackendError, Dispatcher, NoHooks, SchedulerBackend};
use crate::net::Port;
use crate::tuning::{Centre, Tuner};

/// How long a backend has to report its last results, and then the alerts to go out, if the drain has that long left.
const REPORT_LIMIT: Duration = Duration::from_secs(3);

pub(super) struct Supervisor {
    pub(super) dispatcher: Dispatcher,
    pub(super) backend: Option<AnyBackend>,
    pub(super) channels: OwnChannels,
    pub(super) centre: Option<Centre>,
    pub(super) config: Arc<Config>,
}

impl Supervisor {
    pub(super) async fn start(self) -> Result<Executor, ExecutorError> {
        let dispatcher = self.dispatcher.clone();
        self.spawn().await.inspect_err(|_| dispatcher.close())
    }

    async fn spawn(mut self) -> Result<Executor, ExecutorError> {
        self.dispatcher.alerts().configure(&self.config.alerts);
        admin::restore_silences(&self.dispatcher);
        let channels = self.dispatcher.channels();
        channels.adopt(std::mem::take(&mut self.channels));
        (channels.start(self.dispatcher.plan_channels(&self.config)?))
            .map_err(|error| ExecutorError::system("start the alert channels' threads", error))?;
        // After the channels, which have heard of the alerts that it takes over from the last process.
        (self.dispatcher.start_alerts(&self.config))
            .map_err(|error| ExecutorError::system("start the alerts' threads", error))?;
        let centre = self.centre.take();
        let tuner = Tuner::new(
            self.dispatcher.clone(),
            Arc::clone(&self.config),
            centre.as_ref(),
        )?;
        if let Some(backend) = &mut self.backend {
            let hooks = (backend.hooks(&self.dispatcher))
                .map_err(|error| ExecutorError::Backend(error.into()))?;
            self.dispatcher
                .set_hooks(Some(hooks.unwrap_or_else(|| Arc::new(NoHooks))));
        }
        let admin = Admin::new(self.dispatcher.clone(), tuner.clone(), &self.config);
        let port = self.config.admin.listen.map(bind).transpose()?;
        if let Some((port, hooks)) = port.as_ref().zip(self.dispatcher.hooks()) {
            hooks.admin_is_at(port.address());
        }
        self.dispatcher.recover()?;
        (tuner.start()).map_err(|error| ExecutorError::system("start the tuning thread", error))?;
        let executor = Executor {
            admin: admin.clone(),
            admin_address: port.as_ref().map(Port::address),
            dispatcher: self.dispatcher.clone(),
            stopped: Arc::default(),
        };
        let stopped = Arc::clone(&executor.stopped);
        let kept = tuner.clone();
        let supervise = move |runtime: Runtime, ()| {
            let dispatcher = self.dispatcher.clone();
            let result = runtime.block_on(self.supervise());
            // Closes every socket, and does not wait for a name lookup that hangs.
            runtime.shutdown_background();
            // Its thread goes on only as long as there is a handle.
            drop(kept);
            dispatcher.close();
            let _ = stopped.set(result);
        };
        let open_port = move || {
            admin.keep_history();
            port.map_or(Ok(()), |port| admin.spawn(port))
        };
        spawn_runtime("executor-supervisor", open_port, supervise)
            .await
            .map_err(|error| ExecutorError::system("start the supervision thread", error))?;
        if let Some(centre) = centre {
            centre.spawn(tuner, executor.dispatcher.clone());
        }
        Ok(executor)
    }

    async fn supervise(self) -> Result<(), ExecutorError> {
        let dispatcher = self.dispatcher;
        tokio::spawn(dispatcher.clone().break_wait_cycles());
        tokio::spawn(dispatcher.clone().tend());
        let recalling = dispatcher.clone();
        tokio::task::spawn_blocking(move || recalling.recall_successes());
        let backend = tokio::spawn(run_backend(self.backend, dispatcher.clone()));

        dispatcher.stopping().await;
        let (began, limit) = (Instant::now(), self.config.drain);
        tracing::info!(limit = %executor_cron::format_duration(limit), "draining");
        // The margin is for getting back to the caller of `run`.
        let limit = limit - (limit / 20).min(Duration::from_millis(250));
        if !backend.is_finished()
            && let Some(hold) = dispatcher.hooks().and_then(|hooks| hooks.before_drain())
        {
            // In a task of its own, so that a panic in it does not take the drain with it.
            let _ = timeout(limit / 2, tokio::spawn(hold)).await;
        }
        dispatcher.stop_admitting();
        dispatcher
            .drain(limit.saturating_sub(began.elapsed()))
            .await;
        let left = || limit.saturating_sub(began.elapsed());
        // The last failures go out while the backend reports, which may take all the time that is left.
        dispatcher.alerts().hurry();
        let result = timeout(left().min(REPORT_LIMIT), backend).await;
        let for_alerts = (left() / 10).min(REPORT_LIMIT);
        (dispatcher.finish_pools(left().saturating_sub(for_alerts))).await;
        dispatcher.finish_alerts(left().min(REPORT_LIMIT)).await;
        dispatcher.close_alerts(left()).await;
        tracing::info!("the executor has stopped");
        match result {
            Ok(result) => flatten(result).map_err(|error| ExecutorError::Backend(error.into())),
            Err(_) => {
                tracing::warn!(
                    "the scheduler backend did not return after the drain, and was dropped"
                );
                Ok(())
            }
        }
    }
}

fn bind(address: SocketAddr) -> Result<Port, ExecutorError> {
    Port::bind(address, admin::MAX_CONNECTIONS).map_err(|error| {
        let setting = "`admin.listen` or EXECUTOR_ADMIN__LISTEN chooses another";
        ExecutorError::system(format!("open the admin port {address} ({setting})"), error)
    })
}

/// An executor whose backend has failed would look alive and run nothing, so it stops.
async fn run_backend(
    backend: Option<AnyBackend>,
    dispatcher: Dispatcher,
) -> Result<(), BackendError> {
    let Some(backend) = backend else {
        return Ok(());
    };
    let result = flatten(tokio::spawn(backend.run(dispatcher.clone())).await);
    if let Err(error) = &result {
        tracing::error!(error, "the scheduler backend failed");
        dispatcher.begin_drain();
    }
    result
}

fn flatten(
    joined: Result<Result<(), BackendError>, tokio::task::JoinError>,
) -> Result<(), BackendError> {
    joined?
}

/// Starts a thread with a runtime of its own. Returns once `prepare` has run there, while `work` goes on.
pub(super) async fn spawn_runtime<T>(
    name: &str,
    prepare: impl FnOnce() -> io::Result<T> + Send + 'static,
    work: impl FnOnce(Runtime, T) + Send + 'static,
) -> io::Result<()> {
    let (report, prepared) = oneshot::channel();
    thread::Builder::new()
        .name(name.to_owned())
        .spawn(move || {
            let ready = Builder::new_current_thread()
                .enable_all()
                .build()
                .and_then(|runtime| {
                    let prepared = runtime.block_on(async { prepare() })?;
                    Ok((runtime, prepared))
                });
            match ready {
                // If the caller gave up waiting, nobody holds a handle with which to stop the work.
                Ok((runtime, prepared)) => {
                    if report.send(Ok(())).is_ok() {
                        work(runtime, prepared);
                    }
                }
                Err(error) => drop(report.send(Err(error))),
            }
        })?;
    prepared.await.map_err(io::Error::other)?
}

//! A job as the code declares it.

use std::sync::Arc;
use std::time::Duration;

use super::Handler;
use super::RetryPolicy;
use super::handler::AnyHandler;
use super::kinds::Kind;
use super::private::Registration;
use crate::config::{Interrupted, Isolation, Misfire, Overlap, Route};

/// The pool that every executor has, and that runs a job unless it names another.
pub(crate) const DEFAULT_POOL: &str = "default";

/// When a job fires.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Schedule {
    /// At the times of a cron expression.
    Cron(String),
    /// At each multiple of this interval since the Unix epoch.
    Every(Duration),
    /// This long after the fire before has ended.
    Delay(Duration),
    /// Once, at this date and time.
    At(String),
}

/// The settings in force for a job: the config's, or else the code's, or else the defaults.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct JobSettings {
    /// The job's name.
    pub name: String,
    /// The name under which its function was registered.
    pub handler: String,
    /// What that handler is.
    pub kind: Kind,
    /// When it fires. Without a schedule it runs only when triggered.
    pub schedule: Option<Schedule>,
    /// The date or time at which its schedule begins.
    pub start: Option<String>,
    /// The last date or time of its schedule.
    pub end: Option<String>,
    /// Days that its schedule leaves out.
    pub exclude: Vec<String>,
    /// The most by which a scheduled fire is delayed at random.
    pub jitter: Option<Duration>,
    /// The jobs that must succeed first.
    pub after: Vec<String>,
    /// How long a scheduled time waits for those. `None` is half of the time until the next.
    pub wait_limit: Option<Duration>,
    /// The IANA zone of its cron expression and dates: its own or else the config's. `None` is the system's.
    pub zone: Option<String>,
    /// How many runs one fire makes.
    pub shards: u32,
    /// Each shard's own parameter, by index, or nothing.
    pub shard_params: Vec<String>,
    /// The parameters of a trigger that brings none.
    pub params: String,
    /// The pool that runs its handler.
    pub pool: String,
    /// How long one run may take, sub-tasks included. `None` leaves it to the pool's `run_timeout`.
    pub timeout: Option<Duration>,
    /// What happens when a shard is due while its earlier run has not ended.
    pub overlap: Overlap,
    /// What happens to a fire time that was missed.
    pub misfire: Misfire,
    /// When a shard is tried again.
    pub retry: RetryPolicy,
    /// Whether the handler runs on a thread or in a child process.
    pub isolation: Isolation,
    /// How a cluster chooses the node for each shard.
    pub route: Route,
    /// What a node of a cluster must have to run it.
    pub labels: Vec<String>,
}

/// A handler with a name and default settings, for registration without `#[job_handler]`.
///
/// Each method is a key of the attribute and of the job's section in the config, which overrides it.
/// The settings are checked when the executor starts.
///
/// ```
/// use executor_runtime::{Job, JobContext};
///
/// let job = Job::new("greet", |ctx: JobContext| format!("hello, {}", ctx.params()))
///     .cron("0 0 9 * * ?")
///     .params("world");
/// ```
#[derive(Clone, Debug)]
#[must_use = "a job does nothing until it is given to the executor's builder"]
pub struct Job {
    pub(crate) settings: JobSettings,
    pub(crate) handler: AnyHandler,
}

impl Job {
    /// A job of one shard, with no schedule and no time-out, on the `default` pool.
    #[track_caller]
    pub fn new<H: Handler<M>, M>(name: impl Into<String>, handler: H) -> Self {
        let handler = Arc::new(handler);
        let call = move |ctx| Arc::clone(&handler).call(ctx);
        Self::with_handler(name.into(), AnyHandler::new(H::CHECKS, call))
    }

    pub(crate) fn with_handler(name: String, handler: AnyHandler) -> Self {
        let settings = JobSettings {
            handler: name.clone(),
            name,
            kind: Kind::Function,
            schedule: None,
            start: None,
            end: None,
            exclude: Vec::new(),
            jitter: None,
            after: Vec::new(),
            wait_limit: None,
            zone: None,
            shards: 1,
            shard_params: Vec::new(),
            params: String::new(),
            pool: DEFAULT_POOL.to_owned(),
            timeout: None,
            overlap: Overlap::default(),
            misfire: Misfire::default(),
            retry: RetryPolicy::default(),
            isolation: Isolation::default(),
            route: Route::default(),
            labels: Vec::new(),
        };
        Self { settings, handler }
    }

    /// Every job declared with `#[job_handler]` in this program, in no particular order.
    ///
    /// A library crate that the program never names contributes none; `use that_crate as _;` names it.
    pub fn declared() -> impl Iterator<Item = Job> {
        inventory::iter::<Registration>
            .into_iter()
            .map(|job| job.0())
    }

    /// The settings so far, before any config overrides them.
    pub fn settings(&self) -> &JobSettings {
        &self.settings
    }

    /// Fires at the times of a cron expression.
    pub fn cron(mut self, expression: impl Into<String>) -> Self {
        self.settings.schedule = Some(Schedule::Cron(expression.into()));
        self
    }

    /// Fires at each multiple of `interval` since the Unix epoch.
    pub fn every(mut self, interval: Duration) -> Self {
        self.settings.schedule = Some(Schedule::Every(interval));
        self
    }

    /// The IANA zone in which the cron expression is read.
    pub fn zone(mut self, zone: impl Into<String>) -> Self {
        self.settings.zone = Some(zone.into());
        self
    }

    /// How many runs one fire makes.
    pub fn shards(mut self, total: u32) -> Self {
        self.settings.shards = total;
        self
    }

    /// One parameter for each shard, in order.
    pub fn shard_params(mut self, params: impl IntoIterator<Item: Into<String>>) -> Self {
        self.settings.shard_params = params.into_iter().map(Into::into).collect();
        self
    }

    /// The parameters of a trigger that brings none.
    pub fn params(mut self, params: impl Into<String>) -> Self {
        self.settings.params = params.into();
        self
    }

    /// The pool that runs the handler.
    pub fn pool(mut self, name: impl Into<String>) -> Self {
        self.settings.pool = name.into();
        self
    }

    /// How long one run may take from its start, sub-tasks included.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.settings.timeout = Some(limit);
        self
    }

    /// What happens when a shard is due while its earlier run has not ended.
    pub fn overlap(mut self, policy: Overlap) -> Self {
        self.settings.overlap = policy;
        self
    }

    /// What happens to a fire time that was missed.
    pub fn misfire(mut self, policy: Misfire) -> Self {
        self.settings.misfire = policy;
        self
    }

    /// How often a shard that fails or times out is tried again.
    pub fn retries(mut self, count: u32) -> Self {
        self.settings.retry.retries = count;
        self
    }

    /// The wait before the first retry, which doubles for each further one.
    pub fn retry_backoff(mut self, wait: Duration) -> Self {
        self.settings.retry.backoff = wait;
        self
    }

    /// The longest wait before a retry.
    pub fn retry_max_backoff(mut self, wait: Duration) -> Self {
        self.settings.retry.max_backoff = wait;
        self
    }

    /// The largest share, from 0 to 1, by which a wait is made longer at random.
    pub fn retry_jitter(mut self, share: f64) -> Self {
        self.settings.retry.jitter = share;
        self
    }

    /// What becomes of a shard that a crash or a drain cut off.
    pub fn interrupted(mut self, policy: Interrupted) -> Self {
        self.settings.retry.interrupted = policy;
        self
    }

    /// Whether the handler runs on a thread or in a child process.
    pub fn isolation(mut self, isolation: Isolation) -> Self {
        self.settings.isolation = isolation;
        self
    }

    /// How a cluster chooses the node for each shard.
    pub fn route(mut self, route: Route) -> Self {
        self.settings.route = route;
        self
    }

    /// Keeps it to the nodes of a cluster that have all of these labels.
    pub fn labels(mut self, labels: impl IntoIterator<Item: Into<String>>) -> Self {
        self.settings.labels = labels.into_iter().map(Into::into).collect();
        self
    }
}

//! What an operator sees of the backend: `GET /api/v1/backend`, and alerts.

use std::convert::Infallible;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};

use executor_runtime::alert::{Condition, Kind};
use executor_runtime::job::{BackendStatus, Dispatcher, Queue};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Serialize, Serializer};

use super::Node;
use super::admins::AdminStatus;

const TICK: Duration = Duration::from_secs(1);
const LOG_REFUSALS_EVERY: Duration = Duration::from_secs(10);
const QUEUES_SHOWN: usize = 100;

#[derive(Serialize)]
struct Details<'a> {
    enabled: bool,
    app_name: &'a str,
    listen: Option<SocketAddr>,
    address: Option<&'a String>,
    leaving: bool,
    linger_seconds: f64,
    admins: Vec<AdminStatus>,
    unreported_results: usize,
    refused_results: usize,
    /// Those whose first run has waited longest come first.
    queues: Vec<QueueStatus>,
    last_refused_request: Option<Refusal>,
}

#[derive(Serialize)]
struct QueueStatus {
    key: String,
    job: String,
    waiting: usize,
    oldest_wait_seconds: f64,
}

#[derive(Clone, Serialize)]
struct Refusal {
    #[serde(serialize_with = "time")]
    at: Option<SystemTime>,
    from: Option<IpAddr>,
    reason: String,
    /// How many requests have been refused in all.
    count: u64,
}

/// Requests that were turned away before they reached a job.
#[derive(Default)]
pub(super) struct Refusals(Mutex<(Option<Refusal>, Option<Instant>)>);

impl Refusals {
    /// Logs sparingly, as anyone who reaches the port can cause this.
    pub(super) fn note(&self, from: Option<IpAddr>, reason: &str) {
        let mut state = self.0.lock();
        let (last, logged) = &mut *state;
        let count = last.as_ref().map_or(0, |last| last.count) + 1;
        *last = Some(Refusal {
            at: Some(SystemTime::now()),
            from,
            reason: reason.to_owned(),
            count,
        });
        if logged.is_none_or(|logged| logged.elapsed() >= LOG_REFUSALS_EVERY) {
            *logged = Some(Instant::now());
            drop(state);
            let from = from.map(tracing::field::display);
            tracing::warn!(
                from,
                count,
                "the XXL-JOB executor refused a request: {reason}"
            );
        }
    }
}

pub(super) fn time<S: Serializer>(time: &Option<SystemTime>, to: S) -> Result<S::Ok, S::Error> {
    let time = time.and_then(|time| Timestamp::try_from(time).ok());
    time.map(|time| format!("{time:.3}")).serialize(to)
}

pub(super) fn of(node: &Node) -> BackendStatus {
    let dispatcher = node.intake().map(|intake| intake.dispatcher);
    let queues = dispatcher
        .as_ref()
        .map(Dispatcher::queues)
        .unwrap_or_default();
    let show = |queue: Queue| QueueStatus {
        key: queue.key.to_string(),
        job: queue.job.to_string(),
        waiting: queue.waiting,
        oldest_wait_seconds: queue.oldest_wait.as_secs_f64(),
    };
    let details = Details {
        enabled: node.settings.enabled,
        app_name: &node.settings.app_name,
        listen: node.listening.get().copied(),
        address: node.address.get(),
        leaving: node.leaving.initialized(),
        linger_seconds: node.settings.linger.as_secs_f64(),
        admins: node.admins.statuses(),
        unreported_results: dispatcher.map_or(0, |dispatcher| dispatcher.results().pending()),
        refused_results: node.refused_results.load(Relaxed),
        queues: queues.into_iter().take(QUEUES_SHOWN).map(show).collect(),
        last_refused_request: node.refusals.0.lock().0.clone(),
    };
    let mut status = BackendStatus::new("xxl-job");
    status.problem = problem(&details.admins);
    status.details = serde_json::to_value(details).expect("plain structs");
    status
}

/// One admin that works is enough.
fn problem(admins: &[AdminStatus]) -> Option<String> {
    let describe =
        |admin: &AdminStatus| Some(format!("{}: {}", admin.address, admin.problem.as_ref()?));
    let problems: Vec<_> = admins.iter().map(describe).collect::<Option<_>>()?;
    (!problems.is_empty()).then(|| format!("no XXL-JOB admin can be used. {}", problems.join("; ")))
}

pub(super) async fn raise_alerts(node: Arc<Node>, dispatcher: Dispatcher) -> Infallible {
    let alerts = dispatcher.alerts();
    let set = |rule: &'static str, summary: Option<String>| {
        let condition =
            Condition::new(Kind::Backend, summary.as_deref().unwrap_or_default()).rule(rule);
        match summary {
            Some(_) => alerts.raise(condition),
            None => alerts.clear(condition),
        }
    };
    loop {
        tokio::time::sleep(TICK).await;
        set("unreachable", problem(&node.admins.statuses()));
        let refused = node.refused_results.load(Relaxed);
        let summary = || format!("the XXL-JOB admin refuses {refused} results; the log says why");
        set("refused-results", (refused > 0).then(summary));
    }
}

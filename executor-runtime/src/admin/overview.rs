//! `/api/v1/session`, `/overview` and `/handlers`: where a caller is, and what is wrong there.

use std::time::SystemTime;

use axum::extract::State;
use axum::{Extension, Json};
use serde::Serialize;

use super::Admin;
use super::access::Role;
use super::jobs::Failing;
use super::pools::{Stuck, TaskView};
use super::reply::{Items, Time};
use crate::alert::Alert;
use crate::job::{BackendStatus, JobInfo};
use crate::store::RunStatus;

/// How many of each kind of trouble are shown. The rest are counted.
const SHOWN: usize = 20;
const UPCOMING: usize = 6;

#[derive(Serialize)]
pub(super) struct SessionView {
    app: String,
    instance: String,
    version: &'static str,
    now: Time,
    zone: Option<String>,
    can_write: bool,
    backend: String,
    schedule_owner: Option<String>,
}

#[derive(Serialize)]
pub(super) struct Overview {
    now: Time,
    ready: bool,
    /// Why `/healthz` fails.
    problems: Vec<String>,
    backend: BackendStatus,
    alerts: Sample<Alert>,
    stuck_tasks: Sample<StuckTask>,
    failing_jobs: Sample<JobBrief>,
    /// The jobs that fire next.
    upcoming: Vec<JobBrief>,
    jobs: usize,
    paused_jobs: usize,
    running_runs: u64,
    queued_runs: u64,
}

/// The first few of a list.
#[derive(Serialize)]
struct Sample<T> {
    items: Vec<T>,
    total: usize,
}

#[derive(Serialize)]
struct StuckTask {
    pool: String,
    #[serde(flatten)]
    task: TaskView,
}

#[derive(Serialize)]
struct JobBrief {
    name: String,
    next_fire: Option<Time>,
    last_success: Option<Time>,
    recent: Vec<RunStatus>,
}

#[derive(Serialize)]
pub(super) struct HandlerView {
    name: String,
}

pub(super) async fn session(
    State(admin): State<Admin>,
    Extension(role): Extension<Role>,
) -> Json<SessionView> {
    let dispatcher = admin.dispatcher();
    Json(SessionView {
        app: admin.0.app.clone(),
        instance: dispatcher.alerts().instance(),
        version: env!("CARGO_PKG_VERSION"),
        now: Time(SystemTime::now()),
        zone: admin.0.zone.clone(),
        can_write: role == Role::Writer,
        backend: dispatcher.backend_status().name,
        schedule_owner: dispatcher.schedule_owner().map(str::to_owned),
    })
}

pub(super) async fn handlers(State(admin): State<Admin>) -> Json<Items<HandlerView>> {
    let names = admin.dispatcher().catalog().handler_names();
    let view = |name: &str| HandlerView { name: name.into() };
    Json(names.map(view).collect())
}

pub(super) async fn show(State(admin): State<Admin>) -> Json<Overview> {
    let dispatcher = admin.dispatcher();
    let alerts = dispatcher.alerts().firing();
    let stuck = Stuck::by(&alerts);
    let failing = Failing::by(&alerts);
    let mut overview = Overview {
        now: Time(SystemTime::now()),
        ready: dispatcher.is_ready(),
        problems: dispatcher.health().problems,
        backend: dispatcher.backend_status(),
        alerts: Sample::default(),
        stuck_tasks: Sample::default(),
        failing_jobs: Sample::default(),
        upcoming: Vec::new(),
        jobs: 0,
        paused_jobs: 0,
        running_runs: 0,
        queued_runs: 0,
    };
    (alerts.into_iter()).for_each(|alert| overview.alerts.offer(|| alert));
    for pool in dispatcher.pools() {
        // Probing reads `/proc` for every thread, which a pool with nothing stuck is spared.
        if (pool.unprobed_tasks().iter()).any(|task| stuck.has(&pool, task)) {
            for task in (pool.tasks().into_iter()).filter(|task| stuck.has(&pool, task)) {
                overview.stuck_tasks.offer(|| StuckTask {
                    pool: pool.name().to_owned(),
                    task: TaskView::new(task, true),
                });
            }
        }
    }
    for job in dispatcher.catalog().infos() {
        // The timer shares this thread.
        tokio::task::coop::consume_budget().await;
        overview.count(&job, &failing);
    }
    Json(overview)
}

impl Overview {
    fn count(&mut self, job: &JobInfo, failing: &Failing) {
        self.jobs += 1;
        self.paused_jobs += usize::from(job.paused);
        self.running_runs += job.stats.count(RunStatus::Running);
        self.queued_runs += job.stats.count(RunStatus::Queued);
        if failing.has(job) {
            self.failing_jobs.offer(|| JobBrief::from(job));
        }
        if job.next_fire.is_some() && !job.paused {
            let is_earlier =
                |other: &JobBrief| other.next_fire.as_ref().map(|time| time.0) <= job.next_fire;
            let place = self.upcoming.partition_point(is_earlier);
            if place < UPCOMING {
                self.upcoming.insert(place, job.into());
                self.upcoming.truncate(UPCOMING);
            }
        }
    }
}

impl<T> Default for Sample<T> {
    fn default() -> Self {
        Self {
            items: Vec::new(),
            total: 0,
        }
    }
}

impl<T> Sample<T> {
    fn offer(&mut self, item: impl FnOnce() -> T) {
        self.total += 1;
        if self.items.len() < SHOWN {
            self.items.push(item());
        }
    }
}

impl From<&JobInfo> for JobBrief {
    fn from(job: &JobInfo) -> Self {
        Self {
            name: job.settings.name.clone(),
            next_fire: job.next_fire.map(Time),
            last_success: job.stats.last_success.map(Time),
            recent: job.stats.recent().collect(),
        }
    }
}

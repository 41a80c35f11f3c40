//! `/api/v1/pools`: settings, statistics and running tasks.

use std::collections::{BTreeMap, HashSet};

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};

use super::Admin;
use super::change::Change;
use super::extract::Path;
use super::problem::Problem;
use super::reply::{Items, Reply};
use super::settings::{SettingsView, TaggedReply};
use crate::alert::{Alert, Kind, Sizing};
use crate::interrupt::Reason;
use crate::pool::{Activity, Histogram, Outcome, Pool, Stats, TaskInfo};
use crate::store::Progress;
use crate::tuning::{Edit, Subject, Terms};

#[derive(Deserialize)]
pub(super) struct PoolPath {
    pub(super) pool: String,
}

#[derive(Deserialize)]
pub(super) struct TaskPath {
    pool: String,
    task: u64,
}

#[derive(Serialize)]
pub(super) struct PoolView {
    name: String,
    #[serde(flatten)]
    settings: SettingsView,
    stats: StatsView,
    sizing: Sizing,
}

#[derive(Serialize)]
struct StatsView {
    threads: usize,
    active: usize,
    idle: usize,
    largest: usize,
    abandoned: usize,
    queue_depth: usize,
    oldest_queued_seconds: Option<f64>,
    waiting_submitters: usize,
    submitted: u64,
    outcomes: BTreeMap<&'static str, u64>,
    caller_runs: u64,
    spawn_failures: u64,
    hook_panics: u64,
    queue_wait_seconds: Percentiles,
    run_seconds: Percentiles,
}

#[derive(Serialize)]
struct Percentiles {
    p50: Option<f64>,
    p90: Option<f64>,
    p99: Option<f64>,
}

#[derive(Serialize)]
pub(super) struct TaskView {
    id: u64,
    name: Option<String>,
    job: Option<String>,
    run: Option<u64>,
    origin: String,
    age_seconds: f64,
    interrupted: Option<&'static str>,
    abandoned: bool,
    stuck: bool,
    checkpoint: Option<&'static str>,
    progress: Option<Progress>,
    thread_id: Option<u32>,
    cpu_seconds: Option<f64>,
    activity: Option<&'static str>,
}

pub(super) async fn list(State(admin): State<Admin>) -> Json<Items<PoolView>> {
    let pools = admin.dispatcher().pools();
    let subject = |pool: &Pool| Subject::Pool(pool.name().to_owned());
    let snapshots = admin.0.tuner.show_all(pools.iter().map(subject).collect());
    let mut views = Vec::new();
    for (pool, snapshot) in pools.iter().zip(snapshots.await) {
        // The timer shares this thread.
        tokio::task::coop::consume_budget().await;
        // A reload may have just removed it.
        if let Ok(snapshot) = snapshot {
            let settings = SettingsView::new(&subject(pool), snapshot);
            views.push(PoolView::new(&admin, pool, settings));
        }
    }
    Json(views.into_iter().collect())
}

pub(super) async fn show(
    State(admin): State<Admin>,
    Path(path): Path<PoolPath>,
) -> TaggedReply<PoolView> {
    let pool = find(&admin, &path.pool)?;
    admin
        .show_settings(Subject::Pool(path.pool), |settings| {
            PoolView::new(&admin, &pool, settings)
        })
        .await
}

pub(super) async fn tune(
    State(admin): State<Admin>,
    Path(path): Path<PoolPath>,
    change: Change,
) -> TaggedReply<PoolView> {
    edit(&admin, path, change.patch()).await
}

pub(super) async fn reset(
    State(admin): State<Admin>,
    Path(path): Path<PoolPath>,
    change: Change,
) -> TaggedReply<PoolView> {
    edit(&admin, path, change.dropping(Edit::ResetAll)?).await
}

async fn edit(admin: &Admin, path: PoolPath, edit: (Edit, Terms)) -> TaggedReply<PoolView> {
    let pool = find(admin, &path.pool)?;
    admin
        .change_settings(Subject::Pool(path.pool), edit, |settings| {
            PoolView::new(admin, &pool, settings)
        })
        .await
}

pub(super) async fn tasks(
    State(admin): State<Admin>,
    Path(path): Path<PoolPath>,
) -> Reply<Items<TaskView>> {
    let pool = find(&admin, &path.pool)?;
    let stuck = Stuck::by(&admin.dispatcher().alerts().firing());
    let view = |task| {
        let is_stuck = stuck.has(&pool, &task);
        TaskView::new(task, is_stuck)
    };
    Ok(Json(pool.tasks().into_iter().map(view).collect()))
}

pub(super) async fn cancel_task(
    State(admin): State<Admin>,
    Path(path): Path<TaskPath>,
) -> Result<StatusCode, Problem> {
    let TaskPath { pool, task } = path;
    if !find(&admin, &pool)?.cancel(task.into()) {
        return Err(Problem::not_found(format_args!(
            "pool `{pool}` has no task {task} that can still be cancelled"
        )));
    }
    tracing::info!(pool, task, "a task was cancelled over the admin API");
    Ok(StatusCode::NO_CONTENT)
}

pub(super) fn find(admin: &Admin, name: &str) -> Result<Pool, Problem> {
    admin.dispatcher().pool(name).map_err(Problem::not_found)
}

impl PoolView {
    fn new(admin: &Admin, pool: &Pool, settings: SettingsView) -> Self {
        Self {
            name: pool.name().to_owned(),
            settings,
            stats: pool.stats().into(),
            sizing: admin.dispatcher().alerts().sizing(pool),
        }
    }
}

impl From<Stats> for StatsView {
    fn from(stats: Stats) -> Self {
        Self {
            threads: stats.threads,
            active: stats.active,
            idle: stats.idle,
            largest: stats.largest,
            abandoned: stats.abandoned,
            queue_depth: stats.queue_depth,
            oldest_queued_seconds: stats.oldest_queued.map(|age| age.as_secs_f64()),
            waiting_submitters: stats.waiting_submitters,
            submitted: stats.submitted,
            outcomes: Outcome::ALL
                .map(|outcome| (outcome.as_str(), stats.count(outcome)))
                .into(),
            caller_runs: stats.caller_runs,
            spawn_failures: stats.spawn_failures,
            hook_panics: stats.hook_panics,
            queue_wait_seconds: (&stats.queue_wait).into(),
            run_seconds: (&stats.run_time).into(),
        }
    }
}

impl From<&Histogram> for Percentiles {
    fn from(histogram: &Histogram) -> Self {
        let [p50, p90, p99] =
            [0.5, 0.9, 0.99].map(|q| histogram.quantile(q).map(|time| time.as_secs_f64()));
        Self { p50, p90, p99 }
    }
}

/// The tasks and runs that `stuck` alerts name.
#[derive(Default)]
pub(super) struct Stuck {
    runs: HashSet<u64>,
    tasks: HashSet<(String, u64)>,
}

impl Stuck {
    pub(super) fn by(firing: &[Alert]) -> Self {
        let mut stuck = Self::default();
        for alert in firing.iter().filter(|alert| alert.kind == Kind::Stuck) {
            for task in &alert.tasks {
                match task.run {
                    Some(run) if alert.job.is_some() => stuck.runs.extend([run]),
                    _ => stuck.tasks.extend(alert.pool.clone().zip(task.id)),
                }
            }
        }
        stuck
    }

    pub(super) fn has(&self, pool: &Pool, task: &TaskInfo) -> bool {
        task.abandoned
            || (task.run.as_ref()).is_some_and(|label| self.runs.contains(&label.run))
            || (!self.tasks.is_empty()
                && (self.tasks).contains(&(pool.name().to_owned(), task.id.into())))
    }
}

impl TaskView {
    pub(super) fn new(task: TaskInfo, stuck: bool) -> Self {
        let (job, run) = task
            .run
            .map(|label| (label.job.to_string(), label.run))
            .unzip();
        Self {
            id: task.id.into(),
            name: task.name.map(Into::into),
            job,
            run,
            origin: task.origin.to_string(),
            age_seconds: task.age.as_secs_f64(),
            interrupted: task.interrupted.map(|reason| match reason {
                Reason::TimedOut => "timed_out",
                Reason::Cancelled => "cancelled",
                Reason::Shutdown => "shutdown",
            }),
            abandoned: task.abandoned,
            stuck,
            checkpoint: task.checkpoint,
            progress: task.progress.map(|(done, total)| Progress { done, total }),
            thread_id: task.thread_id,
            cpu_seconds: task.cpu_time.map(|time| time.as_secs_f64()),
            activity: task.activity.map(Activity::as_str),
        }
    }
}

//! `/api/v1/jobs`: listing, triggering and pausing.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};

use super::Admin;
use super::extract::{Body, Path};
use super::problem::Problem;
use super::reply::{Items, Reply, Time, spell};
use super::runs::{Started, parse_time, started};
use crate::config::{self, Interrupted, Isolation, Misfire, Overlap};
use crate::job::kinds::Kind;
use crate::job::{Command, JobInfo};
use crate::store::RunStatus;

#[derive(Deserialize)]
pub(super) struct JobPath {
    job: String,
}

#[derive(Deserialize)]
pub(super) struct TriggerBody {
    #[serde(default, deserialize_with = "config::params")]
    params: Option<String>,
    fire_time: Option<String>,
}

#[derive(Serialize)]
pub(super) struct JobView {
    name: String,
    handler: String,
    kind: Kind,
    cron: Option<String>,
    every: Option<String>,
    delay: Option<String>,
    at: Option<String>,
    start: Option<String>,
    end: Option<String>,
    exclude: Vec<String>,
    jitter: Option<String>,
    after: Vec<String>,
    wait_limit: Option<String>,
    zone: Option<String>,
    shards: u32,
    shard_params: Vec<String>,
    params: String,
    pool: String,
    timeout: Option<String>,
    overlap: Overlap,
    misfire: Misfire,
    retries: u32,
    retry_backoff: String,
    retry_max_backoff: String,
    retry_jitter: f64,
    interrupted: Interrupted,
    isolation: Isolation,
    paused: bool,
    next_fire: Option<Time>,
    last_status: Option<RunStatus>,
    last_success: Option<Time>,
    runs: BTreeMap<&'static str, u64>,
}

pub(super) async fn list(State(admin): State<Admin>) -> Json<Items<JobView>> {
    Json(
        admin
            .dispatcher()
            .jobs()
            .into_iter()
            .map(JobView::from)
            .collect(),
    )
}

pub(super) async fn show(State(admin): State<Admin>, Path(path): Path<JobPath>) -> Reply<JobView> {
    Ok(Json(
        admin
            .dispatcher()
            .job(&path.job)
            .map_err(Problem::not_found)?
            .into(),
    ))
}

pub(super) async fn trigger(
    State(admin): State<Admin>,
    Path(path): Path<JobPath>,
    Body(body): Body<TriggerBody>,
) -> Started {
    let command = Command::Trigger {
        job: path.job,
        params: body.params,
        fire_time: parse_time("fire_time", body.fire_time)?,
    };
    Ok(started(&admin.dispatcher().command(command).await?))
}

pub(super) async fn pause(admin: State<Admin>, path: Path<JobPath>) -> Reply<JobView> {
    let job = path.0.job.clone();
    admin.dispatcher().command(Command::Pause { job }).await?;
    show(admin, path).await
}

pub(super) async fn resume(admin: State<Admin>, path: Path<JobPath>) -> Reply<JobView> {
    let job = path.0.job.clone();
    admin.dispatcher().command(Command::Resume { job }).await?;
    show(admin, path).await
}

impl From<JobInfo> for JobView {
    fn from(job: JobInfo) -> Self {
        let settings = Arc::unwrap_or_clone(job.settings);
        let timing = settings.timing();
        Self {
            name: settings.name,
            handler: settings.handler,
            kind: settings.kind,
            cron: timing.cron,
            every: timing.every.map(spell),
            delay: timing.delay.map(spell),
            at: timing.at,
            start: settings.start,
            end: settings.end,
            exclude: settings.exclude,
            jitter: settings.jitter.map(spell),
            after: settings.after,
            wait_limit: settings.wait_limit.map(spell),
            zone: settings.zone,
            shards: settings.shards,
            shard_params: settings.shard_params,
            params: settings.params,
            pool: settings.pool,
            timeout: settings.timeout.map(spell),
            overlap: settings.overlap,
            misfire: settings.misfire,
            retries: settings.retry.retries,
            retry_backoff: spell(settings.retry.backoff),
            retry_max_backoff: spell(settings.retry.max_backoff),
            retry_jitter: settings.retry.jitter,
            interrupted: settings.retry.interrupted,
            isolation: settings.isolation,
            paused: job.paused,
            next_fire: job.next_fire.map(Time),
            last_status: job.stats.last_status,
            last_success: job.stats.last_success.map(Time),
            runs: RunStatus::ALL
                .map(|status| (status.as_str(), job.stats.count(status)))
                .into(),
        }
    }
}

//! `/api/v1/jobs`: listing, creating, editing, triggering and pausing.

use std::collections::{BTreeMap, HashSet};

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};

use super::Admin;
use super::change::Change;
use super::extract::{Body, Path, Query};
use super::problem::Problem;
use super::reply::{Reply, Time, within};
use super::runs::{Started, parse_time, started};
use super::settings::{SettingsView, Tagged, TaggedReply};
use crate::alert::{Alert, Kind};
use crate::config;
use crate::job::{Command, JobInfo, JobStats, section};
use crate::store::{RunStatus, clip};
use crate::tuning::{Edit, Subject, Values};

/// How much of its parameters a job shows in a list.
const LISTED_PARAMS_BYTES: usize = 1024;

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

#[derive(Deserialize)]
pub(super) struct JobQuery {
    /// Part of the name, in any letter case.
    search: Option<String>,
    handler: Option<String>,
    pool: Option<String>,
    paused: Option<bool>,
    failing: Option<bool>,
    /// Whether it has `after`.
    dependent: Option<bool>,
    /// The last statuses wanted, with commas between them.
    status: Option<String>,
    cursor: Option<String>,
    limit: Option<usize>,
}

#[derive(Serialize)]
pub(super) struct JobPage {
    items: Vec<JobView<Values>>,
    /// How many jobs match, on all pages.
    total: usize,
    next_cursor: Option<String>,
}

/// A job. In a list its settings come without their origins.
#[derive(Serialize)]
pub(super) struct JobView<S = SettingsView> {
    name: String,
    #[serde(flatten)]
    settings: S,
    schedule_owner: Option<String>,
    paused: bool,
    failing: bool,
    next_fire: Option<Time>,
    last_status: Option<RunStatus>,
    last_success: Option<Time>,
    /// The statuses of the runs that ended last, newest first.
    recent: Vec<RunStatus>,
    runs: BTreeMap<&'static str, u64>,
}

/// The jobs whose failures and time-outs have an alert.
pub(super) struct Failing(HashSet<String>);

impl Failing {
    pub(super) fn by(firing: &[Alert]) -> Self {
        let failures =
            (firing.iter()).filter(|it| matches!(it.kind, Kind::Failure | Kind::Timeout));
        Self(failures.filter_map(|alert| alert.job.clone()).collect())
    }

    fn now(admin: &Admin) -> Self {
        Self::by(&admin.dispatcher().alerts().firing())
    }

    /// The last run is one shard's, while an alert lasts until every shard has succeeded.
    pub(super) fn has(&self, job: &JobInfo) -> bool {
        use RunStatus::{Failed, Lost, TimedOut};

        matches!(job.stats.last_status, Some(Failed | TimedOut | Lost))
            || self.0.contains(&job.settings.name)
    }
}

pub(super) async fn list(
    State(admin): State<Admin>,
    Query(query): Query<JobQuery>,
) -> Reply<JobPage> {
    let limit = within("limit", query.limit.unwrap_or(1_000), 1..=10_000)?;
    let statuses = query.status.iter().flat_map(|statuses| statuses.split(','));
    let statuses = config::from_json::<Vec<RunStatus>>(statuses.collect())
        .map_err(|error| Problem::bad_field("status", error.message()))?;
    let search = query.search.map(|part| part.to_lowercase());
    let failing = Failing::now(&admin);
    let wanted = |job: &JobInfo| {
        let settings = &job.settings;
        query
            .handler
            .as_ref()
            .is_none_or(|handler| *handler == settings.handler)
            && query
                .pool
                .as_ref()
                .is_none_or(|pool| *pool == settings.pool)
            && query.paused.is_none_or(|paused| paused == job.paused)
            && query.failing.is_none_or(|is| is == failing.has(job))
            && (query.dependent).is_none_or(|is| is != settings.after.is_empty())
            && (statuses.is_empty()
                || job
                    .stats
                    .last_status
                    .is_some_and(|last| statuses.contains(&last)))
            && search
                .as_ref()
                .is_none_or(|part| settings.name.to_lowercase().contains(part))
    };
    let mut page = JobPage {
        items: Vec::new(),
        total: 0,
        next_cursor: None,
    };
    for job in admin.dispatcher().catalog().infos() {
        // The timer shares this thread.
        tokio::task::coop::consume_budget().await;
        if !wanted(&job) {
            continue;
        }
        page.total += 1;
        if page.items.len() == limit {
            page.next_cursor
                .get_or_insert_with(|| page.items[limit - 1].name.clone());
        } else if query.cursor.as_ref() < Some(&job.settings.name) {
            let mut settings = section::shown(&job.settings);
            settings["params"] = clip(job.settings.params.clone(), LISTED_PARAMS_BYTES).into();
            page.items.push(JobView::new(
                &admin,
                job.settings.name.clone(),
                Some(job),
                &failing,
                settings,
            ));
        }
    }
    Ok(Json(page))
}

pub(super) async fn show(
    State(admin): State<Admin>,
    Path(JobPath { job }): Path<JobPath>,
) -> TaggedReply<JobView> {
    admin
        .show_settings(Subject::Job(job.clone()), view(&admin, job))
        .await
}

pub(super) async fn create(
    State(admin): State<Admin>,
    mut change: Change,
) -> Result<(StatusCode, Tagged<JobView>), Problem> {
    let Some(serde_json::Value::String(job)) = change.values.remove("name") else {
        return Err(Problem::bad_field("name", "must be set, as text"));
    };
    let status = if change.terms.dry_run {
        StatusCode::OK
    } else {
        StatusCode::CREATED
    };
    let edit = (
        Edit::Create(std::mem::take(&mut change.values)),
        change.terms_alone()?,
    );
    Ok((
        status,
        admin
            .change_settings(Subject::Job(job.clone()), edit, view(&admin, job))
            .await?,
    ))
}

pub(super) async fn tune(
    State(admin): State<Admin>,
    Path(JobPath { job }): Path<JobPath>,
    change: Change,
) -> TaggedReply<JobView> {
    admin
        .change_settings(Subject::Job(job.clone()), change.patch(), view(&admin, job))
        .await
}

pub(super) async fn reset(
    State(admin): State<Admin>,
    Path(JobPath { job }): Path<JobPath>,
    change: Change,
) -> TaggedReply<JobView> {
    let edit = change.dropping(Edit::ResetAll)?;
    admin
        .change_settings(Subject::Job(job.clone()), edit, view(&admin, job))
        .await
}

pub(super) async fn remove(
    State(admin): State<Admin>,
    Path(JobPath { job }): Path<JobPath>,
    change: Change,
) -> TaggedReply<JobView> {
    let edit = change.dropping(Edit::Remove)?;
    admin
        .change_settings(Subject::Job(job.clone()), edit, view(&admin, job))
        .await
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

pub(super) async fn pause(admin: State<Admin>, path: Path<JobPath>) -> TaggedReply<JobView> {
    let job = path.0.job.clone();
    admin.dispatcher().command(Command::Pause { job }).await?;
    show(admin, path).await
}

pub(super) async fn resume(admin: State<Admin>, path: Path<JobPath>) -> TaggedReply<JobView> {
    let job = path.0.job.clone();
    admin.dispatcher().command(Command::Resume { job }).await?;
    show(admin, path).await
}

fn view(admin: &Admin, name: String) -> impl FnOnce(SettingsView) -> JobView {
    move |settings| {
        // There is none in a dry run of its creation.
        let job = admin.dispatcher().job(&name).ok();
        JobView::new(admin, name, job, &Failing::now(admin), settings)
    }
}

impl<S> JobView<S> {
    fn new(
        admin: &Admin,
        name: String,
        job: Option<JobInfo>,
        failing: &Failing,
        settings: S,
    ) -> Self {
        let failing = job.as_ref().is_some_and(|job| failing.has(job));
        let (paused, next_fire, stats): (_, _, JobStats) = job
            .map(|job| (job.paused, job.next_fire, job.stats))
            .unwrap_or_default();
        Self {
            name,
            settings,
            schedule_owner: admin.dispatcher().schedule_owner().map(str::to_owned),
            paused,
            failing,
            next_fire: next_fire.map(Time),
            last_status: stats.last_status,
            last_success: stats.last_success.map(Time),
            recent: stats.recent().collect(),
            runs: RunStatus::ALL
                .map(|status| (status.as_str(), stats.count(status)))
                .into(),
        }
    }
}

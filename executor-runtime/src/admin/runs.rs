//! `/api/v1/runs`: history, logs, cancelling, releasing and running again.

use std::time::{Duration, SystemTime};

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};

use super::Admin;
use super::extract::{Path, Query};
use super::problem::Problem;
use super::reply::{Items, Reply, Time, within};
use crate::job::{Fire, Refused};
use crate::store::{Cause, LogLine, Progress, Run, RunId, RunQuery, RunStatus};

const MAX_RUNS: usize = 1_000;
const SHARDS_OF_A_FIRE: u32 = 256;
const DEFAULT_LINES: usize = 1_000;
const MAX_LINES: usize = 10_000;
const MAX_WAIT: Duration = Duration::from_secs(60);
/// The shards of a fire share one copy of their parameters, which a list would repeat for each.
const PARAMS_BYTES_IN_A_LIST: usize = 1_024;

#[derive(Deserialize)]
pub(super) struct RunPath {
    run: RunId,
}

#[derive(Deserialize)]
pub(super) struct RunFilter {
    job: Option<String>,
    status: Option<RunStatus>,
    since: Option<String>,
    until: Option<String>,
    cursor: Option<RunId>,
    limit: Option<usize>,
}

#[derive(Deserialize)]
pub(super) struct LogRange {
    cursor: Option<u64>,
    wait: Option<Duration>,
    limit: Option<usize>,
}

#[derive(Serialize)]
pub(super) struct RunView {
    id: RunId,
    job: String,
    fire_id: u64,
    fire_time: Time,
    shard_index: u32,
    shard_total: u32,
    params: String,
    attempt: Option<u32>,
    cause: Cause,
    origin: u64,
    previous_run: Option<RunId>,
    next_run: Option<RunId>,
    status: RunStatus,
    message: String,
    queued_at: Time,
    not_before: Option<Time>,
    started_at: Option<Time>,
    ended_at: Option<Time>,
    progress: Option<Progress>,
    drained: bool,
    abandoned: bool,
    final_error: bool,
}

#[derive(Serialize)]
pub(super) struct RunsView {
    items: Vec<RunView>,
    next_cursor: Option<RunId>,
}

#[derive(Serialize)]
pub(super) struct LogView {
    items: Vec<LineView>,
    next_cursor: u64,
    ended: bool,
}

#[derive(Serialize)]
struct LineView {
    number: u64,
    time: Time,
    level: &'static str,
    text: String,
}

pub(super) async fn list(
    State(admin): State<Admin>,
    Query(filter): Query<RunFilter>,
) -> Reply<RunsView> {
    let RunFilter {
        job,
        status,
        since,
        until,
        cursor,
        limit,
    } = filter;
    let limit = within(
        "limit",
        limit.unwrap_or(RunQuery::default().limit),
        1..=MAX_RUNS,
    )?;
    let page = admin.dispatcher().try_runs(&RunQuery {
        job,
        status,
        since: parse_time("since", since)?,
        until: parse_time("until", until)?,
        cursor,
        limit,
    })?;
    Ok(Json(RunsView {
        items: page.runs.into_iter().map(RunView::brief).collect(),
        next_cursor: page.next,
    }))
}

pub(super) async fn show(State(admin): State<Admin>, Path(path): Path<RunPath>) -> Reply<RunView> {
    Ok(Json(
        admin
            .dispatcher()
            .try_run(path.run)?
            .ok_or(Refused::UnknownRun(path.run))?
            .into(),
    ))
}

pub(super) async fn fire(
    State(admin): State<Admin>,
    Path(path): Path<RunPath>,
) -> Reply<Items<RunView>> {
    let dispatcher = admin.dispatcher();
    let named = (dispatcher.try_run(path.run)?).ok_or(Refused::UnknownRun(path.run))?;
    let runs = dispatcher.attempts(&named, SHARDS_OF_A_FIRE)?;
    Ok(Json(runs.into_iter().map(RunView::brief).collect()))
}

pub(super) async fn log(
    State(admin): State<Admin>,
    Path(path): Path<RunPath>,
    Query(range): Query<LogRange>,
) -> Reply<LogView> {
    let limit = within("limit", range.limit.unwrap_or(DEFAULT_LINES), 1..=MAX_LINES)?;
    let (dispatcher, from) = (admin.dispatcher(), range.cursor.unwrap_or(0));
    if let Some(wait) = range.wait {
        if wait > MAX_WAIT {
            return Err(Problem::bad_field(
                "wait",
                "is longer than the limit of 60s",
            ));
        }
        let _ = tokio::time::timeout(wait, dispatcher.follow_log(path.run, from, 1)).await;
    }
    let page = dispatcher.try_log(path.run, from, limit)?;
    let page = page.ok_or_else(|| Problem::from(Refused::UnknownRun(path.run)))?;
    let line = |LogLine {
                    number,
                    time,
                    level,
                    text,
                    ..
                }| LineView {
        number,
        time: Time(time),
        level: level.as_str(),
        text,
    };
    Ok(Json(LogView {
        items: page.lines.into_iter().map(line).collect(),
        next_cursor: page.next,
        ended: page.ended,
    }))
}

pub(super) async fn cancel(admin: State<Admin>, path: Path<RunPath>) -> Reply<RunView> {
    admin.dispatcher().cancel(path.0.run)?;
    show(admin, path).await
}

pub(super) async fn release(admin: State<Admin>, path: Path<RunPath>) -> Reply<RunView> {
    admin.dispatcher().release(path.0.run)?;
    show(admin, path).await
}

pub(super) async fn rerun(State(admin): State<Admin>, Path(path): Path<RunPath>) -> Started {
    Ok(started(&admin.dispatcher().rerun(path.run).await?))
}

/// The reply to a command that makes runs.
pub(super) type Started = Result<(StatusCode, Json<Items<RunView>>), Problem>;

pub(super) fn started(fire: &Fire) -> (StatusCode, Json<Items<RunView>>) {
    let runs = fire.runs().iter().map(|run| RunView::brief(run.snapshot()));
    (StatusCode::ACCEPTED, Json(runs.collect()))
}

/// Reads an RFC 3339 time. In a query string an unescaped `+` arrives as a space.
pub(super) fn parse_time(field: &str, text: Option<String>) -> Result<Option<SystemTime>, Problem> {
    let parse = |text: String| {
        let text = text.trim();
        let with_plus = text
            .rsplit_once(' ')
            .map(|(time, offset)| format!("{time}+{offset}"));
        let time = (text.parse::<jiff::Timestamp>().ok()).or_else(|| with_plus?.parse().ok());
        time.and_then(|time| time.try_into().ok()).ok_or_else(|| {
            let example = "a time with its offset, such as \"2027-01-04T02:00:00Z\"";
            Problem::bad_field(field, format_args!("{text:?} is not {example}"))
        })
    };
    text.map(parse).transpose()
}

impl RunView {
    /// The run as one of many.
    pub(super) fn brief(mut run: Run) -> Self {
        if run.params.len() > PARAMS_BYTES_IN_A_LIST {
            run.params = format!(
                "{}…",
                &run.params[..run.params.floor_char_boundary(PARAMS_BYTES_IN_A_LIST)]
            )
            .into();
        }
        run.into()
    }
}

impl From<Run> for RunView {
    fn from(run: Run) -> Self {
        Self {
            id: run.id,
            job: run.job.to_string(),
            fire_id: run.fire_id,
            fire_time: Time(run.fire_time),
            shard_index: run.shard_index,
            shard_total: run.shard_total,
            params: run.params.to_string(),
            attempt: run.attempt,
            cause: run.cause,
            origin: run.origin,
            previous_run: run.previous,
            next_run: run.next,
            status: run.status,
            message: run.message,
            queued_at: Time(run.queued_at),
            not_before: run.not_before.map(Time),
            started_at: run.started_at.map(Time),
            ended_at: run.ended_at.map(Time),
            progress: run.progress,
            drained: run.drained,
            abandoned: run.abandoned,
            final_error: run.final_error,
        }
    }
}

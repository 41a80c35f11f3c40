//! `/api/v1/runs`: history, logs, cancelling and releasing.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};

use super::Admin;
use super::extract::{Path, Query};
use super::problem::Problem;
use super::reply::{Reply, Time, within};
use crate::job::Refused;
use crate::store::{LogLine, Progress, Run, RunId, RunQuery, RunStatus};

const MAX_RUNS: usize = 1_000;
const DEFAULT_LINES: usize = 1_000;
const MAX_LINES: usize = 10_000;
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
    cursor: Option<RunId>,
    limit: Option<usize>,
}

#[derive(Deserialize)]
pub(super) struct LogRange {
    cursor: Option<u64>,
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
    status: RunStatus,
    message: String,
    queued_at: Time,
    started_at: Option<Time>,
    ended_at: Option<Time>,
    progress: Option<Progress>,
    drained: bool,
    abandoned: bool,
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
        cursor,
        limit,
    } = filter;
    let limit = within(
        "limit",
        limit.unwrap_or(RunQuery::default().limit),
        1..=MAX_RUNS,
    )?;
    let page = admin.dispatcher().runs(&RunQuery {
        job,
        status,
        cursor,
        limit,
    });
    Ok(Json(RunsView {
        items: page.runs.into_iter().map(RunView::brief).collect(),
        next_cursor: page.next,
    }))
}

pub(super) async fn show(State(admin): State<Admin>, Path(path): Path<RunPath>) -> Reply<RunView> {
    Ok(Json(
        admin
            .dispatcher()
            .run(path.run)
            .ok_or(Refused::UnknownRun(path.run))?
            .into(),
    ))
}

pub(super) async fn log(
    State(admin): State<Admin>,
    Path(path): Path<RunPath>,
    Query(range): Query<LogRange>,
) -> Reply<LogView> {
    let limit = within("limit", range.limit.unwrap_or(DEFAULT_LINES), 1..=MAX_LINES)?;
    let page = admin
        .dispatcher()
        .log(path.run, range.cursor.unwrap_or(0), limit);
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
            status: run.status,
            message: run.message,
            queued_at: Time(run.queued_at),
            started_at: run.started_at.map(Time),
            ended_at: run.ended_at.map(Time),
            progress: run.progress,
            drained: run.drained,
            abandoned: run.abandoned,
        }
    }
}

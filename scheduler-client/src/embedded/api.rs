//! `/api/v1/graph` and `/api/v1/executions`.

use std::collections::BTreeSet;

use axum::extract::State as Using;
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use executor_runtime::admin::{Path, Problem, Query, no_query};
use executor_runtime::job::RunId;
use serde::{Deserialize, Serialize};

use super::executions::Key;
use super::{Hooks, gates};
use crate::schedule::{Execution, Gate, State, Step};

const DEFAULT_PAGE: usize = 20;
const LARGEST_PAGE: usize = 200;

pub(super) fn routes(hooks: Hooks) -> Router {
    Router::new()
        .route("/graph", no_query(get(graph)))
        .route("/executions", get(list))
        .route("/executions/{id}", no_query(get(show)))
        .route("/executions/{id}/rerun", no_query(post(rerun)))
        .with_state(hooks)
        .merge(crate::schedule::preview::routes())
}

#[derive(Serialize)]
struct GraphView {
    items: Vec<NodeView>,
}

#[derive(Serialize)]
struct NodeView {
    job: String,
    after: Vec<String>,
    /// Only for a job that has both a schedule and `after`.
    gate: Option<GateView>,
}

#[derive(Serialize)]
struct GateView {
    /// The parents that have not succeeded since the job's last time.
    missing: Vec<String>,
    /// The time that is waiting for them now, if any.
    fire_time: Option<String>,
    deadline: Option<String>,
}

#[derive(Serialize)]
struct ExecutionPage {
    items: Vec<ExecutionView>,
    next_cursor: Option<u64>,
}

#[derive(Serialize)]
struct ExecutionView {
    id: u64,
    job: String,
    fire_time: String,
    state: State,
    steps: Vec<StepView>,
}

#[derive(Serialize)]
struct StepView {
    job: String,
    after: Vec<String>,
    state: State,
    cause: Option<String>,
    run: Option<RunId>,
}

#[derive(Deserialize)]
struct ListQuery {
    job: Option<String>,
    cursor: Option<u64>,
    limit: Option<usize>,
}

#[derive(Deserialize)]
struct ExecutionPath {
    id: u64,
}

async fn graph(Using(hooks): Using<Hooks>) -> Result<Json<GraphView>, Problem> {
    let (graph, gates) = (hooks.shared.graph(), gates::records(&hooks.dispatcher));
    let node = |job: &str| {
        let after: Vec<_> = graph.parents(job).map(str::to_owned).collect();
        let gate = graph.is_gated(job).then(|| gates.get::<Gate>(job));
        let gate = gate.transpose()?.map(Option::unwrap_or_default);
        let gate = gate.map(|gate| GateView {
            missing: (after.iter().filter(|job| !gate.has_succeeded(job)).cloned()).collect(),
            fire_time: gate.waiting.map(|wait| wait.fire_time.to_string()),
            deadline: gate.waiting.map(|wait| wait.deadline.to_string()),
        });
        let job = job.to_owned();
        Ok(NodeView { job, after, gate })
    };
    let items = graph.jobs().map(node).collect::<Result<_, Problem>>()?;
    Ok(Json(GraphView { items }))
}

async fn list(
    Using(hooks): Using<Hooks>,
    Query(query): Query<ListQuery>,
) -> Result<Json<ExecutionPage>, Problem> {
    let limit = query.limit.unwrap_or(DEFAULT_PAGE);
    if !(1..=LARGEST_PAGE).contains(&limit) {
        let remedy = format_args!("is {limit}; use 1 to {LARGEST_PAGE}");
        return Err(Problem::bad_field("limit", remedy));
    }
    let (graph, job) = (hooks.shared.graph(), query.job.as_deref());
    let origins: BTreeSet<_> = match job {
        Some(job) => {
            hooks.dispatcher.job(job).map_err(Problem::not_found)?;
            graph.origins(job)
        }
        None => graph.jobs().collect(),
    };
    // Executions are stored by their first job. Only the jobs with the newest ones can be on this page.
    let mut newest = Vec::new();
    for origin in origins {
        // The timer shares this thread.
        tokio::task::coop::consume_budget().await;
        let first = hooks.executions.page(origin, query.cursor, 1)?.pop();
        newest.extend(first.map(|(key, _)| (key.id, origin)));
    }
    newest.sort_unstable_by(|a, b| b.cmp(a));
    let mut found = Vec::new();
    for (place, (_, origin)) in newest.into_iter().take(limit + 1).enumerate() {
        tokio::task::coop::consume_budget().await;
        found.extend(
            hooks
                .executions
                .page(origin, query.cursor, limit + 1 - place)?,
        );
        found.sort_unstable_by(|a, b| b.0.cmp(&a.0));
        found.truncate(limit + 1);
    }
    let next_cursor = (found.len() > limit).then(|| found[limit - 1].0.id);
    let has_job = |steps: &[Step]| job.is_none_or(|job| steps.iter().any(|step| step.job == job));
    let items = (found.iter().take(limit))
        .filter(|(_, execution)| has_job(execution.steps()))
        .map(|(key, execution)| hooks.view(key.id, execution))
        .collect();
    Ok(Json(ExecutionPage { items, next_cursor }))
}

async fn show(
    Using(hooks): Using<Hooks>,
    Path(ExecutionPath { id }): Path<ExecutionPath>,
) -> Result<Json<ExecutionView>, Problem> {
    Ok(Json(hooks.view(id, &hooks.find(id)?)))
}

/// Runs the failed shards of every failed step again.
async fn rerun(
    Using(hooks): Using<Hooks>,
    Path(ExecutionPath { id }): Path<ExecutionPath>,
) -> Result<(StatusCode, Json<ExecutionView>), Problem> {
    let execution = hooks.find(id)?;
    let failed = (execution.steps().iter()).filter(|step| hooks.state(step) == State::Failed);
    let runs: Vec<_> = failed.filter_map(|step| step.run).collect();
    if runs.is_empty() {
        let detail = format_args!("execution {id} has no failed step that can be run again");
        return Err(Problem::new(StatusCode::CONFLICT, detail));
    }
    for run in runs {
        hooks.dispatcher.rerun(run).await?;
    }
    Ok((StatusCode::ACCEPTED, Json(hooks.view(id, &execution))))
}

impl Hooks {
    fn find(&self, id: u64) -> Result<Execution, Problem> {
        for origin in self.shared.graph().jobs().map(str::to_owned) {
            let stored = self.executions.get(&Key { id, origin });
            if let Some(execution) = stored? {
                return Ok(execution);
            }
        }
        Err(Problem::not_found(format_args!(
            "there is no execution {id}"
        )))
    }

    /// An execution hears only of results, so it does not know of a rerun that is under way.
    fn state(&self, step: &Step) -> State {
        let failed_run = step.run.filter(|_| step.state == State::Failed);
        match failed_run.and_then(|run| self.dispatcher.run(run)?.next) {
            Some(_) => State::Running,
            None => step.state,
        }
    }

    fn view(&self, id: u64, execution: &Execution) -> ExecutionView {
        let step = |step: &Step| StepView {
            job: step.job.clone(),
            after: (execution.parents(step).map(|parent| parent.job.clone())).collect(),
            state: self.state(step),
            cause: step.cause.clone(),
            run: step.run,
        };
        let steps: Vec<_> = execution.steps().iter().map(step).collect();
        let is_running = steps.iter().any(|step| step.state == State::Running);
        ExecutionView {
            id,
            job: execution.origin().job.clone(),
            fire_time: execution.fire_time.to_string(),
            state: if is_running {
                State::Running
            } else {
                execution.state()
            },
            steps,
        }
    }
}

//! `GET /api/v1/cluster…`: the cluster as this node sees it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use executor_runtime::admin::{Path, Problem, Query, no_query};
use executor_runtime::job::{Cause, RunId, RunStatus};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::layout::{Fixed, Key, Name, Part, Slot, ip_of, is_ours};
use super::ledger::{Ending, RunRecord, Work};
use super::node::Node;
use super::terms::{Difference, Terms};
use super::tree::Tree;
use super::{Shared, history};
use crate::schedule::{self, Execution};

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 1000;

type Reply<T> = Result<Json<T>, Problem>;

pub(super) fn routes(shared: Arc<Shared>) -> Router {
    Router::new()
        .route("/cluster", no_query(get(cluster)))
        .route("/cluster/jobs", get(jobs))
        .route("/cluster/jobs/{job}", no_query(get(job)))
        .route("/cluster/runs", get(runs))
        .with_state(shared)
        .merge(schedule::preview::routes())
}

#[derive(Serialize)]
pub(super) struct SessionView {
    /// This node's id, once it has had a session.
    node: Option<Name>,
    namespace: String,
    /// As the server granted it.
    session_timeout_seconds: f64,
}

#[derive(Serialize)]
struct ClusterView {
    #[serde(flatten)]
    session: SessionView,
    /// If there is one, the rest is as it was last seen.
    problem: Option<String>,
    members: Vec<MemberView>,
}

#[derive(Default, Serialize)]
struct MemberView {
    id: Name,
    java: bool,
    labels: BTreeSet<String>,
    reserved: bool,
    admin_url: Option<String>,
    load: Option<u64>,
    /// How many jobs it is in, and leads, and how many shards it owns.
    jobs: usize,
    leads: usize,
    shards: usize,
}

#[derive(Serialize)]
struct Page<T> {
    items: Vec<T>,
    next_cursor: Option<Name>,
}

#[derive(Serialize)]
struct JobView {
    name: Name,
    leader: Option<String>,
    instances: Vec<InstanceView>,
    shards: Vec<ShardView>,
    paused: bool,
    resharding: bool,
    /// An operator has shut it down on this node.
    shut_down: bool,
    /// Why it does not run on this node.
    problem: Option<String>,
    /// The settings in force.
    settings: Option<Terms>,
    /// This node's own settings over which the stored ones have won.
    overruled: Vec<Difference>,
    /// Its recent fires' ways through the jobs that come after it. Left out of lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    executions: Option<Vec<ExecutionView>>,
}

#[derive(Serialize)]
struct InstanceView {
    id: Name,
    java: bool,
    enabled: bool,
}

#[derive(Serialize)]
struct ShardView {
    index: u32,
    owner: Option<String>,
    running_on: Option<String>,
    disabled: bool,
    /// Retries and reruns that are yet to start.
    owed: usize,
}

#[derive(Serialize)]
struct ExecutionView {
    fire_id: u64,
    fire_time: Timestamp,
    state: schedule::State,
    steps: Vec<StepView>,
}

#[derive(Serialize)]
struct StepView {
    job: String,
    state: schedule::State,
    cause: Option<String>,
}

#[derive(Serialize)]
struct RunView {
    job: Name,
    /// `None` for a hook.
    shard_index: Option<u32>,
    shard_total: u32,
    hook: Option<String>,
    fire_id: u64,
    fire_time: Timestamp,
    attempt: u32,
    cause: Cause,
    status: RunStatus,
    message: String,
    fencing_token: Option<u64>,
    started_at: Option<Timestamp>,
    ended_at: Option<Timestamp>,
    node: Name,
    admin_url: Option<String>,
    /// Its id on that node, known once it has ended.
    id: Option<RunId>,
    log_url: Option<String>,
}

#[derive(Deserialize)]
struct JobFilter {
    job: Option<String>,
    cursor: Option<String>,
    limit: Option<usize>,
}

/// There is no cursor: each node's `/api/v1/runs` goes further back.
#[derive(Deserialize)]
struct RunFilter {
    job: Option<String>,
    limit: Option<usize>,
}

#[derive(Deserialize)]
struct JobPath {
    job: String,
}

fn page_size(limit: Option<usize>) -> Result<usize, Problem> {
    match limit.unwrap_or(DEFAULT_LIMIT) {
        limit @ 1..=MAX_LIMIT => Ok(limit),
        limit => Err(Problem::bad_field(
            "limit",
            format_args!("is {limit}; use 1 to {MAX_LIMIT}"),
        )),
    }
}

pub(super) fn session(shared: &Shared) -> SessionView {
    let node = shared.node.lock();
    SessionView {
        node: Some(node.session.id.clone()).filter(|id| !id.is_empty()),
        namespace: node.mirror.layout.namespace.clone(),
        session_timeout_seconds: node.session.timeout.as_secs_f64(),
    }
}

async fn cluster(State(shared): State<Arc<Shared>>) -> Json<ClusterView> {
    let (session, problem) = (session(&shared), shared.outage.lock().clone());
    let node = shared.node.lock();
    let mut members = BTreeMap::<&str, MemberView>::new();
    for (id, member) in &node.mirror.members {
        let (labels, admin_url) = (member.labels.clone(), member.admin_url.clone());
        let view = MemberView {
            id: id.clone(),
            labels,
            admin_url,
            reserved: member.reserved,
            load: Some(member.load),
            ..MemberView::default()
        };
        members.insert(id, view);
    }
    for (_, tree) in node.mirror.trees() {
        for (id, _) in tree.children(Fixed::Instances) {
            let member = members.entry(id).or_insert_with(|| MemberView {
                id: id.clone(),
                java: !is_ours(id),
                ..MemberView::default()
            });
            member.jobs += 1;
            member.leads += usize::from(tree.text(Fixed::Leader) == Some(id));
            member.shards += tree
                .items()
                .filter(|&shard| tree.owner(shard) == Some(id))
                .count();
        }
    }
    Json(ClusterView {
        session,
        problem,
        members: members.into_values().collect(),
    })
}

async fn jobs(
    State(shared): State<Arc<Shared>>,
    Query(JobFilter { job, cursor, limit }): Query<JobFilter>,
) -> Reply<Page<JobView>> {
    let (limit, node) = (page_size(limit)?, shared.node.lock());
    let is_wanted =
        |name: &str| job.as_deref().is_none_or(|job| job == name) && Some(name) > cursor.as_deref();
    let mut trees = node.mirror.trees().filter(|(name, _)| is_wanted(name));
    let items: Vec<_> = trees
        .by_ref()
        .take(limit)
        .map(|(name, tree)| job_view(&node, name, tree))
        .collect();
    let next_cursor = trees.next().and(items.last()).map(|last| last.name.clone());
    Ok(Json(Page { items, next_cursor }))
}

async fn job(
    State(shared): State<Arc<Shared>>,
    Path(JobPath { job: name }): Path<JobPath>,
) -> Reply<JobView> {
    let node = shared.node.lock();
    let tree = node
        .mirror
        .tree(&name)
        .ok_or_else(|| Problem::not_found("the cluster has no such job"))?;
    let view = |(fire_id, execution): (u64, &Execution)| {
        let step = |step: &schedule::Step| StepView {
            job: step.job.clone(),
            state: step.state,
            cause: step.cause.clone(),
        };
        ExecutionView {
            fire_id,
            fire_time: execution.fire_time,
            state: execution.state(),
            steps: execution.steps().iter().map(step).collect(),
        }
    };
    let mut executions: Vec<_> = tree.numbered(Key::Execution).map(view).collect();
    executions.reverse();
    Ok(Json(JobView {
        executions: Some(executions),
        ..job_view(&node, &name.into(), tree)
    }))
}

fn job_view(node: &Node, name: &Name, tree: &Tree) -> JobView {
    let (job, control) = (node.jobs.get(name), tree.control());
    let local = job.and_then(|job| job.duty.local.as_ref());
    let instance = |(id, _): (&Name, _)| InstanceView {
        id: id.clone(),
        java: !is_ours(id),
        enabled: tree.is_enabled(ip_of(id)),
    };
    let shard = |(slot, marker): (Slot, &super::ledger::Marker)| {
        let index = slot.shard().filter(|&index| index < marker.total)?;
        Some(ShardView {
            index,
            owner: tree.owner(index).map(str::to_owned),
            running_on: tree
                .text(Key::Part(index, Part::Running))
                .map(str::to_owned),
            disabled: tree.has(Key::Part(index, Part::Disabled)),
            owed: marker.owed.len(),
        })
    };
    JobView {
        name: name.clone(),
        leader: tree.text(Fixed::Leader).map(str::to_owned),
        instances: tree.children(Fixed::Instances).map(instance).collect(),
        shards: tree.markers().filter_map(shard).collect(),
        paused: control.is_some_and(|control| control.is_paused()),
        resharding: tree.has(Fixed::Necessary),
        shut_down: job.is_some_and(|job| job.duty.dismissed),
        problem: job.and_then(|job| job.problem.clone()),
        settings: control.map(|control| control.terms.clone()),
        overruled: local
            .zip(control)
            .map(|(local, control)| local.terms.differences(&control.terms))
            .unwrap_or_default(),
        executions: None,
    }
}

/// Runs under way come first, then those that have ended, newest first.
async fn runs(
    State(shared): State<Arc<Shared>>,
    Query(RunFilter { job, limit }): Query<RunFilter>,
) -> Reply<Page<RunView>> {
    let limit = page_size(limit)?;
    let ended = history::read(&shared, job.as_deref(), limit).await;
    let ended = ended.map_err(|why| Problem::new(StatusCode::SERVICE_UNAVAILABLE, why))?;
    let node = shared.node.lock();
    let mut items = Vec::new();
    for (name, tree) in node
        .mirror
        .trees()
        .filter(|(name, _)| job.as_deref().is_none_or(|job| job == &***name))
    {
        for (slot, marker) in tree.markers() {
            let Some(holder) = &marker.holder else {
                continue;
            };
            let admin_url = node
                .mirror
                .members
                .get(holder)
                .and_then(|member| member.admin_url.clone());
            items.extend(marker.held.iter().map(|claim| {
                let ending = Ending {
                    started_at: Some(claim.at),
                    ..Ending::new(RunStatus::Running, "")
                };
                let (work, node, admin_url) =
                    (claim.work.clone(), holder.clone(), admin_url.clone());
                run_view((
                    name.clone(),
                    slot,
                    RunRecord {
                        work,
                        ending,
                        ended_at: claim.at,
                        node,
                        admin_url,
                    },
                ))
            }));
        }
    }
    items.extend(ended.into_iter().map(run_view));
    items.truncate(limit);
    Ok(Json(Page {
        items,
        next_cursor: None,
    }))
}

fn run_view((job, slot, record): (Name, Slot, RunRecord)) -> RunView {
    let RunRecord {
        work,
        ending,
        ended_at,
        node,
        admin_url,
    } = record;
    let (
        attempt,
        Work {
            fire, total, cause, ..
        },
    ) = (work.attempt(), work);
    let log_url =
        |(url, id): (&String, RunId)| format!("{}/api/v1/runs/{id}/log", url.trim_end_matches('/'));
    RunView {
        job,
        shard_index: slot.shard(),
        shard_total: total,
        hook: slot.shard().is_none().then(|| slot.to_string()),
        fire_id: fire.id,
        fire_time: fire.time,
        attempt,
        cause,
        status: ending.status,
        message: ending.message,
        fencing_token: ending.fencing_token,
        started_at: ending.started_at,
        ended_at: ending.status.is_final().then_some(ended_at),
        node,
        id: ending.run,
        log_url: admin_url.as_ref().zip(ending.run).map(log_url),
        admin_url,
    }
}

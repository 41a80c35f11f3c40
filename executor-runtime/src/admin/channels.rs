//! The alert channels' state, and a test of them.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};

use super::Admin;
use super::extract::{Body, Query};
use super::problem::Problem;
use super::reply::{Items, Reply, Time};
use crate::alert::channels::{Attempt, Dropped, Route, Status};
use crate::config::ChannelKind;

#[derive(Serialize)]
pub(super) struct ChannelReply {
    name: String,
    kind: ChannelKind,
    state: ChannelState,
    route: Route,
    queued: usize,
    delivered: u64,
    failures: u64,
    dropped: Dropped,
    last_success: Option<Time>,
    last_attempt: Option<AttemptReply>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum ChannelState {
    Untried,
    Ok,
    Failing,
}

#[derive(Serialize)]
struct AttemptReply {
    ok: bool,
    answer: String,
    at: Time,
    seconds: f64,
}

#[derive(Serialize)]
pub(super) struct TestReply {
    name: String,
    kind: ChannelKind,
    #[serde(flatten)]
    attempt: AttemptReply,
}

#[derive(Deserialize)]
pub(super) struct TestRequest {
    channel: Option<String>,
}

impl From<Attempt> for AttemptReply {
    fn from(attempt: Attempt) -> Self {
        Self {
            ok: attempt.delivered,
            answer: attempt.answer,
            at: Time(attempt.time),
            seconds: attempt.took.as_secs_f64(),
        }
    }
}

impl From<Status> for ChannelReply {
    fn from(status: Status) -> Self {
        Self {
            state: match status.last_attempt {
                None => ChannelState::Untried,
                Some(_) if status.is_failing() => ChannelState::Failing,
                Some(_) => ChannelState::Ok,
            },
            name: status.name,
            kind: status.kind,
            route: status.route,
            queued: status.queued,
            delivered: status.delivered,
            failures: status.failures,
            dropped: status.dropped,
            last_success: status.last_success.map(Time),
            last_attempt: status.last_attempt.map(Into::into),
        }
    }
}

pub(super) async fn list(State(admin): State<Admin>) -> Json<Items<ChannelReply>> {
    let statuses = admin.dispatcher().channels().statuses();
    Json(statuses.into_iter().map(Into::into).collect())
}

pub(super) async fn test(
    State(admin): State<Admin>,
    Query(query): Query<TestRequest>,
    Body(body): Body<TestRequest>,
) -> Reply<Items<TestReply>> {
    let (channels, only) = (
        admin.dispatcher().channels(),
        body.channel.or(query.channel),
    );
    let answers = channels
        .test(|name| only.as_deref().is_none_or(|only| only == name))
        .await;
    if let (Some(name), []) = (only, &answers[..]) {
        let problem = Problem::not_found(format_args!("there is no alert channel `{name}`"));
        return Err(problem.about("channel"));
    }
    let reply = |(status, attempt): (Status, Attempt)| TestReply {
        name: status.name,
        kind: status.kind,
        attempt: attempt.into(),
    };
    Ok(Json(answers.into_iter().map(reply).collect()))
}

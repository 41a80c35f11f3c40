//! `/api/v1/alerts` and `/api/v1/silences`.

use std::time::{Duration, SystemTime};

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;

use super::Admin;
use super::extract::{Body, Path, Query};
use super::problem::Problem;
use super::reply::{Items, Reply, within};
use crate::alert::{Alert, AlertState, Kind, Silence, SilenceError};
use crate::job::Dispatcher;
use crate::store::{Records, StoreError};

const MAX_LIMIT: usize = 20_000;

#[derive(Deserialize)]
#[serde(default)]
pub(super) struct AlertQuery {
    state: Option<AlertState>,
    kind: Option<Kind>,
    pool: Option<String>,
    job: Option<String>,
    limit: usize,
}

impl Default for AlertQuery {
    fn default() -> Self {
        Self {
            state: None,
            kind: None,
            pool: None,
            job: None,
            limit: 1_000,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct NewSilence {
    kind: Option<Kind>,
    pool: Option<String>,
    job: Option<String>,
    fingerprint: Option<String>,
    reason: Option<String>,
    ttl: Option<Duration>,
}

#[derive(Deserialize)]
pub(super) struct SilencePath {
    silence: u64,
}

impl AlertQuery {
    fn select(&self, alerts: impl Iterator<Item = Alert>) -> Reply<Items<Alert>> {
        let limit = within("limit", self.limit, 1..=MAX_LIMIT)?;
        let wanted = alerts.filter(|alert| {
            self.state.is_none_or(|state| state == alert.state)
                && self.kind.is_none_or(|kind| kind == alert.kind)
                && (self.pool.is_none() || self.pool == alert.pool)
                && (self.job.is_none() || self.job == alert.job)
        });
        Ok(Json(wanted.take(limit).collect()))
    }
}

/// Each alert once: those that fire, and then those that are over, as a notice is at once.
pub(super) async fn list(
    State(admin): State<Admin>,
    Query(query): Query<AlertQuery>,
) -> Reply<Items<Alert>> {
    let alerts = admin.dispatcher().alerts();
    // In this order, an alert that resolves in between is left out, and not shown twice.
    let (mut over, firing) = (alerts.history(), alerts.firing());
    over.retain(|alert| alert.state == AlertState::Resolved || alert.kind.is_notice());
    over.iter_mut()
        .for_each(|alert| alert.state = AlertState::Resolved);
    query.select(firing.into_iter().chain(over))
}

/// Each message, as it was sent.
pub(super) async fn history(
    State(admin): State<Admin>,
    Query(query): Query<AlertQuery>,
) -> Reply<Items<Alert>> {
    query.select(admin.dispatcher().alerts().history().into_iter())
}

pub(super) async fn silences(State(admin): State<Admin>) -> Json<Items<Silence>> {
    Json(admin.dispatcher().alerts().silences().into_iter().collect())
}

pub(super) async fn silence(
    State(admin): State<Admin>,
    Body(new): Body<NewSilence>,
) -> Result<(StatusCode, Json<Silence>), Problem> {
    let dispatcher = admin.dispatcher();
    let ttl = new
        .ttl
        .ok_or_else(|| Problem::bad_field("ttl", "is missing; say how long, such as \"2h\""))?;
    if let Some(Err(unknown)) = new.pool.as_deref().map(|pool| dispatcher.pool(pool)) {
        return Err(Problem::bad_field("pool", unknown));
    }
    if let Some(Err(unknown)) = new.job.as_deref().map(|job| dispatcher.job(job)) {
        return Err(Problem::bad_field("job", unknown));
    }
    let NewSilence {
        kind,
        pool,
        job,
        fingerprint,
        reason,
        ..
    } = new;
    let wanted = Silence {
        kind,
        pool,
        job,
        fingerprint,
        reason,
        ..Silence::lasting(ttl)
    };
    let silence = dispatcher
        .alerts()
        .silence(wanted)
        .map_err(|error| match error {
            SilenceError::Duration => Problem::bad_field("ttl", error),
            SilenceError::TooLong(field) => {
                Problem::new(StatusCode::BAD_REQUEST, error).about(field)
            }
            SilenceError::TooMany => Problem::new(StatusCode::CONFLICT, error),
        })?;
    let records = records(dispatcher);
    if let Err(error) =
        unexpired(&records).and_then(|_| records.put(&silence.id.to_string(), &silence))
    {
        dispatcher.alerts().unsilence(silence.id);
        return Err(not_stored(error));
    }
    tracing::info!(?silence, "alerts were silenced over the admin API");
    Ok((StatusCode::CREATED, Json(silence)))
}

pub(super) async fn unsilence(
    State(admin): State<Admin>,
    Path(path): Path<SilencePath>,
) -> Result<StatusCode, Problem> {
    let (dispatcher, id) = (admin.dispatcher(), path.silence);
    if !dispatcher
        .alerts()
        .silences()
        .iter()
        .any(|silence| silence.id == id)
    {
        return Err(Problem::not_found(format_args!("there is no silence {id}")));
    }
    records(dispatcher)
        .delete(&id.to_string())
        .map_err(not_stored)?;
    dispatcher.alerts().unsilence(id);
    tracing::info!(id, "a silence was ended over the admin API");
    Ok(StatusCode::NO_CONTENT)
}

/// Puts the silences of the executor's last life back in force.
pub(crate) fn restore_silences(dispatcher: &Dispatcher) {
    match unexpired(&records(dispatcher)) {
        Ok(silences) => dispatcher.alerts().restore(silences),
        Err(error) => tracing::warn!(%error, "the stored silences cannot be read"),
    }
}

fn records(dispatcher: &Dispatcher) -> Records {
    dispatcher.records("silences")
}

/// The stored silences, less those that have expired, which it deletes.
fn unexpired(records: &Records) -> Result<Vec<Silence>, StoreError> {
    let mut kept = Vec::new();
    for (key, silence) in records.scan::<Silence>("")? {
        match SystemTime::now() < silence.expires_at {
            true => kept.push(silence),
            false => records.delete(&key)?,
        }
    }
    Ok(kept)
}

fn not_stored(error: StoreError) -> Problem {
    Problem::new(StatusCode::SERVICE_UNAVAILABLE, error)
}

//! `/api/v1/audit`: the changes made to settings, and taking one back.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};

use super::Admin;
use super::change::Change;
use super::extract::{Path, Query};
use super::problem::Problem;
use super::reply::{Reply, Time, within};
use super::settings::{SettingsView, Tagged, TaggedReply};
use crate::tuning::{Action, Difference, Entry, Subject};

#[derive(Deserialize)]
pub(super) struct EntryPath {
    entry: u64,
}

#[derive(Deserialize)]
pub(super) struct AuditQuery {
    subject: Option<String>,
    cursor: Option<u64>,
    limit: Option<usize>,
}

#[derive(Serialize)]
pub(super) struct AuditPage {
    items: Vec<EntryView>,
    next_cursor: Option<u64>,
}

#[derive(Serialize)]
pub(super) struct EntryView {
    id: u64,
    time: Time,
    subject: String,
    action: Action,
    source: String,
    reason: Option<String>,
    expires_at: Option<Time>,
    changes: Vec<Difference>,
}

#[derive(Serialize)]
pub(super) struct RevertedView {
    subject: String,
    #[serde(flatten)]
    settings: SettingsView,
}

pub(super) async fn list(
    State(admin): State<Admin>,
    Query(query): Query<AuditQuery>,
) -> Reply<AuditPage> {
    let limit = within("limit", query.limit.unwrap_or(100), 1..=1_000)?;
    if let Some(Err(why)) = query.subject.as_deref().map(str::parse::<Subject>) {
        return Err(Problem::bad_field("subject", why));
    }
    let mut entries = admin
        .0
        .tuner
        .audit(query.subject, query.cursor, limit + 1)
        .await?;
    let next_cursor = (entries.len() > limit).then(|| entries[limit - 1].id);
    entries.truncate(limit);
    let items = entries.into_iter().map(EntryView::from).collect();
    Ok(Json(AuditPage { items, next_cursor }))
}

pub(super) async fn show(
    State(admin): State<Admin>,
    Path(path): Path<EntryPath>,
) -> Reply<EntryView> {
    Ok(Json(admin.0.tuner.entry(path.entry).await?.into()))
}

pub(super) async fn revert(
    State(admin): State<Admin>,
    Path(path): Path<EntryPath>,
    change: Change,
) -> TaggedReply<RevertedView> {
    let terms = change.terms_alone()?;
    let dry_run = terms.dry_run;
    let (subject, receipt) = admin.0.tuner.revert(path.entry, terms).await?;
    Ok(Tagged::changed(&subject, receipt, dry_run, |settings| {
        let subject = subject.to_string();
        RevertedView { subject, settings }
    }))
}

impl From<Entry> for EntryView {
    fn from(entry: Entry) -> Self {
        Self {
            id: entry.id,
            time: Time(entry.time),
            subject: entry.subject,
            action: entry.action,
            source: entry.source,
            reason: entry.reason,
            expires_at: entry.expires.map(Time),
            changes: entry.changes,
        }
    }
}

//! Settings as the routes of pools, jobs and alert rules show them, before and after a change.

use std::collections::BTreeMap;

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use super::Admin;
use super::problem::Problem;
use super::reply::Time;
use crate::tuning::{
    Author, Difference, Edit, Layer, Provenance, Receipt, Snapshot, Source, Subject, Terms,
    TuneError, Values, redact,
};

/// Settings, and all that is known about them.
#[derive(Serialize)]
pub(super) struct SettingsView {
    #[serde(flatten)]
    pub(super) values: Values,
    origins: BTreeMap<String, OriginView>,
    overrides: Vec<OverrideView>,
    etag: String,
}

#[derive(Serialize)]
struct OriginView {
    source: Source,
    detail: Option<String>,
    expires_at: Option<Time>,
}

#[derive(Serialize)]
pub(super) struct OverrideView {
    subject: String,
    values: Values,
    source: Author,
    time: Time,
    expires_at: Option<Time>,
    reason: Option<String>,
    /// It is the definition of a job that was created over the API.
    creates: bool,
    set_aside: Option<String>,
}

/// What a change did, or would do.
#[derive(Serialize)]
pub(super) struct Outcome {
    changes: Vec<Difference>,
    dry_run: bool,
    audit_id: Option<u64>,
}

/// A reply with an `ETag`. After a change, it has the [`Outcome`] too.
#[derive(Serialize)]
pub(super) struct Tagged<T> {
    #[serde(skip)]
    etag: Option<String>,
    #[serde(flatten)]
    view: Option<T>,
    #[serde(flatten)]
    outcome: Option<Outcome>,
}

pub(super) type TaggedReply<T> = Result<Tagged<T>, Problem>;

impl Admin {
    pub(super) async fn show_settings<T>(
        &self,
        subject: Subject,
        view: impl FnOnce(SettingsView) -> T,
    ) -> TaggedReply<T> {
        let snapshot = self.0.tuner.show(subject.clone()).await?;
        Ok(Tagged {
            etag: Some(quote(&snapshot.version)),
            view: Some(view(SettingsView::new(&subject, snapshot))),
            outcome: None,
        })
    }

    pub(super) async fn change_settings<T>(
        &self,
        subject: Subject,
        (edit, terms): (Edit, Terms),
        view: impl FnOnce(SettingsView) -> T,
    ) -> TaggedReply<T> {
        let dry_run = terms.dry_run;
        let receipt = self.0.tuner.edit(subject.clone(), edit, terms).await?;
        Ok(Tagged::changed(&subject, receipt, dry_run, view))
    }
}

impl<T> Tagged<T> {
    pub(super) fn changed(
        subject: &Subject,
        Receipt {
            snapshot,
            changes,
            audit_id,
        }: Receipt,
        dry_run: bool,
        view: impl FnOnce(SettingsView) -> T,
    ) -> Self {
        let settings = snapshot.map(|snapshot| SettingsView::new(subject, snapshot));
        Self {
            etag: settings.as_ref().map(|settings| settings.etag.clone()),
            view: settings.map(view),
            outcome: Some(Outcome {
                changes,
                dry_run,
                audit_id,
            }),
        }
    }
}

impl<T: Serialize> IntoResponse for Tagged<T> {
    fn into_response(mut self) -> Response {
        (
            self.etag.take().map(|etag| [(header::ETAG, etag)]),
            Json(self),
        )
            .into_response()
    }
}

impl SettingsView {
    pub(super) fn new(subject: &Subject, snapshot: Snapshot) -> Self {
        let origin = |(
            key,
            Provenance {
                source,
                detail,
                expires,
            },
        )| {
            (
                key,
                OriginView {
                    source,
                    detail,
                    expires_at: expires.map(Time),
                },
            )
        };
        Self {
            values: snapshot.values,
            origins: snapshot.origins.into_iter().map(origin).collect(),
            overrides: snapshot
                .layers
                .into_iter()
                .map(|layer| OverrideView::new(subject, layer))
                .collect(),
            etag: quote(&snapshot.version),
        }
    }
}

impl OverrideView {
    pub(super) fn new(subject: &Subject, layer: Layer) -> Self {
        Self {
            subject: subject.to_string(),
            values: layer
                .values
                .iter()
                .map(|(key, value)| (key.clone(), redact(key, value)))
                .collect(),
            source: layer.by,
            time: Time(layer.at),
            expires_at: layer.expires.map(Time),
            reason: layer.reason,
            creates: layer.creates,
            set_aside: layer.set_aside,
        }
    }
}

impl From<TuneError> for Problem {
    fn from(error: TuneError) -> Self {
        let status = match error {
            TuneError::Invalid(error) => return error.into(),
            TuneError::NotFound(_) => StatusCode::NOT_FOUND,
            TuneError::Conflict(_) => StatusCode::CONFLICT,
            TuneError::Stale => StatusCode::PRECONDITION_FAILED,
            TuneError::Store(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, error)
    }
}

fn quote(version: &str) -> String {
    format!("\"{version}\"")
}

//! What the routes that show and change settings share, and those of alert rules and `/api/v1/config`.

use std::collections::BTreeMap;
use std::convert::identity;
use std::time::Duration;

use axum::Json;
use axum::extract::{FromRequest, FromRequestParts, Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};

use super::Admin;
use super::extract::{Object, Path, Query};
use super::problem::Problem;
use super::reply::Time;
use crate::config;
use crate::tuning::{
    Author, Difference, Edit, Layer, Provenance, Receipt, Snapshot, Source, SourceStatus, Subject,
    Terms, TuneError, Values, redact,
};

const MAX_REASON_BYTES: usize = 1_000;

/// A request to change settings. Its terms come from the query or the body, and the rest of the body is settings.
pub(super) struct Change {
    pub(super) values: Values,
    reset: Vec<String>,
    pub(super) terms: Terms,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Controls {
    dry_run: bool,
    reason: Option<String>,
    ttl: Option<Duration>,
    reset: Vec<String>,
}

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
struct OverrideView {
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

#[derive(Deserialize)]
pub(super) struct RulesPath {
    pool: Option<String>,
    job: Option<String>,
}

#[derive(Serialize)]
pub(super) struct ConfigView {
    precedence: [Source; 6],
    file: Option<SourceView>,
    config_centre: Option<SourceView>,
    overrides: Vec<OverrideView>,
}

#[derive(Serialize)]
struct SourceView {
    name: String,
    loaded_at: Time,
    error: Option<String>,
    restart_required: Vec<String>,
}

impl<S: Send + Sync> FromRequest<S> for Change {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let (mut parts, body) = request.into_parts();
        let Query::<Values>(mut controls) = Query::from_request_parts(&mut parts, state).await?;
        let headers = parts.headers.get_all(header::IF_MATCH).iter();
        let tags = headers.flat_map(|tags| tags.to_str().unwrap_or_default().split(','));
        // A proxy that compresses makes tags weak, and a shell eats quotes.
        let tags: Vec<_> = tags
            .map(|tag| {
                tag.trim()
                    .trim_start_matches("W/")
                    .trim_matches('"')
                    .to_owned()
            })
            .collect();
        let Object(mut values) =
            Object::from_request(Request::from_parts(parts, body), state).await?;
        for key in config::keys_of::<Controls>() {
            if let Some(value) = values.remove(*key).filter(|value| !value.is_null())
                && controls.insert((*key).to_owned(), value).is_some()
            {
                return Err(Problem::bad_field(
                    key,
                    "is given in both the query and the body",
                ));
            }
        }
        let Controls {
            dry_run,
            reason,
            ttl,
            reset,
        } = config::from_json(controls.into())?;
        if reason
            .as_ref()
            .is_some_and(|reason| reason.len() > MAX_REASON_BYTES)
        {
            return Err(Problem::bad_field(
                "reason",
                format_args!("is over {MAX_REASON_BYTES} bytes"),
            ));
        }
        let if_match = (!tags.is_empty()).then_some(tags);
        Ok(Self {
            values,
            reset: reset
                .iter()
                .flat_map(|keys| keys.split(','))
                .map(|key| key.trim().to_owned())
                .collect(),
            terms: Terms {
                dry_run,
                reason,
                ttl,
                if_match,
            },
        })
    }
}

impl Change {
    pub(super) fn patch(self) -> (Edit, Terms) {
        let Self {
            values,
            reset,
            terms,
        } = self;
        (Edit::Patch { values, reset }, terms)
    }

    /// The terms of a route that takes no settings.
    pub(super) fn terms_alone(self) -> Result<Terms, Problem> {
        match self
            .values
            .keys()
            .map(String::as_str)
            .chain(self.reset.first().map(|_| "reset"))
            .next()
        {
            Some(key) => Err(Problem::bad_field(key, "this route does not take it")),
            None => Ok(self.terms),
        }
    }

    /// Drops every override. A `ttl` would promise that they come back.
    pub(super) fn dropping(self, edit: Edit) -> Result<(Edit, Terms), Problem> {
        match self.terms_alone()? {
            Terms { ttl: Some(_), .. } => {
                Err(Problem::bad_field("ttl", "this route does not take it"))
            }
            terms => Ok((edit, terms)),
        }
    }
}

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
    fn new(subject: &Subject, layer: Layer) -> Self {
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

impl From<RulesPath> for Subject {
    fn from(RulesPath { pool, job }: RulesPath) -> Self {
        pool.map(Self::PoolAlerts)
            .or(job.map(Self::JobAlerts))
            .unwrap_or(Self::Alerts)
    }
}

fn quote(version: &str) -> String {
    format!("\"{version}\"")
}

pub(super) async fn show_rules(
    State(admin): State<Admin>,
    Path(path): Path<RulesPath>,
) -> TaggedReply<SettingsView> {
    admin.show_settings(path.into(), identity).await
}

pub(super) async fn tune_rules(
    State(admin): State<Admin>,
    Path(path): Path<RulesPath>,
    change: Change,
) -> TaggedReply<SettingsView> {
    admin
        .change_settings(path.into(), change.patch(), identity)
        .await
}

pub(super) async fn reset_rules(
    State(admin): State<Admin>,
    Path(path): Path<RulesPath>,
    change: Change,
) -> TaggedReply<SettingsView> {
    admin
        .change_settings(path.into(), change.dropping(Edit::ResetAll)?, identity)
        .await
}

pub(super) async fn config(State(admin): State<Admin>) -> Json<ConfigView> {
    use Source::{Api, Code, ConfigCentre, Default, Environment, File};

    let overview = admin.0.tuner.overview().await;
    let source = |status: SourceStatus| SourceView {
        name: status.name,
        loaded_at: Time(status.loaded_at),
        error: status.error,
        restart_required: status.restart_required,
    };
    let overrides = overview
        .overrides
        .into_iter()
        .map(|(subject, layer)| OverrideView::new(&subject, layer));
    Json(ConfigView {
        precedence: [Default, Code, File, Environment, ConfigCentre, Api],
        file: overview.file.map(source),
        config_centre: overview.centre.map(source),
        overrides: overrides.collect(),
    })
}

//! Reads requests by the configuration's rules, and refuses them with a [`Problem`].

use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{self, DefaultBodyLimit, FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::middleware::from_extractor;
use axum::routing::MethodRouter;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value as Json};

use super::problem::Problem;
use crate::config;

/// Room for the longest parameters, even if every byte is escaped.
const MAX_BODY_BYTES: usize = 2 * 1024 * 1024;
/// A body is stored inside other JSON, and serde_json reads no more than 128 levels of that back.
const MAX_NESTING: usize = 64;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

/// The parameters in a route's path, by name. A host's router may add its own when it nests ours.
#[derive(Debug)]
pub struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        match extract::Path::from_request_parts(parts, state).await {
            Ok(extract::Path(value)) => Ok(Self(value)),
            // Nothing has a name that is not text, or an id that is not a number.
            Err(rejection) => Err(Problem::not_found(rejection.body_text())),
        }
    }
}

/// The query string. In a `GET`, a parameter with an empty value counts as absent. Elsewhere it is refused,
/// as passing over a bare `dry_run` or `ttl=` would do what the caller meant to prevent.
#[derive(Debug)]
pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let extract::Query(pairs) =
            extract::Query::<Vec<(String, String)>>::try_from_uri(&parts.uri)
                .map_err(|rejection| Problem::new(rejection.status(), rejection.body_text()))?;
        let mut fields = Map::new();
        for (name, value) in pairs {
            match (value.is_empty(), parts.method.is_safe()) {
                (true, true) => continue,
                (true, false) => {
                    return Err(Problem::bad_field(
                        &name,
                        "has no value; give one, or leave it out",
                    ));
                }
                (false, _) => {}
            }
            if fields.insert(name.clone(), value.into()).is_some() {
                return Err(Problem::bad_field(&name, "is given twice"));
            }
        }
        Ok(Self(config::from_json(fields.into())?))
    }
}

/// Makes handlers that read no [`Query`] refuse one, so that `?dry_run=true` is never passed over in silence.
pub fn no_query<S: Clone + Send + Sync + 'static>(handlers: MethodRouter<S>) -> MethodRouter<S> {
    #[derive(Deserialize)]
    struct Nothing {}

    handlers.route_layer(from_extractor::<Query<Nothing>>())
}

/// A JSON object, whatever the content type says, as plain `curl -d` sends it. No body is `{}`.
pub(super) struct Body<T>(pub(super) T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let Object(fields) = Object::from_request(request, state).await?;
        Ok(Self(config::from_json(fields.into())?))
    }
}

/// A [`Body`] whose fields have not been read.
pub(super) struct Object(pub(super) Map<String, Json>);

impl<S: Send + Sync> FromRequest<S> for Object {
    type Rejection = Problem;

    async fn from_request(mut request: Request, state: &S) -> Result<Self, Problem> {
        DefaultBodyLimit::max(MAX_BODY_BYTES).apply(&mut request);
        let bytes = tokio::time::timeout(BODY_TIMEOUT, Bytes::from_request(request, state))
            .await
            .map_err(|_| {
                Problem::new(
                    StatusCode::REQUEST_TIMEOUT,
                    "the body did not arrive in time",
                )
            })?
            .map_err(|rejection| match rejection.status() {
                status @ StatusCode::PAYLOAD_TOO_LARGE => Problem::new(
                    status,
                    format_args!("the body is over {MAX_BODY_BYTES} bytes"),
                ),
                status => Problem::new(status, rejection.body_text()),
            })?;
        let fields: Map<String, Json> = match bytes
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(&bytes)
            .trim_ascii()
        {
            [] => Map::new(),
            json => serde_json::from_slice(json).map_err(|error| {
                Problem::new(
                    StatusCode::BAD_REQUEST,
                    format_args!("the body is not a JSON object: {error}"),
                )
            })?,
        };
        match fields
            .iter()
            .find(|(_, value)| nesting(value) > MAX_NESTING)
        {
            Some((field, _)) => Err(Problem::bad_field(
                field,
                format_args!("is nested more than {MAX_NESTING} deep; send it as text"),
            )),
            None => Ok(Self(fields)),
        }
    }
}

fn nesting(json: &Json) -> usize {
    match json {
        Json::Array(items) => 1 + items.iter().map(nesting).max().unwrap_or(0),
        Json::Object(fields) => 1 + fields.values().map(nesting).max().unwrap_or(0),
        _ => 0,
    }
}

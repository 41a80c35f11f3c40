//! Errors as RFC 9457 problem details.

use std::fmt;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use crate::config::ConfigError;
use crate::job::{Refused, StoreError};
use crate::store::clip;

/// A detail quotes what was sent, which can be megabytes. Its ends say what is wrong and what to write.
const MAX_TEXT_BYTES: usize = 2_000;

/// An error reply, also for a [backend's routes](crate::job::BackendHooks::routes).
#[derive(Debug)]
pub struct Problem {
    status: StatusCode,
    detail: String,
    field: Option<String>,
}

#[derive(Serialize)]
struct ProblemBody {
    r#type: &'static str,
    title: &'static str,
    status: u16,
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
}

impl Problem {
    /// A reply with this status, which `detail` explains.
    pub fn new(status: StatusCode, detail: impl fmt::Display) -> Self {
        Self {
            status,
            detail: detail.to_string(),
            field: None,
        }
    }

    /// A 404.
    pub fn not_found(detail: impl fmt::Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, detail)
    }

    /// A bad value for one field of the body or the query.
    pub fn bad_field(field: &str, message: impl fmt::Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, format_args!("{field}: {message}")).about(field)
    }

    pub(super) fn about(mut self, field: &str) -> Self {
        self.field = Some(field.to_owned());
        self
    }
}

impl From<ConfigError> for Problem {
    fn from(error: ConfigError) -> Self {
        match error.key() {
            Some(field) => Self::bad_field(field, error.message()),
            None => Self::new(StatusCode::BAD_REQUEST, error),
        }
    }
}

impl From<Refused> for Problem {
    fn from(refused: Refused) -> Self {
        let status = match refused {
            Refused::UnknownJob(_) | Refused::UnknownRun(_) => StatusCode::NOT_FOUND,
            Refused::Ended(_)
            | Refused::NotAbandoned(_)
            | Refused::Duplicate(_)
            | Refused::NothingToRerun(_)
            | Refused::Paused(_) => StatusCode::CONFLICT,
            Refused::Draining
            | Refused::Full
            | Refused::Store(_)
            | Refused::Unsynced(_)
            | Refused::CancelUnstored(_)
            | Refused::Backend(_) => StatusCode::SERVICE_UNAVAILABLE,
            Refused::Invalid(_) => StatusCode::BAD_REQUEST,
        };
        Self::new(status, refused)
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        Refused::Store(error).into()
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let body = ProblemBody {
            r#type: "about:blank",
            title: self.status.canonical_reason().unwrap_or_default(),
            status: self.status.as_u16(),
            detail: clip(self.detail, MAX_TEXT_BYTES),
            field: self.field.map(|field| clip(field, MAX_TEXT_BYTES)),
        };
        let content_type = [(header::CONTENT_TYPE, "application/problem+json")];
        let mut response = (self.status, content_type, Json(body)).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

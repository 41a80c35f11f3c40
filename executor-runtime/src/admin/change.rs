//! A request to change settings, and its terms.

use std::time::Duration;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::header;
use serde::Deserialize;

use super::extract::{Object, Query};
use super::problem::Problem;
use crate::config;
use crate::tuning::{Edit, Terms, Values};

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

//! What the formats that post JSON share.

use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Client, RequestBuilder, StatusCode, Url};
use serde_json::Value as Json;
use sha2::Sha256;

use super::Answer;
use crate::alert::channels::DeliveryError;
use crate::config::{ChannelConfig, Secret};
use crate::net::{self, HttpError};

const MAX_REPLY_BYTES: usize = 16 * 1024;

pub(in crate::alert::channels) struct Endpoint {
    client: Client,
    pub(super) url: Url,
}

impl Endpoint {
    pub(super) fn new(config: &ChannelConfig) -> Result<Self, HttpError> {
        let url = net::parse_url(config.url.as_ref().map_or("", Secret::expose))?;
        // The channel's own `timeout` bounds each attempt.
        let client = net::client_for(&url).timeout(Duration::MAX).build()?;
        Ok(Self { client, url })
    }

    pub(super) fn post(&self, config: &ChannelConfig, body: String) -> RequestBuilder {
        let mut request = self
            .client
            .post(self.url.clone())
            .header(CONTENT_TYPE, "application/json; charset=utf-8")
            .body(body);
        if let Some(token) = &config.token {
            request = request.bearer_auth(token.expose());
        }
        for (name, value) in &config.headers {
            request = request.header(name, value.expose());
        }
        request
    }
}

pub(super) struct Reply {
    pub(super) status: StatusCode,
    retry_after: Option<Duration>,
    pub(super) body: String,
}

impl Reply {
    pub(super) async fn to(request: RequestBuilder) -> Result<Self, DeliveryError> {
        let exchange = async {
            let response = request.send().await?;
            let status = response.status();
            let retry_after = response.headers().get(RETRY_AFTER);
            let retry_after = retry_after.and_then(|value| parse_retry_after(value.to_str().ok()?));
            let body = net::read_body(response, MAX_REPLY_BYTES).await?;
            Ok::<_, HttpError>(Self {
                status,
                retry_after,
                body: String::from_utf8_lossy(&body).into_owned(),
            })
        };
        exchange.await.map_err(DeliveryError::unavailable)
    }

    /// Judges by the status alone. `detail` is the part of the body that is safe and worth showing.
    pub(super) fn by_status(&self, detail: Option<&str>) -> Answer {
        let mut answer = format!("HTTP {}", self.status);
        answer.extend(detail.into_iter().flat_map(|detail| [": ", detail]));
        let error = match self.status.as_u16() {
            200..300 => return Ok(answer),
            300..400 => DeliveryError::refused(answer + "; redirects are not followed"),
            408 | 429 | 502..=504 => DeliveryError::unavailable(answer),
            400..500 => DeliveryError::refused(answer),
            _ => DeliveryError::failed(answer),
        };
        Err(self.with_retry_after(error))
    }

    /// Judges by the code in the body, for a service that answers 200 whatever happened.
    pub(super) fn by_code(&self, codes: &Codes) -> Answer {
        let body: Json = serde_json::from_str(&self.body).unwrap_or_default();
        let Some((field, code, text)) = codes.fields.iter().find_map(|&(code, text)| {
            Some((
                code,
                body[code].as_i64()?,
                body[text].as_str().unwrap_or_default(),
            ))
        }) else {
            let status = self.by_status(None)?;
            let field = codes.fields[0].0;
            return Err(DeliveryError::failed(format_args!(
                "{status} with no `{field}`; something other than the robot answered"
            )));
        };
        let detail = format!("{field} {code}: {text}");
        if codes.busy.contains(&code) {
            return Err(self.with_retry_after(DeliveryError::unavailable(detail)));
        }
        self.by_status(Some(&detail))?;
        match code {
            0 => Ok(detail),
            _ => Err(DeliveryError::refused(detail)),
        }
    }

    fn with_retry_after(&self, error: DeliveryError) -> DeliveryError {
        match self.retry_after {
            Some(delay) => error.retry_after(delay),
            None => error,
        }
    }
}

/// How a service reports its result in the body.
pub(super) struct Codes {
    /// The names of the code, which is 0 for success, and of its explanation.
    pub(super) fields: &'static [(&'static str, &'static str)],
    /// The codes that mean "later".
    pub(super) busy: &'static [i64],
}

/// Seconds, or an HTTP date.
fn parse_retry_after(value: &str) -> Option<Duration> {
    if let Ok(seconds) = value.trim().parse() {
        return Some(Duration::from_secs(seconds));
    }
    let time = jiff::fmt::rfc2822::parse(value).ok()?.timestamp();
    SystemTime::try_from(time)
        .ok()?
        .duration_since(SystemTime::now())
        .ok()
}

/// HMAC-SHA256, in standard Base64.
pub(super) fn sign(key: &str, message: &str) -> String {
    let mac = Hmac::<Sha256>::new_from_slice(key.as_bytes()).expect("HMAC takes any key");
    BASE64_STANDARD.encode(mac.chain_update(message).finalize().into_bytes())
}

//! An HTTP request as a job.

use std::fmt;
use std::time::Duration;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, Response, StatusCode, Url};
use tracing::Level;

use super::{Hooks, Kind, facts};
use crate::job::{Job, JobContext};
use crate::net::{self, HttpError};
use crate::store::clip;

/// How much of a reply's body goes to the run's log.
const LOGGED_BYTES: usize = 16 * 1024;
/// How much of it a failure's message repeats.
const QUOTED_BYTES: usize = 500;
/// Besides all that is not ASCII. Some decoders read `+` as a space, and servers trim spaces.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%').add(b'+').add(b' ');

/// A request that succeeds on any 2xx status. It follows no redirect.
///
/// ```
/// use executor_runtime::Job;
/// use executor_runtime::job::kinds::Http;
///
/// let purge = Http::new("POST", "https://shop.example.com/cache/purge")?.header("X-Key", "k")?;
/// let job = Job::http("purge", purge).cron("@hourly");
/// # Ok::<(), executor_runtime::job::kinds::RequestError>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Http {
    client: Client,
    method: Method,
    url: Url,
    headers: HeaderMap,
    body: Option<Vec<u8>>,
}

/// Why an [`Http`] request is unusable or did not succeed. It never quotes the URL or a header's value.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RequestError {
    /// The method or a header cannot be sent.
    #[error("{0}")]
    Invalid(String),
    /// The URL is unusable, or no whole reply came.
    #[error(transparent)]
    Transport(#[from] HttpError),
    /// The reply's status was not 2xx.
    #[error("the server answered {status}{}{body}", if body.is_empty() { "" } else { ": " })]
    Status {
        /// The status.
        status: StatusCode,
        /// The start of the reply's body.
        body: String,
    },
}

impl Http {
    /// A request with no headers and no body. `method` may be in any letter case.
    pub fn new(method: &str, url: &str) -> Result<Self, RequestError> {
        let url = net::parse_url(url)?;
        let method = method.trim().to_ascii_uppercase().parse().map_err(|_| {
            RequestError::Invalid(format!("{method:?} is not a method such as GET or POST"))
        })?;
        // The run's time-out is the only limit. A kept connection could be found closed after the
        // request was written to it, when nobody can tell whether it may be sent again.
        let client = net::client_for(&url)
            .timeout(Duration::MAX)
            .pool_max_idle_per_host(0);
        Ok(Self {
            client: client.build().map_err(HttpError::from)?,
            method,
            url,
            headers: HeaderMap::new(),
            body: None,
        })
    }

    /// Sets a header, in place of any of the same name.
    pub fn header(mut self, name: &str, value: &str) -> Result<Self, RequestError> {
        let invalid = |problem| RequestError::Invalid(format!("the header {name:?} {problem}"));
        let key = HeaderName::try_from(name).map_err(|_| invalid("has no valid name"))?;
        let mut value = HeaderValue::try_from(value)
            .map_err(|_| invalid("has a line break or another control character in its value"))?;
        value.set_sensitive(true);
        self.headers.insert(key, value);
        Ok(self)
    }

    /// Sets the body.
    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.body = Some(body.into());
        self
    }

    /// Sends the request as part of `ctx`'s run, and reads the reply to its end.
    ///
    /// `X-Executor-…` headers tell the server about the run. The start of the reply goes to the run's log.
    pub async fn send(&self, ctx: &JobContext) -> Result<StatusCode, RequestError> {
        let mut request = self.client.request(self.method.clone(), self.url.clone());
        for (name, value) in facts::of(ctx) {
            if let Some(value) = value.filter(|value| !value.is_empty()) {
                let name = format!("x-executor-{}", name.replace('_', "-"));
                request = request.header(name, utf8_percent_encode(&value, ESCAPED).to_string());
            }
        }
        request = request.headers(self.headers.clone());
        if let Some(body) = &self.body {
            request = request.body(body.clone());
        } else if [Method::POST, Method::PUT, Method::PATCH].contains(&self.method) {
            // Some servers answer 411 to these methods without it.
            request = request.header("content-length", 0);
        }
        let reply = request.send().await.map_err(HttpError::from)?;
        let status = reply.status();
        let origin = self.url.origin().ascii_serialization();
        ctx.log(format_args!("{} {origin}: {status}", self.method));
        let body = read_to_end(reply).await?;
        for line in body.lines() {
            ctx.0.record(Level::INFO, line.to_owned());
        }
        if status.is_success() {
            return Ok(status);
        }
        let body = clip(body.trim().to_owned(), QUOTED_BYTES);
        Err(RequestError::Status { status, body })
    }
}

/// Keeps only the start. A server may go on working while it writes, so hanging up could cut it off.
async fn read_to_end(mut reply: Response) -> Result<String, HttpError> {
    let mut start = Vec::new();
    while let Some(chunk) = reply.chunk().await? {
        start.extend(chunk.iter().take(LOGGED_BYTES - start.len()));
    }
    Ok(String::from_utf8_lossy(&start).into_owned())
}

// The URL and the headers may be secret.
impl fmt::Debug for Http {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Http")
            .field("method", &self.method)
            .field("host", &self.url.host_str())
            .finish_non_exhaustive()
    }
}

impl Job {
    /// A job whose handler [sends](Http::send) `request`.
    #[track_caller]
    pub fn http(name: impl Into<String>, request: Http) -> Self {
        let mut job = Self::new(name, move |ctx: JobContext| {
            let mut request = request.clone();
            async move {
                for (name, value) in ctx.ask_backend(Hooks::headers) {
                    request = request.header(&name, &value)?;
                }
                request.send(&ctx).await.map(|status| status.to_string())
            }
        });
        job.settings.kind = Kind::Http;
        job
    }
}

//! Requests to one executor's admin port.

use std::fmt::{self, Display};
use std::time::{Duration, Instant};

use executor_runtime::net::reqwest::header::{AUTHORIZATION, HeaderValue, IF_MATCH};
use executor_runtime::net::reqwest::{self, Method, StatusCode, Url};
use executor_runtime::net::{self, HttpError};
use serde_json::{Value, json};

use crate::failure::{Exit, Failure, Result};
use crate::output;

const TIMEOUT: Duration = Duration::from_secs(30);
/// Far above the largest page, and an end to a server that is no executor and never stops sending.
const MAX_REPLY_BYTES: usize = 256 << 20;
/// How long a follower waits for an executor to come back, as after a deploy.
const OUTAGE_LIMIT: Duration = Duration::from_secs(60);
const TRY_AGAIN_AFTER: Duration = Duration::from_millis(500);

pub(crate) struct Client {
    http: reqwest::Client,
    base: Url,
    authorization: Option<HeaderValue>,
}

#[derive(Clone)]
#[must_use = "a request does nothing until it is sent"]
pub(crate) struct Request<'a> {
    client: &'a Client,
    method: Method,
    url: Url,
    /// A part of the path that a URL drops, which would send the request to another route.
    unsendable: Option<String>,
    query: Vec<(String, String)>,
    body: Option<String>,
    if_match: Option<String>,
}

impl Client {
    pub(crate) fn new(base: Url, authorization: Option<HeaderValue>) -> Result<Self> {
        let http = net::client_for(&base).timeout(TIMEOUT).build();
        Ok(Self {
            http: http.map_err(Failure::new)?,
            base,
            authorization,
        })
    }

    pub(crate) fn get(&self, path: &[&str]) -> Request<'_> {
        self.request(Method::GET, path)
    }

    pub(crate) fn post(&self, path: &[&str]) -> Request<'_> {
        self.request(Method::POST, path)
    }

    pub(crate) fn delete(&self, path: &[&str]) -> Request<'_> {
        self.request(Method::DELETE, path)
    }

    /// `path` is under `/api/v1`. Each of its parts is one segment, whatever characters it has.
    pub(crate) fn request(&self, method: Method, path: &[&str]) -> Request<'_> {
        let mut url = self.base.clone();
        (url.path_segments_mut().expect("an http URL has a path"))
            .pop_if_empty()
            .extend(["api", "v1"])
            .extend(path);
        let is_dropped = |part: &&&str| matches!(**part, "" | "." | "..");
        Request {
            unsendable: path.iter().find(is_dropped).map(|&part| part.to_owned()),
            ..self.request_to(method, url)
        }
    }

    pub(crate) fn request_to(&self, method: Method, url: Url) -> Request<'_> {
        Request {
            client: self,
            method,
            url,
            unsendable: None,
            query: Vec::new(),
            body: None,
            if_match: None,
        }
    }

    /// The URL that was given, without a slash at its end.
    pub(crate) fn base(&self) -> &str {
        self.base.as_str().trim_end_matches('/')
    }

    fn not_an_executor(&self, what: impl Display) -> Failure {
        Failure::with_exit(Exit::Unreachable, format_args!("{self} {what}")).hint(
            "give --url the executor's `admin.listen` address, with any prefix that a proxy adds",
        )
    }

    fn refusal(&self, status: StatusCode, body: &[u8]) -> Failure {
        let problem: Value = serde_json::from_slice(body).unwrap_or_default();
        let Some(detail) = problem["detail"].as_str() else {
            return self.not_an_executor(format_args!(
                "answered {status}, and not as an executor does"
            ));
        };
        let failure = Failure {
            status: Some(status.as_u16()),
            ..Failure::new(detail)
        };
        match status {
            StatusCode::UNAUTHORIZED => {
                failure.hint("set EXECUTOR_TOKEN to the executor's `admin.token`, or pass --token")
            }
            StatusCode::NOT_FOUND if detail.starts_with("there is no route") => failure.hint(
                "check --url; some routes also belong to one backend, and `executor backend` names this one",
            ),
            _ => failure,
        }
    }
}

/// The address, without a password.
impl Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let origin = self.base.origin().ascii_serialization();
        write!(f, "{origin}{}", self.base.path().trim_end_matches('/'))
    }
}

impl Request<'_> {
    /// Leaves out a parameter that is `None`.
    pub(crate) fn query(mut self, name: &str, value: Option<impl Display>) -> Self {
        self.query.retain(|(earlier, _)| earlier != name);
        (self.query).extend(value.map(|value| (name.to_owned(), value.to_string())));
        self
    }

    pub(crate) fn json(self, body: &Value) -> Self {
        self.body(body.to_string())
    }

    pub(crate) fn body(mut self, body: String) -> Self {
        self.body = Some(body);
        self
    }

    pub(crate) fn if_match(mut self, etag: Option<String>) -> Self {
        self.if_match = etag;
        self
    }

    /// The reply's JSON object. One with no content is `{}`.
    pub(crate) async fn send(&self) -> Result<Value> {
        let (status, body) = self.send_for_bytes().await?;
        match serde_json::from_slice(&body) {
            _ if status == StatusCode::NO_CONTENT => Ok(json!({})),
            Ok(reply @ Value::Object(_)) => Ok(reply),
            _ => Err((self.client).not_an_executor("did not answer with an executor's JSON")),
        }
    }

    /// Like [`send`](Self::send), but outlasts a restart.
    pub(crate) async fn send_patiently(&self) -> Result<Value> {
        let mut lost_at = None;
        loop {
            let failure = match self.send().await {
                Err(failure) if failure.exit == Exit::Unreachable => failure,
                answer => return answer,
            };
            let lost_at = lost_at.get_or_insert_with(|| {
                let (message, limit) = (&failure.message, OUTAGE_LIMIT.as_secs());
                output::note(format_args!("{message}; trying again for {limit} s"));
                Instant::now()
            });
            if lost_at.elapsed() > OUTAGE_LIMIT {
                return Err(failure);
            }
            tokio::time::sleep(TRY_AGAIN_AFTER).await;
        }
    }

    /// The first `limit` items of a list that pages, as one page.
    pub(crate) async fn pages(mut self, limit: usize, largest_page: usize) -> Result<Value> {
        let mut items = Vec::new();
        loop {
            self = self.query("limit", Some(largest_page.min(limit - items.len())));
            let mut page = self.send().await?;
            items.append(&mut take_items(&mut page));
            if items.len() >= limit || page["next_cursor"].is_null() {
                page["items"] = items.into();
                return Ok(page);
            }
            self = self.query("cursor", Some(output::plain(&page["next_cursor"])));
        }
    }

    pub(crate) async fn send_for_bytes(&self) -> Result<(StatusCode, Vec<u8>)> {
        if let Some(part) = &self.unsendable {
            return Err(Failure::usage(format_args!("{part:?} cannot be a name")));
        }
        let client = self.client;
        let mut request = client.http.request(self.method.clone(), self.url.clone());
        if let Some(authorization) = &client.authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        if let Some(etag) = &self.if_match {
            request = request.header(IF_MATCH, etag);
        }
        if let Some(body) = &self.body {
            request = request
                .header("content-type", "application/json")
                .body(body.clone());
        }
        let exchange = async {
            let reply = request.query(&self.query).send().await?;
            Ok((
                reply.status(),
                net::read_body(reply, MAX_REPLY_BYTES).await?,
            ))
        };
        match exchange.await.map_err(|error| self.unanswered(&error))? {
            (status, body) if status.is_success() => Ok((status, body)),
            (status, body) => Err(client.refusal(status, &body)),
        }
    }

    fn unanswered(&self, error: &HttpError) -> Failure {
        let hint = match error.is_unsent() || self.method.is_safe() {
            true => {
                "check that the executor is running, and give its admin port in --url or EXECUTOR_URL"
            }
            false => "the executor may have acted on the request, so look before you send it again",
        };
        Failure::with_exit(Exit::Unreachable, format_args!("{}: {error}", self.client)).hint(hint)
    }
}

/// The elements of a list in a reply.
pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn items(reply: &Value) -> &[Value] {
    list(&reply["items"])
}

pub(crate) fn take_items(reply: &mut Value) -> Vec<Value> {
    let items = reply["items"].as_array_mut();
    items.map(std::mem::take).unwrap_or_default()
}

/// A count or an id in a reply.
pub(crate) fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

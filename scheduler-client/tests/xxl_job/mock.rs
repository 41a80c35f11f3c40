//! An admin that speaks exactly one dialect: it reads only that dialect's fields and sends only those.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use executor_runtime::net;
use futures_util::stream;
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};

use crate::support::{APP, TOKEN, changed, eventually, serve};

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Dialect {
    V2_2,
    /// 2.3.0 to 3.2.0.
    V2_3,
    V3_3,
    V3_4,
    Master,
}

impl Dialect {
    pub(crate) const ALL: [Self; 5] =
        [Self::V2_2, Self::V2_3, Self::V3_3, Self::V3_4, Self::Master];

    fn context_path(self) -> &'static str {
        if self < Self::V3_4 {
            "/xxl-job-admin"
        } else {
            ""
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Outcome {
    pub(crate) code: i64,
    pub(crate) message: String,
}

/// What the admin knows, and how it behaves.
pub(crate) struct Books {
    pub(crate) dialect: Dialect,
    pub(crate) token: String,
    /// Answers HTTP 503.
    pub(crate) down: bool,
    /// Refuses every batch that has such an item.
    pub(crate) refuses: fn(u64, &str) -> bool,
    /// Cuts the connection of every request that has this in it, as a firewall may.
    pub(crate) hangs_up_on: Option<&'static str>,
    pub(crate) largest_request: usize,
    /// App names with addresses.
    pub(crate) registry: BTreeSet<(String, String)>,
    /// Each accepted `registry` and `registryRemove`, with its app name.
    pub(crate) history: Vec<String>,
    /// Every result accepted for each log id.
    pub(crate) results: BTreeMap<u64, Vec<Outcome>>,
    pub(crate) requests: usize,
    pub(crate) wrong_shapes: usize,
}

#[derive(Clone)]
pub(crate) struct Admin {
    pub(crate) url: String,
    books: Arc<Mutex<Books>>,
}

impl Admin {
    pub(crate) async fn start(dialect: Dialect) -> Self {
        let books = Arc::new(Mutex::new(Books {
            dialect,
            token: TOKEN.into(),
            down: false,
            refuses: |_, _| false,
            hangs_up_on: None,
            largest_request: 0,
            registry: BTreeSet::new(),
            history: Vec::new(),
            results: BTreeMap::new(),
            requests: 0,
            wrong_shapes: 0,
        }));
        let path = dialect.context_path();
        let router = Router::new().route(&format!("{path}/api/{{route}}"), post(api));
        let url = serve(router.with_state(Arc::clone(&books))).await + path;
        Self { url, books }
    }

    pub(crate) fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock()
    }

    /// Waits for an executor to register.
    pub(crate) async fn executor(&self) -> Caller {
        let address = eventually("a registration", async || {
            let books = self.books();
            let found = books.registry.iter().find(|(app, _)| app == APP);
            found.map(|(_, address)| address.clone())
        });
        self.caller(&address.await)
    }

    pub(crate) fn caller(&self, address: &str) -> Caller {
        let books = self.books();
        Caller {
            client: net::client().no_proxy().build().unwrap(),
            address: address.trim_end_matches('/').to_owned(),
            dialect: books.dialect,
            token: books.token.clone(),
            app: APP.into(),
        }
    }

    /// Waits for a run's first result, which is the one that an admin keeps.
    pub(crate) async fn result(&self, log_id: u64) -> Outcome {
        eventually(&format!("the result of {log_id}"), async || {
            Some(self.books().results.get(&log_id)?[0].clone())
        })
        .await
    }
}

async fn api(
    State(books): State<Arc<Mutex<Books>>>,
    Path(route): Path<String>,
    headers: HeaderMap,
    body: String,
) -> Response {
    let mut books = books.lock();
    books.requests += 1;
    if books.down {
        return StatusCode::SERVICE_UNAVAILABLE.into_response();
    }
    books.largest_request = books.largest_request.max(body.len());
    if books.hangs_up_on.is_some_and(|text| body.contains(text)) {
        let broken = stream::iter([Err::<String, _>("cut off")]);
        return Body::from_stream(broken).into_response();
    }
    match books
        .admit(&headers)
        .and_then(|()| books.take(&route, &body))
    {
        Ok(()) => axum::Json(json!({ "code": 200, "msg": null })).into_response(),
        Err(msg) => axum::Json(json!({ "code": 500, "msg": msg })).into_response(),
    }
}

impl Books {
    fn admit(&self, headers: &HeaderMap) -> Result<(), &'static str> {
        let header = |name| headers.get(name).map(|value| value.to_str().unwrap());
        let (token, app) = (header("xxl-job-access-token"), header("xxl-job-appname"));
        let is_right = token == Some(&self.token);
        match self.dialect {
            _ if !header("content-type")
                .is_some_and(|kind| kind.starts_with("application/json")) =>
            {
                Err("not JSON")
            }
            Dialect::Master if !is_right || app != Some(APP) => {
                Err("invalid request, accessToken or appname invalid.")
            }
            Dialect::V3_3 if token.is_none() => Err("a required header is missing"),
            _ if !is_right && !self.token.is_empty() => Err("The access token is wrong."),
            _ => Ok(()),
        }
    }

    fn take(&mut self, route: &str, body: &str) -> Result<(), &'static str> {
        let body: Value = serde_json::from_str(body).map_err(|_| "malformed JSON")?;
        if route == "callback" {
            return self.take_results(&body);
        }
        let text = |name: &str| {
            body[name]
                .as_str()
                .filter(|text| !text.is_empty() && text.len() < 256)
        };
        let (Some("EXECUTOR"), Some(app), Some(address)) = (
            text("registryGroup"),
            text("registryKey"),
            text("registryValue"),
        ) else {
            return Err("Illegal Argument.");
        };
        let row = (app.to_owned(), address.to_owned());
        match route {
            "registry" => self.registry.insert(row),
            "registryRemove" => self.registry.remove(&row),
            _ => return Err("invalid request, uri-mapping not found."),
        };
        self.history.push(format!("{route} {app}"));
        Ok(())
    }

    fn take_results(&mut self, body: &Value) -> Result<(), &'static str> {
        let items = match self.dialect {
            Dialect::Master => &body["callbackList"],
            _ => body,
        };
        let Some(items) = items.as_array() else {
            self.wrong_shapes += 1;
            return Err("Expected BEGIN_ARRAY but was BEGIN_OBJECT, or the reverse");
        };
        let read = |item: &Value| {
            let (code, message) = match self.dialect {
                Dialect::V2_2 => (
                    &item["executeResult"]["code"],
                    &item["executeResult"]["msg"],
                ),
                _ => (&item["handleCode"], &item["handleMsg"]),
            };
            item[self.dialect.time_field()].as_i64()?;
            let (log_id, message) = (item["logId"].as_u64()?, message.as_str()?);
            let outcome = Outcome {
                code: code.as_i64().filter(|&code| code > 0)?,
                message: message.to_owned(),
            };
            let fits = message.encode_utf16().count() <= 15_000;
            (fits && !(self.refuses)(log_id, message)).then_some((log_id, outcome))
        };
        let outcomes: Option<Vec<_>> = items.iter().map(read).collect();
        for (log_id, outcome) in outcomes.ok_or("an item cannot be stored")? {
            self.results.entry(log_id).or_default().push(outcome);
        }
        Ok(())
    }
}

impl Dialect {
    fn time_field(self) -> &'static str {
        if self == Self::Master {
            "logDateTime"
        } else {
            "logDateTim"
        }
    }
}

/// The admin's calls to one executor.
#[derive(Clone)]
pub(crate) struct Caller {
    pub(crate) client: net::reqwest::Client,
    pub(crate) address: String,
    dialect: Dialect,
    pub(crate) token: String,
    pub(crate) app: String,
}

pub(crate) struct LogText {
    pub(crate) to: u64,
    pub(crate) text: String,
    pub(crate) is_end: bool,
}

pub(crate) fn now() -> u64 {
    let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    since_epoch.as_millis() as u64
}

impl Caller {
    pub(crate) async fn post(&self, route: &str, body: impl Into<Vec<u8>>) -> Value {
        let mut request = self.client.post(format!("{}/{route}", self.address));
        if !self.token.is_empty() || self.dialect >= Dialect::V3_3 {
            request = request.header("XXL-JOB-ACCESS-TOKEN", &self.token);
        }
        if self.dialect == Dialect::Master {
            request = request.header("XXL-JOB-APPNAME", &self.app);
        }
        let request = request.header("content-type", "application/json;charset=UTF-8");
        let reply = request.body(body.into()).send().await.unwrap();
        assert_eq!(
            reply.status(),
            200,
            "an admin ignores any other reply's body"
        );
        let text = reply.text().await.unwrap();
        assert!(
            text.is_ascii(),
            "2.2.0 decodes replies as its platform does"
        );
        serde_json::from_str(&text).unwrap()
    }

    /// `Err` has the message of a refusal.
    pub(crate) async fn call(&self, route: &str, body: String) -> Result<(), String> {
        let reply = self.post(route, body).await;
        assert!(reply["content"].is_null() && reply["data"].is_null());
        match reply["code"].as_i64().unwrap() {
            200 => Ok(()),
            500 => Err(reply["msg"].as_str().unwrap().to_owned()),
            other => panic!("code {other}"),
        }
    }

    pub(crate) async fn beat(&self) -> Result<(), String> {
        let body = if self.dialect == Dialect::V2_3 {
            "\"\""
        } else {
            ""
        };
        self.call("beat", body.into()).await
    }

    pub(crate) async fn idle_beat(&self, job_id: u64) -> Result<(), String> {
        self.call("idleBeat", json!({ "jobId": job_id }).to_string())
            .await
    }

    pub(crate) async fn kill(&self, job_id: u64) -> Result<(), String> {
        self.call("kill", json!({ "jobId": job_id }).to_string())
            .await
    }

    /// Triggers job 1 serially, but for the fields in `changes`.
    pub(crate) async fn run(
        &self,
        log_id: u64,
        handler: &str,
        changes: Value,
    ) -> Result<(), String> {
        let body = json!({
            "jobId": 1, "logId": log_id, "logDateTime": now(), "executorHandler": handler,
            "executorBlockStrategy": "SERIAL_EXECUTION", "executorTimeout": 0,
            "glueType": "BEAN", "glueUpdatetime": 0, "broadcastIndex": 0, "broadcastTotal": 1,
        });
        let body = changed(body, &changes);
        let route = if self.dialect == Dialect::Master {
            "trigger"
        } else {
            "run"
        };
        self.call(route, body.to_string()).await
    }

    pub(crate) async fn log(&self, log_id: u64, from: u64) -> LogText {
        let body = json!({ "logId": log_id, self.dialect.time_field(): now() / 1000 * 1000, "fromLineNum": from });
        let reply = self.post("log", body.to_string()).await;
        let page = &reply[if self.dialect < Dialect::V3_3 {
            "content"
        } else {
            "data"
        }];
        assert_eq!(reply["code"], 200);
        assert_eq!(page["fromLineNum"], from, "the page drops any other reply");
        LogText {
            to: page["toLineNum"].as_u64().unwrap(),
            text: page["logContent"].as_str().unwrap().to_owned(),
            is_end: page["isEnd"].as_bool().unwrap(),
        }
    }
}

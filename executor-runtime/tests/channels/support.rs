use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::Query;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use executor_runtime::alert::{Alerts, Condition, Kind};
use executor_runtime::{Config, Executor, ExecutorBuilder, net};
use hmac::{Hmac, KeyInit, Mac};
use parking_lot::Mutex;
use serde_json::Value;
use tempfile::TempDir;
pub(crate) use test_support::{PATIENCE, eventually_async as eventually};
use tokio::net::TcpListener;

pub(crate) fn hmac(key: &str, message: &str) -> String {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(key.as_bytes()).unwrap();
    BASE64_STANDARD.encode(mac.chain_update(message).finalize().into_bytes())
}

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub(crate) uri: Uri,
    pub(crate) query: HashMap<String, String>,
    pub(crate) headers: HeaderMap,
    pub(crate) text: String,
    pub(crate) json: Value,
    pub(crate) time: Instant,
}

/// An HTTP server that records each request, and answers as it is told.
pub(crate) struct Mock {
    pub(crate) url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Mock {
    /// `answer` is also told how many requests came before.
    pub(crate) async fn new<R: IntoResponse>(
        answer: impl Fn(&Request, usize) -> R + Send + Sync + 'static,
    ) -> Self {
        let (listener, url) = listen().await;
        let (requests, answer) = (Arc::new(Mutex::new(Vec::new())), Arc::new(answer));
        let log = Arc::clone(&requests);
        let serve = move |uri, Query(query), headers, text: String| {
            let request = Request {
                uri,
                query,
                headers,
                json: serde_json::from_str(&text).unwrap(),
                text,
                time: Instant::now(),
            };
            let mut log = log.lock();
            let response: Response = answer(&request, log.len()).into_response();
            log.push(request);
            std::future::ready(response)
        };
        let router = axum::Router::new().fallback(axum::routing::post(serve));
        tokio::spawn(axum::serve(listener, router).into_future());
        Self { url, requests }
    }

    pub(crate) async fn ok() -> Self {
        Self::new(|_, _| StatusCode::OK).await
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.requests.lock().clone()
    }

    pub(crate) async fn at_least(&self, count: usize) -> Vec<Request> {
        eventually(async || Some(self.requests()).filter(|all| all.len() >= count)).await
    }

    /// The requests so far, once one of them has `text`.
    pub(crate) async fn until(&self, text: &str) -> Vec<Request> {
        let has_text = |all: &Vec<Request>| all.iter().any(|each| each.text.contains(text));
        eventually(async || Some(self.requests()).filter(has_text)).await
    }
}

/// Until something accepts from it, this is a server that never answers.
pub(crate) async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}

pub(crate) fn channel(kind: &str, url: &str, rest: &str) -> String {
    format!("[[alerts.channels]]\nkind = '{kind}'\nurl = '{url}'\n{rest}\n")
}

pub(crate) fn failure(job: &str) -> Condition {
    Condition::new(Kind::Failure, format!("{job} broke")).job(job)
}

pub(crate) struct Service {
    pub(crate) executor: Executor,
    pub(crate) alerts: Alerts,
    pub(crate) dir: TempDir,
}

impl Service {
    pub(crate) async fn start(toml: &str) -> Self {
        Self::with(toml, |builder| builder).await.unwrap()
    }

    pub(crate) async fn with(
        toml: &str,
        adjust: impl FnOnce(ExecutorBuilder) -> ExecutorBuilder,
    ) -> Result<Self, String> {
        let dir = tempfile::tempdir().unwrap();
        let none: [(&str, &str); 0] = [];
        let config = Config::load_with_env(Self::write(&dir, toml), none);
        let builder = Executor::builder(&config.map_err(|error| error.to_string())?);
        let executor = adjust(builder)
            .start()
            .await
            .map_err(|error| error.to_string())?;
        Ok(Self {
            alerts: executor.dispatcher().alerts().clone(),
            executor,
            dir,
        })
    }

    /// Replaces the configuration file in one step.
    pub(crate) fn write(dir: &TempDir, toml: &str) -> std::path::PathBuf {
        let base =
            "app = 'billing'\nadmin.listen = 0\n[alerts]\ninstance = 'web-1'\nresolve_after = '0s'";
        let (draft, path) = (dir.path().join("draft"), dir.path().join("executor.toml"));
        std::fs::write(&draft, format!("{base}\n{toml}")).unwrap();
        std::fs::rename(draft, &path).unwrap();
        path
    }

    pub(crate) async fn call(&self, method: &str, path: &str, body: &str) -> (u16, String) {
        let address = self.executor.admin_address().unwrap();
        let url = net::parse_url(&format!("http://{address}{path}")).unwrap();
        let client = net::client_for(&url).timeout(PATIENCE).build().unwrap();
        let request = client
            .request(method.parse().unwrap(), url)
            .body(body.to_owned());
        let reply = request.send().await.unwrap();
        (reply.status().as_u16(), reply.text().await.unwrap())
    }

    async fn items(&self, method: &str, path: &str) -> Value {
        let (status, body) = self.call(method, path, "").await;
        assert_eq!(status, 200, "{body}");
        serde_json::from_str::<Value>(&body).unwrap()["items"].take()
    }

    pub(crate) async fn test(&self) -> Value {
        self.items("POST", "/api/v1/alerts/test").await
    }

    /// The channels' states, once they are as wanted.
    pub(crate) async fn until(&self, wanted: impl Fn(&Value) -> bool) -> Value {
        let states = async || self.items("GET", "/api/v1/alerts/channels").await;
        eventually(async || Some(states().await).filter(&wanted)).await
    }
}

/// Each test ends its executor's threads.
impl Drop for Service {
    fn drop(&mut self) {
        let stop = std::pin::pin!(self.executor.stop());
        let _ = stop.poll(&mut std::task::Context::from_waker(std::task::Waker::noop()));
    }
}

use std::net::SocketAddr;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::bail;
use axum::Router;
use executor_runtime::{Config, Executor, ExecutorBuilder, Job, JobContext, interrupt, net};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpListener;

use crate::mock::{Admin, Caller, Dialect};

pub(crate) const APP: &str = "billing";
pub(crate) const TOKEN: &str = "s3cret";
/// A real admin takes up to 30 s for several things.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) async fn eventually<T>(what: &str, mut found: impl AsyncFnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = found().await {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
        tokio::time::sleep((began.elapsed() / 20).max(Duration::from_millis(5))).await;
    }
}

pub(crate) async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    eventually(what, async || holds().await.then_some(())).await;
}

#[track_caller]
pub(crate) fn assert_says(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in {text:?}");
    }
}

/// `object` with the fields of `changes`.
pub(crate) fn changed(mut object: Value, changes: &Value) -> Value {
    for (name, value) in changes.as_object().unwrap() {
        object[name] = value.clone();
    }
    object
}

pub(crate) fn free_port() -> SocketAddr {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.local_addr().unwrap()
}

/// Serves `router` on loopback and returns its URL.
pub(crate) async fn serve(router: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let service = router.into_make_service_with_connect_info::<SocketAddr>();
    tokio::spawn(axum::serve(listener, service).into_future());
    url
}

/// A file whose creation lets `hold` return, also in another process.
pub(crate) struct Gate(TempDir);

impl Gate {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn params(&self) -> &str {
        self.0.path().to_str().unwrap()
    }

    /// The fields of a trigger for `hold`, with `more` of them.
    pub(crate) fn with(&self, mut more: Value) -> Value {
        more["executorParams"] = json!(self.params());
        more
    }

    pub(crate) fn arrivals(&self) -> usize {
        let entries = self.0.path().read_dir().unwrap();
        entries
            .filter(|entry| entry.as_ref().unwrap().file_name() != "open")
            .count()
    }

    pub(crate) async fn reached_by(&self, runs: usize) {
        until("a run to start", async || self.arrivals() >= runs).await;
    }

    pub(crate) fn open(&self) {
        std::fs::write(self.0.path().join("open"), "").unwrap();
    }
}

fn hold(ctx: JobContext) -> anyhow::Result<&'static str> {
    let (gate, subtask) = (Path::new(ctx.params()), ctx.clone());
    ctx.log("holding");
    ctx.spawn("default", move || subtask.log("from a sub-task"))?
        .join()?;
    std::fs::write(gate.join(ctx.run_id().to_string()), "")?;
    while !gate.join("open").exists() {
        interrupt::sleep(Duration::from_millis(5))?;
    }
    ctx.log("released");
    Ok("let through")
}

fn echo(ctx: JobContext) -> String {
    ctx.log(ctx.params());
    format!(
        "{}/{} {}",
        ctx.shard().index,
        ctx.shard().total,
        ctx.params()
    )
}

fn fail(ctx: JobContext) -> anyhow::Result<()> {
    bail!("{}", ctx.params())
}

/// An executor with the jobs `hold`, `echo` and `fail`.
pub(crate) fn builder(config: &Config) -> ExecutorBuilder {
    Executor::builder(config)
        .job(Job::new("hold", hold))
        .job(Job::new("echo", echo))
        .job(Job::new("fail", fail))
}

/// A configuration for the admin at `url`, with `changes` to `[scheduler]` and `more` sections.
pub(crate) fn configuration(data: &Path, url: &str, changes: &Value, more: &str) -> String {
    let scheduler = json!({
        "backend": "xxl-job", "admin_addresses": [url], "access_token": TOKEN,
        "listen": "127.0.0.1:0", "linger": "0s", "admin_timeout": "30s",
    });
    let scheduler = changed(scheduler, changes);
    format!(
        "app: {APP}\ndata_dir: {data:?}\nadmin: {{listen: '127.0.0.1:0'}}\nscheduler: {scheduler}\n{more}"
    )
}

/// An executor in this process.
pub(crate) struct Running {
    pub(crate) executor: Executor,
    pub(crate) data: TempDir,
}

impl Running {
    pub(crate) async fn start(url: &str, changes: Value, more: &str) -> Self {
        Self::with(url, changes, more, builder).await
    }

    pub(crate) async fn with(
        url: &str,
        changes: Value,
        more: &str,
        builder: impl FnOnce(&Config) -> ExecutorBuilder,
    ) -> Self {
        let data = TempDir::new().unwrap();
        let config = Config::from_yaml(&configuration(data.path(), url, &changes, more)).unwrap();
        let backend = scheduler_client::from_config(&config).unwrap();
        let executor = builder(&config).backend(backend).start().await.unwrap();
        Self { executor, data }
    }

    /// A route under `/api/v1` of the admin port.
    pub(crate) async fn api(&self, route: &str) -> Value {
        let url = format!(
            "http://{}/api/v1/{route}",
            self.executor.admin_address().unwrap()
        );
        let request = net::client().no_proxy().build().unwrap().get(url);
        request.send().await.unwrap().json().await.unwrap()
    }

    /// Waits until the reply to `route` has `text` in it, and returns the reply.
    pub(crate) async fn api_says(&self, route: &str, text: &str) -> Value {
        let says =
            async || Some(self.api(route).await).filter(|reply| reply.to_string().contains(text));
        eventually(&format!("{text:?} in {route}"), says).await
    }
}

/// An admin, an executor that has registered with it, and the way from one to the other.
pub(crate) async fn pair(dialect: Dialect, changes: Value, more: &str) -> (Admin, Running, Caller) {
    let admin = Admin::start(dialect).await;
    let running = Running::start(&admin.url, changes, more).await;
    let caller = admin.executor().await;
    (admin, running, caller)
}

pub(crate) async fn usual_pair() -> (Admin, Running, Caller) {
    pair(Dialect::V3_4, json!({}), "").await
}

use std::path::Path;
use std::time::Duration;

use executor_runtime::job::RunQuery;
use executor_runtime::net::reqwest::Method;
use executor_runtime::{Config, Executor, Job, Run, RunStatus, net};
use serde_json::Value;

pub(crate) struct Service(pub(crate) Executor);

impl Service {
    pub(crate) async fn start(dir: &Path, jobs: impl IntoIterator<Item = Job>) -> Self {
        let toml = "admin.listen = '127.0.0.1:0'\nscheduler.backend = 'embedded'";
        let mut config = Config::from_toml(toml).unwrap();
        config.data_dir = dir.join("data");
        let builder = Executor::builder(&config).without_declared_jobs();
        let builder = jobs.into_iter().fold(builder, |all, job| all.job(job));
        let backend = scheduler_client::from_config(&config).unwrap();
        Self(builder.backend(backend).start().await.unwrap())
    }

    /// Oldest first.
    pub(crate) fn runs(&self, job: &str) -> Vec<Run> {
        let query = RunQuery {
            job: Some(job.to_owned()),
            limit: usize::MAX,
            ..RunQuery::default()
        };
        self.0
            .dispatcher()
            .runs(&query)
            .runs
            .into_iter()
            .rev()
            .collect()
    }

    /// Waits until `job` has `count` runs with `status`, and gives those.
    pub(crate) async fn wait_for(&self, job: &str, status: RunStatus, count: usize) -> Vec<Run> {
        eventually(async || {
            let mut runs = self.runs(job);
            runs.retain(|run| run.status == status);
            (runs.len() >= count).then_some(runs)
        })
        .await
    }

    /// `request` is a method and a path under `/api/v1`.
    pub(crate) async fn call(&self, request: &str, body: &str) -> (u16, Value) {
        let (method, path) = request.split_once(' ').unwrap();
        let url = format!("http://{}/api/v1{path}", self.0.admin_address().unwrap());
        let client = net::client().no_proxy().timeout(DEADLINE).build().unwrap();
        let request = client.request(method.parse::<Method>().unwrap(), url);
        let reply = request.body(body.to_owned()).send().await.unwrap();
        (
            reply.status().as_u16(),
            reply.json().await.unwrap_or_default(),
        )
    }

    /// Waits until the newest execution that `job` is in has `state`.
    pub(crate) async fn execution(&self, job: &str, state: &str) -> Value {
        eventually(async || {
            let (_, mut page) = self.call(&format!("GET /executions?job={job}"), "").await;
            let newest = page["items"].get_mut(0)?.take();
            (newest["state"] == state).then_some(newest)
        })
        .await
    }
}

/// Only a hang takes this long.
const DEADLINE: Duration = Duration::from_secs(60);

pub(crate) use test_support::eventually_async as eventually;

/// a, then b and c, then d, with two shards each.
pub(crate) fn diamond(job: impl Fn(&'static str) -> Job) -> [Job; 4] {
    let jobs = [
        ("a", &[][..]),
        ("b", &["a"]),
        ("c", &["a"]),
        ("d", &["b", "c"]),
    ];
    jobs.map(|(name, parents)| job(name).shards(2).after(parents.iter().copied()))
}

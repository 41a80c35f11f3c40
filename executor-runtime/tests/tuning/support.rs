use std::ops::Deref;
use std::path::{Path, PathBuf};

use executor_runtime::alert::{Alert, Kind};
use executor_runtime::{Config, Executor, ExecutorBuilder, Job, JobContext};
use serde_json::Value;
use tempfile::TempDir;

use crate::client::{Client, Reply, eventually, started};

/// A directory with a config file and the data of the executors started from it.
pub(crate) struct Home(TempDir);

pub(crate) struct Service {
    pub(crate) executor: Executor,
    client: Client,
}

pub(crate) fn write(path: &Path, toml: &str) {
    let common =
        "admin.listen = '127.0.0.1:0'\ntuning.reload = '1ms'\nalerts.resolve_after = '1ms'";
    std::fs::write(path, format!("{common}\n{toml}")).unwrap();
}

impl Home {
    pub(crate) fn new(toml: &str) -> Self {
        let home = Self(tempfile::tempdir().unwrap());
        home.write(toml);
        home
    }

    pub(crate) fn file(&self) -> PathBuf {
        self.0.path().join("executor.toml")
    }

    /// `toml` starts on line 4.
    pub(crate) fn write(&self, toml: &str) {
        write(&self.file(), toml);
    }

    pub(crate) fn config(&self, variables: &[(&str, &str)]) -> Config {
        Config::load_with_env(self.file(), variables.iter().copied()).unwrap()
    }

    pub(crate) fn builder(&self) -> ExecutorBuilder {
        Executor::builder(&self.config(&[])).job(echo("echo"))
    }

    pub(crate) async fn start(&self) -> Service {
        Service::start(self.builder()).await
    }
}

pub(crate) fn echo(name: &str) -> Job {
    Job::new(name, |ctx: JobContext| ctx.params().to_owned())
}

impl Service {
    pub(crate) async fn start(builder: ExecutorBuilder) -> Self {
        let (executor, client) = started(builder).await;
        Self { executor, client }
    }

    pub(crate) async fn stop(self) {
        self.executor.stop().await.unwrap();
    }

    pub(crate) async fn patch(&self, path: &str, body: Value) -> Reply {
        self.api("PATCH", path, &body.to_string()).await
    }

    pub(crate) async fn create(&self, body: Value) -> Reply {
        self.api("POST", "jobs", &body.to_string()).await
    }

    pub(crate) async fn revert(&self, entry: &Value) -> Reply {
        self.api("POST", &format!("audit/{entry}/revert"), "").await
    }

    pub(crate) async fn last_entry(&self) -> Value {
        self.get("audit").await["items"][0].take()
    }

    /// Waits for an alert whose summary has `text`.
    pub(crate) async fn alert(&self, kind: Kind, text: &str) -> Alert {
        let wanted = |alert: &Alert| alert.kind == kind && alert.summary.contains(text);
        let history = || self.executor.dispatcher().alerts().history();
        eventually(async || history().into_iter().find(wanted)).await
    }

    pub(crate) async fn until_no_config_alert(&self) {
        let firing = || self.executor.dispatcher().alerts().firing();
        eventually(async || {
            firing()
                .iter()
                .all(|alert| alert.kind != Kind::Config)
                .then_some(())
        })
        .await;
    }
}

impl Deref for Service {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

/// A setting's value, and the kind of place that it came from.
fn sourced<'a>(settings: &'a Value, key: &str) -> (String, &'a str) {
    let value = settings[key]
        .as_str()
        .map_or_else(|| settings[key].to_string(), str::to_owned);
    (value, settings["origins"][key]["source"].as_str().unwrap())
}

#[track_caller]
pub(crate) fn assert_from(settings: &Value, key: &str, value: &str, source: &str) {
    assert_eq!(
        sourced(settings, key),
        (value.to_owned(), source),
        "{key} in {settings}"
    );
}

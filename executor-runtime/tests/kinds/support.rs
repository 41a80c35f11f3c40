use std::time::Duration;

use executor_runtime::job::RunId;
use executor_runtime::{Config, Executor, Job, Run, Trigger};
use tempfile::TempDir;

/// An executor whose config file is in a directory of its own.
pub(crate) struct Service {
    pub(crate) executor: Executor,
    pub(crate) dir: TempDir,
}

impl Service {
    pub(crate) async fn start(
        toml: &str,
        jobs: impl IntoIterator<Item = Job>,
    ) -> anyhow::Result<Self> {
        let dir = tempfile::tempdir()?;
        let file = dir.path().join("executor.toml");
        std::fs::write(&file, format!("admin.listen = 'off'\n{toml}"))?;
        let builder = Executor::builder(&Config::load(file)?);
        let builder = jobs.into_iter().fold(builder, |all, job| all.job(job));
        let executor = builder.start().await?;
        Ok(Self { executor, dir })
    }

    /// The first shard's run, once it has ended.
    pub(crate) async fn run(&self, trigger: Trigger) -> Run {
        let fire = self.executor.dispatcher().dispatch(trigger).await.unwrap();
        in_time(fire.wait()).await.remove(0)
    }

    pub(crate) fn log(&self, run: RunId) -> Vec<String> {
        let page = self.executor.dispatcher().log(run, 0, 1000).unwrap();
        page.lines.into_iter().map(|line| line.text).collect()
    }
}

pub(crate) async fn refusal(toml: &str) -> String {
    Service::start(toml, []).await.err().unwrap().to_string()
}

pub(crate) async fn in_time<T>(future: impl Future<Output = T>) -> T {
    let result = tokio::time::timeout(Duration::from_secs(60), future).await;
    result.expect("it did not happen in time")
}

pub(crate) use test_support::until as eventually;

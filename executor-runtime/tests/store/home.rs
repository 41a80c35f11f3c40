use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use executor_runtime::job::{RunId, RunQuery};
use executor_runtime::{Config, Executor, ExecutorBuilder, Job, Run};
use tempfile::TempDir;

use crate::support::eventually;

/// Tells a test that [`helper`] started which data directory to use.
const DATA_DIR: &str = "STORE_TEST_DATA_DIR";

pub(crate) fn home() -> TempDir {
    tempfile::tempdir().unwrap()
}

pub(crate) fn builder_in(home: impl AsRef<Path>, toml: &str) -> ExecutorBuilder {
    let mut config = Config::from_toml(toml).unwrap();
    config.data_dir = home.as_ref().to_owned();
    config.admin.listen = None;
    Executor::builder(&config).without_declared_jobs()
}

pub(crate) async fn start_in(
    home: impl AsRef<Path>,
    toml: &str,
    jobs: impl IntoIterator<Item = Job>,
) -> Executor {
    let builder = jobs
        .into_iter()
        .fold(builder_in(home, toml), ExecutorBuilder::job);
    builder.start().await.unwrap()
}

/// Every run, oldest first.
pub(crate) fn history(executor: &Executor) -> Vec<Run> {
    let all = RunQuery {
        limit: usize::MAX,
        ..RunQuery::default()
    };
    executor
        .dispatcher()
        .runs(&all)
        .runs
        .into_iter()
        .rev()
        .collect()
}

/// Every run, once none is queued or running.
pub(crate) async fn settled(executor: &Executor) -> Vec<Run> {
    eventually(|| history(executor).iter().all(|run| run.status.is_final())).await;
    history(executor)
}

/// Each run's cause, attempt and status, as in `Retry 2 failed`.
pub(crate) fn story(runs: &[Run]) -> Vec<String> {
    let line = |run: &Run| {
        format!(
            "{:?} {} {}",
            run.cause,
            run.attempt.unwrap_or(0),
            run.status
        )
    };
    runs.iter().map(line).collect()
}

pub(crate) fn log_text(executor: &Executor, run: RunId) -> Vec<String> {
    let page = executor.dispatcher().log(run, 0, usize::MAX).unwrap();
    page.lines.into_iter().map(|line| line.text).collect()
}

/// Every file under `dir`, by its relative path.
pub(crate) fn files(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let (mut found, mut pending) = (BTreeMap::new(), vec![dir.to_owned()]);
    while let Some(path) = pending.pop() {
        match path.read_dir() {
            Ok(entries) => pending.extend(entries.flatten().map(|entry| entry.path())),
            // A running store deletes files.
            Err(_) => found.extend(
                (std::fs::read(&path).ok())
                    .map(|bytes| (path.strip_prefix(dir).unwrap().into(), bytes)),
            ),
        }
    }
    found
}

/// A copy of a data directory. That of a quiet executor is what `kill -9` would leave.
pub(crate) fn copy_of(dir: impl AsRef<Path>) -> TempDir {
    let copy = home();
    copy_files(dir.as_ref(), copy.path());
    copy
}

pub(crate) fn copy_files(from: &Path, to: &Path) {
    for (name, bytes) in files(from) {
        let path = to.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
}

/// Runs one of this program's ignored tests as a process of its own, which a file size limit does not kill.
#[cfg(unix)]
pub(crate) fn helper(test: &str, home: &Path) -> Command {
    let mut command = Command::new("sh");
    command
        .args(["-c", r#"trap '' XFSZ; exec "$@""#, "sh"])
        .arg(std::env::current_exe().unwrap())
        .args(["--ignored", "--exact", "--nocapture", test])
        .env(DATA_DIR, home);
    command
}

/// `None` if the test was not started by [`helper`].
pub(crate) fn given_home() -> Option<PathBuf> {
    std::env::var_os(DATA_DIR).map(PathBuf::from)
}

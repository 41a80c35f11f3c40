//! What Java's `ScheduledThreadPoolExecutor` promises of a periodic task, and what it gets wrong.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use executor_runtime::job::{RunQuery, RunStatus};
use executor_runtime::{Config, Executor, Job};
use tokio::sync::Semaphore;

#[tokio::test(flavor = "multi_thread")]
async fn j44_runs_never_overlap_and_a_failure_is_recorded_and_ends_nothing() -> anyhow::Result<()> {
    let (calls, gate) = (Arc::new(AtomicUsize::new(0)), Arc::new(Semaphore::new(0)));
    let (count, held) = (Arc::clone(&calls), Arc::clone(&gate));
    let tick = Job::new("tick", move || {
        let (call, gate) = (count.fetch_add(1, SeqCst), Arc::clone(&held));
        async move {
            let _permit = gate.acquire().await?;
            assert_ne!(call, 0, "the first run panics");
            anyhow::ensure!(call != 1, "the second run fails");
            Ok(())
        }
    });
    let dir = tempfile::tempdir()?;
    let mut config = Config::from_toml("admin.listen = 'off'\nscheduler.backend = 'embedded'")?;
    config.data_dir = dir.path().into();
    let executor = Executor::builder(&config)
        .without_declared_jobs()
        .job(tick.every(Duration::from_millis(20)))
        .backend(scheduler_client::from_config(&config)?)
        .start()
        .await?;
    let seen = async |status, count| {
        let query = RunQuery {
            status: Some(status),
            ..RunQuery::default()
        };
        let enough = async {
            while executor.dispatcher().runs(&query).runs.len() < count {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), enough).await
    };

    seen(RunStatus::Running, 1).await?;
    seen(RunStatus::Skipped, 3).await?;
    assert!(calls.load(SeqCst) <= 1);

    gate.add_permits(1);
    seen(RunStatus::Failed, 2).await?;
    seen(RunStatus::Succeeded, 2).await?;
    Ok(executor.stop().await?)
}

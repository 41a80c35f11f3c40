use std::time::{Duration, SystemTime};

use executor_runtime::alert::AlertState::{Firing, Resolved};
use executor_runtime::alert::Kind;
use executor_runtime::{Config, Executor, Job, JobContext, Overlap, RunStatus, interrupt};
use tempfile::TempDir;

use crate::support::{Gate, Inbox, MOMENT};

/// `toml` goes on from inside `[alerts]`.
async fn start(toml: &str, job: Job) -> (Executor, Inbox, TempDir) {
    start_with(toml, job, |_| {}).await
}

async fn start_with(toml: &str, job: Job, adjust: fn(&mut Config)) -> (Executor, Inbox, TempDir) {
    let mut config =
        Config::from_toml(&format!("[alerts]\nresolve_after = '250ms'\n{toml}")).unwrap();
    let (inbox, directory) = (Inbox::default(), TempDir::new().unwrap());
    (config.admin.listen, config.data_dir) = (None, directory.path().into());
    adjust(&mut config);
    let executor = Executor::builder(&config).job(job).start().await.unwrap();
    executor
        .dispatcher()
        .alerts()
        .subscribe(inbox.callback())
        .unwrap();
    (executor, inbox, directory)
}

async fn run(executor: &Executor, params: &str) -> RunStatus {
    let fire = executor
        .dispatcher()
        .trigger("job", Some(params))
        .await
        .unwrap();
    fire.wait().await[0].status
}

/// Its first shard fails when it is given parameters.
fn fallible() -> Job {
    let handler = |ctx: JobContext| match (ctx.shard().index, ctx.params()) {
        (1.., _) | (_, "") => Ok(()),
        (_, error) => Err(anyhow::anyhow!("{error}")),
    };
    Job::new("job", handler).shards(3)
}

#[tokio::test]
async fn a_failed_shard_is_one_alert_until_that_shard_succeeds() {
    let (executor, inbox, _data) = start("", fallible()).await;
    run(&executor, "no such ledger").await;
    let alert = inbox.first(Kind::Failure, Firing);
    assert!(
        alert.job.as_deref() == Some("job") && alert.summary.contains("no such ledger"),
        "{alert}"
    );
    tokio::time::sleep(3 * MOMENT).await;
    run(&executor, "again").await;
    assert_eq!(inbox.told(), [(Kind::Failure, Firing)]);
    run(&executor, "").await;
    inbox.first(Kind::Failure, Resolved);
    assert_eq!(inbox.told().len(), 2);
}

#[tokio::test]
async fn a_drain_delivers_the_last_failure_and_leaves_it_firing() {
    let (executor, inbox, _data) = start("", fallible()).await;
    run(&executor, "last words").await;
    executor.stop().await.unwrap();
    assert_eq!(inbox.told(), [(Kind::Failure, Firing)]);
}

#[tokio::test]
async fn a_run_that_times_out_is_one_alert() {
    let job = Job::new("job", || interrupt::sleep(Duration::from_secs(60)))
        .timeout(Duration::from_millis(10));
    let (executor, inbox, _data) = start("", job).await;
    run(&executor, "").await;
    executor.stop().await.unwrap();
    assert_eq!(inbox.told(), [(Kind::Timeout, Firing)]);
}

#[tokio::test]
async fn a_run_far_past_its_usual_duration_is_stuck_and_its_skips_are_told_once_they_repeat() {
    let gate = Gate::default();
    let (executor, inbox, _data) = start(
        "jobs.job.stuck_after = '250ms'",
        Job::new("job", gate.waiter()),
    )
    .await;
    gate.set(true);
    run(&executor, "").await;
    gate.set(false);
    executor.trigger("job").await.unwrap();
    assert_eq!(run(&executor, "").await, RunStatus::Skipped);
    let stuck = inbox.first(Kind::Stuck, Firing);
    assert!(
        stuck.tasks[0].origin.contains("jobs.rs") && stuck.numbers.contains_key("usual_seconds"),
        "{stuck}"
    );
    assert_eq!(inbox.told().len(), 1);

    run(&executor, "").await;
    assert_eq!(inbox.first(Kind::Missed, Firing).count, 2);
    gate.set(true);
    inbox.first(Kind::Stuck, Resolved);
    inbox.first(Kind::Missed, Resolved);
}

#[tokio::test]
async fn runs_that_wait_for_a_worker_or_for_their_turn_are_the_pools_backlog() {
    for (overlap, rule) in [(Overlap::Allow, "backlog"), (Overlap::Queue, "serial")] {
        let gate = Gate::default();
        let toml = "backlog_wait = '250ms'\n[pools.default]\nmax_threads = 1\nqueue_capacity = 0";
        let (executor, inbox, _data) =
            start(toml, Job::new("job", gate.waiter()).overlap(overlap)).await;
        for _ in 0..3 {
            executor.trigger("job").await.unwrap();
        }
        let alert = inbox.first(Kind::Backlog, Firing);
        assert_eq!(
            (alert.pool.as_deref(), alert.rule.as_str()),
            (Some("default"), rule)
        );
        gate.set(true);
        inbox.first(Kind::Backlog, Resolved);
    }
}

#[tokio::test]
async fn a_fire_time_that_passes_is_missed_unless_the_job_is_paused() {
    let (executor, inbox, _data) = start("missed_after = '250ms'", fallible()).await;
    executor
        .dispatcher()
        .set_next_fire("job", Some(SystemTime::now()));
    assert_eq!(inbox.first(Kind::Missed, Firing).rule, "overdue");
    executor.dispatcher().pause("job").unwrap();
    inbox.first(Kind::Missed, Resolved);
}

#[tokio::test]
async fn a_fan_out_that_keeps_its_queue_full_makes_no_alert() {
    let fan_out = |ctx: JobContext| {
        for _ in 0..600 {
            ctx.spawn("db", || interrupt::sleep(Duration::from_millis(5)))?;
        }
        anyhow::Ok(())
    };
    let toml = "backlog_wait = '1s'\nbacklog_depth_hold = '500ms'\nsaturation_hold = '500ms'\n\
                [pools.db]\nmax_threads = 1\nqueue_capacity = 300";
    let (executor, inbox, _data) = start(toml, Job::new("job", fan_out)).await;
    assert_eq!(run(&executor, "").await, RunStatus::Succeeded);
    assert!(
        executor
            .pool("db")
            .unwrap()
            .stats()
            .queue_wait
            .quantile(1.0)
            > Some(Duration::from_secs(1))
    );
    executor.stop().await.unwrap();
    assert_eq!(inbox.told(), []);
}

#[tokio::test]
async fn a_run_that_a_drain_cuts_off_is_a_failure_only_if_it_is_not_run_again() {
    for (interrupted, told) in [("rerun", &[][..]), ("fail", &[(Kind::Failure, Firing)])] {
        let started = Gate::default();
        let signal = started.clone();
        let job = Job::new("job", move || {
            signal.set(true);
            interrupt::sleep(Duration::from_secs(60))
        });
        let toml = format!("[jobs.job]\ninterrupted = '{interrupted}'");
        let (executor, inbox, _data) =
            start_with(&toml, job, |config| config.drain = 8 * MOMENT).await;
        executor.trigger("job").await.unwrap();
        started.waiter()();
        executor.stop().await.unwrap();
        assert_eq!(inbox.told(), told, "{interrupted}");
    }
}

#[tokio::test]
async fn a_failure_is_told_once_its_retries_are_spent() {
    let toml = "[jobs.job]\nretries = 2\nretry_backoff = '1ms'";
    let (executor, inbox, _data) = start(toml, fallible()).await;
    run(&executor, "still no ledger").await;
    let alert = inbox.first(Kind::Failure, Firing);
    let last = executor
        .dispatcher()
        .run(alert.tasks[0].run.unwrap())
        .unwrap();
    assert_eq!((alert.count, last.tries.retries), (1, 2));
}

#[tokio::test]
async fn a_pools_rules_do_not_hide_the_failures_of_its_jobs() {
    let (executor, inbox, _data) = start("pools.default.disable = ['failure']", fallible()).await;
    run(&executor, "no such ledger").await;
    assert_eq!(
        inbox.first(Kind::Failure, Firing).job.as_deref(),
        Some("job")
    );
}

#[tokio::test]
async fn in_a_cluster_a_failure_ends_once_the_job_fires_elsewhere() {
    use executor_runtime::job::{BackendError, BackendHooks, Duties};
    use executor_runtime::{Dispatcher, SchedulerBackend};
    use std::sync::Arc;

    /// Has a next fire time again and again, and gives none of them to this node.
    struct OtherNodes;
    impl BackendHooks for OtherNodes {
        fn duties(&self) -> Duties {
            Duties::CLUSTER
        }
    }
    impl SchedulerBackend for OtherNodes {
        fn hooks(&mut self, _: &Dispatcher) -> Result<Option<Arc<dyn BackendHooks>>, BackendError> {
            Ok(Some(Arc::new(Self)))
        }

        async fn run(self, dispatcher: Dispatcher) -> Result<(), BackendError> {
            while tokio::time::timeout(MOMENT, dispatcher.draining())
                .await
                .is_err()
            {
                dispatcher.set_next_fire("job", Some(SystemTime::now() + 2 * MOMENT));
            }
            Ok(())
        }
    }

    let toml = "admin.listen = 'off'\nstore.in_memory = true\nalerts = { resolve_after = '250ms', missed_after = '1s' }";
    let builder = Executor::builder(&Config::from_toml(toml).unwrap()).job(fallible());
    let (executor, inbox) = (
        builder.backend(OtherNodes).start().await.unwrap(),
        Inbox::default(),
    );
    executor
        .dispatcher()
        .alerts()
        .subscribe(inbox.callback())
        .unwrap();
    assert_eq!(run(&executor, "no such ledger").await, RunStatus::Failed);
    inbox.first(Kind::Failure, Firing);
    inbox.first(Kind::Failure, Resolved);
}

/// Fails, and gives a copy of the data directory as a crash would have left it.
async fn crash_while_firing() -> (executor_runtime::alert::Alert, TempDir) {
    let (executor, inbox, data) = start("instance = 'web-1'", fallible()).await;
    run(&executor, "no such ledger").await;
    let alert = inbox.first(Kind::Failure, Firing);
    assert!(
        executor
            .dispatcher()
            .alerts()
            .flush(Duration::from_secs(60))
    );
    let crashed = TempDir::new().unwrap();
    let mut copy = std::process::Command::new("cp");
    copy.arg("-R")
        .arg(data.path().join("."))
        .arg(crashed.path());
    assert!(copy.status().unwrap().success());
    (alert, crashed)
}

/// Hears the alerts as a channel, which is there before the old ones are taken over.
async fn restart(data: &TempDir, instance: &str) -> (Executor, Inbox) {
    let toml = format!("alerts = {{ resolve_after = '250ms', instance = '{instance}' }}");
    let (mut config, inbox) = (Config::from_toml(&toml).unwrap(), Inbox::default());
    (config.admin.listen, config.data_dir) = (None, data.path().into());
    let builder = Executor::builder(&config).job(fallible());
    let builder = builder.alert_channel("inbox", inbox.clone());
    (builder.start().await.unwrap(), inbox)
}

#[tokio::test]
async fn after_a_crash_an_alert_goes_on_until_its_cause_is_gone() {
    let (before, data) = crash_while_firing().await;
    let (executor, inbox) = restart(&data, "web-1").await;
    assert_eq!(inbox.first(Kind::Failure, Firing).reminder, 1);
    tokio::time::sleep(3 * MOMENT).await;
    assert_eq!(inbox.told().len(), 1);
    run(&executor, "").await;
    let after = inbox.first(Kind::Failure, Resolved);
    assert_eq!(
        (after.fingerprint, after.started_at),
        (before.fingerprint, before.started_at)
    );
}

#[tokio::test]
async fn under_a_new_name_the_old_alert_is_resolved_and_a_new_one_fires() {
    let (before, data) = crash_while_firing().await;
    let (_executor, inbox) = restart(&data, "web-2").await;
    assert_eq!(
        inbox.first(Kind::Failure, Resolved).fingerprint,
        before.fingerprint
    );
    assert_eq!(inbox.first(Kind::Failure, Firing).instance, "web-2");
}

#[tokio::test]
async fn a_drain_resolves_what_no_later_process_could() {
    let (executor, inbox, _data) =
        start_with("", fallible(), |config| config.store.in_memory = true).await;
    run(&executor, "last words").await;
    executor.stop().await.unwrap();
    assert_eq!(
        inbox.told(),
        [(Kind::Failure, Firing), (Kind::Failure, Resolved)]
    );
    assert!(
        inbox
            .first(Kind::Failure, Resolved)
            .summary
            .contains("has stopped")
    );
}

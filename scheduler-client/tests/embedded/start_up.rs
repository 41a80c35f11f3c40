use std::process::Command;
use std::time::Duration;

use executor_runtime::{Config, Executor, Job};
use scheduler_client::from_config;

const EMBEDDED: &str =
    "store.in_memory = true\nadmin.listen = '127.0.0.1:0'\nscheduler.backend = 'embedded'";

fn refusal(toml: &str) -> String {
    from_config(&Config::from_toml(toml).unwrap())
        .unwrap_err()
        .to_string()
}

async fn refusal_of(job: Job) -> String {
    let config = Config::from_toml(EMBEDDED).unwrap();
    let executor = Executor::builder(&config).without_declared_jobs().job(job);
    executor
        .backend(from_config(&config).unwrap())
        .start()
        .await
        .unwrap_err()
        .to_string()
}

/// Whether the variable is set so. If not, runs the calling test in a child process where it is.
fn has_variable(name: &str, value: &str) -> bool {
    if std::env::var(name).as_deref() == Ok(value) {
        return true;
    }
    let test = std::thread::current().name().unwrap().to_owned();
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output = child
        .args(["--exact", &test])
        .env(name, value)
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("ok. 1 passed"), "{report}");
    false
}

#[test]
fn an_unknown_backend_is_refused_with_the_valid_names() {
    let message = refusal("[scheduler]\nbackend = 'quartz'");
    for part in ["line 2", "scheduler.backend", "quartz", "embedded"] {
        assert!(message.contains(part), "{message}");
    }
}

#[test]
fn another_backend_s_keys_do_not_pass_unnoticed() {
    let message = refusal("[scheduler]\nbackend = 'embedded'\nservers = ['zk:2181']");
    assert!(message.contains("servers"), "{message}");
}

#[test]
fn under_kubernetes_the_backend_must_be_written_out() {
    if has_variable("KUBERNETES_SERVICE_HOST", "127.0.0.1") {
        let message = refusal("");
        assert!(message.contains("each replica runs every job"), "{message}");
        from_config(&Config::from_toml(EMBEDDED).unwrap()).unwrap();
    }
}

#[tokio::test]
async fn a_schedule_that_cannot_be_kept_stops_the_start() {
    let job = || Job::new("report", || ());
    let message = refusal_of(job().cron("0 0 25 * * ?")).await;
    assert!(
        message.contains("`report`") && message.contains("hour \"25\""),
        "{message}"
    );
    let message = refusal_of(job().every(Duration::from_nanos(5))).await;
    assert!(
        message.contains("`report`") && message.contains("1ms or more"),
        "{message}"
    );
}

#[tokio::test]
async fn a_misspelt_system_zone_is_not_taken_for_utc() {
    if has_variable("TZ", "Europe/Berln") {
        let message = refusal_of(Job::new("report", || ()).cron("@daily")).await;
        assert!(message.contains("TZ=\"Europe/Berln\""), "{message}");
    }
}

#[tokio::test]
async fn the_log_gives_each_job_s_zone_and_next_fire() -> anyhow::Result<()> {
    if !has_variable("TZ", "Asia/Tokyo") {
        return Ok(());
    }
    let log = tempfile::NamedTempFile::new()?;
    let subscriber = tracing_subscriber::fmt().with_writer(log.reopen()?);
    subscriber.with_ansi(false).init();

    let config = Config::from_toml(EMBEDDED)?;
    let executor = Executor::builder(&config)
        .without_declared_jobs()
        .job(Job::new("yearly", || ()).cron("0 0 9 1 JAN/3 ?"))
        .job(Job::new("never", || ()).cron("0 0 9 30 2 ?"))
        .job(
            Job::new("gap", || ())
                .cron("0 30 2 ? 3 1#2")
                .zone("America/New_York"),
        )
        .backend(from_config(&config)?);
    executor.start().await?.stop().await?;

    let log = std::fs::read_to_string(log)?;
    for part in [
        "zone=\"Asia/Tokyo\" next_fire=",
        "-01-01T09:00:00+09:00",
        "a step after a name is ignored",
        "no time left to fire at job=\"never\"",
        "never fires, as the clocks skip each of its times job=\"gap\"",
    ] {
        assert!(log.contains(part), "{part} is not in {log}");
    }
    Ok(())
}

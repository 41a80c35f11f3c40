use executor_runtime::Executor;
use executor_runtime::alert::Kind;
use serde_json::json;

use crate::support::{Home, Service, assert_from, echo};

#[cfg(unix)]
#[tokio::test]
async fn it_follows_a_configmaps_symlink_swaps() {
    use std::os::unix::fs::symlink;

    let home = Home::new("");
    let directory = home.file().parent().unwrap().to_owned();
    let publish = |size: u32| {
        let version = directory.join(format!("..{size}"));
        std::fs::create_dir(&version).unwrap();
        crate::support::write(
            &version.join("executor.toml"),
            &format!("pools.default.max_threads = {size}"),
        );
        symlink(&version, directory.join("..data_tmp")).unwrap();
        std::fs::rename(directory.join("..data_tmp"), directory.join("..data")).unwrap();
    };
    publish(5);
    std::fs::remove_file(home.file()).unwrap();
    symlink("..data/executor.toml", home.file()).unwrap();
    let service = home.start().await;
    for size in [6, 7] {
        publish(size);
        let alert = service
            .alert(Kind::Change, &format!("max_threads {} → {size}", size - 1))
            .await;
        assert!(alert.source.unwrap().ends_with("executor.toml"));
        assert_eq!(service.get("pools/default").await["max_threads"], size);
    }
}

#[tokio::test]
async fn a_broken_file_changes_nothing_and_alerts_until_it_is_mended() {
    let home = Home::new("pools.default.max_threads = 5");
    let service = home.start().await;
    let complains = async |text: &str| {
        service
            .until("config", |config| {
                config["file"]["error"].to_string().contains(text)
            })
            .await;
        assert_eq!(service.get("pools/default").await["max_threads"], 5);
    };
    home.write("pools.default.max_threads = ");
    service.alert(Kind::Config, "executor.toml:4").await;
    home.write("pools.default.max_threads = 6\njobs.echo.pool = 'nowhere'");
    complains("executor.toml:5: jobs.echo.pool").await;
    std::fs::write(home.file(), "").unwrap();
    complains("empty").await;
    std::fs::remove_file(home.file()).unwrap();
    complains("cannot read").await;
    home.write("pools.default.max_threads = 7");
    service
        .until("pools/default", |pool| pool["max_threads"] == 7)
        .await;
    service.until_no_config_alert().await;
}

#[tokio::test]
async fn a_key_that_needs_a_restart_says_so_and_the_rest_applies() {
    let home = Home::new("");
    let service = home.start().await;
    home.write("drain = '9s'\nadmin.token = 'hunter2'\nalerts.backlog_wait = '4s'");
    let alert = service.alert(Kind::Config, "admin.token, drain").await;
    assert!(!alert.summary.contains("hunter2"));
    assert_eq!(
        service.get("config").await["file"]["restart_required"],
        json!(["admin.token", "drain"])
    );
    assert_from(
        &service.get("alerts/rules").await,
        "backlog_wait",
        "4s",
        "file",
    );
    home.write("");
    service.until_no_config_alert().await;
}

#[tokio::test]
async fn jobs_and_pools_come_and_go_with_the_file() {
    let home = Home::new("");
    let service = home.start().await;
    for _ in 0..2 {
        home.write("pools.io.max_threads = 2\njobs.eu = { handler = 'echo', pool = 'io' }\njobs.echo.shards = 3");
        service.until("jobs", |jobs| jobs["total"] == 2).await;
        service
            .until(&service.trigger("eu", "").await, |run| {
                run["status"] == "succeeded"
            })
            .await;
        assert_eq!(service.get("pools/io").await["core_threads"], 2);
        home.write("");
        service.until("jobs", |jobs| jobs["total"] == 1).await;
        assert_from(&service.get("jobs/echo").await, "shards", "1", "default");
        service.api("GET", "pools/io", "").await.problem(404);
    }
}

#[tokio::test]
async fn a_newer_edit_of_the_file_wins_over_an_override_of_that_setting_only() {
    let home = Home::new(
        "pools.default = { max_threads = 8, grace = '1s' }\njobs.echo.cron = '0 0 1 * * ?'",
    );
    let service = home.start().await;
    let tuned = json!({"max_threads": 32, "core_threads": 16, "grace": "9s"});
    service.patch("pools/default", tuned).await.json(200);
    service
        .patch("jobs/echo", json!({"every": "1h", "shards": 2}))
        .await
        .json(200);
    home.write(
        "pools.default = { max_threads = 10, grace = '1s' }\njobs.echo.cron = '0 0 2 * * ?'",
    );
    let pool = service
        .until("pools/default", |pool| pool["max_threads"] != 32)
        .await;
    assert_from(&pool, "max_threads", "10", "file");
    assert_from(&pool, "grace", "9s", "api");
    let job = service.get("jobs/echo").await;
    assert_from(&job, "cron", "0 0 2 * * ?", "file");
    assert_from(&job, "shards", "2", "api");

    let lost = service.get("audit?subject=pools.default").await["items"][0].take();
    assert_eq!(lost["action"], "supersede");
    assert_eq!(
        service.revert(&lost["id"]).await.json(200)["max_threads"],
        32
    );
}

#[tokio::test]
async fn the_environment_and_what_code_put_in_the_config_survive_a_reload() {
    let home = Home::new("pools.default.max_threads = 5");
    let mut config = home.config(&[("EXECUTOR_JOBS__DAILY_REPORT__SHARDS", "3")]);
    config.pools.entry("extra".into()).or_default().max_threads = Some(7);
    let service = Service::start(Executor::builder(&config).job(echo("daily-report"))).await;
    home.write("pools.default.max_threads = 6\njobs.daily-report.shards = 4");
    service
        .until("pools/default", |pool| pool["max_threads"] == 6)
        .await;
    assert_from(
        &service.get("jobs/daily-report").await,
        "shards",
        "3",
        "environment",
    );
    assert_from(
        &service.get("pools/extra").await,
        "max_threads",
        "7",
        "code",
    );
}

#[tokio::test]
async fn a_paused_job_that_leaves_the_file_returns_paused() {
    let job = "jobs.eu.handler = 'echo'";
    let home = Home::new(job);
    let service = home.start().await;
    service.api("POST", "jobs/eu/pause", "").await.json(200);
    for (toml, total) in [("", 1), (job, 2)] {
        home.write(toml);
        service.until("jobs", |jobs| jobs["total"] == total).await;
    }
    assert_eq!(service.get("jobs/eu").await["paused"], true);
}

#[tokio::test]
async fn rules_or_bounds_for_an_unknown_name_stop_a_reload_as_they_would_a_start() {
    let home = Home::new("");
    let service = home.start().await;
    for (section, setting) in [
        ("alerts.jobs.eco", "failures = 2"),
        ("alerts.pools.defalt", "failures = 2"),
        ("tuning.bounds.jobs.eco", "shards.max = 2"),
        ("tuning.bounds.pools.defalt", "grace.locked = true"),
    ] {
        home.write(&format!("{section}.{setting}"));
        let refusal = home.builder().start().await.unwrap_err().to_string();
        assert!(refusal.contains(section), "{refusal}");
        let is_refused =
            |config: &serde_json::Value| config["file"]["error"].to_string().contains(section);
        service.until("config", is_refused).await;
    }
}

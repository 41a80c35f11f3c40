//! The whole life of two executors under any real admin. docs/xxl-job.md says how to run it.

mod browser;
mod console;

use std::env::var;
use std::process::Command;

use serde_json::{Value, json};

use self::browser::Browser;
use self::console::Console;
use crate::service::Service;
use crate::support::{Gate, Running, assert_says, changed, until};

#[tokio::test]
#[ignore = "needs an admin at XXL_ADMIN"]
async fn under_a_real_admin() {
    let url = var("XXL_ADMIN").expect("XXL_ADMIN should be the admin's URL");
    let or = |name, default: &str| var(name).unwrap_or_else(|_| default.into());
    let token = or("XXL_ADMIN_TOKEN", "default_token");
    let (user, password) = (
        or("XXL_ADMIN_USER", "admin"),
        or("XXL_ADMIN_PASSWORD", "123456"),
    );
    let app = format!("tests-{}", crate::mock::now());
    let admin = Console::open(url.trim_end_matches('/'), &user, &password, &app, &token).await;

    let changes =
        json!({ "app_name": app, "access_token": token, "glue": ["shell"], "linger": null });
    let mut services = [(); 2].map(|()| Service::start(&url, changes.clone(), "drain: 5m"));
    services.sort_by_key(|service| service.address.clone());
    let addresses = services.each_ref().map(|service| service.address.clone());
    until("both to be registered", async || {
        admin.addresses().await == addresses
    })
    .await;
    println!("registered");

    mistakes(&url, &changes).await;
    triggers(&admin).await;
    pages(&admin).await;
    failures(&admin).await;
    blocking_and_killing(&admin).await;
    executor_restart(&admin, &mut services[0]).await;
    match var("XXL_ADMIN_STOP").and_then(|stop| Ok((stop, var("XXL_ADMIN_START")?))) {
        Ok((stop, start)) => admin_restart(&admin, &stop, &start).await,
        Err(_) => {
            println!("the admin is NOT restarted, without XXL_ADMIN_STOP and XXL_ADMIN_START")
        }
    }
    rolling_deploy(&admin, &mut services).await;
    match var("XXL_ADMIN_SQL") {
        Ok(sql) => long_drain(&admin, &mut services[1], &sql).await,
        Err(_) => println!("a long run's drain is NOT tried, without XXL_ADMIN_SQL"),
    }
}

/// `arguments` are the command's `$1` and so on.
fn shell(command: &str, arguments: &[&str]) {
    let mut shell = Command::new("sh");
    shell.args(["-c", command, "sh"]).args(arguments);
    assert!(shell.status().unwrap().success(), "{command}");
}

async fn mistakes(url: &str, changes: &Value) {
    let other_root = match url.trim_end_matches('/').strip_suffix("/xxl-job-admin") {
        Some(root) => root.to_owned(),
        None => format!("{url}/xxl-job-admin"),
    };
    let wrong_token = changed(changes.clone(), &json!({ "access_token": "wrong" }));
    for (url, changes, fix) in [
        (url, &wrong_token, "scheduler.access_token"),
        (&other_root, changes, "context path"),
        (&format!("{url}/jobinfo"), changes, "context path"),
    ] {
        let running = Running::start(url, changes.clone(), "").await;
        let status = running.api_says("backend", "no XXL-JOB admin").await;
        assert_says(&status["problem"], &[fix]);
        println!("{}", status["problem"]);
    }
}

async fn pages(admin: &Console) {
    let browser = Browser::start().await;
    let log_page = |run: &Value| format!("joblog/logDetailPage?id={}", run["id"]);
    let (gate, job) = (Gate::new(), admin.add_job("hold", json!({})).await);
    admin.trigger(job, gate.params(), "").await;
    let run = &admin.triggered(job, 1).await[0];
    admin.show(&browser, &log_page(run)).await;
    browser.sees("#logConsole", "from a sub-task").await;
    gate.open();
    let shown = browser.sees("#logConsole", "released").await;
    assert!(
        shown.lines().nth(2).unwrap().ends_with("released"),
        "{shown}"
    );

    let job = admin.add_job("echo", json!({})).await;
    admin
        .trigger(job, "结算 \"a\" & 1 < 2 <img src=x>", "")
        .await;
    let run = &admin.results(job, 1).await[0];
    admin.show(&browser, &log_page(run)).await;
    let inert = "结算 \"a\" & 1 < 2 ＜img src=x>";
    browser.sees("#logConsole", inert).await;
    let list = format!("joblog?jobId={job}&jobGroup={}", run["jobGroup"]);
    admin.show(&browser, &list).await;
    browser.sees(".logTips span", inert).await;
    println!("read a live log, an ended one and a message in a browser");
}

/// The admin gives up on a run of ten minutes whose executor has left. Two runs are made to look that old,
/// and once it has given up on the one at an unknown address, it has also looked at the one that drains.
async fn long_drain(admin: &Console, service: &mut Service, sql: &str) {
    let (gate, mut jobs) = (Gate::new(), Vec::new());
    for _ in 0..2 {
        let job = admin.add_job("hold", json!({})).await;
        admin.trigger(job, gate.params(), &service.address).await;
        admin.triggered(job, 1).await;
        jobs.push(job);
    }
    gate.reached_by(2).await;
    service.begin_drain();
    until("it to leave", async || admin.addresses().await.is_empty()).await;
    let (draining, abandoned) = (jobs[0], jobs[1]);
    let statement = format!(
        "UPDATE xxl_job_log SET trigger_time = trigger_time - INTERVAL 11 MINUTE, \
         executor_address = IF(job_id = {abandoned}, 'http://gone.invalid/', executor_address) \
         WHERE job_id IN ({draining}, {abandoned})"
    );
    shell(sql, &[&statement]);
    assert_eq!(admin.results(abandoned, 1).await[0]["handleCode"], 500);
    gate.open();
    assert_result(&admin.results(draining, 1).await[0], 200, "let through");
    service.stopped().await;
    println!("a run of over ten minutes outlasted its executor's deregistration");
}

#[track_caller]
fn assert_result(run: &Value, code: u64, message: &str) {
    assert_eq!(
        (&run["triggerCode"], &run["handleCode"]),
        (&json!(200), &json!(code)),
        "{run}"
    );
    assert_says(run["handleMsg"].as_str().unwrap(), &[message]);
}

async fn triggers(admin: &Console) {
    let job = admin
        .add_job("echo", json!({ "executorParam": "by cron" }))
        .await;
    admin.schedule("start", job).await;
    assert_result(&admin.results(job, 2).await[1], 200, "0/1 by cron");
    admin.schedule("stop", job).await;

    let job = admin
        .add_job("echo", json!({ "executorRouteStrategy": "FAILOVER" }))
        .await;
    admin.trigger(job, "结算 😀 <img src=x>", "").await;
    let run = &admin.results(job, 1).await[0];
    assert_result(run, 200, "结算 &#128512; ＜img src=x>");
    assert_says(admin.log(run).await, &["结算", "＜img"]);

    let job = admin
        .add_job(
            "echo",
            json!({ "executorRouteStrategy": "SHARDING_BROADCAST" }),
        )
        .await;
    admin.trigger(job, "all", "").await;
    let runs = admin.results(job, 2).await;
    assert_result(&runs[0], 200, "0/2 all");
    assert_result(&runs[1], 200, "1/2 all");
    assert_ne!(runs[0]["executorAddress"], runs[1]["executorAddress"]);

    let script = json!({ "glueType": "GLUE_SHELL", "glueSource": "echo \"$1 is $2 of $3\"" });
    let job = admin.add_job("script", script).await;
    admin.trigger(job, "a b", "").await;
    let run = &admin.results(job, 1).await[0];
    assert_eq!(run["handleCode"], 200, "{run}");
    assert_says(admin.log(run).await, &["a b is 0 of 1"]);
    println!("triggered by cron, by hand, by broadcast and as a script");
}

async fn failures(admin: &Console) {
    let gate = Gate::new();
    let job = admin.add_job("hold", json!({ "executorTimeout": 1 })).await;
    admin.trigger(job, gate.params(), "").await;
    assert_result(&admin.results(job, 1).await[0], 502, "timed out");

    let job = admin
        .add_job("fail", json!({ "executorFailRetryCount": 1 }))
        .await;
    admin.trigger(job, "no luck", "").await;
    for run in admin.results(job, 2).await {
        assert_result(&run, 500, "no luck");
    }

    let job = admin.add_job("ecko", json!({})).await;
    admin.trigger(job, "", "").await;
    assert_says(
        &admin.triggered(job, 1).await[0]["triggerMsg"],
        &["[ecko] not found"],
    );
    println!("timed out, retried and refused");
}

async fn blocking_and_killing(admin: &Console) {
    let held_twice = async |changes| {
        let (gate, job) = (Gate::new(), admin.add_job("hold", changes).await);
        admin.trigger(job, gate.params(), "").await;
        gate.reached_by(1).await;
        admin.trigger(job, gate.params(), "").await;
        (gate, job, admin.triggered(job, 2).await)
    };
    let (_gate, job, runs) = held_twice(json!({})).await;
    assert_says(admin.log(&runs[0]).await, &["holding", "from a sub-task"]);
    admin.kill(&runs[0]).await;
    assert_result(&admin.results(job, 2).await[1], 500, "had not started");

    let (gate, job, runs) = held_twice(json!({ "executorBlockStrategy": "DISCARD_LATER" })).await;
    assert_says(&runs[1]["triggerMsg"], &["Discard Later"]);
    gate.open();
    assert_result(&admin.results(job, 1).await[0], 200, "let through");

    let (gate, job, _) = held_twice(json!({ "executorBlockStrategy": "COVER_EARLY" })).await;
    assert_result(&admin.results(job, 1).await[0], 500, "replaced");
    gate.open();
    assert_result(&admin.results(job, 2).await[1], 200, "let through");

    let (gate, job, runs) = held_twice(json!({ "executorRouteStrategy": "BUSYOVER" })).await;
    assert_ne!(runs[0]["executorAddress"], runs[1]["executorAddress"]);
    gate.open();
    admin.results(job, 2).await;
    println!("killed, discarded, covered and routed past a busy executor");
}

async fn executor_restart(admin: &Console, service: &mut Service) {
    let (gate, job) = (Gate::new(), admin.add_job("hold", json!({})).await);
    admin.trigger(job, gate.params(), &service.address).await;
    gate.reached_by(1).await;
    admin.trigger(job, gate.params(), &service.address).await;
    admin.triggered(job, 2).await;
    service.kill();
    service.restart();
    let runs = admin.results(job, 2).await;
    runs.iter().for_each(|run| assert_result(run, 500, ""));
    assert_says(admin.log(&runs[0]).await, &["holding"]);
    println!("the executor was killed mid-run, and reported both runs");
}

async fn admin_restart(admin: &Console, stop: &str, start: &str) {
    let (gate, job) = (Gate::new(), admin.add_job("hold", json!({})).await);
    admin.trigger(job, gate.params(), "").await;
    admin.triggered(job, 1).await;
    shell(stop, &[]);
    gate.open();
    shell(start, &[]);
    assert_result(&admin.results(job, 1).await[0], 200, "let through");
    println!("the admin was restarted mid-run, and got the result");
}

async fn rolling_deploy(admin: &Console, [leaving, staying]: &mut [Service; 2]) {
    let job = admin.add_job("echo", json!({})).await;
    admin.schedule("start", job).await;
    admin.results(job, 1).await;
    leaving.begin_drain();
    leaving.stopped().await;
    assert_eq!(admin.addresses().await, [staying.address.as_str()]);
    admin.results(job, admin.runs(job).await.len() + 2).await;
    admin.schedule("stop", job).await;
    let runs = admin.results(job, admin.runs(job).await.len()).await;
    assert!(
        admin
            .runs(job)
            .await
            .iter()
            .all(|run| run["triggerCode"] == 200)
    );
    runs.iter().for_each(|run| assert_result(run, 200, "0/1"));
    assert_eq!(runs[0]["executorAddress"], leaving.address);
    assert_eq!(runs[runs.len() - 1]["executorAddress"], staying.address);
    println!("a rolling deploy lost none of {} runs", runs.len());
}

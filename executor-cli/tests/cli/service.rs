//! What only a service with handlers of its own can show.

use std::sync::{Arc, Barrier};
use std::time::Duration;

use executor_runtime::{Config, Executor, Job, interrupt};

use crate::support::{Operator, eventually};

async fn service(job: Job) -> (Executor, Operator) {
    let config = "admin.listen = '0'\nstore.in_memory = true\npools.default.grace = '10ms'";
    let config = Config::from_toml(config).unwrap();
    let executor = Executor::builder(&config).job(job).start().await.unwrap();
    let url = format!("http://{}", executor.admin_address().unwrap());
    (executor, Operator(url))
}

#[tokio::test]
async fn a_job_is_made_of_a_handler_and_removed() {
    let (_executor, operator) = service(Job::new("greet", || "hello")).await;
    operator.ok(&["handlers"]).shows(&["greet"]);
    operator.ok(&["create", "again", "handler=greet", "shards=2"]);
    operator
        .ok(&["trigger", "again", "--wait"])
        .shows(&["1/2", "hello"]);
    operator.ok(&["remove", "again"]);
    operator.call(&["jobs", "again"]).with(1);
    operator.ok(&["runs", "again"]).shows(&["succeeded"]);
}

#[tokio::test]
async fn a_task_is_found_by_its_source_line_and_cancelled() {
    let (executor, operator) = service(Job::new("unused", || ())).await;
    let pool = executor.pool("default").unwrap();
    let task = pool
        .submit(|| interrupt::sleep(Duration::from_secs(600)))
        .unwrap();
    let name = format!("default/{}", operator.first(&["tasks"])["id"]);
    operator
        .ok(&["tasks", "default"])
        .shows(&[&name, "running", "service.rs:"]);
    operator
        .ok(&["tasks", "--stuck"])
        .shows(&["No task is stuck"]);
    operator
        .ok(&["cancel", &name])
        .shows(&[&name, "told to stop"]);
    assert!(task.await.unwrap_err().is_cancelled());
}

#[tokio::test]
async fn the_shard_of_a_stuck_run_is_released() {
    let gate = Arc::new(Barrier::new(2));
    let held = Arc::clone(&gate);
    let job = Job::new("deaf", move || {
        held.wait();
        held.wait();
    });
    let (_executor, operator) = service(job).await;
    let run = operator.trigger("deaf");
    gate.wait();
    operator.call(&["release", &run]).with(1);
    operator.ok(&["cancel", &run]);
    eventually(|| (operator.json(&["inspect", &run])["abandoned"] == true).then_some(()));
    operator
        .ok(&["tasks", "--stuck"])
        .shows(&["abandoned", "deaf", &run]);
    operator.ok(&["status"]).shows(&["Stuck tasks (1)"]);
    operator
        .ok(&["release", &run])
        .shows(&["Shard 0 of deaf can run again"]);
    gate.wait();
}

use std::time::Duration;

use executor_runtime::pool::Rejection;
use executor_runtime::{Config, Executor, Job, Pool, interrupt};
use serde_json::{Value, json};

use crate::support::{Client, PATIENCE, builder, start, started};

async fn settings(client: Client) -> Value {
    let mut pool = client.get("pools/default").await;
    pool.as_object_mut().unwrap().retain(|key, _| {
        ![
            "name",
            "stats",
            "sizing",
            "origins",
            "overrides",
            "etag",
            "auto_size",
        ]
        .contains(&key.as_str())
    });
    pool
}

#[tokio::test]
async fn every_setting_can_be_patched_and_what_get_gives_patched_back() {
    let (executor, client) = start("").await;
    let before = settings(client).await;
    let change = json!({
        "core_threads": 100, "max_threads": 200, "queue_capacity": 0, "keep_alive": "1m 30s",
        "core_timeout": true, "growth": "queue-first", "rejection": "wait 1s 500ms", "run_timeout": "1h",
        "queue_timeout": "250ms", "grace": "0s", "max_abandoned": 3, "stack_size": 1_048_576, "thread_name": "w",
    });
    assert_eq!(
        client
            .api("PATCH", "pools/default", &change.to_string())
            .await
            .json(200)["max_threads"],
        200
    );
    assert_eq!(settings(client).await, change);
    let pool = executor.pool("default").unwrap();
    assert_eq!(
        pool.settings().rejection,
        Rejection::Wait(Duration::from_millis(1500))
    );

    client
        .api("PATCH", "pools/default", &before.to_string())
        .await
        .json(200);
    assert_eq!(pool.settings(), Default::default());
}

#[tokio::test]
async fn a_bad_patch_changes_nothing_and_names_the_field() {
    let (_executor, client) = start("").await;
    let before = settings(client).await;
    for (field, value) in [
        ("max_treads", json!(8)),
        ("max_threads", json!(2)),
        ("max_threads", json!(0)),
        ("max_threads", json!(-1)),
        ("max_threads", json!(8.5)),
        ("max_threads", json!(null)),
        ("max_threads", json!(u64::MAX)),
        ("core_threads", json!(65)),
        ("run_timeout", json!(30)),
        ("rejection", json!("discard")),
        ("growth", json!(["queue-first"])),
    ] {
        let body = json!({"queue_capacity": 1, field: value}).to_string();
        let problem = client
            .api("PATCH", "pools/default", &body)
            .await
            .problem(400);
        assert_eq!(problem["field"], field);
        assert!(
            problem["detail"].as_str().unwrap().contains(field),
            "{problem}"
        );
    }
    assert_eq!(settings(client).await, before);
}

#[tokio::test]
async fn a_services_own_task_shows_where_it_is_and_can_be_cancelled() {
    let pool = Pool::builder("db").build().unwrap();
    let (_executor, client) = started(builder("").pool(pool.clone())).await;
    let query = || {
        interrupt::checkpoint("querying");
        interrupt::sleep(PATIENCE)
    };
    let (task, line) = (pool.task().name("report").submit(query).unwrap(), line!());

    let tasks = client
        .until("pools/db/tasks", |tasks| {
            tasks["items"][0]["checkpoint"] == "querying"
        })
        .await;
    let shown = &tasks["items"][0];
    assert_eq!(
        (&shown["name"], &shown["job"]),
        (&json!("report"), &Value::Null)
    );
    assert!(
        shown["origin"]
            .as_str()
            .unwrap()
            .contains(&format!("pools.rs:{line}:")),
        "{shown}"
    );
    assert_eq!(client.get("pools").await["items"][0]["stats"]["active"], 1);

    let cancel = format!("pools/db/tasks/{}/cancel", shown["id"]);
    assert_eq!(client.api("POST", &cancel, "").await.status, 204);
    assert!(task.await.unwrap_err().is_cancelled());
    client.api("POST", &cancel, "").await.problem(404);
    client
        .until("pools/db", |pool| {
            pool["stats"]["outcomes"]["cancelled"] == 1
        })
        .await;
}

#[tokio::test]
async fn a_jobs_task_names_its_run_and_progress() {
    let (_executor, client) = start("").await;
    let run = client.trigger("wait", "").await;
    let tasks = client
        .until("pools/default/tasks", |tasks| {
            tasks["items"][0]["checkpoint"] == "waiting"
        })
        .await;
    let task = &tasks["items"][0];
    assert_eq!(
        (&task["job"], format!("runs/{}", task["run"])),
        (&json!("wait"), run)
    );
    assert_eq!(task["progress"], json!({"done": 1, "total": 4}));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_busy_loop_shows_as_spinning() {
    let (executor, client) = start("").await;
    let task = executor
        .pool("default")
        .unwrap()
        .submit(|| while interrupt::check().is_ok() {})
        .unwrap();
    client
        .until("pools/default/tasks", |tasks| {
            let task = &tasks["items"][0];
            task["activity"] == "spinning" && task["cpu_seconds"].as_f64() > Some(0.0)
        })
        .await;
    task.cancel();
}

#[tokio::test]
async fn the_environment_reaches_names_that_only_the_code_has() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let variables = [
        ("EXECUTOR_ADMIN__LISTEN", "127.0.0.1:0"),
        ("EXECUTOR_POOLS__SLOW_IO__MAX_THREADS", "2"),
        ("EXECUTOR_JOBS__DAILY_REPORT__SHARDS", "3"),
        ("EXECUTOR_POOLS__IN_CODE__GRACE", "1s"),
        ("EXECUTOR_JOBS__OTHER__POOL", "In-Config"),
        ("EXECUTOR_POOLS__IN_CONFIG__GRACE", "1s"),
    ];
    let mut config = Config::load_with_env(file.path(), variables).unwrap();
    config.store.in_memory = true;
    let pool = Pool::builder("slow-io").build().unwrap();
    let (_executor, client) = started(
        Executor::builder(&config)
            .pool(pool)
            .job(Job::new("Daily-Report", || ()).pool("in-code"))
            .job(Job::new("other", || ())),
    )
    .await;
    assert_eq!(client.get("pools/slow-io").await["max_threads"], 2);
    assert_eq!(
        client.get("pools").await["items"].as_array().unwrap().len(),
        4
    );
    assert_eq!(client.get("jobs/Daily-Report").await["shards"], 3);
}

use std::time::Duration;

use serde_json::json;

use crate::support::{Home, assert_from};

#[tokio::test]
async fn a_pool_of_waiting_tasks_grows_until_an_operator_holds_it() {
    let home = Home::new(
        "pools.io = { max_threads = 4, queue_capacity = 100_000, auto_size = { min = 2, max = 40 } }",
    );
    let service = home.start().await;
    let pool = service.executor.pool("io").unwrap();
    let before = service.get("pools/io").await;
    assert_from(&before, "max_threads", "4", "auto_size");
    while pool
        .execute(|| std::thread::sleep(Duration::from_millis(2)))
        .is_ok()
    {}
    let grown = service
        .until("pools/io", |pool| pool["max_threads"].as_u64() > Some(4))
        .await;
    assert_eq!(grown["etag"], before["etag"]);
    assert_eq!(service.get("audit").await["items"], json!([]));

    let held = service
        .patch("pools/io", json!({"max_threads": 50}))
        .await
        .json(200);
    assert_from(&held, "max_threads", "50", "api");
    let freed = service
        .patch("pools/io", json!({"reset": "max_threads"}))
        .await
        .json(200);
    assert_from(&freed, "max_threads", "4", "auto_size");
    pool.shutdown_now();
}

//! Crashes and drains.

use serde_json::json;

use crate::mock::{Admin, Dialect};
use crate::service::Service;
use crate::support::{APP, Gate, assert_says, pair, until};

#[tokio::test]
async fn after_a_crash_every_accepted_run_gets_a_result_and_none_runs_again() {
    let admin = Admin::start(Dialect::V3_4).await;
    let mut service = Service::start(&admin.url, json!({}), "");
    let (executor, gate) = (admin.executor().await, Gate::new());
    admin.books().down = true;
    let time = json!({ "logDateTime": crate::mock::now() });
    executor.run(1, "echo", json!({})).await.unwrap();
    executor
        .run(2, "hold", gate.with(time.clone()))
        .await
        .unwrap();
    gate.reached_by(1).await;
    executor
        .run(3, "hold", gate.with(time.clone()))
        .await
        .unwrap();
    service.kill();

    admin.books().registry.clear();
    admin.books().down = false;
    service.restart();
    let executor = admin.executor().await;
    for (log_id, code, message) in [
        (1, 200, "0/1"),
        (2, 500, "lost"),
        (3, 500, "before it started"),
    ] {
        let result = admin.result(log_id).await;
        assert_eq!(result.code, code);
        assert_says(result.message, &[message]);
    }
    assert_says(executor.log(2, 1).await.text, &["holding"]);

    let again = executor.run(2, "hold", gate.with(time)).await;
    assert_says(again.unwrap_err(), &["runs only once", "as lost"]);
    executor.run(4, "echo", json!({})).await.unwrap();
    admin.result(4).await;
    assert_eq!((gate.arrivals(), admin.books().results[&2].len()), (1, 1));
}

#[tokio::test]
async fn by_default_an_executor_stays_for_as_long_as_an_admin_routes_to_it() {
    for (more, seconds) in [("", 32.0), ("drain: 20s", 10.0)] {
        let (_admin, running, _) = pair(Dialect::V3_4, json!({ "linger": null }), more).await;
        let status = running.api("backend").await;
        assert_eq!(status["details"]["linger_seconds"], seconds, "{status}");
    }
}

#[tokio::test]
async fn an_executor_whose_disk_is_full_fails_its_probes_until_it_has_room() {
    use rustix::process::{Resource, getrlimit, setrlimit};

    if !test_support::is_in_own_process() {
        return;
    }
    let (_admin, _running, executor) = pair(Dialect::V3_4, json!({}), "").await;
    let (usual, mut full) = (getrlimit(Resource::Fsize), getrlimit(Resource::Fsize));
    full.current = Some(1);
    setrlimit(Resource::Fsize, full).unwrap();
    executor.run(1, "echo", json!({})).await.unwrap_err();
    assert_says(
        executor.beat().await.unwrap_err(),
        &["store cannot be written"],
    );
    setrlimit(Resource::Fsize, usual).unwrap();
    until("a good beat", async || executor.beat().await.is_ok()).await;
}

#[tokio::test]
async fn a_leaving_executor_fails_its_probes_and_runs_what_still_arrives() {
    let (admin, running, executor) =
        pair(Dialect::V3_4, json!({ "linger": "5m" }), "drain: 10m").await;
    let stopping = running.executor.clone();
    tokio::spawn(async move { stopping.stop().await });
    until("the deregistration", async || {
        admin.books().registry.is_empty()
    })
    .await;

    assert_says(executor.beat().await.unwrap_err(), &["stopping"]);
    assert_says(executor.idle_beat(1).await.unwrap_err(), &["stopping"]);
    assert!(!running.executor.dispatcher().is_ready());
    executor.run(1, "echo", json!({})).await.unwrap();
    assert_eq!(admin.result(1).await.code, 200);
}

#[tokio::test]
async fn a_draining_run_keeps_its_address_registered_and_can_be_watched_and_killed() {
    let (admin, running, executor) = pair(Dialect::Master, json!({}), "drain: 10m").await;
    let (finishing, killed) = (Gate::new(), Gate::new());
    executor
        .run(1, "hold", finishing.with(json!({})))
        .await
        .unwrap();
    executor.run(2, "echo", json!({})).await.unwrap();
    executor
        .run(3, "hold", killed.with(json!({ "jobId": 2 })))
        .await
        .unwrap();
    tokio::join!(finishing.reached_by(1), killed.reached_by(1));

    let during = async {
        assert_eq!(
            admin.result(2).await.code,
            500,
            "a queued run is handed back"
        );
        until("the deregistration", async || {
            admin.books().history.len() == 3
        })
        .await;
        let parked = (format!("{APP}-draining"), executor.address.clone() + "/");
        assert_eq!(admin.books().registry, [parked].into());
        assert_says(
            executor.run(4, "echo", json!({})).await.unwrap_err(),
            &["stopping"],
        );
        assert_says(executor.log(1, 1).await.text, &["holding"]);
        executor.kill(2).await.unwrap();
        assert_eq!(admin.result(3).await.code, 500);
        finishing.open();
    };
    tokio::join!(running.executor.stop(), during).0.unwrap();
    assert_eq!(admin.books().results[&1][0].code, 200);
    let history = admin.books().history.join(", ").replace(APP, "app");
    assert_eq!(
        history,
        "registry app, registry app-draining, registryRemove app, registryRemove app-draining"
    );
}

#[tokio::test]
async fn a_run_cut_off_by_a_drain_is_reported_as_failed_now_or_after_the_restart() {
    let admin = Admin::start(Dialect::V3_4).await;
    let mut service = Service::start(&admin.url, json!({}), "drain: 1s");
    let (executor, gate) = (admin.executor().await, Gate::new());
    executor.run(1, "hold", gate.with(json!({}))).await.unwrap();
    gate.reached_by(1).await;
    admin.books().down = true;
    service.begin_drain();
    service.stopped().await;

    admin.books().down = false;
    service.restart();
    assert_eq!((admin.result(1).await.code, gate.arrivals()), (500, 1));
}

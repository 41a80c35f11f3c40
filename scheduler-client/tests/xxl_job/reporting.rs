//! Registration and results, with admins that are down, changed or fussy.

use axum::Router;
use axum::http::StatusCode;
use axum::response::{Html, Redirect};
use executor_runtime::Trigger;
use serde_json::json;

use crate::mock::{Admin, Dialect};
use crate::support::{Running, assert_says, pair, serve, until, usual_pair};

#[tokio::test]
async fn an_admin_that_is_down_at_start_is_an_alert_and_stops_nothing() {
    let admin = Admin::start(Dialect::V3_4).await;
    admin.books().down = true;
    let running = Running::start(&admin.url, json!({}), "alerts: {unreachable_after: 1ms}").await;
    running
        .api_says("alerts", "no XXL-JOB admin can be used")
        .await;
    assert!(running.executor.dispatcher().is_ready());

    admin.books().down = false;
    admin.executor().await.beat().await.unwrap();
    until("no problem", async || {
        running.api("backend").await["problem"].is_null()
    })
    .await;
}

#[tokio::test]
async fn results_wait_until_an_admin_accepts_them() {
    let (admin, running, executor) = usual_pair().await;
    let results = running.executor.dispatcher().results();
    admin.books().down = true;
    for log_id in 1..=250 {
        executor.run(log_id, "echo", json!({})).await.unwrap();
    }
    until("the runs to end", async || results.pending() == 250).await;
    admin.books().down = false;
    until("the outbox to empty", async || results.pending() == 0).await;
    assert_eq!(
        admin
            .books()
            .results
            .values()
            .map(Vec::len)
            .collect::<Vec<_>>(),
        [1; 250]
    );
}

#[tokio::test]
async fn the_next_admin_takes_over_and_each_keeps_its_own_dialect() {
    let (old, new) = (
        Admin::start(Dialect::V2_2).await,
        Admin::start(Dialect::Master).await,
    );
    let _running = Running::start(&format!("{}/, {}", old.url, new.url), json!({}), "").await;
    let executor = old.executor().await;
    for (log_id, (up, down)) in (1..).zip([(&new, &old), (&old, &new), (&new, &old)]) {
        (up.books().down, down.books().down) = (false, true);
        executor.run(log_id, "echo", json!({})).await.unwrap();
        up.result(log_id).await;
    }
    let asked = old.books().requests;
    executor.run(4, "echo", json!({})).await.unwrap();
    new.result(4).await;
    assert_eq!(
        old.books().requests,
        asked,
        "a dead admin is not asked first again"
    );
    assert_eq!((old.books().wrong_shapes, new.books().wrong_shapes), (0, 1));
}

#[tokio::test]
async fn an_admin_may_be_upgraded_and_rolled_back() {
    let (admin, _running, executor) = usual_pair().await;
    for (log_id, dialect) in (1..).zip([Dialect::V3_4, Dialect::Master, Dialect::V3_4]) {
        admin.books().dialect = dialect;
        executor.run(log_id, "echo", json!({})).await.unwrap();
        assert_eq!(admin.result(log_id).await.code, 200);
    }
}

#[tokio::test]
async fn one_bad_result_blocks_no_others_and_is_kept() {
    let (admin, running, executor) =
        pair(Dialect::V3_4, json!({}), "alerts: {unreachable_after: 1ms}").await;
    let results = running.executor.dispatcher().results();
    admin.books().down = true;
    admin.books().refuses = |log_id, _| log_id == 3;
    for log_id in 1..=20 {
        executor
            .run(log_id, "echo", json!({ "executorParams": "whole" }))
            .await
            .unwrap();
    }
    until("the runs to end", async || results.pending() == 20).await;
    admin.books().down = false;
    until("the others", async || results.pending() == 1).await;
    assert_eq!(admin.books().results.len(), 19);
    running.api_says("alerts", "refuses 1 results").await;

    admin.books().refuses = |_, _| false;
    assert_eq!(admin.result(3).await.code, 200);
    until("the outbox to empty", async || results.pending() == 0).await;
}

#[tokio::test]
async fn a_result_whose_message_is_refused_goes_without_it() {
    let (admin, _running, executor) = usual_pair().await;
    admin.books().refuses = |_, message| message.contains("DROP TABLE");
    executor
        .run(1, "fail", json!({ "executorParams": "DROP TABLE failed" }))
        .await
        .unwrap();
    let result = admin.result(1).await;
    assert_eq!(result.code, 500);
    assert_says(result.message, &["the message was refused"]);
}

#[tokio::test]
async fn a_result_at_which_the_connection_is_cut_blocks_no_others() {
    let (admin, _running, executor) = usual_pair().await;
    admin.books().hangs_up_on = Some("DROP TABLE");
    let poison = json!({ "executorParams": "DROP TABLE failed" });
    executor.run(1, "fail", poison).await.unwrap();
    executor.run(2, "echo", json!({})).await.unwrap();
    assert_eq!(admin.result(2).await.code, 200);
    assert_says(admin.result(1).await.message, &["the message was refused"]);
}

#[tokio::test]
async fn a_backlog_of_long_messages_goes_in_requests_that_a_proxy_takes() {
    let (admin, running, executor) = usual_pair().await;
    let results = running.executor.dispatcher().results();
    admin.books().down = true;
    let long = json!({ "executorParams": "é".repeat(8_000) });
    for log_id in 1..=30 {
        executor.run(log_id, "fail", long.clone()).await.unwrap();
    }
    until("the runs to end", async || results.pending() == 30).await;
    admin.books().down = false;
    until("the outbox to empty", async || results.pending() == 0).await;
    assert_eq!(admin.books().results.len(), 30);
    assert!(admin.books().largest_request < 1 << 20);
}

#[tokio::test]
async fn another_backends_result_is_not_taken_for_a_log_id() {
    let (admin, running, executor) = usual_pair().await;
    let foreign = Trigger::new("fail").fire_id(1).report();
    let fire = running.executor.dispatcher().dispatch(foreign).await;
    fire.unwrap().wait().await;
    executor.run(1, "echo", json!({})).await.unwrap();
    assert_eq!(admin.result(1).await.code, 200);
}

#[tokio::test]
async fn both_tokens_work_in_both_directions_during_a_rotation() {
    let rotating = json!({ "access_token": "new", "previous_access_token": "s3cret" });
    let (admin, _running, executor) = pair(Dialect::Master, rotating, "").await;
    for (log_id, token) in (1..).zip(["s3cret", "new"]) {
        admin.books().token = token.into();
        admin
            .caller(&executor.address)
            .run(log_id, "echo", json!({}))
            .await
            .unwrap();
        admin.result(log_id).await;
    }
}

#[tokio::test]
async fn no_token_is_needed_on_loopback() {
    let admin = Admin::start(Dialect::V3_3).await;
    admin.books().token.clear();
    let _running = Running::start(&admin.url, json!({ "access_token": "" }), "").await;
    admin
        .executor()
        .await
        .run(1, "echo", json!({}))
        .await
        .unwrap();
    admin.result(1).await;
}

#[tokio::test]
async fn a_misconfiguration_is_named_with_its_fix() {
    let (old, new) = (
        Admin::start(Dialect::V2_3).await,
        Admin::start(Dialect::Master).await,
    );
    let login =
        Router::new().fallback(async || Redirect::to("/xxl-job-admin/toLogin?ticket=hidden"));
    let page = Router::new().fallback(async || Html("<form>"));
    let proxy = Router::new().fallback(async || StatusCode::UNAUTHORIZED);
    let hessian = Router::new()
        .fallback(async || &b"C0.com.xxl.rpc.remoting.net.params.XxlRpcResponse\x93"[..]);
    let thrown = "com.xxl.job.admin.core.exception.XxlJobException: The access token is wrong.";
    let last_hessian =
        Router::new().fallback(async move || axum::Json(json!({ "code": 500, "msg": thrown })));
    let cases = [
        (
            serve(last_hessian).await,
            json!({}),
            ["Hessian", "2.2.0 or later"],
        ),
        (
            old.url.clone(),
            json!({ "access_token": "hidden" }),
            ["access token", "scheduler.access_token"],
        ),
        (
            old.url.replace("/xxl-job-admin", ""),
            json!({}),
            ["404", "context path"],
        ),
        (
            new.url.clone() + "/xxl-job-admin",
            json!({}),
            ["404", "none from 3.4.1"],
        ),
        (
            new.url.clone(),
            json!({ "app_name": "biling" }),
            ["AppName `biling`", "scheduler.app_name"],
        ),
        (
            serve(login).await,
            json!({}),
            ["redirects to the login page", "context path"],
        ),
        (
            serve(page).await,
            json!({}),
            ["perhaps a login", "context path"],
        ),
        (
            serve(proxy).await.replace("//", "//me:hidden@"),
            json!({}),
            ["401", "let `/api/*` pass"],
        ),
        (
            serve(hessian).await,
            json!({}),
            ["Hessian", "2.2.0 or later"],
        ),
    ];
    for (url, changes, parts) in cases {
        let running = Running::start(&url, changes, "").await;
        let status = running
            .api_says("backend", "no XXL-JOB admin can be used")
            .await;
        assert_says(&status["problem"], &parts);
        assert!(!status.to_string().contains("hidden"), "{status}");
    }
}

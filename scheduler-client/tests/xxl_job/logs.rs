//! The admin's log page, and text that must stay text.

use executor_runtime::{Job, JobContext};
use serde_json::json;

use crate::mock::{Admin, Dialect};
use crate::support::{Gate, Running, assert_says, builder, usual_pair};

#[tokio::test]
async fn a_log_is_followed_live_with_its_sub_tasks() {
    let (admin, _running, executor) = usual_pair().await;
    let gate = Gate::new();
    executor.run(1, "hold", gate.with(json!({}))).await.unwrap();
    executor.run(2, "echo", json!({})).await.unwrap();
    gate.reached_by(1).await;

    let page = executor.log(1, 1).await;
    assert_eq!(
        (page.to, page.text.lines().count(), page.is_end),
        (2, 2, false)
    );
    assert_says(page.text, &["INFO  holding\n", "from a sub-task\n"]);
    for (log_id, from) in [(1, 3), (2, 1)] {
        let page = executor.log(log_id, from).await;
        assert_eq!((page.to, &*page.text, page.is_end), (from - 1, "", false));
    }

    gate.open();
    admin.result(1).await;
    let page = executor.log(1, 3).await;
    assert!(page.to == 3 && page.text.ends_with("released\n") && !page.text.contains("holding"));
    let page = executor.log(1, 4).await;
    assert_eq!((page.to, &*page.text, page.is_end), (3, "", true));
}

#[tokio::test]
async fn an_unknown_run_says_so_once() {
    let (_admin, _running, executor) = usual_pair().await;
    let page = executor.log(9, 1).await;
    assert!(page.is_end && page.to == 1 && page.text.contains("no such run"));
    let page = executor.log(9, 2).await;
    assert!(page.is_end && page.to < 2);
}

#[tokio::test]
async fn a_huge_log_arrives_in_one_bounded_reply_with_both_ends() {
    let flood =
        |ctx: JobContext| (0..5_000).for_each(|n| ctx.log(format_args!("#{n}:{:1000}", "")));
    let admin = Admin::start(Dialect::V2_3).await;
    let jobs = |config: &_| builder(config).job(Job::new("flood", flood));
    let _running = Running::with(&admin.url, json!({}), "", jobs).await;
    let executor = admin.executor().await;
    executor.run(1, "flood", json!({})).await.unwrap();
    admin.result(1).await;

    let page = executor.log(1, 1).await;
    assert!(page.is_end && page.text.len() < 2_500_000);
    assert!(
        ["#0:", "omitted", "#4999:"]
            .iter()
            .all(|part| page.text.contains(part))
    );
}

#[tokio::test]
async fn neither_a_message_nor_a_log_can_carry_markup() {
    let (admin, _running, executor) = usual_pair().await;
    let attack = format!(
        "</span><img src=x onerror=alert(1)>{}<b>end",
        "长".repeat(4_000)
    );
    executor
        .run(1, "fail", json!({ "executorParams": attack }))
        .await
        .unwrap();
    for text in [admin.result(1).await.message, executor.log(1, 1).await.text] {
        assert!(!text.contains('<'));
        assert_says(text, &["＜img src=x", "＜b>end"]);
    }
    executor
        .run(2, "fail", json!({ "executorParams": "x".repeat(100_000) }))
        .await
        .unwrap();
    assert_says(admin.result(2).await.message, &["x … x"]);
}

use std::io::Write;
use std::process::{Command, Stdio};

use crate::support::{PATIENCE, start};

/// A scrape after one fire of `echo`, with a pool and a job whose names need escaping.
async fn scrape() -> String {
    let (executor, client) = start(
        r#"
        pools.'a"b\c 日'.max_threads = 3
        jobs.'x"}'.handler = 'echo'
    "#,
    )
    .await;
    executor.trigger("echo").await.unwrap().wait().await;
    client
        .until("pools/default", |pool| {
            pool["stats"]["outcomes"]["succeeded"] == 2
        })
        .await;
    let reply = client.send("GET /metrics", &[], "").await;
    assert!(
        reply
            .head
            .contains("content-type: text/plain; version=0.0.4")
    );
    reply.body
}

#[tokio::test]
async fn a_scrape_counts_what_ran() {
    let text = scrape().await;
    for line in [
        r#"executor_pool_max_threads{pool="a\"b\\c 日"} 3"#,
        r#"executor_pool_queue_depth{pool="default"} 0"#,
        r#"executor_pool_tasks_total{pool="default",outcome="succeeded"} 2"#,
        r#"executor_pool_tasks_total{pool="default",outcome="rejected"} 0"#,
        "# TYPE executor_pool_run_seconds histogram",
        r#"executor_pool_run_seconds_bucket{pool="default",le="+Inf"} 2"#,
        r#"executor_pool_queue_wait_seconds_count{pool="default"} 2"#,
        r#"executor_job_runs_total{job_name="echo",status="succeeded"} 2"#,
        r#"executor_job_run_seconds_bucket{job_name="echo",le="3600"} 2"#,
    ] {
        assert!(
            text.lines().any(|found| found == line),
            "no {line} in\n{text}"
        );
    }
    assert!(text.contains(r#"executor_job_last_success_timestamp_seconds{job_name="echo"}"#));
    assert!(!text.contains(r#"executor_job_last_success_timestamp_seconds{job_name="wait"}"#));
}

#[tokio::test]
async fn a_long_scrape_comes_in_pieces_that_add_up_and_a_stalled_one_holds_up_no_other() {
    let jobs = (0..3_000).map(|job| format!("jobs.job-{job}.handler = 'echo'\n"));
    let (executor, client) = start(&jobs.collect::<String>()).await;
    let url = format!("http://{}/metrics", client.0);
    let http = executor_runtime::net::client()
        .no_proxy()
        .timeout(PATIENCE)
        .build()
        .unwrap();
    let stalled = http.get(&url).send().await.unwrap();
    assert_eq!(stalled.content_length(), None);
    let text = http.get(&url).send().await.unwrap().text().await.unwrap();
    assert!(text == executor.metrics().render().await);
}

#[tokio::test]
async fn the_manual_lists_exactly_the_metrics_there_are() {
    let manual = std::fs::read_to_string("../docs/metrics.md").unwrap();
    let documented: Vec<_> = manual
        .lines()
        .filter(|line| line.starts_with("| `executor_"))
        .map(|row| {
            row.split(['|', '`', ' '])
                .filter(|cell| !cell.is_empty())
                .take(2)
                .collect::<Vec<_>>()
                .join(" ")
        })
        .collect();
    let text = scrape().await;
    assert_eq!(
        documented,
        text.lines()
            .filter_map(|line| line.strip_prefix("# TYPE "))
            .collect::<Vec<_>>()
    );
}

#[tokio::test]
#[ignore = "needs promtool; scripts/interop runs it"]
async fn promtool_finds_nothing_wrong() {
    let text = scrape().await;
    let mut promtool = Command::new("promtool")
        .args(["check", "metrics"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    promtool
        .stdin
        .take()
        .unwrap()
        .write_all(text.as_bytes())
        .unwrap();
    assert!(promtool.wait().unwrap().success());
}

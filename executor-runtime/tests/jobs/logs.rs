use executor_runtime::{Job, JobContext, RunLogLayer};
use tracing::Level;
use tracing_subscriber::prelude::*;

use crate::support::*;

#[tokio::test]
async fn each_line_reaches_its_own_runs_log_once() {
    // With every span filtered out, as a service's own filter may well do.
    let events = tracing_subscriber::filter::filter_fn(|metadata| metadata.is_event());
    tracing_subscriber::registry()
        .with(RunLogLayer::new().with_filter(events))
        .init();
    let job = Job::new("job", |ctx: JobContext| {
        let shard = ctx.shard().index;
        ctx.log(format!("direct {shard}"));
        for pool in ["db", "default"].repeat(50) {
            ctx.spawn(pool, move || tracing::warn!(shard, "traced"))?;
        }
        ctx.pool("db")?
            .execute(|| tracing::warn!("not part of the run"))?;
        anyhow::Ok(())
    });
    let toml = "[pools.db]\nmax_threads = 2\n[pools.default]\nmax_threads = 3\nqueue_capacity = 4";
    let executor = start(toml, [job.shards(6)]).await;
    for run in in_time(fire(&executor).await.wait()).await {
        let (shard, log) = (
            run.shard_index,
            executor.dispatcher().log(run.id, 0, 1_000).unwrap(),
        );
        let lines: Vec<_> = log
            .lines
            .into_iter()
            .map(|line| (line.level, line.text))
            .collect();
        assert_eq!(lines[0], (Level::INFO, format!("direct {shard}")));
        assert_eq!(
            lines[1..],
            vec![(Level::WARN, format!("traced shard={shard}")); 100]
        );
        assert!(log.ended);
    }
}

#[tokio::test]
async fn a_log_can_be_followed_and_ends_with_the_failure() {
    let gate = Gate::default();
    let held = gate.clone();
    let job = Job::new("job", move |ctx: JobContext| {
        ctx.log("first");
        held.hang();
        Err::<(), _>("out of paper")
    });
    let executor = start("", [job]).await;
    let fire = fire(&executor).await;
    gate.reached(1).await;
    let early = executor.dispatcher().log(id(&fire), 0, 10).unwrap();
    assert_eq!(
        (&*early.lines[0].text, early.next, early.ended),
        ("first", 1, false)
    );
    gate.open();
    ended(&fire).await;
    let late = executor
        .dispatcher()
        .log(id(&fire), early.next, 10)
        .unwrap();
    assert_eq!(
        (&*late.lines[0].text, late.lines.len(), late.ended),
        ("out of paper", 1, true)
    );
}

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use executor_runtime::job::kinds::{Hooks, dataflow, dataflow_async};
use executor_runtime::{Job, JobContext, RunStatus, TestRun};

use crate::support::{Service, eventually, in_time};

#[test]
fn it_goes_on_until_a_batch_is_empty_or_a_step_fails() {
    let handler = async |ctx: JobContext| {
        let mut source = 0..7;
        let fetch = async || anyhow::Ok(source.by_ref().take(3).collect());
        let process = async |batch: Vec<u32>| {
            anyhow::ensure!(batch[0].to_string() != ctx.params(), "a bad batch");
            Ok(())
        };
        anyhow::Ok(dataflow_async(&ctx, fetch, process).await?.to_string())
    };
    let report = TestRun::new(handler).run().unwrap();
    assert_eq!(report.result(), Ok("7 items in 3 batches"));
    let report = TestRun::new(handler).params("3").run().unwrap();
    assert_eq!(report.result(), Err("a bad batch"));
}

#[tokio::test]
async fn resharding_stops_it_between_batches() {
    struct Resharding;
    impl Hooks for Resharding {
        fn is_resharding(&self, _: &JobContext) -> bool {
            true
        }
    }
    let endless = Job::new("x", |ctx: JobContext| {
        dataflow(&ctx, || anyhow::Ok(vec![1]), |_| Ok(())).map(|flow| flow.to_string())
    });
    let service = Service::start("", [endless]).await.unwrap();
    service.executor.dispatcher().set_kind_hooks(Resharding);
    let run = service.run(executor_runtime::Trigger::new("x")).await;
    assert_eq!(run.status, RunStatus::Succeeded);
    assert_eq!(run.message, "stopped after 1 item in 1 batch");
}

#[tokio::test]
async fn a_drain_lets_the_batch_finish_and_leaves_the_rest_owed() {
    let in_batch = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&in_batch);
    let endless = Job::new("x", move |ctx: JobContext| {
        let process = |_| {
            flag.store(true, SeqCst);
            while !ctx.is_draining() {
                executor_runtime::interrupt::sleep(std::time::Duration::from_millis(1))?;
            }
            Ok(())
        };
        dataflow(&ctx, || anyhow::Ok(vec![1, 2]), process).map(drop)
    });
    let service = Service::start("drain = '1h'", [endless]).await.unwrap();
    let fire = service.executor.trigger("x").await.unwrap();
    eventually(|| in_batch.load(SeqCst)).await;
    in_time(service.executor.stop()).await.unwrap();

    let run = fire.runs()[0].snapshot();
    assert!(run.drained && run.status != RunStatus::Succeeded, "{run:?}");
}

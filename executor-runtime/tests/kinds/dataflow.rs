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
async fn resharding_stops_it_between_batches_if_a_fire_will_soon_take_the_rest() {
    struct Resharding;
    impl Hooks for Resharding {
        fn is_resharding(&self, _: &JobContext) -> bool {
            true
        }
    }
    let job = Job::new("x", |ctx: JobContext| {
        let mut source = 0..3;
        let fetch = || anyhow::Ok(Vec::from_iter(source.next()));
        dataflow(&ctx, fetch, |_| Ok(())).map(|flow| flow.to_string())
    });
    let service = Service::start("", [job]).await.unwrap();
    let dispatcher = service.executor.dispatcher();
    dispatcher.set_kind_hooks(Resharding);
    for (seconds_to_next_fire, message) in [
        (Some(30), "stopped after 1 item in 1 batch"),
        (Some(86_400), "3 items in 3 batches"),
        (None, "3 items in 3 batches"),
    ] {
        let wait = seconds_to_next_fire.map(std::time::Duration::from_secs);
        dispatcher.set_next_fire("x", wait.map(|wait| std::time::SystemTime::now() + wait));
        let run = service.run(executor_runtime::Trigger::new("x")).await;
        assert_eq!((run.status, &*run.message), (RunStatus::Succeeded, message));
    }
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

//! Fixed delays, and single times from code.

use std::time::{Duration, SystemTime};

use executor_runtime::{Job, JobContext, RunStatus, interrupt};

use crate::support::Service;

#[tokio::test]
async fn a_fixed_delay_begins_when_the_last_shard_has_ended_however_it_did() {
    let (dir, delay) = (tempfile::tempdir().unwrap(), Duration::from_millis(50));
    let poll = Job::new("poll", move |ctx: JobContext| {
        interrupt::sleep(delay * 2 * ctx.shard().index)?;
        anyhow::ensure!(ctx.shard().index == 0, "the slow shard fails");
        Ok(())
    });
    let service = Service::start(dir.path(), [poll.shards(2).delay(delay)]).await;
    service.wait_for("poll", RunStatus::Failed, 3).await;
    let runs = service.runs("poll");
    for (fire, next) in runs.chunks(2).zip(runs.chunks(2).skip(1)) {
        let ended = fire.iter().map(|run| run.ended_at.unwrap()).max().unwrap();
        assert!(next[0].fire_time >= ended + delay);
    }
}

#[tokio::test]
async fn a_time_set_from_code_survives_a_restart_and_can_be_cancelled() {
    let dir = tempfile::tempdir().unwrap();
    let remind = Job::new("remind", |ctx: JobContext| ctx.params().to_owned());
    let jobs = [remind, Job::new("then", || ()).after(["remind"])];
    let service = Service::start(dir.path(), jobs.clone()).await;
    let dispatcher = service.0.dispatcher();
    let soon = SystemTime::now() + Duration::from_millis(800);
    for params in ["first", "second"] {
        dispatcher
            .trigger_at("remind", Some(params), soon)
            .await
            .unwrap();
    }
    let later = soon + Duration::from_secs(3600);
    let later = dispatcher.trigger_at("remind", None, later).await.unwrap();
    service.0.stop().await.unwrap();

    let service = Service::start(dir.path(), jobs).await;
    let runs = service.wait_for("remind", RunStatus::Succeeded, 2).await;
    assert_eq!([&runs[0].message, &runs[1].message], ["first", "second"]);
    assert!(
        runs.iter()
            .all(|run| run.fire_time == soon && run.started_at >= Some(soon))
    );
    service.wait_for("then", RunStatus::Succeeded, 1).await;
    service.0.dispatcher().cancel(later.runs()[0].id()).unwrap();
}

#[tokio::test]
async fn a_handler_can_set_a_time() {
    let dir = tempfile::tempdir().unwrap();
    let countdown = Job::new("countdown", |ctx: JobContext| {
        if let Some(rest) = ctx.params().strip_prefix('x') {
            ctx.trigger_in("countdown", Some(rest), Duration::from_millis(5))?;
        }
        anyhow::Ok(())
    });
    let service = Service::start(dir.path(), [countdown.params("xx")]).await;
    service.0.trigger("countdown").await.unwrap();
    let runs = service.wait_for("countdown", RunStatus::Succeeded, 3).await;
    assert_eq!(&*runs[2].params, "");
}

use std::sync::mpsc;
use std::time::SystemTime;

use executor_runtime::job::{AnyBackend, BackendError, JobSettings};
use executor_runtime::{Dispatcher, ExecutorError, Job, Run, RunStatus, SchedulerBackend, Trigger};

use crate::support::*;

/// Fires once, and reports the result only once the drain has begun.
struct Once(mpsc::Sender<Run>);

impl SchedulerBackend for Once {
    fn validate(&mut self, jobs: &[&JobSettings]) -> Result<(), BackendError> {
        jobs.iter()
            .find(|job| job.name == "job")
            .map(drop)
            .ok_or("it needs `job`".into())
    }

    async fn run(self, dispatcher: Dispatcher) -> Result<(), BackendError> {
        dispatcher.set_next_fire("job", Some(SystemTime::UNIX_EPOCH));
        let fire = dispatcher.dispatch(Trigger::new("job").shard(2, 5)).await?;
        self.0.send(fire.runs()[0].snapshot())?;
        dispatcher.draining().await;
        Ok(self.0.send(fire.runs()[0].wait().await)?)
    }
}

enum Faulty {
    Fails,
    Panics,
    NeverReturns,
}

impl SchedulerBackend for Faulty {
    async fn run(self, _: Dispatcher) -> Result<(), BackendError> {
        match self {
            Self::Fails => Err("no such server".into()),
            Self::Panics => panic!("a bug"),
            Self::NeverReturns => std::future::pending().await,
        }
    }
}

#[tokio::test]
async fn a_backend_works_while_the_services_runtime_is_blocked_and_reports_before_the_stop() {
    let (gate, (report, reports)) = (Gate::default(), mpsc::channel());
    let backend = AnyBackend::new(Once(report));
    let executor = builder("")
        .job(gate.passing_job())
        .backend(backend)
        .start()
        .await
        .unwrap();
    // This blocks the only thread of the test's runtime.
    let accepted = reports.recv_timeout(DEADLINE).unwrap();
    assert_eq!((accepted.shard_index, accepted.shard_total), (2, 5));
    assert_eq!(
        executor.dispatcher().jobs()[0].next_fire,
        Some(SystemTime::UNIX_EPOCH)
    );

    gate.reached(1).await;
    gate.open();
    in_time(executor.stop()).await.unwrap();
    assert_eq!(reports.try_recv().unwrap().status, RunStatus::Succeeded);
}

#[tokio::test]
async fn a_backend_can_refuse_the_jobs_at_start() {
    let builder = builder("")
        .job(Job::new("other", || {}))
        .backend(Once(mpsc::channel().0));
    assert!(
        builder
            .start()
            .await
            .unwrap_err()
            .to_string()
            .contains("it needs `job`")
    );
}

#[tokio::test]
async fn a_backend_that_fails_or_panics_stops_the_executor() {
    for (backend, text) in [(Faulty::Fails, "no such server"), (Faulty::Panics, "a bug")] {
        let error = in_time(
            builder("")
                .backend(backend)
                .run_until(std::future::pending::<()>()),
        )
        .await
        .unwrap_err();
        assert!(
            matches!(error, ExecutorError::Backend(_)) && error.to_string().contains(text),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_backend_that_ignores_the_drain_does_not_use_all_of_it() {
    in_time(
        builder("drain = '1h'")
            .backend(Faulty::NeverReturns)
            .run_until(async {}),
    )
    .await
    .unwrap();
}

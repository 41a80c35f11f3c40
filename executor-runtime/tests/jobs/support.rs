use std::sync::Arc;
use std::time::Duration;

use executor_runtime::job::{Fire, RunId};
use executor_runtime::{Config, Executor, ExecutorBuilder, Job, Run, RunStatus, interrupt};
use tokio::sync::watch;

/// Only a hang takes this long.
pub(crate) const DEADLINE: Duration = Duration::from_secs(60);
pub(crate) const HOUR: Duration = Duration::from_secs(3600);

pub(crate) fn builder(toml: &str) -> ExecutorBuilder {
    let mut config = Config::from_toml(toml).unwrap();
    config.admin.listen = None;
    config.store.in_memory = true;
    Executor::builder(&config).without_declared_jobs()
}

pub(crate) async fn start(toml: &str, jobs: impl IntoIterator<Item = Job>) -> Executor {
    jobs.into_iter()
        .fold(builder(toml), ExecutorBuilder::job)
        .start()
        .await
        .unwrap()
}

pub(crate) async fn in_time<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(DEADLINE, future)
        .await
        .expect("it did not happen in time")
}

pub(crate) use test_support::until as eventually;

/// Triggers the job that most tests have, called `job`.
pub(crate) async fn fire(executor: &Executor) -> Fire {
    executor.trigger("job").await.unwrap()
}

pub(crate) fn id(fire: &Fire) -> RunId {
    fire.runs()[0].id()
}

pub(crate) fn status(fire: &Fire) -> RunStatus {
    fire.runs()[0].snapshot().status
}

pub(crate) async fn ended(fire: &Fire) -> Run {
    in_time(fire.runs()[0].wait()).await
}

pub(crate) async fn run_once(toml: &str, job: Job) -> Run {
    let executor = start(toml, [job]).await;
    let run = ended(&fire(&executor).await).await;
    executor.stop().await.unwrap();
    run
}

#[track_caller]
pub(crate) fn assert_ended(run: &Run, status: RunStatus, message: &str) {
    assert!(
        run.status == status && run.message.contains(message),
        "expected {status} with {message:?}: {run:#?}"
    );
}

pub(crate) async fn assert_all_succeed(fire: &Fire) {
    for run in in_time(fire.wait()).await {
        assert_ended(&run, RunStatus::Succeeded, "");
    }
}

/// Holds tasks until the test opens it, and counts those that have come.
#[derive(Clone, Default)]
pub(crate) struct Gate(Arc<watch::Sender<(usize, bool)>>);

impl Gate {
    /// Waits as well-behaved code does, until it is opened or interrupted.
    pub(crate) fn pass(&self) -> Result<(), interrupt::Interrupted> {
        self.0.send_modify(|(arrived, _)| *arrived += 1);
        while !self.0.borrow().1 {
            interrupt::sleep(Duration::from_millis(1))?;
        }
        Ok(())
    }

    /// Waits as stuck code does, whatever it is told.
    pub(crate) fn hang(&self) {
        self.0.send_modify(|(arrived, _)| *arrived += 1);
        while !self.0.borrow().1 {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    pub(crate) fn open(&self) {
        self.0.send_modify(|(_, open)| *open = true);
    }

    pub(crate) fn arrivals(&self) -> usize {
        self.0.borrow().0
    }

    pub(crate) async fn reached(&self, count: usize) {
        in_time(
            self.0
                .subscribe()
                .wait_for(|(arrived, _)| *arrived >= count),
        )
        .await
        .unwrap();
    }

    /// A job called `job` that waits here.
    pub(crate) fn passing_job(&self) -> Job {
        let gate = self.clone();
        Job::new("job", move || gate.pass())
    }

    /// A job called `job` that hangs here.
    pub(crate) fn hanging_job(&self) -> Job {
        let gate = self.clone();
        Job::new("job", move || gate.hang())
    }
}

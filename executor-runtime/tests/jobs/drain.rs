use std::time::Duration;

use executor_runtime::job::Refused;
use executor_runtime::{Job, JobContext, Overlap, Pool, RunStatus, interrupt};

use crate::support::*;

#[tokio::test]
async fn a_drain_hands_back_queued_runs_and_lets_running_ones_finish_and_spawn() {
    let gate = Gate::default();
    let held = gate.clone();
    let job = Job::new("job", move |ctx: JobContext| {
        held.pass()?;
        ctx.spawn("db", || {})?.join()?;
        anyhow::Ok(format!("draining: {}", ctx.is_draining()))
    });
    let toml = "drain = '1h'\n[pools.db]\n[pools.default]\nmax_threads = 1";
    let executor = start(toml, [job.shards(2).overlap(Overlap::Queue)]).await;
    let (first, second) = (fire(&executor).await, fire(&executor).await);
    gate.reached(1).await;
    assert!(executor.dispatcher().is_ready());

    let (stopped, ()) = tokio::join!(in_time(executor.stop()), async {
        for queued in second.runs().iter().chain(&first.runs()[1..]) {
            let run = in_time(queued.wait()).await;
            assert_ended(&run, RunStatus::Cancelled, "handed back");
            assert!(run.drained && run.started_at.is_none());
        }
        assert!(!executor.dispatcher().is_ready());
        assert_eq!(
            executor.trigger("job").await.unwrap_err(),
            Refused::Draining
        );
        gate.open();
    });
    stopped.unwrap();
    let run = first.runs()[0].snapshot();
    assert_ended(&run, RunStatus::Succeeded, "draining: true");
    assert!(!run.drained && gate.arrivals() == 1);
}

#[tokio::test]
async fn a_run_that_outlasts_the_drain_is_interrupted_and_one_that_ignores_that_is_lost() {
    let (polite, stuck) = (Gate::default(), Gate::default());
    let hung = stuck.clone();
    let jobs = [polite.passing_job(), Job::new("stuck", move || hung.hang())];
    let executor = start("drain = '3s'\n[pools.default]\ngrace = '1h'", jobs).await;
    let fires = [
        fire(&executor).await,
        executor.trigger("stuck").await.unwrap(),
    ];
    tokio::join!(polite.reached(1), stuck.reached(1));
    in_time(executor.stop()).await.unwrap();

    let [interrupted, lost] = fires.map(|fire| fire.runs()[0].snapshot());
    assert_ended(
        &interrupted,
        RunStatus::Cancelled,
        "stopped by the executor's drain",
    );
    assert_ended(&lost, RunStatus::Lost, "still running");
    assert!(interrupted.drained && lost.drained && lost.abandoned);
    stuck.open();
}

#[tokio::test]
async fn a_drain_finishes_the_executors_own_pools_and_leaves_the_services_open() {
    let given = Pool::builder("given").build().unwrap();
    let executor = builder("drain = '1h'")
        .pool(given.clone())
        .start()
        .await
        .unwrap();
    let own = executor.pool("default").unwrap();
    let (closing, (finished, has_finished)) = (own.clone(), std::sync::mpsc::channel());
    own.execute_fallible(move || {
        while !closing.is_shutdown() {
            interrupt::sleep(Duration::from_millis(20))?;
        }
        anyhow::Ok(finished.send(())?)
    })
    .unwrap();
    in_time(executor.stop()).await.unwrap();
    assert!(has_finished.try_recv().is_ok() && !given.is_shutdown());
}

#[cfg(unix)]
mod signals {
    use std::process::Stdio;

    use rustix::process::{Pid, Signal, kill_process};
    use tokio::io::{AsyncBufReadExt, BufReader};
    use tokio::process::Command;

    use super::*;
    use executor_runtime::job::BackendError;
    use executor_runtime::{Dispatcher, SchedulerBackend};

    const DRAIN: &str = "JOBS_TEST_DRAIN";

    struct Announcing;

    impl SchedulerBackend for Announcing {
        async fn run(self, dispatcher: Dispatcher) -> Result<(), BackendError> {
            dispatcher.trigger("job", None).await?;
            dispatcher.draining().await;
            println!("> draining");
            Ok(())
        }
    }

    /// Runs `test` again in a child, as a service with a stuck job, sends it each signal once it has said
    /// the word before it, and returns its exit code.
    async fn exit_code(test: &str, drain: &str, steps: &[(&str, Signal)]) -> Option<i32> {
        if let Ok(drain) = std::env::var(DRAIN) {
            let stuck = Job::new("job", || {
                println!("> running");
                Gate::default().hang();
            });
            builder(&format!("drain = '{drain}'"))
                .job(stuck)
                .backend(Announcing)
                .run()
                .await
                .unwrap();
            std::process::exit(7);
        }
        let mut command = Command::new(std::env::current_exe().unwrap());
        command
            .args([test, "--nocapture"])
            .env(DRAIN, drain)
            .stdout(Stdio::piped())
            .kill_on_drop(true);
        let mut child = command.spawn().unwrap();
        let pid = Pid::from_raw(child.id().unwrap().cast_signed()).unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        for (word, signal) in steps {
            while !in_time(lines.next_line())
                .await
                .unwrap()
                .unwrap()
                .ends_with(word)
            {}
            kill_process(pid, *signal).unwrap();
        }
        in_time(child.wait()).await.unwrap().code()
    }

    #[tokio::test]
    async fn run_returns_after_a_signal_although_a_thread_is_stuck() {
        let steps = [("> running", Signal::TERM)];
        assert_eq!(
            exit_code("run_returns_after_a_signal", "200ms", &steps).await,
            Some(7)
        );
    }

    #[tokio::test]
    async fn a_second_signal_exits_at_once() {
        let steps = [("> running", Signal::TERM), ("> draining", Signal::INT)];
        assert_eq!(
            exit_code("a_second_signal_exits_at_once", "1h", &steps).await,
            Some(130)
        );
    }
}

#[tokio::test]
async fn no_run_starts_while_a_long_queue_is_handed_back() {
    let gate = Gate::default();
    let open = gate.clone();
    gate.open();
    let job = Job::new("job", move |ctx: JobContext| {
        open.pass()?;
        while !ctx.is_draining() {
            std::thread::yield_now();
        }
        anyhow::Ok(())
    });
    let toml = "drain = '1h'\n[pools.default]\nmax_threads = 1";
    let executor = start(toml, [job.shards(5_000)]).await;
    let fired = fire(&executor).await;
    gate.reached(1).await;
    in_time(executor.stop()).await.unwrap();
    let handed_back = fired.runs().iter().filter(|run| run.snapshot().drained);
    assert_eq!((gate.arrivals(), handed_back.count()), (1, 4_999));
}

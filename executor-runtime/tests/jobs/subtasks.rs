use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use executor_runtime::job::SpawnError;
use executor_runtime::pool::Outcome;
use executor_runtime::{Job, JobContext, RunStatus, State, interrupt};

use crate::support::*;

const DB: &str = "[pools.db]\nmax_threads = 2\nqueue_capacity = 16\n";

fn job(handler: impl Fn(JobContext) -> anyhow::Result<()> + Send + Sync + 'static) -> Job {
    Job::new("job", handler)
}

/// Spawns `total` sub-tasks on `db`, of which the first `failing` fail.
fn fan_out(ctx: &JobContext, total: u32, failing: u32) -> anyhow::Result<()> {
    for item in 0..total {
        ctx.spawn("db", move || {
            if item < failing {
                Err(format!("item {item}"))
            } else {
                Ok(())
            }
        })?;
    }
    Ok(())
}

#[tokio::test]
async fn a_run_ends_only_when_a_subtask_that_nobody_joins_has() {
    let gate = Gate::default();
    let held = gate.clone();
    let nested = job(move |ctx| {
        let (inner, held) = (ctx.clone(), held.clone());
        ctx.spawn("db", move || {
            inner.spawn("default", move || held.pass()).map(drop)
        })?
        .join()?;
        Ok(())
    });
    let executor = start(DB, [nested]).await;
    let fire = fire(&executor).await;
    gate.reached(1).await;
    assert_eq!(status(&fire), RunStatus::Running);
    gate.open();
    assert_eq!(ended(&fire).await.status, RunStatus::Succeeded);
}

#[tokio::test]
async fn failures_are_counted_with_the_first_errors() {
    let run = run_once(
        "[pools.db]\nmax_threads = 1",
        job(|ctx| fan_out(&ctx, 10_000, 5)),
    )
    .await;
    assert_eq!(
        (run.status, &*run.message),
        (
            RunStatus::Failed,
            "5 of 10000 sub-tasks failed: item 0; item 1; item 2"
        )
    );
}

#[tokio::test]
async fn a_panic_a_time_out_and_an_ignored_refusal_each_fail_the_run() {
    let run = run_once(
        DB,
        job(|ctx| Ok(ctx.spawn("db", || panic!("boom")).map(drop)?)),
    )
    .await;
    assert_ended(
        &run,
        RunStatus::Failed,
        "1 of 1 sub-tasks failed: the task panicked: boom",
    );

    let sleeper = job(|ctx| Ok(ctx.spawn("db", || interrupt::sleep(HOUR)).map(drop)?));
    let run = run_once(&format!("{DB}run_timeout = '10ms'"), sleeper).await;
    assert_ended(
        &run,
        RunStatus::Failed,
        "1 of 1 sub-tasks failed: the task timed out",
    );

    let careless = job(|ctx| {
        ctx.pool("db")?.shutdown();
        assert!(matches!(
            ctx.spawn("db", || {}),
            Err(SpawnError::Refused { .. })
        ));
        assert!(matches!(
            ctx.spawn("nowhere", || {}),
            Err(SpawnError::UnknownPool(_))
        ));
        Ok(())
    });
    assert_ended(
        &run_once(DB, careless).await,
        RunStatus::Failed,
        "2 of 2 sub-tasks failed: pool `db` refused",
    );
}

#[tokio::test]
async fn subtasks_outlive_a_handler_that_fails_and_both_are_reported() {
    let run = run_once(
        DB,
        job(|ctx| fan_out(&ctx, 100, 1).map(|()| panic!("boom"))),
    )
    .await;
    assert_eq!(
        run.message,
        "the handler panicked: boom; 1 of 100 sub-tasks failed: item 0"
    );
}

#[tokio::test]
async fn a_failure_taken_from_a_handle_is_the_handlers() {
    let dealing = |also_failing| {
        job(move |ctx| {
            assert_eq!(ctx.spawn("db", || anyhow::Ok(42))?.join()?, 42);
            let error = ctx
                .spawn("db", || Err::<(), _>("taken"))?
                .join()
                .unwrap_err();
            assert_eq!(
                (error.outcome(), error.to_string()),
                (Outcome::Failed, "taken".into())
            );
            assert_eq!(
                ctx.spawn("db", || panic!("boom"))?
                    .join()
                    .unwrap_err()
                    .outcome(),
                Outcome::Panicked
            );
            let [joined, dropped] =
                [(); 2].map(|()| ctx.spawn("db", || interrupt::sleep(HOUR)).unwrap());
            assert!(joined.cancel() && dropped.cancel());
            assert_eq!(joined.join().unwrap_err().outcome(), Outcome::Cancelled);
            fan_out(&ctx, 1, also_failing)
        })
    };
    let run = run_once(DB, dealing(0)).await;
    assert_eq!((run.status, &*run.message), (RunStatus::Succeeded, ""));
    assert_eq!(
        run_once(DB, dealing(1)).await.message,
        "1 of 6 sub-tasks failed: item 0"
    );
}

#[tokio::test]
async fn a_share_of_failures_can_be_tolerated() {
    let tolerant = |failing| {
        job(move |ctx| {
            ctx.tolerate_failures(0.07);
            fan_out(&ctx, 100, failing)
        })
    };
    assert_ended(
        &run_once(DB, tolerant(7)).await,
        RunStatus::Succeeded,
        "7 of 100 sub-tasks failed, which is tolerated",
    );
    assert_ended(
        &run_once(DB, tolerant(8)).await,
        RunStatus::Failed,
        "8 of 100 sub-tasks failed:",
    );
}

#[tokio::test]
async fn the_first_failure_can_cancel_the_siblings() {
    let impatient = job(|ctx| {
        ctx.cancel_siblings_on_failure();
        let gate = Gate::default();
        let held = gate.clone();
        ctx.spawn("db", move || {
            held.pass()
                .map_err(|_| "interrupted")
                .and(Err::<(), _>("first"))
        })?;
        for _ in 0..8 {
            ctx.spawn("db", || interrupt::sleep(HOUR))?;
        }
        let last = ctx.spawn("db", || unreachable!("it was queued"))?;
        gate.open();
        while !last.is_finished() {
            interrupt::sleep(Duration::from_millis(1))?;
        }
        assert!(matches!(ctx.spawn("db", || {}), Err(SpawnError::Stopping)));
        Ok(())
    });
    let run = run_once(DB, impatient).await;
    assert_eq!(
        (run.status, &*run.message),
        (
            RunStatus::Failed,
            "1 of 11 sub-tasks failed and 10 were cancelled: first"
        )
    );
}

#[tokio::test]
async fn a_cancel_reaches_running_queued_and_waiting_subtasks_at_any_depth() {
    let gate = Gate::default();
    let held = gate.clone();
    let flooding = job(move |ctx| {
        let (inner, held) = (ctx.clone(), held.clone());
        let flood = move || -> anyhow::Result<()> {
            loop {
                let held = held.clone();
                inner.spawn("db", move || held.pass())?;
            }
        };
        Ok(ctx.spawn("default", flood).map(drop)?)
    });
    let executor = start(DB, [flooding]).await;
    let (db, fire) = (executor.pool("db").unwrap(), fire(&executor).await);
    gate.reached(2).await;
    eventually(|| db.stats().waiting_submitters == 1).await;
    executor.dispatcher().cancel(id(&fire)).unwrap();
    let run = ended(&fire).await;
    assert_eq!(
        run.message,
        "cancelled; it stopped once its interrupt flag was set"
    );
    assert_eq!(
        (
            gate.arrivals(),
            db.stats().queue_depth,
            db.stats().count(Outcome::Failed)
        ),
        (2, 0, 0)
    );
}

#[tokio::test]
async fn the_runs_time_out_covers_subtasks_after_the_handler_has_returned() {
    let leaving = job(|ctx| {
        ctx.spawn("db", || {
            assert_eq!(
                interrupt::sleep(HOUR).unwrap_err().reason(),
                interrupt::Reason::TimedOut
            );
        })?;
        Ok(())
    });
    let run = run_once(DB, leaving.timeout(Duration::from_millis(50))).await;
    assert!(
        run.status == RunStatus::TimedOut && !run.abandoned,
        "{run:?}"
    );
}

#[tokio::test]
async fn spawning_waits_for_room_so_few_subtasks_exist_at_once() {
    let token = Arc::new(());
    let counting = Job::new("job", move |ctx: JobContext| {
        for _ in 0..100_000 {
            let held = Arc::clone(&token);
            ctx.spawn("db", move || drop(held))?;
            // This token, the queue, the workers, and what each worker may be about to drop.
            anyhow::ensure!(Arc::strong_count(&token) <= 1 + 16 + 2 + 2);
        }
        Ok(())
    });
    let executor = start(&format!("{DB}rejection = 'refuse'"), [counting]).await;
    assert_ended(
        &ended(&fire(&executor).await).await,
        RunStatus::Succeeded,
        "",
    );
    let stats = executor.pool("db").unwrap().stats();
    assert_eq!(
        (stats.count(Outcome::Succeeded), stats.submitted),
        (100_000, 100_000)
    );
}

fn branch(
    ctx: JobContext,
    count: Arc<AtomicUsize>,
    (width, depth, joins): (u32, u32, bool),
) -> anyhow::Result<()> {
    count.fetch_add(1, SeqCst);
    for _ in 0..if depth == 0 { 0 } else { width } {
        let (inner, count) = (ctx.clone(), Arc::clone(&count));
        let child = ctx.spawn("default", move || {
            branch(inner, count, (width, depth - 1, joins))
        })?;
        if joins {
            child.join()?;
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_tree_on_its_own_small_pool_finishes() {
    for (threads, capacity) in [(1, 0), (1, 2), (1, 1_000), (3, 1)] {
        // Bushy, with and without joins, and a chain far deeper than a stack.
        for (shape, nodes) in [
            ((3, 5, false), 364),
            ((3, 5, true), 364),
            ((1, 10_000, false), 10_001),
        ] {
            let count = Arc::new(AtomicUsize::new(0));
            let toml =
                format!("[pools.default]\nmax_threads = {threads}\nqueue_capacity = {capacity}");
            let tree =
                Job::new("job", move |ctx, State(count)| branch(ctx, count, shape)).shards(4);
            let executor = builder(&toml)
                .job(tree)
                .state(Arc::clone(&count))
                .start()
                .await
                .unwrap();
            for run in in_time(fire(&executor).await.wait()).await {
                assert_ended(&run, RunStatus::Succeeded, "");
            }
            assert_eq!(count.load(SeqCst), 4 * nodes);
        }
    }
}

#[tokio::test]
async fn an_async_handler_awaits_subtasks_even_on_its_own_one_thread_pool() {
    async fn sum(ctx: JobContext) -> anyhow::Result<String> {
        let (own, other) = (
            ctx.spawn("default", || anyhow::Ok(40))?,
            ctx.spawn("db", || anyhow::Ok(2))?,
        );
        Ok((own.await? + other.await?).to_string())
    }
    let run = run_once(
        &format!("{DB}[pools.default]\nmax_threads = 1"),
        Job::new("job", sum),
    )
    .await;
    assert_ended(&run, RunStatus::Succeeded, "42");
}

#[tokio::test]
async fn a_wait_cycle_across_pools_fails_the_run_and_names_them() {
    fn back_home(ctx: JobContext) -> anyhow::Result<()> {
        Ok(ctx.spawn("default", || {})?.join()?)
    }
    let joining = job(|ctx| {
        let inner = ctx.clone();
        Ok(ctx.spawn("db", move || back_home(inner))?.join()?)
    });
    let awaiting = Job::new("job", async |ctx: JobContext| {
        let inner = ctx.clone();
        anyhow::Ok(ctx.spawn("db", move || back_home(inner))?.await?)
    });
    let toml = format!("{DB}[pools.default]\nmax_threads = 1");
    let runs = tokio::join!(run_once(&toml, joining), run_once(&toml, awaiting));
    for run in [runs.0, runs.1] {
        assert_ended(
            &run,
            RunStatus::Failed,
            "a wait cycle among pools `db`, `default`: every thread of `default`",
        );
    }
}

#[tokio::test]
async fn of_two_runs_that_wait_for_each_others_pool_the_older_goes_on() {
    let gate = Gate::default();
    let crossing = |name, own, other| {
        let gate = gate.clone();
        Job::new(name, move |ctx: JobContext| {
            gate.pass()?;
            anyhow::Ok(ctx.spawn(other, || {}).map(drop)?)
        })
        .pool(own)
    };
    let toml = "[pools.a]\nmax_threads = 1\n[pools.b]\nmax_threads = 1";
    let executor = start(
        toml,
        [crossing("job", "a", "b"), crossing("younger", "b", "a")],
    )
    .await;
    let (older, younger) = (
        fire(&executor).await,
        executor.trigger("younger").await.unwrap(),
    );
    gate.reached(2).await;
    gate.open();
    assert_ended(&ended(&younger).await, RunStatus::Failed, "wait cycle");
    assert_eq!(ended(&older).await.status, RunStatus::Succeeded);
}

#[tokio::test]
async fn a_long_wait_for_a_busy_pool_is_no_cycle() {
    let gate = Gate::default();
    let held = gate.clone();
    let patient = job(move |ctx| {
        let held = held.clone();
        Ok(ctx.spawn("db", move || held.pass())?.join()?)
    });
    let executor = start(
        "[pools.db]\nmax_threads = 1\n[pools.default]\nmax_threads = 2",
        [patient.shards(3)],
    )
    .await;
    let (db, fire) = (executor.pool("db").unwrap(), fire(&executor).await);
    eventually(|| db.stats().oldest_queued > Some(Duration::from_secs(3))).await;
    gate.open();
    assert_all_succeed(&fire).await;
}

#[tokio::test]
async fn a_context_kept_past_its_run_spawns_nothing() {
    let (keep, kept) = std::sync::mpsc::channel();
    let run = run_once(DB, job(move |ctx| Ok(keep.send(ctx)?))).await;
    assert_eq!(run.status, RunStatus::Succeeded);
    assert!(matches!(
        kept.recv().unwrap().spawn("db", || {}),
        Err(SpawnError::Stopping)
    ));
}

#[tokio::test]
async fn interrupting_a_subtask_stops_all_below_it_and_nothing_else() {
    let (below, beside) = (Gate::default(), Gate::default());
    let gates = (below.clone(), beside.clone());
    let pruning = job(move |ctx| {
        let (inner, (below, beside)) = (ctx.clone(), gates.clone());
        let sibling = ctx.spawn("default", move || beside.pass())?;
        let held = below.clone();
        let parent = ctx.spawn("default", move || {
            let innermost = inner.clone();
            // The child has ended before its own children are stopped: two running, three queued.
            let child = move || {
                (0..5).try_for_each(|_| {
                    let held = held.clone();
                    innermost.spawn("db", move || held.pass()).map(drop)
                })
            };
            inner.spawn("default", child)?.join()?;
            anyhow::Ok(Gate::default().pass()?)
        })?;
        while below.arrivals() < 2 || ctx.pool("default")?.stats().count(Outcome::Succeeded) == 0 {
            interrupt::sleep(Duration::from_millis(1))?;
        }
        let parent = parent.join_timeout(Duration::ZERO).unwrap_err();
        assert!(parent.cancel());
        Ok(sibling.join()?)
    });
    let executor = start(DB, [pruning]).await;
    let (db, fire) = (executor.pool("db").unwrap(), fire(&executor).await);
    eventually(|| db.stats().count(Outcome::Cancelled) == 5).await;
    beside.open();
    let run = ended(&fire).await;
    assert_eq!(
        (run.status, &*run.message, below.arrivals()),
        (RunStatus::Succeeded, "", 2)
    );
}

#[tokio::test]
async fn a_subtask_can_block_on_the_services_runtime() {
    fn pause() {
        tokio::runtime::Handle::current().block_on(tokio::time::sleep(Duration::from_millis(1)));
    }
    let awaiting = Job::new("job", async |ctx: JobContext| {
        ctx.spawn("db", pause)?.await?;
        anyhow::Ok(ctx.spawn("default", pause)?.await?)
    });
    let run = run_once(&format!("{DB}[pools.default]\nmax_threads = 1"), awaiting).await;
    assert_ended(&run, RunStatus::Succeeded, "");
}

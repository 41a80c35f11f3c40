//! Keys, waiting for room, and resizing a queue that is in use.

use crate::support::*;
use executor_runtime::interrupt;
use executor_runtime::pool::{Outcome, Refusal, Rejection};
use std::pin::pin;
use std::task::{Context, Waker};
use std::thread;
use std::time::Duration;

#[test]
fn a_busy_key_holds_its_own_tasks_and_no_thread() {
    let pool = sized(0, 8, 2).build().unwrap();
    let (gate, order) = (Gate::default(), Trail::new());
    pool.task().key("a").execute(gate.task()).unwrap();
    pool.task().key("a").execute(order.task("a1")).unwrap();
    pool.task()
        .key("a")
        .priority(9)
        .execute(order.task("a2"))
        .unwrap();
    assert_eq!(
        pool.task().key("a").execute(|| ()).unwrap_err().reason(),
        Refusal::Full
    );
    assert_eq!(pool.stats().threads, 1);
    result(pool.task().key("b").submit(order.task("b")).unwrap()).unwrap();
    gate.open();
    finish(&pool);
    assert_eq!(order.marks(), ["b", "a1", "a2"]);
}

#[test]
fn a_key_passes_on_however_its_holder_ends() {
    let pool = sized(1, 1, 9).build().unwrap();
    let gate = occupy(&pool, 1);
    let keyed = || pool.task().key(7);
    let (ready, held) = (
        keyed().submit(|| ()).unwrap(),
        keyed().submit(|| ()).unwrap(),
    );
    keyed().execute(|| panic!("keyed")).unwrap();
    keyed()
        .timeout(SHORT)
        .execute(|| _ = interrupt::sleep(HOUR))
        .unwrap();
    let last = keyed().submit(|| ()).unwrap();
    assert!(held.cancel() && ready.cancel());
    gate.open();
    assert_eq!(outcome(last), Outcome::Succeeded);
    finish(&pool);
}

#[test]
fn caller_runs_never_overtakes_a_key() {
    let pool = sized(1, 1, 0)
        .rejection(Rejection::CallerRuns)
        .build()
        .unwrap();
    let gate = Gate::default();
    pool.task().key("a").execute(gate.task()).unwrap();
    assert_eq!(
        pool.task().key("a").execute(|| ()).unwrap_err().reason(),
        Refusal::Full
    );
    assert!(pool.task().key("b").submit(|| ()).unwrap().is_finished());
    gate.open();
    finish(&pool);
}

#[test]
fn a_task_that_its_caller_runs_inherits_nothing_from_the_one_before() {
    let pool = sized(1, 1, 0)
        .rejection(Rejection::CallerRuns)
        .build()
        .unwrap();
    let gate = occupy(&pool, 1);
    let limited = pool.task().timeout(SHORT);
    assert_eq!(
        outcome(limited.submit(|| interrupt::sleep(HOUR)).unwrap()),
        Outcome::TimedOut
    );
    for _ in 0..2 {
        let own = pool.clone();
        let looks_around = move || {
            let seen = (interrupt::check(), own.tasks()[1].checkpoint);
            interrupt::checkpoint("left behind");
            seen
        };
        assert_eq!(
            result(pool.submit(looks_around).unwrap()).unwrap(),
            (Ok(()), None)
        );
    }
    gate.open();
    finish(&pool);
}

#[test]
fn a_long_line_behind_a_key_keeps_its_order_whichever_tasks_leave_it() {
    let pool = sized(1, 1, 1_000).build().unwrap();
    let (gate, order) = (occupy(&pool, 1), Trail::new());
    let submit = |number| {
        pool.task()
            .key(number % 2)
            .submit(order.task(number))
            .unwrap()
    };
    let tasks: Vec<_> = (0..600).map(submit).collect();
    let scattered = (0..600).map(|step| step * 241 % 600);
    assert!(
        scattered
            .filter(|number| number % 3 == 0)
            .all(|number| tasks[number].cancel())
    );
    assert_eq!(pool.stats().queue_depth, 400);
    gate.open();
    finish(&pool);
    assert!(
        order
            .marks()
            .into_iter()
            .eq((0..600).filter(|number| number % 3 != 0))
    );
}

#[test]
fn eviction_spares_a_task_that_a_starting_worker_will_take() {
    let starting = Gate::default();
    let builder = sized(1, 1, 1).rejection(Rejection::EvictOldest);
    let pool = builder.on_worker_start(starting.task()).build().unwrap();
    let tasks = [(); 3].map(|()| pool.submit(|| ()).unwrap());
    starting.open();
    assert_eq!(
        tasks.map(outcome),
        [Outcome::Succeeded, Outcome::Evicted, Outcome::Succeeded]
    );
}

#[test]
fn shrinking_the_queue_drops_nothing() {
    let pool = sized(1, 1, 5).build().unwrap();
    let gate = occupy(&pool, 1);
    let tasks = [(); 5].map(|()| pool.submit(|| ()).unwrap());
    pool.tune(|settings| settings.queue_capacity = 1).unwrap();
    assert_eq!(pool.execute(|| ()).unwrap_err().reason(), Refusal::Full);
    gate.open();
    assert_eq!(tasks.map(outcome), [Outcome::Succeeded; 5]);
}

#[test]
fn a_wait_for_room_ends_at_its_limit() {
    let pool = sized(1, 1, 0)
        .rejection(Rejection::Wait(SHORT))
        .build()
        .unwrap();
    let gate = occupy(&pool, 1);
    assert_eq!(pool.execute(|| ()).unwrap_err().reason(), Refusal::Full);
    assert_eq!(
        (pool.stats().waiting_submitters, pool.stats().submitted),
        (0, 2)
    );
    gate.open();
}

#[test]
fn a_wait_for_room_ends_on_a_finish_a_tune_or_a_shutdown() {
    for (event, refusal) in [
        ("finish", None),
        ("capacity", None),
        ("max", None),
        ("stop", Some(Refusal::ShutDown)),
    ] {
        let pool = sized(1, 1, 0)
            .rejection(Rejection::Wait(HOUR))
            .build()
            .unwrap();
        let gate = occupy(&pool, 1);
        let submitter = thread::spawn({
            let pool = pool.clone();
            move || pool.execute(|| ()).err().map(|refused| refused.reason())
        });
        eventually(|| pool.stats().waiting_submitters == 1);
        match event {
            "finish" => gate.open(),
            "capacity" => drop(pool.tune(|settings| settings.queue_capacity = 1)),
            "max" => drop(pool.tune(|settings| settings.max_threads = 2)),
            _ => pool.shutdown(),
        }
        eventually(|| submitter.is_finished());
        assert_eq!(submitter.join().unwrap(), refusal, "{event}");
        gate.open();
        finish(&pool);
    }
}

#[test]
fn a_wait_for_room_ends_when_the_submitter_is_interrupted() {
    let full = sized(1, 1, 0)
        .rejection(Rejection::Wait(HOUR))
        .build()
        .unwrap();
    let (gate, seen) = (occupy(&full, 1), Trail::new());
    let trail = seen.clone();
    let pool = sized(1, 1, 0).run_timeout(SHORT).build().unwrap();
    let submitter = pool.submit(move || trail.push(full.execute(|| ()).unwrap_err().reason()));
    assert_eq!(outcome(submitter.unwrap()), Outcome::TimedOut);
    assert_eq!(seen.marks(), [Refusal::Interrupted]);
    gate.open();
}

#[test]
fn a_task_does_not_wait_for_ever_for_its_own_pool() {
    let pool = sized(1, 1, 1)
        .rejection(Rejection::Wait(Duration::MAX))
        .build()
        .unwrap();
    let inner = pool.clone();
    let parent = pool.submit(move || (0..10).all(|_| inner.execute(|| ()).is_ok()));
    assert!(result(parent.unwrap()).unwrap());
    finish(&pool);
}

#[tokio::test]
async fn async_code_awaits_room_and_results_without_blocking_its_one_thread() {
    let pool = sized(1, 1, 0).build().unwrap();
    let gate = occupy(&pool, 1);
    let submit_and_join = async { pool.submit_async(|| 42).await.unwrap().await.unwrap() };
    let open_later = async {
        tokio::task::yield_now().await;
        assert_eq!(pool.stats().waiting_submitters, 1);
        gate.open();
    };
    let both = tokio::time::timeout(PATIENCE, async {
        tokio::join!(submit_and_join, open_later)
    });
    assert_eq!(both.await.unwrap().0, 42);
}

#[test]
fn an_abandoned_wait_submits_nothing_and_passes_its_turn_on() {
    let pool = sized(1, 1, 1)
        .rejection(Rejection::Wait(HOUR))
        .build()
        .unwrap();
    let (gate, ran) = (occupy(&pool, 1), Trail::new());
    let queued = pool.submit(|| ()).unwrap();
    thread::scope(|scope| {
        {
            let first = pin!(pool.submit_async(ran.task("first")));
            assert!(
                first
                    .poll(&mut Context::from_waker(Waker::noop()))
                    .is_pending()
            );
            scope.spawn(|| pool.execute(ran.task("second")).unwrap());
            eventually(|| pool.stats().waiting_submitters == 2);
            assert!(queued.cancel());
        }
        eventually(|| pool.stats().queue_depth == 1);
    });
    gate.open();
    finish(&pool);
    assert_eq!(ran.marks(), ["second"]);
}

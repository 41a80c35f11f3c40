//! Panics outside a task's body, and threads that the system refuses.

use crate::support::*;
use executor_runtime::Pool;
use executor_runtime::pool::{Outcome, Rejection};

fn bomb() -> OnDrop<impl FnMut() + Send> {
    OnDrop(|| panic!("in a destructor"))
}

#[test]
fn panicking_hooks_are_counted_and_logged_and_cost_no_worker() {
    capture_log();
    let pool = Pool::builder("hooked")
        .max_threads(1)
        .on_worker_start(|| panic!("start"))
        .after_task(|_, _| panic!("after"))
        .on_worker_end(|| panic!("end"))
        .on_terminated(|| panic!("terminated"))
        .build()
        .unwrap();
    assert_eq!(
        [1, 2].map(|number| result(pool.submit(move || number).unwrap()).unwrap()),
        [1, 2]
    );
    finish(&pool);
    assert_eq!(pool.stats().hook_panics, 5);
    await_log(&["hooked", "the worker-start hook panicked"]);
}

#[test]
fn panicking_destructors_reach_neither_worker_nor_caller() {
    let pool = sized(1, 1, 9)
        .rejection(Rejection::EvictOldest)
        .build()
        .unwrap();
    let gate = occupy(&pool, 1);
    let holding_bomb = || {
        let captured = bomb();
        move || drop(captured)
    };
    assert!(pool.submit(holding_bomb()).unwrap().cancel());
    assert_eq!(
        outcome(
            pool.task()
                .queue_timeout(SHORT)
                .submit(holding_bomb())
                .unwrap()
        ),
        Outcome::QueueTimedOut
    );
    drop(pool.submit(bomb).unwrap());
    pool.execute(|| std::panic::panic_any(bomb())).unwrap();
    gate.open();
    let name = pool
        .submit(|| std::thread::current().name().map(str::to_owned))
        .unwrap();
    assert_eq!(result(name).unwrap().as_deref(), Some("test-1"));
    eventually(|| pool.stats().hook_panics == 4);
    finish(&pool);
}

#[test]
fn a_destructor_may_use_the_pool() {
    let pool = sized(1, 1, 9).build().unwrap();
    let (gate, ran, inner) = (occupy(&pool, 1), Trail::new(), pool.clone());
    let trail = ran.clone();
    let captured = OnDrop(move || inner.execute(trail.task("follow-up")).unwrap());
    assert!(pool.submit(move || drop(captured)).unwrap().cancel());
    gate.open();
    finish(&pool);
    assert_eq!(ran.marks(), ["follow-up"]);
}

#[test]
fn a_panics_payload_reaches_the_joiner() {
    let pool = sized(1, 1, 9).build().unwrap();
    let error = result(pool.submit(|| std::panic::panic_any(7_u8)).unwrap()).unwrap_err();
    assert_eq!(error.into_panic().unwrap().downcast_ref(), Some(&7_u8));
}

#[test]
fn a_refused_thread_is_logged_and_the_task_goes_to_another_worker() {
    capture_log();
    let pool = Pool::builder("starved").max_threads(4).build().unwrap();
    let gate = occupy(&pool, 1);
    pool.tune(|settings| settings.stack_size = Some(IMPOSSIBLE_STACK))
        .unwrap();
    let task = pool.submit(|| ()).unwrap();
    await_log(&["starved", "refused a thread"]);
    // The watchdog keeps trying.
    eventually(|| pool.stats().spawn_failures >= 2);
    gate.open();
    assert_eq!(outcome(task), Outcome::Succeeded);
    finish(&pool);
}

#[test]
fn a_backlog_outlasts_a_replacement_that_cannot_start() {
    let pool = sized(1, 1, 9).grace(SHORT).build().unwrap();
    let gate = occupy(&pool, 1);
    let waiting = pool.submit(|| ()).unwrap();
    pool.tune(|settings| settings.stack_size = Some(IMPOSSIBLE_STACK))
        .unwrap();
    assert!(pool.cancel(pool.tasks()[0].id));
    eventually(|| pool.stats().spawn_failures >= 2);
    pool.tune(|settings| settings.stack_size = Some(1 << 20))
        .unwrap();
    assert_eq!(outcome(waiting), Outcome::Succeeded);
    gate.open();
    finish(&pool);
}

use crate::support::*;
use executor_runtime::Pool;
use executor_runtime::pool::{Growth, Outcome};
use std::time::Duration;

fn resize(pool: &Pool, core: usize, max: usize) -> bool {
    pool.tune(|settings| (settings.core_threads, settings.max_threads) = (core, max))
        .is_ok()
}

/// One blocked task running and `waiting` more behind it.
fn with_backlog(pool: &Pool, waiting: usize) -> Gate {
    let gate = occupy(pool, 1);
    for _ in 0..waiting {
        pool.execute(gate.task()).unwrap();
    }
    gate
}

#[test]
fn j18_core_and_max_change_together_or_not_at_all() {
    let pool = sized(2, 4, 9).build().unwrap();
    assert!(resize(&pool, 8, 16) && resize(&pool, 1, 1));
    let before = pool.settings();
    let error = pool.tune(|settings| (settings.queue_capacity, settings.core_threads) = (99, 2));
    assert_eq!(error.unwrap_err().field(), "core_threads");
    assert_eq!(pool.settings(), before);
}

#[test]
fn j19_raising_core_starts_threads_only_for_a_backlog() {
    let pool = sized(1, 9, 9).growth(Growth::QueueFirst).build().unwrap();
    let gate = with_backlog(&pool, 3);
    for (core, threads) in [(3, 3), (8, 4), (9, 4)] {
        assert!(resize(&pool, core, 9));
        assert_eq!(pool.stats().threads, threads);
    }
    gate.open();
    finish(&pool);
}

#[test]
fn j20_lowering_core_leaves_workers_their_keep_alive() {
    let pool = sized(3, 3, 9).keep_alive(HOUR).build().unwrap();
    let gate = occupy(&pool, 3);
    assert!(resize(&pool, 1, 3));
    gate.open();
    eventually(|| pool.stats().count(Outcome::Succeeded) == 3);
    occupy(&pool, 3).open();
    assert_eq!((pool.stats().threads, pool.stats().largest), (3, 3));
}

#[test]
fn j21_raising_max_helps_the_backlog_at_once() {
    for growth in [Growth::ThreadsFirst, Growth::QueueFirst] {
        let pool = sized(1, 1, 9).growth(growth).build().unwrap();
        let gate = with_backlog(&pool, 5);
        assert!(resize(&pool, 1, 4));
        assert_eq!((pool.stats().threads, pool.stats().queue_depth), (4, 2));
        gate.await_arrivals(4);
        gate.open();
        finish(&pool);
    }
}

#[test]
fn j22_lowering_max_interrupts_nothing_and_surplus_workers_take_no_more() {
    let pool = sized(1, 3, 9).keep_alive(HOUR).build().unwrap();
    let (first, second) = (occupy(&pool, 3), Gate::default());
    for _ in 0..3 {
        pool.execute(second.task()).unwrap();
    }
    assert!(resize(&pool, 1, 1));
    first.open();
    second.await_arrivals(1);
    assert_eq!((pool.stats().threads, pool.stats().queue_depth), (1, 2));
    second.open();
    finish(&pool);
    assert_eq!(pool.stats().count(Outcome::Succeeded), 6);
}

#[test]
fn j23_workers_beyond_the_core_leave_after_keep_alive() {
    for keep_alive in [Duration::ZERO, SHORT] {
        let pool = sized(2, 5, 9).keep_alive(keep_alive).build().unwrap();
        occupy(&pool, 5).open();
        eventually(|| pool.stats().threads <= 2);
        result(pool.submit(|| ()).unwrap()).unwrap();
        assert!(pool.stats().threads >= 2);
    }
}

#[test]
fn j24_shortening_keep_alive_reaches_idle_workers() {
    let pool = sized(1, 3, 9).keep_alive(HOUR).build().unwrap();
    occupy(&pool, 3).open();
    eventually(|| pool.stats().idle == 3);
    pool.tune(|settings| settings.keep_alive = SHORT).unwrap();
    eventually(|| pool.stats().threads == 1);
}

#[test]
fn j25_core_timeout_reaches_no_threads_and_strands_nothing() {
    let pool = sized(2, 2, 9)
        .core_timeout(true)
        .keep_alive(Duration::from_micros(20))
        .build()
        .unwrap();
    for _ in 0..200 {
        result(pool.submit(|| ()).unwrap()).unwrap();
    }
    eventually(|| pool.stats().threads == 0);
    assert!(
        pool.tune(|settings| settings.keep_alive = Duration::ZERO)
            .is_err()
    );
    let other_order = sized(2, 2, 9).keep_alive(Duration::ZERO).build().unwrap();
    assert!(
        other_order
            .tune(|settings| settings.core_timeout = true)
            .is_err()
    );
}

#[test]
fn j26_prestart_fills_the_core() {
    let pool = sized(3, 9, 9).build().unwrap();
    assert!(pool.prestart_one());
    assert_eq!([pool.prestart(), pool.prestart()], [2, 0]);
    assert!(!pool.prestart_one());
    assert_eq!(pool.stats().idle, 3);
    finish(&pool);
    assert_eq!(pool.prestart(), 0);
}

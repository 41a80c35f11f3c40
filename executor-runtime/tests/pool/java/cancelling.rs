use crate::support::*;
use executor_runtime::interrupt;
use executor_runtime::pool::{self, Outcome};
use std::time::Duration;

#[test]
fn j36_a_task_cancelled_in_the_queue_never_runs_and_frees_its_place() {
    let pool = sized(1, 1, 2).build().unwrap();
    let (gate, ran) = (occupy(&pool, 1), Trail::new());
    pool.execute(ran.task(0)).unwrap();
    for number in 1..1000 {
        let task = pool.submit(ran.task(number)).unwrap();
        assert!(task.cancel() && !task.cancel());
        assert!(result(task).unwrap_err().never_started());
    }
    gate.open();
    finish(&pool);
    assert_eq!(ran.marks(), [0]);
}

#[test]
fn j37_a_cancelled_task_resolves_when_it_stops_or_is_given_up_on() {
    let pool = sized(1, 1, 9).build().unwrap();
    let gate = Gate::default();
    let running = pool.submit(gate.task()).unwrap();
    gate.await_arrivals(1);
    assert!(running.cancel() && !running.is_finished());
    pool.tune(|settings| settings.grace = Duration::ZERO)
        .unwrap();
    let error = result(running).unwrap_err();
    assert!(error.is_cancelled() && error.is_abandoned());
    gate.open();

    let done = pool.submit(|| 1).unwrap();
    eventually(|| done.is_finished());
    assert!(!done.cancel());
    assert_eq!(result(done).unwrap(), 1);
    finish(&pool);
}

#[test]
fn j38_an_interrupt_never_reaches_the_next_task_and_a_timed_join_cancels_nothing() {
    let pool = sized(1, 1, 9).build().unwrap();
    for _ in 0..3_000 {
        let (victim, next) = (
            pool.submit(|| ()).unwrap(),
            pool.submit(interrupt::check).unwrap(),
        );
        let expected = if victim.cancel() {
            Outcome::Cancelled
        } else {
            Outcome::Succeeded
        };
        assert_eq!(outcome(victim), expected);
        assert_eq!(result(next).unwrap(), Ok(()));
    }
    let gate = Gate::default();
    let slow = pool
        .submit(gate.task())
        .unwrap()
        .join_timeout(SHORT)
        .unwrap_err();
    gate.open();
    assert_eq!(outcome(slow), Outcome::Succeeded);
}

#[test]
fn j39_an_interrupt_ends_sleeps_joins_and_checking_loops() {
    let (pool, other) = (
        sized(3, 3, 9).run_timeout(SHORT).build().unwrap(),
        sized(1, 1, 9).build().unwrap(),
    );
    let gate = Gate::default();
    let elsewhere = other.submit(gate.task()).unwrap();
    let tasks = [
        pool.submit(|| assert!(interrupt::sleep(Duration::MAX).is_err()))
            .unwrap(),
        pool.submit(|| assert!(elsewhere.join().unwrap_err().is_wait_interrupted()))
            .unwrap(),
        pool.submit(|| while interrupt::check().is_ok() {}).unwrap(),
    ];
    assert_eq!(tasks.map(outcome), [Outcome::TimedOut; 3]);
    gate.open();
}

#[test]
fn j40_waiting_for_all_keeps_the_order_and_survives_a_failure() {
    let pool = sized(3, 3, 9).build().unwrap();
    let results =
        pool::join_all([4, 0, 2].map(|divisor| pool.submit(move || 8 / divisor).unwrap()));
    assert_eq!(
        results.into_iter().map(Result::ok).collect::<Vec<_>>(),
        [Some(2), None, Some(4)]
    );
    assert!(pool::join_all::<()>([]).is_empty());
}

#[test]
fn j41_a_timed_wait_for_all_cancels_the_unfinished() {
    let pool = sized(1, 1, 9).build().unwrap();
    let gate = Gate::default();
    let tasks = [
        pool.submit(|| ()).unwrap(),
        pool.submit(gate.task()).unwrap(),
        pool.submit(|| ()).unwrap(),
    ];
    gate.await_arrivals(1);
    let results = pool::join_all_timeout(tasks, SHORT);
    let cancelled: Vec<_> = results
        .iter()
        .map(|result| result.as_ref().is_err_and(|e| e.is_cancelled()))
        .collect();
    assert_eq!(cancelled, [false, true, true]);
    gate.open();
    finish(&pool);
    assert_eq!(pool.stats().count(Outcome::Cancelled), 2);
}

#[test]
fn j42_the_first_success_wins_and_cancels_the_rest() {
    let pool = sized(3, 3, 9).build().unwrap();
    let sleeper = || {
        pool.submit_fallible(|| interrupt::sleep(HOUR).map(|()| 0).map_err(|_| "woken"))
            .unwrap()
    };
    let answering =
        |answer: Result<u8, &'static str>| pool.submit_fallible(move || answer).unwrap();
    assert_eq!(
        pool::first_success([sleeper(), answering(Err("no")), answering(Ok(7))]).unwrap(),
        Ok(7)
    );

    let all_failed = pool::first_success([answering(Err("no")), answering(Err("no"))]).unwrap_err();
    assert_eq!((all_failed.errors.len(), all_failed.timed_out), (2, false));
    assert!(pool::first_success::<()>([]).unwrap_err().errors.is_empty());
    assert!(
        pool::first_success_timeout([sleeper()], SHORT)
            .unwrap_err()
            .timed_out
    );
    finish(&pool);
}

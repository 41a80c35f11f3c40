//! Run and queue time-outs, interrupt hooks and abandonment.

use crate::support::*;
use executor_runtime::interrupt::{self, Reason};
use executor_runtime::pool::{Outcome, Rejection};
use std::io;
use std::time::{Duration, Instant};

#[test]
fn outside_a_task_nothing_is_interrupted() {
    assert_eq!(
        (interrupt::check(), interrupt::sleep(SHORT)),
        (Ok(()), Ok(()))
    );
    interrupt::on_interrupt(|| panic!("never")).disarm();
}

#[test]
fn a_time_out_is_never_early_and_never_a_success() {
    let pool = sized(1, 1, 9).build().unwrap();
    let (start, seen) = (Instant::now(), Trail::new());
    let trail = seen.clone();
    let task = pool.task().timeout(SHORT).submit(move || {
        let interrupted = interrupt::sleep(HOUR).unwrap_err();
        trail.push((interrupted.reason(), io::Error::from(interrupted).kind()));
        "looks fine"
    });
    assert_eq!(
        result(task.unwrap()).unwrap_err().to_string(),
        "the task timed out"
    );
    assert!(start.elapsed() >= SHORT);
    assert_eq!(seen.marks(), [(Reason::TimedOut, io::ErrorKind::Other)]);
}

#[test]
fn a_tasks_own_limits_replace_the_pools() {
    let pool = sized(2, 2, 9)
        .run_timeout(SHORT)
        .queue_timeout(SHORT)
        .build()
        .unwrap();
    let patient = || {
        pool.task()
            .timeout(Duration::MAX)
            .queue_timeout(Duration::MAX)
    };
    let gate = Gate::default();
    let [first, second, queued] = [(); 3].map(|()| patient().submit(gate.task()).unwrap());
    assert_eq!(outcome(pool.submit(|| ()).unwrap()), Outcome::QueueTimedOut);
    gate.open();
    assert_eq!(
        [first, second, queued].map(outcome),
        [Outcome::Succeeded; 3]
    );
}

#[test]
fn a_short_time_out_fires_beside_a_long_one() {
    let pool = sized(2, 2, 9).build().unwrap();
    let sleeping = |limit| {
        pool.task()
            .timeout(limit)
            .submit(|| interrupt::sleep(HOUR))
            .unwrap()
    };
    let long = sleeping(HOUR);
    for _ in 0..3 {
        assert_eq!(outcome(sleeping(SHORT)), Outcome::TimedOut);
    }
    assert!(long.cancel());
}

#[test]
fn new_limits_reach_running_and_waiting_tasks() {
    let pool = sized(1, 1, 9).build().unwrap();
    let running = pool.submit(|| interrupt::sleep(HOUR)).unwrap();
    eventually(|| pool.tasks().len() == 1);
    let waiting = [0, 1].map(|priority| pool.task().priority(priority).submit(|| ()).unwrap());
    pool.tune(|settings| settings.queue_timeout = Some(SHORT))
        .unwrap();
    assert_eq!(waiting.map(outcome), [Outcome::QueueTimedOut; 2]);
    pool.tune(|settings| settings.run_timeout = Some(SHORT))
        .unwrap();
    assert_eq!(outcome(running), Outcome::TimedOut);
}

#[test]
fn queued_tasks_expire_while_every_worker_is_stuck_also_after_a_lull() {
    let pool = sized(1, 1, 5_000).build().unwrap();
    let gate = occupy(&pool, 1);
    let ahead = pool.submit(|| ()).unwrap();
    assert_eq!(
        outcome(pool.task().queue_timeout(SHORT).submit(|| ()).unwrap()),
        Outcome::QueueTimedOut
    );
    assert!(!ahead.is_finished());
    pool.tune(|settings| settings.queue_timeout = Some(SHORT))
        .unwrap();
    for burst in [1, 3_000, 1] {
        let tasks: Vec<_> = (0..burst).map(|_| pool.submit(|| ()).unwrap()).collect();
        assert!(
            tasks
                .into_iter()
                .all(|task| outcome(task) == Outcome::QueueTimedOut)
        );
        assert!(!pool.await_termination(SHORT * 4));
    }
    gate.open();
    finish(&pool);
}

#[test]
fn a_stuck_destructor_of_an_expired_task_delays_no_time_out() {
    let pool = sized(1, 1, 9).build().unwrap();
    let running = pool.submit(|| interrupt::sleep(HOUR)).unwrap();
    let destructor = Gate::default();
    let captured = OnDrop(destructor.task());
    pool.task()
        .queue_timeout(SHORT)
        .execute(move || drop(captured))
        .unwrap();
    destructor.await_arrivals(1);
    pool.tune(|settings| settings.run_timeout = Some(SHORT))
        .unwrap();
    assert_eq!(outcome(running), Outcome::TimedOut);
    destructor.open();
}

#[test]
fn a_task_on_its_callers_thread_times_out_and_leaves_the_caller_alone() {
    let pool = sized(1, 1, 0)
        .rejection(Rejection::CallerRuns)
        .build()
        .unwrap();
    let gate = occupy(&pool, 1);
    let task = pool
        .task()
        .timeout(SHORT)
        .submit(|| interrupt::sleep(HOUR))
        .unwrap();
    assert_eq!(
        (outcome(task), interrupt::check()),
        (Outcome::TimedOut, Ok(()))
    );
    gate.open();
}

#[test]
fn a_parent_and_the_child_it_runs_each_keep_their_deadline() {
    let pool = sized(1, 1, 9).build().unwrap();
    let with_limits = |parent, child| {
        let inner = pool.clone();
        result(
            pool.task()
                .timeout(parent)
                .submit(move || {
                    let child = inner
                        .task()
                        .timeout(child)
                        .submit(|| interrupt::sleep(HOUR))
                        .unwrap();
                    child.join().unwrap_err().outcome()
                })
                .unwrap(),
        )
    };
    assert_eq!(with_limits(HOUR, SHORT).unwrap(), Outcome::TimedOut);
    assert!(with_limits(SHORT, HOUR).unwrap_err().is_timeout());
}

#[test]
fn a_stuck_task_is_replaced_stays_visible_and_is_counted_once() {
    capture_log();
    let pool = sized(1, 1, 9).grace(SHORT).build().unwrap();
    let gate = Gate::default();
    let stuck = pool
        .task()
        .name("wedged")
        .key("k")
        .timeout(SHORT)
        .submit(gate.task())
        .unwrap();
    let (same_key, other) = (
        pool.task().key("k").submit(|| ()).unwrap(),
        pool.submit(|| ()).unwrap(),
    );
    let error = result(stuck).unwrap_err();
    assert_eq!(
        error.to_string(),
        "the task timed out, ignored the interrupt and is still running"
    );
    assert_eq!(outcome(other), Outcome::Succeeded);
    await_log(&["abandoned", "wedged"]);
    assert!(pool.tasks()[0].abandoned && !same_key.is_finished());
    assert_eq!((pool.stats().threads, pool.stats().abandoned), (1, 1));
    gate.open();
    assert_eq!(outcome(same_key), Outcome::Succeeded);
    finish(&pool);
    assert_eq!(pool.stats().count(Outcome::TimedOut), 1);
}

#[test]
fn a_stuck_child_takes_the_parent_underneath_with_it() {
    let pool = sized(1, 1, 9).grace(SHORT).build().unwrap();
    let (gate, inner) = (Gate::default(), pool.clone());
    let child = gate.task();
    let parent = pool.submit(move || {
        inner
            .task()
            .timeout(SHORT)
            .submit(child)
            .unwrap()
            .join()
            .is_ok()
    });
    assert!(result(parent.unwrap()).unwrap_err().is_abandoned());
    assert_eq!((pool.stats().abandoned, pool.tasks().len()), (1, 2));
    gate.open();
    finish(&pool);
}

#[test]
fn past_the_cap_stuck_workers_are_not_replaced() {
    let pool = sized(1, 1, 9)
        .grace(SHORT)
        .max_abandoned(2)
        .build()
        .unwrap();
    let gate = Gate::default();
    for _ in 0..3 {
        assert!(
            result(pool.task().timeout(SHORT).submit(gate.task()).unwrap())
                .unwrap_err()
                .is_abandoned()
        );
    }
    let waiting = pool.submit(|| ()).unwrap();
    assert_eq!(
        (
            pool.stats().threads,
            pool.stats().abandoned,
            pool.stats().queue_depth
        ),
        (0, 3, 1)
    );
    gate.open();
    assert_eq!(outcome(waiting), Outcome::Succeeded);
    finish(&pool);
}

#[test]
fn a_slow_or_panicking_hook_delays_neither_other_hooks_nor_time_outs() {
    let pool = sized(1, 1, 9).run_timeout(SHORT).build().unwrap();
    let (slow, driver) = (Gate::default(), Gate::default());
    let (slow_hook, query) = (slow.task(), driver.clone());
    let task = pool.submit(move || {
        let canceller = query.clone();
        let _slow = interrupt::on_interrupt(slow_hook);
        let _panicking = interrupt::on_interrupt(|| panic!("hook"));
        let _cancel = interrupt::on_interrupt(move || canceller.open());
        query.pass();
    });
    assert_eq!(outcome(task.unwrap()), Outcome::TimedOut);
    assert_eq!(
        outcome(pool.submit(|| interrupt::sleep(HOUR)).unwrap()),
        Outcome::TimedOut
    );
    eventually(|| pool.stats().hook_panics == 1 && slow.arrived() == 1);
    slow.open();
}

#[test]
fn a_hook_belongs_to_its_guard_and_its_task() {
    let pool = sized(1, 1, 9).build().unwrap();
    let ran = Trail::new();
    let [leaked, dropped, late] = ["leaked", "dropped", "late"].map(|mark| ran.task(mark));
    pool.execute(|| std::mem::forget(interrupt::on_interrupt(leaked)))
        .unwrap();
    let task = pool
        .task()
        .timeout(HOUR)
        .submit(|| {
            drop(interrupt::on_interrupt(dropped));
            interrupt::checkpoint("asleep");
            interrupt::sleep(HOUR).unwrap_err();
            interrupt::on_interrupt(late).disarm();
        })
        .unwrap();
    eventually(|| pool.tasks().iter().any(|task| task.checkpoint.is_some()));
    task.cancel();
    assert_eq!(outcome(task), Outcome::Cancelled);
    assert_eq!(ran.marks(), ["late"]);
}

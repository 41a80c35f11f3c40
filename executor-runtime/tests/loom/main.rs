//! The pool's own source, compiled against loom's primitives and run in every interleaving with up
//! to `PREEMPTIONS` forced switches. A lost wake-up shows as a deadlock.

#[allow(dead_code, unused_imports, unreachable_pub)]
#[path = "../../src/interrupt/mod.rs"]
mod interrupt;
#[allow(dead_code, unused_imports, unreachable_pub)]
#[path = "../../src/pool/mod.rs"]
mod pool;
mod sync;

use pool::{Outcome, Pool, PoolBuilder, Rejection, Task};
use std::time::Duration;

/// `LOOM_MAX_PREEMPTIONS` overrides it, for a deeper search.
const PREEMPTIONS: usize = 2;

fn model(pool: impl Fn() -> PoolBuilder + Send + Sync + 'static, scenario: fn(&Pool)) {
    let mut checker = loom::model::Builder::new();
    checker.preemption_bound.get_or_insert(PREEMPTIONS);
    checker.max_branches = 10_000;
    checker.check(move || {
        let pool = pool().build().unwrap();
        // The first thread's stack is too small for a debug build.
        let main = loom::thread::Builder::new()
            .stack_size(1 << 16)
            .spawn(move || {
                scenario(&pool);
                pool.shutdown();
                assert!(pool.await_termination(Duration::MAX));
                let stats = pool.stats();
                assert_eq!(stats.submitted, stats.ended());
            });
        main.unwrap().join().unwrap();
    });
}

fn sized(threads: usize, capacity: usize) -> PoolBuilder {
    Pool::builder("model")
        .core_threads(threads)
        .max_threads(threads)
        .queue_capacity(capacity)
}

fn outcome<T: 'static>(task: Task<T>) -> Outcome {
    task.join()
        .map_or_else(|error| error.outcome(), |_| Outcome::Succeeded)
}

/// A task that ignores interrupts until the returned function is called.
fn gate() -> (impl FnOnce() + Send, impl FnOnce() + Send) {
    let (open, opened) = loom::sync::mpsc::channel();
    (
        move || opened.recv().unwrap(),
        move || open.send(()).unwrap(),
    )
}

#[test]
fn a_submission_wakes_a_worker_that_is_about_to_park() {
    model(
        || sized(1, 1),
        |pool| {
            for number in 0..2 {
                assert_eq!(pool.submit(move || number).unwrap().join().unwrap(), number);
            }
        },
    );
}

#[test]
fn no_task_waits_behind_a_blocked_one_while_a_worker_sleeps() {
    model(
        || sized(2, 2),
        |pool| {
            pool.prestart();
            let (wait, open) = gate();
            let blocked = pool.submit(wait).unwrap();
            pool.execute(open).unwrap();
            blocked.join().unwrap();
        },
    );
}

#[test]
fn a_worker_that_retires_strands_no_task() {
    model(
        || sized(1, 1).core_threads(0).keep_alive(Duration::ZERO),
        |pool| {
            pool.execute(|| ()).unwrap();
            pool.submit(|| ()).unwrap().join().unwrap();
        },
    );
}

#[test]
fn a_hand_off_has_room_once_the_result_is_seen() {
    model(
        || sized(1, 0),
        |pool| {
            pool.submit(|| ()).unwrap().join().unwrap();
            pool.execute(|| ()).unwrap();
        },
    );
}

#[test]
fn every_submitter_that_waits_for_room_is_woken() {
    model(
        || sized(1, 0).rejection(Rejection::Wait(Duration::MAX)),
        |pool| {
            pool.execute(|| ()).unwrap();
            let other = pool.clone();
            let rival = loom::thread::Builder::new()
                .stack_size(1 << 16)
                .spawn(move || other.execute(|| ()).unwrap());
            pool.execute(|| ()).unwrap();
            rival.unwrap().join().unwrap();
        },
    );
}

#[test]
fn raising_max_reaches_the_backlog() {
    model(
        || sized(1, 1),
        |pool| {
            let (wait, open) = gate();
            let blocked = pool.submit(wait).unwrap();
            pool.execute(open).unwrap();
            pool.tune(|settings| settings.max_threads = 2).unwrap();
            blocked.join().unwrap();
        },
    );
}

#[test]
fn lowering_max_strands_no_task() {
    model(
        || sized(2, 1),
        |pool| {
            pool.prestart();
            let task = pool.submit(|| ()).unwrap();
            pool.tune(|settings| settings.set_threads(None, Some(1)))
                .unwrap();
            task.join().unwrap();
        },
    );
}

#[test]
fn a_key_that_is_passed_on_finds_a_worker() {
    model(
        || sized(2, 2),
        |pool| {
            let [first, second] = [(); 2].map(|()| pool.task().key(1).submit(|| ()).unwrap());
            first.cancel();
            second.join().unwrap();
        },
    );
}

#[test]
fn ranked_tasks_that_arrive_while_a_worker_is_busy_keep_their_order() {
    model(
        || sized(1, 8),
        |pool| {
            pool.prestart();
            let order = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
            let tasks = [Some(1), Some(1), None, Some(2)].into_iter().enumerate();
            let tasks: Vec<_> = tasks
                .map(|(index, key)| {
                    let order = order.clone();
                    let task = key.into_iter().fold(pool.task(), |task, key| task.key(key));
                    task.submit(move || order.lock().unwrap().push(index))
                        .unwrap()
                })
                .collect();
            tasks
                .into_iter()
                .rev()
                .for_each(|task| task.join().unwrap());
            assert_eq!(*order.lock().unwrap(), [0, 1, 2, 3]);
        },
    );
}

#[test]
fn a_cancel_decides_the_outcome_or_nothing_and_spares_the_next_task() {
    model(
        || sized(1, 1),
        |pool| {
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
            assert_eq!(next.join().unwrap(), Ok(()));
        },
    );
}

#[test]
fn a_cancel_wakes_a_task_that_is_about_to_sleep() {
    model(
        || sized(1, 1),
        |pool| {
            let sleeper = pool.submit(|| interrupt::sleep(Duration::MAX)).unwrap();
            assert!(sleeper.cancel());
            assert_eq!(outcome(sleeper), Outcome::Cancelled);
        },
    );
}

#[test]
fn a_task_that_returns_as_it_is_abandoned_is_counted_once() {
    model(
        || {
            Pool::builder("watched")
                .max_threads(1)
                .grace(Duration::ZERO)
        },
        |pool| {
            let (task, next) = (pool.submit(|| ()).unwrap(), pool.submit(|| ()).unwrap());
            let expected = if task.cancel() {
                Outcome::Cancelled
            } else {
                Outcome::Succeeded
            };
            assert_eq!([task, next].map(outcome), [expected, Outcome::Succeeded]);
        },
    );
}

#[test]
fn a_submission_that_races_a_shutdown_is_run_handed_back_or_refused() {
    model(
        || sized(1, 1),
        |pool| {
            pool.prestart();
            let other = pool.clone();
            let stopper = loom::thread::Builder::new()
                .stack_size(1 << 16)
                .spawn(move || other.shutdown_now().len());
            let ending = pool.submit(|| ()).ok().map(Task::join);
            let never_started = matches!(ending, Some(Err(error)) if error.never_started());
            assert_eq!(stopper.unwrap().join().unwrap(), usize::from(never_started));
        },
    );
}

#[test]
fn a_submission_that_races_a_finish_is_run_or_refused() {
    model(
        || sized(1, 0),
        |pool| {
            pool.execute(|| ()).unwrap();
            let refused = pool.submit(|| ()).map(outcome).is_err();
            assert_eq!(pool.stats().count(Outcome::Rejected), u64::from(refused));
        },
    );
}

#[test]
fn a_key_that_is_passed_on_in_an_overlong_queue_causes_no_refusal() {
    model(
        || sized(2, 2),
        |pool| {
            pool.prestart();
            let (wait, open) = gate();
            pool.task().key(1).execute(wait).unwrap();
            pool.task().key(1).execute(|| ()).unwrap();
            pool.tune(|settings| settings.queue_capacity = 0).unwrap();
            open();
            // One of the two workers is free throughout.
            pool.execute(|| ()).unwrap();
        },
    );
}

#[test]
fn a_pool_ends_when_the_last_of_its_code_to_run_is_on_a_caller() {
    model(
        || sized(1, 0).rejection(Rejection::CallerRuns),
        |pool| {
            let (wait, open) = gate();
            pool.execute(wait).unwrap();
            let own = pool.clone();
            pool.execute(move || {
                open();
                own.shutdown();
            })
            .unwrap();
        },
    );
}

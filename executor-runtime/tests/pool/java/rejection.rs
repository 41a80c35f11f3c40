use crate::support::*;
use executor_runtime::pool::{Outcome, Refusal, Rejection};
use std::thread;

#[test]
fn j12_a_full_pool_and_a_stopped_one_are_told_apart_and_the_policy_changes_live() {
    let pool = sized(1, 1, 0).build().unwrap();
    let gate = occupy(&pool, 1);
    assert_eq!(pool.execute(|| ()).unwrap_err().reason(), Refusal::Full);
    pool.tune(|settings| settings.rejection = Rejection::CallerRuns)
        .unwrap();
    assert!(pool.submit(|| ()).unwrap().is_finished());
    pool.shutdown();
    assert_eq!(pool.execute(|| ()).unwrap_err().reason(), Refusal::ShutDown);
    gate.open();
    finish(&pool);
}

#[test]
fn j13_a_refused_task_never_runs_and_comes_back() {
    let pool = sized(1, 1, 0).build().unwrap();
    let (gate, ran) = (occupy(&pool, 1), Trail::new());
    let refused = pool.execute(ran.task(1)).unwrap_err();
    assert_eq!(
        refused.to_string(),
        "pool `test` refused the task: every thread is busy and the queue is full"
    );
    gate.open();
    finish(&pool);
    assert!(ran.marks().is_empty());
    refused.into_task()();
    assert_eq!(ran.marks(), [1]);
}

#[test]
fn j14_caller_runs_is_counted_and_is_not_silent_after_shutdown() {
    let hooked = Trail::new();
    let trail = hooked.clone();
    let builder = sized(1, 1, 0).rejection(Rejection::CallerRuns);
    let pool = builder
        .after_task(move |_, outcome| trail.push(outcome))
        .build()
        .unwrap();
    let gate = occupy(&pool, 1);
    let ran_on = result(pool.submit(|| thread::current().id()).unwrap()).unwrap();
    assert_eq!(ran_on, thread::current().id());
    assert_eq!(
        outcome(pool.submit(|| panic!("on the caller")).unwrap()),
        Outcome::Panicked
    );
    assert_eq!(hooked.marks(), [Outcome::Succeeded, Outcome::Panicked]);
    assert_eq!(pool.stats().caller_runs, 2);
    pool.shutdown();
    assert_eq!(pool.execute(|| ()).unwrap_err().reason(), Refusal::ShutDown);
    gate.open();
    finish(&pool);
}

#[test]
fn j15_a_discarded_task_leaves_no_handle_to_wait_on_and_is_counted() {
    let pool = sized(1, 1, 0).build().unwrap();
    let gate = occupy(&pool, 1);
    assert!(pool.submit(|| ()).ok().is_none());
    assert_eq!(pool.stats().count(Outcome::Rejected), 1);
    gate.open();
    finish(&pool);
}

#[test]
fn j16_an_evicted_tasks_handle_resolves() {
    let pool = sized(1, 1, 2)
        .rejection(Rejection::EvictOldest)
        .build()
        .unwrap();
    let gate = occupy(&pool, 1);
    let [oldest, second, third] = [1, 2, 3].map(|number| pool.submit(move || number).unwrap());
    assert_eq!(outcome(oldest), Outcome::Evicted);
    pool.shutdown();
    assert_eq!(pool.execute(|| ()).unwrap_err().reason(), Refusal::ShutDown);
    gate.open();
    assert_eq!([result(second).unwrap(), result(third).unwrap()], [2, 3]);
    finish(&pool);
}

#[test]
fn j17_eviction_takes_the_least_urgent_task_and_a_hand_off_refuses() {
    let pool = sized(1, 1, 2)
        .rejection(Rejection::EvictOldest)
        .build()
        .unwrap();
    let gate = occupy(&pool, 1);
    let submit = |priority| pool.task().priority(priority).submit(|| ());
    let [urgent, idle, middle] = [9, 1, 5].map(|priority| submit(priority).unwrap());
    assert_eq!(outcome(idle), Outcome::Evicted);
    assert_eq!(submit(4).unwrap_err().reason(), Refusal::Full);
    pool.tune(|settings| settings.queue_capacity = 0).unwrap();
    assert_eq!(submit(99).unwrap_err().reason(), Refusal::Full);
    gate.open();
    assert_eq!([outcome(urgent), outcome(middle)], [Outcome::Succeeded; 2]);
}

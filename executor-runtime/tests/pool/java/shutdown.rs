use crate::support::*;
use executor_runtime::interrupt::{self, Reason};
use executor_runtime::pool::{Outcome, Refusal};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

#[test]
fn j27_states_only_advance_and_repeats_are_harmless() {
    let pool = sized(1, 1, 9).build().unwrap();
    assert!(!pool.is_shutdown());
    for _ in 0..2 {
        assert!(pool.shutdown_now().is_empty());
        finish(&pool);
        pool.shutdown_timeout(Duration::ZERO).unwrap();
    }
    pool.tune(|settings| settings.max_threads = 5).unwrap();
    assert_eq!(pool.execute(|| ()).unwrap_err().reason(), Refusal::ShutDown);
}

#[test]
fn j28_a_graceful_shutdown_finishes_everything_children_included() {
    let pool = sized(1, 1, 9).build().unwrap();
    let (gate, inner) = (occupy(&pool, 1), pool.clone());
    let parent = pool
        .submit(move || inner.submit(interrupt::check).unwrap())
        .unwrap();
    pool.shutdown();
    assert_eq!(pool.execute(|| ()).unwrap_err().reason(), Refusal::ShutDown);
    gate.open();
    assert_eq!(result(result(parent).unwrap()).unwrap(), Ok(()));
    finish(&pool);
}

#[test]
fn j29_an_immediate_shutdown_interrupts_hands_back_and_resolves() {
    let pool = sized(1, 1, 9).build().unwrap();
    let (reasons, ran) = (Trail::new(), Trail::new());
    let trail = reasons.clone();
    let running = pool
        .submit(move || trail.push(interrupt::sleep(HOUR).unwrap_err().reason()))
        .unwrap();
    eventually(|| pool.tasks().len() == 1);
    let queued = [1, 2].map(|number| pool.task().key("k").submit(ran.task(number)).unwrap());
    let unstarted = pool.shutdown_now();
    assert_eq!(queued.map(outcome), [Outcome::Aborted; 2]);
    assert_eq!(outcome(running), Outcome::Aborted);
    assert_eq!(reasons.marks(), [Reason::Shutdown]);
    finish(&pool);
    assert!(ran.marks().is_empty());
    unstarted.into_iter().for_each(|task| task.run());
    assert_eq!(ran.marks(), [1, 2]);
}

#[test]
fn j30_a_submission_that_races_a_shutdown_has_one_fate() {
    for _ in 0..50 {
        let pool = sized(2, 2, 64).build().unwrap();
        let ran = Arc::new(AtomicU64::new(0));
        let submit_until_refused = || {
            let mut accepted = 0;
            loop {
                let ran = ran.clone();
                match pool.execute(move || _ = ran.fetch_add(1, Relaxed)) {
                    Ok(()) => accepted += 1,
                    Err(refused) if refused.reason() == Refusal::ShutDown => return accepted,
                    Err(_) => {}
                }
            }
        };
        let (accepted, handed_back) = std::thread::scope(|scope| {
            let submitter = scope.spawn(submit_until_refused);
            eventually(|| ran.load(Relaxed) > 0);
            let handed_back = pool.shutdown_now().len() as u64;
            (submitter.join().unwrap(), handed_back)
        });
        finish(&pool);
        assert_eq!(ran.load(Relaxed) + handed_back, accepted);
    }
}

#[test]
fn j31_waiting_starts_no_shutdown_and_a_deadline_names_what_is_left() {
    let pool = sized(1, 1, 9).grace(SHORT).build().unwrap();
    let gate = Gate::default();
    let stubborn = pool.task().name("stubborn").submit(gate.task()).unwrap();
    gate.await_arrivals(1);
    pool.execute(|| ()).unwrap();
    assert!(!pool.await_termination(SHORT) && !pool.is_shutdown());

    let left = pool.shutdown_timeout(SHORT).unwrap_err();
    assert_eq!((left.running.len(), left.unstarted), (1, 1));
    assert!(
        left.to_string()
            .contains(&format!("\"stubborn\" (from {}", file!())),
        "{left}"
    );
    assert!(result(stubborn).unwrap_err().is_abandoned());
    assert!(!pool.await_termination(SHORT));
    gate.open();
    finish(&pool);
}

#[test]
fn dropping_the_last_clone_finishes_accepted_tasks_and_ends_the_pool() {
    let ended = Trail::new();
    let trail = ended.clone();
    let pool = sized(1, 1, 9)
        .on_terminated(move || trail.push("terminated"))
        .build()
        .unwrap();
    let gate = occupy(&pool, 1);
    pool.execute(ended.task("queued")).unwrap();
    drop(pool);
    gate.open();
    eventually(|| ended.marks() == ["queued", "terminated"]);
}

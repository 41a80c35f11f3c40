use crate::support::*;
use executor_runtime::pool::Outcome;
use std::thread;

#[test]
fn j32_hooks_run_on_the_worker_and_a_panicking_one_costs_only_its_task() {
    let trail = Trail::new();
    let (before, after) = (trail.clone(), trail.clone());
    let here = || thread::current().name().unwrap().to_owned();
    let pool = sized(1, 1, 9)
        .thread_name("db")
        .before_task(move |task| {
            assert_ne!(task.name, Some("bad"));
            before.push(format!("before on {}", here()));
        })
        .after_task(move |_, outcome| after.push(format!("{outcome} on {}", here())))
        .build()
        .unwrap();
    let bad = pool
        .task()
        .name("bad")
        .submit(trail.task("bad".into()))
        .unwrap();
    assert_eq!(outcome(bad), Outcome::Panicked);
    result(pool.submit(trail.task("good".into())).unwrap()).unwrap();
    assert_eq!(
        trail.marks(),
        ["before on db-1", "good", "succeeded on db-1"]
    );
}

#[test]
fn j33_the_terminated_hook_runs_once_after_the_workers_and_before_the_waiters() {
    let trail = Trail::new();
    let hook = |mark| {
        let trail = trail.clone();
        move || trail.push(mark)
    };
    let builder = sized(2, 2, 9)
        .on_worker_start(hook("start"))
        .on_worker_end(hook("end"));
    let pool = builder.on_terminated(hook("terminated")).build().unwrap();
    occupy(&pool, 2).open();
    finish(&pool);
    finish(&pool);
    assert_eq!(
        trail.marks(),
        ["start", "start", "end", "end", "terminated"]
    );
}

#[test]
fn j34_a_panic_is_counted_as_one_and_costs_no_worker() {
    let pool = sized(1, 1, 9).build().unwrap();
    let worker = || result(pool.submit(|| thread::current().id()).unwrap()).unwrap();
    let before = worker();
    pool.execute(|| panic!("j34")).unwrap();
    assert_eq!(worker(), before);
    assert_eq!(pool.stats().count(Outcome::Panicked), 1);
}

#[test]
fn j35_a_failure_that_nobody_joins_is_still_seen() {
    capture_log();
    let seen = Trail::new();
    let trail = seen.clone();
    let pool = sized(1, 1, 9)
        .after_task(move |_, outcome| trail.push(outcome))
        .build()
        .unwrap();
    drop(pool.submit(|| panic!("j35 exploded")).unwrap());
    drop(
        pool.submit_fallible(|| Err::<(), _>("j35 declined"))
            .unwrap(),
    );
    pool.execute_fallible(|| Err("j35 unheard")).unwrap();
    let joined = pool.submit_fallible(|| Err::<(), _>(404)).unwrap();
    assert_eq!(result(joined).unwrap(), Err(404));
    assert_eq!(
        seen.marks(),
        [
            Outcome::Panicked,
            Outcome::Failed,
            Outcome::Failed,
            Outcome::Failed
        ]
    );
    assert_eq!(pool.stats().count(Outcome::Failed), 3);
    for text in [
        "panicked: j35 exploded",
        "failed: j35 declined",
        "failed: j35 unheard",
    ] {
        await_log(&["ERROR", text, file!()]);
    }
}

#[test]
fn j43_counts_are_exact_and_cover_failures_and_latency() {
    let pool = sized(0, 2, 1).keep_alive(SHORT).build().unwrap();
    let gate = occupy(&pool, 2);
    pool.execute(|| panic!("j43")).unwrap();
    pool.execute(|| ()).unwrap_err();
    let busy = pool.stats();
    assert_eq!(
        (busy.submitted, busy.active, busy.queue_depth, busy.ended()),
        (4, 2, 1, 1)
    );
    gate.open();
    eventually(|| pool.stats().threads == 0);
    let rest = pool.stats();
    let counts = [Outcome::Succeeded, Outcome::Panicked, Outcome::Rejected]
        .map(|outcome| rest.count(outcome));
    assert_eq!(counts, [2, 1, 1]);
    assert_eq!(
        (rest.largest, rest.queue_wait.count(), rest.run_time.count()),
        (2, 3, 3)
    );
}

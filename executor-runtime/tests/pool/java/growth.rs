use crate::support::*;
use executor_runtime::Pool;
use executor_runtime::pool::{Growth, Outcome, Refusal};

#[test]
fn j01_bad_settings_are_refused_and_a_new_pool_has_no_threads() {
    assert_eq!(sized(0, 0, 1).build().unwrap_err().field(), "max_threads");
    let error = sized(5, 2, 1).build().unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with("core_threads is 5, above max_threads (2)"),
        "{error}"
    );
    assert_eq!(Pool::builder("").build().unwrap_err().field(), "name");
    assert_eq!(
        sized(1, 1, 1)
            .thread_name("a\0b")
            .build()
            .unwrap_err()
            .field(),
        "thread_name"
    );
    assert_eq!(sized(0, 1, 1).build().unwrap().stats().threads, 0);

    let only_max = Pool::builder("small")
        .max_threads(1)
        .build()
        .unwrap()
        .settings();
    assert_eq!((only_max.core_threads, only_max.max_threads), (1, 1));
    let only_core = Pool::builder("large")
        .core_threads(500)
        .build()
        .unwrap()
        .settings();
    assert_eq!((only_core.core_threads, only_core.max_threads), (500, 500));
}

#[test]
fn j02_an_idle_worker_is_used_first_except_in_javas_order() {
    for (growth, threads) in [(Growth::ThreadsFirst, 1), (Growth::QueueFirst, 3)] {
        let pool = sized(3, 3, 9).growth(growth).build().unwrap();
        for _ in 0..5 {
            result(pool.submit(|| ()).unwrap()).unwrap();
        }
        assert_eq!(pool.stats().threads, threads);
    }
}

/// Which of six blocked tasks run, with core 2, max 4 and a queue of 2.
fn running_of_six(growth: Growth) -> Vec<u32> {
    let pool = sized(2, 4, 2).growth(growth).build().unwrap();
    let (gate, started) = (Gate::default(), Trail::new());
    for number in 1..=6 {
        let (start, wait) = (started.task(number), gate.task());
        pool.execute(move || (start(), wait()).0).unwrap();
    }
    assert_eq!(pool.execute(|| ()).unwrap_err().reason(), Refusal::Full);
    gate.await_arrivals(4);
    let mut running = started.marks();
    running.sort_unstable();
    assert_eq!(pool.stats().queue_depth, 2);
    gate.open();
    finish(&pool);
    running
}

#[test]
fn j03_threads_come_before_the_queue_by_default() {
    assert_eq!(running_of_six(Growth::ThreadsFirst), [1, 2, 3, 4]);
}

#[test]
fn j04_in_javas_order_the_task_that_causes_a_thread_runs_on_it() {
    assert_eq!(running_of_six(Growth::QueueFirst), [1, 2, 5, 6]);
}

#[test]
fn j05_a_pool_with_no_core_is_not_single_threaded() {
    occupy(&sized(0, 4, 1000).build().unwrap(), 4).open();
    let java = sized(0, 4, 1000)
        .growth(Growth::QueueFirst)
        .build()
        .unwrap();
    assert_eq!(result(java.submit(|| 1).unwrap()).unwrap(), 1);
}

#[test]
fn j06_a_task_is_not_accepted_with_nothing_to_run_it() {
    let pool = sized(1, 1, 9).stack_size(IMPOSSIBLE_STACK).build().unwrap();
    let refused = pool.submit(|| 7).unwrap_err();
    assert_eq!(refused.reason(), Refusal::NoThread);
    assert_eq!(pool.stats().spawn_failures, 1);
    pool.tune(|settings| settings.stack_size = None).unwrap();
    assert_eq!(
        result(pool.submit(refused.into_task()).unwrap()).unwrap(),
        7
    );
    finish(&pool);
}

#[test]
fn j07_the_queue_is_always_bounded_and_max_always_counts() {
    assert_eq!(
        sized(1, 1, usize::MAX).build().unwrap_err().field(),
        "queue_capacity"
    );
    occupy(&sized(1, 3, 1_000_000_000).build().unwrap(), 3).open();
}

#[test]
fn j08_a_hand_off_needs_a_free_or_new_thread() {
    let pool = sized(0, 2, 0).build().unwrap();
    let gate = Gate::default();
    for _ in 0..2 {
        pool.execute(gate.task()).unwrap();
        assert_eq!(pool.stats().queue_depth, 0);
    }
    assert_eq!(pool.execute(|| ()).unwrap_err().reason(), Refusal::Full);
    gate.open();
    finish(&pool);
}

#[test]
fn j09_a_hand_off_has_room_as_soon_as_the_last_result_is_seen() {
    let pool = sized(1, 1, 0).build().unwrap();
    for number in 0..5_000 {
        assert_eq!(
            result(pool.submit(move || number).unwrap()).unwrap(),
            number
        );
    }
    assert_eq!(pool.stats().count(Outcome::Rejected), 0);
}

#[test]
fn j10_the_priority_queue_is_bounded_stable_and_resizable() {
    let pool = sized(1, 1, 3).build().unwrap();
    let (gate, order) = (occupy(&pool, 1), Trail::new());
    let submit = |priority, mark| {
        pool.task()
            .priority(priority)
            .submit(order.task(mark))
            .is_ok()
    };
    assert!(submit(1, "b1") && submit(-1, "last") && submit(1, "b2"));
    assert!(!submit(9, "refused"));
    pool.tune(|settings| settings.queue_capacity = 6).unwrap();
    assert!(submit(0, "plain") && submit(2, "first") && submit(1, "b3"));
    gate.open();
    finish(&pool);
    assert_eq!(order.marks(), ["first", "b1", "b2", "b3", "plain", "last"]);
}

#[test]
fn j11_a_worker_that_waits_for_its_child_runs_it() {
    fn sum_to(pool: Pool, n: u64) -> u64 {
        let inner = pool.clone();
        if n == 0 {
            0
        } else {
            n + pool
                .submit(move || sum_to(inner, n - 1))
                .unwrap()
                .join()
                .unwrap()
        }
    }
    let pool = sized(1, 1, 9).build().unwrap();
    let inner = pool.clone();
    assert_eq!(
        result(pool.submit(move || sum_to(inner, 20)).unwrap()).unwrap(),
        210
    );
    finish(&pool);
    assert_eq!(pool.stats().count(Outcome::Succeeded), 21);
}

#[test]
fn j11_also_when_it_waits_for_the_first_success() {
    let pool = sized(1, 1, 9).build().unwrap();
    let inner = pool.clone();
    let parent = pool.submit(move || {
        let children =
            [Err("no"), Ok(2), Ok(3)].map(|answer| inner.submit_fallible(move || answer).unwrap());
        executor_runtime::pool::first_success(children).unwrap()
    });
    assert_eq!(result(parent.unwrap()).unwrap(), Ok(2));
}

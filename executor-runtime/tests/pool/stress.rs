//! Everything at once, from several threads.

use crate::support::*;
use executor_runtime::Pool;
use executor_runtime::pool::{Growth, Rejection};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

const SUBMITTERS: u64 = 4;
const EACH: u64 = 20_000;

/// Cycles through sizes, orders and `policies` until told to stop.
fn keep_tuning(pool: &Pool, policies: &[Rejection], stop: &AtomicBool) {
    for step in (0..).take_while(|_| !stop.load(Relaxed)) {
        let change = pool.tune(|settings| {
            settings.max_threads = 1 + step % 7;
            settings.core_threads = (step % 3).min(settings.max_threads);
            settings.queue_capacity = [0, 1, 8, 500, 50][step % 5];
            settings.growth = [Growth::ThreadsFirst, Growth::QueueFirst][step % 2];
            settings.rejection = policies[step / 5 % policies.len()];
            settings.keep_alive = Duration::from_micros(step as u64 % 11 * 50);
        });
        change.unwrap();
        thread::sleep(Duration::from_micros(300));
    }
}

fn while_tuning(pool: &Pool, policies: &[Rejection], submit: impl Fn(u64, u64) + Sync) {
    let stop = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| keep_tuning(pool, policies, &stop));
        let _stop_tuning = OnDrop(|| stop.store(true, Relaxed));
        let submit = &submit;
        let submitters =
            (0..SUBMITTERS).map(|who| scope.spawn(move || (0..EACH).for_each(|n| submit(who, n))));
        submitters
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|thread| thread.join().unwrap());
    });
    finish(pool);
    assert_eq!(pool.stats().submitted, SUBMITTERS * EACH);
}

#[test]
fn every_task_runs_at_most_once_and_is_dropped_once() {
    let pool = sized(2, 4, 8).build().unwrap();
    let (ran, dropped) = (Arc::new(AtomicU64::new(0)), Arc::new(AtomicU64::new(0)));
    let policies = [
        Rejection::Refuse,
        Rejection::CallerRuns,
        Rejection::EvictOldest,
        Rejection::Wait(SHORT),
    ];
    while_tuning(&pool, &policies, |_, number| {
        let (ran, dropped) = (ran.clone(), dropped.clone());
        let captured = OnDrop(move || _ = dropped.fetch_add(1, Relaxed));
        let body = move || (ran.fetch_add(1, Relaxed), drop(captured)).1;
        let task = match number % 8 {
            0 => pool.task().priority(number as i32 % 3 - 1),
            1 => pool.task().key(number % 5),
            2 => pool.task().timeout(Duration::from_micros(1)),
            _ => pool.task(),
        };
        if number % 3 == 0 {
            drop(task.execute(body));
        } else if let Ok(handle) = task.submit(body) {
            match number % 7 {
                0 => _ = handle.cancel(),
                1 => drop(result(handle)),
                _ => {}
            }
        }
    });
    assert_eq!(dropped.load(Relaxed), SUBMITTERS * EACH);
    assert_eq!(ran.load(Relaxed), pool.stats().run_time.count());
}

#[test]
fn keys_stay_in_order_and_a_patient_submitter_loses_nothing() {
    let pool = sized(2, 4, 8)
        .rejection(Rejection::Wait(PATIENCE))
        .build()
        .unwrap();
    let next: Arc<[AtomicU64; SUBMITTERS as usize]> = Arc::default();
    while_tuning(&pool, &[Rejection::Wait(PATIENCE)], |who, number| {
        let next = next.clone();
        let in_turn =
            move || _ = next[who as usize].compare_exchange(number, number + 1, Relaxed, Relaxed);
        pool.task().key(who).execute(in_turn).unwrap();
    });
    assert!(next.iter().all(|next| next.load(Relaxed) == EACH));
}

#[test]
fn a_stream_of_tiny_tasks_that_turns_into_blocking_ones_gets_every_worker() {
    let pool = sized(4, 4, 256)
        .rejection(Rejection::Wait(PATIENCE))
        .build()
        .unwrap();
    for _ in 0..20 {
        (0..5_000).for_each(|_| pool.execute(|| ()).unwrap());
        occupy(&pool, 4).open();
    }
    finish(&pool);
}

#[test]
fn a_reused_ticket_carries_nothing_over() {
    let pools = [(); 2].map(|()| sized(2, 2, 1_000).build().unwrap());
    for round in 0..40_usize {
        let pool = &pools[round / 3 % 2];
        let quick = pool.task().timeout(SHORT).submit(|| 1_u8).unwrap();
        let _in_time_or_not = result(quick);
        let outlasting = pool
            .submit(|| executor_runtime::interrupt::sleep(SHORT * 2))
            .unwrap();
        let texts: Vec<_> = (0..500)
            .map(|n| pool.submit(move || (round + n).to_string()).unwrap())
            .collect();
        assert!(
            texts
                .into_iter()
                .zip(round..)
                .all(|(task, n)| result(task).unwrap() == n.to_string())
        );
        assert_eq!(result(outlasting).unwrap(), Ok(()));
    }
}

//! The timer on tokio's paused clock, under a wall clock that the test can also set.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use executor_runtime::config::Misfire;
use jiff::{Timestamp, tz::TimeZone};
use proptest::prelude::*;
use tokio::time::{Instant, timeout_at};

use super::recurrence::Recurrence;
use super::{Clock, Timer};

/// A midnight in UTC. Times in these tests are seconds from it.
const MIDNIGHT: i64 = 1_800_057_600;
const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
const YEAR: i64 = 365 * DAY;
const NOTHING: [i64; 0] = [];

fn every(seconds: u64) -> Recurrence {
    Recurrence::Every(Duration::from_secs(seconds))
}

fn cron(text: &str) -> Recurrence {
    Recurrence::Cron(text.parse().unwrap(), TimeZone::UTC)
}

struct Bench {
    timer: Timer,
    clock: Clock,
    offset: Arc<AtomicI64>,
    readings: Arc<AtomicUsize>,
    next: Option<i64>,
}

impl Bench {
    /// Starts half a second after `start`, so that no run ends just as a job is due.
    fn new(start: i64, recurrence: Recurrence, misfire: Misfire) -> Self {
        let (offset, readings) = (
            Arc::new(AtomicI64::new(start)),
            Arc::new(AtomicUsize::new(0)),
        );
        let (set, count, began) = (Arc::clone(&offset), Arc::clone(&readings), Instant::now());
        let clock: Clock = Arc::new(move || {
            count.fetch_add(1, Relaxed);
            Timestamp::new(MIDNIGHT + set.load(Relaxed), 500_000_000).unwrap() + began.elapsed()
        });
        let mut timer = Timer::new(Arc::clone(&clock));
        timer.add("job", recurrence, misfire);
        Self {
            timer,
            clock,
            offset,
            readings,
            next: None,
        }
    }

    fn jump(&self, seconds: i64) {
        self.offset.fetch_add(seconds, Relaxed);
    }

    /// Lets `seconds` elapse, and gives the scheduled times that fired.
    async fn run(&mut self, seconds: u64) -> Vec<i64> {
        let relative = |time: Timestamp| time.as_second() - MIDNIGHT;
        let end = Instant::now() + Duration::from_secs(seconds);
        let mut fired = Vec::new();
        while let Ok(due) = timeout_at(end, self.timer.next()).await {
            assert!(
                due.fire.is_none_or(|time| time <= (self.clock)()),
                "fired early"
            );
            fired.extend(due.fire.map(relative));
            self.next = due.next.map(relative);
        }
        fired
    }
}

#[tokio::test(start_paused = true)]
async fn intervals_count_from_the_epoch_and_not_from_the_start() {
    let mut bench = Bench::new(47, every(30), Misfire::FireOnce);
    assert_eq!(bench.run(1).await, NOTHING);
    assert_eq!(bench.next, Some(60));
    assert_eq!(bench.run(90).await, [60, 90, 120]);
}

#[tokio::test(start_paused = true)]
async fn a_schedule_that_runs_out_has_no_next_fire() {
    let mut bench = Bench::new(0, cron("5,7 0 0 16 1 ? 2027"), Misfire::FireOnce);
    assert_eq!(bench.run(60).await, [5, 7]);
    assert_eq!(bench.next, None);
}

#[tokio::test(start_paused = true)]
async fn a_forward_jump_is_noticed_during_a_long_wait() {
    let mut bench = Bench::new(0, cron("0 0 2 * * ?"), Misfire::FireOnce);
    bench.run(1).await;
    let (offset, began) = (Arc::clone(&bench.offset), Instant::now());
    tokio::spawn(async move {
        tokio::time::sleep(Duration::from_millis(100)).await;
        offset.fetch_add(3 * HOUR, Relaxed);
    });
    assert!(bench.timer.next().await.fire.is_some());
    assert!(began.elapsed() <= Duration::from_millis(1100));
}

#[tokio::test(start_paused = true)]
async fn missed_times_fire_once_as_the_latest_or_are_skipped() {
    let made_up = [9 * DAY + 2 * HOUR];
    for (misfire, expected) in [(Misfire::FireOnce, &made_up[..]), (Misfire::Skip, &[])] {
        let mut bench = Bench::new(0, cron("0 0 2 * * ?"), misfire);
        bench.jump(10 * DAY);
        assert_eq!(bench.run(5).await, expected);
        assert_eq!(bench.next, Some(10 * DAY + 2 * HOUR));
    }
}

#[tokio::test(start_paused = true)]
async fn a_stopped_process_does_not_fire_a_burst() {
    let mut bench = Bench::new(0, cron("* * * * * ?"), Misfire::FireOnce);
    assert_eq!(bench.run(2).await, [1, 2]);
    tokio::time::advance(Duration::from_secs(600)).await;
    assert_eq!(bench.run(2).await, [602, 603, 604]);
}

#[tokio::test(start_paused = true)]
async fn a_little_lateness_loses_nothing_even_under_skip() {
    let mut bench = Bench::new(55, every(60), Misfire::Skip);
    bench.jump(8);
    assert_eq!(bench.run(1).await, [60]);

    let mut bench = Bench::new(
        0,
        Recurrence::Every(Duration::from_millis(300)),
        Misfire::Skip,
    );
    bench.jump(1);
    assert_eq!(bench.run(1).await.len(), 7);
}

#[tokio::test(start_paused = true)]
async fn a_backward_jump_repeats_no_time() {
    let mut bench = Bench::new(0, every(10), Misfire::FireOnce);
    assert_eq!(bench.run(35).await, [10, 20, 30]);
    bench.jump(-30);
    assert_eq!(bench.run(50).await, [40, 50]);
}

#[tokio::test(start_paused = true)]
async fn jobs_go_on_once_a_clock_that_was_far_ahead_is_corrected() {
    let mut bench = Bench::new(0, every(10), Misfire::FireOnce);
    assert_eq!(bench.run(15).await, [10]);
    bench.jump(YEAR);
    assert_eq!(bench.run(10).await, [YEAR + 10, YEAR + 20]);
    bench.jump(-YEAR);
    assert_eq!(bench.run(20).await, [30, 40]);

    bench.jump(YEAR - 50);
    assert_eq!(bench.run(40).await, [YEAR - 10, YEAR, YEAR + 30]);
}

#[tokio::test(start_paused = true)]
async fn a_start_under_a_clock_that_is_far_ahead_recovers_too() {
    let mut bench = Bench::new(50 * YEAR, cron("0/10 * * * * ? 2027"), Misfire::FireOnce);
    assert_eq!(bench.run(5).await, NOTHING);
    bench.jump(-50 * YEAR);
    assert_eq!(bench.run(20).await, [10, 20]);
}

#[tokio::test(start_paused = true)]
async fn a_clock_that_returns_from_the_past_makes_nothing_up() {
    let mut bench = Bench::new(12 * HOUR, cron("0 0 2 * * ?"), Misfire::FireOnce);
    bench.jump(-YEAR);
    assert_eq!(bench.run(5).await, NOTHING);
    bench.jump(YEAR);
    assert_eq!(bench.run(5).await, NOTHING);
    assert_eq!(bench.next, Some(DAY + 2 * HOUR));
}

#[tokio::test(start_paused = true)]
async fn many_jobs_each_fire_once_and_share_the_wake_ups() {
    let mut bench = Bench::new(0, every(1), Misfire::Skip);
    let (busy, idle) = (cron("* * * * * ?"), cron("0 0 2 * * ?"));
    for index in 1..100_000 {
        let recurrence = if index < 10_000 { &busy } else { &idle };
        bench
            .timer
            .add(&index.to_string(), recurrence.clone(), Misfire::Skip);
    }
    let end = Instant::now() + Duration::from_secs(3);
    let mut fired = HashSet::new();
    while let Ok(due) = timeout_at(end, bench.timer.next()).await {
        assert!(due.fire.is_none_or(|time| fired.insert((due.job, time))));
    }
    assert_eq!(fired.len(), 3 * 10_000);
    assert!(bench.readings.load(Relaxed) < 20);
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn fires_under(moves: Vec<(i64, u64)>, misfire: Misfire) -> (Vec<i64>, Vec<i64>) {
    let mut bench = Bench::new(0, every(3), misfire);
    let mut fired = Vec::new();
    for (jump, seconds) in moves {
        bench.jump(jump);
        fired.extend(bench.run(seconds).await);
    }
    bench.jump(YEAR);
    bench.run(1).await;
    (fired, bench.run(30).await)
}

proptest! {
    #[test]
    fn however_the_clock_moves_no_time_fires_twice(
        moves in prop::collection::vec((prop_oneof![-40..40i64, -900..900i64], 1..20u64), 0..80),
        misfire in prop_oneof![Just(Misfire::FireOnce), Just(Misfire::Skip)],
    ) {
        let (fired, afterwards) = fires_under(moves, misfire);
        prop_assert!(fired.iter().all(|time| time % 3 == 0));
        prop_assert_eq!(fired.iter().collect::<BTreeSet<_>>().len(), fired.len());
        prop_assert_eq!(afterwards.len(), 10);
    }
}

//! The timer on tokio's paused clock, under a wall clock that the test can also set.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use executor_runtime::Job;
use executor_runtime::config::Misfire;
use jiff::Timestamp;
use proptest::prelude::*;
use tokio::time::{Instant, timeout_at};

use crate::schedule::{Clock, Place, Plan, Planner, Timer};

/// A midnight in UTC. Times in these tests are seconds from it.
const MIDNIGHT: i64 = 1_800_057_600;
const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
const YEAR: i64 = 365 * DAY;
const NOTHING: [i64; 0] = [];

fn job() -> Job {
    Job::new("job", || ()).zone("UTC")
}

fn every(seconds: u64) -> Job {
    job().every(Duration::from_secs(seconds))
}

fn cron(text: &str) -> Job {
    job().cron(text)
}

fn plan(job: Job) -> Plan {
    Planner::default().plan(job.settings()).unwrap().unwrap()
}

fn relative(time: Timestamp) -> i64 {
    time.as_second() - MIDNIGHT
}

struct Bench {
    timer: Timer,
    clock: Clock,
    offset: Arc<AtomicI64>,
    readings: Arc<AtomicUsize>,
    next: Option<i64>,
    missed: Vec<(i64, i64)>,
    /// The job's place, as a backend would have stored it.
    stored: String,
    /// The last fire's time, and when it fired.
    last: Option<(Timestamp, Timestamp)>,
}

impl Bench {
    /// Starts half a second after `start`, so that no run ends just as a job is due.
    fn new(start: i64, job: Job, misfire: Misfire) -> Self {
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
        timer.add("job", plan(job.misfire(misfire)), None);
        Self {
            timer,
            clock,
            offset,
            readings,
            next: None,
            missed: Vec::new(),
            stored: String::new(),
            last: None,
        }
    }

    /// Starts a new timer `down` seconds later, from nothing but what was stored.
    fn restart(&mut self, down: i64, job: Job) {
        self.jump(down);
        self.timer = Timer::new(Arc::clone(&self.clock));
        let place: Place = serde_json::from_str(&self.stored).unwrap();
        self.timer.add("job", plan(job), Some(place));
    }

    fn jump(&self, seconds: i64) {
        self.offset.fetch_add(seconds, Relaxed);
    }

    /// Lets `seconds` elapse, and gives the scheduled times that fired.
    async fn run(&mut self, seconds: u64) -> Vec<i64> {
        let end = Instant::now() + Duration::from_secs(seconds);
        let mut fired = Vec::new();
        while let Ok(due) = timeout_at(end, self.timer.next()).await {
            assert!(
                due.fire.is_none_or(|time| time <= (self.clock)()),
                "fired early"
            );
            fired.extend(due.fire.map(relative));
            self.next = due.next.map(relative);
            let missed = due.missed.map(|(a, b)| (relative(a), relative(b)));
            self.missed.extend(missed);
            self.last = due.fire.map(|time| (time, (self.clock)())).or(self.last);
            if let Some(place) = due.place {
                self.stored = serde_json::to_string(&place).unwrap();
            }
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

    let mut bench = Bench::new(0, job().every(Duration::from_millis(300)), Misfire::Skip);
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
    let (busy, idle) = (plan(cron("* * * * * ?")), plan(cron("0 0 2 * * ?")));
    for index in 1..100_000 {
        let plan = if index < 10_000 { &busy } else { &idle };
        bench.timer.add(&index.to_string(), plan.clone(), None);
    }
    bench.readings.store(0, Relaxed);
    let end = Instant::now() + Duration::from_secs(3);
    let mut fired = HashSet::new();
    while let Ok(due) = timeout_at(end, bench.timer.next()).await {
        assert!(due.fire.is_none_or(|time| fired.insert((due.job, time))));
    }
    assert_eq!(fired.len(), 3 * 10_000);
    assert!(bench.readings.load(Relaxed) < 20);
}

#[tokio::test(start_paused = true)]
async fn a_restart_makes_up_or_reports_what_fell_into_it() {
    let nightly = || cron("0 0 2 * * ?");
    let mut bench = Bench::new(0, nightly(), Misfire::FireOnce);
    assert_eq!(bench.run(1).await, NOTHING);
    bench.restart(3 * DAY, nightly());
    assert_eq!(bench.run(1).await, [2 * DAY + 2 * HOUR]);
    bench.restart(HOUR, nightly());
    assert_eq!(bench.run(1).await, NOTHING);
    assert_eq!(bench.missed, []);

    for down in [2 * DAY, 1] {
        bench.restart(down, nightly().misfire(Misfire::Skip));
        assert_eq!(bench.run(1).await, NOTHING);
        assert_eq!(bench.missed, [(3 * DAY + 2 * HOUR, 4 * DAY + 2 * HOUR)]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_changed_schedule_has_missed_nothing() {
    let nightly = || cron("0 0 2 * * ?");
    for (job, fires) in [
        (cron("0 0 3 * * ?"), 0),
        (nightly().zone("Europe/Paris"), 0),
        (nightly().exclude(["12-25"]), 0),
        (cron(" 0  0 2 * * ?").shards(3), 1),
    ] {
        let mut bench = Bench::new(0, nightly(), Misfire::FireOnce);
        bench.run(1).await;
        bench.restart(DAY, job);
        assert_eq!(bench.run(1).await.len(), fires);
    }
}

#[tokio::test(start_paused = true)]
async fn a_restart_under_an_earlier_clock_repeats_no_time() {
    let mut bench = Bench::new(0, every(10), Misfire::FireOnce);
    assert_eq!(bench.run(35).await, [10, 20, 30]);
    bench.restart(-30, every(10));
    assert_eq!(bench.run(40).await, [40]);
}

#[tokio::test(start_paused = true)]
async fn a_single_time_fires_once_even_if_it_passes_during_a_restart() {
    let once = || job().at("2027-01-16 00:10");
    let mut bench = Bench::new(0, once(), Misfire::FireOnce);
    assert_eq!(bench.run(1).await, NOTHING);
    bench.restart(HOUR, once());
    assert_eq!(bench.run(1).await, [600]);
    bench.restart(HOUR, once());
    assert_eq!((bench.run(1).await, bench.next), (vec![], None));

    let mut seen_too_late = Bench::new(HOUR, once(), Misfire::FireOnce);
    assert_eq!(seen_too_late.run(1).await, NOTHING);
}

#[test]
fn bounds_include_both_ends_and_leave_out_excluded_days() {
    let times = |job| {
        let plan = plan(job);
        let first = plan.next_after(Timestamp::UNIX_EPOCH);
        let times = std::iter::successors(first, |&time| plan.next_after(time));
        times.map(|time| relative(time) / HOUR).collect::<Vec<_>>()
    };
    // Midnight is on Saturday the 16th.
    let bounded = |job: Job| {
        job.start("2027-01-15")
            .end("2027-01-19")
            .exclude(["SAT..SUN"])
    };
    assert_eq!(times(bounded(cron("@daily"))), [-24, 48, 72]);
    assert_eq!(times(bounded(every(43_200))), [-24, -12, 48, 60, 72, 84]);
    let in_tokyo = bounded(cron("@daily")).zone("Asia/Tokyo");
    assert_eq!(times(in_tokyo), [-33, 39, 63]);
    assert_eq!(times(every(1).exclude(["MON..SUN"])), NOTHING);
}

#[tokio::test(start_paused = true)]
async fn an_excluded_time_is_not_made_up() {
    let workdays = || cron("0 0 2 * * ?").exclude(["SAT", "SUN"]);
    let mut bench = Bench::new(-3 * DAY, workdays(), Misfire::FireOnce);
    bench.run(1).await;
    bench.restart(5 * DAY, workdays());
    assert_eq!(bench.run(1).await, [-DAY + 2 * HOUR]);
}

#[tokio::test(start_paused = true)]
async fn jitter_delays_a_fire_within_its_period_and_loses_none() {
    for (jitter, most) in [(20, 20), (3600, 60)] {
        let job = || {
            every(60)
                .jitter(Duration::from_secs(jitter))
                .misfire(Misfire::Skip)
        };
        let mut bench = Bench::new(0, job(), Misfire::Skip);
        let (mut fired, mut delays) = (Vec::new(), BTreeSet::new());
        for _ in 0..21 * 6 {
            fired.extend(bench.run(10).await);
            delays.extend(
                bench
                    .last
                    .map(|(time, at)| time.duration_until(at).as_secs()),
            );
            bench.restart(0, job());
        }
        assert_eq!(fired[..20], (1..=20).map(|n| n * 60).collect::<Vec<_>>());
        assert!(
            delays.len() > 3 && delays.last() <= Some(&most),
            "{delays:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_fixed_delay_counts_from_the_end_of_the_fire_before() {
    let delayed = || job().delay(Duration::from_secs(30));
    let mut bench = Bench::new(0, delayed(), Misfire::Skip);
    assert_eq!(bench.run(100).await, [0]);
    bench.restart(0, delayed());
    assert_eq!(bench.run(100).await, NOTHING);

    let ((fire, _), now) = (bench.last.unwrap(), (bench.clock)());
    assert_eq!(bench.timer.fire_ended("job", now, now), None);
    let place = bench.timer.fire_ended("job", fire, now).unwrap();
    bench.stored = serde_json::to_string(&place).unwrap();
    assert_eq!(bench.run(10).await, NOTHING);
    bench.restart(5, delayed());
    assert_eq!(bench.run(100).await, [230]);
}

#[tokio::test(start_paused = true)]
async fn a_job_can_be_replaced_and_removed() {
    let mut bench = Bench::new(0, every(10), Misfire::FireOnce);
    assert_eq!(bench.run(15).await, [10]);
    let place = bench.timer.remove("job");
    bench.timer.add("job", plan(every(4)), place);
    assert_eq!(bench.run(15).await, [16, 20, 24, 28]);
    assert!(bench.timer.remove("job").is_some());
    assert_eq!(bench.run(60).await, NOTHING);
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

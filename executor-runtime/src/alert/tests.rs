//! Lifecycles and pool rules, on made-up readings and a clock that the test moves.

use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use super::AlertState::{Firing, Resolved};
use super::book::{ALERTS_PER_KIND, HISTORY, Now};
use super::check::Evidence;
use super::pool_rules::PoolRules;
use super::*;
use crate::pool::{Outcome, TaskInfo, TaskNote, Vitals};

const SECOND: Duration = Duration::from_secs(1);
const HOUR: u64 = 3600;

struct Simulated(Arc<Mutex<Vitals>>, PoolRules);

impl Source for Simulated {
    fn evaluate(&mut self, pass: &mut Pass<'_>) -> bool {
        let pool = self.0.lock().clone();
        self.1.evaluate(&pool, &pool, pass);
        true
    }
}

impl Evidence for Vitals {
    fn running(&self) -> Vec<TaskInfo> {
        Vec::new()
    }

    fn sizing(&self) -> Sizing {
        Sizing::of(self, None, 2.0)
    }
}

struct Rig {
    alerts: Alerts,
    pool: Arc<Mutex<Vitals>>,
    now: Now,
}

impl Rig {
    fn new() -> Self {
        let alerts = Alerts::unstarted();
        let pool = Arc::<Mutex<Vitals>>::default();
        alerts.add_source(Simulated(
            Arc::clone(&pool),
            PoolRules::new("db", &Vitals::default()),
        ));
        Self {
            alerts,
            pool,
            now: Now::read(),
        }
    }

    fn pool(&self) -> MutexGuard<'_, Vitals> {
        self.pool.lock()
    }

    /// Makes a pass every `step`, after `change` has had its way with the pool.
    fn steps(&mut self, count: u64, step: Duration, mut change: impl FnMut(u64, &mut Vitals)) {
        for at in 0..count {
            change(at, &mut self.pool());
            self.now = Now {
                steady: self.now.steady + step,
                wall: self.now.wall + step,
            };
            self.alerts.0.evaluate(self.now);
        }
    }

    /// Lets seconds pass, in each of which a task ends.
    fn run(&mut self, seconds: u64, mut change: impl FnMut(u64, &mut Vitals)) {
        self.steps(seconds, SECOND, |at, pool| {
            pool.ran += 1;
            change(at, pool);
        });
    }

    fn wait(&mut self, seconds: u64) {
        self.run(seconds, |_, _| {});
    }

    fn raise(&self, condition: Condition) {
        self.alerts.0.book.lock().raise(condition, self.now);
    }

    fn clear(&self, kind: Kind) {
        self.alerts.0.book.lock().clear(&Key::new(kind), self.now);
    }

    fn sent(&self) -> Vec<Alert> {
        self.alerts
            .history()
            .into_iter()
            .rev()
            .filter(|alert| !alert.silenced)
            .collect()
    }

    fn told(&self) -> Vec<(Kind, AlertState)> {
        self.sent()
            .iter()
            .map(|alert| (alert.kind, alert.state))
            .collect()
    }
}

fn waiting(seconds: f64) -> Option<TaskNote> {
    let age = Some(Duration::from_secs_f64(seconds));
    Some(TaskNote {
        id: None,
        name: None,
        run: None,
        origin: Location::caller(),
        age,
        message: None,
    })
}

fn queue(pool: &mut Vitals, depth: usize, seconds: f64) {
    pool.depth = depth;
    pool.oldest = waiting(seconds).filter(|_| depth > 0);
    pool.oldest_outsider.clone_from(&pool.oldest);
}

#[test]
fn a_value_that_hovers_at_the_threshold_makes_one_alert_with_the_numbers_that_fired_it() {
    let mut rig = Rig::new();
    rig.run(60, |_, pool| queue(pool, 5, 29.9));
    assert_eq!(rig.told(), []);
    rig.run(1_800, |at, pool| {
        queue(
            pool,
            7 + at as usize,
            if at % 40 == 0 { 31.0 } else { 24.0 },
        )
    });
    assert_eq!(rig.told(), [(Kind::Backlog, Firing)]);
    let numbers = &rig.alerts.firing()[0].numbers;
    assert_eq!(
        (numbers["oldest_queued_seconds"], numbers["queue_depth"]),
        (31.0, 7.0)
    );

    rig.run(10, |_, pool| queue(pool, 0, 0.0));
    assert_eq!(rig.sent().len(), 1);
    rig.wait(HOUR);
    assert_eq!(
        rig.told(),
        [(Kind::Backlog, Firing), (Kind::Backlog, Resolved)]
    );
    assert_eq!(rig.sent()[0].fingerprint, rig.sent()[1].fingerprint);
}

#[test]
fn trouble_that_comes_and_goes_settles_into_one_alert() {
    let mut rig = Rig::new();
    rig.run(HOUR / 2, |at, pool| {
        pool.troubles
            .add(Outcome::Rejected, u64::from(at % 30 == 0))
    });
    assert_eq!(
        rig.told(),
        [Firing, Resolved, Firing].map(|state| (Kind::Rejection, state))
    );

    // After a long calm it is quick to resolve again.
    rig.wait(HOUR);
    rig.pool().troubles.add(Outcome::Rejected, 1);
    rig.wait(15);
    assert_eq!((rig.sent().len(), rig.alerts.firing().len()), (6, 0));
}

#[test]
fn a_million_rejections_make_one_alert_with_a_count() {
    let mut rig = Rig::new();
    rig.run(1_000, |_, pool| pool.troubles.add(Outcome::Rejected, 1_000));
    assert_eq!(rig.alerts.firing()[0].count, 1_000_000);
    rig.wait(15);
    assert_eq!(
        rig.told(),
        [(Kind::Rejection, Firing), (Kind::Rejection, Resolved)]
    );
    assert!(rig.sent()[1].summary.contains("rejected 1000000 tasks"));
}

#[test]
fn a_count_must_be_reached_within_the_window() {
    let mut rig = Rig::new();
    rig.alerts.tune(|rules| rules.defaults.timeouts = Some(3));
    rig.run(600, |at, pool| {
        pool.troubles
            .add(Outcome::QueueTimedOut, u64::from(at % 40 == 0))
    });
    rig.wait(100);
    assert_eq!(rig.told(), []);
    rig.run(41, |at, pool| {
        pool.troubles
            .add(Outcome::QueueTimedOut, u64::from(at % 20 == 0))
    });
    assert_eq!(
        (rig.sent()[0].rule.as_str(), rig.sent()[0].count),
        ("queue_timeout", 3)
    );
}

#[test]
fn reminders_thin_out_to_one_a_day() {
    let mut rig = Rig::new();
    rig.raise(Kind::Store.into());
    rig.steps(4 * 24 * 60, 60 * SECOND, |_, _| {});
    let hours = |alert: &Alert| alert.at.duration_since(alert.started_at).unwrap().as_secs() / HOUR;
    assert_eq!(
        rig.sent().iter().map(hours).collect::<Vec<_>>(),
        [0, 1, 3, 7, 15, 31, 55, 79]
    );
    assert_eq!(rig.sent()[7].reminder, 7);
}

#[test]
fn a_state_that_ends_within_its_hold_time_is_never_told() {
    let mut rig = Rig::new();
    rig.raise(Kind::Backend.into());
    rig.wait(9);
    rig.clear(Kind::Backend);
    rig.raise(Kind::Backend.into());
    rig.wait(9);
    assert_eq!(rig.told(), []);
    rig.wait(1);
    assert_eq!(rig.told(), [(Kind::Backend, Firing)]);
}

#[test]
fn depth_and_saturation_must_be_sustained() {
    let mut rig = Rig::new();
    rig.pool().active = 64;
    rig.run(280, |at, pool| {
        queue(pool, if at % 25 == 0 { 10 } else { 9_000 }, 1.0)
    });
    assert_eq!(rig.told(), []);
    rig.wait(60);
    assert_eq!(
        rig.told(),
        [(Kind::Saturation, Firing), (Kind::Backlog, Firing)]
    );
}

#[test]
fn a_fan_out_that_keeps_its_queue_full_makes_no_alert_until_it_stalls() {
    let mut rig = Rig::new();
    let mut pool = rig.pool();
    pool.run_time.record_nanos(100_000_000);
    (pool.active, pool.depth, pool.oldest) = (64, 10_000, waiting(600.0));
    drop(pool);
    rig.wait(HOUR);
    assert_eq!(rig.told(), []);

    rig.steps(310, SECOND, |_, _| {});
    assert_eq!(
        rig.told(),
        [(Kind::Backlog, Firing), (Kind::NoProgress, Firing)]
    );
}

#[test]
fn a_task_that_waits_behind_a_fan_out_is_a_backlog() {
    let mut rig = Rig::new();
    let mut pool = rig.pool();
    (pool.depth, pool.oldest, pool.oldest_outsider) = (10_000, waiting(60.0), waiting(45.0));
    drop(pool);
    rig.wait(1);
    assert_eq!(rig.sent()[0].numbers["oldest_queued_seconds"], 45.0);
}

#[test]
fn a_failure_rate_needs_enough_tasks_and_a_refused_thread_needs_one() {
    let mut rig = Rig::new();
    rig.run(19, |_, pool| pool.troubles.add(Outcome::Failed, 1));
    assert_eq!(rig.told(), [(Kind::Failure, Firing)]);
    rig.run(1, |_, pool| pool.spawn_failures += 1);
    assert_eq!(
        rig.told()[1..],
        [(Kind::SpawnFailure, Firing), (Kind::FailureRate, Firing)]
    );
}

#[test]
fn a_silence_expires_and_what_still_fires_is_then_sent() {
    let mut rig = Rig::new();
    rig.alerts
        .silence(Silence {
            pool: Some("db".into()),
            ..Silence::lasting(600 * SECOND)
        })
        .unwrap();
    rig.pool().troubles.add(Outcome::Rejected, 1);
    rig.raise(Kind::Config.into());
    rig.run(590, |_, pool| queue(pool, 5, 40.0));
    assert_eq!(rig.told(), [(Kind::Config, Firing)]);
    rig.run(20, |_, pool| queue(pool, 6, 50.0));
    assert_eq!(rig.told()[1..], [(Kind::Backlog, Firing)]);
    assert_eq!(
        (rig.sent()[1].reminder, rig.sent()[1].numbers["queue_depth"]),
        (0, 6.0)
    );
    assert_eq!(rig.alerts.totals().silences, 0);
}

#[test]
fn whoever_heard_an_alert_fire_hears_it_resolve_despite_a_silence() {
    let mut rig = Rig::new();
    rig.raise(Kind::Store.into());
    rig.alerts
        .silence(Silence::lasting(86_400 * SECOND))
        .unwrap();
    rig.wait(2 * HOUR);
    rig.clear(Kind::Store);
    rig.wait(15);
    assert_eq!(rig.told(), [(Kind::Store, Firing), (Kind::Store, Resolved)]);
}

#[test]
fn new_rules_apply_to_an_alert_that_fires() {
    let mut rig = Rig::new();
    rig.run(5, |_, pool| queue(pool, 5, 40.0));
    let lenient = Rules {
        backlog_wait: Some(600 * SECOND),
        ..Rules::default()
    };
    rig.alerts
        .tune(|rules| drop(rules.pools.insert("db".into(), lenient)));
    rig.wait(15);
    assert_eq!(
        rig.told(),
        [(Kind::Backlog, Firing), (Kind::Backlog, Resolved)]
    );
}

#[test]
fn alerts_and_their_history_are_bounded_and_one_kind_cannot_crowd_out_another() {
    let mut rig = Rig::new();
    for job in 0..100_000 {
        let missed = Condition::from(Kind::Missed).job(job.to_string());
        rig.alerts.0.book.lock().event(missed, rig.now);
    }
    rig.raise(Kind::Store.into());
    let firing = rig.alerts.firing();
    assert_eq!(
        (firing.len(), rig.alerts.history().len()),
        (ALERTS_PER_KIND + 2, HISTORY)
    );
    assert!(firing.iter().any(|alert| alert.rule == "overflow"));
    rig.wait(15);
    assert_eq!(rig.alerts.firing().len(), 1);
}

#[test]
fn code_that_tunes_all_the_time_gets_few_notices_and_they_add_up() {
    let mut rig = Rig::new();
    rig.run(600, |_, pool| {
        let old = pool.settings.clone();
        pool.settings.max_threads += 1;
        pool.tunings.note(Location::caller(), old, &pool.settings);
    });
    assert_eq!(rig.sent().len() as u64, retuned::NOTICES_AN_HOUR);
    rig.wait(HOUR);
    let last = rig.sent().pop().unwrap();
    assert_eq!(last.changes[0].to_string(), "max_threads from 74 to 664");
}

#[test]
fn an_alert_that_is_raised_again_shows_its_latest_description_and_is_not_sent_again() {
    let rig = Rig::new();
    for line in [3, 9] {
        rig.raise(Condition::new(Kind::Config, format_args!("line {line}")));
    }
    assert_eq!(rig.alerts.firing()[0].summary, "line 9");
    assert_eq!(rig.told(), [(Kind::Config, Firing)]);
}

#[test]
fn changes_to_the_rules_from_two_threads_are_all_kept() {
    let alerts = Alerts::unstarted();
    let raise = |rules: &mut RuleSet| {
        std::thread::yield_now();
        rules.defaults.failure_rate_min += 1;
    };
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| (0..100).for_each(|_| alerts.tune(raise)));
        }
    });
    let added = alerts.rules().defaults.failure_rate_min - Rules::default().failure_rate_min;
    assert_eq!(added, 200);
}

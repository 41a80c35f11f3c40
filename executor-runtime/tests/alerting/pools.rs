use std::time::Duration;

use executor_runtime::alert::AlertState::{Firing, Resolved};
use executor_runtime::alert::{Alerts, Condition, Kind};
use executor_runtime::{Pool, interrupt};

use crate::support::{Gate, Inbox, MOMENT};

fn watched(capacity: usize) -> (Pool, Alerts, Inbox) {
    let builder = Pool::builder("db")
        .core_threads(1)
        .max_threads(1)
        .grace(Duration::from_millis(10));
    let (pool, inbox) = (
        builder.queue_capacity(capacity).build().unwrap(),
        Inbox::default(),
    );
    let alerts = pool.on_alert(inbox.callback()).unwrap();
    alerts.tune(|rules| rules.defaults.resolve_after = MOMENT);
    (pool, alerts, inbox)
}

#[test]
fn a_backlog_names_the_oldest_task_and_the_one_in_its_way() {
    let ((pool, alerts, inbox), gate) = (watched(10), Gate::default());
    alerts.tune(|rules| rules.defaults.backlog_wait = Some(MOMENT));
    drop(alerts);
    pool.task().name("holder").execute(gate.waiter()).unwrap();
    let line = line!() + 1;
    pool.execute(|| ()).unwrap();

    let alert = inbox.first(Kind::Backlog, Firing);
    assert_eq!(
        (alert.pool.as_deref(), alert.numbers["queue_depth"]),
        (Some("db"), 1.0)
    );
    assert!(
        alert.tasks[0].origin.contains(&format!("pools.rs:{line}:")),
        "{alert}"
    );
    assert_eq!(alert.tasks[1].name.as_deref(), Some("holder"));
    gate.set(true);
    inbox.first(Kind::Backlog, Resolved);
    assert_eq!(inbox.told().len(), 2);
}

#[cfg(target_os = "linux")]
#[test]
fn the_advice_tells_tasks_that_wait_from_tasks_that_compute() {
    use executor_runtime::alert::{Verdict, cpu_limit};

    let sleep = || _ = interrupt::sleep(Duration::from_secs(60));
    let spin = || while interrupt::check().is_ok() {};
    for (task, verdict) in [
        (sleep as fn(), Verdict::MoreThreads),
        (spin, Verdict::CpuBound),
    ] {
        let (pool, alerts, _) = watched(10);
        let threads = cpu_limit().ceil() as usize;
        pool.tune(|settings| settings.max_threads = threads)
            .unwrap();
        (0..=threads).for_each(|_| pool.execute(task).unwrap());
        let began = std::time::Instant::now();
        while alerts.sizing(&pool).verdict != verdict {
            assert!(began.elapsed().as_secs() < 60, "{:?}", alerts.sizing(&pool));
            std::thread::sleep(Duration::from_millis(10));
        }
        drop(pool.shutdown_now());
    }
}

#[test]
fn a_million_rejections_make_one_alert() {
    let ((pool, alerts, inbox), gate) = (watched(0), Gate::default());
    alerts.tune(|rules| rules.defaults.resolve_after = Duration::from_secs(3600));
    pool.execute(gate.waiter()).unwrap();
    (0..1_000_000).for_each(|_| drop(pool.execute(|| ()).unwrap_err()));
    gate.set(true);
    assert!(
        inbox.first(Kind::Rejection, Firing).tasks[0]
            .origin
            .contains("pools.rs")
    );
    alerts.tune(|rules| rules.defaults.resolve_after = MOMENT);
    assert_eq!(inbox.first(Kind::Rejection, Resolved).count, 1_000_000);
    assert_eq!(inbox.told().len(), 2);
}

#[test]
fn a_task_that_ignores_its_time_out_is_stuck_until_it_returns() {
    let ((pool, _, inbox), gate) = (watched(10), Gate::default());
    pool.task()
        .name("deaf")
        .timeout(Duration::from_millis(10))
        .execute(gate.waiter())
        .unwrap();
    assert_eq!(
        inbox.first(Kind::Timeout, Firing).tasks[0].name.as_deref(),
        Some("deaf")
    );
    assert_eq!(inbox.first(Kind::Stuck, Firing).tasks[0].state, "abandoned");
    gate.set(true);
    inbox.first(Kind::Stuck, Resolved);
}

#[test]
fn a_failure_quotes_the_task_and_a_change_gives_both_values() {
    let (pool, _, inbox) = watched(10);
    pool.execute(|| panic!("no such account")).unwrap();
    assert!(
        inbox
            .first(Kind::Failure, Firing)
            .summary
            .contains("no such account")
    );

    pool.tune(|settings| settings.max_threads = 8).unwrap();
    let notice = inbox.first(Kind::Change, Firing);
    assert_eq!(notice.changes[0].to_string(), "max_threads from 1 to 8");
    assert!(notice.source.unwrap().contains("pools.rs"));
}

#[test]
fn a_callback_that_hangs_or_panics_delays_no_other() {
    let (alerts, gate, inbox) = (
        Alerts::new("app").unwrap(),
        Gate::default(),
        Inbox::default(),
    );
    let (wait, survivor) = (gate.waiter(), Inbox::default());
    let mut record = survivor.callback();
    alerts.subscribe(move |_| wait()).unwrap();
    let fragile = move |alert: &_| {
        record(alert);
        assert_ne!(alert.kind, Kind::Store);
    };
    alerts.subscribe(fragile).unwrap();
    alerts.raise(Kind::Store.into());
    alerts.subscribe(inbox.callback()).unwrap();
    alerts.raise(Kind::Config.into());
    survivor.first(Kind::Config, Firing);
    inbox.first(Kind::Config, Firing);
    assert_eq!(
        inbox.told(),
        [(Kind::Store, Firing), (Kind::Config, Firing)]
    );

    (0..5_000).for_each(|_| alerts.event(Condition::from(Kind::Change)));
    assert!(alerts.totals().dropped > 0);
    gate.set(true);
}

#[test]
fn watching_does_not_keep_a_pool_open() {
    let (ended, inbox) = (Gate::default(), Inbox::default());
    let signal = ended.clone();
    let pool = Pool::builder("db")
        .on_terminated(move || signal.set(true))
        .build()
        .unwrap();
    let _alerts = pool.on_alert(inbox.callback()).unwrap();
    drop(pool);
    ended.waiter()();
}

#[test]
fn a_flush_delivers_what_has_just_happened() {
    let (pool, alerts, inbox) = watched(10);
    pool.submit(|| panic!("last words"))
        .unwrap()
        .join()
        .unwrap_err();
    assert!(alerts.flush(Duration::from_secs(60)));
    assert_eq!(inbox.told(), [(Kind::Failure, Firing)]);
}

#[cfg(target_os = "linux")]
#[test]
fn the_first_rejection_of_a_pool_that_was_idle_already_says_whether_threads_would_help() {
    let ((pool, _, inbox), gate, started) = (watched(0), Gate::default(), Gate::default());
    let (signal, wait) = (started.clone(), gate.waiter());
    let hold = move || {
        signal.set(true);
        wait();
    };
    pool.execute(hold).unwrap();
    started.waiter()();
    pool.execute(|| ()).unwrap_err();
    let alert = inbox.first(Kind::Rejection, Firing);
    assert!(
        alert
            .advice
            .as_ref()
            .unwrap()
            .starts_with("More threads will help"),
        "{alert}"
    );
    gate.set(true);
}

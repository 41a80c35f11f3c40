use std::time::SystemTime;

use executor_runtime::{Config, Job, JobContext, Trigger};

use crate::home::*;
use crate::support::*;

/// Logs as many kilobytes as its parameters say, which no compression shrinks.
fn noisy(name: &str) -> Job {
    Job::new(name, |ctx: JobContext| {
        for _ in 0..ctx.params().trim().parse().unwrap_or(1) {
            ctx.log(
                std::iter::repeat_with(fastrand::alphanumeric)
                    .take(1_000)
                    .collect::<String>(),
            );
        }
    })
}

#[tokio::test]
async fn a_busy_job_stays_within_the_size_and_evicts_only_its_own_runs() {
    for in_memory in [false, true] {
        let home = home();
        let toml = format!("store = {{ max_size = '1MB', in_memory = {in_memory} }}");
        let executor = start_in(&home, &toml, [noisy("nightly"), noisy("busy")]).await;
        let dispatcher = executor.dispatcher();
        let run = async |trigger| ended(&dispatcher.dispatch(trigger).await.unwrap()).await.id;
        let long_params = format!("{:1000}", 1);
        let nightly = run(Trigger::new("nightly").params("20")).await;
        let later = Trigger::new("busy")
            .params(&long_params)
            .not_before(SystemTime::now() + HOUR);
        let pending = id(&dispatcher.dispatch(later).await.unwrap());
        let unreported = run(Trigger::new("busy").params(&long_params).report()).await;
        let first = run(Trigger::new("busy").idempotency_key("first")).await;
        let mut last = first;
        for _ in 0..150 {
            last = run(Trigger::new("busy").params("12")).await;
            let size: usize = files(home.path()).values().map(Vec::len).sum();
            assert!(size <= 1_000_000 && (size == 0) == in_memory, "{size}");
        }
        assert!(dispatcher.run(first).is_none() && dispatcher.run_by_key("first").is_none());
        assert_eq!(
            (
                log_text(&executor, nightly).len(),
                log_text(&executor, last).len()
            ),
            (20, 12)
        );
        assert_eq!(*dispatcher.run(pending).unwrap().params, long_params);
        let owed = dispatcher.results().take(9);
        assert_eq!((owed[0].id, &*owed[0].params), (unreported, &*long_params));
    }
}

#[tokio::test]
async fn old_runs_go_but_not_one_that_is_still_running() {
    let (home, gate) = (home(), Gate::default());
    let executor = start_in(
        &home,
        "store.max_age = '200ms'",
        [gate.passing_job(), noisy("old")],
    )
    .await;
    let running = fire(&executor).await;
    let old = ended(&executor.trigger("old").await.unwrap()).await.id;
    eventually(|| executor.dispatcher().run(old).is_none()).await;
    assert!(executor.dispatcher().log(old, 0, 1).is_none());
    assert_eq!(
        history(&executor)
            .iter()
            .map(|run| run.id)
            .collect::<Vec<_>>(),
        [id(&running)]
    );
    gate.open();
}

#[tokio::test]
async fn past_their_bound_the_oldest_results_are_given_up_with_an_alert() {
    let executor = start("store.max_unreported = 2", [Job::new("job", || {})]).await;
    let (dispatcher, mut ids) = (executor.dispatcher(), Vec::new());
    for _ in 0..5 {
        ids.push(
            ended(
                &dispatcher
                    .dispatch(Trigger::new("job").report())
                    .await
                    .unwrap(),
            )
            .await
            .id,
        );
    }
    eventually(|| dispatcher.results().pending() == 2).await;
    let kept: Vec<_> = dispatcher
        .results()
        .take(9)
        .iter()
        .map(|run| run.id)
        .collect();
    assert_eq!(kept, ids[3..]);
    let firing = || dispatcher.alerts().firing();
    eventually(|| {
        firing()
            .iter()
            .any(|alert| alert.rule == "unreported" && alert.count == 3)
    })
    .await;
}

#[test]
fn sizes_are_read_as_people_write_them() {
    let size = |text: &str| {
        Config::from_toml(&format!("store.max_size = {text}")).map(|c| c.store.max_size)
    };
    for (text, bytes) in [
        ("'500MB'", 500_000_000),
        ("'1.5 GiB'", 3 << 29),
        ("'2Gi'", 2 << 30),
        ("'10m'", 10_000_000),
        ("2_000_000", 2_000_000),
    ] {
        assert_eq!(size(text).unwrap(), bytes, "{text}");
    }
    for (text, why) in [
        ("500", "at least"),
        ("'big'", "not a size"),
        ("'-1GB'", "not a size"),
    ] {
        let error = size(text).unwrap_err().to_string();
        assert!(
            error.contains("store.max_size") && error.contains(why),
            "{error}"
        );
    }
}

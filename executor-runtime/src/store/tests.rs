use tracing::Level;

use super::*;

/// Records a run of `job` that writes `log_lines` lines of 1 KiB and is left with `status`.
fn record(store: &Store, job: &str, status: RunStatus, log_lines: usize) -> RunId {
    let mut run = Run {
        id: store.reserve_ids(1),
        job: job.into(),
        fire_id: 0,
        fire_time: SystemTime::UNIX_EPOCH,
        shard_index: 0,
        shard_total: 1,
        params: "".into(),
        attempt: None,
        status: RunStatus::Queued,
        message: String::new(),
        queued_at: SystemTime::UNIX_EPOCH,
        started_at: None,
        ended_at: None,
        progress: None,
        drained: false,
        abandoned: false,
    };
    let log = store.insert(run.clone());
    for _ in 0..log_lines {
        log.append(Level::INFO, "x".repeat(1024));
    }
    run.status = status;
    store.update(&run);
    run.id
}

fn ids(page: &RunPage) -> Vec<RunId> {
    page.runs.iter().map(|run| run.id).collect()
}

#[test]
fn a_frequent_job_evicts_only_its_own_ended_runs() {
    let store = Store::new();
    let nightly = record(&store, "nightly", RunStatus::Succeeded, 1);
    let running = record(&store, "busy", RunStatus::Running, 1);
    let first = record(&store, "busy", RunStatus::Succeeded, 0);
    for _ in 0..3 * RUNS_PER_JOB {
        record(&store, "busy", RunStatus::Succeeded, 0);
    }
    assert!(store.run(nightly).is_some() && store.run(running).is_some());
    assert!(store.run(first).is_none() && store.log(first, 0, 1).is_none());
    assert_eq!(store.0.lock().runs.len(), RUNS_PER_JOB + 2);
}

#[test]
fn over_the_budget_the_job_that_holds_most_gives_way() {
    let store = Store::new();
    let quiet = record(&store, "quiet", RunStatus::Succeeded, 100);
    let chatty: Vec<_> = (0..200)
        .map(|_| record(&store, "chatty", RunStatus::Failed, 400))
        .collect();
    assert!(store.0.lock().bytes <= BUDGET_BYTES);
    assert_eq!(store.log(quiet, 0, 1_000).unwrap().lines.len(), 100);
    assert!(store.run(chatty[0]).is_none() && store.run(chatty[199]).is_some());
}

#[test]
fn pages_are_newest_first_and_unmoved_by_new_runs() {
    let store = Store::new();
    let mut failed = Vec::new();
    for _ in 0..4 {
        failed.push(record(&store, "a", RunStatus::Failed, 0));
        record(&store, "a", RunStatus::Succeeded, 0);
        record(&store, "b", RunStatus::Failed, 0);
    }
    let mut query = RunQuery {
        job: Some("a".into()),
        status: Some(RunStatus::Failed),
        cursor: None,
        limit: 2,
    };
    let first = store.runs(&query);
    assert_eq!(ids(&first), [failed[3], failed[2]]);

    record(&store, "a", RunStatus::Failed, 0);
    query.cursor = first.next;
    let second = store.runs(&query);
    assert_eq!(
        (ids(&second), second.next),
        (vec![failed[1], failed[0]], None)
    );
    assert_eq!(store.runs(&RunQuery::default()).runs.len(), 13);
}

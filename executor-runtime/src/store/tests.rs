//! What is hard to reach from outside: every place where a file can end or be damaged, and the layers'
//! agreement with the tables.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use tracing::Level;

use super::*;

fn open(dir: &tempfile::TempDir) -> Result<Store, StoreError> {
    Store::open(dir.path(), &StoreConfig::default())
}

/// A store whose own thread has stopped, so that the test decides when layers go into the tables.
fn untended(dir: &tempfile::TempDir, in_memory: bool) -> Store {
    let config = StoreConfig {
        in_memory,
        ..StoreConfig::default()
    };
    let store = Store::open(dir.path(), &config).unwrap();
    store.closing.store(true, Relaxed);
    let keeper = store.keeper_handle.lock().take().unwrap();
    keeper.thread().unpark();
    keeper.join().unwrap();
    store.closing.store(false, Relaxed);
    store
}

fn queued(store: &Store, job: &str) -> Run {
    queued_at(store, job, SystemTime::now())
}

fn queued_at(store: &Store, job: &str, now: SystemTime) -> Run {
    let id = store.reserve_ids(1, now);
    let mut run = Run {
        id,
        job: job.into(),
        fire_id: u64::MAX,
        fire_time: SystemTime::UNIX_EPOCH - Duration::from_nanos(1),
        origin: 0,
        shard_index: 0,
        shard_total: 1,
        params: "é".repeat(id as usize % 300).into(),
        attempt: None,
        tries: Tries::default(),
        cause: Cause::Manual,
        previous: None,
        next: None,
        status: RunStatus::Queued,
        message: String::new(),
        queued_at: now,
        not_before: None,
        started_at: None,
        ended_at: None,
        progress: None,
        drained: false,
        abandoned: false,
        final_error: false,
        key: None,
        tag: None,
        fencing_token: None,
        terms: Terms::default(),
    };
    let mut batch = Batch::new();
    batch.insert_runs(std::slice::from_mut(&mut run));
    store.commit(&batch).unwrap();
    run
}

fn all_pages(store: &Store, mut query: RunQuery) -> Vec<(RunId, RunStatus, Arc<str>)> {
    let mut found = Vec::new();
    loop {
        let page = store.runs(&query).unwrap();
        assert!(page.next.is_none() || page.runs.len() == query.limit);
        found.extend(
            page.runs
                .into_iter()
                .map(|run| (run.id, run.status, run.params)),
        );
        match page.next {
            Some(next) => query.cursor = Some(next),
            None => return found,
        }
    }
}

#[test]
fn lists_agree_with_a_plain_map_wherever_the_runs_are() {
    for in_memory in [false, true] {
        let dir = tempfile::tempdir().unwrap();
        let mut store = untended(&dir, in_memory);
        let (mut random, mut model) = (fastrand::Rng::with_seed(5), BTreeMap::<_, Run>::new());
        for step in 1..=1_500 {
            let open = model.values_mut().filter(|run| !run.status.is_final());
            match random
                .choice(open.collect::<Vec<_>>())
                .filter(|_| random.bool())
            {
                Some(run) => {
                    run.status = random.choice(&RunStatus::ALL[1..5]).copied().unwrap();
                    let mut batch = Batch::new();
                    batch.update_run(run);
                    store.stage(&batch);
                }
                None => {
                    let run = queued(&store, ["a", "b", "c"][random.usize(..3)]);
                    model.insert(run.id, run);
                }
            }
            if step % 110 == 0 {
                store.checkpoint().unwrap();
                store.tables.merge(random.bool(), u64::MAX).unwrap();
            }
            if step % 400 == 0 && !in_memory {
                store.flush();
                drop(store);
                store = untended(&dir, false);
            }
        }
        let times: Vec<_> = model.values().map(|run| run.queued_at).collect();
        for _ in 0..40 {
            let query = RunQuery {
                job: random
                    .choice([None, None, Some("a"), Some("z")])
                    .unwrap()
                    .map(String::from),
                status: random.bool().then(|| RunStatus::ALL[random.usize(..6)]),
                since: random.choice(&times).copied().filter(|_| random.bool()),
                until: random.choice(&times).copied().filter(|_| random.bool()),
                cursor: None,
                limit: random.usize(20..90),
            };
            let expected: Vec<_> = (model.values().rev())
                .filter(|run| query.job.as_ref().is_none_or(|job| **job == *run.job))
                .filter(|run| query.status.is_none_or(|status| status == run.status))
                .filter(|run| query.since.is_none_or(|since| run.queued_at >= since))
                .filter(|run| query.until.is_none_or(|until| run.queued_at < until))
                .map(|run| (run.id, run.status, Arc::clone(&run.params)))
                .collect();
            assert_eq!(all_pages(&store, query.clone()), expected, "{query:?}");
        }
        store.checkpoint().unwrap();
        let listed = store.tables.all(keys::BY_STATUS, tables::Order::Ascending);
        assert_eq!(
            listed.count(),
            model.len(),
            "an index entry outlived its status"
        );
    }
}

#[test]
fn runs_are_found_by_time_after_the_clock_has_gone_back() {
    let (dir, hour) = (tempfile::tempdir().unwrap(), Duration::from_secs(3600));
    let (mut store, now) = (untended(&dir, false), SystemTime::now());
    queued_at(&store, "job", now + 24 * hour);
    let later = queued_at(&store, "job", now);
    let query = RunQuery {
        since: Some(now - hour),
        until: Some(now + hour),
        ..RunQuery::default()
    };
    for _ in 0..2 {
        assert_eq!(store.runs(&query).unwrap().runs[0].id, later.id);
        store.checkpoint().unwrap();
        assert_eq!(store.runs(&query).unwrap().runs.len(), 1);
        drop(store);
        store = untended(&dir, false);
    }
}

/// Recovery would run such a run again.
#[test]
fn a_run_that_has_ended_is_not_listed_as_open_while_its_layer_goes_into_the_tables() {
    let dir = tempfile::tempdir().unwrap();
    let store = untended(&dir, false);
    let query = RunQuery {
        status: Some(RunStatus::Queued),
        ..RunQuery::default()
    };
    for _ in 0..3 {
        let mut batch = Batch::new();
        for _ in 0..1_000 {
            let mut run = queued(&store, "job");
            run.status = RunStatus::Succeeded;
            batch.end_run(&run);
        }
        store.checkpoint().unwrap();
        store.commit(&batch).unwrap();
        std::thread::scope(|scope| {
            let checkpoint = scope.spawn(|| store.checkpoint().unwrap());
            while !checkpoint.is_finished() {
                assert_eq!(store.runs(&query).unwrap().runs.len(), 0);
            }
        });
    }
}

#[test]
fn a_read_waits_for_the_write_that_is_under_way() {
    let dir = tempfile::tempdir().unwrap();
    let store = untended(&dir, false);
    let run = queued(&store, "job");
    std::thread::scope(|scope| {
        let writing = store.writer.lock();
        let read = scope.spawn(|| store.run(run.id));
        std::thread::sleep(Duration::from_millis(50));
        assert!(!read.is_finished());
        drop(writing);
    });
}

#[test]
fn a_journal_may_end_anywhere_but_may_not_change_anywhere() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("journal");
    let (mut whole, mut ends) = (Vec::new(), Vec::new());
    for batch in [&b"first"[..], &[7; 600], b"ends in zeros\0\0\0"] {
        journal::frame(batch, &mut whole);
        ends.push(whole.len());
    }
    let replay = |bytes: &[u8]| {
        std::fs::write(&path, bytes).unwrap();
        journal::replay(&path, |_| {}).map(|length| length as usize)
    };
    let last_whole = |cut| ends.iter().copied().rfind(|&end| end <= cut).unwrap_or(0);
    for at in 0..whole.len() {
        assert_eq!(replay(&whole[..at]), Ok(last_whole(at)));
        let mut changed = whole.clone();
        changed[at] ^= 0x10;
        assert!(
            matches!(replay(&changed), Err(StoreError::Damaged { .. })),
            "byte {at}"
        );
    }
    for lost_from in [0, ends[0], 512, ends[1], ends[2]] {
        let mut zeroed = whole[..lost_from].to_vec();
        zeroed.resize(4096, 0);
        assert_eq!(replay(&zeroed), Ok(last_whole(lost_from)));
    }
}

#[test]
fn a_journal_that_the_tables_already_hold_is_not_applied_again() {
    let dir = tempfile::tempdir().unwrap();
    let store = untended(&dir, false);
    let records = Records::new(&store, "test");
    records.put("key", &1).unwrap();
    let first = dir.path().join("store/1.journal");
    let left_by_a_crash = std::fs::read(&first).unwrap();
    store.checkpoint().unwrap();
    records.put("key", &2).unwrap();
    store.checkpoint().unwrap();
    drop((store, records));

    std::fs::write(&first, left_by_a_crash).unwrap();
    let store = open(&dir).unwrap();
    assert_eq!(Records::new(&store, "test").get("key"), Ok(Some(2)));
    assert!(!first.exists());
}

#[test]
fn records_are_scanned_across_layers_and_tables() {
    let dir = tempfile::tempdir().unwrap();
    let store = untended(&dir, false);
    let (records, neighbour) = (Records::new(&store, "a"), Records::new(&store, "a/"));
    for key in ["x/1", "x/2", "x/3", "x/4", "y"] {
        records.put(key, &"old").unwrap();
    }
    neighbour.put("x/9", &"other").unwrap();
    store.checkpoint().unwrap();
    records.delete("x/4").unwrap();
    records.put("x/2", &"new").unwrap();

    let text = |found: Result<Vec<(String, String)>, _>| format!("{:?}", found.unwrap());
    assert_eq!(
        text(records.scan("x/")),
        r#"[("x/1", "old"), ("x/2", "new"), ("x/3", "old")]"#
    );
    assert_eq!(
        text(records.scan_back("x/", None, 2)),
        r#"[("x/3", "old"), ("x/2", "new")]"#
    );
    assert_eq!(
        text(records.scan_back("x/", Some("x/2"), 9)),
        r#"[("x/1", "old")]"#
    );
    assert_eq!(
        text(records.scan_on("", Some("x/2"), 2)),
        r#"[("x/3", "old"), ("y", "old")]"#
    );
    assert!(matches!(
        records.get::<u8>("y"),
        Err(StoreError::Record { .. })
    ));
    assert!(matches!(
        records.put(&"k".repeat(70_000), &1),
        Err(StoreError::Record { .. })
    ));
}

#[test]
fn a_capped_log_keeps_head_and_tail_and_counts_the_rest() {
    let dir = tempfile::tempdir().unwrap();
    let store = untended(&dir, false);
    let mut run = queued(&store, "job");
    let log = Arc::new(RunLog::new(&run));
    for number in 0..50_000 {
        store.append_line(&log, Level::INFO, number.to_string());
        if number % 1_000 == 0 {
            store.write_logs();
        }
    }
    assert!(!log.read(0, usize::MAX).unwrap().ended);
    let mut batch = Batch::new();
    log.seal(None, &mut batch);
    store.append_line(&log, Level::INFO, "too late".into());
    run.status = RunStatus::Succeeded;
    batch.end_run(&run);
    store.stage(&batch);
    store.checkpoint().unwrap();

    let (mut lines, mut from) = (Vec::new(), Some(0));
    while let Some(page) = from.map(|from| store.log(run.id, from, 3_000).unwrap().unwrap()) {
        from = (!page.ended).then_some(page.next);
        lines.extend(page.lines);
    }
    let (gap, kept): (Vec<_>, Vec<_>) = lines.iter().partition(|line| line.level == Level::WARN);
    assert!(kept.len() < 10_000 && kept.iter().all(|line| line.text == line.number.to_string()));
    assert_eq!((kept[0].number, kept[kept.len() - 1].number), (0, 49_999));
    assert_eq!(gap.len(), 1);
    assert_eq!(
        gap[0].text,
        format!("[{} lines omitted]", 50_000 - kept.len())
    );
}

#[test]
fn clipping_keeps_both_ends_and_whole_characters() {
    assert_eq!(clip("aé€€€€éz".into(), 8), "aé [12 bytes omitted] éz");
    assert_eq!(clip("short".into(), 8), "short");
}

//! A directory that is taken, damaged or too new, and a disk that fails.

use std::path::Path;

use executor_runtime::job::StoreError;
use executor_runtime::{ExecutorError, Job};

use crate::home::*;
use crate::support::*;

async fn refusal(home: impl AsRef<Path>) -> StoreError {
    match builder_in(home, "").start().await {
        Err(ExecutorError::Store(error)) => error,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn a_second_executor_is_refused_until_the_first_has_stopped() {
    let home = home();
    let first = start_in(&home, "store.sync = true", [Job::new("job", || {})]).await;
    let error = refusal(&home).await.to_string();
    assert!(
        error.contains("in use by another executor")
            && error.contains(home.path().to_str().unwrap())
    );
    assert_all_succeed(&fire(&first).await).await;
    first.stop().await.unwrap();
    assert_eq!(history(&start_in(&home, "", []).await).len(), 1);
}

#[tokio::test]
async fn a_damaged_or_newer_store_is_refused_and_left_as_it_is() {
    let whole = files(&crate::format::fixture());
    for (name, bytes) in whole.iter().filter(|(_, bytes)| !bytes.is_empty()) {
        for replacement in [None, Some(vec![0xa5; bytes.len()])] {
            let home = copy_of(crate::format::fixture());
            let path = home.path().join(name);
            match &replacement {
                Some(garbage) => std::fs::write(path, garbage).unwrap(),
                None => std::fs::remove_file(path).unwrap(),
            }
            let before = files(home.path());
            let error = refusal(&home).await;
            assert!(
                matches!(error, StoreError::Damaged { .. }),
                "{name:?}: {error}"
            );
            assert!(files(home.path()) == before, "{name:?}: files were changed");
        }
    }
    let home = copy_of(crate::format::fixture());
    std::fs::write(home.path().join("store/format"), "999\n").unwrap();
    assert!(matches!(
        refusal(&home).await,
        StoreError::NewerFormat { found: 999, .. }
    ));
}

#[cfg(unix)]
mod full {
    use executor_runtime::alert::Kind;
    use executor_runtime::job::Refused;
    use executor_runtime::{Overlap, RunStatus};
    use rustix::process::{Resource, getrlimit, setrlimit};

    use super::*;

    fn limit_files_to(bytes: Option<u64>) {
        let mut limit = getrlimit(Resource::Fsize);
        limit.current = bytes.or(limit.maximum);
        setrlimit(Resource::Fsize, limit).unwrap();
    }

    #[test]
    fn nothing_is_acknowledged_or_started_and_work_resumes_by_itself() {
        let home = home();
        let output = helper("disk::full::fill_and_free", home.path())
            .output()
            .unwrap();
        let said =
            String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success() && said.contains("1 passed"),
            "{said}"
        );
    }

    #[tokio::test]
    #[ignore = "limits its whole process, so the test above runs it"]
    async fn fill_and_free() {
        let Some(home) = given_home() else { return };
        let gate = Gate::default();
        let job = gate.passing_job().overlap(Overlap::Queue);
        let executor = start_in(&home, "alerts.resolve_after = '1ms'", [job]).await;
        let alerts = executor.dispatcher().alerts();
        let is_alerted = || {
            alerts
                .firing()
                .iter()
                .any(|alert| alert.kind == Kind::Store)
        };
        let (running, queued) = (fire(&executor).await, fire(&executor).await);
        let unwanted = fire(&executor).await;
        gate.reached(1).await;

        // Part of the next write fits.
        let journal = home.join("store/1.journal").metadata().unwrap().len();
        limit_files_to(Some(journal + 20));
        assert!(matches!(
            executor.trigger("job").await,
            Err(Refused::Store(_))
        ));
        assert!(executor.dispatcher().pause("job").is_err());
        let cancelled = executor.dispatcher().cancel(unwanted.runs()[0].id());
        assert!(matches!(cancelled, Err(Refused::CancelUnstored(_))));
        eventually(is_alerted).await;
        gate.open();
        assert_all_succeed(&running).await;
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
        assert_eq!((status(&queued), gate.arrivals()), (RunStatus::Queued, 1));
        assert_eq!(
            story(&history(&executor)),
            [
                "Manual 1 succeeded",
                "Manual 1 queued",
                "Manual 1 cancelled"
            ]
        );

        limit_files_to(None);
        assert_all_succeed(&queued).await;
        assert_all_succeed(&fire(&executor).await).await;
        eventually(|| !is_alerted()).await;
        let crashed = copy_of(&home);
        let stored = history(&start_in(&crashed, "", []).await);
        let done = "Manual 1 succeeded";
        assert_eq!(story(&stored), [done, done, "Manual 1 cancelled", done]);
    }
}

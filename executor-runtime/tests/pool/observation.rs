//! What can be seen of a pool, and the traits of its public types.

use crate::support::*;
use executor_runtime::pool::{NoSuccess, Rejected, SettingsError, Task, TaskError, Unfinished};
use executor_runtime::{Pool, interrupt};
use std::cell::Cell;
use std::error::Error;
use std::time::Duration;
use tracing_subscriber::layer::{Identity, SubscriberExt};
use tracing_subscriber::registry::{LookupSpan, Registry};

#[test]
fn public_types_cross_threads() {
    fn error<E: Error + Send + Sync + 'static>() {}
    fn shared<T: Send + Sync + Unpin>() {}
    error::<Rejected<Box<dyn FnOnce() + Send>>>();
    error::<TaskError>();
    error::<SettingsError>();
    error::<NoSuccess>();
    error::<Unfinished>();
    error::<interrupt::Interrupted>();
    shared::<Pool>();
    shared::<Task<Cell<u8>>>();
    shared::<interrupt::Hook>();
    assert_eq!(size_of::<TaskError>(), size_of::<usize>());
}

#[test]
fn the_callers_span_follows_the_task_and_no_other() {
    let pool = sized(1, 1, 9).build().unwrap();
    let span_name = || tracing::Span::current().metadata().map(|span| span.name());
    let inside = tracing::subscriber::with_default(tracing_subscriber::registry(), || {
        tracing::info_span!("request").in_scope(|| pool.submit(span_name).unwrap())
    });
    assert_eq!(result(inside).unwrap(), Some("request"));
    assert_eq!(result(pool.submit(span_name).unwrap()).unwrap(), None);
}

#[test]
fn a_span_closes_with_its_last_task_and_reaches_no_later_one() {
    let pool = sized(1, 1, 1_000).build().unwrap();
    // A registry forgets closed spans only under a layer.
    let subscriber = tracing::Dispatch::new(tracing_subscriber::registry().with(Identity::new()));
    let span = tracing::dispatcher::with_default(&subscriber, || {
        let span = tracing::info_span!("request").entered();
        for _ in 0..300 {
            pool.execute(|| ()).unwrap();
            result(pool.submit(|| ()).unwrap()).unwrap();
        }
        span.id().unwrap()
    });
    let registry = subscriber.downcast_ref::<Registry>().unwrap();
    eventually(|| registry.span(&span).is_none());
    let is_outside = || tracing::Span::current().is_none();
    let later: Vec<_> = (0..600).map(|_| pool.submit(is_outside).unwrap()).collect();
    assert!(later.into_iter().all(|task| result(task).unwrap()));
}

#[test]
fn a_running_task_shows_its_origin_and_progress_and_the_next_starts_clean() {
    let pool = sized(1, 1, 9).build().unwrap();
    let gate = Gate::default();
    let wait = gate.task();
    let import = move || {
        interrupt::checkpoint("reading");
        interrupt::progress(3, 10);
        wait();
    };
    let (line, _) = (line!(), pool.execute(import).unwrap());
    gate.await_arrivals(1);
    let task = pool.tasks().remove(0);
    assert_eq!((task.origin.file(), task.origin.line()), (file!(), line));
    assert_eq!(
        (task.checkpoint, task.progress),
        (Some("reading"), Some((3, 10)))
    );
    gate.open();
    let next = occupy(&pool, 1);
    let task = pool.tasks().remove(0);
    assert_eq!((task.checkpoint, task.progress), (None, None));
    next.open();
}

#[test]
fn waiting_and_running_are_measured_apart() {
    let pool = sized(1, 1, 9).build().unwrap();
    let gate = occupy(&pool, 1);
    assert_eq!(pool.stats().oldest_queued, None);
    pool.execute(|| ()).unwrap();
    eventually(|| pool.stats().oldest_queued > Some(SHORT * 2));
    gate.open();
    finish(&pool);
    let stats = pool.stats();
    for histogram in [stats.queue_wait, stats.run_time] {
        assert!(histogram.sum() > SHORT * 2 && histogram.quantile(1.0) > Some(SHORT * 2));
        assert_eq!(histogram.buckets().last().unwrap().1, 2);
        assert_eq!(
            histogram.buckets().next().unwrap().0,
            Duration::from_nanos(1024)
        );
    }
}

#[test]
fn closures_and_results_of_any_size_and_alignment_arrive_whole() {
    #[derive(Clone, Copy, Debug, PartialEq)]
    #[repr(align(128))]
    struct Wide([u8; 300]);
    let pool = sized(1, 1, 9).build().unwrap();
    let (wide, text) = (Wide([7; 300]), String::from("text"));
    assert_eq!(result(pool.submit(move || wide).unwrap()).unwrap(), wide);
    assert_eq!(result(pool.submit(move || text).unwrap()).unwrap(), "text");
}

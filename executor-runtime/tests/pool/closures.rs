//! Closures are stored in three ways by size. Each must arrive whole and aligned, and be dropped once.

use std::sync::Arc;

use executor_runtime::pool::{Outcome, Task};

use crate::support::{finish, occupy, outcome, result, sized};

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Line;

#[derive(Clone, Copy, Default)]
#[repr(align(256))]
struct Overaligned;

struct Payload<A, const BYTES: usize> {
    _aligned: A,
    bytes: [u8; BYTES],
    _counted: Arc<()>,
}

fn closure<A: Default + Send, const BYTES: usize>(
    mark: u8,
    counted: &Arc<()>,
) -> impl FnOnce() -> bool + Send + use<A, BYTES> {
    let payload = Payload {
        _aligned: A::default(),
        bytes: [mark; BYTES],
        _counted: Arc::clone(counted),
    };
    move || {
        let payload = payload;
        payload.bytes == [mark; BYTES]
    }
}

#[test]
fn closures_of_any_size_arrive_whole_and_are_dropped_once() {
    let pool = sized(2, 2, 10_000).build().unwrap();
    let gate = occupy(&pool, 2);
    let counted = Arc::new(());
    let mut tasks: Vec<Task<bool>> = Vec::new();
    for mark in 0..=u8::MAX {
        tasks.extend([
            pool.submit(closure::<(), 1>(mark, &counted)).unwrap(),
            pool.submit(closure::<(), 17>(mark, &counted)).unwrap(),
            pool.submit(closure::<u128, 128>(mark, &counted)).unwrap(),
            pool.submit(closure::<Line, 3>(mark, &counted)).unwrap(),
            pool.submit(closure::<(), 2_000>(mark, &counted)).unwrap(),
            pool.submit(closure::<(), 5_000>(mark, &counted)).unwrap(),
            pool.submit(closure::<Overaligned, 3>(mark, &counted))
                .unwrap(),
        ]);
    }
    let cancelled: Vec<_> = tasks
        .extract_if(.., |task| u64::from(task.id()) % 3 == 0)
        .collect();
    for task in cancelled {
        task.cancel();
        assert_eq!(outcome(task), Outcome::Cancelled);
    }
    assert_eq!(Arc::strong_count(&counted), 1 + tasks.len());

    gate.open();
    assert!(tasks.into_iter().all(|task| result(task).unwrap()));
    finish(&pool);
    assert_eq!(Arc::strong_count(&counted), 1);
}

#[test]
fn a_large_closure_that_panics_is_dropped_once() {
    let pool = sized(1, 1, 10).build().unwrap();
    let gate = occupy(&pool, 1);
    let counted = Arc::new(());
    let large = closure::<(), 128>(7, &counted);
    let task = pool.submit(move || assert!(!large())).unwrap();
    gate.open();
    assert_eq!(outcome(task), Outcome::Panicked);
    finish(&pool);
    assert_eq!(Arc::strong_count(&counted), 1);
}

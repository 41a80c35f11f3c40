//! The pool used in the ways that the main workloads leave out, each beside the nearest Rust equivalent.

mod peers;
mod trees;

use std::fmt::Write;
use std::hint::{black_box, spin_loop};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use executor_runtime::pool::Rejection;
use tracing::Span;

use self::peers::{Prioritised, Striped};
use crate::pools::{Boxed, Crossbeam, Ours, TimedPool, Tokio};
use crate::workload::{Workload, batches, nanos_each};
use crate::{duel, tally};

const WORKERS: usize = 2;
const CAPACITY: usize = 10_000;
/// Small enough that a single producer keeps it full.
const TIGHT_CAPACITY: usize = 16;

/// Runs this many tasks, and gives the nanoseconds for each.
type Side = Box<dyn Fn(u64) -> Result<f64>>;

struct Shape {
    name: String,
    ours: Side,
    peer: Side,
}

fn shape(
    name: impl Into<String>,
    ours: impl Fn(u64) -> Result<f64> + 'static,
    peer: impl Fn(u64) -> Result<f64> + 'static,
) -> Shape {
    Shape {
        name: name.into(),
        ours: Box::new(ours),
        peer: Box::new(peer),
    }
}

/// Times the shapes whose name contains `filter`.
pub(crate) fn measure(filter: &str, tasks: u64, rounds: u16) -> Result<String> {
    let mut table =
        format!("| Nanoseconds per task, of {tasks} | Ours | Peer | Ratio |\n|---|--:|--:|--:|\n");
    for Shape { name, ours, peer } in all() {
        if name.contains(filter) {
            let [ours, peer] = duel::medians(rounds, &|| ours(tasks), &|| peer(tasks))?;
            writeln!(
                table,
                "| {name} | {ours:.0} | {peer:.0} | {:.2}x |",
                peer / ours
            )?;
        }
    }
    Ok(table)
}

fn all() -> Vec<Shape> {
    let mut shapes = vec![
        captured::<1>(),
        captured::<4>(),
        captured::<32>(),
        captured::<128>(),
    ];
    shapes.extend(
        [1, 8, 64, 512].map(|workers| sized(format!("{workers} workers"), workers, CAPACITY)),
    );
    shapes.extend([
        sized("hand-off".into(), WORKERS, 0),
        sized(
            format!("capacity {TIGHT_CAPACITY}, waiting"),
            WORKERS,
            TIGHT_CAPACITY,
        ),
        overflowing("refusing", Rejection::Refuse),
        overflowing("caller runs", Rejection::CallerRuns),
        overflowing("evicting", Rejection::EvictOldest),
        prioritised(),
        keyed("one key", WORKERS, |_| 0),
        keyed("one key, in a pool that could grow", 64, |_| 0),
        keyed("a key for each", WORKERS, |number| number),
        all_keys_queued(),
        shape("a tree of tasks", trees::spawned_ours, trees::spawned_rayon),
        shape(
            "a tree of joins, beside tokio",
            trees::joined_ours,
            trees::joined_tokio,
        ),
        shape(
            "a tree of joins, beside rayon",
            trees::joined_ours,
            trees::joined_rayon,
        ),
        awaited(),
        shape(
            "beside two CPU hogs",
            beside_hogs::<Ours>,
            beside_hogs::<Crossbeam>,
        ),
        shape(
            "tuned and read every millisecond",
            tuned,
            plain::<Crossbeam>,
        ),
        shape("in a tracing span", in_span_ours, in_span_peer),
    ]);
    shapes
}

/// A fifth as many tasks go first, so that every thread has started.
fn fire(tasks: u64, submit: impl Fn(u64) + Sync) -> Result<f64> {
    Workload::Fire.fire(tasks / 5, &submit)?;
    Ok(Workload::Fire.fire(tasks, submit)?[0])
}

fn fire_on(pool: &impl TimedPool, tasks: u64) -> Result<f64> {
    fire(tasks, |number| pool.execute(move || tally::add(number)))
}

fn plain<P: TimedPool>(tasks: u64) -> Result<f64> {
    fire_on(&P::start(WORKERS, CAPACITY)?, tasks)
}

fn captured<const WORDS: usize>() -> Shape {
    fn side<P: TimedPool, const WORDS: usize>(tasks: u64) -> Result<f64> {
        let pool = P::start(WORKERS, CAPACITY)?;
        fire(tasks, |number| {
            let payload = [number; WORDS];
            pool.execute(move || tally::add(black_box(&payload)[WORDS - 1]));
        })
    }
    let name = format!("{} bytes captured", WORDS * size_of::<u64>());
    shape(name, side::<Ours, WORDS>, side::<Crossbeam, WORDS>)
}

fn sized(name: String, workers: usize, capacity: usize) -> Shape {
    shape(
        name,
        move |tasks| fire_on(&Ours::start(workers, capacity)?, tasks),
        move |tasks| fire_on(&Crossbeam::start(workers, capacity)?, tasks),
    )
}

/// Only the submitter is timed, against workers that are held up, so that every submission overflows.
fn overflowing(name: &str, policy: Rejection) -> Shape {
    fn while_held(pool: &impl TimedPool, tasks: u64, submit: impl Fn(u64)) -> Result<f64> {
        let (_holding, held) = crossbeam_channel::bounded::<()>(0);
        for held in vec![held; WORKERS + TIGHT_CAPACITY] {
            pool.execute(move || _ = held.recv());
        }
        let start = Instant::now();
        (0..tasks).for_each(submit);
        Ok(nanos_each(start, tasks))
    }
    let ours = move |tasks| {
        let pool = Ours::start(WORKERS, TIGHT_CAPACITY)?;
        pool.0.tune(|settings| settings.rejection = policy)?;
        while_held(&pool, tasks, |number| {
            let _ = pool.0.execute(move || _ = black_box(number));
        })
    };
    let peer = move |tasks| {
        let pool = Crossbeam::start(WORKERS, TIGHT_CAPACITY)?;
        while_held(&pool, tasks, |number| {
            let refused = pool
                .sender
                .try_send(Box::new(move || _ = black_box(number)));
            match (refused.map_err(|full| full.into_inner()), policy) {
                (Err(task), Rejection::CallerRuns) => task(),
                (Err(task), Rejection::EvictOldest) => {
                    drop((pool.receiver.try_recv(), pool.sender.try_send(task)));
                }
                _ => {}
            }
        })
    };
    shape(format!("full, {name}"), ours, peer)
}

fn prioritised() -> Shape {
    let priority = |number: u64| (number % 7) as i32 + 1;
    let ours = move |tasks| {
        let pool = Ours::start(WORKERS, CAPACITY)?;
        fire(tasks, |number| {
            let task = pool.0.task().priority(priority(number));
            task.execute(move || tally::add(number))
                .expect("the pool waits");
        })
    };
    let peer = move |tasks| {
        let pool = Prioritised::start(WORKERS);
        fire(tasks, |number| {
            pool.execute(priority(number), move || tally::add(number))
        })
    };
    shape("seven priorities", ours, peer)
}

fn keyed(name: &str, max_threads: usize, key: fn(u64) -> u64) -> Shape {
    let ours = move |tasks| {
        let pool = Ours::start(WORKERS, CAPACITY)?;
        pool.0.tune(|settings| settings.max_threads = max_threads)?;
        fire(tasks, |number| {
            let task = pool.0.task().key(key(number));
            task.execute(move || tally::add(number))
                .expect("the pool waits");
        })
    };
    let peer = move |tasks| {
        let pool = Striped::start(WORKERS, CAPACITY)?;
        fire(tasks, |number| {
            pool.execute(key(number), move || tally::add(number))
        })
    };
    shape(name, ours, peer)
}

/// No task starts until all are queued, so that every key is in use at once.
fn all_keys_queued() -> Shape {
    fn fill_and_drain(
        tasks: u64,
        hold: impl Fn(usize, Boxed),
        submit: impl Fn(u64),
    ) -> Result<f64> {
        let (holding, held) = crossbeam_channel::bounded::<()>(0);
        for (worker, held) in vec![held; WORKERS].into_iter().enumerate() {
            hold(worker, Box::new(move || _ = held.recv()));
        }
        let start = Instant::now();
        (1..=tasks).for_each(submit);
        drop(holding);
        tally::wait_for(tally::expected(tasks))?;
        Ok(nanos_each(start, tasks))
    }
    let ours = |tasks| {
        let pool = Ours::start(WORKERS, tasks as usize)?;
        fill_and_drain(
            tasks,
            |_, hold| pool.execute(hold),
            |number| {
                let task = pool.0.task().key(number);
                task.execute(move || tally::add(number))
                    .expect("the pool has room");
            },
        )
    };
    let peer = |tasks| {
        let pool = Striped::start(WORKERS, WORKERS * tasks as usize)?;
        let hold = |worker: usize, hold| pool.0[worker].execute(hold);
        fill_and_drain(tasks, hold, |number| {
            pool.execute(number, move || tally::add(number))
        })
    };
    shape("a key for each, all queued at once", ours, peer)
}

fn awaited() -> Shape {
    let ours = |tasks| {
        let (pool, tokio) = (Ours::start(WORKERS, CAPACITY)?, Tokio::start(1, 0)?);
        let submit = |number| pool.0.submit(move || number).expect("the pool waits");
        let sum = |numbers| tokio.sum_of(numbers, submit, |result| result.expect("the task ran"));
        Ok(batches(tasks, |numbers| Some(sum(numbers)))?[0])
    };
    let peer = |tasks| {
        let tokio = Tokio::start(WORKERS, 0)?;
        Ok(batches(tasks, |numbers| Some(tokio.sum(numbers)))?[0])
    };
    shape("awaited from tokio", ours, peer)
}

/// Measures while `threads` others repeat `disturb`.
fn beside(
    threads: usize,
    disturb: impl Fn() + Sync,
    measure: impl FnOnce() -> Result<f64>,
) -> Result<f64> {
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                while !done.load(Relaxed) {
                    disturb();
                }
            });
        }
        let measured = measure();
        done.store(true, Relaxed);
        measured
    })
}

fn beside_hogs<P: TimedPool>(tasks: u64) -> Result<f64> {
    beside(2, spin_loop, || plain::<P>(tasks))
}

fn tuned(tasks: u64) -> Result<f64> {
    let pool = Ours::start(WORKERS, CAPACITY)?;
    let disturb = || {
        black_box((
            pool.0.tune(|settings| settings.queue_capacity ^= 1).is_ok(),
            pool.0.stats(),
        ));
        thread::sleep(Duration::from_millis(1));
    };
    beside(1, disturb, || fire_on(&pool, tasks))
}

fn in_span(measure: impl FnOnce() -> Result<f64>) -> Result<f64> {
    tracing::subscriber::with_default(tracing_subscriber::registry(), || {
        let span = tracing::info_span!("request");
        ensure!(!span.is_disabled(), "the span is disabled");
        span.in_scope(measure)
    })
}

fn in_span_ours(tasks: u64) -> Result<f64> {
    in_span(|| plain::<Ours>(tasks))
}

fn in_span_peer(tasks: u64) -> Result<f64> {
    let pool = Crossbeam::start(WORKERS, CAPACITY)?;
    in_span(|| {
        fire(tasks, |number| {
            let (span, subscriber) = (
                Span::current(),
                tracing::dispatcher::get_default(Clone::clone),
            );
            pool.execute(move || {
                tracing::dispatcher::with_default(&subscriber, move || {
                    span.in_scope(|| tally::add(number))
                });
            });
        })
    })
}

//! Gates and deadlines, so that a test never depends on timing and a hang fails.

use executor_runtime::Pool;
use executor_runtime::pool::{Outcome, PoolBuilder, Task, TaskError};
use std::io;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

/// Only a failing test waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);
/// A time-out that a test means to exceed.
pub(crate) const SHORT: Duration = Duration::from_millis(5);
/// A time-out that no test reaches.
pub(crate) const HOUR: Duration = Duration::from_secs(3600);
/// No system can map a stack this large.
pub(crate) const IMPOSSIBLE_STACK: usize = 1 << 60;

pub(crate) fn sized(core: usize, max: usize, capacity: usize) -> PoolBuilder {
    Pool::builder("test")
        .core_threads(core)
        .max_threads(max)
        .queue_capacity(capacity)
        .grace(HOUR)
}

#[track_caller]
pub(crate) fn eventually(mut condition: impl FnMut() -> bool) {
    test_support::eventually(|| condition().then_some(()));
}

#[track_caller]
pub(crate) fn result<T: 'static>(task: Task<T>) -> Result<T, TaskError> {
    task.join_timeout(PATIENCE)
        .expect("the handle never resolved")
}

#[track_caller]
pub(crate) fn outcome<T: 'static>(task: Task<T>) -> Outcome {
    result(task).map_or_else(|error| error.outcome(), |_| Outcome::Succeeded)
}

/// Shuts the pool down and checks that its accounts balance.
#[track_caller]
pub(crate) fn finish(pool: &Pool) {
    pool.shutdown();
    assert!(pool.await_termination(PATIENCE), "{:?}", pool.stats());
    let stats = pool.stats();
    assert_eq!(stats.submitted, stats.ended());
    assert_eq!(
        (stats.threads, stats.queue_depth, stats.abandoned),
        (0, 0, 0)
    );
}

/// Holds threads until it is opened. It ignores interrupts.
#[derive(Clone, Default)]
pub(crate) struct Gate(Arc<(Mutex<GateState>, Condvar)>);

#[derive(Default)]
struct GateState {
    open: bool,
    arrived: usize,
}

impl Gate {
    pub(crate) fn pass(&self) {
        let mut state = self.0.0.lock().unwrap();
        state.arrived += 1;
        let (_state, wait) = self
            .0
            .1
            .wait_timeout_while(state, PATIENCE * 2, |state| !state.open)
            .unwrap();
        assert!(!wait.timed_out(), "the gate never opened");
    }

    pub(crate) fn task(&self) -> impl Fn() + Send + Sync + use<> {
        let gate = self.clone();
        move || gate.pass()
    }

    pub(crate) fn open(&self) {
        self.0.0.lock().unwrap().open = true;
        self.0.1.notify_all();
    }

    pub(crate) fn arrived(&self) -> usize {
        self.0.0.lock().unwrap().arrived
    }

    #[track_caller]
    pub(crate) fn await_arrivals(&self, count: usize) {
        eventually(|| self.arrived() >= count);
    }
}

/// Keeps `count` workers busy until the gate is opened.
#[track_caller]
pub(crate) fn occupy(pool: &Pool, count: usize) -> Gate {
    let gate = Gate::default();
    for _ in 0..count {
        pool.execute(gate.task()).unwrap();
    }
    gate.await_arrivals(count);
    gate
}

/// What happened, in order.
#[derive(Clone)]
pub(crate) struct Trail<T>(Arc<Mutex<Vec<T>>>);

impl<T: Clone + Send + 'static> Trail<T> {
    pub(crate) fn new() -> Self {
        Self(Arc::default())
    }

    pub(crate) fn push(&self, mark: T) {
        self.0.lock().unwrap().push(mark);
    }

    pub(crate) fn task(&self, mark: T) -> impl FnOnce() + Send + use<T> {
        let trail = self.clone();
        move || trail.push(mark)
    }

    pub(crate) fn marks(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }
}

/// Calls its function when dropped.
pub(crate) struct OnDrop<F: FnMut()>(pub(crate) F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

static LOG: Mutex<Vec<u8>> = Mutex::new(Vec::new());

struct LogWriter;

impl io::Write for LogWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOG.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Starts collecting the log of the whole test process.
pub(crate) fn capture_log() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| {
        let subscriber = tracing_subscriber::fmt().with_writer(|| LogWriter).finish();
        tracing::subscriber::set_global_default(subscriber).unwrap();
    });
}

/// Waits for a log line that holds all of `parts`.
#[track_caller]
pub(crate) fn await_log(parts: &[&str]) {
    eventually(|| {
        let log = String::from_utf8_lossy(&LOG.lock().unwrap()).into_owned();
        log.lines()
            .any(|line| parts.iter().all(|part| line.contains(part)))
    });
}

//! Our pool is timed as it runs in production: with its alert rules on, and its statistics read every second.
//!
//! One observer serves every round. A new one for each would never get to its first second.

use std::hint::black_box;
use std::sync::{LazyLock, Mutex};
use std::thread;
use std::time::Duration;

use executor_runtime::Pool;
use executor_runtime::alert::Alerts;

static CURRENT: Mutex<Option<Pool>> = Mutex::new(None);

static ALERTS: LazyLock<Alerts> = LazyLock::new(|| {
    thread::spawn(|| {
        loop {
            thread::sleep(Duration::from_secs(1));
            black_box(
                CURRENT
                    .lock()
                    .expect("no holder panics")
                    .as_ref()
                    .map(Pool::stats),
            );
        }
    });
    Alerts::new("bench").expect("a thread can start")
});

/// The pool is observed until this is dropped.
pub(crate) struct Observed(());

impl Observed {
    pub(crate) fn new(pool: &Pool) -> Self {
        ALERTS.watch(pool);
        *CURRENT.lock().expect("no holder panics") = Some(pool.clone());
        Self(())
    }
}

impl Drop for Observed {
    fn drop(&mut self) {
        CURRENT.lock().expect("no holder panics").take();
    }
}

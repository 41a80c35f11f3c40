//! The primitives that the pool and `interrupt` are built on.
//!
//! They import nothing else that blocks, spawns or tells time, so `tests/loom` can compile the
//! same source against modelled versions of this module's names.

use std::io;
use std::time::Duration;

pub(crate) use parking_lot::{Mutex, MutexGuard};
pub(crate) use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};
pub(crate) use std::thread::{Thread, current, park, park_timeout};
pub(crate) use std::thread_local;

/// Starts a detached thread.
pub(crate) fn spawn(
    name: String,
    stack_size: Option<usize>,
    main: impl FnOnce() + Send + 'static,
) -> io::Result<Thread> {
    let mut builder = std::thread::Builder::new().name(name);
    if let Some(bytes) = stack_size {
        builder = builder.stack_size(bytes);
    }
    Ok(builder.spawn(main)?.thread().clone())
}

/// The processor's cycle counter in nanoseconds: less than half the cost of `Instant::now`.
#[derive(Debug)]
pub(crate) struct Clock {
    source: quanta::Clock,
    /// On one CPU the thread being waited for cannot run during a spin.
    may_spin: bool,
}

impl Clock {
    pub(crate) fn new() -> Self {
        Self {
            source: quanta::Clock::new(),
            may_spin: std::thread::available_parallelism().is_ok_and(|cpus| cpus.get() > 1),
        }
    }

    #[inline]
    pub(crate) fn now(&self) -> u64 {
        self.source.delta_as_nanos(0, self.source.raw())
    }

    /// Spins until `ready` or for `limit`. It never yields: beside busy threads a yield costs a
    /// whole time slice.
    #[inline]
    pub(crate) fn spin_until(&self, limit: Duration, ready: impl Fn() -> bool) -> bool {
        if ready() {
            return true;
        }
        if !self.may_spin {
            return false;
        }
        let end = self.now() + limit.as_nanos() as u64;
        while self.now() < end {
            for _ in 0..4 {
                std::hint::spin_loop();
                if ready() {
                    return true;
                }
            }
        }
        false
    }
}

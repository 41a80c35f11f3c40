//! The primitives that the pool and `interrupt` are built on.
//!
//! They import nothing else that blocks, spawns or tells time, so `tests/loom` can compile the
//! same source against modelled versions of this module's names.

use std::io;
use std::sync::LazyLock;
use std::time::Duration;

pub(crate) use spin::mutex::SpinMutexGuard as MutexGuard;
pub(crate) use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};
pub(crate) use std::thread::{Thread, current, park, park_timeout};
pub(crate) use std::thread_local;

/// A lock for critical sections of a few nanoseconds. Unlocking is a plain store, half the cost of
/// a lock that has sleepers to wake, so a contender that has spun in vain polls instead.
pub(crate) struct Mutex<T> {
    value: spin::mutex::SpinMutex<T>,
    /// Held by the one contender that polls; the others sleep on it.
    line: parking_lot::Mutex<()>,
}

/// Spin-loop hints between attempts. The long pauses let the holder keep its cache line.
const BACKOFF: [u32; 7] = [2, 4, 32, 64, 64, 64, 64];
const POLL_INTERVAL: Duration = Duration::from_micros(10);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self {
            value: spin::mutex::SpinMutex::new(value),
            line: parking_lot::Mutex::new(()),
        }
    }

    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.value
            .try_lock()
            .unwrap_or_else(|| self.lock_contended())
    }

    #[cold]
    fn lock_contended(&self) -> MutexGuard<'_, T> {
        let mut turn = None;
        loop {
            for pause in BACKOFF {
                (0..pause).for_each(|_| std::hint::spin_loop());
                if let Some(guard) = self.value.try_lock() {
                    return guard;
                }
            }
            match turn {
                None => turn = Some(self.line.lock()),
                Some(_) => std::thread::sleep(POLL_INTERVAL),
            }
        }
    }
}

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
    /// The first call calibrates the counter, which takes up to 200 ms.
    #[inline]
    pub(crate) fn get() -> &'static Self {
        static CLOCK: LazyLock<Clock> = LazyLock::new(|| Clock {
            source: quanta::Clock::new(),
            may_spin: std::thread::available_parallelism().is_ok_and(|cpus| cpus.get() > 1),
        });
        &CLOCK
    }

    #[inline]
    pub(crate) fn now(&self) -> u64 {
        self.source.delta_as_nanos(0, self.source.raw())
    }

    /// Lets a short time pass without a look at memory that another thread is about to write.
    #[inline]
    pub(crate) fn pause(&self, length: Duration) {
        if self.may_spin {
            let end = self.now() + length.as_nanos() as u64;
            while self.now() < end {
                std::hint::spin_loop();
            }
        }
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

//! The names of `src/sync.rs`, modelled. Time stands still, so a time-out is either zero or never.

use std::io;
use std::time::Duration;

pub(crate) use loom::sync::MutexGuard;
pub(crate) use loom::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};

pub(crate) struct Mutex<T>(loom::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }
}

macro_rules! modelled_thread_local {
    (static $name:ident: $kind:ty = const { $value:expr };) => {
        loom::thread_local!(static $name: $kind = $value);
    };
}
pub(crate) use modelled_thread_local as thread_local;

/// A park token. loom's own `unpark` also releases a thread that waits for a mutex.
#[derive(Clone, Default)]
pub(crate) struct Thread(std::sync::Arc<(loom::sync::Mutex<bool>, loom::sync::Condvar)>);

loom::thread_local!(static THREAD: std::cell::OnceCell<Thread> = std::cell::OnceCell::new());

impl Thread {
    pub(crate) fn unpark(&self) {
        *self.0.0.lock().unwrap() = true;
        self.0.1.notify_one();
    }
}

pub(crate) fn current() -> Thread {
    THREAD.with(|thread| thread.get_or_init(Thread::default).clone())
}

pub(crate) fn park() {
    let Thread(token) = current();
    let mut unparked = token.0.lock().unwrap();
    while !*unparked {
        unparked = token.1.wait(unparked).unwrap();
    }
    *unparked = false;
}

pub(crate) fn park_timeout(limit: Duration) {
    if !limit.is_zero() {
        park();
    }
}

/// The watchdog multiplies the interleavings, so it runs only for a pool named `watched`.
pub(crate) fn spawn(
    name: String,
    _stack_size: Option<usize>,
    main: impl FnOnce() + Send + 'static,
) -> io::Result<Thread> {
    let thread = Thread::default();
    if !name.starts_with("watchdog") || name.ends_with("watched") {
        let own = thread.clone();
        let builder = loom::thread::Builder::new().stack_size(1 << 16);
        builder.spawn(move || {
            THREAD.with(|thread| thread.get_or_init(|| own).clone());
            main();
        })?;
    }
    Ok(thread)
}

pub(crate) struct Clock;

impl Clock {
    pub(crate) fn get() -> &'static Self {
        &Self
    }

    pub(crate) fn now(&self) -> u64 {
        0
    }

    pub(crate) fn pause(&self, _length: Duration) {}

    /// A spin changes nothing, so it ends at once.
    pub(crate) fn spin_until(&self, _limit: Duration, _ready: impl Fn() -> bool) -> bool {
        false
    }
}

//! Waits that end early on an interrupt. Raising a signal unparks its thread.

use super::{Interrupted, check};
use crate::sync::{self, AtomicBool, Thread};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

/// Sleeps for `duration`, or until the current task is interrupted.
pub fn sleep(duration: Duration) -> Result<(), Interrupted> {
    park_until(Instant::now().checked_add(duration), || false).map(drop)
}

/// Polls `future` on this thread, parking between polls, and drops it on an interrupt.
pub(crate) fn block_on<F: Future>(future: F) -> Result<F::Output, Interrupted> {
    let output = block_on_for(Duration::MAX, future)?;
    Ok(output.expect("a wait with no limit cannot expire"))
}

/// Like [`block_on`], but gives `None` after `limit`. The future is polled at least once.
pub(crate) fn block_on_for<F: Future>(
    limit: Duration,
    future: F,
) -> Result<Option<F::Output>, Interrupted> {
    let deadline = Instant::now().checked_add(limit);
    let unparker = Arc::new(Unparker {
        woken: AtomicBool::new(false),
        thread: sync::current(),
    });
    let waker = Waker::from(unparker.clone());
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Ok(Some(output));
        }
        if !park_until(deadline, || unparker.woken.swap(false, Acquire))? {
            return Ok(None);
        }
    }
}

/// Whether `ready` came true before the deadline.
fn park_until(deadline: Option<Instant>, ready: impl Fn() -> bool) -> Result<bool, Interrupted> {
    loop {
        check()?;
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        match left {
            Some(Duration::ZERO) => return Ok(false),
            _ if ready() => return Ok(true),
            Some(left) => sync::park_timeout(left),
            None => sync::park(),
        }
    }
}

struct Unparker {
    /// A wait nested inside a poll may use up the thread's park token, but not this.
    woken: AtomicBool,
    thread: Thread,
}

impl Wake for Unparker {
    fn wake(self: Arc<Self>) {
        // Pairs with the swap in `block_on_for`.
        self.woken.swap(true, Release);
        self.thread.unpark();
    }
}

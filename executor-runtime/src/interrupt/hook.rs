//! Code that runs when the current task is interrupted.

use super::signal::Listener;
use super::{Reason, Signal};
use crate::sync::{self, AtomicU64};
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};

/// Hooks that never return must not use up the process's threads.
const MAX_RUNNING_HOOKS: u64 = 1024;

/// Runs `hook` if the current task is interrupted while the returned guard lives, or at once if it
/// already has been. Use it for a driver that has a cancel of its own.
///
/// The hook gets a thread to itself, so it may block, and neither that nor a panic delays another
/// time-out. Outside a task it never runs.
///
/// ```
/// # struct Query; impl Query { fn canceller(&self) -> Self { Self } fn cancel(self) {} fn run(&self) {} }
/// # let query = Query;
/// let canceller = query.canceller();
/// let hook = executor_runtime::interrupt::on_interrupt(move || canceller.cancel());
/// query.run();
/// hook.disarm();
/// ```
pub fn on_interrupt(hook: impl FnOnce() + Send + 'static) -> Hook {
    let (running, over) = mpsc::channel::<()>();
    let threads = Signal::with_current(|signal| signal.hook_threads.clone());
    let listening = on_interrupt_inline(move |_| {
        if let Some(threads) = threads {
            threads.start(move || {
                let _until_the_hook_ends = running;
                hook();
            });
        }
    });
    Hook {
        listening,
        over: parking_lot::Mutex::new(over),
    }
}

/// Keeps a hook from [`on_interrupt`] armed. Dropping it withdraws a hook that has not been
/// triggered, and does not wait for one that has.
#[must_use = "the hook is withdrawn when this is dropped; keep it with `let _hook = ...`"]
pub struct Hook {
    listening: Listening,
    /// Disconnects once the hook has run or been dropped. The lock only makes `Hook` `Sync`.
    over: parking_lot::Mutex<mpsc::Receiver<()>>,
}

impl Hook {
    /// Withdraws the hook or, if it has been triggered, blocks until it has finished. After this a
    /// connection can go back to its pool with no cancel still on its way.
    pub fn disarm(self) {
        drop(self.listening);
        let _disconnected = self.over.into_inner().recv();
    }
}

impl fmt::Debug for Hook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hook").finish_non_exhaustive()
    }
}

/// Like [`on_interrupt`] for our own wake-ups. `listener` runs on the interrupting thread, which
/// may be a watchdog, so it must be quick. It can still be running after the guard is dropped.
pub(crate) fn on_interrupt_inline(listener: impl FnOnce(Reason) + Send + 'static) -> Listening {
    listen(listener, false)
}

/// Like [`on_interrupt_inline`] for a listener that only passes the interrupt on to other tasks.
pub(crate) fn relay(listener: impl FnOnce(Reason) + Send + 'static) -> Listening {
    listen(listener, true)
}

fn listen(listener: impl FnOnce(Reason) + Send + 'static, is_relay: bool) -> Listening {
    Listening(Signal::with_current(Arc::clone).map(|signal| {
        let call = Box::new(listener);
        let key = signal.listen(Listener { call, is_relay });
        (signal, key)
    }))
}

/// Withdraws a listener when dropped.
#[must_use]
pub(crate) struct Listening(Option<(Arc<Signal>, u64)>);

impl Drop for Listening {
    fn drop(&mut self) {
        if let Some((signal, key)) = &self.0 {
            drop(signal.unlisten(*key));
        }
    }
}

impl fmt::Debug for Listening {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listening").finish_non_exhaustive()
    }
}

/// The threads that run one pool's interrupt hooks.
#[derive(Default)]
pub(crate) struct HookThreads {
    running: AtomicU64,
    panics: AtomicU64,
}

impl HookThreads {
    pub(crate) fn panics(&self) -> u64 {
        self.panics.load(Relaxed)
    }

    fn start(self: Arc<Self>, hook: impl FnOnce() + Send + 'static) {
        let has_room = self.running.fetch_add(1, Relaxed) < MAX_RUNNING_HOOKS;
        let place = Place(self);
        if !has_room {
            tracing::error!("an interrupt hook was not run: {MAX_RUNNING_HOOKS} have not returned");
            return;
        }
        let started = sync::spawn("interrupt-hook".into(), None, move || {
            if catch_unwind(AssertUnwindSafe(hook)).is_err() {
                place.count_panic();
            }
        });
        if let Err(error) = started {
            tracing::error!(%error, "an interrupt hook was not run: the system refused a thread");
        }
    }
}

/// One of the `MAX_RUNNING_HOOKS`.
struct Place(Arc<HookThreads>);

impl Place {
    fn count_panic(&self) {
        tracing::error!("an interrupt hook panicked");
        self.0.panics.fetch_add(1, Relaxed);
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.0.running.fetch_sub(1, Relaxed);
    }
}

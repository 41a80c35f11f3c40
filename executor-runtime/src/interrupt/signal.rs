//! The state shared between a running task and whoever may interrupt or inspect it.
//!
//! A worker keeps one signal from task to task, so a task costs no allocation. A signal is raised
//! at most once and is then thrown away, which is why a late interrupt cannot reach the next task.

use super::{HookThreads, Reason};
use crate::sync::{self, AtomicBool, AtomicU8, AtomicU64, Mutex, Thread};
use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

sync::thread_local! {
    static CURRENT: RefCell<Option<Arc<Signal>>> = const { RefCell::new(None) };
}

/// `Signal::reason` holds an index into this, plus one.
const REASONS: [Reason; 3] = [Reason::TimedOut, Reason::Cancelled, Reason::Shutdown];

pub(super) struct Listener {
    pub(super) call: Box<dyn FnOnce(Reason) + Send>,
    /// It only passes the interrupt on to other tasks, and does nothing to stop this one.
    pub(super) is_relay: bool,
}

pub(crate) struct Signal {
    /// Stored with `Release` under the `notes` lock; pairs with the load in `reason`.
    reason: AtomicU8,
    /// Whether `reset` has anything to do. Only the task's thread uses it.
    used: AtomicBool,
    // For display only, so a reader may see one updated and not yet the other.
    done: AtomicU64,
    total: AtomicU64,
    notes: Mutex<Notes>,
    thread: Thread,
    pub(crate) hook_threads: Arc<HookThreads>,
}

#[derive(Default)]
struct Notes {
    listeners: Vec<(u64, Listener)>,
    /// Never reset, so a key that outlives its task matches nothing.
    next_key: u64,
    checkpoint: Option<&'static str>,
    grace: Option<Duration>,
}

/// What remains to be done after [`Signal::raise`], once the caller holds no lock.
#[must_use]
pub(crate) struct Wakeup {
    reason: Reason,
    thread: Thread,
    listeners: Vec<(u64, Listener)>,
}

impl Wakeup {
    /// Whether it will do more for the task than wake it: close a socket, say, or call a hook.
    pub(crate) fn has_hooks(&self) -> bool {
        self.listeners
            .iter()
            .any(|(_, listener)| !listener.is_relay)
    }

    pub(crate) fn deliver(self) {
        self.thread.unpark();
        for (_, listener) in self.listeners {
            (listener.call)(self.reason);
        }
    }
}

impl Signal {
    /// A signal for tasks that run on the calling thread.
    pub(crate) fn new(hook_threads: Arc<HookThreads>) -> Arc<Self> {
        Arc::new(Self {
            reason: AtomicU8::new(0),
            used: AtomicBool::new(false),
            done: AtomicU64::new(0),
            total: AtomicU64::new(0),
            notes: Mutex::new(Notes::default()),
            thread: sync::current(),
            hook_threads,
        })
    }

    /// Makes `signal` the calling thread's, and returns the one it had.
    pub(crate) fn replace_current(signal: Option<Arc<Self>>) -> Option<Arc<Self>> {
        CURRENT.try_with(|current| current.replace(signal)).ok()?
    }

    #[inline]
    pub(crate) fn with_current<T>(read: impl FnOnce(&Arc<Self>) -> T) -> Option<T> {
        CURRENT
            .try_with(|current| current.borrow().as_ref().map(read))
            .ok()?
    }

    #[inline]
    pub(crate) fn reason(&self) -> Option<Reason> {
        let code = self.reason.load(Acquire).checked_sub(1)?;
        Some(REASONS[usize::from(code)])
    }

    /// Sets the flag and claims the listeners in one step, so that a task which sees the flag and
    /// returns at once cannot withdraw them.
    pub(crate) fn raise(&self, reason: Reason) -> Wakeup {
        let mut notes = self.notes.lock();
        self.reason.store(reason as u8 + 1, Release);
        Wakeup {
            reason,
            thread: self.thread.clone(),
            listeners: std::mem::take(&mut notes.listeners),
        }
    }

    /// Returns the key for `unlisten`, or calls the listener now if the signal is already raised.
    pub(super) fn listen(&self, listener: Listener) -> u64 {
        self.used.store(true, Relaxed);
        let mut notes = self.notes.lock();
        let key = notes.next_key;
        notes.next_key += 1;
        match self.reason() {
            None => notes.listeners.push((key, listener)),
            Some(reason) => {
                drop(notes);
                (listener.call)(reason);
            }
        }
        key
    }

    /// Gives the listener back, unless an interrupt or the end of the task has claimed it.
    pub(super) fn unlisten(&self, key: u64) -> Option<Listener> {
        let mut notes = self.notes.lock();
        let index = notes.listeners.iter().rposition(|(k, _)| *k == key)?;
        Some(notes.listeners.remove(index).1)
    }

    pub(super) fn set_checkpoint(&self, step: &'static str) {
        self.used.store(true, Relaxed);
        self.notes.lock().checkpoint = Some(step);
    }

    #[inline]
    pub(super) fn set_progress(&self, done: u64, total: u64) {
        self.used.store(true, Relaxed);
        self.done.store(done, Relaxed);
        self.total.store(total, Relaxed);
    }

    pub(crate) fn checkpoint(&self) -> Option<&'static str> {
        self.notes.lock().checkpoint
    }

    /// Tells the task, just before its signal is raised, how long it will have to stop.
    pub(crate) fn set_grace(&self, grace: Duration) {
        self.notes.lock().grace = Some(grace);
    }

    #[cfg(unix)]
    pub(super) fn grace(&self) -> Option<Duration> {
        self.notes.lock().grace
    }

    pub(crate) fn progress(&self) -> Option<(u64, u64)> {
        Some((self.done.load(Relaxed), self.total.load(Relaxed))).filter(|&both| both != (0, 0))
    }

    #[inline]
    pub(crate) fn needs_reset(&self) -> bool {
        self.used.load(Relaxed)
    }

    /// Forgets what the task left behind. This may run the destructors of its hooks.
    pub(crate) fn reset(&self) {
        self.set_progress(0, 0);
        self.used.store(false, Relaxed);
        let mut notes = self.notes.lock();
        notes.checkpoint = None;
        let leftovers = std::mem::take(&mut notes.listeners);
        drop(notes);
        drop(leftovers);
    }
}

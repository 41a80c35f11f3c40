//! Callbacks, each on a thread of its own behind a bounded queue, so that a slow one delays only itself.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::mpsc::{self, SyncSender};
use std::thread;

use super::{Alert, AlertState, Severity};

/// How many messages may wait for one callback.
const BACKLOG: usize = 4_096;

/// Dropping it ends its thread, once that has delivered what is queued.
pub(super) struct Subscriber {
    queue: SyncSender<Arc<Alert>>,
    undelivered: Arc<AtomicUsize>,
}

impl Subscriber {
    /// The thread starts now, as one of the alerts is that no more can.
    pub(super) fn spawn(mut callback: impl FnMut(&Alert) + Send + 'static) -> io::Result<Self> {
        let (queue, alerts) = mpsc::sync_channel::<Arc<Alert>>(BACKLOG);
        let undelivered = Arc::new(AtomicUsize::new(0));
        let remaining = Arc::clone(&undelivered);
        thread::Builder::new()
            .name("alert-callback".into())
            .spawn(move || {
                for alert in alerts {
                    // The panic hook has reported it, and the next alert may fare better.
                    let _ = catch_unwind(AssertUnwindSafe(|| callback(&alert)));
                    // Pairs with `is_idle`, so that a drain sees what the callback did.
                    remaining.fetch_sub(1, Release);
                }
            })?;
        Ok(Self { queue, undelivered })
    }

    /// `false` if the queue is full.
    pub(super) fn offer(&self, alert: &Arc<Alert>) -> bool {
        self.undelivered.fetch_add(1, Relaxed);
        let taken = self.queue.try_send(Arc::clone(alert)).is_ok();
        if !taken {
            self.undelivered.fetch_sub(1, Relaxed);
        }
        taken
    }

    pub(super) fn is_idle(&self) -> bool {
        self.undelivered.load(Acquire) == 0
    }
}

/// The callback that every [`Alerts`](super::Alerts) has.
pub(super) fn log(alert: &Alert) {
    let tasks: Vec<_> = alert.tasks.iter().map(ToString::to_string).collect();
    let tasks = (!tasks.is_empty()).then(|| tasks.join("; "));
    macro_rules! log {
        ($level:ident) => {
            tracing::$level!(
                target: "executor_runtime::alert",
                kind = %alert.kind,
                state = %alert.state,
                app = alert.app,
                instance = alert.instance,
                pool = alert.pool,
                job = alert.job,
                summary = alert.summary,
                tasks,
                advice = alert.advice,
                "alert"
            )
        };
    }
    match (alert.state, alert.severity) {
        (AlertState::Resolved, _) | (_, Severity::Info) => log!(info),
        (_, Severity::Warning) => log!(warn),
        (_, Severity::Critical) => log!(error),
    }
}

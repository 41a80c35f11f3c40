//! The thread that merges tables and evicts from them.
//!
//! It exists only while there is such work, but stays for a while in between: the allocator may give each new
//! thread another arena, and every arena would keep the memory of a merge.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::retention::{EVICT_AT, HOLD_EVICTING_AT, HOLD_MERGING_AT};
use super::{Inner, StoreError};

const KEEP_ALIVE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rewrite {
    Merge { is_quiet: bool },
    Evict,
}

impl Rewrite {
    /// The percentage of `max_size` past which nothing is added to the tables meanwhile.
    pub(super) fn hold_at(self) -> u64 {
        match self {
            Self::Merge { .. } => HOLD_MERGING_AT,
            Self::Evict => HOLD_EVICTING_AT,
        }
    }

    fn perform(self, store: &Inner) -> Result<(), StoreError> {
        match self {
            Self::Merge { is_quiet } => store.tables.merge(is_quiet, store.share(EVICT_AT)),
            Self::Evict => store.tables.evict(store.plan_eviction()?),
        }
    }
}

#[derive(Default)]
pub(super) struct Rewriter {
    worker: Option<Worker>,
    current: Option<Rewrite>,
}

struct Worker {
    orders: Sender<(Arc<Inner>, Rewrite)>,
    outcomes: Receiver<Result<(), StoreError>>,
    thread: JoinHandle<()>,
    used: Instant,
}

impl Rewriter {
    pub(super) fn current(&self) -> Option<Rewrite> {
        self.current
    }

    /// The calling thread is unparked when the rewrite has ended.
    pub(super) fn start(&mut self, store: &Arc<Inner>, rewrite: Rewrite) -> Result<(), StoreError> {
        let worker = self.worker.take().map_or_else(Worker::spawn, Ok);
        let worker = self
            .worker
            .insert(worker.map_err(StoreError::io(&store.path()))?);
        // A thread that has died is found out by `finished`.
        let _ = worker.orders.send((Arc::clone(store), rewrite));
        self.current = Some(rewrite);
        Ok(())
    }

    /// The rewrite that has ended since the last call, or why it failed.
    pub(super) fn finished(&mut self, store: &Inner) -> Option<Result<Rewrite, StoreError>> {
        let worker = self.worker.as_mut()?;
        let outcome = match worker.outcomes.try_recv() {
            Ok(outcome) => {
                worker.used = Instant::now();
                outcome
            }
            Err(TryRecvError::Empty) => {
                if self.current.is_none() && worker.used.elapsed() > KEEP_ALIVE {
                    self.stop();
                }
                return None;
            }
            Err(TryRecvError::Disconnected) => {
                self.stop();
                Err(StoreError::damaged(
                    &store.path(),
                    "its tables cannot be merged",
                ))
            }
        };
        self.current.take().map(|rewrite| outcome.map(|()| rewrite))
    }

    /// Waits for the thread to end.
    pub(super) fn stop(&mut self) {
        if let Some(Worker { orders, thread, .. }) = self.worker.take() {
            drop(orders);
            let _ = thread.join();
        }
    }
}

impl Worker {
    fn spawn() -> std::io::Result<Self> {
        let (orders, ordered) = mpsc::channel::<(Arc<Inner>, Rewrite)>();
        let (report, outcomes) = mpsc::channel();
        let keeper = thread::current();
        let serve = move || {
            for (store, rewrite) in ordered {
                let _ = report.send(rewrite.perform(&store));
                keeper.unpark();
            }
        };
        let thread = thread::Builder::new().name("executor-merge".into());
        Ok(Self {
            orders,
            outcomes,
            thread: thread.spawn(serve)?,
            used: Instant::now(),
        })
    }
}

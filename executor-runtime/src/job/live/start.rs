//! Step 1: giving a run to its pool, beginning it, and hearing how its task ends.

use std::borrow::Cow;
use std::sync::Arc;
use std::thread;
use std::time::{Instant, SystemTime};

use parking_lot::MutexGuard;

use super::{HandlerTask, LiveRun, State};
use crate::interrupt::Reason;
use crate::job::execute;
use crate::job::process::Role;
use crate::job::verdict::Stop;
use crate::pool::{Observer, Outcome, TaskError, TaskId};
use crate::store::{Batch, RunStatus};

impl LiveRun {
    /// Gives the run to its pool. A loop, as a pool that has shut down refuses each of a lane's runs in turn.
    pub(in crate::job) fn launch(self: Arc<Self>) {
        let mut next = Some(self);
        while let Some(run) = next {
            next = run.submit();
        }
    }

    fn submit(self: &Arc<Self>) -> Option<Arc<Self>> {
        let mut state = self.state.lock();
        if state.handler != HandlerTask::NotSubmitted {
            return None;
        }
        state.handler = HandlerTask::Submitting;
        state.submissions += 1;
        let submission = state.submissions;
        drop(state);

        let (pool, run) = (&self.job.pool, Arc::clone(self));
        let mut task = pool
            .task()
            .guaranteed()
            .name(match self.shard.total {
                1 => Cow::Borrowed("shard 0 of 1"),
                total => format!("shard {} of {total}", self.shard.index).into(),
            })
            .origin(self.job.handler.origin)
            .run(self.label())
            .watch(Arc::new(HandlerObserver(Arc::clone(self))));
        if let Some(limit) = self.timeout {
            task = task.timeout(limit);
        }
        let submitted = task.submit_fallible(move || execute::run_handler(&run));

        let mut state = self.state.lock();
        match submitted {
            Ok(task)
                if state.handler == HandlerTask::Submitting && state.submissions == submission =>
            {
                state.handler = HandlerTask::Submitted(task.id());
                let stopped_meanwhile = state.ending.stop.as_ref().map(Stop::reason);
                drop(state);
                if let Some(reason) = stopped_meanwhile {
                    pool.interrupt(task.id(), reason);
                }
                None
            }
            Ok(_) => None,
            Err(refused) => {
                state
                    .ending
                    .stop
                    .get_or_insert(Stop::Failed(refused.to_string()));
                state.handler = HandlerTask::Ended { interrupted: false };
                drop(state);
                self.settle()
            }
        }
    }

    /// Called by the worker. `true` once the start is stored, so that the handler may be called.
    pub(in crate::job) fn begin(&self) -> bool {
        let hooks = self.core.hooks.read().clone();
        let refused = hooks.and_then(|hooks| hooks.gate(&self.snapshot()).err());
        let mut state = self.state.lock();
        if let Some(why) = refused {
            state.ending.stop.get_or_insert(Stop::HandedBack(why));
        }
        // A drain takes a while to hand back a long queue. A job's process has a run that began in the service.
        if self.core.draining.initialized() && self.core.catalog.role != Role::Child {
            state.ending.stop.get_or_insert(Stop::Drain);
        }
        if state.ending.stop.is_some() {
            return false;
        }
        let started_at = SystemTime::now();
        state.stalled = !self.store_start(&mut state, started_at);
        if state.stalled || state.ending.stop.is_some() {
            return false;
        }
        self.worker.get_or_init(thread::current);
        state.began = Some(Instant::now());
        state.record.started_at = Some(started_at);
        self.change_status(&mut state, RunStatus::Running);
        true
    }

    /// Leaves the record as it was, since the run may be stopped while this waits for the disk.
    fn store_start(&self, state: &mut MutexGuard<'_, State>, at: SystemTime) -> bool {
        let (store, record, mut batch) = (&self.core.store, &mut state.record, Batch::new());
        (record.status, record.started_at) = (RunStatus::Running, Some(at));
        batch.update_run(record);
        (record.status, record.started_at) = (RunStatus::Queued, None);
        if store.is_behind() || store.commit(&batch).is_err() {
            return false;
        }
        let is_safe = !store.syncs() || MutexGuard::unlocked(state, || store.sync()).is_ok();
        if !is_safe {
            self.stage(state);
        }
        is_safe
    }
}

/// Hears how the handler's task ends.
struct HandlerObserver(Arc<LiveRun>);

impl Observer for HandlerObserver {
    fn ended(&self, _: TaskId, error: Option<&TaskError>) {
        let run = &self.0;
        let reason = match error.map(TaskError::outcome) {
            Some(Outcome::TimedOut) => Some(Reason::TimedOut),
            Some(Outcome::Cancelled) => Some(Reason::Cancelled),
            Some(Outcome::Aborted) => Some(Reason::Shutdown),
            _ => None,
        };
        // The listener may not have run yet, and a task that never started has none.
        reason
            .into_iter()
            .for_each(|reason| run.interrupted(reason));
        error.into_iter().for_each(|error| run.note_ending(error));
        let mut state = run.state.lock();
        if state.stalled && error.is_none() && state.ending.stop.is_none() {
            // It keeps its place in its lane, and goes to the pool again when the store has recovered.
            (state.stalled, state.handler) = (false, HandlerTask::NotSubmitted);
            drop(state);
            run.core.stalled.lock().push(Arc::clone(run));
            run.core.has_waiting.notify_one();
            return;
        }
        if let Some(panic) = error.filter(|error| error.is_panic()) {
            let text = panic.message().unwrap_or_default();
            state.ending.returned = Some(Err(format!("the handler panicked: {text}")));
        }
        state.handler = HandlerTask::Ended {
            interrupted: reason.is_some(),
        };
        drop(state);
        run.advance();
    }

    fn released(&self, _: TaskId) {
        self.0.abandoned_code_returned();
    }
}

//! Steps 2 to 4: stopping a run, giving it its final status and taking it out of its lane.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::{HandlerTask, LiveRun, State};
use crate::interrupt::Reason;
use crate::job::lanes::Lanes;
use crate::job::layer::TARGET;
use crate::job::process::Role;
use crate::job::verdict::Stop;
use crate::pool::TaskError;
use crate::store::{Batch, Run, RunStatus, clip};

const MESSAGE_BYTES: usize = 16 * 1024;

impl LiveRun {
    /// Stops the run, unless it is being stopped already.
    pub(in crate::job) fn stop(&self, stop: Stop) {
        if stop.is_final() {
            self.call_off();
        }
        self.stop_if(stop, |_| true);
    }

    /// Rules out another attempt, whatever stopped the run first, and also if the process dies before it ends.
    fn call_off(&self) {
        let mut state = self.state.lock();
        if state.ended.is_none() && !std::mem::replace(&mut state.record.terms.called_off, true) {
            self.stage(&state);
            drop(state);
            self.core.store.flush();
        }
    }

    /// Stops the run for a drain, if it has not begun.
    pub(in crate::job) fn hand_back(&self) {
        self.stop_if(Stop::Drain, |state| state.began.is_none());
    }

    fn stop_if(&self, stop: Stop, wanted: impl FnOnce(&State) -> bool) {
        let mut state = self.state.lock();
        if state.ending.stop.is_some() || !wanted(&state) {
            return;
        }
        let reason = state.ending.stop.insert(stop).reason();
        match state.handler {
            HandlerTask::NotSubmitted => {
                state.handler = HandlerTask::Ended { interrupted: false };
                drop(state);
                self.advance();
            }
            HandlerTask::Submitted(task) => {
                drop(state);
                self.job.pool.interrupt(task, reason);
            }
            HandlerTask::Submitting | HandlerTask::Ended { .. } => {}
        }
    }

    /// The handler's task has been interrupted, by us or by its pool.
    pub(in crate::job) fn interrupted(self: &Arc<Self>, reason: Reason) {
        let limit = self
            .timeout
            .or_else(|| self.job.pool.settings().run_timeout);
        let mut state = self.state.lock();
        // The pool also times a handler out when a sub-task that shares its thread is abandoned.
        let ran = state.began.map(|began| began.elapsed()).unwrap_or_default();
        let limit = limit.filter(|&limit| ran + Duration::from_millis(100) >= limit);
        state.ending.stop.get_or_insert(match reason {
            Reason::TimedOut => Stop::TimedOut(limit),
            Reason::Cancelled => Stop::Cancelled,
            Reason::Shutdown => Stop::PoolShutDown,
        });
        drop(state);
        let is_first = self.tree.freeze();
        self.tree.halt(reason);
        self.tree.watch();
        if is_first {
            self.stop_subtasks();
        }
    }

    /// Notes what the end of one of the run's tasks means for the message and the lane.
    pub(in crate::job) fn note_ending(&self, error: &TaskError) {
        if error.is_abandoned() || error.was_hooked() {
            self.note(|ending| {
                ending.abandoned += i64::from(error.is_abandoned());
                ending.hooked |= error.was_hooked();
            });
        }
    }

    pub(in crate::job) fn abandoned_code_returned(&self) {
        self.note(|ending| ending.abandoned -= 1);
        self.advance();
    }

    /// Ends the run although its code has not stopped, as a drain has run out of time.
    pub(in crate::job) fn give_up(&self) {
        self.state.lock().given_up = true;
        self.advance();
    }

    /// Takes an ended run out of its lane although its code still runs.
    pub(in crate::job) fn release(&self) {
        self.state.lock().released = true;
        self.advance();
    }

    pub(in crate::job) fn advance(&self) {
        if let Some(next) = self.settle() {
            next.launch();
        }
    }

    /// Takes whichever of steps 3 and 4 are due, and returns the run to launch in this one's place. It holds
    /// the lanes throughout, so whoever reads a final status and triggers again finds the shard free.
    #[must_use]
    pub(super) fn settle(&self) -> Option<Arc<Self>> {
        let mut lanes = self.core.lanes.lock();
        let mut state = self.state.lock();
        let has_outcomes = matches!(state.handler, HandlerTask::Ended { .. })
            && (state.began.is_none() || self.tree.try_finish());
        let is_over = has_outcomes && state.ending.abandoned <= 0;
        let concludes = state.ended.is_none() && (has_outcomes || state.given_up);
        let returned = !concludes && is_over && std::mem::take(&mut state.record.abandoned);
        if concludes {
            self.conclude(&mut state, has_outcomes, &mut lanes);
        } else if returned {
            let after = state.ended.map(|ended| ended.elapsed()).unwrap_or_default();
            state.record.message += &format!(" (it returned {after:.1?} later)");
            self.stage(&state);
        }
        let next = (is_over || state.released)
            .then(|| lanes.leave(self))
            .flatten();
        drop(lanes);
        let concluded = concludes.then(|| state.record.clone());
        drop(state);
        if concludes || returned {
            self.core.store.flush();
        }
        if let Some(record) = concluded {
            self.log.release();
            if self.core.catalog.role != Role::Child {
                trace_outcome(&record);
            }
            let _ = self.ended.set(());
        }
        next
    }

    fn conclude(&self, state: &mut State, has_outcomes: bool, lanes: &mut Lanes) {
        let cut_off =
            state.began.is_none() || state.handler != HandlerTask::Ended { interrupted: false };
        let (status, message) = match state.began {
            None => state.ending.unstarted(),
            Some(_) if !has_outcomes => (
                RunStatus::Lost,
                "the executor's drain ran out of time, and its code is still running".into(),
            ),
            Some(_) if cut_off => state.ending.interrupted(self.tree.summary()),
            Some(_) => state.ending.finished(self.tree.summary()),
        };
        let record = &mut state.record;
        record.message = clip(message, MESSAGE_BYTES);
        record.ended_at = Some(SystemTime::now());
        record.progress = self.progress();
        record.drained = cut_off && state.ending.stop.as_ref().is_some_and(Stop::hands_back);
        record.abandoned = state.ending.abandoned > 0 || !has_outcomes;
        record.final_error = state.ending.is_final && status != RunStatus::Succeeded;
        state.ended = Some(Instant::now());
        self.change_status(state, status);

        let mut next = Vec::from_iter(self.next_attempt(state));
        self.core.note_outcome(&self.job, &state.record);
        let (record, mut batch) = (&mut state.record, Batch::new());
        let last_line = (status != RunStatus::Succeeded).then(|| record.message.clone());
        record.terms.log_bytes = self.log.seal(last_line, &mut batch);
        batch.end_run(record);
        batch.insert_runs(&mut next);
        self.core.store.stage(&batch);

        // During a drain it is only stored, for the next process to start.
        if let Some(next) = next.pop().filter(|_| !self.core.draining.initialized()) {
            let job = self.core.catalog.find(&self.job.name);
            lanes.delay(Self::queued(
                &self.core,
                job.as_ref().unwrap_or(&self.job),
                next,
            ));
            self.core.has_waiting.notify_one();
        }
    }

    fn next_attempt(&self, state: &mut State) -> Option<Run> {
        let (duties, store) = (*self.core.duties.get()?, &self.core.store);
        state.record.setback()?;
        // What the backend hands back is the backend's to run again, and a job that is gone has no more runs.
        if matches!(state.ending.stop, Some(Stop::HandedBack(_))) {
            return None;
        }
        self.core.catalog.find(&self.job.name)?;
        (self.job.settings.retry).follow(&mut state.record, duties, |now| store.reserve_ids(1, now))
    }
}

/// Sends a run's final status to `tracing`.
pub(in crate::job) fn trace_outcome(ended: &Run) {
    let (job, run, shard, status) = (&*ended.job, ended.id, ended.shard_index, ended.status);
    let (detail, next_run) = (ended.message.as_str(), ended.next);
    macro_rules! trace {
        ($level:ident) => {
            tracing::$level!(target: TARGET, parent: None, job, run, shard, %status, detail, next_run, "the run ended")
        };
    }
    match status {
        RunStatus::Succeeded => trace!(info),
        RunStatus::Skipped | RunStatus::Cancelled => trace!(warn),
        _ => trace!(error),
    }
}

//! A run from its admission until the last of its code has returned.
//!
//! 1. A run waits in its lane, is [launched](LiveRun::launch) as one task of its pool, and
//!    [begins](LiveRun::begin) when a worker takes that task.
//! 2. Every way of stopping a run that has begun interrupts that task, whose listener passes the
//!    interrupt on to the sub-tasks.
//! 3. It gets its final status when that task and every sub-task have an outcome, or a drain gives up on it.
//! 4. It leaves its lane when, besides, none of its code is running, or an operator releases it.
//!
//! Only [`LiveRun::settle`] takes steps 3 and 4. It looks at nothing but the present state, so any event
//! that may complete one calls it, and a call too many is harmless.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use tokio::sync::SetOnce;
use tracing::Level;

use super::catalog::JobEntry;
use super::dispatcher::Core;
use super::lanes::LaneKey;
use super::layer::TARGET;
use super::process::Role;
use super::tree::Tree;
use super::verdict::{Ending, Stop};
use super::{Shard, Trigger, execute};
use crate::config::Overlap;
use crate::interrupt::Reason;
use crate::pool::{Observer, Outcome, RunLabel, TaskError, TaskId};
use crate::store::{Progress, Run, RunId, RunLog, RunStatus, clip};

const MESSAGE_BYTES: usize = 16 * 1024;

pub(super) struct LiveRun {
    pub(super) core: Arc<Core>,
    pub(super) job: Arc<JobEntry>,
    pub(super) id: RunId,
    pub(super) lane: LaneKey,
    pub(super) shard: Shard,
    pub(super) params: Arc<str>,
    pub(super) fire_time: SystemTime,
    pub(super) attempt: Option<u32>,
    pub(super) fencing_token: Option<u64>,
    pub(super) overlap: Overlap,
    timeout: Option<Duration>,
    pub(super) log: Arc<RunLog>,
    /// Made on first use, so that a queued run is small.
    pub(super) tree: LazyLock<Box<Tree>>,
    /// Done and total. For display only, so a reader may see one updated and not yet the other.
    progress: [AtomicU64; 2],
    worker: OnceLock<Thread>,
    state: Mutex<State>,
    /// Set once the final status is in the store.
    pub(super) ended: SetOnce<()>,
}

struct State {
    record: Run,
    handler: HandlerTask,
    began: Option<Instant>,
    ended: Option<Instant>,
    ending: Ending,
    given_up: bool,
    released: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum HandlerTask {
    NotSubmitted,
    Submitting,
    Submitted(TaskId),
    Ended { interrupted: bool },
}

impl LiveRun {
    /// Records a new run. `first` is the id of its fire's first.
    pub(super) fn queued(
        core: &Arc<Core>,
        job: &Arc<JobEntry>,
        trigger: &Trigger,
        id: RunId,
        first: RunId,
        (index, total): (u32, u32),
    ) -> Arc<Self> {
        let params = Arc::clone(trigger.params.as_ref().unwrap_or(&job.params));
        let record = Run {
            id,
            job: Arc::clone(&job.name),
            fire_id: trigger.fire_id.unwrap_or(first),
            fire_time: trigger.fire_time,
            shard_index: index,
            shard_total: total,
            params: Arc::clone(&params),
            attempt: trigger.attempt,
            status: RunStatus::Queued,
            message: String::new(),
            queued_at: SystemTime::now(),
            started_at: None,
            ended_at: None,
            progress: None,
            drained: false,
            abandoned: false,
        };
        job.activity.lock().stats.record(None, &record, None);
        let configured = || job.settings.shard_params.get(index as usize).cloned();
        let param = trigger.shard_param.clone().unwrap_or_else(configured);
        Arc::new(Self {
            core: Arc::clone(core),
            job: Arc::clone(job),
            id,
            lane: LaneKey {
                job: Arc::clone(&job.name),
                key: trigger.key.clone(),
                shard: index,
            },
            shard: Shard {
                index,
                total,
                param,
            },
            params,
            fire_time: trigger.fire_time,
            attempt: trigger.attempt,
            fencing_token: trigger.fencing_token,
            overlap: trigger.overlap.unwrap_or(job.settings.overlap),
            timeout: trigger.timeout.or(job.settings.timeout),
            log: core.store.insert(record.clone()),
            tree: LazyLock::new(Box::default),
            progress: Default::default(),
            worker: OnceLock::new(),
            state: Mutex::new(State {
                record,
                handler: HandlerTask::NotSubmitted,
                began: None,
                ended: None,
                ending: Ending::default(),
                given_up: false,
                released: false,
            }),
            ended: SetOnce::new(),
        })
    }

    #[inline]
    pub(super) fn label(&self) -> RunLabel {
        RunLabel {
            job: Arc::clone(&self.job.name),
            run: self.id,
        }
    }

    /// Gives the run to its pool. A loop, as a pool that has shut down refuses each of a lane's runs in turn.
    pub(super) fn launch(self: Arc<Self>) {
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
        drop(state);

        let (pool, run) = (&self.job.pool, Arc::clone(self));
        let mut task = pool
            .task()
            .guaranteed()
            .name(format!(
                "shard {} of {}",
                self.shard.index, self.shard.total
            ))
            .origin(self.job.handler.origin)
            .run(self.label())
            .watch(Arc::new(HandlerObserver(Arc::clone(self))));
        if let Some(limit) = self.timeout {
            task = task.timeout(limit);
        }
        let submitted = task.submit_fallible(move || execute::run_handler(&run));

        let mut state = self.state.lock();
        match submitted {
            Ok(task) if state.handler == HandlerTask::Submitting => {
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

    /// Called by the worker. `false` if the run was stopped first.
    pub(super) fn begin(&self) -> bool {
        let mut state = self.state.lock();
        if state.ending.stop.is_some() {
            return false;
        }
        self.worker.get_or_init(thread::current);
        state.began = Some(Instant::now());
        state.record.started_at = Some(SystemTime::now());
        self.change_status(&mut state, RunStatus::Running);
        true
    }

    pub(super) fn wake_handler(&self) {
        self.worker.get().into_iter().for_each(Thread::unpark);
    }

    pub(super) fn note(&self, change: impl FnOnce(&mut Ending)) {
        change(&mut self.state.lock().ending);
    }

    /// Stops the run, unless it is being stopped already.
    pub(super) fn stop(&self, stop: Stop) {
        self.stop_if(stop, |_| true);
    }

    /// Stops the run for a drain, if it has not begun.
    pub(super) fn hand_back(&self) {
        self.stop_if(Stop::Drain, |state| state.began.is_none());
    }

    /// Ends a run that was not admitted to its lane.
    pub(super) fn skip(&self, why: String) {
        self.stop(Stop::Skipped(why));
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
    pub(super) fn interrupted(self: &Arc<Self>, reason: Reason) {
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
    pub(super) fn note_ending(&self, error: &TaskError) {
        if error.is_abandoned() || error.was_hooked() {
            self.note(|ending| {
                ending.abandoned += i64::from(error.is_abandoned());
                ending.hooked |= error.was_hooked();
            });
        }
    }

    pub(super) fn abandoned_code_returned(&self) {
        self.note(|ending| ending.abandoned -= 1);
        self.advance();
    }

    /// Ends the run although its code has not stopped, as a drain has run out of time.
    pub(super) fn give_up(&self) {
        self.state.lock().given_up = true;
        self.advance();
    }

    /// Takes an ended run out of its lane although its code still runs.
    pub(super) fn release(&self) {
        self.state.lock().released = true;
        self.advance();
    }

    pub(super) fn advance(&self) {
        if let Some(next) = self.settle() {
            next.launch();
        }
    }

    /// Takes whichever of steps 3 and 4 are due, and returns the run to launch in this one's place. It holds
    /// the lanes throughout, so whoever reads a final status and triggers again finds the shard free.
    #[must_use]
    fn settle(&self) -> Option<Arc<Self>> {
        let mut lanes = self.core.lanes.lock();
        let mut state = self.state.lock();
        let has_outcomes = matches!(state.handler, HandlerTask::Ended { .. })
            && (state.began.is_none() || self.tree.try_finish());
        let is_over = has_outcomes && state.ending.abandoned <= 0;
        let concludes = state.ended.is_none() && (has_outcomes || state.given_up);
        if concludes {
            self.conclude(&mut state, has_outcomes);
        } else if is_over && std::mem::take(&mut state.record.abandoned) {
            let after = state.ended.map(|ended| ended.elapsed()).unwrap_or_default();
            state.record.message += &format!(" (it returned {after:.1?} later)");
            self.core.store.update(&state.record);
        }
        let next = (is_over || state.released)
            .then(|| lanes.leave(self))
            .flatten();
        let concluded = concludes.then(|| (state.record.status, state.record.message.clone()));
        drop(state);
        drop(lanes);
        if let Some((status, message)) = concluded {
            self.trace_outcome(status, &message);
            let _ = self.ended.set(());
        }
        next
    }

    fn conclude(&self, state: &mut State, has_outcomes: bool) {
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
        record.drained = cut_off && state.ending.stop == Some(Stop::Drain);
        record.abandoned = state.ending.abandoned > 0 || !has_outcomes;
        if status != RunStatus::Succeeded {
            self.log.append(Level::ERROR, record.message.clone());
        }
        state.ended = Some(Instant::now());
        self.change_status(state, status);
    }

    fn change_status(&self, state: &mut State, status: RunStatus) {
        let before = std::mem::replace(&mut state.record.status, status);
        let took = state
            .began
            .zip(state.ended)
            .map(|(began, ended)| ended - began);
        self.job
            .activity
            .lock()
            .stats
            .record(Some(before), &state.record, took);
        self.core.store.update(&state.record);
    }

    /// Adds a line to the run's log, and sends it to `tracing`. A job's process leaves both to its parent.
    pub(super) fn announce(&self, level: Level, text: String) {
        if self.core.catalog.role != Role::Child {
            let (job, run, shard) = (&*self.job.name, self.id, self.shard.index);
            tracing::info!(target: TARGET, job, run, shard, "{text}");
        }
        self.record(level, text);
    }

    /// Adds a line to the run's log.
    pub(super) fn record(&self, level: Level, text: String) {
        match self.core.catalog.role {
            #[cfg(unix)]
            Role::Child => super::process::child::log(level, text),
            _ => self.log.append(level, text),
        }
    }

    fn trace_outcome(&self, status: RunStatus, detail: &str) {
        if self.core.catalog.role == Role::Child {
            return;
        }
        let (job, run, shard) = (&*self.job.name, self.id, self.shard.index);
        macro_rules! trace {
            ($level:ident) => {
                tracing::$level!(target: TARGET, parent: None, job, run, shard, %status, detail, "the run ended")
            };
        }
        match status {
            RunStatus::Succeeded => trace!(info),
            RunStatus::Skipped | RunStatus::Cancelled => trace!(warn),
            _ => trace!(error),
        }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.state.lock().ended.is_some()
    }

    /// How long this run's abandoned code has kept its shard from running, if it does.
    pub(super) fn blocking_for(&self) -> Option<Duration> {
        let ended = self
            .state
            .lock()
            .ended
            .filter(|_| self.overlap != Overlap::Allow);
        ended.map(|ended| ended.elapsed())
    }

    /// Why a later run of the same shard is skipped.
    pub(super) fn as_obstacle(&self) -> String {
        let (id, state) = (self.id, self.state.lock());
        match (state.record.abandoned, state.began) {
            (true, _) => format!(
                "this shard's run {id} was abandoned and its code is still running; release that run to let the shard start beside it"
            ),
            (false, Some(_)) => format!("this shard's run {id} is still running"),
            (false, None) => format!("this shard's run {id} is still queued"),
        }
    }

    pub(super) fn snapshot(&self) -> Run {
        let mut run = self.state.lock().record.clone();
        if !run.status.is_final() {
            run.progress = self.progress();
        }
        run
    }

    pub(super) fn set_progress(&self, done: u64, total: u64) {
        self.progress[0].store(done, Relaxed);
        self.progress[1].store(total, Relaxed);
    }

    pub(super) fn progress(&self) -> Option<Progress> {
        let [done, total] = [0, 1].map(|at| self.progress[at].load(Relaxed));
        let of_subtasks = LazyLock::get(&self.tree).map(|tree| tree.progress());
        let mut known = [Some(Progress { done, total }), of_subtasks]
            .into_iter()
            .flatten();
        known.find(|progress| (progress.done, progress.total) != (0, 0))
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

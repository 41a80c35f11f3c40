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

mod end;
mod start;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, OnceLock};
use std::thread::Thread;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use tokio::sync::SetOnce;
use tracing::Level;

pub(super) use self::end::trace_outcome;
use super::Shard;
use super::catalog::JobEntry;
use super::dispatcher::Core;
use super::lanes::LaneKey;
use super::layer::TARGET;
use super::process::Role;
use super::tree::Tree;
use super::verdict::Ending;
use crate::config::Overlap;
use crate::pool::{RunLabel, TaskId};
use crate::store::{Batch, Progress, Run, RunId, RunLog, RunStatus};

pub(super) struct LiveRun {
    pub(super) core: Arc<Core>,
    pub(super) job: Arc<JobEntry>,
    pub(super) id: RunId,
    pub(super) lane: LaneKey,
    pub(super) fire_id: u64,
    pub(super) key: Option<Arc<str>>,
    pub(super) tag: Option<Arc<str>>,
    pub(super) shard: Shard,
    pub(super) params: Arc<str>,
    pub(super) fire_time: SystemTime,
    pub(super) not_before: Option<SystemTime>,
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
    /// How often it has been given to the pool.
    submissions: u32,
    /// Its worker left without calling the handler, as the store could not take its start.
    stalled: bool,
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
    /// Takes charge of a queued run.
    pub(super) fn queued(core: &Arc<Core>, job: &Arc<JobEntry>, record: Run) -> Arc<Self> {
        job.activity.lock().stats.record(None, &record, None);
        let (terms, index) = (&record.terms, record.shard_index);
        let configured = || job.settings.shard_params.get(index as usize).cloned();
        let param = terms.shard_param.as_deref().map(str::to_owned);
        Arc::new(Self {
            core: Arc::clone(core),
            job: Arc::clone(job),
            id: record.id,
            lane: LaneKey::of(&record),
            fire_id: record.fire_id,
            key: record.key.clone(),
            tag: record.tag.clone(),
            shard: Shard {
                index,
                total: record.shard_total,
                param: param.or_else(configured),
            },
            params: Arc::clone(&record.params),
            fire_time: record.fire_time,
            not_before: record.not_before,
            attempt: record.attempt,
            fencing_token: record.fencing_token,
            overlap: terms.overlap.unwrap_or(job.settings.overlap),
            timeout: terms.timeout.or(job.settings.timeout),
            log: Arc::new(RunLog::new(&record)),
            tree: LazyLock::new(Box::default),
            progress: Default::default(),
            worker: OnceLock::new(),
            state: Mutex::new(State {
                record,
                handler: HandlerTask::NotSubmitted,
                submissions: 0,
                stalled: false,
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

    pub(super) fn wake_handler(&self) {
        self.worker.get().into_iter().for_each(Thread::unpark);
    }

    pub(super) fn note(&self, change: impl FnOnce(&mut Ending)) {
        change(&mut self.state.lock().ending);
    }

    /// Notes that an operator has had this run's shard run again.
    pub(super) fn link(&self, next: Option<RunId>) {
        let mut state = self.state.lock();
        state.record.next = next;
        self.stage(&state);
        drop(state);
        self.core.store.flush();
    }

    /// Puts the record in the store, which must be flushed once no lock is held.
    fn stage(&self, state: &State) {
        let mut batch = Batch::new();
        batch.update_run(&state.record);
        self.core.store.stage(&batch);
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
            Role::Child => crate::job::process::child::log(level, text),
            _ => self.core.store.append_line(&self.log, level, text),
        }
    }

    pub(super) fn status(&self) -> RunStatus {
        self.state.lock().record.status
    }

    pub(super) fn has_ended(&self) -> bool {
        self.state.lock().ended.is_some()
    }

    /// When it began, if it has and has not ended.
    pub(super) fn running_since(&self) -> Option<Instant> {
        let state = self.state.lock();
        state.began.filter(|_| state.ended.is_none())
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

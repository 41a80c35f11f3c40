//! What operators and backends can do to jobs and runs.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::admit::{Accepted, Admitted};
use super::lanes::Arrival;
use super::live::LiveRun;
use super::verdict::Stop;
use super::{Command, Dispatcher, Fire, Refused};
use crate::store::{Batch, Cause, Inner as Store, Records, Run, RunId, RunStatus, Tries};

/// How far ahead of ours the clock of whoever names a fire time may be.
const CLOCK_SKEW: Duration = Duration::from_secs(60);

impl Dispatcher {
    /// Fires every shard of `job` now, even if it is paused. `params` replaces the job's own.
    pub async fn trigger(&self, job: &str, params: Option<&str>) -> Result<Fire, Refused> {
        self.command(Command::Trigger {
            job: job.to_owned(),
            params: params.map(str::to_owned),
            fire_time: None,
        })
        .await
    }

    /// Runs again the shards of `run`'s fire whose last attempt did not succeed, with the same fire time and
    /// parameters. A fire's id is that of its first run, unless its backend gave it one.
    pub async fn rerun(&self, run: RunId) -> Result<Fire, Refused> {
        self.command(Command::Rerun { run }).await
    }

    /// Gives an operator's command to the backend, if that [takes it over](super::BackendHooks::command),
    /// and otherwise performs it.
    pub async fn command(&self, command: Command) -> Result<Fire, Refused> {
        if let Command::Trigger { fire_time, .. } = &command
            && fire_time.is_some_and(|time| time > SystemTime::now() + CLOCK_SKEW)
        {
            let why =
                "the fire time is in the future; a trigger runs now, and can name only a past one";
            return Err(Refused::Invalid(why.to_owned()));
        }
        match self.hooks().and_then(|hooks| hooks.command(&command)) {
            Some(taken_over) => taken_over.await,
            None => self.perform(command).await,
        }
    }

    /// Carries out a command on this node alone, without asking the backend.
    pub async fn perform(&self, command: Command) -> Result<Fire, Refused> {
        match command {
            Command::TriggerAt { .. } if !self.keeps_queued_runs() => Err(Refused::Invalid(
                "this backend would not keep a later time across a restart".to_owned(),
            )),
            Command::Trigger { .. } | Command::TriggerAt { .. } => {
                let trigger = command.to_trigger().expect("both are triggers");
                self.dispatch(trigger).await
            }
            Command::Rerun { run } => {
                let fire = self.store_rerun(run)?.proceed();
                self.synced().await.map(|()| fire)
            }
            Command::Pause { job } => self.pause(&job).map(|()| Fire::default()),
            Command::Resume { job } => self.resume(&job).map(|()| Fire::default()),
        }
    }

    fn keeps_queued_runs(&self) -> bool {
        self.hooks().is_none_or(|hooks| hooks.duties().reruns)
    }

    fn store_rerun(&self, id: RunId) -> Result<Admitted, Refused> {
        let store = &self.0.store;
        let _admitting = self.0.admitting.lock();
        let named = store.run(id)?.ok_or(Refused::UnknownRun(id))?;
        let job = self.entry(&named.job)?;
        if self.is_draining() {
            return Err(Refused::Draining);
        }
        let mut failed = self.last_attempts(named)?;
        failed.retain(|run| run.status.is_final() && run.status != RunStatus::Succeeded);
        if failed.is_empty() {
            return Err(Refused::NothingToRerun(id));
        }
        if !failed.iter().all(Store::has_params) {
            let why =
                "the fire's parameters are too old to be kept; trigger the job with its fire time";
            return Err(Refused::Invalid(why.to_owned()));
        }

        let (mut batch, now) = (Batch::new(), SystemTime::now());
        let first = store.reserve_ids(failed.len() as u32, now);
        let mut runs = Vec::with_capacity(failed.len());
        for (id, earlier) in (first..).zip(&mut failed) {
            let mut run = earlier.again(id, now);
            (run.cause, run.tries, run.terms.params_under) =
                (Cause::Manual, Tries::default(), None);
            batch.update_run(earlier);
            runs.push(run);
        }
        batch.insert_runs(&mut runs);
        // Looked up first, as abandoned code that returns meanwhile stores its run without the link.
        let lanes = self.0.lanes.lock();
        let abandoned = Vec::from_iter(
            failed
                .iter()
                .filter_map(|run| Some((lanes.get(run.id)?, run.next))),
        );
        drop(lanes);
        store.commit(&batch)?;
        abandoned.iter().for_each(|(run, next)| run.link(*next));
        let arrival = Arrival::Patient;
        Ok(self.admit(Accepted { job, runs, arrival }))
    }

    /// The latest run that is still kept of each shard that `named`'s trigger made.
    fn last_attempts(&self, named: Run) -> Result<Vec<Run>, Refused> {
        let (store, first) = (&self.0.store, named.terms.first_sibling);
        let mut by_shard = BTreeMap::new();
        for id in (first..first + RunId::from(named.terms.siblings)).chain([named.id]) {
            let mut next = Some(id);
            while let Some(run) = next.map(|id| store.run(id)).transpose()?.flatten() {
                next = run.next;
                by_shard.insert(run.shard_index, run);
            }
        }
        Ok(by_shard
            .into_values()
            .filter(|run| run.next.is_none())
            .collect())
    }

    /// Refuses the backend's triggers for `job` on this node until it is resumed, also after a restart. Runs
    /// already accepted go on. [`Command::Pause`] also reaches a cluster.
    pub fn pause(&self, job: &str) -> Result<(), Refused> {
        self.set_paused(job, true)
    }

    /// Takes the backend's triggers for `job` again.
    pub fn resume(&self, job: &str) -> Result<(), Refused> {
        self.set_paused(job, false)
    }

    fn set_paused(&self, job: &str, paused: bool) -> Result<(), Refused> {
        let admitting = self.0.admitting.lock();
        if self.entry(job)?.activity.lock().paused == paused {
            return Ok(());
        }
        match paused {
            true => self.pauses().put(job, &true)?,
            false => self.pauses().delete(job)?,
        }
        (self.0.catalog.set_paused(job, paused)).map_err(Refused::UnknownJob)?;
        drop(admitting);
        tracing::info!(job, "{}", if paused { "job paused" } else { "job resumed" });
        Ok(())
    }

    pub(crate) fn pauses(&self) -> Records {
        self.records("pauses")
    }

    /// Cancels a run, for good: no retry or rerun follows it. One that is queued ends at once. One that is
    /// running is interrupted, with its sub-tasks, and ends when they have stopped or been abandoned.
    ///
    /// A failing disk does not keep the run from being stopped, but makes the answer [`Refused::CancelUnstored`].
    pub fn cancel(&self, id: RunId) -> Result<(), Refused> {
        self.stop_run(id, Stop::Cancelled)?;
        self.0.store.secure().map_err(Refused::CancelUnstored)
    }

    /// Stops a run for a backend's own reason, such as a lost session. It ends `cancelled` and
    /// [`drained`](Run::drained), and it is for the backend to have it run again.
    pub fn interrupt(&self, id: RunId, reason: &str) -> Result<(), Refused> {
        self.stop_run(id, Stop::HandedBack(reason.to_owned()))
    }

    fn stop_run(&self, id: RunId, stop: Stop) -> Result<(), Refused> {
        let run = self.live(id, Refused::Ended)?;
        if run.has_ended() {
            return Err(Refused::Ended(id));
        }
        run.stop(stop);
        Ok(())
    }

    /// Whether a run with this [key](super::Trigger::key) is queued, running or abandoned. A run whose trigger had
    /// none goes by its job's name.
    pub fn is_busy(&self, key: &str) -> bool {
        self.0.lanes.lock().is_busy(key)
    }

    /// [Cancels](Self::cancel) every run with this key, as in [`is_busy`](Self::is_busy), with `reason` as
    /// their message. Returns how many there were.
    pub fn cancel_all(&self, key: &str, reason: &str) -> usize {
        let mut runs = self
            .0
            .lanes
            .lock()
            .matching(|run| **run.lane.name() == *key);
        runs.retain(|run| !run.has_ended());
        // Newest first, so that none of them starts in place of the one before.
        (runs.iter().rev()).for_each(|run| run.stop(Stop::Killed(reason.to_owned())));
        runs.len()
    }

    /// Lets a shard run again although this run's abandoned code has not returned.
    pub fn release(&self, id: RunId) -> Result<(), Refused> {
        let run = self.live(id, Refused::NotAbandoned)?;
        if !run.has_ended() {
            return Err(Refused::NotAbandoned(id));
        }
        tracing::warn!(
            job = &*run.job.name,
            run = id,
            "an abandoned run's shard was released"
        );
        run.release();
        Ok(())
    }

    /// Finds a run that is in a lane. `otherwise` is the error for one that is only in the history.
    fn live(&self, id: RunId, otherwise: fn(RunId) -> Refused) -> Result<Arc<LiveRun>, Refused> {
        let live = self.0.lanes.lock().get(id);
        live.ok_or_else(|| match self.0.store.run(id) {
            Ok(stored) => stored.map_or(Refused::UnknownRun(id), |_| otherwise(id)),
            Err(error) => error.into(),
        })
    }
}

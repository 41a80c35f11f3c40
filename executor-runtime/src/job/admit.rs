//! From a trigger to stored runs in their lanes.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::catalog::JobEntry;
use super::lanes::{Admission, Arrival, RUNS_IN_ALL};
use super::live::LiveRun;
use super::verdict::Stop;
use super::{
    Dispatcher, Fire, MAX_KEY_BYTES, MAX_PARAMS_BYTES, MAX_SHARDS, MAX_TAG_BYTES, Refused,
    RunHandle, Trigger,
};
use crate::store::{Batch, Cause, Run, RunId, RunStatus, Terms};

/// So many triggers share a write. More would keep the first of them from starting.
const TRIGGERS_PER_WRITE: usize = 128;

/// Runs of one job that are about to be stored.
pub(super) struct Accepted {
    pub(super) job: Arc<JobEntry>,
    pub(super) runs: Vec<Run>,
    pub(super) arrival: Arrival,
}

/// Runs that are in their lanes, with what is to be done about each once no lock is held.
#[must_use]
pub(super) struct Admitted(Vec<(Admission, Arc<LiveRun>)>);

impl Dispatcher {
    /// Stores a run for each of the trigger's shards, and returns without waiting for any to start. Once it
    /// has returned a [`Fire`], the runs survive a crash.
    ///
    /// A full pool refuses nothing: the runs wait in its queue. A shard that may not overlap its earlier
    /// run, or that has too many waiting, is accepted and recorded as `skipped`.
    pub async fn dispatch(&self, trigger: Trigger) -> Result<Fire, Refused> {
        self.dispatch_all([trigger]).await.swap_remove(0)
    }

    /// Like [`dispatch`](Self::dispatch) for each trigger, in order, with far fewer writes.
    pub async fn dispatch_all(
        &self,
        triggers: impl IntoIterator<Item: Borrow<Trigger>>,
    ) -> Vec<Result<Fire, Refused>> {
        let triggers: Vec<_> = triggers.into_iter().collect();
        let mut answers = Vec::with_capacity(triggers.len());
        for group in triggers.chunks(TRIGGERS_PER_WRITE) {
            self.0.store.room().await;
            let admitted = self.store_and_admit(group).into_iter();
            answers.extend(admitted.map(|admitted| admitted.map(Admitted::proceed)));
        }
        if let Err(refused) = self.synced().await {
            (answers.iter_mut().filter(|answer| answer.is_ok()))
                .for_each(|answer| *answer = Err(refused.clone()));
        }
        answers
    }

    /// Waits for the disk, if the config asks for that, without holding up the caller's thread.
    pub(super) async fn synced(&self) -> Result<(), Refused> {
        if !self.0.store.syncs() {
            return Ok(());
        }
        let store = self.0.store.clone();
        match tokio::runtime::Handle::try_current() {
            Ok(runtime) => {
                (runtime.spawn_blocking(move || store.sync()).await)
                    .map_err(|_| Refused::Draining)?
                    .map_err(Refused::Unsynced)?;
            }
            Err(_) => store.sync().map_err(Refused::Unsynced)?,
        }
        Ok(())
    }

    fn store_and_admit(&self, triggers: &[impl Borrow<Trigger>]) -> Vec<Result<Admitted, Refused>> {
        let _admitting = self.0.admitting.lock();
        let (mut batch, mut claimed) = (Batch::new(), HashMap::new());
        let accepted: Vec<_> = (triggers.iter().map(Borrow::borrow))
            .map(|trigger: &Trigger| {
                let key = trigger.idempotency_key.as_deref();
                if let Some(&first) = key.and_then(|key| claimed.get(key)) {
                    return Err(Refused::Duplicate(first));
                }
                let accepted = self.accept(trigger, &mut batch)?;
                claimed.extend(
                    key.filter(|_| triggers.len() > 1)
                        .zip(Some(accepted.runs[0].id)),
                );
                Ok(accepted)
            })
            .collect();
        let stored = match batch.is_empty() {
            true => Ok(()),
            false => self.0.store.commit(&batch),
        };
        (accepted.into_iter())
            .map(|accepted| match (accepted, &stored) {
                // It may be the duplicate of one that was not stored after all.
                (Ok(_) | Err(Refused::Duplicate(_)), Err(error)) => Err(error.clone().into()),
                (accepted, _) => accepted.map(|accepted| self.admit(accepted)),
            })
            .collect()
    }

    /// Checks a trigger, and adds its runs and whatever else it carries to `batch`.
    fn accept(&self, trigger: &Trigger, batch: &mut Batch) -> Result<Accepted, Refused> {
        let store = &self.0.store;
        let job = self.entry(&trigger.job)?;
        let (shards, total) = match trigger.shard {
            Some((index, total)) => (index..index.saturating_add(1), total),
            None => (0..job.settings.shards, job.settings.shards),
        };
        check(trigger, shards.start, total).map_err(Refused::Invalid)?;
        let key = trigger.idempotency_key.as_deref();
        if let Some(first) = key.map(|key| store.claimant(key)).transpose()?.flatten() {
            return Err(Refused::Duplicate(first));
        }
        if matches!(trigger.cause, Cause::Schedule | Cause::Dependency)
            && trigger.skipped.is_none()
            && job.activity.lock().paused
        {
            return Err(Refused::Paused(trigger.job.clone()));
        }
        if self.is_draining() {
            return Err(Refused::Draining);
        }
        if trigger.not_before.is_some() && self.0.lanes.lock().len() + shards.len() > RUNS_IN_ALL {
            return Err(Refused::Full);
        }
        batch.extend(trigger.writes.batch()?);
        let now = SystemTime::now();
        let first = store.reserve_ids(shards.end - shards.start, now);
        let mut runs = trigger.runs(&job, first, (shards, total), now);
        let arrival = match &trigger.skipped {
            Some(why) => Arrival::Skipped(why.clone()),
            None if matches!(trigger.cause, Cause::Retry | Cause::Rerun) => Arrival::Patient,
            None if trigger.not_before.is_some_and(|time| time <= now) => Arrival::Patient,
            None => Arrival::Fresh,
        };
        // Should a crash come between these runs and their skip, they must not start.
        (runs.iter_mut()).for_each(|run| run.terms.called_off = trigger.skipped.is_some());
        batch.insert_runs(&mut runs);
        key.inspect(|key| batch.claim(key, &runs[0]));
        Ok(Accepted { job, runs, arrival })
    }

    /// Puts stored runs in their lanes. A drain that began meanwhile gets them back.
    pub(super) fn admit(&self, Accepted { job, runs, arrival }: Accepted) -> Admitted {
        let core = &self.0;
        let runs: Vec<_> = (runs.into_iter())
            .map(|run| LiveRun::queued(core, &job, run))
            .collect();
        let mut lanes = core.lanes.lock();
        let admit = |run| match self.is_draining() && !matches!(arrival, Arrival::Skipped(_)) {
            true => (Admission::HandBack, run),
            false => (lanes.admit(&run, &arrival), run),
        };
        Admitted(runs.into_iter().map(admit).collect())
    }
}

impl Admitted {
    pub(super) fn proceed(self) -> Fire {
        let runs = self.0.into_iter().map(|(admission, run)| {
            admission.carry_out(&run);
            RunHandle(run)
        });
        Fire {
            runs: runs.collect(),
        }
    }
}

impl Admission {
    pub(super) fn carry_out(self, run: &Arc<LiveRun>) {
        match self {
            Self::Launch => Arc::clone(run).launch(),
            Self::Wait => {}
            Self::Delayed => run.core.has_waiting.notify_one(),
            // Newest first, so that none of them starts in place of the one before.
            Self::Replace(earlier) => {
                (earlier.iter().rev()).for_each(|earlier| earlier.stop(Stop::Replaced(run.id)));
            }
            Self::Overlaps(earlier) => run.stop(Stop::Skipped(earlier.as_obstacle())),
            Self::Skip(reason) => run.stop(Stop::Skipped(reason)),
            Self::HandBack => run.hand_back(),
        }
    }
}

impl Trigger {
    /// The queued runs of these shards, with ids from `first` on.
    pub(super) fn runs(
        &self,
        job: &JobEntry,
        first: RunId,
        (shards, total): (Range<u32>, u32),
        now: SystemTime,
    ) -> Vec<Run> {
        let (siblings, fire_id) = (shards.end - shards.start, self.fire_id.unwrap_or(first));
        let run = |(id, index)| Run {
            id,
            job: Arc::clone(&job.name),
            fire_id,
            fire_time: self.fire_time,
            origin: self.origin.unwrap_or(fire_id),
            shard_index: index,
            shard_total: total,
            params: Arc::clone(self.params.as_ref().unwrap_or(&job.params)),
            attempt: self.attempt,
            tries: self.tries,
            cause: self.cause,
            previous: None,
            next: None,
            status: RunStatus::Queued,
            message: String::new(),
            queued_at: now,
            not_before: self.not_before,
            started_at: None,
            ended_at: None,
            progress: None,
            drained: false,
            abandoned: false,
            final_error: false,
            key: self.key.clone(),
            tag: self.tag.clone(),
            fencing_token: self.fencing_token,
            terms: Terms {
                siblings,
                first_sibling: first,
                overlap: self.overlap,
                timeout: self.timeout,
                shard_param: self.shard_param.clone(),
                reported: self.reported,
                ..Terms::default()
            },
        };
        (first..).zip(shards).map(run).collect()
    }
}

fn check(trigger: &Trigger, index: u32, total: u32) -> Result<(), String> {
    if index >= total || total > MAX_SHARDS {
        return Err(format!(
            "there is no shard {index} of {total}: shards count from 0, and a fire has at most {MAX_SHARDS}"
        ));
    }
    let texts = [
        ("the parameters are", &trigger.params, MAX_PARAMS_BYTES),
        (
            "the shard's parameter is",
            &trigger.shard_param,
            MAX_TAG_BYTES,
        ),
        ("the tag is", &trigger.tag, MAX_TAG_BYTES),
        ("the key is", &trigger.key, MAX_KEY_BYTES),
        (
            "the idempotency key is",
            &trigger.idempotency_key,
            MAX_KEY_BYTES,
        ),
    ];
    for (what, text, limit) in texts {
        if text.as_ref().is_some_and(|text| text.len() > limit) {
            return Err(format!("{what} longer than the limit of {limit} bytes"));
        }
    }
    if trigger.timeout == Some(Duration::ZERO) {
        return Err("a time-out must be longer than zero".to_owned());
    }
    Ok(())
}

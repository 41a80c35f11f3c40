//! Takes up what the store holds of the process before this one.

use std::time::SystemTime;

use super::admit::Accepted;
use super::lanes::Arrival;
use super::live::trace_outcome;
use super::{Dispatcher, Duties};
use crate::store::{Batch, Run, RunQuery, RunStatus, StoreError};

impl Dispatcher {
    /// Restores pauses, ends the runs that a crash cut off, and starts those that are still to be done. The
    /// catalog must have every job by now, and the backend's hooks must be set.
    pub(crate) fn recover(&self) -> Result<(), StoreError> {
        let core = &self.0;
        let duties = (self.hooks()).map_or(Duties::DISPATCHER, |hooks| hooks.duties());
        core.duties.get_or_init(|| Duties {
            reruns: duties.reruns && core.store.is_durable(),
            ..duties
        });
        for (job, paused) in self.pauses().scan("")? {
            if core.catalog.find(&job).is_some() {
                let _ = core.catalog.set_paused(&job, paused);
            }
        }

        let mut unended = Vec::new();
        for status in [RunStatus::Running, RunStatus::Queued] {
            let query = RunQuery {
                status: Some(status),
                limit: usize::MAX,
                ..RunQuery::default()
            };
            unended.extend(core.store.runs(&query)?.runs.into_iter().rev());
        }
        // Reruns come first in their lanes, as the runs that they replace did.
        let mut admitted = Vec::new();
        for run in unended {
            let job = core.catalog.find(&run.job);
            let starts = run.status == RunStatus::Queued && !run.terms.called_off;
            let due = match job.is_some() && starts && duties.reruns {
                true => Some(run),
                false => self.end_cut_off(run, duties)?,
            };
            admitted.extend(job.zip(due).map(|(job, run)| {
                let (runs, arrival) = (vec![run], Arrival::Patient);
                self.admit(Accepted { job, runs, arrival })
            }));
        }
        core.store.flush();
        if !admitted.is_empty() {
            tracing::info!(
                runs = admitted.len(),
                "taking up runs from before the restart"
            );
        }
        admitted
            .into_iter()
            .for_each(|admitted| drop(admitted.proceed()));
        Ok(())
    }

    /// Gives a final status to a run that cannot go on, and returns its rerun if it gets one.
    fn end_cut_off(&self, mut run: Run, duties: Duties) -> Result<Option<Run>, StoreError> {
        let (store, job) = (&self.0.store, self.0.catalog.find(&run.job));
        let (status, message) = match run.status {
            _ if run.terms.called_off => (
                RunStatus::Cancelled,
                "cancelled, and then the executor stopped",
            ),
            RunStatus::Running => (RunStatus::Lost, "the executor stopped while it was running"),
            _ => (
                RunStatus::Cancelled,
                "the executor stopped before it started",
            ),
        };
        (run.status, run.message) = (status, message.to_owned());
        run.ended_at = Some(SystemTime::now());
        run.drained = !run.terms.called_off;
        let next = match &job {
            Some(job) => {
                (job.settings.retry).follow(&mut run, duties, |now| store.reserve_ids(1, now))
            }
            None => {
                run.message += "; its job no longer exists";
                None
            }
        };

        let (mut batch, mut next) = (Batch::new(), Vec::from_iter(next));
        run.terms.log_bytes = store.seal_stored_log(&run, run.message.clone(), &mut batch)?;
        batch.end_run(&run);
        batch.insert_runs(&mut next);
        store.stage(&batch);
        if let Some(job) = job {
            job.activity.lock().stats.record(None, &run, None);
            self.0.note_outcome(&job, &run);
        }
        trace_outcome(&run);
        Ok(next.pop())
    }
}

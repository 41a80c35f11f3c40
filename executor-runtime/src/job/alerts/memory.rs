//! What the rules and the metrics know of the time before a restart.

use serde::de::DeserializeOwned;

use crate::job::Dispatcher;
use crate::store::{RunQuery, RunStatus, StoreError, Writes};

const FIRING: &str = "alerts.firing";
const OUTCOMES: &str = "alerts.outcomes";

impl Dispatcher {
    pub(super) fn remember_alerts(&self) -> Result<(), StoreError> {
        let (firing, outcomes) = (self.records(FIRING), self.records(OUTCOMES));
        let mut writes = Writes::new();
        for legacy in self.alerts().bequeath() {
            writes.put(&firing, &legacy.fingerprint, &legacy);
        }
        for (job, record) in self.0.outcomes.0.lock().iter() {
            writes.put(&outcomes, job, record);
        }
        self.write(&writes)
    }

    /// What is read is deleted, as it would be stale after a crash.
    pub(super) fn recall_alerts(&self) -> Result<(), StoreError> {
        let mut writes = Writes::new();
        for (job, record) in self.take_records(OUTCOMES, &mut writes)? {
            self.0.outcomes.0.lock().insert(job.into(), record);
        }
        for (_, legacy) in self.take_records(FIRING, &mut writes)? {
            self.alerts().inherit(legacy);
        }
        self.write(&writes)
    }

    /// Leaves out what another version wrote in another form.
    fn take_records<T: DeserializeOwned>(
        &self,
        namespace: &str,
        writes: &mut Writes,
    ) -> Result<Vec<(String, T)>, StoreError> {
        let (records, mut taken) = (self.records(namespace), Vec::new());
        for (key, json) in records.scan("")? {
            writes.delete(&records, &key);
            taken.extend(serde_json::from_value(json).ok().map(|value| (key, value)));
        }
        Ok(taken)
    }

    /// Reads each job's last success from the history, or a rule on its age would go quiet with each deploy.
    pub(crate) fn recall_successes(&self) {
        let newest = |job: Option<&str>| {
            let query = RunQuery {
                job: job.map(str::to_owned),
                status: Some(RunStatus::Succeeded),
                limit: 1,
                ..RunQuery::default()
            };
            self.try_runs(&query).ok()?.runs.pop()?.ended_at
        };
        if newest(None).is_none() {
            return;
        }
        let jobs = self.0.catalog.entries().into_iter();
        for job in jobs.take_while(|_| !self.is_draining()) {
            if let Some(time) = newest(Some(&job.name)) {
                job.activity.lock().stats.last_success.get_or_insert(time);
            }
        }
    }
}

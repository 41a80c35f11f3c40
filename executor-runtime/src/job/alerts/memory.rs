//! What the rules and the metrics know of the time before a restart.
//!
//! Each alert is stored for as long as it fires, so that a crash loses none. The outcomes of jobs with no alert
//! are stored only by a drain.

use std::io;
use std::sync::Arc;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::outcomes::Record;
use crate::alert::{Alert, AlertState, Kind, Legacy};
use crate::job::Dispatcher;
use crate::store::{RunQuery, RunStatus, StoreError, Writes};

const FIRING: &str = "alerts.firing";
const OUTCOMES: &str = "alerts.outcomes";

#[derive(Deserialize, Serialize)]
struct Firing {
    #[serde(flatten)]
    legacy: Legacy,
    /// Its job's, without which a failure would pass for over after a crash.
    outcomes: Option<(String, Record)>,
}

impl Dispatcher {
    /// Keeps the store in step with the alerts, on a callback's thread.
    pub(super) fn track_alerts(&self) -> io::Result<()> {
        let core = Arc::downgrade(&self.0);
        self.alerts().subscribe(move |alert| {
            if let Some(dispatcher) = core.upgrade().map(Self) {
                // A store that fails has an alert of its own, whose end makes up for this.
                let _ = dispatcher.track(alert);
            }
        })
    }

    fn track(&self, alert: &Alert) -> Result<(), StoreError> {
        let mut writes = Writes::new();
        match alert.state {
            _ if alert.kind.is_notice() => return Ok(()),
            AlertState::Firing => self.put_firing(alert.clone(), true, &mut writes),
            AlertState::Resolved if alert.kind == Kind::Store => {
                self.put_all_firing(true, &mut writes)?
            }
            AlertState::Resolved => drop(writes.delete(&self.records(FIRING), &alert.fingerprint)),
        }
        self.write(&writes)
    }

    fn put_firing(&self, alert: Alert, is_in_doubt: bool, writes: &mut Writes) {
        let with_record =
            |job: &String| Some((job.clone(), self.0.outcomes.0.lock().get(&**job)?.clone()));
        let firing = Firing {
            outcomes: alert.job.as_ref().and_then(with_record),
            legacy: Legacy::new(alert, is_in_doubt),
        };
        writes.put(&self.records(FIRING), &firing.legacy.fingerprint, &firing);
    }

    fn put_all_firing(&self, is_in_doubt: bool, writes: &mut Writes) -> Result<(), StoreError> {
        self.take_records::<IgnoredAny>(FIRING, writes)?;
        for alert in self.alerts().told() {
            self.put_firing(alert, is_in_doubt, writes);
        }
        Ok(())
    }

    pub(super) fn remember_alerts(&self, is_in_doubt: bool) -> Result<(), StoreError> {
        let (outcomes, mut writes) = (self.records(OUTCOMES), Writes::new());
        self.put_all_firing(is_in_doubt, &mut writes)?;
        for (job, record) in self.0.outcomes.0.lock().iter() {
            writes.put(&outcomes, job, record);
        }
        self.write(&writes)
    }

    /// The drain's outcomes are deleted, as they would be stale after a crash.
    pub(super) fn recall_alerts(&self) -> Result<(), StoreError> {
        let mut writes = Writes::new();
        let mut outcomes = self.take_records::<Record>(OUTCOMES, &mut writes)?;
        for (_, firing) in self.take_records::<Firing>(FIRING, &mut writes)? {
            self.alerts().inherit(firing.legacy);
            outcomes.extend(firing.outcomes);
        }
        outcomes.sort_by_key(|(_, record)| record.updated);
        let by_job = outcomes
            .into_iter()
            .map(|(job, record)| (job.into(), record));
        self.0.outcomes.0.lock().extend(by_job);
        self.put_all_firing(true, &mut writes)?;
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

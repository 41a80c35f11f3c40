//! Keeps overrides and the audit trail in the store.

use serde_json::Value as Json;

use super::Subject;
use super::audit::{Entry, KEPT};
use super::overrides::Overrides;
use super::state::{Cause, State, report};
use super::value::Value;
use crate::job::{Records, StoreError, Writes};

/// To read or plan very many subjects at once would take more memory than they do in force.
const SUBJECTS_AT_A_TIME: usize = 1_024;

impl State {
    fn override_records(&self) -> Records {
        self.dispatcher.records("tuning.overrides")
    }

    pub(super) fn audit_records(&self) -> Records {
        self.dispatcher.records("tuning.audit")
    }

    /// Adds to the audit trail something that has happened. [`save_backlog`](Self::save_backlog) stores it.
    pub(super) fn record(&mut self, mut entry: Entry, announce: bool) {
        self.last_id += 1;
        entry.id = self.last_id;
        if announce {
            self.dispatcher.alerts().event(entry.notice());
        }
        if (self.unsaved_entries.len() as u64) < KEPT {
            self.unsaved_entries.push(entry);
        }
    }

    /// The store raises its own alert when it fails, and this is tried again shortly.
    pub(super) fn save_backlog(&mut self) {
        let subjects = self
            .unsaved
            .iter()
            .map(|subject| (subject, self.overrides_of(subject)));
        if self.save(subjects, &self.unsaved_entries).is_ok() {
            self.unsaved.clear();
            self.unsaved_entries.clear();
        }
    }

    /// Stores overrides and the entries that tell of them, all or none.
    pub(super) fn save<'a>(
        &self,
        subjects: impl IntoIterator<Item = (&'a Subject, Overrides)>,
        entries: &[Entry],
    ) -> Result<(), StoreError> {
        let (records, audit, mut writes) =
            (self.override_records(), self.audit_records(), Writes::new());
        for (subject, overrides) in subjects
            .into_iter()
            .filter(|(subject, _)| !self.is_shared(subject))
        {
            match overrides.lasting() {
                Some(overrides) => writes.put(&records, &subject.to_string(), &overrides),
                None => writes.delete(&records, &subject.to_string()),
            };
        }
        for entry in entries {
            writes.put(&audit, &Entry::key(entry.id), entry);
            if let Some(oldest) = entry.id.checked_sub(KEPT) {
                writes.delete(&audit, &Entry::key(oldest));
            }
        }
        if writes.is_empty() {
            return Ok(());
        }
        self.dispatcher.write(&writes)
    }

    pub(super) fn is_shared(&self, subject: &Subject) -> bool {
        let policy = self.dispatcher.catalog().policy.as_ref();
        subject.job().is_some() && policy.is_some_and(|policy| policy.shares_edits())
    }

    /// Reads back what was stored. A record that makes no sense is left where it is.
    pub(super) fn restore(&mut self) -> Result<(), StoreError> {
        let newest = self.audit_records().scan_back::<Json>("", None, 1)?;
        self.last_id = newest
            .first()
            .and_then(|(key, _)| key.parse().ok())
            .unwrap_or(0);
        let mut last = None;
        loop {
            let records = self.override_records();
            let page = records.scan_on::<Json>("", last.as_deref(), SUBJECTS_AT_A_TIME)?;
            if page.is_empty() {
                return Ok(());
            }
            for (key, json) in page {
                self.restore_one(&key, json);
                last = Some(key);
            }
        }
    }

    fn restore_one(&mut self, key: &str, json: Json) {
        match (key.parse(), serde_json::from_value(json)) {
            (Ok(subject), Ok(_)) if self.is_shared(&subject) => {}
            (Ok(subject), Ok(overrides)) => self.overrides.set(subject, overrides),
            _ => {
                let problem =
                    format!("the stored overrides of {key} cannot be read, and are not in force");
                let advice =
                    "a later version may have written them; make the change again to replace them";
                report(&self.dispatcher, "unreadable", Some(problem), advice);
            }
        }
    }

    /// Jobs that need no other go first, a part at a time, and then all the rest in one step.
    pub(super) fn put_stored_in_force(&mut self) {
        let resolver = self.resolver(&self.sources);
        let stands_alone = |subject: &Subject| {
            let resolved = resolver.resolve(subject, &self.overrides_of(subject).active());
            matches!(resolved, Ok(Some(Value::Job(job))) if resolver.stands_alone(&job.settings))
        };
        let (alone, mut rest): (Vec<_>, Vec<_>) =
            self.overrides.subjects().cloned().partition(stands_alone);
        let pools = self.dispatcher.pools().into_iter();
        rest.extend(pools.map(|pool| Subject::Pool(pool.name().into())));
        rest.push(Subject::Alerts);
        for subjects in alone.chunks(SUBJECTS_AT_A_TIME).chain([&rest[..]]) {
            let subjects =
                (subjects.iter()).map(|subject| (subject.clone(), self.overrides_of(subject)));
            let plan =
                (self.resolver(&self.sources)).reconcile(subjects.collect(), &self.overrides);
            self.carry_out(plan, Cause::Start);
        }
    }
}

//! Keeps overrides and the audit trail in the store.

use serde_json::Value as Json;

use super::Subject;
use super::audit::{Entry, KEPT};
use super::overrides::Overrides;
use super::state::{State, report};
use crate::job::{Records, StoreError, Writes};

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
            .map(|subject| (subject, self.overrides.get(subject)));
        if self.save(subjects, &self.unsaved_entries).is_ok() {
            self.unsaved.clear();
            self.unsaved_entries.clear();
        }
    }

    /// Stores overrides and the entries that tell of them, all or none.
    pub(super) fn save<'a>(
        &self,
        subjects: impl IntoIterator<Item = (&'a Subject, Option<&'a Overrides>)>,
        entries: &[Entry],
    ) -> Result<(), StoreError> {
        let (records, audit, mut writes) =
            (self.override_records(), self.audit_records(), Writes::new());
        for (subject, overrides) in subjects
            .into_iter()
            .filter(|(subject, _)| !self.is_shared(subject))
        {
            match overrides.and_then(Overrides::lasting) {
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
        for (key, json) in self.override_records().scan::<Json>("")? {
            match (key.parse(), serde_json::from_value(json)) {
                (Ok(subject), Ok(_)) if self.is_shared(&subject) => {}
                (Ok(subject), Ok(overrides)) => drop(self.overrides.insert(subject, overrides)),
                _ => {
                    let problem = format!(
                        "the stored overrides of {key} cannot be read, and are not in force"
                    );
                    let advice = "a later version may have written them; make the change again to replace them";
                    report(&self.dispatcher, "unreadable", Some(problem), advice);
                }
            }
        }
        Ok(())
    }
}

//! Takes back an entry of the audit trail.

use std::time::SystemTime;

use super::Subject;
use super::audit::{Action, Difference, Entry, HIDDEN};
use super::edit::{Receipt, Result, Terms, TuneError};
use super::overrides::{Layer, Overrides};
use super::state::State;
use super::subject::value;

impl State {
    /// It refuses if a later change has touched the same settings.
    pub(super) fn revert(&mut self, id: u64, terms: &Terms) -> Result<(Subject, Receipt)> {
        let entry = self.entry(id)?;
        let refuse =
            |why: &str| TuneError::Conflict(format!("entry {id} cannot be reverted: {why}"));
        let subject: Subject = entry
            .subject
            .parse()
            .map_err(|_| refuse("it sums up many changes"))?;
        let mut overrides = self.overrides_of(&subject);
        let unexpired = |mut layers: Vec<Layer>| {
            layers.retain(|layer| !layer.has_expired(SystemTime::now()));
            layers
        };
        if matches!(
            entry.action,
            Action::Change | Action::Revert | Action::Expire | Action::Supersede | Action::SetAside
        ) {
            let live = self.require(&subject)?;
            let has_moved = |change: &&Difference| {
                change.new != HIDDEN && *value(&live, &change.key) != change.new
            };
            if let Some(Difference { key, .. }) = entry.changes.iter().find(has_moved) {
                return Err(refuse(&format!("`{key}` has been changed again since")));
            }
        }
        if matches!(entry.action, Action::Create | Action::Remove) {
            terms.refuse_ttl("a job is added or removed for good")?;
        }
        self.check_version(&subject, terms)?;
        match (entry.action, entry.undo) {
            (Action::Create | Action::Remove, None) => {
                return Err(refuse("undo it where it was done"));
            }
            (Action::Create, Some(_)) if !overrides.creates() => {
                return Err(refuse("the job has been removed since"));
            }
            (Action::Create, Some(_)) => overrides.layers.clear(),
            (Action::Remove, Some(layers)) => {
                self.require_free(&subject)?;
                overrides.layers = unexpired(layers);
            }
            (_, Some(layers)) if terms.ttl.is_none() => {
                let is_touched = |key: &str| entry.changes.iter().any(|change| change.key == key);
                let mut earlier = Overrides {
                    layers: unexpired(layers),
                    ..Overrides::default()
                };
                earlier.layers.retain(|layer| !layer.creates);
                earlier.forget(|_, key| !is_touched(key));
                overrides.forget(|_, key| is_touched(key));
                overrides.layers.extend(earlier.layers);
            }
            _ if entry.changes.iter().any(|change| change.old == HIDDEN) => {
                return Err(refuse("the old values are hidden, and were not kept"));
            }
            _ => {
                let old = entry
                    .changes
                    .into_iter()
                    .map(|change| (change.key, change.old));
                let values = self.vet(&subject, old.collect(), &overrides)?;
                overrides.push(terms.layer(values)?);
            }
        }
        let receipt = self.commit(&subject, overrides, terms, Some(id))?;
        Ok((subject, receipt))
    }

    pub(super) fn entry(&self, id: u64) -> Result<Entry> {
        let entry = self.audit_records().get(&Entry::key(id))?;
        entry.ok_or_else(|| TuneError::NotFound(format!("the audit trail has no entry {id}")))
    }
}

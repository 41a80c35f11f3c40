//! The changes that someone asks for over the API. Each is stored and then put in force, or refused whole.

use std::collections::BTreeMap;
use std::time::Duration;

use sha2::{Digest, Sha256};

use super::audit::{Action, Difference, Entry, HIDDEN};
use super::overrides::{Author, Layer, Overrides};
use super::reconcile::{Plan, Planned, job_edits};
use super::resolve::{Provenance, Source};
use super::state::State;
use super::subject::value;
use super::value::{Section, Value};
use super::{Subject, Values};
use crate::config::ConfigError;
use crate::job::{StoreError, section};

/// The most changes to one subject that are in force at once.
const MAX_LAYERS: usize = 100;
/// The most subjects with overrides, jobs created over the API included.
const MAX_SUBJECTS: usize = 100_000;

/// What is to be done to a subject.
pub(crate) enum Edit {
    /// Drops the overrides of the keys in `reset`, and then sets `values`.
    Patch {
        values: Values,
        reset: Vec<String>,
    },
    ResetAll,
    Create(Values),
    Remove,
}

/// How it is to be done.
#[derive(Default)]
pub(crate) struct Terms {
    pub(crate) dry_run: bool,
    pub(crate) reason: Option<String>,
    pub(crate) ttl: Option<Duration>,
    /// The versions that the asker has seen, of which one must be current.
    pub(crate) if_match: Option<Vec<String>>,
}

/// A subject's settings, with where they came from.
pub(crate) struct Snapshot {
    pub(crate) values: Values,
    pub(crate) origins: BTreeMap<String, Provenance>,
    pub(crate) layers: Vec<Layer>,
    pub(crate) version: String,
}

/// What an edit did, or would do.
pub(crate) struct Receipt {
    /// `None` if the subject is gone.
    pub(crate) snapshot: Option<Snapshot>,
    pub(crate) changes: Vec<Difference>,
    /// `None` if nothing was done.
    pub(crate) audit_id: Option<u64>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum TuneError {
    #[error(transparent)]
    Invalid(#[from] ConfigError),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Conflict(String),
    #[error("the settings have changed since they were read; read them again")]
    Stale,
    #[error("nothing was changed, as the change could not be stored: {0}")]
    Store(#[from] StoreError),
}

pub(super) type Result<T> = std::result::Result<T, TuneError>;

impl State {
    pub(super) fn show(&self, subject: &Subject) -> Result<Snapshot> {
        let values = self.require(subject)?;
        let is_sizing = matches!(subject, Subject::Pool(name) if self.sizing.get(name).is_some_and(|sizing| sizing.is_active()));
        Ok(self.snapshot(subject, values, self.overrides_of(subject), is_sizing))
    }

    fn snapshot(
        &self,
        subject: &Subject,
        values: Values,
        overrides: Overrides,
        is_sizing: bool,
    ) -> Snapshot {
        let mut origins = self
            .resolver(&self.sources)
            .origins(subject, &overrides.active());
        let mut steady = values.clone();
        if is_sizing {
            origins.insert("max_threads".into(), Source::AutoSize.into());
            // Or no `If-Match` would hold for long.
            steady.retain(|key, _| key != "max_threads" && key != "core_threads");
        }
        let made: Vec<_> = overrides.layers.iter().map(|layer| layer.at).collect();
        let digest = Sha256::digest(serde_json::json!([steady, made]).to_string());
        Snapshot {
            values,
            origins,
            layers: overrides.layers,
            version: digest[..8]
                .iter()
                .map(|byte| format!("{byte:02x}"))
                .collect(),
        }
    }

    /// The settings in force, of a subject that must exist.
    pub(super) fn require(&self, subject: &Subject) -> Result<Values> {
        let unknown = match subject {
            Subject::Pool(name) | Subject::PoolAlerts(name) => self.dispatcher.pool(name).err(),
            Subject::Job(name) | Subject::JobAlerts(name) => self.dispatcher.job(name).err(),
            Subject::Alerts => None,
        };
        match unknown {
            Some(unknown) => Err(TuneError::NotFound(unknown.to_string())),
            None => Ok(self.live(subject).unwrap_or_default()),
        }
    }

    pub(super) fn edit(&mut self, subject: &Subject, edit: Edit, terms: &Terms) -> Result<Receipt> {
        let mut overrides = self.overrides_of(subject);
        match edit {
            Edit::Patch { values, reset } => {
                let live = self.require(subject)?;
                self.check_version(subject, terms)?;
                if let Some(key) = reset
                    .iter()
                    .find(|key| !live.contains_key(*key) && overrides.newest(key).is_none())
                {
                    return Err(ConfigError::from_fault((
                        "reset",
                        format!("{subject} has no setting `{key}`"),
                    ))
                    .into());
                }
                if !reset.is_empty() {
                    terms.refuse_ttl("an override that is reset does not come back")?;
                }
                overrides.forget(|_, key| reset.iter().any(|reset| reset == key));
                let values = self.vet(subject, values, &overrides)?;
                overrides.push(terms.layer(values)?);
            }
            Edit::ResetAll => {
                if overrides.layers.is_empty() {
                    self.require(subject)?;
                }
                self.check_version(subject, terms)?;
                overrides.forget(|_, _| true);
            }
            Edit::Create(values) => {
                self.require_free(subject)?;
                self.refuse_owned_schedule(&values)?;
                overrides.push(Layer {
                    creates: true,
                    ..terms.layer(values)?
                });
            }
            Edit::Remove => {
                if !overrides.creates() {
                    self.require(subject)?;
                    return Err(TuneError::Conflict(format!(
                        "{subject} is defined in the code or the configuration; remove it there, or pause it"
                    )));
                }
                self.check_version(subject, terms)?;
                overrides.layers.clear();
            }
        }
        self.commit(subject, overrides, terms, None)
    }

    pub(super) fn check_version(&self, subject: &Subject, terms: &Terms) -> Result<()> {
        let Some(seen) = &terms.if_match else {
            return Ok(());
        };
        match self.show(subject) {
            Ok(now) if seen.iter().any(|seen| seen == "*" || *seen == now.version) => Ok(()),
            _ => Err(TuneError::Stale),
        }
    }

    pub(super) fn require_free(&self, subject: &Subject) -> Result<()> {
        match self.live(subject).is_some() || self.overrides_of(subject).creates() {
            true => Err(TuneError::Conflict(format!("{subject} exists already"))),
            false => Ok(()),
        }
    }

    /// Checks new values against what they are laid over, and leaves out those that say nothing new, so
    /// that all of a `GET` can be sent back.
    pub(super) fn vet(
        &self,
        subject: &Subject,
        mut values: Values,
        overrides: &Overrides,
    ) -> Result<Values> {
        let resolver = self.resolver(&self.sources);
        if let Ok(Some(Value::Pool(mut settings, _))) =
            resolver.resolve(subject, &overrides.active())
            && let Section::Pool(change) = Section::read(subject, &values)?
        {
            if let Subject::Pool(name) = subject
                && let Some(sizing) = self.sizing.get(name)
            {
                settings = sizing.settings();
            }
            change
                .check_exactly(settings)
                .map_err(ConfigError::from_fault)?;
        }
        let (live, beneath) = (
            self.live(subject).unwrap_or_default(),
            resolver.unchecked(subject, &overrides.active()),
        );
        let asked = values.clone();
        values.retain(|key, new| {
            overrides.newest(key).is_some()
                || live.get(key) != Some(new)
                || beneath.get(key) != Some(new) && !self.is_sized(subject, &asked)
        });
        if subject.job().is_some() {
            self.refuse_owned_schedule(&values)?;
            if values.contains_key("handler") && !overrides.creates() {
                let why = "can be changed only for a job that was created over the API";
                return Err(ConfigError::from_fault(("handler", why.into())).into());
            }
        }
        Ok(values)
    }

    /// Whether `asked` is a `GET` sent back of a pool that sizes itself, which must not hold its size.
    fn is_sized(&self, subject: &Subject, asked: &Values) -> bool {
        matches!(subject, Subject::Pool(name) if self.sizing.contains_key(name))
            && asked.contains_key("auto_size")
    }

    fn refuse_owned_schedule(&self, values: &Values) -> Result<()> {
        let key = section::SCHEDULE_KEYS
            .iter()
            .find(|key| !value(values, key).is_null());
        match key.zip(self.dispatcher.schedule_owner()) {
            Some((key, owner)) => Err(TuneError::Conflict(format!(
                "{key}: schedules are kept by {owner}; change it there"
            ))),
            None => Ok(()),
        }
    }

    pub(super) fn commit(
        &mut self,
        subject: &Subject,
        mut overrides: Overrides,
        terms: &Terms,
        reverts: Option<u64>,
    ) -> Result<Receipt> {
        let earlier = self.overrides_of(subject);
        if overrides.layers.len() > MAX_LAYERS.max(earlier.layers.len()) {
            return Err(TuneError::Conflict(format!(
                "{subject} has {MAX_LAYERS} overrides; drop some first"
            )));
        }
        if earlier.layers.is_empty() && self.overrides.len() >= MAX_SUBJECTS {
            return Err(TuneError::Conflict(format!(
                "{MAX_SUBJECTS} subjects have overrides; drop some first"
            )));
        }
        let resolver = self.resolver(&self.sources);
        overrides.beneath = resolver.written(subject);
        let planned = Planned {
            value: resolver.resolve(subject, &overrides.active())?,
            overrides: overrides.clone(),
            notes: Vec::new(),
        };
        let after = self.outcome(subject, &planned);
        let is_sizing =
            matches!(planned.value, Some(Value::Pool(_, Some(_)))) && !overrides.holds_size();
        let plan = Plan::from([(subject.clone(), planned)]);
        resolver.ask_backend(&job_edits(&plan))?;

        let mut entry = self.describe(subject, after.clone(), "api");
        self.add_unseen(&mut entry, &earlier, &overrides, after.as_ref());
        let mut receipt = Receipt {
            snapshot: after
                .map(|values| self.snapshot(subject, values, overrides.clone(), is_sizing)),
            changes: entry.changes.clone(),
            audit_id: None,
        };
        if terms.dry_run
            && let (Some(snapshot), Ok(now)) = (&mut receipt.snapshot, self.show(subject))
        {
            // With this in `If-Match`, the change that is made is the one that was shown.
            snapshot.version = now.version;
        }
        if terms.dry_run || overrides.layers == earlier.layers {
            return Ok(receipt);
        }
        entry.id = self.last_id + 1;
        entry.reason.clone_from(&terms.reason);
        if let Some(id) = reverts {
            entry.action = if entry.action == Action::Change {
                Action::Revert
            } else {
                entry.action
            };
            entry
                .reason
                .get_or_insert_with(|| format!("reverts entry {id}"));
        }
        entry.expires = terms
            .ttl
            .and(overrides.layers.last().and_then(|layer| layer.expires));
        entry.undo = Some(earlier.layers);
        self.save([(subject, overrides)], std::slice::from_ref(&entry))?;
        self.last_id = entry.id;
        receipt.audit_id = Some(entry.id);
        self.install(plan, true);
        if let Some(job) = subject.job().filter(|_| entry.action == Action::Remove) {
            // If this fails, a later job of the same name starts out paused, and shows it.
            let _ = self.dispatcher.pauses().delete(job);
        }
        self.dispatcher.alerts().event(entry.notice());
        self.review_set_aside();
        Ok(receipt)
    }

    /// Adds the keys whose override changes although what is shown does not: a hidden value, or one that
    /// only gains or loses its expiry.
    fn add_unseen(
        &self,
        entry: &mut Entry,
        earlier: &Overrides,
        now: &Overrides,
        after: Option<&Values>,
    ) {
        let topmost = |overrides: &Overrides| {
            let values = overrides.layers.iter().flat_map(|layer| {
                let stamp = |key: &String| (key.clone(), (layer.at, layer.values[key].clone()));
                layer.values.keys().map(stamp)
            });
            values.collect::<BTreeMap<_, _>>()
        };
        let (old, new) = (topmost(earlier), topmost(now));
        for key in old
            .keys()
            .chain(new.keys())
            .filter(|key| old.get(*key) != new.get(*key))
        {
            if entry.changes.iter().all(|change| change.key != *key) {
                let shown = after
                    .and_then(|after| after.get(key))
                    .cloned()
                    .unwrap_or(HIDDEN.into());
                entry.changes.push(Difference {
                    key: key.clone(),
                    old: shown.clone(),
                    new: shown,
                });
            }
        }
    }
}

impl Terms {
    pub(super) fn refuse_ttl(&self, why: &str) -> Result<()> {
        match self.ttl {
            Some(_) => {
                Err(ConfigError::from_fault(("ttl", format!("cannot be kept: {why}"))).into())
            }
            None => Ok(()),
        }
    }

    pub(super) fn layer(&self, values: Values) -> Result<Layer> {
        const LONGEST: Duration = Duration::from_secs(366 * 24 * 3600);
        if self.ttl.is_some_and(|ttl| ttl.is_zero() || ttl > LONGEST) {
            let why =
                "must be longer than zero and at most a year; leave it out for a lasting change";
            return Err(ConfigError::from_fault(("ttl", why.into())).into());
        }
        let mut layer = Layer::new(Author::Api, values);
        layer.expires = self.ttl.map(|ttl| layer.at + ttl);
        layer.reason.clone_from(&self.reason);
        Ok(layer)
    }
}

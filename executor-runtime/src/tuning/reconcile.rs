//! Decides what becomes of overrides when time passes or the ground under them moves.
//!
//! Nobody is there to be refused, so this cannot fail: an override expires, yields to a newer edit of a
//! document, or is set aside until it is valid again. Each of these leaves a [`Note`] for the audit trail.

use std::collections::BTreeMap;
use std::time::SystemTime;

use super::audit::Action;
use super::book::Book;
use super::overrides::{Layer, Overrides};
use super::resolve::Resolver;
use super::subject::value;
use super::value::Value;
use super::{Subject, Values};
use crate::config::ConfigError;
use crate::job::JobSettings;

/// What subjects are about to become.
pub(super) type Plan = BTreeMap<Subject, Planned>;

pub(super) struct Planned {
    /// `None` if the subject is to be gone.
    pub(super) value: Option<Value>,
    pub(super) overrides: Overrides,
    pub(super) notes: Vec<Note>,
}

/// Overridden values that go out of force without anyone having asked.
pub(super) struct Note {
    pub(super) action: Action,
    pub(super) values: Values,
    pub(super) why: Option<String>,
}

impl Planned {
    fn job(&self) -> Option<&JobSettings> {
        Some(&self.value.as_ref()?.job()?.settings)
    }
}

pub(super) fn job_edits(plan: &Plan) -> BTreeMap<&str, Option<&JobSettings>> {
    let edits = plan
        .iter()
        .filter_map(|(subject, planned)| Some((subject.job()?, planned.job())));
    edits.collect()
}

impl Resolver<'_> {
    /// Checks that the documents are valid with no overrides, as they must be for the executor to start.
    pub(super) fn check_documents<'s>(
        &self,
        subjects: impl Iterator<Item = &'s Subject>,
    ) -> Result<(), ConfigError> {
        let mut plan = Plan::new();
        for subject in subjects {
            let planned = Planned {
                value: self.resolve(subject, &[])?,
                overrides: Overrides::default(),
                notes: Vec::new(),
            };
            plan.insert(subject.clone(), planned);
        }
        self.ask_backend(&job_edits(&plan))
    }

    /// Plans `subjects`. `known` is the overrides in force, since one job's change can invalidate another's.
    pub(super) fn reconcile(&self, subjects: BTreeMap<Subject, Overrides>, known: &Book) -> Plan {
        let now = SystemTime::now();
        let plan_one = |(subject, overrides): (Subject, _)| {
            let planned = self.plan(&subject, overrides, now);
            (subject, planned)
        };
        let mut plan: Plan = subjects.into_iter().map(plan_one).collect();
        if self.ask_backend(&job_edits(&plan)).is_err() {
            let others = known
                .iter()
                .filter(|(subject, _)| subject.job().is_some() && !plan.contains_key(subject));
            let others: Vec<_> = others
                .map(|(subject, overrides)| (subject.clone(), overrides))
                .collect();
            plan.extend(others.into_iter().map(plan_one));
            self.appease_backend(&mut plan);
        }
        for (subject, planned) in &mut plan {
            if !planned.overrides.has_set_aside() {
                continue;
            }
            let earlier = known.get(subject).unwrap_or_default().layers;
            let was_aside = |layer: &Layer| {
                earlier
                    .iter()
                    .any(|old| old.at == layer.at && old.set_aside.is_some())
            };
            let aside = planned
                .overrides
                .layers
                .iter()
                .filter(|layer| layer.set_aside.is_some() && !was_aside(layer));
            planned.notes.extend(aside.map(|layer| Note {
                action: Action::SetAside,
                values: layer.values.clone(),
                why: layer.set_aside.clone(),
            }));
        }
        plan
    }

    fn plan(&self, subject: &Subject, mut overrides: Overrides, now: SystemTime) -> Planned {
        let expired = overrides
            .layers
            .extract_if(.., |layer| layer.has_expired(now));
        let mut notes: Vec<_> = expired
            .map(|layer| Note {
                action: Action::Expire,
                values: layer.values,
                why: layer.reason,
            })
            .collect();
        overrides
            .layers
            .iter_mut()
            .for_each(|layer| layer.set_aside = None);
        if !overrides.layers.is_empty() {
            let values = self.supersede(subject, &mut overrides);
            notes.extend((!values.is_empty()).then(|| Note {
                action: Action::Supersede,
                values,
                why: Some("the configuration was edited after the override was made".into()),
            }));
        }
        let value = self.settle(subject, &mut overrides);
        if value.is_none() && !overrides.creates() {
            notes.extend(overrides.layers.drain(..).map(|layer| Note {
                action: Action::Supersede,
                values: layer.values,
                why: Some(format!("there is no longer a `{subject}`")),
            }));
        }
        Planned {
            value,
            overrides,
            notes,
        }
    }

    /// Takes out, and returns, the overridden values that would keep a document's edit from taking effect.
    fn supersede(&self, subject: &Subject, overrides: &mut Overrides) -> Values {
        let written = self.written(subject);
        let mut dropped = Values::new();
        for (edited, wanted) in &written {
            if overrides.beneath.get(edited) == Some(wanted) {
                continue;
            }
            for layer in &mut overrides.layers {
                dropped.extend(layer.values.remove_entry(edited));
            }
            // Other keys can be in the way too, as `every` is of `cron`.
            let outcome = |layers: &[Layer]| {
                let values = self.unchecked(subject, &layers.iter().collect::<Vec<_>>());
                value(&values, edited).clone()
            };
            for at in 0..overrides.layers.len() {
                for key in overrides.layers[at].values.clone().keys() {
                    let mut without = overrides.layers[..=at].to_vec();
                    let with = outcome(&without);
                    without[at].values.remove(key);
                    if with != *wanted && outcome(&without) == *wanted {
                        dropped.extend(overrides.layers[at].values.remove_entry(key));
                    }
                }
            }
        }
        overrides.forget(|_, _| false);
        overrides.beneath = written;
        dropped
    }

    /// Sets aside as little as it takes: one layer, or all but a job's definition, or all.
    fn settle(&self, subject: &Subject, overrides: &mut Overrides) -> Option<Value> {
        let error = match self.resolve(subject, &overrides.active()) {
            Ok(value) => return value,
            Err(error) => error,
        };
        let all = 0..overrides.layers.len();
        let edits: Vec<_> = all
            .clone()
            .filter(|&at| !overrides.layers[at].creates)
            .collect();
        let singly = edits.iter().rev().map(|&at| vec![at]);
        for aside in singly.chain([edits.clone(), all.collect()]) {
            for (at, layer) in overrides.layers.iter_mut().enumerate() {
                layer.set_aside = aside.contains(&at).then(|| error.to_string());
            }
            if let Ok(value) = self.resolve(subject, &overrides.active()) {
                return value;
            }
        }
        None
    }

    /// Sets aside the overrides of the jobs that the backend refuses. It starts from none, which is valid,
    /// and adds them by halves, in rounds, since a job may need one that comes later.
    fn appease_backend(&self, plan: &mut Plan) {
        let mut bare = Plan::new();
        for (subject, planned) in plan.iter() {
            if subject.job().is_some() && !planned.overrides.active().is_empty() {
                bare.insert(
                    subject.clone(),
                    self.plan(subject, Overrides::default(), SystemTime::now()),
                );
            }
        }
        let wanted = job_edits(plan);
        let mut accepted = wanted.clone();
        accepted.extend(job_edits(&bare));
        let mut waiting: Vec<_> = bare.keys().filter_map(Subject::job).collect();
        let refused = loop {
            let (mut groups, mut refused) = (vec![&waiting[..]], BTreeMap::new());
            while let Some(group) = groups.pop() {
                let mut trial = accepted.clone();
                trial.extend(group.iter().map(|&job| (job, wanted[job])));
                match (self.ask_backend(&trial), group) {
                    (Ok(()), _) | (_, []) => accepted = trial,
                    (Err(error), &[job]) => drop(refused.insert(job, error)),
                    (Err(_), _) => groups.extend(<[_; 2]>::from(group.split_at(group.len() / 2))),
                }
            }
            if refused.len() == waiting.len() {
                break refused;
            }
            waiting = refused.into_keys().collect();
        };
        let refused: Vec<_> = refused
            .into_iter()
            .map(|(job, error)| (Subject::Job(job.into()), error))
            .collect();
        for (subject, error) in refused {
            if let (Some(planned), Some(bare)) = (plan.get_mut(&subject), bare.remove(&subject)) {
                planned.value = bare.value;
                for layer in &mut planned.overrides.layers {
                    layer.set_aside.get_or_insert_with(|| error.to_string());
                }
            }
        }
    }
}

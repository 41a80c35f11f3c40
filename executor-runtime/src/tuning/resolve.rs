//! Works out a subject's settings from all its sources, and where each value came from. It changes nothing.
//!
//! From weakest to strongest: default, code, file, environment, config centre, overrides in the order made.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use serde::Serialize;

use super::overrides::{Author, Layer};
use super::subject::differing;
use super::value::{Section, Value};
use super::{Subject, Values};
use crate::alert::Rules;
use crate::config::{Config, ConfigError, Fault, Origin};
use crate::job::{Catalog, DEFAULT_POOL, Job, JobSettings, UnknownName, process, section};
use crate::pool::Settings;

/// The sources that are documents.
#[derive(Clone)]
pub(super) struct Sources {
    /// The file and the environment.
    pub(super) local: Arc<Config>,
    pub(super) centre: Option<Arc<Config>>,
}

/// The kind of place that a value came from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Source {
    Default,
    Code,
    File,
    Environment,
    ConfigCentre,
    Api,
    /// A pool's or job's alert rule that is the general one.
    Inherited,
    AutoSize,
}

/// Where a value came from.
#[derive(Clone, Debug)]
pub(crate) struct Provenance {
    pub(crate) source: Source,
    /// The file and line, the variable, or the reason given.
    pub(crate) detail: Option<String>,
    pub(crate) expires: Option<SystemTime>,
}

impl From<Source> for Provenance {
    fn from(source: Source) -> Self {
        Self {
            source,
            detail: None,
            expires: None,
        }
    }
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Local(&'a Config),
    Centre(&'a Config),
    Override(&'a Layer),
}

pub(super) struct Resolver<'a> {
    pub(super) catalog: &'a Catalog,
    pub(super) sources: &'a Sources,
    /// The general alert rules in force.
    pub(super) rules: Rules,
}

impl Sources {
    pub(super) fn documents(&self) -> impl Iterator<Item = &Config> {
        std::iter::once(&*self.local).chain(self.centre.as_deref())
    }
}

impl<'a> Resolver<'a> {
    /// The checked settings; `None` if there is no such subject.
    pub(super) fn resolve(
        &self,
        subject: &Subject,
        layers: &[&Layer],
    ) -> Result<Option<Value>, ConfigError> {
        let (bounds, path) = (&self.sources.local.tuning.bounds, subject.path());
        let is_bounded = !layers.is_empty() && bounds.cover(&path);
        let (mut refusal, mut before) = (None, Values::new());
        let value = self.build(subject, layers, |step, value| {
            if !is_bounded {
                return;
            }
            let after = value.shown();
            if let Some(Step::Override(layer)) = step
                && layer.by == Author::Api
            {
                // Also what it moves without naming it, as `every` moves `cron`.
                let keys = layer.values.keys().chain(differing(&before, &after));
                refusal = refusal.take().or(bounds.check(&path, keys, &after).err());
            }
            before = after;
        })?;
        if let Some(refusal) = refusal {
            return Err(refusal);
        }
        let checked = match &value {
            Some(Value::Pool(settings, _)) => {
                (settings.validate()).map_err(|error| (error.field(), error.to_string()))
            }
            Some(Value::Job(job)) => self.check_job(job),
            Some(Value::Rules(_)) | None => Ok(()),
        };
        checked.map_err(|fault| self.blame(subject, layers, fault))?;
        Ok(value)
    }

    /// The settings, whether or not they are valid together.
    pub(super) fn unchecked(&self, subject: &Subject, layers: &[&Layer]) -> Values {
        let value = self.build(subject, layers, |_, _| {}).ok().flatten();
        value.map(|value| value.shown()).unwrap_or_default()
    }

    /// The values that the documents set.
    pub(super) fn written(&self, subject: &Subject) -> Values {
        let mut values = self.unchecked(subject, &[]);
        values.retain(|key, _| {
            let path = subject.path_to(key);
            self.sources
                .documents()
                .any(|config| config.origin(&path).is_some())
        });
        values
    }

    /// The values of a subject of this kind for which nothing is set.
    pub(super) fn usual(&self, subject: &Subject) -> Values {
        match subject {
            Subject::Pool(_) => Value::Pool(Settings::default(), None).shown(),
            Subject::Job(_) => section::shown(&Job::new("", || ()).settings),
            Subject::Alerts => Value::Rules(Rules::default()).shown(),
            _ => Value::Rules(self.rules.clone()).shown(),
        }
    }

    /// Each value is from the last source that names it or moves it, as `every` moves `cron`.
    pub(super) fn origins(
        &self,
        subject: &Subject,
        layers: &[&Layer],
    ) -> BTreeMap<String, Provenance> {
        let mut before = self.usual(subject);
        let first = if *subject > Subject::Alerts {
            Source::Inherited
        } else {
            Source::Default
        };
        let mut origins: BTreeMap<_, Provenance> = before
            .keys()
            .map(|key| (key.clone(), first.into()))
            .collect();
        // The layers in force have been built before, and on an error the origins so far are right.
        let _ = self.build(subject, layers, |step, value| {
            let after = value.shown();
            let named = after
                .keys()
                .filter_map(|key| Some((key, step?.names(subject, key)?)));
            let named: BTreeMap<_, _> = named.collect();
            let cause = named
                .values()
                .next()
                .cloned()
                .unwrap_or(Source::Code.into());
            origins.extend(differing(&before, &after).map(|key| (key.clone(), cause.clone())));
            origins.extend(named.into_iter().map(|(key, origin)| (key.clone(), origin)));
            before = after;
        });
        let path = ["zone"];
        if let Some(zone) = origins
            .get_mut("zone")
            .filter(|zone| zone.source == Source::Default)
            && let Some(general) = self.sources.local.origin(&path)
        {
            *zone = locally(general);
        }
        origins
    }

    /// Calls `after` with what the code gave, and again for each source that is laid over that.
    fn build(
        &self,
        subject: &Subject,
        layers: &[&Layer],
        mut after: impl FnMut(Option<Step<'_>>, &Value),
    ) -> Result<Option<Value>, ConfigError> {
        let Sources { local, centre } = self.sources;
        let mut steps = Vec::new();
        steps.extend(Section::of(local, subject).map(|section| (Step::Local(local), section)));
        if let Some(centre) = centre {
            steps.extend(
                Section::of(centre, subject).map(|section| (Step::Centre(centre), section)),
            );
        }
        let is_defined = !steps.is_empty() || layers.iter().any(|layer| layer.creates);
        for layer in layers {
            if let Some(key) = section::LOCAL_KEYS
                .iter()
                .find(|key| layer.values.contains_key(**key))
            {
                local
                    .tuning
                    .permit_remote_code()
                    .map_err(|error| error.under(key))?;
            }
            steps.push((
                Step::Override(layer),
                Section::read(subject, &layer.values)?,
            ));
        }
        let mut value = match subject {
            Subject::Pool(name) if self.has_pool(name) => Value::Pool(
                self.catalog
                    .pools
                    .declared(name)
                    .cloned()
                    .unwrap_or_default(),
                None,
            ),
            Subject::Job(name) if is_defined || self.catalog.has_handler(name) => {
                let mut sections = steps.iter().filter_map(|(_, section)| section.job());
                let deciding = sections.rfind(|section| {
                    section.handler.is_some() || section.local_only_key().is_some()
                });
                let blame = |fault| self.blame(subject, layers, fault);
                Value::Job(
                    self.catalog
                        .unconfigured(name, deciding, local, blame)?
                        .into(),
                )
            }
            Subject::Pool(_) | Subject::Job(_) => return Ok(None),
            Subject::Alerts => Value::Rules(Rules::default()),
            Subject::PoolAlerts(_) | Subject::JobAlerts(_) => Value::Rules(self.rules.clone()),
        };
        after(None, &value);
        for (step, section) in &steps {
            value.lay(section);
            after(Some(*step), &value);
        }
        if let Value::Job(job) = &mut value {
            job.settings.zone = job.settings.zone.take().or_else(|| local.zone.clone());
        }
        Ok(Some(value))
    }

    pub(super) fn has_pool(&self, name: &str) -> bool {
        name == DEFAULT_POOL
            || self.catalog.pools.declared(name).is_some()
            || (self.sources.documents()).any(|config| config.pools.contains_key(name))
    }

    fn pool_names(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let written = self
            .sources
            .documents()
            .flat_map(|config| config.pools.keys());
        let given = self.catalog.pools.declared_names().chain([DEFAULT_POOL]);
        given.chain(written.map(String::as_str))
    }

    fn check_job(&self, job: &Job) -> Result<(), Fault> {
        process::check_isolation(&job.settings, self.catalog.role)?;
        self.catalog.check(job, |pool| match self.has_pool(pool) {
            true => Ok(()),
            false => Err(UnknownName::new("pool", pool, self.pool_names())),
        })
    }

    /// Has the backend check the jobs as they would be with these in place; `None` removes one.
    pub(super) fn ask_backend(
        &self,
        edits: &BTreeMap<&str, Option<&JobSettings>>,
    ) -> Result<(), ConfigError> {
        let Some(policy) = self.catalog.policy.as_ref().filter(|_| !edits.is_empty()) else {
            return Ok(());
        };
        let changed: Vec<_> = edits.values().flatten().copied().collect();
        if changed.len() == edits.len() && changed.iter().all(|job| self.stands_alone(job)) {
            return policy
                .validate(&changed, &changed)
                .map_err(ConfigError::new);
        }
        let current = self.catalog.settings();
        let kept = current
            .iter()
            .filter(|job| !edits.contains_key(job.name.as_str()));
        let jobs: Vec<_> = kept
            .map(|job| &**job)
            .chain(changed.iter().copied())
            .collect();
        policy.validate(&jobs, &changed).map_err(ConfigError::new)
    }

    /// Whether the backend can judge these new settings of a job without a look at the others.
    pub(super) fn stands_alone(&self, job: &JobSettings) -> bool {
        let before = self.catalog.settings_of(&job.name);
        (self.catalog.policy.as_ref()).is_none_or(|policy| policy.judges_alone())
            && job.after.is_empty()
            && before.is_none_or(|before| before.after.is_empty())
    }

    /// With no override in play, a mistake is in a document, and is named by its line there.
    fn blame(&self, subject: &Subject, layers: &[&Layer], fault: Fault) -> ConfigError {
        if !layers.is_empty() {
            return ConfigError::from_fault(fault);
        }
        let path = subject.path_to(fault.0);
        let centre = self.sources.centre.as_deref();
        let culprit = centre.filter(|centre| centre.origin(&path).is_some());
        culprit
            .unwrap_or(&self.sources.local)
            .error_at(&path, fault.1)
    }
}

impl Step<'_> {
    fn names(self, subject: &Subject, key: &str) -> Option<Provenance> {
        match self {
            Self::Local(config) => config.origin(&subject.path_to(key)).map(locally),
            Self::Centre(config) => config
                .origin(&subject.path_to(key))
                .map(|origin| Provenance {
                    source: Source::ConfigCentre,
                    ..locally(origin)
                }),
            Self::Override(layer) => layer.values.contains_key(key).then(|| Provenance {
                source: match layer.by {
                    Author::Api => Source::Api,
                    Author::Code => Source::Code,
                },
                detail: layer.reason.clone(),
                expires: layer.expires,
            }),
        }
    }
}

fn locally(origin: &Origin) -> Provenance {
    let (source, detail) = match origin {
        Origin::Environment(variable) => (Source::Environment, variable.to_string()),
        Origin::File { .. } => (Source::File, origin.to_string()),
    };
    Provenance {
        source,
        detail: Some(detail),
        expires: None,
    }
}

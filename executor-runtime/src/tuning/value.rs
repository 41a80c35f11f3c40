//! The three kinds of settings behind one face, so that everything else is written once for all of them.

use super::{Subject, Values};
use crate::alert::Rules;
use crate::config::{
    self, AutoSize, Config, ConfigError, JobConfig, PoolConfig, RulesConfig, values_of,
};
use crate::job::{Job, section};
use crate::pool::Settings;

/// A subject's settings, whole.
#[derive(Clone)]
pub(super) enum Value {
    Pool(Settings, Option<AutoSize>),
    Job(Box<Job>),
    Rules(Rules),
}

/// What one source says about a subject.
pub(super) enum Section {
    Pool(PoolConfig),
    /// With the keys that it unsets.
    Job(Box<JobConfig>, Vec<String>),
    Rules(RulesConfig),
}

impl Section {
    pub(super) fn of(config: &Config, subject: &Subject) -> Option<Self> {
        let alerts = &config.alerts;
        Some(match subject {
            Subject::Pool(name) => Self::Pool(config.pools.get(name)?.clone()),
            Subject::Job(name) => {
                Self::Job(config.jobs.section(name)?.into_owned().into(), Vec::new())
            }
            Subject::Alerts => Self::Rules(alerts.defaults()),
            Subject::PoolAlerts(name) => Self::Rules(alerts.pools.get(name)?.clone()),
            Subject::JobAlerts(name) => Self::Rules(alerts.jobs.get(name)?.clone()),
        })
    }

    /// Reads values by the rules of the config file.
    pub(super) fn read(subject: &Subject, values: &Values) -> Result<Self, ConfigError> {
        let mut values = values.clone();
        Ok(match subject {
            Subject::Pool(_) => Self::Pool(config::from_json(values.into())?),
            Subject::Job(_) => {
                let unsets = |key: &&String| values[*key].is_null() && section::can_unset(key);
                let unset: Vec<_> = values.keys().filter(unsets).cloned().collect();
                values.retain(|key, _| !unset.contains(key));
                let section: JobConfig = config::from_json(values.into())?;
                section.check().map_err(ConfigError::from_fault)?;
                Self::Job(section.into(), unset)
            }
            _ => {
                let section: RulesConfig = config::from_json(values.into())?;
                section.check().map_err(ConfigError::from_fault)?;
                Self::Rules(section)
            }
        })
    }

    pub(super) fn job(&self) -> Option<&JobConfig> {
        match self {
            Self::Job(section, _) => Some(section),
            _ => None,
        }
    }
}

impl Value {
    pub(super) fn lay(&mut self, section: &Section) {
        match (self, section) {
            (Self::Pool(settings, auto_size), Section::Pool(section)) => {
                section.apply(settings);
                *auto_size = section.auto_size.unwrap_or(*auto_size);
            }
            (Self::Job(job), Section::Job(section, unset)) => {
                unset
                    .iter()
                    .for_each(|key| section::unset(key, &mut job.settings));
                section::apply((**section).clone(), &mut job.settings);
            }
            (Self::Rules(rules), Section::Rules(section)) => section.apply(rules),
            _ => unreachable!("a subject's sections and value are of one kind"),
        }
    }

    pub(super) fn shown(&self) -> Values {
        match self {
            Self::Pool(settings, auto_size) => {
                let mut section = PoolConfig::from(settings.clone());
                section.auto_size = Some(*auto_size);
                values_of(&section)
            }
            Self::Job(job) => section::shown(&job.settings),
            Self::Rules(rules) => values_of(&RulesConfig::from(rules.clone())),
        }
    }

    pub(super) fn job(&self) -> Option<&Job> {
        match self {
            Self::Job(job) => Some(job),
            _ => None,
        }
    }
}

//! Puts jobs and pools together from code and config, and checks them.

use std::any::type_name;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::argument::States;
use super::catalog::{Catalog, Declared};
use super::definition::DEFAULT_POOL;
use super::health::DEFAULT_BLOCKED_SHARD_LIMIT;
use super::pools::Pools;
use super::process::Role;
use super::{Job, UnknownName, kinds, section};
use crate::config::{Config, ConfigError, Fault, JobConfig};
use crate::pool::Pool;

/// What the code gives an executor.
#[derive(Debug, Default)]
pub(crate) struct Parts {
    pub(crate) jobs: Vec<Job>,
    pub(crate) pools: Vec<Pool>,
    states: States,
    repeated_state: Option<&'static str>,
    pub(crate) blocked_shard_limit: Option<Duration>,
}

impl Parts {
    pub(crate) fn add_state<T: Send + Sync + 'static>(&mut self, value: T) {
        if !self.states.insert(value) {
            self.repeated_state = Some(type_name::<T>());
        }
    }

    /// Lays `config` over what the code gave, and finds whatever would make a job's every run fail.
    pub(crate) fn resolve(self, config: &mut Config) -> Result<Catalog, ConfigError> {
        if let Some(name) = self.repeated_state {
            return Err(ConfigError::new(format_args!(
                "`.state(..)` was given two values of type `{name}`, and handlers find state by its type; \
                 wrap one of them in a type of its own"
            )));
        }
        if self.jobs.len() > crate::config::MAX_JOBS {
            return Err(ConfigError::new(format_args!(
                "the code registers {} jobs, and at most {} are allowed",
                self.jobs.len(),
                crate::config::MAX_JOBS
            )));
        }
        let catalog = Catalog {
            jobs: Default::default(),
            handlers: by_name(self.jobs)?,
            pools: Pools::given(self.pools)?,
            states: self.states,
            role: Role::Alone,
            blocked_shard_limit: self
                .blocked_shard_limit
                .unwrap_or(DEFAULT_BLOCKED_SHARD_LIMIT),
            policy: None,
            watchers: Default::default(),
            exchange: Default::default(),
        };
        catalog.adopt_names(config)?;
        config.validate()?;

        for name in config
            .pools
            .keys()
            .map(String::as_str)
            .chain([DEFAULT_POOL])
        {
            let section = config.pools.get(name).cloned().unwrap_or_default();
            let mut settings = catalog.pools.declared(name).cloned().unwrap_or_default();
            section.apply(&mut settings);
            catalog
                .pools
                .install(name, settings)
                .map_err(|(key, message)| config.error_at(&["pools", name, key], message))?;
        }
        let unconfigured = catalog
            .handler_names()
            .filter(|name| !config.jobs.has(name));
        for name in config.jobs.names().chain(unconfigured) {
            let locate = |(key, message): Fault| config.error_at(&["jobs", name, key], message);
            let section = config.jobs.section(name);
            let mut job = catalog.unconfigured(name, section.as_deref(), config, locate)?;
            if let Some(section) = section {
                section::apply(section.into_owned(), &mut job.settings);
            }
            job.settings.zone = job.settings.zone.or_else(|| config.zone.clone());
            catalog
                .check(&job, |pool| catalog.pools.get(pool).map(drop))
                .map_err(|fault| blame(&job, fault, config))?;
            catalog.put(job).map_err(ConfigError::new)?;
        }
        catalog.check_names(config)?;
        Ok(catalog)
    }
}

impl Catalog {
    /// Refuses alert rules and bounds for a pool or job that neither the code nor `config` has, as they would do
    /// nothing.
    pub(crate) fn check_names(&self, config: &Config) -> Result<(), ConfigError> {
        let pools = config
            .pools
            .keys()
            .map(String::as_str)
            .chain([DEFAULT_POOL]);
        let pools: BTreeSet<_> = pools.chain(self.pools.declared_names()).collect();
        let jobs: BTreeSet<_> = config.jobs.names().chain(self.handler_names()).collect();
        let [bounded_pools, bounded_jobs] = config.tuning.bounds.names();
        for (section, what, rules, bounded, known) in [
            ("pools", "pool", &config.alerts.pools, bounded_pools, pools),
            ("jobs", "job", &config.alerts.jobs, bounded_jobs, jobs),
        ] {
            let mut named = (rules.keys().map(|name| (&["alerts"][..], name)))
                .chain(bounded.map(|name| (&["tuning", "bounds"][..], name)));
            if let Some((table, name)) = named.find(|(_, name)| !known.contains(name.as_str())) {
                let unknown = UnknownName::new(what, name, known.into_iter());
                return Err(config.error_at(&[table, &[section, name]].concat(), unknown));
            }
        }
        Ok(())
    }

    pub(crate) fn handler_names(&self) -> impl Iterator<Item = &str> {
        self.handlers.keys().map(|name| &**name)
    }

    /// Lets the environment reach the pools and jobs that only the code names.
    pub(crate) fn adopt_names(&self, config: &mut Config) -> Result<(), ConfigError> {
        let wanted = self.handlers.values().map(|job| job.settings.pool.as_str());
        let pools: Vec<_> = self.pools.declared_names().chain(wanted).collect();
        config.adopt_names(&pools, &self.handler_names().collect::<Vec<_>>())
    }

    /// A job called `name` with the function and settings that the code gave `handler`.
    pub(crate) fn declared(&self, name: &str, handler: &str) -> Result<Job, Fault> {
        let declared = self.handlers.get(handler).ok_or_else(|| {
            let unknown = UnknownName::new("handler", handler, self.handler_names());
            let remedy = "set `command`, `http`, or `handler` to the name of a `#[job_handler]` function or a registered job; \
                          if it is in a library that the program never names, add `use that_crate as _;`";
            ("handler", format!("{unknown}; {remedy}"))
        })?;
        let mut job = Job {
            settings: (*declared.settings).clone(),
            handler: declared.handler.clone(),
        };
        name.clone_into(&mut job.settings.name);
        Ok(job)
    }

    /// A job with the code that `section` names, before any section's settings are laid over it.
    pub(crate) fn unconfigured(
        &self,
        name: &str,
        section: Option<&JobConfig>,
        config: &Config,
        locate: impl FnOnce(Fault) -> ConfigError,
    ) -> Result<Job, ConfigError> {
        match (
            kinds::from_section(name, section, config)?,
            self.handlers.get(name),
        ) {
            (Some(job), None) => Ok(job),
            (Some(_), Some(function)) => {
                let origin = function.handler.origin;
                let message = format!("the handler at {origin} has this name too; rename one");
                Err(config.error_at(&["jobs", name], message))
            }
            (None, _) => {
                let handler = section.and_then(|section| section.handler.as_deref());
                self.declared(name, handler.unwrap_or(name)).map_err(locate)
            }
        }
    }

    pub(crate) fn has_handler(&self, name: &str) -> bool {
        self.handlers.contains_key(name)
    }

    /// Finds whatever would make a job's every run fail.
    pub(crate) fn check(
        &self,
        job: &Job,
        find_pool: impl FnOnce(&str) -> Result<(), UnknownName>,
    ) -> Result<(), Fault> {
        section::check(&job.settings)?;
        job.handler.check(&self.states, &job.settings.params)?;
        find_pool(&job.settings.pool).map_err(|unknown| {
            let remedy = "add it under `[pools]` in the config, or give it to the builder with `.pool(pool)`";
            ("pool", format!("{unknown}; {remedy}"))
        })
    }
}

/// Points to where the key at fault was written, or else to the handler.
fn blame(job: &Job, (key, message): Fault, config: &Config) -> ConfigError {
    let (name, origin) = (&job.settings.name, job.handler.origin);
    match config.origin(&["jobs", name, key]) {
        Some(_) => config.error_at(&["jobs", name, key], message),
        None => ConfigError::new(format_args!("job `{name}` ({origin}): {key}: {message}")),
    }
}

fn by_name(jobs: Vec<Job>) -> Result<BTreeMap<Arc<str>, Declared>, ConfigError> {
    let mut named = BTreeMap::new();
    for Job { settings, handler } in jobs {
        let (second, settings) = (handler.origin, Arc::new(settings));
        let name = settings.name.as_str().into();
        if let Some(first) = named.insert(name, Declared { settings, handler }) {
            let (name, first) = (&first.settings.name, first.handler.origin);
            return Err(ConfigError::new(format_args!(
                "two handlers are named `{name}`, at {first} and at {second}; rename one"
            )));
        }
    }
    Ok(named)
}

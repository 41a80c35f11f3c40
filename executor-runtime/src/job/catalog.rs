//! The jobs, pools and state that an executor has, put together from code and config and checked at start.

use std::any::type_name;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::argument::States;
use super::definition::DEFAULT_POOL;
use super::handler::AnyHandler;
use super::health::DEFAULT_BLOCKED_SHARD_LIMIT;
use super::process::Role;
use super::stats::Activity;
use super::{Job, JobSettings, MAX_PARAMS_BYTES, MAX_SHARDS, Schedule, UnknownName};
use crate::config::{Config, ConfigError, JobConfig};
use crate::pool::Pool;

pub(super) const MAX_NAME_BYTES: usize = 255;

/// What the code gives an executor.
#[derive(Debug, Default)]
pub(crate) struct Parts {
    pub(crate) jobs: Vec<Job>,
    pub(crate) pools: Vec<Pool>,
    states: States,
    repeated_state: Option<&'static str>,
    pub(crate) blocked_shard_limit: Option<Duration>,
}

pub(super) struct JobEntry {
    pub(super) name: Arc<str>,
    pub(super) settings: Arc<JobSettings>,
    /// The default parameters, shared by every run that uses them.
    pub(super) params: Arc<str>,
    pub(super) handler: AnyHandler,
    pub(super) pool: Pool,
    pub(super) activity: Mutex<Activity>,
}

pub(crate) struct Catalog {
    pub(super) jobs: BTreeMap<Arc<str>, Arc<JobEntry>>,
    /// Sorted by name.
    pub(super) pools: Vec<Pool>,
    /// The pools that the executor made, and so must shut down.
    pub(super) own_pools: Vec<Pool>,
    pub(super) states: States,
    pub(super) blocked_shard_limit: Duration,
    pub(crate) role: Role,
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
        let wanted = self.jobs.iter().map(|job| job.settings.pool.as_str());
        let pool_names: Vec<_> = self.pools.iter().map(Pool::name).chain(wanted).collect();
        let job_names: Vec<_> = self
            .jobs
            .iter()
            .map(|job| job.settings.name.as_str())
            .collect();
        config.adopt_names(&pool_names, &job_names)?;
        config.validate()?;

        let mut catalog = Catalog {
            jobs: BTreeMap::new(),
            pools: Vec::new(),
            own_pools: Vec::new(),
            states: self.states,
            role: Role::Alone,
            blocked_shard_limit: self
                .blocked_shard_limit
                .unwrap_or(DEFAULT_BLOCKED_SHARD_LIMIT),
        };
        catalog.add_pools(self.pools, config)?;
        for job in configure(by_name(self.jobs)?, config)?.into_values() {
            catalog.add_job(job, config)?;
        }
        Ok(catalog)
    }
}

impl Catalog {
    /// A pool's place in `pools`.
    pub(super) fn pool_index(&self, name: &str) -> Result<usize, UnknownName> {
        let found = self.pools.binary_search_by(|pool| pool.name().cmp(name));
        found.map_err(|_| UnknownName::new("pool", name, self.pools.iter().map(Pool::name)))
    }

    pub(super) fn pool(&self, name: &str) -> Result<&Pool, UnknownName> {
        Ok(&self.pools[self.pool_index(name)?])
    }

    pub(super) fn job(&self, name: &str) -> Result<&Arc<JobEntry>, UnknownName> {
        let unknown = || UnknownName::new("job", name, self.jobs.keys().map(|name| &**name));
        self.jobs.get(name).ok_or_else(unknown)
    }

    pub(crate) fn settings(&self) -> Vec<&JobSettings> {
        self.jobs.values().map(|job| &*job.settings).collect()
    }

    fn add_pools(&mut self, given: Vec<Pool>, config: &Config) -> Result<(), ConfigError> {
        let mut pools = BTreeMap::new();
        for pool in given {
            let known = pools
                .entry(pool.name().to_owned())
                .or_insert_with(|| pool.clone());
            if !known.ptr_eq(&pool) {
                let name = pool.name();
                return Err(ConfigError::new(format_args!(
                    "`.pool(..)` was given two pools named `{name}`; rename one"
                )));
            }
        }
        let names = config
            .pools
            .keys()
            .map(String::as_str)
            .chain([DEFAULT_POOL]);
        for name in names {
            let section = config.pools.get(name).cloned().unwrap_or_default();
            match pools.entry(name.to_owned()) {
                Entry::Occupied(given) => given
                    .get()
                    .tune(|settings| section.apply(settings))
                    .map(drop),
                Entry::Vacant(slot) => {
                    let built = Pool::builder(name).settings(section.settings()).build();
                    built.map(|pool| self.own_pools.push(slot.insert(pool).clone()))
                }
            }
            .map_err(|error| config.error_at(&["pools", name, error.field()], &error))?;
        }
        self.pools = pools.into_values().collect();
        Ok(())
    }

    fn add_job(&mut self, job: Job, config: &Config) -> Result<(), ConfigError> {
        let Job {
            mut settings,
            handler,
        } = job;
        let fault = |(key, message): (&str, String)| {
            let (name, origin) = (&settings.name, handler.origin);
            match config.origin(&["jobs", name, key]) {
                Some(_) => config.error_at(&["jobs", name, key], message),
                None => ConfigError::new(format_args!("job `{name}` ({origin}): {key}: {message}")),
            }
        };
        check(&settings).map_err(fault)?;
        handler
            .check(&self.states, &settings.params)
            .map_err(fault)?;
        let pool = self.pool(&settings.pool).map_err(|unknown| {
            let remedy = "add it under `[pools]` in the config, or give it to the builder with `.pool(pool)`";
            fault(("pool", format!("{unknown}; {remedy}")))
        })?;
        settings.zone = settings.zone.or_else(|| config.zone.clone());
        let entry = JobEntry {
            name: settings.name.as_str().into(),
            params: settings.params.as_str().into(),
            settings: Arc::new(settings),
            handler,
            pool: pool.clone(),
            activity: Mutex::default(),
        };
        self.jobs.insert(Arc::clone(&entry.name), Arc::new(entry));
        Ok(())
    }
}

fn by_name(jobs: Vec<Job>) -> Result<BTreeMap<String, Job>, ConfigError> {
    let mut named = BTreeMap::new();
    for job in jobs {
        let second = job.handler.origin;
        if let Some(first) = named.insert(job.settings.name.clone(), job) {
            let (name, first) = (first.settings.name, first.handler.origin);
            return Err(ConfigError::new(format_args!(
                "two handlers are named `{name}`, at {first} and at {second}; rename one"
            )));
        }
    }
    Ok(named)
}

/// Applies each `[jobs.*]` section. One that names a `handler` starts from that handler's settings in the code.
fn configure(
    mut handlers: BTreeMap<String, Job>,
    config: &Config,
) -> Result<BTreeMap<String, Job>, ConfigError> {
    let mut configured = Vec::with_capacity(config.jobs.len());
    for (name, section) in &config.jobs {
        let handler = section.handler.as_ref().unwrap_or(name);
        let mut job = handlers.get(handler).cloned().ok_or_else(|| {
            let unknown = UnknownName::new("handler", handler, handlers.keys().map(String::as_str));
            let remedy = "set `handler` to the name of a `#[job_handler]` function or a registered job; \
                          if it is in a library that the program never names, add `use that_crate as _;`";
            config.error_at(&["jobs", name, "handler"], format_args!("{unknown}; {remedy}"))
        })?;
        job.settings.name.clone_from(name);
        apply(section.clone(), &mut job.settings);
        configured.push((name.clone(), job));
    }
    handlers.extend(configured);
    Ok(handlers)
}

fn apply(section: JobConfig, settings: &mut JobSettings) {
    fn set<T>(setting: &mut T, value: Option<T>) {
        if let Some(value) = value {
            *setting = value;
        }
    }
    set(
        &mut settings.schedule,
        section.cron.map(Schedule::Cron).map(Some),
    );
    set(
        &mut settings.schedule,
        section.every.map(Schedule::Every).map(Some),
    );
    set(&mut settings.zone, section.zone.map(Some));
    set(&mut settings.shards, section.shards);
    set(&mut settings.shard_params, section.shard_params);
    set(&mut settings.params, section.params);
    set(&mut settings.pool, section.pool);
    set(&mut settings.timeout, section.timeout.map(Some));
    set(&mut settings.overlap, section.overlap);
    set(&mut settings.misfire, section.misfire);
    set(&mut settings.isolation, section.isolation);
}

/// Holds the merged settings to the rules of a config section, and to the dispatcher's limits.
fn check(settings: &JobSettings) -> Result<(), (&'static str, String)> {
    let name = &settings.name;
    if name.trim().is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
        return Err((
            "name",
            format!("must be 1 to {MAX_NAME_BYTES} bytes with no control characters"),
        ));
    }
    if settings.shards > MAX_SHARDS {
        return Err((
            "shards",
            format!("is {}, and the limit is {MAX_SHARDS}", settings.shards),
        ));
    }
    if settings.params.len() > MAX_PARAMS_BYTES {
        return Err((
            "params",
            format!("is longer than the limit of {MAX_PARAMS_BYTES} bytes"),
        ));
    }
    let mut section = JobConfig {
        zone: settings.zone.clone(),
        shards: Some(settings.shards),
        shard_params: Some(settings.shard_params.clone()),
        timeout: settings.timeout,
        ..JobConfig::default()
    };
    match &settings.schedule {
        Some(Schedule::Cron(expression)) => section.cron = Some(expression.clone()),
        Some(Schedule::Every(interval)) => section.every = Some(*interval),
        None => {}
    }
    section.check()
}

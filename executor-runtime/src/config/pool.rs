//! A `[pools.*]` section, which is also how the admin API shows and changes a pool's settings.

use std::time::Duration;

use serde::de::{Deserializer, Error as _};
use serde::{Deserialize, Serialize, Serializer};

use super::Fault;
use super::read::choose;
use super::tree::fold;
use super::values::{self, parse_duration};
use crate::pool::{Growth, MAX_THREADS, Rejection, Settings};

/// One pool's settings. Each that is set overrides what the pool was built with.
///
/// [`Settings`] says what each means.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
#[non_exhaustive]
pub struct PoolConfig {
    /// Threads that stay when idle.
    pub core_threads: Option<usize>,
    /// The most threads.
    pub max_threads: Option<usize>,
    /// The most tasks that wait.
    pub queue_capacity: Option<usize>,
    /// How long a spare thread stays idle.
    #[serde(serialize_with = "write_duration")]
    pub keep_alive: Option<Duration>,
    /// Whether core threads also end when idle.
    pub core_timeout: Option<bool>,
    /// Whether threads or the queue grow first.
    #[serde(deserialize_with = "read_growth", serialize_with = "write_growth")]
    pub growth: Option<Growth>,
    /// What a submission does when the pool is full.
    #[serde(
        deserialize_with = "read_rejection",
        serialize_with = "write_rejection"
    )]
    pub rejection: Option<Rejection>,
    /// How long a task may run. `Duration::MAX` (`"none"` in a file) is no limit.
    #[serde(deserialize_with = "values::limit", serialize_with = "write_limit")]
    pub run_timeout: Option<Duration>,
    /// How long a task may wait. `Duration::MAX` (`"none"` in a file) is no limit.
    #[serde(deserialize_with = "values::limit", serialize_with = "write_limit")]
    pub queue_timeout: Option<Duration>,
    /// How long an interrupted task may go on before its worker is replaced.
    #[serde(serialize_with = "write_duration")]
    pub grace: Option<Duration>,
    /// How many abandoned workers are replaced.
    pub max_abandoned: Option<usize>,
    /// A new worker's stack in bytes. `Some(None)` (`"none"` in a file) is Rust's default.
    #[serde(deserialize_with = "set_or_off")]
    pub stack_size: Option<Option<usize>>,
    /// The start of a new worker's name. `Some(None)` (`"none"` in a file) is the pool's name.
    #[serde(deserialize_with = "set_or_off")]
    pub thread_name: Option<Option<String>>,
    /// The range in which the executor chooses `max_threads`. `Some(None)` (`"off"` in a file) leaves it fixed.
    #[serde(deserialize_with = "set_or_off")]
    pub auto_size: Option<Option<AutoSize>>,
}

/// The range of a pool that sizes itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct AutoSize {
    /// The least `max_threads`.
    pub min: usize,
    /// The greatest.
    pub max: usize,
}

impl PoolConfig {
    /// Lays this section over the settings a pool was built with. A core or max that the section
    /// leaves out gives way to the one it sets, so `max_threads = 2` alone is valid.
    pub fn apply(&self, settings: &mut Settings) {
        self.apply_exactly(settings);
        settings.set_threads(self.core_threads, self.max_threads);
    }

    /// Changes what is set here and nothing else.
    fn apply_exactly(&self, settings: &mut Settings) {
        fn set<T>(setting: &mut T, value: Option<T>) {
            if let Some(value) = value {
                *setting = value;
            }
        }
        let finite = |limit| Some(limit).filter(|&limit| limit != Duration::MAX);
        set(&mut settings.core_threads, self.core_threads);
        set(&mut settings.max_threads, self.max_threads);
        set(&mut settings.queue_capacity, self.queue_capacity);
        set(&mut settings.keep_alive, self.keep_alive);
        set(&mut settings.core_timeout, self.core_timeout);
        set(&mut settings.growth, self.growth);
        set(&mut settings.rejection, self.rejection);
        set(&mut settings.run_timeout, self.run_timeout.map(finite));
        set(&mut settings.queue_timeout, self.queue_timeout.map(finite));
        set(&mut settings.grace, self.grace);
        set(&mut settings.max_abandoned, self.max_abandoned);
        set(&mut settings.stack_size, self.stack_size);
        set(&mut settings.thread_name, self.thread_name.clone());
    }

    /// The settings of a pool that has only this section.
    pub fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        self.apply(&mut settings);
        settings
    }

    pub(super) fn check(&self) -> Result<(), Fault> {
        self.check_auto_size()?;
        self.settings()
            .validate()
            .map_err(|error| (error.field(), error.to_string()))
    }

    /// Checks this as a change to `settings` in which nothing gives way.
    pub(crate) fn check_exactly(&self, mut settings: Settings) -> Result<(), Fault> {
        self.check_auto_size()?;
        self.apply_exactly(&mut settings);
        settings.validate().map_err(|error| {
            // The pool blames core for being above max, even when it is max that was lowered.
            let field = match error.field() {
                "core_threads" if self.core_threads.is_none() => "max_threads",
                "keep_alive" if self.keep_alive.is_none() => "core_timeout",
                field => field,
            };
            (field, error.to_string())
        })
    }

    fn check_auto_size(&self) -> Result<(), Fault> {
        match self.auto_size.flatten() {
            Some(AutoSize { min, max }) if min == 0 || min > max || max > MAX_THREADS => Err((
                "auto_size",
                format!("needs 1 <= min <= max <= {MAX_THREADS}"),
            )),
            _ => Ok(()),
        }
    }
}

impl From<Settings> for PoolConfig {
    fn from(settings: Settings) -> Self {
        Self {
            core_threads: Some(settings.core_threads),
            max_threads: Some(settings.max_threads),
            queue_capacity: Some(settings.queue_capacity),
            keep_alive: Some(settings.keep_alive),
            core_timeout: Some(settings.core_timeout),
            growth: Some(settings.growth),
            rejection: Some(settings.rejection),
            run_timeout: Some(settings.run_timeout.unwrap_or(Duration::MAX)),
            queue_timeout: Some(settings.queue_timeout.unwrap_or(Duration::MAX)),
            grace: Some(settings.grace),
            max_abandoned: Some(settings.max_abandoned),
            stack_size: Some(settings.stack_size),
            thread_name: Some(settings.thread_name),
            auto_size: None,
        }
    }
}

fn set_or_off<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<Option<T>>, D::Error> {
    values::switch(deserializer).map(Some)
}

fn write_duration<S: Serializer>(
    duration: &Option<Duration>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    duration
        .map(executor_cron::format_duration)
        .serialize(serializer)
}

fn write_limit<S: Serializer>(limit: &Option<Duration>, serializer: S) -> Result<S::Ok, S::Error> {
    write_duration(&limit.filter(|&limit| limit != Duration::MAX), serializer)
}

#[derive(Deserialize, Serialize)]
#[serde(remote = "Growth", rename_all = "kebab-case")]
enum GrowthName {
    ThreadsFirst,
    QueueFirst,
}

fn read_growth<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Growth>, D::Error> {
    GrowthName::deserialize(deserializer).map(Some)
}

fn write_growth<S: Serializer>(growth: &Option<Growth>, serializer: S) -> Result<S::Ok, S::Error> {
    match growth {
        Some(growth) => GrowthName::serialize(growth, serializer),
        None => serializer.serialize_none(),
    }
}

fn read_rejection<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Rejection>, D::Error> {
    let written = String::deserialize(deserializer)?;
    let time_starts = written.find(|c: char| c.is_ascii_digit());
    if let Some((name, limit)) = time_starts.map(|at| written.split_at(at))
        && fold(name) == "wait"
    {
        let limit = parse_duration(limit.trim_end_matches(')')).map_err(D::Error::custom)?;
        return Ok(Some(Rejection::Wait(limit)));
    }
    let choices = &["refuse", "caller-runs", "evict-oldest", "wait"];
    Ok(Some(
        match choose(&written, choices).map_err(D::Error::custom)? {
            "refuse" => Rejection::Refuse,
            "caller-runs" => Rejection::CallerRuns,
            "evict-oldest" => Rejection::EvictOldest,
            _ => Rejection::Wait(Duration::MAX),
        },
    ))
}

fn write_rejection<S: Serializer>(
    rejection: &Option<Rejection>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let name = |rejection| match rejection {
        Rejection::Refuse => "refuse".to_owned(),
        Rejection::CallerRuns => "caller-runs".to_owned(),
        Rejection::EvictOldest => "evict-oldest".to_owned(),
        Rejection::Wait(Duration::MAX) => "wait".to_owned(),
        Rejection::Wait(limit) => format!("wait {}", executor_cron::format_duration(limit)),
    };
    rejection.map(name).serialize(serializer)
}

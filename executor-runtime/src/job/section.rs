//! How the keys of a `[jobs.*]` section become a job's settings.

use std::sync::LazyLock;
use std::time::Duration;

use executor_cron::{MAX_NAME_BYTES, is_job_name};
use jiff::tz::TimeZone;
use serde::Deserialize;
use serde_json::{Map, Value as Json};

use super::{JobSettings, MAX_PARAMS_BYTES, MAX_SHARDS, Schedule};
use crate::config::{self, Fault, JobConfig};

/// The keys that say what code runs. They may hold secrets, and are never shown.
pub(crate) const LOCAL_KEYS: [&str; 4] = ["command", "cwd", "env", "http"];
/// The keys that say when a job fires.
pub(crate) const SCHEDULE_KEYS: [&str; 12] = [
    "cron",
    "every",
    "delay",
    "at",
    "start",
    "end",
    "exclude",
    "jitter",
    "after",
    "wait_limit",
    "zone",
    "misfire",
];

/// Lays a section over `settings`. Every source of settings goes through here.
pub(crate) fn apply(section: JobConfig, settings: &mut JobSettings) {
    fn set<T>(setting: &mut T, value: Option<T>) {
        if let Some(value) = value {
            *setting = value;
        }
    }
    settings.apply_timing(&section);
    set(&mut settings.zone, section.zone.map(Some));
    set(&mut settings.shards, section.shards);
    set(&mut settings.shard_params, section.shard_params);
    set(&mut settings.params, section.params);
    set(&mut settings.pool, section.pool);
    set(&mut settings.timeout, section.timeout.map(Some));
    set(&mut settings.overlap, section.overlap);
    set(&mut settings.misfire, section.misfire);
    set(&mut settings.retry.retries, section.retries);
    set(&mut settings.retry.backoff, section.retry_backoff);
    set(&mut settings.retry.max_backoff, section.retry_max_backoff);
    set(&mut settings.retry.jitter, section.retry_jitter);
    set(&mut settings.retry.interrupted, section.interrupted);
    set(&mut settings.isolation, section.isolation);
    set(&mut settings.route, section.route);
    set(&mut settings.labels, section.labels);
}

/// The section from which [`apply`] would make these settings. A key that is here is shown and patched by the API.
fn of(settings: &JobSettings) -> JobConfig {
    JobConfig {
        handler: Some(settings.handler.clone()),
        zone: settings.zone.clone(),
        shards: Some(settings.shards),
        shard_params: Some(settings.shard_params.clone()),
        params: Some(settings.params.clone()),
        pool: Some(settings.pool.clone()),
        timeout: settings.timeout,
        overlap: Some(settings.overlap),
        misfire: Some(settings.misfire),
        retries: Some(settings.retry.retries),
        retry_backoff: Some(settings.retry.backoff),
        retry_max_backoff: Some(settings.retry.max_backoff),
        retry_jitter: Some(settings.retry.jitter),
        interrupted: Some(settings.retry.interrupted),
        isolation: Some(settings.isolation),
        route: Some(settings.route),
        labels: Some(settings.labels.clone()),
        ..settings.timing()
    }
}

/// Holds the merged settings to the rules of a config section, and to the dispatcher's limits.
pub(super) fn check(settings: &JobSettings) -> Result<(), Fault> {
    let name = &settings.name;
    if !is_job_name(name) {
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
    of(settings).check()
}

/// Whether `null` takes `key` back to having no value.
pub(crate) fn can_unset(key: &str) -> bool {
    [
        "cron",
        "every",
        "delay",
        "at",
        "start",
        "end",
        "jitter",
        "wait_limit",
        "zone",
        "timeout",
    ]
    .contains(&key)
}

pub(crate) fn unset(key: &str, settings: &mut JobSettings) {
    match (key, &settings.schedule) {
        ("cron", Some(Schedule::Cron(_)))
        | ("every", Some(Schedule::Every(_)))
        | ("delay", Some(Schedule::Delay(_)))
        | ("at", Some(Schedule::At(_))) => settings.schedule = None,
        ("start", _) => settings.start = None,
        ("end", _) => settings.end = None,
        ("jitter", _) => settings.jitter = None,
        ("wait_limit", _) => settings.wait_limit = None,
        ("zone", _) => settings.zone = None,
        ("timeout", _) => settings.timeout = None,
        _ => {}
    }
}

/// Every setting under its key, spelt so that it can be sent back.
pub(crate) fn shown(settings: &JobSettings) -> Map<String, Json> {
    static SYSTEM_ZONE: LazyLock<Option<String>> =
        LazyLock::new(|| TimeZone::system().iana_name().map(str::to_owned));
    let mut section = of(settings);
    section.zone = section.zone.or_else(|| SYSTEM_ZONE.clone());
    let mut values = config::values_of(&section);
    for value in values.values_mut().filter(|value| value.is_object()) {
        match Duration::deserialize(&*value) {
            Ok(Duration::MAX) => *value = "none".into(),
            Ok(duration) => *value = executor_cron::format_duration(duration).into(),
            Err(_) => {}
        }
    }
    values.insert("kind".into(), serde_json::json!(settings.kind));
    values
}

/// Those of [`LOCAL_KEYS`] in which two sections differ.
pub(crate) fn local_edits(old: &JobConfig, new: &JobConfig) -> Vec<&'static str> {
    let differs = [
        old.command != new.command,
        old.cwd != new.cwd,
        old.env != new.env,
        old.http != new.http,
    ];
    let keys = LOCAL_KEYS.into_iter().zip(differs);
    keys.filter_map(|(key, differs)| differs.then_some(key))
        .collect()
}

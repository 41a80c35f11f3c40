//! How the keys of a `[jobs.*]` section become a job's settings.

use super::catalog::MAX_NAME_BYTES;
use super::{JobSettings, MAX_PARAMS_BYTES, MAX_SHARDS};
use crate::config::{Fault, JobConfig};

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
}

/// Holds the merged settings to the rules of a config section, and to the dispatcher's limits.
pub(super) fn check(settings: &JobSettings) -> Result<(), Fault> {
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
    let section = JobConfig {
        zone: settings.zone.clone(),
        shards: Some(settings.shards),
        shard_params: Some(settings.shard_params.clone()),
        timeout: settings.timeout,
        retry_jitter: Some(settings.retry.jitter),
        ..settings.timing()
    };
    section.check()
}

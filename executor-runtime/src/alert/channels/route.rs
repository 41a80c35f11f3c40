//! Which alerts a channel gets.

use serde::Serialize;

use crate::alert::{Alert, Kind, Severity};
use crate::config::ChannelConfig;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Route {
    pools: Vec<String>,
    jobs: Vec<String>,
    kinds: Vec<Kind>,
    min_severity: Option<Severity>,
}

impl Route {
    pub(super) fn new(config: &ChannelConfig) -> Self {
        Self {
            pools: config.pools.clone(),
            jobs: config.jobs.clone(),
            kinds: config.kinds.clone(),
            min_severity: config.min_severity,
        }
    }

    /// Pools and jobs add up, as they list what a team owns. Kind and severity then narrow that.
    pub(super) fn takes(&self, alert: &Alert) -> bool {
        let lists = |patterns: &[String], name: Option<&str>| {
            name.is_some_and(|name| patterns.iter().any(|pattern| matches(pattern, name)))
        };
        let is_owned = (self.pools.is_empty() && self.jobs.is_empty())
            || lists(&self.pools, alert.pool.as_deref())
            || lists(&self.jobs, alert.job.as_deref());
        is_owned
            && (self.kinds.is_empty() || self.kinds.contains(&alert.kind))
            && self
                .min_severity
                .is_none_or(|least| alert.severity >= least)
    }
}

pub(super) fn matches(pattern: &str, name: &str) -> bool {
    match pattern.ends_with('*') {
        true => name.starts_with(pattern.trim_end_matches('*')),
        false => name == pattern,
    }
}

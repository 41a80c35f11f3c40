//! The things that have settings.

use std::fmt;
use std::str::FromStr;

use serde_json::{Map, Value as Json};

/// Settings by their names in the config, spelt as a file would.
pub(crate) type Values = Map<String, Json>;

/// One section of the config. It is written like that section's name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Subject {
    // Changes are put in force in this order, as jobs need pools and single rules need the general ones.
    Pool(String),
    Job(String),
    Alerts,
    PoolAlerts(String),
    JobAlerts(String),
}

impl Subject {
    pub(super) fn path(&self) -> Vec<&str> {
        match self {
            Self::Pool(name) => vec!["pools", name],
            Self::Job(name) => vec!["jobs", name],
            Self::Alerts => vec!["alerts"],
            Self::PoolAlerts(name) => vec!["alerts", "pools", name],
            Self::JobAlerts(name) => vec!["alerts", "jobs", name],
        }
    }

    pub(super) fn path_to<'a>(&'a self, key: &'a str) -> Vec<&'a str> {
        let mut path = self.path();
        path.push(key);
        path
    }

    /// The alert rules of a pool or a job.
    pub(super) fn rules(&self) -> Option<Self> {
        match self {
            Self::Pool(name) => Some(Self::PoolAlerts(name.clone())),
            Self::Job(name) => Some(Self::JobAlerts(name.clone())),
            _ => None,
        }
    }

    pub(super) fn job(&self) -> Option<&str> {
        match self {
            Self::Job(name) => Some(name),
            _ => None,
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path().join("."))
    }
}

impl FromStr for Subject {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = |prefix, subject: fn(String) -> Self| {
            text.strip_prefix(prefix)
                .map(|name| subject(name.to_owned()))
        };
        named("pools.", Self::Pool)
            .or_else(|| named("jobs.", Self::Job))
            .or_else(|| named("alerts.pools.", Self::PoolAlerts))
            .or_else(|| named("alerts.jobs.", Self::JobAlerts))
            .or((text == "alerts").then_some(Self::Alerts))
            .ok_or_else(|| {
                format!("{text:?} is not a subject such as `pools.db`, `jobs.settle` or `alerts`")
            })
    }
}

/// The keys whose values differ. One that is missing counts as `null`.
pub(super) fn differing<'a>(old: &'a Values, new: &'a Values) -> impl Iterator<Item = &'a String> {
    let keys = old
        .keys()
        .chain(new.keys().filter(|key| !old.contains_key(*key)));
    keys.filter(|key| value(old, key) != value(new, key))
}

pub(super) fn value<'a>(values: &'a Values, key: &str) -> &'a Json {
    values.get(key).unwrap_or(&Json::Null)
}

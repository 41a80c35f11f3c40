//! The record of what changed, when, from where and why.

use std::fmt;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::overrides::Layer;
use super::subject::value;
use super::{Subject, Values};
use crate::alert::{Condition, Kind, Severity};
use crate::job::section::LOCAL_KEYS;
use crate::store::clip;

/// How many entries are kept.
pub(super) const KEPT: u64 = 5_000;
/// What stands for a value that may hold a secret.
pub(super) const HIDDEN: &str = "(hidden)";
const ALERT_VALUE_BYTES: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Action {
    Change,
    Create,
    Remove,
    Revert,
    Expire,
    Supersede,
    SetAside,
}

/// One setting's old and new value.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) struct Difference {
    pub(crate) key: String,
    pub(crate) old: Json,
    pub(crate) new: Json,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Entry {
    pub(crate) id: u64,
    pub(crate) time: SystemTime,
    /// `*` when it sums up many.
    pub(crate) subject: String,
    pub(crate) action: Action,
    pub(crate) source: String,
    pub(crate) reason: Option<String>,
    pub(crate) expires: Option<SystemTime>,
    pub(crate) changes: Vec<Difference>,
    /// The overrides as they were before a change over the API. It is never shown.
    pub(super) undo: Option<Vec<Layer>>,
}

impl Difference {
    /// An edit of values that may hold secrets.
    pub(super) fn hidden(key: &str) -> Self {
        Self {
            key: key.to_owned(),
            old: HIDDEN.into(),
            new: HIDDEN.into(),
        }
    }

    pub(super) fn of(key: &str, old: &Values, new: &Values) -> Self {
        let [old, new] = [old, new].map(|values| redact(key, value(values, key)));
        let key = key.to_owned();
        Self { key, old, new }
    }
}

pub(crate) fn redact(key: &str, value: &Json) -> Json {
    match LOCAL_KEYS.contains(&key) && !value.is_null() {
        true => HIDDEN.into(),
        false => value.clone(),
    }
}

impl Entry {
    /// An entry that has no id yet.
    pub(super) fn new(subject: impl fmt::Display, action: Action, source: &str) -> Self {
        Self {
            id: 0,
            time: SystemTime::now(),
            subject: subject.to_string(),
            action,
            source: source.to_owned(),
            reason: None,
            expires: None,
            changes: Vec::new(),
            undo: None,
        }
    }

    pub(super) fn key(id: u64) -> String {
        format!("{id:020}")
    }

    /// The `change` alert that tells of it.
    pub(super) fn notice(&self) -> Condition {
        let spell = |value: &Json| match value {
            Json::Null => "none".to_owned(),
            Json::String(text) => clip(text.clone(), ALERT_VALUE_BYTES),
            value => clip(value.to_string(), ALERT_VALUE_BYTES),
        };
        let changes = self
            .changes
            .iter()
            .map(|change| (&change.key, spell(&change.old), spell(&change.new)));
        let changes: Vec<_> = changes.collect();
        let what = match self.action {
            Action::Change => "was changed",
            Action::Create => "was added",
            Action::Remove => "was removed",
            Action::Revert => "was changed back",
            Action::Expire => "lost an override that expired",
            Action::Supersede => "lost an override",
            Action::SetAside => "had an override set aside",
        };
        let name = if self.subject == "*" {
            "the configuration"
        } else {
            &self.subject
        };
        let mut summary = format!("{name} {what} (source: {})", self.source);
        for (at, (key, old, new)) in changes.iter().enumerate() {
            summary += &format!("{} {key} {old} → {new}", if at == 0 { ":" } else { "," });
        }
        if let Some(ttl) = self
            .expires
            .and_then(|at| at.duration_since(self.time).ok())
        {
            let ttl = std::time::Duration::from_secs(ttl.as_secs_f64().round() as u64);
            summary += &format!("; for {}", executor_cron::format_duration(ttl));
        }
        if let Some(reason) = &self.reason {
            summary += &format!("; {reason}");
        }
        let mut notice = Condition::new(Kind::Change, summary).source(&self.source);
        if matches!(self.action, Action::Supersede | Action::SetAside) {
            notice = notice.severity(Severity::Warning);
        }
        notice = match self.subject.parse() {
            Ok(Subject::Pool(pool) | Subject::PoolAlerts(pool)) => notice.pool(pool),
            Ok(Subject::Job(job) | Subject::JobAlerts(job)) => notice.job(job),
            Ok(Subject::Alerts) | Err(_) => notice,
        };
        let add = |notice: Condition, (key, old, new)| notice.change(key, old, new);
        changes.into_iter().fold(notice, add)
    }
}

//! Alerts that outlive their process, so that whoever heard one fire hears it resolve after a deploy or a crash.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::book::Now;
use super::condition::Identity;
use super::{Alert, Alerts, Condition, Kind, Severity};

/// What is kept of an alert for as long as it fires.
#[derive(Deserialize, Serialize)]
pub(crate) struct Legacy {
    pub(crate) fingerprint: String,
    kind: Kind,
    rule: String,
    pool: Option<String>,
    job: Option<String>,
    severity: Severity,
    summary: String,
    advice: Option<String>,
    count: u64,
    started_at: SystemTime,
    told_at: SystemTime,
    reminder: u32,
    /// Its app and instance, which the first version did not store.
    speaker: Option<(String, String)>,
    /// Whether a channel may not have got it.
    #[serde(default)]
    is_in_doubt: bool,
}

impl Legacy {
    pub(crate) fn new(alert: Alert, is_in_doubt: bool) -> Self {
        Self {
            fingerprint: alert.fingerprint,
            kind: alert.kind,
            rule: alert.rule,
            pool: alert.pool,
            job: alert.job,
            severity: alert.severity,
            summary: alert.summary,
            advice: alert.advice,
            count: alert.count,
            started_at: alert.started_at,
            told_at: alert.at,
            reminder: alert.reminder,
            speaker: Some((alert.app, alert.instance)),
            is_in_doubt,
        }
    }
}

impl Alerts {
    /// The last message about each alert that subscribers know to be firing.
    pub(crate) fn told(&self) -> Vec<Alert> {
        let book = self.0.book.lock();
        book.told().map(|alert| Alert::clone(alert)).collect()
    }

    /// Resolves whatever fires, for a process that has no heir.
    pub(crate) fn abandon(&self) {
        self.0.book.lock().abandon(Now::read());
    }

    /// An alert of another app or instance is resolved at once, since this one's have other fingerprints.
    pub(crate) fn inherit(&self, legacy: Legacy) {
        let mut condition = Condition::new(legacy.kind, legacy.summary)
            .rule(legacy.rule)
            .severity(legacy.severity)
            .count(legacy.count);
        condition.key.pool = legacy.pool.map(Into::into);
        condition.key.job = legacy.job.map(Into::into);
        if let Some(advice) = legacy.advice {
            condition = condition.advice(advice);
        }
        let as_told_by = |identity: &Identity| Alert {
            started_at: legacy.started_at,
            reminder: legacy.reminder,
            ..condition.to_alert(identity, legacy.told_at)
        };
        let mut book = self.0.book.lock();
        let alert = as_told_by(&book.identity);
        if alert.fingerprint == legacy.fingerprint {
            book.inherit(condition, alert, legacy.is_in_doubt, Now::read());
        } else if let Some((app, instance)) = legacy.speaker {
            book.bid_farewell(as_told_by(&Identity { app, instance }), Now::read());
        }
    }
}

//! Alerts that outlive their process, so that whoever heard one fire hears it resolve after a deploy.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::book::Now;
use super::{Alert, Alerts, Condition, Kind, Severity};

/// What is kept of an alert that was firing when its process stopped.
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
}

impl Alerts {
    pub(crate) fn bequeath(&self) -> Vec<Legacy> {
        let book = self.0.book.lock();
        let legacy = |alert: Alert| Legacy {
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
        };
        book.told()
            .map(|alert| legacy(Alert::clone(alert)))
            .collect()
    }

    /// Sends nothing. An alert of another app or instance is left out, as its end would match no beginning.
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
        let mut book = self.0.book.lock();
        let alert = Alert {
            started_at: legacy.started_at,
            reminder: legacy.reminder,
            ..condition.to_alert(&book.identity, legacy.told_at)
        };
        if alert.fingerprint == legacy.fingerprint {
            book.inherit(condition, alert, Now::read());
        }
    }
}

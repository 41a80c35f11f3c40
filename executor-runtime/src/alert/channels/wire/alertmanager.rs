//! Alertmanager's API, version 2.
//!
//! It keeps alerts in memory and lets each lapse at its `endsAt`. So one that fires is sent again and again, each time
//! with an end a few periods away, and lapses by itself if this process dies.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use serde_json::{Value as Json, json};
use tokio::time::Instant;

use super::Answer;
use super::http::{Endpoint, Reply};
use super::page::Dialect;
use crate::alert::{Alert, AlertState};
use crate::config::ChannelConfig;

pub(super) const BATCH: usize = 100;

const DEFAULT_RESEND: Duration = Duration::from_secs(60);
/// Three resends in a row can be lost.
const PERIODS_VALID: u32 = 4;
/// A notice has no end, but must outlast a route's `group_wait` to be passed on.
const NOTICE_LASTS: Duration = Duration::from_secs(5 * 60);
/// How long Alertmanager asks its clients to repeat a resolved alert.
const RESOLVED_REPEATS_FOR: Duration = Duration::from_secs(5 * 60);
const MAX_ANNOTATION: usize = 4096;
const PATH: &str = "/api/v2/alerts";

pub(super) fn resend(config: &ChannelConfig) -> Duration {
    config.resend.unwrap_or(DEFAULT_RESEND)
}

/// Takes the base address, or that of the API.
pub(super) fn locate(mut endpoint: Endpoint) -> Endpoint {
    let base = endpoint.url.path().trim_end_matches('/');
    let base = base.trim_end_matches(PATH).trim_end_matches("/api/v2");
    endpoint.url.set_path(&format!("{base}{PATH}"));
    endpoint
}

pub(super) async fn send(to: &Endpoint, config: &ChannelConfig, alerts: &[Arc<Alert>]) -> Answer {
    let now = SystemTime::now();
    let body: Json = alerts
        .iter()
        .map(|alert| posted(alert, config, now))
        .collect();
    let reply = Reply::to(to.post(config, body.to_string())).await?;
    // Its own complaints are JSON strings.
    reply.by_status(serde_json::from_str::<String>(&reply.body).ok().as_deref())
}

fn posted(alert: &Alert, config: &ChannelConfig, now: SystemTime) -> Json {
    let words = alert.kind.as_str().split('_');
    let name: String = words
        .map(|word| word[..1].to_uppercase() + &word[1..])
        .collect();
    let mut labels = config.labels.clone();
    let ours = [
        ("alertname", Some(format!("Executor{name}"))),
        ("kind", Some(alert.kind.to_string())),
        ("rule", Some(alert.rule.clone())),
        ("severity", Some(alert.severity.to_string())),
        ("app", Some(alert.app.clone())),
        ("instance", Some(alert.instance.clone())),
        ("pool", alert.pool.clone()),
        ("job_name", alert.job.clone()),
        // Labels are an alert's identity, and each notice is news of its own.
        ("at", alert.kind.is_notice().then(|| time(alert.at))),
    ];
    labels.extend(
        ours.into_iter()
            .filter_map(|(name, value)| Some((name.to_owned(), value?))),
    );

    // A receiver's template may put these into a chat message as they are.
    let safe = |text: &str| Dialect::Robot.line(text, MAX_ANNOTATION);
    let tasks = alert.tasks.iter().map(|task| format!("- {task}"));
    let description: Vec<_> = alert
        .advice
        .iter()
        .cloned()
        .chain(tasks)
        .map(|line| safe(&line))
        .collect();
    let mut annotations = BTreeMap::new();
    annotations.extend(
        alert
            .numbers
            .iter()
            .map(|(name, number)| (label_name(name), number.to_string())),
    );
    annotations.insert("summary".into(), safe(&alert.summary));
    annotations.insert("description".into(), description.join("\n"));
    annotations.retain(|_, text| !text.is_empty());

    let ends = match alert.state {
        AlertState::Resolved => alert.at,
        AlertState::Firing if alert.kind.is_notice() => now + NOTICE_LASTS,
        AlertState::Firing => now + resend(config) * PERIODS_VALID,
    };
    json!({
        "labels": labels,
        "annotations": annotations,
        // It refuses an end before the start, which a clock that was set back would give.
        "startsAt": time(alert.started_at.min(ends)),
        "endsAt": time(ends),
    })
}

fn label_name(name: &str) -> String {
    let name = name.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
    match name.replace(|c: char| !c.is_ascii_alphanumeric(), "_") {
        name if name.is_empty() => "number".to_owned(),
        name => name,
    }
}

fn time(time: SystemTime) -> String {
    format!("{:.3}", Timestamp::try_from(time).unwrap_or_default())
}

/// What Alertmanager has been told, and when it must be told again.
pub(in crate::alert::channels) struct Repeats {
    last: Instant,
    told: HashMap<String, (Arc<Alert>, Instant)>,
}

impl Repeats {
    pub(in crate::alert::channels) fn new(now: Instant) -> Self {
        Self {
            last: now,
            told: HashMap::new(),
        }
    }

    pub(in crate::alert::channels) fn until_due(&self, period: Duration, now: Instant) -> Duration {
        (self.last + period) - now
    }

    pub(in crate::alert::channels) fn note(&mut self, alerts: &[Arc<Alert>], now: Instant) {
        for alert in alerts.iter().filter(|alert| !alert.kind.is_notice()) {
            self.told
                .insert(alert.fingerprint.clone(), (Arc::clone(alert), now));
        }
    }

    /// What to send again. `firing` comes from the rules, so a `resolved` that was lost keeps nothing firing for ever.
    pub(in crate::alert::channels) fn due(
        &mut self,
        mut firing: Vec<Arc<Alert>>,
        now: Instant,
    ) -> Vec<Arc<Alert>> {
        // One that was silenced after it was told would lapse, and pass for resolved.
        firing.retain(|alert| {
            let told = self.told.get(&alert.fingerprint);
            !alert.silenced || told.is_some_and(|(told, _)| told.state == AlertState::Firing)
        });
        let is_firing: HashSet<_> = firing.iter().map(|alert| &alert.fingerprint).collect();
        self.told.retain(|fingerprint, (alert, since)| {
            alert.state == AlertState::Resolved
                && now - *since < RESOLVED_REPEATS_FOR
                && !is_firing.contains(fingerprint)
        });
        let resolved: Vec<_> = self
            .told
            .values()
            .map(|(alert, _)| Arc::clone(alert))
            .collect();
        self.note(&firing, now);
        [firing, resolved].concat()
    }

    pub(in crate::alert::channels) fn done(&mut self, now: Instant) {
        self.last = now;
    }
}

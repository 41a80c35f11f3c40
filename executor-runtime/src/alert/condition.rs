//! What a rule, a backend or any other part says is wrong.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::{Alert, AlertState, AlertTask, Change, Kind, Severity};

/// Error messages can be of any length, and the history keeps many.
const TEXT_BYTES: usize = 2_000;
const MAX_CHANGES: usize = 100;

/// What makes two reports the same alert.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key {
    pub(crate) kind: Kind,
    pub(crate) rule: Cow<'static, str>,
    pub(crate) pool: Option<Arc<str>>,
    pub(crate) job: Option<Arc<str>>,
}

impl Key {
    pub(crate) fn new(kind: Kind) -> Self {
        Self {
            kind,
            rule: kind.as_str().into(),
            pool: None,
            job: None,
        }
    }

    pub(crate) fn rule(mut self, rule: &'static str) -> Self {
        self.rule = rule.into();
        self
    }
}

/// Who is speaking.
#[derive(Clone, Debug, Default)]
pub(super) struct Identity {
    pub(super) app: String,
    pub(super) instance: String,
}

/// Something that is wrong, to [`raise`](super::Alerts::raise) or to report as an
/// [`event`](super::Alerts::event). Conditions with the same kind, rule, pool and job are one alert.
///
/// ```
/// use executor_runtime::alert::{Alerts, Condition, Kind};
///
/// let alerts = Alerts::new("billing")?;
/// let full = || Condition::new(Kind::Store, "the disk is full").advice("Free some space.");
/// alerts.raise(full());
/// alerts.raise(full());
/// assert_eq!(alerts.firing().len(), 1);
/// alerts.clear(Kind::Store);
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Condition {
    pub(super) key: Key,
    pub(super) hold: Option<Duration>,
    pub(super) count: u64,
    severity: Option<Severity>,
    summary: String,
    numbers: BTreeMap<String, f64>,
    tasks: Vec<AlertTask>,
    changes: Vec<Change>,
    source: Option<String>,
    advice: Option<String>,
}

impl Condition {
    /// `summary` says what is wrong in a sentence. It goes to every channel, so keep secrets out of it.
    pub fn new(kind: Kind, summary: impl fmt::Display) -> Self {
        Self {
            key: Key::new(kind),
            hold: None,
            count: 1,
            severity: None,
            summary: clip(summary),
            numbers: BTreeMap::new(),
            tasks: Vec::new(),
            changes: Vec::new(),
            source: None,
            advice: None,
        }
    }

    /// Tells it from other conditions of its kind. The name becomes a label, so use a fixed word.
    pub fn rule(mut self, rule: impl Into<Cow<'static, str>>) -> Self {
        self.key.rule = rule.into();
        self
    }

    /// The pool it is about.
    pub fn pool(mut self, pool: impl AsRef<str>) -> Self {
        self.key.pool = Some(pool.as_ref().into());
        self
    }

    /// The job it is about.
    pub fn job(mut self, job: impl AsRef<str>) -> Self {
        self.key.job = Some(job.as_ref().into());
        self
    }

    /// Replaces its kind's usual severity.
    pub fn severity(mut self, severity: Severity) -> Self {
        self.severity = Some(severity);
        self
    }

    /// How long it must stay raised before it fires. By default that is
    /// [`unreachable_after`](super::Rules::unreachable_after) for a backend, and otherwise
    /// [`hold`](super::Rules::hold).
    pub fn hold(mut self, hold: Duration) -> Self {
        self.hold = Some(hold);
        self
    }

    /// How many occurrences an event stands for. The default is 1.
    pub fn count(mut self, count: u64) -> Self {
        self.count = count;
        self
    }

    /// Adds a reading or a threshold.
    pub fn number(mut self, name: impl Into<String>, value: f64) -> Self {
        self.numbers.insert(name.into(), value);
        self
    }

    /// Says what would help.
    pub fn advice(mut self, advice: impl fmt::Display) -> Self {
        self.advice = Some(clip(advice));
        self
    }

    /// Adds a setting's old and new value. Say them in the summary too.
    pub fn change(
        mut self,
        key: impl fmt::Display,
        old: impl fmt::Display,
        new: impl fmt::Display,
    ) -> Self {
        if self.changes.len() < MAX_CHANGES {
            let (key, old, new) = (clip(key), clip(old), clip(new));
            self.changes.push(Change { key, old, new });
        }
        self
    }

    /// Says who or what made a change.
    pub fn source(mut self, source: impl fmt::Display) -> Self {
        self.source = Some(clip(source));
        self
    }

    /// Names tasks.
    pub fn tasks(mut self, tasks: impl IntoIterator<Item = AlertTask>) -> Self {
        self.tasks.extend(tasks);
        self
    }

    pub(super) fn is_told_by(&self, alert: &Alert) -> bool {
        self.count == alert.count && self.summary == alert.summary
    }

    pub(super) fn to_alert(&self, identity: &Identity, at: SystemTime) -> Alert {
        let Key {
            kind,
            rule,
            pool,
            job,
        } = &self.key;
        let (pool, job) = (pool.as_deref(), job.as_deref());
        let Identity { app, instance } = identity.clone();
        let parts = [
            &app,
            &instance,
            kind.as_str(),
            rule,
            pool.unwrap_or(""),
            job.unwrap_or(""),
        ];
        Alert {
            fingerprint: fingerprint(&parts),
            kind: *kind,
            rule: rule.to_string(),
            state: AlertState::Firing,
            severity: self.severity.unwrap_or(kind.severity()),
            app,
            instance,
            pool: pool.map(str::to_owned),
            job: job.map(str::to_owned),
            summary: self.summary.clone(),
            count: self.count,
            numbers: self.numbers.clone(),
            tasks: self.tasks.clone(),
            changes: self.changes.clone(),
            source: self.source.clone(),
            advice: self.advice.clone(),
            started_at: at,
            at,
            reminder: 0,
            silenced: false,
            is_farewell: false,
        }
    }
}

/// A kind alone is enough to [`clear`](super::Alerts::clear) a condition that has no rule, pool or job.
impl From<Kind> for Condition {
    fn from(kind: Kind) -> Self {
        Self::new(kind, kind)
    }
}

fn clip(text: impl fmt::Display) -> String {
    let text = text.to_string();
    match text.len() > TEXT_BYTES {
        true => format!("{}…", &text[..text.floor_char_boundary(TEXT_BYTES)]),
        false => text,
    }
}

/// FNV-1a, as the standard library's hash may differ from one build to the next.
fn fingerprint(parts: &[&str]) -> String {
    let bytes = parts.iter().flat_map(|part| part.bytes().chain([0xff]));
    let hash = bytes.fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    });
    format!("{hash:016x}")
}

/// A duration as a person would say it: `250ms`, `1.5s`, `4m 10s`, `2h 5m`.
pub(crate) fn spell(duration: Duration) -> String {
    let pair = |large, unit, small, small_unit| match small {
        0 => format!("{large}{unit}"),
        _ => format!("{large}{unit} {small}{small_unit}"),
    };
    match duration.as_secs() {
        0 => format!("{}ms", duration.as_millis()),
        1..60 => format!("{}s", (duration.as_millis() / 100) as f64 / 10.0),
        seconds @ 60..3600 => pair(seconds / 60, "m", seconds % 60, "s"),
        seconds => pair(seconds / 3600, "h", seconds % 3600 / 60, "m"),
    }
}

/// `1 task`, `2 tasks`.
pub(crate) fn plural(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

//! The lifecycle of every alert. It is told the time, and neither blocks nor calls user code.
//!
//! ```text
//!          raised            held long enough           calm for long enough
//! (none) ---------> pending ------------------> firing ----------------------> resolved
//!    ^----cleared------'                        |    ^                            |
//!                                               '----' reminders     remembered for `FLAP_MEMORY`
//! ```
//!
//! An alert that fires again while it is remembered needs a longer calm to resolve, so whatever comes and
//! goes ends up as one alert.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::condition::{Identity, Key, spell};
use super::subscriber::Subscriber;
use super::{Alert, AlertState, Condition, Kind, RuleSet, Rules, Silence};

pub(super) const HISTORY: usize = 1_000;
/// The most alerts of one kind. The rest share one that says so.
pub(super) const ALERTS_PER_KIND: usize = 1_000;
const FLAP_MEMORY: Duration = Duration::from_secs(15 * 60);
const FLAP_FACTOR: u32 = 4;
const LONGEST_REMINDER_GAP: Duration = Duration::from_secs(24 * 3600);

/// One moment by both clocks: lifecycles go by the steady one, and messages and silences by the wall's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Now {
    pub(crate) steady: Instant,
    pub(crate) wall: SystemTime,
}

impl Now {
    pub(super) fn read() -> Self {
        Self {
            steady: Instant::now(),
            wall: SystemTime::now(),
        }
    }

    pub(crate) fn since(self, earlier: Instant) -> Duration {
        self.steady.saturating_duration_since(earlier)
    }
}

/// What alerts have done since the start.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Totals {
    /// How many fire now, silenced or not.
    pub firing: BTreeMap<Kind, u64>,
    /// How many have begun to fire.
    pub fired: BTreeMap<Kind, u64>,
    /// Messages that a callback lost because it was too far behind.
    pub dropped: u64,
    /// Silences in force.
    pub silences: usize,
}

struct Entry {
    /// The latest description. Its count is that of the whole alert.
    condition: Condition,
    raised: Instant,
    calm_since: Option<Instant>,
    /// How often it has come back soon after resolving.
    flaps: u32,
    firing: Option<Firing>,
}

struct Firing {
    alert: Arc<Alert>,
    since: Instant,
    /// When subscribers last heard of it. `None` while a silence has kept it from them.
    told: Option<Instant>,
    /// An earlier process told of it, and may have ended before the message was delivered.
    is_in_doubt: bool,
}

impl Firing {
    fn is_reminder_due(&self, rules: &Rules, now: Now) -> bool {
        self.is_in_doubt
            || self
                .told
                .zip(rules.remind_after)
                .is_some_and(|(told, first)| {
                    let gap = first.saturating_mul(2_u32.saturating_pow(self.alert.reminder));
                    now.since(told) >= gap.min(LONGEST_REMINDER_GAP.max(first))
                })
    }
}

/// Where messages go.
#[derive(Default)]
pub(super) struct Outlet {
    pub(super) subscribers: Vec<Subscriber>,
    pub(super) history: VecDeque<Arc<Alert>>,
    pub(super) silences: Vec<Silence>,
    fired: BTreeMap<Kind, u64>,
    dropped: u64,
}

impl Outlet {
    fn is_silenced(&self, alert: &Alert, now: Now) -> bool {
        (self.silences.iter()).any(|silence| silence.covers(alert, now.wall))
    }

    fn begin(&mut self, mut alert: Alert, now: Now) -> Arc<Alert> {
        *self.fired.entry(alert.kind).or_default() += 1;
        alert.silenced = self.is_silenced(&alert, now);
        self.send(alert)
    }

    fn send(&mut self, alert: Alert) -> Arc<Alert> {
        let alert = Arc::new(alert);
        if !alert.silenced {
            let full = self.subscribers.iter().filter(|each| !each.offer(&alert));
            self.dropped += full.count() as u64;
        }
        self.history.truncate(HISTORY - 1);
        self.history.push_front(Arc::clone(&alert));
        alert
    }
}

pub(super) struct Book {
    pub(super) identity: Identity,
    pub(super) rules: Arc<RuleSet>,
    pub(super) outlet: Outlet,
    /// The next pass is wanted at once.
    pub(super) is_hurried: bool,
    entries: BTreeMap<Key, Entry>,
    per_kind: HashMap<Kind, usize>,
    /// When each alert in memory resolved, and its `flaps`.
    resolved: HashMap<Key, (Instant, u32)>,
}

impl Book {
    pub(super) fn new(identity: Identity) -> Self {
        Self {
            identity,
            rules: Arc::default(),
            outlet: Outlet::default(),
            is_hurried: false,
            entries: BTreeMap::new(),
            per_kind: HashMap::new(),
            resolved: HashMap::new(),
        }
    }

    /// Says that a state lasts, with a fresh description.
    pub(super) fn raise(&mut self, condition: Condition, now: Now) {
        let key = condition.key.clone();
        self.enter(condition, now);
        self.advance(&key, now);
    }

    /// Counts something that has happened and is over.
    pub(super) fn event(&mut self, mut condition: Condition, now: Now) {
        let key = condition.key.clone();
        if key.kind.is_notice() {
            if !is_off(&self.rules, &key) {
                self.outlet
                    .begin(condition.to_alert(&self.identity, now.wall), now);
            }
            return;
        }
        let earlier = self.entries.get(&key).map(|entry| entry.condition.count);
        condition.count = condition.count.saturating_add(earlier.unwrap_or(0));
        self.raise(condition.hold(Duration::ZERO), now);
        self.clear(&key, now);
    }

    pub(super) fn clear(&mut self, key: &Key, now: Now) {
        match self.entries.get_mut(key) {
            Some(entry) if entry.firing.is_some() => {
                entry.calm_since.get_or_insert(now.steady);
            }
            Some(_) => self.remove(key),
            None => {}
        }
    }

    /// The count of `key`'s alert, if that is firing.
    pub(super) fn count(&self, key: &Key) -> Option<u64> {
        let entry = self.entries.get(key)?;
        entry.firing.as_ref().map(|_| entry.condition.count)
    }

    /// Says that a state lasts. `true` if it needs describing, which is costly, and [raising](Self::raise):
    /// because it is new, or a message about it is due.
    pub(super) fn confirm(&mut self, key: &Key, now: Now) -> bool {
        let rules = rules_of(&self.rules, key);
        let Some(entry) = self.entries.get_mut(key) else {
            return !is_off(&self.rules, key) && self.has_room(key, now);
        };
        entry.calm_since = None;
        match &entry.firing {
            None => now.since(entry.raised) >= hold(&entry.condition, rules),
            Some(firing) if self.outlet.is_silenced(&firing.alert, now) => false,
            Some(firing) => firing.told.is_none() || firing.is_reminder_due(rules, now),
        }
    }

    /// Sends whatever the passing of time has made due.
    pub(super) fn tick(&mut self, now: Now) {
        (self.outlet.silences).retain(|silence| now.wall < silence.expires_at);
        (self.resolved).retain(|_, (at, _)| now.since(*at) < FLAP_MEMORY);
        for key in self.entries.keys().cloned().collect::<Vec<_>>() {
            self.advance(&key, now);
        }
    }

    /// Resolves what is calm without waiting any longer, as nobody will later.
    pub(super) fn close(&mut self, now: Now) {
        let calm = self
            .entries
            .iter()
            .filter(|(_, entry)| entry.calm_since.is_some());
        for key in calm.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            self.resolve(&key, now);
        }
    }

    /// The alerts that fire, each with whether subscribers have heard of it.
    pub(super) fn firing(&self, now: Now) -> impl Iterator<Item = (Alert, bool)> {
        self.entries.values().filter_map(move |entry| {
            let firing = entry.firing.as_ref()?;
            // A rule describes a state only for a message, so its numbers stay those that fired.
            let mut alert = match entry.condition.is_told_by(&firing.alert) {
                true => Alert::clone(&firing.alert),
                false => sequel(&entry.condition, &firing.alert, &self.identity, now),
            };
            alert.silenced = self.outlet.is_silenced(&alert, now);
            Some((alert, firing.told.is_some()))
        })
    }

    /// Takes over an alert that an earlier process has told of. It resolves unless it is raised again.
    #[cfg(feature = "executor")]
    pub(super) fn inherit(
        &mut self,
        condition: Condition,
        alert: Alert,
        is_in_doubt: bool,
        now: Now,
    ) {
        let steady = |time| {
            let ago = now.wall.duration_since(time).unwrap_or_default();
            now.steady.checked_sub(ago).unwrap_or(now.steady)
        };
        let key = condition.key.clone();
        self.enter(condition, now);
        if let Some(entry) = self.entries.get_mut(&key) {
            entry.calm_since = Some(now.steady);
            entry.firing = Some(Firing {
                since: steady(alert.started_at),
                told: Some(steady(alert.at)),
                alert: Arc::new(alert),
                is_in_doubt,
            });
        }
    }

    /// Ends an alert whose instance is gone, whatever has become of its cause.
    #[cfg(feature = "executor")]
    pub(super) fn bid_farewell(&mut self, alert: Alert, now: Now) {
        self.outlet.send(Alert {
            state: AlertState::Resolved,
            summary: format!(
                "{} has stopped, and no longer reports: {}",
                alert.instance, alert.summary
            ),
            tasks: Vec::new(),
            advice: None,
            at: now.wall,
            silenced: false,
            is_farewell: true,
            ..alert
        });
    }

    /// Ends every alert, as no later process will.
    #[cfg(feature = "executor")]
    pub(super) fn abandon(&mut self, now: Now) {
        self.per_kind.clear();
        let entries = std::mem::take(&mut self.entries).into_values();
        for firing in entries.filter_map(|entry| entry.firing) {
            if firing.told.is_some() {
                self.bid_farewell(Arc::unwrap_or_clone(firing.alert), now);
            }
        }
    }

    /// The last message about each alert that subscribers know to be firing.
    #[cfg(feature = "executor")]
    pub(super) fn told(&self) -> impl Iterator<Item = &Arc<Alert>> {
        let firing = self
            .entries
            .values()
            .filter_map(|entry| entry.firing.as_ref());
        firing.filter_map(|firing| firing.told.map(|_| &firing.alert))
    }

    pub(super) fn totals(&self) -> Totals {
        let mut firing = BTreeMap::new();
        for (key, entry) in &self.entries {
            *firing.entry(key.kind).or_default() += u64::from(entry.firing.is_some());
        }
        Totals {
            firing,
            fired: self.outlet.fired.clone(),
            dropped: self.outlet.dropped,
            silences: self.outlet.silences.len(),
        }
    }

    fn enter(&mut self, condition: Condition, now: Now) {
        if let Some(entry) = self.entries.get_mut(&condition.key) {
            (entry.condition, entry.calm_since) = (condition, None);
            return;
        }
        let key = condition.key.clone();
        if is_off(&self.rules, &key) || !self.has_room(&key, now) {
            return;
        }
        let entry = Entry {
            condition,
            raised: now.steady,
            calm_since: None,
            flaps: self.resolved.get(&key).map_or(0, |(_, flaps)| flaps + 1),
            firing: None,
        };
        *self.per_kind.entry(key.kind).or_default() += 1;
        self.entries.insert(key, entry);
    }

    /// If there is no room for a new alert, keeps the one that says so firing.
    fn has_room(&mut self, key: &Key, now: Now) -> bool {
        const OVERFLOW: &str = "overflow";
        let kind = key.kind;
        if key.rule == OVERFLOW
            || self
                .per_kind
                .get(&kind)
                .is_none_or(|&count| count < ALERTS_PER_KIND)
        {
            return true;
        }
        let overflow = Key::new(kind).rule(OVERFLOW);
        if self.confirm(&overflow, now) {
            let summary = format!(
                "there are over {ALERTS_PER_KIND} `{kind}` alerts, and the rest are left out"
            );
            self.raise(
                Condition::new(kind, summary)
                    .rule(OVERFLOW)
                    .hold(Duration::ZERO),
                now,
            );
        }
        self.clear(&overflow, now);
        false
    }

    fn advance(&mut self, key: &Key, now: Now) {
        let rules = rules_of(&self.rules, key);
        let Some(entry) = self.entries.get_mut(key) else {
            return;
        };
        let damped = (rules.resolve_after).saturating_mul(FLAP_FACTOR.saturating_pow(entry.flaps));
        let calm_needed = damped.min(FLAP_MEMORY.max(rules.resolve_after));
        if is_off(&self.rules, key)
            || entry
                .calm_since
                .is_some_and(|since| now.since(since) >= calm_needed)
        {
            return self.resolve(key, now);
        }
        match &mut entry.firing {
            None if now.since(entry.raised) >= hold(&entry.condition, rules) => {
                let alert = entry.condition.to_alert(&self.identity, now.wall);
                let alert = self.outlet.begin(alert, now);
                entry.firing = Some(Firing {
                    told: (!alert.silenced).then_some(now.steady),
                    since: now.steady,
                    alert,
                    is_in_doubt: false,
                });
            }
            Some(firing)
                if entry.calm_since.is_none()
                    && (firing.told.is_none() || firing.is_reminder_due(rules, now))
                    && !self.outlet.is_silenced(&firing.alert, now) =>
            {
                let mut alert = sequel(&entry.condition, &firing.alert, &self.identity, now);
                alert.reminder += u32::from(firing.told.is_some());
                firing.alert = self.outlet.send(alert);
                (firing.told, firing.is_in_doubt) = (Some(now.steady), false);
            }
            _ => {}
        }
    }

    fn resolve(&mut self, key: &Key, now: Now) {
        if let Some(Entry {
            condition,
            flaps,
            firing: Some(firing),
            ..
        }) = self.entries.get(key)
        {
            let mut alert = sequel(condition, &firing.alert, &self.identity, now);
            alert.state = AlertState::Resolved;
            alert.summary = format!(
                "over after {}: {}",
                spell(now.since(firing.since)),
                alert.summary
            );
            (alert.tasks, alert.advice) = (Vec::new(), None);
            // Whoever heard it fire hears it end, silence or not.
            alert.silenced = firing.told.is_none();
            self.outlet.send(alert);
            if self.resolved.len() < ALERTS_PER_KIND * Kind::ALL.len()
                || self.resolved.contains_key(key)
            {
                self.resolved.insert(key.clone(), (now.steady, *flaps));
            }
        }
        self.remove(key);
    }

    fn remove(&mut self, key: &Key) {
        if self.entries.remove(key).is_some() {
            self.per_kind
                .entry(key.kind)
                .and_modify(|count| *count -= 1);
        }
    }
}

/// A later message about the alert whose last message was `earlier`.
fn sequel(condition: &Condition, earlier: &Alert, identity: &Identity, now: Now) -> Alert {
    Alert {
        severity: earlier.severity,
        started_at: earlier.started_at,
        reminder: earlier.reminder,
        ..condition.to_alert(identity, now.wall)
    }
}

fn rules_of<'a>(rules: &'a RuleSet, key: &Key) -> &'a Rules {
    // A pool's rules are about its tasks. Of a job's troubles, only a backlog is also the pool's.
    let is_the_pools = key.job.is_none() || key.kind == Kind::Backlog;
    rules.of(
        key.pool.as_deref().filter(|_| is_the_pools),
        key.job.as_deref(),
    )
}

fn is_off(rules: &RuleSet, key: &Key) -> bool {
    let rules = rules_of(rules, key);
    rules.disable.contains(&key.kind)
        || (key.kind == Kind::Backend && rules.unreachable_after.is_none())
}

fn hold(condition: &Condition, rules: &Rules) -> Duration {
    let usual = rules
        .unreachable_after
        .filter(|_| condition.key.kind == Kind::Backend);
    condition.hold.or(usual).unwrap_or(rules.hold)
}

//! What only pools need: their settings can move without the tuner, by code and by automatic sizing.

use std::time::Instant;

use super::Subject;
use super::audit::{Action, Difference, Entry};
use super::overrides::{Author, Layer, Overrides};
use super::sizer::{Sample, Sizer};
use super::state::State;
use super::subject::{differing, value};
use super::value::{Section, Value};
use crate::config::AutoSize;
use crate::pool::{Growth, Outcome, Settings, Stats};

/// A pool that has `auto_size`.
#[derive(Clone)]
pub(super) struct Sizing {
    pub(super) range: AutoSize,
    /// Its settings apart from the sizer's choice.
    configured: Settings,
    /// `None` while an override holds `max_threads`.
    sizer: Option<Sizer>,
    last: Option<(Instant, Counts)>,
}

#[derive(Clone, Copy)]
struct Counts {
    succeeded: u64,
    ended: u64,
    turned_away: u64,
}

impl From<&Stats> for Counts {
    fn from(stats: &Stats) -> Self {
        Self {
            succeeded: stats.count(Outcome::Succeeded),
            ended: stats.run_time.count(),
            turned_away: stats.count(Outcome::Rejected) + stats.caller_runs,
        }
    }
}

impl Sizing {
    pub(super) fn is_active(&self) -> bool {
        self.sizer.is_some()
    }

    pub(super) fn settings(&self) -> Settings {
        let mut settings = self.configured.clone();
        if let Some(size) = self.sizer.as_ref().map(Sizer::size) {
            // In Java's order it is core that decides how many threads there are.
            let core = (settings.growth == Growth::QueueFirst).then_some(size);
            settings.set_threads(core, Some(size));
        }
        settings
    }

    /// Whether the size has changed.
    fn observe(&mut self, stats: &Stats) -> bool {
        let (now, counts) = (Instant::now(), Counts::from(stats));
        let (Some(sizer), Some((then, before))) =
            (&mut self.sizer, self.last.replace((now, counts)))
        else {
            return false;
        };
        let size = sizer.size();
        sizer.observe(Sample {
            seconds: (now - then).as_secs_f64(),
            succeeded: counts.succeeded - before.succeeded,
            ended: counts.ended - before.ended,
            active: stats.active,
            has_backlog: stats.queue_depth + stats.waiting_submitters > 0
                || counts.turned_away > before.turned_away,
        });
        sizer.size() != size
    }
}

impl State {
    pub(super) fn plan_sizing(
        &self,
        name: &str,
        settings: &Settings,
        range: Option<AutoSize>,
        overrides: &Overrides,
    ) -> Option<Sizing> {
        let (range, earlier) = (range?, self.sizing.get(name));
        let sizer = match earlier.and_then(|sizing| Some((sizing.range, sizing.sizer.as_ref()?))) {
            Some((same, sizer)) if same == range => sizer.clone(),
            Some((_, sizer)) => Sizer::new(range.min..=range.max, sizer.size()),
            None => Sizer::new(range.min..=range.max, settings.max_threads),
        };
        Some(Sizing {
            range,
            configured: settings.clone(),
            sizer: Some(sizer).filter(|_| !overrides.holds_size()),
            last: None,
        })
    }

    pub(super) fn install_pool(
        &mut self,
        name: &str,
        mut settings: Settings,
        range: Option<AutoSize>,
        overrides: &Overrides,
    ) {
        match self.plan_sizing(name, &settings, range, overrides) {
            Some(sizing) => {
                settings = sizing.settings();
                self.sizing.insert(name.to_owned(), sizing)
            }
            None => self.sizing.remove(name),
        };
        self.tune_pool(name, settings, range);
    }

    fn tune_pool(&mut self, name: &str, settings: Settings, range: Option<AutoSize>) {
        let (subject, pools) = (
            Subject::Pool(name.to_owned()),
            &self.dispatcher.catalog().pools,
        );
        let applied = (self.applied).insert(subject.clone(), Value::Pool(settings.clone(), range));
        let applied = applied.map(|applied| applied.shown());
        // What code has tuned since it was last looked at stays, to be absorbed next time.
        let keeping_direct = applied.zip(pools.get(name).ok()).map(|(applied, pool)| {
            pool.tune_quietly(|now| {
                let mut direct =
                    Value::Pool(std::mem::replace(now, settings.clone()), None).shown();
                direct.retain(|key, now| now != value(&applied, key));
                if let Ok(Section::Pool(direct)) = Section::read(&subject, &direct) {
                    direct.apply(now);
                }
            })
        });
        if !matches!(keeping_direct, Some(Ok(_)))
            && let Err((_, error)) = pools.install(name, settings)
        {
            tracing::error!(
                pool = name,
                error,
                "a pool's new settings could not be put in force"
            );
        }
    }

    /// Takes one sample of each pool that sizes itself.
    pub(super) fn resize_pools(&mut self) {
        let mut resized = Vec::new();
        for (name, sizing) in &mut self.sizing {
            if self
                .dispatcher
                .pool(name)
                .is_ok_and(|pool| sizing.observe(&pool.stats()))
            {
                resized.push((name.clone(), sizing.settings(), sizing.range));
            }
        }
        for (pool, settings, range) in resized {
            tracing::debug!(
                pool,
                max_threads = settings.max_threads,
                "a pool resized itself"
            );
            self.tune_pool(&pool, settings, Some(range));
        }
    }

    /// The subjects that are not as they were last put in force. This runs all the time, so it spells nothing.
    fn moved(&self) -> Vec<(Subject, Value)> {
        let mut moved = Vec::new();
        for pool in self.dispatcher.catalog().pools.current() {
            let (subject, now) = (Subject::Pool(pool.name().into()), pool.settings());
            if let Some(Value::Pool(applied, range)) = self.applied.get(&subject)
                && *applied != now
            {
                moved.push((subject, Value::Pool(now, *range)));
            }
        }
        let now = &self.dispatcher.alerts().rules().defaults;
        if matches!(self.applied.get(&Subject::Alerts), Some(Value::Rules(applied)) if applied != now)
        {
            moved.push((Subject::Alerts, Value::Rules(now.clone())));
        }
        moved
    }

    /// Makes overrides of what code has changed with `Pool::tune` or `Alerts::tune`, so that it is shown,
    /// audited, and not undone by the next change to something else.
    pub(super) fn absorb_direct_changes(&mut self) {
        for (subject, now) in self.moved() {
            let live = now.shown();
            let applied = self.applied.insert(subject.clone(), now);
            let applied = applied.map(|applied| applied.shown()).unwrap_or_default();
            let keys: Vec<_> = differing(&applied, &live).collect();
            if keys.is_empty() {
                continue;
            }
            let mut entry = Entry::new(&subject, Action::Change, "code");
            entry.changes = keys
                .iter()
                .map(|key| Difference::of(key, &applied, &live))
                .collect();
            let values = keys
                .iter()
                .map(|&key| (key.clone(), value(&live, key).clone()));

            let mut overrides = self.overrides_of(&subject);
            let lasting = overrides.lasting().map(|lasting| lasting.layers);
            overrides.beneath = self.resolver(&self.sources).written(&subject);
            overrides.push(Layer::new(Author::Code, values.collect()));
            let displaces = lasting != overrides.lasting().map(|lasting| lasting.layers);
            if displaces {
                self.unsaved.insert(subject.clone());
                entry.reason = Some("it replaces an override made over the API".into());
            }
            if displaces || self.direct_changes.admit(&subject) {
                // The alerts tell of `Pool::tune` themselves, with its source line.
                self.record(entry, displaces || subject == Subject::Alerts);
            }
            let plan = self
                .resolver(&self.sources)
                .reconcile([(subject, overrides)].into(), &self.overrides);
            self.carry_out(plan, super::state::Cause::Source("code"));
        }
    }
}

/// Keeps code that tunes a pool all the time from flooding the audit trail and the channels.
#[derive(Default)]
pub(super) struct Ration(std::collections::BTreeMap<Subject, (Instant, u32)>);

impl Ration {
    const CHANGES: u32 = 10;
    const SECONDS: u64 = 3600;

    fn admit(&mut self, subject: &Subject) -> bool {
        self.0
            .retain(|_, (since, _)| since.elapsed().as_secs() < Self::SECONDS);
        let (_, count) = self.0.entry(subject.clone()).or_insert((Instant::now(), 0));
        *count += 1;
        *count <= Self::CHANGES
    }
}

//! What the tuner knows, and the changes that nobody waits for: a reload, an expiry, another node's edit.

use std::collections::{BTreeMap, BTreeSet};

use super::audit::{Action, Difference, Entry};
use super::book::Book;
use super::overrides::Overrides;
use super::pools::{Ration, Sizing};
use super::reconcile::{Plan, Planned};
use super::resolve::{Resolver, Sources};
use super::subject::differing;
use super::value::Value;
use super::{SourceStatus, Subject, Values};
use crate::alert::{Condition, Kind};
use crate::config::ConfigError;
use crate::job::{Dispatcher, section};

/// A reload that touches more subjects than this sums up the rest, so as not to flush the audit trail.
const ENTRIES_PER_RELOAD: usize = 20;

pub(super) struct State {
    pub(super) dispatcher: Dispatcher,
    pub(super) sources: Sources,
    pub(super) file: Option<SourceStatus>,
    pub(super) centre: Option<SourceStatus>,
    pub(super) overrides: Book,
    /// What was last put in force, of the subjects that code can also tune directly.
    pub(super) applied: BTreeMap<Subject, Value>,
    pub(super) sizing: BTreeMap<String, Sizing>,
    pub(super) direct_changes: Ration,
    pub(super) last_id: u64,
    /// What took effect while the store was failing.
    pub(super) unsaved: BTreeSet<Subject>,
    pub(super) unsaved_entries: Vec<Entry>,
}

/// Why a plan is put in force, when nobody waits for an answer.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cause<'a> {
    /// Settings are only being restored, which is no news.
    Start,
    /// Another node has told of it already, and must not hear it back.
    Cluster,
    Source(&'a str),
}

impl State {
    pub(super) fn resolver<'a>(&'a self, sources: &'a Sources) -> Resolver<'a> {
        Resolver {
            catalog: self.dispatcher.catalog(),
            sources,
            rules: self.dispatcher.alerts().rules().defaults.clone(),
        }
    }

    pub(super) fn overrides_of(&self, subject: &Subject) -> Overrides {
        self.overrides.get(subject).unwrap_or_default()
    }

    /// The settings in force.
    pub(super) fn live(&self, subject: &Subject) -> Option<Values> {
        let rules = |pool, job| {
            let rules = self.dispatcher.alerts().rules();
            Value::Rules(rules.of(pool, job).clone()).shown()
        };
        Some(match subject {
            Subject::Pool(name) => {
                let auto_size = self.sizing.get(name).map(|sizing| sizing.range);
                Value::Pool(self.dispatcher.pool(name).ok()?.settings(), auto_size).shown()
            }
            Subject::Job(name) => section::shown(&*self.dispatcher.catalog().settings_of(name)?),
            Subject::Alerts => rules(None, None),
            Subject::PoolAlerts(name) => rules(Some(name), None),
            Subject::JobAlerts(name) => rules(None, Some(name)),
        })
    }

    /// The settings that would be in force.
    pub(super) fn outcome(&self, subject: &Subject, planned: &Planned) -> Option<Values> {
        Some(match (subject, planned.value.as_ref()?) {
            (Subject::Pool(name), Value::Pool(settings, range)) => {
                let sizing = self.plan_sizing(name, settings, *range, &planned.overrides);
                let settings = sizing.map_or_else(|| settings.clone(), |sizing| sizing.settings());
                Value::Pool(settings, *range).shown()
            }
            (_, value) => value.shown(),
        })
    }

    /// Judges anew those of the overrides that will expire or are set aside that are `wanted`.
    pub(super) fn review(&mut self, source: &str, wanted: impl Fn(&Overrides) -> bool) {
        let subjects = self
            .overrides
            .unsettled()
            .filter(|(_, overrides)| wanted(overrides));
        let subjects: BTreeMap<_, _> = subjects
            .map(|(subject, overrides)| (subject.clone(), overrides.clone()))
            .collect();
        if !subjects.is_empty() {
            let plan = self
                .resolver(&self.sources)
                .reconcile(subjects, &self.overrides);
            self.carry_out(plan, Cause::Source(source));
        }
    }

    /// Gives what was set aside another chance, as what it lacked may have arrived.
    pub(super) fn review_set_aside(&mut self) {
        self.review("an override that is valid again", Overrides::has_set_aside);
    }

    /// Puts new documents in force, or else changes nothing.
    pub(super) fn switch(&mut self, sources: Sources, cause: Cause<'_>) -> Result<(), ConfigError> {
        self.absorb_direct_changes();
        let mut subjects = super::reload::edited_subjects(&self.sources, &sources);
        subjects.extend(self.overrides.subjects().cloned());
        let resolver = self.resolver(&sources);
        let homeless = self
            .dispatcher
            .catalog()
            .settings()
            .into_iter()
            .filter(|job| !resolver.has_pool(&job.pool));
        subjects.extend(homeless.map(|job| Subject::Job(job.name.clone())));
        if let Some(centre) = &sources.centre {
            // The next start must not depend on the centre.
            subjects.extend(centre.jobs.names().map(|name| Subject::Job(name.into())));
            let alone = Sources {
                local: sources.local.clone(),
                centre: None,
            };
            self.resolver(&alone).check_documents(subjects.iter())?;
        }
        resolver.check_documents(subjects.iter())?;
        let pools = self.dispatcher.catalog().pools.all();
        let known: BTreeSet<_> = pools.map(|pool| pool.name()).collect();
        let is_new = |subject: &&Subject| matches!(subject, Subject::Pool(name) if !known.contains(name.as_str()));
        self.dispatcher
            .catalog()
            .pools
            .check_room(subjects.iter().filter(is_new).count())
            .map_err(ConfigError::from_fault)?;

        let subjects = subjects.into_iter().map(|subject| {
            let overrides = self.overrides_of(&subject);
            (subject, overrides)
        });
        let plan = resolver.reconcile(subjects.collect(), &self.overrides);
        let before = std::mem::replace(&mut self.sources, sources);
        let hidden = super::reload::hidden_edits(&before, &self.sources);
        self.carry_out_with(plan, cause, &hidden);
        Ok(())
    }

    /// Puts a plan in force even if the store is failing: an override must not outlive its time for that.
    pub(super) fn carry_out(&mut self, plan: Plan, cause: Cause<'_>) {
        self.carry_out_with(plan, cause, &BTreeMap::new());
    }

    fn carry_out_with(
        &mut self,
        plan: Plan,
        cause: Cause<'_>,
        hidden: &BTreeMap<Subject, Vec<&str>>,
    ) {
        let source = match cause {
            Cause::Start => "start-up",
            Cause::Cluster => "api on another node",
            Cause::Source(source) => source,
        };
        let (mut entries, mut changed) = (Vec::new(), Vec::new());
        let may_be_news = |planned: &Planned| cause != Cause::Start || !planned.notes.is_empty();
        for (subject, planned) in plan.iter().filter(|(_, planned)| may_be_news(planned)) {
            let after = self.outcome(subject, planned);
            let now = after.clone().unwrap_or_default();
            for note in &planned.notes {
                let mut entry = Entry::new(subject, note.action, source);
                entry.changes = note
                    .values
                    .keys()
                    .map(|key| Difference::of(key, &note.values, &now))
                    .collect();
                entry.reason.clone_from(&note.why);
                entries.push(entry);
            }
            if cause != Cause::Start {
                let mut entry = self.describe(subject, after, source);
                let is_noted = |key: &String| {
                    planned
                        .notes
                        .iter()
                        .any(|note| note.values.contains_key(key))
                };
                entry.changes.retain(|change| !is_noted(&change.key));
                entry.changes.extend(
                    hidden
                        .get(subject)
                        .into_iter()
                        .flatten()
                        .map(|key| Difference::hidden(key)),
                );
                let is_news = !entry.changes.is_empty()
                    || entry.action != Action::Change && planned.notes.is_empty();
                changed.extend(is_news.then_some(entry));
            }
        }
        if changed.len() > ENTRIES_PER_RELOAD {
            let more = changed.drain(ENTRIES_PER_RELOAD..).count();
            let mut rest = Entry::new("*", Action::Change, source);
            rest.reason = Some(format!("{more} more sections changed with these"));
            changed.push(rest);
        }
        entries.extend(changed);
        let edited = plan.iter().filter(|(subject, planned)| {
            self.overrides_of(subject).lasting() != planned.overrides.lasting()
        });
        let edited = Vec::from_iter(edited.map(|(subject, _)| subject.clone()));
        self.unsaved.extend(edited);
        self.install(plan, cause != Cause::Cluster);
        entries
            .into_iter()
            .for_each(|entry| self.record(entry, cause != Cause::Cluster));
        self.save_backlog();
    }

    /// An entry for the step from the settings in force to `after`.
    pub(super) fn describe(&self, subject: &Subject, after: Option<Values>, source: &str) -> Entry {
        let before = self.live(subject);
        let action = match (&before, &after) {
            (None, Some(_)) => Action::Create,
            (Some(_), None) => Action::Remove,
            _ => Action::Change,
        };
        let [before, after] = [before, after].map(Option::unwrap_or_default);
        let mut entry = Entry::new(subject, action, source);
        entry.changes = differing(&before, &after)
            .map(|key| Difference::of(key, &before, &after))
            .collect();
        if action != Action::Change {
            let usual = self.resolver(&self.sources).usual(subject);
            entry.changes.retain(|change| {
                let shown = if action == Action::Create {
                    &change.new
                } else {
                    &change.old
                };
                usual.get(&change.key) != Some(shown)
            });
        }
        entry
    }
}

/// Raises a `config` alert, or clears it if there is no `problem`.
pub(super) fn report(
    dispatcher: &Dispatcher,
    rule: &'static str,
    problem: Option<String>,
    advice: &str,
) {
    let condition = Condition::new(Kind::Config, problem.as_deref().unwrap_or_default()).rule(rule);
    match problem {
        Some(_) => dispatcher
            .alerts()
            .raise(condition.hold(std::time::Duration::ZERO).advice(advice)),
        None => dispatcher.alerts().clear(condition),
    }
}

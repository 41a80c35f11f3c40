//! Puts a plan in force.

use super::Subject;
use super::audit::Action;
use super::overrides::Overrides;
use super::reconcile::{Note, Plan, Planned};
use super::state::{Cause, State, report};
use super::value::Value;
use crate::alert::Rules;
use crate::job::JobEdit;

impl State {
    pub(super) fn install(&mut self, plan: Plan, publish: bool) {
        let dispatcher = self.dispatcher.clone();
        let catalog = dispatcher.catalog();
        let (mut jobs, mut edits, mut removed_pools) = (Vec::new(), Vec::new(), Vec::new());
        let (mut general, mut singles, mut orphans) = (None, Vec::new(), Vec::new());
        for (
            subject,
            Planned {
                value, overrides, ..
            },
        ) in plan
        {
            if let Some(job) = subject
                .job()
                .filter(|_| publish && self.is_shared(&subject))
            {
                let layers = overrides.shared();
                if layers != self.overrides_of(&subject).shared() {
                    let state =
                        (!layers.is_empty()).then(|| serde_json::json!({ "layers": layers }));
                    edits.push(JobEdit {
                        job: job.into(),
                        state,
                    });
                }
            }
            // A job that is only set aside may return, and then wants its rules.
            if value.is_none() && !overrides.creates() {
                orphans.extend(subject.rules());
            }
            match (&subject, value) {
                (Subject::Pool(name), Some(Value::Pool(settings, range))) => {
                    self.install_pool(name, settings, range, &overrides);
                }
                (Subject::Pool(name), _) => removed_pools.push(name.clone()),
                (Subject::Job(name), value) => jobs.push((name.clone(), value)),
                (Subject::Alerts, Some(Value::Rules(rules))) => general = Some(rules),
                (Subject::Alerts, _) => {}
                (Subject::PoolAlerts(_) | Subject::JobAlerts(_), _) => {
                    singles.push(subject.clone())
                }
            }
            self.overrides.set(subject, overrides);
        }
        let job = |(name, value): (String, Option<Value>)| match value {
            Some(Value::Job(job)) => (name, Some(*job)),
            _ => (name, None),
        };
        // A paused job that a bad edit or deploy took away must not fire when it returns.
        let returns_paused = |name: &&String| {
            catalog.settings_of(name).is_none()
                && matches!(dispatcher.pauses().get(name), Ok(Some(true)))
        };
        let paused: Vec<_> = jobs
            .iter()
            .map(|(name, _)| name)
            .filter(returns_paused)
            .cloned()
            .collect();
        if let Err(error) = catalog.install(jobs.into_iter().map(job), &paused) {
            tracing::error!(%error, "a job's new settings could not be put in force");
        }
        // Only now, since the backend looks at the job as the edit has left it.
        edits
            .into_iter()
            .for_each(|edit| catalog.exchange.publish(edit));
        for name in removed_pools {
            catalog.pools.remove(&name);
            self.sizing.remove(&name);
            self.applied.remove(&Subject::Pool(name));
        }
        if general.is_some() || !singles.is_empty() {
            self.install_rules(general, &singles);
        }
        self.drop_rules_of_the_removed(orphans);
        self.report_set_aside();
    }

    /// Or they would pile up, and fall to a later pool or job of the same name.
    fn drop_rules_of_the_removed(&mut self, orphans: Vec<Subject>) {
        let dropping = |subject: Subject| {
            let layers = self.overrides.get(&subject)?.layers.into_iter();
            let notes = layers.map(|layer| Note {
                action: Action::Supersede,
                values: layer.values,
                why: Some("what they were the rules of is gone".into()),
            });
            let planned = Planned {
                value: self.resolver(&self.sources).resolve(&subject, &[]).ok()?,
                overrides: Overrides::default(),
                notes: notes.collect(),
            };
            Some((subject, planned))
        };
        let plan: Plan = orphans.into_iter().filter_map(dropping).collect();
        if !plan.is_empty() {
            self.carry_out(plan, Cause::Source("a removal"));
        }
    }

    /// A pool's or job's own rules are laid over the general ones, so all follow a change to any. It is one
    /// step, as a pass in between would judge a pool by rules that are not its own.
    fn install_rules(&mut self, general: Option<Rules>, edited: &[Subject]) {
        let written = self.sources.documents().flat_map(|config| {
            let pools = config.alerts.pools.keys().cloned().map(Subject::PoolAlerts);
            pools.chain(config.alerts.jobs.keys().cloned().map(Subject::JobAlerts))
        });
        let overridden = self
            .overrides
            .subjects()
            .filter(|subject| **subject > Subject::Alerts);
        let mut resolver = self.resolver(&self.sources);
        resolver.rules = general.clone().unwrap_or(resolver.rules);
        let resolve = |subject| {
            Some((
                resolver
                    .resolve(&subject, &self.overrides_of(&subject).active())
                    .ok()??,
                subject,
            ))
        };
        let resolved: Vec<_> = written
            .chain(overridden.cloned())
            .filter_map(resolve)
            .collect();
        self.dispatcher.alerts().tune(|set| {
            if let Some(general) = &general {
                set.defaults.clone_from(general);
            }
            for subject in edited {
                match subject {
                    Subject::PoolAlerts(name) => set.pools.remove(name),
                    Subject::JobAlerts(name) => set.jobs.remove(name),
                    _ => None,
                };
            }
            for single in resolved {
                match single {
                    (Value::Rules(rules), Subject::PoolAlerts(name)) => {
                        set.pools.insert(name, rules)
                    }
                    (Value::Rules(rules), Subject::JobAlerts(name)) => set.jobs.insert(name, rules),
                    _ => None,
                };
            }
        });
        self.applied
            .extend(general.map(|rules| (Subject::Alerts, Value::Rules(rules))));
    }

    fn report_set_aside(&self) {
        let layers = self.overrides.unsettled().flat_map(|(subject, overrides)| {
            (overrides.layers.iter())
                .filter_map(move |layer| Some((subject, layer.set_aside.as_ref()?)))
        });
        let layers: Vec<_> = layers.collect();
        let problem = layers.first().map(|(subject, why)| {
            let count = layers.len();
            format!("changes made over the API are not in force ({count} in all); the first is to {subject}: {why}")
        });
        let advice = "`GET /api/v1/config` lists them. They return once valid; drop those that are not wanted";
        report(&self.dispatcher, "set_aside", problem, advice);
    }
}

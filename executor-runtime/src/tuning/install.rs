//! Puts a plan in force.

use super::Subject;
use super::reconcile::{Plan, Planned};
use super::state::{State, report};
use super::value::Value;
use crate::job::JobEdit;

impl State {
    pub(super) fn install(&mut self, plan: Plan, publish: bool) {
        let dispatcher = self.dispatcher.clone();
        let catalog = dispatcher.catalog();
        let (mut jobs, mut removed_pools, mut rules) = (Vec::new(), Vec::new(), false);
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
                    catalog.exchange.publish(JobEdit {
                        job: job.into(),
                        state,
                    });
                }
            }
            match (&subject, value) {
                (Subject::Pool(name), Some(Value::Pool(settings, range))) => {
                    self.install_pool(name, settings, range, &overrides);
                }
                (Subject::Pool(name), _) => removed_pools.push(name.clone()),
                (Subject::Job(name), value) => jobs.push((name.clone(), value)),
                (Subject::Alerts, Some(Value::Rules(general))) => {
                    self.applied
                        .insert(Subject::Alerts, Value::Rules(general.clone()).shown());
                    dispatcher.alerts().tune(|set| set.defaults = general);
                    rules = true;
                }
                (Subject::PoolAlerts(name), _) => {
                    dispatcher.alerts().tune(|set| drop(set.pools.remove(name)));
                    rules = true;
                }
                (Subject::JobAlerts(name), _) => {
                    dispatcher.alerts().tune(|set| drop(set.jobs.remove(name)));
                    rules = true;
                }
                (Subject::Alerts, _) => {}
            }
            match overrides.layers.is_empty() {
                true => self.overrides.remove(&subject),
                false => self.overrides.insert(subject, overrides),
            };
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
        for name in removed_pools {
            catalog.pools.remove(&name);
            self.sizing.remove(&name);
            self.applied.remove(&Subject::Pool(name));
        }
        if rules {
            self.install_single_rules();
        }
        self.report_set_aside();
    }

    /// A pool's or job's own rules are laid over the general ones, so all follow a change to any.
    fn install_single_rules(&self) {
        let written = self.sources.documents().flat_map(|config| {
            let pools = config.alerts.pools.keys().cloned().map(Subject::PoolAlerts);
            pools.chain(config.alerts.jobs.keys().cloned().map(Subject::JobAlerts))
        });
        let overridden = self
            .overrides
            .keys()
            .filter(|subject| **subject > Subject::Alerts);
        let resolver = self.resolver(&self.sources);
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
    }

    fn report_set_aside(&self) {
        let layers = self.overrides.iter().flat_map(|(subject, overrides)| {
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

//! The executor's side of the node: its jobs and edits go in, and logs and alerts come out.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use executor_runtime::alert::{Condition, Kind, Severity};
use executor_runtime::job::{Cause, Dispatcher, JobChange, JobEdit};
use jiff::Timestamp;
use serde_json::Value as Json;

use super::Shared;
use super::duty::{Order, Report, Wish};
use super::layout::{Name, ip_of};
use super::ledger::Member;
use super::node::Effect;
use super::runs::{system_time, trigger};
use super::terms::Difference;

#[derive(Clone)]
pub(super) struct Local {
    pub(super) shared: Arc<Shared>,
    pub(super) dispatcher: Dispatcher,
}

impl Local {
    /// Tells the node of the executor's jobs, and of every change to them.
    pub(super) async fn follow_executor(&self) -> Infallible {
        let Self { shared, dispatcher } = self;
        let mut changes = dispatcher.job_changes();
        for job in dispatcher.jobs() {
            shared.tell(|node| {
                node.set_local(&job.settings.name.as_str().into(), Some(job.settings))
            });
        }
        let mut is_draining = false;
        loop {
            tokio::select! {
                JobEdit { job, state } = dispatcher.next_job_edit() => {
                    let wish = Wish::Edit { removed: dispatcher.job(&job).is_err(), state };
                    shared.tell(|node| node.order(&job.into(), Order { wish, reply: None }));
                }
                changes = changes.next() => changes.into_iter().for_each(|change| self.job_changed(change)),
                () = dispatcher.draining(), if !is_draining => {
                    is_draining = true;
                    shared.tell(|node| node.drain());
                }
            }
        }
    }

    fn job_changed(&self, change: JobChange) {
        let name = change.name.into();
        self.shared.tell(|node| {
            if let (Some(before), Some(now)) = (&change.before, &change.now)
                && before.paused != now.paused
            {
                node.paused_here(&name, now.paused);
            }
            node.set_local(&name, change.now.map(|job| job.settings));
        });
    }

    /// `None` if the executor drains first.
    pub(super) async fn unless_drained<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let drained = async {
            while !self.shared.node.lock().is_drained() {
                self.shared.news.notified().await;
            }
        };
        tokio::select! {
            done = work => Some(done),
            () = drained => None,
        }
    }

    pub(super) fn load(&self) -> u64 {
        let stats = self
            .dispatcher
            .pools()
            .iter()
            .map(|pool| pool.stats())
            .collect::<Vec<_>>();
        stats
            .iter()
            .map(|stats| (stats.active + stats.queue_depth) as u64)
            .sum()
    }

    pub(super) fn member(&self, id: &str) -> Member {
        let (load, ip) = (self.load(), ip_of(id));
        let reachable = |address: &SocketAddr| match address.ip().is_unspecified() {
            true => format!("{ip}:{}", address.port()),
            false => address.to_string(),
        };
        let address = self.shared.admin_address.get().map(reachable);
        let node = self.shared.node.lock();
        let section = &node.profile.section;
        let admin_url = section
            .admin_url
            .clone()
            .or(address.as_ref().map(|address| format!("http://{address}")));
        Member {
            labels: section.labels.clone(),
            reserved: section.reserved,
            host: admin_url.clone().unwrap_or_else(|| ip.to_owned()),
            admin_url,
            load,
        }
    }

    pub(super) fn set_outage(&self, why: Option<String>) {
        let before = std::mem::replace(&mut *self.shared.outage.lock(), why.clone());
        match why {
            _ if why == before => {}
            Some(why) => {
                tracing::warn!("no job starts here until ZooKeeper answers: {why}");
                let outage = Condition::new(
                    Kind::Backend,
                    format_args!("ZooKeeper cannot be used: {why}"),
                );
                let advice = "No job starts on this node until it can. Check the ensemble and the way to it.";
                self.dispatcher.alerts().raise(outage.advice(advice));
            }
            None => self.dispatcher.alerts().clear(Kind::Backend),
        }
    }

    pub(super) fn check_clock(&self) {
        let correction = self
            .shared
            .lease
            .correction(Timestamp::now(), Instant::now())
            .as_secs_f64();
        let summary = format_args!(
            "this node's clock is {:+.1} s from ZooKeeper's, by which its jobs now fire",
            -correction
        );
        let skew = Condition::new(Kind::Backend, summary)
            .rule("clock")
            .severity(Severity::Warning);
        match correction == 0.0 {
            true => self.dispatcher.alerts().clear(skew),
            false => self
                .dispatcher
                .alerts()
                .raise(skew.advice("Set whichever clock is wrong.")),
        }
    }

    pub(super) fn carry_out(&self, job: Name, effect: Effect) {
        let dispatcher = &self.dispatcher;
        match effect {
            Effect::Write(_) | Effect::Start(..) => unreachable!("the driver sees to these itself"),
            Effect::Interrupt(claim) => {
                let run = self.shared.running.lock().get(&(job, claim)).copied();
                let why = "the job was shut down here, and a Java node has taken the shard over";
                run.map(|run| dispatcher.interrupt(run, why));
            }
            Effect::ApplyEdit(state) => drop(tokio::spawn(self.clone().apply_edit(job, state))),
            Effect::Paused(paused) => {
                let recorded = match paused {
                    true => dispatcher.pause(&job),
                    false => dispatcher.resume(&job),
                };
                if let Err(error) = recorded {
                    tracing::warn!(job = &*job, %error, "the cluster's pause was not recorded here");
                }
            }
            Effect::NextFire(time) => dispatcher.set_next_fire(&job, time.map(system_time)),
            Effect::Problem(why) => {
                let summary = format_args!(
                    "job `{job}` does not run here: {}",
                    why.as_deref().unwrap_or_default()
                );
                let problem = Condition::new(Kind::Backend, summary)
                    .rule("job")
                    .job(&job)
                    .hold(Duration::ZERO);
                match why {
                    Some(_) => dispatcher.alerts().raise(problem),
                    None => dispatcher.alerts().clear(problem),
                }
            }
            Effect::Published { won, lost } => {
                for Difference { key, local, stored } in won {
                    tracing::info!(job = &*job, key, %local, %stored, "the local setting won, and is now the cluster's");
                }
                for Difference { key, local, stored } in lost {
                    tracing::warn!(job = &*job, key, %local, %stored, "the stored setting won over the local one");
                }
            }
            Effect::Report(report) => self.report(&job, report),
        }
    }

    fn report(&self, job: &str, report: Report) {
        let alerts = self.dispatcher.alerts();
        let missed = |job: &str, text| {
            Condition::new(Kind::Missed, format_args!("job `{job}`: {text}")).job(job)
        };
        match report {
            Report::Imported(changes) => {
                let each: Vec<_> = changes
                    .iter()
                    .map(|it| format!("{} from {} to {}", it.key, it.stored, it.local))
                    .collect();
                let summary =
                    format_args!("job `{job}` was edited in ZooKeeper: {}", each.join(", "));
                let change = Condition::new(Kind::Change, summary)
                    .job(job)
                    .source("ElasticJob's config znode");
                alerts.event(changes.iter().fold(change, |change, it| {
                    change.change(&it.key, &it.stored, &it.local)
                }));
            }
            Report::Missed(text) => alerts.event(missed(job, text).rule("misfire")),
            Report::Skipped {
                job,
                fire,
                cause,
                waited,
            } => {
                if waited {
                    alerts.event(missed(&job, cause.clone()).rule("dependency_wait"));
                }
                let (dispatcher, trigger) = (
                    self.dispatcher.clone(),
                    trigger(&job, &fire).cause(Cause::Dependency),
                );
                tokio::spawn(async move { dispatcher.dispatch(trigger.skipped(cause)).await });
            }
            Report::Failover {
                slot,
                from,
                is_run_again: true,
            } => {
                tracing::warn!(job, shard = %slot, from = &*from, "a run was lost with its node, and is run again");
            }
            Report::Failover { slot, from, .. } => {
                alerts.event(
                    missed(
                        job,
                        format!("shard {slot} was lost with node {from}, and is not run again"),
                    )
                    .rule("lost"),
                );
            }
        }
    }

    /// An edit that this node cannot use counts as applied too: the executor has raised an alert about it.
    async fn apply_edit(self, job: Name, state: Option<Json>) {
        let edit = JobEdit {
            job: job.to_string(),
            state: state.clone(),
        };
        if let Err(error) = self.dispatcher.apply_job_edit(edit).await {
            tracing::warn!(job = &*job, %error, "another node's edit cannot be used here");
        }
        // The node must not take the settings from before the edit for its own wish.
        let settings = self.dispatcher.job(&job).ok().map(|job| job.settings);
        self.shared.tell(|node| {
            node.set_local(&job, settings);
            node.edit_applied(&job, state);
        });
    }
}

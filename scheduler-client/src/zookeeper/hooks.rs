//! What the executor asks of the backend from other threads: starts, commands, edits and job kinds.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use executor_runtime::JobContext;
use executor_runtime::job::{
    self, BackendError, BackendHooks, BackendStatus, Cause, Command, Duties, EditPolicy,
    HookFuture, JobSettings, Refused, Run, RunId, RunStatus, kinds,
};
use jiff::Timestamp;
use tokio::sync::oneshot;
use tokio::time::sleep;

use super::duty::{Denial, Order, Wish};
use super::java::context::{ShardingContext, task_id};
use super::layout::{Fixed, Name};
use super::ledger::{Fire, Request};
use super::local::Local;
use super::terms::{MAX_PARAMS_BYTES, Terms};
use super::{Shared, api, history};
use crate::schedule::{Graph, Planner};

/// How long a command waits for ZooKeeper.
const COMMAND_LIMIT: Duration = Duration::from_secs(15);

impl BackendHooks for Local {
    fn duties(&self) -> Duties {
        Duties::CLUSTER
    }

    fn gate(&self, run: &Run) -> Result<(), String> {
        match run
            .fencing_token
            .is_none_or(|token| self.shared.lease.allows(token, Instant::now()))
        {
            true => Ok(()),
            false => Err("ZooKeeper was out of reach when its turn came".to_owned()),
        }
    }

    fn command(&self, command: &Command) -> Option<HookFuture<Result<job::Fire, Refused>>> {
        let (local, command) = (self.clone(), command.clone());
        // The caller's runtime may have no timer, or be no tokio runtime at all.
        Some(Box::pin(async move {
            let runtime = local.shared.runtime.wait().await.clone();
            runtime
                .spawn(local.carry(command))
                .await
                .unwrap_or(Err(Refused::Draining))
        }))
    }

    fn routes(&self) -> axum::Router {
        api::routes(Arc::clone(&self.shared))
    }

    fn openapi(&self) -> &'static [&'static str] {
        &[
            crate::schedule::preview::OPENAPI,
            include_str!("openapi.yaml"),
        ]
    }

    fn admin_is_at(&self, address: SocketAddr) {
        self.shared.admin_address.get_or_init(|| address);
    }

    fn status(&self) -> BackendStatus {
        let mut status = BackendStatus::new("zookeeper");
        status.problem = self.shared.outage.lock().clone();
        status.details = serde_json::to_value(api::session(&self.shared)).unwrap_or_default();
        status
    }
}

impl Local {
    async fn carry(self, command: Command) -> Result<job::Fire, Refused> {
        let carried = async {
            let (job, wish) = self.wish(&command).await?;
            self.dispatcher.job(&job).map_err(Refused::UnknownJob)?;
            let (reply, answer) = oneshot::channel();
            self.shared.tell(|node| {
                node.order(
                    &job,
                    Order {
                        wish,
                        reply: Some(reply),
                    },
                )
            });
            answer
                .await
                .map_err(|_| Refused::Draining)?
                .map_err(|denial| match denial {
                    Denial::Impossible(why) => Refused::Invalid(format!("job `{job}`: {why}")),
                    Denial::Unreachable(why) => Refused::Backend(why.to_owned()),
                })
        };
        if let Some(why) = self
            .shared
            .outage
            .lock()
            .clone()
            .filter(|why| why != super::CONNECTING)
        {
            return Err(Refused::Backend(format!("ZooKeeper cannot be used: {why}")));
        }
        tokio::select! {
            carried = carried => carried?,
            () = sleep(COMMAND_LIMIT) => {
                return Err(Refused::Backend("ZooKeeper has not answered, so this may or may not have been done".into()));
            }
        }
        match command {
            // So that the reply shows it.
            Command::Pause { .. } | Command::Resume { .. } => {
                self.dispatcher.perform(command).await
            }
            _ => Ok(job::Fire::default()),
        }
    }

    async fn wish(&self, command: &Command) -> Result<(Name, Wish), Refused> {
        let now = self.shared.lease.now();
        let request = |params: &Option<String>, time: Option<SystemTime>| {
            if params
                .as_ref()
                .is_some_and(|params| params.len() > MAX_PARAMS_BYTES)
            {
                return Err(Refused::Invalid(format!(
                    "the parameters are longer than the limit under ZooKeeper of {MAX_PARAMS_BYTES} bytes"
                )));
            }
            let time = time
                .map_or(Ok(now), Timestamp::try_from)
                .map_err(|error| Refused::Invalid(error.to_string()))?;
            Ok(Request {
                fire: Fire::requested(time, now),
                cause: Cause::Manual,
                params: params.clone(),
                only: None,
            })
        };
        let (job, wish) = match command {
            Command::Trigger {
                job,
                params,
                fire_time,
            } => (job, Wish::Fire(request(params, *fire_time)?)),
            Command::TriggerAt { job, params, time } => {
                (job, Wish::FireLater(request(params, Some(*time))?))
            }
            Command::Pause { job } => (job, Wish::Pause),
            Command::Resume { job } => (job, Wish::Resume),
            Command::Rerun { run } => return self.rerun(*run).await,
            _ => {
                return Err(Refused::Invalid(
                    "the ZooKeeper backend has no such command".into(),
                ));
            }
        };
        Ok((job.as_str().into(), wish))
    }

    /// Asks for the shards of the run's fire whose last attempt, on any node, did not succeed.
    async fn rerun(&self, id: RunId) -> Result<(Name, Wish), Refused> {
        let run = self.dispatcher.run(id).ok_or(Refused::UnknownRun(id))?;
        let time = Timestamp::try_from(run.fire_time).unwrap_or_default();
        let mut fire = Fire {
            id: run.fire_id,
            time,
            origin: None,
        };
        let mut last = BTreeMap::from([(run.shard_index, (run.status, run.attempt.unwrap_or(1)))]);
        let records = history::read(&self.shared, Some(&run.job), usize::MAX)
            .await
            .map_err(Refused::Backend)?;
        for (_, slot, record) in records
            .into_iter()
            .rev()
            .filter(|(.., record)| record.work.fire.id == run.fire_id)
        {
            let attempt = (record.ending.status, record.work.attempt());
            last.extend(slot.shard().map(|shard| (shard, attempt)));
            fire = record.work.fire;
        }
        let node = self.shared.node.lock();
        let tree = node
            .mirror
            .tree(&run.job)
            .filter(|tree| tree.total() == Some(run.shard_total));
        let tree = tree.ok_or_else(|| {
            Refused::Invalid(
                "the job's shard count has changed since; trigger it with that fire time".into(),
            )
        })?;
        for (slot, _) in tree
            .markers()
            .filter(|(_, marker)| marker.unfinished().any(|work| work.fire.id == fire.id))
        {
            slot.shard().map(|shard| last.remove(&shard));
        }
        last.retain(|_, (status, _)| status.is_final() && *status != RunStatus::Succeeded);
        if last.is_empty() {
            return Err(Refused::NothingToRerun(id));
        }
        let only = Some(
            last.into_iter()
                .map(|(shard, (_, attempts))| (shard, attempts))
                .collect(),
        );
        Ok((
            run.job.into(),
            Wish::Fire(Request {
                fire,
                cause: Cause::Manual,
                params: Some(run.params.to_string()),
                only,
            }),
        ))
    }
}

/// The hooks that need no dispatcher.
pub(super) struct Advice(pub(super) Arc<Shared>);

impl EditPolicy for Advice {
    fn validate(
        &self,
        jobs: &[&JobSettings],
        changed: &[&JobSettings],
    ) -> Result<(), BackendError> {
        Graph::new(jobs)?;
        let (mut planner, now, node) = (Planner::default(), self.0.lease.now(), self.0.node.lock());
        let options = &node.profile.section.jobs;
        for job in changed {
            planner.plan(job)?;
            let terms = Terms::new(job, &options.get(&job.name).cloned().unwrap_or_default());
            terms
                .check(&job.name)
                .map_err(|why| format!("job `{}`: {why}", job.name))?;
            let tree = node.mirror.tree(&job.name).filter(|tree| tree.has_java());
            let Some(control) = tree.and_then(|tree| tree.control()) else {
                continue;
            };
            let edited = control.terms.with_changes(&control.declared, &terms);
            if let Some(obstacle) = edited
                .obstacle_to_java(now)
                .filter(|_| control.terms.obstacle_to_java(now).is_none())
            {
                return Err(format!(
                    "job `{}`: Java nodes run it too, and could not follow {obstacle}",
                    job.name
                )
                .into());
            }
        }
        for (job, options) in options {
            let mut named = [&options.before_fire, &options.after_fire]
                .into_iter()
                .flatten()
                .chain([job]);
            if let Some(unknown) = named.find(|name| jobs.iter().all(|job| job.name != **name)) {
                return Err(format!("scheduler.jobs.{job}: there is no job `{unknown}`").into());
            }
        }
        Ok(())
    }

    fn shares_edits(&self) -> bool {
        true
    }
}

impl Advice {
    fn context(&self, run: &JobContext) -> String {
        let (node, shard) = (self.0.node.lock(), run.shard());
        let tree = node.mirror.tree(run.job());
        let is_mine = |&item: &u32| {
            item == shard.index || tree.and_then(|tree| tree.owner(item)) == Some(&node.session.id)
        };
        let items: Vec<_> = (0..shard.total).filter(is_mine).collect();
        let context = ShardingContext {
            job_name: run.job(),
            task_id: task_id(run.job(), &items, &node.session.id),
            sharding_total_count: shard.total,
            job_parameter: run.params(),
            sharding_item: shard.index,
            sharding_parameter: shard.param.as_deref().filter(|param| !param.is_empty()),
        };
        context.to_json()
    }
}

impl kinds::Hooks for Advice {
    /// Only for ElasticJob's script jobs. Any other command would take the argument for a file or an option.
    fn arguments(&self, run: &JobContext) -> Vec<String> {
        let node = self.0.node.lock();
        let stored = node
            .mirror
            .tree(run.job())
            .and_then(|tree| tree.text(Fixed::Root));
        let own = node
            .profile
            .section
            .jobs
            .get(run.job())
            .and_then(|options| options.java_class.as_deref());
        let is_script = [stored, own].contains(&Some("SCRIPT"));
        drop(node);
        is_script.then(|| self.context(run)).into_iter().collect()
    }

    fn headers(&self, run: &JobContext) -> Vec<(String, String)> {
        vec![("shardingContext".to_owned(), self.context(run))]
    }

    fn is_resharding(&self, run: &JobContext) -> bool {
        self.0
            .node
            .lock()
            .mirror
            .tree(run.job())
            .is_some_and(|tree| tree.has(Fixed::Necessary))
    }
}

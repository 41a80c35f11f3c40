//! From a run's result to the jobs that come after it.

use std::collections::BTreeMap;

use executor_runtime::job::{Cause, Refused, Run, RunStatus, Writes};
use jiff::Timestamp;

use super::engine::{BATCH, Engine, Handled};
use super::executions::{KEPT_SUCCEEDED, Key};
use super::ledger::patiently;
use super::trigger;
use crate::schedule::{Action, Execution, ShardResult, State};

impl Engine {
    /// Takes the results that have come so far, so that a decision rests on all of them.
    pub(super) async fn catch_up(&mut self) -> Handled {
        loop {
            let runs = self.results.take(BATCH);
            let is_last = runs.len() < BATCH;
            self.follow(runs).await?;
            if is_last {
                return Ok(());
            }
        }
    }

    pub(super) async fn follow(&mut self, runs: Vec<Run>) -> Handled {
        let (mut by_execution, mut others) = (BTreeMap::<_, Vec<_>>::new(), Writes::new());
        for run in runs {
            match Key::of(&run).filter(|_| run.next.is_none()) {
                Some(key) => by_execution.entry(key).or_default().push(run),
                None => _ = others.acknowledge(run.id),
            }
        }
        self.ledger.write(&others).await?;
        for (key, runs) in by_execution {
            let mut writes = Writes::new();
            match patiently(|| self.executions.get(&key)).await? {
                Some(execution) => self.advance(&key, execution, &runs, &mut writes).await?,
                None if !self.graph.contains(&key.origin) => {}
                None => tracing::warn!(
                    job = &*runs[0].job,
                    "the run's execution is too old to be kept, so no job follows it"
                ),
            }
            for run in runs {
                writes.acknowledge(run.id);
            }
            self.ledger.write(&writes).await?;
        }
        Ok(())
    }

    /// Does all that follows from `runs`, and leaves the execution's new state in `writes`.
    async fn advance(
        &mut self,
        key: &Key,
        mut execution: Execution,
        runs: &[Run],
        writes: &mut Writes,
    ) -> Handled {
        for run in runs {
            execution.record(ShardResult {
                job: &run.job,
                index: run.shard_index,
                total: run.shard_total,
                run: Some(run.id),
                failure: failure(run).as_deref(),
            });
        }
        while let Some(action) = execution.next_action() {
            self.carry_out(key, &mut execution, action).await?;
        }
        if execution.origin().state != State::Running {
            let ended = runs.iter().filter_map(|run| run.ended_at).max();
            let ended = ended.and_then(|time| Timestamp::try_from(time).ok());
            let ended = ended.unwrap_or_else(&*self.clock);
            if let Some(place) = (self.timer).fire_ended(&key.origin, execution.fire_time, ended) {
                writes.put(&self.places, &key.origin, &place);
            }
        }
        let has_finished = execution.state() != State::Running;
        if has_finished && !self.graph.contains(&key.origin) {
            self.executions.delete(writes, key);
            return Ok(());
        }
        if has_finished {
            self.sweep_now_and_then(&key.origin).await?;
        }
        self.executions.put(writes, key, &execution);
        Ok(())
    }

    async fn carry_out(&mut self, key: &Key, execution: &mut Execution, action: Action) -> Handled {
        let mut writes = Writes::new();
        self.executions.put(&mut writes, key, execution);
        let (job, skip) = match action {
            Action::Succeeded(job) => return self.tell_gates(&job, writes).await,
            Action::Start(job) => (job, None),
            Action::Skip { job, cause } => (job, Some(cause)),
        };
        let start = trigger(&job, execution.fire_time, Cause::Dependency);
        let start = key.mark(start).writes(writes);
        let answer = match skip {
            Some(cause) => self.ledger.dispatch(start.skipped(cause)).await,
            None => match self.ledger.dispatch(start.clone()).await {
                // As a skipped run, it can be run again once the job is resumed.
                Err(Refused::Paused(_)) => {
                    self.ledger
                        .dispatch(start.skipped("the job is paused"))
                        .await
                }
                answer => answer,
            },
        };
        if let Err(refusal) = answer {
            execution.record(ShardResult {
                job: &job,
                index: 0,
                total: 1,
                run: None,
                failure: Some(&format!("could not start: {refusal}")),
            });
        }
        Ok(())
    }

    /// A sweep reads all of a job's executions, so it comes with the first to finish and then seldom.
    async fn sweep_now_and_then(&mut self, origin: &str) -> Handled {
        let count = self.unswept.entry(origin.to_owned()).or_default();
        let is_due = count.is_multiple_of(KEPT_SUCCEEDED);
        *count += 1;
        if is_due {
            self.unswept.retain(|job, _| self.graph.contains(job));
            let sweep = || {
                let mut writes = Writes::new();
                (self.executions.sweep(origin, true, &mut writes)).map(|()| writes)
            };
            self.ledger.write(&patiently(sweep).await?).await?;
        }
        Ok(())
    }
}

/// How a run ended, in words that can follow its job's name.
fn failure(run: &Run) -> Option<String> {
    let Run { id, message, .. } = run;
    let ending = match run.status {
        RunStatus::Succeeded => return None,
        RunStatus::Skipped => return Some(format!("was {message}")),
        RunStatus::TimedOut => return Some(format!("timed out in run {id}")),
        RunStatus::Failed => "failed".to_owned(),
        status => format!("was {status}"),
    };
    Some(format!("{ending} in run {id}: {message}"))
}

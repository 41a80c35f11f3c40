//! Jobs whose own times wait for their parents.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use executor_runtime::alert::{Condition, Kind};
use executor_runtime::job::{Dispatcher, Records, StoreError, Writes};
use jiff::Timestamp;

use super::engine::{Engine, Handled, log_refusal};
use super::ledger::patiently;
use crate::schedule::{Clock, Gate, Verdict, sleep_towards};

pub(super) fn records(dispatcher: &Dispatcher) -> Records {
    dispatcher.records("embedded.gates")
}

/// A copy of the stored gates, with their deadlines in order.
pub(super) struct Gates {
    records: Records,
    by_job: HashMap<String, Gate>,
    deadlines: BTreeSet<(Timestamp, String)>,
}

impl Gates {
    pub(super) fn new(dispatcher: &Dispatcher) -> Self {
        Self {
            records: records(dispatcher),
            by_job: HashMap::new(),
            deadlines: BTreeSet::new(),
        }
    }

    pub(super) async fn load(&mut self) -> Result<(), StoreError> {
        for (job, stored) in patiently(|| self.records.scan("")).await? {
            self.change(&job, &mut Writes::new(), |gate| *gate = stored);
        }
        Ok(())
    }

    /// Waits until a job's deadline has come.
    pub(super) async fn next_deadline(&self, clock: &Clock) -> String {
        let Some((deadline, job)) = self.deadlines.first() else {
            return std::future::pending().await;
        };
        while clock() < *deadline {
            sleep_towards(clock(), Some(*deadline)).await;
        }
        job.clone()
    }

    /// Changes a job's gate here, and in the store once `writes` are stored.
    fn change<T>(
        &mut self,
        job: &str,
        writes: &mut Writes,
        change: impl FnOnce(&mut Gate) -> T,
    ) -> T {
        let deadline = |gate: &Gate| gate.waiting.map(|wait| (wait.deadline, job.to_owned()));
        let mut gate = self.by_job.remove(job).unwrap_or_default();
        deadline(&gate).inspect(|earlier| _ = self.deadlines.remove(earlier));
        let result = change(&mut gate);
        self.deadlines.extend(deadline(&gate));
        if gate == Gate::default() {
            writes.delete(&self.records, job);
        } else {
            writes.put(&self.records, job, &gate);
            self.by_job.insert(job.to_owned(), gate);
        }
        result
    }
}

impl Engine {
    /// Stores `job`'s wait for `time` together with `writes`. If that cannot be done now, the time is judged anew
    /// once it can.
    pub(super) async fn time_came(
        &mut self,
        job: &str,
        time: Timestamp,
        next: Option<Timestamp>,
        mut writes: Writes,
    ) -> Handled {
        self.catch_up().await?;
        self.decide(job, Timestamp::MAX).await?;
        if self.has_been_kept_waiting() {
            return self.go_back(job).await;
        }
        let settings = self.dispatcher.job(job).map(|job| job.settings);
        let limit: Option<Duration> = settings.ok().and_then(|settings| settings.wait_limit);
        let now = (self.clock)();
        let wait = |gate: &mut Gate| gate.time_came(time, next, limit, now);
        self.gates.change(job, &mut writes, wait);
        if self.dispatcher.write(&writes).is_err() {
            (self.gates).change(job, &mut writes, |gate| gate.waiting = None);
            return self.go_back(job).await;
        }
        self.decide(job, now).await
    }

    pub(super) async fn deadline_came(&mut self, job: &str) -> Handled {
        self.catch_up().await?;
        self.decide(job, (self.clock)()).await
    }

    /// Stores `parent`'s success in its children's gates, together with `writes`.
    pub(super) async fn tell_gates(&mut self, parent: &str, mut writes: Writes) -> Handled {
        let graph = std::sync::Arc::clone(&self.graph);
        for job in graph.gated_children(parent) {
            (self.gates).change(job, &mut writes, |gate| gate.parent_succeeded(parent));
        }
        self.ledger.write(&writes).await?;
        for job in graph.gated_children(parent) {
            self.decide(job, Timestamp::MIN).await?;
        }
        Ok(())
    }

    /// Brings the gates in line with the graph, and opens those that a crash or an edit has left ready.
    pub(super) async fn review_gates(&mut self) -> Handled {
        let jobs: Vec<_> = self.gates.by_job.keys().cloned().collect();
        for job in jobs {
            let mut writes = Writes::new();
            if !self.graph.is_gated(&job) {
                (self.gates).change(&job, &mut writes, |gate| *gate = Gate::default());
            } else if self.dispatcher.job(&job).is_ok_and(|job| job.paused) {
                (self.gates).change(&job, &mut writes, |gate| gate.waiting = None);
            }
            self.ledger.write(&writes).await?;
            self.decide(&job, Timestamp::MIN).await?;
        }
        Ok(())
    }

    /// Starts the time that `job` is waiting with if it can, or skips it if `now` has reached its deadline.
    async fn decide(&mut self, job: &str, now: Timestamp) -> Handled {
        let (mut writes, parents) = (Writes::new(), self.graph.parents(job));
        let verdict = (self.gates).change(job, &mut writes, |gate| gate.decide(parents, now));
        let trigger = match verdict {
            None => return Ok(()),
            Some(Verdict::Start(time)) => self.awaited_fire(job, time, writes.clone()),
            Some(Verdict::Skip { fire_time, cause }) => {
                let summary = format!("job `{job}` skipped its time {fire_time}: {cause}");
                let advice = "Once the jobs before it have succeeded, rerun the skipped run. If they \
                              are only slow, raise `wait_limit`.";
                let missed = Condition::new(Kind::Missed, summary).rule("dependency_wait");
                (self.dispatcher.alerts()).event(missed.job(job).advice(advice));
                self.awaited_fire(job, fire_time, writes.clone())
                    .skipped(cause)
            }
        };
        if let Err(refusal) = self.ledger.dispatch(trigger).await {
            log_refusal(job, &refusal);
            self.ledger.write(&writes).await?;
        }
        Ok(())
    }
}

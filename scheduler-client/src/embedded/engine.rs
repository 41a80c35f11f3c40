//! Keeps the timer in step with the jobs, and fires them.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;

use executor_runtime::alert::{Condition, Kind};
use executor_runtime::job::{
    BackendError, Cause, Dispatcher, JobChange, JobInfo, Records, Refused, Results, Run, Trigger,
    Writes,
};
use jiff::Timestamp;

use super::executions::Executions;
use super::gates::Gates;
use super::ledger::{Ledger, awaits_store, patiently};
use super::{Shared, system_time, trigger};
use crate::schedule::{Clock, Due, Graph, MISFIRE_AFTER, Place, Planner, ScheduleError, Timer};

/// So many jobs or results are dealt with between two turns for the admin port.
pub(super) const BATCH: usize = 128;
/// To read the places of very many jobs at once would take more memory than the timer does.
const PLACES_PER_READ: usize = 1_024;

/// An error is one that waiting does not cure, such as a record that cannot be read. It stops the executor.
pub(super) type Handled = Result<(), BackendError>;

enum Event {
    Due(Due),
    Results(Vec<Run>),
    Deadline(String),
    Changes(Vec<JobChange>),
}

pub(super) struct Engine {
    pub(super) dispatcher: Dispatcher,
    pub(super) ledger: Ledger,
    pub(super) clock: Clock,
    pub(super) timer: Timer,
    pub(super) results: Results,
    pub(super) places: Records,
    pub(super) gates: Gates,
    pub(super) executions: Executions,
    /// How many executions each job has finished since its old ones were last deleted.
    pub(super) unswept: HashMap<String, usize>,
    pub(super) graph: Arc<Graph>,
    shared: Arc<Shared>,
    /// When it began to deal with the present event.
    turn_began: Timestamp,
}

impl Engine {
    pub(super) fn new(dispatcher: &Dispatcher, shared: Arc<Shared>, clock: Clock) -> Self {
        Self {
            dispatcher: dispatcher.clone(),
            ledger: Ledger(dispatcher.clone()),
            timer: Timer::new(Arc::clone(&clock)),
            turn_began: clock(),
            clock,
            results: dispatcher.results(),
            places: dispatcher.records("embedded.places"),
            gates: Gates::new(dispatcher),
            executions: Executions::new(dispatcher, &shared),
            unswept: HashMap::new(),
            graph: shared.graph(),
            shared,
        }
    }

    pub(super) async fn run(mut self) -> Result<Infallible, BackendError> {
        let mut changes = self.dispatcher.job_changes();
        self.load().await?;
        loop {
            if self.has_been_kept_waiting() {
                self.timer.read_clock();
            }
            let event = tokio::select! {
                due = self.timer.next() => Event::Due(due),
                runs = self.results.next(BATCH) => Event::Results(runs),
                job = self.gates.next_deadline(&self.clock) => Event::Deadline(job),
                changes = changes.next() => Event::Changes(changes),
            };
            self.turn_began = (self.clock)();
            match event {
                Event::Due(due) => self.fire(due).await?,
                Event::Results(runs) => self.follow(runs).await?,
                Event::Deadline(job) => self.deadline_came(&job).await?,
                Event::Changes(changes) => self.apply(changes).await?,
            }
            tokio::task::yield_now().await;
        }
    }

    /// Whether this turn has taken so long, as by waiting for the store, that what was due may now be a misfire.
    pub(super) fn has_been_kept_waiting(&self) -> bool {
        self.turn_began.duration_until((self.clock)()) > MISFIRE_AFTER
    }

    async fn load(&mut self) -> Handled {
        let mut jobs = self.dispatcher.each_job().peekable();
        let (mut planner, mut writes, mut last) =
            (Planner::default(), Writes::new(), None::<String>);
        // Jobs and places are both in the order of their names.
        loop {
            let page =
                patiently(|| self.places.scan_on("", last.as_deref(), PLACES_PER_READ)).await?;
            if page.is_empty() {
                break;
            }
            for (name, place) in page {
                while let Some(new) = jobs.next_if(|job| job.settings.name < name) {
                    self.schedule(&mut planner, Some(new), None)?;
                }
                let job = jobs.next_if(|job| job.settings.name == name);
                if !self.schedule(&mut planner, job, Some(place))? {
                    writes.delete(&self.places, &name);
                }
                last = Some(name);
            }
        }
        for new in jobs {
            self.schedule(&mut planner, Some(new), None)?;
        }
        self.ledger.write(&writes).await?;
        self.gates.load().await?;
        self.read_graph().await
    }

    async fn apply(&mut self, changes: Vec<JobChange>) -> Handled {
        let mut touches_graph = false;
        for JobChange { name, now, .. } in changes {
            let has_parents = |job: &JobInfo| !job.settings.after.is_empty();
            touches_graph |= self.graph.contains(&name) || now.as_ref().is_some_and(has_parents);
            let place = self.timer.remove(&name);
            self.reschedule(&name, place).await?;
        }
        if touches_graph {
            self.read_graph().await?;
        }
        Ok(())
    }

    /// Gives `job` to the timer, if it is to fire. One that is paused keeps no place, so it has missed nothing
    /// when it is resumed.
    fn schedule(
        &mut self,
        planner: &mut Planner,
        job: Option<JobInfo>,
        place: Option<Place>,
    ) -> Result<bool, ScheduleError> {
        let Some(JobInfo { settings, .. }) = job.filter(|job| !job.paused) else {
            return Ok(false);
        };
        let plan = planner.plan(&settings)?;
        Ok(plan
            .map(|plan| self.timer.add(&settings.name, plan, place))
            .is_some())
    }

    async fn reschedule(&mut self, name: &str, place: Option<Place>) -> Handled {
        let job = self.dispatcher.job(name).ok();
        if !self.schedule(&mut Planner::default(), job, place)? {
            self.timer.remove(name);
            self.dispatcher.set_next_fire(name, None);
            (self.ledger.write(Writes::new().delete(&self.places, name))).await?;
        }
        Ok(())
    }

    async fn read_graph(&mut self) -> Handled {
        self.graph = self.shared.read_graph(&self.dispatcher);
        let sweep = patiently(|| self.executions.sweep_outside(&self.graph)).await?;
        self.ledger.write(&sweep).await?;
        self.review_gates().await
    }

    /// Deals with `first` and with whatever else is due already.
    async fn fire(&mut self, first: Due) -> Handled {
        let more = std::iter::from_fn(|| self.timer.try_next());
        let batch: Vec<_> = std::iter::once(first).chain(more).take(BATCH).collect();
        let (mut triggers, mut held, mut moved) = (Vec::new(), Vec::new(), Writes::new());
        for due in &batch {
            let mut own = Writes::new();
            if let Some(place) = &due.place {
                let writes = if due.fire.is_some() {
                    &mut own
                } else {
                    &mut moved
                };
                writes.put(&self.places, &due.job, place);
            }
            if let Some(times) = due.missed {
                self.report_missed(&due.job, times);
            }
            match due.fire {
                Some(time) if self.graph.is_gated(&due.job) => held.push((due, time, own)),
                Some(time) => {
                    let is_awaited = self.graph.contains(&due.job)
                        || due.place.as_ref().is_some_and(Place::is_out);
                    let trigger = match is_awaited {
                        true => self.awaited_fire(&due.job, time, own),
                        false => trigger(&due.job, time, Cause::Schedule).writes(own),
                    };
                    triggers.push(trigger);
                }
                None => {}
            }
        }
        // In this order, because the places in `moved` may be older than those that come with fires.
        self.ledger.write(&moved).await?;
        if self.has_been_kept_waiting() {
            for trigger in triggers.drain(..) {
                self.go_back(trigger.job_name()).await?;
            }
        }
        let refusals = self.ledger.offer(&triggers).await;
        for Due { job, next, .. } in &batch {
            (self.dispatcher).set_next_fire(job, next.and_then(system_time));
        }
        for (due, time, writes) in held {
            self.time_came(&due.job, time, due.next, writes).await?;
        }
        for (trigger, refusal) in refusals {
            let job = trigger.job_name();
            if awaits_store(&refusal) {
                self.go_back(job).await?;
            } else {
                log_refusal(job, &refusal);
                self.reschedule(job, None).await?;
            }
        }
        Ok(())
    }

    /// Waits for the store, and then has `job` go on from its stored place as after a restart. So its misfire
    /// policy judges the time that could not be stored, together with those that have passed since.
    pub(super) async fn go_back(&mut self, job: &str) -> Handled {
        let place = patiently(|| self.places.get::<Place>(job)).await?;
        if let Some(place) = &place {
            (self
                .ledger
                .write(Writes::new().put(&self.places, job, place)))
            .await?;
        }
        self.reschedule(job, place).await
    }

    /// The trigger for one of `job`'s own times. It begins an execution, as something waits for its end.
    pub(super) fn awaited_fire(&self, job: &str, time: Timestamp, mut writes: Writes) -> Trigger {
        let trigger = trigger(job, time, Cause::Schedule);
        let trigger = self.executions.begin(job, time, trigger, &mut writes);
        trigger.writes(writes)
    }

    fn report_missed(&self, job: &str, (first, last): (Timestamp, Timestamp)) {
        let times = match first == last {
            true => format!("its time {first}"),
            false => format!("its times from {first} to {last}"),
        };
        let summary = format!("job `{job}` skipped {times}, as the executor was down or held up");
        let advice =
            "Trigger it with that fire time to make up for it, or set misfire = \"fire-once\".";
        let missed = Condition::new(Kind::Missed, summary).rule("misfire");
        (self.dispatcher.alerts()).event(missed.job(job).advice(advice));
    }
}

/// A job may be paused or removed just as it fires.
pub(super) fn log_refusal(job: &str, refusal: &Refused) {
    if !matches!(refusal, Refused::Paused(_) | Refused::UnknownJob(_)) {
        tracing::error!(job, error = %refusal, "a scheduled fire was refused");
    }
}

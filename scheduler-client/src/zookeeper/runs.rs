//! Turns claims into the executor's runs, and tells the node how they ended.

use std::convert::Infallible;
use std::time::{Duration, Instant, SystemTime};

use executor_runtime::job::{Cause, Refused, Run, RunHandle, RunId, RunStatus, Trigger};
use jiff::Timestamp;
use tokio::time::sleep;

use super::duty::{ClaimId, End};
use super::layout::{Name, Slot};
use super::ledger::{Ending, Fire};
use super::local::Local;
use super::plan::Start;

/// How often to look for something that the executor does not announce.
const POLL: Duration = Duration::from_millis(100);

const STORE_POLL: Duration = Duration::from_millis(500);
/// A disk that is nearly full would otherwise move the shards to and fro.
const STORE_PROBATION: Duration = Duration::from_secs(5);

pub(super) const LEASE_LAPSED: &str =
    "ZooKeeper has been out of reach for half of the session's time-out";

impl Local {
    /// Dispatches them together, which costs the store one write.
    pub(super) async fn start(self, starts: Vec<(Name, ClaimId, Box<Start>)>) {
        let triggers = starts
            .iter()
            .map(|(job, claim, start)| trigger_for(job, claim.slot, start));
        let answers = self
            .dispatcher
            .dispatch_all(triggers.collect::<Vec<_>>())
            .await;
        for ((job, claim, start), answer) in starts.into_iter().zip(answers) {
            match answer {
                Ok(fire) => {
                    let run = fire.runs()[0].clone();
                    self.shared
                        .running
                        .lock()
                        .insert((job.clone(), claim), run.id());
                    // The lease may have run out while the store had no room for the last of them.
                    if !self.shared.lease.covers(start.token, Instant::now()) {
                        let _ = self.dispatcher.interrupt(run.id(), LEASE_LAPSED);
                    }
                    tokio::spawn(self.clone().await_end(job, claim, run));
                }
                Err(refused) => {
                    let end = refusal(&job, &refused);
                    self.shared.tell(|node| node.ended(&job, claim, end));
                }
            }
        }
    }

    async fn await_end(self, job: Name, claim: ClaimId, run: RunHandle) {
        let ended = run.wait().await;
        // Code that has ignored its interrupt keeps the shard from moving to another node.
        while run.is_blocking() && !self.dispatcher.is_draining() {
            sleep(POLL).await;
        }
        self.shared.running.lock().remove(&(job.clone(), claim));
        self.shared
            .tell(|node| node.ended(&job, claim, end_of(&ended)));
    }

    pub(super) fn interrupt_all(&self, why: &str) {
        self.interrupt(why, |_| true);
    }

    fn interrupt(&self, why: &str, is_chosen: impl Fn(&RunId) -> bool) {
        let mut runs: Vec<_> = self.shared.running.lock().values().copied().collect();
        runs.retain(is_chosen);
        // Newest first, so that none of them starts in place of the one before.
        runs.sort_unstable_by(|a, b| b.cmp(a));
        for run in runs {
            let _ = self.dispatcher.interrupt(run, why);
        }
    }

    /// Leaves the shards to other nodes while the store fails. Runs that have begun go on.
    pub(super) async fn follow_store(&self) -> Infallible {
        let mut last_failure = None::<Instant>;
        loop {
            sleep(STORE_POLL).await;
            if let Err(error) = self.dispatcher.check_store() {
                if last_failure.replace(Instant::now()).is_none() {
                    tracing::warn!(%error, "this node leaves its shards to the others until its store works");
                    self.shared.tell(|node| node.set_unfit(true));
                }
                self.interrupt("this node's store failed before it started", |&id| {
                    (self.dispatcher.run(id)).is_some_and(|run| run.status == RunStatus::Queued)
                });
            } else if (last_failure.take_if(|time| time.elapsed() >= STORE_PROBATION)).is_some() {
                tracing::info!("the store works, so this node takes shards again");
                self.shared.tell(|node| node.set_unfit(false));
            }
        }
    }

    pub(super) async fn runs_have_ended(&self) {
        while !self.shared.running.lock().is_empty() {
            sleep(POLL).await;
        }
    }
}

pub(super) fn trigger(job: &str, fire: &Fire) -> Trigger {
    let origin = fire.origin.as_ref().map_or(fire.id, |&(_, id)| id);
    Trigger::new(job)
        .fire_id(fire.id)
        .fire_time(system_time(fire.time))
        .origin(origin)
}

fn trigger_for(job: &str, slot: Slot, start: &Start) -> Trigger {
    let work = &start.work;
    let mut trigger = match &start.hook {
        // As a manual run, since it is the job's pause that counts and not the hook's.
        Some(hook) => trigger(hook, &work.fire)
            .shard(0, 1)
            .key(format!("{slot} {job}"))
            .cause(Cause::Manual),
        None => trigger(job, &work.fire)
            .shard(slot.shard().unwrap_or(0), work.total)
            .cause(work.cause),
    };
    if let Some(param) = &start.shard_param {
        trigger = trigger.shard_param(param);
    }
    trigger
        .params(&start.params)
        .attempt(work.attempt())
        .tries(work.tries)
        .fencing_token(start.token)
}

pub(super) fn system_time(time: Timestamp) -> SystemTime {
    time.try_into().unwrap_or(SystemTime::UNIX_EPOCH)
}

/// A trigger that could never be taken fails. Any other is tried again, here or elsewhere.
fn refusal(job: &str, refused: &Refused) -> End {
    if !matches!(refused, Refused::Invalid(_) | Refused::UnknownJob(_)) {
        return End::UNUSED;
    }
    tracing::error!(job, error = %refused, "a fire was refused");
    End {
        ending: Some(Ending::new(RunStatus::Failed, &refused.to_string())),
        setback: None,
        provisional: false,
    }
}

fn end_of(run: &Run) -> End {
    let ending = Ending {
        run: Some(run.id),
        fencing_token: run.fencing_token,
        started_at: run.started_at.and_then(|time| time.try_into().ok()),
        ..Ending::new(run.status, &run.message)
    };
    End {
        ending: Some(ending),
        setback: run.setback(),
        provisional: false,
    }
}

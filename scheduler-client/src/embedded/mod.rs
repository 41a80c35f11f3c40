//! The scheduler inside the process: it fires every shard of every job here.

#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::SystemTime;

use executor_runtime::config::{Config, ConfigError};
use executor_runtime::job::{
    BackendError, Dispatcher, JobSettings, Refused, SchedulerBackend, Trigger,
};
use jiff::Timestamp;
use serde::Deserialize;

use crate::schedule::{Clock, Due, Planner, Timer};

/// `[scheduler]`, which has no key but `backend`.
#[derive(Deserialize)]
struct Section {}

pub(crate) struct Embedded {
    clock: Clock,
}

impl Embedded {
    pub(crate) fn from_config(config: &Config) -> Result<Self, ConfigError> {
        let Section {} = config.scheduler()?;
        Ok(Self {
            clock: Arc::new(Timestamp::now),
        })
    }

    fn start_timer(self, dispatcher: &Dispatcher) -> Result<Timer, BackendError> {
        let mut timer = Timer::new(self.clock);
        let mut planner = Planner::default();
        for job in dispatcher.jobs() {
            if let Some(plan) = planner.plan(&job.settings)? {
                timer.add(&job.settings.name, plan, None);
            }
        }
        Ok(timer)
    }
}

impl SchedulerBackend for Embedded {
    fn validate(&mut self, jobs: &[&JobSettings]) -> Result<(), BackendError> {
        let mut planner = Planner::default();
        Ok(jobs
            .iter()
            .try_for_each(|job| planner.plan(job).map(drop))?)
    }

    async fn run(self, dispatcher: Dispatcher) -> Result<(), BackendError> {
        let mut timer = self.start_timer(&dispatcher)?;
        let serve = async {
            loop {
                deliver(timer.next().await, &dispatcher).await;
            }
        };
        tokio::select! {
            biased;
            () = dispatcher.draining() => Ok(()),
            never = serve => never,
        }
    }
}

async fn deliver(
    Due {
        job, fire, next, ..
    }: Due,
    dispatcher: &Dispatcher,
) {
    if let Some(time) = fire.and_then(system_time) {
        let trigger = Trigger::new(&*job).fire_time(time).attempt(1);
        match dispatcher.dispatch(trigger).await {
            Ok(_) | Err(Refused::Paused(_) | Refused::Draining) => {}
            Err(error) => {
                tracing::error!(job = &*job, %error, "a scheduled fire was refused")
            }
        }
    }
    dispatcher.set_next_fire(&job, next.and_then(system_time));
}

/// `None` only for a time that the system's clock could never show.
fn system_time(time: Timestamp) -> Option<SystemTime> {
    time.try_into().ok()
}

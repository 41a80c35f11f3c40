//! "Run this with these parameters in ten minutes."

use std::time::{Duration, SystemTime};

use super::live::LiveRun;
use super::process::Role;
use super::{Command, Dispatcher, Fire, JobContext, Refused};
use crate::interrupt;

impl Dispatcher {
    /// Fires every shard of `job` once, at `time`, even if it is paused. `params` replaces the job's own.
    ///
    /// The runs are stored before this returns, and stay `queued` until then, also across restarts. They
    /// start however late that makes them, and wait for their shard's earlier run where a scheduled fire
    /// would be skipped. [`cancel`](Self::cancel) calls one off. A stop of the executor leaves them queued, so
    /// [`Fire::wait`] then never returns.
    ///
    /// It is refused under a backend that runs interrupted shards again itself, as a restart would lose it.
    pub async fn trigger_at(
        &self,
        job: &str,
        params: Option<&str>,
        time: SystemTime,
    ) -> Result<Fire, Refused> {
        self.command(Command::TriggerAt {
            job: job.to_owned(),
            params: params.map(str::to_owned),
            time,
        })
        .await
    }

    /// [`trigger_at`](Self::trigger_at), `delay` from now.
    pub async fn trigger_in(
        &self,
        job: &str,
        params: Option<&str>,
        delay: Duration,
    ) -> Result<Fire, Refused> {
        let too_long = || Refused::Invalid("the delay is too long".to_owned());
        let time = SystemTime::now().checked_add(delay).ok_or_else(too_long)?;
        self.trigger_at(job, params, time).await
    }
}

impl LiveRun {
    /// Whether its `not_before` is the time it was triggered for, and not the end of a backoff.
    pub(super) fn is_one_off(&self) -> bool {
        self.not_before == Some(self.fire_time)
    }
}

impl JobContext {
    /// [`Dispatcher::trigger_in`], for a handler. It blocks until the runs are stored, and is refused in a
    /// job's own process.
    pub fn trigger_in(
        &self,
        job: &str,
        params: Option<&str>,
        delay: Duration,
    ) -> Result<Fire, Refused> {
        if self.0.core.catalog.role == Role::Child {
            let why = "a job with `isolation = \"process\"` cannot reach the service's scheduler";
            return Err(Refused::Invalid(why.to_owned()));
        }
        let dispatcher = Dispatcher(self.0.core.clone());
        interrupt::block_on(dispatcher.trigger_in(job, params, delay))
            .unwrap_or_else(|interrupted| Err(Refused::Invalid(interrupted.to_string())))
    }
}

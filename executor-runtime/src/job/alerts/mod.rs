//! The alert rules for jobs, and the watch over the executor's pools.
//!
//! A pass looks only at jobs whose runs have lately gone wrong, at live runs, and now and then at every
//! job's next fire time, so a job that is well costs next to nothing.

mod channels;
mod live;
mod memory;
mod outcomes;
mod schedule;

use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::time::{sleep, timeout};

pub(super) use self::outcomes::Outcomes;
use super::Dispatcher;
use super::catalog::JobEntry;
use super::dispatcher::Core;
use crate::alert::{Alerts, Key, Kind, Pass, Source};
use crate::config::Config;
use crate::pool::Pool;

struct Watch {
    core: Weak<Core>,
    /// How many pools are watched. A pool keeps its index for good.
    pools: usize,
    live: live::LiveRules,
    schedule: schedule::ScheduleRules,
}

impl Dispatcher {
    /// The executor's alerts, to subscribe to, or for a backend to raise its own.
    pub fn alerts(&self) -> &Alerts {
        &self.0.alerts
    }

    /// Begins to evaluate the rules for every pool and job, present and future.
    pub(crate) fn start_alerts(&self, config: &Config) -> io::Result<()> {
        let mut watch = Watch {
            core: Arc::downgrade(&self.0),
            pools: 0,
            live: live::LiveRules::default(),
            schedule: schedule::ScheduleRules::default(),
        };
        watch.adopt_pools(self, Alerts::watch);
        self.alerts().add_source(watch);
        (self.alerts()).identify(config.app.clone(), config.alerts.instance.clone());
        if self.0.store.is_durable() {
            self.track_alerts()?;
            if let Err(error) = self.recall_alerts() {
                tracing::warn!(%error, "the alerts from before the restart cannot be read");
            }
        }
        self.alerts().start()
    }

    /// Has the rules evaluated one last time, and gives the callbacks up to `limit` to take what is left.
    pub(crate) async fn finish_alerts(&self, limit: Duration) {
        let flushed = async || {
            while !self.alerts().is_flushed() {
                sleep(Duration::from_millis(1)).await;
            }
        };
        // A cluster's node may never come back, and the others alert if its jobs fail there.
        let has_heir = self.0.store.is_durable() && !self.0.is_in_cluster();
        let finished = async {
            self.alerts().close();
            flushed().await;
            if !has_heir {
                self.alerts().abandon();
                flushed().await;
            }
        };
        if timeout(limit, finished).await.is_err() {
            tracing::warn!("the drain ended before every alert callback had returned");
            if !has_heir {
                self.alerts().abandon();
            }
        }
    }

    /// Gives the channels up to `limit` to deliver, and stores what the next start needs.
    pub(crate) async fn close_alerts(&self, limit: Duration) {
        self.channels().close(limit).await;
        let is_in_doubt =
            (self.channels().statuses().iter()).any(|status| status.dropped.shutdown > 0);
        if let Err(error) = self.remember_alerts(is_in_doubt) {
            tracing::warn!(%error, "the alerts that fire could not be stored for the next start");
        }
    }
}

impl Watch {
    fn adopt_pools(&mut self, dispatcher: &Dispatcher, watch: fn(&Alerts, &Pool)) {
        for pool in dispatcher.0.catalog.pools.all().skip(self.pools) {
            watch(dispatcher.alerts(), pool);
            self.pools += 1;
        }
    }
}

impl Source for Watch {
    fn evaluate(&mut self, pass: &mut Pass<'_>) -> bool {
        let Some(dispatcher) = self.core.upgrade().map(Dispatcher) else {
            return false;
        };
        self.adopt_pools(&dispatcher, Alerts::watch_from_birth);
        dispatcher.0.outcomes.evaluate(&dispatcher.0, pass);
        self.live.evaluate(&dispatcher, pass);
        self.schedule.evaluate(&dispatcher, pass);
        true
    }
}

fn key(kind: Kind, job: &JobEntry) -> Key {
    Key {
        pool: Some(job.pool.name().into()),
        job: Some(Arc::clone(&job.name)),
        ..Key::new(kind)
    }
}

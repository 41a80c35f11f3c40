//! Bringing every run to an end within a time limit.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::Dispatcher;
use super::live::LiveRun;
use super::verdict::Stop;
use crate::pool::Pool;

/// The most that is kept back, after the last run has ended, for the backend to report it.
const REPORT_RESERVE: Duration = Duration::from_secs(1);

impl Dispatcher {
    /// Whether a drain has begun.
    pub fn is_draining(&self) -> bool {
        self.0.draining.initialized()
    }

    /// Resolves once a drain has begun. From then on every trigger is refused.
    pub async fn draining(&self) {
        self.0.draining.wait().await;
    }

    /// Resolves once a drain has ended every run.
    pub async fn drained(&self) {
        self.draining().await;
        all_ended(&self.unended()).await;
    }

    /// Turns unready, and has the supervisor drain. With no backend to ask, triggers are refused at once.
    pub(crate) fn begin_drain(&self) {
        let _ = self.0.stopping.set(());
        if self.0.hooks.read().is_none() {
            self.stop_admitting();
        }
    }

    /// Resolves once the executor has been told to stop.
    pub(crate) async fn stopping(&self) {
        self.0.stopping.wait().await;
    }

    /// Refuses triggers and hands back the runs that have not started.
    pub(crate) fn stop_admitting(&self) {
        if self.0.draining.set(()).is_ok() {
            if self.0.duties.get().is_some_and(|duties| duties.reruns) {
                // They keep their ids, by which their owners may yet cancel them.
                let _one_offs = self.0.lanes.lock().set_aside_one_offs();
            }
            // Newest first, so that none of them goes to the pool in place of the one before.
            self.unended().iter().rev().for_each(|run| run.hand_back());
        }
    }

    /// Lets running runs finish, interrupts those that do not, and returns within `limit` with every run ended.
    pub(crate) async fn drain(&self, limit: Duration) {
        let began = Instant::now();
        let give_up = limit - (limit / 10).min(REPORT_RESERVE);
        let grace = self.pools().iter().map(|pool| pool.settings().grace).max();
        // Stopping gets the pools' grace, but most of a short drain is left for finishing.
        let interrupt = give_up - grace.unwrap_or_default().min(limit / 4);

        let runs = self.unended();
        if timeout(interrupt, all_ended(&runs)).await.is_ok() {
            return;
        }
        runs.iter().for_each(|run| run.stop(Stop::Drain));
        let _ = timeout(give_up.saturating_sub(began.elapsed()), all_ended(&runs)).await;
        // The process may exit before their workers get to it.
        #[cfg(unix)]
        crate::interrupt::os::kill_ending_groups();
        runs.iter().for_each(|run| run.give_up());
    }

    /// Shuts down the executor's own pools, and gives the tasks that belong to no run up to `limit` to finish.
    pub(crate) async fn finish_pools(&self, limit: Duration) {
        let pools = self.0.catalog.pools.own();
        pools.iter().for_each(Pool::shutdown);
        // Not `await_termination`, which blocks, and would wait for code that has been given up on.
        let is_busy = |pool: &Pool| {
            let (stats, tasks) = (pool.stats(), pool.unprobed_tasks());
            let lost = tasks
                .iter()
                .filter(|task| task.run.is_some() && !task.abandoned);
            stats.submitted - stats.ended() > lost.count() as u64
        };
        let finished = async {
            while pools.iter().any(is_busy) {
                sleep(Duration::from_millis(5)).await;
            }
        };
        if timeout(limit, finished).await.is_err() {
            tracing::warn!("the drain ended with tasks still on the executor's pools");
        }
    }

    /// Stores what is left, and frees the data directory for another executor.
    pub(crate) fn close(&self) {
        self.set_hooks(None);
        self.0.alerts.close();
        drop(std::mem::take(&mut *self.0.stalled.lock()));
        self.0.store.close();
    }

    pub(super) fn unended(&self) -> Vec<Arc<LiveRun>> {
        self.0.lanes.lock().matching(|run| !run.has_ended())
    }
}

async fn all_ended(runs: &[Arc<LiveRun>]) {
    for run in runs {
        run.ended.wait().await;
    }
}

//! Starts the runs that wait for a time or for the store, and says when the store is in trouble.

use std::convert::Infallible;
use std::time::{Duration, SystemTime};

use super::Dispatcher;
use super::live::LiveRun;

/// The wall clock may be set, or the machine suspended, while a timer runs.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

impl Dispatcher {
    /// Runs on the supervisor's thread for as long as the executor does.
    pub(crate) async fn tend(self) -> Infallible {
        let core = &self.0;
        let (mut jobs, mut was_failing) = (self.job_changes(), false);
        loop {
            let store_changed = core.store.changed.notified();
            self.report_store(&mut was_failing);
            if core.store.check_writable().is_ok() && !core.store.is_behind() {
                let stalled = std::mem::take(&mut *core.stalled.lock());
                stalled.into_iter().for_each(LiveRun::launch);
            }
            let next = self.admit_due();
            tokio::select! {
                () = store_changed => {}
                () = core.has_waiting.notified() => {}
                () = tokio::time::sleep(next.unwrap_or_default().min(LONGEST_SLEEP)), if next.is_some() => {}
                changes = jobs.next() => {
                    // A later job of the same name must not come back paused after a restart.
                    let was_paused = |change: &&super::JobChange| change.before.as_ref().is_some_and(|job| job.paused);
                    for change in changes.iter().filter(was_paused) {
                        let _admitting = core.admitting.lock();
                        if !self.job(&change.name).is_ok_and(|job| job.paused) {
                            let _ = self.pauses().delete(&change.name);
                        }
                    }
                }
            }
        }
    }

    /// Moves delayed runs whose time has come into their lanes, and returns how long it is until the next.
    fn admit_due(&self) -> Option<Duration> {
        let now = SystemTime::now();
        let mut lanes = self.0.lanes.lock();
        let due: Vec<_> = std::iter::from_fn(|| lanes.admit_due(now)).collect();
        let next = lanes.next_due();
        drop(lanes);
        (due.into_iter()).for_each(|(admission, run)| admission.carry_out(&run));
        next.map(|next| next.duration_since(now).unwrap_or_default())
    }

    fn report_store(&self, was_failing: &mut bool) {
        let fault = self.0.store.fault();
        match &fault {
            Some(error) if !*was_failing => tracing::error!(%error, "the store is failing"),
            None if *was_failing => tracing::info!("the store works again"),
            _ => {}
        }
        *was_failing = fault.is_some();
        let evicted = self.0.store.take_evicted_results();
        if evicted > 0 {
            tracing::error!(evicted, "unreported results were given up");
        }
    }
}

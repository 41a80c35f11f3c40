//! Starts the runs that wait for a time or for the store, and says when the store is in trouble.

use std::convert::Infallible;
use std::time::{Duration, SystemTime};

use super::Dispatcher;
use super::live::LiveRun;
use crate::alert::{Condition, Kind};

/// The wall clock may be set, or the machine suspended, while a timer runs.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

impl Dispatcher {
    /// Runs on the supervisor's thread for as long as the executor does.
    pub(crate) async fn tend(self) -> Infallible {
        let core = &self.0;
        loop {
            let store_changed = core.store.changed.notified();
            self.report_store();
            if core.store.check_writable().is_ok() && !core.store.is_behind() {
                let stalled = std::mem::take(&mut *core.stalled.lock());
                stalled.into_iter().for_each(LiveRun::launch);
            }
            let next = self.admit_due();
            tokio::select! {
                () = store_changed => {}
                () = core.has_waiting.notified() => {}
                () = tokio::time::sleep(next.unwrap_or_default().min(LONGEST_SLEEP)), if next.is_some() => {}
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

    fn report_store(&self) {
        let failing = |summary| Condition::new(Kind::Store, summary).rule("failing");
        let advice = "No run starts until it works again. Check the free space and the health of data_dir's disk.";
        match self.0.store.fault() {
            Some(error) => (self.alerts())
                .raise(failing(format!("the store is failing: {error}")).advice(advice)),
            None => self.alerts().clear(failing(String::new())),
        }
        let evicted = self.0.store.take_evicted_results();
        if evicted > 0 {
            let summary = "the oldest results were given up before the scheduler had taken them";
            let lost = Condition::new(Kind::Store, summary)
                .rule("unreported")
                .count(evicted);
            self.alerts()
                .event(lost.advice("Check the scheduler backend. The runs stay in the history."));
        }
    }
}

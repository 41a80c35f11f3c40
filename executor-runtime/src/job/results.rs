//! The outbox from which a backend reports how runs ended.

use std::fmt;
use std::time::Duration;

use super::Dispatcher;
use super::history::logged;
use crate::store::{Batch, Run, RunId};

const READ_AGAIN_AFTER: Duration = Duration::from_secs(1);

impl Dispatcher {
    /// A reader of the ended runs whose triggers asked to be [reported](super::Trigger::report), starting at
    /// the oldest that has not been acknowledged, in this process or before it.
    pub fn results(&self) -> Results {
        Results {
            dispatcher: self.clone(),
            place: 0,
        }
    }
}

/// Gives each result once, in the order in which the runs ended. A result stays in the store, for any later
/// reader, until it is acknowledged.
#[derive(Clone)]
pub struct Results {
    dispatcher: Dispatcher,
    place: u64,
}

impl Results {
    /// Waits for at least one result, and gives up to `limit`. Dropping the future loses none.
    pub async fn next(&mut self, limit: usize) -> Vec<Run> {
        let store = &self.dispatcher.0.store;
        loop {
            let reported = store.reported.notified();
            match store.results(&mut self.place, limit.max(1)) {
                Ok(runs) if runs.is_empty() => reported.await,
                Ok(runs) => return runs,
                Err(error) => {
                    logged::<()>(Err(error));
                    tokio::time::sleep(READ_AGAIN_AFTER).await;
                }
            }
        }
    }

    /// Up to `limit` results, without waiting.
    pub fn take(&mut self, limit: usize) -> Vec<Run> {
        logged(self.dispatcher.0.store.results(&mut self.place, limit))
    }

    /// Goes back to the oldest result that has not been acknowledged.
    pub fn rewind(&mut self) {
        self.place = 0;
    }

    /// Removes results for good, with one write. [`Writes::acknowledge`](super::Writes::acknowledge) does it
    /// together with other changes.
    pub fn acknowledge(&self, runs: impl IntoIterator<Item = RunId>) {
        let (store, mut batch) = (&self.dispatcher.0.store, Batch::new());
        runs.into_iter().for_each(|run| batch.acknowledge(run));
        if !batch.is_empty() {
            store.stage(&batch);
            store.flush();
        }
    }

    /// How many results have not been acknowledged, whether or not they have been read.
    pub fn pending(&self) -> usize {
        self.dispatcher.0.store.unreported_count()
    }
}

impl fmt::Debug for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Results").finish_non_exhaustive()
    }
}

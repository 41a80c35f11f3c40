//! Whether the executor should be restarted, and whether it should be sent work.

use std::time::Duration;

use super::{Dispatcher, StoreError};

pub(super) const DEFAULT_BLOCKED_SHARD_LIMIT: Duration = Duration::from_secs(5 * 60);

/// What is wrong that only a restart or an operator can put right.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Health {
    /// Each problem, with its remedy.
    pub problems: Vec<String>,
}

impl Health {
    /// Whether there is no problem.
    pub fn is_healthy(&self) -> bool {
        self.problems.is_empty()
    }
}

impl Dispatcher {
    /// Finds pools at their cap of abandoned workers, and shards that abandoned code has blocked for long.
    pub fn health(&self) -> Health {
        let mut problems = Vec::new();
        for pool in self.pools() {
            let (name, abandoned, cap) = (
                pool.name(),
                pool.stats().abandoned,
                pool.settings().max_abandoned,
            );
            if abandoned >= cap.max(1) {
                problems.push(format!(
                    "pool `{name}` has {abandoned} abandoned workers and `max_abandoned` is {cap}, so no more \
                     will be replaced; restart the service"
                ));
            }
        }
        let ended = self.0.lanes.lock().matching(|run| run.has_ended());
        for run in ended {
            if let Some(blocked) = run
                .blocking_for()
                .filter(|&time| time >= self.0.catalog.blocked_shard_limit)
            {
                let (job, shard, id) = (&run.job.name, run.shard.index, run.id);
                problems.push(format!(
                    "shard {shard} of job `{job}` has been blocked for {}s by the abandoned code of run {id}; \
                     restart the service, or release the run",
                    blocked.as_secs()
                ));
            }
        }
        Health { problems }
    }

    /// Fails while the store takes no writes, so that no run can start. A backend with other nodes should
    /// then leave the work to them.
    pub fn check_store(&self) -> Result<(), StoreError> {
        self.0.store.check_writable()
    }

    /// Whether triggers are being taken.
    pub fn is_ready(&self) -> bool {
        !self.0.stopping.initialized()
    }
}

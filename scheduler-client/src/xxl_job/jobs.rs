//! The local settings of a job that the admin's take the place of.

use executor_runtime::job::{EditPolicy, JobSettings};

pub(super) struct AdminOwnsSchedules;

impl EditPolicy for AdminOwnsSchedules {
    fn judges_alone(&self) -> bool {
        true
    }

    fn schedule_owner(&self) -> Option<&str> {
        Some("the XXL-JOB admin")
    }
}

/// The same code runs under every backend, so these are no error. But nobody should rely on them.
pub(super) fn name_unused_settings(jobs: &[&JobSettings]) {
    for job in jobs {
        let settings = [
            ("schedule", job.schedule.is_some()),
            ("shards", job.shards > 1),
            ("retries", job.retry.retries > 0),
            ("after", !job.after.is_empty()),
        ];
        let unused = settings.iter().filter(|(_, is_set)| *is_set);
        let unused = Vec::from_iter(unused.map(|(name, _)| *name));
        if !unused.is_empty() {
            tracing::warn!(
                job = job.name,
                "the XXL-JOB admin decides these, and the local ones are ignored: {}",
                unused.join(", ")
            );
        }
    }
}

//! Runs a handler in a child process, which can be killed and whose crash ends only its own run.
//!
//! The run's worker starts this program again and stays with the child until it has been reaped, so
//! the pool's limits, time-outs and interrupts apply unchanged. The child's `main` builds its state and
//! reaches the executor's builder, which runs the one shard on a private dispatcher and exits.
//!
//! The two talk over a socket that the child gets as its standard input and then moves out of the
//! handler's way. Its standard output and error are plain pipes into the run's log.

#[cfg(unix)]
pub(crate) mod child;
#[cfg(unix)]
pub(super) mod parent;
#[cfg(unix)]
mod wire;

use super::{Isolation, JobSettings};
use crate::config::{Config, ConfigError, Fault};

/// Whether this process was started to run one shard of a job with `isolation = "process"`.
///
/// Such a process runs `main` again, up to the executor's `run`. Ask this to leave out what only the
/// service should do, such as binding its own ports or migrating its database. It is `false` in programs
/// that a job's process starts in turn.
pub fn is_job_process() -> bool {
    #[cfg(unix)]
    return wire::has_parent();
    #[cfg(not(unix))]
    false
}

/// The part that a dispatcher plays in process isolation.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    /// It starts no processes. Only a `TestRun` has jobs that ask for one, and runs them on a thread.
    Alone,
    Parent,
    Child,
}

#[cfg(unix)]
pub(super) fn isolates(run: &super::live::LiveRun) -> bool {
    run.core.catalog.role == Role::Parent && run.job.settings.isolation == Isolation::Process
}

/// Refuses a job that asks for a process where none may be started.
pub(crate) fn check_isolation(job: &JobSettings, role: Role) -> Result<(), Fault> {
    if job.isolation != Isolation::Process || role == Role::Parent {
        return Ok(());
    }
    let remedy = if cfg!(unix) {
        "that runs `main` again for each shard, so the service must call \
         `.allow_process_isolation()` on the executor's builder"
    } else {
        "that needs a Unix system"
    };
    Err((
        "isolation",
        format!("job `{}` asks for a process of its own; {remedy}", job.name),
    ))
}

/// Checks every job of an executor that starts no processes.
pub(crate) fn refuse_isolation(jobs: &[&JobSettings], config: &Config) -> Result<(), ConfigError> {
    jobs.iter().try_for_each(|job| {
        check_isolation(job, Role::Alone).map_err(|(key, message)| {
            let key = ["jobs", &job.name, key];
            match config.origin(&key) {
                Some(_) => config.error_at(&key, message),
                None => ConfigError::new(message),
            }
        })
    })
}

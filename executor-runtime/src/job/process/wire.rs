//! What a worker and its child say to each other: one JSON value a line. Both are the same program.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::LazyLock;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use tracing::Level;

use crate::interrupt::Reason;
use crate::store::{RunId, RunStatus};

/// Holds the [`identity`] of the child's end of the socket. The variable alone would not do, as the
/// child's own children inherit it.
pub(super) const MARKER: &str = "__EXECUTOR_JOB_CHANNEL";

/// The most text in one report. A run's log and message keep no more.
pub(super) const MAX_TEXT: usize = 16 * 1024;

/// JSON takes up to six bytes for one.
pub(super) const MAX_REPORT: usize = 8 * MAX_TEXT;

/// From the worker, in answer to [`Report::Ready`].
#[derive(Deserialize, Serialize)]
pub(super) struct Assignment {
    pub(super) job: String,
    pub(super) handler: String,
    pub(super) pool: String,
    pub(super) run: RunId,
    pub(super) shard: (u32, u32),
    pub(super) shard_param: Option<String>,
    pub(super) params: String,
    pub(super) fire_id: u64,
    pub(super) key: Option<String>,
    pub(super) tag: Option<String>,
    pub(super) fire_time: SystemTime,
    pub(super) attempt: Option<u32>,
    pub(super) fencing_token: Option<u64>,
}

/// From the worker, after the [`Assignment`].
#[derive(Deserialize, Serialize)]
pub(super) enum Order {
    Drain,
    Interrupt(#[serde(with = "WireReason")] Reason),
}

#[derive(Deserialize, Serialize)]
#[serde(remote = "Reason")]
enum WireReason {
    TimedOut,
    Cancelled,
    Shutdown,
}

/// From the child.
#[derive(Deserialize, Serialize)]
pub(super) enum Report {
    Ready,
    Log { level: String, text: String },
    Progress { done: u64, total: u64 },
    Ended(Ended),
}

impl Report {
    pub(super) fn log(level: Level, text: String) -> Self {
        Self::Log {
            level: level.as_str().to_owned(),
            text: crate::store::clip(text, MAX_TEXT),
        }
    }
}

#[derive(Deserialize, Serialize)]
pub(super) struct Ended {
    pub(super) status: RunStatus,
    pub(super) message: String,
    /// Some of its code was still running, and ends with the process.
    pub(super) abandoned: bool,
    /// Its error is not to be retried.
    pub(super) is_final: bool,
}

pub(super) fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    socket.write_all(&line)
}

pub(super) fn identity(socket: impl AsFd) -> io::Result<String> {
    let stat = rustix::fs::fstat(socket)?;
    Ok(format!("{}:{}", stat.st_dev, stat.st_ino))
}

/// Remembered, because the child replaces its standard input.
pub(super) fn has_parent() -> bool {
    static ANSWER: LazyLock<bool> = LazyLock::new(|| {
        std::env::var(MARKER).is_ok_and(|named| identity(io::stdin()).is_ok_and(|own| own == named))
    });
    *ANSWER
}

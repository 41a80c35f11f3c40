//! What survives a restart, a crash and a failing disk, and how shards are tried again.

#![cfg(feature = "executor")]

mod backend;
mod bounds;
#[cfg(unix)]
mod crash;
mod disk;
mod format;
mod home;
mod restart;
mod retries;
#[allow(dead_code, reason = "shared with the tests of jobs")]
#[path = "../jobs/support.rs"]
mod support;

//! Releasing blocked I/O, ending commands, and seeing where a task is stuck.
#![cfg(unix)]

mod command;
mod guard;
#[cfg(target_os = "linux")]
mod probe;
mod stream;
mod support;

//! The demo as a process.

mod monitoring;
mod once;
mod serve;

use std::process::Command;

/// The demo, with none of this machine's `EXECUTOR_…` variables.
fn demo() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_demo-app"));
    command.env_clear();
    command
}

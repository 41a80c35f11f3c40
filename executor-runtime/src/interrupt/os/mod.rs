//! Releasing a task that is blocked in the operating system: on a socket, a name or a command.

mod command;
mod group;
mod lines;
mod live_groups;
pub(crate) mod lookup;
mod poll;
mod socket;
mod stream;

pub use command::{Source, run, run_streaming};
pub(crate) use group::{Group, patience};
pub(crate) use lines::Lines;
#[cfg(target_os = "linux")]
pub(crate) use live_groups::is_awaiting_a_group;
pub(crate) use live_groups::{kill_all_groups, kill_ending_groups};
pub use lookup::Address;
pub use socket::{SocketGuard, guard};
pub use stream::{Stream, connect};

use super::hook::{Listening, on_interrupt_inline};
use super::{Interrupted, Signal, check};

//! Alerts: rules with a lifecycle, and messages that carry the diagnosis.
//!
//! An executor evaluates them for all its pools and jobs, and `Dispatcher::alerts` gives its handle. A pool
//! on its own needs one call, [`Pool::on_alert`](crate::Pool::on_alert).
//!
//! One thread reads the pools' statistics and holds them against the [`Rules`]. It runs no user code: each
//! callback has a thread of its own, and so does the log.

mod book;
#[cfg(feature = "executor")]
pub mod channels;
mod check;
mod condition;
mod cpu;
mod engine;
mod handle;
#[cfg(feature = "executor")]
mod legacy;
mod measures;
mod message;
mod pool_rules;
mod retuned;
mod rules;
mod silence;
mod sizing;
mod subscriber;
#[cfg(test)]
mod tests;
mod watch;

pub use book::Totals;
pub use condition::Condition;

pub(crate) use condition::{Key, plural, spell};
pub use cpu::cpu_limit;
pub(crate) use engine::{Level, Pass, Source};
pub use handle::Alerts;
#[cfg(feature = "executor")]
pub(crate) use legacy::Legacy;
pub use message::{Alert, AlertState, AlertTask, Change, Kind, Severity};
pub use rules::{Depth, RuleSet, Rules};
pub use silence::{MAX_SILENCES, Silence, SilenceError};
pub use sizing::{Sizing, Verdict};
pub(crate) use watch::longest_running;

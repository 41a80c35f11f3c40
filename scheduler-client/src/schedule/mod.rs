//! When jobs are due, for every backend that keeps time itself.
//!
//! A [`Planner`] reads a job's settings as a `Recurrence`. A `Cursor` follows that through whatever
//! the clock does, and the [`Timer`] sleeps until the earliest of any number of cursors.

mod cursor;
mod recurrence;
#[cfg(test)]
mod tests;
mod timer;

pub(crate) use recurrence::Planner;
pub(crate) use timer::{Clock, Due, Timer};

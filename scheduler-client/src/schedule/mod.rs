//! When jobs are due, for every backend that keeps time itself. Nothing here stores or starts anything.
//!
//! A [`Planner`] reads a job's settings as a [`Plan`]. A `Cursor` follows that through whatever the
//! clock does, and the [`Timer`] sleeps until the earliest of any number of cursors. A job's [`Place`]
//! is all that a backend must keep for the job to go on after a restart.
//!
//! The [`Graph`] checks `after` and says who follows whom. An [`Execution`] takes one fire through the
//! jobs that follow it, and a [`Gate`] holds a job that has both a schedule and `after`.

mod cursor;
mod execution;
mod gate;
mod graph;
mod plan;
pub(crate) mod preview;
mod recurrence;
mod stamp;
#[cfg(test)]
mod tests;
mod timer;

#[cfg(feature = "zookeeper")]
pub(crate) use cursor::Cursor;
pub(crate) use cursor::{MISFIRE_AFTER, Place};
pub(crate) use execution::{Action, Execution, ShardResult, State, Step};
pub(crate) use gate::{Gate, Verdict};
pub(crate) use graph::Graph;
pub(crate) use plan::{Plan, Planner, ScheduleError};
pub(crate) use timer::{Clock, Due, Timer, sleep_towards};

//! Jobs, from a trigger to its recorded result.
#![cfg(feature = "executor")]

mod backend;
mod dispatch;
mod drain;
mod handlers;
mod logs;
mod overlap;
mod startup;
mod stopping;
mod subtasks;
mod support;

//! The admin port, over real sockets.
#![cfg(feature = "executor")]

mod access;
mod alerts;
mod console;
mod cron;
mod errors;
mod guest;
mod jobs;
mod metrics;
mod overview;
mod pools;
mod server;
mod support;

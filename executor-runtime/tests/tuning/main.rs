//! Changing settings while the executor runs, through the admin API, the file, a config centre and code.
#![cfg(feature = "executor")]

mod api;
mod backends;
mod centre;
#[path = "../admin/support.rs"]
#[allow(dead_code)]
mod client;
mod jobs;
mod reload;
mod restart;
mod sizing;
mod support;

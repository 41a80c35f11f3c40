//! The XXL-JOB backend, against a strict mock of each dialect. The ignored tests need a real scheduler.

#![cfg(feature = "xxl-job")]

mod access;
mod deploys;
mod fuzz;
mod glue;
mod logs;
mod mock;
mod protocol;
mod ratchjob;
mod real;
mod reporting;
mod service;
mod settings;
mod support;

//! Command, HTTP and dataflow jobs, from the config file to the run's log.
#![cfg(all(unix, feature = "executor"))]

mod command;
mod dataflow;
mod http;
mod support;

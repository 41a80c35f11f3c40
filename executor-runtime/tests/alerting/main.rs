//! Alerts on real pools and executors. Lifecycles are tested on an injected clock, in `src/alert/tests.rs`.

#[cfg(feature = "executor")]
mod config;
#[cfg(feature = "executor")]
mod jobs;
mod pools;
mod support;

//! Alerts on real pools and executors. Lifecycles are tested on an injected clock, in `src/alert/tests.rs`.

mod pools;
mod support;

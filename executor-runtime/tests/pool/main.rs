//! The pool as its users see it. These tests need no feature.

mod faults;
mod java;
mod model;
mod observation;
mod queues;
mod stress;
mod support;
mod timeouts;

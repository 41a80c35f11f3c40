//! The pool as its users see it. These tests need no feature.

mod closures;
mod faults;
mod java;
mod model;
mod observation;
mod queues;
mod stress;
mod support;
mod timeouts;

//! Jobs, from a trigger to its recorded result.
#![cfg(feature = "executor")]

mod handlers;

//! The `executor` program, against executors that it runs itself.
#![cfg(unix)]

mod alerts;
mod connection;
mod local;
mod runs;
mod service;
mod settings;
mod support;
mod terminal;

//! Alert channels, against servers on loopback that hold them to each service's rules.
#![cfg(feature = "executor")]

mod alertmanager;
mod chat;
mod config;
mod delivery;
#[cfg(feature = "email")]
mod email;
mod own;
mod secrets;
mod support;

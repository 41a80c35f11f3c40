//! Configuration, as a service's author and its operator meet it.
#![cfg(feature = "executor")]

mod environment;
mod errors;
mod files;
mod fuzz;
mod java;

use executor_runtime::Config;
use executor_runtime::config::ConfigError;

/// Loads `text` from a file called `name`, with `variables` as the whole environment.
fn load(name: &str, text: &str, variables: &[(&str, &str)]) -> Result<Config, ConfigError> {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join(name);
    std::fs::write(&path, text).unwrap();
    Config::load_with_env(path, variables.iter().copied())
}

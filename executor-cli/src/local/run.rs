//! `run`.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use executor_runtime::config::{Config, ConfigError};
use executor_runtime::net::rustls::crypto::aws_lc_rs;
use executor_runtime::{Executor, ExecutorBuilder};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::prelude::*;

use crate::failure::{Exit, Failure, Result};
use crate::output::EscapedStderr;

#[derive(clap::Args)]
#[command(
    after_help = "SIGTERM or Ctrl-C lets running jobs end, for up to the config's `drain`. A second exits at once."
)]
pub(crate) struct Run {
    /// A TOML or YAML file, which is read again when it changes
    file: PathBuf,
    /// How much of its own log goes to standard error
    #[arg(long, value_name = "LEVEL", default_value = "info", value_parser = levels())]
    log_level: LevelFilter,
}

impl Run {
    pub(super) async fn serve(self) -> Result<Exit> {
        log_to_stderr(self.log_level);
        let builder = Config::load(&self.file).and_then(|config| builder(&config));
        let served = builder.map_err(Failure::new)?.run().await;
        served.map(|()| Exit::Success).map_err(Failure::new)
    }
}

pub(super) fn builder(config: &Config) -> std::result::Result<ExecutorBuilder, ConfigError> {
    // For `scheduler.tls` under ZooKeeper.
    let _ = aws_lc_rs::default_provider().install_default();
    let backend = scheduler_client::from_config(config)?;
    Ok(Executor::builder(config)
        .backend(backend)
        .allow_process_isolation())
}

pub(super) fn log_to_stderr(level: LevelFilter) {
    tracing_subscriber::fmt()
        .with_max_level(level)
        .with_target(false)
        .with_ansi(false)
        .with_writer(|| EscapedStderr)
        .log_internal_errors(false)
        .finish()
        // A run's events name the run themselves, so its span would say it twice.
        .with(filter_fn(|metadata| metadata.is_event()))
        .init();
}

fn levels() -> impl TypedValueParser<Value = LevelFilter> {
    PossibleValuesParser::new(["off", "error", "warn", "info", "debug"])
        .try_map(|level| level.parse())
}

//! Audits a directory with SHA-256, as a sharded job: once, or on a schedule with an admin port.

mod audit;
mod billing;
mod checksum;
mod once;
mod serve;
mod trouble;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use executor_runtime::Config;

/// Like `eprintln!`, but a closed stderr is no reason to panic.
macro_rules! say {
    ($($text:tt)*) => {{
        use std::io::Write;
        let _ = writeln!(std::io::stderr(), $($text)*);
    }};
}
use say;

/// Audits a directory with SHA-256, as a sharded job on a managed pool.
///
/// Without --once it serves that job on a schedule, with an admin port, until Ctrl-C.
/// EXECUTOR_* variables override the configuration, as in EXECUTOR_ADMIN__LISTEN=127.0.0.1:9000.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// Audit once, print what sha256sum would for each regular file, and exit
    #[arg(long)]
    once: bool,
    /// The directory to audit [default: the current one, or the demo's own when `cargo run` serves it]
    #[arg(long)]
    dir: Option<PathBuf>,
    /// A TOML or YAML configuration file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    run(Arguments::parse()).await.unwrap_or_else(|error| {
        say!("error: {error}");
        ExitCode::FAILURE
    })
}

async fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let config = arguments
        .config
        .map_or_else(Config::from_env, Config::load)?;
    // A checkout holds gigabytes of build output, too much to read again and again unasked.
    let own_source = std::env::var_os("CARGO_MANIFEST_DIR").filter(|_| !arguments.once);
    let dir = arguments
        .dir
        .or(own_source.map(PathBuf::from))
        .unwrap_or_else(|| ".".into());
    if let Err(error) = dir.read_dir() {
        anyhow::bail!("cannot audit {}: {error}", dir.display());
    }
    if arguments.once {
        once::run(config, dir).await
    } else {
        serve::run(config, dir).await.map(|()| ExitCode::SUCCESS)
    }
}

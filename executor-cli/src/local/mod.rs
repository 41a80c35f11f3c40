//! The commands that need no running executor.

mod check;
mod cron;
mod run;

use clap_complete::Shell;

use crate::failure::{Exit, Result};
use crate::output::{self, Format};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Run an executor for the command and HTTP jobs in a config file
    Run(run::Run),
    /// Check a config file, without running anything
    Check(check::Check),
    /// Print the next times of a cron expression
    Cron(cron::Preview),
    /// Print a completion script, as for `source <(executor completions bash)`
    Completions {
        /// The shell
        shell: Shell,
    },
}

impl Command {
    pub(crate) async fn run(self, format: Format) -> Result<Exit> {
        match self {
            Self::Run(run) => run.serve().await,
            Self::Check(check) => check.report().await?.print(format),
            Self::Cron(preview) => preview.report()?.print(format),
            Self::Completions { shell } => {
                // The generator panics on a closed pipe.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut crate::command_line(), "executor", &mut script);
                output::print(&String::from_utf8_lossy(&script)).map(|_| Exit::Success)
            }
        }
    }
}

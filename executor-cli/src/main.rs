//! The `executor` command.
//!
//! [`remote`] commands speak to a running executor's admin port, and [`local`] ones need none.
//! Whatever either prints goes through [`output`], which makes other people's text harmless.

mod client;
mod connection;
mod failure;
mod local;
mod moment;
mod output;
mod remote;

use std::process::ExitCode;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::connection::Connection;
use crate::failure::{Exit, Result};
use crate::output::Format;

const EXAMPLES: &str = "\
Examples:
  executor status                             what is wrong now?
  executor tune db max_threads=64 --ttl 2h    resize a pool, for two hours
  executor trigger settle --wait              run a job, and exit as it does
  executor logs settle --follow               follow its latest run
  executor run jobs.toml                      run command and HTTP jobs, in place of cron";

/// Looks at and steers a running executor, or runs one for command and HTTP jobs.
#[derive(Parser)]
#[command(name = "executor", version, after_help = EXAMPLES)]
struct Arguments {
    /// Print JSON, one object on each line
    #[arg(long, global = true, display_order = 100)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Remote(remote::Command),
    #[command(flatten)]
    Local(local::Command),
}

/// A global option given after the command would silently replace those before it, and so drop a URL.
fn command_line() -> clap::Command {
    Arguments::command().mut_subcommands(|command| {
        match remote::Command::has_subcommand(command.get_name()) {
            true => Connection::augment_args(command),
            false => command,
        }
    })
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let exit = run().await.unwrap_or_else(|failure| {
        output::complain(&failure);
        failure.exit
    });
    ExitCode::from(exit as u8)
}

async fn run() -> Result<Exit> {
    let matches = command_line().get_matches();
    let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let format = match arguments.json {
        true => Format::Json,
        false => Format::Text,
    };
    match arguments.command {
        Command::Local(command) => command.run(format).await,
        Command::Remote(command) => {
            let (_, own) = matches.subcommand().expect("a command is required");
            let later = Connection::from_arg_matches(own).unwrap_or_else(|error| error.exit());
            let clients = arguments.connection.and(later).open()?;
            command.run(&clients, format).await
        }
    }
}

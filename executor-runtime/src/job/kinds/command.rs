//! A program as a job.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{self, ExitStatus};
use std::{env, fmt, io};

use tracing::Level;

use super::{Hooks, Kind, facts};
use crate::interrupt::{self, Source};
use crate::job::{Job, JobContext};
use crate::store::clip;

const PREFIX: &str = "EXECUTOR_";
/// How much of the last line on standard error a failure's message repeats.
const QUOTED_BYTES: usize = 500;

/// A program and its arguments, with no shell in between.
///
/// ```
/// use executor_runtime::Job;
/// use executor_runtime::job::kinds::Command;
///
/// let report = Command::new("python3").arg("report.py").cwd("/srv/reports");
/// let job = Job::command("report", report).cron("0 0 6 * * ?");
/// ```
#[derive(Clone)]
#[must_use]
pub struct Command {
    program: PathBuf,
    args: Vec<OsString>,
    cwd: Option<PathBuf>,
    env: Vec<(OsString, OsString)>,
}

/// Why a [`Command`] did not succeed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CommandError {
    /// It could not be started, or its run was interrupted.
    #[error("{0}")]
    Unfinished(String),
    /// It ended with a status other than 0.
    #[error("{}", describe(*status, last_error))]
    Exited {
        /// Its exit code, or the signal that ended it.
        status: ExitStatus,
        /// The last line that it wrote to standard error, if any.
        last_error: String,
    },
}

impl Command {
    /// A name without `/` is looked up in `PATH`. Any other is relative to the working directory.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            cwd: None,
            env: Vec::new(),
        }
    }

    /// Adds an argument.
    pub fn arg(mut self, arg: impl Into<OsString>) -> Self {
        self.args.push(arg.into());
        self
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item: Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// The working directory, by default the service's.
    pub fn cwd(mut self, directory: impl Into<PathBuf>) -> Self {
        self.cwd = Some(directory.into());
        self
    }

    /// Sets a variable, over whatever the command would inherit or be told.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Runs the program as part of `ctx`'s run, and blocks until it has ended.
    ///
    /// It is told about the run in `EXECUTOR_…` variables, and inherits all others but those that
    /// configure the executor. Each line that it writes goes to the run's log at once. An interrupt
    /// ends its whole process group.
    pub fn run(&self, ctx: &JobContext) -> Result<(), CommandError> {
        let mut last_error = String::new();
        let status = interrupt::run_streaming(self.prepare(ctx), |source, line| {
            if source == Source::Stderr && !line.trim().is_empty() {
                line.clone_into(&mut last_error);
            }
            let level = match source {
                Source::Stdout => Level::INFO,
                Source::Stderr => Level::WARN,
            };
            ctx.0.announce(level, line.to_owned());
        });
        match status.map_err(|error| CommandError::Unfinished(self.explain(&error)))? {
            status if status.success() => Ok(()),
            status => Err(CommandError::Exited {
                status,
                last_error: clip(last_error, QUOTED_BYTES),
            }),
        }
    }

    fn prepare(&self, ctx: &JobContext) -> process::Command {
        let mut command = process::Command::new(&self.program);
        command.args(&self.args);
        if let Some(directory) = &self.cwd {
            command.current_dir(directory);
        }
        for (name, _) in env::vars_os().filter(|(name, _)| may_be_secret(name)) {
            command.env_remove(name);
        }
        // Python otherwise keeps what it prints to a pipe until it has 8 KiB.
        command.env("PYTHONUNBUFFERED", "1");
        for (name, value) in facts::of(ctx) {
            match value {
                Some(value) => command.env(format!("{PREFIX}{name}"), value),
                None => command.env_remove(format!("{PREFIX}{name}")),
            };
        }
        command.envs(self.env.iter().map(|(name, value)| (name, value)));
        command
    }

    /// The system says "No such file or directory" of the program and its directory alike.
    fn explain(&self, error: &io::Error) -> String {
        let missing = self.cwd.as_deref().filter(|path| !Path::is_dir(path));
        match (missing, error.kind()) {
            _ if interrupt::check().is_err() => error.to_string(),
            (Some(path), _) => format!(
                "cannot run `{}`: there is no directory {}",
                self.program.display(),
                path.display()
            ),
            (_, io::ErrorKind::ArgumentListTooLong) => format!(
                "{error}; Linux allows an argument or a variable, such as {PREFIX}PARAMS, 128 KiB"
            ),
            _ => error.to_string(),
        }
    }
}

/// Whether a variable is the command line's token, or sets a key in one of the configuration's sections,
/// where all its secrets are.
fn may_be_secret(variable: &OsStr) -> bool {
    let key = variable.to_str().and_then(|name| name.strip_prefix(PREFIX));
    key.is_some_and(|key| key == "TOKEN" || key.contains("__"))
}

fn describe(status: ExitStatus, last_error: &str) -> String {
    let ending = match (status.code(), status.signal()) {
        (Some(code), _) => format!("the command exited with code {code}"),
        (_, signal) => format!("the command was ended by signal {}", signal.unwrap_or(0)),
    };
    match last_error {
        "" => ending,
        line => format!("{ending}: {line}"),
    }
}

// Arguments and variables may be secret.
impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Command")
            .field("program", &self.program)
            .finish_non_exhaustive()
    }
}

impl Job {
    /// A job whose handler [runs](Command::run) `command`.
    #[track_caller]
    pub fn command(name: impl Into<String>, command: Command) -> Self {
        let mut job = Self::new(name, move |ctx: JobContext| {
            let extra = ctx.ask_backend(Hooks::arguments);
            command.clone().args(extra).run(&ctx)
        });
        job.settings.kind = Kind::Command;
        job
    }
}

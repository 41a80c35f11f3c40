//! Commands that end, with everything they started, when their task is interrupted.

use std::borrow::BorrowMut;
use std::io;
use std::process::{Command, ExitStatus, Output, Stdio};
use std::time::Duration;

use super::group::{Group, Sink};
use super::lines::Lines;
use super::{check, patience};

/// The most that [`run`] keeps of standard output and standard error together.
const MAX_OUTPUT: usize = 64 << 20;

/// How long what a command leaves in the background has to finish, or to leave the group.
const LINGER: Duration = Duration::from_secs(1);

/// Which of a command's outputs a line came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

/// Like [`Command::output`], but an interrupt ends the command and all that it started.
///
/// The command, given by value or as `&mut`, leads a new process group. On an interrupt the group is
/// sent TERM, and KILL when half of the pool's `grace` has passed. What a command leaves running in
/// the background when it exits is ended in the same way a second later; start a daemon with `setsid`.
///
/// Redirections already set on the command stand. Otherwise its input is empty and its outputs are
/// captured.
///
/// # Errors
///
/// The command could not start, the task was interrupted, or the command was ended for writing more
/// than 64 MiB. An unsuccessful exit status is not an error: look at [`Output::status`].
///
/// # Examples
///
/// ```
/// use std::process::Command;
/// use executor_runtime::interrupt;
///
/// let output = interrupt::run(Command::new("echo").arg("hello"))?;
/// assert!(output.status.success());
/// assert_eq!(output.stdout, b"hello\n");
/// # Ok::<(), std::io::Error>(())
/// ```
pub fn run(mut command: impl BorrowMut<Command>) -> io::Result<Output> {
    let mut outputs = [Vec::new(), Vec::new()];
    let mut written = 0;
    let status = supervise(command.borrow_mut(), &mut |source, bytes| {
        written += bytes.len();
        if written > MAX_OUTPUT {
            return Err(io::Error::other(format!(
                "the command wrote more than {} MiB: redirect its output to a file, or use \
                 interrupt::run_streaming",
                MAX_OUTPUT >> 20
            )));
        }
        outputs[source as usize].extend_from_slice(bytes);
        Ok(())
    })?;
    let [stdout, stderr] = outputs;
    Ok(Output {
        status,
        stdout,
        stderr,
    })
}

/// Like [`run`], but hands each line to `on_line` as it is written and keeps nothing.
///
/// Lines come without their endings, also while the command is being ended. Bytes that are not UTF-8
/// become U+FFFD, and a line of 64 KiB or more comes in pieces. `on_line` runs on this thread: while
/// it blocks, an interrupt is not acted on.
///
/// # Errors
///
/// The command could not start, or the task was interrupted.
pub fn run_streaming(
    mut command: impl BorrowMut<Command>,
    mut on_line: impl FnMut(Source, &str),
) -> io::Result<ExitStatus> {
    let mut outputs = [Lines::default(), Lines::default()];
    let status = supervise(command.borrow_mut(), &mut |source, bytes| {
        outputs[source as usize].feed(bytes, |line| on_line(source, line));
        Ok(())
    });
    for (lines, source) in outputs.into_iter().zip([Source::Stdout, Source::Stderr]) {
        lines.finish(|line| on_line(source, line));
    }
    status
}

fn supervise(command: &mut Command, sink: Sink<'_, Source>) -> io::Result<ExitStatus> {
    default_redirections(command);
    let mut group = Group::spawn(command, Source::Stdout, Source::Stderr)?;
    let waited = group
        .wait(Group::has_exited, Duration::MAX, sink)
        .and_then(|_| group.wait(Group::is_empty, LINGER, sink));
    if let Ok(false) = waited {
        let program = command.get_program().display();
        tracing::warn!(%program, "ending the processes that a command left in the background");
    }
    let status = group.end(patience(), sink);
    waited?;
    check()?;
    status
}

/// Applies [`Command::output`]'s defaults. Overriding the caller's `.stdout(file)` would lose its data,
/// and a command tells what has been set only through `Debug`, where arguments cannot forge a line.
fn default_redirections(command: &mut Command) {
    let settings = format!("{command:#?}");
    let is_set = |name| settings.contains(&format!("\n    {name}: Some("));
    if !is_set("stdin") {
        command.stdin(Stdio::null());
    }
    if !is_set("stdout") {
        command.stdout(Stdio::piped());
    }
    if !is_set("stderr") {
        command.stderr(Stdio::piped());
    }
}

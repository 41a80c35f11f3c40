//! The worker's side: start the child, copy what it says into the run, and see it gone.

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;
use std::{env, io, mem};

use tracing::Level;

use super::wire::{self, Assignment, Ended, Order, Report};
use crate::interrupt::os::{Group, Lines, patience};
use crate::interrupt::{self, Reason};
use crate::job::live::LiveRun;
use crate::store::{RunStatus, clip};

/// How often the worker looks whether a drain has begun, and whether a child that has given its result
/// is stuck on its way out.
const LOOK_EVERY: Duration = Duration::from_millis(250);

const KILLED: &str = "its process ignored the interrupt and was killed";

#[derive(Clone, Copy)]
enum Pipe {
    Stdout,
    Stderr,
    Reports,
}

/// Runs `run`'s handler in a child, and gives the message of its success or failure.
pub(in crate::job) fn invoke(run: &LiveRun) -> Result<String, String> {
    supervise(run).unwrap_or_else(|error| Err(format!("cannot run the job's process: {error}")))
}

fn supervise(run: &LiveRun) -> io::Result<Result<String, String>> {
    let (socket, childs_end) = UnixStream::pair()?;
    let mut session = Session::new(run, socket.try_clone()?);
    let mut child = Group::spawn(&mut command(childs_end)?, Pipe::Stdout, Pipe::Stderr)?;
    child.read_from(Pipe::Reports, socket.into());

    let served = session.serve(&mut child);
    let interrupt = interrupt::check().err();
    let killed = match interrupt {
        Some(interrupt) => !session.interrupt(&mut child, interrupt.reason())?,
        None => served.map(|()| false)?,
    };
    // What the handler itself left in the group gets a TERM, unless the time for that has been spent.
    let patience = interrupt.map_or_else(patience, |_| Duration::ZERO);
    let exit = child.end(patience, &mut |pipe, bytes| session.hear(pipe, bytes))?;
    session.flush();
    if interrupt.is_none() {
        return Ok(session.result(exit));
    }
    let step = session.stopping_step(killed, exit);
    run.note(|ending| ending.in_process = Some(step));
    Ok(Ok(String::new()))
}

/// This program with its original arguments.
///
/// It has no `pre_exec`, with which std would `fork`, and so copy the page tables of the whole service.
fn command(socket: UnixStream) -> io::Result<Command> {
    // The link leads to the running program even after a deploy has replaced or deleted its file.
    let mut command = Command::new(match cfg!(target_os = "linux") {
        true => "/proc/self/exe".into(),
        false => env::current_exe()?,
    });
    let mut arguments = env::args_os();
    command
        .arg0(arguments.next().unwrap_or_default())
        .args(arguments)
        .env(wire::MARKER, wire::identity(&socket)?)
        .stdin(OwnedFd::from(socket))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    Ok(command)
}

struct Session<'a> {
    run: &'a LiveRun,
    socket: UnixStream,
    /// By [`Pipe`].
    lines: [Lines; 3],
    assigned: bool,
    ended: Option<Ended>,
    /// A crash, or a `main` that fails, usually says why last.
    last_complaint: String,
}

impl<'a> Session<'a> {
    fn new(run: &'a LiveRun, socket: UnixStream) -> Self {
        Self {
            run,
            socket,
            lines: [
                Lines::default(),
                Lines::default(),
                Lines::up_to(wire::MAX_REPORT),
            ],
            assigned: false,
            ended: None,
            last_complaint: String::new(),
        }
    }

    /// Listens until the child has exited or has had its time to. Fails on an interrupt.
    fn serve(&mut self, child: &mut Group<Pipe>) -> io::Result<()> {
        let mut told_of_drain = false;
        loop {
            let last_look = self.ended.is_some();
            let hear = &mut |pipe, bytes: &[u8]| self.hear(pipe, bytes);
            if child.wait(Group::has_exited, LOOK_EVERY, hear)? || last_look {
                return Ok(());
            }
            if self.assigned && !told_of_drain && self.run.core.draining.initialized() {
                told_of_drain = true;
                self.order(Order::Drain);
            }
        }
    }

    /// Passes the interrupt on, and says whether the child then exited by itself.
    fn interrupt(&mut self, child: &mut Group<Pipe>, reason: Reason) -> io::Result<bool> {
        if !self.assigned {
            return Ok(false);
        }
        self.order(Order::Interrupt(reason));
        let hear = &mut |pipe, bytes: &[u8]| self.hear(pipe, bytes);
        child.wait_regardless(Group::has_exited, patience(), hear)
    }

    /// Orders are too few and too short to block. One fails only if the child has died, which is seen anyway.
    fn order(&self, order: Order) {
        let _ = wire::send(&self.socket, &order);
    }

    fn assign(&mut self) {
        let run = self.run;
        let assignment = Assignment {
            job: run.job.name.to_string(),
            pool: run.job.settings.pool.clone(),
            handler: run.job.settings.handler.clone(),
            run: run.id,
            shard: (run.shard.index, run.shard.total),
            shard_param: run.shard.param.clone(),
            params: run.params.to_string(),
            fire_id: run.fire_id,
            key: run.key.as_deref().map(str::to_owned),
            tag: run.tag.as_deref().map(str::to_owned),
            fire_time: run.fire_time,
            attempt: run.attempt,
            fencing_token: run.fencing_token,
        };
        // Long parameters block until the child reads them, so the write must be interruptible.
        let sent =
            interrupt::guard(&self.socket).and_then(|_guard| wire::send(&self.socket, &assignment));
        match sent {
            Ok(()) => self.assigned = true,
            // The child takes the end of the socket as the word to exit.
            Err(_) => drop(self.socket.shutdown(std::net::Shutdown::Write)),
        }
    }

    fn hear(&mut self, pipe: Pipe, bytes: &[u8]) -> io::Result<()> {
        let mut lines = mem::take(&mut self.lines[pipe as usize]);
        let mut heard = Ok(());
        lines.feed(bytes, |line| match pipe {
            Pipe::Reports => match serde_json::from_str(line) {
                Ok(report) => self.apply(report),
                Err(error) => {
                    heard = Err(io::Error::other(format!("its report is garbled: {error}")))
                }
            },
            _ => self.print(pipe, line),
        });
        self.lines[pipe as usize] = lines;
        heard
    }

    fn flush(&mut self) {
        for pipe in [Pipe::Stdout, Pipe::Stderr] {
            mem::take(&mut self.lines[pipe as usize]).finish(|line| self.print(pipe, line));
        }
    }

    fn print(&mut self, pipe: Pipe, line: &str) {
        if matches!(pipe, Pipe::Stderr) && !line.trim().is_empty() {
            self.last_complaint = clip(line.to_owned(), 500);
        }
        self.run.announce(Level::INFO, line.to_owned());
    }

    fn apply(&mut self, report: Report) {
        match report {
            Report::Ready => self.assign(),
            Report::Log { level, text } => self
                .run
                .announce(level.parse().unwrap_or(Level::INFO), text),
            Report::Progress { done, total } => {
                self.run.set_progress(done, total);
                interrupt::progress(done, total);
            }
            Report::Ended(ended) => self.ended = Some(ended),
        }
    }

    fn result(&mut self, exit: ExitStatus) -> Result<String, String> {
        let Some(mut ended) = self.ended.take() else {
            let when = if self.assigned {
                "before its handler returned"
            } else {
                "before `main` reached the executor"
            };
            let mut message = format!("the job's process ended {when}, with {exit}");
            if !self.last_complaint.is_empty() {
                message += &format!("; its last line on stderr was: {}", self.last_complaint);
            }
            return Err(message);
        };
        self.run.note(|ending| ending.is_final = ended.is_final);
        if ended.abandoned {
            ended.message += " (it ended with the job's process)";
        }
        match ended.status {
            RunStatus::Succeeded => Ok(ended.message),
            _ => Err(ended.message),
        }
    }

    /// Which step stopped an interrupted run.
    fn stopping_step(&self, killed: bool, exit: ExitStatus) -> String {
        match &self.ended {
            Some(Ended {
                abandoned: true, ..
            }) => KILLED.to_owned(),
            // The child's message begins with the reason, which the worker words for itself.
            Some(Ended {
                status: RunStatus::TimedOut | RunStatus::Cancelled,
                message,
                ..
            }) if let Some((_, step)) = message.split_once("; ") => step.to_owned(),
            None if !self.assigned => {
                "its process was killed before `main` reached the executor".to_owned()
            }
            None if killed => KILLED.to_owned(),
            _ => format!("its process ended with {exit}"),
        }
    }
}

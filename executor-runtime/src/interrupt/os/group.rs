//! A child process that leads a process group, whose output is read while it is waited for.
//!
//! The system gives no other process the group's number while the leader is unreaped or any member
//! lives. The group is signalled only until it has been seen empty.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use rustix::process::{self, Pid, Signal, WaitOptions};

use super::poll::{Alarm, poll};
use super::{Signal as TaskSignal, check, live_groups};

/// No portable descriptor tells of an exit, so it is looked for at pauses that grow between these.
/// An exit usually closes the pipes, which is seen at once.
const SHORTEST_PAUSE: Duration = Duration::from_micros(200);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// How long killed processes get to disappear. One that nobody reaps never does.
const AFTER_KILL: Duration = Duration::from_millis(100);

/// The [`patience`] of a task that has not been interrupted.
const UNHURRIED_PATIENCE: Duration = Duration::from_secs(2);

const CHUNK: usize = 64 * 1024;

/// How long a process gets to stop by itself: half of an interrupted task's grace, which leaves the
/// task the other half to kill it and return.
pub(crate) fn patience() -> Duration {
    let grace = TaskSignal::with_current(|signal| signal.grace()).flatten();
    grace.map_or(UNHURRIED_PATIENCE, |grace| grace / 2)
}

/// Takes bytes from the pipe with the given tag. An error stops the wait.
pub(crate) type Sink<'a, Tag> = &'a mut dyn FnMut(Tag, &[u8]) -> io::Result<()>;

/// Dropping it kills whatever is left of the group and reaps the leader.
pub(crate) struct Group<Tag> {
    leader: Child,
    id: Pid,
    status: Option<ExitStatus>,
    seen_empty: bool,
    pipes: Vec<(Tag, File)>,
    buffer: Vec<u8>,
}

impl<Tag: Copy> Group<Tag> {
    /// Starts `command`, and reads whichever of its outputs are piped under these tags.
    pub(crate) fn spawn(command: &mut Command, stdout: Tag, stderr: Tag) -> io::Result<Self> {
        check()?;
        let mut leader = command.process_group(0).spawn().map_err(|error| {
            let program = command.get_program().display();
            io::Error::new(error.kind(), format!("cannot run `{program}`: {error}"))
        })?;
        drop(leader.stdin.take());
        let outputs = [
            leader.stdout.take().map(|pipe| (stdout, pipe.into())),
            leader.stderr.take().map(|pipe| (stderr, pipe.into())),
        ];
        let mut group = Self {
            id: Pid::from_child(&leader),
            leader,
            status: None,
            seen_empty: false,
            pipes: Vec::new(),
            buffer: vec![0; CHUNK],
        };
        live_groups::add(group.id);
        for (tag, pipe) in outputs.into_iter().flatten() {
            group.read_from(tag, pipe);
        }
        Ok(group)
    }

    pub(crate) fn read_from(&mut self, tag: Tag, pipe: OwnedFd) {
        self.pipes.push((tag, pipe.into()));
    }

    pub(crate) fn has_exited(&mut self) -> io::Result<bool> {
        if self.status.is_none() {
            self.status = self.leader.try_wait()?;
        }
        Ok(self.status.is_some())
    }

    pub(crate) fn is_empty(&mut self) -> io::Result<bool> {
        if !self.seen_empty && self.has_exited()? {
            // As a container's first process we inherit the orphans, and nobody else reaps them.
            while let Ok(Some(_)) = process::waitpgid(self.id, WaitOptions::NOHANG) {}
            self.seen_empty = process::test_kill_process_group(self.id).is_err();
        }
        Ok(self.seen_empty)
    }

    /// Reads output until `reached`, and says whether that was within `limit`. Fails on an interrupt.
    pub(crate) fn wait(
        &mut self,
        reached: fn(&mut Self) -> io::Result<bool>,
        limit: Duration,
        sink: Sink<'_, Tag>,
    ) -> io::Result<bool> {
        self.pump(reached, limit, Some(&Alarm::new()?), sink)
    }

    /// Like [`wait`](Self::wait), for use after an interrupt.
    pub(crate) fn wait_regardless(
        &mut self,
        reached: fn(&mut Self) -> io::Result<bool>,
        limit: Duration,
        sink: Sink<'_, Tag>,
    ) -> io::Result<bool> {
        self.pump(reached, limit, None, sink)
    }

    /// Sends TERM, then KILL after `patience`, to whatever is left. Returns the leader's status once
    /// the output so far has been read: a process that left the group cannot hold this up.
    pub(crate) fn end(mut self, patience: Duration, sink: Sink<'_, Tag>) -> io::Result<ExitStatus> {
        if !self.is_empty()? && !patience.is_zero() {
            live_groups::mark_ending(self.id);
            self.signal(Signal::TERM);
            // A stopped process acts on TERM only once it is continued.
            self.signal(Signal::CONT);
            self.wait_regardless(Self::is_empty, patience, sink)?;
        }
        let status = self.kill()?;
        self.wait_regardless(Self::is_empty, AFTER_KILL, sink)?;
        for (tag, pipe) in &self.pipes {
            self.buffer.clear();
            let waiting = rustix::io::ioctl_fionread(pipe)?;
            pipe.take(waiting).read_to_end(&mut self.buffer)?;
            sink(*tag, &self.buffer)?;
        }
        Ok(status)
    }

    fn pump(
        &mut self,
        reached: fn(&mut Self) -> io::Result<bool>,
        limit: Duration,
        alarm: Option<&Alarm>,
        sink: Sink<'_, Tag>,
    ) -> io::Result<bool> {
        let start = Instant::now();
        let mut pause = SHORTEST_PAUSE;
        while !reached(self)? {
            let Some(left) = limit.checked_sub(start.elapsed()) else {
                return Ok(false);
            };
            let stirred = self.read_some(pause.min(left), alarm, sink)?;
            if alarm.is_some() {
                check()?;
            }
            pause = if stirred {
                SHORTEST_PAUSE
            } else {
                LONGEST_PAUSE.min(pause * 2)
            };
        }
        Ok(true)
    }

    /// Reads once from each pipe that is ready within `limit`, and says whether any was.
    fn read_some(
        &mut self,
        limit: Duration,
        alarm: Option<&Alarm>,
        sink: Sink<'_, Tag>,
    ) -> io::Result<bool> {
        let pipes = self.pipes.iter();
        let mut watched: Vec<_> = pipes
            .map(|(_, pipe)| PollFd::new(pipe, PollFlags::IN))
            .chain(alarm.map(|alarm| PollFd::new(alarm, PollFlags::IN)))
            .collect();
        poll(&mut watched, Some(limit))?;
        let ready: Vec<usize> = (0..self.pipes.len())
            .filter(|&index| !watched[index].revents().is_empty())
            .collect();
        for &index in ready.iter().rev() {
            let (tag, pipe) = &mut self.pipes[index];
            match pipe.read(&mut self.buffer) {
                Ok(length @ 1..) => sink(*tag, &self.buffer[..length])?,
                // A socket reports a reset when its peer dies with input unread.
                Err(error) if error.kind() != io::ErrorKind::ConnectionReset => return Err(error),
                _ => drop(self.pipes.remove(index)),
            }
        }
        Ok(!ready.is_empty())
    }
}

impl<Tag> Group<Tag> {
    fn signal(&self, signal: Signal) {
        if !self.seen_empty {
            // Fails if the group has just emptied, or has made itself another user's.
            let _ = process::kill_process_group(self.id, signal);
        }
    }

    /// Blocks while the leader lives. One that cannot be killed thus shows as a task that still runs.
    fn kill(&mut self) -> io::Result<ExitStatus> {
        self.signal(Signal::KILL);
        // It may have left its own group.
        let _ = self.leader.kill();
        self.leader.wait()
    }
}

impl<Tag> Drop for Group<Tag> {
    fn drop(&mut self) {
        let _ = self.kill();
        live_groups::remove(self.id);
    }
}

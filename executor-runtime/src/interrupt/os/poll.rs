//! Waiting for descriptors and for an interrupt at once.

use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{PollFd, Timespec};
use rustix::io::Errno;

use super::{Listening, on_interrupt_inline};

/// A descriptor that becomes readable, and stays so, when the current task is interrupted.
pub(super) struct Alarm {
    /// The hook shares both ends, so that it never writes to a closed pipe.
    pipe: Arc<(PipeReader, PipeWriter)>,
    _hook: Listening,
}

impl Alarm {
    pub(super) fn new() -> io::Result<Self> {
        let pipe = Arc::new(io::pipe()?);
        let shared = Arc::clone(&pipe);
        // One byte into an empty pipe neither blocks nor fails.
        let hook = on_interrupt_inline(move |_| drop((&shared.1).write_all(&[1])));
        Ok(Self { pipe, _hook: hook })
    }
}

impl AsFd for Alarm {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.pipe.0.as_fd()
    }
}

/// Waits until one of `descriptors` is ready, `limit` passes or a signal arrives.
pub(super) fn poll(descriptors: &mut [PollFd<'_>], limit: Option<Duration>) -> io::Result<()> {
    let limit = limit.and_then(|limit| Timespec::try_from(limit).ok());
    match rustix::event::poll(descriptors, limit.as_ref()) {
        Ok(_) | Err(Errno::INTR) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

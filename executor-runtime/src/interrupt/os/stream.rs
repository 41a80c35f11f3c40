//! A TCP stream that fails once its task is interrupted.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::ops::Deref;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use socket2::{Domain, Socket, Type};

use super::poll::{Alarm, poll};
use super::socket::sever;
use super::{Address, check, on_interrupt_inline};

/// Like [`TcpStream::connect`], but the name lookup, the connect and every read and write fail once
/// the current task is interrupted.
///
/// # Errors
///
/// The last address's error if none accepts, or else one that wraps
/// [`Interrupted`](crate::interrupt::Interrupted).
///
/// # Examples
///
/// ```
/// use std::io::{self, Read};
/// use std::net::TcpListener;
/// use std::time::Duration;
/// use executor_runtime::{Pool, interrupt};
///
/// let never_answers = TcpListener::bind("127.0.0.1:0")?;
/// let address = never_answers.local_addr()?;
///
/// let pool = Pool::builder("io").build()?;
/// let task = pool.task().timeout(Duration::from_millis(50)).submit(move || {
///     io::read_to_string(interrupt::connect(address)?)
/// })?;
/// assert!(task.join().unwrap_err().is_timeout());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn connect(address: impl Address) -> io::Result<Stream> {
    let mut failure = None;
    for address in address.resolve()? {
        check()?;
        match connect_to(address) {
            Ok(stream) => return Ok(stream.into()),
            Err(error) => failure = Some(error),
        }
    }
    let nowhere = || io::Error::new(io::ErrorKind::InvalidInput, "no address to connect to");
    Err(failure.unwrap_or_else(nowhere))
}

fn connect_to(address: SocketAddr) -> io::Result<TcpStream> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_nonblocking(true)?;
    match socket.connect(&address.into()) {
        Err(error) if Errno::from_io_error(&error) == Some(Errno::INPROGRESS) => {
            await_handshake(&socket)?;
        }
        other => other?,
    }
    socket.set_nonblocking(false)?;
    Ok(socket.into())
}

fn await_handshake(socket: &Socket) -> io::Result<()> {
    let alarm = Alarm::new()?;
    let mut watched = [
        PollFd::new(socket, PollFlags::OUT),
        PollFd::new(&alarm, PollFlags::IN),
    ];
    while watched[0].revents().is_empty() {
        poll(&mut watched, None)?;
        check()?;
    }
    socket.take_error()?.map_or(Ok(()), Err)
}

/// A TCP stream whose reads and writes fail once the task that makes them is interrupted.
///
/// The failure is never a short read, an end of file or [`io::ErrorKind::Interrupted`]. An interrupt
/// that finds a call under way also breaks the connection.
///
/// The stream belongs to no task between calls, so it can be kept in a connection pool, and a TLS
/// stream can be built on it. It dereferences to [`TcpStream`] for addresses and options.
#[derive(Debug)]
pub struct Stream(Arc<TcpStream>);

impl Stream {
    /// Another interruptible handle to the same connection.
    ///
    /// # Errors
    ///
    /// Never; the signature is that of [`TcpStream::try_clone`].
    pub fn try_clone(&self) -> io::Result<Self> {
        Ok(Self(Arc::clone(&self.0)))
    }

    /// [`TcpStream::peek`], made interruptible.
    ///
    /// # Errors
    ///
    /// Those of a read.
    pub fn peek(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.interruptibly(|stream| stream.peek(buffer))
    }

    fn interruptibly<T>(&self, call: impl FnOnce(&TcpStream) -> io::Result<T>) -> io::Result<T> {
        check()?;
        let stream = Arc::clone(&self.0);
        let hook = on_interrupt_inline(move |_| sever(stream.as_fd()));
        let result = call(&self.0);
        drop(hook);
        // The flag is set before hooks run. If it is clear now, the hook never ran and never will.
        check()?;
        result
    }
}

impl From<TcpStream> for Stream {
    fn from(stream: TcpStream) -> Self {
        Self(Arc::new(stream))
    }
}

impl Deref for Stream {
    type Target = TcpStream;

    fn deref(&self) -> &TcpStream {
        &self.0
    }
}

impl AsFd for Stream {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

macro_rules! read_and_write {
    ($($stream:ty),*) => {$(
        impl Read for $stream {
            fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
                self.interruptibly(|mut stream| stream.read(buffer))
            }

            fn read_vectored(&mut self, buffers: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
                self.interruptibly(|mut stream| stream.read_vectored(buffers))
            }
        }

        impl Write for $stream {
            fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
                self.interruptibly(|mut stream| stream.write(bytes))
            }

            fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
                self.interruptibly(|mut stream| stream.write_vectored(slices))
            }

            fn flush(&mut self) -> io::Result<()> {
                Ok(())
            }
        }
    )*};
}

read_and_write!(Stream, &Stream);

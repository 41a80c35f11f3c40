//! Releasing a thread that is blocked on a socket somebody else opened.

use std::io;
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use parking_lot::Mutex;
use socket2::SockRef;

use super::{Interrupted, Listening, check, on_interrupt_inline};

/// Breaks `socket`'s connection if the current task is interrupted before the guard is released.
///
/// Pass the socket that lies under a TLS stream or a driver's connection, and go on using that stream
/// as before. Guard it for one use, and [`release`](SocketGuard::release) it before it goes back to a
/// connection pool.
///
/// On Linux, reads and writes on a broken TCP connection fail. On other systems, and on a Unix socket,
/// a read sees an end of file instead, so only `release` tells whether what was read is complete.
///
/// # Errors
///
/// Fails, leaving the socket as it was, if the task is already interrupted, if `socket` is not a
/// socket, or if the process has no descriptor to spare.
///
/// # Examples
///
/// ```
/// use std::io::{self, Read};
/// use std::net::TcpStream;
/// use executor_runtime::interrupt;
///
/// fn read_reply(mut connection: TcpStream, idle: &mut Vec<TcpStream>) -> io::Result<[u8; 4]> {
///     let guard = interrupt::guard(&connection)?;
///     let mut reply = [0; 4];
///     connection.read_exact(&mut reply)?;
///     guard.release()?;
///     idle.push(connection);
///     Ok(reply)
/// }
/// ```
pub fn guard(socket: &impl AsFd) -> io::Result<SocketGuard> {
    check()?;
    SockRef::from(socket).r#type()?;
    // A descriptor of our own: the caller's may be closed, and its number given to another socket.
    let own = socket.as_fd().try_clone_to_owned()?;
    let state = Arc::new(Mutex::new(Guarded::Open(own)));
    let shared = Arc::clone(&state);
    let hook = on_interrupt_inline(move |reason| {
        let mut state = shared.lock();
        if let Guarded::Open(socket) = &*state {
            sever(socket.as_fd());
            *state = Guarded::Severed(reason.into());
        }
    });
    Ok(SocketGuard { state, _hook: hook })
}

/// Keeps a socket interruptible until it is released or dropped. See [`guard`].
///
/// It holds the connection open, so a socket closed while guarded stays connected until then.
#[derive(Debug)]
#[must_use = "the socket is guarded only until this is dropped"]
pub struct SocketGuard {
    state: Arc<Mutex<Guarded>>,
    _hook: Listening,
}

/// The socket is severed under this lock, so never after the guard has seen it open and let it go.
#[derive(Debug)]
enum Guarded {
    Open(OwnedFd),
    Severed(Interrupted),
    Released,
}

impl SocketGuard {
    /// Stops guarding. After `Ok`, no interrupt has touched the socket and none will.
    ///
    /// # Errors
    ///
    /// The connection was broken. Discard it, and whatever was read from it.
    pub fn release(self) -> Result<(), Interrupted> {
        match self.let_go() {
            Guarded::Severed(interrupted) => Err(interrupted),
            Guarded::Open(_) | Guarded::Released => Ok(()),
        }
    }

    fn let_go(&self) -> Guarded {
        std::mem::replace(&mut self.state.lock(), Guarded::Released)
    }
}

impl Drop for SocketGuard {
    fn drop(&mut self) {
        self.let_go();
    }
}

/// Wakes everything that is blocked on `socket`, and makes it useless. Does not block.
pub(super) fn sever(socket: BorrowedFd<'_>) {
    let socket = SockRef::from(&socket);
    // Dissolving a TCP connection, as connect(2) describes, resets it. Neither side can then take a
    // cut-off message for a whole one, as both could after a shutdown.
    #[cfg(target_os = "linux")]
    if socket
        .r#type()
        .is_ok_and(|kind| kind == socket2::Type::STREAM)
        && rustix::net::connect_unspec(&*socket).is_ok()
    {
        return;
    }
    // Fails only if the connection is gone already.
    let _ = socket.shutdown(Shutdown::Both);
}

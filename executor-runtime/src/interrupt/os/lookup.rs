//! Name lookups that an interrupted task can walk away from.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6, ToSocketAddrs};
use std::sync::{Arc, LazyLock, mpsc};
use std::{io, thread};

use super::{Interrupted, check, on_interrupt_inline};

/// The resolver cannot be stopped, so each lookup that was left behind keeps a thread until the
/// resolver gives up. Past this many, tasks do their own lookups and wait for them.
const MAX_LOOKUP_THREADS: usize = 256;

/// Where to [`connect`](super::connect): each type for which the standard library implements
/// [`ToSocketAddrs`], such as `"db.internal:5432"`, `("db.internal", 5432)` or a [`SocketAddr`].
///
/// It is a trait of its own because a name must be copied to the thread that looks it up.
pub trait Address {
    /// The addresses to try, in order.
    ///
    /// # Errors
    ///
    /// The name is malformed or unknown, or the task was interrupted while it was looked up.
    fn resolve(&self) -> io::Result<Vec<SocketAddr>>;
}

fn list(addresses: impl ToSocketAddrs) -> io::Result<Vec<SocketAddr>> {
    Ok(addresses.to_socket_addrs()?.collect())
}

macro_rules! numeric {
    ($($address:ty),*) => {$(
        impl Address for $address {
            fn resolve(&self) -> io::Result<Vec<SocketAddr>> {
                list(self)
            }
        }
    )*};
}

numeric!(SocketAddr, SocketAddrV4, SocketAddrV6);
numeric!((IpAddr, u16), (Ipv4Addr, u16), (Ipv6Addr, u16));

impl Address for [SocketAddr] {
    fn resolve(&self) -> io::Result<Vec<SocketAddr>> {
        Ok(self.to_vec())
    }
}

impl Address for str {
    fn resolve(&self) -> io::Result<Vec<SocketAddr>> {
        if let Ok(numeric) = self.parse() {
            return Ok(vec![numeric]);
        }
        let name = self.to_owned();
        off_thread(move || list(name))?
    }
}

impl Address for (&str, u16) {
    fn resolve(&self) -> io::Result<Vec<SocketAddr>> {
        let (host, port) = *self;
        if let Ok(numeric) = host.parse() {
            return Ok(vec![SocketAddr::new(numeric, port)]);
        }
        let name = (host.to_owned(), port);
        off_thread(move || list(name))?
    }
}

impl Address for String {
    fn resolve(&self) -> io::Result<Vec<SocketAddr>> {
        self.as_str().resolve()
    }
}

impl Address for (String, u16) {
    fn resolve(&self) -> io::Result<Vec<SocketAddr>> {
        (self.0.as_str(), self.1).resolve()
    }
}

impl<T: Address + ?Sized> Address for &T {
    fn resolve(&self) -> io::Result<Vec<SocketAddr>> {
        T::resolve(self)
    }
}

/// Runs `lookup` on a thread of its own, and waits for its answer or an interrupt.
pub(crate) fn off_thread<T: Send + 'static>(
    lookup: impl FnOnce() -> T + Send + 'static,
) -> io::Result<T> {
    // Each lookup thread holds a clone.
    static THREADS: LazyLock<Arc<()>> = LazyLock::new(Arc::default);

    check()?;
    let seat = Arc::clone(&THREADS);
    if Arc::strong_count(&seat) > MAX_LOOKUP_THREADS {
        drop(seat);
        return Ok(lookup());
    }
    let (answer, answered) = mpsc::channel();
    let give_up = answer.clone();
    let _hook =
        on_interrupt_inline(move |reason| drop(give_up.send(Err(Interrupted::from(reason)))));
    let thread = thread::Builder::new().name("name-lookup".to_owned());
    thread.spawn(move || {
        let _seat = seat;
        let _ = answer.send(Ok(lookup()));
    })?;
    Ok(answered.recv().map_err(io::Error::other)??)
}

//! The accept loop. `axum::serve` has no time limit on a request's head and no bound on connections.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use rustls::ServerConfig;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, Id, JoinSet};
use tokio_rustls::TlsAcceptor;

const MAX_HEAD_BYTES: usize = 64 * 1024;
/// hyper counts this from the end of the last reply too, so it also closes idle connections.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

/// An HTTP port that slow or idle clients cannot take over: bound, and not yet served.
#[derive(Debug)]
pub struct Port {
    listener: std::net::TcpListener,
    address: SocketAddr,
    max_connections: usize,
    tls: Option<Arc<ServerConfig>>,
}

struct Connection {
    task: AbortHandle,
    /// When it was accepted, or last made a request.
    last_used: Arc<Mutex<Instant>>,
}

impl Port {
    /// Binds `address`. Past `max_connections`, a newcomer takes the place of the least used.
    pub fn bind(address: SocketAddr, max_connections: usize) -> io::Result<Self> {
        let listener = std::net::TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        Ok(Self {
            address: listener.local_addr()?,
            listener,
            max_connections,
            tls: None,
        })
    }

    /// Speaks HTTPS only.
    #[must_use]
    pub fn tls(mut self, config: ServerConfig) -> Self {
        self.tls = Some(Arc::new(config));
        self
    }

    /// Where it is bound.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Gives each request and its sender to `answer`, on the current runtime, until the future is
    /// dropped, which closes the port and its connections. The time for a body is `answer`'s to limit.
    pub fn serve<A, R>(self, answer: A) -> io::Result<impl Future<Output = Infallible> + Send>
    where
        A: Fn(Request, SocketAddr) -> R + Clone + Send + Sync + 'static,
        R: Future<Output = Response> + Send + 'static,
    {
        let listener = TcpListener::from_std(self.listener)?;
        let (address, tls) = (self.address, self.tls.map(TlsAcceptor::from));
        Ok(async move {
            let mut tasks = JoinSet::new();
            let mut connections = HashMap::<Id, Connection>::new();
            loop {
                let accepted = tokio::select! {
                    biased;
                    Some(ended) = tasks.join_next_with_id() => {
                        connections.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
                        continue;
                    }
                    accepted = listener.accept() => accepted,
                };
                let (stream, peer) = match accepted {
                    Ok(accepted) => accepted,
                    Err(error) => {
                        // Most likely the process is out of file descriptors.
                        tracing::warn!(%error, %address, "cannot accept a connection");
                        close_least_used(&mut connections);
                        tokio::time::sleep(PAUSE_AFTER_ERROR).await;
                        continue;
                    }
                };
                // Making a newcomer wait instead would let idle clients keep an operator out.
                if connections.len() >= self.max_connections {
                    close_least_used(&mut connections);
                }
                let last_used = Arc::new(Mutex::new(Instant::now()));
                let (answer, used) = (answer.clone(), Arc::clone(&last_used));
                let task = tasks.spawn(attend(stream, tls.clone(), move |request| {
                    *used.lock() = Instant::now();
                    answer(request, peer)
                }));
                connections.insert(task.id(), Connection { task, last_used });
                // Lets it read its request before a burst of others can push it out.
                tokio::task::yield_now().await;
            }
        })
    }
}

fn close_least_used(connections: &mut HashMap<Id, Connection>) {
    let least_used = connections
        .values()
        .min_by_key(|connection| *connection.last_used.lock());
    if let Some(task) = least_used.map(|connection| connection.task.clone()) {
        connections.remove(&task.id());
        task.abort();
    }
}

async fn attend<R: Future<Output = Response>>(
    stream: TcpStream,
    tls: Option<TlsAcceptor>,
    answer: impl Fn(Request) -> R,
) {
    // Failing costs only latency.
    let _ = stream.set_nodelay(true);
    let served = match tls {
        None => converse(stream, answer).await,
        // Boxed, so that plain connections are not as large.
        Some(tls) => {
            Box::pin(async {
                let stream = tokio::time::timeout(HEAD_TIMEOUT, tls.accept(stream)).await??;
                converse(stream, answer).await
            })
            .await
        }
    };
    if let Err(error) = served {
        tracing::debug!(%error, "a connection ended early");
    }
}

async fn converse<R: Future<Output = Response>>(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    answer: impl Fn(Request) -> R,
) -> io::Result<()> {
    let service = service_fn(move |request: Request<_>| {
        let reply = answer(request.map(Body::new));
        async { Ok::<_, Infallible>(reply.await) }
    });
    http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .max_buf_size(MAX_HEAD_BYTES)
        // As `printf … | nc` does, a client may close its side before it reads the reply.
        .half_close(true)
        .serve_connection(TokioIo::new(stream), service)
        .await
        .map_err(io::Error::other)
}

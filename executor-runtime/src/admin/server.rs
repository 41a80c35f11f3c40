//! The accept loop. `axum::serve` has no time limit on a request's head and no bound on connections.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, Id, JoinSet};

const MAX_CONNECTIONS: usize = 128;
const MAX_HEAD_BYTES: usize = 64 * 1024;
/// hyper counts this from the end of the last reply too, so it also closes idle connections.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

struct Connection {
    task: AbortHandle,
    /// When it was accepted, or last made a request.
    last_used: Arc<Mutex<Instant>>,
}

/// Serves `router` until the future is dropped, which closes the port and its connections.
pub(super) async fn serve(listener: TcpListener, router: Router) -> Infallible {
    let mut tasks = JoinSet::new();
    let mut connections = HashMap::<Id, Connection>::new();
    loop {
        tokio::select! {
            biased;
            Some(ended) = tasks.join_next_with_id() => {
                connections.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
            }
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => {
                    // Making a newcomer wait instead would let idle clients keep an operator out.
                    if connections.len() >= MAX_CONNECTIONS {
                        close_least_used(&mut connections);
                    }
                    let last_used = Arc::new(Mutex::new(Instant::now()));
                    let task = tasks.spawn(converse(stream, router.clone(), Arc::clone(&last_used)));
                    connections.insert(task.id(), Connection { task, last_used });
                    // Lets it read its request before a burst of others can push it out.
                    tokio::task::yield_now().await;
                }
                Err(error) => {
                    // Most likely the process is out of file descriptors.
                    tracing::warn!(%error, "the admin port cannot accept a connection");
                    close_least_used(&mut connections);
                    tokio::time::sleep(PAUSE_AFTER_ERROR).await;
                }
            },
        }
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

async fn converse(stream: TcpStream, router: Router, last_used: Arc<Mutex<Instant>>) {
    // Failing costs only latency.
    let _ = stream.set_nodelay(true);
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |request| {
        *last_used.lock() = Instant::now();
        router.call(request)
    });
    let served = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .max_buf_size(MAX_HEAD_BYTES)
        // As `printf … | nc` does, a client may close its side before it reads the reply.
        .half_close(true)
        .serve_connection(TokioIo::new(stream), service)
        .await;
    if let Err(error) = served {
        tracing::debug!(%error, "an admin connection ended early");
    }
}

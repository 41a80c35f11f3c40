//! The admin's calls. Every reply is HTTP 200, as an admin shows the message of no other.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{ConnectInfo, Request};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method};
use axum::response::Response;
use axum::routing::any;
use executor_runtime::Dispatcher;
use http_body_util::{BodyExt, Limited};
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::diagnosis::{HESSIAN, quote};
use super::wire::{self, JobRequest, LogReply, Reply};
use super::{Node, access, log, markup, trigger};

/// What Java's executor takes.
const MAX_BODY_BYTES: usize = 5 * 1024 * 1024;
/// By then an admin has given up.
const BODY_TIMEOUT: Duration = Duration::from_secs(3);
const DISCARD_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_MESSAGE_CHARS: usize = 2_000;

pub(super) const STOPPING: &str = "the executor is stopping";

#[derive(Clone, Copy)]
enum Route {
    Beat,
    IdleBeat,
    Trigger,
    Kill,
    Log,
}

const ROUTES: [(&str, Route); 6] = [
    ("run", Route::Trigger),
    ("trigger", Route::Trigger),
    ("beat", Route::Beat),
    ("idleBeat", Route::IdleBeat),
    ("kill", Route::Kill),
    ("log", Route::Log),
];

pub(super) fn mountable<S: Clone + Send + Sync + 'static>(node: &Arc<Node>) -> Router<S> {
    let node = Arc::clone(node);
    let handler = any(move |request: Request| {
        let peer = request.extensions().get::<ConnectInfo<SocketAddr>>();
        let peer = peer.map(|peer| peer.ip());
        answer(node, request, peer)
    });
    ROUTES.iter().fold(Router::new(), |router, (name, _)| {
        router.route(&format!("/{name}"), handler.clone())
    })
}

pub(super) async fn answer(node: Arc<Node>, request: Request, peer: Option<IpAddr>) -> Response {
    let (head, mut body) = request.into_parts();
    let read = match admit(&node, &head, peer) {
        Ok(route) => read(&mut body).await.map(|body| (route, body)),
        Err(why) => Err(why),
    };
    let answered = match read {
        Ok((route, body)) => serve(&node, route, &body).await,
        Err(why) => {
            node.refusals.note(peer, &why);
            // Closing with the body unread would reset the connection, and the reply with it.
            tokio::spawn(timeout(DISCARD_TIMEOUT, async move {
                while let Some(Ok(_)) = body.frame().await {}
            }));
            Err(why)
        }
    };
    let mut reply = Response::new(answered.unwrap_or_else(|why| {
        let refusal = Reply {
            code: wire::FAILURE,
            msg: Some(markup::message(&why, MAX_MESSAGE_CHARS).into()),
        };
        wire::encode(&refusal).into()
    }));
    (reply.headers_mut()).insert(CONTENT_TYPE, HeaderValue::from_static(wire::JSON));
    reply
}

fn admit(node: &Node, head: &Parts, peer: Option<IpAddr>) -> Result<Route, String> {
    let path = head.uri.path();
    // An admin that speaks Hessian posts to the bare address, with its token inside the body.
    let is_json = |kind: &HeaderValue| kind.as_bytes().starts_with(b"application/json");
    if path == "/"
        && head.method == Method::POST
        && !head.headers.get(CONTENT_TYPE).is_some_and(is_json)
    {
        return Err(HESSIAN.into());
    }
    access::check(&node.settings, peer, &head.headers)?;
    if head.method != Method::POST {
        return Err("invalid request, HttpMethod not support.".into());
    }
    // The registered address may have a path, which a proxy may or may not strip.
    let last = path.rsplit('/').next();
    let route = ROUTES.iter().find(|(name, _)| Some(*name) == last);
    let unknown = || format!("invalid request, uri-mapping({}) not found.", quote(path));
    route.map(|(_, route)| *route).ok_or_else(unknown)
}

async fn read(body: &mut Body) -> Result<Bytes, String> {
    let too_large = || format!("the request is too large: the limit is {MAX_BODY_BYTES} bytes");
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    match timeout(BODY_TIMEOUT, Limited::new(body, MAX_BODY_BYTES).collect()).await {
        Ok(Ok(collected)) => Ok(collected.to_bytes()),
        Ok(Err(error)) if error.is::<http_body_util::LengthLimitError>() => Err(too_large()),
        Ok(Err(error)) => Err(format!("the request broke off: {error}")),
        Err(_) => Err("the request's body did not arrive in time".into()),
    }
}

async fn serve(node: &Node, route: Route, body: &[u8]) -> Result<Body, String> {
    let intake = node.intake().ok_or("the executor is not running")?;
    let dispatcher = &intake.dispatcher;
    match route {
        Route::Trigger => trigger::accept(node, &intake, parse(body)?).await?,
        Route::Beat => check_available(node, dispatcher)?,
        Route::IdleBeat => {
            let JobRequest { job_id } = parse(body)?;
            check_available(node, dispatcher)?;
            if dispatcher.is_busy(&trigger::job_key(job_id)) {
                return Err("job thread is running or has trigger queue.".into());
            }
        }
        Route::Kill => {
            let JobRequest { job_id } = parse(body)?;
            dispatcher.cancel_all(&trigger::job_key(job_id), "killed from the XXL-JOB admin");
        }
        Route::Log => {
            let text = log::read(dispatcher, &parse(body)?).await;
            let reply = LogReply {
                code: wire::SUCCESS,
                content: &text,
                data: &text,
            };
            return Ok(wire::encode(&reply).into());
        }
    }
    Ok(r#"{"code":200}"#.into())
}

/// Failing this sends FAILOVER and BUSYOVER jobs elsewhere at once.
fn check_available(node: &Node, dispatcher: &Dispatcher) -> Result<(), &'static str> {
    match node.leaving.initialized() || dispatcher.is_draining() {
        true => Err(STOPPING),
        // FAILOVER and BUSYOVER then choose an executor that can take the trigger.
        false => (dispatcher.check_store()).map_err(|_| "the executor's store cannot be written"),
    }
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, String> {
    serde_json::from_slice(body).map_err(|error| format!("the request is malformed: {error}"))
}

//! Who may do what.
//!
//! A request is *local* if it came straight to our own port and that port is bound to loopback. Only
//! a local request can do without a token, and only while no token is set. A browser on the same
//! machine makes local requests for any page it shows, so `Host` is checked against DNS rebinding and
//! `Origin` against cross-site posts.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use super::problem::Problem;
use crate::config::{AdminConfig, Secret};
use crate::net;

/// Where the routes are served.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    /// Our own port, bound to loopback.
    Loopback,
    /// Our own port on any other address. A peer on loopback may be a sidecar proxy there.
    Network,
    /// Inside the service's own router.
    Mounted,
}

/// What a request that was let in may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Reader,
    Writer,
}

#[derive(Debug)]
pub(super) struct Access {
    pub(super) config: AdminConfig,
    pub(super) place: Place,
}

/// Guards `/metrics`, the probes and the console's files, which need no token.
pub(super) async fn open(
    State(access): State<Arc<Access>>,
    request: Request,
    next: Next,
) -> Response {
    let headers = request.headers();
    let verdict = if access.is_local(headers) {
        access.check_site(headers)
    } else {
        Ok(())
    };
    respond(verdict, request, next).await
}

/// Guards everything else.
pub(super) async fn protected(
    State(access): State<Arc<Access>>,
    mut request: Request,
    next: Next,
) -> Response {
    let headers = request.headers();
    let verdict = access
        .check_site(headers)
        .and_then(|()| access.check_token(request.method(), headers));
    let verdict = verdict.map(|role| {
        request.extensions_mut().insert(role);
    });
    respond(verdict, request, next).await
}

async fn respond(verdict: Result<(), Problem>, request: Request, next: Next) -> Response {
    let mut response = match verdict {
        Ok(()) => next.run(request).await,
        Err(problem) => problem.into_response(),
    };
    let headers = response.headers_mut();
    (headers.entry(header::CACHE_CONTROL)).or_insert(HeaderValue::from_static("no-store"));
    headers.insert(
        header::X_CONTENT_TYPE_OPTIONS,
        HeaderValue::from_static("nosniff"),
    );
    response
}

impl Access {
    fn is_local(&self, headers: &HeaderMap) -> bool {
        self.place == Place::Loopback && !headers.keys().any(is_added_by_a_proxy)
    }

    fn check_site(&self, headers: &HeaderMap) -> Result<(), Problem> {
        let text = |name| {
            headers
                .get(name)
                .map(|value| value.to_str().unwrap_or_default())
        };
        let forbid = |header, value| {
            let detail = format!(
                "the {header} {value:?} is not allowed; add its name to admin.allowed_hosts"
            );
            Err(Problem::new(StatusCode::FORBIDDEN, detail))
        };
        let host = text("host");
        if let Some(host) = host
            && (self.is_local(headers) || !self.config.allowed_hosts.is_empty())
            && !(is_loopback(host) || self.is_allowed(host))
        {
            return forbid("Host", host);
        }
        // No page can forge this header, and it holds behind a proxy that rewrites `Host`.
        if let Some(origin) = text("origin")
            && text("sec-fetch-site") != Some("same-origin")
        {
            let site = origin.split_once("://").map_or("", |(_, site)| site);
            let mut ours = host.into_iter().chain(text("x-forwarded-host"));
            if site.is_empty()
                || !(ours.any(|host| host.eq_ignore_ascii_case(site)) || self.is_allowed(site))
            {
                return forbid("Origin", origin);
            }
        }
        Ok(())
    }

    /// An entry without a port allows every port.
    fn is_allowed(&self, site: &str) -> bool {
        let name = name_of(site).unwrap_or_default();
        let mut allowed = self.config.allowed_hosts.iter();
        allowed.any(|allowed| {
            allowed.eq_ignore_ascii_case(site) || allowed.eq_ignore_ascii_case(&name)
        })
    }

    fn check_token(&self, method: &Method, headers: &HeaderMap) -> Result<Role, Problem> {
        let AdminConfig {
            token, read_token, ..
        } = &self.config;
        let refuse = |status, detail| Err(Problem::new(status, detail));
        if token.is_none() && read_token.is_none() {
            return match self.is_local(headers) {
                true => Ok(Role::Writer),
                false => refuse(
                    StatusCode::UNAUTHORIZED,
                    "only direct requests to a loopback port work without a token; set admin.token",
                ),
            };
        }
        let Some(given) = bearer(headers) else {
            return refuse(
                StatusCode::UNAUTHORIZED,
                "send the token as `Authorization: Bearer <token>`",
            );
        };
        let is = |token: &Option<Secret>| {
            token
                .as_ref()
                .is_some_and(|token| token.expose().as_bytes().ct_eq(given).into())
        };
        match (is(token), is(read_token)) {
            (true, _) => Ok(Role::Writer),
            (_, true) if method.is_safe() => Ok(Role::Reader),
            (_, true) => refuse(
                StatusCode::FORBIDDEN,
                "this token only reads; a change needs admin.token",
            ),
            _ => refuse(StatusCode::UNAUTHORIZED, "the token is wrong"),
        }
    }
}

fn is_added_by_a_proxy(name: &HeaderName) -> bool {
    let name = name.as_str();
    matches!(name, "forwarded" | "via" | "x-real-ip")
        || name.starts_with("x-forwarded-")
        || name.starts_with("x-envoy-")
}

/// `site` without its port.
fn name_of(site: &str) -> Option<String> {
    Some(site.parse::<Authority>().ok()?.host().to_ascii_lowercase())
}

fn is_loopback(site: &str) -> bool {
    name_of(site).is_some_and(|name| net::is_loopback(&name))
}

fn bearer(headers: &HeaderMap) -> Option<&[u8]> {
    const SCHEME: &[u8] = b"bearer ";
    let (scheme, token) = headers
        .get(header::AUTHORIZATION)?
        .as_bytes()
        .split_at_checked(SCHEME.len())?;
    scheme
        .eq_ignore_ascii_case(SCHEME)
        .then(|| token.trim_ascii())
}

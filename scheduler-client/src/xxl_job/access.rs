//! Who may call the routes. Everything here is decided before a request's body is read.

use std::net::IpAddr;

use axum::http::HeaderMap;
use axum::http::header::ORIGIN;
use subtle::{Choice, ConstantTimeEq};

use super::diagnosis::{HESSIAN, quote};
use super::settings::Settings;
use super::wire::{APP_HEADER, TOKEN_HEADER};

/// `Err` says why not, to the caller and to the log. `peer` is unknown if the host's server hides it.
pub(super) fn check(
    settings: &Settings,
    peer: Option<IpAddr>,
    headers: &HeaderMap,
) -> Result<(), String> {
    check_source(settings, peer)?;
    // Otherwise any page open on this machine could post to a loopback port that has no token.
    if headers.contains_key(ORIGIN) {
        return Err("the executor takes no requests from a browser".into());
    }
    if headers.contains_key("xxl-rpc-access-token") {
        return Err(HESSIAN.into());
    }
    let given = headers.get(TOKEN_HEADER);
    let given = given.map_or(&[][..], |token| token.as_bytes());
    let is_known = settings
        .tokens
        .iter()
        .fold(Choice::from(0), |known, token| {
            known | token.expose().as_bytes().ct_eq(given)
        });
    if !(settings.tokens.is_empty() || bool::from(is_known)) {
        return Err(
            "The access token is wrong. Set the executor's `scheduler.access_token` to the \
                    admin's token."
                .into(),
        );
    }
    match headers.get(APP_HEADER).map(|name| name.as_bytes()) {
        Some(name) if !name.is_empty() && name != settings.app_name.as_bytes() => Err(format!(
            "the app name is wrong: the admin calls {} and this executor is {}; correct its \
             `scheduler.app_name`, or the addresses of that executor in the admin",
            quote(&String::from_utf8_lossy(name)),
            quote(&settings.app_name)
        )),
        _ => Ok(()),
    }
}

fn check_source(settings: &Settings, peer: Option<IpAddr>) -> Result<(), String> {
    let allowed = &settings.allowed_sources;
    match peer.map(|peer| peer.to_canonical()) {
        _ if allowed.is_empty() => Ok(()),
        Some(peer) if allowed.iter().any(|network| network.contains(&peer)) => Ok(()),
        Some(peer) => Err(format!(
            "{peer} is not in the executor's `scheduler.allowed_sources`"
        )),
        None => Err(
            "`scheduler.allowed_sources` is set and the caller's address is unknown; serve the \
             mounted routes with `into_make_service_with_connect_info::<SocketAddr>()`"
                .into(),
        ),
    }
}

//! The `[admin]` section.

use std::net::{Ipv4Addr, SocketAddr};

use serde::Deserialize;
use serde::de::{Deserializer, Error as _};

use super::Fault;
use super::values::{Secret, switch};

const DEFAULT_PORT: u16 = 8089;

/// Where the admin port listens, and who may use it.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct AdminConfig {
    /// The address, `127.0.0.1:8089` by default. With `None` (`"off"` in a file) no port is opened.
    #[serde(deserialize_with = "listen")]
    pub listen: Option<SocketAddr>,
    /// The bearer token that allows everything.
    pub token: Option<Secret>,
    /// A bearer token that only looks.
    pub read_token: Option<Secret>,
    /// Names besides loopback's that a request's `Host` and `Origin` may have.
    pub allowed_hosts: Vec<String>,
}

impl Default for AdminConfig {
    fn default() -> Self {
        Self {
            listen: Some((Ipv4Addr::LOCALHOST, DEFAULT_PORT).into()),
            token: None,
            read_token: None,
            allowed_hosts: Vec::new(),
        }
    }
}

impl AdminConfig {
    pub(super) fn check(&self) -> Result<(), Fault> {
        for (key, token) in [("token", &self.token), ("read_token", &self.read_token)] {
            match token.as_ref().map(Secret::expose) {
                // Taking it for "no token" would open the port when a secret fails to arrive.
                Some("") => {
                    return Err((key, "is empty; give a token or leave the key out".into()));
                }
                Some(token) if token.contains(char::is_control) => {
                    return Err((
                        key,
                        "has a control character, which no HTTP header can carry".into(),
                    ));
                }
                _ => {}
            }
        }
        if self.token.is_some() && self.token == self.read_token {
            return Err((
                "read_token",
                "is the same as `token`, so it could change things".into(),
            ));
        }
        let is_host = |host: &&String| {
            !host.is_empty()
                && host
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-._:[]".contains(c))
        };
        match self.allowed_hosts.iter().find(|host| !is_host(host)) {
            Some(host) => Err((
                "allowed_hosts",
                format!(
                    "{host:?} is not a host name; write it as \"ops.example.com\", with no scheme, path or `*`"
                ),
            )),
            None => Ok(()),
        }
    }
}

fn listen<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<SocketAddr>, D::Error> {
    let Some(written) = switch::<_, String>(deserializer)? else {
        return Ok(None);
    };
    let address = written.trim().to_lowercase();
    if let Ok(port) = address
        .strip_prefix("localhost:")
        .unwrap_or(&address)
        .parse()
    {
        return Ok(Some((Ipv4Addr::LOCALHOST, port).into()));
    }
    address.parse().map(Some).map_err(|_| {
        D::Error::custom(format_args!(
            "{written:?} is not an IP address and port; write \"127.0.0.1:{DEFAULT_PORT}\", \
             \"0.0.0.0:{DEFAULT_PORT}\" for every interface, or \"off\""
        ))
    })
}

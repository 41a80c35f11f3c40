//! HTTP and TLS, set up one way: clients for alert channels, HTTP jobs and backends, and a [`Port`] to serve.
//!
//! ```no_run
//! use executor_runtime::net;
//!
//! # async fn call() -> Result<(), net::HttpError> {
//! let url = net::parse_url("https://ops.example.com/hook")?;
//! let reply = net::client_for(&url).build()?.post(url).send().await?;
//! let body = net::read_body(reply, 4096).await?;
//! # Ok(()) }
//! ```

mod server;
mod tls;

use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;

pub use reqwest;
use reqwest::{ClientBuilder, Response, Url};
pub use rustls;

pub use self::server::Port;
pub use self::tls::{tls_config, tls_provider};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(10);

/// Begins a client that follows no redirect, and allows 5 s to connect and 10 s for a whole request.
///
/// A redirect would carry a token in a header to another host. The client obeys `HTTPS_PROXY`,
/// `HTTP_PROXY` and `NO_PROXY`, and uses [`tls_config`]; `tls_backend_preconfigured` replaces that.
pub fn client() -> ClientBuilder {
    let mut tls = tls_config();
    tls.alpn_protocols = vec![b"http/1.1".to_vec()];
    reqwest::Client::builder()
        .tls_backend_preconfigured(tls)
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .timeout(TIMEOUT)
        .user_agent(concat!("executor-runtime/", env!("CARGO_PKG_VERSION")))
}

/// Like [`client`], for one server. If that is on loopback no proxy is used, as none could reach it.
pub fn client_for(url: &Url) -> ClientBuilder {
    match url.host_str().is_some_and(is_loopback) {
        true => client().no_proxy(),
        false => client(),
    }
}

/// Whether `host`, as a URL or a setting spells it, is this machine's loopback.
pub fn is_loopback(host: &str) -> bool {
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback(),
        Err(_) => host.eq_ignore_ascii_case("localhost"),
    }
}

/// Reads an `http` or `https` URL. The error does not repeat the text, which may be a credential.
pub fn parse_url(text: &str) -> Result<Url, HttpError> {
    let text = text.trim();
    let has_scheme = text.split_once("://").is_some_and(|(scheme, _)| {
        scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https")
    });
    if !has_scheme {
        return Err(HttpError::unsent(
            "not a URL that starts with http:// or https://".into(),
        ));
    }
    Url::parse(text).map_err(|error| HttpError::unsent(format!("not a valid URL: {error}")))
}

/// Reads a reply's body as far as `limit` bytes, and leaves the rest unread.
pub async fn read_body(mut reply: Response, limit: usize) -> Result<Vec<u8>, HttpError> {
    let mut body = Vec::new();
    while body.len() < limit {
        let Some(chunk) = reply.chunk().await? else {
            break;
        };
        body.extend_from_slice(&chunk[..chunk.len().min(limit - body.len())]);
    }
    Ok(body)
}

/// Why a request got no answer, with the root cause and without the URL, which may be a credential.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct HttpError {
    message: String,
    is_timeout: bool,
    is_unsent: bool,
}

impl HttpError {
    fn unsent(message: String) -> Self {
        Self {
            message,
            is_timeout: false,
            is_unsent: true,
        }
    }

    /// Whether time ran out.
    pub fn is_timeout(&self) -> bool {
        self.is_timeout
    }

    /// Whether the server certainly did not get the request.
    pub fn is_unsent(&self) -> bool {
        self.is_unsent
    }
}

impl From<reqwest::Error> for HttpError {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let cause = std::iter::successors(Some(&error as &dyn Error), |&error| error.source())
            .last()
            .unwrap_or(&error);
        let message = match (error.is_connect(), error.is_timeout()) {
            (true, true) => "cannot connect: timed out".to_owned(),
            (true, false) => format!("cannot connect: {cause}"),
            (false, true) => "no answer in time".to_owned(),
            (false, false) => format!("the request failed: {cause}"),
        };
        Self {
            message,
            is_timeout: error.is_timeout(),
            is_unsent: error.is_connect() || error.is_builder(),
        }
    }
}

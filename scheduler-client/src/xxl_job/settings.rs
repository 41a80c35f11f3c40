//! The `[scheduler]` section, and what follows from it without asking the network.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use axum::http::HeaderValue;
use executor_runtime::config::{Config, ConfigError, Secret};
use executor_runtime::net::{self, reqwest::Url};
use ipnet::IpNet;
use serde::Deserialize;

use super::glue::Language;

const DEFAULT_PORT: u16 = 9999;
/// What XXL-JOB ships with, and scanners try first.
const DEFAULT_TOKEN: &str = "default_token";
/// The admin's columns hold 255 characters, and a drain adds to the app's name.
const MAX_IDENTITY_CHARS: usize = 240;
/// How long an admin may go on routing here after a deregistration: it rereads its registry every 30 s.
pub(super) const ROUTING_LAG: Duration = Duration::from_secs(32);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Section {
    enabled: Option<bool>,
    admin_addresses: Vec<String>,
    admin_timeout: Option<Duration>,
    app_name: Option<String>,
    access_token: Option<Secret>,
    previous_access_token: Option<Secret>,
    allow_default_token: bool,
    listen: Option<String>,
    address: Option<String>,
    ip: Option<String>,
    allowed_sources: Vec<String>,
    tls_cert: Option<PathBuf>,
    tls_key: Option<PathBuf>,
    glue: Vec<Language>,
    linger: Option<Duration>,
}

/// A key of the section, and what is wrong with its value.
type Fault = (&'static str, String);

#[derive(Debug)]
pub(super) struct Settings {
    pub(super) enabled: bool,
    pub(super) admins: Vec<Url>,
    pub(super) admin_timeout: Duration,
    pub(super) app_name: String,
    /// The current token and then the previous one. With none, anyone is let in.
    pub(super) tokens: Vec<Secret>,
    allow_default_token: bool,
    /// `None` if the routes are only mounted.
    pub(super) listen: Option<SocketAddr>,
    /// What to register, verbatim.
    pub(super) address: Option<String>,
    /// The host to register in place of the one that routes to the admin.
    pub(super) ip: Option<String>,
    pub(super) allowed_sources: Vec<IpNet>,
    /// The certificate chain and its key.
    pub(super) tls: Option<(PathBuf, PathBuf)>,
    pub(super) glue: Vec<Language>,
    /// How long a drain goes on taking triggers.
    pub(super) linger: Duration,
}

impl Settings {
    pub(super) fn read(config: &Config) -> Result<Self, ConfigError> {
        Self::resolve(config.scheduler()?, config)
            .map_err(|(key, message)| config.error_at(&["scheduler", key], message))
    }

    fn resolve(section: Section, config: &Config) -> Result<Self, Fault> {
        let enabled = section.enabled.unwrap_or(true);
        let admins = admins(&section.admin_addresses, enabled)?;
        let (address, ip) = (filled(section.address), filled(section.ip));
        let is_local = |url: &Url| url.host_str().is_some_and(net::is_loopback);
        let is_announced_abroad = match (&address, &ip) {
            (Some(address), _) => !is_local(&base_url("address", address)?),
            (None, Some(ip)) => !is_local(&host_url(ip)?),
            (None, None) => false,
        };
        let is_called_from_abroad = is_announced_abroad || !admins.iter().all(is_local);
        let interface = match is_called_from_abroad {
            true => Ipv4Addr::UNSPECIFIED,
            false => Ipv4Addr::LOCALHOST,
        };
        let settings = Self {
            enabled,
            admins,
            admin_timeout: section.admin_timeout.unwrap_or(Duration::from_secs(3)),
            app_name: filled(section.app_name).unwrap_or_else(|| config.app.trim().to_owned()),
            tokens: tokens(section.access_token, section.previous_access_token)?,
            allow_default_token: section.allow_default_token,
            listen: listen(filled(section.listen), interface)?,
            address,
            ip,
            allowed_sources: sources(&section.allowed_sources)?,
            tls: tls(section.tls_cert, section.tls_key, config)?,
            glue: section.glue,
            linger: (section.linger).unwrap_or(ROUTING_LAG.min(config.drain / 2)),
        };
        settings.check(config.drain)?;
        let is_exposed = is_announced_abroad
            || (settings.listen).is_none_or(|port| !port.ip().to_canonical().is_loopback());
        if enabled && is_exposed {
            settings
                .check_exposure()
                .map_err(|message| ("access_token", message.to_owned()))?;
        }
        Ok(settings)
    }

    fn check(&self, drain: Duration) -> Result<(), Fault> {
        let is_identity = |text: &str| {
            text.chars().count() <= MAX_IDENTITY_CHARS && HeaderValue::from_str(text).is_ok()
        };
        let rule = format!("must be at most {MAX_IDENTITY_CHARS} characters on one line");
        if !is_identity(&self.app_name) {
            return Err(("app_name", rule));
        }
        if !cfg!(unix) && !self.glue.is_empty() {
            return Err(("glue", "needs a Unix system".into()));
        }
        if self.admin_timeout.is_zero() {
            return Err(("admin_timeout", "must be longer than zero".into()));
        }
        if self.linger > drain / 2 {
            let message = "must be at most half of `drain`; the rest is for the runs to end";
            return Err(("linger", message.into()));
        }
        match (&self.address, self.listen) {
            (Some(address), _) if !is_identity(address) => Err(("address", rule)),
            (Some(address), _) if address.contains(',') => {
                let message = "must be one URL, as the admin splits addresses at commas";
                Err(("address", message.into()))
            }
            (None, None) => {
                let message = "must be set when `listen` is off, to the URL at which the admin \
                               reaches the mounted routes";
                Err(("address", message.into()))
            }
            (_, None) if self.tls.is_some() => {
                let message = "has no effect when `listen` is off; give it to your own server";
                Err(("tls_cert", message.into()))
            }
            _ => Ok(()),
        }
    }

    /// Whether the tokens are fit for routes that other machines can reach.
    pub(super) fn check_exposure(&self) -> Result<(), &'static str> {
        if self.tokens.is_empty() {
            return Err(
                "must be set when the executor's routes can be reached from beyond loopback, or \
                 anyone could run its jobs; give the admin's token, or set `listen` to a loopback address",
            );
        }
        let is_default = |token: &Secret| token.expose() == DEFAULT_TOKEN;
        if self.tokens.iter().any(is_default) && !self.allow_default_token {
            return Err(
                "`default_token` is public knowledge, and the executor's routes can be reached from \
                 beyond loopback; change the token on the admin and here, or accept the risk with \
                 `scheduler.allow_default_token = true`",
            );
        }
        Ok(())
    }
}

/// Java's files leave a key blank to mean "not set".
fn filled(text: Option<String>) -> Option<String> {
    text.map(|text| text.trim().to_owned())
        .filter(|text| !text.is_empty())
}

fn admins(written: &[String], enabled: bool) -> Result<Vec<Url>, Fault> {
    const KEY: &str = "admin_addresses";
    let each = written.iter().flat_map(|entry| entry.split(','));
    let admins: Vec<_> = each
        .filter(|address| !address.trim().is_empty())
        .map(|address| base_url(KEY, address))
        .collect::<Result<_, _>>()?;
    if admins.is_empty() && enabled {
        let message = "must be set, as in [\"http://127.0.0.1:8080/xxl-job-admin\"]";
        return Err((KEY, message.into()));
    }
    Ok(admins)
}

fn base_url(key: &'static str, text: &str) -> Result<Url, Fault> {
    let url = net::parse_url(text).map_err(|error| (key, error.to_string()))?;
    if url.query().is_some() || url.fragment().is_some() {
        return Err((key, "must end with its path, with no `?` or `#`".into()));
    }
    Ok(url)
}

fn host_url(ip: &str) -> Result<Url, Fault> {
    let url = net::parse_url(&format!("http://{}:1", bracketed(ip)));
    url.ok().filter(|url| url.port() == Some(1)).ok_or_else(|| {
        let message = format!("{ip:?} is not an IP address or host name; a URL goes in `address`");
        ("ip", message)
    })
}

/// `host` as a URL spells it.
pub(super) fn bracketed(host: &str) -> String {
    match host.parse() {
        Ok(IpAddr::V6(_)) => format!("[{host}]"),
        _ => host.to_owned(),
    }
}

fn tokens(current: Option<Secret>, previous: Option<Secret>) -> Result<Vec<Secret>, Fault> {
    let mut tokens = Vec::new();
    for (key, token) in [
        ("access_token", current),
        ("previous_access_token", previous),
    ] {
        let Some(token) = token.filter(|token| !token.expose().is_empty()) else {
            continue;
        };
        if HeaderValue::from_str(token.expose()).is_err() {
            return Err((key, "has a character that no HTTP header can carry".into()));
        }
        if key != "access_token" && tokens.is_empty() {
            return Err((key, "needs an `access_token` to take over from it".into()));
        }
        tokens.push(token);
    }
    Ok(tokens)
}

fn listen(written: Option<String>, interface: Ipv4Addr) -> Result<Option<SocketAddr>, Fault> {
    let Some(written) = written else {
        return Ok(Some((interface, DEFAULT_PORT).into()));
    };
    let address = written.to_lowercase().replace("localhost:", "127.0.0.1:");
    match (address.as_str(), address.parse::<u16>()) {
        ("off" | "none" | "false", _) => Ok(None),
        (_, Ok(port)) => Ok(Some((interface, port).into())),
        _ => address.parse().map(Some).map_err(|_| {
            let message = format!(
                "{written:?} is not a port, an IP address and port such as \"0.0.0.0:{DEFAULT_PORT}\", or \"off\""
            );
            ("listen", message)
        }),
    }
}

fn sources(written: &[String]) -> Result<Vec<IpNet>, Fault> {
    let network = |text: &str| {
        let single = |_| text.parse().map(|ip: IpAddr| ip.to_canonical().into());
        text.parse().or_else(single).map_err(|_| {
            let message =
                format!("{text:?} is not an IP address or a network such as \"10.0.0.0/8\"");
            ("allowed_sources", message)
        })
    };
    let each = written.iter().flat_map(|entry| entry.split(','));
    each.map(str::trim).map(network).collect()
}

fn tls(
    cert: Option<PathBuf>,
    key: Option<PathBuf>,
    config: &Config,
) -> Result<Option<(PathBuf, PathBuf)>, Fault> {
    let beside_file = |key, path: PathBuf| config.path_at(&["scheduler", key], &path);
    match (cert, key) {
        (Some(cert), Some(key)) => Ok(Some((
            beside_file("tls_cert", cert),
            beside_file("tls_key", key),
        ))),
        (None, None) => Ok(None),
        (Some(_), None) => Err(("tls_key", "must be set along with `tls_cert`".into())),
        (None, Some(_)) => Err(("tls_cert", "must be set along with `tls_key`".into())),
    }
}

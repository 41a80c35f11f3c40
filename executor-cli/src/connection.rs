//! Which executors to ask, and with what token.

use std::env;

use executor_runtime::net;
use executor_runtime::net::reqwest::Url;
use executor_runtime::net::reqwest::header::HeaderValue;

use crate::client::Client;
use crate::failure::{Failure, Result};

const DEFAULT_URL: &str = "http://127.0.0.1:8089";
/// The last two are the executor's own, so nothing need be set inside its container.
const TOKEN_VARIABLES: [&str; 3] = [
    "EXECUTOR_TOKEN",
    "EXECUTOR_ADMIN__TOKEN",
    "EXECUTOR_ADMIN__READ_TOKEN",
];

#[derive(clap::Args)]
pub(crate) struct Connection {
    /// The admin port; repeat it, or use commas, for several [env: EXECUTOR_URL] [default: http://127.0.0.1:8089]
    #[arg(long, short, value_name = "URL", display_order = 101)]
    url: Vec<String>,
    /// The bearer token; other users can see an argument, so prefer the variable [env: EXECUTOR_TOKEN]
    #[arg(long, display_order = 102, allow_hyphen_values = true)]
    token: Option<String>,
}

impl Connection {
    pub(crate) fn and(mut self, later: Self) -> Self {
        self.url.extend(later.url);
        self.token = later.token.or(self.token);
        self
    }

    /// At least one client, and none twice.
    pub(crate) fn open(self) -> Result<Vec<Client>> {
        let token = (self.token).or_else(|| TOKEN_VARIABLES.into_iter().find_map(variable));
        let authorization = token.as_deref().map(authorization).transpose()?;
        let written = match self.url.is_empty() {
            true => variable("EXECUTOR_URL").unwrap_or_else(|| DEFAULT_URL.to_owned()),
            false => self.url.join(","),
        };
        let mut urls = Vec::new();
        let parts = written.split(|c: char| c == ',' || c.is_whitespace());
        for part in parts.filter(|part| !part.is_empty()) {
            let url = parse_url(part)?;
            if !urls.contains(&url) {
                urls.push(url);
            }
        }
        // `--url "$UNSET"` must not reach whichever executor is on this machine.
        if urls.is_empty() {
            return Err(Failure::usage("--url is empty").hint(format!("write it as {DEFAULT_URL}")));
        }
        (urls.into_iter())
            .map(|url| Client::new(url, authorization.clone()))
            .collect()
    }
}

fn variable(name: &str) -> Option<String> {
    let value = env::var_os(name)?.to_string_lossy().into_owned();
    Some(value).filter(|value| !value.trim().is_empty())
}

fn authorization(token: &str) -> Result<HeaderValue> {
    let mut value = HeaderValue::try_from(format!("Bearer {}", token.trim())).map_err(|_| {
        Failure::usage("the token has a control character, which no HTTP header can carry")
    })?;
    value.set_sensitive(true);
    Ok(value)
}

/// Also takes `host:port`, and what a browser's address bar shows of the console.
fn parse_url(written: &str) -> Result<Url> {
    let parsed = match written.contains("://") {
        true => net::parse_url(written),
        false => net::parse_url(&format!("http://{written}")),
    };
    let mut url = parsed.map_err(|error| {
        Failure::usage(format_args!("--url or EXECUTOR_URL: {error}"))
            .hint(format!("write it as {DEFAULT_URL}"))
    })?;
    let path = url.path().trim_end_matches('/');
    let prefix = path.strip_suffix("/api/v1").unwrap_or(path).to_owned();
    url.set_path(&prefix);
    url.set_query(None);
    url.set_fragment(None);
    Ok(url)
}

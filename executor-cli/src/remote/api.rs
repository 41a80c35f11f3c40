//! `api`, for the routes that have no command, such as those of a service's own backend.

use executor_runtime::net::reqwest::{Method, Url};

use crate::client::Client;
use crate::failure::{Exit, Failure, Result};
use crate::output::{self, harmless_json, harmless_lines};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  executor api /metrics
  executor api 'schedule?every=90m&start=2030-01-01'
  executor api -X PATCH pools/db -d '{\"max_threads\": 32}'")]
pub(crate) struct Api {
    /// A path under /api/v1, or with a leading slash from the root
    path: String,
    /// The method [default: GET, or POST with --data]
    #[arg(long, short = 'X', value_parser = |name: &str| name.to_uppercase().parse::<Method>())]
    method: Option<Method>,
    /// The body
    #[arg(long, short, value_name = "JSON")]
    data: Option<String>,
}

impl Api {
    pub(super) async fn run(&self, client: &Client) -> Result<Exit> {
        let usual = self.data.as_ref().map_or(Method::GET, |_| Method::POST);
        let path = match self.path.strip_prefix('/') {
            Some(from_root) => from_root.to_owned(),
            None => format!("api/v1/{}", self.path),
        };
        // Joined as text, so that no path can name another host for the token to go to.
        let url = Url::parse(&format!("{}/{path}", client.base())).map_err(Failure::usage)?;
        let mut request = client.request_to(self.method.clone().unwrap_or(usual), url);
        if let Some(data) = &self.data {
            request = request.body(data.clone());
        }
        let (_, body) = request.send_for_bytes().await?;
        let text = match serde_json::from_slice(&body) {
            Ok(json) => harmless_json(&json),
            Err(_) if body.is_empty() => String::new(),
            Err(_) => harmless_lines(&String::from_utf8_lossy(&body), "\n") + "\n",
        };
        output::print(&text).map(|_| Exit::Success)
    }
}

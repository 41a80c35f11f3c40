//! Makes the handler of a `[jobs.*]` section that has `command` or `http`.

use serde_json::Value as Json;

use super::Http;
use crate::config::{Config, ConfigError, HttpConfig, JobConfig};
use crate::job::Job;

/// The job that `section` describes, if it needs no function. Paths are relative to `config`'s file.
pub(crate) fn from_section(
    name: &str,
    section: Option<&JobConfig>,
    config: &Config,
) -> Result<Option<Job>, ConfigError> {
    let job = match section {
        Some(JobConfig {
            http: Some(http), ..
        }) => Job::http(name, request(name, http, config)?),
        Some(section) if section.command.is_some() => command(name, section, config)?,
        _ => return Ok(None),
    };
    Ok(Some(job))
}

fn request(name: &str, section: &HttpConfig, config: &Config) -> Result<Http, ConfigError> {
    let fault = |key, error| config.error_at(&["jobs", name, "http", key], error);
    let usual = section.body.as_ref().map_or("GET", |_| "POST");
    let method = section.method.as_deref().unwrap_or(usual);
    let mut request = Http::new(method, section.url.expose()).map_err(|error| match error {
        super::RequestError::Invalid(_) => fault("method", error),
        _ => fault("url", error),
    })?;
    let mut content_type = None;
    if let Some(body) = &section.body {
        let text = body
            .as_str()
            .map_or_else(|| body.to_string(), str::to_owned);
        content_type = Some(match serde_json::from_str(&text) {
            Ok(Json::Object(_) | Json::Array(_)) => ("content-type", "application/json"),
            _ => ("content-type", "text/plain; charset=utf-8"),
        });
        request = request.body(text);
    }
    let own = section.headers.iter();
    let own = own.map(|(name, value)| (name.as_str(), value.expose()));
    for (name, value) in content_type.into_iter().chain(own) {
        request = request
            .header(name, value)
            .map_err(|error| fault("headers", error))?;
    }
    Ok(request)
}

#[cfg(unix)]
fn command(name: &str, section: &JobConfig, config: &Config) -> Result<Job, ConfigError> {
    let fault = |key, message: &str| config.error_at(&["jobs", name, key], message);
    let cwd = config
        .directory()
        .join(section.cwd.as_deref().unwrap_or(".".as_ref()));
    let words = section.command.as_deref().unwrap_or_default();
    let Some((program, args)) = words.split_first().filter(|(first, _)| !first.is_empty()) else {
        let message = r#"names no program; write a list such as ["sh", "x.sh"]"#;
        return Err(fault("command", message));
    };
    if program.contains(char::is_whitespace) && !cwd.join(program).exists() {
        let message = r#"no shell splits the words; write each on its own, as in ["sh", "x.sh"], or ["sh", "-c", "…"] for a shell's syntax"#;
        return Err(fault("command", message));
    }
    let mut command = super::Command::new(program).args(args).cwd(cwd);
    for (variable, value) in section.env.iter().flatten() {
        if variable.is_empty() || variable.contains(['=', '\0']) {
            return Err(fault(
                "env",
                &format!("{variable:?} cannot name a variable"),
            ));
        }
        command = command.env(variable, value.expose());
    }
    Ok(Job::command(name, command))
}

#[cfg(not(unix))]
fn command(name: &str, _: &JobConfig, config: &Config) -> Result<Job, ConfigError> {
    Err(config.error_at(&["jobs", name, "command"], "needs a Unix system"))
}

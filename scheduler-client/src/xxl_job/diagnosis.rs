//! From an admin's reply to whether it accepted the call and, if not, what the operator should change.

use axum::http::{HeaderValue, StatusCode};
use executor_runtime::net::HttpError;

use super::wire::{self, Reply};

const QUOTED_CHARS: usize = 300;

const CONTEXT_PATH: &str = "check the context path in `scheduler.admin_addresses`: by default it is \
                            `/xxl-job-admin` up to XXL-JOB 3.4.0, and there is none from 3.4.1";

pub(super) const HESSIAN: &str = "the admin speaks Hessian RPC, as XXL-JOB did up to 2.1.2; upgrade \
                                  it to 2.2.0 or later";

/// Why an admin did not accept a call.
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    /// No call would have got through.
    #[error("{0}")]
    Unavailable(String),
    /// It was sent, and the connection broke or time ran out.
    #[error("{0}")]
    Unanswered(String),
    /// Another token might.
    #[error("{0}")]
    Token(String),
    /// Another body might.
    #[error("{0}")]
    Refused(String),
}

impl From<HttpError> for Failure {
    fn from(error: HttpError) -> Self {
        match error.is_unsent() {
            true => Self::Unavailable(error.to_string()),
            false => Self::Unanswered(error.to_string()),
        }
    }
}

pub(super) fn judge(
    status: StatusCode,
    location: Option<&HeaderValue>,
    body: &[u8],
    app_name: &str,
) -> Result<(), Failure> {
    let unavailable = |message| Err(Failure::Unavailable(message));
    match status.as_u16() {
        200 => {}
        300..400 => return unavailable(redirect(location)),
        404 | 405 => {
            return unavailable(format!(
                "it has no executor API there (HTTP {status}); {CONTEXT_PATH}. If that is right, \
                 it is older than 2.2.0 and speaks Hessian RPC; upgrade it"
            ));
        }
        401 | 407 => {
            return unavailable(format!(
                "a login or proxy in front of it answered HTTP {status}; let `/api/*` pass, which \
                 the access token protects"
            ));
        }
        400 | 403 | 413 | 415 | 422 | 500 => {
            return Err(Failure::Refused(format!("it answered HTTP {status}")));
        }
        _ => return unavailable(format!("it answered HTTP {status}")),
    }
    match serde_json::from_slice::<Reply>(body) {
        Ok(reply) if reply.code == wire::SUCCESS => Ok(()),
        Ok(reply) => Err(refusal(&reply.msg.unwrap_or_default(), app_name)),
        Err(_) if is_hessian(body) => unavailable(HESSIAN.into()),
        Err(_) => unavailable(format!(
            "it answered with a page, perhaps a login, and not with XXL-JOB's JSON; {CONTEXT_PATH}"
        )),
    }
}

fn redirect(location: Option<&HeaderValue>) -> String {
    let target = location.and_then(|target| target.to_str().ok());
    // A login's query may carry a ticket.
    let target = target.and_then(|target| target.split(['?', ';']).next());
    let target = quote(target.unwrap_or_default());
    match target.to_lowercase().contains("login") {
        true => format!(
            "it redirects to the login page {target}, so this is not the root of its executor API; \
             {CONTEXT_PATH}. A single sign-on in front of it must let `/api/*` pass"
        ),
        false => format!(
            "it redirects to {target}, and the token is never sent after a redirect; put the final \
             address in `scheduler.admin_addresses`, and let `/api/*` pass any login in front of it"
        ),
    }
}

fn refusal(message: &str, app_name: &str) -> Failure {
    let (said, lower) = (quote(message), message.to_lowercase());
    let words = lower.replace([' ', '-', '_'], "");
    // 2.1.2 takes JSON from executors, but reads its token from another header, and alone throws at it.
    if words.contains("xxljobexception") && words.contains("accesstoken") {
        Failure::Unavailable(HESSIAN.into())
    } else if words.contains("accesstoken") && words.contains("appname") {
        Failure::Token(format!(
            "it refuses the access token or the app name ({said}); create an executor with the \
             AppName `{app_name}` in the admin or correct `scheduler.app_name`, and set \
             `scheduler.access_token` to that executor's token. A new executor counts after 30 s"
        ))
    } else if words.contains("accesstoken") {
        Failure::Token(format!(
            "it refuses the access token ({said}); set `scheduler.access_token` to the admin's \
             access token. One older than 2.2.0 refuses any; upgrade it"
        ))
    } else if ["urimapping", "nostaticresource", "notlogin"]
        .iter()
        .any(|sign| words.contains(sign))
    {
        Failure::Unavailable(format!(
            "it has no executor API there ({said}); {CONTEXT_PATH}"
        ))
    } else {
        Failure::Refused(format!("it refused the call: {said}"))
    }
}

/// Hessian spells out the class of the object that it carries.
fn is_hessian(body: &[u8]) -> bool {
    const PACKAGE: &[u8] = b"com.xxl.rpc";
    body.windows(PACKAGE.len()).any(|part| part == PACKAGE)
}

/// Another program's words, short and on one line.
pub(super) fn quote(text: &str) -> String {
    format!("{:?}", String::from_iter(text.chars().take(QUOTED_CHARS)))
}

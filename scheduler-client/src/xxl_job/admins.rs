//! Calls to the admins, which share one database: the first that accepts a call is enough.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, SystemTime};

use axum::http::header::{CONTENT_TYPE, LOCATION};
use axum::http::{HeaderMap, HeaderValue};
use executor_runtime::net::reqwest::{Client, Url};
use executor_runtime::net::{self, HttpError};
use parking_lot::Mutex;
use serde::Serialize;

use super::diagnosis::{self, Failure};
use super::settings::Settings;
use super::wire::{self, Outcome, Registration};

const MAX_REPLY_BYTES: usize = 64 * 1024;

/// A call to an admin.
#[derive(Clone, Copy)]
pub(super) enum Call<'a> {
    /// Adds `address` to the executors of the app `key`, or keeps it there.
    Register {
        key: &'a str,
        address: &'a str,
    },
    Deregister {
        key: &'a str,
        address: &'a str,
    },
    Report(&'a [Outcome]),
}

/// The pauses between calls that fail.
#[derive(Default)]
pub(super) struct Backoff(u32);

impl Backoff {
    const FIRST: Duration = Duration::from_millis(100);
    /// Short, as a run shows as "running" in an admin that is back until its result arrives.
    const LONGEST: Duration = Duration::from_secs(5);

    pub(super) fn next(&mut self) -> Duration {
        let pause = Self::FIRST.saturating_mul(2_u32.saturating_pow(self.0));
        self.0 = self.0.saturating_add(1);
        // Executors that lost their admin together do not return together.
        pause
            .min(Self::LONGEST)
            .mul_f32(1.0 - fastrand::f32() / 4.0)
    }

    pub(super) fn failures(&self) -> u32 {
        self.0
    }
}

pub(super) struct Admins {
    client: Client,
    app_name: String,
    /// Never empty: with no token, 3.3.0 and 3.3.1 still want the header.
    tokens: Vec<HeaderValue>,
    all: Vec<Admin>,
    /// The one that last accepted a call, so that a dead one costs one time-out and not one a call.
    preferred: AtomicUsize,
}

/// One admin, and what it has been found to accept. A wrong guess costs one refused request.
struct Admin {
    registry: Url,
    registry_remove: Url,
    callback: Url,
    token: AtomicUsize,
    wraps_callbacks: AtomicBool,
    status: Mutex<AdminStatus>,
}

/// What came of the last call to an admin.
#[derive(Clone, Serialize)]
pub(super) struct AdminStatus {
    /// Its address, without a password.
    pub(super) address: String,
    #[serde(serialize_with = "super::status::time")]
    last_accepted: Option<SystemTime>,
    pub(super) problem: Option<String>,
}

impl Admins {
    pub(super) fn new(settings: &Settings) -> Result<Self, HttpError> {
        let header = |text: &str| HeaderValue::from_str(text).expect("the settings were checked");
        let mut tokens = Vec::from_iter(settings.tokens.iter().map(|token| header(token.expose())));
        if tokens.is_empty() {
            tokens.push(header(""));
        }
        tokens
            .iter_mut()
            .for_each(|token| token.set_sensitive(true));
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, header(wire::JSON));
        headers.insert(wire::APP_HEADER, header(&settings.app_name));
        let client = net::client()
            // Java's executor knows no proxy variables, and an admin must reach this machine directly.
            .no_proxy()
            .timeout(settings.admin_timeout)
            .default_headers(headers)
            .build()?;
        Ok(Self {
            client,
            app_name: settings.app_name.clone(),
            tokens,
            all: settings.admins.iter().map(Admin::new).collect(),
            preferred: AtomicUsize::new(0),
        })
    }

    /// Tries each admin in turn. The failure is a refusal if any admin refused.
    pub(super) async fn call(&self, call: Call<'_>) -> Result<(), Failure> {
        let first = self.preferred.load(Relaxed);
        let mut worst = Failure::Unavailable("no admin is configured".into());
        for at in (first..self.all.len()).chain(0..first) {
            let admin = &self.all[at];
            let result = self.ask(admin, call).await;
            // A refused result may itself be at fault, which the reporter finds out and says.
            if !matches!((call, &result), (Call::Report(_), Err(Failure::Refused(_)))) {
                admin.note(result.as_ref().err().map(Failure::to_string));
            }
            match result {
                Ok(()) => {
                    self.preferred.store(at, Relaxed);
                    return Ok(());
                }
                Err(failure) if !matches!(worst, Failure::Refused(_)) => worst = failure,
                Err(_) => {}
            }
        }
        Err(worst)
    }

    pub(super) fn note_unroutable(&self, error: &std::io::Error) {
        for admin in &self.all {
            admin.note(Some(format!("cannot find a route to it: {error}")));
        }
    }

    /// `false` only if every call so far has failed.
    pub(super) fn may_know_us(&self) -> bool {
        let may = |admin: &AdminStatus| admin.last_accepted.is_some() || admin.problem.is_none();
        self.statuses().iter().any(may)
    }

    pub(super) fn statuses(&self) -> Vec<AdminStatus> {
        Vec::from_iter(self.all.iter().map(|admin| admin.status.lock().clone()))
    }

    /// A firewall that dislikes a message may just cut the connection, and a slow link may never carry a
    /// large batch in time. If the admin then takes an empty batch, that was as good as a refusal.
    async fn ask(&self, admin: &Admin, call: Call<'_>) -> Result<(), Failure> {
        match (call, self.in_either_shape(admin, call).await) {
            (Call::Report(_), Err(Failure::Unanswered(why))) => {
                match self.in_either_shape(admin, Call::Report(&[])).await {
                    Ok(()) => Err(Failure::Refused(why)),
                    Err(_) => Err(Failure::Unanswered(why)),
                }
            }
            (_, result) => result,
        }
    }

    /// The wrong shape of callback is refused before anything is stored, so trying both is safe.
    async fn in_either_shape(&self, admin: &Admin, call: Call<'_>) -> Result<(), Failure> {
        let wrapped = admin.wraps_callbacks.load(Relaxed);
        let first = self.with_either_token(admin, call, wrapped).await;
        if !matches!((call, &first), (Call::Report(_), Err(Failure::Refused(_)))) {
            return first;
        }
        match self.with_either_token(admin, call, !wrapped).await {
            Ok(()) => admin.wraps_callbacks.store(!wrapped, Relaxed),
            Err(Failure::Refused(_)) => return first,
            Err(other) => return Err(other),
        }
        Ok(())
    }

    async fn with_either_token(
        &self,
        admin: &Admin,
        call: Call<'_>,
        wrapped: bool,
    ) -> Result<(), Failure> {
        let mut token = admin.token.load(Relaxed);
        let mut result = self.post(admin, call, wrapped, token).await;
        if self.tokens.len() > 1 && matches!(result, Err(Failure::Token(_))) {
            token = 1 - token;
            result = self.post(admin, call, wrapped, token).await;
        }
        if !matches!(result, Err(Failure::Token(_))) {
            admin.token.store(token, Relaxed);
        }
        result
    }

    async fn post(
        &self,
        admin: &Admin,
        call: Call<'_>,
        wrapped: bool,
        token: usize,
    ) -> Result<(), Failure> {
        let registration = |key, address| {
            wire::encode(&Registration {
                registry_group: "EXECUTOR",
                registry_key: key,
                registry_value: address,
            })
        };
        let (url, body) = match call {
            Call::Register { key, address } => (&admin.registry, registration(key, address)),
            Call::Deregister { key, address } => {
                (&admin.registry_remove, registration(key, address))
            }
            Call::Report(outcomes) => (&admin.callback, wire::callback(outcomes, wrapped)),
        };
        let request = self.client.post(url.clone()).body(body);
        let request = request.header(wire::TOKEN_HEADER, self.tokens[token].clone());
        let reply = request.send().await.map_err(HttpError::from)?;
        let (status, location) = (reply.status(), reply.headers().get(LOCATION).cloned());
        let body = net::read_body(reply, MAX_REPLY_BYTES).await?;
        diagnosis::judge(status, location.as_ref(), &body, &self.app_name)
    }
}

impl Admin {
    fn new(base: &Url) -> Self {
        let route = |name| {
            let mut url = base.clone();
            url.set_path(&format!("{}/api/{name}", base.path().trim_end_matches('/')));
            url
        };
        let address = base.origin().ascii_serialization() + base.path().trim_end_matches('/');
        Self {
            registry: route("registry"),
            registry_remove: route("registryRemove"),
            callback: route("callback"),
            token: AtomicUsize::new(0),
            wraps_callbacks: AtomicBool::new(false),
            status: Mutex::new(AdminStatus {
                address,
                last_accepted: None,
                problem: None,
            }),
        }
    }

    /// Logs a problem when it begins, changes and ends, and not at every retry.
    fn note(&self, problem: Option<String>) {
        let mut status = self.status.lock();
        if problem.is_none() {
            status.last_accepted = Some(SystemTime::now());
        }
        if status.problem == problem {
            return;
        }
        status.problem.clone_from(&problem);
        let admin = status.address.clone();
        drop(status);
        match problem {
            Some(problem) => tracing::warn!(admin, "cannot use the XXL-JOB admin: {problem}"),
            None => tracing::info!(admin, "the XXL-JOB admin answers again"),
        }
    }
}

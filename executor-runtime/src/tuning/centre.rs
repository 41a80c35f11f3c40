//! Settings that a service feeds in from its own config centre.

use std::error::Error;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::time::{Instant, sleep_until};

use super::Tuner;
use super::resolve::Sources;
use super::state::{Cause, State, report};
use crate::alert::{Condition, Kind};
use crate::config::{Config, ConfigError, Format};
use crate::job::{Dispatcher, Records, StoreError};

/// The least time from one call of [`ConfigCentre::fetch`] to the next.
const LEAST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const LAST_GOOD: &str = "last_good";

/// Why a config centre could not be read. It is shown in alerts, so keep secrets out of it.
pub type CentreError = Box<dyn Error + Send + Sync>;

/// A source of settings such as Nacos, Apollo, Consul or a database table.
///
/// Its document is written like the config file, may have `pools`, `jobs` and the rules of `alerts`, and
/// wins over the file and the environment. The last good one is stored, and is in force from the next start
/// on, even while the centre cannot be reached.
///
/// ```
/// use executor_runtime::config::Format;
/// use executor_runtime::{CentreError, ConfigCentre};
///
/// struct Pushed(tokio::sync::mpsc::Receiver<String>);
///
/// impl ConfigCentre for Pushed {
///     fn name(&self) -> &str {
///         "nacos"
///     }
///
///     async fn fetch(&mut self) -> Result<(Format, String), CentreError> {
///         Ok((Format::Yaml, self.0.recv().await.ok_or("the listener has stopped")?))
///     }
/// }
/// ```
pub trait ConfigCentre: Send + 'static {
    /// What the API and alerts call it.
    fn name(&self) -> &str;

    /// The whole document. It may wait for a change, or answer at once: it is called again and again, at
    /// most once a second, and less often while it fails.
    ///
    /// It runs on the service's runtime, and is dropped when a drain begins.
    fn fetch(&mut self) -> impl Future<Output = Result<(Format, String), CentreError>> + Send;
}

type Follow = Box<dyn FnOnce(Tuner, Dispatcher) -> Pin<Box<dyn Future<Output = ()> + Send>> + Send>;

/// A config centre of any type.
pub(crate) struct Centre {
    pub(super) name: String,
    follow: Follow,
}

impl Centre {
    pub(crate) fn new(centre: impl ConfigCentre) -> Self {
        Self {
            name: centre.name().to_owned(),
            follow: Box::new(|tuner, dispatcher| Box::pin(follow(centre, tuner, dispatcher))),
        }
    }

    /// Follows it on the current runtime until the drain.
    pub(crate) fn spawn(self, tuner: Tuner, dispatcher: Dispatcher) {
        let mut following = tokio::spawn((self.follow)(tuner, dispatcher.clone()));
        tokio::spawn(async move {
            tokio::select! {
                () = dispatcher.draining() => following.abort(),
                _ = &mut following => {
                    let problem = format!("the client of config centre {} panicked", self.name);
                    report(&dispatcher, "centre", Some(problem), "its last good settings stay in force until a restart");
                }
            }
        });
    }
}

impl fmt::Debug for Centre {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Centre").field(&self.name).finish()
    }
}

async fn follow(mut centre: impl ConfigCentre, tuner: Tuner, dispatcher: Dispatcher) {
    let (mut in_force, mut pause) = (None, LEAST_PAUSE);
    let unreachable =
        |summary: &str| Condition::new(Kind::Config, summary).rule("centre_unreachable");
    loop {
        let asked = Instant::now();
        match centre.fetch().await {
            Ok(document) => {
                pause = LEAST_PAUSE;
                dispatcher.alerts().clear(unreachable(""));
                // One that was refused is tried again, as the file may since have gained what it needs.
                if in_force.as_ref() != Some(&document) {
                    let offered = document.clone();
                    in_force = tuner
                        .with(move |state| state.offer(&offered))
                        .await
                        .then_some(document);
                }
            }
            Err(error) => {
                pause = LONGEST_PAUSE.min(pause * 2);
                let summary = format!("config centre {} cannot be read: {error}", centre.name());
                let condition =
                    unreachable(&summary).advice("its last good settings stay in force");
                dispatcher.alerts().raise(condition);
            }
        }
        sleep_until(asked + pause).await;
    }
}

impl State {
    fn centre_records(&self) -> Records {
        self.dispatcher.records("tuning.centre")
    }

    /// Whether the document is now in force and stored.
    fn offer(&mut self, document: &(Format, String)) -> bool {
        let name = self
            .centre
            .as_ref()
            .map(|centre| centre.name.clone())
            .unwrap_or_default();
        self.take_document(
            document,
            &name,
            Cause::Source(&format!("config centre {name}")),
        ) && self.centre_records().put(LAST_GOOD, document).is_ok()
    }

    /// Puts the stored document in force, before the overrides that were made over it.
    pub(super) fn restore_centre(&mut self) -> Result<(), StoreError> {
        let name = self.centre.as_ref().map(|centre| centre.name.clone());
        if let Some(name) = name
            && let Some(json) = self.centre_records().get(LAST_GOOD)?
            && let Ok(document) = serde_json::from_value(json)
        {
            self.take_document(&document, &name, Cause::Start);
        }
        Ok(())
    }

    fn take_document(
        &mut self,
        (format, text): &(Format, String),
        name: &str,
        cause: Cause<'_>,
    ) -> bool {
        let taken = Config::from_centre(name, *format, text).and_then(|document| {
            self.refuse_remote_code(&document)?;
            let sources = Sources {
                centre: Some(Arc::new(document)),
                ..self.sources.clone()
            };
            self.switch(sources, cause)
        });
        let error = taken.err().map(|error| error.to_string());
        let problem = error
            .as_ref()
            .map(|error| format!("the config centre's document was refused: {error}"));
        report(
            &self.dispatcher,
            "centre",
            problem,
            "the last good settings stay in force",
        );
        let is_taken = error.is_none();
        if let Some(status) = &mut self.centre {
            status.loaded_at = if is_taken {
                SystemTime::now()
            } else {
                status.loaded_at
            };
            status.error = error;
        }
        is_taken
    }

    fn refuse_remote_code(&self, document: &Config) -> Result<(), ConfigError> {
        for (name, job) in document.jobs.sections() {
            if let Some(key) = job.local_only_key() {
                let permitted = self.sources.local.tuning.permit_remote_code();
                permitted.map_err(|error| document.error_at(&["jobs", name, key], error))?;
            }
        }
        Ok(())
    }
}

//! Reloads the config file.
//!
//! It compares contents, read through the path each time. Unlike a watch or a timestamp, that follows a
//! ConfigMap's swapped symlink, an editor's rename and a network file system alike.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::Subject;
use super::resolve::Sources;
use super::state::{Cause, State, report};
use crate::config::{Config, ConfigError, ConfigFile, Digest};
use crate::job::section;

/// How the file or the config centre stands.
#[derive(Clone)]
pub(crate) struct SourceStatus {
    pub(crate) name: String,
    /// When what it says was last put in force.
    pub(crate) loaded_at: SystemTime,
    /// Why what it says now is not.
    pub(crate) error: Option<String>,
    /// The edited keys that wait for a restart.
    pub(crate) restart_required: Vec<String>,
}

impl SourceStatus {
    pub(super) fn new(name: String) -> Self {
        Self {
            name,
            loaded_at: SystemTime::now(),
            error: None,
            restart_required: Vec::new(),
        }
    }
}

type Contents = Result<Digest, ConfigError>;

pub(super) struct Watcher {
    file: Arc<ConfigFile>,
    /// What the executor started with, which code may have changed after it was loaded.
    started: Arc<Config>,
    /// The file alone at that time.
    original: Config,
    began_blank: bool,
    every: Option<Duration>,
    polled: Instant,
    judged: Contents,
    /// New contents, seen once. The file may be half written, so they count only when seen again.
    pending: Option<Contents>,
}

impl Watcher {
    pub(super) fn new(config: &Arc<Config>) -> Option<Self> {
        let loaded = config.loaded()?;
        Some(Self {
            judged: Ok(loaded.digest),
            file: Arc::clone(&loaded.file),
            started: Arc::clone(config),
            original: loaded.config.clone(),
            began_blank: loaded.digest.is_blank,
            every: config.tuning.reload,
            polled: Instant::now(),
            pending: None,
        })
    }

    /// The file's new configuration, if it has one.
    pub(super) fn poll(&mut self) -> Option<Result<Config, ConfigError>> {
        if self.polled.elapsed() < self.every? && self.pending.is_none() {
            return None;
        }
        self.polled = Instant::now();
        let text = self.file.read();
        let contents = text.as_deref().map(Digest::of).map_err(Clone::clone);
        let pending = self.pending.take();
        if contents == self.judged {
            return None;
        }
        if pending.as_ref() != Some(&contents) {
            self.pending = Some(contents);
            return None;
        }
        self.judged = contents;
        Some(text.and_then(|text| {
            match text.trim().is_empty() && !self.began_blank {
                // As `generate > file` leaves it when it is slow or fails.
                true => Err(self
                    .file
                    .error("the file is empty; if that is meant, put a comment in it")),
                false => self.file.parse(&text),
            }
        }))
    }

    pub(super) fn apply(&mut self, reading: Result<Config, ConfigError>, state: &mut State) {
        let outcome = reading.and_then(|config| self.switch(config, state));
        let Some(status) = &mut state.file else {
            return;
        };
        match outcome {
            Ok(restart_required) => {
                tracing::info!(file = status.name, "the configuration was reloaded");
                *status = SourceStatus {
                    restart_required,
                    ..SourceStatus::new(self.file.name())
                };
            }
            Err(error) => {
                // The first is an alert, which a second mistake does not send again.
                if status.error.replace(error.to_string()).is_some() {
                    tracing::warn!(%error, "the configuration was still not reloaded");
                }
            }
        }
        let broken = status
            .error
            .as_ref()
            .map(|error| format!("the configuration file was not reloaded: {error}"));
        let advice = "the last good settings stay in force; mend the file before a restart, which it would stop";
        report(&state.dispatcher, "file", broken, advice);
        let keys = status.restart_required.join(", ");
        let waiting = (!keys.is_empty())
            .then(|| format!("{} has edits that need a restart: {keys}", status.name));
        report(
            &state.dispatcher,
            "restart",
            waiting,
            "restart the service, or undo these edits; all others are in force",
        );
    }

    /// Returns the keys that need a restart.
    fn switch(
        &mut self,
        mut edited: Config,
        state: &mut State,
    ) -> Result<Vec<String>, ConfigError> {
        let catalog = state.dispatcher.catalog();
        catalog.adopt_names(&mut self.original)?;
        catalog.adopt_names(&mut edited)?;
        let (local, mut restart_required) = self.started.reloaded(&self.original, edited);
        catalog.check_names(&local)?;
        let channels = state.dispatcher.plan_channels(&local)?;
        let every = local.tuning.reload;
        let sources = Sources {
            local: Arc::new(local),
            ..state.sources.clone()
        };
        state.switch(
            sources,
            Cause::Source(&format!("file {}", self.file.name())),
        )?;
        if let Err(error) = state.dispatcher.channels().apply(channels) {
            tracing::error!(%error, "cannot start a thread for an alert channel");
            restart_required.push("alerts.channels".to_owned());
        }
        self.every = every;
        Ok(restart_required)
    }
}

/// The subjects whose section in some document differs.
pub(super) fn edited_subjects(old: &Sources, new: &Sources) -> BTreeSet<Subject> {
    fn edited<T: PartialEq>(
        [old, new]: [&Config; 2],
        sections: fn(&Config) -> &BTreeMap<String, T>,
    ) -> std::vec::IntoIter<String> {
        let (old, new) = (sections(old), sections(new));
        let names = old.keys().chain(new.keys());
        names
            .filter(|name| old.get(*name) != new.get(*name))
            .cloned()
            .collect::<Vec<_>>()
            .into_iter()
    }

    let nothing = Config::default();
    let centres = [old, new].map(|sources| sources.centre.as_deref().unwrap_or(&nothing));
    let mut subjects = BTreeSet::from([Subject::Alerts]);
    for pair in [[&*old.local, &*new.local], centres] {
        subjects.extend(edited(pair, |config| &config.pools).map(Subject::Pool));
        let jobs = pair[0].jobs.differing(&pair[1].jobs).into_iter();
        subjects.extend(jobs.map(|name| Subject::Job(name.into())));
        subjects.extend(edited(pair, |config| &config.alerts.pools).map(Subject::PoolAlerts));
        subjects.extend(edited(pair, |config| &config.alerts.jobs).map(Subject::JobAlerts));
    }
    subjects
}

/// The edited keys whose values are never shown.
pub(super) fn hidden_edits(old: &Sources, new: &Sources) -> BTreeMap<Subject, Vec<&'static str>> {
    let mut edits = BTreeMap::<_, Vec<_>>::new();
    if old.local.alerts.channels != new.local.alerts.channels {
        edits.insert(Subject::Alerts, vec!["channels"]);
    }
    for (old, new) in old.documents().zip(new.documents()) {
        for name in old.jobs.differing(&new.jobs) {
            let keys = (old.jobs.section(name).zip(new.jobs.section(name)))
                .map(|(before, after)| section::local_edits(&before, &after));
            if let Some(keys) = keys.filter(|keys| !keys.is_empty()) {
                edits
                    .entry(Subject::Job(name.into()))
                    .or_default()
                    .extend(keys);
            }
        }
    }
    edits
}

//! Settings that change while the executor runs: over the API, by a reload, from a config centre, by code,
//! or by automatic sizing.
//!
//! Every change takes the same steps under one lock. The [`Resolver`](resolve::Resolver) works out what the
//! subjects it touches would be, and checks that; the result is a plan; and the [`State`] records the plan
//! and puts it in force. Triggers and tasks never take that lock.

mod audit;
mod book;
mod centre;
mod edit;
mod install;
mod overrides;
mod pools;
mod reconcile;
mod reload;
mod resolve;
mod revert;
mod sizer;
mod state;
mod storage;
mod subject;
mod value;

use std::fmt;
use std::io;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use serde::Deserialize;

pub(crate) use self::audit::{Action, Difference, Entry, redact};
pub(crate) use self::centre::Centre;
pub use self::centre::{CentreError, ConfigCentre};
pub(crate) use self::edit::{Edit, Receipt, Snapshot, Terms, TuneError};
pub(crate) use self::overrides::{Author, Layer};
pub(crate) use self::reload::SourceStatus;
use self::reload::Watcher;
use self::resolve::Sources;
pub(crate) use self::resolve::{Provenance, Source};
use self::state::{Cause, State};
pub(crate) use self::subject::{Subject, Values};
use crate::config::{Config, ConfigError};
use crate::job::{Dispatcher, JobEdit, StoreError};

/// How often expiries and direct changes are looked for.
const TICK: Duration = Duration::from_millis(250);
const SAMPLE_EVERY: Duration = Duration::from_secs(1);

/// A handle to an executor's settings.
#[derive(Clone)]
pub(crate) struct Tuner(Arc<Mutex<State>>);

/// Where the settings come from, and what overrides them.
pub(crate) struct Overview {
    pub(crate) file: Option<SourceStatus>,
    pub(crate) centre: Option<SourceStatus>,
    pub(crate) overrides: Vec<(Subject, Layer)>,
}

impl Tuner {
    /// Lays what was stored over the settings that the executor was assembled with. Nothing that is stored
    /// can keep it from starting.
    pub(crate) fn new(
        dispatcher: Dispatcher,
        config: Arc<Config>,
        centre: Option<&Centre>,
    ) -> Result<Self, StoreError> {
        let mut state = State {
            dispatcher: dispatcher.clone(),
            file: (config.loaded()).map(|loaded| SourceStatus::new(loaded.file.name())),
            centre: centre.map(|centre| SourceStatus::new(centre.name.clone())),
            sources: Sources {
                local: config,
                centre: None,
            },
            overrides: Default::default(),
            applied: Default::default(),
            sizing: Default::default(),
            direct_changes: Default::default(),
            last_id: 0,
            unsaved: Default::default(),
            unsaved_entries: Vec::new(),
        };
        state.restore()?;
        state.restore_centre()?;
        state.put_stored_in_force();

        let tuner = Self(Arc::new(Mutex::new(state)));
        let weak = Arc::downgrade(&tuner.0);
        dispatcher.catalog().exchange.apply.get_or_init(|| {
            Box::new(move |edit| match weak.upgrade() {
                Some(state) => state.lock().adopt(edit),
                None => Err(ConfigError::new("the executor has stopped")),
            })
        });
        Ok(tuner)
    }

    /// Starts the thread that reloads, expires and resizes until the drain. Reading and parsing a file can
    /// take too long for the supervisor's.
    pub(crate) fn start(&self) -> io::Result<()> {
        let state = Arc::downgrade(&self.0);
        let watcher = Watcher::new(&self.0.lock().sources.local);
        let thread = thread::Builder::new().name("executor-tuning".into());
        thread.spawn(move || tend(&state, watcher)).map(drop)
    }

    /// Runs `work` off the async threads, since a reload may hold the lock.
    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut State) -> T + Send + 'static,
    ) -> T {
        let state = Arc::clone(&self.0);
        let done = tokio::task::spawn_blocking(move || {
            let mut state = state.lock();
            state.catch_up();
            work(&mut state)
        });
        match done.await.map_err(|error| error.try_into_panic()) {
            Ok(result) => result,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The runtime is shutting down, and is about to drop this task too.
            Err(Err(_)) => std::future::pending().await,
        }
    }

    pub(crate) async fn show(&self, subject: Subject) -> Result<Snapshot, TuneError> {
        self.with(move |state| state.show(&subject)).await
    }

    /// Like [`show`](Self::show) for each, which would look over every pool each time.
    pub(crate) async fn show_all(
        &self,
        subjects: Vec<Subject>,
    ) -> Vec<Result<Snapshot, TuneError>> {
        self.with(move |state| subjects.iter().map(|it| state.show(it)).collect())
            .await
    }

    pub(crate) async fn edit(
        &self,
        subject: Subject,
        edit: Edit,
        terms: Terms,
    ) -> Result<Receipt, TuneError> {
        self.with(move |state| state.edit(&subject, edit, &terms))
            .await
    }

    pub(crate) async fn revert(
        &self,
        id: u64,
        terms: Terms,
    ) -> Result<(Subject, Receipt), TuneError> {
        self.with(move |state| state.revert(id, &terms)).await
    }

    pub(crate) async fn entry(&self, id: u64) -> Result<Entry, TuneError> {
        self.with(move |state| state.entry(id)).await
    }

    /// Up to `limit` entries of the audit trail that are older than `before`, newest first.
    pub(crate) async fn audit(
        &self,
        subject: Option<String>,
        before: Option<u64>,
        limit: usize,
    ) -> Result<Vec<Entry>, TuneError> {
        const BATCH: usize = 200;
        self.with(move |state| {
            let (mut found, mut before) = (Vec::new(), before.map(Entry::key));
            while found.len() < limit {
                let batch =
                    state
                        .audit_records()
                        .scan_back::<Entry>("", before.as_deref(), BATCH)?;
                let Some((last, _)) = batch.last() else { break };
                before = Some(last.clone());
                let entries = batch.into_iter().map(|(_, entry)| entry);
                found.extend(entries.filter(|entry| {
                    subject
                        .as_ref()
                        .is_none_or(|subject| *subject == entry.subject)
                }));
            }
            found.truncate(limit);
            Ok(found)
        })
        .await
    }

    /// The definitions of jobs are left out, unless they are set aside.
    pub(crate) async fn overview(&self) -> Overview {
        self.with(|state| {
            let layers = state.overrides.iter().flat_map(|(subject, overrides)| {
                let notable = overrides
                    .layers
                    .into_iter()
                    .filter(|layer| !layer.creates || layer.set_aside.is_some());
                notable.map(move |layer| (subject.clone(), layer))
            });
            Overview {
                file: state.file.clone(),
                centre: state.centre.clone(),
                overrides: layers.collect(),
            }
        })
        .await
    }
}

impl fmt::Debug for Tuner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tuner").finish_non_exhaustive()
    }
}

impl State {
    /// Takes in what has happened by itself.
    fn catch_up(&mut self) {
        self.absorb_direct_changes();
        let now = SystemTime::now();
        self.review("ttl", |overrides| {
            overrides.layers.iter().any(|layer| layer.has_expired(now))
        });
        self.save_backlog();
    }

    /// Takes over a job's overrides from the cluster.
    fn adopt(&mut self, edit: JobEdit) -> Result<(), ConfigError> {
        #[derive(Default, Deserialize)]
        struct Shared {
            layers: Vec<Layer>,
        }

        let shared = edit
            .state
            .map(serde_json::from_value)
            .transpose()
            .map_err(ConfigError::new)?;
        let (Shared { mut layers }, subject) = (shared.unwrap_or_default(), Subject::Job(edit.job));
        // What another node says of an edit is checked like the API's own words.
        layers.iter_mut().for_each(|layer| layer.by = Author::Api);
        layers.retain(|layer| !layer.has_expired(SystemTime::now()));
        if layers != self.overrides_of(&subject).shared() {
            let resolver = self.resolver(&self.sources);
            let beneath = resolver.written(&subject);
            let subjects = [(subject, overrides::Overrides { layers, beneath })];
            let plan = resolver.reconcile(subjects.into(), &self.overrides);
            self.carry_out(plan, Cause::Cluster);
            self.review_set_aside();
        }
        Ok(())
    }
}

fn tend(state: &Weak<Mutex<State>>, mut watcher: Option<Watcher>) {
    let mut sampled = Instant::now();
    loop {
        thread::sleep(TICK);
        let reading = watcher.as_mut().and_then(Watcher::poll);
        let Some(state) = state.upgrade() else { return };
        let mut state = state.lock();
        if state.dispatcher.is_draining() {
            return;
        }
        state.catch_up();
        if let Some((watcher, reading)) = watcher.as_mut().zip(reading) {
            watcher.apply(reading, &mut state);
        }
        if sampled.elapsed() >= SAMPLE_EVERY {
            sampled = Instant::now();
            state.resize_pools();
        }
    }
}

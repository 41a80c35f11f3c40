//! Opening and closing.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::directory::Directory;
use super::journal::{self, Journal};
use super::keeper::{Keeper, PROMPT_LINES};
use super::layer::Layer;
use super::tables::{Order, Tables};
use super::{Inner, State, Store, StoreError, Writer, keys};
use crate::config::StoreConfig;

/// A journal of this size goes into the tables. It sets the memory that a steady load takes.
const LAYER_BYTES: u64 = 2 * 1024 * 1024;
/// The most that a journal grows meanwhile, which bounds both memory and start-up.
const BEHIND_BYTES: u64 = 8 * 1024 * 1024;
/// The most that a store in memory takes, whatever `max_size` says.
const IN_MEMORY_BYTES: u64 = 64 * 1024 * 1024;

impl Store {
    /// Opens the store under `data_dir`, or makes it. A store that cannot be opened is left as it is.
    pub(crate) fn open(data_dir: &Path, config: &StoreConfig) -> Result<Self, StoreError> {
        if config.in_memory {
            return Self::in_memory(config);
        }
        let directory = Directory::lock(data_dir)?;
        let exists = directory.has_store()?;
        if !exists {
            directory.clear_unfinished()?;
        }
        let tables = Tables::open(directory.tables(), exists)?;
        if !exists {
            Journal::open(directory.journal(1), 0)?;
            directory.write_format()?;
        }

        let mut state = read_tables(&tables)?;
        let (stored, mut length) = (state.generation, 0);
        let newest = directory.journals()?.last().copied().unwrap_or(0);
        for generation in stored + 1..=newest.max(stored + 1) {
            let path = directory.journal(generation);
            if !path.exists() {
                return Err(StoreError::damaged(&path, "the file is missing"));
            }
            length = journal::replay(&path, |batch| {
                state.accept(batch);
                state.catch_up();
            })?;
            state.generation = generation;
        }
        let journal = Journal::open(directory.journal(state.generation), length)?;
        let store = Self::start(config, Some((directory, journal)), tables, state)?;
        store.remove_journals(stored)?;
        Ok(store)
    }

    /// A store that keeps nothing on disk.
    pub(crate) fn in_memory(config: &StoreConfig) -> Result<Self, StoreError> {
        Self::start(config, None, Tables::in_memory(), State::default())
    }

    fn start(
        config: &StoreConfig,
        files: Option<(Directory, Journal)>,
        tables: Tables,
        state: State,
    ) -> Result<Self, StoreError> {
        let (directory, journal) = files.unzip();
        let max_size = match directory {
            Some(_) => config.max_size,
            None => config.max_size.min(IN_MEMORY_BYTES),
        };
        let last_stored = tables
            .all(keys::RUN, Order::Descending)
            .next()
            .transpose()?;
        let last_id = (last_stored.map(|(key, _)| keys::trailing(&key)))
            .max(state.active.runs.keys().next_back().copied());
        let inner = Arc::new(Inner {
            config: config.clone(),
            max_size,
            layer_bytes: LAYER_BYTES.min(max_size / 64) as usize,
            behind_bytes: BEHIND_BYTES.min(max_size / 32) as usize,
            directory,
            tables,
            state: state.into(),
            writer: Writer {
                journal,
                ..Writer::default()
            }
            .into(),
            synced: 0.into(),
            last_id: last_id.unwrap_or(0).into(),
            unwritten_logs: Default::default(),
            prompt_lines: PROMPT_LINES.into(),
            closing: false.into(),
            keeper: Default::default(),
            keeper_handle: Default::default(),
            changed: Default::default(),
            reported: Default::default(),
        });
        let keeper =
            Keeper::spawn(Arc::downgrade(&inner)).map_err(StoreError::io(&inner.path()))?;
        inner.keeper.get_or_init(|| keeper.thread().clone());
        *inner.keeper_handle.lock() = Some(keeper);
        Ok(Self(inner))
    }

    /// Writes and syncs what is left, and lets another executor have the directory. Reads still work.
    pub(crate) fn close(&self) {
        let Some(keeper) = self.keeper_handle.lock().take() else {
            return;
        };
        self.closing.store(true, Relaxed);
        self.tables.stop_rewriting();
        keeper.thread().unpark();
        let _ = keeper.join();
        self.mend_journal();
        self.write_logs();
        self.flush();
        if let Err(error) = self.sync().and_then(|()| self.fault().map_or(Ok(()), Err)) {
            tracing::error!(%error, "the latest changes may not have been stored");
        }
        let writer = self.writer.lock();
        self.state.lock().journal_fault = Some(StoreError::Closed);
        drop(writer);
        self.changed.notify_waiters();
        self.directory.iter().for_each(Directory::unlock);
    }
}

fn read_tables(tables: &Tables) -> Result<State, StoreError> {
    let number = |key| Ok((tables.get(&[key])?).map_or(0, |number| keys::leading(&number)));
    let last_once = tables.all(keys::ONCE, Order::Descending).next();
    let mut state = State {
        active: Layer::empty(number(keys::ID_LEAD)?),
        generation: number(keys::GENERATION)?,
        last_once: last_once.transpose()?.map(|(key, _)| key),
        ..State::default()
    };
    let mut unreported = (tables.all(keys::UNREPORTED, Order::Ascending))
        .map(|entry| entry.map(|(key, ended_at)| (keys::leading(&ended_at), keys::trailing(&key))))
        .collect::<Result<Vec<_>, _>>()?;
    unreported.sort_unstable();
    (unreported.into_iter()).for_each(|(_, id)| state.outbox.push(id));
    Ok(state)
}

//! Runs, their logs, unreported results and other parts' records, kept across restarts.
//!
//! A change is a [`Batch`]. It is appended to the [journal], with one `write`, and applied to the active
//! [layer] in memory. When that has grown, the [keeper]'s thread freezes it, starts a new journal and
//! moves the frozen layer into the [tables]. Reads look in the active layer, the frozen one and the
//! tables, in that order. Opening replays the journals that the tables do not hold yet.
//!
//! There are two ways to write:
//!
//! 1. [`commit`](Inner::commit) is for what may be refused: a trigger, a start, a record. If the journal
//!    does not take it, it has not happened.
//! 2. [`stage`](Inner::stage) is for what has happened already: a run's end, a log line. It does no I/O, so
//!    it may be called under other locks, and [`flush`](Inner::flush) follows once they are released. While
//!    the disk fails, what is staged waits in memory. That is bounded, as nothing new starts meanwhile.
//!
//! Locks are taken in this order: `synced`, `writer`, a log's lines, `state`. No I/O is done under `state`.

mod batch;
mod directory;
mod error;
mod journal;
mod keeper;
mod keys;
mod layer;
mod log;
mod open;
mod outbox;
mod read;
mod records;
mod retention;
mod rewriter;
mod row;
mod run;
mod tables;

use std::ops::Deref;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64};
use std::sync::{Arc, OnceLock, Weak};
use std::thread::{JoinHandle, Thread};
use std::time::SystemTime;

use lsm_tree::Slice;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

pub(crate) use self::batch::Batch;
use self::batch::Change;
use self::directory::Directory;
pub use self::error::StoreError;
use self::journal::Journal;
use self::layer::Layer;
pub use self::log::{LogLine, LogPage};
pub(crate) use self::log::{RunLog, clip};
use self::outbox::Outbox;
pub use self::records::{Records, Writes};
pub(crate) use self::run::Terms;
pub use self::run::{Cause, Progress, Run, RunId, RunPage, RunQuery, RunStatus, Tries};
use self::tables::Tables;
use crate::config::StoreConfig;

/// With this much unapplied, the keeper is woken, so that no reader has much to catch up on.
const CATCH_UP_BYTES: usize = 64 * 1024;
/// A buffer that has grown past this is not kept for the next write.
const KEPT_BUFFER_BYTES: usize = 64 * 1024;

#[derive(Clone)]
pub(crate) struct Store(Arc<Inner>);

pub(crate) struct Inner {
    config: StoreConfig,
    max_size: u64,
    /// The size at which the active layer goes into the tables.
    layer_bytes: usize,
    /// The size past which new work waits for that.
    behind_bytes: usize,
    /// `None` for a store in memory.
    directory: Option<Directory>,
    tables: Tables,
    state: Mutex<State>,
    writer: Mutex<Writer>,
    /// How many writes are known to be on the disk itself.
    synced: Mutex<u64>,
    last_id: AtomicU64,
    /// Logs with lines that are in memory alone.
    unwritten_logs: Mutex<Vec<Weak<RunLog>>>,
    prompt_lines: AtomicI32,
    closing: AtomicBool,
    keeper: OnceLock<Thread>,
    keeper_handle: Mutex<Option<JoinHandle<()>>>,
    /// A fault has come or gone, the layers have room again, or results were evicted.
    pub(crate) changed: Notify,
    /// The outbox may have a new run.
    pub(crate) reported: Notify,
}

#[derive(Default)]
struct State {
    active: Layer,
    /// Changes that the next reader, or the keeper, puts into `active`. Workers only copy bytes here. If they
    /// built the layer, each of their allocator's arenas would in time keep a layer's worth of memory.
    unapplied: Vec<u8>,
    frozen: Option<Arc<Layer>>,
    /// That of the active layer's journal.
    generation: u64,
    /// The frames of staged batches that are not in the journal yet.
    unwritten: Vec<u8>,
    outbox: Outbox,
    has_new_report: bool,
    evicted_results: u64,
    /// The greatest idempotency key in the tables.
    last_once: Option<Slice>,
    /// While this is set, nothing is written to the journal.
    journal_fault: Option<StoreError>,
    /// A sync failed, so the journal may lack what it took, and only a checkpoint makes that good.
    journal_has_gap: bool,
    tables_fault: Option<StoreError>,
}

#[derive(Default)]
struct Writer {
    journal: Option<Journal>,
    buffer: Vec<u8>,
    writes: u64,
}

impl Deref for Store {
    type Target = Inner;

    fn deref(&self) -> &Inner {
        &self.0
    }
}

impl State {
    fn accept(&mut self, batch: &[u8]) {
        self.active.bytes += batch.len();
        self.unapplied.extend_from_slice(batch);
        self.has_new_report |= batch::changes(batch).any(|(change, ..)| change == Change::Report);
    }

    fn catch_up(&mut self) {
        for (change, key, value) in batch::changes(&self.unapplied) {
            self.active.apply(change, key, value);
            match change {
                Change::Report => self.outbox.push(keys::leading(key)),
                Change::Acknowledge => self.outbox.remove(keys::leading(key)),
                _ => {}
            }
        }
        self.unapplied.clear();
        self.unapplied.shrink_to(4 * CATCH_UP_BYTES);
    }
}

impl Inner {
    /// Whether what is stored outlives the process.
    pub(crate) fn is_durable(&self) -> bool {
        self.directory.is_some()
    }

    /// Reserves `count` consecutive ids and returns the first. Ids keep up with the microseconds since the
    /// epoch, so a span of time is a range of ids, and a lost data directory does not bring old ids back.
    pub(crate) fn reserve_ids(&self, count: u32, now: SystemTime) -> RunId {
        let first = |last: RunId| (last + 1).max(row::stamp(now) / 1_000);
        let reserve = |last| first(last) + RunId::from(count) - 1;
        first(self.last_id.update(Relaxed, Relaxed, reserve))
    }

    /// Hands `batch` to the operating system and applies it, or does neither.
    pub(crate) fn commit(&self, batch: &Batch) -> Result<(), StoreError> {
        let mut writer = self.writer.lock();
        self.check_writable()?;
        self.write(&mut writer, Some(batch))
    }

    /// Like [`commit`](Self::commit), and waits for the disk if the config asks for that.
    pub(crate) fn commit_synced(&self, batch: &Batch) -> Result<(), StoreError> {
        self.commit(batch)?;
        self.sync_if_asked()
    }

    /// Applies `batch` now, and leaves writing it to the next flush or commit.
    pub(crate) fn stage(&self, batch: &Batch) {
        self.stage_in(&mut self.state.lock(), batch);
    }

    fn stage_in(&self, state: &mut State, batch: &Batch) {
        if self.is_durable() {
            journal::frame(&batch.0, &mut state.unwritten);
        }
        self.apply(state, batch);
    }

    fn apply(&self, state: &mut State, batch: &Batch) {
        let needs_keeper = |state: &State| {
            [
                state.active.bytes >= self.layer_bytes,
                state.unapplied.len() >= CATCH_UP_BYTES,
            ]
        };
        let before = needs_keeper(state);
        state.accept(&batch.0);
        if needs_keeper(state) != before {
            self.keeper.get().into_iter().for_each(Thread::unpark);
        }
    }

    /// The state, with every change so far in the active layer and the outbox.
    fn current(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        state.catch_up();
        state
    }

    /// Writes what is staged, unless the disk is failing. One write serves every thread that waits here.
    pub(crate) fn flush(&self) {
        let mut writer = self.writer.lock();
        let mut state = self.state.lock();
        let has_work = !state.unwritten.is_empty() && state.journal_fault.is_none();
        let has_new_report = std::mem::take(&mut state.has_new_report);
        drop(state);
        if has_work {
            let _ = self.write(&mut writer, None);
        }
        drop(writer);
        if has_new_report {
            self.reported.notify_waiters();
        }
    }

    /// Makes what is staged as safe as [`commit_synced`](Self::commit_synced) would, or says why it is not.
    pub(crate) fn secure(&self) -> Result<(), StoreError> {
        self.flush();
        let fault = self.state.lock().journal_fault.clone();
        fault.map_or_else(|| self.sync_if_asked(), Err)
    }

    /// Writes what is staged and then `batch`, in one call.
    fn write(&self, writer: &mut Writer, batch: Option<&Batch>) -> Result<(), StoreError> {
        if let Some(journal) = &mut writer.journal {
            let frames = &mut writer.buffer;
            std::mem::swap(frames, &mut self.state.lock().unwritten);
            let staged = frames.len();
            batch.inspect(|batch| journal::frame(&batch.0, frames));
            if let Err(error) = journal.append(frames) {
                self.set_journal_fault(&error);
                let unwritten = &mut self.state.lock().unwritten;
                unwritten.splice(..0, frames.drain(..).take(staged));
                return Err(error);
            }
            frames.clear();
            frames.shrink_to(KEPT_BUFFER_BYTES);
            writer.writes += 1;
        }
        batch.inspect(|batch| self.apply(&mut self.state.lock(), batch));
        Ok(())
    }

    /// Whether acknowledgements wait for the disk itself.
    pub(crate) fn syncs(&self) -> bool {
        self.config.sync && self.is_durable()
    }

    pub(crate) fn sync_if_asked(&self) -> Result<(), StoreError> {
        if self.syncs() { self.sync() } else { Ok(()) }
    }

    /// Waits until all that has been written is on the disk. One sync serves every thread that waits here.
    pub(crate) fn sync(&self) -> Result<(), StoreError> {
        let wanted = self.writer.lock().writes;
        let mut synced = self.synced.lock();
        if *synced >= wanted {
            return Ok(());
        }
        // A sync after one that failed may succeed although the data is gone.
        let state = self.state.lock();
        let is_suspect = state.journal_has_gap || state.frozen.is_some();
        if let Some(fault) = state.journal_fault.clone().filter(|_| is_suspect) {
            return Err(fault);
        }
        drop(state);
        let writer = self.writer.lock();
        let (Some(journal), writes) = (&writer.journal, writer.writes) else {
            return Ok(());
        };
        let (file, path) = (Arc::clone(&journal.file), journal.path.clone());
        drop(writer);
        if let Err(error) = file.sync_data().map_err(StoreError::io(&path)) {
            let _writer = self.writer.lock();
            self.set_journal_fault(&error);
            self.state.lock().journal_has_gap = true;
            return Err(error);
        }
        *synced = writes;
        Ok(())
    }

    fn set_journal_fault(&self, error: &StoreError) {
        (self.state.lock().journal_fault).get_or_insert_with(|| error.clone());
        self.changed.notify_waiters();
    }

    /// Fails if a commit would be refused.
    pub(crate) fn check_writable(&self) -> Result<(), StoreError> {
        let state = self.state.lock();
        let is_behind = state.active.bytes > self.behind_bytes;
        let of_tables = state.tables_fault.as_ref().filter(|_| is_behind);
        (state.journal_fault.as_ref().or(of_tables)).map_or(Ok(()), |fault| Err(fault.clone()))
    }

    /// Whether changes come faster than the tables take them, so that new work should wait for
    /// [`changed`](Self::changed).
    pub(crate) fn is_behind(&self) -> bool {
        self.state.lock().active.bytes > self.behind_bytes
    }

    /// Waits while the store is behind, unless it is failing too.
    pub(crate) async fn room(&self) {
        while self.is_behind() {
            let changed = self.changed.notified();
            if !self.is_behind() || self.check_writable().is_err() {
                return;
            }
            changed.await;
        }
    }

    /// What is wrong with the disk, if anything is.
    pub(crate) fn fault(&self) -> Option<StoreError> {
        let state = self.state.lock();
        let fault = state.journal_fault.as_ref().or(state.tables_fault.as_ref());
        fault.filter(|fault| **fault != StoreError::Closed).cloned()
    }

    /// How many unreported results were given up since the last call.
    pub(crate) fn take_evicted_results(&self) -> u64 {
        std::mem::take(&mut self.state.lock().evicted_results)
    }

    fn is_closing(&self) -> bool {
        self.closing.load(Relaxed)
    }

    fn path(&self) -> PathBuf {
        (self.directory.as_ref())
            .map_or_else(|| "memory".into(), |directory| directory.path.clone())
    }
}

#[cfg(test)]
mod tests;

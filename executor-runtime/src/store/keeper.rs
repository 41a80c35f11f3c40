//! The store's own thread, which does whatever may wait for the disk.
//!
//! Merging and evicting can take seconds, so it leaves them to the [rewriter](super::rewriter).

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::journal::Journal;
use super::layer::Layer;
use super::retention::EVICT_AT;
use super::rewriter::{Rewrite, Rewriter};
use super::{Batch, Inner, StoreError, keys};

/// How long a line of a busy log may be in memory alone, and how often a failed disk is tried.
const TICK: Duration = Duration::from_millis(200);
const SYNC_EVERY: Duration = Duration::from_secs(1);
const RETRY_TABLES_AFTER: Duration = Duration::from_secs(2);
const CHECK_AGE_EVERY: Duration = Duration::from_secs(600);
/// How many layers are merged at once, under load and when it is quiet.
const MERGE_AT: usize = 24;
const MERGE_QUIET_AT: usize = 3;
const QUIET_AFTER: Duration = Duration::from_secs(2);
/// This many log lines in a tick are written at once. The others wait for the tick, or for their run's end.
pub(super) const PROMPT_LINES: i32 = 200;

pub(super) struct Keeper {
    ticked: Instant,
    synced: Instant,
    checked_age: Option<Instant>,
    tables_failed: Option<Instant>,
    checkpointed: Instant,
    /// Too little was written in a whole tick to wake this thread.
    is_lull: bool,
    /// The last merge was under load, and left tables that a quiet one would join.
    merged_in_haste: bool,
    /// If an eviction could not get below its mark, the next waits until the tables have grown to this.
    evict_above: u64,
    rewriter: Rewriter,
}

impl Keeper {
    pub(super) fn spawn(store: Weak<Inner>) -> std::io::Result<JoinHandle<()>> {
        let mut keeper = Self {
            ticked: Instant::now(),
            synced: Instant::now(),
            checked_age: None,
            tables_failed: None,
            checkpointed: Instant::now(),
            is_lull: false,
            merged_in_haste: false,
            evict_above: 0,
            rewriter: Rewriter::default(),
        };
        let thread = thread::Builder::new().name("executor-store".into());
        thread.spawn(move || {
            thread::park_timeout(TICK);
            while let Some(store) = store.upgrade().filter(|store| !store.is_closing()) {
                keeper.tend(&store);
                drop(store);
                let parked = Instant::now();
                thread::park_timeout(TICK);
                keeper.is_lull = parked.elapsed() >= TICK;
            }
            keeper.rewriter.stop();
        })
    }

    fn tend(&mut self, store: &Arc<Inner>) {
        drop(store.current());
        if self.ticked.elapsed() >= TICK {
            self.ticked = Instant::now();
            store.prompt_lines.store(PROMPT_LINES, Relaxed);
            store.mend_journal();
            if store.check_writable().is_ok() && !store.is_behind() {
                store.write_logs();
            }
            store.trim_outbox();
        }
        if self.synced.elapsed() >= SYNC_EVERY {
            self.synced = Instant::now();
            let _ = store.sync();
        }
        if let Err(error) = self.tend_tables(store) {
            self.tables_failed = Some(Instant::now());
            store.set_tables_fault(Some(error));
        }
    }

    fn tend_tables(&mut self, store: &Arc<Inner>) -> Result<(), StoreError> {
        if let Some(done) = self.rewriter.finished(store) {
            if done? == Rewrite::Evict {
                self.evict_above = store.tables.bytes() + store.share(5);
            }
            if self.tables_failed.is_none() {
                store.set_tables_fault(None);
            }
        }
        let rewrite = self.rewriter.current();
        if let Some(failed) = self.tables_failed {
            if failed.elapsed() < RETRY_TABLES_AFTER || rewrite.is_some() {
                return Ok(());
            }
            store.tables.tidy()?;
            self.tables_failed = None;
        }

        let age_period = CHECK_AGE_EVERY.min(store.config.max_age / 8);
        let checks_age = rewrite.is_none()
            && (self.checked_age).is_none_or(|checked| checked.elapsed() >= age_period);
        let is_full = || store.tables.bytes() > store.share(EVICT_AT).max(self.evict_above);
        // An eviction that keeps failing, or being cut off by crashes, must not let the tables creep up.
        let next_rewrite = rewrite.or(is_full().then_some(Rewrite::Evict));
        let is_held = store.tables.unmerged() >= max_unmerged(store.max_size)
            || next_rewrite.is_some_and(|next| store.tables.bytes() > store.share(next.hold_at()));
        let due_bytes = if checks_age && self.checked_age.is_some() {
            // Only what is in the tables can be evicted, so a quiet journal goes there too, now and then.
            1
        } else if self.is_lull {
            // Schedules come in bursts. Making room between them leaves the processors to the runs.
            store.behind_bytes / 8
        } else {
            store.layer_bytes
        };
        if !is_held && store.checkpoint_is_due(due_bytes) {
            store.checkpoint()?;
            self.checkpointed = Instant::now();
        }
        if rewrite.is_some() {
            return Ok(());
        }
        let mut evicts = is_full();
        if checks_age {
            evicts |= store.has_expired_runs()?;
            self.checked_age = Some(Instant::now());
        }
        let is_quiet = self.checkpointed.elapsed() >= QUIET_AFTER;
        let merges = store.tables.unmerged() >= if is_quiet { MERGE_QUIET_AT } else { MERGE_AT };
        // Only a rewrite that succeeds shows that the tables work again.
        let has_failed = store.state.lock().tables_fault.is_some();
        if evicts {
            self.rewriter.start(store, Rewrite::Evict)?;
        } else if merges || has_failed || (is_quiet && self.merged_in_haste) {
            self.merged_in_haste = !is_quiet;
            self.rewriter.start(store, Rewrite::Merge { is_quiet })?;
        }
        Ok(())
    }
}

/// The tree counts its unmerged layers in one byte. It also keeps a list of all tables on disk for each of
/// them, for which a small store has little room.
fn max_unmerged(max_size: u64) -> usize {
    ((max_size / (128 * 1024)) as usize).clamp(MERGE_AT, 200)
}

impl Inner {
    fn checkpoint_is_due(&self, at_bytes: usize) -> bool {
        let state = self.state.lock();
        state.frozen.is_some() || state.journal_has_gap || state.active.bytes >= at_bytes
    }

    /// Starts a new journal, moves the old one's layer into the tables, and deletes the old one.
    pub(super) fn checkpoint(&self) -> Result<(), StoreError> {
        if self.state.lock().frozen.is_none() {
            self.freeze()?;
        }
        let state = self.state.lock();
        let (Some(layer), generation) = (state.frozen.clone(), state.generation - 1) else {
            return Ok(());
        };
        drop(state);
        self.tables.ingest(layer.entries(generation))?;

        let mut once = layer.pairs.keys().rev().filter(|key| key[0] == keys::ONCE);
        let last_once = once.next().cloned();
        let mut state = self.state.lock();
        state.last_once = state.last_once.take().max(last_once);
        state.frozen = None;
        drop(state);
        self.changed.notify_waiters();
        self.remove_journals(generation)
    }

    pub(super) fn remove_journals(&self, up_to: u64) -> Result<(), StoreError> {
        let Some(directory) = &self.directory else {
            return Ok(());
        };
        for old in (directory.journals()?.into_iter()).filter(|&old| old <= up_to) {
            let path = directory.journal(old);
            std::fs::remove_file(&path).map_err(StoreError::io(&path))?;
        }
        Ok(())
    }

    fn freeze(&self) -> Result<(), StoreError> {
        let generation = self.state.lock().generation + 1;
        let next = (self.directory.as_ref())
            .map(|directory| Journal::open(directory.journal(generation), 0))
            .transpose()?;
        // No sync of the new journal may vouch for the old one's end.
        let _syncing = self.synced.lock();
        let mut writer = self.writer.lock();
        let mut state = self.current();
        let empty = Layer::empty(state.active.id_lead);
        state.frozen = Some(Arc::new(std::mem::replace(&mut state.active, empty)));
        state.generation = generation;
        state.journal_has_gap = false;
        let (owed, fault) = (
            std::mem::take(&mut state.unwritten),
            state.journal_fault.clone(),
        );
        drop(state);
        let Some(mut old) = std::mem::replace(&mut writer.journal, next) else {
            return Ok(());
        };
        // If this fails, the frozen layer is the only copy, and the journal stays shut until it is stored.
        let written = fault.map_or_else(|| old.append(&owed), Err);
        let written = written.inspect_err(|error| self.set_journal_fault(error));
        drop(writer);
        if written.is_ok()
            && let Err(error) = old.file.sync_data()
        {
            self.set_journal_fault(&StoreError::io(&old.path)(error));
        }
        Ok(())
    }

    /// Opens the journal to writes again, if it failed and the disk now works.
    pub(super) fn mend_journal(&self) {
        let mut writer = self.writer.lock();
        let state = self.state.lock();
        if state.journal_fault.is_none() || state.journal_has_gap || state.frozen.is_some() {
            return;
        }
        drop(state);
        let probed = writer.journal.as_mut().map_or(Ok(()), Journal::probe);
        if probed.and_then(|()| self.write(&mut writer, None)).is_ok() {
            self.state.lock().journal_fault = None;
            self.changed.notify_waiters();
        }
    }

    fn set_tables_fault(&self, fault: Option<StoreError>) {
        let mut state = self.state.lock();
        if state.tables_fault != fault && !self.is_closing() {
            state.tables_fault = fault;
            self.changed.notify_waiters();
        }
    }

    /// Gives up the oldest unreported results past the bound, and counts them for an alert.
    fn trim_outbox(&self) {
        let mut state = self.current();
        let excess = state
            .outbox
            .len()
            .saturating_sub(self.config.max_unreported);
        if excess > 0 {
            let mut batch = Batch::new();
            (state.outbox.after(0).take(excess)).for_each(|(_, id)| batch.acknowledge(id));
            state.evicted_results += excess as u64;
            self.stage_in(&mut state, &batch);
            drop(state);
            self.flush();
            self.changed.notify_waiters();
        }
    }
}

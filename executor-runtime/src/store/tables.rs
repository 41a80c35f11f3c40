//! The sorted tables that hold everything but the latest changes: an LSM tree, or a map in memory.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::ops::Bound::{Excluded, Included};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use lsm_tree::compaction::filter::{CompactionFilter, Context, Factory, ItemAccessor, Verdict};
use lsm_tree::compaction::{MoveDown, PullDown};
use lsm_tree::config::{CompressionPolicy, FilterPolicy, PinningPolicy};
use lsm_tree::{
    AbstractTree, AnyTree, Cache, CompressionType, DescriptorTable, Guard, SeqNo,
    SequenceNumberCounter, Slice,
};
use parking_lot::RwLock;

use super::StoreError;
use super::layer::Entry;
use super::retention::Eviction;

const CACHE_BYTES: u64 = 2 * 1024 * 1024;
const OPEN_FILES: usize = 64;
const TABLE_BYTES: u64 = 16 * 1024 * 1024;
const LAST_LEVEL: u8 = 6;
/// Each level with the sorted runs that it may hold, and the bytes that it may hold when it is quiet.
const MERGED_LEVELS: [(u8, usize, u64); 3] = [(0, 0, 0), (2, 12, 8 << 20), (4, 3, 64 << 20)];
/// What a map spends on an entry besides its key and value.
const MAP_ENTRY_BYTES: usize = 96;
/// Nothing reads an old version of the tree, so reads and compactions both go by the newest.
const NEWEST: SeqNo = SeqNo::MAX;

pub(super) type Pair = (Slice, Slice);
pub(super) type Scan<'a> = Box<dyn Iterator<Item = Result<Pair, StoreError>> + 'a>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    Ascending,
    Descending,
}

pub(super) enum Tables {
    Disk {
        path: PathBuf,
        tree: RwLock<AnyTree>,
        sieve: Arc<Sieve>,
    },
    Memory {
        map: RwLock<BTreeMap<Slice, Slice>>,
        bytes: AtomicU64,
    },
}

impl Tables {
    pub(super) fn in_memory() -> Self {
        Self::Memory {
            map: RwLock::default(),
            bytes: AtomicU64::new(0),
        }
    }

    pub(super) fn open(path: PathBuf, must_exist: bool) -> Result<Self, StoreError> {
        let sieve = Arc::default();
        let tree = RwLock::new(open_tree(&path, &sieve, must_exist)?);
        Ok(Self::Disk { path, tree, sieve })
    }

    /// Removes the half-written files of a write that failed. No other write may be under way.
    pub(super) fn tidy(&self) -> Result<(), StoreError> {
        if let Self::Disk { path, tree, sieve } = self {
            *tree.write() = open_tree(path, sieve, true)?;
        }
        Ok(())
    }

    pub(super) fn get(&self, key: &[u8]) -> Result<Option<Slice>, StoreError> {
        match self {
            Self::Disk { path, tree, .. } => tree.read().get(key, NEWEST).map_err(explain(path)),
            Self::Memory { map, .. } => Ok(map.read().get(key).cloned()),
        }
    }

    /// The entries from `low` up to but not including `high`.
    pub(super) fn scan(&self, low: &[u8], high: &[u8], order: Order) -> Scan<'_> {
        if low >= high {
            return Box::new(std::iter::empty());
        }
        match self {
            Self::Disk { path, tree, .. } => {
                let entries = tree.read().range(low..high, NEWEST, None);
                let pairs = entries.map(|entry| entry.into_inner().map_err(explain(path)));
                match order {
                    Order::Ascending => Box::new(pairs),
                    Order::Descending => Box::new(pairs.rev()),
                }
            }
            Self::Memory { map, .. } => {
                let mut rest = (Included(Slice::from(low)), Excluded(Slice::from(high)));
                Box::new(std::iter::from_fn(move || {
                    let map = map.read();
                    let mut range = map.range::<Slice, _>((rest.0.as_ref(), rest.1.as_ref()));
                    let ((key, value), passed) = match order {
                        Order::Ascending => (range.next()?, &mut rest.0),
                        Order::Descending => (range.next_back()?, &mut rest.1),
                    };
                    *passed = Excluded(key.clone());
                    Some(Ok((key.clone(), value.clone())))
                }))
            }
        }
    }

    /// Every entry whose key starts with `kind`.
    pub(super) fn all(&self, kind: u8, order: Order) -> Scan<'_> {
        self.scan(&[kind], &[kind + 1], order)
    }

    /// Adds sorted entries, all or none, and syncs them.
    pub(super) fn ingest(&self, entries: impl Iterator<Item = Entry>) -> Result<(), StoreError> {
        match self {
            Self::Disk { path, tree, .. } => {
                let tree = tree.read().clone();
                let write = || {
                    let mut table = tree.ingestion()?;
                    for (key, value) in entries {
                        match value {
                            Some(value) => table.write(key, value)?,
                            None => table.write_tombstone(key)?,
                        }
                    }
                    table.finish()
                };
                write().map_err(explain(path))
            }
            Self::Memory { map, bytes } => {
                let mut map = map.write();
                for (key, value) in entries {
                    if let Some(old) = map.remove(&key) {
                        bytes.fetch_sub(map_bytes(&key, &old), Relaxed);
                    }
                    if let Some(value) = value {
                        bytes.fetch_add(map_bytes(&key, &value), Relaxed);
                        map.insert(key, value);
                    }
                }
                Ok(())
            }
        }
    }

    pub(super) fn bytes(&self) -> u64 {
        match self {
            Self::Disk { tree, .. } => tree.read().disk_space(),
            Self::Memory { bytes, .. } => bytes.load(Relaxed),
        }
    }

    /// How many ingestions have not been merged. Each read looks in every one of them.
    pub(super) fn unmerged(&self) -> usize {
        match self {
            Self::Disk { tree, .. } => tree.read().l0_run_count(),
            Self::Memory { .. } => 0,
        }
    }

    /// Merges the latest ingestions, and then whichever level that has filled, unless the tables take more
    /// than `max_bytes`.
    ///
    /// Every ingestion spans all kinds of key, so the library's levelled strategy would rewrite most of the
    /// tree each time. Here the even levels hold the data, each about eight times the one above. Under load
    /// a level is merged alone, in the odd level below it, and laid on top of the next: an entry is written
    /// once for each level. When it is quiet, a level is merged into the next, which leaves reads few places
    /// to look.
    pub(super) fn merge(&self, is_quiet: bool, max_bytes: u64) -> Result<(), StoreError> {
        let Self::Disk { path, tree, .. } = self else {
            return Ok(());
        };
        let tree = tree.read().clone();
        let shape = |level: u8| {
            let version = tree.current_version();
            (version.level(level.into())).map_or((0, 0), |level| (level.run_count(), level.size()))
        };
        let lay_down = |odd| match shape(odd) {
            (0, _) => Ok(()),
            _ => tree.compact(Arc::new(MoveDown(odd, odd + 1)), NEWEST),
        };
        let merge = || {
            // A crash may have come between a merge and its move.
            lay_down(3).and_then(|()| lay_down(1))?;
            for (level, max_runs, max_quiet_bytes) in MERGED_LEVELS {
                let (runs, bytes) = shape(level);
                let is_due = runs > max_runs || (is_quiet && bytes > max_quiet_bytes);
                if !is_due || (level > 0 && tree.disk_space() > max_bytes) {
                    continue;
                }
                if is_quiet || level + 2 == LAST_LEVEL {
                    tree.compact(Arc::new(PullDown(level, level + 2)), NEWEST)?;
                } else {
                    tree.compact(Arc::new(PullDown(level, level + 1)), NEWEST)?;
                    lay_down(level + 1)?;
                }
            }
            Ok(())
        };
        merge().map_err(explain(path))
    }

    /// Writes the tables anew, without what `eviction` covers.
    pub(super) fn evict(&self, eviction: Eviction) -> Result<(), StoreError> {
        match self {
            Self::Disk { path, tree, sieve } => {
                let tree = tree.read().clone();
                sieve.set(Some(Arc::new(eviction)));
                let rewritten = tree.major_compact(TABLE_BYTES, NEWEST);
                sieve.set(None);
                rewritten.map_err(explain(path))
            }
            Self::Memory { map, bytes } => {
                let mut map = map.write();
                for (key, value) in map.extract_if(.., |key, value| eviction.covers(key, value)) {
                    bytes.fetch_sub(map_bytes(&key, &value), Relaxed);
                }
                Ok(())
            }
        }
    }

    /// Makes any merge or eviction, now or later, fail at once.
    pub(super) fn stop_rewriting(&self) {
        if let Self::Disk { sieve, .. } = self {
            sieve.stopped.store(true, Relaxed);
        }
    }
}

fn map_bytes(key: &[u8], value: &[u8]) -> u64 {
    (key.len() + value.len() + MAP_ENTRY_BYTES) as u64
}

fn open_tree(path: &Path, sieve: &Arc<Sieve>, must_exist: bool) -> Result<AnyTree, StoreError> {
    // Without this file the library would start an empty tree over the old one.
    let current = path.join("current");
    if must_exist && !current.try_exists().map_err(StoreError::io(path))? {
        return Err(StoreError::damaged(&current, "the file is missing"));
    }
    let sequence = SequenceNumberCounter::default();
    let config = lsm_tree::Config::new(path, sequence.clone(), SequenceNumberCounter::default())
        .use_cache(Arc::new(Cache::with_capacity_bytes(CACHE_BYTES)))
        .use_descriptor_table(Some(Arc::new(DescriptorTable::new(OPEN_FILES))))
        .data_block_compression_policy(CompressionPolicy::all(CompressionType::Lz4))
        // Few reads are for a key that is missing, and filters would cost every write.
        .filter_policy(FilterPolicy::disabled())
        // In parts, indexes pass through the cache, and memory does not grow with the store.
        .index_block_partitioning_policy(PinningPolicy::all(true))
        .with_compaction_filter_factory(Some(Arc::clone(sieve) as Arc<dyn Factory>));
    // The library asserts some of what it reads.
    let tree = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| config.open()))
        .map_err(|_| StoreError::damaged(path, "its list of tables cannot be read"))?
        .map_err(explain(path))?;
    sequence.set(
        tree.get_highest_persisted_seqno()
            .map_or(1, |last| last + 1),
    );
    Ok(tree)
}

fn explain(path: &Path) -> impl Fn(lsm_tree::Error) -> StoreError {
    move |error| match error {
        lsm_tree::Error::Io(error)
            if error.raw_os_error().is_some() && error.kind() != ErrorKind::NotFound =>
        {
            StoreError::io(path)(error)
        }
        error => StoreError::damaged(
            path,
            format_args!("a table is missing or garbled ({error:?})"),
        ),
    }
}

/// Decides what a compaction leaves out.
#[derive(Default)]
pub(super) struct Sieve {
    eviction: Mutex<Option<Arc<Eviction>>>,
    stopped: Arc<AtomicBool>,
}

impl Sieve {
    fn set(&self, eviction: Option<Arc<Eviction>>) {
        if let Ok(mut current) = self.eviction.lock() {
            *current = eviction;
        }
    }
}

impl Factory for Sieve {
    fn name(&self) -> &str {
        "retention"
    }

    fn make_filter(&self, _: &Context) -> Box<dyn CompactionFilter> {
        let eviction = self
            .eviction
            .lock()
            .ok()
            .and_then(|current| current.clone());
        Box::new(Sifting(eviction, Arc::clone(&self.stopped)))
    }
}

struct Sifting(Option<Arc<Eviction>>, Arc<AtomicBool>);

impl CompactionFilter for Sifting {
    fn filter_item(&mut self, item: ItemAccessor<'_>, _: &Context) -> lsm_tree::Result<Verdict> {
        let Self(eviction, stopped) = self;
        if stopped.load(Relaxed) {
            return Err(io::Error::other("the store is closing").into());
        }
        Ok(match eviction {
            Some(eviction) if eviction.covers(item.key(), &item.value()?) => Verdict::Remove,
            _ => Verdict::Keep,
        })
    }
}

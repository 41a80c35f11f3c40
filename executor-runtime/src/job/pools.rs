//! The executor's pools, which come and go while sub-tasks look them up without a lock.
//!
//! A pool keeps its slot for good, so an index stays valid. One that is removed is only hidden: the work it
//! has goes on, its threads end when idle, and it comes back with its counters if it is named again.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::ops::Index;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::fast::RandomState;

use super::UnknownName;
use crate::config::{ConfigError, Fault};
use crate::pool::{Pool, Settings, SettingsError};

/// The most pools that an executor has in its life.
pub(crate) const MAX_POOLS: usize = 1024;

struct Slot {
    pool: Pool,
    removed: AtomicBool,
}

pub(crate) struct Pools {
    /// Filled from the front.
    slots: Box<[OnceLock<Slot>]>,
    /// The index of each slot, at the first free place from its name's hash. It is never more than half full.
    by_hash: Box<[OnceLock<u16>]>,
    hasher: RandomState,
    /// The settings with which the service gave its own pools.
    declared: BTreeMap<String, Settings>,
}

impl Pools {
    pub(super) fn given(given: Vec<Pool>) -> Result<Self, ConfigError> {
        let mut pools = Self {
            slots: (0..MAX_POOLS).map(|_| OnceLock::new()).collect(),
            by_hash: (0..2 * MAX_POOLS).map(|_| OnceLock::new()).collect(),
            hasher: RandomState::default(),
            declared: BTreeMap::new(),
        };
        for pool in given {
            let name = pool.name().to_owned();
            match pools.slot(&name) {
                Some(known) if known.pool.ptr_eq(&pool) => {}
                Some(_) => {
                    return Err(ConfigError::new(format_args!(
                        "`.pool(..)` was given two pools named `{name}`; rename one"
                    )));
                }
                None => {
                    pools.declared.insert(name, pool.settings());
                    pools.add(pool).map_err(|(_, why)| ConfigError::new(why))?;
                }
            }
        }
        Ok(pools)
    }

    fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.slots.iter().map_while(OnceLock::get)
    }

    #[inline]
    fn places(&self, name: &str) -> impl Iterator<Item = &OnceLock<u16>> + use<'_> {
        let first = self.hasher.hash_one(name) as usize % (2 * MAX_POOLS);
        (first..).map(|place| &self.by_hash[place % (2 * MAX_POOLS)])
    }

    #[inline]
    fn find(&self, name: &str) -> Option<(usize, &Slot)> {
        let indexes = self.places(name).map_while(OnceLock::get);
        let mut slots =
            indexes.filter_map(|&at| Some((at.into(), self.slots[usize::from(at)].get()?)));
        slots.find(|(_, slot)| slot.pool.name() == name)
    }

    fn slot(&self, name: &str) -> Option<&Slot> {
        self.find(name).map(|(_, slot)| slot)
    }

    pub(crate) fn check_room(&self, more: usize) -> Result<(), Fault> {
        match self.slots().count() + more > MAX_POOLS {
            true => Err((
                "name",
                format!("an executor has at most {MAX_POOLS} pools between restarts"),
            )),
            false => Ok(()),
        }
    }

    fn add(&self, pool: Pool) -> Result<(), Fault> {
        self.check_room(1)?;
        let removed = AtomicBool::new(false);
        let index = self.slots().count();
        let slot = self.slots[index].get_or_init(|| Slot { pool, removed });
        (self.places(slot.pool.name())).any(|place| place.set(index as u16).is_ok());
        Ok(())
    }

    /// Every pool in the order of its index, removed ones included.
    pub(crate) fn all(&self) -> impl Iterator<Item = &Pool> {
        self.slots().map(|slot| &slot.pool)
    }

    /// The pools that have not been removed.
    pub(crate) fn current(&self) -> impl Iterator<Item = &Pool> {
        let current = self.slots().filter(|slot| !slot.removed.load(Relaxed));
        current.map(|slot| &slot.pool)
    }

    /// The pools that the executor made, and so must shut down.
    pub(super) fn own(&self) -> Vec<Pool> {
        let is_own = |pool: &&Pool| !self.declared.contains_key(pool.name());
        self.all().filter(is_own).cloned().collect()
    }

    #[inline]
    pub(super) fn index_of(&self, name: &str) -> Result<usize, UnknownName> {
        let current = self
            .find(name)
            .filter(|(_, slot)| !slot.removed.load(Relaxed));
        (current.map(|(index, _)| index))
            .ok_or_else(|| UnknownName::new("pool", name, self.current().map(Pool::name)))
    }

    pub(crate) fn get(&self, name: &str) -> Result<&Pool, UnknownName> {
        Ok(&self[self.index_of(name)?])
    }

    /// The settings that a pool had when the service gave it.
    pub(crate) fn declared(&self, name: &str) -> Option<&Settings> {
        self.declared.get(name)
    }

    pub(crate) fn declared_names(&self) -> impl Iterator<Item = &str> {
        self.declared.keys().map(String::as_str)
    }

    /// Makes the pool, or gives it `settings` if there is or was one. Callers take turns.
    pub(crate) fn install(&self, name: &str, settings: Settings) -> Result<(), Fault> {
        let fault = |error: SettingsError| (error.field(), error.to_string());
        let Some(slot) = self.slot(name) else {
            return self.add(
                Pool::builder(name)
                    .settings(settings)
                    .build()
                    .map_err(fault)?,
            );
        };
        slot.pool
            .tune_quietly(|now| *now = settings)
            .map_err(fault)?;
        slot.removed.store(false, Relaxed);
        Ok(())
    }

    pub(crate) fn remove(&self, name: &str) {
        if let Some(slot) = self.slot(name) {
            slot.removed.store(true, Relaxed);
            // No setting is invalid for want of core threads.
            let _ = slot.pool.tune_quietly(|settings| settings.core_threads = 0);
        }
    }
}

impl Index<usize> for Pools {
    type Output = Pool;

    #[inline]
    fn index(&self, index: usize) -> &Pool {
        &self.slots[index]
            .get()
            .expect("an index comes from a filled slot")
            .pool
    }
}

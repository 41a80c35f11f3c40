//! Values that other parts of the executor, and backends, keep across restarts.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::batch::Change;
use super::tables::Order;
use super::{Batch, RunId, Store, StoreError, clip, keys};

const MAX_KEY_BYTES: usize = 4 * 1024;
const MAX_VALUE_BYTES: usize = 16 * 1024 * 1024;

/// Durable values by key, in one namespace. They are stored as JSON and never evicted, so their owner must
/// delete what it no longer needs.
///
/// A write has reached the operating system when it returns, and takes microseconds. With `store.sync` it
/// also waits for the disk, so put many changes in one [`Writes`].
#[derive(Clone)]
pub struct Records {
    store: Store,
    namespace: Arc<str>,
}

/// Changes to records, of any namespaces, and acknowledgements of results. They are stored all or none, by
/// [`Dispatcher::write`](crate::Dispatcher::write) or with a [trigger's runs](crate::Trigger::writes).
#[derive(Clone, Debug, Default)]
#[must_use = "writes do nothing until they are stored"]
pub struct Writes {
    batch: Batch,
    /// The first value that could not be encoded, which fails the whole.
    error: Option<StoreError>,
}

impl Writes {
    /// No changes yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether there is nothing to store.
    pub fn is_empty(&self) -> bool {
        self.batch.is_empty() && self.error.is_none()
    }

    /// Sets a record.
    pub fn put(&mut self, records: &Records, key: &str, value: &impl Serialize) -> &mut Self {
        let json = serde_json::to_vec(value).map_err(|error| error.to_string());
        self.change(Change::Put, records, key, json)
    }

    /// Removes a record, if there is one.
    pub fn delete(&mut self, records: &Records, key: &str) -> &mut Self {
        self.change(Change::Delete, records, key, Ok(Vec::new()))
    }

    /// Takes a run out of the [results](crate::Dispatcher::results).
    pub fn acknowledge(&mut self, run: RunId) -> &mut Self {
        self.batch.acknowledge(run);
        self
    }

    fn change(
        &mut self,
        change: Change,
        records: &Records,
        key: &str,
        json: Result<Vec<u8>, String>,
    ) -> &mut Self {
        let checked = json.and_then(|json| match json.len() > MAX_VALUE_BYTES {
            true => Err(format!("its value is over {MAX_VALUE_BYTES} bytes")),
            false => Ok(json),
        });
        let checked = checked.map_err(|detail| records.error(key, detail));
        match checked.and_then(|json| Ok((records.key(key)?, json))) {
            Ok((key, json)) => self.batch.push(change, &key, |out| out.extend(json)),
            Err(error) => drop(self.error.get_or_insert(error)),
        }
        self
    }

    pub(crate) fn batch(&self) -> Result<&Batch, StoreError> {
        self.error.clone().map_or(Ok(&self.batch), Err)
    }
}

impl Records {
    pub(crate) fn new(store: &Store, namespace: &str) -> Self {
        Self {
            store: store.clone(),
            namespace: namespace.into(),
        }
    }

    /// The value under `key`.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, StoreError> {
        let json = self.store.get(&self.key(key)?)?;
        json.map(|json| self.parse(key, &json)).transpose()
    }

    /// Sets the value under `key`.
    pub fn put(&self, key: &str, value: &impl Serialize) -> Result<(), StoreError> {
        (self.store).commit_synced(Writes::new().put(self, key, value).batch()?)
    }

    /// Removes the value under `key`, if there is one.
    pub fn delete(&self, key: &str) -> Result<(), StoreError> {
        (self.store).commit_synced(Writes::new().delete(self, key).batch()?)
    }

    /// Every record whose key starts with `prefix`, in the order of the keys' bytes.
    pub fn scan<T: DeserializeOwned>(&self, prefix: &str) -> Result<Vec<(String, T)>, StoreError> {
        self.scan_on(prefix, None, usize::MAX)
    }

    /// Up to `limit` records whose keys start with `prefix` and sort after `after`, the first first.
    pub fn scan_on<T: DeserializeOwned>(
        &self,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(String, T)>, StoreError> {
        self.read(prefix, after, Order::Ascending, limit)
    }

    /// Up to `limit` records whose keys start with `prefix` and sort before `before`, the last first.
    pub fn scan_back<T: DeserializeOwned>(
        &self,
        prefix: &str,
        before: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(String, T)>, StoreError> {
        self.read(prefix, before, Order::Descending, limit)
    }

    fn read<T: DeserializeOwned>(
        &self,
        prefix: &str,
        past: Option<&str>,
        order: Order,
        limit: usize,
    ) -> Result<Vec<(String, T)>, StoreError> {
        let mut low = self.key(prefix)?;
        let start = low.len() - prefix.len();
        // No UTF-8 has this byte.
        let mut high = [&low[..], &[0xff]].concat();
        match (past.map(|key| self.key(key)).transpose()?, order) {
            (Some(key), Order::Ascending) => low = low.max([key, vec![0]].concat()),
            (Some(key), Order::Descending) => high = high.min(key),
            (None, _) => {}
        }
        (self.store.scan((&low, &high), order, limit)?.into_iter())
            .map(|(key, json)| {
                let key = String::from_utf8_lossy(&key[start..]).into_owned();
                self.parse(&key, &json).map(|value| (key, value))
            })
            .collect()
    }

    fn key(&self, key: &str) -> Result<Vec<u8>, StoreError> {
        if self.namespace.len() + key.len() > MAX_KEY_BYTES || self.namespace.contains('\0') {
            let detail =
                format!("its key is over {MAX_KEY_BYTES} bytes, or its namespace has a NUL");
            return Err(self.error(key, detail));
        }
        Ok(keys::record(&self.namespace, key))
    }

    fn parse<T: DeserializeOwned>(&self, key: &str, json: &[u8]) -> Result<T, StoreError> {
        serde_json::from_slice(json).map_err(|error| self.error(key, error.to_string()))
    }

    fn error(&self, key: &str, detail: String) -> StoreError {
        let key = clip(format!("{}/{key}", self.namespace), 256);
        StoreError::Record { key, detail }
    }
}

impl fmt::Debug for Records {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Records").field(&self.namespace).finish()
    }
}

//! A `multi` that succeeds only if what it changes is still as the mirror showed it (rule 3).

use std::collections::BTreeMap;

use super::duty::Note;
use super::layout::{Fixed, Key, Name, Znode};
use super::mirror::Mirror;
use super::tree::{Body, Entry, Record, Stamp};

#[derive(Clone, Debug)]
pub(crate) struct Op {
    pub(crate) znode: Znode,
    pub(crate) change: Change,
}

#[derive(Clone, Debug)]
pub(crate) enum Change {
    Create { body: Body, ephemeral: bool },
    Set { body: Body, version: i32 },
    Delete { version: Option<i32> },
    Check { version: i32 },
}

/// Each method sees what the earlier ones did. A bare key is one of the transaction's own job.
pub(crate) struct Txn<'a> {
    mirror: &'a Mirror,
    job: &'a Name,
    ops: Vec<Op>,
    /// The index of the last op that wrote each znode.
    written: BTreeMap<Znode, usize>,
    notes: Vec<Note>,
    /// How many unfinished runs its markers list, at up to 300 bytes each.
    works: usize,
}

impl<'a> Txn<'a> {
    pub(crate) fn new(mirror: &'a Mirror, job: &'a Name) -> Self {
        Self {
            mirror,
            job,
            ops: Vec::new(),
            written: BTreeMap::new(),
            notes: Vec::new(),
            works: 0,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.ops.is_empty() && self.notes.is_empty()
    }

    /// Whether a step that can leave the rest for later should, to stay under ZooKeeper's limit of 1 MB.
    pub(crate) fn is_full(&self) -> bool {
        self.ops.len() >= 128 || self.is_heavy()
    }

    /// The same for a step that should take every shard at once if it can.
    pub(crate) fn is_heavy(&self) -> bool {
        self.works >= 1500
    }

    pub(crate) fn into_parts(self) -> (Vec<Op>, Vec<Note>) {
        (self.ops, self.notes)
    }

    /// Adds something to do here once the transaction has succeeded.
    pub(crate) fn then(&mut self, note: Note) {
        self.notes.push(note);
    }

    fn push(&mut self, znode: Znode, change: Change) {
        if let Change::Set {
            body: Body::Marker(marker),
            ..
        } = &change
        {
            self.works += marker.unfinished().count();
        }
        if !matches!(change, Change::Check { .. }) {
            self.written.insert(znode.clone(), self.ops.len());
        }
        self.ops.push(Op { znode, change });
    }

    fn own(&self, key: impl Into<Key>) -> Znode {
        Znode::Job(self.job.clone(), key.into())
    }

    fn seen(&self, znode: &Znode) -> Option<&'a Entry> {
        match znode {
            Znode::Job(job, key) => self.mirror.tree(job)?.get(key.clone()),
            _ => None,
        }
    }

    fn body(&self, znode: &Znode) -> Option<&Body> {
        match self
            .written
            .get(znode)
            .map(|&index| &self.ops[index].change)
        {
            Some(Change::Create { body, .. } | Change::Set { body, .. }) => Some(body),
            Some(_) => None,
            None => self.seen(znode).map(|entry| &entry.body),
        }
    }

    pub(crate) fn has(&self, key: impl Into<Key>) -> bool {
        self.body(&self.own(key)).is_some()
    }

    pub(crate) fn record<T: Record>(&self, job: &Name, key: Key) -> Option<&T> {
        T::of(self.body(&Znode::Job(job.clone(), key))?)
    }

    /// Fails if the znode exists. ElasticJob's directories are made on the way.
    pub(crate) fn create(&mut self, key: impl Into<Key>, body: impl Into<Body>, ephemeral: bool) {
        let key = key.into();
        if let Some(parent) = key
            .parent()
            .filter(|parent| *parent != Key::Control && !self.has(parent.clone()))
        {
            self.create(parent, "", false);
        }
        self.push(
            self.own(key),
            Change::Create {
                body: body.into(),
                ephemeral,
            },
        );
    }

    pub(crate) fn put(&mut self, key: impl Into<Key>, body: impl Into<Body>) {
        let key = key.into();
        if self.has(key.clone()) {
            self.put_in(self.job, key, body);
        } else {
            self.create(key, body, false);
        }
    }

    /// Writes a persistent znode of any job, under a parent that exists.
    pub(crate) fn put_in(&mut self, job: &Name, key: Key, body: impl Into<Body>) {
        let (znode, body) = (Znode::Job(job.clone(), key), body.into());
        let earlier = self.written.get(&znode).copied();
        if let Some(Change::Create { body: old, .. } | Change::Set { body: old, .. }) =
            earlier.map(|index| &mut self.ops[index].change)
        {
            return *old = body;
        }
        let change = match self.seen(&znode).filter(|_| earlier.is_none()) {
            Some(entry) => Change::Set {
                body,
                version: entry.stamp.version,
            },
            None => Change::Create {
                body,
                ephemeral: false,
            },
        };
        self.push(znode, change);
    }

    /// Does nothing if the znode is not there.
    pub(crate) fn delete(&mut self, key: impl Into<Key>) {
        let znode = self.own(key);
        if self.body(&znode).is_some() {
            let seen = self
                .seen(&znode)
                .filter(|_| !self.written.contains_key(&znode));
            // The mirror does not follow the versions of a history.
            let seen = seen.filter(|_| !matches!(znode, Znode::Job(_, Key::History(..))));
            self.push(
                znode,
                Change::Delete {
                    version: seen.map(|entry| entry.stamp.version),
                },
            );
        }
    }

    /// Deletes as many as there is room for, for a step that comes back for the rest.
    pub(crate) fn delete_some(&mut self, keys: impl IntoIterator<Item = Key>) {
        for key in keys {
            if !self.is_full() {
                self.delete(key);
            }
        }
    }

    /// Fails if the znode has changed.
    pub(crate) fn check(&mut self, key: impl Into<Key>) {
        let znode = self.own(key);
        if let Some(entry) = self
            .seen(&znode)
            .filter(|_| !self.written.contains_key(&znode))
        {
            self.push(
                znode,
                Change::Check {
                    version: entry.stamp.version,
                },
            );
        }
    }

    /// Fails if the znode exists. A `multi` has no test for that but to create it.
    pub(crate) fn check_absent(&mut self, znode: Znode) {
        self.push(
            znode.clone(),
            Change::Create {
                body: "".into(),
                ephemeral: false,
            },
        );
        self.push(znode, Change::Delete { version: None });
    }

    /// Fails if a Java node holds or awaits the latch, since only an empty directory can be deleted.
    /// The transaction is then as good as one made under the latch, and no entry can be leaked.
    pub(crate) fn check_latch_is_free(&mut self, latch: Fixed) {
        self.delete(latch);
        self.create(latch, "", false);
    }

    /// Writes over a place in a history, whatever its version.
    pub(crate) fn overwrite(&mut self, key: Key, body: Body) {
        if self.has(key.clone()) {
            self.push(self.own(key), Change::Set { body, version: -1 });
        } else {
            self.create(key, body, false);
        }
    }
}

/// Brings the mirror up to date with `ops`, which have succeeded. `stamps` has one for each `Set`.
///
/// They share the transaction's zxid and time, which spares a claim a second round trip.
pub(crate) fn apply(mirror: &mut Mirror, ops: Vec<Op>, stamps: &[Stamp]) {
    let created = stamps.first().map(|set| Stamp {
        version: 0,
        created_zxid: set.modified_zxid,
        created: set.modified,
        ..*set
    });
    let mut stamps = stamps.iter().copied();
    for Op { znode, change } in ops {
        let Znode::Job(job, key) = znode else {
            continue;
        };
        let (body, stamp) = match change {
            Change::Create { body, .. } => (body, created),
            Change::Set { body, .. } => (body, stamps.next()),
            Change::Delete { .. } => {
                mirror.set(&job, key, None);
                continue;
            }
            Change::Check { .. } => continue,
        };
        match stamp {
            Some(stamp) => mirror.set(&job, key, Some(Entry { body, stamp })),
            None => mirror.doubt(Znode::Job(job, key)),
        }
    }
}

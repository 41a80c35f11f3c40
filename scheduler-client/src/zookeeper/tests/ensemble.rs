//! A model of ZooKeeper: one tree, atomic transactions, ephemeral znodes and events.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::zookeeper::layout::Layout;
use crate::zookeeper::mirror::{Found, Read};
use crate::zookeeper::node::Failure;
use crate::zookeeper::tree::Stamp;
use crate::zookeeper::txn::{Change, Op};

#[derive(Clone)]
struct Stored {
    data: Vec<u8>,
    stamp: Stamp,
    session: Option<i64>,
}

/// A path, and whether only its data changed.
pub(super) type Event = (String, bool);

#[derive(Default)]
pub(super) struct Ensemble {
    nodes: BTreeMap<String, Stored>,
    zxid: u64,
    pub(super) now: Timestamp,
    pub(super) events: Vec<Event>,
    pub(super) transactions: usize,
}

pub(super) fn layout() -> Layout {
    Layout {
        namespace: "/ns".into(),
        ledger: "/ledger".into(),
    }
}

fn is_within(path: &str, root: &str) -> bool {
    (path.strip_prefix(root)).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

impl Ensemble {
    pub(super) fn children(&self, path: &str) -> Vec<String> {
        let prefix = format!("{path}/");
        let below = self
            .nodes
            .range(prefix.clone()..)
            .map_while(|(path, _)| path.strip_prefix(&prefix));
        below
            .filter(|name| !name.contains('/'))
            .map(str::to_owned)
            .collect()
    }

    /// `root` and all below it.
    pub(super) fn paths(&self, root: &str) -> Vec<String> {
        let paths = self.nodes.keys().filter(|path| is_within(path, root));
        paths.cloned().collect()
    }

    pub(super) fn text(&self, path: &str) -> Option<String> {
        self.nodes
            .get(path)
            .map(|node| String::from_utf8_lossy(&node.data).into())
    }

    pub(super) fn read(&self, read: &Read) -> Option<Found> {
        let path = layout().path(&read.znode);
        assert!(
            path.len() < 1000 && !path.contains('\0') && !path.ends_with('/'),
            "this could fail every read that goes with it"
        );
        let Stored { data, stamp, .. } = self.nodes.get(&path)?.clone();
        Some(Found {
            data,
            stamp,
            children: if read.with_children {
                self.children(&path)
            } else {
                Vec::new()
            },
        })
    }

    /// Creates or overwrites, with any missing parents, as Java does.
    pub(super) fn put(&mut self, path: &str, data: &str, session: Option<i64>) {
        let parent = path.rsplit_once('/').unwrap().0;
        if !parent.is_empty() && !self.nodes.contains_key(parent) {
            self.put(parent, "", None);
        }
        self.zxid += 1;
        self.store(path, data.into(), session);
    }

    pub(super) fn delete_all(&mut self, path: &str) {
        self.remove_where(|other, _| is_within(other, path));
    }

    pub(super) fn end_session(&mut self, session: i64) {
        self.remove_where(|_, node| node.session == Some(session));
    }

    fn remove_where(&mut self, is_doomed: impl Fn(&str, &Stored) -> bool) {
        let removed = self
            .nodes
            .extract_if(.., |path, node| is_doomed(path, node));
        self.events.extend(removed.map(|(path, _)| (path, false)));
    }

    fn store(&mut self, path: &str, data: Vec<u8>, session: Option<i64>) -> Stamp {
        let (zxid, now) = (self.zxid, self.now);
        let (stamp, session) = match self.nodes.get(path) {
            Some(old) => (
                Stamp {
                    version: old.stamp.version + 1,
                    modified_zxid: zxid,
                    modified: now,
                    ..old.stamp
                },
                old.session,
            ),
            None => (
                Stamp {
                    version: 0,
                    created_zxid: zxid,
                    modified_zxid: zxid,
                    created: now,
                    modified: now,
                },
                session,
            ),
        };
        self.events.push((path.to_owned(), stamp.version > 0));
        self.nodes.insert(
            path.to_owned(),
            Stored {
                data,
                stamp,
                session,
            },
        );
        stamp
    }

    pub(super) fn commit(&mut self, ops: &[Op], session: i64) -> Result<Vec<Stamp>, Failure> {
        (self.zxid, self.transactions) = (self.zxid + 1, self.transactions + 1);
        let bytes = ops.iter().map(|op| {
            layout().path(&op.znode).len()
                + match &op.change {
                    Change::Create { body, .. } | Change::Set { body, .. } => body.encode().len(),
                    _ => 0,
                }
        });
        assert!(
            bytes.sum::<usize>() < 800_000,
            "ZooKeeper would refuse this"
        );
        let (mut undo, mut stamps, events) = (Vec::new(), Vec::new(), self.events.len());
        for Op { znode, change } in ops {
            let path = layout().path(znode);
            let version = self.nodes.get(&path).map(|node| node.stamp.version);
            let is_at =
                |wanted: i32| version.is_some_and(|version| wanted == -1 || wanted == version);
            undo.push((path.clone(), self.nodes.get(&path).cloned()));
            match change {
                Change::Create { body, ephemeral }
                    if version.is_none()
                        && self.nodes.contains_key(path.rsplit_once('/').unwrap().0) =>
                {
                    self.store(&path, body.encode(), ephemeral.then_some(session));
                }
                Change::Set { body, version } if is_at(*version) => {
                    stamps.push(self.store(&path, body.encode(), None))
                }
                Change::Delete { version }
                    if is_at(version.unwrap_or(-1)) && self.children(&path).is_empty() =>
                {
                    self.nodes.remove(&path);
                    self.events.push((path, false));
                }
                Change::Check { version } if is_at(*version) => {}
                _ => {
                    for (path, before) in undo.into_iter().rev() {
                        self.nodes.remove(&path);
                        self.nodes.extend(before.map(|node| (path, node)));
                    }
                    self.events.truncate(events);
                    return Err(Failure::Conflict);
                }
            }
        }
        Ok(stamps)
    }
}

//! A copy of both trees, kept fresh by watch events (rule 2).
//!
//! It does no I/O: it says what to read, and is given the answers in the order of the requests.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::layout::{Fixed, Key, Layout, Name, Part, Znode};
use super::ledger::Member;
use super::tree::{Body, Entry, Stamp, Tree};

/// Changes that come with every run are read together, this long after the first.
const ROUTINE_DELAY: SignedDuration = SignedDuration::from_millis(250);

/// With the longest names that are followed, these stay under ZooKeeper's limit on a request.
pub(crate) const READS_PER_REQUEST: usize = 256;

/// One znode to read.
#[derive(Clone, Debug)]
pub(crate) struct Read {
    pub(crate) znode: Znode,
    pub(crate) with_children: bool,
    /// Its job is not planned until the answer has come.
    is_awaited: bool,
}

impl Read {
    pub(crate) fn once(znode: Znode) -> Self {
        Self {
            znode,
            with_children: false,
            is_awaited: false,
        }
    }
}

/// A znode that exists.
#[derive(Debug)]
pub(crate) struct Found {
    pub(crate) data: Vec<u8>,
    pub(crate) stamp: Stamp,
    pub(crate) children: Vec<String>,
}

#[derive(Debug, Default)]
struct Followed {
    tree: Tree,
    awaited: usize,
    /// Other nodes' runs decide what this one does next, so they are read without delay.
    is_eager: bool,
}

#[derive(Debug)]
pub(crate) struct Mirror {
    pub(crate) layout: Layout,
    jobs: BTreeMap<Name, Followed>,
    pub(crate) members: BTreeMap<Name, Member>,
    /// Awaited reads that are of no one job.
    awaited: usize,
    stale: BTreeMap<Znode, Read>,
    due: Option<Timestamp>,
    /// Jobs to plan again.
    changed: BTreeSet<Name>,
}

impl Mirror {
    pub(crate) fn new(layout: Layout) -> Self {
        Self {
            layout,
            jobs: BTreeMap::new(),
            members: BTreeMap::new(),
            awaited: 0,
            stale: BTreeMap::new(),
            due: None,
            changed: BTreeSet::new(),
        }
    }

    /// Forgets everything, as events were lost while there was no connection.
    pub(crate) fn reload(&mut self) {
        let jobs = std::mem::replace(self, Self::new(self.layout.clone())).jobs;
        self.want(Znode::Members, true, true);
        self.want(Znode::Jobs, true, true);
        jobs.keys().for_each(|job| self.follow(job));
    }

    pub(crate) fn follow(&mut self, job: &Name) {
        if !self.jobs.contains_key(job) {
            self.jobs.insert(job.clone(), Followed::default());
            self.want(Znode::Job(job.clone(), Fixed::Root.into()), true, true);
            self.want(Znode::Job(job.clone(), Key::Control), true, true);
        }
    }

    /// Only for a job that [is settled](Self::settled).
    pub(crate) fn forget(&mut self, job: &str) {
        self.jobs.remove(job);
    }

    pub(crate) fn set_eager(&mut self, job: &str, is_eager: bool) {
        if let Some(followed) = self.jobs.get_mut(job) {
            followed.is_eager = is_eager;
        }
    }

    pub(crate) fn trees(&self) -> impl Iterator<Item = (&Name, &Tree)> {
        self.jobs
            .iter()
            .map(|(name, followed)| (name, &followed.tree))
    }

    pub(crate) fn tree(&self, job: &str) -> Option<&Tree> {
        self.jobs.get(job).map(|followed| &followed.tree)
    }

    /// The job's tree if, routine znodes apart, it is as it really was at one moment.
    pub(crate) fn settled(&self, job: &str) -> Option<&Tree> {
        let followed = self.jobs.get(job)?;
        (self.awaited + followed.awaited == 0).then_some(&followed.tree)
    }

    pub(crate) fn is_loaded(&self) -> bool {
        self.awaited == 0
    }

    pub(crate) fn is_settled(&self) -> bool {
        self.is_loaded()
            && self.changed.is_empty()
            && self.jobs.values().all(|followed| followed.awaited == 0)
    }

    pub(crate) fn take_changed(&mut self) -> BTreeSet<Name> {
        std::mem::take(&mut self.changed)
    }

    /// Takes a watch event. `only_data` is for one that neither created nor deleted the znode.
    pub(crate) fn notice(&mut self, path: &str, only_data: bool, now: Timestamp) {
        let Some(znode) = self.layout.znode(path) else {
            return;
        };
        let Znode::Job(job, key) = &znode else {
            return if only_data {
                self.want_soon(znode, now)
            } else {
                self.doubt(znode)
            };
        };
        let Some(followed) = self.jobs.get(job) else {
            return if *key == Key::Control {
                self.follow(job)
            };
        };
        let holds_up_resharding =
            matches!(key, Key::Part(_, Part::Running)) && followed.tree.has(Fixed::Necessary);
        match key {
            Key::History(..) if only_data => {}
            Key::Marker(_) if !only_data => self.doubt(znode),
            _ if !key.is_routine() || holds_up_resharding => self.doubt(znode),
            _ if followed.is_eager => self.want(znode, false, false),
            _ => self.want_soon(znode, now),
        }
    }

    /// Reads `znode` at once, and plans nothing for its job before that.
    pub(crate) fn doubt(&mut self, znode: Znode) {
        self.want(znode, false, true);
    }

    fn want_soon(&mut self, znode: Znode, now: Timestamp) {
        let due = self.due.unwrap_or(Timestamp::MAX).min(now + ROUTINE_DELAY);
        self.want(znode, false, false);
        self.due = Some(due);
    }

    fn want(&mut self, znode: Znode, with_children: bool, is_awaited: bool) {
        let read = self
            .stale
            .entry(znode.clone())
            .or_insert_with(|| Read::once(znode.clone()));
        read.with_children |= with_children;
        if is_awaited && !std::mem::replace(&mut read.is_awaited, true) {
            self.count_awaited(&znode, 1);
        }
        self.due = Some(Timestamp::MIN);
    }

    fn count_awaited(&mut self, znode: &Znode, change: isize) {
        let count = match znode {
            Znode::Job(job, _) => self.jobs.get_mut(job).map(|followed| &mut followed.awaited),
            _ => Some(&mut self.awaited),
        };
        if let Some(count) = count {
            *count = count.saturating_add_signed(change);
        }
    }

    pub(crate) fn due(&self) -> Option<Timestamp> {
        self.due
    }

    pub(crate) fn take_reads(&mut self, now: Timestamp) -> Vec<Read> {
        // The second case is a clock that has gone back.
        match self
            .due
            .take_if(|due| *due <= now || *due > now + ROUTINE_DELAY)
        {
            Some(_) => std::mem::take(&mut self.stale).into_values().collect(),
            None => Vec::new(),
        }
    }

    /// Takes the answer to a read. An error is ZooKeeper's refusal of that one znode.
    pub(crate) fn answer(&mut self, read: Read, found: Result<Option<Found>, String>) {
        let children = found.iter().flatten().flat_map(|found| &found.children);
        for child in children {
            let path = format!("{}/{child}", self.layout.path(&read.znode));
            match self.layout.znode(&path) {
                Some(Znode::Job(job, Key::Control)) => self.follow(&job),
                Some(Znode::Job(job, key)) => {
                    let with_children = key.may_have_children();
                    self.want(Znode::Job(job, key), with_children, true);
                }
                Some(member) => self.doubt(member),
                None => {}
            }
        }
        if read.is_awaited {
            self.count_awaited(&read.znode, -1);
        }
        match read.znode {
            Znode::Job(job, key) => {
                let entry = match found {
                    Ok(found) => found.map(|Found { data, stamp, .. }| Entry {
                        body: Body::decode(&key, &data),
                        stamp,
                    }),
                    Err(why) => Some(Entry {
                        body: Body::Unreadable(why),
                        stamp: Stamp::default(),
                    }),
                };
                return self.set(&job, key, entry);
            }
            // One that cannot be read is alive all the same.
            Znode::Member(id) => match found.map(|found| found.map(|found| found.data)).transpose()
            {
                Some(data) => {
                    let member = data
                        .ok()
                        .and_then(|data| serde_json::from_slice(&data).ok());
                    self.members.insert(id, member.unwrap_or_default());
                }
                None => drop(self.members.remove(&id)),
            },
            Znode::Members | Znode::Jobs => {}
        }
        if read.is_awaited && self.awaited == 0 {
            self.changed.extend(self.jobs.keys().cloned());
        }
    }

    pub(crate) fn set(&mut self, job: &Name, key: Key, entry: Option<Entry>) {
        if let Some(followed) = self.jobs.get_mut(job) {
            followed.tree.set(key, entry);
            self.changed.insert(job.clone());
        }
    }
}

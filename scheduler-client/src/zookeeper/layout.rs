//! Every znode that this backend knows, by name. README.md says what each holds.

use std::borrow::Borrow;
use std::fmt;
use std::net::Ipv4Addr;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A znode with a longer name is nobody's. Reading a few such at once would cost the connection.
const MAX_NAME_BYTES: usize = 512;

/// A job's name, an instance's id or an address.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(from = "String", into = "String")]
pub(crate) struct Name(Arc<str>);

impl<T: Into<Arc<str>>> From<T> for Name {
    fn from(text: T) -> Self {
        Self(text.into())
    }
}

impl From<Name> for String {
    fn from(name: Name) -> Self {
        name.to_string()
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for Name {
    fn as_ref(&self) -> &str {
        self
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        self
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A part of a fire that runs in one place at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
pub(crate) enum Slot {
    Before,
    Shard(u32),
    After,
}

impl Slot {
    pub(crate) fn shard(self) -> Option<u32> {
        match self {
            Self::Shard(index) => Some(index),
            Self::Before | Self::After => None,
        }
    }

    fn parse(text: &str) -> Option<Self> {
        match text {
            "before" => Some(Self::Before),
            "after" => Some(Self::After),
            _ => number(text).map(Self::Shard),
        }
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Before => f.write_str("before"),
            Self::Shard(index) => index.fmt(f),
            Self::After => f.write_str("after"),
        }
    }
}

/// A znode of ElasticJob's tree whose path is the same in every job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fixed {
    Root,
    Config,
    Servers,
    Instances,
    Triggers,
    Leadership,
    Election,
    ElectionLatch,
    Leader,
    Resharding,
    Necessary,
    Processing,
    Failover,
    FailoverLatch,
    Orphans,
    Items,
    Guarantee,
    Started,
    StartedLatch,
    Completed,
    CompletedLatch,
}

const FIXED: [(Fixed, &str); 21] = [
    (Fixed::Root, ""),
    (Fixed::Config, "/config"),
    (Fixed::Servers, "/servers"),
    (Fixed::Instances, "/instances"),
    (Fixed::Triggers, "/trigger"),
    (Fixed::Leadership, "/leader"),
    (Fixed::Election, "/leader/election"),
    (Fixed::ElectionLatch, "/leader/election/latch"),
    (Fixed::Leader, "/leader/election/instance"),
    (Fixed::Resharding, "/leader/sharding"),
    (Fixed::Necessary, "/leader/sharding/necessary"),
    (Fixed::Processing, "/leader/sharding/processing"),
    (Fixed::Failover, "/leader/failover"),
    (Fixed::FailoverLatch, "/leader/failover/latch"),
    (Fixed::Orphans, "/leader/failover/items"),
    (Fixed::Items, "/sharding"),
    (Fixed::Guarantee, "/guarantee"),
    (Fixed::Started, "/guarantee/started"),
    (Fixed::StartedLatch, "/guarantee/started-latch"),
    (Fixed::Completed, "/guarantee/completed"),
    (Fixed::CompletedLatch, "/guarantee/completed-latch"),
];

impl Fixed {
    fn path(self) -> &'static str {
        FIXED[self as usize].1
    }

    fn parse(path: &str) -> Option<Self> {
        FIXED
            .iter()
            .find(|(_, known)| *known == path)
            .map(|&(fixed, _)| fixed)
    }
}

/// A child of `sharding/<i>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Part {
    Owner,
    Running,
    Misfire,
    Disabled,
    Taken,
    Taker,
}

impl Part {
    pub(crate) const ALL: [Self; 6] = [
        Self::Owner,
        Self::Running,
        Self::Misfire,
        Self::Disabled,
        Self::Taken,
        Self::Taker,
    ];

    fn name(self) -> &'static str {
        [
            "instance",
            "running",
            "misfire",
            "disabled",
            "failover",
            "failovering",
        ][self as usize]
    }
}

/// One znode of one job. A parent sorts before its children.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Key {
    Fixed(Fixed),
    /// A child that Java names: a server, instance, trigger, latch entry, orphan or arrival.
    Child(Fixed, Name),
    Item(u32),
    Part(u32, Part),
    Control,
    Marker(Slot),
    Request(u64),
    /// A request whose time has not come, so that it has no number yet.
    Delayed(u64),
    /// A shard's last result, which one of this job's executions has yet to hear.
    Outcome(u64),
    Execution(u64),
    /// A place in a slot's ring of recent runs.
    History(Slot, u64),
    Pacer,
}

impl From<Fixed> for Key {
    fn from(fixed: Fixed) -> Self {
        Self::Fixed(fixed)
    }
}

impl Key {
    pub(crate) fn numbered(parent: Fixed, index: u32) -> Self {
        Self::Child(parent, index.to_string().into())
    }

    pub(crate) fn parent(&self) -> Option<Self> {
        match self {
            Self::Fixed(fixed) => Fixed::parse(fixed.path().rsplit_once('/')?.0).map(Self::Fixed),
            Self::Child(parent, _) => Some(Self::Fixed(*parent)),
            Self::Item(_) => Some(Fixed::Items.into()),
            Self::Part(index, _) => Some(Self::Item(*index)),
            Self::Control => None,
            _ => Some(Self::Control),
        }
    }

    pub(crate) fn may_have_children(&self) -> bool {
        use Fixed::{Config, Leader, Necessary, Processing};
        match self {
            Self::Fixed(fixed) => !matches!(fixed, Config | Leader | Necessary | Processing),
            other => matches!(other, Self::Item(_) | Self::Control),
        }
    }

    /// Whether it changes with every run.
    pub(crate) fn is_routine(&self) -> bool {
        matches!(
            self,
            Self::Marker(_) | Self::History(..) | Self::Part(_, Part::Running)
        )
    }

    /// `path` is empty or starts with a slash.
    fn in_javas_tree(path: &str) -> Option<Self> {
        if let Some(fixed) = Fixed::parse(path) {
            return Some(fixed.into());
        }
        if let Some(item) = path.strip_prefix("/sharding/") {
            let Some((index, part)) = item.split_once('/') else {
                return number(item).map(Self::Item);
            };
            let part = Part::ALL.into_iter().find(|known| known.name() == part)?;
            return Some(Self::Part(number(index)?, part));
        }
        let (parent, name) = path.rsplit_once('/')?;
        let parent = Fixed::parse(parent).filter(|&parent| parent != Fixed::Root)?;
        Some(Self::Child(parent, name.into()))
    }

    fn in_the_ledger(path: &str) -> Option<Self> {
        let words: Vec<_> = path.split('-').collect();
        Some(match words[..] {
            [""] => Self::Control,
            ["/pacer"] => Self::Pacer,
            ["/marker", slot] => Self::Marker(Slot::parse(slot)?),
            ["/request", n] => Self::Request(number(n).filter(|&n| n > 0)?),
            ["/delayed", n] => Self::Delayed(number(n)?),
            ["/outcome", n] => Self::Outcome(number(n)?),
            ["/execution", n] => Self::Execution(number(n)?),
            ["/run", slot, n] => Self::History(Slot::parse(slot)?, number(n)?),
            _ => return None,
        })
    }
}

/// Only the spelling that we would write, so that no two paths share a key.
fn number<T: std::str::FromStr + ToString>(text: &str) -> Option<T> {
    text.parse()
        .ok()
        .filter(|number: &T| number.to_string() == text)
}

/// Any znode that the mirror follows.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Znode {
    Members,
    Member(Name),
    Jobs,
    Job(Name, Key),
}

/// Where the two trees are.
#[derive(Clone, Debug)]
pub(crate) struct Layout {
    /// ElasticJob's namespace, as a path.
    pub(crate) namespace: String,
    /// Ours, which Java neither lists nor watches.
    pub(crate) ledger: String,
}

impl Layout {
    pub(crate) fn path(&self, znode: &Znode) -> String {
        let Self { namespace, ledger } = self;
        let (job, key) = match znode {
            Znode::Members => return format!("{ledger}/members"),
            Znode::Member(id) => return format!("{ledger}/members/{id}"),
            Znode::Jobs => return format!("{ledger}/jobs"),
            Znode::Job(job, key) => (job, key),
        };
        match key {
            Key::Fixed(fixed) => format!("{namespace}/{job}{}", fixed.path()),
            Key::Child(parent, name) => format!("{namespace}/{job}{}/{name}", parent.path()),
            Key::Item(index) => format!("{namespace}/{job}/sharding/{index}"),
            Key::Part(index, part) => format!("{namespace}/{job}/sharding/{index}/{}", part.name()),
            Key::Control => format!("{ledger}/jobs/{job}"),
            Key::Marker(slot) => format!("{ledger}/jobs/{job}/marker-{slot}"),
            Key::Request(n) => format!("{ledger}/jobs/{job}/request-{n}"),
            Key::Delayed(n) => format!("{ledger}/jobs/{job}/delayed-{n}"),
            Key::Outcome(n) => format!("{ledger}/jobs/{job}/outcome-{n}"),
            Key::Execution(n) => format!("{ledger}/jobs/{job}/execution-{n}"),
            Key::History(slot, n) => format!("{ledger}/jobs/{job}/run-{slot}-{n}"),
            Key::Pacer => format!("{ledger}/jobs/{job}/pacer"),
        }
    }

    pub(crate) fn znode(&self, path: &str) -> Option<Znode> {
        fn job_and_rest(path: &str) -> Option<(Name, &str)> {
            let path = path.strip_prefix('/')?;
            let (job, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
            Some((job.into(), rest))
        }
        if path.split('/').any(|name| name.len() > MAX_NAME_BYTES) {
            return None;
        }
        if let Some((job, rest)) = path.strip_prefix(&self.namespace).and_then(job_and_rest) {
            return Some(Znode::Job(job, Key::in_javas_tree(rest)?));
        }
        let path = path.strip_prefix(&self.ledger)?;
        if let Some(id) = path.strip_prefix("/members/") {
            return is_member(id).then(|| Znode::Member(id.into()));
        }
        let (job, rest) = job_and_rest(path.strip_prefix("/jobs")?)?;
        Some(Znode::Job(job, Key::in_the_ledger(rest)?))
    }
}

const SEPARATOR: &str = "@-@";
const OURS: &str = "@-@rs-";

/// The id of one session of one of our processes (rule 1).
pub(crate) fn instance_id(ip: &str, session: i64) -> Name {
    format!("{ip}{OURS}{session:x}").into()
}

/// Whether the instance follows this protocol. The others are taken to be Java's.
pub(crate) fn is_ours(id: &str) -> bool {
    id.contains(OURS)
}

/// Whether [`instance_id`] could have made it.
pub(crate) fn is_member(id: &str) -> bool {
    id.split_once(OURS).is_some_and(|(ip, session)| {
        ip.parse::<Ipv4Addr>().is_ok()
            && session.len() <= 16
            && u64::from_str_radix(session, 16).is_ok()
    })
}

pub(crate) fn ip_of(id: &str) -> &str {
    id.split_once(SEPARATOR).map_or(id, |(ip, _)| ip)
}

/// Why `name` cannot be one step of a path.
pub(crate) fn check_name(name: &str) -> Result<(), String> {
    let is_refused =
        |c: &char| c.is_control() || matches!(c, '/' | '\u{e000}'..='\u{f8ff}' | '\u{fff0}'..);
    match name.chars().find(is_refused) {
        Some(c) => Err(format!("ZooKeeper does not allow {c:?} in a name")),
        None if matches!(name, "" | "." | "..") => {
            Err(format!("{name:?} is not a name in ZooKeeper"))
        }
        None if name.len() > MAX_NAME_BYTES => {
            Err(format!("a name may have {MAX_NAME_BYTES} bytes"))
        }
        None if name.contains(SEPARATOR) => {
            Err(format!("ElasticJob keeps `{SEPARATOR}` for itself"))
        }
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layout() -> Layout {
        Layout {
            namespace: "/ns".into(),
            ledger: "/ns-executor".into(),
        }
    }

    #[test]
    fn every_key_reads_back_from_its_path_and_lies_under_its_parent() {
        let fixed = FIXED.map(|(fixed, _)| Key::from(fixed));
        let parts = Part::ALL.map(|part| Key::Part(10, part));
        let others = [
            Key::Child(Fixed::Instances, instance_id("10.0.0.9", 77)),
            Key::numbered(Fixed::Orphans, 3),
            Key::Item(0),
            Key::Control,
            Key::Marker(Slot::Before),
            Key::Request(9),
            Key::Delayed(9),
            Key::Outcome(5),
            Key::Execution(5),
            Key::History(Slot::After, 1),
            Key::Pacer,
        ];
        let path = |key: &Key| layout().path(&Znode::Job("a-b".into(), key.clone()));
        for key in fixed.into_iter().chain(parts).chain(others) {
            assert_eq!(
                layout().znode(&path(&key)),
                Some(Znode::Job("a-b".into(), key.clone()))
            );
            if let Some(parent) = key.parent() {
                assert_eq!(path(&key).rsplit_once('/').unwrap().0, path(&parent));
                assert!(parent < key && parent.may_have_children());
            }
        }
    }

    #[test]
    fn foreign_paths_have_no_key() {
        for path in [
            "/ns",
            "/ns2/a",
            "/ns/a/systemTime",
            "/ns/a/sharding/01",
            "/ns-executor/jobsx/a",
            "/ns-executor/jobs/a/request-0",
            "/ns-executor/members/0",
        ] {
            assert_eq!(layout().znode(path), None, "{path}");
        }
    }
}

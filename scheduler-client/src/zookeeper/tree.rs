//! One job's znodes, as they were last read.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::de::DeserializeOwned;

use super::java::config::JavaConfig;
use super::layout::{Fixed, Key, Name, Part, Slot, is_ours};
use super::ledger::{Control, Marker, Outcome, Pacer, Request, RunRecord};
use super::soundness::Sound;
use crate::schedule::Execution;

/// What a server's znode holds.
pub(crate) const ENABLED: &str = "ENABLED";
pub(crate) const DISABLED: &str = "DISABLED";

/// What a znode holds.
#[derive(Clone, Debug)]
pub(crate) enum Body {
    Text(Box<str>),
    /// The text, and what we read in it.
    Config(Box<(String, JavaConfig)>),
    Control(Box<Control>),
    Marker(Box<Marker>),
    Request(Box<Request>),
    Outcome(Box<Outcome>),
    Execution(Box<Execution>),
    Pacer(Box<Pacer>),
    /// Only written. The mirror knows no more than that it exists.
    Run(Box<RunRecord>),
    /// Why it could not be read.
    Unreadable(String),
}

impl Body {
    pub(crate) fn decode(key: &Key, data: &[u8]) -> Self {
        fn json<T: DeserializeOwned + Sound>(
            data: &[u8],
            body: fn(Box<T>) -> Body,
        ) -> Result<Body, String> {
            match serde_json::from_slice::<Box<T>>(data) {
                Ok(record) if record.is_sound() => Ok(body(record)),
                Ok(_) => Err("it has a value that no node would write".into()),
                Err(error) => Err(error.to_string()),
            }
        }
        let text = || String::from_utf8_lossy(data);
        let body = match key {
            Key::Fixed(Fixed::Config) => JavaConfig::parse(&text())
                .map(|config| Self::Config(Box::new((text().into(), config)))),
            Key::Control => json(data, Self::Control),
            Key::Marker(_) => json(data, Self::Marker),
            Key::Request(_) | Key::Delayed(_) => json(data, Self::Request),
            Key::Outcome(_) => json(data, Self::Outcome),
            Key::Execution(_) => json(data, Self::Execution),
            Key::Pacer => json(data, Self::Pacer),
            Key::History(..) | Key::Child(Fixed::Instances, _) => Ok("".into()),
            _ => Ok(Self::Text(text().into())),
        };
        body.unwrap_or_else(Self::Unreadable)
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let json = match self {
            Self::Text(text) => return text.as_bytes().into(),
            Self::Config(config) => return config.0.as_bytes().into(),
            Self::Unreadable(_) => return Vec::new(),
            Self::Control(value) => serde_json::to_vec(value),
            Self::Marker(value) => serde_json::to_vec(value),
            Self::Request(value) => serde_json::to_vec(value),
            Self::Outcome(value) => serde_json::to_vec(value),
            Self::Execution(value) => serde_json::to_vec(value),
            Self::Pacer(value) => serde_json::to_vec(value),
            Self::Run(value) => serde_json::to_vec(value),
        };
        json.expect("the ledger's maps all have text keys")
    }
}

impl From<&str> for Body {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

/// A type that some znodes hold.
pub(crate) trait Record: Into<Body> {
    fn of(body: &Body) -> Option<&Self>;
}

macro_rules! records {
    ($($name:ident),*) => {$(
        impl From<$name> for Body {
            fn from(record: $name) -> Self {
                Self::$name(Box::new(record))
            }
        }

        impl Record for $name {
            fn of(body: &Body) -> Option<&Self> {
                match body {
                    Body::$name(record) => Some(record),
                    _ => None,
                }
            }
        }
    )*};
}

records!(Control, Marker, Request, Outcome, Execution, Pacer);

/// The part of a znode's `Stat` that the protocol uses.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Stamp {
    pub(crate) version: i32,
    pub(crate) created_zxid: u64,
    pub(crate) modified_zxid: u64,
    pub(crate) created: Timestamp,
    pub(crate) modified: Timestamp,
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) body: Body,
    pub(crate) stamp: Stamp,
}

#[derive(Debug, Default)]
pub(crate) struct Tree {
    nodes: BTreeMap<Key, Entry>,
}

impl Tree {
    pub(crate) fn set(&mut self, key: Key, entry: Option<Entry>) {
        match entry {
            Some(mut entry) => {
                if matches!(key, Key::History(..)) {
                    entry.body = "".into();
                }
                self.nodes.insert(key, entry)
            }
            None => self.nodes.remove(&key),
        };
    }

    pub(crate) fn get(&self, key: impl Into<Key>) -> Option<&Entry> {
        self.nodes.get(&key.into())
    }

    pub(crate) fn has(&self, key: impl Into<Key>) -> bool {
        self.get(key).is_some()
    }

    pub(crate) fn stamp(&self, key: impl Into<Key>) -> Option<Stamp> {
        self.get(key).map(|entry| entry.stamp)
    }

    pub(crate) fn text(&self, key: impl Into<Key>) -> Option<&str> {
        match &self.get(key)?.body {
            Body::Text(text) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn record<T: Record>(&self, key: Key) -> Option<&T> {
        T::of(&self.get(key)?.body)
    }

    /// Parents come before their children.
    pub(crate) fn keys(&self) -> impl DoubleEndedIterator<Item = &Key> {
        self.nodes.keys()
    }

    /// The entries from `first` on, for as long as `pick` takes them.
    fn starting_at<'a, T>(
        &'a self,
        first: Key,
        pick: impl Fn(&'a Key, &'a Entry) -> Option<T>,
    ) -> impl Iterator<Item = T> {
        self.nodes
            .range(first..)
            .map_while(move |(key, entry)| pick(key, entry))
    }

    pub(crate) fn children(&self, parent: Fixed) -> impl Iterator<Item = (&Name, &Entry)> {
        self.starting_at(Key::Child(parent, "".into()), move |key, entry| match key {
            Key::Child(its, name) if *its == parent => Some((name, entry)),
            _ => None,
        })
    }

    pub(crate) fn items(&self) -> impl Iterator<Item = u32> {
        self.starting_at(Key::Item(0), |key, _| match key {
            Key::Item(index) => Some(*index),
            _ => None,
        })
    }

    pub(crate) fn markers(&self) -> impl Iterator<Item = (Slot, &Marker)> {
        self.starting_at(Key::Marker(Slot::Before), |key, entry| match key {
            Key::Marker(slot) => Some((*slot, Marker::of(&entry.body)?)),
            _ => None,
        })
    }

    /// The records under keys such as `Key::Request`, in order.
    pub(crate) fn numbered<'a, T: Record + 'a>(
        &'a self,
        kind: fn(u64) -> Key,
    ) -> impl Iterator<Item = (u64, &'a T)> {
        self.starting_at(kind(0), move |key, entry| match key {
            Key::Request(n) | Key::Delayed(n) | Key::Outcome(n) | Key::Execution(n)
                if *key == kind(*n) =>
            {
                Some((*n, T::of(&entry.body)?))
            }
            _ => None,
        })
    }

    pub(crate) fn history(&self, slot: Slot) -> impl Iterator<Item = u64> {
        self.starting_at(Key::History(slot, 0), move |key, _| match key {
            Key::History(its, n) if *its == slot => Some(*n),
            _ => None,
        })
    }

    pub(crate) fn is_enabled(&self, ip: &str) -> bool {
        self.text(Key::Child(Fixed::Servers, ip.into())) == Some(ENABLED)
    }

    pub(crate) fn control(&self) -> Option<&Control> {
        self.record(Key::Control)
    }

    pub(crate) fn config(&self) -> Option<(&str, &JavaConfig)> {
        match &self.get(Fixed::Config)?.body {
            Body::Config(config) => Some((&config.0, &config.1)),
            _ => None,
        }
    }

    pub(crate) fn owner(&self, shard: u32) -> Option<&str> {
        self.text(Key::Part(shard, Part::Owner))
    }

    pub(crate) fn has_instance(&self, id: &str) -> bool {
        self.has(Key::Child(Fixed::Instances, id.into()))
    }

    pub(crate) fn has_java(&self) -> bool {
        self.children(Fixed::Instances).any(|(id, _)| !is_ours(id))
    }

    /// The shard count that the markers are following.
    pub(crate) fn total(&self) -> Option<u32> {
        self.record::<Marker>(Key::Marker(Slot::Shard(0)))
            .map(|marker| marker.total)
    }

    pub(crate) fn unreadable(&self) -> Option<(&Key, &str)> {
        self.nodes
            .iter()
            .find_map(|(key, entry)| match &entry.body {
                Body::Unreadable(why) => Some((key, why.as_str())),
                _ => None,
            })
    }
}

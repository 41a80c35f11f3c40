//! All `[jobs.*]` sections.
//!
//! A [`JobConfig`] has room for every key, and takes several times the memory of what a section usually says.
//! So the sections stay as they were written, and the executor reads one at a time.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, btree_map};
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Deserializer};

use super::tree::{Node, Value};
use super::{ConfigError, JobConfig, read};

type Typed = BTreeMap<String, JobConfig>;

/// Jobs by name. Read and change it as the `BTreeMap` that it dereferences to, which is made on first use.
#[derive(Clone, Default)]
pub struct JobConfigs {
    written: Arc<Node>,
    /// Once it is made, code may change it, and `written` only says where keys came from.
    typed: OnceLock<Arc<Typed>>,
}

impl JobConfigs {
    /// Takes the sections out of `root`. Anything but a table stays there, to be refused with the rest.
    pub(super) fn take_from(root: &mut Node) -> Result<Option<Self>, ConfigError> {
        let Some(Value::Table(sections)) = root.child("jobs").map(|jobs| &jobs.value) else {
            return Ok(None);
        };
        for (name, section) in sections {
            read::read::<JobConfig>(section, &[])
                .map_err(|error| error.under(name).under("jobs"))?;
        }
        Ok(root.table_mut().remove("jobs").map(|written| Self {
            written: Arc::new(written),
            typed: OnceLock::new(),
        }))
    }

    /// How many jobs have a section.
    pub fn len(&self) -> usize {
        let written = || self.written.entries().count();
        self.typed.get().map_or_else(written, |typed| typed.len())
    }

    /// Whether no job has a section.
    pub fn is_empty(&self) -> bool {
        self.names().next().is_none()
    }

    pub(crate) fn names(&self) -> Box<dyn Iterator<Item = &str> + '_> {
        match self.typed.get() {
            Some(typed) => Box::new(typed.keys().map(String::as_str)),
            None => Box::new(self.written.entries().map(|(name, _)| name)),
        }
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        match self.typed.get() {
            Some(typed) => typed.contains_key(name),
            None => self.written.child(name).is_some(),
        }
    }

    pub(crate) fn section(&self, name: &str) -> Option<Cow<'_, JobConfig>> {
        match self.typed.get() {
            Some(typed) => typed.get(name).map(Cow::Borrowed),
            None => self.written.child(name).map(typed).map(Cow::Owned),
        }
    }

    pub(crate) fn sections(&self) -> impl Iterator<Item = (&str, Cow<'_, JobConfig>)> {
        (self.names()).filter_map(|name| Some((name, self.section(name)?)))
    }

    /// The jobs whose sections differ, or are in only one of the two.
    pub(crate) fn differing<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a str> {
        let are_as_written = self.is_as_written() && other.is_as_written();
        let is_written_alike = |name| match (self.written.child(name), other.written.child(name)) {
            (Some(ours), Some(theirs)) => are_as_written && ours.says_the_same(theirs),
            _ => false,
        };
        let only_theirs = other.names().filter(|name| !self.has(name));
        (self.names().filter(|name| !is_written_alike(name)))
            .filter(|name| self.section(name) != other.section(name))
            .chain(only_theirs)
            .collect()
    }

    /// Whether code has certainly changed nothing since they were loaded.
    pub(super) fn is_as_written(&self) -> bool {
        self.typed.get().is_none()
    }

    pub(super) fn written(&self) -> &Node {
        &self.written
    }

    pub(super) fn rename(&mut self, from: &str, to: &str) {
        Arc::make_mut(&mut self.written).rename(from, to);
        if let Some(typed) = self.typed.get_mut().map(Arc::make_mut) {
            let section = typed.remove(from);
            typed.extend(section.map(|section| (to.to_owned(), section)));
        }
    }
}

fn typed(section: &Node) -> JobConfig {
    read::read(section, &[]).expect("each section was read once when it was loaded")
}

impl Deref for JobConfigs {
    type Target = Typed;

    fn deref(&self) -> &Typed {
        let read = |(name, section): (&str, _)| (name.to_owned(), typed(section));
        (self.typed).get_or_init(|| Arc::new(self.written.entries().map(read).collect()))
    }
}

impl DerefMut for JobConfigs {
    fn deref_mut(&mut self) -> &mut Typed {
        let _: &Typed = self;
        Arc::make_mut(self.typed.get_mut().expect("made above"))
    }
}

impl From<Typed> for JobConfigs {
    fn from(jobs: Typed) -> Self {
        Self {
            written: Arc::default(),
            typed: Arc::new(jobs).into(),
        }
    }
}

impl FromIterator<(String, JobConfig)> for JobConfigs {
    fn from_iter<I: IntoIterator<Item = (String, JobConfig)>>(jobs: I) -> Self {
        Typed::from_iter(jobs).into()
    }
}

impl<'a> IntoIterator for &'a JobConfigs {
    type Item = (&'a String, &'a JobConfig);
    type IntoIter = btree_map::Iter<'a, String, JobConfig>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'a> IntoIterator for &'a mut JobConfigs {
    type Item = (&'a String, &'a mut JobConfig);
    type IntoIter = btree_map::IterMut<'a, String, JobConfig>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}

impl PartialEq for JobConfigs {
    fn eq(&self, other: &Self) -> bool {
        self.differing(other).is_empty()
    }
}

impl<'de> Deserialize<'de> for JobConfigs {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Typed::deserialize(deserializer).map(Self::from)
    }
}

impl fmt::Debug for JobConfigs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.sections()).finish()
    }
}

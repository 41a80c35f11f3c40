//! Every subject's overrides. Each job that is created over the API has some, so there may be very many.

use std::collections::BTreeMap;

use super::Subject;
use super::overrides::{Layer, Overrides};

#[derive(Default)]
pub(super) struct Book {
    /// As JSON, which takes a fifth of the memory.
    all: BTreeMap<Subject, Box<[u8]>>,
    /// Those with a layer that will expire or is set aside, which are looked over all the time.
    unsettled: BTreeMap<Subject, Overrides>,
}

impl Book {
    pub(super) fn get(&self, subject: &Subject) -> Option<Overrides> {
        let json = self.all.get(subject)?;
        Some(serde_json::from_slice(json).expect("it was written by `set`"))
    }

    /// Overrides with no layer take the subject out.
    pub(super) fn set(&mut self, subject: Subject, overrides: Overrides) {
        self.unsettled.remove(&subject);
        if overrides.layers.is_empty() {
            self.all.remove(&subject);
            return;
        }
        let json = serde_json::to_vec(&overrides).expect("overrides are plain data");
        let is_unsettled = |layer: &Layer| layer.expires.is_some() || layer.set_aside.is_some();
        if overrides.layers.iter().any(is_unsettled) {
            self.unsettled.insert(subject.clone(), overrides);
        }
        self.all.insert(subject, json.as_slice().into());
    }

    pub(super) fn len(&self) -> usize {
        self.all.len()
    }

    pub(super) fn subjects(&self) -> impl Iterator<Item = &Subject> {
        self.all.keys()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&Subject, Overrides)> {
        (self.subjects()).filter_map(|subject| Some((subject, self.get(subject)?)))
    }

    pub(super) fn unsettled(&self) -> impl Iterator<Item = (&Subject, &Overrides)> {
        self.unsettled.iter()
    }
}

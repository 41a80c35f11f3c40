//! Changes made while the executor runs, as layers over what the code and the config say.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::Values;
use crate::job::section::LOCAL_KEYS;

/// Who made a change.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Author {
    Api,
    /// A direct call such as `Pool::tune`. It lasts until the process ends.
    Code,
}

/// What is left of one change.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) struct Layer {
    pub(crate) values: Values,
    pub(crate) by: Author,
    pub(crate) at: SystemTime,
    pub(crate) expires: Option<SystemTime>,
    pub(crate) reason: Option<String>,
    /// It is a job's definition, and not an override of one.
    pub(crate) creates: bool,
    /// Why it is not in force.
    pub(crate) set_aside: Option<String>,
}

/// One subject's layers, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub(super) struct Overrides {
    pub(super) layers: Vec<Layer>,
    /// What the file, the environment and the config centre said when last looked at. An edit there since,
    /// even while the executor was down, is newer than every layer.
    pub(super) beneath: Values,
}

impl Layer {
    pub(super) fn new(by: Author, values: Values) -> Self {
        Self {
            values,
            by,
            at: SystemTime::now(),
            expires: None,
            reason: None,
            creates: false,
            set_aside: None,
        }
    }

    pub(super) fn has_expired(&self, now: SystemTime) -> bool {
        self.expires.is_some_and(|at| at <= now)
    }

    fn outlasts(&self, other: &Self) -> bool {
        other
            .expires
            .is_some_and(|other| self.expires.is_none_or(|own| own > other))
    }
}

impl Overrides {
    pub(super) fn active(&self) -> Vec<&Layer> {
        let active = self.layers.iter().filter(|layer| layer.set_aside.is_none());
        active.collect()
    }

    pub(super) fn has_set_aside(&self) -> bool {
        self.layers.iter().any(|layer| layer.set_aside.is_some())
    }

    pub(super) fn creates(&self) -> bool {
        self.layers.iter().any(|layer| layer.creates)
    }

    /// The place of the newest layer in force that names `key`.
    pub(super) fn newest(&self, key: &str) -> Option<usize> {
        let names = |layer: &Layer| layer.set_aside.is_none() && layer.values.contains_key(key);
        self.layers.iter().rposition(names)
    }

    /// Whether someone has chosen a pool's size since automatic sizing was asked for.
    pub(super) fn holds_size(&self) -> bool {
        self.newest("max_threads") > self.newest("auto_size")
    }

    /// Adds a layer, and forgets the values that it hides for as long as they would have lasted.
    pub(super) fn push(&mut self, new: Layer) {
        // The keys that say what a job runs make sense only together.
        let replaces_code = LOCAL_KEYS.iter().any(|key| new.values.contains_key(*key));
        let is_hidden =
            |key: &str| new.values.contains_key(key) || replaces_code && LOCAL_KEYS.contains(&key);
        self.forget(|layer, key| is_hidden(key) && !layer.outlasts(&new));
        if new.creates || !new.values.is_empty() {
            self.layers.push(new);
        }
    }

    /// Drops the values that are `unwanted`. A job's definition stays.
    pub(super) fn forget(&mut self, unwanted: impl Fn(&Layer, &str) -> bool) {
        for layer in self.layers.iter_mut().filter(|layer| !layer.creates) {
            let mut values = std::mem::take(&mut layer.values);
            values.retain(|key, _| !unwanted(layer, key));
            layer.values = values;
        }
        self.layers
            .retain(|layer| layer.creates || !layer.values.is_empty());
    }

    /// What outlives the process.
    pub(super) fn lasting(&self) -> Option<Self> {
        let mut lasting = self.clone();
        lasting.layers.retain(|layer| layer.by == Author::Api);
        Some(lasting).filter(|lasting| !lasting.layers.is_empty())
    }

    /// What other nodes are told: each judges for itself what it can use.
    pub(super) fn shared(&self) -> Vec<Layer> {
        let unjudged = |layer: &Layer| Layer {
            set_aside: None,
            ..layer.clone()
        };
        self.layers.iter().map(unjudged).collect()
    }
}

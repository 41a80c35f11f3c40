//! The `[store]` section.

use std::time::Duration;

use serde::Deserialize;
use serde::de::{Deserializer, Error as _};

use super::{Fault, values};

const MIB: u64 = 1024 * 1024;

/// How much history is kept under `data_dir`, and how safely.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct StoreConfig {
    /// Keeps nothing on disk, so nothing survives a restart. For tests and one-off programs.
    pub in_memory: bool,
    /// How long a run and its log are kept. `Duration::MAX` (`"none"` in a file) leaves it to `max_size`.
    #[serde(deserialize_with = "age")]
    pub max_age: Duration,
    /// The most bytes that the store takes on disk, written like `"500MB"` in a file.
    #[serde(deserialize_with = "size")]
    pub max_size: u64,
    /// The most results that wait for the backend to report them.
    pub max_unreported: usize,
    /// Waits for the disk before a trigger is acknowledged or a handler is called, so that a power loss
    /// takes neither.
    pub sync: bool,
}

impl Default for StoreConfig {
    fn default() -> Self {
        Self {
            in_memory: false,
            max_age: Duration::from_hours(90 * 24),
            max_size: 1024 * MIB,
            max_unreported: 100_000,
            sync: false,
        }
    }
}

impl StoreConfig {
    pub(super) fn check(&self) -> Result<(), Fault> {
        let (key, message) = if self.max_age.is_zero() {
            (
                "max_age",
                "must be longer than zero; write \"none\" for no limit",
            )
        } else if self.max_size < 1_000_000 {
            ("max_size", "must be at least \"1MB\"")
        } else if self.max_unreported == 0 {
            ("max_unreported", "must be at least 1")
        } else {
            return Ok(());
        };
        Err((key, message.to_owned()))
    }
}

fn age<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    Ok(values::switch(deserializer)?.unwrap_or(Duration::MAX))
}

/// Reads a number of bytes, or `500MB`, `1.5 GiB`, `2Gi` and the like.
fn size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    let written = match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::String(text) => text,
        number => number.to_string(),
    };
    let lower = written.trim().to_lowercase();
    let (number, unit) = lower.split_at(lower.find(char::is_alphabetic).unwrap_or(lower.len()));
    let unit = unit.strip_suffix('b').unwrap_or(unit);
    let (prefix, base) =
        (unit.strip_suffix('i')).map_or((unit, 1000_f64), |prefix| (prefix, 1024.0));
    let power = ["", "k", "m", "g", "t"]
        .iter()
        .position(|known| *known == prefix);
    match (number.trim().parse::<f64>(), power) {
        (Ok(number), Some(power)) if number >= 0.0 => Ok((number * base.powi(power as i32)) as u64),
        _ => Err(D::Error::custom(format_args!(
            "{written:?} is not a size such as \"500MB\" or \"2GiB\""
        ))),
    }
}

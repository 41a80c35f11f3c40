//! Kinds of value that several sections use.

use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

pub(super) use executor_cron::parse_duration;
use jiff::tz::TimeZone;
use serde::Deserialize;
use serde::de::{Deserializer, Visitor};

use super::error::nearest;

/// Text that `Debug` does not show, such as a token.
///
/// Space around it in a file or variable is dropped, as a mounted secret often ends in a newline.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    /// The text itself.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl From<&str> for Secret {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(String::deserialize(deserializer)?.trim().into())
    }
}

/// Finds an IANA time zone, or says which one was probably meant.
pub fn parse_zone(name: &str) -> Result<TimeZone, String> {
    TimeZone::get(name).map_err(|_| {
        let known: Vec<_> = jiff::tz::db().available().collect();
        match nearest(name, known.iter().map(|zone| zone.as_str())) {
            Some(zone) => format!("unknown time zone {name:?}; did you mean `{zone}`?"),
            None if known.is_empty() => {
                format!(
                    "cannot look up {name:?}: this system has no time zone data; install tzdata"
                )
            }
            None => {
                format!("unknown time zone {name:?}; write an IANA name such as `Europe/Paris`")
            }
        }
    })
}

/// The name by which [`switch`] asks the reader whether a value is turned off.
pub(super) const SWITCH: &str = "executor_runtime::Switch";

pub(super) fn means_off(written: &str) -> bool {
    ["none", "off", "false"]
        .iter()
        .any(|word| written.trim().eq_ignore_ascii_case(word))
}

/// Reads a setting that `"none"`, `"off"`, `false` or JSON's `null` turns off.
pub(super) fn switch<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    struct Switch<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for Switch<T> {
        type Value = Option<T>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a value or \"none\"")
        }

        fn visit_none<E>(self) -> Result<Option<T>, E> {
            Ok(None)
        }

        fn visit_newtype_struct<D: Deserializer<'de>>(
            self,
            value: D,
        ) -> Result<Option<T>, D::Error> {
            T::deserialize(value).map(Some)
        }
    }

    deserializer.deserialize_newtype_struct(SWITCH, Switch(PhantomData))
}

/// Reads a time limit that is set: a duration, or `Duration::MAX` if it is turned off.
pub(super) fn limit<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Duration>, D::Error> {
    Ok(Some(switch(deserializer)?.unwrap_or(Duration::MAX)))
}

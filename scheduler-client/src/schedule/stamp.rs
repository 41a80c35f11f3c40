//! Stores a time as seconds and nanoseconds. A place is written with every fire, and text costs more.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

pub(super) fn serialize<S: Serializer>(time: &Timestamp, out: S) -> Result<S::Ok, S::Error> {
    (time.as_second(), time.subsec_nanosecond()).serialize(out)
}

pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Timestamp, D::Error> {
    let (second, nanosecond) = Deserialize::deserialize(from)?;
    Timestamp::new(second, nanosecond).map_err(D::Error::custom)
}

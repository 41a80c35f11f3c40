//! Reads typed settings out of the tree.
//!
//! The type that is asked for decides what text means, so `"8"`, `8` and an environment variable
//! all give the same number. Every struct refuses keys it does not have, and an error gathers its
//! key and origin on the way out.

use std::str::FromStr;

use serde::de::value::{SeqDeserializer, StrDeserializer};
use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, Error as _, MapAccess, SeqAccess, Visitor,
    value::MapAccessDeserializer,
};
use serde_json::Value as Json;

use super::error::{ConfigError, suggest};
use super::tree::{Node, Value, fold};
use super::values::parse_duration;

type Result<T> = std::result::Result<T, ConfigError>;

/// Reads `node` as a `T`. Keys in `shared` are someone else's, unless `T` has them too.
pub(super) fn read<T: DeserializeOwned>(node: &Node, shared: &'static [&'static str]) -> Result<T> {
    T::deserialize(Reader { node, shared }).map_err(|error| error.at(node.origin.as_ref()))
}

/// The keys of a struct, which serde tells only to a deserializer.
pub(crate) fn keys_of<T: DeserializeOwned>() -> &'static [&'static str] {
    struct Spy<'a>(&'a mut &'static [&'static str]);

    impl<'de> Deserializer<'de> for Spy<'_> {
        type Error = ConfigError;

        serde::forward_to_deserialize_any! {
            bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
            newtype_struct seq tuple tuple_struct map enum identifier ignored_any
        }

        fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value> {
            Err(ConfigError::new("there is nothing to read"))
        }

        fn deserialize_struct<V: Visitor<'de>>(
            self,
            _: &'static str,
            keys: &'static [&'static str],
            visitor: V,
        ) -> Result<V::Value> {
            *self.0 = keys;
            self.deserialize_any(visitor)
        }
    }

    let mut keys: &[&str] = &[];
    let _ = T::deserialize(Spy(&mut keys));
    keys
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    node: &'a Node,
    shared: &'static [&'static str],
}

fn read_child<'de, S: DeserializeSeed<'de>>(seed: S, key: &str, node: &Node) -> Result<S::Value> {
    seed.deserialize(Reader { node, shared: &[] })
        .map_err(|error| error.at(node.origin.as_ref()).under(key))
}

impl<'a> Reader<'a> {
    fn mismatch(self, expected: &str) -> ConfigError {
        let found = match self.node.value {
            Value::Blank => "nothing",
            Value::Null => "null",
            Value::Text(_) | Value::Bare(..) => "a single value",
            Value::List(_) => "a list",
            Value::Table(_) => "a table",
        };
        ConfigError::new(format_args!("expected {expected}, found {found}"))
    }

    fn text(self, expected: &str) -> Result<&'a str> {
        self.node.text().ok_or_else(|| self.mismatch(expected))
    }

    fn number<T: FromStr>(self, expected: &str) -> Result<T> {
        let written = self.text(expected)?.trim();
        let digits = written
            .strip_suffix(".0")
            .unwrap_or(written)
            .replace('_', "");
        let in_other_notation = || match &self.node.value {
            Value::Bare(bare) => bare.1.as_number()?.to_string().parse().ok(),
            _ => None,
        };
        digits
            .parse()
            .ok()
            .or_else(in_other_notation)
            .ok_or_else(|| ConfigError::new(format_args!("expected {expected}, found {written:?}")))
    }

    /// What a variable holds, when it is written as a JSON list or object.
    fn embedded_json(self) -> Option<Node> {
        let text = self
            .node
            .text()
            .filter(|_| self.node.is_from_environment())?;
        let json = serde_json::from_str(text)
            .ok()
            .filter(|json: &Json| json.is_array() || json.is_object())?;
        Some(Node::from_json(json, self.node.origin.as_ref()))
    }

    fn entries(self) -> Result<Vec<(&'a str, &'a Node)>> {
        match &self.node.value {
            Value::Table(_) | Value::Blank => Ok(self.node.entries().collect()),
            _ => Err(self.mismatch("a table")),
        }
    }
}

macro_rules! numbers {
    ($expected:literal, $visit:ident: $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            visitor.$visit(self.number($expected)?)
        }
    )*};
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = ConfigError;

    numbers!("a whole number, 0 or more", visit_u64: deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);
    numbers!("a whole number", visit_i64: deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64);
    numbers!("a number", visit_f64: deserialize_f32 deserialize_f64);
    serde::forward_to_deserialize_any! { char bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match &self.node.value {
            Value::Blank | Value::Null => visitor.visit_unit(),
            Value::Text(text) => visitor.visit_str(text),
            Value::Bare(bare) => (bare.1.clone())
                .deserialize_any(visitor)
                .map_err(ConfigError::new),
            Value::List(_) => self.deserialize_seq(visitor),
            Value::Table(_) => self.deserialize_map(visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let written = self.text("true or false")?;
        match written.trim().to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => visitor.visit_bool(true),
            "false" | "no" | "off" | "0" => visitor.visit_bool(false),
            _ => Err(ConfigError::new(format_args!(
                "expected true or false, found {written:?}"
            ))),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_str(self.text("text")?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.node.value {
            Value::Blank => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        match self.node.value {
            Value::Blank | Value::Null if name == super::values::SWITCH => visitor.visit_none(),
            _ if name == super::values::SWITCH
                && self.node.text().is_some_and(super::values::means_off) =>
            {
                visitor.visit_none()
            }
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if let Some(node) = self.embedded_json() {
            return Reader {
                node: &node,
                ..self
            }
            .deserialize_seq(visitor);
        }
        let split: Vec<Node>;
        let items = match &self.node.value {
            Value::List(items) => items.as_slice(),
            Value::Blank => &[],
            Value::Text(text) if self.node.is_from_flat_text() => {
                let item = |text: &str| Node {
                    value: Value::text(text),
                    origin: None,
                };
                split = text
                    .split(',')
                    .map(str::trim)
                    .filter(|text| !text.is_empty())
                    .map(item)
                    .collect();
                &split
            }
            Value::Text(_) | Value::Bare(..) => std::slice::from_ref(self.node),
            Value::Null | Value::Table(_) => return Err(self.mismatch("a list")),
        };
        visitor.visit_seq(Items(items.iter().enumerate()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.embedded_json() {
            Some(node) => Reader {
                node: &node,
                ..self
            }
            .deserialize_map(visitor),
            None => visitor.visit_map(Entries::new(self.entries()?)),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        // Answering for std's `Duration` here lets any section use one with no adapter.
        if name == "Duration" && keys == ["secs", "nanos"] {
            let duration = parse_duration(self.text("a duration such as \"30s\"")?)
                .map_err(ConfigError::new)?;
            let parts = [duration.as_secs(), duration.subsec_nanos().into()];
            return visitor.visit_seq(SeqDeserializer::new(parts.into_iter()));
        }
        if let Some(node) = self.embedded_json() {
            return Reader {
                node: &node,
                ..self
            }
            .deserialize_struct(name, keys, visitor);
        }
        let mut entries = self.entries()?;
        let is_valid = |key| keys.contains(key) || self.shared.contains(key);
        if let Some((key, node)) = entries.iter().find(|(key, _)| !is_valid(key)) {
            let valid = [keys, self.shared].concat();
            let error = ConfigError::new(format_args!("unknown key; {}", suggest(key, &valid)));
            return Err(error.at(node.origin.as_ref()).under(key));
        }
        entries.retain(|(key, node)| keys.contains(key) && !matches!(node.value, Value::Blank));
        visitor.visit_map(Entries::new(entries))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        choices: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        if let Value::Table(_) = self.node.value {
            return visitor.visit_enum(MapAccessDeserializer::new(Entries::new(self.entries()?)));
        }
        let written = self.text(&format!("one of `{}`", choices.join("`, `")))?;
        visitor.visit_enum(StrDeserializer::new(choose(written, choices)?))
    }
}

/// The choice that `written` names, in any letter case and with `-`, `_` or nothing between words.
pub(super) fn choose(written: &str, choices: &'static [&'static str]) -> Result<&'static str> {
    let letters = |name| fold(name).replace('_', "");
    let choice = choices
        .iter()
        .find(|choice| letters(choice) == letters(written));
    choice
        .copied()
        .ok_or_else(|| ConfigError::unknown_variant(written, choices))
}

struct Items<'a>(std::iter::Enumerate<std::slice::Iter<'a, Node>>);

impl<'de> SeqAccess<'de> for Items<'_> {
    type Error = ConfigError;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.0
            .next()
            .map(|(index, node)| read_child(seed, &index.to_string(), node))
            .transpose()
    }
}

struct Entries<'a> {
    rest: std::vec::IntoIter<(&'a str, &'a Node)>,
    current: Option<(&'a str, &'a Node)>,
}

impl<'a> Entries<'a> {
    fn new(entries: Vec<(&'a str, &'a Node)>) -> Self {
        Self {
            rest: entries.into_iter(),
            current: None,
        }
    }
}

impl<'de> MapAccess<'de> for Entries<'_> {
    type Error = ConfigError;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.current = self.rest.next();
        self.current
            .map(|(key, _)| seed.deserialize(StrDeserializer::new(key)))
            .transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        let (key, node) = self
            .current
            .take()
            .expect("serde asks for a value only after its key");
        read_child(seed, key, node)
    }
}

//! Checks each kind of literal, and writes it as the argument of a `Job` method.

use std::{collections::BTreeMap, time::Duration};

use executor_cron::{
    Cron, Days, MAX_NAME_BYTES, MAX_SHARDS, Moment, ParseError, is_job_name, parse_duration,
};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Expr, ExprArray, Lit, LitInt};

/// The problem with a value that has the wrong form altogether, which an example best explains.
pub(crate) const WRONG_KIND: &str = "wrong kind of value";

type Checked<T = TokenStream> = Result<T, String>;

pub(crate) enum Value<'a> {
    Text(String),
    Number(&'a LitInt),
    List(&'a ExprArray),
    /// Something only the compiler can evaluate.
    Constant(&'a Expr),
    Unusable,
}

impl<'a> Value<'a> {
    pub(crate) fn of(written: &'a Expr) -> Self {
        match written {
            // What a `macro_rules!` fragment arrives in.
            Expr::Group(group) => Self::of(&group.expr),
            Expr::Lit(literal) => match &literal.lit {
                Lit::Str(text) => Self::Text(text.value()),
                Lit::Int(number) => Self::Number(number),
                _ => Self::Unusable,
            },
            Expr::Array(list) => Self::List(list),
            // `pool = db` has lost its quotes; constants are in capitals.
            Expr::Path(path)
                if path
                    .path
                    .get_ident()
                    .is_some_and(|word| word.to_string().contains(char::is_lowercase)) =>
            {
                Self::Unusable
            }
            Expr::Unary(unary) if matches!(*unary.expr, Expr::Lit(_)) => Self::Unusable,
            constant => Self::Constant(constant),
        }
    }

    fn text(&self) -> Checked<&str> {
        match self {
            Self::Text(text) => Ok(text),
            _ => Err(WRONG_KIND.into()),
        }
    }
}

pub(crate) fn name(value: &Value) -> Checked {
    let name = value.text()?;
    if !is_job_name(name) {
        return Err(format!(
            "write 1 to {MAX_NAME_BYTES} bytes of text with no control characters"
        ));
    }
    if name.contains(' ') && name.parse::<Cron>().is_ok() {
        return Err(format!("this is a schedule; write `cron = {name:?}`"));
    }
    Ok(quote!(#name))
}

pub(crate) fn params(value: &Value) -> Checked {
    value.text().map(|text| quote!(#text))
}

pub(crate) fn cron(value: &Value) -> Checked {
    text_of::<Cron>(value)
}

pub(crate) fn moment(value: &Value) -> Checked {
    text_of::<Moment>(value)
}

fn text_of<T: std::str::FromStr<Err = ParseError>>(value: &Value) -> Checked {
    let text = value.text()?;
    text.parse::<T>().map_err(|error| error.to_string())?;
    Ok(quote!(#text))
}

pub(crate) fn exclude(value: &Value) -> Checked {
    one_or_many(value, text_of::<Days>)
}

pub(crate) fn names(value: &Value) -> Checked {
    one_or_many(value, name)
}

fn one_or_many(value: &Value, read: fn(&Value) -> Checked) -> Checked {
    let list = match value {
        Value::List(list) => each(list.elems.iter().map(Value::of), read)?,
        value => vec![read(value)?],
    };
    Ok(text_array(&list))
}

fn each<'a>(
    items: impl IntoIterator<Item = Value<'a>>,
    read: fn(&Value) -> Checked,
) -> Checked<Vec<TokenStream>> {
    let read = |item| match item {
        Value::Constant(constant) => Ok(quote!(#constant)),
        item => read(&item),
    };
    items.into_iter().map(read).collect()
}

fn text_array(list: &[TokenStream]) -> TokenStream {
    let count = list.len();
    quote!({ let list: [&str; #count] = [#(#list),*]; list })
}

pub(crate) fn zone(value: &Value) -> Checked {
    let (name, zones) = (value.text()?, jiff::tz::db());
    // A build machine without zone data leaves the check to the executor's start.
    if zones.get(name).is_ok() || zones.is_definitively_empty() {
        return Ok(quote!(#name));
    }
    let known: Vec<_> = zones.available().collect();
    Err(
        match nearest(name, known.iter().map(|zone| zone.as_str())) {
            Some(zone) => format!("unknown time zone {name:?}; did you mean {zone:?}?"),
            None => {
                format!("unknown time zone {name:?}; write an IANA name such as \"Europe/Paris\"")
            }
        },
    )
}

pub(crate) fn every(value: &Value) -> Checked {
    duration(value, "write an interval longer than zero, such as \"30s\"")
}

pub(crate) fn timeout(value: &Value) -> Checked {
    if matches!(value.text()?.trim().to_lowercase().as_str(), "none" | "off") {
        return Ok(quote!(::core::time::Duration::MAX));
    }
    duration(
        value,
        "write a limit longer than zero, or \"none\" for no limit",
    )
}

fn duration(value: &Value, if_zero: &str) -> Checked {
    match parse_duration(value.text()?).map_err(|error| error.to_string())? {
        Duration::ZERO => Err(if_zero.into()),
        duration => {
            let (seconds, nanoseconds) = (duration.as_secs(), duration.subsec_nanos());
            Ok(quote!(::core::time::Duration::new(#seconds, #nanoseconds)))
        }
    }
}

pub(crate) fn shards(value: &Value) -> Checked {
    shard_count(value).map(|total| quote!(#total))
}

pub(crate) fn shard_count(value: &Value) -> Checked<u32> {
    let Value::Number(number) = value else {
        return Err(WRONG_KIND.into());
    };
    match (number.base10_parse(), number.suffix()) {
        (Ok(total @ 1..=MAX_SHARDS), "" | "u32") => Ok(total),
        _ => Err(format!("write a number from 1 to {MAX_SHARDS}")),
    }
}

pub(crate) fn shard_params(value: &Value) -> Checked {
    Ok(text_array(&shard_list(value)?))
}

pub(crate) fn shard_list(value: &Value) -> Checked<Vec<TokenStream>> {
    let items = match value {
        Value::List(list) => list.elems.iter().map(Value::of).collect(),
        _ => indexed_params(value.text()?).ok_or(WRONG_KIND)?,
    };
    each(items, params)
}

/// Reads ElasticJob's `0=eu,1=us`.
fn indexed_params(text: &str) -> Option<Vec<Value<'static>>> {
    let mut params = BTreeMap::new();
    for pair in text.split(',').filter(|pair| !pair.trim().is_empty()) {
        let (index, param) = pair.split_once('=')?;
        let index: u32 = index.trim().parse().ok()?;
        if index >= MAX_SHARDS || params.insert(index, param.trim()).is_some() {
            return None;
        }
    }
    let param = |index| Value::Text(params.get(&index).copied().unwrap_or_default().to_owned());
    Some((0..=*params.keys().last()?).map(param).collect())
}

pub(crate) fn overlap(value: &Value) -> Checked {
    choice(value, "Overlap", &["skip", "queue", "replace", "allow"])
}

pub(crate) fn misfire(value: &Value) -> Checked {
    choice(value, "Misfire", &["fire-once", "skip"])
}

pub(crate) fn retries(value: &Value) -> Checked {
    let Value::Number(number) = value else {
        return Err(WRONG_KIND.into());
    };
    match (number.base10_parse::<u32>(), number.suffix()) {
        (Ok(count), "" | "u32") => Ok(quote!(#count)),
        _ => Err(format!("write a number from 0 to {}", u32::MAX)),
    }
}

pub(crate) fn interrupted(value: &Value) -> Checked {
    choice(value, "Interrupted", &["rerun", "fail"])
}

pub(crate) fn isolation(value: &Value) -> Checked {
    choice(value, "Isolation", &["thread", "process"])
}

pub(crate) fn route(value: &Value) -> Checked {
    let words = [
        "shard",
        "broadcast",
        "round-robin",
        "random",
        "consistent-hash",
        "least-busy",
    ];
    choice(value, "Route", &words)
}

/// The variant of the config's enum `kind` that one of `words` names.
fn choice(value: &Value, kind: &str, words: &[&str]) -> Checked {
    let written = value.text()?;
    let word = written.trim().to_lowercase().replace('_', "-");
    if !words.contains(&word.as_str()) {
        let words = quoted(words.iter().copied(), '"');
        return Err(format!("{written:?} is not a choice; write one of {words}"));
    }
    let capitalised = |part: &str| part[..1].to_uppercase() + &part[1..];
    let variant: String = word.split('-').map(capitalised).collect();
    let (kind, variant) = (format_ident!("{kind}"), format_ident!("{variant}"));
    Ok(quote!(::executor_runtime::config::#kind::#variant))
}

pub(crate) fn nearest<'a>(written: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let written = written.to_lowercase();
    let scored = known.map(|name| (strsim::jaro_winkler(&written, &name.to_lowercase()), name));
    let (score, name) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (score > 0.8).then_some(name)
}

pub(crate) fn quoted<'a>(words: impl Iterator<Item = &'a str>, mark: char) -> String {
    words
        .map(|word| format!("{mark}{word}{mark}"))
        .collect::<Vec<_>>()
        .join(", ")
}

//! The attribute's arguments: a name, then `key = value` pairs.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{
    Error, Expr, Ident, LitStr, Token,
    ext::IdentExt,
    parse::{Parse, ParseStream},
};

use crate::values::{self, Value};

struct Key {
    /// Also the method of `Job` that takes the value.
    name: &'static str,
    example: &'static str,
    read: fn(&Value) -> Result<TokenStream, String>,
}

#[rustfmt::skip]
const KEYS: &[Key] = &[
    Key { name: "name", example: r#""settle""#, read: values::name },
    Key { name: "cron", example: r#""0 30 2 * * ?""#, read: values::cron },
    Key { name: "every", example: r#""30s""#, read: values::every },
    Key { name: "delay", example: r#""30s""#, read: values::every },
    Key { name: "at", example: r#""2027-03-01 02:30""#, read: values::moment },
    Key { name: "start", example: r#""2027-03-01""#, read: values::moment },
    Key { name: "end", example: r#""2027-12-31""#, read: values::moment },
    Key { name: "exclude", example: r#"["12-25", "SUN"]"#, read: values::exclude },
    Key { name: "jitter", example: r#""30s""#, read: values::every },
    Key { name: "after", example: r#"["import"]"#, read: values::names },
    Key { name: "wait_limit", example: r#""2h""#, read: values::every },
    Key { name: "zone", example: r#""Europe/Paris""#, read: values::zone },
    Key { name: "shards", example: "8", read: values::shards },
    Key { name: "shard_params", example: r#"["eu", "us"]"#, read: values::shard_params },
    Key { name: "params", example: r#""text or JSON""#, read: values::params },
    Key { name: "pool", example: r#""db""#, read: values::name },
    Key { name: "timeout", example: r#""20m""#, read: values::timeout },
    Key { name: "overlap", example: r#""queue""#, read: values::overlap },
    Key { name: "misfire", example: r#""skip""#, read: values::misfire },
    Key { name: "retries", example: "3", read: values::retries },
    Key { name: "retry_backoff", example: r#""10s""#, read: values::every },
    Key { name: "retry_max_backoff", example: r#""5m""#, read: values::every },
    Key { name: "interrupted", example: r#""fail""#, read: values::interrupted },
    Key { name: "isolation", example: r#""process""#, read: values::isolation },
    Key { name: "route", example: r#""least-busy""#, read: values::route },
    Key { name: "labels", example: r#"["gpu"]"#, read: values::names },
];

const SCHEDULES: [&str; 4] = ["cron", "every", "delay", "at"];

pub(crate) struct Attribute {
    pub(crate) name: Option<TokenStream>,
    /// Calls on the `Job`, such as `.shards(8)`.
    pub(crate) settings: Vec<TokenStream>,
}

struct Entry {
    key: &'static Key,
    ident: Ident,
    written: Expr,
}

impl Parse for Attribute {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let mut entries: Vec<Entry> = Vec::new();
        while !input.is_empty() {
            let entry = Entry::parse(input, entries.is_empty())?;
            entries
                .iter()
                .try_for_each(|earlier| entry.check_against(earlier))?;
            entries.push(entry);
        }
        let mut attribute = Self {
            name: None,
            settings: Vec::new(),
        };
        for entry in &entries {
            let (method, value) = (&entry.ident, entry.value()?);
            if method == "name" {
                attribute.name = Some(value);
            } else {
                attribute.settings.push(quote!(.#method(#value)));
            }
        }
        check_shard_params(&entries)?;
        Ok(attribute)
    }
}

impl Entry {
    /// Reads one entry and the comma after it.
    fn parse(input: ParseStream<'_>, is_first: bool) -> syn::Result<Self> {
        let is_bare_name = is_first && input.peek(LitStr);
        let ident = if is_bare_name {
            Ident::new("name", input.span())
        } else {
            input.call(Ident::parse_any).map_err(|error| {
                let message = "expected `key = value`; only the job's name, in quotes and first, \
                    goes without a key";
                Error::new(error.span(), message)
            })?
        };
        let has_value = is_bare_name || input.parse::<Token![=]>().is_ok();
        let Some(key) = KEYS.iter().find(|key| ident == key.name) else {
            return Err(Error::new(
                ident.span(),
                unknown_key(&ident, is_first && !has_value),
            ));
        };
        let usage = || Error::new(ident.span(), key.usage());
        if !has_value {
            return Err(usage());
        }
        let written = input.parse().map_err(|_| usage())?;
        if !input.is_empty() && input.parse::<Token![,]>().is_err() {
            return Err(if input.peek2(Token![=]) {
                input.error("expected a comma before this key")
            } else {
                usage()
            });
        }
        Ok(Self {
            key,
            ident,
            written,
        })
    }

    fn check_against(&self, earlier: &Self) -> syn::Result<()> {
        let message = match (earlier.key.name, self.key.name) {
            (first, second) if first == second => format!("`{first}` is given twice; remove one"),
            (first, second) if SCHEDULES.contains(&first) && SCHEDULES.contains(&second) => {
                format!("a job has either `{first}` or `{second}`; remove one")
            }
            _ => return Ok(()),
        };
        Err(Error::new(self.ident.span(), message))
    }

    fn value(&self) -> syn::Result<TokenStream> {
        let result = match Value::of(&self.written) {
            Value::Constant(constant) => return Ok(quote!(#constant)),
            value => (self.key.read)(&value),
        };
        result.map_err(|problem| {
            let message = match problem.as_str() {
                values::WRONG_KIND => self.key.usage(),
                _ => format!("invalid `{}`: {problem}", self.key.name),
            };
            Error::new_spanned(&self.written, message)
        })
    }
}

impl Key {
    fn usage(&self) -> String {
        format!(
            "`{0}` is written like this: `{0} = {1}`",
            self.name, self.example
        )
    }
}

fn unknown_key(ident: &Ident, may_be_name: bool) -> String {
    let names = || KEYS.iter().map(|key| key.name);
    if may_be_name {
        return format!("write the job's name in quotes: `\"{ident}\"`");
    }
    match values::nearest(&ident.to_string(), names()) {
        Some(key) => format!("unknown key `{ident}`; did you mean `{key}`?"),
        None => format!(
            "unknown key `{ident}`; write one of {}",
            values::quoted(names(), '`')
        ),
    }
}

fn check_shard_params(entries: &[Entry]) -> syn::Result<()> {
    let written = |name| Some(&entries.iter().find(|entry| entry.ident == name)?.written);
    if let (Some(shards), Some(params)) = (written("shards"), written("shard_params"))
        && let Ok(total) = values::shard_count(&Value::of(shards))
        && let Ok(list) = values::shard_list(&Value::of(params))
        && list.len() > total as usize
    {
        let count = list.len();
        let message = format!(
            "`shard_params` names {count} shards, but `shards` is {total}; write `shards = {count}`"
        );
        return Err(Error::new_spanned(params, message));
    }
    Ok(())
}

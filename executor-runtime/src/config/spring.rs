//! A Java service's own file as the configuration: its `xxl.job.*` keys become `[scheduler]`.
//!
//! Spring's rules apply to those keys: any letter case, `-` and `_` do not count, dots may stand for
//! nesting, `${NAME:default}` is filled in, and a variable such as `XXL_JOB_ADMIN_ADDRESSES` wins.

use std::collections::BTreeMap;
use std::ffi::OsStr;

use super::environment::is_ours;
use super::error::{ConfigError, Origin, suggest};
use super::tree::{Node, Value};

const PREFIX: &str = "xxl.job.";
const MAX_PLACEHOLDERS: usize = 100;

/// Each name, and our key for it. Those with none have no meaning here.
const NAMES: [(&str, Option<&str>); 15] = [
    ("admin.addresses", Some("scheduler.admin_addresses")),
    ("admin.timeout", Some("scheduler.admin_timeout")),
    ("accessToken", Some("scheduler.access_token")),
    ("admin.accessToken", Some("scheduler.access_token")),
    ("executor.accessToken", Some("scheduler.access_token")),
    ("executor.appname", Some("scheduler.app_name")),
    ("executor.address", Some("scheduler.address")),
    ("executor.ip", Some("scheduler.ip")),
    ("executor.port", Some("scheduler.listen")),
    ("enabled", Some("scheduler.enabled")),
    ("executor.enabled", Some("scheduler.enabled")),
    ("executor.logretentiondays", Some("store.max_age")),
    ("executor.logpath", None),
    ("executor.excludedpackage", None),
    // It ships as `true`, so it cannot count as the operator's consent to run remote code.
    ("executor.glueenabled", None),
];

/// A value of the file or the environment, under its dotted name.
struct Setting {
    name: String,
    text: String,
    origin: Option<Origin>,
}

/// Values by their [`relaxed`] names.
type Settings = BTreeMap<String, Setting>;

/// If `root` has `xxl.job` keys, translates them and drops the top-level keys that are Spring's.
pub(super) fn translate(
    root: &mut Node,
    variables: &[(impl AsRef<OsStr>, impl AsRef<OsStr>)],
) -> Result<(), ConfigError> {
    let may_be_xxl = |(key, _): (&str, _)| key.to_lowercase().starts_with("xxl");
    if !root.entries().any(may_be_xxl) {
        return Ok(());
    }
    let mut settings = Settings::new();
    flatten(root, "", &mut settings);
    let is_xxl = |setting: &&Setting| setting.name.to_lowercase().starts_with(PREFIX);
    let Some(first) = settings.values().find(is_xxl) else {
        return Ok(());
    };
    let backend = Node {
        value: Value::text("xxl-job"),
        origin: first.origin.clone(),
    };
    settings
        .values()
        .filter(is_xxl)
        .try_for_each(Setting::check_name)?;
    add_variables(&mut settings, variables);
    let mut translated = translate_each(&settings)?;
    translated.insert("scheduler.backend", backend);

    // Spring services often keep settings of their own under `app`.
    (root.table_mut()).retain(|key, node| is_ours(key) && !(key == "app" && node.text().is_none()));
    for (key, value) in translated {
        let node = root.descend(key, value.origin.as_ref());
        // What is written under our own name wins.
        if matches!(node.value, Value::Blank) {
            *node = value;
        }
    }
    Ok(())
}

fn translate_each(settings: &Settings) -> Result<BTreeMap<&'static str, Node>, ConfigError> {
    let mut translated = BTreeMap::<_, Node>::new();
    for (name, key) in NAMES {
        let (Some(key), Some(setting)) = (key, settings.get(&relaxed(&format!("{PREFIX}{name}"))))
        else {
            continue;
        };
        let text = fill(&setting.text, settings).map_err(|message| setting.error(message))?;
        let Some(text) = convert(name, text.trim()) else {
            continue;
        };
        let node = Node {
            value: Value::text(text),
            origin: setting.origin.clone(),
        };
        match translated.get(key) {
            Some(earlier) if earlier.is_from_environment() => {}
            Some(earlier) if !node.is_from_environment() && earlier.text() != node.text() => {
                return Err(setting.error("is also set under another name, to another value"));
            }
            _ => drop(translated.insert(key, node)),
        }
    }
    Ok(translated)
}

impl Setting {
    fn check_name(&self) -> Result<(), ConfigError> {
        let (name, known) = (&self.name[PREFIX.len()..], NAMES.map(|(name, _)| name));
        match known.iter().any(|known| relaxed(known) == relaxed(name)) {
            true => Ok(()),
            false => Err(self.error(format_args!("unknown key; {}", suggest(name, &known)))),
        }
    }

    fn error(&self, message: impl std::fmt::Display) -> ConfigError {
        ConfigError::new(message)
            .at(self.origin.as_ref())
            .under(&self.name)
    }
}

/// The value as we would write it; `None` if it stands for "not set".
fn convert(name: &str, text: &str) -> Option<String> {
    match (name.rsplit('.').next(), text.parse::<i64>()) {
        _ if text.is_empty() => None,
        (Some("timeout"), Ok(seconds)) => (seconds > 0).then(|| format!("{seconds}s")),
        (Some("port"), Ok(port)) => Some(port.max(0).to_string()),
        (Some("logretentiondays"), Ok(..3)) => Some("none".into()),
        (Some("logretentiondays"), Ok(days)) => Some(format!("{days}d")),
        _ => Some(text.to_owned()),
    }
}

fn relaxed(name: &str) -> String {
    name.to_lowercase().replace(['.', '-', '_'], "")
}

fn flatten(node: &Node, name: &str, settings: &mut Settings) {
    let text = match &node.value {
        Value::Table(entries) => {
            for (key, child) in entries {
                flatten(
                    child,
                    format!("{name}.{key}").trim_start_matches('.'),
                    settings,
                );
            }
            return;
        }
        Value::List(items) => Vec::from_iter(items.iter().filter_map(Node::text)).join(","),
        Value::Blank | Value::Null => return,
        Value::Text(text) => text.to_string(),
        Value::Bare(bare) => bare.0.to_string(),
    };
    let (name, origin) = (name.to_owned(), node.origin.clone());
    settings.insert(relaxed(&name), Setting { name, text, origin });
}

fn add_variables(settings: &mut Settings, variables: &[(impl AsRef<OsStr>, impl AsRef<OsStr>)]) {
    for (name, text) in variables {
        // Kubernetes makes up `XXL_JOB_EXECUTOR_PORT=tcp://…` for a service of that name.
        if let (Some(name), Some(text)) = (name.as_ref().to_str(), text.as_ref().to_str())
            && !text.starts_with("tcp://")
        {
            let setting = Setting {
                name: name.to_owned(),
                text: text.to_owned(),
                origin: Some(Origin::Environment(name.into())),
            };
            settings.insert(relaxed(name), setting);
        }
    }
}

/// Replaces each `${NAME}` and `${NAME:default}`, the outermost first so that an unused default may
/// name what is not set.
fn fill(text: &str, settings: &Settings) -> Result<String, String> {
    let mut text = text.to_owned();
    for _ in 0..MAX_PLACEHOLDERS {
        let Some(start) = text.find("${") else {
            return Ok(text);
        };
        let mut depth = 0;
        let closes = |c| {
            depth += i32::from(c == '{') - i32::from(c == '}');
            c == '}' && depth == 0
        };
        let Some(length) = text[start..].find(closes) else {
            return Ok(text);
        };
        let inside = &text[start + 2..start + length];
        let (name, default) = match inside.split_once(':') {
            Some((name, default)) => (name, Some(default)),
            None => (inside, None),
        };
        let value = settings
            .get(&relaxed(name))
            .map(|found| found.text.as_str());
        let value = value.or(default).map(str::to_owned).ok_or_else(|| {
            format!("`${{{name}}}` is set neither in the environment nor in this file")
        })?;
        text.replace_range(start..=start + length, &value);
    }
    Err("its `${…}` placeholders refer to each other without end".into())
}

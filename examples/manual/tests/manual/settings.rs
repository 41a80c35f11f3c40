//! The config files in the manual, the reference and the schema.

use std::collections::BTreeSet;

use executor_runtime::Config;
use serde_json::{Value, json};

use crate::pages;

const SCHEMA: &str = include_str!("../../../../docs/executor.schema.json");

/// Like no real key, so that the error lists them all.
const STRANGER: &str = "qqqqqqqqqqqqqqqqqqqqqqqq";

fn refusal(mut config: Config) -> Option<String> {
    if config.origin(&["scheduler", "backend"]).is_none() {
        config.set_scheduler("backend", "embedded");
    }
    let error = scheduler_client::from_config(&config).err()?;
    Some(error.to_string())
}

#[test]
fn every_toml_example_loads() {
    let blocks = pages::all().into_iter().flat_map(|page| page.blocks);
    let directory = tempfile::tempdir().unwrap();
    let (file, mut refused) = (directory.path().join("executor.toml"), Vec::new());
    for block in blocks.filter(|it| it.language == "toml" && !it.code.contains("[dependencies]")) {
        std::fs::write(&file, &block.code).unwrap();
        // Comments name the variables that hold the secrets.
        let words = block.code.split_whitespace();
        let variables = words
            .filter(|word| word.starts_with("EXECUTOR_"))
            .map(|name| (name, "https://example.com/secret"));
        let refusal = Config::load_with_env(&file, variables)
            .map_or_else(|error| Some(error.to_string()), refusal);
        refused.extend(refusal.map(|why| format!("{}: {why}", block.name)));
    }
    assert!(file.exists() && refused.is_empty(), "{refused:#?}");
}

/// The keys that the schema gives each table, with a file that has the stranger in that table.
fn tables(
    schema: &Value,
    node: &Value,
    wrap: &dyn Fn(Value) -> Value,
) -> Vec<(Vec<String>, Value)> {
    if let Some(target) = node["$ref"].as_str() {
        return tables(schema, schema.pointer(&target[1..]).unwrap(), wrap);
    }
    let mut found = Vec::new();
    for choice in node["anyOf"].as_array().into_iter().flatten() {
        found.extend(tables(schema, choice, wrap));
    }
    if node["items"].is_object() {
        found.extend(tables(schema, &node["items"], &|inner| {
            wrap(json!([inner]))
        }));
    }
    let named = &node["additionalProperties"];
    if named.is_object() {
        found.extend(tables(schema, named, &|inner| wrap(json!({ "a": inner }))));
    }
    if let Some(properties) = node["properties"].as_object() {
        let wrap = |mut table: Value| {
            if let Some(backend) = node.pointer("/properties/backend/const") {
                table["backend"] = backend.clone();
            }
            wrap(table)
        };
        let keys = properties.keys().cloned().collect();
        found.push((keys, wrap(json!({ STRANGER: 1 }))));
        for (key, child) in properties {
            found.extend(tables(schema, child, &|inner| wrap(json!({ key: inner }))));
        }
    }
    found
}

#[test]
fn the_schema_has_the_keys_of_the_code_and_the_manual_names_each() {
    let schema: Value = serde_json::from_str(SCHEMA).unwrap();
    let manual: String = pages::all().into_iter().map(|page| page.text).collect();
    let tables = tables(&schema, &schema, &|file| file);
    assert!(tables.len() > 10);
    for (keys, file) in tables {
        let error = match Config::from_yaml(&file.to_string()) {
            Ok(config) => refusal(config).unwrap_or_default(),
            Err(error) => error.to_string(),
        };
        let listed = error.split_once("expected one of").map_or("", |it| it.1);
        let of_code: BTreeSet<_> = listed.split('`').skip(1).step_by(2).collect();
        assert_eq!(
            of_code,
            keys.iter().map(String::as_str).collect(),
            "{file}: {error}"
        );
        for key in keys {
            let spellings = [
                format!("{key}`"),
                format!("{key}]"),
                format!("{key} = "),
                format!("[{key}."),
            ];
            assert!(
                spellings.iter().any(|it| manual.contains(it)),
                "{key} in {file}"
            );
        }
    }
}

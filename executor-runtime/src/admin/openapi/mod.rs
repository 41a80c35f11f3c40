//! `/openapi.json`: our own routes' description, joined with the backend's.
//!
//! The parts are OpenAPI 3.1 in YAML, less what would be the same on every line.
//! [`BackendHooks::openapi`](crate::job::BackendHooks::openapi) says what is filled in.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde_json::{Map, Value, json};

use super::Admin;
use super::problem::Problem;
use super::reply::Reply;

const OURS: [&str; 3] = [
    include_str!("routes.yaml"),
    include_str!("replies.yaml"),
    include_str!("settings.yaml"),
];

pub(super) async fn document(State(admin): State<Admin>) -> Reply<Value> {
    let hooks = admin.dispatcher().hooks();
    let backend = hooks.map(|hooks| hooks.openapi()).unwrap_or_default();
    // The timer shares this thread.
    let joined = tokio::task::spawn_blocking(move || join(OURS.iter().chain(backend))).await;
    joined.map_err(broken)?.map(Json).map_err(broken)
}

fn broken(error: impl std::fmt::Display) -> Problem {
    let detail = format_args!("the backend's description of its routes cannot be read: {error}");
    Problem::new(StatusCode::INTERNAL_SERVER_ERROR, detail)
}

fn join<'a>(parts: impl Iterator<Item = &'a &'a str>) -> Result<Value, serde_saphyr::Error> {
    let mut document = json!({ "info": { "version": env!("CARGO_PKG_VERSION") } });
    for part in parts {
        merge(&mut document, serde_saphyr::from_str(part)?, 3);
    }
    let schemas = &mut document["components"]["schemas"];
    fields(schemas).for_each(|(_, schema)| complete_schema(schema));
    let schemas = schemas.clone();
    for (_, path) in fields(&mut document["paths"]) {
        complete_parameters(path);
        for (_, operation) in fields(path).filter(|(_, item)| item.is_object()) {
            complete_operation(operation, &schemas);
        }
    }
    Ok(document)
}

/// Joins objects down to `depth`, where a later part's entry replaces an earlier one's.
fn merge(into: &mut Value, from: Value, depth: u8) {
    match (into, from) {
        (Value::Object(into), Value::Object(from)) if depth > 0 => {
            for (key, value) in from {
                merge(into.entry(key).or_insert(Value::Null), value, depth - 1);
            }
        }
        (into, from) => *into = from,
    }
}

fn complete_operation(operation: &mut Value, schemas: &Value) {
    let content =
        |media: &str, name: &str| json!({ media: { "schema": reference("schemas", name) } });
    complete_parameters(operation);
    if let Some(name) = operation["requestBody"].as_str() {
        let required = schemas[name]["required"].get(0).is_some();
        let content = content("application/json", name);
        operation["requestBody"] = json!({ "required": required, "content": content });
    }
    let responses = &mut operation["responses"];
    for (status, description) in [
        ("4XX", "The request is refused, and `detail` says why"),
        (
            "503",
            "The executor is stopping, or its store or backend cannot be used",
        ),
    ] {
        if responses.get(status).is_none() {
            responses[status] = json!({ "description": description });
        }
    }
    for (status, response) in fields(responses) {
        if let Some(name) = response.as_str() {
            let description = schemas[name]["description"].as_str().unwrap_or(name);
            *response =
                json!({ "description": description, "content": content("application/json", name) });
        } else if status.starts_with(['4', '5']) {
            response["content"] = content("application/problem+json", "Problem");
        }
    }
}

fn complete_parameters(owner: &mut Value) {
    let parameters = owner.get_mut("parameters").and_then(Value::as_array_mut);
    for parameter in parameters.into_iter().flatten() {
        if let Some(name) = parameter.as_str() {
            *parameter = reference("parameters", name);
        }
    }
}

fn complete_schema(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else {
        return;
    };
    if let Some(properties) = schema.get("properties").and_then(Value::as_object) {
        let all = properties.keys().cloned().collect();
        schema.entry("required").or_insert(all);
        schema.entry("type").or_insert("object".into());
    }
    for (keyword, value) in schema {
        match keyword.as_str() {
            "properties" => fields(value).for_each(|(_, schema)| complete_schema(schema)),
            "items" | "additionalProperties" => complete_schema(value),
            _ => {}
        }
    }
}

fn reference(section: &str, name: &str) -> Value {
    json!({ "$ref": format!("#/components/{section}/{name}") })
}

fn fields(object: &mut Value) -> impl Iterator<Item = (&String, &mut Value)> {
    object.as_object_mut().into_iter().flat_map(Map::iter_mut)
}

//! A client that fails on any exchange that the executor's own description does not allow.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use executor_runtime::net::reqwest::{Client, Method, Response};
use executor_runtime::{Config, Executor, Job, net};
use serde_json::Value;

const DEADLINE: Duration = Duration::from_secs(60);
const NAME: &str = "urn:openapi";

pub(crate) struct Contract {
    pub(crate) executor: Executor,
    pub(crate) document: Value,
    client: Client,
    schemas: boon::Schemas,
    compiler: boon::Compiler,
    /// The pointers of the responses that have been given, and of the schemas that have had a value.
    seen: BTreeSet<String>,
    _home: tempfile::TempDir,
}

impl Contract {
    pub(crate) async fn start(toml: &str, jobs: impl IntoIterator<Item = Job>) -> Self {
        let home = tempfile::tempdir().unwrap();
        let file = home.path().join("executor.toml");
        std::fs::write(&file, toml).unwrap();
        let config =
            Config::load_with_env(&file, [("EXECUTOR_ADMIN__LISTEN", "127.0.0.1:0")]).unwrap();
        let builder =
            Executor::builder(&config).backend(scheduler_client::from_config(&config).unwrap());
        let builder = jobs.into_iter().fold(builder, |all, job| all.job(job));
        let mut contract = Self {
            executor: builder.start().await.unwrap(),
            document: Value::Null,
            client: net::client().no_proxy().timeout(DEADLINE).build().unwrap(),
            schemas: boon::Schemas::new(),
            compiler: boon::Compiler::new(),
            seen: BTreeSet::new(),
            _home: home,
        };
        let reply = contract.send("GET", "/openapi.json", "").await;
        contract.document = reply.json().await.unwrap();
        assert_eq!(
            contract.document["openapi"], "3.1.0",
            "{}",
            contract.document
        );
        let mut closed = contract.document.clone();
        close_fields(&mut closed);
        contract.compiler.enable_format_assertions();
        contract.compiler.add_resource(NAME, closed).unwrap();
        contract
    }

    pub(crate) async fn send(&self, method: &str, target: &str, body: &str) -> Response {
        let url = format!("http://{}{target}", self.executor.admin_address().unwrap());
        let request = self.client.request(method.parse::<Method>().unwrap(), url);
        request.body(body.to_owned()).send().await.unwrap()
    }

    /// `request` is a method, a path and any body. A path without a leading slash is under `/api/v1`.
    pub(crate) async fn call(&mut self, request: &str, status: u16) -> Value {
        let (got, reply) = self.exchange(request).await;
        assert_eq!(got, status, "{request}: {reply}");
        if let (..300, [method, target, body]) = (status, parts(request))
            && !body.is_empty()
        {
            let schema = self.operation(method, &rooted(target))
                + "/requestBody/content/application~1json/schema";
            self.hold(&schema, &serde_json::from_str(body).unwrap(), request);
        }
        reply
    }

    /// Like [`call`](Self::call), with any request and any status that is described.
    pub(crate) async fn exchange(&mut self, request: &str) -> (u16, Value) {
        let [method, target, body] = parts(request);
        let reply = self.send(method, &rooted(target), body).await;
        let (status, media) = (
            reply.status().as_u16(),
            reply.headers().get("content-type").cloned(),
        );
        let text = reply.text().await.unwrap();

        let operation = self.operation(method, &rooted(target));
        let responses = [status.to_string(), format!("{}XX", status / 100)];
        let responses = responses.map(|status| format!("{operation}/responses/{status}"));
        let response = responses
            .into_iter()
            .find(|at| self.document.pointer(at).is_some());
        let response = response.unwrap_or_else(|| panic!("{request}: {status} is not described"));
        self.seen.insert(response.clone());
        let Some(media) = media else {
            assert!(
                self.document
                    .pointer(&format!("{response}/content"))
                    .is_none(),
                "{request}"
            );
            return (status, Value::Null);
        };
        let media = media.to_str().unwrap().split(';').next().unwrap();
        let value = match media.ends_with("json") {
            true => serde_json::from_str(&text).unwrap(),
            false => Value::String(text),
        };
        self.hold(
            &format!("{response}/content/{}/schema", escape(media)),
            &value,
            request,
        );
        (status, value)
    }

    /// What is at `pointer` in the reply to a `GET`, once there is something.
    pub(crate) async fn eventually(&mut self, target: &str, pointer: &str) -> Value {
        let began = Instant::now();
        loop {
            let reply = self.call(&format!("GET {target}"), 200).await;
            match reply.pointer(pointer) {
                Some(Value::Null | Value::Bool(false)) | None => {}
                Some(value) => return value.clone(),
            }
            assert!(
                began.elapsed() < DEADLINE,
                "no {pointer} in {target}: {reply}"
            );
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    /// The successful responses that no call has had, and the schemas that no value has been held to.
    pub(crate) fn untried(&self) -> Vec<String> {
        let mut all = Vec::new();
        for (path, method, operation) in self.operations() {
            let statuses = keys(&operation["responses"]).filter(|status| status.starts_with('2'));
            all.extend(
                statuses
                    .map(|status| format!("/paths/{}/{method}/responses/{status}", escape(path))),
            );
        }
        all.extend(
            keys(&self.document["components"]["schemas"])
                .map(|name| format!("/components/schemas/{name}")),
        );
        all.retain(|pointer| !self.seen.contains(pointer));
        all
    }

    pub(crate) fn operations(&self) -> impl Iterator<Item = (&str, &str, &Value)> {
        let paths = &self.document["paths"];
        keys(paths).flat_map(move |path| {
            let methods = keys(&paths[path]).filter(|&key| key != "parameters");
            methods.map(move |method| (path, method, &paths[path][method]))
        })
    }

    pub(crate) fn resolve<'a>(&'a self, item: &'a Value) -> &'a Value {
        item["$ref"]
            .as_str()
            .map_or(item, |to| self.document.pointer(&to[1..]).unwrap())
    }

    /// The pointer to its description.
    fn operation(&self, method: &str, target: &str) -> String {
        let path = Vec::from_iter(target.split('?').next().unwrap().split('/'));
        let fits = |template: &&str| {
            let parts = Vec::from_iter(template.split('/'));
            parts.len() == path.len()
                && (parts.iter().zip(&path))
                    .all(|(part, given)| part == given || part.starts_with('{'))
        };
        let template = keys(&self.document["paths"]).find(fits);
        let template = template.unwrap_or_else(|| panic!("{target} is not described"));
        format!("/paths/{}/{}", escape(template), method.to_lowercase())
    }

    fn hold(&mut self, pointer: &str, value: &Value, request: &str) {
        let location = format!("{NAME}#{}", pointer.replace('{', "%7B").replace('}', "%7D"));
        let schema = self.compiler.compile(&location, &mut self.schemas);
        let schema = schema.unwrap_or_else(|error| panic!("{request}: {error:#}"));
        if let Err(error) = self.schemas.validate(value, schema) {
            panic!("{request}: {error:#}\nin {value}");
        }
        note(
            &self.document,
            self.document.pointer(pointer).unwrap(),
            value,
            &mut self.seen,
        );
    }
}

pub(crate) fn keys(object: &Value) -> impl Iterator<Item = &str> {
    object
        .as_object()
        .into_iter()
        .flat_map(|object| object.keys().map(String::as_str))
}

pub(crate) fn list(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

fn parts(request: &str) -> [&str; 3] {
    let mut parts = request.splitn(3, ' ');
    [(); 3].map(|()| parts.next().unwrap_or_default())
}

fn rooted(target: &str) -> String {
    match target.starts_with('/') {
        true => target.to_owned(),
        false => format!("/api/v1/{target}"),
    }
}

fn escape(key: &str) -> String {
    key.replace('/', "~1")
}

/// The published schemas let replies gain fields. These refuse a field that is not described.
fn close_fields(value: &mut Value) {
    let close = |schema: &mut Value| {
        if schema.is_object() {
            schema["unevaluatedProperties"] = false.into();
            close_fields(schema);
        }
    };
    let Value::Object(object) = value else {
        return value
            .as_array_mut()
            .into_iter()
            .flatten()
            .for_each(close_fields);
    };
    for (key, value) in object {
        match (key.as_str(), value) {
            ("schema" | "items" | "additionalProperties", schema) => close(schema),
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(close),
            (_, other) => close_fields(other),
        }
    }
}

/// Notes the named schemas that describe some part of `value`.
fn note(document: &Value, schema: &Value, value: &Value, seen: &mut BTreeSet<String>) {
    if value.is_null() || !schema.is_object() {
        return;
    }
    let named = schema["$ref"].as_str().map(|to| {
        seen.insert(to[1..].to_owned());
        document.pointer(&to[1..]).unwrap()
    });
    let joined = list(&schema["allOf"]).iter().chain(list(&schema["anyOf"]));
    for schema in named.into_iter().chain(joined) {
        note(document, schema, value, seen);
    }
    for item in list(value) {
        note(document, &schema["items"], item, seen);
    }
    for key in keys(value) {
        let field = schema["properties"]
            .get(key)
            .unwrap_or(&schema["additionalProperties"]);
        note(document, field, &value[key], seen);
        note(document, &schema["propertyNames"], &key.into(), seen);
    }
}

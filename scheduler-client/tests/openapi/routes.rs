//! The description has the router's paths, methods and query parameters, and no others.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::contract::{Contract, list};

pub(crate) async fn assert_all_described(contract: &Contract) {
    let described = contract
        .operations()
        .map(|(path, method, _)| format!("{} {path}", method.to_uppercase()));
    let (described, served) = (BTreeSet::from_iter(described), served(contract).await);
    let differing = Vec::from_iter(described.symmetric_difference(&served));
    assert!(
        differing.is_empty(),
        "served or described, but not both: {differing:#?}"
    );

    let names = contract
        .operations()
        .map(|(.., operation)| operation["operationId"].as_str().unwrap());
    assert_eq!(
        BTreeSet::from_iter(names).len(),
        described.len(),
        "an operationId is used twice"
    );

    for (path, method, operation) in contract
        .operations()
        .filter(|(path, ..)| path.starts_with("/api/"))
    {
        assert_query(contract, &method.to_uppercase(), path, operation).await;
    }
}

/// A router tells its paths only to `Debug`, and a path's methods only to a request with a wrong one.
async fn served(contract: &Contract) -> BTreeSet<String> {
    let router = format!("{:?}", contract.executor.admin_router::<()>());
    let quoted = router.split('"').skip(1).step_by(2);
    // The root and the wildcards are the console, or the refusal of an unknown route.
    let paths = quoted.filter(|text| text.starts_with('/') && *text != "/" && !text.contains("{*"));
    let mut served = BTreeSet::new();
    for path in BTreeSet::from_iter(paths) {
        let reply = contract.send("TRACE", &example(path), "").await;
        let allowed = reply
            .headers()
            .get("allow")
            .map_or("", |methods| methods.to_str().unwrap());
        let methods = allowed
            .split_terminator(',')
            .filter(|&method| method != "HEAD");
        served.extend(methods.map(|method| format!("{method} {path}")));
    }
    served
}

/// An unknown parameter is refused before anything is done, with the list of those that the route takes.
async fn assert_query(contract: &Contract, method: &str, path: &str, operation: &Value) {
    let reply = contract
        .send(method, &format!("{}?zzzzzzzzzzzz=1", example(path)), "")
        .await;
    let problem: Value = reply.json().await.unwrap_or_default();
    assert_eq!(
        problem["field"], "zzzzzzzzzzzz",
        "{method} {path}: {problem}"
    );
    let mut taken = BTreeSet::from_iter(
        problem["detail"]
            .as_str()
            .unwrap()
            .split('`')
            .skip(1)
            .step_by(2),
    );

    let parameters = list(&operation["parameters"])
        .iter()
        .map(|parameter| contract.resolve(parameter));
    let in_query = parameters.filter(|parameter| parameter["in"] == "query");
    let described =
        BTreeSet::from_iter(in_query.map(|parameter| parameter["name"].as_str().unwrap()));
    // Every change reads these two, and some then refuse them.
    taken.retain(|name| described.contains(name) || !["reset", "ttl"].contains(name));
    assert_eq!(taken, described, "{method} {path}");
}

fn example(path: &str) -> String {
    let parts = path
        .split('/')
        .map(|part| if part.starts_with('{') { "0" } else { part });
    Vec::from_iter(parts).join("/")
}

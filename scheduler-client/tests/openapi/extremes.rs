//! Every described query parameter and setting, at the ends of each type.

use executor_runtime::{Job, RunStatus};
use serde_json::{Value, json};

use crate::contract::{Contract, keys, list};

fn extremes() -> [String; 8] {
    let short = [
        "0",
        "18446744073709551615",
        "1e308",
        "584000000000y",
        "9999-12-30T22:00:00Z",
        "0000-01-01T00:00:00Z",
        "-",
    ];
    std::array::from_fn(|at| {
        short
            .get(at)
            .map_or_else(|| "x".repeat(10_000), |&text| text.into())
    })
}

/// Whether it was accepted. Either way the reply is as described.
async fn is_accepted(api: &mut Contract, request: &str) -> bool {
    let (status, reply) = api.exchange(request).await;
    assert!(status < 500, "{request:.200}: {reply}");
    assert!(
        status < 400 || reply.to_string().len() < 5_000,
        "{request:.200} is quoted whole"
    );
    status < 400
}

#[tokio::test]
async fn no_value_breaks_a_route_or_the_executor() {
    let config = "scheduler.backend = 'embedded'\npools.spare = {}\njobs.spare.handler = 'fine'";
    let api = &mut Contract::start(config, [Job::new("fine", || ())]).await;
    let run = api.call("POST jobs/fine/trigger", 202).await["items"][0]["id"].to_string();

    let mut queries = Vec::new();
    for (path, _, operation) in api.operations().filter(|(_, method, _)| *method == "get") {
        let path = path.replace("{run}", &run).replace("{pool}", "spare");
        for parameter in list(&operation["parameters"]) {
            let name = api.resolve(parameter)["name"].as_str().unwrap();
            let needed = match (&*path, name) {
                ("/api/v1/cron", "after" | "count" | "zone") => "expr=@daily&",
                ("/api/v1/schedule", "start" | "end" | "exclude" | "zone") => "every=1h&",
                _ => "",
            };
            queries.extend(extremes().map(|value| format!("GET {path}?{needed}{name}={value}")));
        }
    }
    for query in queries {
        is_accepted(api, &query).await;
    }

    for (subject, schema) in [
        ("pools/spare", "PoolSettings"),
        ("jobs/spare", "JobSettings"),
        ("alerts/rules", "RuleSettings"),
    ] {
        let settings: Value = api.document["components"]["schemas"][schema]["properties"].clone();
        for (key, value) in keys(&settings).flat_map(|key| extremes().map(|value| (key, value))) {
            if is_accepted(api, &format!("PATCH {subject} {}", json!({ key: value }))).await {
                api.call(&format!("DELETE {subject}/overrides"), 200).await;
            }
        }
    }
    let runs = api.executor.trigger("spare").await.unwrap().wait().await;
    assert_eq!(runs[0].status, RunStatus::Succeeded);
    api.executor.stop().await.unwrap();
}

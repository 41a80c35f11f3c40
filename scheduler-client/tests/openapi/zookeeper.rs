//! What the ZooKeeper backend adds.

use std::time::Duration;

use executor_runtime::net::rustls::crypto::CryptoProvider;
use executor_runtime::{Config, Executor, Job, interrupt};

use crate::contract::Contract;
use crate::routes::assert_all_described;

fn config(servers: &str) -> String {
    format!(
        "[scheduler]\nbackend = 'zookeeper'\nservers = '{servers}'\nnamespace = 'openapi'\nip = '127.0.0.1'\n"
    )
}

#[tokio::test]
async fn its_routes_are_described() {
    let silent_server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let servers = silent_server.local_addr().unwrap().to_string();
    let mut api = Contract::start(&config(&servers), [Job::new("fine", || ())]).await;
    assert_all_described(&api).await;
    api.call("GET cluster", 200).await;
    api.call("GET cluster/runs", 503).await;
}

#[tokio::test]
async fn tls_asks_for_the_services_provider_and_installs_none() {
    let silent_server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let scheduler = config(&silent_server.local_addr().unwrap().to_string());
    let toml =
        format!("admin.listen = 'off'\nstore.in_memory = true\n{scheduler}tls.ca = 'ca.pem'");
    let config = Config::from_toml(&toml).unwrap();
    let builder =
        Executor::builder(&config).backend(scheduler_client::from_config(&config).unwrap());
    let error = builder.start().await.unwrap_err().to_string();
    assert!(error.contains("install_default()"), "{error}");
    assert!(CryptoProvider::get_default().is_none());
}

#[tokio::test]
#[ignore = "scripts/suites/zookeeper runs it, with an ensemble"]
async fn its_replies_are_as_described() {
    let config =
        config(&std::env::var("ZOOKEEPER_SERVERS").unwrap()) + "[jobs.long]\nafter = ['first']";
    let long = Job::new("long", || interrupt::sleep(Duration::from_secs(600)));
    let mut api = Contract::start(&config, [Job::new("first", || "done").shards(2), long]).await;
    api.eventually("cluster/jobs", "/items/1/shards/0/owner")
        .await;
    api.eventually("cluster/jobs/first", "/shards/1/owner")
        .await;
    api.call("POST jobs/first/trigger", 202).await;
    api.eventually("cluster/runs?job=long", "/items/0").await;
    api.eventually("cluster/runs?job=first", "/items/1/log_url")
        .await;
    api.eventually("cluster/jobs/first", "/executions/0/steps/1")
        .await;
    api.eventually("cluster/jobs?limit=1", "/next_cursor").await;
    api.eventually("cluster", "/members/0").await;
    api.call("GET overview", 200).await;

    let mut untried = api.untried();
    untried.retain(|pointer| pointer.to_lowercase().contains("cluster"));
    assert_eq!(untried, [""; 0]);
}

//! What the XXL-JOB backend adds.

use executor_runtime::{Job, net};

use crate::contract::Contract;
use crate::routes::assert_all_described;

#[tokio::test]
async fn its_routes_and_state_are_as_described() {
    let silent_admin = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let config = format!(
        "[scheduler]\nbackend = 'xxl-job'\nadmin_addresses = 'http://{}'\nlisten = '127.0.0.1:0'\n\
         access_token = 'a-token-of-some-length'",
        silent_admin.local_addr().unwrap()
    );
    let mut api = Contract::start(&config, [Job::new("fine", || ())]).await;
    assert_all_described(&api).await;

    let port = api.eventually("backend", "/details/listen").await;
    let without_token = net::client().no_proxy().build().unwrap();
    let beat = without_token.post(format!("http://{}/beat", port.as_str().unwrap()));
    beat.send().await.unwrap();
    api.eventually("backend", "/details/last_refused_request")
        .await;
    api.call(r#"PATCH jobs/fine {"cron": "@daily"}"#, 409).await;
}

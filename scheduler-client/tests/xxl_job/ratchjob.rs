//! Under ratchjob, a scheduler written independently of XXL-JOB. `scripts/suites/xxl-job` starts it.

use executor_runtime::net;
use serde_json::{Value, json};

use crate::service::Service;
use crate::support::{APP, Gate, changed, eventually, until};

struct Ratchjob {
    client: net::reqwest::Client,
    url: String,
}

impl Ratchjob {
    async fn get(&self, route: &str) -> Value {
        let reply = self
            .client
            .get(format!("{}/ratch/v1/{route}", self.url))
            .send();
        reply.await.unwrap().json().await.unwrap()
    }

    async fn knows(&self, service: &Service) -> bool {
        let route = format!("app/instance/addrs?appName={APP}&namespace=xxl");
        self.get(&route)
            .await
            .to_string()
            .contains(&service.address)
    }

    /// Adds a job that fires every second, with `changes` to the usual fields.
    async fn add_job(&self, handler: &str, params: &str, changes: Value) -> u64 {
        let job = json!({
            "appName": APP, "namespace": "xxl", "handleName": handler, "triggerParam": params,
            "scheduleType": "CRON", "cronValue": "* * * * * *", "runMode": "BEAN", "enable": true,
            "blockingStrategy": "SERIAL_EXECUTION", "routerStrategy": "FIRST", "timeoutSecond": 0,
            "tryTimes": 0,
        });
        let job = changed(job, &changes);
        let request = self
            .client
            .post(format!("{}/ratch/v1/job/create", self.url))
            .json(&job);
        let reply: Value = request.send().await.unwrap().json().await.unwrap();
        reply["content"]["id"]
            .as_u64()
            .unwrap_or_else(|| panic!("{reply}"))
    }

    /// Waits for a run that has `status` and mentions `text`.
    async fn run(&self, job: u64, status: &str, text: &str) {
        eventually(&format!("a {status} run with {text:?}"), async || {
            let page = self
                .get(&format!("job/task/list?jobId={job}&pageSize=100"))
                .await;
            let mut runs = page["data"]["list"].as_array()?.iter();
            runs.any(|run| run["status"] == status && run.to_string().contains(text))
                .then_some(())
        })
        .await;
    }
}

#[tokio::test]
#[ignore = "needs ratchjob at RATCHJOB; scripts/suites/xxl-job starts one"]
async fn under_ratchjob() {
    let scheduler = Ratchjob {
        client: net::client().no_proxy().build().unwrap(),
        url: std::env::var("RATCHJOB").expect("RATCHJOB should be its URL"),
    };
    let admin = format!("{}/xxl-job-admin", scheduler.url);
    let mut service = Service::start(
        &admin,
        json!({ "access_token": "default_token" }),
        "drain: 2s",
    );
    until("a registration", async || scheduler.knows(&service).await).await;

    let (slow, busy) = (Gate::new(), Gate::new());
    let echo = scheduler.add_job("echo", "", json!({})).await;
    let fail = scheduler.add_job("fail", "结算 failed", json!({})).await;
    let unknown = scheduler.add_job("ecko", "", json!({})).await;
    let timed = scheduler
        .add_job("hold", slow.params(), json!({ "timeoutSecond": 1 }))
        .await;
    let held = scheduler
        .add_job(
            "hold",
            busy.params(),
            json!({ "blockingStrategy": "DISCARD_LATER" }),
        )
        .await;
    let retry = json!({ "tryTimes": 1, "retryInterval": 1 });
    let retried = scheduler.add_job("fail", "no luck", retry).await;
    // It keeps the message of a failure only.
    scheduler.run(echo, "SUCCESS", "").await;
    scheduler.run(fail, "FAIL", "结算 failed").await;
    scheduler.run(unknown, "FAIL", "not found").await;
    // It times a run out by itself too, but the next starts only if we have stopped that one.
    scheduler.run(timed, "FAIL", "").await;
    slow.reached_by(2).await;
    scheduler.run(held, "FAIL", "Discard Later").await;

    scheduler.run(retried, "FAIL", "runs only once").await;

    busy.reached_by(1).await;
    service.kill();
    service.restart();
    scheduler.run(held, "FAIL", "lost").await;

    service.begin_drain();
    service.stopped().await;
    until("a deregistration", async || {
        !scheduler.knows(&service).await
    })
    .await;
}

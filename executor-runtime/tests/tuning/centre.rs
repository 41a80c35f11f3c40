use executor_runtime::alert::Kind;
use executor_runtime::config::Format;
use executor_runtime::{CentreError, ConfigCentre};
use serde_json::json;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::support::{Home, Service, assert_from};

struct Pushed(UnboundedReceiver<&'static str>);

impl ConfigCentre for Pushed {
    fn name(&self) -> &str {
        "nacos"
    }

    async fn fetch(&mut self) -> Result<(Format, String), CentreError> {
        Ok((
            Format::Yaml,
            self.0.recv().await.ok_or("no route to it")?.to_owned(),
        ))
    }
}

#[tokio::test]
async fn it_wins_over_the_file_brings_no_code_and_is_remembered() {
    let home = Home::new("pools.default.max_threads = 8\nalerts.hold = '0s'");
    let (push, pushed) = unbounded_channel();
    let service = Service::start(home.builder().config_centre(Pushed(pushed))).await;
    push.send("pools: {default: {max_threads: 12, grace: 2s}}")
        .unwrap();
    let alert = service.alert(Kind::Change, "max_threads 8 → 12").await;
    assert_eq!(alert.source.unwrap(), "config centre nacos");
    service
        .patch("pools/default", json!({"grace": "3s"}))
        .await
        .json(200);
    for (document, key) in [
        ("jobs: {x: {command: ['true']}}", "jobs.x.command"),
        ("tuning: {allow_remote_code: true}", "tuning"),
    ] {
        push.send(document).unwrap();
        service
            .until("config", |config| {
                config["config_centre"]["error"]
                    .to_string()
                    .contains(&format!("{key}:"))
            })
            .await;
    }
    service.stop().await;

    let service = Service::start(home.builder().config_centre(Pushed(unbounded_channel().1))).await;
    let pool = service.get("pools/default").await;
    assert_from(&pool, "max_threads", "12", "config_centre");
    assert_from(&pool, "grace", "3s", "api");
    service.alert(Kind::Config, "no route to it").await;
}

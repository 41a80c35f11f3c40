//! Headless Chromium, through `chromedriver`.

use std::process::{Child, Command, Stdio};

use executor_runtime::net::{self, reqwest::Client};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{eventually, free_port};

pub(super) struct Browser {
    client: Client,
    session: String,
    driver: Child,
    _profile: TempDir,
}

impl Browser {
    pub(super) async fn start() -> Self {
        let (address, profile) = (free_port(), TempDir::new().unwrap());
        let driver = Command::new("chromedriver")
            .arg(format!("--port={}", address.port()))
            .stdout(Stdio::null())
            .spawn()
            .expect("chromedriver should be on PATH");
        let mut arguments = vec![
            "--headless".to_owned(),
            "--window-size=1600,900".to_owned(),
            // With a pipe, the browser ends when the driver is killed.
            "--remote-debugging-pipe".to_owned(),
            format!("--user-data-dir={}", profile.path().display()),
        ];
        // Chromium has no sandbox for root.
        let user = Command::new("id").arg("-u").output().unwrap().stdout;
        arguments.extend((user == b"0\n").then(|| "--no-sandbox".to_owned()));
        let client = net::client().no_proxy().timeout(crate::support::PATIENCE);
        let mut browser = Self {
            client: client.build().unwrap(),
            session: format!("http://{address}/session"),
            driver,
            _profile: profile,
        };
        let wanted = json!({ "alwaysMatch": { "goog:chromeOptions": { "args": arguments } } });
        eventually("chromedriver", async || {
            std::net::TcpStream::connect(address).ok()
        })
        .await;
        let session = browser.command("", json!({ "capabilities": wanted })).await;
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    async fn command(&self, route: &str, body: Value) -> Value {
        let request = self.client.post(self.session.clone() + route).json(&body);
        let mut reply: Value = request.send().await.unwrap().json().await.unwrap();
        assert!(reply["value"]["error"].is_null(), "{route}: {reply}");
        reply["value"].take()
    }

    pub(super) async fn visit(&self, url: &str) {
        self.command("/url", json!({ "url": url })).await;
    }

    pub(super) async fn set_cookie(&self, cookie: &str) {
        let (name, value) = cookie.split_once('=').unwrap();
        let cookie = json!({ "cookie": { "name": name, "value": value } });
        self.command("/cookie", cookie).await;
    }

    /// What a person reads in each element that matches `selector`.
    pub(super) async fn texts(&self, selector: &str) -> Vec<String> {
        let script = "return [...document.querySelectorAll(arguments[0])].map(it => it.innerText)";
        let call = json!({ "script": script, "args": [selector] });
        serde_json::from_value(self.command("/execute/sync", call).await).unwrap()
    }

    /// Waits until an element that matches `selector` shows `text`, and returns all that it shows.
    pub(super) async fn sees(&self, selector: &str, text: &str) -> String {
        eventually(&format!("{text:?} in {selector}"), async || {
            let texts = self.texts(selector).await;
            texts.into_iter().find(|shown| shown.contains(text))
        })
        .await
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
}

//! An executor in a process of its own, which can be killed.

use std::process::{Child, Command, Stdio};

use executor_runtime::Config;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{builder, configuration, eventually, free_port};

const CONFIG: &str = "XXL_TEST_CONFIG";

pub(crate) struct Service {
    /// The same after a restart.
    pub(crate) address: String,
    config: String,
    child: Child,
    _data: TempDir,
}

impl Service {
    pub(crate) fn start(url: &str, mut changes: Value, more: &str) -> Self {
        let listen = free_port();
        changes["listen"] = json!(listen);
        let data = TempDir::new().unwrap();
        let config = configuration(data.path(), url, &changes, more);
        Self {
            address: format!("http://{listen}/"),
            child: spawn(&config),
            config,
            _data: data,
        }
    }

    pub(crate) fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    pub(crate) fn restart(&mut self) {
        self.child = spawn(&self.config);
    }

    pub(crate) fn begin_drain(&mut self) {
        self.child.stdin = None;
    }

    pub(crate) async fn stopped(&mut self) {
        let status = eventually("the service to stop", async || {
            self.child.try_wait().unwrap()
        });
        assert!(status.await.success());
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.kill();
    }
}

fn spawn(config: &str) -> Child {
    Command::new(std::env::current_exe().unwrap())
        .args([
            "--exact",
            "service::until_input_closes",
            "--ignored",
            "--nocapture",
        ])
        .env(CONFIG, config)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap()
}

#[tokio::test]
#[ignore = "the other tests start it, as their service"]
async fn until_input_closes() {
    let config = Config::from_yaml(&std::env::var(CONFIG).unwrap()).unwrap();
    let backend = scheduler_client::from_config(&config).unwrap();
    let closed = tokio::task::spawn_blocking(|| std::io::stdin().lines().count());
    builder(&config)
        .backend(backend)
        .run_until(closed)
        .await
        .unwrap();
}

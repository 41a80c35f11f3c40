use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::sync::mpsc;
use std::thread;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};
pub(crate) use test_support::{PATIENCE, eventually};

use crate::demo;

pub(crate) struct Served {
    child: Child,
    pub(crate) address: String,
    _dir: TempDir,
}

impl Served {
    pub(crate) fn start(config: &str) -> Self {
        let dir = tempdir().unwrap();
        std::fs::write(dir.path().join("demo.toml"), config).unwrap();
        let mut command = demo();
        command
            .args(["--config", "demo.toml"])
            .current_dir(&dir)
            .env("EXECUTOR_ADMIN__LISTEN", "127.0.0.1:0");
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let (sender, addresses) = mpsc::channel();
        thread::spawn(move || {
            for line in lines.map_while(Result::ok) {
                if let Some(rest) = line.strip_prefix("The admin port is http://") {
                    sender
                        .send(rest.split('/').next().unwrap().to_owned())
                        .unwrap();
                }
            }
        });
        let mut served = Self {
            child,
            address: String::new(),
            _dir: dir,
        };
        served.address = addresses.recv_timeout(PATIENCE).unwrap();
        served
    }

    pub(crate) fn call(&self, method: &str, path: &str, body: &str) -> Value {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let length = body.len();
        write!(
            stream,
            "{method} /api/v1/{path} HTTP/1.0\r\nContent-Length: {length}\r\n\r\n{body}"
        )
        .unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap()
    }

    /// The first item of the list at `path`, once it has one.
    pub(crate) fn first(&self, path: &str) -> Value {
        eventually(|| self.call("GET", path, "")["items"].get(0).cloned())
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn audits_on_a_schedule_until_ctrl_c() {
    // On disk, the store would be among the files.
    let config = "store.in_memory = true\njobs.audit = { every = '1s', shards = 1 }";
    let mut demo = Served::start(config);
    assert_eq!(
        demo.first("runs?job=audit&status=succeeded")["message"],
        "1 files hashed"
    );
    kill_process(Pid::from_child(&demo.child), Signal::INT).unwrap();
    assert!(eventually(|| demo.child.try_wait().unwrap()).success());
}

#[test]
fn hangs_on_request_until_the_time_out() {
    for way in ["sleep", "socket", "lock", "spin"] {
        let demo = Served::start("jobs.hang.timeout = '300ms'\npools.default.grace = '2s'");
        demo.call(
            "POST",
            "jobs/hang/trigger",
            &json!({ "params": way }).to_string(),
        );
        let run = demo.first("runs?job=hang&status=timed_out");
        assert_eq!(run["abandoned"], matches!(way, "lock" | "spin"), "{run}");
    }
}

#[test]
fn half_fails_on_request() {
    let demo = Served::start("");
    demo.call("POST", "jobs/half-fail/trigger", "");
    let run = demo.first("runs?job=half-fail&status=failed");
    assert!(
        run["message"]
            .as_str()
            .unwrap()
            .contains("5 of 10 sub-tasks failed"),
        "{run}"
    );
    let log = demo.call("GET", &format!("runs/{}/log", run["id"]), "");
    assert_eq!(log.to_string().matches("sending").count(), 10, "{log}");
}

#[test]
fn a_port_that_is_taken_is_named_with_the_remedy() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let dir = tempdir().unwrap();
    let output = demo()
        .current_dir(&dir)
        .env("EXECUTOR_ADMIN__LISTEN", &address)
        .output()
        .unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(
        error.contains(&address)
            && error.contains("in use")
            && error.contains("EXECUTOR_ADMIN__LISTEN"),
        "{error}"
    );
}

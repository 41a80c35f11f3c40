use std::net::{Ipv4Addr, SocketAddr};

use executor_runtime::{Config, Executor, ExecutorBuilder, Job, JobContext, interrupt};
use serde_json::Value;
pub(crate) use test_support::{PATIENCE, eventually_async as eventually};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

/// An executor on a free port, with the jobs `echo` (two shards) and `wait`.
pub(crate) fn builder(toml: &str) -> ExecutorBuilder {
    let mut config = Config::from_toml(toml).unwrap();
    config.store.in_memory = true;
    config
        .admin
        .listen
        .iter_mut()
        .for_each(|address| address.set_port(0));
    let echo = |ctx: JobContext| {
        (0..3).for_each(|line| ctx.log(format!("line {line}")));
        ctx.params().to_owned()
    };
    let wait = |ctx: JobContext| {
        ctx.progress(1, 4);
        interrupt::checkpoint("waiting");
        interrupt::sleep(PATIENCE)
    };
    Executor::builder(&config)
        .job(Job::new("echo", echo).shards(2).params("usual"))
        .job(Job::new("wait", wait))
}

pub(crate) async fn start(toml: &str) -> (Executor, Client) {
    started(builder(toml)).await
}

pub(crate) async fn started(builder: ExecutorBuilder) -> (Executor, Client) {
    let executor = builder.start().await.unwrap();
    let client = Client(
        (
            Ipv4Addr::LOCALHOST,
            executor.admin_address().unwrap().port(),
        )
            .into(),
    );
    (executor, client)
}

#[derive(Clone, Copy)]
pub(crate) struct Client(pub(crate) SocketAddr);

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    /// In lower case.
    pub(crate) head: String,
    pub(crate) body: String,
}

impl Client {
    /// Sends a request such as `GET /metrics`, with no content type.
    pub(crate) async fn send(self, request: &str, headers: &[&str], body: &str) -> Reply {
        let mut text = format!(
            "{request} HTTP/1.1\r\nConnection: close\r\nContent-Length: {}\r\n",
            body.len()
        );
        if !headers.iter().any(|header| header.starts_with("Host:")) {
            text += &format!("Host: {}\r\n", self.0);
        }
        text.extend(headers.iter().flat_map(|header| [header, "\r\n"]));
        text.extend(["\r\n", body]);
        let mut stream = TcpStream::connect(self.0).await.unwrap();
        stream.write_all(text.as_bytes()).await.unwrap();
        let mut reply = String::new();
        tokio::time::timeout(PATIENCE, stream.read_to_string(&mut reply))
            .await
            .unwrap()
            .unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        Reply {
            status: head[9..12].parse().unwrap(),
            head: head.to_lowercase(),
            body: body.to_owned(),
        }
    }

    pub(crate) async fn status(self, request: &str, headers: &[&str]) -> u16 {
        self.send(request, headers, "").await.status
    }

    pub(crate) async fn api(self, method: &str, path: &str, body: &str) -> Reply {
        self.send(&format!("{method} /api/v1/{path}"), &[], body)
            .await
    }

    pub(crate) async fn get(self, path: &str) -> Value {
        self.api("GET", path, "").await.json(200)
    }

    /// Triggers `job`, and gives the path of its first run.
    pub(crate) async fn trigger(self, job: &str, body: &str) -> String {
        let fire = self
            .api("POST", &format!("jobs/{job}/trigger"), body)
            .await
            .json(202);
        format!("runs/{}", fire["items"][0]["id"])
    }

    /// Asks for `path` until the answer is as wanted.
    pub(crate) async fn until(self, path: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        eventually(async || Some(self.get(path).await).filter(&wanted)).await
    }
}

impl Reply {
    #[track_caller]
    pub(crate) fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{self:?}");
        serde_json::from_str(&self.body).unwrap()
    }

    /// Checks that this is an RFC 9457 error.
    #[track_caller]
    pub(crate) fn problem(&self, status: u16) -> Value {
        let problem = self.json(status);
        assert!(
            self.head.contains("content-type: application/problem+json"),
            "{self:?}"
        );
        assert_eq!(problem["status"], status);
        assert!(
            ["type", "title", "detail"]
                .iter()
                .all(|member| problem[member].is_string()),
            "{problem}"
        );
        problem
    }
}

use std::io::{Read, Write};
use std::net::TcpListener;
use std::thread;

use rustix::net::{AddressFamily, SocketType};

use crate::support::{Operator, Served, finish};

/// A server that answers each request with a web page, and the status that `status` gives for its head.
pub(crate) fn mock(status: fn(&str) -> &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut request = [0; 4096];
            let length = stream.read(&mut request).unwrap();
            let status = status(&String::from_utf8_lossy(&request[..length]));
            let _ = write!(
                stream,
                "HTTP/1.1 {status}\r\nContent-Length: 6\r\nConnection: close\r\n\r\n<html>"
            );
            let _ = stream.read_to_end(&mut Vec::new());
        }
    });
    url
}

/// A port that is ours for as long as the socket is, and refuses connections.
fn closed_port() -> (TcpListener, String) {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
    rustix::net::bind(&socket, &std::net::SocketAddr::from(([127, 0, 0, 1], 0))).unwrap();
    let socket = TcpListener::from(socket);
    let url = format!("http://{}", socket.local_addr().unwrap());
    (socket, url)
}

#[test]
fn the_token_comes_from_the_environment_or_an_option() {
    let served = Served::new("[admin]\ntoken = 'writer'\nread_token = 'reader'");
    served.call(&["pools"]).with(1).complains("EXECUTOR_TOKEN");
    let with = |variable, token, arguments: &[&str]| {
        finish(served.command(arguments).env(variable, token))
    };
    let tune = ["tune", "default", "max_threads=9"];
    with("EXECUTOR_TOKEN", "writer\n", &tune).with(0);
    with("EXECUTOR_ADMIN__TOKEN", "writer", &tune).with(0);
    with("EXECUTOR_TOKEN", "reader", &["pools"]).with(0);
    with("EXECUTOR_TOKEN", "reader", &tune)
        .with(1)
        .complains("only reads");
    with("EXECUTOR_TOKEN", "wrong", &["--token", "reader", "pools"]).with(0);
    assert!(
        !with("EXECUTOR_TOKEN", "writer", &["pools", "--help"])
            .out
            .contains("writer")
    );
}

#[test]
fn a_url_may_be_written_as_people_have_it() {
    let served = Served::new("");
    let url = &served.0;
    for written in [
        &url["http://".len()..],
        &format!("{url}/#/pools"),
        &format!("{url}/api/v1/"),
    ] {
        served.ok(&["pools", "--url", written]).shows(&["default"]);
    }
    served
        .call(&["pools", "--url", ""])
        .with(2)
        .complains("--url is empty");
    served
        .call(&["pools", "--url", "ftp://x"])
        .with(2)
        .complains("http://");
}

#[test]
fn tune_reports_each_executor_and_goes_on_past_one_that_is_down() {
    let (first, last, (_socket, down)) = (Served::new(""), Served::new(""), closed_port());
    let rest = format!("{down},{}", last.0);
    let arguments = [
        "--url",
        &first.0,
        "tune",
        "default",
        "max_threads=9",
        "--url",
        &rest,
    ];
    (first.call(&arguments).with(3))
        .shows(&["==", &down])
        .shows(&["error", "cannot connect"])
        .complains("1 of 3");
    for served in [&first, &last] {
        assert_eq!(served.json(&["pools", "default"])["max_threads"], 9);
    }

    let lines = first
        .call(&[&arguments[..], &["--json"]].concat())
        .json_lines();
    assert_eq!(
        Vec::from_iter(lines.iter().map(|line| &line["url"])),
        [&first.0, &down, &last.0]
    );
    assert!(
        lines[1]["error"].is_string() && lines[2]["max_threads"] == 9,
        "{lines:?}"
    );
    first
        .call(&["cancel", "1", "--url", &rest])
        .with(2)
        .complains("one executor at a time");
}

#[test]
fn what_is_no_executor_is_named_without_its_password() {
    let (_socket, down) = closed_port();
    for url in [down, mock(|_| "200 OK"), mock(|_| "502 Bad Gateway")] {
        let operator = Operator(url.replace("//", "//me:hunter2@"));
        let ended = operator
            .call(&["status"])
            .with(3)
            .complains(&url)
            .complains("--url");
        assert!(
            ended.out.is_empty() && !ended.err.contains("hunter2"),
            "{ended:?}"
        );
    }
}

#[test]
fn any_route_is_within_reach() {
    let served = Served::new("");
    served
        .ok(&["api", "/metrics"])
        .shows(&["executor_pool_max_threads"]);
    served
        .ok(&[
            "api",
            "-X",
            "patch",
            "pools/default?dry_run=true",
            "-d",
            r#"{"max_threads": 7}"#,
        ])
        .shows(&[r#""dry_run":true"#]);
    served.ok(&["backend"]).shows(&["name", "embedded"]);
    served
        .call(&["cluster"])
        .with(1)
        .complains("executor backend");
}

use std::net::TcpListener;

use executor_runtime::{Config, Executor};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::support::{PATIENCE, start};

#[tokio::test]
async fn idle_clients_cannot_take_the_port() {
    let (_executor, client) = start("").await;
    let mut idle = Vec::new();
    for _ in 0..300 {
        idle.push(TcpStream::connect(client.0).await.unwrap());
    }
    assert_eq!(client.status("GET /healthz", &[]).await, 200);
    assert_eq!(
        timeout(PATIENCE, idle[0].read(&mut [0]))
            .await
            .unwrap()
            .unwrap(),
        0
    );
}

#[tokio::test]
async fn a_client_that_stalls_is_dropped() {
    let (_executor, client) = start("").await;
    let stall = async |sent: &str| {
        let mut stream = TcpStream::connect(client.0).await.unwrap();
        stream.write_all(sent.as_bytes()).await.unwrap();
        let mut reply = String::new();
        timeout(PATIENCE, stream.read_to_string(&mut reply))
            .await
            .unwrap()
            .unwrap();
        reply
    };
    let (_, _, after_a_reply, in_the_body) = tokio::join!(
        stall(""),
        stall("GET /healthz HTTP/1.1\r\nHo"),
        stall("GET /healthz HTTP/1.1\r\n\r\n"),
        stall("PATCH /api/v1/pools/default HTTP/1.1\r\nContent-Length: 9\r\n\r\n{"),
    );
    assert!(after_a_reply.starts_with("HTTP/1.1 200"), "{after_a_reply}");
    assert!(in_the_body.starts_with("HTTP/1.1 408"), "{in_the_body}");
}

#[tokio::test]
async fn the_port_answers_while_the_services_runtime_is_blocked() {
    let (_executor, client) = start("").await;
    let ask = move || {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        runtime.block_on(client.status("GET /metrics", &[]))
    };
    assert_eq!(std::thread::spawn(ask).join().unwrap(), 200);
}

#[tokio::test]
async fn a_port_that_is_taken_stops_the_start() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    let mut config = Config::default();
    config.admin.listen = Some(address);
    config.store.in_memory = true;
    let error = Executor::builder(&config)
        .start()
        .await
        .unwrap_err()
        .to_string();
    assert!(
        error.contains(&address.to_string()) && error.contains("admin.listen"),
        "{error}"
    );
}

//! Who may call the routes, and where they are served.

use std::sync::Arc;

use axum::Router;
use executor_runtime::Config;
use executor_runtime::net;
use executor_runtime::net::rustls::pki_types::CertificateDer;
use executor_runtime::net::rustls::pki_types::pem::PemObject;
use executor_runtime::net::rustls::{ClientConfig, RootCertStore};
use scheduler_client::XxlJob;
use serde_json::json;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::mock::{Admin, Caller, Dialect};
use crate::support::{TOKEN, assert_says, builder, configuration, pair, serve, usual_pair};

/// Sends a request's head and what `rest` has of its body, and reads the reply without sending more.
async fn raw(executor: &Caller, path: &str, rest: &str) -> String {
    let mut stream = TcpStream::connect(&executor.address["http://".len()..])
        .await
        .unwrap();
    let request = format!("POST {path} HTTP/1.1\r\nHost: executor\r\n{rest}");
    stream.write_all(request.as_bytes()).await.unwrap();
    let mut reply = Vec::new();
    while !reply.ends_with(b"}") {
        assert_ne!(stream.read_buf(&mut reply).await.unwrap(), 0);
    }
    String::from_utf8(reply).unwrap()
}

#[tokio::test]
async fn every_route_needs_the_token() {
    let (_admin, running, mut executor) = pair(Dialect::V2_3, json!({}), "").await;
    for token in ["", "s3cre", "s3cret2"] {
        executor.token = token.into();
        for route in ["run", "trigger", "beat", "idleBeat", "kill", "log"] {
            let refusal = executor.call(route, "{}".into()).await.unwrap_err();
            assert_says(
                refusal,
                &["The access token is wrong.", "scheduler.access_token"],
            );
        }
    }
    assert_eq!(
        running.api("backend").await["details"]["last_refused_request"]["count"],
        18
    );
}

#[tokio::test]
async fn a_bad_request_is_refused_without_waiting_for_its_body() {
    let (_admin, _running, executor) = usual_pair().await;
    let token = format!("XXL-JOB-ACCESS-TOKEN: {TOKEN}\r\n");
    let cases = [
        (
            "/run",
            "Content-Length: 100\r\n\r\n".to_owned(),
            "token is wrong",
        ),
        (
            "/run",
            format!("{token}Content-Length: 9000000000\r\n\r\n"),
            "too large",
        ),
        (
            "/run",
            format!(
                "{token}Transfer-Encoding: chunked\r\n\r\n600000\r\n{}",
                " ".repeat(0x0060_0000)
            ),
            "too large",
        ),
        (
            "/run",
            format!("{token}Content-Length: 100\r\n\r\n{{"),
            "did not arrive in time",
        ),
        (
            "/run",
            format!("{token}Content-Length: 3\r\n\r\n[[["),
            "malformed",
        ),
        (
            "/run",
            format!("{token}Origin: http://example.com\r\n\r\n"),
            "browser",
        ),
        ("/stop", format!("{token}\r\n"), "not found"),
        ("/", "Content-Length: 4\r\n\r\nC0-c".to_owned(), "Hessian"),
    ];
    for (path, rest, reason) in cases {
        assert_says(
            raw(&executor, path, &rest).await,
            &["200 OK", r#""code":500"#, reason],
        );
    }
    executor.beat().await.unwrap();
}

#[tokio::test]
async fn another_apps_trigger_is_refused() {
    let (_admin, _running, mut executor) = pair(Dialect::Master, json!({}), "").await;
    executor.app = "shipping".into();
    assert_says(
        executor.beat().await.unwrap_err(),
        &["shipping", "billing", "scheduler.app_name"],
    );
}

#[tokio::test]
async fn only_allowed_sources_are_served() {
    let (_admin, _running, executor) = pair(
        Dialect::V3_4,
        json!({ "allowed_sources": ["10.0.0.0/8", "::1"] }),
        "",
    )
    .await;
    assert_says(executor.beat().await.unwrap_err(), &["127.0.0.1 is not in"]);
    let (_admin, _running, executor) = pair(
        Dialect::V3_4,
        json!({ "allowed_sources": ["127.0.0.0/8"] }),
        "",
    )
    .await;
    executor.beat().await.unwrap();
}

#[tokio::test]
async fn the_port_can_speak_tls() {
    const SELF_SIGNED: &str = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem \
                               -out cert.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1 \
                               -addext basicConstraints=CA:FALSE";
    let files = TempDir::new().unwrap();
    let mut openssl = std::process::Command::new("openssl");
    let made = openssl
        .args(SELF_SIGNED.split(' '))
        .current_dir(&files)
        .output();
    assert!(made.expect("this test needs openssl").status.success());
    let (cert, key) = (files.path().join("cert.pem"), files.path().join("key.pem"));
    let (admin, _running, mut executor) = pair(
        Dialect::V3_4,
        json!({ "tls_cert": cert, "tls_key": key }),
        "",
    )
    .await;
    assert!(executor.address.starts_with("https://127.0.0.1:"));

    let mut roots = RootCertStore::empty();
    roots
        .add(CertificateDer::from_pem_file(&cert).unwrap())
        .unwrap();
    let tls = ClientConfig::builder_with_provider(net::tls_provider())
        .with_safe_default_protocol_versions();
    let tls = tls
        .unwrap()
        .with_root_certificates(Arc::new(roots))
        .with_no_client_auth();
    executor.client = net::client()
        .no_proxy()
        .tls_backend_preconfigured(tls)
        .build()
        .unwrap();
    executor.run(1, "echo", json!({})).await.unwrap();
    assert_eq!(admin.result(1).await.code, 200);
}

#[tokio::test]
async fn the_routes_can_be_mounted_in_the_services_own_server() {
    let (admin, data) = (Admin::start(Dialect::V3_4).await, TempDir::new().unwrap());
    let address = "http://localhost:8080/xxl";
    let changes = json!({ "listen": "off", "address": address, "allowed_sources": ["127.0.0.1"] });
    let config = Config::from_yaml(&configuration(data.path(), &admin.url, &changes, "")).unwrap();
    let backend = XxlJob::from_config(&config).unwrap();
    let own = Router::new().nest("/xxl", backend.router().unwrap());
    let executor = admin.caller(&(serve(own).await + "/xxl"));
    assert_says(executor.beat().await.unwrap_err(), &["not running"]);

    let running = builder(&config).backend(backend).start().await.unwrap();
    assert_eq!(admin.executor().await.address, address);
    executor.run(1, "echo", json!({})).await.unwrap();
    assert_eq!(admin.result(1).await.code, 200);
    running.stop().await.unwrap();
    assert_says(executor.beat().await.unwrap_err(), &["not running"]);
}

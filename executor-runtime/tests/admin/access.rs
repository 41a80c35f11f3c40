use crate::support::{Client, start};

const OPEN: [&str; 3] = ["GET /metrics", "GET /healthz", "GET /readyz"];
const LOOK: &str = "GET /api/v1/pools";
const CHANGE: &str = "POST /api/v1/jobs/echo/pause";
const FULL: &str = "Authorization: Bearer full";
const READ: &str = "Authorization: Bearer read";
const TOKENS: &str = "admin.token = 'full'\nadmin.read_token = 'read'\n";

/// The statuses of a look and of a change.
async fn verdict(client: Client, headers: &[&str]) -> (u16, u16) {
    (
        client.status(LOOK, headers).await,
        client.status(CHANGE, headers).await,
    )
}

async fn assert_open(client: Client, headers: &[&str]) {
    for request in OPEN {
        assert_eq!(
            client.status(request, headers).await,
            200,
            "{request} {headers:?}"
        );
    }
}

#[tokio::test]
async fn loopback_needs_no_token_but_must_be_called_by_its_name() {
    let (_executor, client) = start("admin.allowed_hosts = ['Ops.example', 'b.example:81']").await;
    for host in [
        "localhost",
        "LOCALHOST:1",
        "127.0.0.1:1",
        "[::1]:1",
        "ops.example:5",
        "b.example:81",
    ] {
        assert_eq!(
            verdict(client, &[&format!("Host: {host}")]).await,
            (200, 200),
            "{host}"
        );
    }
    for host in [
        "other.example",
        "localhost.other.example",
        "127.0.0.1.other.example",
        "b.example:82",
        "é",
    ] {
        let host = format!("Host: {host}");
        assert_eq!(verdict(client, &[&host]).await, (403, 403), "{host}");
        client.send("GET /metrics", &[&host], "").await.problem(403);
    }
}

#[tokio::test]
async fn a_page_from_another_site_changes_nothing() {
    let (_executor, client) = start("admin.allowed_hosts = 'ops.example'").await;
    for origin in ["http://other.example", "http://127.0.0.1:1", "null"] {
        assert_eq!(
            verdict(client, &[&format!("Origin: {origin}")]).await,
            (403, 403),
            "{origin}"
        );
    }
    assert_eq!(client.get("jobs/echo").await["paused"], false);
    for origin in [&format!("http://{}", client.0), "https://ops.example"] {
        assert_eq!(
            verdict(client, &[&format!("Origin: {origin}")]).await,
            (200, 200),
            "{origin}"
        );
    }
}

#[tokio::test]
async fn a_token_that_is_set_is_required_on_loopback_too() {
    let (_executor, client) = start(TOKENS).await;
    assert_open(client, &[]).await;
    for request in [LOOK, "GET /api/v1", "GET /unknown", "DELETE /api/v1/pools"] {
        let reply = client.send(request, &[], "").await;
        reply.problem(401);
        assert!(reply.head.contains("www-authenticate: bearer"));
    }
    for wrong in [
        "Bearer ful",
        "Bearer fuller",
        "Bearer FULL",
        "Bearer",
        "Basic full",
        "full",
    ] {
        assert_eq!(
            verdict(client, &[&format!("Authorization: {wrong}")]).await,
            (401, 401),
            "{wrong}"
        );
    }
    assert_eq!(verdict(client, &[READ]).await, (200, 403));
    assert_eq!(
        client.status("PATCH /api/v1/pools/default", &[READ]).await,
        403
    );
    assert_eq!(verdict(client, &[FULL]).await, (200, 200));
    assert_eq!(
        verdict(client, &["authorization: bearer  full"]).await,
        (200, 200)
    );
}

#[tokio::test]
async fn with_only_a_read_token_nobody_changes_anything() {
    let (_executor, client) = start("admin.read_token = 'read'").await;
    assert_eq!(verdict(client, &[]).await, (401, 401));
    assert_eq!(verdict(client, &[READ]).await, (200, 403));
}

#[tokio::test]
async fn a_forwarded_request_comes_from_elsewhere() {
    let (_executor, without_token) = start("").await;
    let (_executor, with_token) = start(TOKENS).await;
    for proxy in [
        "X-Forwarded-For: 127.0.0.1",
        "Forwarded: for=192.0.2.1",
        "X-Real-IP: 192.0.2.1",
        "Via: 1.1 p",
    ] {
        assert_eq!(
            verdict(without_token, &[proxy]).await,
            (401, 401),
            "{proxy}"
        );
        assert_open(without_token, &[proxy, "Host: ops.example"]).await;
        assert_eq!(
            verdict(with_token, &[proxy, "Host: ops.example", FULL]).await,
            (200, 200)
        );
    }
    let browser = [
        "X-Forwarded-Host: ops.example",
        "Origin: https://ops.example",
        FULL,
    ];
    assert_eq!(verdict(with_token, &browser).await, (200, 200));
    // This proxy has rewritten `Host`, so only the browser can say whose page it is.
    for (site, status) in [
        ("same-origin", 200),
        ("same-site", 403),
        ("cross-site", 403),
    ] {
        let site = format!("Sec-Fetch-Site: {site}");
        let browser = ["Origin: https://ops.example", &site, FULL];
        assert_eq!(verdict(with_token, &browser).await, (status, status));
    }
}

#[tokio::test]
async fn off_loopback_only_metrics_and_probes_are_open() {
    let (_executor, client) = start("admin.listen = '0.0.0.0:0'").await;
    assert_open(client, &["Host: pod.example"]).await;
    assert_eq!(verdict(client, &[]).await, (401, 401));
    assert_eq!(
        verdict(client, &["Authorization: Bearer "]).await,
        (401, 401)
    );

    let (_executor, client) = start(&format!(
        "{TOKENS}admin.listen = '0.0.0.0:0'\nadmin.allowed_hosts = 'ops.example'"
    ))
    .await;
    assert_open(client, &["Host: pod.example"]).await;
    assert_eq!(
        verdict(client, &["Host: ops.example", FULL]).await,
        (200, 200)
    );
    assert_eq!(
        verdict(client, &["Host: pod.example", FULL]).await,
        (403, 403)
    );
}

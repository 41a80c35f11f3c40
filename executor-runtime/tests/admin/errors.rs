use crate::support::start;

#[tokio::test]
async fn every_error_is_a_problem() {
    let (_executor, client) = start("").await;
    let too_big = " ".repeat(2 * 1024 * 1024 + 1);
    let long_params = format!(r#"{{"params": "{}"}}"#, "x".repeat(300_000));
    for (request, body, status, detail) in [
        ("GET /nothing", "", 404, "/nothing"),
        ("GET /api/v1/pools/default/nothing", "", 404, "no route"),
        ("GET /api/v1/pools/defualt", "", 404, "`default`"),
        ("GET /api/v1/pools/%FF", "", 404, "UTF-8"),
        ("POST /api/v1/jobs/ehco/trigger", "", 404, "`echo`"),
        ("GET /api/v1/runs/1", "", 404, "no run 1"),
        ("GET /api/v1/runs/abc/log", "", 404, "abc"),
        ("GET /api/v1/jobs/echo/trigger", "", 405, "GET"),
        ("POST /metrics", "", 405, "POST"),
        ("GET /api/v1/runs?status=faild", "", 400, "`failed`"),
        ("GET /api/v1/runs?limit=0", "", 400, "1 to 1000"),
        ("GET /api/v1/runs?cursor=x", "", 400, "cursor"),
        (
            "POST /api/v1/jobs/echo/trigger?dry_run=true",
            "",
            400,
            "dry_run",
        ),
        ("POST /api/v1/jobs/echo/trigger?dry_run", "", 400, "dry_run"),
        (
            "DELETE /api/v1/pools/default/overrides?dry_run",
            "",
            400,
            "dry_run",
        ),
        (
            "PATCH /api/v1/pools/default?ttl=",
            r#"{"grace": "1s"}"#,
            400,
            "ttl",
        ),
        ("POST /api/v1/jobs/echo/trigger", "{", 400, "JSON"),
        ("POST /api/v1/jobs/echo/trigger", "[]", 400, "object"),
        (
            "POST /api/v1/jobs/echo/trigger",
            r#"{"param": "x"}"#,
            400,
            "`params`",
        ),
        ("POST /api/v1/jobs/echo/trigger", &long_params, 400, "limit"),
        ("POST /api/v1/jobs/echo/trigger", &too_big, 413, "bytes"),
    ] {
        let reply = client.send(request, &[], body).await;
        assert!(
            reply.problem(status)["detail"]
                .as_str()
                .unwrap()
                .contains(detail),
            "{reply:?}"
        );
        assert_eq!(reply.head.contains("allow: "), status == 405, "{reply:?}");
    }
    assert_eq!(client.get("runs").await["items"], serde_json::json!([]));
}

#[tokio::test]
async fn the_index_and_the_manual_list_the_routes_that_exist() {
    let (_executor, client) = start("app = 'billing'").await;
    let index = client.send("GET /api/v1", &[], "").await.json(200);
    assert_eq!(index["app"], "billing");
    let manual = std::fs::read_to_string("../docs/admin-api.md").unwrap();
    for route in index["routes"].as_array().unwrap() {
        let (methods, path) = route.as_str().unwrap().rsplit_once(' ').unwrap();
        for method in methods.split(", ") {
            assert!(
                manual.contains(&format!("`{method} {path}`")),
                "{route} is not documented"
            );
            let reply = client
                .send(
                    &format!("{method} {}", path.replace(['{', '}'], "")),
                    &[],
                    "",
                )
                .await;
            assert!(
                reply.status != 405 && !reply.body.contains("no route"),
                "{route}: {reply:?}"
            );
        }
    }
}

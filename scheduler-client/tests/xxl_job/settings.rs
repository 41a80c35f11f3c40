//! What `[scheduler]` accepts, and Java's files in its place.

use std::net::TcpListener;

use executor_runtime::Config;
use scheduler_client::XxlJob;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::mock::{Admin, Dialect};
use crate::support::{TOKEN, assert_says, builder, configuration};

fn config(changes: &Value) -> Config {
    Config::from_yaml(&configuration(
        "data".as_ref(),
        "http://127.0.0.1:1",
        changes,
        "",
    ))
    .unwrap()
}

#[test]
fn beyond_loopback_takes_a_token_that_is_not_the_default() {
    let exposures = [
        json!({ "listen": "0.0.0.0:9999" }),
        json!({ "listen": null, "admin_addresses": ["http://admin.example:8080"] }),
        json!({ "listen": 9999, "ip": "10.0.0.7" }),
        json!({ "address": "http://sidecar.example/" }),
        json!({ "listen": "off", "address": "http://localhost/" }),
    ];
    for mut changes in exposures {
        XxlJob::from_config(&config(&changes)).unwrap();
        for (token, reason) in [
            ("", "must be set"),
            ("default_token", "allow_default_token"),
        ] {
            changes["access_token"] = json!(token);
            let error = XxlJob::from_config(&config(&changes)).unwrap_err();
            assert_says(error, &["line 4: scheduler.access_token", reason]);
        }
        changes["allow_default_token"] = json!(true);
        XxlJob::from_config(&config(&changes)).unwrap();
    }
    let local = XxlJob::from_config(&config(
        &json!({ "listen": null, "access_token": "default_token" }),
    ));
    assert_says(
        local.unwrap().router::<()>().unwrap_err(),
        &["allow_default_token"],
    );
}

#[test]
fn a_mistake_names_its_key() {
    let cases = [
        (
            json!({ "admin_addresses": [] }),
            "admin_addresses: must be set",
        ),
        (
            json!({ "admin_addresses": "admin:8080" }),
            "admin_addresses: not a URL",
        ),
        (
            json!({ "admin_addresses": "http://admin/#/jobs" }),
            "admin_addresses: must end with its path",
        ),
        (
            json!({ "listen": "everywhere" }),
            "listen: \"everywhere\" is not a port",
        ),
        (json!({ "listen": "off" }), "address: must be set"),
        (
            json!({ "ip": "http://10.0.0.7" }),
            "a URL goes in `address`",
        ),
        (
            json!({ "allowed_sources": ["10.*"] }),
            "allowed_sources: \"10.*\"",
        ),
        (json!({ "glue": ["groovy"] }), "glue.0: unknown choice"),
        (json!({ "tls_cert": "cert.pem" }), "tls_key: must be set"),
        (json!({ "linger": "40s" }), "at most half of `drain`"),
        (
            json!({ "access_token": "", "previous_access_token": "old" }),
            "needs an `access_token`",
        ),
        (
            json!({ "acess_token": "x" }),
            "did you mean `access_token`?",
        ),
    ];
    for (changes, reason) in cases {
        assert_says(
            scheduler_client::from_config(&config(&changes)).unwrap_err(),
            &[reason],
        );
    }
}

#[tokio::test]
async fn a_port_that_cannot_be_opened_stops_the_start() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let cases = [
        (
            json!({ "listen": taken.local_addr().unwrap() }),
            "`scheduler.listen` chooses another",
        ),
        (
            json!({ "tls_cert": "none.pem", "tls_key": "none.pem" }),
            "cannot read none.pem",
        ),
    ];
    for (changes, reason) in cases {
        let (mut config, data) = (config(&changes), TempDir::new().unwrap());
        config.data_dir = data.path().into();
        let backend = scheduler_client::from_config(&config).unwrap();
        assert_says(
            builder(&config).backend(backend).start().await.unwrap_err(),
            &[reason],
        );
    }
}

#[tokio::test]
async fn a_java_services_own_file_is_enough() {
    let properties = "server.port=8081\nxxl.job.admin.addresses=URL\nxxl.job.accessToken=TOKEN\n\
                      xxl.job.executor.appname=billing\nxxl.job.executor.ip=\nxxl.job.executor.port=-1\n";
    let yaml = "spring.application.name: billing\nxxl:\n  job:\n    admin: {addresses: 'URL', access-token: TOKEN}\n    \
                executor: {app-name: '${spring.application.name}', port: 0, logpath: /data/applogs}\n";
    for (name, text) in [
        ("application.properties", properties),
        ("application.yml", yaml),
    ] {
        let (admin, directory) = (Admin::start(Dialect::V2_3).await, TempDir::new().unwrap());
        let file = directory.path().join(name);
        std::fs::write(
            &file,
            text.replace("URL", &admin.url).replace("TOKEN", TOKEN),
        )
        .unwrap();
        let config = Config::load_with_env(file, [("EXECUTOR_ADMIN__LISTEN", "off")]).unwrap();
        let backend = scheduler_client::from_config(&config).unwrap();
        let _running = builder(&config).backend(backend).start().await.unwrap();

        let executor = admin.executor().await;
        assert!(executor.address.starts_with("http://127.0.0.1:"));
        executor.run(1, "echo", json!({})).await.unwrap();
        assert_eq!(admin.result(1).await.code, 200);
    }
}

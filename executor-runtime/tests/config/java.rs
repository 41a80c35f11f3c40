//! A Java service's file as the configuration.

use std::collections::BTreeMap;
use std::time::Duration;

use executor_runtime::config::{Config, ConfigError};
use tempfile::TempDir;

fn load(
    name: &str,
    text: impl AsRef<[u8]>,
    variables: &[(&str, &str)],
) -> Result<Config, ConfigError> {
    let directory = TempDir::new().unwrap();
    let path = directory.path().join(name);
    std::fs::write(&path, text).unwrap();
    Config::load_with_env(path, variables.iter().copied())
}

fn scheduler(config: &Config) -> String {
    let section: BTreeMap<String, String> = config.scheduler().unwrap();
    Vec::from_iter(section.iter().map(|(key, value)| format!("{key}={value}"))).join(" ")
}

#[test]
fn properties_and_yaml_give_the_same_section() {
    let properties = b"\xef\xbb\xbf# \xd6\xb4\xd0\xd0\xc6\xf7, in GBK\r\nserver.port=8081\r\napp.name=x\r\n\
        logging.level.com=info\r\nlogging.level.com.xxl=debug\r\n! another comment\r\n\
        xxl.job.admin.addresses = http\\://a/xxl,\\\r\n    http://b\r\nxxl.job.admin.accessToken:t=\\u00e9 \r\n\
        xxl.job.admin.timeout 5\r\nxxl.job.executor.address=\r\nxxl.job.executor.port=-1\r\n\
        xxl.job.executor.logpath=/data\r\nxxl.job.executor.logretentiondays=30\r\n\
        xxl.job.executor.glueenabled=true\r\npools.default.max_threads=99\r\n";
    let yaml = "server: {port: 8081}\napp: {name: x}\npools: {default: {max_threads: 99}}\nxxl:\n  job:\n    \
                admin.addresses: [http://a/xxl, http://b]\n    admin: {timeout: 5}\n    access-token: t=é\n    \
                executor:\n      address:\n      port: 0\n      log_retention_days: 30\n";
    for config in [
        load("a.properties", properties, &[]),
        load("a.yml", yaml, &[]),
        Config::from_yaml(yaml),
    ] {
        let config = config.unwrap();
        assert_eq!(
            scheduler(&config),
            "access_token=t=é admin_addresses=http://a/xxl,http://b admin_timeout=5s backend=xxl-job listen=0"
        );
        assert_eq!(config.store.max_age, Duration::from_hours(30 * 24));
        assert_eq!(config.pools["default"].max_threads, Some(99));
    }
}

#[test]
fn placeholders_and_variables_work_as_in_spring() {
    let text = "spring.application.name=billing\nxxl.job.executor.appname=${spring.application.name}-jobs\n\
                xxl.job.admin.addresses=${ADMIN:${UNSET}}\nxxl.job.executor.ip=${POD_IP:}\n\
                xxl.job.executor.address=${UNSET:http://here:1}\nxxl.job.accessToken=file\n\
                xxl.job.executor.port=1\nxxl.job.admin.timeout=1";
    let variables = [
        ("ADMIN", "http://a"),
        ("XXL_JOB_ADMIN_ACCESSTOKEN", "variable"),
        ("XXL_JOB_EXECUTOR_PORT", "tcp://10.0.0.1:9999"),
        ("EXECUTOR_SCHEDULER__ADMIN_TIMEOUT", "2s"),
    ];
    assert_eq!(
        scheduler(&load("a.properties", text, &variables).unwrap()),
        "access_token=variable address=http://here:1 admin_addresses=http://a admin_timeout=2s \
         app_name=billing-jobs backend=xxl-job listen=1"
    );
}

#[test]
fn a_list_in_a_properties_file_has_commas() {
    let config = load("a.properties", "admin.allowed_hosts=a, b", &[]).unwrap();
    assert_eq!(config.admin.allowed_hosts, ["a", "b"]);
}

#[test]
fn a_mistake_has_its_line() {
    let cases = [
        (
            "xxl.job.admin.adresses=x",
            "xxl.job.admin.adresses: unknown key; did you mean `admin.addresses`?",
        ),
        (
            "xxl.job.executor.ip=${POD_IP}",
            "`${POD_IP}` is set neither",
        ),
        ("xxl.job.executor.ip=${xxl.job.executor.ip}", "without end"),
        ("xxl.job.admin.accessToken=b", "also set under another name"),
        ("path=C:\\users", "not valid properties"),
    ];
    for (line, reason) in cases {
        let error = load(
            "a.properties",
            format!("xxl.job.accessToken=a\n{line}"),
            &[],
        )
        .unwrap_err();
        let error = error.to_string();
        assert!(
            error.contains("a.properties:2: ") && error.contains(reason),
            "{error}"
        );
    }
}

//! The files in `deploy/` and the Alertmanager channel, against the demo and the real programs.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, thread};

use executor_runtime::Config;
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::serve::{PATIENCE, Served, eventually};

const DEPLOY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy");

fn read(file: &str) -> String {
    fs::read_to_string(format!("{DEPLOY}/{file}")).unwrap()
}

/// The status and body of a `GET`.
fn get(address: &str, path: &str, query: &[(&str, &str)]) -> (u16, String) {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    runtime.unwrap().block_on(async {
        let client = executor_runtime::net::client()
            .no_proxy()
            .timeout(PATIENCE)
            .build()
            .unwrap();
        let reply = client
            .get(format!("http://{address}{path}"))
            .query(query)
            .send()
            .await
            .unwrap();
        (reply.status().as_u16(), reply.text().await.unwrap())
    })
}

/// Prometheus or Alertmanager, on a port of loopback that the system picks.
struct Server {
    child: Child,
    address: String,
    _dir: TempDir,
}

impl Server {
    fn start(program: &str, config: Value, arguments: &[&str]) -> Self {
        let dir = tempdir().unwrap();
        fs::write(dir.path().join("config.yml"), config.to_string()).unwrap();
        let mut child = Command::new(program)
            .args([
                "--config.file=config.yml",
                "--web.listen-address=127.0.0.1:0",
            ])
            .args(arguments)
            .current_dir(&dir)
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let log = BufReader::new(child.stderr.take().unwrap()).lines();
        let (sender, addresses) = mpsc::channel();
        thread::spawn(move || {
            for line in log.map_while(Result::ok) {
                eprintln!("{line}");
                if let Some((_, address)) = line.split_once(r#""Listening on" address="#) {
                    let _ = sender.send(address.to_owned());
                }
            }
        });
        let mut server = Self {
            child,
            address: String::new(),
            _dir: dir,
        };
        server.address = addresses.recv_timeout(PATIENCE).unwrap();
        eventually(|| (get(&server.address, "/-/ready", &[]).0 == 200).then_some(()));
        server
    }

    fn alertmanager() -> Self {
        let config =
            json!({ "route": { "receiver": "nobody" }, "receivers": [{ "name": "nobody" }] });
        Self::start(
            "prometheus-alertmanager",
            config,
            &["--storage.path=data", "--cluster.listen-address="],
        )
    }

    fn json(&self, path: &str, query: &[(&str, &str)]) -> Value {
        let (status, body) = get(&self.address, path, query);
        assert_eq!(status, 200, "{query:?}: {body}");
        serde_json::from_str(&body).unwrap()
    }

    /// Alertmanager's active alerts of this name.
    fn active(&self, name: &str) -> Vec<Value> {
        let filter = format!("alertname={name}");
        serde_json::from_value(self.json("/api/v2/alerts", &[("filter", &filter)])).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn demo_that_alerts(alertmanager: &Server, rules: &str, channel: &str) -> Served {
    Served::start(&format!(
        "jobs.audit.every = '1s'\n[alerts]\n{rules}\n\
         [[alerts.channels]]\nkind = 'alertmanager'\nurl = 'http://{}'\n{channel}",
        alertmanager.address
    ))
}

#[test]
#[ignore = "needs Alertmanager; scripts/interop runs it"]
fn alertmanager_sees_an_alert_fire_and_resolve() {
    let alertmanager = Server::alertmanager();
    let job = "[jobs.ingest]\ncommand = ['/bin/sh', '-c', 'test -e tried || ! : >tried']";
    let rules = format!("window = '1s'\nresolve_after = '1s'\n{job}");
    let demo = demo_that_alerts(&alertmanager, &rules, "resend = '1h'");
    assert_eq!(demo.call("POST", "alerts/test", "")["items"][0]["ok"], true);
    assert_eq!(alertmanager.active("ExecutorTest").len(), 1);

    // The job fails only the first time.
    demo.call("POST", "jobs/ingest/trigger", "");
    let alert = eventually(|| alertmanager.active("ExecutorFailure").pop());
    assert_eq!(alert["labels"]["job_name"], "ingest");
    demo.call("POST", "jobs/ingest/trigger", "");
    // It would not lapse for hours, so it goes only by being resolved.
    eventually(|| {
        alertmanager
            .active("ExecutorFailure")
            .is_empty()
            .then_some(())
    });
    assert_eq!(demo.first("alerts/channels")["failures"], 0);
}

#[test]
#[ignore = "needs Alertmanager; scripts/interop runs it"]
fn alertmanager_keeps_an_alert_while_it_fires_and_drops_it_when_the_executor_dies() {
    let alertmanager = Server::alertmanager();
    let demo = demo_that_alerts(
        &alertmanager,
        "window = '1h'",
        "resend = '1s'\njobs = 'half-fail'",
    );
    demo.call("POST", "jobs/half-fail/trigger", "");
    let first = eventually(|| alertmanager.active("ExecutorFailure").pop());
    let later = eventually(|| {
        let mut active = alertmanager.active("ExecutorFailure");
        active.retain(|alert| alert["fingerprint"] == first["fingerprint"]);
        let alert = active.pop().expect("it lapsed while it was firing");
        (alert["updatedAt"].as_str() > first["endsAt"].as_str()).then_some(alert)
    });
    assert_eq!(later["startsAt"], first["startsAt"]);
    drop(demo);
    eventually(|| {
        alertmanager
            .active("ExecutorFailure")
            .is_empty()
            .then_some(())
    });
}

#[test]
#[ignore = "needs Prometheus; scripts/interop runs it"]
fn prometheus_has_data_for_every_query_of_the_dashboard_and_the_rules() {
    let alertmanager = Server::alertmanager();
    let demo = demo_that_alerts(&alertmanager, "", "");
    let config = json!({
        "global": { "scrape_interval": "500ms", "evaluation_interval": "500ms" },
        "rule_files": [format!("{DEPLOY}/prometheus/rules.yml")],
        "scrape_configs": [{ "job_name": "demo", "static_configs": [{ "targets": [demo.address] }] }],
    });
    let prometheus = Server::start("prometheus", config, &["--storage.tsdb.path=data"]);
    let answer = |query: &str| {
        eprintln!("asking for {query}");
        eventually(|| {
            let mut found = prometheus.json("/api/v1/query", &[("query", query)]);
            let series = found["data"]["result"].as_array_mut().unwrap();
            series
                .extract_if(.., |series| series["value"][1] != "NaN")
                .next()
        })
    };
    answer("up == 1");
    demo.call("POST", "jobs/half-fail/trigger", "");

    // Variables get real values and not wildcards, which would match a label that does not exist.
    let values = [
        ("$job_name", "audit"),
        ("$job", "demo"),
        ("$instance", &demo.address),
        ("$pool", "hash"),
        ("$__rate_interval", "1m"),
        ("$__range", "1h"),
    ];
    let fill = |query: &str| {
        values
            .iter()
            .fold(query.to_owned(), |query, (name, value)| {
                query.replace(name, value)
            })
    };
    let dashboard: Value = serde_json::from_str(&read("grafana/dashboard.json")).unwrap();
    for variable in &dashboard["templating"]["list"].as_array().unwrap()[1..] {
        let call = variable["query"]
            .as_str()
            .unwrap()
            .strip_prefix("label_values(")
            .unwrap();
        let (series, label) = call.trim_end_matches(')').rsplit_once(", ").unwrap();
        assert!(
            answer(&fill(series))["metric"][label].is_string(),
            "{variable}"
        );
    }
    let panels = dashboard["panels"].as_array().unwrap().iter();
    let targets = panels
        .filter(|panel| panel["type"] != "row")
        .flat_map(|panel| panel["targets"].as_array().unwrap());
    for target in targets {
        let series = answer(&fill(target["expr"].as_str().unwrap()));
        for label in target["legendFormat"]
            .as_str()
            .unwrap_or_default()
            .split("{{")
            .skip(1)
        {
            assert!(
                series["metric"][label.split_once("}}").unwrap().0].is_string(),
                "{target}"
            );
        }
    }

    let rules = read("prometheus/rules.yml");
    for word in rules.split(|c: char| !c.is_alphanumeric() && c != '_') {
        if word.starts_with("executor_") {
            answer(word);
        }
    }
    answer(r#"ALERTS{alertname="ExecutorJobFailing", job_name="half-fail"}"#);
    let groups = prometheus.json("/api/v1/rules", &[]);
    for rule in groups["data"]["groups"][0]["rules"].as_array().unwrap() {
        assert_eq!(rule["health"], "ok", "{rule}");
    }
}

#[test]
fn the_manifests_configure_services_that_answer_their_probes_and_drain_in_time() {
    check_manifest("kubernetes/embedded.yaml", "StatefulSet");
    check_manifest("kubernetes/xxl-job.yaml", "StatefulSet");
    check_manifest("kubernetes/zookeeper.yaml", "Deployment");
}

fn check_manifest(file: &str, workload: &str) {
    let documents: Vec<Value> = serde_saphyr::from_multiple(&read(file)).unwrap();
    let of_kind = |kind| {
        documents
            .iter()
            .find(|document| document["kind"] == kind)
            .unwrap()
    };
    let toml = of_kind("ConfigMap")["data"]["executor.toml"]
        .as_str()
        .unwrap();
    let config = Config::from_toml(toml).unwrap();
    let pod = &of_kind(workload)["spec"]["template"]["spec"];
    let container = &pod["containers"][0];

    let grace = Duration::from_secs(pod["terminationGracePeriodSeconds"].as_u64().unwrap());
    assert!(grace >= config.drain + Duration::from_secs(5));
    assert_eq!(
        container["ports"][0]["containerPort"],
        config.admin.listen.unwrap().port()
    );
    let data_dir = config.data_dir.to_str().unwrap();
    let mounts = container["volumeMounts"].as_array().unwrap();
    assert!(mounts.contains(&json!({ "name": "data", "mountPath": data_dir })));

    // A scheduler that never answers must fail no probe.
    let scheduler = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = scheduler.local_addr().unwrap();
    let lines = toml.lines().map(|line| match line.split(' ').next() {
        Some("servers") => format!("servers = ['{silent}']"),
        Some("admin_addresses") => {
            format!("admin_addresses = ['http://{silent}']\nlisten = '127.0.0.1:0'")
        }
        _ => line.replace(data_dir, "data"),
    });
    let demo = Served::start(&lines.collect::<Vec<_>>().join("\n"));
    for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
        let path = container[probe]["httpGet"]["path"].as_str().unwrap();
        eventually(|| (get(&demo.address, path, &[]).0 == 200).then_some(()));
    }
}

"""What works across a cluster of our nodes, through their API and config."""

import json
import os
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from random import Random

from cluster import HTTP, Cluster
from ensemble import wait_for


def commands_work_from_any_node(cluster: Cluster, dice: Random) -> None:
    cluster.jobs = {
        "root": {"shards": 3, "retries": 1, "shard_params": ["x", "y"]},
        "left": {"after": ["root"]},
        "right": {"after": ["root"], "shards": 2},
        "last": {"after": ["left", "right"]},
        "once": {"shards": 3},
        "gpu": {"labels": ["gpu"], "every": "1s"},
    }
    nodes = [cluster.start(), cluster.start(), cluster.start()]
    cluster.settle("root")
    dice.choice(nodes).api("/jobs/root/trigger", "POST", {"params": "fail-once"})
    last = cluster.wait_for_lines(1, "done", "last")[0]
    roots = cluster.lines("done", "root")
    assert sorted((line.shard, line.param, line.attempt, line.fire) for line in roots) == [
        (shard, param, 2, last.fire) for shard, param in enumerate(["x", "y", None])
    ]
    runs = dice.choice(nodes).api("/cluster/runs?job=root")["items"]
    assert sorted(run["status"] for run in runs) == ["failed"] * 3 + ["succeeded"] * 3
    assert len({HTTP.open(run["log_url"]).read().count(b"working on rust-") for run in runs} - {0}) == 1

    nodes[0].api("/jobs/once/trigger", "POST", {"params": "fail-once"})
    ended = lambda: [run for run in nodes[0].api("/cluster/runs?job=once")["items"] if run["status"] == "failed"]
    wait_for("three failures", lambda: len(ended()) == 3)
    own = next(run for run in ended() if run["admin_url"] == nodes[0].url)
    nodes[0].api(f"/runs/{own['id']}/rerun", "POST")
    assert {(line.fire, line.attempt) for line in cluster.wait_for_lines(3, "done", "once")} == {
        (cluster.lines("start", "once")[0].fire, 2)
    }

    special = cluster.start(labels=["gpu"], reserved=True)
    cluster.next_start("gpu", special)
    members = {member["admin_url"]: member for member in nodes[0].api("/cluster")["members"]}
    assert (members[special.url]["labels"], members[special.url]["jobs"]) == (["gpu"], 1)
    assert len(cluster.lines("done", "last")) == 1
    wait_for("the last failure's alert", lambda: "job `once` has had" in nodes[0].log.read_text())
    assert "job `root` has had" not in nodes[0].log.read_text(), "a retry had followed"


def jobs_from_the_api_and_pauses_outlive_every_node(cluster: Cluster, _: Random) -> None:
    first, second = cluster.start(), cluster.start()
    first.api("/jobs", "POST", {"name": "made", "handler": "work", "every": "1s", "shards": 2})
    cluster.next_start("made", second)
    second.api("/jobs/made", "PATCH", {"params": "edited"})
    wait_for("the edit", lambda: cluster.next_start("made", first).params == "edited")
    assert first.api("/jobs/made/pause", "POST")["paused"]
    paused_at = time.time() * 1000
    wait_for("the pause", lambda: second.api("/jobs/made")["paused"])
    first.drain()
    second.drain()

    third, fourth = cluster.start(), cluster.start()
    cluster.settle("made")
    wait_for("the pause", lambda: fourth.api("/jobs/made")["paused"])
    resumed_at = time.time() * 1000
    fourth.api("/jobs/made/resume", "POST")
    assert cluster.next_start("made", third).params == "edited"
    assert not [line for line in cluster.lines("start", "made") if paused_at < line.fire < resumed_at]
    third.api("/jobs/made", "DELETE")
    for path in ("/api/v1/jobs/made", "/api/v1/cluster/jobs/made"):
        wait_for("its removal", lambda: fourth.request("GET", path)[0] == 404)  # noqa: B023


def http_jobs_get_the_context_over_tls(cluster: Cluster, _: Random) -> None:
    contexts: list[str] = []

    class Endpoint(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            contexts.append(self.headers["shardingContext"])
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_: object) -> None:
            pass

    server = HTTPServer(("127.0.0.1", 0), Endpoint)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    cluster.jobs["call"] = {"every": "1s", "params": "a=b", "http": {"url": f"http://127.0.0.1:{server.server_port}/"}}
    ensemble = cluster.ensemble
    tls = {"ca": str(ensemble.certificate), "cert": str(ensemble.certificate), "key": str(ensemble.key)}
    cluster.start(servers=[f"localhost:{ensemble.tls_port}"], tls=tls)
    context = json.loads(wait_for("a request", lambda: contexts)[0])
    assert (context["jobName"], context["jobParameter"], context["shardingItem"]) == ("call", "a=b", 0)
    server.shutdown()


def the_demo_needs_only_a_config(cluster: Cluster, _: Random) -> None:
    config = cluster.directory / "demo.toml"
    config.write_text(
        f'[admin]\nlisten = "127.0.0.1:0"\n[jobs.audit]\nevery = "1s"\n'
        f'[scheduler]\nbackend = "zookeeper"\nservers = ["{cluster.servers}"]\nnamespace = "{cluster.name}"\n'
    )
    watcher = cluster.start()
    (audited := cluster.directory / "audited").mkdir()
    (audited / "file").write_text("text")
    with (cluster.directory / "demo.log").open("w") as log:
        command = [os.environ["DEMO"], "--config", str(config), "--dir", str(audited)]
        demo = subprocess.Popen(command, stdout=log, stderr=log)
    try:
        succeeded = lambda: '"succeeded"' in watcher.request("GET", "/api/v1/cluster/runs?job=audit")[1]
        wait_for("an audit", succeeded)
        demo.terminate()
        assert demo.wait(60) == 0
    finally:
        demo.kill()


SCENARIOS = [
    commands_work_from_any_node,
    jobs_from_the_api_and_pauses_outlive_every_node,
    http_jobs_get_the_context_over_tls,
    the_demo_needs_only_a_config,
]

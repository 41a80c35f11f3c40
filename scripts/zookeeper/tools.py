"""The command line and `/openapi.json`, against a cluster."""

import json
import os
import subprocess
from random import Random

from cluster import Cluster, Node
from ensemble import DEADLINE


def executor(node: Node, *arguments: str, code: int = 0) -> str:
    command = [os.environ["CLI"], "--url", node.url, *arguments]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE)
    assert ended.returncode == code, ended
    return ended.stdout


def the_command_line_waits_for_shards_on_other_nodes(cluster: Cluster, _: Random) -> None:
    cluster.jobs = {"retried": {"shards": 2, "retries": 1}, "once": {"shards": 2}}
    first, second = cluster.start(), cluster.start()
    for job in cluster.jobs:
        cluster.settle(job)
    waited = lambda *words, code=0: json.loads(executor(first, *words, "--wait", "--json", code=code))["items"]

    runs = waited("trigger", "retried", "--params", "fail-once")
    assert {(run["admin_url"], run["attempt"]) for run in runs} == {(first.url, 2), (second.url, 2)}
    runs = waited("trigger", "once", "--params", "fail-once", code=1)
    own = next(run for run in runs if run["admin_url"] == first.url)
    assert [run["status"] for run in waited("rerun", str(own["id"]))] == ["succeeded"] * 2

    assert second.url in executor(first, "cluster")
    for view in (["once"], ["--runs"]):
        assert second.ip in executor(first, "cluster", *view)
    assert "retried" in executor(first, "cluster", "--jobs")


def replies_are_as_described(cluster: Cluster, _: Random) -> None:
    command = ["cargo", "test", "--offline", "--workspace", "--test", "openapi", "--", "--ignored", "zookeeper::"]
    variables = {**os.environ, "ZOOKEEPER_SERVERS": cluster.servers}
    ended = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert "ok. 1 passed" in ended.stdout, ended.stdout + ended.stderr


SCENARIOS = [the_command_line_waits_for_shards_on_other_nodes, replies_are_as_described]

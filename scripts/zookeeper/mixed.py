"""Our nodes and ElasticJob's in the same jobs."""

import json
import time
from typing import Any

from checker import check_never_beside, check_shared_evenly
from cluster import JAVA_IP, Cluster, Peer
from ensemble import wait_for

EVERY_TWO_SECONDS = "0/2 * * * * ?"
JAVA_CLASS = {"java_class": "Peer$Work"}


def java_leads_and_then_dies(cluster: Cluster, version: str) -> None:
    java = Peer(cluster, version)
    java.run("shared", cron=EVERY_TWO_SECONDS, shards=4, params="300", shardParams="0=a,3=d", failover=True)
    java.run("long", shards=2, params="600000", failover=True)
    cluster.jobs = {"shared": {"cron": "0 0 0 * * ?", "shards": 9}, "long": {}}
    rust = cluster.start()
    cluster.settle("shared", {JAVA_IP, rust.ip})
    assert check_shared_evenly(cluster, "shared", 4, 2000) == {java.name, rust.name}
    assert rust.leader("shared") == JAVA_IP
    assert {line.param for line in cluster.lines("start", "shared") if line.node == rust.name} == {"", "d"}
    assert "shards" in [difference["key"] for difference in rust.job("shared")["overruled"]]
    assert "the stored setting won" in rust.log.read_text()
    for method, path, body in [("PATCH", "", {"route": "random"}), ("POST", "/trigger", {"params": "x"})]:
        status, text = rust.request(method, f"/api/v1/jobs/shared{path}", body)
        assert 400 <= status < 500 and "Java nodes" in text, text

    rust.api("/jobs/long/trigger", "POST")
    [javas] = [line for line in cluster.wait_for_lines(2, "start", "long") if line.node == java.name]
    java.kill()
    taken = cluster.wait_for_lines(3, "start", "long")[-1]
    assert (taken.node, taken.shard, taken.attempt) == (rust.name, javas.shard, 2)
    assert check_shared_evenly(cluster, "shared", 4, 2000) == {rust.name}
    check_never_beside(cluster.journal(), "shared")


def rust_leads_and_then_dies(cluster: Cluster, version: str) -> None:
    cluster.digest = "jobs:secret"
    cluster.jobs = {
        "shared": {"cron": EVERY_TWO_SECONDS, "shards": 5, "params": "300", "zone": "Asia/Kolkata"},
        "long": {"shards": 2, "params": "600000"},
    }
    rust = cluster.start(jobs={"shared": JAVA_CLASS | {"strategy": "odevity"}, "long": JAVA_CLASS})
    cluster.settle("shared")
    cluster.settle("long")
    java = Peer(cluster, version)
    java.run("shared", cron="0 0 0 * * ?")
    java.run("long")
    for job in cluster.jobs:
        cluster.settle(job, {JAVA_IP, rust.ip})
    assert check_shared_evenly(cluster, "shared", 5, 2000) == {java.name, rust.name}
    assert rust.leader("shared") == rust.ip

    cluster.digest = "jobs:wrong"
    stranger = cluster.start()
    wait_for("the refusal", lambda: "scheduler.digest" in str(stranger.api("/backend")["problem"]))
    stranger.drain()

    # Java takes a shard over only while it is idle.
    java.tell("disable-item", "long", str(rust.owners("long").index(JAVA_IP)))
    java.tell("trigger", "long")
    [ours] = cluster.wait_for_lines(1, "start", "long")
    rust.kill()
    taken = cluster.wait_for_lines(2, "start", "long")[-1]
    assert (ours.node, taken.node, taken.shard) == (rust.name, java.name, ours.shard)
    assert check_shared_evenly(cluster, "shared", 5, 2000) == {java.name}
    check_never_beside(cluster.journal(), "shared")


def a_job_moves_to_our_side_and_back(cluster: Cluster, version: str) -> None:
    def java_node() -> Peer:
        java = Peer(cluster, version)
        java.run("shared", cron=EVERY_TWO_SECONDS, shards=3, params="300", failover=True)
        cluster.next_start("shared", java)
        return java

    cluster.jobs = {"shared": {}}
    java, rust = java_node(), cluster.start()
    cluster.next_start("shared", rust)
    java.process.terminate()
    java.process.wait()
    cluster.note("halted", java.name)
    assert check_shared_evenly(cluster, "shared", 3, 2000) == {rust.name}
    java = java_node()
    cluster.next_start("shared", rust)
    rust.drain()
    assert check_shared_evenly(cluster, "shared", 3, 2000) == {java.name}
    check_never_beside(cluster.journal(), "shared")


def the_lifecycle_api_works_on_our_nodes(cluster: Cluster, version: str) -> None:
    cluster.jobs = {"manual": {"shards": 2}, "steady": {"cron": "* * * * * ?", "shards": 2, "overlap": "queue"}}
    first, second, console = cluster.start(), cluster.start(), Peer(cluster, version)
    for job in cluster.jobs:
        cluster.settle(job)
    statuses = {job["jobName"]: (job["status"], job["instanceCount"]) for job in console.tell("jobs", None)}
    assert statuses == dict.fromkeys(["manual", "steady", "work"], ("OK", 2))
    assert {shard["serverIp"] for shard in console.tell("shards", "steady")} == {first.ip, second.ip}

    def fire(*, has: int) -> list[Any]:
        """Triggers the job, and gives its runs once `has` have ended."""
        since = len(cluster.journal())
        console.tell("trigger", "manual")
        cluster.wait_for_lines(has, "done", "manual", since)
        wait_for("the release", lambda: all(not shard["running_on"] for shard in first.job("manual")["shards"]))
        return sorted((line.shard, line.params, line.node) for line in cluster.lines("start", "manual", since))

    assert fire(has=2) == [(0, "", second.name), (1, "", first.name)]
    console.tell("disable-item", "manual", "0")
    assert fire(has=1) == [(1, "", first.name)]
    console.tell("enable-item", "manual", "0")
    console.tell("disable", "manual", first.ip)
    console.tell("edit", "manual", "3", "edited")
    wait_for("the edit", lambda: first.owners("manual") == [second.ip] * 3)
    assert fire(has=3) == [(shard, "edited", second.name) for shard in range(3)]

    console.tell("disable", "steady", None)
    wait_for("the leader to step down", lambda: not first.leader("steady") and not second.leader("steady"))
    disabled_at = time.time() * 1000
    time.sleep(3)
    console.tell("enable", "steady", None)
    cluster.next_start("steady", first)
    assert not [line for line in cluster.lines("start", "steady") if 0 < line.fire - disabled_at < 1000]
    console.tell("shutdown", "steady", first.ip)
    cluster.settle("steady", {second.ip})
    assert first.job("steady")["shut_down"]
    console.tell("remove", "manual")
    wait_for("its ledger to go", lambda: not any(node.job("manual").get("settings") for node in cluster.nodes))


def strategies_scripts_and_hooks_are_javas(cluster: Cluster, version: str) -> None:
    calls, script = cluster.directory / "calls", cluster.directory / "script.sh"
    script.write_text(f'printf "%s\\n" "$1" >>{calls}\n')
    java = Peer(cluster, version)
    strategies = {f"{name}-{n}": name for name in ("AVG_ALLOCATION", "ODEVITY", "ROUND_ROBIN") for n in (1, 2)}
    for job, strategy in strategies.items():
        java.run(job, shards=8, strategy=strategy)
    java.run(
        "script", cron=EVERY_TWO_SECONDS, shards=3, params="a=<b>", shardParams="0=x,1=x,2=x", script=f"sh {script}"
    )
    cluster.jobs = {job: {} for job in [*strategies, "before", "after"]}
    cluster.jobs |= {
        "script": {"command": ["sh", str(script)]},
        "hooked": {"cron": "0 0/5 * 1 1 ? 2099", "zone": "UTC"},
    }
    java.run("hooked", cron=EVERY_TWO_SECONDS, shards=3, params="200", listener=True)
    hooks = {"hooked": {"before_fire": "before", "after_fire": "after"}}
    rust = [cluster.start(jobs=hooks), cluster.start(jobs=hooks)]
    everyone = {JAVA_IP, rust[0].ip, rust[1].ip}

    cluster.settle("script", everyone)
    by_kind = lambda: {"rs-" in line: line for line in (calls.read_text().splitlines() if calls.exists() else [])}
    wait_for("a call from each side", lambda: len(by_kind()) == 2)
    shape = lambda line: line.replace(json.loads(line)["taskId"], "").translate(str.maketrans("012", "000"))
    assert shape(by_kind()[True]) == shape(by_kind()[False])

    cluster.settle("hooked", everyone)
    check_shared_evenly(cluster, "hooked", 3, 2000)

    def has_two_whole_fires() -> bool:
        letters = {"before": "(", "hooked": "s", "after": ")"}
        return "(sss)(sss)(" in "".join(
            letters.get(line.job, "") for line in cluster.journal()[since:] if line.event == "done"
        )

    since = len(cluster.journal())
    wait_for("each hook once around the shards", has_two_whole_fires)

    for job in strategies:
        wait_for("three instances", lambda: len(rust[0].job(job)["instances"]) == 3)  # noqa: B023
        wait_for("Java's assignment", lambda: java.tell("trigger", job) == [] and set(rust[0].owners(job)) == everyone)  # noqa: B023
    javas = {job: rust[0].owners(job) for job in strategies}
    for job in strategies:
        java.tell("disable", job, JAVA_IP)
        cluster.settle(job, everyone - {JAVA_IP})
        java.tell("enable", job, JAVA_IP)
    for job in strategies:
        cluster.settle(job, everyone)
        assert rust[0].leader(job) != JAVA_IP and rust[0].owners(job) == javas[job], job


SCENARIOS = [
    java_leads_and_then_dies,
    rust_leads_and_then_dies,
    strategies_scripts_and_hooks_are_javas,
    a_job_moves_to_our_side_and_back,
    the_lifecycle_api_works_on_our_nodes,
]

"""Our nodes alone, while things go wrong. `dice` is seeded."""

import resource
import signal
import time
from pathlib import Path
from random import Random

from checker import check_none_lost
from cluster import Cluster, Node
from ensemble import Link, wait_for

# With `queue`, a busy machine makes a fire late and not skipped.
STEADY = {"cron": "* * * * * ?", "shards": 6, "params": "400", "overlap": "queue"}


def three_nodes(cluster: Cluster) -> list[Node]:
    cluster.jobs["steady"] = STEADY
    nodes = [cluster.start() for _ in range(3)]
    cluster.settle("steady")
    return nodes


def linked(cluster: Cluster) -> tuple[Node, Link]:
    link = Link(cluster.ensemble.ports[1])
    node = cluster.start(servers=[f"127.0.0.1:{link.port}"])
    cluster.note("cut off", node.name)
    return node, link


def a_follower_and_the_leader_are_killed_mid_run(cluster: Cluster, dice: Random) -> None:
    three_nodes(cluster)
    for leads in (False, True):
        leader = cluster.nodes[0].leader("steady")
        victim = dice.choice([node for node in cluster.nodes if (node.ip == leader) == leads])
        cluster.next_start("steady", victim)
        victim.kill()
        cluster.settle("steady")
    check_none_lost(cluster, "steady", 1000)


def the_taker_dies_too_and_then_all_restart(cluster: Cluster, _: Random) -> None:
    cluster.jobs = {"long": {"params": "600000"}, "fragile": {"params": "600000", "interrupted": "fail"}}
    nodes = {node.name: node for node in (cluster.start() for _ in range(3))}
    cluster.nodes[0].api("/jobs/long/trigger", "POST")
    for attempt in (1, 2):
        nodes.pop(cluster.wait_for_lines(attempt, "start", "long")[-1].node).kill()
    cluster.wait_for_lines(3, "start", "long")
    cluster.nodes[0].api("/jobs/fragile/trigger", "POST")
    cluster.wait_for_lines(1, "start", "fragile")
    cluster.nodes[0].kill()
    fresh = cluster.start()
    starts = cluster.wait_for_lines(4, "start", "long")
    assert [(line.attempt, line.fire) for line in starts] == [(n, starts[0].fire) for n in (1, 2, 3, 4)]
    statuses = lambda job: [run["status"] for run in fresh.api(f"/cluster/runs?job={job}")["items"]]
    wait_for("the record", lambda: (statuses("long"), statuses("fragile")) == (["running"] + ["lost"] * 3, ["lost"]))


def a_node_is_frozen_past_its_session(cluster: Cluster, dice: Random) -> None:
    victim, *others = dice.sample(three_nodes(cluster), 3)
    before = victim.api("/cluster")["node"]
    cluster.next_start("steady", victim)
    victim.signal(signal.SIGSTOP)
    wait_for("its shards to move", lambda: victim.ip not in others[0].owners("steady"))
    victim.signal(signal.SIGCONT)
    cluster.next_start("steady", victim)
    assert victim.api("/cluster")["node"] != before
    check_none_lost(cluster, "steady", 1000)


def a_full_disk_hands_shards_and_queued_runs_over(cluster: Cluster, _: Random) -> None:
    gate = cluster.directory / "gate"
    waits = ["sh", "-c", f"until [ -e {gate} ]; do sleep 0.1; done"]
    cluster.jobs = {"slow": {"command": waits, "overlap": "queue"}, "wide": {"command": ["true"], "shards": 2}}
    victim = cluster.start()
    victim.api("/jobs/wide/pause", "POST")
    for status in ("running", "queued"):
        victim.api("/jobs/slow/trigger", "POST")
        wait_for(status, lambda: victim.api(f"/runs?job=slow&status={status}")["items"])  # noqa: B023
    other = cluster.start()
    cluster.settle("wide")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.prlimit(victim.process.pid, resource.RLIMIT_FSIZE, (1, usual[1]))
    other.api("/jobs/wide/resume", "POST")
    cluster.settle("wide", {other.ip})
    gate.touch()
    wait_for("the queued run", lambda: other.api("/runs?job=slow&status=succeeded")["items"])
    resource.prlimit(victim.process.pid, resource.RLIMIT_FSIZE, usual)
    cluster.settle("wide")
    wait_for("the resume that it could not store", lambda: not victim.api("/jobs/wide")["paused"])


def a_partition_interrupts_runs_before_they_move(cluster: Cluster, _: Random) -> None:
    cluster.jobs = {"steady": STEADY, "long": {"params": "600000", "shards": 2}}
    (victim, link), other = linked(cluster), cluster.start()
    cluster.settle("long")
    other.api("/jobs/long/trigger", "POST")
    cluster.wait_for_lines(2, "start", "long")
    link.cut()
    cluster.wait_for_lines(1, "interrupted", "long")
    since = len(cluster.journal())
    assert cluster.wait_for_lines(3, "start", "long")[-1].attempt == 2

    wait_for("the alert", lambda: "ZooKeeper cannot be used" in str(victim.api("/alerts")))
    assert 'executor_backend_up{backend="zookeeper"} 0' in victim.request("GET", "/metrics")[1]
    assert [victim.request("GET", probe)[0] for probe in ("/healthz", "/readyz")] == [200, 200]
    assert victim.request("POST", "/api/v1/jobs/long/trigger")[0] == 503
    assert all(line.node != victim.name for line in cluster.lines("start", "steady", since))
    link.mend()
    cluster.next_start("steady", victim)
    check_none_lost(cluster, "steady", 1000)


def lost_replies_and_short_breaks_move_nothing(cluster: Cluster, dice: Random) -> None:
    cluster.jobs["steady"], cluster.session = STEADY, 40
    (victim, link), other = linked(cluster), cluster.start()
    cluster.settle("steady")
    before = other.job("steady")
    for _ in range(8):
        cluster.next_start("steady", victim)
        # Long enough for a release, or the next claim, to go unanswered.
        time.sleep(dice.uniform(0, 0.8))
        link.drops_replies = True
        time.sleep(dice.uniform(0.3, 1))
        link.mend()
    check_none_lost(cluster, "steady", 1000)
    after = other.job("steady")
    assert (before["leader"], before["instances"]) == (after["leader"], after["instances"])
    assert {line.attempt for line in cluster.lines("start", "steady")} == {1}


def nodes_come_and_go_during_fires(cluster: Cluster, dice: Random) -> None:
    cluster.jobs["all"] = {"cron": "* * * * * ?", "route": "broadcast", "overlap": "queue"}
    for old in three_nodes(cluster):
        cluster.next_start("steady", old)
        old.drain()
        time.sleep(dice.random())
        cluster.jobs["steady"] = STEADY | {"shards": dice.randint(3, 9)}
        cluster.start()
        cluster.settle("steady")
    for job in ("steady", "all"):
        check_none_lost(cluster, job, 1000)
        assert {line.attempt for line in cluster.lines("start", job)} == {1}


def clocks_are_skewed_and_zones_differ(cluster: Cluster, dice: Random) -> None:
    cluster.jobs["steady"] = STEADY
    library = str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")))
    skews = (f"+{dice.randint(5, 5000)}", f"-{dice.randint(5, 5000)}", "+0.5")
    for skew, zone in zip(skews, ("UTC", "Etc/UTC", "Asia/Tokyo"), strict=True):
        cluster.start({"LD_PRELOAD": library, "FAKETIME": skew, "FAKETIME_DONT_FAKE_MONOTONIC": "1", "TZ": zone})
    cluster.settle("steady")
    for node in cluster.nodes:
        cluster.next_start("steady", node)
    ahead = cluster.nodes[0]
    wait_for("the alert", lambda: "clock" in str(ahead.api("/alerts")))
    cluster.next_start("steady", ahead)
    ahead.kill()
    check_none_lost(cluster, "steady", 1000)
    assert all(abs(line.fire / 1000 - time.time()) < 300 for line in cluster.lines("start", "steady"))


def the_ensemble_restarts(cluster: Cluster, dice: Random) -> None:
    """It needs the ensemble to itself."""
    cluster.session, ensemble = 60, cluster.ensemble
    nodes = three_nodes(cluster)
    assert nodes[0].api("/cluster")["session_timeout_seconds"] == 40, "what the server grants"
    leader = ensemble.leader()
    for victims in ([leader], [0, 1, 2]):
        cluster.next_start("steady", dice.choice(nodes))
        for node in nodes:
            cluster.note("cut off", node.name)
        for index in victims:
            ensemble.kill(index)
        for index in victims:
            ensemble.start(index)
        ensemble.leader()
        check_none_lost(cluster, "steady", 1000)


SCENARIOS = [
    the_taker_dies_too_and_then_all_restart,
    a_follower_and_the_leader_are_killed_mid_run,
    a_node_is_frozen_past_its_session,
    a_partition_interrupts_runs_before_they_move,
    a_full_disk_hands_shards_and_queued_runs_over,
    lost_replies_and_short_breaks_move_nothing,
    nodes_come_and_go_during_fires,
    clocks_are_skewed_and_zones_differ,
]

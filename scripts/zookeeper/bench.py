"""Our nodes beside ElasticJob's on one ensemble, which syncs its log as it would in production."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median, quantiles

from cluster import Cluster, Line, Peer, Process, java_versions
from ensemble import Ensemble, Link, wait_for

# The sides take turns, so that each fire has the machine to itself.
EVEN, ODD = "0/2 * * * * ?", "1/2 * * * * ?"
# Java's defaults, except that 3.0.5 would otherwise build a pool for each fire.
JAVA = {"poolOfCpuSize": True}
# Quartz may fire this many milliseconds early.
EARLY = 5


def cluster_of(ensemble: Ensemble, name: str) -> closing[Cluster]:
    cluster = Cluster(ensemble, name)
    cluster.session = 60
    return closing(cluster)


def peers(cluster: Cluster, count: int) -> list[Peer]:
    return [Peer(cluster, java_versions()[-1], options=[]) for _ in range(count)]


def sleep_past(period: int, offset: float) -> float:
    """Sleeps until `offset` seconds past a multiple of `period`, and gives that time in milliseconds."""
    time.sleep((offset - time.time()) % period)
    return time.time() * 1000


def delays(starts: list[Line], period: int, offset: int = 0) -> list[float]:
    return [line.at - line.fire if line.fire else (line.at - offset + EARLY) % period - EARLY for line in starts]


def between(cluster: Cluster, began: float, ended: float) -> list[Line]:
    return [line for line in cluster.journal() if line.event == "start" and began <= (line.fire or line.at) < ended]


def row(what: str, ours: float, javas: float) -> None:
    print(f"{what:<44}{ours:>10.2f}{javas:>10.2f}{ours / javas:>8.3f}", flush=True)


def ten_shards(ensemble: Ensemble) -> None:
    """One job of ten shards on three nodes."""
    fires = 15
    with cluster_of(ensemble, "ours") as ours, cluster_of(ensemble, "javas") as javas:
        ours.jobs["job"] = {"cron": EVEN, "shards": 10}
        nodes = [ours.start() for _ in range(3)]
        for peer in peers(javas, 3):
            peer.run("job", cron=ODD, shards=10, **JAVA)
        for cluster in (ours, javas):
            cluster.wait_for_lines(80, "start", "job")
        sessions = {node.api("/cluster")["node"].split("rs-")[1] for node in nodes}
        began, before = sleep_past(2, 1.8), ensemble.requests()
        time.sleep(2 * fires - 1)
        ended, sent = sleep_past(2, 1.8), ensemble.requests() - before
        our_delays = delays(between(ours, began, ended), 2000)
        javas_delays = delays(between(javas, began, ended), 2000, 1000)
    assert len(our_delays) == len(javas_delays) == 10 * fires, "a side has not run every shard once"
    row("start delay, median, ms", median(our_delays), median(javas_delays))
    row("start delay, 90th percentile, ms", quantiles(our_delays, n=10)[-1], quantiles(javas_delays, n=10)[-1])
    our_requests = sum(sent[session] for session in sessions)
    row("requests per fire, with pings", our_requests / fires, (sent.total() - our_requests) / fires)


def round_trips(ensemble: Ensemble) -> None:
    """One of our nodes, far enough from the ensemble for its round trips to be counted by the clock."""
    round_trip, counts = 200, {f"job-{shards}": shards for shards in (1, 10, 100)}
    link = Link(ensemble.ports[0], delay=round_trip / 2000)
    with cluster_of(ensemble, "far") as cluster:
        cluster.jobs = {job: {"cron": f"{n}/3 * * * * ?", "shards": counts[job]} for n, job in enumerate(counts)}
        cluster.start(servers=[f"127.0.0.1:{link.port}"])
        cluster.wait_for_lines(100, "start", "job-100")
        began = sleep_past(1, 0.9)
        time.sleep(9)
        starts = between(cluster, began, began + 9000)
    for job, shards in counts.items():
        trips = median(delays([line for line in starts if line.job == job], 3000)) / round_trip
        print(f"{f'round trips before a start, {shards} shards':<44}{trips:>10.2f}", flush=True)


def footprint(processes: list[Process]) -> tuple[float, int]:
    """The mean resident megabytes and threads."""
    statuses = "".join(Path(f"/proc/{each.process.pid}/status").read_text() for each in processes)
    mean = lambda key: sum(map(int, re.findall(rf"{key}:\s+(\d+)", statuses))) // len(processes)
    return mean("VmRSS") / 1024, mean("Threads")


def observe(cluster: Cluster, jobs: int, fires: int) -> dict[str, float]:
    """Watches a cluster whose jobs fire every five seconds, once all have."""
    wait_for("every job", lambda: len({line.job for line in cluster.journal()}) == jobs)
    ensemble = cluster.ensemble
    began, requests, writes = sleep_past(5, 4.9), ensemble.requests(), ensemble.writes()
    time.sleep(5 * fires - 1)
    ended, requests, writes = sleep_past(5, 4.9), ensemble.requests() - requests, ensemble.writes() - writes
    starts = between(cluster, began, ended)
    ran = Counter((line.job, (line.fire or line.at + EARLY) // 5000) for line in starts)
    memory, threads = footprint(cluster.processes)
    return {
        "jobs": jobs,
        "fires due": jobs * fires,
        "fires missed": jobs * fires - len(ran),
        "resident memory of a node, MB": memory,
        "threads of a node": threads,
        "start delay, median, ms": median(delays(starts, 5000)),
        "start delay, longest, ms": max(delays(starts, 5000)),
        "requests per fire": requests.total() / len(starts),
        "writes per fire": writes / len(starts),
    }


def many_jobs(ensemble: Ensemble) -> None:
    """Jobs of one shard on three nodes. One side runs after the other, as either fills the machine."""
    jobs, cron = int(os.environ.get("JOBS", "1000")), "0/5 * * * * ?"
    # On a small machine, the jobs that Java has started leave it little time to start more.
    javas_jobs = int(os.environ.get("JAVA_JOBS", "150"))
    with cluster_of(ensemble, "ours-many") as cluster:
        cluster.jobs = {f"job-{n}": {"cron": cron} for n in range(jobs)}
        for _ in range(3):
            cluster.start()
        ours = observe(cluster, jobs, 3)
        for node in cluster.nodes:
            node.drain()
    with cluster_of(ensemble, "javas-many") as cluster, ThreadPoolExecutor() as pool:
        # Its default strategy would leave two of the nodes idle.
        settings = json.dumps(JAVA | {"cron": cron, "strategy": "ROUND_ROBIN"})
        list(pool.map(lambda peer: peer.tell("many", "job-", str(javas_jobs), settings), peers(cluster, 3)))
        javas = observe(cluster, javas_jobs, 3)
    for what in ("jobs", "fires due", "fires missed"):
        print(f"{what:<44}{ours.pop(what):>10}{javas[what]:>10}")
    for what, value in ours.items():
        row(what, value, javas[what])


def milliseconds(action: Callable[[], object]) -> float:
    def once() -> float:
        began = time.perf_counter()
        action()
        return (time.perf_counter() - began) * 1000

    return median(once() for _ in range(5))


def list_times(ensemble: Ensemble, jobs: int) -> dict[str, float]:
    with cluster_of(ensemble, f"listed-{jobs}") as cluster:
        cluster.jobs = {f"job-{n}": {"shards": 3} for n in range(jobs)}
        node = [cluster.start() for _ in range(3)][0]
        for job in cluster.jobs:
            wait_for("its owners", partial(lambda job: any(node.owners(job)), job))
            node.api(f"/jobs/{job}/trigger", "POST")
        wait_for("every run", lambda: sum(line.event == "start" for line in cluster.journal()) == 3 * jobs)
        routes = ["/cluster", "/cluster/jobs?limit=100", "/cluster/jobs/job-5", "/cluster/runs?limit=100"]
        times = {f"GET {route}": milliseconds(partial(node.api, route)) for route in routes}
        for line in ("cluster", "cluster --jobs", "cluster job-5", "cluster --runs"):
            command = [str(Path(os.environ["ZOOKEEPER_NODE"]).with_name("executor")), "--url", node.url, *line.split()]
            times[f"executor {line}"] = milliseconds(partial(subprocess.run, command, check=True, capture_output=True))
        return times


def lists(ensemble: Ensemble) -> None:
    """The cluster's routes and commands, with jobs of three shards that have each fired once. No peer is timed."""
    few, many = (list_times(ensemble, jobs) for jobs in (100, 1000))
    print(f"{'milliseconds, with so many jobs':<44}{1000:>10}{100:>10}")
    for what, value in many.items():
        row(what, value, few[what])


def main() -> None:
    parts = {part.__name__: part for part in (ten_shards, round_trips, many_jobs, lists)}
    if unknown := set(sys.argv[1:]) - parts.keys():
        sys.exit(f"there is no part {unknown}; choose from {', '.join(parts)}")
    with tempfile.TemporaryDirectory() as directory, closing(Ensemble(Path(directory), for_timing=True)) as ensemble:
        ensemble.leader()
        for name in sys.argv[1:] or parts:
            print(f"\n{name:<44}{'ours':>10}{java_versions()[-1]:>10}{'ratio':>8}", flush=True)
            parts[name](ensemble)


if __name__ == "__main__":
    main()

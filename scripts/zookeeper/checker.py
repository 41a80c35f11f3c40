"""Holds a journal to the backend's promises."""

import time
from collections import defaultdict

from cluster import Cluster, Line
from ensemble import wait_for


def check_safety(journal: list[Line]) -> None:
    """Among our nodes: no start is repeated without cause, tokens rise, and a shard runs in one place."""
    last_start: dict[tuple[str, int], Line] = {}
    running: dict[tuple[str, int], Line] = {}
    attempts: dict[tuple[str, int, int], list[Line]] = defaultdict(list)
    troubled = {line.node for line in journal if line.event in ("halted", "cut off")}
    for line in journal:
        shard = (line.job, line.shard)
        if line.event == "halted":
            running = {key: run for key, run in running.items() if run.node != line.node}
        elif line.event == "start" and line.token:
            assert shard not in running, f"{line} began beside {running[shard]}"
            assert shard not in last_start or last_start[shard].token < line.token, f"the token fell at {line}"
            earlier = attempts[line.job, line.shard, line.fire]
            assert all(run.attempt < line.attempt for run in earlier), f"{line} repeats {earlier}"
            # A node may be lost after a run has succeeded and before it has said so.
            repeated = [run for run in earlier if run.event == "done" and run.node not in troubled]
            assert not repeated, f"{line} follows {repeated}"
            running[shard] = last_start[shard] = line
            earlier.append(line)
        elif line.token:
            attempts[line.job, line.shard, line.fire].append(line)
            if shard in running and running[shard].token == line.token:
                del running[shard]


def check_none_lost(cluster: Cluster, job: str, period: int, first: int = 0) -> None:
    """Waits until every shard of every fire up to now has succeeded. Times are in milliseconds."""
    first = first or min(line.fire for line in cluster.wait_for_lines(1, "start", job))
    times = range(first, int(time.time() * 1000) + period, period)

    def missing() -> list[int]:
        done: dict[int, set[tuple[int, int]]] = defaultdict(set)
        for line in cluster.lines("done", job):
            done[line.fire].add((line.shard, line.total))
        whole = lambda shards: {(shard, len(shards)) for shard in range(len(shards))}
        return [fire for fire in times if not done[fire] or done[fire] != whole(done[fire])]

    try:
        wait_for("every fire", lambda: not missing())
    except TimeoutError:
        raise AssertionError(f"{job} has lost shards of the fires at {missing()}") from None


def check_shared_evenly(cluster: Cluster, job: str, shards: int, period: int) -> set[str]:
    """Waits until each shard has started four times on one node, and gives those nodes.

    Java's runs have no fire time, and on a busy machine are late or left out. So what is held against a shard is
    having started more often than there have been fires, but for one that was under way and one that was made up for.
    """
    since, began = len(cluster.journal()), time.time() * 1000

    def steady_nodes() -> set[str] | None:
        starts = [line for line in cluster.lines("start", job, since) if (line.fire or line.at) > began]
        fires = time.time() * 1000 // period - began // period
        nodes = [[line.node for line in starts if (line.shard, line.total) == (n, shards)] for n in range(shards)]
        assert all(len(each) <= fires + 2 for each in nodes), f"{job} has had {fires} fires, and started on {nodes}"
        is_steady = all(len(each) >= 4 and len(set(each[-4:])) == 1 for each in nodes)
        return {each[-1] for each in nodes} if is_steady else None

    return wait_for(f"each shard of {job} to keep to one node", steady_nodes)


def check_never_beside(journal: list[Line], job: str) -> None:
    """With Java: no shard starts on one node while it runs on another."""
    running: dict[int, str] = {}
    for line in journal:
        if line.event == "halted":
            running = {shard: node for shard, node in running.items() if node != line.node}
        elif line.job == job and line.event == "start":
            assert running.setdefault(line.shard, line.node) == line.node, f"{line} began beside {running}"
        elif line.job == job:
            running.pop(line.shard, None)

"""The nodes of one namespace, Rust and Java, and the journal that their handlers write."""

import json
import os
import signal
import subprocess
import time
import urllib.error
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ensemble import SMALL_JVM, Ensemble, wait_for

HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))
JAVA_IP = "10.77.0.1"


def java_versions() -> list[str]:
    """Those that prepare.sh has built a peer for, oldest first."""
    return sorted(path.parent.name for path in Path(os.environ["ELASTICJOB_PEERS"]).glob("*/classpath"))


@dataclass(frozen=True)
class Line:
    """One line of the journal. Java's have no fire time, attempt or token."""

    event: str
    node: str
    at: float = 0
    job: str = ""
    shard: int = 0
    total: int = 0
    fire: int = 0
    attempt: int = 0
    token: int = 0
    params: str = ""
    param: str | None = None


class Process:
    def __init__(self, cluster: "Cluster", name: str, command: list[str], env: dict[str, str]) -> None:
        self.cluster, self.name = cluster, name
        self.log = cluster.directory / f"{name}.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env=os.environ | env,
                restore_signals=False,  # SIGXFSZ stays ignored, so that a limit on files acts as a full disk.
            )
        cluster.processes.append(self)

    def answer(self) -> str:
        assert self.process.stdout
        line: str = self.process.stdout.readline()
        assert line, f"{self.name} has ended:\n{self.log.read_text()[-2000:]}"
        return line.strip()

    def signal(self, number: signal.Signals) -> None:
        self.process.send_signal(number)
        if number in (signal.SIGKILL, signal.SIGSTOP):
            os.waitid(os.P_PID, self.process.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
            self.cluster.note("halted", self.name)

    def kill(self) -> None:
        self.signal(signal.SIGKILL)
        self.process.wait()

    def drain(self) -> None:
        self.process.terminate()
        assert self.process.wait(60) == 0, f"{self.name} did not stop cleanly"

    @property
    def is_alive(self) -> bool:
        return self.process.poll() is None


class Node(Process):
    """One of ours, with an empty data directory and an address of its own."""

    def __init__(self, cluster: "Cluster", scheduler: dict[str, Any], env: dict[str, str]) -> None:
        number = len(cluster.processes) + 1
        name, self.ip = f"rust-{number}", f"10.1.0.{number}"
        config = {
            "data_dir": f"{name}-data",
            "admin": {"listen": "127.0.0.1:0"},
            "scheduler": {
                "backend": "zookeeper",
                "servers": cluster.servers.split(","),
                "namespace": cluster.name,
                "session_timeout": f"{cluster.session}s",
                "ip": self.ip,
                **({"digest": cluster.digest} if cluster.digest else {}),
                **scheduler,
            },
            "jobs": {
                job: keys if {"command", "http"} & keys.keys() else {"handler": "work", **keys}
                for job, keys in cluster.jobs.items()
            },
        }
        self.config = cluster.directory / f"{name}.json"
        self.config.write_text(json.dumps(config))
        super().__init__(cluster, name, [os.environ["ZOOKEEPER_NODE"], name, str(self.config), str(cluster.path)], env)
        self.url = self.answer()

    def request(self, method: str, path: str, body: object = None) -> tuple[int, str]:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, {"Content-Type": "application/json"}, method=method)
        try:
            with HTTP.open(request, timeout=60) as reply:
                return reply.status, reply.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def api(self, path: str, method: str = "GET", body: object = None) -> Any:
        status, text = self.request(method, f"/api/v1{path}", body)
        assert status < 300, f"{method} {path} on {self.name}: {status} {text}"
        return json.loads(text) if text else None

    def job(self, name: str) -> Any:
        """The job as the cluster has it, or an empty one."""
        status, text = self.request("GET", f"/api/v1/cluster/jobs/{name}")
        return json.loads(text) if status == 200 else {"leader": None, "shards": [], "instances": [], "problem": None}

    def owners(self, job: str) -> list[str]:
        """The address of each shard's owner."""
        return [(shard["owner"] or "").split("@")[0] for shard in self.job(job)["shards"]]

    def leader(self, job: str) -> str:
        return str(self.job(job)["leader"] or "").split("@", maxsplit=1)[0]


class Peer(Process):
    """An ElasticJob node."""

    def __init__(self, cluster: "Cluster", version: str, options: list[str] = SMALL_JVM) -> None:
        name = f"java-{len(cluster.processes) + 1}"
        classpath = (Path(os.environ["ELASTICJOB_PEERS"]) / version / "classpath").read_text().strip()
        command = [
            "java",
            *options,
            "-Delasticjob.preferred.network.interface=peer",
            "-Dorg.quartz.scheduler.skipUpdateCheck=true",
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
            *["-cp", f"{classpath}:/usr/share/java/slf4j-simple.jar", "Peer"],
            *[name, cluster.servers, cluster.name, str(cluster.session * 1000), str(cluster.path)],
            *([cluster.digest] if cluster.digest else []),
        ]
        super().__init__(cluster, name, command, {})

    def tell(self, *words: str | None) -> Any:
        assert self.process.stdin
        print(json.dumps(words), file=self.process.stdin, flush=True)
        return json.loads(self.answer())

    def run(self, job: str, **settings: object) -> None:
        self.tell("job", job, json.dumps(settings))


class Cluster:
    def __init__(self, ensemble: Ensemble, name: str) -> None:
        self.ensemble, self.name = ensemble, name
        self.servers = ",".join(f"127.0.0.1:{port}" for port in ensemble.ports)
        self.directory = ensemble.directory / name
        self.directory.mkdir()
        self.path = self.directory / "journal"
        self.path.touch()
        self.processes: list[Process] = []
        self._lines: list[Line] = []
        self._read_bytes = 0
        # What the next node is started with.
        self.jobs: dict[str, dict[str, Any]] = {}
        self.session = 8
        self.digest: str | None = None

    def start(self, env: dict[str, str] | None = None, **scheduler: Any) -> Node:
        return Node(self, scheduler, env or {})

    @property
    def nodes(self) -> list[Node]:
        return [each for each in self.processes if isinstance(each, Node) and each.is_alive]

    def close(self) -> None:
        for each in self.processes:
            each.process.kill()
            each.process.wait()

    def note(self, event: str, node: str) -> None:
        with self.path.open("a") as journal:
            journal.write(json.dumps({"event": event, "node": node, "at": time.time() * 1000}) + "\n")

    def journal(self) -> list[Line]:
        with self.path.open("rb") as journal:
            journal.seek(self._read_bytes)
            whole, newline, _ = journal.read().rpartition(b"\n")
        self._read_bytes += len(whole + newline)
        self._lines += [Line(**json.loads(line)) for line in whole.splitlines()]
        return self._lines

    def lines(self, event: str, job: str, since: int = 0) -> list[Line]:
        """`since` is a length that the journal had."""
        return [line for line in self.journal()[since:] if (line.event, line.job) == (event, job)]

    def wait_for_lines(self, count: int, event: str, job: str, since: int = 0) -> list[Line]:
        wait_for(f"{count} of {event} {job}", lambda: len(self.lines(event, job, since)) >= count)
        return self.lines(event, job, since)

    def next_start(self, job: str, node: Process) -> Line:
        """Returns just after a run has begun there."""
        since = len(self.journal())
        starts = lambda: [line for line in self.lines("start", job, since) if line.node == node.name]
        return wait_for(f"a start of {job} on {node.name}", starts)[-1]

    def settle(self, job: str, owners: set[str] | None = None) -> None:
        """Waits until the shards are divided among these addresses, by default all of ours."""
        wanted = owners or {node.ip for node in self.nodes}
        wait_for(f"{job} to be on {wanted}", lambda: all(set(node.owners(job)) == wanted for node in self.nodes))

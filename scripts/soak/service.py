"""The demo as a process: its config, its admin port, and what it takes from the machine."""

import json
import os
import re
import subprocess
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

ADMIN = "http://127.0.0.1:8089"
STORE_MB = 16

# The store and the channels' queues are small, so that they reach their bounds early in a turn.
CONFIG = """
app = "soak"
[store]
max_size = "{store_mb}MB"
[pools.default]
grace = "200ms"
[jobs.audit]
cron = "* * * * * ?"
[jobs.hang]
timeout = "300ms"
[jobs.half-fail]
retries = 1
retry_backoff = "100ms"
[alerts]
resolve_after = "1s"
[[alerts.channels]]
kind = "webhook"
url = "{channels[0]}"
queue_capacity = 50
[[alerts.channels]]
kind = "slack"
url = "{channels[1]}"
queue_capacity = 50
[scheduler]
{scheduler}
"""


def call(method: str, url: str, body: object = None) -> tuple[int, bytes]:
    request = urllib.request.Request(url, None if body is None else json.dumps(body).encode(), method=method)
    try:
        with urllib.request.urlopen(request, timeout=60) as reply:
            return reply.status, reply.read()
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read()


def api(method: str, path: str, body: object = None) -> Any:
    """Fails on anything but success."""
    status, reply = call(method, f"{ADMIN}/api/v1{path}", body)
    assert status < 300, f"{method} {path}: {status} {reply.decode()}"
    return json.loads(reply or "null")


def total(metrics: str, name: str) -> int:
    return sum(int(float(value)) for value in re.findall(rf"^{name}(?:{{.*}})? (\S+)$", metrics, re.MULTILINE))


class Service:
    def __init__(self, home: Path, scheduler: str, channels: list[str]) -> None:
        self.home = home
        (home / "files").mkdir(parents=True)
        for number in range(40):
            (home / "files" / str(number)).write_bytes(os.urandom(1000))
        config = home / "executor.toml"
        config.write_text(CONFIG.format(store_mb=STORE_MB, channels=channels, scheduler=scheduler))
        command = [os.environ["DEMO"], "--config", str(config), "--dir", str(home / "files")]
        with (home / "log").open("wb") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)

    def is_ready(self) -> bool:
        assert self.process.poll() is None, (self.home / "log").read_text()
        try:
            return call("GET", f"{ADMIN}/readyz")[0] == 200
        except OSError:
            return False

    def metrics(self) -> str:
        return call("GET", f"{ADMIN}/metrics")[1].decode()

    def usage(self) -> dict[str, float]:
        proc = Path(f"/proc/{self.process.pid}")
        status = dict(re.findall(r"(\w+):\s+(\d+)", (proc / "status").read_text()))
        disk = subprocess.run(["du", "-sb", self.home / "executor-data"], capture_output=True, check=False)
        return {
            "memory MB": int(status["VmRSS"]) / 1000,
            "threads": int(status["Threads"]),
            "descriptors": len(os.listdir(proc / "fd")),
            "disk MB": int(disk.stdout.split()[0]) / 1e6,
        }

"""Gives each backend a turn of triggers, tuning, panics, hangs and scrapes, and judges what it leaves."""

import contextlib
import json
import os
import random
import sys
import tempfile
import time
from pathlib import Path

from ensemble import Ensemble, wait_for
from peers import Admin, DeadChannels
from service import ADMIN, STORE_MB, Service, api, call, total

XXL_PORT = "127.0.0.1:9999"
STEPS_PER_SECOND = 25
JOBS = ["audit", "hang", "half-fail", "panic"]
POOLS = ["default", "hash"]
# How far the last third of a turn may peak above the middle one, besides a tenth.
SLACK = {"memory MB": 2, "threads": 8, "descriptors": 8, "disk MB": STORE_MB / 4}


class Turn:
    def __init__(self, service: Service, admin: Admin | None) -> None:
        self.service = service
        self.admin = admin
        self.random = random.Random(os.environ.get("SEED", "1"))
        self.accepted: set[int] = set()
        self.samples: list[dict[str, float]] = []

    def trigger(self) -> None:
        job = self.random.choice(JOBS)
        params = self.random.choices(["sleep", "socket", "lock"], [100, 100, 1])[0]
        if job != "hang":
            params = self.random.randbytes(self.random.randrange(2000)).hex()
        if self.admin is None:
            status, reply = call("POST", f"{ADMIN}/api/v1/jobs/{job}/trigger", {"params": params})
            assert status < 500, reply
            return
        log_id = len(self.accepted) + 1
        trigger = {
            "jobId": self.random.randrange(250) * len(JOBS) + JOBS.index(job),
            "logId": log_id,
            "logDateTime": time.time_ns() // 1_000_000,
            "glueType": "BEAN",
            "executorHandler": job,
            "executorParams": params,
            "executorBlockStrategy": self.random.choice(["SERIAL_EXECUTION", "COVER_EARLY"]),
        }
        if json.loads(call("POST", f"http://{XXL_PORT}/run", trigger)[1])["code"] == 200:
            self.accepted.add(log_id)

    def tune(self) -> None:
        most = self.random.randint(2, 16)
        settings = {
            "max_threads": most,
            "core_threads": self.random.randint(0, most),
            "queue_capacity": self.random.choice([0, 1, 10, 1000]),
            "keep_alive": self.random.choice(["10ms", "5s"]),
            "growth": self.random.choice(["threads-first", "queue-first"]),
        }
        api("PATCH", f"/pools/{self.random.choice(POOLS)}", settings)

    def look(self) -> None:
        api("GET", self.random.choice(["/jobs", "/alerts", "/audit", "/pools/default/tasks"]))
        for run in api("GET", "/runs?limit=2")["items"]:
            call("GET", f"{ADMIN}/api/v1/runs/{run['id']}/log")
            call("POST", f"{ADMIN}/api/v1/runs/{run['id']}/cancel")

    def go_on_for(self, seconds: float) -> None:
        began = time.monotonic()
        while (elapsed := time.monotonic() - began) < seconds:
            if elapsed >= len(self.samples):
                self.service.metrics()
                self.samples.append(self.service.usage())
                if self.admin:
                    self.admin.is_down = elapsed % 60 > 45
            self.random.choices([self.trigger, self.tune, self.look], [20, 1, 2])[0]()
            time.sleep(1 / STEPS_PER_SECOND)

    def rest(self) -> str:
        """The metrics, once nothing is queued or running."""
        if self.admin:
            self.admin.is_down = False
        else:
            api("POST", "/jobs/audit/pause")
        busy = ["job_queued_runs", "job_running_runs", "pool_queue_depth", "pool_active_threads"]

        def quiet() -> str | None:
            metrics = self.service.metrics()
            is_reported = not self.admin or self.accepted <= self.admin.reported
            return metrics if is_reported and not any(total(metrics, f"executor_{it}") for it in busy) else None

        return wait_for("every run to end and be reported", quiet)

    def faults(self) -> list[str]:
        metrics = self.rest()
        submitted, ended, runs = (
            total(metrics, f"executor_{name}_total") for name in ("pool_submitted", "pool_tasks", "job_runs")
        )
        print(f"  {runs} runs; {submitted} tasks submitted and {ended} ended")
        faults = [] if submitted == ended > 0 else ["the pools' accounts do not balance"]
        third = len(self.samples) // 3
        for name, slack in SLACK.items():
            peaks = [max(it[name] for it in self.samples[third * n : third * (n + 1)]) for n in range(3)]
            print(f"  peak {name} in each third: {', '.join(f'{peak:.0f}' for peak in peaks)}")
            if peaks[2] > peaks[1] * 1.1 + slack:
                faults.append(f"{name} did not level off")
        if max(sample["disk MB"] for sample in self.samples) > STORE_MB:
            faults.append("the store outgrew max_size")
        self.service.process.terminate()
        return faults + (["the drain failed"] if self.service.process.wait(90) else [])


def soak(backend: str, seconds: float) -> list[str]:
    with contextlib.ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        scheduler, admin, channels = f'backend = "{backend}"\n', None, DeadChannels()
        if backend == "xxl-job":
            admin = Admin()
            scheduler += f'admin_addresses = ["{admin.url}"]\nlisten = "{XXL_PORT}"'
        elif backend == "zookeeper":
            ensemble = stack.enter_context(contextlib.closing(Ensemble(home)))
            ensemble.leader()
            scheduler += f"servers = {[f'127.0.0.1:{port}' for port in ensemble.ports]}"
        service = Service(home / "service", scheduler, channels.urls)
        stack.callback(service.process.kill)
        wait_for("the demo", service.is_ready)
        wait_for("its backend", lambda: call("POST", f"{ADMIN}/api/v1/jobs/audit/trigger")[0] < 500)
        print(backend, flush=True)
        turn = Turn(service, admin)
        turn.go_on_for(seconds)
        return [f"{backend}: {fault}" for fault in turn.faults()]


def main(minutes: str = "30", *chosen: str) -> None:
    backends = chosen or ("embedded", "xxl-job", "zookeeper")
    faults = [fault for backend in backends for fault in soak(backend, float(minutes) * 60 / len(backends))]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main(*sys.argv[1:])

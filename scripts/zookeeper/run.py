"""Runs the scenarios whose names contain any of the arguments, or all. SEED repeats a run's faults."""

import os
import random
import shutil
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import faults
import features
import mixed
import tools
from checker import check_safety
from cluster import Cluster, java_versions
from ensemble import Ensemble

# They mostly wait, but each starts with a burst of processes.
SIDE_BY_SIDE = 6

Case = tuple[str, Callable[[Cluster, Any], None], Any]


def passes(ensemble: Ensemble, case: Case) -> bool:
    name, scenario, argument = case
    cluster, began = Cluster(ensemble, name), time.monotonic()
    try:
        scenario(cluster, argument)
        check_safety(cluster.journal())
        for process in cluster.processes:
            log = process.log.read_text()
            assert "panicked" not in log and "YAMLException" not in log, f"{process.name} has broken"
    except Exception:  # noqa: BLE001
        logs = "".join(f"--- {each.name}\n{each.log.read_text()[-1500:]}" for each in cluster.processes)
        print(f"test {name} ... FAILED\n{traceback.format_exc()}{logs}", flush=True)
        return False
    finally:
        cluster.close()
    print(f"test {name} ... ok ({time.monotonic() - began:.0f} s)", flush=True)
    return True


def main() -> int:
    seed = os.environ.get("SEED", "1")
    versions = java_versions()
    print(f"seed {seed}, with ElasticJob {' and '.join(versions)}", flush=True)

    def seeded(scenarios: list[Any]) -> list[Case]:
        return [(each.__name__, each, random.Random(f"{seed} {each.__name__}")) for each in scenarios]

    def chosen(cases: list[Case]) -> list[Case]:
        return [case for case in cases if any(word in case[0] for word in sys.argv[1:] or [""])]

    with_java: list[Case] = [(f"{each.__name__}-{it}", each, it) for each in mixed.SCENARIOS for it in versions]
    the_rest = faults.SCENARIOS[3:] + features.SCENARIOS + tools.SCENARIOS
    together = chosen(seeded(faults.SCENARIOS[:3]) + with_java + seeded(the_rest))
    directory = Path(tempfile.mkdtemp(prefix="zookeeper-"))
    ensemble = Ensemble(directory)
    try:
        ensemble.leader()
        with ThreadPoolExecutor(SIDE_BY_SIDE) as pool:
            results = list(pool.map(lambda case: passes(ensemble, case), together))
        results += [passes(ensemble, case) for case in chosen(seeded([faults.the_ensemble_restarts]))]
    finally:
        ensemble.close()
    failed = results.count(False)
    print(f"test result: {'FAILED' if failed else 'ok'}. {len(results) - failed} passed; {failed} failed")
    if failed or not results:
        print(f"journals and logs are in {directory}")
        return 1
    shutil.rmtree(directory)
    return 0


if __name__ == "__main__":
    sys.exit(main())

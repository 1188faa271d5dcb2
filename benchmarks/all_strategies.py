"""How long a plan takes with every strategy on, beside `balance` alone.

python -m benchmarks.all_strategies [--nodes 5000] [--shape NAME]...

The generated cluster has work for each. Its pods were placed at random, so they break their
spreads, and its nodes are about half full. `troubled` adds the rest.
"""

import argparse
import gc
import json
import random
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from benchmarks.checkouts import THIS_CHECKOUT, timed, trimtab_of
from benchmarks.clusters import HARD_SHAPES, SAMPLED, SHAPES, generate, write_items
from trimtab.base.strategy_names import STRATEGY_NAMES
from trimtab.files.snapshot import read_snapshot
from trimtab.objects.kinds import Json
from trimtab.settings import Settings
from trimtab_app.cluster_plan import ClusterPlan
from trimtab_cli.main import collect_garbage_seldom

_RUNS = 3
_EVERY_STRATEGY: Json = {
    "planning": {"strategies": STRATEGY_NAMES},
    "renew": {"max_age": "2000h", "max_restarts": 5, "failed_after": "1h"},
}
_LONG_AGO = "2025-01-01T00:00:00Z"


def troubled(items: Iterator[Json], pending_pods: int) -> Iterator[Json]:
    """Of 1,000 nodes one is going and one is tainted. Of 1,000 pods ten are old, and one ails."""
    rng = random.Random(0)
    for item in items:
        draw = rng.random()
        if item["kind"] == "Node" and draw < 0.002:
            key = "team" if draw < 0.001 else "ToBeDeletedByClusterAutoscaler"
            item["spec"] = {"taints": [{"key": key, "effect": "NoSchedule"}]}
        elif item["kind"] == "Pod" and draw < 0.001:
            item["status"]["containerStatuses"][0]["restartCount"] = 9
        elif item["kind"] == "Pod" and draw < 0.011:
            item["metadata"]["creationTimestamp"] = _LONG_AGO
        yield item
    yield from map(_pending_pod, range(pending_pods))


def _pending_pod(number: int) -> Json:
    """It asks for more memory than nearly any node has free, and uses none of that as yet."""
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    container = {"name": "app", "resources": {"requests": {"memory": "95Gi"}}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": f"large-{number}", "namespace": "team-0"},
        "spec": {"containers": [container]},
        "status": {
            "phase": "Pending",
            "conditions": [condition | {"lastTransitionTime": _LONG_AGO}],
        },
    }


def planning_seconds(path: Path, settings: Json) -> float:
    """CPU time from a cluster in memory to its plan."""
    cluster, now = read_snapshot([str(path)]), datetime.fromisoformat(SAMPLED)
    gc.collect()
    began = time.process_time()
    ClusterPlan.of(cluster, Settings.model_validate(settings), now)
    return time.process_time() - began


def compare(shape: str, nodes: int, pending_pods: int, runs: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        snapshot, config = Path(folder, "snapshot.json"), Path(folder, "settings.json")
        write_items(snapshot, troubled(generate(nodes, SHAPES[shape]), pending_pods))
        config.write_text(json.dumps(_EVERY_STRATEGY))
        trimtab = trimtab_of(THIS_CHECKOUT, Path(folder, "bytecode"))
        timed(*trimtab, "plan", "--from", THIS_CHECKOUT / "examples/uneven.yaml")  # for bytecode
        plan = *trimtab, "plan", "-o", "json", "--from", str(snapshot)
        commands = [(timed(*plan), timed(*plan, "--config", config)) for _ in range(runs)]
        in_memory = [
            (planning_seconds(snapshot, {}), planning_seconds(snapshot, _EVERY_STRATEGY))
            for _ in range(runs)
        ]
    for run in commands[0]:
        print(dict(Counter(move["strategy"] for move in json.loads(run.output)["moves"])))
    whole = [(alone.cpu_seconds, every.cpu_seconds) for alone, every in commands]
    for title, pairs in (("plan -o json", whole), ("planning alone", in_memory)):
        alone, every = map(statistics.median, zip(*pairs, strict=True))
        print(
            f"{title}: balance {alone:.1f} s, every strategy {every:.1f} s ({every / alone:.2f} x)"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--shape", action="append", choices=SHAPES)
    parser.add_argument("--runs", type=int, default=_RUNS)
    arguments = parser.parse_args()
    collect_garbage_seldom()
    for shape in arguments.shape or ("even", *HARD_SHAPES):
        for pending_pods in (0, 20):  # `make-room` has work only with some, and `pack` with none
            print(f"{shape}: {arguments.nodes} nodes, {pending_pods} Pending pods")
            compare(shape, arguments.nodes, pending_pods, arguments.runs)


if __name__ == "__main__":
    main()

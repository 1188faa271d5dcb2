"""A seeded cluster on paper, and putting it on the lab."""

import asyncio
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from trimtab.objects.kinds import Json
from trimtab_lab import manifests
from trimtab_lab.lab import Lab, until

NAMESPACE = "shop"
ZONE = "topology.kubernetes.io/zone"
CORES = 10
_MILLICORES = 250, 500, 500, 750  # what a pod may request
_USED = 0.4, 0.7  # the share of its request that a pod uses
_AT_ONCE = 10


@dataclass
class Layout:
    rng: random.Random
    nodes: dict[str, Json] = field(default_factory=dict)
    deployments: list[tuple[Json, list[str]]] = field(default_factory=list)  # with its pods' nodes
    budgets: list[Json] = field(default_factory=list)
    _requested: Counter[str] = field(default_factory=Counter)  # millicores, by node

    def add_nodes(self, count: int, labels: Json | None = None) -> list[str]:
        names = [f"node-{len(self.nodes) + number:04}" for number in range(count)]
        self.nodes |= {name: manifests.node(name, cpu=str(CORES), labels=labels) for name in names}
        return names

    def add_app(self, on: Sequence[str], name: str = "", **pod_spec: object) -> None:
        """A Deployment with a pod on each of these nodes. Four replicas or more get a PDB."""
        name = name or f"app-{len(self.deployments)}"
        request = self.rng.choice(_MILLICORES)
        used = round(request * self.rng.uniform(*_USED))
        deployment = manifests.deployment(NAMESPACE, name, cpu=f"{used}m", memory=f"{2 * used}Mi")
        spec = deployment["spec"]["template"]["spec"]
        spec |= pod_spec
        requests = {"cpu": f"{request}m", "memory": f"{2 * request}Mi"}
        spec["containers"][0]["resources"]["requests"] = requests
        self.deployments.append((deployment, list(on)))
        if len(on) >= 4:
            self.budgets.append(manifests.budget(NAMESPACE, name, maxUnavailable=1))
        for node in on:
            self._requested[node] += request
            if self._requested[node] > 1000 * CORES:
                raise ValueError(f"{node} has no room for {name}")

    def add_mix(
        self, nodes: Sequence[str], replicas: Sequence[int] = (6, 4, 3, 2, 2, 1, 1, 1)
    ) -> None:
        """Deployments of these sizes that have no rules, placed as a scheduler would."""
        for count in replicas:
            self.add_app(self.seats(nodes, count))

    def seats(self, nodes: Sequence[str], count: int) -> list[str]:
        """Nodes for so many replicas: the emptiest first, and each once before any twice."""
        order = sorted(self.rng.sample(nodes, len(nodes)), key=self._requested.__getitem__)
        return [order[number % len(order)] for number in range(count)]

    async def stage(self, lab: Lab) -> None:
        await lab.add_namespace(NAMESPACE)
        await lab.add_nodes(*self.nodes.values())
        for first in range(0, len(self.deployments), _AT_ONCE):
            batch = self.deployments[first : first + _AT_ONCE]
            await asyncio.gather(*(lab.deploy(*deployment) for deployment in batch))
        await lab.create(*self.budgets)
        await until(
            lambda: (
                sum(each.status.disruptions_allowed > 0 for each in lab.cluster.pdbs)
                == len(self.budgets)
            ),
            "the PDBs",
        )

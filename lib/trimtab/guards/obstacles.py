"""Every guard that holds a pod back, where `Guards.judge` stops at the first."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain
from typing import NamedTuple, cast, get_args

from msgspec.structs import replace

from trimtab.base.refusal import Refusal
from trimtab.cluster.state import Cluster, owner_key
from trimtab.guards import local_data, opt_outs, pods
from trimtab.guards.checks import PodFacts
from trimtab.guards.movable import Guards, Movable
from trimtab.guards.pacing import Pacing
from trimtab.objects.meta import Meta
from trimtab.objects.node_traits import is_virtual
from trimtab.objects.nodes import Node
from trimtab.objects.pods import Pod, Template
from trimtab.settings import Settings
from trimtab.settings.planning import Waiver
from trimtab.workloads.lookup import parent_by_labels

# These end by themselves. Any other code lasts until someone changes something.
_PASSING_CODES = frozenset(
    {
        *("too-young", "resting", "backing-off", "pod-terminating", "is-stand-in"),
        *("workload-moving", "workload-terminating", "workload-rolling-out"),
        *("replicas-not-ready", "pdb-short", "hpa-cooldown", "hpa-scaling", "hpa-stabilizing"),
        *("cronhpa-just-scaled", "cronhpa-due"),
    }
)


class Obstacle(NamedTuple):
    code: str
    reason: str
    cure: str | None
    passing: bool  # waiting is enough

    @classmethod
    def of(cls, refusal: Refusal, *, passing: bool = False) -> "Obstacle":
        passing = passing or refusal.code in _PASSING_CODES
        return cls(refusal.code, refusal.reason, refusal.cure, passing)


_Found = Iterator[Refusal | Obstacle | None]


class Obstacles(Guards):
    """On the terms of a move that nothing forces, such as one of `balance`.

    A pod's obstacles are in three parts, so that each can be found once for all who share it:
    `of_node`, `of_spec` and `of_age`.
    """

    def __init__(self, cluster: Cluster, settings: Settings, now: datetime, pacing: Pacing) -> None:
        super().__init__(cluster, settings, now, pacing)
        self._waivers = settings.planning.allow
        self.passed: dict[str, Movable] = {}  # by `owner_key`: a pod that `judge` has let move

    def judge(self, pod: Pod, strategy: str | None = None) -> Movable | Refusal:
        verdict = super().judge(pod, strategy)
        if isinstance(verdict, Movable):
            self.passed[owner_key(pod)] = verdict
        return verdict

    def of_node(self, node: Node) -> tuple[Obstacle, ...]:
        found: list[Refusal | Obstacle | None] = []
        for refusal in filter(None, self._checks.of_node(node)):
            if refusal.code == "node-opted-out":
                marked = (replace(node, metadata=meta) for meta in _each_mark(node.metadata))
                found += map(opt_outs.why_node_opted_out, marked)
            else:  # a node that is out of service recovers, or else its pods are replaced on others
                will_pass = refusal.code == "node-out-of-service" and not is_virtual(node)
                found.append(Obstacle.of(refusal, passing=will_pass))
        return _as_obstacles(found)

    def of_age(self, pod: Pod) -> tuple[Obstacle, ...]:
        return _as_obstacles(
            [pods.TERMINATING if pod.terminating else self._checks.why_too_soon(pod)]
        )

    def of_spec(self, pod: Pod) -> tuple[str, tuple[Obstacle, ...]]:
        """The key of the pod's workload, and what its spec, marks and workload put in its way."""
        checks = self._checks
        facts = pods.why_never_moved(pod) or checks.facts_of(pod)
        if isinstance(facts, Refusal):
            return _name_of(pod), (Obstacle.of(facts),)
        verdicts = chain(
            checks.of_scope(pod),
            checks.of_spec(facts),
            [checks.why_backing_off(facts)],
            checks.of_autoscaling(facts),
            checks.of_busy_workload(pod, facts),
        )
        found = (
            each for refusal in filter(None, verdicts) for each in self._in_full(refusal, facts)
        )
        return facts.workload.ref.key, _as_obstacles(found)

    def _in_full(self, refusal: Refusal, facts: PodFacts) -> _Found:
        """Some guards name only the first of several causes, each of which needs its own cure."""
        if refusal.code == "pod-opted-out":
            yield from self._pod_opt_outs(facts.pod, facts.template)
        elif refusal.code in get_args(Waiver):
            yield from self._local_data(facts.pod, facts.template)
        elif refusal.code == "pdb-exhausted":
            may_pass = facts.pdbs[0].status.lacks_a_healthy_pod or refusal.transient
            yield Obstacle.of(refusal, passing=may_pass)
        elif refusal.code != "earlier-stand-in-exists":  # that is no obstacle to its siblings
            yield refusal

    def _pod_opt_outs(self, pod: Pod, template: Template) -> _Found:
        """A pod often has the same opt-out for two tools, and then both must go."""
        by_cure: dict[str | None, Refusal] = {}
        for meta in (*_each_mark(pod.metadata), *_each_mark(template.metadata)):
            marked = replace(pod, metadata=meta)
            if refusal := opt_outs.why_pod_opted_out(marked, Template(), self._now):
                by_cure.setdefault(refusal.cure, refusal)
        yield from by_cure.values()

    def _local_data(self, pod: Pod, template: Template) -> _Found:
        waivers = self._waivers
        while refusal := local_data.why_data_would_be_lost(pod, template, waivers):
            yield refusal
            waivers = (*waivers, cast("Waiver", refusal.code))


def _name_of(pod: Pod) -> str:
    """The key of its workload, as far as the pod alone shows it."""
    if owner := pod.controller:
        return f"{pod.namespace}/{parent_by_labels(pod, owner) or f'{owner.kind}/{owner.name}'}"
    return f"{pod.namespace}/Pod/{pod.name}"


def _each_mark(meta: Meta) -> Iterator[Meta]:
    """Metadata with just one of these annotations or labels."""
    yield from (Meta(annotations={key: value}) for key, value in meta.annotations.items())
    yield from (Meta(labels={key: value}) for key, value in meta.labels.items())


def _as_obstacles(found: Iterable[Refusal | Obstacle | None]) -> tuple[Obstacle, ...]:
    obstacles = (Obstacle.of(e) if isinstance(e, Refusal) else e for e in found if e is not None)
    return tuple(dict.fromkeys(obstacles))

"""What a pod needs of a node and of its neighbours, in a form that can be compared and cached."""

from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple, Self, TypeVar

from trimtab.cluster.resources import ResourceList, larger, pod_requests
from trimtab.objects.bandwidth import REQUEST_KEYS
from trimtab.objects.meta import (
    Labels,
    Meta,
    Requirement,
    Selector,
    requirements,
    selector_from_labels,
)
from trimtab.objects.nodes import NodeSelector, Taint, Toleration
from trimtab.objects.pods import (
    Container,
    ContainerStatus,
    Pod,
    PodAffinityTerm,
    PodSpec,
    SpreadConstraint,
    Template,
)

T = TypeVar("T")

_ANY_ADDRESS = ("", "0.0.0.0")
_container_fields = attrgetter("name", "resources", "ports", "restart_policy")


class NodeRules(NamedTuple):
    """Which nodes a pod accepts, by their labels and taints."""

    selector: Selector = ()
    affinity: tuple[NodeSelector, ...] = ()  # every one must hold
    tolerations: tuple[Toleration, ...] = ()


class AffinityTerm(NamedTuple):
    """One pod affinity or anti-affinity term, with its defaults filled in."""

    topology_key: str
    selector: Selector | None
    namespaces: tuple[str, ...]
    namespace_selector: Selector | None

    @classmethod
    def of(cls, term: PodAffinityTerm, namespace: str, labels: Labels) -> Self:
        selector = _with_label_keys(
            requirements(term.label_selector),
            labels,
            term.match_label_keys,
            term.mismatch_label_keys,
        )
        names_none = not (term.namespaces or term.namespace_selector)
        namespaces = (namespace,) if names_none else term.namespaces
        return cls(term.topology_key, selector, namespaces, requirements(term.namespace_selector))


class TopologySpread(NamedTuple):
    """One topology spread constraint, with the rules that decide which nodes it counts."""

    topology_key: str
    max_skew: int
    min_domains: int
    namespace: str
    selector: Selector | None
    all_keys: tuple[str, ...]  # of the pod's constraints: a node that lacks one is not counted
    nodes: NodeRules
    honors_affinity: bool
    honors_taints: bool


class HostPort(NamedTuple):
    port: int
    protocol: str
    address: str

    def clashes(self, other: Self) -> bool:
        if (self.port, self.protocol) != (other.port, other.protocol):
            return False
        on_every_address = self.address in _ANY_ADDRESS or other.address in _ANY_ADDRESS
        return on_every_address or self.address == other.address


class InterPodRules(NamedTuple):
    """What a pod demands of other pods. `any(rules)` says whether it demands anything."""

    affinity: tuple[AffinityTerm, ...] = ()
    anti_affinity: tuple[AffinityTerm, ...] = ()
    spreads: tuple[TopologySpread, ...] = ()
    ports: tuple[HostPort, ...] = ()


NO_RULES = InterPodRules()
_NO_AFFINITY = PodSpec().affinity  # the one default that all such pods share


@dataclass(frozen=True, slots=True)
class Needs:
    """All that the scheduler's filters read of a pod."""

    namespace: str
    labels: Labels
    requests: ResourceList
    nodes: NodeRules
    rules: InterPodRules
    volume_affinity: tuple[NodeSelector, ...] = ()

    @classmethod
    def of(cls, pod: Pod) -> Self:
        requests = pod_requests(pod.metadata, pod.spec, pod.status.container_statuses)
        nodes = _node_rules(pod.spec)
        rules = _inter_pod_rules(pod.metadata, pod.spec, nodes)
        return cls(pod.namespace, pod.labels, requests, nodes, rules)

    @classmethod
    def of_replacement(
        cls, pod: Pod, live: "Needs", template: Template, taints: tuple[Taint, ...]
    ) -> Self:
        """The needs of a pod made from the template, where `taints` are on the live pod's node.

        Webhooks change pods at admission, so assume the stricter of the two. A toleration that
        only the live pod has counts if the pod needed it to be scheduled where it is.
        """
        from_template = _node_rules(template.spec)
        needed_tolerations = tuple(
            toleration
            for toleration in live.nodes.tolerations
            if any(map(toleration.tolerates, taints))
        )
        nodes = NodeRules(
            _union(live.nodes.selector, from_template.selector),
            _union(live.nodes.affinity, from_template.affinity),
            _union(from_template.tolerations, needed_tolerations),
        )
        meta = Meta(namespace=pod.namespace, labels=pod.labels | template.metadata.labels)
        rules = _both_rules(
            _inter_pod_rules(meta, pod.spec, nodes), _inter_pod_rules(meta, template.spec, nodes)
        )
        requests = larger(live.requests, pod_requests(template.metadata, template.spec))
        return cls(pod.namespace, meta.labels, requests, nodes, rules)

    @property
    def constrained(self) -> bool:
        """Whether it asks more of a node than room, and taints that it tolerates."""
        return bool(self.nodes.selector or self.nodes.affinity or any(self.rules))


def have_same_needs(pod: Pod, other: Pod) -> bool:
    """This compares all that `Needs.of` reads, which is quicker than calling it."""
    meta, spec, their_meta, theirs = pod.metadata, pod.spec, other.metadata, other.spec
    statuses, their_statuses = pod.status.container_statuses, other.status.container_statuses
    return (
        meta.namespace == their_meta.namespace
        and meta.labels == their_meta.labels
        and spec.resources == theirs.resources
        and spec.overhead == theirs.overhead
        and spec.node_selector == theirs.node_selector
        and spec.affinity == theirs.affinity
        and spec.tolerations == theirs.tolerations
        and spec.topology_spread_constraints == theirs.topology_spread_constraints
        and spec.host_network == theirs.host_network
        and (
            meta.annotations is their_meta.annotations or _bandwidth(meta) == _bandwidth(their_meta)
        )
        and (statuses is their_statuses or _allocated(statuses) == _allocated(their_statuses))
        and _need_the_same(spec.containers, theirs.containers)
        and _need_the_same(spec.init_containers, theirs.init_containers)
    )


def _bandwidth(meta: Meta) -> object:
    return [meta.annotations.get(key) for key in REQUEST_KEYS]


def _allocated(statuses: tuple[ContainerStatus, ...]) -> object:
    return [(status.name, status.resources) for status in statuses]


def _need_the_same(ours: tuple[Container, ...], theirs: tuple[Container, ...]) -> bool:
    """Siblings' containers are seldom equal: each mounts a token under a name of its own."""
    return ours is theirs or [*map(_container_fields, ours)] == [*map(_container_fields, theirs)]


def _node_rules(spec: PodSpec) -> NodeRules:
    required = spec.affinity.node_affinity.required
    affinity = (required,) if required else ()
    return NodeRules(selector_from_labels(spec.node_selector), affinity, spec.tolerations)


def _inter_pod_rules(meta: Meta, spec: PodSpec, nodes: NodeRules) -> InterPodRules:
    ports = _host_ports(spec)
    if spec.affinity is _NO_AFFINITY and not (ports or spec.topology_spread_constraints):
        return NO_RULES

    def terms(given: tuple[PodAffinityTerm, ...] | None) -> tuple[AffinityTerm, ...]:
        return tuple(AffinityTerm.of(term, meta.namespace, meta.labels) for term in given or ())

    hard = [c for c in spec.topology_spread_constraints if c.when_unsatisfiable == "DoNotSchedule"]
    rules = InterPodRules(
        terms(spec.affinity.pod_affinity.required),
        terms(spec.affinity.pod_anti_affinity.required),
        spreads_of(hard, meta.namespace, meta.labels, nodes),
        ports,
    )
    return rules if any(rules) else NO_RULES


def _both_rules(one: InterPodRules, other: InterPodRules) -> InterPodRules:
    if one == other:
        return one
    return InterPodRules(
        _union(one.affinity, other.affinity),
        _union(one.anti_affinity, other.anti_affinity),
        _union(one.spreads, other.spreads),
        _union(one.ports, other.ports),
    )


def _host_ports(spec: PodSpec) -> tuple[HostPort, ...]:
    ports = []
    for container in spec.long_running:
        for port in container.ports:
            number = port.container_port if spec.host_network else port.host_port
            if number:
                ports.append(HostPort(number, port.protocol, port.host_ip))
    return tuple(ports)


def spreads_of(
    constraints: list[SpreadConstraint], namespace: str, labels: Labels, nodes: NodeRules
) -> tuple[TopologySpread, ...]:
    keys = tuple(constraint.topology_key for constraint in constraints)
    return tuple(
        TopologySpread(
            c.topology_key,
            c.max_skew,
            c.min_domains,
            namespace,
            # The scheduler counts no pods for an empty selector here.
            _with_label_keys(requirements(c.label_selector), labels, c.match_label_keys) or None,
            keys,
            nodes,
            honors_affinity=c.node_affinity_policy == "Honor",
            honors_taints=c.node_taints_policy == "Honor",
        )
        for c in constraints
    )


def _with_label_keys(
    selector: Selector | None,
    labels: Labels,
    match: tuple[str, ...],
    mismatch: tuple[str, ...] = (),
) -> Selector | None:
    """Apply matchLabelKeys and mismatchLabelKeys, which admission may have done already."""
    if selector is None:
        return None
    alike = selector_from_labels({key: labels[key] for key in match if key in labels})
    unlike = tuple(Requirement(key, "NotIn", (labels[key],)) for key in mismatch if key in labels)
    return _union(selector, alike + unlike)


def _union(one: tuple[T, ...], other: tuple[T, ...]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(one + other)) if one and other else one or other

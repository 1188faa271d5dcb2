"""The pods that `plan -n`, `plan --node` and `explain` ask about."""

from collections.abc import Collection
from dataclasses import dataclass

from trimtab.base.refusal import Refusal
from trimtab.objects import namespaces
from trimtab.objects.pods import Pod

_OTHER_NAMESPACE = Refusal("its namespace was not asked for", code="namespace-not-asked-for")
_OTHER_NODE = Refusal("its node was not asked for", code="node-not-asked-for")
_OTHER_POD = Refusal("it was not asked for", code="pod-not-asked-for")


@dataclass(frozen=True)
class Selection:
    """Only these pods may move. Where a field is empty, it rules nothing out."""

    namespaces: Collection[str] = ()  # names and globs
    nodes: Collection[str] = ()
    pods: Collection[str] = ()  # keys

    @property
    def is_narrowed(self) -> bool:
        return bool(self.namespaces or self.nodes or self.pods)

    def has_namespace(self, name: str) -> bool:
        return not self.namespaces or namespaces.matches(name, self.namespaces)

    def has_node(self, name: str) -> bool:
        return not self.nodes or name in self.nodes

    def has(self, pod: Pod) -> bool:
        return self.why_not(pod) is None

    def why_not(self, pod: Pod) -> Refusal | None:
        if not self.has_node(pod.spec.node_name):
            return _OTHER_NODE
        if self.pods and pod.key not in self.pods:
            return _OTHER_POD
        return None if self.has_namespace(pod.namespace) else _OTHER_NAMESPACE


EVERY_POD = Selection()

"""Whether a pod is in one of a strategy's own scopes. scope.py has the scope that all share."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Generic

import numpy as np

from trimtab.base.clock import format_duration
from trimtab.base.refusal import Refusal
from trimtab.cluster.node_table import NodeTable
from trimtab.cluster.state import Cluster, owner_key
from trimtab.fit.objections import Objection
from trimtab.guards.indexes import NamespaceIndexes
from trimtab.guards.scope import priority_limit, selected_nodes
from trimtab.objects import namespaces
from trimtab.objects.pods import Pod
from trimtab.objects.selector_syntax import selects_text
from trimtab.settings.scopes import AnyScope, Scope
from trimtab.workloads.lookup import parent_by_labels


class StrategyScope(Generic[AnyScope]):
    def __init__(
        self, strategy: str, scopes: Sequence[AnyScope], cluster: Cluster, now: datetime
    ) -> None:
        self._strategy, self._scopes, self._cluster, self._now = strategy, scopes, cluster, now
        self._indexes = NamespaceIndexes(cluster)
        self._covers_all = not any(
            scope.model_fields_set & Scope.model_fields.keys() for scope in scopes
        )

    def covering(self, pod: Pod) -> Sequence[AnyScope]:
        if self._covers_all:
            return self._scopes
        return [scope for scope in self._scopes if not any(self._mismatches(pod, scope))]

    def why_outside(self, pod: Pod) -> Refusal | None:
        if self.covering(pod):
            return None
        key = f"{self._strategy.replace('-', '_')}.scopes"
        causes = dict.fromkeys(next(self._mismatches(pod, scope)) for scope in self._scopes)
        reason = f"it is outside {key} ({'; '.join(causes)})"
        return Refusal(reason, code="outside-strategy-scope", cure=f"widen {key}")

    def _mismatches(self, pod: Pod, scope: Scope) -> Iterator[str]:
        yield from self._by_namespace(pod.namespace, scope)
        yield from self._by_owner(pod, scope)
        if not selects_text(scope.pod_selector, pod.labels):
            yield f"it does not match {scope.pod_selector}"
        node = self._cluster.nodes.get(pod.spec.node_name)
        if scope.node_selector and not (node and selects_text(scope.node_selector, node.labels)):
            yield f"its node does not match {scope.node_selector}"
        limit = priority_limit(self._cluster, scope.max_priority)
        if isinstance(limit, Refusal):
            yield f"Trimtab sees no PriorityClass {scope.max_priority}"
        elif limit is not None and pod.spec.priority >= limit:
            yield f"its priority is {limit} or more"
        started = pod.status.start_time or self._now
        if scope.min_pod_age and self._now - started < scope.min_pod_age:
            yield f"it is younger than {format_duration(scope.min_pod_age)}"
        if scope.requesting and _requested_resources(pod).isdisjoint(scope.requesting):
            yield f"it requests no {' or '.join(scope.requesting)}"
        yield from self._by_protection(pod, scope)

    def _by_protection(self, pod: Pod, scope: Scope) -> Iterator[str]:
        volumes = pod.spec.volumes
        if "with-pvc" in scope.protect and any(each.persistent_volume_claim for each in volumes):
            yield "it has a PersistentVolumeClaim"
        local = (each.empty_dir or each.host_path for each in volumes)
        if "with-local-storage" in scope.protect and any(local):
            yield "it has an emptyDir or a hostPath"
        if "with-resource-claims" in scope.protect and pod.spec.resource_claims:
            yield "it has resource claims"
        if "without-pdb" in scope.protect and not self._indexes.pdbs_selecting(pod):
            yield "no PDB selects it"

    def _by_namespace(self, name: str, scope: Scope) -> Iterator[str]:
        included = namespaces.matches(name, scope.include_namespaces or ["*"])
        if not included or namespaces.matches(name, scope.exclude_namespaces):
            yield f"namespace {name} is left out"
        if scope.namespace_selector:
            namespace = self._cluster.namespaces.get(name)
            if not (namespace and selects_text(scope.namespace_selector, namespace.labels)):
                yield f"its namespace does not match {scope.namespace_selector}"

    def _by_owner(self, pod: Pod, scope: Scope) -> Iterator[str]:
        kinds = _owner_kinds(pod)
        if excluded := kinds.intersection(scope.exclude_owner_kinds):
            yield f"the pods of a {min(excluded)} are left out"
        if scope.include_owner_kinds and kinds.isdisjoint(scope.include_owner_kinds):
            yield f"its owner is no {' or '.join(scope.include_owner_kinds)}"
        if scope.min_replicas > 1:
            replicas = self._cluster.pods_by_owner[owner_key(pod)] if pod.controller else [pod]
            if sum(replica.live for replica in replicas) < scope.min_replicas:
                yield f"it has fewer than {scope.min_replicas} replicas"


def nodes_outside(scopes: Sequence[Scope], table: NodeTable) -> Iterator[Objection]:
    """The targets that none of the scopes selects."""
    if scopes and all(scope.node_selector for scope in scopes):
        selected = [selected_nodes(table, scope.node_selector) for scope in scopes]
        yield "the node is outside the strategy's scope", ~np.logical_or.reduce(selected)


def _requested_resources(pod: Pod) -> set[str]:
    containers = (*pod.spec.containers, *pod.spec.init_containers)
    return {name for container in containers for name in container.resources.requests}


def _owner_kinds(pod: Pod) -> set[str]:
    """A Deployment's pod has both `ReplicaSet` and `Deployment`."""
    kinds = {owner.kind for owner in pod.metadata.owner_references}
    if pod.controller and (parent := parent_by_labels(pod, pod.controller)):
        kinds.add(parent.partition("/")[0])
    return kinds

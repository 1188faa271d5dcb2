"""A pod's preferences. The scheduler skips them for a nominated node, so we must weigh them."""

from collections.abc import Iterator

import numpy as np

from trimtab.base.arrays import Counts, Mask
from trimtab.cluster.needs import AffinityTerm, Needs, NodeRules, TopologySpread, spreads_of
from trimtab.cluster.node_table import NodeTable
from trimtab.fit.inter_pod import InterPodFilter
from trimtab.fit.objections import Objection
from trimtab.objects.pods import Pod, PodSpec, WeightedPodTerm

PREFERRED_ANTI_AFFINITY = "preferred anti-affinity"


def soft_spreads(spec: PodSpec, needs: Needs) -> tuple[TopologySpread, ...]:
    soft = [c for c in spec.topology_spread_constraints if c.when_unsatisfiable != "DoNotSchedule"]
    return spreads_of(soft, needs.namespace, needs.labels, needs.nodes)


def worsened_preferences(spec: PodSpec, inter_pod: InterPodFilter) -> Iterator[Objection]:
    """Each preference, with the targets that would serve it worse than the pod's own node."""
    assert inter_pod.old is not None
    pod_counts, needs, source = inter_pod.pod_counts, inter_pod.new, inter_pod.old.row
    table = pod_counts.table

    def matching_pods_nearby(weighted: WeightedPodTerm) -> Counts:
        term = AffinityTerm.of(weighted.pod_affinity_term, needs.namespace, needs.labels)
        counts = inter_pod.counts_without_old(pod_counts.query(term))
        return table.domains(term.topology_key).totals_by_node(counts)

    if preferred := spec.affinity.node_affinity.preferred:
        weights = table.preferred_weights(preferred)
        yield "preferred node affinity", weights < weights[source]
    for weighted in spec.affinity.pod_affinity.preferred:
        nearby = matching_pods_nearby(weighted)
        yield "preferred pod affinity", nearby < nearby[source]
    for weighted in spec.affinity.pod_anti_affinity.preferred:
        nearby = matching_pods_nearby(weighted)
        yield PREFERRED_ANTI_AFFINITY, nearby > nearby[source]
    for spread in soft_spreads(spec, needs):
        yield "soft topology spread", inter_pod.worsens_spread(spread)
    tolerated = table.tolerated(needs.nodes.tolerations, hard=False)
    if tolerated[source] and not tolerated.all():
        yield "avoidance of a PreferNoSchedule taint", ~tolerated


def asked_for_over_own_node(pod: Pod, rules: NodeRules, table: NodeTable) -> Mask:
    """The nodes that the pod's node affinity, required or preferred, puts above its own."""
    source, chosen = table.rows[pod.spec.node_name], table.chosen_by(rules)
    if not chosen[source]:
        return chosen
    if preferred := pod.spec.affinity.node_affinity.preferred:
        weights = table.preferred_weights(preferred)
        better: Mask = chosen & (weights > weights[source])
        return better
    return np.zeros(len(table), bool)

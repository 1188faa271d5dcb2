"""Whether `trimtab drain --evict` may evict a pod that it cannot move in any gentler way."""

from dataclasses import replace
from datetime import datetime

from trimtab.base.refusal import Refusal
from trimtab.cluster.state import Cluster, owner_key
from trimtab.guards import local_data, opt_outs, pdbs, pods
from trimtab.guards.serving import serves, why_pdb_counts_on_stranded
from trimtab.objects import marks
from trimtab.objects.pods import Pod, Template
from trimtab.settings import Settings
from trimtab.workloads.lookup import workload_if_any


def why_only_by_force(
    pod: Pod, cluster: Cluster, settings: Settings, now: datetime
) -> Refusal | None:
    """What `--force` overrides: opt-outs, and the loss of the pod's data or of the pod itself."""
    workload = workload_if_any(pod, cluster)
    template = workload.template_for(pod) if workload else Template(pod.metadata, pod.spec)
    return (
        opt_outs.why_namespace_opted_out(cluster.namespaces.get(pod.namespace))
        or opt_outs.why_node_opted_out(cluster.nodes.get(pod.spec.node_name))
        or opt_outs.why_pod_opted_out(pod, template, now)
        or (opt_outs.why_workload_opted_out(workload) if workload else pods.NO_CONTROLLER)
        or local_data.why_data_would_be_lost(pod, template, settings.planning.allow)
    )


def why_quorum_is_at_stake(pod: Pod, cluster: Cluster) -> Refusal | None:
    """A workload that is already short must keep a Ready majority, unless its PDB says otherwise.

    Otherwise evictions whose replacements cannot start, as on local volumes, would stop it all.
    """
    workload = workload_if_any(pod, cluster)
    top = workload.top if workload else None
    has_a_pdb = pdbs.selecting(pod, cluster.pdbs.within(pod.namespace))
    if has_a_pdb or not (workload and top and serves(pod, cluster)):
        return None
    ready = sum(replica.ready for replica in cluster.pods_by_owner[owner_key(pod)])
    if top is not workload.owner:  # in a rollout, other ReplicaSets have some of its pods
        ready = max(ready, top.status.ready_replicas)
    stranded = (
        workload_if_any(each, cluster)
        for each in cluster.stranded_pods[pod.namespace]
        if marks.STAND_IN not in each.labels
    )
    ready -= sum(its_workload.ref == workload.ref for its_workload in stranded if its_workload)
    wanted = top.spec.replicas
    if ready >= wanted or ready - 1 > wanted / 2:
        return None
    reason = f"{workload.ref} has {ready} of {wanted} replicas ready"
    return Refusal(reason, code="replicas-not-ready", transient=True)


def why_pdb_forbids_eviction(pod: Pod, cluster: Cluster) -> Refusal | None:
    """Nothing overrides this. It is transient if the PDB only lacks a pod that may come back."""
    its_pdbs = pdbs.selecting(pod, cluster.pdbs.within(pod.namespace))
    if not its_pdbs:
        return None
    if refusal := pdbs.why_forbidden(its_pdbs, pod, Template()):
        return refusal
    if not pod.ready:  # the API server decides, by the PDB's unhealthyPodEvictionPolicy
        return None
    pdb = its_pdbs[0]
    if refusal := pdbs.why_exhausted(pdb, "evict"):
        return replace(refusal, transient=pdb.status.lacks_a_healthy_pod)
    return why_pdb_counts_on_stranded(pdb, cluster) if serves(pod, cluster) else None

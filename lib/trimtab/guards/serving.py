"""Which pods really serve, and so may be counted on by an eviction.

When a node is lost, Kubernetes marks its pods unready one by one, and only then does a PDB count
them out. If the node was already not Ready for another reason, it may never mark them. Until then
they are stranded: they show as Ready, on a node that is not Ready or has been deleted.
"""

from trimtab.base.refusal import Refusal
from trimtab.cluster.state import Cluster, owner_key
from trimtab.guards import pdbs
from trimtab.objects.pdbs import PodDisruptionBudget
from trimtab.objects.pods import Pod


def serves(pod: Pod, cluster: Cluster) -> bool:
    return pod.ready and cluster.is_node_ready(pod.spec.node_name)


def why_a_sibling_is_stranded(pod: Pod, cluster: Cluster) -> Refusal | None:
    owner, stranded = owner_key(pod), cluster.stranded_pods[pod.namespace]
    sibling = next((other for other in stranded if owner_key(other) == owner), None)
    return _sibling_is_down(sibling) if sibling else None


def why_pdb_counts_on_stranded(pdb: PodDisruptionBudget, cluster: Cluster) -> Refusal | None:
    counted = [pod for pod in cluster.stranded_pods[pdb.namespace] if pdbs.selecting(pod, [pdb])]
    if counted and len(counted) >= pdb.status.disruptions_allowed:
        reason = f"PDB {pdb.name} still counts {counted[0].name}, whose node is not Ready"
        return Refusal(reason, code="pdb-exhausted", transient=True)
    return None


def why_too_few_serve_for_its_pdb(pod: Pod, cluster: Cluster) -> Refusal | None:
    """A count of our own, as the PDB's status lags. It reads the whole namespace, so it is slow."""
    if not serves(pod, cluster):
        return None
    for pdb in pdbs.selecting(pod, cluster.pdbs.within(pod.namespace)):
        others = (other for other in cluster.pods.within(pod.namespace) if other.uid != pod.uid)
        left = sum(serves(other, cluster) for other in others if pdbs.selecting(other, [pdb]))
        if left < (needed := pdb.status.desired_healthy):
            reason = f"PDB {pdb.name} needs {needed} ready on Ready nodes, and would have {left}"
            return Refusal(reason, code="pdb-exhausted")
    return None


def why_a_sibling_is_down(pod: Pod, cluster: Cluster) -> Refusal | None:
    if not serves(pod, cluster):
        return None
    siblings = cluster.pods_by_owner[owner_key(pod)]
    down = next((each for each in siblings if each.live and not serves(each, cluster)), None)
    return _sibling_is_down(down) if down else None


def _sibling_is_down(sibling: Pod) -> Refusal:
    state = "on a node that is not Ready" if sibling.ready else "not Ready"
    return Refusal(f"its replica {sibling.name} is {state}", code="replicas-not-ready")

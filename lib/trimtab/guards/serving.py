"""Which pods really serve, for the last look before an eviction.

When a node is lost, Kubernetes marks its pods unready one by one, and only then does a PDB count
them out. If the node was already not Ready for another reason, it may never mark them.
"""

from trimtab.base.refusal import Refusal
from trimtab.cluster.state import Cluster, owner_key
from trimtab.guards import pdbs
from trimtab.objects.pods import Pod


def is_stranded(pod: Pod, cluster: Cluster) -> bool:
    """Whether it still shows as Ready, on a node that is not Ready or has been deleted."""
    node = cluster.nodes.get(pod.spec.node_name)
    return pod.ready and not (node and node.ready)


def serves(pod: Pod, cluster: Cluster) -> bool:
    return pod.ready and not is_stranded(pod, cluster)


def why_too_few_serve_for_its_pdb(pod: Pod, cluster: Cluster) -> Refusal | None:
    """The Eviction API goes by the PDB's status, so it would let this pod go regardless."""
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
    for sibling in cluster.pods_by_owner[owner_key(pod)]:
        if sibling.live and not serves(sibling, cluster):
            state = "on a node that is not Ready" if sibling.ready else "not Ready"
            return Refusal(f"its replica {sibling.name} is {state}", code="replicas-not-ready")
    return None

"""What PodDisruptionBudgets allow. The executor also puts the question to the API server."""

from collections.abc import Iterable, Sequence

from trimtab.base.refusal import Refusal
from trimtab.base.words import first_few
from trimtab.messages.move import Method
from trimtab.objects import marks
from trimtab.objects.meta import condition, requirements, selects
from trimtab.objects.pdbs import PodDisruptionBudget
from trimtab.objects.pods import Pod, Template


def selecting(pod: Pod, pdbs: Iterable[PodDisruptionBudget]) -> tuple[PodDisruptionBudget, ...]:
    """The PDBs that select the pod. `pdbs` must be those of its namespace."""
    return tuple(pdb for pdb in pdbs if _selects(pdb, pod))


def why_forbidden(
    pdbs: Sequence[PodDisruptionBudget], pod: Pod, template: Template
) -> Refusal | None:
    """What the PDBs that select the pod rule out, however healthy its workload is."""
    if len(pdbs) > 1:
        names = first_few(sorted(pdb.name for pdb in pdbs))
        reason = f"more than one PDB selects it ({names}), so Kubernetes refuses to evict it"
        return Refusal(reason, code="several-pdbs", cure="let only one PDB select it")
    # Kubernetes would allow this move, as the stand-in adds one to the budget. The author of
    # such a PDB more likely means "hands off".
    allows_none = pdbs and pdbs[0].spec.max_unavailable in (0, "0", "0%")
    if allows_none and not marks.consents(pod.metadata, template.metadata):
        reason = f"PDB {pdbs[0].name} says maxUnavailable: 0"
        return Refusal(reason, code="pdb-max-unavailable-zero", cure=f"set {marks.HOW_TO_CONSENT}")
    return None


def why_exhausted(pdb: PodDisruptionBudget, method: Method) -> Refusal | None:
    """A surge needs no spare disruption, as the PDB counts the stand-in before the old pod goes."""
    status = pdb.status
    if condition(status.conditions, "DisruptionAllowed").reason == "SyncFailed":
        reason = f"Kubernetes cannot work out the budget of PDB {pdb.name}"
        return Refusal(reason, code="pdb-sync-failed")
    if not is_met(pdb):
        healthy = f"{status.current_healthy} healthy of the {status.desired_healthy} it needs"
        return Refusal(f"PDB {pdb.name} is already short: {healthy}", code="pdb-short")
    if method == "evict" and status.disruptions_allowed < 1:
        return Refusal(f"PDB {pdb.name} allows no disruption now", code="pdb-exhausted")
    return None


def why_unready_pod_stays(
    pdbs: Sequence[PodDisruptionBudget], pod: Pod, template: Template
) -> Refusal | None:
    """What the Eviction API would answer for a pod that is not Ready."""
    if not pdbs or pod.status.phase == "Pending":
        return None
    pdb, status = pdbs[0], pdbs[0].status
    if len(pdbs) == 1 and pdb.spec.unhealthy_pod_eviction_policy == "AlwaysAllow":
        return None
    if refusal := why_forbidden(pdbs, pod, template):
        return refusal
    if status.current_healthy >= status.desired_healthy > 0 or status.disruptions_allowed > 0:
        return None
    healthy = f"{status.current_healthy} healthy of the {status.desired_healthy} it needs"
    return Refusal(
        f"PDB {pdb.name} keeps even a pod that is not Ready: {healthy}",
        code="pdb-keeps-unready",
        cure=f"set unhealthyPodEvictionPolicy: AlwaysAllow on PDB {pdb.name}",
    )


def uses_replica_count(pdb: PodDisruptionBudget) -> bool:
    """Whether Kubernetes computes this PDB from the replica count of each pod's controller."""
    return pdb.spec.max_unavailable is not None or isinstance(pdb.spec.min_available, str)


def is_met(pdb: PodDisruptionBudget) -> bool:
    return pdb.status.current_healthy >= pdb.status.desired_healthy


def is_spent(pdb: PodDisruptionBudget) -> bool:
    """Whether its last disruption has gone to a pod that may not yet show it."""
    return pdb.status.disruptions_allowed == 0 and bool(pdb.status.disrupted_pods)


def is_met_only_with(pdb: PodDisruptionBudget, stand_in: Pod) -> bool:
    """Whether the PDB is met only while this Ready stand-in makes up for a pod that is down."""
    status = pdb.status
    # A replica count leaves the stand-in out.
    expected = status.expected_pods + (1 if uses_replica_count(pdb) else 0)
    just_met = status.current_healthy == status.desired_healthy
    return _selects(pdb, stand_in) and just_met and expected > status.current_healthy


def _selects(pdb: PodDisruptionBudget, pod: Pod) -> bool:
    return selects(requirements(pdb.spec.selector), pod.labels)
